//! Builds the hash tables of a chain of joins at the same time.
//!
//! A join starts its right input only after its own table is built. The joins in that input would
//! otherwise wait for it, and so read their small tables one after another.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::runtime::SpawnedTask;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{ExecutionPlan, PhysicalExpr};
use futures::FutureExt;

use super::task::JoinTask;
use super::{Plan, SpillingJoinExec};
use crate::memory_shares::has_memory_limit;

/// Starts the left inputs of the joins below the right input of `task`, unless a join above them will
/// filter their scans. A build that is not complete when its handle is dropped is continued by its own join.
pub(super) fn spawn_early_builds(task: &JoinTask) -> Result<Vec<SpawnedTask<()>>> {
    let is_limited = has_memory_limit(task.context.memory_pool());
    let (mut upper_join, mut pending_filter_ids) = (&*task.join, HashSet::new());
    let mut builds = Vec::new();
    while let Some(join) = find_lower_join(upper_join) {
        let filters = upper_join.dynamic_expressions_produced();
        pending_filter_ids.extend(filters.iter().filter_map(|it| it.expression_id()));
        let input = join.join.left();
        // Joins and aggregations that run at the same time would each expect their share of a limit.
        let competes_for_memory = is_limited && input.exists(|node| Ok(!is_streaming(node)))?;
        if !competes_for_memory
            && !uses_any_filter(input, &pending_filter_ids)?
            && let Some(left) = join.get_shared_left(&task.context)
            && left.peek().is_none()
        {
            builds.push(SpawnedTask::spawn(left.map(drop)));
        }
        upper_join = &join.join;
    }
    Ok(builds)
}

/// Whether `node` passes on each batch, and holds none.
fn is_streaming(node: &Plan) -> bool {
    node.is::<DataSourceExec>()
        || node.is::<ProjectionExec>()
        || node.is::<FilterExec>()
        || node.is::<RepartitionExec>()
        || node.is::<CoalescePartitionsExec>()
}

/// Returns the join whose rows stream into the right input of `join`.
fn find_lower_join(join: &HashJoinExec) -> Option<&SpillingJoinExec> {
    let mut node = join.right();
    while is_streaming(node) {
        node = node.children().pop()?;
    }
    node.downcast_ref()
}

fn uses_any_filter(plan: &Plan, filter_ids: &HashSet<u64>) -> Result<bool> {
    let is_filter = |expr: &Arc<dyn PhysicalExpr>| {
        Ok(expr
            .expression_id()
            .is_some_and(|id| filter_ids.contains(&id)))
    };
    plan.exists(|node| {
        let search = node.apply_expressions(&mut |expr| {
            Ok(match expr.exists(is_filter)? {
                true => TreeNodeRecursion::Stop,
                false => TreeNodeRecursion::Continue,
            })
        })?;
        Ok(search == TreeNodeRecursion::Stop)
    })
}
