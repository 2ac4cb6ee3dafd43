//! Distributes rows to files in bounded memory, for any number of destinations.
//!
//! Each task buffers rows and groups them by destination. The first destinations to receive rows
//! are streamed: their rows are written on arrival. An open file uses memory, so rows for all the
//! other destinations, and rows that must be sorted, are held in [`runs`](super::runs) until the
//! input ends and are then written to one file for each destination.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::runtime::JoinSet;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::col;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::{TryStreamExt, stream};
use tokio::sync::Semaphore;

use super::WriteTransaction;
use super::buffer::RowBuffer;
use super::files::{FilePool, WriteLimits};
use super::router::{DestinationRegistry, Router};
use super::runs::{PageSpillFile, RunCursor, SortedRun};
use crate::coop::yield_after_each_item;
use crate::options::HiveOptions;

/// The maximum bytes of buffered rows, and separately of open files, in one write, if the memory
/// pool allows.
const MEMORY_BUDGET: usize = 320 << 20;
/// The buffer size of a task whose destinations are all streamed.
const STREAMING_BUFFER_BYTES: usize = 16 << 20;
/// The approximate memory that an open file needs to produce row groups of a useful size.
const OPEN_FILE_BYTES: usize = 2 << 20;
const BATCH_ROWS: usize = 8192;
/// The maximum number of files that one task finishes uploading concurrently.
const MAX_FINISHING_FILES: usize = 16;

/// Writes every row of `inputs` to files of `target`, and returns the row count.
pub(super) async fn write_inputs(
    table: &str,
    target: Arc<dyn WriteTransaction>,
    inputs: Vec<SendableRecordBatchStream>,
    context: Arc<TaskContext>,
) -> Result<u64> {
    let Some(schema) = inputs.first().map(|input| input.schema()) else {
        return Ok(0);
    };
    let budget = match context.memory_pool().memory_limit() {
        MemoryLimit::Finite(limit) => MEMORY_BUDGET.min(limit / 4),
        _ => MEMORY_BUDGET,
    };
    let fanout = Arc::new(FanoutWriter {
        order: create_sort_ordering(&*target, &schema)?,
        schema,
        destinations: DestinationRegistry::new(table.into(), target),
        task_count: inputs.len(),
        limits: WriteLimits {
            memory: MemoryConsumer::new(format!("files of {table}"))
                .register(context.memory_pool()),
            memory_budget: budget,
            target_file_bytes: HiveOptions::from_config(context.session_config().options())
                .target_max_file_size
                .0,
        },
        streamed_count: AtomicUsize::new(0),
        next_destination: AtomicUsize::new(0),
        context,
    });

    let consumed = run_in_parallel(
        inputs
            .into_iter()
            .map(|input| Arc::clone(&fanout).consume_input(input)),
    )
    .await?;
    let rows = consumed.iter().map(|(rows, _)| rows).sum();
    let runs = Arc::new(
        consumed
            .into_iter()
            .flat_map(|(_, runs)| runs)
            .collect::<Vec<_>>(),
    );
    let workers = fanout
        .context
        .session_config()
        .target_partitions()
        .min(fanout.destinations.count());
    run_in_parallel((0..workers).map(|_| {
        Arc::clone(&fanout).finish_destinations(RunCursor::new(Arc::clone(&runs)), workers)
    }))
    .await?;
    Ok(rows)
}

/// Runs `tasks` in parallel. The first failure cancels the other tasks, as does dropping the
/// future.
async fn run_in_parallel<T: Send + 'static>(
    tasks: impl Iterator<Item = impl Future<Output = Result<T>> + Send + 'static>,
) -> Result<Vec<T>> {
    let mut running = JoinSet::new();
    for task in tasks {
        running.spawn(task);
    }
    let mut results = Vec::new();
    while let Some(result) = join_next_task(&mut running).await {
        results.push(result??);
    }
    Ok(results)
}

