//! Decodes decimal columns: digits as zigzag varints of any length, and a scale for each.

use datafusion_hive_model::{Error, Result};

use super::integers::IntegerRleDecoder;
use super::stream::{MAX_PREALLOCATED_VALUES, Stream};
use crate::loss::Losses;
use crate::orc::create_corrupt_error;
use crate::orc::rle::unzigzag;
use crate::scalar::decimal;

/// The maximum length of a 128-bit varint, at seven bits per byte.
const MAX_VARINT_BYTES: usize = 19;
/// The bytes that are searched for the ends of varints at once.
const BLOCK_BYTES: usize = 64;

pub(super) fn read_decimals(
    data: &mut Stream,
    scales: &mut IntegerRleDecoder,
    count: usize,
    (precision, scale): (u8, i8),
    losses: &mut Losses,
) -> Result<Vec<i128>> {
    let (mut values, mut largest) = read_digits(data, count)?;
    let (target_scale, mut position, mut fit) = (i64::from(scale), 0, true);
    scales.for_each(count, |scales| {
        if scales
            .iter()
            .fold(0, |differs, own| differs | own ^ target_scale)
            != 0
        {
            largest = i128::MAX;
            for ((index, value), &own) in (position..).zip(&mut values[position..]).zip(scales) {
                let target = (precision, scale as u8);
                let rescaled = decimal::convert_digits((*value, own), target, index, losses);
                fit &= rescaled.is_some();
                *value = rescaled.unwrap_or_default();
            }
        }
        position += scales.len();
    })?;
    let fits = |digits: &i128| decimal::fits_precision(*digits, precision);
    if !(fit && (fits(&largest) || values.iter().all(fits))) {
        return Err(Error::corrupt(format!(
            "a value is out of range for decimal({precision},{scale})"
        )));
    }
    Ok(values)
}

/// The digits of `count` values, and a number that none of them exceeds in magnitude.
fn read_digits(data: &mut Stream, count: usize) -> Result<(Vec<i128>, i128)> {
    let mut values = Vec::with_capacity(count.min(MAX_PREALLOCATED_VALUES));
    let (mut short, mut seen, mut any_long) = ([0; BLOCK_BYTES], 0, false);
    while values.len() < count {
        let (bytes, mut used) = (data.fill_window()?, 0);
        while values.len() < count
            && let Some(input) = bytes[used..].first_chunk()
        {
            let (found, length) = decode_short_varints(input, count - values.len(), &mut short);
            seen |= short[..found].iter().fold(0, |seen, bits| seen | bits);
            values.extend(
                short[..found]
                    .iter()
                    .map(|&bits| i128::from(unzigzag(bits as i64))),
            );
            used += length;
            // Long values tend to be consecutive.
            while found == 0
                && values.len() < count
                && let Some(input) = bytes[used..].first_chunk()
            {
                let (digits, length) = decode_varint(input)
                    .ok_or_else(|| create_corrupt_error("a decimal exceeds 128 bits"))?;
                values.push(digits);
                (used, any_long) = (used + length, true);
                if length < 8 {
                    break;
                }
            }
        }
        data.advance(used)?;
    }
    Ok((
        values,
        if any_long {
            i128::MAX
        } else {
            i128::from(seen / 2 + 1)
        },
    ))
}

/// Decodes up to `limit` varints that end in the block, stopping at one of more than eight bytes.
/// Returns how many there were and the bytes they took.
#[inline]
fn decode_short_varints(
    input: &[u8; BLOCK_BYTES + 8],
    limit: usize,
    out: &mut [u64; BLOCK_BYTES],
) -> (usize, usize) {
    // One bit for each byte that ends a varint. The product gathers a word's eight top bits.
    let words = input[..BLOCK_BYTES].as_chunks().0.iter();
    let mut ends = words.rfold(0, |ends, &word| {
        let tops = !u64::from_le_bytes(word) & 0x8080_8080_8080_8080;
        ends << 8 | tops.wrapping_mul(0x0002_0408_1020_4081) >> 56
    });
    if ends == u64::MAX && limit >= BLOCK_BYTES {
        *out = std::array::from_fn(|position| input[position].into());
        return (BLOCK_BYTES, BLOCK_BYTES);
    }
    let (mut found, mut start) = (0, 0);
    for slot in out.iter_mut().take(limit.min(ends.count_ones() as usize)) {
        let end = ends.trailing_zeros() as usize + 1;
        if end - start > 8 {
            break;
        }
        let word = input[start % BLOCK_BYTES..]
            .first_chunk()
            .map_or(0, |&word| u64::from_le_bytes(word));
        *slot = word & u64::MAX >> (64 - 8 * (end - start));
        (found, start, ends) = (found + 1, end, ends & (ends - 1));
    }
    // The groups of seven bits are merged pairwise, in a loop that vectorises.
    for bits in &mut out[..found] {
        *bits = *bits & 0x007f_007f_007f_007f | (*bits & 0x7f00_7f00_7f00_7f00) >> 1;
        *bits = *bits & 0x0000_3fff_0000_3fff | (*bits & 0x3fff_0000_3fff_0000) >> 2;
        *bits = *bits & 0x0fff_ffff | *bits >> 32 << 28;
    }
    (found, start)
}

fn decode_varint(input: &[u8; MAX_VARINT_BYTES]) -> Option<(i128, usize)> {
    let length = input.iter().position(|&byte| byte < 128)? + 1;
    if length == MAX_VARINT_BYTES && input[MAX_VARINT_BYTES - 1] > 3 {
        return None;
    }
    let bits = input[..length]
        .iter()
        .rfold(0, |bits, &byte| bits << 7 | u128::from(byte & 127));
    Some(((bits >> 1) as i128 ^ -((bits & 1) as i128), length))
}
