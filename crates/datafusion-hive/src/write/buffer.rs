//! Buffers rows until they are grouped by destination.

use std::ops::Range;

use datafusion::arrow::array::{Array, AsArray, RecordBatch, UInt32Array};
use datafusion::arrow::compute::{concat, take};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::Result;

use crate::counting_sort::sort_by_keys;

/// Batches in arrival order, with the destination index of each row.
#[derive(Default)]
pub(super) struct RowBuffer {
    batches: Vec<RecordBatch>,
    destinations: Vec<usize>,
    pub(super) byte_count: usize,
}

/// Destination indexes in ascending order, each with its range of rows in a batch.
pub(super) type DestinationRanges = Vec<(usize, Range<usize>)>;

impl RowBuffer {
    pub(super) fn push(&mut self, batch: RecordBatch, destinations: &[usize]) {
        self.byte_count += get_used_bytes(&batch) + batch.num_rows() * size_of::<[usize; 2]>();
        self.batches.push(batch);
        self.destinations.extend(destinations);
    }

    /// Groups the rows by destination with a stable counting sort.
    pub(super) fn group_by_destination(
        self,
        schema: &SchemaRef,
    ) -> Result<(RecordBatch, DestinationRanges)> {
        let Some(last) = self.destinations.iter().max() else {
            return Ok((
                RecordBatch::new_empty(SchemaRef::clone(schema)),
                DestinationRanges::new(),
            ));
        };
        let (order, ends) = sort_by_keys(last + 1, self.destinations.iter().copied(), 0_u32..);
        let starts = std::iter::once(&0).chain(&ends);
        let spans = starts
            .zip(&ends)
            .map(|(start, end)| *start..*end)
            .enumerate();
        let spans = Vec::from_iter(spans.filter(|(_, span)| !span.is_empty()));
        // One column at a time, so that the source values stay in the CPU cache.
        let order = UInt32Array::from(order);
        let columns = (0..schema.fields().len()).map(|column| {
            let parts = Vec::from_iter(self.batches.iter().map(|batch| &**batch.column(column)));
            take(&concat(&parts)?, &order, None)
        });
        Ok((
            RecordBatch::try_new(SchemaRef::clone(schema), columns.collect::<Result<_, _>>()?)?,
            spans,
        ))
    }
}

/// Returns the size of the rows of `batch` alone. A batch is often a slice of larger buffers that
/// other batches share, so the buffer sizes would be counted repeatedly.
fn get_used_bytes(batch: &RecordBatch) -> usize {
    let size = |column: &dyn Array| {
        let text = column
            .as_string_view_opt()
            .map_or(0, |text| text.total_buffer_bytes_used());
        text + column
            .to_data()
            .get_slice_memory_size()
            .unwrap_or_else(|_| column.get_array_memory_size())
    };
    batch.columns().iter().map(|column| size(column)).sum()
}
