//! Arrow's `take`, without its call to `memcpy` for each short string.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringArray, UInt32Array};
use arrow_buffer::OffsetBuffer;
use arrow_schema::ArrowError;

/// A string of at most this many bytes is copied with one move of that size.
const SHORT_STRING_SIZE: usize = 16;

/// Returns the `values` at `indexes`. Each index that is not NULL must be in range.
pub(crate) fn take_values(
    values: &dyn Array,
    indexes: &UInt32Array,
) -> Result<ArrayRef, ArrowError> {
    match values
        .as_string_opt()
        .and_then(|it| take_short_strings(it, indexes))
    {
        Some(strings) => Ok(Arc::new(strings)),
        None => arrow_select::take::take(values, indexes, None),
    }
}

/// Returns `None` if `values` has a NULL or one of the selected strings is not short.
fn take_short_strings(values: &StringArray, indexes: &UInt32Array) -> Option<StringArray> {
    let (source, source_offsets) = (values.value_data(), values.value_offsets());
    let max_size = i32::try_from(indexes.len() * SHORT_STRING_SIZE).ok()?;
    if values.null_count() > 0 || source.len() > values.len() * SHORT_STRING_SIZE {
        return None;
    }
    // The last strings of a small dictionary are a large share of the rows.
    let padded =
        (source.len() <= indexes.len()).then(|| [source, &[0; SHORT_STRING_SIZE]].concat());
    let source = padded.as_deref().unwrap_or(source);
    let (mut bytes, mut size) = (vec![0; max_size as usize], 0);
    let mut offsets = vec![0; indexes.len() + 1];
    for (row, (&index, offset)) in indexes.values().iter().zip(&mut offsets[1..]).enumerate() {
        let &[start, end] = source_offsets.get(index as usize..)?.first_chunk()?;
        let (rest, length) = (&source[start as usize..], (end - start) as usize);
        let target = bytes[size..].first_chunk_mut::<SHORT_STRING_SIZE>()?;
        match rest.first_chunk() {
            _ if length > SHORT_STRING_SIZE => return None,
            Some(window) => *target = *window,
            None => target[..length].copy_from_slice(&rest[..length]),
        }
        size += length * usize::from(indexes.is_valid(row));
        *offset = size as i32;
    }
    bytes.truncate(size);
    let offsets = OffsetBuffer::new(offsets.into());
    StringArray::try_new(offsets, bytes.into(), indexes.nulls().cloned()).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn strings_match_arrow(
            texts in prop::collection::vec(prop::option::weighted(0.98, "[aé]{0,10}"), 2..12),
            indexes: Vec<Option<prop::sample::Index>>,
        ) {
            let values = StringArray::from(texts);
            let values = values.slice(1, values.len() - 1);
            let indexes = indexes.iter().map(|it| it.map(|it| it.index(values.len()) as u32));
            let indexes = UInt32Array::from_iter(indexes);
            let expected = arrow_select::take::take(&values, &indexes, None).unwrap();
            assert_eq!(&take_values(&values, &indexes).unwrap(), &expected);
        }
    }
}
