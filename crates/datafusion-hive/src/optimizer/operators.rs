//! Puts our aggregation and join operators into an optimized plan.

use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::recursive_query::RecursiveQueryExec;

use crate::aggregate::wrap_aggregate;
use crate::join::wrap_join;
use crate::memory_shares::has_memory_limit;

type Plan = Arc<dyn ExecutionPlan>;

pub(crate) fn replace_operators(plan: Plan, session: &dyn Session) -> Result<Plan> {
    let is_limited = has_memory_limit(&session.runtime_env().memory_pool);
    // Each iteration runs its joins again, but a join's filter on its probe side is set only once.
    let is_recursive = plan.exists(|node| Ok(node.is::<RecursiveQueryExec>()))?;
    plan.transform_up(|node| match node.is::<HashJoinExec>() {
        true if !is_recursive => wrap_join(node, is_limited),
        true => Ok(Transformed::no(node)),
        false => wrap_aggregate(node),
    })
    .data()
}