async fn join_next_task<T: 'static>(running: &mut JoinSet<T>) -> Option<Result<T>> {
    Some(
        running
            .join_next()
            .await?
            .map_err(|cause| DataFusionError::ExecutionJoin(Box::new(cause))),
    )
}

fn create_sort_ordering(
    target: &dyn WriteTransaction,
    schema: &SchemaRef,
) -> Result<Option<LexOrdering>> {
    let keys = target.sort_order().iter().map(|key| {
        Ok(PhysicalSortExpr::new(
            col(&key.name, schema)?,
            SortOptions::new(key.descending, target.sorts_nulls_first(key)),
        ))
    });
    Ok(LexOrdering::new(keys.collect::<Result<Vec<_>>>()?))
}

struct FanoutWriter {
    schema: SchemaRef,
    order: Option<LexOrdering>,
    destinations: DestinationRegistry,
    task_count: usize,
    limits: WriteLimits,
    /// The number of streamed destinations.
    streamed_count: AtomicUsize,
    /// The index of the first destination that no worker has claimed to finish.
    next_destination: AtomicUsize,
    context: Arc<TaskContext>,
}

impl FanoutWriter {
    fn get_streamed_limit(&self) -> usize {
        if self.order.is_some() {
            0
        } else {
            (self.limits.memory_budget / OPEN_FILE_BYTES).max(1)
        }
    }

    /// Consumes one partition of the input. Returns its row count and the runs of the rows that are
    /// not written yet.
    async fn consume_input(
        self: Arc<Self>,
        input: SendableRecordBatchStream,
    ) -> Result<(u64, Vec<SortedRun>)> {
        let memory = MemoryConsumer::new(format!("rows for {}", self.destinations.table))
            .with_can_spill(true)
            .register(self.context.memory_pool());
        // Half of the budget is reserved for sorting a full buffer.
        let max_buffer_bytes = self.limits.memory_budget / self.task_count / 2;
        let (mut router, mut buffer, mut runs, mut rows) =
            (Router::default(), RowBuffer::default(), Vec::new(), 0);
        let (mut input, mut spill) = (yield_after_each_item(input), None);
        while let Some(batch) = input.try_next().await? {
            rows += batch.num_rows() as u64;
            let routes = router.route_batch(&batch, &self.destinations).await?;
            if let Some(&only) = routes.first()
                && self
                    .destinations
                    .get_files(only)
                    .write_permits
                    .get()
                    .is_some()
                && routes.iter().all(|&route| route == only)
            {
                self.destinations
                    .get_files(only)
                    .write(batch, &self.limits)
                    .await
                    .map_err(|error| self.destinations.create_write_error(error))?;
                continue;
            }
            buffer.push(batch, &routes);
            let all_streamed = self.destinations.count() <= self.get_streamed_limit();
            let capacity = if all_streamed {
                STREAMING_BUFFER_BYTES.min(max_buffer_bytes)
            } else {
                max_buffer_bytes
            };
            if buffer.byte_count >= capacity || memory.try_resize(buffer.byte_count).is_err() {
                runs.extend(
                    self.flush_buffer(std::mem::take(&mut buffer), Some(&mut spill))
                        .await?,
                );
                memory.free();
            }
        }
        runs.extend(self.flush_buffer(buffer, None).await?);
        Ok((rows, runs))
    }

    /// Writes the rows of streamed destinations and returns a run of the others. The run is in
    /// `spill` while more input remains, and in memory if `spill` is `None`.
    async fn flush_buffer(
        &self,
        buffer: RowBuffer,
        spill: Option<&mut Option<Arc<PageSpillFile>>>,
    ) -> Result<Option<SortedRun>> {
        let (rows, spans) = buffer.group_by_destination(&self.schema)?;
        let mut pending = Vec::new();
        for (destination, span) in spans {
            let files = self.destinations.get_files(destination);
            if files.write_permits.get().is_none()
                && !(spill.is_some() && self.start_streaming(&files))
            {
                pending.push((destination, span));
                continue;
            }
            for first in span.clone().step_by(BATCH_ROWS) {
                files
                    .write(
                        rows.slice(first, BATCH_ROWS.min(span.end - first)),
                        &self.limits,
                    )
                    .await
                    .map_err(|error| self.destinations.create_write_error(error))?;
            }
        }
        if pending.is_empty() {
            return Ok(None);
        }
        let spill = match spill {
            Some(Some(spill)) => Some(&*spill),
            Some(unset) => Some(&*unset.insert(Arc::new(PageSpillFile::new(
                &self.context.runtime_env().disk_manager,
            )?))),
            None => None,
        };
        SortedRun::new(&rows, pending, spill).map(Some)
    }

