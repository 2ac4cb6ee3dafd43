//! Reads the selected rows of a file's row groups.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_buffer::BooleanBuffer;
use arrow_schema::{Field, Schema, SchemaRef};
use datafusion_hive_model::{Error, MetadataColumn};
use parquet::errors::Result;

use super::column::{StoredField, list_first_leaves};
use super::cursor::{FileColumns, RowGroupCursor};
use super::filter::AdaptiveFilter;
use super::values::RowMask;
use super::{ParquetColumn, ParquetFilter, RowGroupSelection};
use crate::parquet::{ParquetReadSchema, catch_decoder_panic};
use crate::{Input, PlannedRead};

/// After this many batches without a row, an empty one lets the caller yield.
const MAX_REJECTED_BATCHES: usize = 32;

/// What to read of a Parquet file.
pub struct ParquetScan {
    /// In ascending order.
    pub row_groups: Vec<RowGroupSelection>,
    /// The columns of the batches. With none, batches only count rows.
    pub columns: Vec<ParquetColumn>,
    /// The filters that the scan may apply.
    pub filters: Vec<ParquetFilter>,
    /// The largest number of rows in a batch.
    pub batch_size: usize,
}

impl ParquetScan {
    /// Returns the batches, which are read on demand.
    ///
    /// # Errors
    /// If `read_schema` lacks one of the columns.
    pub fn start(
        mut self,
        input: Arc<dyn Input>,
        read_schema: ParquetReadSchema,
    ) -> datafusion_hive_model::Result<ParquetBatches> {
        let ParquetReadSchema { metadata, schema } = read_schema;
        self.row_groups.retain(|group| !group.rows.is_empty());
        let (mut fields, mut indexes, first_leaves) =
            (Vec::new(), HashMap::new(), list_first_leaves(&schema));
        let mut add_columns = |columns: &[ParquetColumn]| {
            let added = columns.iter().map(|column| {
                if !indexes.contains_key(column) {
                    indexes.insert(column.clone(), fields.len());
                    fields.push(match column {
                        ParquetColumn::RowPosition => None,
                        ParquetColumn::Field(path) => {
                            Some(StoredField::find(&schema, &first_leaves, path)?)
                        }
                    });
                }
                Some(indexes[column])
            });
            let added = added.collect::<Option<Vec<_>>>();
            added.ok_or_else(|| {
                Error::invalid(format!(
                    "the Parquet file lacks one of the columns {columns:?}"
                ))
            })
        };
        let output_indexes = add_columns(&self.columns)?;
        let filter_indexes = self.filters.iter().map(|it| add_columns(&it.columns));
        let filter_indexes = filter_indexes.collect::<Result<Vec<_>, _>>()?;
        let filters = self.filters.into_iter().zip(filter_indexes);
        let filters =
            Vec::from_iter(filters.map(|(filter, indexes)| AdaptiveFilter::new(filter, indexes)));
        let output_fields = output_indexes.iter().map(|&index| match &fields[index] {
            Some(stored) if stored.depth == 0 => Arc::clone(&stored.field),
            Some(stored) => Arc::new(Field::clone(&stored.field).with_nullable(true)),
            None => Arc::new(MetadataColumn::RowPosition.to_field().to_arrow()),
        });
        let batches = ParquetBatches {
            schema: Arc::new(Schema::new(Vec::from_iter(output_fields))),
            row_groups: self.row_groups.into_iter(),
            current: None,
            next_position: 0,
            output_indexes,
            filters,
            file: Arc::new(FileColumns {
                input,
                metadata,
                fields,
                batch_size: self.batch_size.max(1),
            }),
        };
        if batches.file.input.supports_prefetch() {
            batches.file.input.prefetch(batches.plan_reads());
        }
        Ok(batches)
    }
}

/// The batches of a [`ParquetScan`]. One may be empty. They end after an error.
pub struct ParquetBatches {
    file: Arc<FileColumns>,
    schema: SchemaRef,
    output_indexes: Vec<usize>,
    filters: Vec<AdaptiveFilter>,
    row_groups: std::vec::IntoIter<RowGroupSelection>,
    current: Option<RowGroupCursor>,
    next_position: u64,
}

impl ParquetBatches {
    /// The position in the file from which rows have not been returned, also after an error.
    pub fn next_position(&self) -> u64 {
        self.next_position
    }

    /// Each row group has one read for the filters' columns, and one for the other columns.
    fn plan_reads(&self) -> Vec<PlannedRead> {
        let filters = self.filters.iter();
        let filter_indexes = Vec::from_iter(filters.flat_map(|it| it.column_indexes.clone()));
        let mut other_indexes = self.output_indexes.clone();
        other_indexes.retain(|index| !filter_indexes.contains(index));
        let stages = [
            (filter_indexes, false),
            (other_indexes, !self.filters.is_empty()),
        ];
        let reads = self.row_groups.as_slice().iter().flat_map(|selection| {
            stages.iter().map(|(indexes, is_conditional)| PlannedRead {
                ranges: self.file.list_byte_ranges(selection, indexes),
                is_conditional: *is_conditional,
            })
        });
        reads.collect()
    }

    fn read_batch(&mut self) -> Result<Option<RecordBatch>> {
        for _ in 0..MAX_REJECTED_BATCHES {
            while !self.current.as_mut().is_some_and(RowGroupCursor::advance) {
                let Some(selection) = self.row_groups.next() else {
                    return Ok(None);
                };
                self.current = Some(RowGroupCursor::new(Arc::clone(&self.file), selection));
            }
            let Some(cursor) = &mut self.current else {
                break;
            };
            let mut mask = BooleanBuffer::new_set(cursor.rows.len());
            self.filters
                .sort_by(|left, right| left.get_rank().total_cmp(&right.get_rank()));
            cursor.open_columns(
                self.filters
                    .iter()
                    .flat_map(|filter| &filter.column_indexes),
            )?;
            for filter in &mut self.filters {
                if mask.count_set_bits() > 0 && filter.begin_batch() {
                    mask = filter.apply(&cursor.read_columns(&filter.column_indexes)?, &mask)?;
                }
            }
            let row_count = mask.count_set_bits();
            if row_count == 0 {
                continue;
            }
            cursor.open_columns(&self.output_indexes)?;
            let mask = (row_count < mask.len()).then(|| RowMask::new(mask));
            let options = RecordBatchOptions::new().with_row_count(Some(row_count));
            let batch = RecordBatch::try_new_with_options(
                Arc::clone(&self.schema),
                cursor.read_output(&self.output_indexes, mask.as_ref())?,
                &options,
            )?;
            self.next_position = cursor.selection.first_position + cursor.rows.end as u64;
            return Ok(Some(batch));
        }
        Ok(Some(RecordBatch::new_empty(Arc::clone(&self.schema))))
    }
}

impl Iterator for ParquetBatches {
    type Item = datafusion_hive_model::Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = catch_decoder_panic(|| self.read_batch());
        if batch.is_err() {
            (self.current, self.row_groups) = Default::default();
        }
        batch.transpose()
    }
}
