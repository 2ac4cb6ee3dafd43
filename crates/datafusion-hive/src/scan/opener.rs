//! Opens the files of a split, each with the reader for its format.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::common::runtime::SpawnedTask;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileOpenFuture, FileOpener, FileSource};
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExpr, split_conjunction};
use datafusion::physical_expr_common::physical_expr::snapshot_physical_expr;
use datafusion::physical_plan::metrics::{Count, MetricBuilder};
use datafusion_hive_model::Error;
use datafusion_hive_warehouse::{PrefetchSlot, Prefetcher};
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};

use super::expr_adapter::{get_constant, replace_columns};
use super::input::ScanInput;
use super::source::HiveSource;
use super::splits::{FileScanTask, Split};
use super::{ScanFile, parquet, records};
use crate::coop::yield_after_each_item;
use crate::error::{IntoDataFusion, to_datafusion_error};

pub(super) type BatchStream = BoxStream<'static, Result<RecordBatch>>;

pub(super) struct HiveFileOpener(Arc<ScanContext>);

/// The state that one partition of the scan shares between its files.
pub(super) struct ScanContext {
    pub(super) source: HiveSource,
    pub(super) output_schema: SchemaRef,
    /// `None` under a `LIMIT`, which the first read usually satisfies.
    prefetcher: Option<Prefetcher>,
    files_read: Count,
    files_skipped: Count,
    bytes_read: Count,
    pub(super) row_groups_skipped: Count,
}

impl HiveFileOpener {
    pub(super) fn new(
        source: HiveSource,
        output: SchemaRef,
        has_limit: bool,
        partition: usize,
    ) -> Self {
        let counter = |name| MetricBuilder::new(source.metrics()).counter(name, partition);
        Self(Arc::new(ScanContext {
            output_schema: output,
            prefetcher: (!has_limit).then(Prefetcher::default),
            files_read: counter("files_read"),
            files_skipped: counter("files_skipped"),
            bytes_read: counter("bytes_read"),
            row_groups_skipped: counter("row_groups_skipped"),
            source,
        }))
    }
}

impl FileOpener for HiveFileOpener {
    fn open(&self, file: PartitionedFile) -> Result<FileOpenFuture> {
        let split @ Split(tasks) = Split::from_partitioned_file(&file)?;
        let context = Arc::clone(&self.0);
        let start_task = move |task: FileScanTask| {
            let progress = Arc::clone(&context.source.progress);
            let size = task.get_size();
            let done = stream::once(async move { progress.advance(size) })
                .filter_map(|()| std::future::ready(None));
            let opened = Arc::clone(&context).start_task(task);
            opened.map_ok(|batches| batches.chain(done))
        };
        let batches = stream::iter(tasks.clone())
            .map(start_task)
            .buffered(split.get_open_task_limit(self.0.prefetcher.is_none()))
            .try_flatten();
        let batches = yield_after_each_item(batches.boxed()).boxed();
        Ok(std::future::ready(Ok(batches)).boxed())
    }
}

