//! Parses scalars as [`parse`] does, and reports whether the value keeps all of the text's digits.

use super::{SECONDS_PER_DAY, parse};

/// A value parsed from text.
pub(crate) struct Parsed<T> {
    pub(crate) value: T,
    /// False if a fraction or a time of day was rounded or dropped.
    pub(crate) is_exact: bool,
}

impl<T> Parsed<T> {
    pub(crate) fn exact(value: T) -> Self {
        let is_exact = true;
        Self { value, is_exact }
    }

    /// A number that was parsed from `text` with `scale` digits after the point.
    pub(crate) fn with_scale(value: T, text: &[u8], scale: u8) -> Self {
        let is_exact = get_required_scale(text) <= i64::from(scale);
        Self { value, is_exact }
    }
}

pub(crate) fn parse_integer<T: TryFrom<i64>>(text: &[u8]) -> Option<Parsed<T>> {
    let value = parse::parse_integer(text)?.try_into().ok()?;
    Some(match text.contains(&b'.') {
        true => Parsed::with_scale(value, text, 0),
        false => Parsed::exact(value),
    })
}

pub(crate) fn parse_decimal(text: &[u8], precision: u8, scale: u8) -> Option<Parsed<i128>> {
    let value = parse::parse_decimal(text, precision, scale)?;
    Some(Parsed::with_scale(value, text, scale))
}

/// The days since 1970 of a date or timestamp.
pub(crate) fn parse_date(text: &[u8]) -> Option<Parsed<i32>> {
    let instant = parse::parse_timestamp(text)?;
    Some(Parsed {
        value: instant.seconds.div_euclid(SECONDS_PER_DAY) as i32,
        is_exact: instant.seconds % SECONDS_PER_DAY == 0 && instant.nanos == 0,
    })
}

/// The mantissa and the exponent of a number in decimal notation.
fn split_exponent(number: &[u8]) -> (&[u8], i64) {
    let mut parts = number.splitn(2, |byte| matches!(byte, b'e' | b'E'));
    let mantissa = parts.next().unwrap_or_default();
    let exponent = parts.next().and_then(parse::parse_integer);
    (mantissa, exponent.unwrap_or(0))
}

/// The position after the decimal point of the last digit of `number` that is not zero.
fn get_required_scale(number: &[u8]) -> i64 {
    let (mantissa, exponent) = split_exponent(number);
    let Some(last) = mantissa.iter().rposition(is_nonzero_digit) else {
        return 0;
    };
    let point = memchr::memchr(b'.', mantissa).unwrap_or(mantissa.len());
    (last as i64 - point as i64 + i64::from(last < point)).saturating_sub(exponent)
}

pub(crate) fn is_nonzero_digit(byte: &u8) -> bool {
    matches!(byte, b'1'..=b'9')
}

/// The digits of `number` from the first to the last that is not zero.
pub(crate) fn get_significant_digits(number: &[u8]) -> impl Iterator<Item = &u8> {
    let (mantissa, _) = split_exponent(number);
    let end = mantissa.iter().rposition(is_nonzero_digit);
    let digits = mantissa[..end.map_or(0, |last| last + 1)].iter();
    digits
        .skip_while(|byte| !is_nonzero_digit(byte))
        .filter(|byte| byte.is_ascii_digit())
}
