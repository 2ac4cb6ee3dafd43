//! Parses the common number formats eight digits at a time (SWAR). Any other integer or decimal,
//! and one that needs rounding, returns `None` and is left to the `checked` module.
//!
//! The functions take a cell with the buffer around it, so that one load can reach past the cell's
//! end and no branch depends on the number's length.

use super::{POWERS_OF_TEN, parse};
use crate::builder::Span;

const ZEROS: u64 = 0x3030_3030_3030_3030;
const TOP_BITS: u64 = 0x8080_8080_8080_8080;

/// Checks that the eight bytes of `values` are below ten, and combines adjacent pairs into the even
/// bytes.
#[inline(always)]
fn combine_pairs(values: u64) -> Option<u64> {
    let too_large = (values.wrapping_add(0x7676_7676_7676_7676) | values) & TOP_BITS;
    (too_large == 0).then(|| (values * 10 + (values >> 8)) & 0x00FF_00FF_00FF_00FF)
}

/// The four two-digit numbers in eight characters, in the even bytes.
#[inline(always)]
pub(super) fn parse_digit_pairs(word: u64) -> Option<u64> {
    combine_pairs(word ^ ZEROS)
}

/// The value of the one to eight digits at `start`.
#[inline(always)]
fn parse_word(data: &[u8], start: usize, count: usize) -> Option<u64> {
    let word = u64::from_le_bytes(*data.get(start..)?.first_chunk()?);
    combine_digits((word ^ ZEROS) << (64 - 8 * count))
}

/// The number whose eight digits are the bytes of `values`, the highest first in memory.
#[inline(always)]
fn combine_digits(values: u64) -> Option<u64> {
    let fours =
        (combine_pairs(values)?.wrapping_mul(1 + (100 << 16)) >> 16) & 0x0000_FFFF_0000_FFFF;
    Some(fours.wrapping_mul(1 + (10_000 << 32)) >> 32)
}

/// The value of one to eighteen digits.
#[inline(always)]
fn parse_digits(data: &[u8], start: usize, end: usize) -> Option<u64> {
    const EIGHT: u64 = 100_000_000;
    match end.wrapping_sub(start) {
        count @ 1..=8 => parse_word(data, start, count),
        count @ 9..=16 => {
            Some(parse_word(data, start, count - 8)? * EIGHT + parse_word(data, end - 8, 8)?)
        }
        count @ 17..=18 => {
            let high =
                parse_word(data, start, count - 16)? * EIGHT + parse_word(data, end - 16, 8)?;
            Some(high * EIGHT + parse_word(data, end - 8, 8)?)
        }
        _ => None,
    }
}

/// Whether the cell starts with a minus sign, and the range after it.
#[inline(always)]
fn split_sign(data: &[u8], cell: Span) -> Option<(bool, usize, usize)> {
    let negative = *cell.get(data)?.first()? == b'-';
    let start = cell.start as usize + usize::from(negative);
    Some((negative, start, cell.end as usize))
}

/// Where the first decimal point is among the sixteen bytes from `start`, or else `end`.
#[inline(always)]
fn find_point(data: &[u8], start: usize, end: usize) -> Option<usize> {
    const ONES: u128 = u128::MAX / 0xFF;
    let wide = u128::from_le_bytes(*data.get(start..)?.first_chunk()?) ^ (ONES * b'.' as u128);
    let points = wide.wrapping_sub(ONES) & !wide & (ONES << 7);
    Some(end.min(start + points.trailing_zeros() as usize / 8))
}

/// The digits before the point, those after it and how many they are.
#[inline(always)]
fn parse_around_point(data: &[u8], start: usize, end: usize) -> Option<(u64, u64, usize)> {
    let point = find_point(data, start, end)?;
    let whole = parse_digits(data, start, point)?;
    if point == end {
        return Some((whole, 0, 0));
    }
    (data[point] == b'.').then_some((whole, parse_digits(data, point + 1, end)?, end - point - 1))
}

