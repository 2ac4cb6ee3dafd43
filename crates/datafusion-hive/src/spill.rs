//! Splits rows into files by the hash of their keys, so that a join or an aggregation can process one
//! fragment at a time.

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, UInt32Array};
use datafusion::arrow::compute::BatchCoalescer;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::hash_utils::{QualityRandomState, create_hashes};
use datafusion::error::Result;
use datafusion::execution::{SpillFile, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr_common::utils::evaluate_expressions_to_arrays;
use datafusion::physical_plan::SpillManager;
use datafusion::physical_plan::metrics::SpillMetrics;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};

pub(crate) const FRAGMENT_COUNT: usize = 16;
/// Rows are split at most this many times. A fragment that is still too large has a frequent key.
const MAX_SPILL_DEPTH: u64 = 3;
/// The rows that each fragment buffers are this fraction of a batch.
const BUFFER_FRACTION: usize = 4;

pub(crate) type Batches = BoxStream<'static, Result<RecordBatch>>;

/// The files that hold the rows with one hash value.
pub(crate) type Fragment = Vec<Arc<dyn SpillFile>>;

/// Whether rows that have been split `depth` times can be split again.
pub(crate) fn can_spill(context: &TaskContext, depth: u64) -> bool {
    depth < MAX_SPILL_DEPTH && context.runtime_env().disk_manager.tmp_files_enabled()
}

pub(crate) fn create_spill_manager(
    context: &TaskContext,
    metrics: &SpillMetrics,
    schema: SchemaRef,
) -> SpillManager {
    SpillManager::new(context.runtime_env(), metrics.clone(), schema)
        .with_compression_type(context.session_config().spill_compression())
}

/// Writes and reads the files of one input.
pub(crate) struct Spiller {
    manager: SpillManager,
    keys: Vec<Arc<dyn PhysicalExpr>>,
    /// Differs from that of each earlier split, and from that of DataFusion's repartitioning.
    hasher: QualityRandomState,
    buffer_size: usize,
}

impl Spiller {
    /// The rows have been split `depth` times.
    pub(crate) fn new(
        context: &TaskContext,
        metrics: &SpillMetrics,
        schema: SchemaRef,
        keys: Vec<Arc<dyn PhysicalExpr>>,
        depth: u64,
    ) -> Self {
        Self {
            manager: create_spill_manager(context, metrics, schema),
            keys,
            hasher: QualityRandomState::with_seed(depth + 1),
            buffer_size: context
                .session_config()
                .batch_size()
                .div_ceil(BUFFER_FRACTION),
        }
    }

    pub(crate) async fn write_fragments(&self, mut input: Batches) -> Result<Vec<Fragment>> {
        let writers = (0..FRAGMENT_COUNT).map(|_| {
            let buffer = BatchCoalescer::new(Arc::clone(self.manager.schema()), self.buffer_size);
            Ok((
                buffer,
                self.manager
                    .create_in_progress_file("spilling a hash table")?,
            ))
        });
        let mut writers = writers.collect::<Result<Vec<_>>>()?;
        while let Some(batch) = input.try_next().await? {
            let (mut hashes, mut rows) =
                (vec![0; batch.num_rows()], vec![Vec::new(); FRAGMENT_COUNT]);
            create_hashes(
                &evaluate_expressions_to_arrays(&self.keys, &batch)?,
                &self.hasher,
                &mut hashes,
            )?;
            (0..)
                .zip(hashes)
                .for_each(|(row, hash)| rows[hash as usize % FRAGMENT_COUNT].push(row));
            for ((buffer, file), rows) in writers.iter_mut().zip(rows) {
                buffer.push_batch_with_indices(batch.clone(), &UInt32Array::from(rows))?;
                while let Some(batch) = buffer.next_completed_batch() {
                    file.append_batch(&batch)?;
                }
            }
        }
        let fragments = writers.into_iter().map(|(mut buffer, mut file)| {
            buffer.finish_buffered_batch()?;
            if let Some(batch) = buffer.next_completed_batch() {
                file.append_batch(&batch)?;
            }
            Ok(Vec::from_iter(file.finish()?))
        });
        fragments.collect()
    }

    pub(crate) fn read_files(&self, files: Fragment) -> Batches {
        let manager = self.manager.clone();
        let streams = stream::iter(files).map(move |file| manager.read_spill_as_stream(file, None));
        streams.try_flatten().boxed()
    }
}
