//! Rebuilds arrays, maps and structs around their converted contents.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, BooleanArray, ListArray, MapArray, StructArray, new_null_array,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{FieldRef, Fields};
use arrow_select::filter::filter;
use arrow_select::nullif::nullif;
use datafusion_hive_model::Result;

use super::{Conversion, MappedColumn};
use crate::loss::Losses;

pub(super) fn convert_list(
    array: &ArrayRef,
    item: &FieldRef,
    element: &Conversion,
    losses: &mut Losses,
) -> Result<ArrayRef> {
    let (_, offsets, values, nulls) = array.as_list::<i32>().clone().into_parts();
    let values = convert_entries(&values, &offsets, element, losses)?;
    let list = ListArray::try_new(Arc::clone(item), rebase_offsets(offsets), values, nulls)?;
    Ok(Arc::new(list))
}

/// Converts the entries between the first and last of `offsets`. A sliced array has others too.
fn convert_entries(
    entries: &ArrayRef,
    offsets: &[i32],
    conversion: &Conversion,
    losses: &mut Losses,
) -> Result<ArrayRef> {
    let (start, end) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
    let (mut sliced, mut unsliced) = (Losses::new(losses.is_strict), Losses::default());
    let converted = conversion.convert(&entries.slice(start, end - start), &mut sliced)?;
    unsliced.merge(&mut sliced, |index| start + index);
    losses.merge_entries(&mut unsliced, offsets);
    Ok(converted)
}

/// The offsets for the result of [`convert_entries`].
fn rebase_offsets(offsets: OffsetBuffer<i32>) -> OffsetBuffer<i32> {
    match offsets[0] {
        0 => offsets,
        _ => OffsetBuffer::from_lengths(offsets.lengths()),
    }
}

/// An entry whose key converts to NULL is dropped, as it is in Hive's `LazyMap`.
pub(super) fn convert_map(
    array: &ArrayRef,
    entry: &FieldRef,
    pair: &Fields,
    [key, value]: &[Conversion; 2],
    losses: &mut Losses,
) -> Result<ArrayRef> {
    let map = array.as_map();
    let mut keys = convert_entries(map.keys(), map.offsets(), key, losses)?;
    let mut values = convert_entries(map.values(), map.offsets(), value, losses)?;
    let mut offsets = rebase_offsets(map.offsets().clone());
    if let Some(valid) = keys.logical_nulls().filter(|valid| valid.null_count() > 0) {
        let kept_between =
            |start: i32, end: i32| valid.inner().slice(start as usize, (end - start) as usize);
        let lengths = offsets.windows(2);
        let lengths = lengths.map(|ends| kept_between(ends[0], ends[1]).count_set_bits());
        let kept = BooleanArray::new(valid.inner().clone(), None);
        (keys, values) = (filter(&keys, &kept)?, filter(&values, &kept)?);
        offsets = OffsetBuffer::from_lengths(lengths);
    }
    let entries = StructArray::try_new(pair.clone(), vec![keys, values], None)?;
    let nulls = map.nulls().cloned();
    let map = MapArray::try_new(Arc::clone(entry), offsets, entries, nulls, false)?;
    Ok(Arc::new(map))
}

/// Arrow lets the fields of a NULL struct hold anything, and taking a field out of a struct would
/// show it. Here they become NULL.
pub(super) fn convert_struct(
    array: &ArrayRef,
    fields: &Fields,
    sources: &[Option<MappedColumn>],
    losses: &mut Losses,
) -> Result<ArrayRef> {
    let record = array.as_struct();
    let nulls = record.nulls().filter(|nulls| nulls.null_count() > 0);
    let convert = |(field, source): (&FieldRef, &Option<MappedColumn>)| {
        let Some(MappedColumn { index, conversion }) = source else {
            return Ok(new_null_array(field.data_type(), record.len()));
        };
        let child = record.column(*index);
        match nulls {
            Some(nulls) if !child.logical_nulls().is_some_and(|own| own.contains(nulls)) => {
                conversion.convert(
                    &nullif(child, &BooleanArray::new(!nulls.inner(), None))?,
                    losses,
                )
            }
            _ => conversion.convert(child, losses),
        }
    };
    let children = fields.iter().zip(sources).map(convert);
    let children = children.collect::<Result<_>>()?;
    let record =
        StructArray::try_new_with_length(fields.clone(), children, nulls.cloned(), record.len())?;
    Ok(Arc::new(record))
}
