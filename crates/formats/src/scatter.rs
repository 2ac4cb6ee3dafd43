//! ORC and Parquet store only the values that are not NULL, whereas Arrow has a slot for every row.

use arrow_buffer::NullBuffer;

/// If at most one row in this many is NULL, the values between them are copied together.
const SPARSE_NULL_INTERVAL: usize = 10;

/// Moves each of `values` to the next valid row of `nulls`.
pub(crate) fn scatter_values<T: Copy + Default>(
    values: Vec<T>,
    nulls: Option<&NullBuffer>,
) -> Vec<T> {
    let Some(nulls) = nulls else {
        return values;
    };
    if nulls.null_count() * SPARSE_NULL_INTERVAL > nulls.len()
        || values.len() + nulls.null_count() != nulls.len()
    {
        let mut scattered = vec![T::default(); nulls.len()];
        for (row, value) in nulls.valid_indices().zip(values) {
            scattered[row] = value;
        }
        return scattered;
    }
    let mut scattered = Vec::with_capacity(nulls.len());
    for (earlier_count, row) in (!nulls.inner()).set_indices().enumerate() {
        scattered.extend_from_slice(&values[scattered.len() - earlier_count..row - earlier_count]);
        scattered.push(T::default());
    }
    scattered.extend_from_slice(&values[scattered.len() - nulls.null_count()..]);
    scattered
}
