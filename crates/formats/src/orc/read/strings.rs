//! Decodes text and binary columns.

use std::sync::Arc;

use arrow_array::builder::make_view;
use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{ArrayRef, BinaryArray, StringArray, StringViewArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::DataType;
use datafusion_hive_model::Result;

use super::integers::IntegerRleDecoder;
use super::stream::Stream;
use super::validity::RowValidity;
use crate::loss::Losses;
use crate::orc::create_corrupt_error;
use crate::take::take_values;

/// Reads values that are stored contiguously. Invalid UTF-8 in text becomes U+FFFD.
pub(super) fn read_direct(
    data: &mut Stream,
    lengths: &mut IntegerRleDecoder,
    slots: &RowValidity,
    data_type: &DataType,
    losses: &mut Losses,
) -> Result<ArrayRef> {
    let (offsets, total) = slots.build_offsets(lengths.read(slots.valid_count())?)?;
    let bytes = data.read(total, |[byte]| byte)?;
    if *data_type == DataType::Utf8View && is_valid_utf8(&bytes, &offsets) {
        let views = build_views(&bytes, &offsets).into();
        // SAFETY: `is_text` found each slice to be UTF-8, and each view is of a slice of `bytes`, the one
        // buffer. There is a view for each of the slots, which `slots.nulls` is as long as.
        let array = unsafe {
            StringViewArray::new_unchecked(views, vec![bytes.into()], slots.nulls.clone())
        };
        return Ok(Arc::new(array));
    }
    let binary = BinaryArray::try_new(offsets, bytes.into(), slots.nulls.clone())?;
    if *data_type == DataType::Binary {
        return Ok(Arc::new(binary));
    }
    let text = match StringArray::try_from_binary(binary.clone()) {
        Ok(text) => text,
        // A replacement character is three times as long as the byte that it replaces.
        Err(_) if total > i32::MAX as usize / 3 => {
            return Err(create_corrupt_error("text is not UTF-8"));
        }
        Err(_) => losses.repair_utf8(&binary),
    };
    Ok(match data_type {
        DataType::Utf8View => Arc::new(StringViewArray::from(&text)),
        _ => Arc::new(text),
    })
}

/// Whether each slice between `offsets` is UTF-8. Arrow's own check takes as long as zstd does.
fn is_valid_utf8(bytes: &[u8], offsets: &[i32]) -> bool {
    let has_valid_boundaries = |text: &str| {
        offsets
            .iter()
            .all(|&position| text.is_char_boundary(position as usize))
    };
    bytes.is_ascii() || simdutf8::basic::from_utf8(bytes).is_ok_and(has_valid_boundaries)
}

/// Arrow's views of the slices of buffer 0 between `offsets`.
fn build_views(bytes: &[u8], offsets: &OffsetBuffer<i32>) -> Vec<u128> {
    let views = offsets.windows(2).map(|ends| {
        let (start, length) = (ends[0] as usize, (ends[1] - ends[0]) as usize);
        let Some(&head) = bytes[start..].first_chunk() else {
            return make_view(&bytes[start..][..length], 0, start as u32);
        };
        let head = u128::from_le_bytes(head);
        let rest = match length {
            ..=12 => head & ((1 << (8 * length)) - 1),
            _ => head & 0xffff_ffff | (start as u128) << 64,
        };
        rest << 32 | length as u128
    });
    views.collect()
}

/// Reads values that are dictionary indices. Views point into the dictionary.
pub(super) fn read_dictionary_values(
    dictionary: &ArrayRef,
    numbers: &mut IntegerRleDecoder,
    slots: &RowValidity,
) -> Result<ArrayRef> {
    // The sign bit ends up set if any index is negative or exceeds `last`.
    let last = dictionary.len() as i64 - 1;
    let excess = |number: i64| number | last.wrapping_sub(number);
    let (numbers, seen) =
        numbers.read_checked(slots.valid_count(), |number| number as u32, excess)?;
    if seen < 0 {
        return Err(create_corrupt_error("a dictionary index is out of range"));
    }
    Ok(take_values(
        dictionary,
        &slots.build_primitive_array::<UInt32Type>(numbers),
    )?)
}

/// Counts the values that have U+FFFD, given that their dictionary had invalid UTF-8.
pub(super) fn count_repaired_values(array: &ArrayRef, losses: &mut Losses) -> Result<()> {
    let texts = arrow_cast::cast(array, &DataType::Utf8View)?;
    for (index, text) in texts.as_string_view().iter().enumerate() {
        if text.is_some_and(|text| text.contains(char::REPLACEMENT_CHARACTER)) {
            losses.add_value(index, array);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn utf8_validation_matches_arrow(text in "[aé日]{0,6}", split_point in 0..20usize, broken: bool) {
            let bytes = [text.as_bytes(), &[0xC3][..broken.into()]].concat();
            let offsets = [0, split_point.min(bytes.len()) as i32, bytes.len() as i32];
            let plain = StringArray::try_new(OffsetBuffer::new(offsets.to_vec().into()), bytes.clone().into(), None);
            assert_eq!(is_valid_utf8(&bytes, &offsets), plain.is_ok());
        }

        #[test]
        fn views_match_arrow(texts in proptest::collection::vec("[ -~]{0,20}", 0..12)) {
            let plain = StringArray::from_iter_values(&texts);
            let expected = StringViewArray::from(&plain);
            assert_eq!(build_views(plain.values(), plain.offsets()), expected.views().to_vec());
        }
    }
}
