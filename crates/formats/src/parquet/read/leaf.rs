//! Decodes a column that has one leaf and no repetition.

use std::ops::Range;

use arrow_buffer::{BooleanBuffer, NullBuffer, NullBufferBuilder};
use parquet::errors::Result;

use super::data_page::{DataPage, DataPages, create_end_error, create_page_error};
use super::values::{ColumnValues, RowMask};

/// The number of levels that are decoded at once while rows are skipped.
const SKIP_BATCH_SIZE: usize = 8192;
/// If at most one row in this many is selected, their values are decoded one by one.
const SPARSE_ROW_INTERVAL: usize = 12;

pub(super) struct LeafDecoder {
    pages: DataPages,
    page: Option<DataPage>,
    /// The rows of `page` that are not consumed yet. The next page starts at its end.
    page_rows: Range<usize>,
}

impl LeafDecoder {
    pub(super) fn new(pages: DataPages) -> Self {
        Self {
            pages,
            page: None,
            page_rows: 0..0,
        }
    }

    /// Returns the `rows` that `mask` keeps, or `None` if a page has another encoding. `rows` must
    /// follow those of the last call.
    pub(super) fn read(
        &mut self,
        rows: Range<usize>,
        mask: Option<&RowMask>,
    ) -> Result<Option<ColumnValues>> {
        match mask {
            Some(mask) if mask.row_count() * SPARSE_ROW_INTERVAL <= rows.len() => {
                self.read_rows(rows, Some(&mask.bits))
            }
            _ => {
                let values = self.read_rows(rows, None)?;
                values.map(|values| values.select(mask)).transpose()
            }
        }
    }

    fn read_rows(
        &mut self,
        rows: Range<usize>,
        mask: Option<&BooleanBuffer>,
    ) -> Result<Option<ColumnValues>> {
        let selected =
            mask.map(|mask| Vec::from_iter(mask.set_indices().map(|it| rows.start + it)));
        let mut selected = selected.as_deref();
        let (mut parts, mut next_row) = (Vec::new(), rows.start);
        while let Some(start) = selected
            .map_or(Some(next_row), |rows| rows.first().copied())
            .filter(|start| *start < rows.end)
        {
            self.load_page(start)?;
            let Some(page) = &mut self.page else {
                return Ok(None);
            };
            let (max_level, end) = (self.pages.max_definition, rows.end.min(self.page_rows.end));
            skip_rows(page, start - self.page_rows.start, max_level)?;
            let indexes = selected.as_mut().and_then(|selected| {
                let in_page = selected.split_off(..selected.partition_point(|row| *row < end))?;
                Some(Vec::from_iter(in_page.iter().map(|row| row - start)))
            });
            let row_count = indexes
                .as_ref()
                .and_then(|it| it.last())
                .map_or(end - start, |last| last + 1);
            parts.push(read_page_rows(page, row_count, indexes, max_level)?);
            next_row = start + row_count;
            self.page_rows.start = next_row;
        }
        ColumnValues::concat(parts).map(Some)
    }

    /// Makes the page that has `row` current. It does not decompress the pages before that.
    fn load_page(&mut self, row: usize) -> Result<()> {
        while self.page_rows.end <= row {
            self.page = None;
            let start = self.page_rows.end;
            let header = self.pages.peek_page()?.ok_or_else(create_end_error)?;
            self.page_rows = match header.num_levels.or(header.num_rows) {
                Some(row_count) if start + row_count <= row => {
                    self.pages.skip_page()?;
                    start + row_count..start + row_count
                }
                _ => {
                    self.page = self.pages.read_page()?;
                    start
                        ..self
                            .page
                            .as_ref()
                            .map_or(usize::MAX, |it| start + it.level_count)
                }
            };
        }
        Ok(())
    }
}

/// Consumes the levels of `row_count` rows. Returns the number of values, and the NULLs if there are any.
fn read_nulls(
    page: &mut DataPage,
    row_count: usize,
    max_level: u32,
) -> Result<(usize, Option<NullBuffer>)> {
    let Some(levels) = &mut page.definitions else {
        return Ok((row_count, None));
    };
    let validity = levels.read_matches(max_level, row_count);
    let nulls = NullBuffer::new(validity.ok_or_else(create_page_error)?);
    Ok((
        row_count - nulls.null_count(),
        Some(nulls).filter(|it| it.null_count() > 0),
    ))
}

fn skip_rows(page: &mut DataPage, mut row_count: usize, max_level: u32) -> Result<()> {
    while row_count > 0 {
        let step = row_count.min(SKIP_BATCH_SIZE);
        let (value_count, _) = read_nulls(page, step, max_level)?;
        page.values.skip(value_count)?;
        row_count -= step;
    }
    Ok(())
}

/// Consumes `row_count` rows. Returns them, or those at the ascending `indexes`.
fn read_page_rows(
    page: &mut DataPage,
    row_count: usize,
    mut indexes: Option<Vec<usize>>,
    max_level: u32,
) -> Result<ColumnValues> {
    let (value_count, mut nulls) = read_nulls(page, row_count, max_level)?;
    if let (Some(indexes), Some(all_nulls)) = (&mut indexes, &nulls) {
        nulls = convert_to_value_indexes(indexes, all_nulls);
    }
    page.values.read(value_count, indexes.as_deref(), nulls)
}

/// Replaces the ascending `indexes` of rows with those of their values, and returns the rows that have none.
fn convert_to_value_indexes(indexes: &mut Vec<usize>, nulls: &NullBuffer) -> Option<NullBuffer> {
    let mut selected_nulls = NullBufferBuilder::new(indexes.len());
    let (mut counted_rows, mut value_count) = (0, 0);
    indexes.retain_mut(|index| {
        let (offset, length) = (nulls.offset() + counted_rows, *index - counted_rows);
        value_count += nulls.buffer().count_set_bits_offset(offset, length);
        counted_rows = std::mem::replace(index, value_count);
        selected_nulls.append(nulls.is_valid(counted_rows));
        nulls.is_valid(counted_rows)
    });
    selected_nulls.finish()
}
