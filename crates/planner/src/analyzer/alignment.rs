//! Finds the operands that meet in a comparison, an operator or a result, and converts them to the
//! types in which they should. DataFusion's own coercion runs later, and handles the rest.

use std::sync::Arc;

use arrow::datatypes::{DataType, TimeUnit};
use datafusion_common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRewriter};
use datafusion_common::{DFSchema, Result};
use datafusion_expr::expr_rewriter::{NamePreserver, coerce_plan_expr_for_schema};
use datafusion_expr::{
    BinaryExpr, Expr, LogicalPlan, LogicalPlanBuilder, Operator, Projection, Union, WriteOp,
    binary_expr,
};
use datafusion_optimizer::analyzer::type_coercion::{TypeCoercionRewriter, coerce_union_schema};

use super::lineage::{Scope, list_branches};
use super::{char_padding, decimal_coercion, map_node_expressions, temporal};
use crate::TableInspector;

/// How operands meet.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Usage {
    Comparison,
    Arithmetic(Operator),
    /// One of them becomes the result, as in `CASE` and `UNION`.
    Merge,
}

pub(super) struct Operand<'a> {
    pub(super) expr: &'a mut Expr,
    pub(super) scope: &'a Scope<'a>,
    pub(super) data_type: DataType,
    is_changed: bool,
}

impl<'a> Operand<'a> {
    fn new(expr: &'a mut Expr, scope: &'a Scope<'a>) -> Self {
        Self {
            data_type: scope.get_type(expr),
            expr,
            scope,
            is_changed: false,
        }
    }

    pub(super) fn replace(&mut self, rewrite: impl FnOnce(Expr) -> Expr) {
        *self.expr = rewrite(std::mem::take(self.expr).unalias());
        self.data_type = self.scope.get_type(self.expr);
        self.is_changed = true;
    }
}

/// Returns whether an operand changed.
fn align_operands(mut operands: Vec<Operand>, usage: Usage) -> bool {
    decimal_coercion::align_numbers(&mut operands, usage);
    char_padding::align_padding(&mut operands, usage);
    temporal::align_timestamps(&mut operands, usage);
    temporal::align_intervals(&mut operands, usage);
    operands.iter().any(|operand| operand.is_changed)
}

pub(super) fn align_types(
    plan: LogicalPlan,
    inspector: &dyn TableInspector,
) -> Result<LogicalPlan> {
    plan.transform_up_with_subqueries(|node| align_node(node, inspector).map(Transformed::yes))
        .data()
}

/// Also recomputes the schema of `node`, since the types of its inputs may have changed.
fn align_node(node: LogicalPlan, inspector: &dyn TableInspector) -> Result<LogicalPlan> {
    let inputs: Vec<_> = node.inputs().into_iter().cloned().collect();
    if let LogicalPlan::Union(union) = &node {
        return align_union(inputs, &union.schema, inspector);
    }
    let scope = Scope::new(inputs.iter().collect(), inspector);
    let aligned = map_node_expressions(node, |expr| {
        expr.transform_up(|expr| align_expr(expr, &scope))
    })?;
    let coerce = |input: &Arc<LogicalPlan>, schema: &DFSchema| {
        coerce_plan_expr_for_schema(LogicalPlan::clone(input), schema).map(Arc::new)
    };
    match aligned.data {
        LogicalPlan::Join(mut join) => {
            let scopes = [0, 1].map(|side| Scope::new(vec![&inputs[side]], inspector));
            for (left, right) in &mut join.on {
                let keys = vec![
                    Operand::new(left, &scopes[0]),
                    Operand::new(right, &scopes[1]),
                ];
                align_operands(keys, Usage::Comparison);
            }
            LogicalPlan::Join(join).recompute_schema()
        }
        LogicalPlan::Values(values) if aligned.transformed => {
            LogicalPlanBuilder::values(values.values)?.build()
        }
        // The types of a work table and of a write's target are fixed.
        LogicalPlan::RecursiveQuery(mut query) => {
            query.static_term = coerce(&query.static_term, &query.schema)?;
            query.recursive_term = coerce(&query.recursive_term, &query.schema)?;
            Ok(LogicalPlan::RecursiveQuery(query))
        }
        LogicalPlan::Dml(mut write) if matches!(write.op, WriteOp::Insert(_) | WriteOp::Update) => {
            let target = DFSchema::try_from(write.target.schema())?;
            if target.fields().len() == write.input.schema().fields().len() {
                write.input = coerce(&write.input, &target)?;
            }
            Ok(LogicalPlan::Dml(write))
        }
        other => other.recompute_schema(),
    }
}

