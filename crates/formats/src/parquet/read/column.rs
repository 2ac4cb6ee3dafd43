//! Finds a column's chunks, and chooses their decoder.

use std::ops::Range;
use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, Schema};
use parquet::errors::Result;

use super::data_page::DataPages;
use super::general::GeneralDecoder;
use super::leaf::LeafDecoder;
use super::nested::NestedDecoder;
use super::pages::RowGroupPages;
use super::values::{ColumnValues, RowMask};

/// Skipping more batches than this is faster with a new decoder, though that decodes its dictionary again.
const MAX_DISCARDED_BATCHES: usize = 4;

/// A column that a scan can read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ParquetColumn {
    /// The index of a top-level column in the read schema, followed by that of each nested struct field.
    Field(Vec<usize>),
    /// The index of each row in the file.
    RowPosition,
}

/// A top-level column, or a field that only structs enclose.
pub(super) struct StoredField {
    pub(super) field: FieldRef,
    pub(super) leaves: Range<usize>,
    pub(super) root: FieldRef,
    pub(super) root_leaf_index: usize,
    /// How many structs enclose it.
    pub(super) depth: usize,
    /// How many of those may be NULL.
    pub(super) parent_definition: u32,
}

fn count_leaves(field: &FieldRef) -> usize {
    match field.data_type() {
        DataType::Struct(fields) => fields.iter().map(count_leaves).sum(),
        DataType::List(inner) | DataType::Map(inner, _) => count_leaves(inner),
        _ => 1,
    }
}

/// Returns the index of the first leaf of each top-level column.
pub(super) fn list_first_leaves(schema: &Schema) -> Vec<usize> {
    let counts = schema.fields().iter().map(count_leaves);
    counts
        .scan(0, |next, count| {
            Some(std::mem::replace(next, *next + count))
        })
        .collect()
}

impl StoredField {
    pub(super) fn find(schema: &Schema, first_leaves: &[usize], path: &[usize]) -> Option<Self> {
        let (&root_index, nested_path) = path.split_first()?;
        let (root, root_leaf_index) = (schema.fields().get(root_index)?, first_leaves[root_index]);
        let (mut field, mut leaf_index, mut parent_definition) = (root, root_leaf_index, 0);
        for &index in nested_path {
            let DataType::Struct(fields) = field.data_type() else {
                return None;
            };
            parent_definition += u32::from(field.is_nullable());
            field = fields.get(index)?;
            leaf_index += fields[..index].iter().map(count_leaves).sum::<usize>();
        }
        Some(Self {
            field: Arc::clone(field),
            leaves: leaf_index..leaf_index + count_leaves(field),
            root: Arc::clone(root),
            root_leaf_index,
            depth: nested_path.len(),
            parent_definition,
        })
    }
}

/// Decodes one column of one row group.
pub(super) struct ColumnDecoder {
    pages: RowGroupPages,
    native: Option<NativeDecoder>,
    general: Option<GeneralDecoder>,
}

enum NativeDecoder {
    Leaf(Box<LeafDecoder>),
    Nested(NestedDecoder),
}

impl ColumnDecoder {
    pub(super) fn new(pages: RowGroupPages, field: &StoredField) -> Result<Self> {
        let native = match field.field.data_type() {
            nested if nested.is_nested() => {
                NestedDecoder::open(&pages, field)?.map(NativeDecoder::Nested)
            }
            data_type => DataPages::open(&pages, field.leaves.start, data_type)?
                .filter(|pages| pages.max_repetition == 0)
                .map(|pages| NativeDecoder::Leaf(Box::new(LeafDecoder::new(pages)))),
        };
        Ok(Self {
            pages,
            native,
            general: None,
        })
    }

    /// Decodes the `rows` that `mask` keeps, which follow those of the last call. From the first
    /// `None` on, the column needs [`Self::read_general`].
    pub(super) fn read(
        &mut self,
        rows: Range<usize>,
        mask: Option<&RowMask>,
    ) -> Result<Option<ColumnValues>> {
        let values = match &mut self.native {
            Some(NativeDecoder::Leaf(decoder)) => decoder.read(rows, mask)?,
            Some(NativeDecoder::Nested(decoder)) => decoder.read(rows, mask)?,
            None => None,
        };
        self.native.take_if(|_| values.is_none());
        Ok(values)
    }

    /// Decodes `rows`, which follow those of the last call and lie in one of the `selected_rows`.
    pub(super) fn read_general(
        &mut self,
        field: &StoredField,
        rows: Range<usize>,
        selected_rows: &[Range<usize>],
        batch_size: usize,
    ) -> Result<ColumnValues> {
        let is_near = |it: &GeneralDecoder| {
            it.count_rows_before(rows.start) <= MAX_DISCARDED_BATCHES * batch_size
        };
        let decoder = match self.general.take().filter(is_near) {
            Some(decoder) => decoder,
            None => {
                let remaining = selected_rows
                    .iter()
                    .map(|it| it.start.max(rows.start)..it.end);
                GeneralDecoder::new(
                    &self.pages,
                    field,
                    remaining.filter(|it| !it.is_empty()).collect(),
                    batch_size,
                )?
            }
        };
        self.general.insert(decoder).read(rows)
    }
}