    /// Marks `files` as streamed, if the memory budget allows another open file.
    fn start_streaming(&self, files: &FilePool) -> bool {
        let increment = |count| (count < self.get_streamed_limit()).then_some(count + 1);
        if self
            .streamed_count
            .try_update(Ordering::Relaxed, Ordering::Relaxed, increment)
            .is_err()
        {
            return false;
        }
        // With few destinations, each needs several files to keep every core busy.
        let count = self.destinations.count();
        files.write_permits.get_or_init(|| {
            Semaphore::new(if count > 8 * self.task_count {
                1
            } else {
                self.task_count.div_ceil(count).max(2)
            })
        });
        true
    }

    /// Claims destinations in chunks, writes their pending rows and finishes their files.
    async fn finish_destinations(self: Arc<Self>, cursor: RunCursor, workers: usize) -> Result<()> {
        let count = self.destinations.count();
        let chunk_size = count.div_ceil(workers * 16);
        let mut finishing = JoinSet::new();
        let chunk_starts = std::iter::repeat_with(|| {
            self.next_destination
                .fetch_add(chunk_size, Ordering::Relaxed)
        })
        .take_while(|first| *first < count);
        let mut destinations = chunk_starts.flat_map(|first| first..count.min(first + chunk_size));
        loop {
            let destination = destinations.next();
            if let Some(destination) = destination {
                let files = self.destinations.get_files(destination);
                self.write_pending_rows(
                    &files,
                    PendingRows {
                        schema: Arc::clone(&self.schema),
                        cursor: cursor.clone(),
                        destination,
                    },
                )
                .await?;
                let open = files.close(&self.limits).await;
                for file in open.map_err(|error| self.destinations.create_write_error(error))? {
                    finishing.spawn(
                        file.finish(&self.limits)
                            .map_err(|error| self.destinations.create_write_error(error))?,
                    );
                }
            }
            while finishing.len() > destination.map_or(0, |_| MAX_FINISHING_FILES) {
                join_next_task(&mut finishing)
                    .await
                    .transpose()?
                    .transpose()
                    .map_err(|error| self.destinations.create_write_error(error))?;
            }
            if destination.is_none() {
                return Ok(());
            }
        }
    }

    async fn write_pending_rows(&self, files: &FilePool, pending: PendingRows) -> Result<()> {
        let mut rows = match &self.order {
            None => pending.execute(Arc::clone(&self.context)),
            Some(order) => {
                let input = StreamingTableExec::try_new(
                    Arc::clone(&self.schema),
                    vec![Arc::new(pending)],
                    None,
                    [],
                    false,
                    None,
                )?;
                SortExec::new(order.clone(), Arc::new(input))
                    .execute(0, Arc::clone(&self.context))?
            }
        };
        while let Some(batch) = rows.try_next().await? {
            files
                .write(batch, &self.limits)
                .await
                .map_err(|error| self.destinations.create_write_error(error))?;
        }
        Ok(())
    }
}

/// The pending rows of one destination.
struct PendingRows {
    schema: SchemaRef,
    cursor: RunCursor,
    destination: usize,
}

impl std::fmt::Debug for PendingRows {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "rows for destination {}", self.destination)
    }
}

impl PartitionStream for PendingRows {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let rows = stream::iter(self.cursor.read_rows(self.destination));
        Box::pin(RecordBatchStreamAdapter::new(
            Arc::clone(&self.schema),
            rows,
        ))
    }
}
