//! Finds the rows of a batch that repeat an earlier row's key, by the bits of its values alone.
//!
//! Strings from one dictionary entry have one view, so this compares them without reading their bytes.

use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::datatypes::{ArrowNativeType, DataType};

const SLOT_BITS: u32 = 13;
/// 2^64 divided by the golden ratio.
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

/// Calls `$function` with the values or views of `$array` as integers, or returns `None` if it has neither.
macro_rules! call_with_bits {
    ($function:ident($array:ident, $($argument:expr),*)) => {{
        let data = $array.to_data();
        match data.data_type().primitive_width() {
            Some(1) => $function(data.buffer::<u8>(0), $($argument),*),
            Some(2) => $function(data.buffer::<u16>(0), $($argument),*),
            Some(4) => $function(data.buffer::<u32>(0), $($argument),*),
            Some(8) => $function(data.buffer::<u64>(0), $($argument),*),
            None if *data.data_type() != DataType::Utf8View => return None,
            _ => $function(data.buffer::<u128>(0), $($argument),*),
        }
    }};
}

/// Returns for each row of `arrays` itself or an earlier row with the same key. That one has itself.
pub(super) fn find_representatives(arrays: &[ArrayRef]) -> Option<Vec<u32>> {
    let mut hashes = vec![0; arrays[0].len()];
    for array in arrays {
        call_with_bits!(update_hashes(array, &mut hashes));
    }
    let mut slots = [u32::MAX; 1 << SLOT_BITS];
    let representatives = hashes.iter().enumerate().map(|(row, hash)| {
        let slot = &mut slots[(hash >> (u64::BITS - SLOT_BITS)) as usize];
        if *slot == u32::MAX {
            *slot = row as u32;
        }
        *slot
    });
    let mut representatives = Vec::from_iter(representatives);
    for array in arrays {
        call_with_bits!(separate_values(array, &mut representatives));
        if let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) {
            separate_values(&Vec::from_iter(nulls), &mut representatives);
        }
    }
    Some(representatives)
}

fn update_hashes<T: ArrowNativeType + Into<u128>>(values: &[T], hashes: &mut [u64]) {
    for (hash, value) in hashes.iter_mut().zip(values) {
        let bits: u128 = (*value).into();
        let folded = bits as u64
            ^ ((bits >> 64) as u64)
                .wrapping_mul(MULTIPLIER)
                .rotate_left(32);
        *hash = (hash.rotate_left(27) ^ folded).wrapping_mul(MULTIPLIER);
    }
}

/// Makes each row whose value differs from that of its representative its own.
fn separate_values<T: PartialEq>(values: &[T], representatives: &mut [u32]) {
    for (row, (representative, value)) in representatives.iter_mut().zip(values).enumerate() {
        if *value != values[*representative as usize] {
            *representative = row as u32;
        }
    }
}
