//! The plan node that writes its input to a table and returns the row count.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, UInt64Array};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::utils::take_function_args;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
    execute_stream_partitioned,
};
use datafusion_hive_model::Error;
use futures::future::BoxFuture;

use super::{WriteTransaction, fanout};
use crate::error::{IntoDataFusion, to_datafusion_error};

/// Begins a write transaction. Each execution of the plan has its own transaction.
pub(crate) type TransactionFactory = Arc<
    dyn Fn() -> BoxFuture<'static, datafusion_hive_model::Result<Arc<dyn WriteTransaction>>>
        + Send
        + Sync,
>;

/// Unlike DataFusion's `DataSinkExec`, this consumes all the partitions of its input in parallel.
#[derive(Clone)]
pub(crate) struct WriteExec {
    table: String,
    input: Arc<dyn ExecutionPlan>,
    transaction_factory: TransactionFactory,
    expected_row_count: Option<u64>,
    properties: Arc<PlanProperties>,
}

/// Returns the properties of a node that emits all its rows at the end, in one partition.
pub(crate) fn create_single_partition_properties(schema: Arc<Schema>) -> Arc<PlanProperties> {
    Arc::new(PlanProperties::new(
        EquivalenceProperties::new(schema),
        Partitioning::UnknownPartitioning(1),
        EmissionType::Final,
        Boundedness::Bounded,
    ))
}

impl WriteExec {
    pub(crate) fn new(
        table: String,
        input: Arc<dyn ExecutionPlan>,
        begin: TransactionFactory,
    ) -> Self {
        let count = Arc::new(Schema::new(vec![Field::new(
            "count",
            DataType::UInt64,
            false,
        )]));
        Self {
            table,
            input,
            transaction_factory: begin,
            expected_row_count: None,
            properties: create_single_partition_properties(count),
        }
    }

    /// Makes the write abort unless it has written `row_count` rows.
    pub(crate) fn with_expected_row_count(mut self, row_count: Option<u64>) -> Self {
        self.expected_row_count = row_count;
        self
    }

    async fn execute_write(self, context: Arc<TaskContext>) -> Result<RecordBatch> {
        let target = (self.transaction_factory)().await.into_datafusion()?;
        let inputs = execute_stream_partitioned(Arc::clone(&self.input), Arc::clone(&context))?;
        let rows = write_rows(&self.table, Arc::clone(&target), inputs, context, || {
            self.expected_row_count
        })
        .await?;
        target.commit().await.into_datafusion()?;
        Ok(RecordBatch::try_new(
            self.schema(),
            vec![Arc::new(UInt64Array::from(vec![rows]))],
        )?)
    }
}

/// Writes `inputs` to files of `target` and returns the row count. It aborts `target` if that fails,
/// or if `get_expected_row_count` afterwards returns another count.
pub(crate) async fn write_rows(
    table: &str,
    target: Arc<dyn WriteTransaction>,
    inputs: Vec<SendableRecordBatchStream>,
    context: Arc<TaskContext>,
    get_expected_row_count: impl FnOnce() -> Option<u64>,
) -> Result<u64> {
    let written = fanout::write_inputs(table, Arc::clone(&target), inputs, context).await;
    let written = written.and_then(|written| match get_expected_row_count() {
        Some(expected) if expected != written => Err(to_datafusion_error(Error::corrupt(format!(
            "the rewrite of {table} wrote {written} rows, but its input has {expected} rows to keep; nothing was changed"
        )))),
        _ => Ok(written),
    });
    if written.is_err() {
        target.abort().await;
    }
    written
}

impl fmt::Debug for WriteExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}

impl DisplayAs for WriteExec {
    fn fmt_as(&self, style: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        match style {
            DisplayFormatType::TreeRender => write!(f, "table={}", self.table),
            _ => write!(f, "{}: table={}", self.name(), self.table),
        }
    }
}

impl ExecutionPlan for WriteExec {
    fn name(&self) -> &str {
        "HiveWriteExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    /// Keeps the ORDER BY of an INSERT, which the optimizer would otherwise remove.
    fn required_input_ordering(
        &self,
    ) -> Vec<Option<datafusion::physical_expr::OrderingRequirements>> {
        vec![
            self.input
                .properties()
                .output_ordering()
                .cloned()
                .map(Into::into),
        ]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![self.input.properties().output_ordering().is_none()]
    }

    fn with_new_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let [input] = take_function_args(self.name(), children)?;
        Ok(Arc::new(Self {
            input,
            ..Self::clone(&self)
        }))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let count = futures::stream::once(self.clone().execute_write(context));
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            count,
        )))
    }
}
