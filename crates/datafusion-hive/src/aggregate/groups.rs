//! The groups of an aggregation in memory: their keys, and the accumulator of each function.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, RecordBatch, UInt32Array};
use datafusion::arrow::compute::BatchCoalescer;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::error::Result;
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_plan::aggregates::AggregateOutputMode;

use super::distinct_count::create_accumulator;
use crate::key_table::KeyTable;

pub(super) type Columns = Vec<ArrayRef>;

/// The arguments of one function for the rows of a batch, and its `FILTER`.
pub(super) type Arguments = (Columns, Option<BooleanArray>);

pub(super) struct Groups {
    keys: KeyTable,
    /// The key columns of the groups, in the order of their indexes.
    key_batches: Vec<RecordBatch>,
    /// The size of `key_batches` in bytes.
    key_size: usize,
    /// The keys that follow `key_batches`.
    key_buffer: BatchCoalescer,
    /// Each with its number of state columns.
    accumulators: Vec<(Box<dyn GroupsAccumulator>, usize)>,
}

impl Groups {
    pub(super) fn new(
        key_types: &[DataType],
        calls: &[Arc<AggregateFunctionExpr>],
        batch_size: usize,
    ) -> Result<Self> {
        let key_fields = key_types
            .iter()
            .map(|it| Field::new("key", it.clone(), true));
        let key_schema = Arc::new(Schema::new(Vec::from_iter(key_fields)));
        let accumulators = calls
            .iter()
            .map(|call| Ok((create_accumulator(call)?, call.state_fields()?.len())));
        Ok(Self {
            keys: KeyTable::new(key_types)?,
            key_batches: Vec::new(),
            key_size: 0,
            key_buffer: BatchCoalescer::new(key_schema, batch_size),
            accumulators: accumulators.collect::<Result<_>>()?,
        })
    }

    pub(super) fn group_count(&self) -> usize {
        self.keys.group_count()
    }

    pub(super) fn get_memory_size(&self) -> usize {
        let state_sizes = self.accumulators.iter().map(|(it, _)| it.size());
        self.keys.get_memory_size() + self.key_size + state_sizes.sum::<usize>()
    }

    fn insert_keys(&mut self, keys: &[ArrayRef]) -> Result<()> {
        let new_rows = UInt32Array::from(self.keys.insert_keys(keys)?);
        if !new_rows.is_empty() {
            let batch = RecordBatch::try_new(self.key_buffer.schema(), keys.to_vec())?;
            self.key_buffer.push_batch_with_indices(batch, &new_rows)?;
        }
        while let Some(batch) = self.key_buffer.next_completed_batch() {
            self.key_size += batch.get_array_memory_size();
            self.key_batches.push(batch);
        }
        Ok(())
    }

    pub(super) fn add_rows(&mut self, keys: &[ArrayRef], arguments: &[Arguments]) -> Result<()> {
        self.insert_keys(keys)?;
        let (indexes, group_count) = (self.keys.groups(), self.keys.group_count());
        for ((accumulator, _), (values, filter)) in self.accumulators.iter_mut().zip(arguments) {
            accumulator.update_batch(values, indexes, filter.as_ref(), group_count)?;
        }
        Ok(())
    }

    /// `states` has the state columns of each function in turn.
    pub(super) fn merge_states(
        &mut self,
        keys: &[ArrayRef],
        mut states: &[ArrayRef],
    ) -> Result<()> {
        self.insert_keys(keys)?;
        for (accumulator, column_count) in &mut self.accumulators {
            let state;
            (state, states) = states.split_at(*column_count);
            accumulator.merge_batch(state, self.keys.groups(), self.keys.group_count())?;
        }
        Ok(())
    }

    /// Returns the state columns that each row would have as a group of its own.
    pub(super) fn convert_to_states(&self, arguments: &[Arguments]) -> Result<Columns> {
        let states =
            self.accumulators
                .iter()
                .zip(arguments)
                .map(|((accumulator, _), (values, filter))| {
                    accumulator.convert_to_state(values, filter.as_ref())
                });
        Ok(states.collect::<Result<Vec<_>>>()?.concat())
    }

    /// Returns batches of the keys, each followed by its states or its results.
    pub(super) fn into_batches(mut self, mode: AggregateOutputMode) -> Result<Vec<Columns>> {
        if self.group_count() == 0 {
            return Ok(Vec::new());
        }
        drop(self.keys);
        self.key_buffer.finish_buffered_batch()?;
        self.key_batches
            .extend(self.key_buffer.next_completed_batch());
        let mut columns = Vec::new();
        for (mut accumulator, _) in self.accumulators {
            match mode {
                AggregateOutputMode::Partial => columns.extend(accumulator.state(EmitTo::All)?),
                AggregateOutputMode::Final => columns.push(accumulator.evaluate(EmitTo::All)?),
            }
        }
        let mut end = 0;
        let batches = self.key_batches.into_iter().map(|batch| {
            let (_, mut keys, row_count) = batch.into_parts();
            keys.extend(columns.iter().map(|it| it.slice(end, row_count)));
            end += row_count;
            keys
        });
        Ok(batches.collect())
    }
}
