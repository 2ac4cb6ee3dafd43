//! A hash aggregation with a faster group table than DataFusion's, and DataFusion's accumulators.

mod distinct_count;
mod grouped_sets;
mod grouping_sets;
mod groups;
mod integer_set;
mod string_extremum;
mod task;

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateInputMode, AggregateMode};
use datafusion::physical_plan::metrics::{
    BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet, RecordOutput, SpillMetrics,
};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, InputOrderMode,
    PhysicalExpr, PlanProperties, replace_children_if_necessary,
};
use futures::{StreamExt, TryStreamExt};

use self::task::{AggregateTask, Stage};
use crate::key_table::supports_key_types;

type Plan = Arc<dyn ExecutionPlan>;

/// Replaces `node` if it is an aggregation that this module can compute faster.
pub(crate) fn wrap_aggregate(node: Plan) -> Result<Transformed<Plan>> {
    Ok(match node.downcast_ref::<AggregateExec>() {
        Some(aggregate) if is_supported(aggregate) => {
            Transformed::yes(Arc::new(HashAggregateExec {
                aggregate: aggregate.clone(),
                metrics: ExecutionPlanMetricsSet::new(),
            }))
        }
        Some(aggregate)
            if aggregate.group_expr().is_true_no_grouping()
                && aggregate.mode().input_mode() == AggregateInputMode::Raw
                && let Some(replaced) = string_extremum::replace_extrema(aggregate)? =>
        {
            Transformed::yes(Arc::new(replaced))
        }
        _ => Transformed::no(node),
    })
}

fn is_supported(aggregate: &AggregateExec) -> bool {
    let mut functions = aggregate.aggr_expr().iter();
    (aggregate.group_expr().is_single() || *aggregate.mode() == AggregateMode::Partial)
        && aggregate.limit_options().is_none()
        // A sorted input needs no hash table, but a constant key also counts as sorted.
        && (*aggregate.input_order_mode() == InputOrderMode::Linear || aggregate.input().output_ordering().is_none())
        && functions.all(|it| it.groups_accumulator_supported() && it.order_bys().is_empty())
        && supports_key_types(&list_key_types(aggregate))
}

fn list_key_types(aggregate: &AggregateExec) -> Vec<DataType> {
    let (schema, key_count) = (aggregate.schema(), aggregate.group_expr().expr().len());
    Vec::from_iter(
        schema.fields()[..key_count]
            .iter()
            .map(|it| it.data_type().clone()),
    )
}

#[derive(Debug)]
struct HashAggregateExec {
    /// The operator that this stands for. It is never executed.
    aggregate: AggregateExec,
    metrics: ExecutionPlanMetricsSet,
}

impl DisplayAs for HashAggregateExec {
    fn fmt_as(&self, style: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.aggregate.fmt_as(style, formatter)
    }
}

impl ExecutionPlan for HashAggregateExec {
    fn name(&self) -> &str {
        "HashAggregateExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.aggregate.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        self.aggregate.children()
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        let aggregate = replace_children_if_necessary(Arc::new(self.aggregate.clone()), children)?;
        Ok(wrap_aggregate(aggregate)?.data)
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.aggregate.apply_expressions(visit)
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let input = self
            .aggregate
            .input()
            .execute(partition, Arc::clone(&context))?;
        let task = Arc::new(AggregateTask {
            plan: self.aggregate.clone(),
            context,
            metrics: BaselineMetrics::new(&self.metrics, partition),
            spill_metrics: SpillMetrics::new(&self.metrics, partition),
        });
        let stage = Stage {
            input: self.aggregate.mode().input_mode(),
            output: self.aggregate.mode().output_mode(),
            depth: 0,
        };
        let batches = Arc::clone(&task).aggregate_batches(input.boxed(), stage);
        let batches = batches.map_ok(move |batch| batch.record_output(&task.metrics));
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches,
        )))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}
