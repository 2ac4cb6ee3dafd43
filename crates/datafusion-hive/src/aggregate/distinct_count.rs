//! `count(DISTINCT)` of integers, with a set for each group.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, ListArray};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, FieldRef, Int64Type};
use datafusion::common::{internal_err, resources_err};
use datafusion::error::Result;
use datafusion::functions_aggregate::count::Count;
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;

use super::grouped_sets::GroupedSets;

/// Returns the accumulator of `call`: ours if it is a distinct count of integers.
pub(super) fn create_accumulator(
    call: &AggregateFunctionExpr,
) -> Result<Box<dyn GroupsAccumulator>> {
    let standard = call.create_groups_accumulator()?;
    if call.is_distinct()
        && call.fun().inner().is::<Count>()
        && let [state] = &call.state_fields()?[..]
        && let DataType::List(item) = state.data_type()
        && item.data_type().is_signed_integer()
    {
        return Ok(Box::new(DistinctCount {
            sets: GroupedSets::default(),
            item: Arc::clone(item),
            standard,
        }));
    }
    Ok(standard)
}

/// Its state is that of DataFusion's accumulator, a list of the values.
struct DistinctCount {
    sets: GroupedSets,
    item: FieldRef,
    standard: Box<dyn GroupsAccumulator>,
}

impl DistinctCount {
    fn take_sets(&mut self, emit_to: EmitTo) -> Result<GroupedSets> {
        match emit_to {
            EmitTo::All => Ok(std::mem::take(&mut self.sets)),
            EmitTo::First(count) => {
                internal_err!("a distinct count cannot emit only its first {count} groups")
            }
        }
    }
}

fn cast_to_int64(values: &ArrayRef) -> Result<Int64Array> {
    Ok(cast(values, &DataType::Int64)?
        .as_primitive::<Int64Type>()
        .clone())
}

impl GroupsAccumulator for DistinctCount {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        let values = cast_to_int64(&values[0])?;
        let is_counted =
            |row| values.is_valid(row) && filter.is_none_or(|it| it.is_valid(row) && it.value(row));
        let pairs = groups.iter().copied().zip(values.values().iter().copied());
        let pairs = pairs
            .enumerate()
            .filter_map(|(row, pair)| is_counted(row).then_some(pair));
        self.sets.extend(group_count, pairs);
        Ok(())
    }

    fn merge_batch(
        &mut self,
        states: &[ArrayRef],
        groups: &[usize],
        group_count: usize,
    ) -> Result<()> {
        let lists = states[0].as_list::<i32>();
        // A slice of a list array keeps all the values.
        let offsets = lists.offsets();
        let (first, last) = (offsets[0] as usize, offsets[lists.len()] as usize);
        let values = cast_to_int64(&lists.values().slice(first, last - first))?;
        let slices = offsets
            .array_windows()
            .map(|&[start, end]| &values.values()[start as usize - first..end as usize - first]);
        let pairs = Vec::from_iter(groups.iter().copied().zip(slices));
        self.sets.extend_with_lists(group_count, &pairs);
        Ok(())
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        let (counts, values) = self.take_sets(emit_to)?.into_values();
        let value_count = values.len();
        if i32::try_from(value_count).is_err() {
            return resources_err!(
                "a distinct count has {value_count} values on one core; set a memory limit, so that they spill"
            );
        }
        let offsets = OffsetBuffer::from_lengths(counts);
        let values = cast(&Int64Array::from(values), self.item.data_type())?;
        let lists = ListArray::try_new(Arc::clone(&self.item), offsets, values, None)?;
        Ok(vec![Arc::new(lists)])
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let counts = self.take_sets(emit_to)?.into_counts();
        let counts = counts.into_iter().map(|count| count as i64);
        Ok(Arc::new(Int64Array::from_iter_values(counts)))
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        self.standard.convert_to_state(values, filter)
    }

    fn size(&self) -> usize {
        self.sets.get_memory_size()
    }
}
