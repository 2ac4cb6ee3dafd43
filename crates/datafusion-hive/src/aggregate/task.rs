//! Runs one partition of an aggregation.
//!
//! When its groups exceed their memory, a partial aggregation emits them and starts again. A final one
//! splits their states and the rest of its input into fragments, and merges each of those on its own.

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, make_array};
use datafusion::arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::common::cast::as_boolean_array;
use datafusion::common::scalar::copy_array_data;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryReservation};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr_common::utils::evaluate_expressions_to_arrays;
use datafusion::physical_plan::aggregates::{
    AggregateExec, AggregateInputMode, AggregateOutputMode,
};
use datafusion::physical_plan::metrics::{BaselineMetrics, SpillMetrics};
use datafusion::physical_plan::{ExecutionPlan, PhysicalExpr};
use futures::{StreamExt, TryStreamExt, stream};

use super::grouping_sets::{GroupingSets, aggregate_no_rows};
use super::groups::{Arguments, Columns, Groups};
use super::list_key_types;
use crate::memory_shares::has_memory_limit;
use crate::spill::{Batches, Spiller, can_spill};

/// A partial aggregation passes its rows on if nearly all of at least this many were new groups.
const MIN_PROBED_ROWS: usize = 100_000;
/// That ratio, which uniformly distributed keys exceed if there are more than a million.
const MAX_GROUP_RATIO: f64 = 0.95;
/// Groups of at most this many bytes stay in memory even if the pool is exhausted.
const MAX_UNSPILLED_SIZE: usize = 1 << 20;

/// One pass over rows or states. An aggregation that spills has several.
#[derive(Clone, Copy)]
pub(super) struct Stage {
    pub(super) input: AggregateInputMode,
    pub(super) output: AggregateOutputMode,
    /// The number of times that its input has been split.
    pub(super) depth: u64,
}

pub(super) struct AggregateTask {
    pub(super) plan: AggregateExec,
    pub(super) context: Arc<TaskContext>,
    pub(super) metrics: BaselineMetrics,
    pub(super) spill_metrics: SpillMetrics,
}

impl AggregateTask {
    pub(super) fn aggregate_batches(self: Arc<Self>, input: Batches, stage: Stage) -> Batches {
        let outputs = stream::try_unfold(Some(input), move |input| {
            let task = Arc::clone(&self);
            async move {
                match input {
                    Some(input) => task.consume_input(input, stage).await.map(Some),
                    None => Ok(None),
                }
            }
        });
        outputs.try_flatten().boxed()
    }

    /// Consumes `input` until groups must be emitted. Returns the output, and the input that it leaves.
    async fn consume_input(
        self: Arc<Self>,
        mut input: Batches,
        stage: Stage,
    ) -> Result<(Batches, Option<Batches>)> {
        let consumer = MemoryConsumer::new("HashAggregate").with_can_spill(true);
        let reservation = consumer.register(self.context.memory_pool());
        let (mut groups, mut row_count) = (self.create_groups(&list_key_types(&self.plan))?, 0);
        let has_sets = !self.plan.group_expr().is_single();
        let is_partial = stage.output == AggregateOutputMode::Partial;
        while let Some(batch) = input.try_next().await? {
            self.add_batch(&mut groups, &batch, stage.input)?;
            row_count += batch.num_rows();
            let is_ineffective = row_count >= MIN_PROBED_ROWS
                && groups.group_count() as f64 > row_count as f64 * MAX_GROUP_RATIO;
            let passes_rows = is_ineffective && is_partial && !has_sets;
            if !passes_rows && self.reserve_memory(&groups, &reservation, stage)? {
                continue;
            }
            let states = self.emit_groups(groups, reservation, AggregateOutputMode::Partial)?;
            return Ok(match (is_partial, passes_rows) {
                (true, true) => (
                    states.chain(self.convert_to_states(input, stage)?).boxed(),
                    None,
                ),
                (true, false) => (states, Some(input)),
                (false, _) => (self.spill_states(states, input, stage).await?, None),
            });
        }
        drop(input);
        if row_count == 0 && has_sets {
            let batches = aggregate_no_rows(self.plan.clone(), Arc::clone(&self.context)).await?;
            return Ok((stream::iter(batches).map(Ok).boxed(), None));
        }
        Ok((self.emit_groups(groups, reservation, stage.output)?, None))
    }

    pub(super) fn create_groups(&self, key_types: &[DataType]) -> Result<Groups> {
        let batch_size = self.context.session_config().batch_size();
        Groups::new(key_types, self.plan.aggr_expr(), batch_size)
    }

    fn get_key_count(&self) -> usize {
        self.plan.group_expr().expr().len()
    }

    /// Returns the keys of the input rows in `batch`, and the arguments of each function.
    fn evaluate_rows(&self, batch: &RecordBatch) -> Result<(Columns, Vec<Arguments>)> {
        let keys = self.plan.group_expr().expr().iter().map(|(expr, _)| expr);
        let calls = self.plan.aggr_expr().iter().zip(self.plan.filter_expr());
        let arguments = calls.map(|(call, filter)| {
            let filter = evaluate_expressions_to_arrays(filter, batch)?.pop();
            let filter = filter
                .map(|it| as_boolean_array(&it).cloned())
                .transpose()?;
            Ok((
                evaluate_expressions_to_arrays(&call.expressions(), batch)?,
                filter,
            ))
        });
        Ok((
            evaluate_expressions_to_arrays(keys, batch)?,
            arguments.collect::<Result<_>>()?,
        ))
    }