impl ScanContext {
    /// Starts to open `task`, in the background if its file is remote.
    fn start_task(self: Arc<Self>, task: FileScanTask) -> BoxFuture<'static, Result<BatchStream>> {
        if task.file.data.location.is_local() {
            return self.open_task(task, None).boxed();
        }
        let prefetches = task.file.is_columnar() && task.file.data.blocks_on_network();
        let prefetcher = self.prefetcher.as_ref().filter(|_| prefetches);
        let slot = prefetcher.map(Prefetcher::add_reader);
        let opened = SpawnedTask::spawn(self.open_task(task, slot)).join_unwind();
        opened
            .map(|result| result.map_err(|cause| DataFusionError::ExecutionJoin(cause.into()))?)
            .boxed()
    }

    async fn open_task(
        self: Arc<Self>,
        task: FileScanTask,
        slot: Option<PrefetchSlot>,
    ) -> Result<BatchStream> {
        let file = Arc::clone(&task.file);
        let file_count = usize::from(task.range.start == 0);
        if self.can_prune_file(&file) {
            self.files_skipped.add(file_count);
            return Ok(stream::empty().boxed());
        }
        self.files_read.add(file_count);
        let input = ScanInput::open(
            &file.data,
            self.source.get_stores()?,
            self.bytes_read.clone(),
            slot,
        )
        .await
        .map_err(|error| create_read_error(&file, error))?;
        let deletes = match &file.deletes {
            Some(files) => Some(files.load(self.source.get_stores()?).await.map(Arc::new)),
            None => None,
        };
        let deletes = deletes
            .transpose()
            .map_err(|error| create_read_error(&file, error))?;
        if file.is_parquet() {
            parquet::open_task(self, task, input, deletes).await
        } else {
            records::open_task(self, task, input, deletes).await
        }
    }

    /// Whether a filter rejects `file` by its partition values alone. The dynamic filters of joins
    /// and subqueries have their values only at execution time.
    fn can_prune_file(&self, file: &ScanFile) -> bool {
        let fails = |filter: &Arc<dyn PhysicalExpr>| {
            let filter = replace_columns(Arc::clone(filter), |column| {
                Ok(get_constant(file, column.index()))
            })
            .ok()?;
            let one_row = create_batch(Arc::new(Schema::empty()), Vec::new(), 1).ok()?;
            let result = match collect_columns(&filter)
                .is_empty()
                .then(|| filter.evaluate(&one_row))?
                .ok()?
            {
                ColumnarValue::Scalar(value) => value,
                ColumnarValue::Array(values) => ScalarValue::try_from_array(&values, 0).ok()?,
            };
            Some(result != ScalarValue::from(true))
        };
        !file.constants.is_empty()
            && self.snapshot_filters().any(|filter| {
                split_conjunction(&filter)
                    .into_iter()
                    .any(|part| fails(part) == Some(true))
            })
    }

    /// Returns the filters, with a snapshot of each dynamic filter.
    pub(super) fn snapshot_filters(&self) -> impl Iterator<Item = Arc<dyn PhysicalExpr>> {
        self.source
            .filters
            .iter()
            .filter_map(|filter| snapshot_physical_expr(Arc::clone(filter)).ok())
    }

    /// Creates a batch with the scan's output schema.
    pub(super) fn create_output_batch(
        &self,
        columns: Vec<ArrayRef>,
        rows: usize,
    ) -> Result<RecordBatch> {
        create_batch(Arc::clone(&self.output_schema), columns, rows)
    }
}

/// Streams the batches of a decoder that reads from `input`, and so may block.
pub(super) async fn stream_batches<D: Send + 'static>(
    file: &ScanFile,
    input: ScanInput,
    create_decoder: impl FnOnce() -> Result<D> + Send + 'static,
    read_batch: fn(&mut D) -> Result<Option<RecordBatch>>,
) -> Result<BatchStream> {
    let decoder = input.run_read(create_decoder).await.into_datafusion()?;
    let decoder = decoder.map_err(|error| convert_read_error(file, error))?;
    let batches = stream::try_unfold((decoder, input), move |(mut decoder, input)| async move {
        let read = input.run_read(move || (read_batch(&mut decoder), decoder));
        let (batch, decoder) = read.await.into_datafusion()?;
        Ok(batch?.map(|batch| (batch, (decoder, input))))
    });
    Ok(batches.boxed())
}

/// Creates a batch with an explicit row count, so that `columns` may be empty.
pub(super) fn create_batch(
    schema: SchemaRef,
    columns: Vec<ArrayRef>,
    rows: usize,
) -> Result<RecordBatch> {
    Ok(RecordBatch::try_new_with_options(
        schema,
        columns,
        &RecordBatchOptions::new().with_row_count(Some(rows)),
    )?)
}

pub(super) fn create_read_error(file: &ScanFile, error: Error) -> DataFusionError {
    to_datafusion_error(error.context(format!("cannot read {}", file.data.location)))
}

/// Adds the location of `file` to a DataFusion or Parquet error, or to one of ours that they
/// wrapped.
pub(super) fn convert_read_error(file: &ScanFile, error: DataFusionError) -> DataFusionError {
    use datafusion::parquet::errors::ParquetError;
    let error = match error {
        DataFusionError::External(cause) => Error::from_source(cause),
        DataFusionError::ArrowError(cause, _) => Error::from(*cause),
        DataFusionError::ObjectStore(cause) => {
            Error::unavailable("the object store request failed").with_source(cause)
        }
        DataFusionError::ParquetError(cause) => match *cause {
            ParquetError::External(cause) if cause.is::<Error>() => Error::from_source(cause),
            ParquetError::External(cause) if cause.is::<object_store::Error>() => {
                Error::unavailable("the object store request failed").with_source(cause)
            }
            cause @ ParquetError::NYI(_) => {
                Error::unsupported("a Parquet feature is not supported").with_source(cause)
            }
            cause => Error::corrupt("cannot decode Parquet data").with_source(cause),
        },
        DataFusionError::ResourcesExhausted(_) => return error,
        other => Error::from_source(other.into()),
    };
    create_read_error(file, error)
}
