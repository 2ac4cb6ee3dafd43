//! Evaluates the right side of `AND` and `OR` only for rows that the left side leaves undecided.
//!
//! DataFusion evaluates both sides for a whole batch, so `n <> 0 AND 100 / n > 5` would fail. Only a
//! condition that can fail is guarded, and only by conditions on the same relation, so that it is
//! still applied below joins and still prunes partitions.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion_common::config::ConfigOptions;
use datafusion_common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion_common::{Column, DFSchema, Result};
use datafusion_expr::utils::split_binary;
use datafusion_expr::{
    BinaryExpr, Expr, ExprSchemable, LogicalPlan, Operator, binary_expr, cast, lit, when,
};
use datafusion_optimizer::AnalyzerRule;

use crate::TableInspector;
use crate::analyzer::rewrite_expressions;
use crate::view::ViewSource;

/// Keeps a long chain of conditions from growing quadratically.
const MAX_GUARD_COUNT: usize = 8;
#[rustfmt::skip]
const FALLIBLE_FUNCTIONS: [&str; 10] = [
    "$array_subscript", "$decimal%", "$decimal/", "$json_parse", "$map_subscript", "date_parse", "from_iso8601_date",
    "from_iso8601_timestamp", "json_parse", "parse_datetime",
];

#[derive(Debug)]
pub(super) struct ShortCircuitRule(pub(super) Arc<dyn TableInspector>);

impl AnalyzerRule for ShortCircuitRule {
    fn name(&self) -> &str {
        "short_circuit_conditions"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let mut keys = HashSet::new();
        self.collect_partition_keys(&plan, &mut keys)?;
        rewrite_expressions(plan, |expr, schema| guard_right_side(expr, schema, &keys))
    }
}

impl ShortCircuitRule {
    fn collect_partition_keys(
        &self,
        plan: &LogicalPlan,
        keys: &mut HashSet<String>,
    ) -> Result<TreeNodeRecursion> {
        plan.apply_with_subqueries(|node| match node {
            LogicalPlan::TableScan(scan)
                if let Some(view) = ViewSource::get_plan(&*scan.source) =>
            {
                self.collect_partition_keys(view, keys)
            }
            LogicalPlan::TableScan(scan)
                if let Some(table) = self.0.get_definition(&*scan.source) =>
            {
                keys.extend(table.partition_keys.iter().map(|key| key.name.clone()));
                Ok(TreeNodeRecursion::Continue)
            }
            _ => Ok(TreeNodeRecursion::Continue),
        })
    }
}

fn can_fail(condition: &Expr, schema: &DFSchema) -> bool {
    let is_fallible = |expr: &Expr| match expr {
        Expr::BinaryExpr(BinaryExpr {
            op: Operator::Divide | Operator::Modulo,
            right,
            left: _,
        }) => {
            right.any_column_refs()
                && right
                    .get_type(schema)
                    .is_ok_and(|divisor| divisor.is_integer())
        }
        Expr::ScalarFunction(call) if call.name().starts_with("cast<") => {
            expr.any_column_refs()
                && call.args.iter().any(|operand| {
                    operand
                        .get_type(schema)
                        .is_ok_and(|source| source.is_string())
                })
        }
        Expr::ScalarFunction(call) => {
            FALLIBLE_FUNCTIONS.contains(&call.name()) && expr.any_column_refs()
        }
        _ => false,
    };
    condition
        .exists(|expr| Ok(is_fallible(expr)))
        .unwrap_or_default()
}

fn guard_right_side(
    expr: Expr,
    schema: &DFSchema,
    partition_keys: &HashSet<String>,
) -> Result<Transformed<Expr>> {
    let Expr::BinaryExpr(BinaryExpr {
        left,
        op: operator @ (Operator::And | Operator::Or),
        right,
    }) = &expr
    else {
        return Ok(Transformed::no(expr));
    };
    let columns = right.column_refs();
    let relations = HashSet::<_>::from_iter(columns.iter().map(|column| &column.relation));
    if relations.len() != 1 || !can_fail(right, schema) {
        return Ok(Transformed::no(expr));
    }
    let prunes = columns
        .iter()
        .all(|column| partition_keys.contains(&column.name));
    let is_usable = |column: &&Column| {
        relations.contains(&column.relation) && (!prunes || partition_keys.contains(&column.name))
    };
    let is_repeatable = |expr: &Expr| {
        let is_subquery = matches!(
            expr,
            Expr::Exists(_)
                | Expr::InSubquery(_)
                | Expr::ScalarSubquery(_)
                | Expr::SetComparison(_)
        );
        !is_subquery && !expr.is_volatile_node() && !matches!(expr, Expr::OuterReferenceColumn(..))
    };
    // A condition on partition keys alone is applied before any row is read, so it needs no copy.
    let is_guard = |guard: &&Expr| {
        let own = guard.column_refs();
        own.iter().all(is_usable)
            && (prunes
                || *operator == Operator::Or
                || !own
                    .iter()
                    .all(|column| partition_keys.contains(&column.name)))
            && !can_fail(guard, schema)
            && !guard
                .exists(|inner| Ok(!is_repeatable(inner)))
                .unwrap_or(true)
    };
    let guards = split_binary(left, *operator)
        .into_iter()
        .rev()
        .filter(is_guard)
        .take(MAX_GUARD_COUNT)
        .cloned();
    let Some(guard) = guards.reduce(|later, earlier| binary_expr(earlier, *operator, later)) else {
        return Ok(Transformed::no(expr));
    };
    let is_undecided = if *operator == Operator::And {
        guard.is_not_false()
    } else {
        guard.is_not_true()
    };
    // DataFusion's simplifier would turn a boolean CASE back into AND and OR.
    let guarded = when(is_undecided, cast((**right).clone(), DataType::Int8)).end()?;
    Ok(Transformed::yes(binary_expr(
        (**left).clone(),
        *operator,
        guarded.eq(lit(1_i8)),
    )))
}
