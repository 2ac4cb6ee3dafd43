//! Casts between booleans, numbers, text and JSON scalars.

use std::borrow::Cow;
use std::fmt::Write;

use arrow::array::ArrayRef;
use datafusion_common::{Result, internal_err};

use super::kernel::fit_text;
use crate::call::{Arguments, Call};
use crate::common::json_text::{Json, JsonKind, push_scientific};
use crate::trino::TrinoType;
use crate::trino::operator::decimal::{fits_precision, parse_decimal, push_decimal, rescale};
use crate::trino::signature::JsonText;

pub(super) enum Scalar<'a> {
    Boolean(bool),
    Integer(i64),
    Real(f32),
    Double(f64),
    /// The unscaled value and the scale.
    Decimal(i128, u8),
    Text(Cow<'a, str>),
    /// A JSON number with a fraction or an exponent, or one too large for a bigint.
    JsonNumber(&'a str),
}

/// Runs `$body` with `$convert` bound to a function from a row's argument to its `Option<Scalar>`.
macro_rules! with_scalar_reader {
    ($source:expr, |$convert:ident| $body:expr) => {
        match $source {
            TrinoType::Boolean => {
                let $convert = |value: bool| Some(Scalar::Boolean(value));
                $body
            }
            TrinoType::Real => {
                let $convert = |value: f64| Some(Scalar::Real(value as f32));
                $body
            }
            TrinoType::Double => {
                let $convert = |value: f64| Some(Scalar::Double(value));
                $body
            }
            TrinoType::Decimal(_, scale) => {
                let $convert = |value: i128| Some(Scalar::Decimal(value, *scale));
                $body
            }
            TrinoType::Varchar(_) => {
                let $convert = Scalar::from_text;
                $body
            }
            TrinoType::Json => {
                let $convert = Scalar::from_json;
                $body
            }
            _ => {
                let $convert = |value: i64| Some(Scalar::Integer(value));
                $body
            }
        }
    };
}
pub(super) use with_scalar_reader;

pub(super) fn cast_scalars(
    call: &Call,
    source: &TrinoType,
    target: &TrinoType,
) -> Result<ArrayRef> {
    with_scalar_reader!(source, |convert| collect_scalars(call, convert, target))
}

fn collect_scalars<'a, A: Arguments<'a>>(
    call: &'a Call,
    convert: impl Fn(A) -> Option<Scalar<'a>>,
    target: &TrinoType,
) -> Result<ArrayRef> {
    match target {
        TrinoType::Boolean => {
            call.map_rows(|value: A| Ok(convert(value).and_then(|scalar| scalar.to_boolean())))
        }
        TrinoType::Real | TrinoType::Double => {
            call.map_rows(|value: A| Ok(convert(value).and_then(|scalar| scalar.to_double())))
        }
        TrinoType::Decimal(precision, scale) => call.map_rows(|value: A| {
            let unscaled = convert(value).and_then(|scalar| scalar.to_decimal(*scale));
            Ok(unscaled.filter(|unscaled| fits_precision(*unscaled, *precision)))
        }),
        TrinoType::Varchar(_) | TrinoType::Char(_) => call.write_text(|value: A, text| {
            Ok(convert(value).is_some_and(|scalar| scalar.write_text(text, target)))
        }),
        _ if let Some(width) = call.return_type.primitive_width() => {
            let maximum = i64::MAX >> (64 - 8 * width);
            call.map_rows(|value: A| {
                let integer = convert(value).and_then(|scalar| scalar.to_integer());
                Ok(integer.filter(|integer| (-maximum - 1..=maximum).contains(integer)))
            })
        }
        _ => internal_err!("{target} is not a scalar type"),
    }
}

impl<'a> Scalar<'a> {
    pub(super) fn from_text(text: &'a str) -> Option<Self> {
        Some(Self::Text(text.into()))
    }

    pub(super) fn from_json(JsonText(text): JsonText<'a>) -> Option<Self> {
        match Json(text).kind() {
            JsonKind::Boolean => Some(Self::Boolean(text == "true")),
            JsonKind::Number => Some(text.parse().map_or(Self::JsonNumber(text), Self::Integer)),
            JsonKind::String => Some(Self::Text(Json(text).to_text())),
            _ => None,
        }
    }

    fn to_boolean(&self) -> Option<bool> {
        let Self::Text(text) = self else {
            return Some(self.to_double()? != 0.0);
        };
        let is_one_of = |words: [&str; 3]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
        is_one_of(["true", "t", "1"])
            .then_some(true)
            .or(is_one_of(["false", "f", "0"]).then_some(false))
    }

    #[inline]
    fn to_integer(&self) -> Option<i64> {
        match self {
            Self::Boolean(value) => Some((*value).into()),
            Self::Integer(value) => Some(*value),
            Self::Decimal(..) => self.to_decimal(0)?.try_into().ok(),
            Self::Text(text) => text.parse().ok(),
            Self::Real(_) | Self::Double(_) | Self::JsonNumber(_) => {
                let rounded = self.to_double()?.round();
                (i64::MIN as f64..i64::MAX as f64)
                    .contains(&rounded)
                    .then_some(rounded as i64)
            }
        }
    }

    #[inline]
    fn to_double(&self) -> Option<f64> {
        Some(match self {
            Self::Boolean(value) => u8::from(*value).into(),
            Self::Integer(value) => *value as f64,
            Self::Real(value) => (*value).into(),
            Self::Double(value) => *value,
            // Both operands are exact, so the quotient is correctly rounded.
            Self::Decimal(unscaled, scale @ ..=18) if unscaled.abs() < 1 << 53 => {
                *unscaled as i64 as f64 / 10_i64.pow((*scale).into()) as f64
            }
            Self::Decimal(unscaled, scale) => format!("{unscaled}e-{scale}").parse().ok()?,
            Self::Text(text) => parse_java_double(text.trim_ascii())?,
            Self::JsonNumber(text) => text.parse().ok()?,
        })
    }

    #[inline]
    fn to_decimal(&self, scale: u8) -> Option<i128> {
        // A float stands for its shortest text, as in Java's `BigDecimal.valueOf`.
        let from_float = |value: std::fmt::Arguments| {
            let mut buffer = std::io::Cursor::new([0; 32]);
            std::io::Write::write_fmt(&mut buffer, value).ok()?;
            parse_decimal(
                str::from_utf8(&buffer.get_ref()[..buffer.position() as usize]).ok()?,
                scale,
            )
        };
        match self {
            Self::Boolean(value) => rescale((*value).into(), 0, scale),
            Self::Integer(value) => rescale((*value).into(), 0, scale),
            Self::Real(value) => from_float(format_args!("{value:e}")),
            Self::Double(value) => from_float(format_args!("{value:e}")),
            Self::Decimal(unscaled, source_scale) => rescale(*unscaled, *source_scale, scale),
            Self::Text(text) => parse_decimal(text, scale),
            Self::JsonNumber(text) => parse_decimal(text, scale),
        }
    }

    /// Returns whether the value fits `target`. Only text is truncated to fit.
    pub(super) fn write_text(&self, text: &mut String, target: &TrinoType) -> bool {
        match (self, target) {
            (Self::Text(value), TrinoType::Varchar(Some(length)) | TrinoType::Char(length)) => {
                text.extend(value.chars().take(*length as usize));
            }
            (Self::Text(value), _) => text.push_str(value),
            (Self::Boolean(value), _) => text.push_str(if *value { "true" } else { "false" }),
            (Self::Integer(value), _) => drop(write!(text, "{value}")),
            (Self::Decimal(unscaled, scale), _) => push_decimal(text, *unscaled, *scale),
            (Self::JsonNumber(value), _) if Json(value).is_integer() => text.push_str(value),
            _ => match self.to_double().unwrap_or(f64::NAN) {
                f64::INFINITY => text.push_str("Infinity"),
                f64::NEG_INFINITY => text.push_str("-Infinity"),
                zero @ 0.0 => text.push_str(if zero.is_sign_negative() {
                    "-0E0"
                } else {
                    "0E0"
                }),
                // Trino formats a real with seven significant digits.
                value if matches!(self, Self::Real(_)) => {
                    push_scientific(text, format_args!("{value:.6e}"))
                }
                value => push_scientific(text, format_args!("{value:e}")),
            },
        }
        fit_text(text, target)
    }
}

/// Follows `Double.parseDouble`, which takes a type suffix and only its own names for special values.
fn parse_java_double(text: &str) -> Option<f64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if unsigned.starts_with(char::is_alphabetic) {
        return text
            .parse()
            .ok()
            .filter(|_| matches!(unsigned, "Infinity" | "NaN"));
    }
    text.strip_suffix(['d', 'D', 'f', 'F'])
        .unwrap_or(text)
        .parse()
        .ok()
}
