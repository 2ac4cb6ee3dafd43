//! Steps through the batches of one row group, and decodes the columns that each is asked for.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};
use parquet::errors::Result;
use parquet::file::metadata::ParquetMetaData;

use super::column::{ColumnDecoder, StoredField};
use super::pages::RowGroupPages;
use super::values::{ColumnValues, RowMask};
use super::{ParquetBytes, RowGroupSelection};
use crate::Input;

/// A larger chunk of a local file is read page by page, into memory that is reused and in the cache.
const MAX_BUFFERED_CHUNK_SIZE: u64 = 128 << 10;

/// The columns of a scan's output and of its filters.
pub(super) struct FileColumns {
    pub(super) input: Arc<dyn Input>,
    pub(super) metadata: Arc<ParquetMetaData>,
    /// `None` is the row position.
    pub(super) fields: Vec<Option<StoredField>>,
    pub(super) batch_size: usize,
}

impl FileColumns {
    /// Returns the byte ranges that `selection` needs of the columns at `indexes`, in ascending order.
    pub(super) fn list_byte_ranges(
        &self,
        selection: &RowGroupSelection,
        indexes: &[usize],
    ) -> Vec<Range<u64>> {
        let fields = indexes.iter().flat_map(|&index| &self.fields[index]);
        let leaves = fields.flat_map(|field| field.leaves.clone());
        let mut ranges = Vec::from_iter(
            leaves.flat_map(|leaf| selection.list_byte_ranges(&self.metadata, leaf)),
        );
        ranges.sort_by_key(|range| (range.start, range.end));
        ranges.dedup();
        ranges
    }
}

pub(super) struct RowGroupCursor {
    file: Arc<FileColumns>,
    pub(super) selection: RowGroupSelection,
    /// The current batch.
    pub(super) rows: Range<usize>,
    decoders: Vec<Option<ColumnDecoder>>,
    /// The columns of the current batch that are decoded already.
    values: Vec<Option<ColumnValues>>,
}

impl RowGroupCursor {
    pub(super) fn new(file: Arc<FileColumns>, selection: RowGroupSelection) -> Self {
        Self {
            decoders: file.fields.iter().map(|_| None).collect(),
            values: vec![None; file.fields.len()],
            rows: 0..0,
            file,
            selection,
        }
    }

    /// Moves to the next batch, and returns whether there is one.
    pub(super) fn advance(&mut self) -> bool {
        let selected = &self.selection.rows;
        let Some(next) = selected.get(selected.partition_point(|rows| rows.end <= self.rows.end))
        else {
            return false;
        };
        let start = next.start.max(self.rows.end);
        self.rows = start..next.end.min(start.saturating_add(self.file.batch_size));
        self.values.fill(None);
        true
    }

    /// Fetches the chunks of the columns at `indexes` together, unless they are open already.
    pub(super) fn open_columns<'a>(
        &mut self,
        indexes: impl IntoIterator<Item = &'a usize>,
    ) -> Result<()> {
        let file = &*self.file;
        let is_closed =
            |&index: &usize| self.decoders[index].is_none() && file.fields[index].is_some();
        let closed = Vec::from_iter(indexes.into_iter().copied().filter(is_closed));
        if closed.is_empty() {
            return Ok(());
        }
        let mut ranges = file.list_byte_ranges(&self.selection, &closed);
        if file.input.has_low_latency() {
            ranges.retain(|range| range.end - range.start <= MAX_BUFFERED_CHUNK_SIZE);
        }
        let pages = RowGroupPages {
            bytes: Arc::new(ParquetBytes::fetch(Arc::clone(&file.input), &ranges)?),
            metadata: Arc::clone(&file.metadata),
            index: self.selection.index,
            page_locations: self.selection.page_locations.clone(),
        };
        for index in closed {
            let create_decoder = |field| ColumnDecoder::new(pages.clone(), field);
            self.decoders[index] = file.fields[index]
                .as_ref()
                .map(create_decoder)
                .transpose()?;
        }
        Ok(())
    }

    /// Returns the current batch's values of the columns at `indexes`, which must be open.
    pub(super) fn read_columns(&mut self, indexes: &[usize]) -> Result<Vec<ColumnValues>> {
        let read_column = |&index: &usize| {
            let values = self.read_column(index, None)?;
            Ok(self.values[index].insert(values).clone())
        };
        indexes.iter().map(read_column).collect()
    }

    /// Returns the rows that `mask` keeps of the columns at `indexes`, which must be open. The
    /// current batch cannot be read again.
    pub(super) fn read_output(
        &mut self,
        indexes: &[usize],
        mask: Option<&RowMask>,
    ) -> Result<Vec<ArrayRef>> {
        let mut arrays: Vec<Option<ArrayRef>> = vec![None; self.values.len()];
        let read_column = |&index: &usize| match arrays[index].clone() {
            Some(array) => Ok(array),
            None => {
                let array = self.read_column(index, mask)?.into_array()?;
                Ok(Arc::clone(arrays[index].insert(array)))
            }
        };
        indexes.iter().map(read_column).collect()
    }

    fn read_column(&mut self, index: usize, mask: Option<&RowMask>) -> Result<ColumnValues> {
        match (
            &self.values[index],
            &mut self.decoders[index],
            &self.file.fields[index],
        ) {
            (Some(values), ..) => values.select(mask),
            (_, Some(decoder), Some(field)) => match decoder.read(self.rows.clone(), mask)? {
                Some(values) => Ok(values),
                None => decoder
                    .read_general(
                        field,
                        self.rows.clone(),
                        &self.selection.rows,
                        self.file.batch_size,
                    )?
                    .select(mask),
            },
            _ => {
                let start = self.selection.first_position as i64 + self.rows.start as i64;
                let positions = Int64Array::from_iter_values(start..start + self.rows.len() as i64);
                ColumnValues::Plain(Arc::new(positions)).select(mask)
            }
        }
    }
}
