//! Counts the distinct integers of each group in one aggregation.
//!
//! DataFusion groups by the keys and the value first, and then counts those groups. That can spill,
//! but is slower than the set for each group that our aggregation keeps.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::functions_aggregate::count::{Count, count_distinct};
use datafusion::logical_expr::{Aggregate, Expr, LogicalPlan};

use crate::key_table::supports_key_types;

/// One core merges the sets of a group, which would leave more cores than this idle.
const MAX_CORE_COUNT: usize = 16;

/// Returns `plan` with its distinct counts merged, or `None` if it has none.
pub(super) fn merge_distinct_counts(
    plan: &LogicalPlan,
    core_count: usize,
) -> Result<Option<LogicalPlan>> {
    if core_count > MAX_CORE_COUNT {
        return Ok(None);
    }
    // A rewrite would copy each node of the plan, whereas few plans have a match.
    let search = plan.apply_with_subqueries(|node| {
        Ok(merge_aggregates(node).map_or(TreeNodeRecursion::Continue, |_| TreeNodeRecursion::Stop))
    })?;
    if search != TreeNodeRecursion::Stop {
        return Ok(None);
    }
    let merge = |node| Ok(merge_aggregates(&node).map_or(Transformed::no(node), Transformed::yes));
    plan.clone()
        .transform_up_with_subqueries(merge)
        .data()
        .map(Some)
}

fn merge_aggregates(plan: &LogicalPlan) -> Option<LogicalPlan> {
    let LogicalPlan::Aggregate(outer) = plan else {
        return None;
    };
    let (LogicalPlan::Aggregate(inner), [Expr::AggregateFunction(call)]) =
        (&*outer.input, &outer.aggr_expr[..])
    else {
        return None;
    };
    let columns = Vec::from_iter(inner.schema.columns().into_iter().map(Expr::Column));
    let types = Vec::from_iter(
        inner
            .schema
            .fields()
            .iter()
            .map(|it| it.data_type().clone()),
    );
    let ((value, keys), (value_type, key_types)) =
        (inner.group_expr.split_last()?, types.split_last()?);
    let is_distinct_count = call.func.inner().is::<Count>()
        && call.params.filter.is_none()
        && inner.group_expr.len() == columns.len()
        && columns.split_at(keys.len()) == (&outer.group_expr[..], &call.params.args[..]);
    if !(is_distinct_count && value_type.is_signed_integer() && supports_key_types(key_types)) {
        return None;
    }
    let count = count_distinct(value.clone().unalias()).alias(outer.schema.fields().last()?.name());
    let merged = Aggregate::try_new_with_schema(
        Arc::clone(&inner.input),
        keys.to_vec(),
        vec![count],
        Arc::clone(&outer.schema),
    );
    merged.ok().map(LogicalPlan::Aggregate)
}
