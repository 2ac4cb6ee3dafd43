//! Copies the left input of a join into one batch.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::concat_batches;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::Result;

/// The strings of a column with more buffers are copied. Each output batch refers to all of them, so
/// their number would be multiplied by that of the batches in each join of a chain.
const MAX_BUFFER_COUNT: usize = 16;

pub(super) fn concat_left_batches(
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
) -> Result<RecordBatch> {
    let (schema, mut columns, row_count) = concat_batches(&schema, &batches)?.into_parts();
    drop(batches);
    for column in &mut columns {
        if let Some(strings) = column.as_string_view_opt()
            && strings.data_buffers().len() > MAX_BUFFER_COUNT
        {
            *column = Arc::new(strings.gc());
        }
    }
    let options = RecordBatchOptions::new().with_row_count(Some(row_count));
    Ok(RecordBatch::try_new_with_options(
        schema, columns, &options,
    )?)
}

/// Returns the bytes that the rows of `batch` may add to the result of [`concat_left_batches`].
pub(super) fn estimate_copy_size(batch: &RecordBatch) -> Result<usize> {
    let estimate_column = |column: &ArrayRef| match column.as_string_view_opt() {
        Some(strings) => Ok(strings.len() * size_of::<u128>() + strings.total_buffer_bytes_used()),
        None => Ok(column.to_data().get_slice_memory_size()?),
    };
    batch.columns().iter().map(estimate_column).sum()
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::StringViewArray;

    use super::*;

    #[test]
    fn buffer_count_does_not_grow_with_the_batch_count() {
        let texts = [
            Some("a string that a view cannot hold"),
            None,
            Some("short"),
        ];
        let column = Arc::new(StringViewArray::from_iter(texts)) as ArrayRef;
        let batch = RecordBatch::try_from_iter([("text", column)]).unwrap();
        let result = concat_left_batches(batch.schema(), vec![batch; 100]).unwrap();
        let strings = result.column(0).as_string_view();
        assert_eq!(Vec::from_iter(strings), texts.repeat(100));
        assert_eq!(strings.data_buffers().len(), 1);
    }
}
