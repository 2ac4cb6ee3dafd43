//! A hash join that builds its table from the left input.
//!
//! Unlike DataFusion's, it spills, indexes integer keys by a bitmap, filters the scans of its right
//! input by each key separately, and passes on a right batch uncopied if each of its rows matches once.

mod bitmap;
mod build;
mod concatenation;
mod early_builds;
mod key_filter;
mod pairs;
mod probe;
mod spilled_left;
mod task;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::{Arc, OnceLock};

use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::error::{DataFusionError, Result, SharedResult};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::metrics::{
    BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet, SpillMetrics,
};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PhysicalExpr, PlanProperties,
    replace_children_if_necessary,
};
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, TryFutureExt};

use self::early_builds::spawn_early_builds;
use self::task::{JoinTask, LeftInput};
use crate::key_table::supports_key_types;
use crate::session::guard_future;

pub(crate) use self::key_filter::KeyFilterExpr;

type Plan = Arc<dyn ExecutionPlan>;
type SharedLeft = Shared<BoxFuture<'static, SharedResult<LeftInput>>>;

/// Replaces `node` if it is a join that this one can compute. DataFusion's filters the scans of
/// a partitioned join too, so it remains for those unless `has_memory_limit`.
pub(crate) fn wrap_join(node: Plan, has_memory_limit: bool) -> Result<Transformed<Plan>> {
    let join =
        (Arc::clone(&node) as Arc<dyn std::any::Any + Send + Sync>).downcast::<HashJoinExec>();
    match join {
        Ok(join) if is_supported(&join, has_memory_limit)? => {
            Ok(Transformed::yes(Arc::new(SpillingJoinExec {
                join,
                shared_left: OnceLock::new(),
                metrics: ExecutionPlanMetricsSet::new(),
            })))
        }
        _ => Ok(Transformed::no(node)),
    }
}

fn is_supported(join: &HashJoinExec, has_memory_limit: bool) -> Result<bool> {
    let mut key_types = Vec::new();
    for (left, right) in join.on() {
        key_types.push(left.data_type(&join.left().schema())?);
        if key_types.last() != Some(&right.data_type(&join.right().schema())?) {
            return Ok(false);
        }
    }
    Ok(
        (has_memory_limit || *join.partition_mode() == PartitionMode::CollectLeft)
            && !join.null_aware
            && join.fetch().is_none()
            && !join.properties().boundedness.is_unbounded()
            && supports_key_types(&key_types),
    )
}

#[derive(Debug)]
struct SpillingJoinExec {
    /// The operator that this stands for. It is never executed.
    join: Arc<HashJoinExec>,
    /// The whole left input, unless the join is partitioned. Any partition advances the computation.
    shared_left: OnceLock<SharedLeft>,
    metrics: ExecutionPlanMetricsSet,
}

impl SpillingJoinExec {
    fn create_task(&self, partition: usize, context: Arc<TaskContext>) -> Arc<JoinTask> {
        Arc::new(JoinTask {
            join: Arc::clone(&self.join),
            context,
            metrics: BaselineMetrics::new(&self.metrics, partition),
            spill_metrics: SpillMetrics::new(&self.metrics, partition),
        })
    }

    /// Returns `None` if the join is partitioned.
    fn get_shared_left(&self, context: &Arc<TaskContext>) -> Option<SharedLeft> {
        let start = || {
            let task = self.create_task(0, Arc::clone(context));
            // `Shared` would replace the message of a panic for all but the task that polls.
            let left = guard_future(task.load_partition(0));
            left.map_err(Arc::new).boxed().shared()
        };
        let is_shared = *self.join.partition_mode() == PartitionMode::CollectLeft;
        is_shared.then(|| self.shared_left.get_or_init(start).clone())
    }
}

impl DisplayAs for SpillingJoinExec {
    fn fmt_as(&self, style: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.join.fmt_as(style, formatter)
    }
}

impl ExecutionPlan for SpillingJoinExec {
    fn name(&self) -> &str {
        "SpillingJoinExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.join.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        self.join.children()
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        Ok(wrap_join(
            replace_children_if_necessary(Arc::clone(&self.join) as _, children)?,
            true,
        )?
        .data)
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.join.apply_expressions(visit)
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let shared_left = self.get_shared_left(&context);
        let task = self.create_task(partition, context);
        let batches = async move {
            let _early_builds = (partition == 0)
                .then(|| spawn_early_builds(&task))
                .transpose()?;
            let left = match shared_left {
                Some(left) => left.await.map_err(DataFusionError::Shared)?,
                None => Arc::clone(&task).load_partition(partition).await?,
            };
            // The right input starts only now, so that its scans have the filter from their first file.
            task.join_partition(left, partition).await
        };
        let batches = batches.try_flatten_stream();
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches,
        )))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}
