//! Replaces grouping sets that are all empty, such as `GROUP BY ()`, with an ungrouped aggregate.
//! DataFusion's plan serialization drops them.

use datafusion_common::tree_node::{Transformed, TransformedResult};
use datafusion_common::{Result, ScalarValue};
use datafusion_expr::{Expr, GroupingSet, LogicalPlan, LogicalPlanBuilder, lit};
use datafusion_functions_aggregate::expr_fn::count;

pub(super) fn replace_empty_sets(plan: LogicalPlan) -> Result<LogicalPlan> {
    plan.transform_up_with_subqueries(|node| {
        let LogicalPlan::Aggregate(aggregate) = &node else {
            return Ok(Transformed::no(node));
        };
        let set_count = match aggregate.group_expr.as_slice() {
            [Expr::GroupingSet(GroupingSet::GroupingSets(sets))]
                if sets.iter().all(Vec::is_empty) =>
            {
                sets.len()
            }
            _ => return Ok(Transformed::no(node)),
        };
        let mut aggregates = aggregate.aggr_expr.clone();
        if aggregates.is_empty() {
            aggregates.push(count(lit(1)));
        }
        let mut rows = LogicalPlanBuilder::from(LogicalPlan::clone(&aggregate.input))
            .aggregate(Vec::<Expr>::new(), aggregates)?;
        if set_count > 1 {
            let sets = LogicalPlanBuilder::values(vec![vec![lit(true)]; set_count])?;
            rows = rows.cross_join(sets.build()?)?;
        }
        // The first column identifies the grouping set. With no key, nothing reads it.
        let set_id = aggregate.schema.field(0);
        let set_id = lit(ScalarValue::new_zero(set_id.data_type())?).alias(set_id.name());
        let results = aggregate.schema.columns().into_iter().skip(1);
        let outputs = std::iter::once(set_id).chain(results.map(Expr::Column));
        rows.project(outputs)?.build().map(Transformed::yes)
    })
    .data()
}
