//! Runs one partition of a join: in memory if the left input fits, and else a fragment at a time.

use std::sync::Arc;

use datafusion::common::JoinSide;
use datafusion::common::utils::memory::RecordBatchMemoryCounter;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit};
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::metrics::{BaselineMetrics, SpillMetrics};
use datafusion::physical_plan::spill::get_record_batch_memory_size;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};

use super::build::{BuildSide, tracks_left_matches};
use super::concatenation::estimate_copy_size;
use super::key_filter::update_probe_filter;
use super::probe::probe_batches;
use super::spilled_left::SpilledLeft;
use crate::spill::{Batches, Spiller, can_spill};

/// The approximate size of the index, for each row and key column.
const INDEX_BYTES_PER_KEY: usize = 40;

#[derive(Clone)]
pub(super) enum LeftInput {
    Indexed(Arc<BuildSide>),
    Spilled(Arc<SpilledLeft>),
}

pub(super) struct JoinTask {
    pub(super) join: Arc<HashJoinExec>,
    pub(super) context: Arc<TaskContext>,
    pub(super) metrics: BaselineMetrics,
    pub(super) spill_metrics: SpillMetrics,
}

impl JoinTask {
    fn get_partition_count(&self) -> usize {
        self.join.right().output_partitioning().partition_count()
    }

    fn create_spiller(&self, side: JoinSide, depth: u64) -> Spiller {
        let (left_keys, right_keys) = self.join.on().iter().cloned().unzip();
        let (input, keys) = match side {
            JoinSide::Left => (self.join.left(), left_keys),
            _ => (self.join.right(), right_keys),
        };
        Spiller::new(
            &self.context,
            &self.spill_metrics,
            input.schema(),
            keys,
            depth,
        )
    }

    /// Collects `partition` of the left input.
    pub(super) async fn load_partition(self: Arc<Self>, partition: usize) -> Result<LeftInput> {
        let is_shared = *self.join.partition_mode() == PartitionMode::CollectLeft;
        let input = self
            .join
            .left()
            .execute(partition, Arc::clone(&self.context))?;
        let left = self
            .load_left(
                input.boxed(),
                if is_shared {
                    self.get_partition_count()
                } else {
                    1
                },
                0,
            )
            .await?;
        if let (LeftInput::Indexed(build_side), true) = (&left, is_shared) {
            update_probe_filter(&self.join, build_side)?;
        }
        Ok(left)
    }

    /// Collects `input` for `reader_count` right inputs. It has been split `depth` times.
    async fn load_left(
        &self,
        mut input: Batches,
        reader_count: usize,
        depth: u64,
    ) -> Result<LeftInput> {
        // Spilling loses the order of the right input.
        let can_spill =
            can_spill(&self.context, depth) && self.join.properties().output_ordering().is_none();
        let pool = self.context.memory_pool();
        let reservation = MemoryConsumer::new("HashJoinInput").register(pool);
        // The operators that feed the join, and those that it feeds, need memory at the same time.
        let max_size = match pool.memory_limit() {
            MemoryLimit::Finite(limit) if can_spill => {
                limit / 2 / self.get_partition_count() * reader_count
            }
            _ => usize::MAX,
        };
        let (mut batches, mut buffers, mut index_size) =
            (Vec::new(), RecordBatchMemoryCounter::new(), 0);
        while let Some(batch) = input.try_next().await? {
            let key_size = batch.num_rows() * self.join.on().len() * INDEX_BYTES_PER_KEY;
            index_size += key_size;
            // The batches are concatenated before they are freed.
            let outcome = reservation
                .try_grow(buffers.count_batch(&batch) + estimate_copy_size(&batch)? + key_size);
            batches.push(batch);
            if can_spill && (outcome.is_err() || reservation.size() > max_size) {
                reservation.free();
                let input = stream::iter(batches).map(Ok).chain(input).boxed();
                let fragments = self
                    .create_spiller(JoinSide::Left, depth)
                    .write_fragments(input)
                    .await?;
                return Ok(LeftInput::Spilled(Arc::new(SpilledLeft::new(
                    fragments,
                    reader_count,
                ))));
            }
            outcome?;
        }
        let _timer = self.metrics.elapsed_compute().timer();
        let build_side = BuildSide::new(&self.join, batches, reader_count, reservation)?;
        let size = get_record_batch_memory_size(&build_side.batch) + index_size;
        build_side
            .reservation
            .resize(size.min(build_side.reservation.size()));
        Ok(LeftInput::Indexed(Arc::new(build_side)))
    }

    pub(super) async fn join_partition(
        self: Arc<Self>,
        left: LeftInput,
        partition: usize,
    ) -> Result<Batches> {
        let input = self
            .join
            .right()
            .execute(partition, Arc::clone(&self.context))?;
        self.join_inputs(left, input.boxed(), 0).await
    }

    fn join_inputs(
        self: Arc<Self>,
        left: LeftInput,
        right: Batches,
        depth: u64,
    ) -> BoxFuture<'static, Result<Batches>> {
        async move {
            let left = match left {
                LeftInput::Indexed(build_side) => {
                    return Ok(probe_batches(&self, build_side, right).boxed());
                }
                LeftInput::Spilled(left) => left,
            };
            let right = self
                .create_spiller(JoinSide::Right, depth)
                .write_fragments(right)
                .await?;
            let pairs = left.pair_fragments(right, tracks_left_matches(&self.join));
            let results = stream::iter(pairs).then(move |(left, right)| {
                let task = Arc::clone(&self);
                async move {
                    let left = task
                        .load_left(
                            task.create_spiller(JoinSide::Left, depth).read_files(left),
                            1,
                            depth + 1,
                        )
                        .await?;
                    let right = task
                        .create_spiller(JoinSide::Right, depth)
                        .read_files(right);
                    task.join_inputs(left, right, depth + 1).await
                }
            });
            Ok(results.try_flatten().boxed())
        }
        .boxed()
    }
}
