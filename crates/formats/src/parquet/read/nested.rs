//! Assembles lists, maps and structs from the levels of their leaves.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, ListArray, MapArray, StructArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, FieldRef};
use multiversion::multiversion;
use parquet::errors::Result;

use super::column::StoredField;
use super::data_page::{DataPages, create_page_error};
use super::levels::{Depth, LevelDecoder, Levels, find_nulls};
use super::pages::RowGroupPages;
use super::values::{ColumnValues, RowMask};

pub(super) struct NestedDecoder {
    field: FieldRef,
    /// That of the struct around `field`.
    parent_depth: Depth,
    leaves: Vec<LevelDecoder>,
}

impl Depth {
    fn enter_field(self, field: &Field) -> Self {
        Self {
            definition: self.definition.saturating_add(field.is_nullable().into()),
            ..self
        }
    }

    fn enter_list(self) -> Self {
        Self {
            repetition: self.repetition.saturating_add(1),
            slot_definition: self.definition.saturating_add(1),
            definition: self.definition.saturating_add(1),
        }
    }
}

fn list_leaves(field: &Field, parent_depth: Depth) -> Vec<(&DataType, Depth)> {
    let depth = parent_depth.enter_field(field);
    match field.data_type() {
        DataType::Struct(fields) => fields
            .iter()
            .flat_map(|it| list_leaves(it, depth))
            .collect(),
        DataType::List(item) | DataType::Map(item, _) => list_leaves(item, depth.enter_list()),
        data_type => vec![(data_type, depth)],
    }
}

impl NestedDecoder {
    /// Returns `None` if a leaf has no decoder, or other levels than its Arrow type implies, as the
    /// optional map keys of old writers do.
    pub(super) fn open(pages: &RowGroupPages, stored: &StoredField) -> Result<Option<Self>> {
        let parent_depth = Depth {
            repetition: 0,
            slot_definition: 0,
            definition: stored.parent_definition.try_into().unwrap_or(u8::MAX),
        };
        let mut leaves = Vec::new();
        for (index, (data_type, depth)) in stored
            .leaves
            .clone()
            .zip(list_leaves(&stored.field, parent_depth))
        {
            let has_depth = |it: &DataPages| {
                (it.max_repetition, it.max_definition)
                    == (depth.repetition.into(), depth.definition.into())
            };
            match DataPages::open(pages, index, data_type)?.filter(has_depth) {
                Some(pages) => leaves.push(LevelDecoder::new(pages, depth)),
                None => return Ok(None),
            }
        }
        Ok(Some(Self {
            field: Arc::clone(&stored.field),
            parent_depth,
            leaves,
        }))
    }

    /// Returns the `rows` that `mask` keeps, or `None` if the `parquet` crate must decode them.
    /// `rows` must follow those of the last call.
    pub(super) fn read(
        &mut self,
        rows: Range<usize>,
        mask: Option<&RowMask>,
    ) -> Result<Option<ColumnValues>> {
        let leaves = self
            .leaves
            .iter_mut()
            .map(|leaf| leaf.read(rows.clone(), mask));
        let leaves = leaves.collect::<Result<Option<Vec<_>>>>()?;
        let assemble =
            |leaves: Vec<_>| assemble_field(&self.field, self.parent_depth, &mut &leaves[..]);
        Ok(leaves.map(assemble).transpose()?.map(ColumnValues::Plain))
    }
}

/// Consumes the `leaves` of `field`. The first gives the NULLs and offsets.
fn assemble_field(
    field: &Field,
    parent_depth: Depth,
    leaves: &mut &[(Levels, ArrayRef)],
) -> Result<ArrayRef> {
    let depth = parent_depth.enter_field(field);
    let ((levels, values), other_leaves) = leaves.split_first().ok_or_else(create_page_error)?;
    let get_nulls = || find_nulls(&levels.repetitions, &levels.definitions, depth);
    Ok(match field.data_type() {
        DataType::Struct(fields) => {
            let children = fields.iter().map(|it| assemble_field(it, depth, leaves));
            let children = children.collect::<Result<_>>()?;
            Arc::new(StructArray::try_new(fields.clone(), children, get_nulls())?)
        }
        DataType::List(item) => Arc::new(ListArray::try_new(
            Arc::clone(item),
            find_offsets(levels, depth),
            assemble_field(item, depth.enter_list(), leaves)?,
            get_nulls(),
        )?),
        DataType::Map(entry, is_sorted) => Arc::new(MapArray::try_new(
            Arc::clone(entry),
            find_offsets(levels, depth),
            assemble_field(entry, depth.enter_list(), leaves)?
                .as_struct()
                .clone(),
            get_nulls(),
            *is_sorted,
        )?),
        _ => {
            *leaves = other_leaves;
            Arc::clone(values)
        }
    })
}

/// Returns the offsets of the list at `depth`.
#[multiversion(targets("x86_64+avx2+bmi1+popcnt"))]
fn find_offsets(levels: &Levels, depth: Depth) -> OffsetBuffer<i32> {
    let (mut offsets, mut list_count, mut item_count) =
        (vec![0; levels.repetitions.len() + 1], 0, 0);
    for (repetitions, definitions) in levels
        .repetitions
        .chunks(64)
        .zip(levels.definitions.chunks(64))
    {
        let mut lists = depth.find_slots(repetitions, definitions);
        let items = depth.enter_list().find_slots(repetitions, definitions);
        while lists != 0 {
            let earlier_levels = !lists & (lists - 1);
            offsets[list_count] = item_count + (items & earlier_levels).count_ones() as i32;
            list_count += 1;
            lists &= lists - 1;
        }
        item_count += items.count_ones() as i32;
    }
    offsets[list_count] = item_count;
    offsets.truncate(list_count + 1);
    OffsetBuffer::new(offsets.into())
}
