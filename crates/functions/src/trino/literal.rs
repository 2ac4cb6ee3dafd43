//! Literals, whose types follow from their text.

use datafusion_common::{Result, ScalarValue, plan_datafusion_err};
use datafusion_expr::{Expr, lit};

use super::datetime::interval::parse_interval;
use super::datetime::iso::{count_fraction_digits, parse_timestamp_literal};
use super::types::MAX_DECIMAL_PRECISION;
use super::{TrinoCast, TrinoType, json};

impl TrinoType {
    /// Returns the literal for a number: an integer, a bigint, a decimal or, with an exponent, a double.
    ///
    /// # Errors
    /// If `text` is not a number, or has more than 38 digits.
    pub fn parse_number(text: &str) -> Result<Expr> {
        match text.parse::<i64>() {
            Ok(integer) => Ok(i32::try_from(integer).map_or(lit(integer), lit)),
            Err(_) if text.contains(['e', 'E']) => Self::Double.parse_literal(text),
            Err(_) => Self::Decimal(MAX_DECIMAL_PRECISION, 0).parse_literal(text),
        }
    }

    /// Returns the literal `TYPE 'text'`. The text gives the precision, scale and time zone.
    ///
    /// # Errors
    /// If `text` is not a value of this type.
    pub fn parse_literal(&self, text: &str) -> Result<Expr> {
        let create_error = || plan_datafusion_err!("'{text}' is not a valid {self} literal");
        let precision = count_fraction_digits(text).min(9) as u8;
        let target = match self {
            Self::Json => return json::create_literal(text).ok_or_else(create_error)?,
            Self::Decimal(..) => infer_decimal_type(text).ok_or_else(create_error)?,
            Self::Char(_) => {
                Self::Char(u32::try_from(text.chars().count()).map_err(|_| create_error())?)
            }
            Self::Time(_) => Self::Time(precision),
            Self::Timestamp(_) => {
                match parse_timestamp_literal(text).ok_or_else(create_error)?.zone {
                    None => Self::Timestamp(precision),
                    zone => Self::TimestampTz(precision, zone),
                }
            }
            other => other.clone(),
        };
        let source = ScalarValue::Utf8View(Some(text.into())).to_array()?;
        let (array, failed_rows) = super::cast::cast_or_null(&source, &target, Default::default())?;
        let value = lit(ScalarValue::try_from_array(&array, 0)?);
        match target {
            _ if !failed_rows.is_empty() => Err(create_error()),
            // The cast records the length or precision that the Arrow type lacks.
            _ if matches!(target, Self::Char(_))
                || !matches!(target.get_time_precision(), 0 | 3 | 9) =>
            {
                Ok(TrinoCast::create_call(value, target, false))
            }
            _ => Ok(value),
        }
    }

    /// Returns the literal `INTERVAL 'text' first_field TO last_field`. The fields are in lower case.
    ///
    /// # Errors
    /// If the fields are not a valid range, or `text` does not match them.
    pub fn parse_interval(text: &str, first_field: &str, last_field: &str) -> Result<Expr> {
        let value = parse_interval(text, first_field, last_field).map(lit);
        value.ok_or_else(|| {
            plan_datafusion_err!("'{text}' is not a valid INTERVAL {first_field} TO {last_field}")
        })
    }
}

fn infer_decimal_type(text: &str) -> Option<TrinoType> {
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (integer, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let precision = u8::try_from(integer.trim_start_matches('0').len() + fraction.len()).ok()?;
    let is_valid = precision <= MAX_DECIMAL_PRECISION && !text.contains(['e', 'E']);
    is_valid.then(|| TrinoType::Decimal(precision.max(1), fraction.len() as u8))
}