fn align_expr(mut expr: Expr, scope: &Scope) -> Result<Transformed<Expr>> {
    use Operator::*;
    fn align<'a>(exprs: Vec<&'a mut Expr>, scope: &'a Scope<'a>, usage: Usage) -> bool {
        let operands = exprs.into_iter().map(|expr| Operand::new(expr, scope));
        align_operands(operands.collect(), usage)
    }
    // Each bound needs its own conversion if only some operands are in nanoseconds.
    let is_nanos = |expr: &Expr| {
        matches!(
            scope.get_type(expr),
            DataType::Timestamp(TimeUnit::Nanosecond, _)
        )
    };
    if let Expr::Between(range) = &expr
        && is_nanos(&range.low) != is_nanos(&range.high)
    {
        let compare = |operator, bound: &Expr| {
            align_expr(
                binary_expr((*range.expr).clone(), operator, bound.clone()),
                scope,
            )
            .data()
        };
        let is_within = compare(GtEq, &range.low)?.and(compare(LtEq, &range.high)?);
        return Ok(Transformed::yes(if range.negated {
            !is_within
        } else {
            is_within
        }));
    }
    let (operands, usage): (Vec<&mut Expr>, _) = match &mut expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
            Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom => {
                (vec![left, right], Usage::Comparison)
            }
            Plus | Minus | Multiply | Divide | Modulo => {
                (vec![left, right], Usage::Arithmetic(*op))
            }
            _ => return Ok(Transformed::no(expr)),
        },
        Expr::Between(range) => (
            vec![&mut range.expr, &mut range.low, &mut range.high],
            Usage::Comparison,
        ),
        Expr::InList(list) => {
            let operands = list.list.iter_mut().chain([&mut *list.expr]);
            (operands.collect(), Usage::Comparison)
        }
        Expr::Case(case) => {
            let tests = case.when_then_expr.iter_mut().map(|(when, _)| &mut **when);
            let operands = case.expr.as_deref_mut().map(|value| tests.chain([value]));
            (operands.into_iter().flatten().collect(), Usage::Comparison)
        }
        Expr::ScalarFunction(call) if ["make_array", "nullif"].contains(&call.name()) => {
            (call.args.iter_mut().collect(), Usage::Merge)
        }
        Expr::Cast(_) | Expr::TryCast(_) => {
            return Ok(decimal_coercion::refine_decimal_cast(expr, scope));
        }
        _ => (Vec::new(), Usage::Merge),
    };
    let is_changed =
        align(operands, scope, usage) | align(list_branches(&mut expr), scope, Usage::Merge);
    // Until it is coerced, a CASE reports the type of its first result.
    if matches!(expr, Expr::Case(_)) {
        let mut types = (list_branches(&mut expr).into_iter()).map(|result| scope.get_type(result));
        let first_type = types.next();
        if types.any(|data_type| Some(data_type) != first_type) {
            return TypeCoercionRewriter::new(&scope.schema).f_up(expr);
        }
    }
    Ok(Transformed::new_transformed(expr, is_changed))
}

/// Returns the expressions that compute the columns of `plan`, and the input that they read.
pub(super) fn split_projection(plan: &LogicalPlan) -> (Vec<Expr>, &LogicalPlan) {
    match plan {
        LogicalPlan::Projection(projection) => (projection.expr.clone(), &projection.input),
        other => (other.schema().iter().map(Expr::from).collect(), other),
    }
}

/// The inverse of [`split_projection`]. The columns keep the names that they have in `plan`.
pub(super) fn replace_projection(plan: &LogicalPlan, exprs: Vec<Expr>) -> Result<LogicalPlan> {
    let (originals, input) = split_projection(plan);
    if exprs == originals {
        return Ok(plan.clone());
    }
    let names = NamePreserver::new_for_projection();
    let exprs =
        (originals.iter().zip(exprs)).map(|(original, expr)| names.save(original).restore(expr));
    Projection::try_new(exprs.collect(), Arc::new(input.clone())).map(LogicalPlan::Projection)
}

/// Until it is coerced, a union reports the types of its first input.
fn align_union(
    inputs: Vec<LogicalPlan>,
    schema: &DFSchema,
    inspector: &dyn TableInspector,
) -> Result<LogicalPlan> {
    let (mut outputs, scopes): (Vec<_>, Vec<_>) = (inputs.iter().map(split_projection))
        .map(|(exprs, input)| (exprs, Scope::new(vec![input], inspector)))
        .unzip();
    for index in 0..schema.fields().len() {
        let operands = (outputs.iter_mut().zip(&scopes))
            .filter_map(|(exprs, scope)| Some(Operand::new(exprs.get_mut(index)?, scope)));
        align_operands(operands.collect(), Usage::Merge);
    }
    let inputs = (inputs.iter().zip(outputs))
        .map(|(input, exprs)| replace_projection(input, exprs).map(Arc::new))
        .collect::<Result<Vec<_>>>()?;
    let coerced = coerce_union_schema(&inputs)?;
    let fields = (schema.iter().zip(coerced.fields())).map(|((relation, field), coerced)| {
        let field = coerced.as_ref().clone().with_name(field.name());
        (relation.cloned(), Arc::new(field))
    });
    let schema = DFSchema::new_with_metadata(fields.collect(), schema.metadata().clone())?;
    Ok(LogicalPlan::Union(Union {
        inputs,
        schema: Arc::new(schema),
    }))
}
