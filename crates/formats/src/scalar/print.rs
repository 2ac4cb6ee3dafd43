//! Appends scalars to a buffer in Hive's text format.

use std::num::NonZeroI32;

use base64::Engine;
use datafusion_hive_model::{Error, Result};
use lexical_core::{ToLexical, ToLexicalWithOptions, WriteFloatOptions};

use super::{DAYS_TO_1970, FIRST_DAY, Instant, LAST_DAY, POWERS_OF_TEN, SECONDS_PER_DAY};

/// Java's `Double.toString`: plain from 0.001 to below ten million, else as in `1.0E7`.
const JAVA_FLOAT_OPTIONS: WriteFloatOptions = WriteFloatOptions::builder()
    .exponent(b'E')
    .negative_exponent_break(NonZeroI32::new(-3))
    .positive_exponent_break(NonZeroI32::new(6))
    .inf_string(Some(b"Infinity"))
    .build_strict();

/// The maximum length of a number's text in bytes.
const MAX_NUMBER_BYTES: usize = 64;

/// Calls `write` on a fixed-size buffer at the end of `out`, which is faster than a variable-length
/// copy.
#[inline(always)]
fn append_with(out: &mut Vec<u8>, write: impl FnOnce(&mut [u8]) -> usize) {
    let start = out.len();
    out.extend_from_slice(&[0; MAX_NUMBER_BYTES]);
    let length = write(&mut out[start..]);
    out.truncate(start + length);
}

#[inline(always)]
pub(crate) fn write_integer(value: impl ToLexical, out: &mut Vec<u8>) {
    append_with(out, |buffer| lexical_core::write(value, buffer).len());
}

pub(crate) fn write_float<T>(value: T, out: &mut Vec<u8>)
where
    T: ToLexicalWithOptions<Options = WriteFloatOptions>,
{
    const FORMAT: u128 = lexical_core::format::STANDARD;
    append_with(out, |buffer| {
        lexical_core::write_with_options::<T, FORMAT>(value, buffer, &JAVA_FLOAT_OPTIONS).len()
    });
}

/// With exactly `scale` digits after the point.
pub(crate) fn write_decimal(digits: i128, scale: u8, out: &mut Vec<u8>) {
    if digits < 0 {
        out.push(b'-');
    }
    let (digits, power) = (
        digits.unsigned_abs(),
        POWERS_OF_TEN[usize::from(scale)] as u128,
    );
    match (u64::try_from(digits), scale) {
        (_, 0) => write_integer(digits, out),
        (Ok(digits), ..=18) => {
            let power = power as u64;
            write_integer(digits / power, out);
            write_fraction(power + digits % power, out);
        }
        _ => {
            write_integer(digits / power, out);
            write_fraction(power + digits % power, out);
        }
    }
}

/// Appends a fraction. The leading 1 of `one_and_digits` preserves leading zeros and is overwritten
/// by the decimal point.
#[inline]
fn write_fraction(one_and_digits: impl ToLexical, out: &mut Vec<u8>) {
    let point = out.len();
    write_integer(one_and_digits, out);
    out[point] = b'.';
}

pub(crate) fn write_binary(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend(base64::prelude::BASE64_STANDARD.encode(bytes).as_bytes());
}

fn to_two_digits(value: u32) -> [u8; 2] {
    [b'0' + (value / 10) as u8, b'0' + (value % 10) as u8]
}

/// Fails outside the years 0 to 9999, whose text Hive does not read.
pub(crate) fn write_date(days: i64, out: &mut Vec<u8>) -> Result<()> {
    if !(FIRST_DAY.into()..=LAST_DAY.into()).contains(&days) {
        return Err(Error::invalid(
            "text formats support only the years 0 to 9999",
        ));
    }
    // chrono takes three times as long. Counting in quarter days accounts for leap years.
    let quarters = 4 * (days + i64::from(DAYS_TO_1970)) as u32 + 3;
    let (centuries, quarters) = (quarters / 146_097, (quarters % 146_097) | 3);
    let (years, day) = (100 * centuries + quarters / 1461, quarters % 1461 / 4);
    let months = (5 * day + 2) / 153;
    let (year, month) = (years + months / 10 - 400, (months + 2) % 12 + 1);
    let day = day - (153 * months + 2) / 5 + 1;
    let [[y0, y1], [y2, y3], [m0, m1], [d0, d1]] =
        [year / 100, year % 100, month, day].map(to_two_digits);
    out.extend_from_slice(&[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1]);
    Ok(())
}

/// The fraction has no trailing zeros. Fails as `write_date` does.
pub(crate) fn write_timestamp(instant: Instant, out: &mut Vec<u8>) -> Result<()> {
    write_date(instant.seconds.div_euclid(SECONDS_PER_DAY), out)?;
    let time = instant.seconds.rem_euclid(SECONDS_PER_DAY) as u32;
    let [[h0, h1], [m0, m1], [s0, s1]] =
        [time / 3600, time / 60 % 60, time % 60].map(to_two_digits);
    out.extend_from_slice(&[b' ', h0, h1, b':', m0, m1, b':', s0, s1]);
    if instant.nanos > 0 {
        write_fraction(1_000_000_000 + instant.nanos, out);
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
    Ok(())
}
