//! Decodes a column of any type and encoding with the `parquet` crate.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{ArrowError, DataType};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelection};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::Result;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::schema::types::{SchemaDescriptor, Type};

use super::column::StoredField;
use super::data_page::create_end_error;
use super::pages::RowGroupPages;
use super::values::ColumnValues;

pub(super) struct GeneralDecoder {
    batches: ParquetRecordBatchReader,
    /// How many structs enclose the field.
    depth: usize,
    /// Decoded rows that were not returned yet.
    buffered: Option<ArrayRef>,
    /// The rows that remain, with the buffered ones. Its first range is consumed from the start.
    pending_rows: Vec<Range<usize>>,
}

/// The chunks of one top-level column, numbered as if the file had no other.
struct RootChunks<'a>(&'a RowGroupPages, usize);

struct SingleChunk(Option<Box<dyn PageReader>>);

impl Iterator for SingleChunk {
    type Item = Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for SingleChunk {}

impl RowGroups for RootChunks<'_> {
    fn num_rows(&self) -> usize {
        self.0.get_row_group().num_rows() as usize
    }

    fn column_chunks(&self, index: usize) -> Result<Box<dyn PageIterator>> {
        Ok(Box::new(SingleChunk(Some(
            self.0.open_chunk(self.1 + index)?,
        ))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.0.get_row_group()))
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.0.metadata
    }
}

impl GeneralDecoder {
    /// Will decode `rows`, which are ascending.
    pub(super) fn new(
        pages: &RowGroupPages,
        field: &StoredField,
        rows: Vec<Range<usize>>,
        batch_size: usize,
    ) -> Result<Self> {
        let file = pages.metadata.file_metadata().schema_descr();
        let root = &file.root_schema().get_fields()[file.get_column_root_idx(field.leaves.start)];
        // With the file's whole schema, opening all of its columns would take quadratic time.
        let schema = Type::group_type_builder("schema").with_fields(vec![Arc::clone(root)]);
        let schema = SchemaDescriptor::new(Arc::new(schema.build()?));
        let mask = ProjectionMask::leaves(
            &schema,
            field.leaves.clone().map(|it| it - field.root_leaf_index),
        );
        let levels = parquet_to_arrow_field_levels(
            &schema,
            mask,
            Some(&vec![Arc::clone(&field.root)].into()),
        )?;
        let chunks = RootChunks(pages, field.root_leaf_index);
        let is_complete = rows.first() == Some(&(0..chunks.num_rows()));
        let selection = (!is_complete).then(|| {
            RowSelection::from_consecutive_ranges(rows.iter().cloned(), chunks.num_rows())
        });
        Ok(Self {
            batches: ParquetRecordBatchReader::try_new_with_row_groups(
                &levels, &chunks, batch_size, selection,
            )?,
            depth: field.depth,
            buffered: None,
            pending_rows: rows,
        })
    }

    /// Returns how many rows this would decode only to discard them, if it read from `row` on.
    pub(super) fn count_rows_before(&self, row: usize) -> usize {
        let earlier = self.pending_rows.iter().take_while(|rows| rows.start < row);
        earlier.map(|rows| rows.end.min(row) - rows.start).sum()
    }

    /// `rows` must be part of one pending range.
    pub(super) fn read(&mut self, rows: Range<usize>) -> Result<ColumnValues> {
        self.take_rows(self.count_rows_before(rows.start))?;
        self.pending_rows.retain(|pending| pending.end > rows.end);
        if let Some(first) = self.pending_rows.first_mut() {
            first.start = first.start.max(rows.end);
        }
        ColumnValues::concat(self.take_rows(rows.len())?)
    }

    fn take_rows(&mut self, mut row_count: usize) -> Result<Vec<ColumnValues>> {
        let mut parts = Vec::new();
        while row_count > 0 {
            let values = match self.buffered.take() {
                Some(values) => values,
                None => extract_field(self.batches.next(), self.depth)?,
            };
            let taken = row_count.min(values.len());
            self.buffered =
                (taken < values.len()).then(|| values.slice(taken, values.len() - taken));
            parts.push(ColumnValues::Plain(values.slice(0, taken)));
            row_count -= taken;
        }
        Ok(parts)
    }
}

/// Returns the only field at `depth` of the only column of `batch`. It is NULL where a struct around it is.
fn extract_field(batch: Option<Result<RecordBatch, ArrowError>>, depth: usize) -> Result<ArrayRef> {
    let batch = batch.ok_or_else(create_end_error)?;
    let mut values = Arc::clone(batch?.column(0));
    for _ in 0..depth {
        let parent = values.as_struct();
        values = match (parent.column(0), parent.nulls()) {
            (child, Some(nulls)) if *child.data_type() != DataType::Null => {
                arrow_select::nullif::nullif(child, &(!nulls.inner()).into())?
            }
            (child, _) => Arc::clone(child),
        };
    }
    Ok(values)
}
