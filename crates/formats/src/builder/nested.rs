//! Builders of arrays, maps and structs.
//!
//! The contents go into the inner builders, before or after the row that holds them is pushed.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, ListArray, MapArray, StructArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::DataType;
use arrow_select::filter::filter;
use datafusion_hive_model::{Error, HiveType, Result};

use super::Builder;
use super::bytes::OffsetsBuilder;
use super::primitives::NullIndices;
use crate::loss::Losses;

/// Up to this many keys are compared pair by pair; more are deduplicated with a hash set.
const MAX_LINEAR_SCAN_KEYS: usize = 16;

fn create_mismatch_error(data_type: &DataType) -> Error {
    Error::invalid(format!("the values read are not of type {data_type}"))
}

/// The rows of an array or map column.
#[derive(Default)]
pub(crate) struct CollectionRows {
    offsets: OffsetsBuilder,
    nulls: NullIndices,
    entry_count: usize,
}

impl CollectionRows {
    /// Pushes a row that holds the next `entries` inner values, or NULL.
    pub(crate) fn push(&mut self, entries: Option<usize>) {
        match entries {
            Some(entries) => self.entry_count += entries,
            None => self.nulls.push(self.offsets.len()),
        }
        self.offsets.push(self.entry_count);
    }
}

pub(crate) struct ArrayBuilder {
    pub(crate) rows: CollectionRows,
    pub(crate) elements: Builder,
    pub(super) losses: Losses,
}

