//! DataFusion's accumulators over [`GroupState`]s, which travel between partitions as bytes.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, LargeBinaryBuilder};
use datafusion_common::{Result, ScalarValue, internal_datafusion_err};
use datafusion_expr::{Accumulator, EmitTo, GroupsAccumulator};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Finisher, GroupState};
use crate::call::{Arguments, Call};
use crate::definition::add_error_context;

/// The states that the rows of one batch belong to.
pub(crate) struct Groups<'a, S> {
    states: &'a mut [S],
    /// The index in `states` for each row. It is empty if there is only one group.
    indexes: &'a [usize],
    filter: Option<&'a BooleanArray>,
    heap_size: &'a mut usize,
}

impl<S: GroupState> Groups<'_, S> {
    /// Calls `update` for each row of `call` that has no NULL argument and passes the `FILTER` clause.
    pub(crate) fn update_rows<'a, A: Arguments<'a>>(
        self,
        call: &'a Call,
        mut update: impl FnMut(&mut S, A) -> Result<()>,
    ) -> Result<()> {
        for (row, arguments) in call.read_rows()?.enumerate() {
            let is_selected = self
                .filter
                .is_none_or(|filter| filter.is_valid(row) && filter.value(row));
            if is_selected && let Some(arguments) = arguments {
                let state = &mut self.states[self.indexes.get(row).copied().unwrap_or(0)];
                let other_size = self.heap_size.saturating_sub(state.get_heap_size());
                update(state, arguments)?;
                *self.heap_size = other_size + state.get_heap_size();
            }
        }
        Ok(())
    }
}

pub(super) trait AnyAccumulator: Accumulator + GroupsAccumulator {}

impl<S: GroupState> AnyAccumulator for StateAccumulator<S> {}

#[derive(Debug)]
pub(super) struct StateAccumulator<S> {
    name: &'static str,
    empty_call: Call,
    finish: Finisher<S>,
    states: Vec<S>,
    heap_size: usize,
}

impl<S: GroupState> StateAccumulator<S> {
    pub(super) fn new(name: &'static str, empty_call: Call, finish: Finisher<S>) -> Self {
        Self {
            name,
            empty_call,
            finish,
            states: Vec::new(),
            heap_size: 0,
        }
    }

    fn take_states(&mut self, emit_to: EmitTo) -> Vec<S> {
        let states = emit_to.take_needed(&mut self.states);
        self.heap_size = self
            .heap_size
            .saturating_sub(states.iter().map(S::get_heap_size).sum());
        states
    }

    fn get_only_state(&mut self) -> &mut [S] {
        self.states.resize_with(1, S::default);
        &mut self.states
    }
}

impl<S: GroupState> GroupsAccumulator for StateAccumulator<S> {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        indexes: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.states.resize_with(group_count, S::default);
        let row_count = values.first().map_or(0, |column| column.len());
        let groups = Groups {
            states: &mut self.states,
            indexes,
            filter,
            heap_size: &mut self.heap_size,
        };
        let call = Call::new(values, row_count, &self.empty_call.return_type)?;
        S::update(&call, groups).map_err(|error| add_error_context(self.name, error))
    }

    fn merge_batch(
        &mut self,
        values: &[ArrayRef],
        indexes: &[usize],
        group_count: usize,
    ) -> Result<()> {
        self.states.resize_with(group_count, S::default);
        for (row, other) in deserialize_states(values).enumerate() {
            let state = &mut self.states[indexes.get(row).copied().unwrap_or(0)];
            let other_size = self.heap_size.saturating_sub(state.get_heap_size());
            state
                .merge(other?)
                .map_err(|error| add_error_context(self.name, error))?;
            self.heap_size = other_size + state.get_heap_size();
        }
        Ok(())
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let mut states = self.take_states(emit_to);
        (self.finish)(&self.empty_call, &mut states)
            .map_err(|error| add_error_context(self.name, error))
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![serialize_states(&self.take_states(emit_to))?])
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let indexes: Vec<_> = (0..values.first().map_or(0, |column| column.len())).collect();
        let mut rows = Self::new(self.name, self.empty_call.clone(), self.finish);
        GroupsAccumulator::update_batch(&mut rows, values, &indexes, filter, indexes.len())?;
        GroupsAccumulator::state(&mut rows, EmitTo::All)
    }

    fn size(&self) -> usize {
        self.states.capacity() * size_of::<S>() + self.heap_size
    }
}

impl<S: GroupState> Accumulator for StateAccumulator<S> {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        GroupsAccumulator::update_batch(self, values, &[], None, 1)
    }

    fn merge_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        GroupsAccumulator::merge_batch(self, values, &[], 1)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        self.get_only_state();
        let result = (self.finish)(&self.empty_call, &mut self.states);
        ScalarValue::try_from_array(
            &result.map_err(|error| add_error_context(self.name, error))?,
            0,
        )
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![ScalarValue::try_from_array(
            &serialize_states(self.get_only_state())?,
            0,
        )?])
    }

    fn size(&self) -> usize {
        size_of_val(self) + GroupsAccumulator::size(self)
    }
}

pub(super) fn serialize_states<S: Serialize>(states: &[S]) -> Result<ArrayRef> {
    let mut builder = LargeBinaryBuilder::with_capacity(states.len(), 0);
    for state in states {
        let bytes = postcard::to_vec(state).map_err(|cause| {
            internal_datafusion_err!("cannot serialize an aggregate state: {cause}")
        })?;
        builder.append_value(bytes);
    }
    Ok(Arc::new(builder.finish()))
}

pub(super) fn deserialize_states<S: DeserializeOwned + Default>(
    columns: &[ArrayRef],
) -> impl Iterator<Item = Result<S>> {
    let states = columns
        .iter()
        .filter_map(|column| column.as_binary_opt::<i64>())
        .flatten();
    states.map(|bytes| {
        bytes
            .map_or_else(|| Ok(S::default()), postcard::from_bytes)
            .map_err(|cause| internal_datafusion_err!("corrupt aggregate state: {cause}"))
    })
}
