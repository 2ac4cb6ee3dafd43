//! Keeps the keys of a join in which NULL equals NULL apart from other keys.
//!
//! A join has one NULL rule for all its keys. DataFusion adds `=` keys to a join on
//! `IS NOT DISTINCT FROM`, and gives a whole chain of inner joins the rule of its last one.

use std::sync::Arc;

use datafusion_common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion_common::{NullEquality, Result};
use datafusion_expr::{JoinType, LogicalPlan, Projection};

pub(super) fn is_null_safe_join(plan: &LogicalPlan) -> bool {
    matches!(plan, LogicalPlan::Join(join) if join.null_equality == NullEquality::NullEqualsNull)
}

/// Surrounds each null-safe inner join with projections, which end a chain of joins. A later rule
/// removes them.
pub(super) fn isolate_null_safe_joins(plan: LogicalPlan) -> Result<LogicalPlan> {
    let project = |input: LogicalPlan| {
        let schema = Arc::clone(input.schema());
        let projection = Projection::new_from_schema(Arc::new(input), schema);
        Transformed::yes(LogicalPlan::Projection(projection))
    };
    plan.transform_up_with_subqueries(|node| match &node {
        LogicalPlan::Join(join)
            if join.join_type == JoinType::Inner && is_null_safe_join(&node) =>
        {
            Ok(project(node.map_children(|input| Ok(project(input)))?.data))
        }
        _ => Ok(Transformed::no(node)),
    })
    .data()
}
