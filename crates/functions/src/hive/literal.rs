//! The types of numeric literals.

use datafusion_common::ScalarValue;

use super::decimal::MAX_PRECISION;

/// Returns the value of a number with an optional minus sign and type suffix, such as `-5Y`.
/// `None` if it is out of the range of its type.
///
/// An integer is an int if it fits, and a number with a fraction is a decimal.
pub fn parse_number_literal(text: &str) -> Option<ScalarValue> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let magnitude = digits.trim_start_matches('-');
    Some(match text[digits.len()..].to_ascii_uppercase().as_str() {
        "Y" => digits.parse::<i8>().ok()?.into(),
        "S" => digits.parse::<i16>().ok()?.into(),
        "L" => digits.parse::<i64>().ok()?.into(),
        "F" => digits.parse::<f32>().ok()?.into(),
        "D" => digits.parse::<f64>().ok()?.into(),
        "BD" => parse_decimal_literal(digits)?,
        "" if magnitude.parse::<i32>().is_ok() => digits.parse::<i32>().ok()?.into(),
        "" if let Ok(number) = digits.parse::<i64>() => number.into(),
        "" => parse_decimal_literal(digits).or_else(|| Some(digits.parse::<f64>().ok()?.into()))?,
        _ => return None,
    })
}

/// As in `HiveDecimal`, trailing zeros of the fraction are not part of the type.
pub(super) fn parse_decimal_literal(text: &str) -> Option<ScalarValue> {
    let (integer, fraction) = text.split_once('.').unwrap_or((text, ""));
    text.contains(|character: char| character.is_ascii_digit())
        .then_some(())?;
    let fraction = fraction.trim_end_matches('0');
    let unscaled: i128 = match integer {
        "" | "-" => format!("{integer}0{fraction}"),
        _ => format!("{integer}{fraction}"),
    }
    .parse()
    .ok()?;
    let precision = count_digits(unscaled).max(fraction.len().try_into().ok()?);
    (precision <= MAX_PRECISION)
        .then(|| ScalarValue::Decimal128(Some(unscaled), precision as u8, fraction.len() as i8))
}

pub(super) fn count_digits(number: i128) -> i32 {
    number.unsigned_abs().checked_ilog10().unwrap_or(0) as i32 + 1
}
