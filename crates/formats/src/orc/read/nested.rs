//! Assembles lists, maps, structs and unions from their children.

use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::{Array, ArrayRef, BooleanArray, ListArray, MapArray, StructArray};
use arrow_buffer::{BooleanBuffer, OffsetBuffer};
use arrow_schema::{DataType, Fields};
use arrow_select::filter::filter;
use datafusion_hive_model::Result;

use super::column::ColumnReader;
use super::validity::RowValidity;
use crate::loss::Losses;
use crate::orc::create_corrupt_error;

pub(super) fn read_struct(
    children: &mut [ColumnReader],
    slots: &RowValidity,
    data_type: &DataType,
) -> Result<ArrayRef> {
    to_struct(read_children(children, slots)?, slots, data_type)
}

/// A member has entries only in the rows that carry its tag.
pub(super) fn read_union(
    tags: Vec<i8>,
    members: &mut [ColumnReader],
    slots: &RowValidity,
    data_type: &DataType,
) -> Result<ArrayRef> {
    if tags.iter().any(|&tag| tag as usize >= members.len()) {
        return Err(create_corrupt_error("a union tag is out of range"));
    }
    let mut arrays = vec![slots.build_array::<Int8Type>(tags.clone())];
    for (tag, member) in members.iter_mut().enumerate() {
        let tagged = BooleanBuffer::collect_bool(tags.len(), |row| tags[row] as usize == tag);
        arrays.push(member.read(&slots.with_present_bits(tagged))?);
    }
    to_struct(arrays, slots, data_type)
}

pub(super) fn read_collection(
    lengths: Vec<i64>,
    children: &mut [ColumnReader],
    slots: &RowValidity,
    data_type: &DataType,
    losses: &mut Losses,
) -> Result<ArrayRef> {
    let (mut offsets, total) = slots.build_offsets(lengths)?;
    let mut arrays = read_children(children, &RowValidity::all_valid(total))?;
    for child in children {
        losses.merge_entries(&mut child.losses, &offsets);
    }
    let nulls = slots.nulls.clone();
    let DataType::Map(entries, _) = data_type else {
        let element = get_child_fields(data_type)[0].clone();
        return Ok(Arc::new(ListArray::try_new(
            element,
            offsets,
            arrays.remove(0),
            nulls,
        )?));
    };
    // Hive can write a NULL key, which Arrow cannot hold. Trino drops the entry too.
    if let Some(keys) = arrays[0].nulls().filter(|keys| keys.null_count() > 0) {
        let kept = keys.inner().clone();
        let mut dropped = Losses::default();
        for index in (!&kept).set_indices() {
            dropped.add_value(index, &arrays[1]);
        }
        losses.merge_entries(&mut dropped, &offsets);
        offsets = OffsetBuffer::from_lengths(offsets.windows(2).map(|ends| {
            kept.slice(ends[0] as usize, (ends[1] - ends[0]) as usize)
                .count_set_bits()
        }));
        let kept = BooleanArray::from(kept);
        arrays = arrays
            .iter()
            .map(|array| filter(array, &kept))
            .collect::<Result<_, _>>()?;
    }
    let pairs = StructArray::try_new(get_child_fields(entries.data_type()), arrays, None)?;
    Ok(Arc::new(MapArray::try_new(
        entries.clone(),
        offsets,
        pairs,
        nulls,
        false,
    )?))
}

fn read_children(children: &mut [ColumnReader], slots: &RowValidity) -> Result<Vec<ArrayRef>> {
    children.iter_mut().map(|child| child.read(slots)).collect()
}

fn to_struct(arrays: Vec<ArrayRef>, slots: &RowValidity, data_type: &DataType) -> Result<ArrayRef> {
    let nulls = slots.nulls.clone();
    Ok(Arc::new(StructArray::try_new_with_length(
        get_child_fields(data_type),
        arrays,
        nulls,
        slots.len,
    )?))
}

fn get_child_fields(data_type: &DataType) -> Fields {
    match data_type {
        DataType::Struct(fields) => fields.clone(),
        DataType::List(element) => [element.clone()].into(),
        _ => Fields::empty(),
    }
}