    fn add_batch(
        &self,
        groups: &mut Groups,
        batch: &RecordBatch,
        mode: AggregateInputMode,
    ) -> Result<()> {
        let _timer = self.metrics.elapsed_compute().timer();
        if mode == AggregateInputMode::Raw {
            let (keys, arguments) = self.evaluate_rows(batch)?;
            return groups.add_rows(&keys, &arguments);
        }
        let (keys, states) = batch.columns().split_at(self.get_key_count());
        groups.merge_states(keys, states)
    }

    /// Returns whether `groups` may stay in memory. Fails if they do not fit and cannot be spilled.
    fn reserve_memory(
        &self,
        groups: &Groups,
        reservation: &MemoryReservation,
        stage: Stage,
    ) -> Result<bool> {
        if !has_memory_limit(self.context.memory_pool()) {
            return Ok(true);
        }
        // A buffer that grows is copied.
        let size = 2 * groups.get_memory_size();
        if size <= MAX_UNSPILLED_SIZE {
            reservation.resize(size);
            return Ok(true);
        }
        // The rest is for the joins that feed the aggregation, and for the operators that it feeds.
        let divisor = match stage.output {
            AggregateOutputMode::Partial => 8,
            AggregateOutputMode::Final if can_spill(&self.context, stage.depth) => 2,
            AggregateOutputMode::Final => return reservation.try_resize(size).map(|()| true),
        };
        let partition_count = self.plan.properties().partitioning.partition_count();
        let exceeds_share = matches!(
            self.context.memory_pool().memory_limit(),
            MemoryLimit::Finite(limit) if size > limit / divisor / partition_count
        );
        Ok(!exceeds_share && reservation.try_resize(size).is_ok())
    }

    /// The schema of the output in `mode`.
    fn create_schema(&self, mode: AggregateOutputMode) -> Result<SchemaRef> {
        let schema = self.plan.schema();
        if mode == self.plan.mode().output_mode() {
            return Ok(schema);
        }
        let mut fields = schema.fields()[..self.get_key_count()].to_vec();
        for call in self.plan.aggr_expr() {
            fields.extend(call.state_fields()?);
        }
        Ok(Arc::new(Schema::new(fields)))
    }

    /// The stream holds `reservation` until it is dropped.
    fn emit_groups(
        self: &Arc<Self>,
        groups: Groups,
        reservation: MemoryReservation,
        mode: AggregateOutputMode,
    ) -> Result<Batches> {
        let _timer = self.metrics.elapsed_compute().timer();
        let (schema, batches) = (self.create_schema(mode)?, groups.into_batches(mode)?);
        // The key table is freed, and no buffer grows any more.
        reservation.shrink(reservation.size() / 2);
        let batches = match self.plan.group_expr().is_single() {
            true => stream::iter(batches).map(Ok).boxed(),
            false => GroupingSets::new(Arc::clone(self), batches)?.into_stream(),
        };
        let task = Arc::clone(self);
        let batches = batches.map(move |columns| {
            let (mut columns, _reservation) = (columns?, &reservation);
            if has_memory_limit(task.context.memory_pool()) {
                // Other operators would count the whole buffer of a column for each of its slices.
                for column in &mut columns[task.get_key_count()..] {
                    *column = make_array(copy_array_data(&column.to_data()));
                }
            }
            Ok(RecordBatch::try_new(Arc::clone(&schema), columns)?)
        });
        Ok(batches.boxed())
    }

    /// Makes each row of `input` a group of its own.
    fn convert_to_states(self: Arc<Self>, input: Batches, stage: Stage) -> Result<Batches> {
        if stage.input != AggregateInputMode::Raw {
            return Ok(input);
        }
        let (schema, groups) = (
            self.create_schema(AggregateOutputMode::Partial)?,
            self.create_groups(&list_key_types(&self.plan))?,
        );
        let states = input.map(move |batch| {
            let _timer = self.metrics.elapsed_compute().timer();
            let (mut columns, arguments) = self.evaluate_rows(&batch?)?;
            columns.extend(groups.convert_to_states(&arguments)?);
            Ok(RecordBatch::try_new(Arc::clone(&schema), columns)?)
        });
        Ok(states.boxed())
    }

    /// Returns the results for `states` and the remaining `input` of `stage`.
    async fn spill_states(
        self: Arc<Self>,
        states: Batches,
        input: Batches,
        stage: Stage,
    ) -> Result<Batches> {
        let schema = self.create_schema(AggregateOutputMode::Partial)?;
        let create_key = |index| {
            Arc::new(Column::new(schema.field(index).name(), index)) as Arc<dyn PhysicalExpr>
        };
        let keys = (0..self.get_key_count()).map(create_key).collect();
        let spiller = Spiller::new(
            &self.context,
            &self.spill_metrics,
            schema,
            keys,
            stage.depth,
        );
        let partial_stage = Stage {
            output: AggregateOutputMode::Partial,
            ..stage
        };
        let later_states = match stage.input {
            AggregateInputMode::Raw => Arc::clone(&self).aggregate_batches(input, partial_stage),
            AggregateInputMode::Partial => input,
        };
        let fragments = spiller
            .write_fragments(stream::iter([states, later_states]).flatten().boxed())
            .await?;
        let merge_stage = Stage {
            input: AggregateInputMode::Partial,
            depth: stage.depth + 1,
            ..stage
        };
        let merge_fragment = move |files| {
            Arc::clone(&self).aggregate_batches(spiller.read_files(files), merge_stage)
        };
        Ok(stream::iter(fragments).flat_map(merge_fragment).boxed())
    }
}