#[inline(always)]
pub(crate) fn parse_integer(data: &[u8], cell: Span) -> Option<i64> {
    let length = cell.end.wrapping_sub(cell.start) as usize;
    if let 1..=8 = length
        && let Some(value) = parse_word(data, cell.start as usize, length)
    {
        return Some(value as i64);
    }
    parse_long_integer(data, cell)
}

#[inline(never)]
fn parse_long_integer(data: &[u8], cell: Span) -> Option<i64> {
    let (negative, start, end) = split_sign(data, cell)?;
    let value = parse_digits(data, start, end)? as i64;
    Some(if negative { -value } else { value })
}

#[inline(always)]
pub(crate) fn parse_decimal(data: &[u8], cell: Span, precision: u8, scale: u8) -> Option<i128> {
    match parse_short_decimal(data, cell, precision.into(), scale.into()) {
        Some(value) => Some(value.into()),
        None => parse_long_decimal(data, cell, precision, scale),
    }
}

/// Up to eight digits with no sign, of which exactly `scale` follow a point.
#[inline(always)]
fn parse_short_decimal(data: &[u8], cell: Span, precision: u32, scale: u32) -> Option<u64> {
    let count = cell.end.wrapping_sub(cell.start).wrapping_sub(1);
    if count <= scale || count > precision.min(8) {
        return None;
    }
    let window: &[u8; 9] = data.get(..cell.end as usize)?.last_chunk()?;
    if window[8 - scale as usize] != b'.' {
        return None;
    }
    // Two loads a byte apart put the digits on either side of the point next to each other.
    let (early, late) = (window.first_chunk()?, window.last_chunk()?);
    let whole = u64::MAX >> (8 * scale);
    let word = u64::from_le_bytes(*early) & whole | u64::from_le_bytes(*late) & !whole;
    combine_digits((word ^ ZEROS) & u64::MAX << (64 - 8 * count))
}

#[inline(never)]
fn parse_long_decimal(data: &[u8], cell: Span, precision: u8, scale: u8) -> Option<i128> {
    let (negative, start, end) = split_sign(data, cell)?;
    let value = parse_scaled(data, start, end, scale.into())?;
    (value < *POWERS_OF_TEN.get(usize::from(precision))?).then_some(if negative {
        -value
    } else {
        value
    })
}

#[inline(always)]
fn parse_scaled(data: &[u8], start: usize, end: usize, scale: usize) -> Option<i128> {
    let power = |exponent: usize| POWERS_OF_TEN[exponent] as u64;
    if scale > 18 {
        return None;
    }
    // Writers pad to the scale, which determines the position of the decimal point.
    let point = end.wrapping_sub(scale + 1);
    let (whole, fraction) = if point >= start && data.get(point) == Some(&b'.') {
        (
            parse_digits(data, start, point)?,
            parse_digits(data, point + 1, end)?,
        )
    } else {
        let (whole, fraction, count) = parse_around_point(data, start, end)?;
        if count <= scale {
            (whole, fraction * power(scale - count))
        } else if fraction.is_multiple_of(power(count - scale)) {
            (whole, fraction / power(count - scale))
        } else {
            return None;
        }
    };
    Some(i128::from(whole) * i128::from(power(scale)) + i128::from(fraction))
}

#[inline(always)]
pub(crate) fn parse_double(data: &[u8], cell: Span) -> Option<f64> {
    let (negative, start, end) = split_sign(data, cell)?;
    // Up to fifteen digits and their power of ten are exact, so one division rounds correctly.
    if end - start <= 15
        && let Some((whole, fraction, count)) = parse_around_point(data, start, end)
    {
        let power = POWERS_OF_TEN[count] as i64;
        let value = (whole as i64 * power + fraction as i64) as f64 / power as f64;
        return Some(if negative { -value } else { value });
    }
    parse::parse_float(cell.get(data)?)
}
