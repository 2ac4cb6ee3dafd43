//! The conversions of HiveQL that depend on more than the types of a function's arguments.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion_common::config::ConfigOptions;
use datafusion_common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion_common::{Result, ScalarValue};
use datafusion_expr::expr::{InSubquery, ScalarFunction, WindowFunction};
use datafusion_expr::{
    BinaryExpr, Expr, LogicalPlan, LogicalPlanBuilder, WindowFrameBound, WindowFrameUnits, cast,
};
use datafusion_functions::string::expr_fn::rtrim;
use datafusion_hive_functions::hive::{convert_expr, find_comparison_target};
use datafusion_hive_model::HiveType;
use datafusion_optimizer::AnalyzerRule;

use super::default_partition::name_default_partition;
use crate::TableInspector;
use crate::analyzer::char_padding::{get_char_length, get_declared_type};
use crate::analyzer::lineage::{Scope, find_literal, list_branches};
use crate::analyzer::{map_node_expressions, rewrite_expressions};

/// The functions whose result has the padding of a `char(n)` argument.
const PADDED_FUNCTIONS: [&str; 7] = [
    "get_field",
    "lower",
    "make_array",
    "named_struct",
    "nullif",
    "pad_char",
    "upper",
];

/// Replaces `*` among the arguments of a function, as in `hash(*)`, with the columns.
#[expect(deprecated, reason = "DataFusion still plans `*` as this")]
pub(super) fn expand_wildcards(plan: LogicalPlan) -> Result<LogicalPlan> {
    rewrite_expressions(plan, |expr, schema| match expr {
        Expr::ScalarFunction(mut call)
            if call
                .args
                .iter()
                .any(|argument| matches!(argument, Expr::Wildcard { .. })) =>
        {
            for argument in std::mem::take(&mut call.args) {
                match argument {
                    Expr::Wildcard {
                        qualifier,
                        options: _,
                    } => {
                        let columns = schema.iter().filter(|(relation, _)| {
                            qualifier.is_none() || *relation == qualifier.as_ref()
                        });
                        call.args.extend(columns.map(Expr::from));
                    }
                    other => call.args.push(other),
                }
            }
            Ok(Transformed::yes(Expr::ScalarFunction(call)))
        }
        other => Ok(Transformed::no(other)),
    })
}

#[derive(Debug)]
pub(super) struct ConversionRule(pub(super) Arc<dyn TableInspector>);

impl AnalyzerRule for ConversionRule {
    fn name(&self) -> &str {
        "hive_conversions"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        plan.transform_up_with_subqueries(|node| {
            let inputs: Vec<_> = node.inputs().into_iter().cloned().collect();
            let scope = Scope::new(inputs.iter().collect(), &*self.0);
            map_node_expressions(node, |expr| {
                expr.transform_up(|expr| match expr {
                    Expr::InSubquery(test) => convert_subquery(test, &scope),
                    Expr::WindowFunction(call) => Ok(convert_range_frame(call, &scope)),
                    Expr::ScalarFunction(call) if call.name() == "hash" => {
                        Ok(convert_hashed_text(call, &scope))
                    }
                    other => name_default_partition(other, &scope)
                        .transform_data(|expr| Ok(strip_padding(expr, &scope))),
                })
            })
        })
        .data()
    }
}

