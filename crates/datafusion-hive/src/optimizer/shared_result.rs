//! Several nodes of a plan that return the rows of whichever is executed first.

use std::fmt;
use std::sync::{Arc, OnceLock};

use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::utils::take_function_args;
use datafusion::error::{DataFusionError, Result, SharedResult as SharedOutcome};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, SpillFile, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, SpillMetrics};
use datafusion::physical_plan::spill::get_record_batch_memory_size;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PhysicalExpr, PlanProperties,
    SpillManager, execute_stream,
};
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, stream};

use crate::spill::{Batches, can_spill, create_spill_manager};

type Plan = Arc<dyn ExecutionPlan>;
type SharedRows = Shared<BoxFuture<'static, SharedOutcome<Arc<StoredRows>>>>;

/// A result keeps at most the memory limit divided by this in memory.
const LIMIT_DIVISOR: usize = 8;

/// Any reader advances the computation, so none waits for another that is paused.
#[derive(Clone, Debug, Default)]
pub(super) struct SharedResult(Arc<OnceLock<SharedRows>>);

/// Nothing is pushed through it, so that the inputs of all nodes with one result stay equivalent.
#[derive(Debug)]
pub(super) struct SharedResultExec {
    input: Plan,
    result: SharedResult,
    properties: Arc<PlanProperties>,
}

impl SharedResultExec {
    pub(super) fn new(input: Plan, result: SharedResult) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(input.schema()),
            Partitioning::UnknownPartitioning(1),
            EmissionType::Final,
            Boundedness::Bounded,
        );
        Self {
            input,
            result,
            properties: Arc::new(properties),
        }
    }
}

impl DisplayAs for SharedResultExec {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl ExecutionPlan for SharedResultExec {
    fn name(&self) -> &str {
        "SharedResultExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        let [input] = take_function_args(self.name(), children)?;
        Ok(Arc::new(Self::new(input, self.result.clone())))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let start = || {
            let rows = StoredRows::collect(Arc::clone(&self.input), context);
            rows.map_ok(Arc::new).map_err(Arc::new).boxed().shared()
        };
        let rows = self.result.0.get_or_init(start).clone();
        let batches = rows
            .map(|rows| rows.map_err(DataFusionError::Shared)?.read_batches())
            .try_flatten_stream();
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches,
        )))
    }
}

/// The first batches of a result in memory, and any others in a file.
struct StoredRows {
    batches: Vec<RecordBatch>,
    _reservation: MemoryReservation,
    file: Option<Arc<dyn SpillFile>>,
    manager: SpillManager,
}

impl StoredRows {
    async fn collect(plan: Plan, context: Arc<TaskContext>) -> Result<Self> {
        let metrics = SpillMetrics::new(&ExecutionPlanMetricsSet::new(), 0);
        let manager = create_spill_manager(&context, &metrics, plan.schema());
        let reservation = MemoryConsumer::new("SharedResult").register(context.memory_pool());
        let max_size = match context.memory_pool().memory_limit() {
            MemoryLimit::Finite(limit) if can_spill(&context, 0) => limit / LIMIT_DIVISOR,
            _ => usize::MAX,
        };
        let (mut input, mut batches, mut writer) =
            (execute_stream(plan, context)?, Vec::new(), None);
        while let Some(batch) = input.try_next().await? {
            let size = get_record_batch_memory_size(&batch);
            let writer = match &mut writer {
                Some(writer) => writer,
                None if size <= max_size - reservation.size()
                    && reservation.try_grow(size).is_ok() =>
                {
                    batches.push(batch);
                    continue;
                }
                None => writer.insert(manager.create_in_progress_file("spilling a shared result")?),
            };
            writer.append_batch(&batch)?;
        }
        Ok(Self {
            batches,
            _reservation: reservation,
            file: writer.map(|mut it| it.finish()).transpose()?.flatten(),
            manager,
        })
    }

    fn read_batches(&self) -> Result<Batches> {
        let spilled = self
            .file
            .clone()
            .map(|file| self.manager.read_spill_as_stream(file, None));
        let spilled = stream::iter(spilled.transpose()?).flatten();
        Ok(stream::iter(self.batches.clone())
            .map(Ok)
            .chain(spilled)
            .boxed())
    }
}