impl ArrayBuilder {
    pub(super) fn new(element: &HiveType) -> Self {
        Self {
            rows: CollectionRows::default(),
            elements: Builder::new_nested(element),
            losses: Losses::default(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.rows.offsets.len()
    }

    pub(super) fn push_null(&mut self) {
        self.rows.push(None);
    }

    pub(super) fn finish(&mut self, data_type: &DataType) -> Result<ArrayRef> {
        let DataType::List(element) = data_type else {
            return Err(create_mismatch_error(data_type));
        };
        let mut rows = std::mem::take(&mut self.rows);
        let nulls = rows.nulls.finish(rows.offsets.len());
        let elements = self.elements.finish(element.data_type())?;
        let offsets = rows.offsets.finish()?;
        self.losses
            .merge_entries(self.elements.losses_mut(), &offsets);
        let array = ListArray::try_new(element.clone(), offsets, elements, nulls)?;
        Ok(Arc::new(array))
    }
}

/// As in Hive's `LazyMap`, an entry with a NULL key is dropped, and the first of duplicate keys is
/// kept.
pub(crate) struct MapBuilder {
    pub(crate) rows: CollectionRows,
    pub(crate) keys: Builder,
    pub(crate) values: Builder,
    pub(super) losses: Losses,
}

impl MapBuilder {
    pub(super) fn new(key: &HiveType, value: &HiveType) -> Self {
        Self {
            rows: CollectionRows::default(),
            keys: Builder::new_nested(key),
            values: Builder::new_nested(value),
            losses: Losses::default(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.rows.offsets.len()
    }

    pub(super) fn push_null(&mut self) {
        self.rows.push(None);
    }

    pub(super) fn finish(&mut self, data_type: &DataType) -> Result<ArrayRef> {
        let DataType::Map(entry, _) = data_type else {
            return Err(create_mismatch_error(data_type));
        };
        let DataType::Struct(pair) = entry.data_type() else {
            return Err(create_mismatch_error(data_type));
        };
        let mut rows = std::mem::take(&mut self.rows);
        let nulls = rows.nulls.finish(rows.offsets.len());
        let mut offsets = rows.offsets.finish()?;
        let mut keys = self.keys.finish(pair[0].data_type())?;
        let mut values = self.values.finish(pair[1].data_type())?;
        let keep = build_unique_key_mask(&keys, &offsets);
        let has_dropped_entries = keep.contains(&false);
        if has_dropped_entries {
            count_dropped_entries(&keys, &values, &keep, self.keys.losses_mut());
        }
        self.losses.merge_entries(self.keys.losses_mut(), &offsets);
        self.losses
            .merge_entries(self.values.losses_mut(), &offsets);
        if has_dropped_entries {
            let kept = |ends: &[i32]| {
                let row = &keep[ends[0] as usize..ends[1] as usize];
                row.iter().filter(|&&kept| kept).count()
            };
            offsets = OffsetBuffer::from_lengths(offsets.windows(2).map(kept));
            let keep = BooleanArray::from(keep);
            (keys, values) = (filter(&keys, &keep)?, filter(&values, &keep)?);
        }
        let entries = StructArray::try_new(pair.clone(), vec![keys, values], None)?;
        let array = MapArray::try_new(entry.clone(), offsets, entries, nulls, false)?;
        Ok(Arc::new(array))
    }
}

/// Counts the entries with a duplicate or NULL key. NULL keys are counted here only if
/// `key_losses` shows that none of them is an invalid key, which has been counted already.
fn count_dropped_entries(
    keys: &ArrayRef,
    values: &ArrayRef,
    keep: &[bool],
    key_losses: &mut Losses,
) {
    let counts_null_keys = key_losses.is_empty();
    for index in (0..keep.len()).filter(|&index| !keep[index]) {
        if keys.is_valid(index) || counts_null_keys && values.is_valid(index) {
            key_losses.add_value(index, values);
        }
    }
}

/// Marks the keys that are neither NULL nor repeat an earlier one of their map.
fn build_unique_key_mask(keys: &ArrayRef, offsets: &[i32]) -> Vec<bool> {
    let data = keys.to_data();
    let mut bytes: Vec<Option<&[u8]>> = match keys.data_type() {
        DataType::Utf8 => {
            let keys = keys.as_string::<i32>().iter();
            keys.map(|key| key.map(str::as_bytes)).collect()
        }
        DataType::Binary => keys.as_binary::<i32>().iter().collect(),
        DataType::Boolean => {
            let keys = keys.as_boolean().iter();
            keys.map(|key| key.map(|key| &b"1"[..usize::from(key)]))
                .collect()
        }
        other => match other.primitive_width() {
            Some(width) => data.buffers()[0].chunks(width).map(Some).collect(),
            // Hive's keys are scalars.
            None => return (0..keys.len()).map(|index| keys.is_valid(index)).collect(),
        },
    };
    if let Some(nulls) = keys.nulls() {
        let keys = bytes.iter_mut().zip(nulls);
        keys.for_each(|(key, valid)| *key = key.filter(|_| valid));
    }
    let mut keep = Vec::with_capacity(bytes.len());
    for ends in offsets.windows(2) {
        let row = &bytes[ends[0] as usize..ends[1] as usize];
        if row.len() <= MAX_LINEAR_SCAN_KEYS {
            let is_first =
                |index: usize| row[index].is_some() && !row[..index].contains(&row[index]);
            keep.extend((0..row.len()).map(is_first));
        } else {
            let mut seen = HashSet::with_capacity(row.len());
            keep.extend(row.iter().map(|key| key.is_some() && seen.insert(key)));
        }
    }
    keep
}

pub(crate) struct StructBuilder {
    pub(crate) fields: Vec<Builder>,
    nulls: NullIndices,
    len: usize,
    pub(crate) losses: Losses,
}

impl StructBuilder {
    pub(super) fn new<'a>(fields: impl Iterator<Item = &'a HiveType>) -> Self {
        Self {
            fields: fields.map(Builder::new_nested).collect(),
            nulls: NullIndices::default(),
            len: 0,
            losses: Losses::default(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Pushes a row. Every field needs a value for it, which is NULL if the row is.
    pub(crate) fn push(&mut self, is_valid: bool) {
        if !is_valid {
            self.nulls.push(self.len);
        }
        self.len += 1;
    }

    pub(super) fn push_null(&mut self) {
        self.fields.iter_mut().for_each(Builder::push_null);
        self.push(false);
    }

    pub(super) fn finish(&mut self, data_type: &DataType) -> Result<ArrayRef> {
        let DataType::Struct(fields) = data_type else {
            return Err(create_mismatch_error(data_type));
        };
        let len = std::mem::take(&mut self.len);
        let arrays = self.fields.iter_mut().zip(fields);
        let arrays = arrays.map(|(builder, field)| builder.finish(field.data_type()));
        let (arrays, nulls) = (arrays.collect::<Result<_>>()?, self.nulls.finish(len));
        for field in &mut self.fields {
            self.losses.merge(field.losses_mut(), |index| index);
        }
        let array = StructArray::try_new_with_length(fields.clone(), arrays, nulls, len)?;
        Ok(Arc::new(array))
    }
}