/// A `char(n)` loses its trailing spaces wherever it is converted to a string.
fn strip_padding(mut expr: Expr, scope: &Scope) -> Transformed<Expr> {
    let is_char = |operand: &Expr| get_char_length(operand, scope).is_some();
    let is_null = |operand: &Expr| find_literal(operand).is_some_and(ScalarValue::is_null);
    let branches = list_branches(&mut expr);
    let has_branches = !branches.is_empty();
    if has_branches
        && branches
            .iter()
            .all(|branch| is_char(branch) || is_null(branch))
    {
        return Transformed::no(expr);
    }
    let operands = match &mut expr {
        choice if has_branches => list_branches(choice),
        Expr::ScalarFunction(call) if !PADDED_FUNCTIONS.contains(&call.func.name()) => {
            call.args.iter_mut().collect()
        }
        // A constant becomes a `char(n)` instead.
        Expr::BinaryExpr(BinaryExpr { left, op: _, right })
            if is_char(left) != is_char(right)
                && find_literal(left).or(find_literal(right)).is_none() =>
        {
            vec![&mut **left, &mut **right]
        }
        Expr::Like(like) => vec![&mut *like.expr, &mut *like.pattern],
        Expr::Cast(conversion) => vec![&mut *conversion.expr],
        _ => Vec::new(),
    };
    let mut has_changed = false;
    for operand in operands.into_iter().filter(|operand| is_char(operand)) {
        *operand = rtrim(vec![std::mem::take(operand)]);
        has_changed = true;
    }
    Transformed::new_transformed(expr, has_changed)
}

/// A `char(n)` or `varchar(n)` has the hash of its bytes, which differs from that of a string.
fn convert_hashed_text(mut call: ScalarFunction, scope: &Scope) -> Transformed<Expr> {
    let mut has_changed = false;
    for argument in &mut call.args {
        let text = match get_declared_type(argument, scope) {
            Some(HiveType::Char(_)) => rtrim(vec![std::mem::take(argument)]),
            Some(HiveType::Varchar(_)) => std::mem::take(argument),
            _ => continue,
        };
        (*argument, has_changed) = (cast(text, DataType::Binary), true);
    }
    Transformed::new_transformed(Expr::ScalarFunction(call), has_changed)
}

fn convert_subquery(mut test: InSubquery, scope: &Scope) -> Result<Transformed<Expr>> {
    let schema = Arc::clone(test.subquery.subquery.schema());
    let ([field], value_type) = (&schema.fields()[..], scope.get_type(&test.expr)) else {
        return Ok(Transformed::no(Expr::InSubquery(test)));
    };
    let Some(target) = find_comparison_target(&[value_type.clone(), field.data_type().clone()])?
    else {
        return Ok(Transformed::no(Expr::InSubquery(test)));
    };
    *test.expr = convert_expr(std::mem::take(&mut *test.expr), &value_type, &target)?;
    if *field.data_type() != target {
        let source = Expr::from(schema.qualified_field(0));
        let column = convert_expr(source.clone(), field.data_type(), &target)?;
        let mut candidates = LogicalPlanBuilder::from(test.subquery.subquery);
        // Hive looks for NULLs before it converts, so text that does not convert only fails to match.
        if field.data_type().is_string() && !target.is_string() {
            candidates = candidates.filter(source.is_null().or(column.clone().is_not_null()))?;
        }
        let converted = candidates.project([column.alias("$candidate")])?;
        test.subquery.subquery = Arc::new(converted.build()?);
    }
    Ok(Transformed::yes(Expr::InSubquery(test)))
}

/// The offset of a RANGE frame counts days for a date, and seconds for a timestamp.
fn convert_range_frame(mut call: Box<WindowFunction>, scope: &Scope) -> Transformed<Expr> {
    let (frame, mut has_changed) = (&mut call.params.window_frame, false);
    if let (WindowFrameUnits::Range, [key]) = (frame.units, &mut call.params.order_by[..]) {
        for bound in [&mut frame.start_bound, &mut frame.end_bound] {
            if let WindowFrameBound::Preceding(ScalarValue::Utf8(Some(offset)))
            | WindowFrameBound::Following(ScalarValue::Utf8(Some(offset))) = bound
                && offset.parse::<u64>().is_ok()
            {
                match scope.get_type(&key.expr) {
                    DataType::Date32 => {
                        key.expr = cast(std::mem::take(&mut key.expr), DataType::Int32)
                    }
                    DataType::Timestamp(..) => offset.push_str(" seconds"),
                    _ => continue,
                }
                has_changed = true;
            }
        }
    }
    Transformed::new_transformed(Expr::WindowFunction(call), has_changed)
}
