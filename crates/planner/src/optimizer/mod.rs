//! Wraps DataFusion's optimizer rules, so that none panics or changes a query's answer.

mod group_dependencies;
mod in_lists;
mod null_safe_joins;
mod unions;

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use datafusion_common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion_common::{DataFusionError, Result, exec_datafusion_err};
use datafusion_expr::{Expr, LogicalPlan, Operator};
use datafusion_optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use crate::analyzer::{has_plain_groups, map_node_expressions};

pub use in_lists::simplify_expr;

type SharedRule = Arc<dyn OptimizerRule + Send + Sync>;

/// Wraps each of a session's optimizer `rules`. They keep their names and order.
pub fn correct_optimizer_rules(rules: &mut [SharedRule]) {
    for rule in rules {
        *rule = Arc::new(CorrectedRule(Arc::clone(rule)));
    }
}

#[derive(Debug)]
struct CorrectedRule(SharedRule);

impl CorrectedRule {
    fn apply_rule(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let apply = |plan| self.0.rewrite(plan, config);
        match self.name() {
            "simplify_expressions" => {
                let hidden = map_node_expressions(plan, in_lists::hide_lists)?;
                if !hidden.transformed {
                    return apply(hidden.data);
                }
                // The rule may have put a projection above the node.
                let reveal = |node| map_node_expressions(node, in_lists::reveal_lists);
                let plan = reveal(apply(hidden.data)?.data)?.data;
                plan.map_children(reveal).data().map(Transformed::yes)
            }
            "extract_equijoin_predicate" if null_safe_joins::is_null_safe_join(&plan) => {
                Ok(Transformed::no(plan))
            }
            "eliminate_cross_join" => apply(null_safe_joins::isolate_null_safe_joins(plan)?),
            "single_distinct_aggregation_to_group_by" if has_decimal_sum(&plan) => {
                Ok(Transformed::no(plan))
            }
            "optimize_unions" => apply(plan)?.map_data(unions::qualify_inputs),
            "push_down_filter" if filters_grand_total(&plan) => Ok(Transformed::no(plan)),
            "push_down_filter" => apply(order_operands(plan)?),
            "optimize_projections"
            | "eliminate_join"
            | "eliminate_duplicated_expr"
            | "replace_distinct_aggregate"
                if self.apply_order().is_none()
                    || matches!(
                        plan,
                        LogicalPlan::Sort(_) | LogicalPlan::Distinct(_) | LogicalPlan::Join(_)
                    ) =>
            {
                apply(group_dependencies::correct_dependencies(plan)?)
            }
            _ => apply(plan),
        }
    }
}

/// Whether `plan` filters an aggregate that may have a row for no input. DataFusion would move a
/// condition without columns below it.
fn filters_grand_total(plan: &LogicalPlan) -> bool {
    let LogicalPlan::Filter(filter) = plan else {
        return false;
    };
    match &*filter.input {
        LogicalPlan::Aggregate(aggregate) => !has_plain_groups(aggregate),
        input => filters_grand_total(input),
    }
}

/// Whether `plan` is an aggregate with a sum of decimals, whose precision would grow if it were
/// computed in two steps.
fn has_decimal_sum(plan: &LogicalPlan) -> bool {
    let LogicalPlan::Aggregate(aggregate) = plan else {
        return false;
    };
    let results = aggregate
        .aggr_expr
        .iter()
        .rev()
        .zip(aggregate.schema.fields().iter().rev());
    results.into_iter().any(|(call, field)| {
        matches!(call, Expr::AggregateFunction(call) if call.func.name() == "sum" && !call.params.distinct)
            && field.data_type().is_decimal()
    })
}

/// DataFusion takes `1 = a AND a = 1` for a contradiction when it merges a filter with the next. After
/// `f(a) = a` it replaces `a` with `f(a)` in sort keys, again and again.
fn order_operands(plan: LogicalPlan) -> Result<LogicalPlan> {
    let LogicalPlan::Filter(mut filter) = plan else {
        return Ok(plan);
    };
    let swap_operands = |mut expr: Expr| {
        if let Expr::BinaryExpr(comparison) = &mut expr
            && match (&*comparison.left, &*comparison.right) {
                (Expr::Literal(..), Expr::Column(_)) => true,
                (_, Expr::Literal(..)) => false,
                (left, right) => {
                    comparison.op == Operator::Eq && left.exists(|it| Ok(it == right))?
                }
            }
            && let Some(operator) = comparison.op.swap()
        {
            std::mem::swap(&mut comparison.left, &mut comparison.right);
            comparison.op = operator;
        }
        Ok(Transformed::yes(expr))
    };
    filter.predicate = filter.predicate.transform_up(swap_operands)?.data;
    if matches!(*filter.input, LogicalPlan::Filter(_)) {
        filter.input = Arc::new(order_operands(Arc::unwrap_or_clone(filter.input))?);
    }
    Ok(LogicalPlan::Filter(filter))
}

impl OptimizerRule for CorrectedRule {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.0.apply_order()
    }

    /// Several rules call functions, to fold constants.
    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        catch_unwind(AssertUnwindSafe(|| self.apply_rule(plan, config))).map_err(describe_panic)?
    }
}

/// Returns the error for a query that ended with the panic `payload`.
pub fn describe_panic(payload: Box<dyn Any + Send>) -> DataFusionError {
    let message = (payload.downcast_ref::<String>().map(String::as_str))
        .or_else(|| payload.downcast_ref::<&str>().copied());
    exec_datafusion_err!("the query panicked: {}", message.unwrap_or("no message"))
}
