//! Functions whose result is the same kind of number as their argument.

use arrow::array::ArrayRef;
use arrow::datatypes::DECIMAL128_MAX_PRECISION;
use arrow::datatypes::DataType::{self, Decimal128, Float32, Float64};
use datafusion_common::{Result, exec_datafusion_err, exec_err, plan_err};
use datafusion_expr::ScalarUDF;

use super::get_first_type;
use crate::call::Call;
use crate::definition::{Definition, define};
use crate::kernel::Parameter::{AnyNumber, Integer};
use crate::parameter::find_common_type;

#[derive(Clone, Copy, PartialEq)]
enum RoundingMode {
    Ceiling,
    Floor,
    HalfUp,
    Down,
}

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    vec![
        define("abs(number)", "Returns the absolute value.").with_generic_rows(
            &[AnyNumber],
            get_first_type,
            compute_absolute,
        ),
        define("sign(number)", "Returns -1, 0 or 1, or NaN for NaN.").with_generic_rows(
            &[AnyNumber],
            |types| {
                Ok(if matches!(types[0], Decimal128(..)) {
                    Decimal128(1, 0)
                } else {
                    types[0].clone()
                })
            },
            compute_sign,
        ),
        create_rounding(
            define("ceil(number)", "Rounds up to an integer.").with_alias("ceiling"),
            RoundingMode::Ceiling,
        ),
        create_rounding(
            define("floor(number)", "Rounds down to an integer."),
            RoundingMode::Floor,
        ),
        create_rounding(
            define(
                "round(number [, places])",
                "Rounds to the nearest number with that many decimal places, and a tie away from zero.",
            ),
            RoundingMode::HalfUp,
        ),
        create_rounding(
            define(
                "truncate(number [, places])",
                "Rounds toward zero. Only a decimal or an integer can have places.",
            ),
            RoundingMode::Down,
        ),
    ]
}

fn compute_absolute(call: &Call) -> Result<ArrayRef> {
    match call.return_type {
        Float32 | Float64 => call.map_rows(|number: f64| Ok(number.abs())),
        Decimal128(..) => call.map_rows(|number: i128| Ok(number.saturating_abs())),
        _ => call.map_rows(|number: i64| {
            number.checked_abs().ok_or_else(|| {
                exec_datafusion_err!("the absolute value of {number} overflows bigint")
            })
        }),
    }
}

fn compute_sign(call: &Call) -> Result<ArrayRef> {
    match call.return_type {
        Float32 | Float64 => call.map_rows(|number: f64| {
            Ok(if number == 0.0 {
                number
            } else {
                number.signum()
            })
        }),
        Decimal128(..) => call.map_rows(|number: i128| Ok(number.signum())),
        _ => call.map_rows(|number: i64| Ok(number.signum())),
    }
}

fn create_rounding(definition: Definition, mode: RoundingMode) -> ScalarUDF {
    definition.with_generic_rows(
        &[AnyNumber, Integer],
        move |types| mode.resolve_type(types),
        move |call| mode.round_numbers(call),
    )
}

impl RoundingMode {
    fn resolve_type(self, types: &mut [DataType]) -> Result<DataType> {
        let (has_places, is_truncation) = (types.len() > 1, self == Self::Down);
        if is_truncation && types[0].is_integer() {
            types[0] = find_common_type([&types[0], &Decimal128(1, 0)])?;
        }
        let Decimal128(precision, scale) = types[0] else {
            if is_truncation && has_places {
                return plan_err!(
                    "truncate(number, places) takes a decimal, but number has type {}",
                    types[0]
                );
            }
            return Ok(types[0].clone());
        };
        let (digit_count, scale) = match has_places {
            true => (precision + u8::from(!is_truncation), scale),
            false => (
                precision.saturating_sub_signed(scale) + u8::from(!is_truncation && scale > 0),
                0,
            ),
        };
        Ok(Decimal128(
            digit_count.clamp(1, DECIMAL128_MAX_PRECISION),
            scale,
        ))
    }

    fn round_numbers(self, call: &Call) -> Result<ArrayRef> {
        match (call.get_type(0), &call.return_type) {
            (Float32 | Float64, _) => call.map_rows(|(number, places): (f64, Option<i64>)| {
                Ok(match self {
                    Self::Ceiling => number.ceil(),
                    Self::Floor => number.floor(),
                    Self::Down => number.trunc(),
                    Self::HalfUp => round_double(number, places.unwrap_or(0)),
                })
            }),
            (&Decimal128(_, scale), &Decimal128(precision, _)) => {
                let limit = 10_i128.pow(precision.into());
                call.map_rows(|(number, places): (i128, Option<i64>)| {
                    let Some(places) = places else {
                        return Ok(self.divide(number, 10_i128.pow(scale.max(0) as u32)));
                    };
                    match self.zero_digits(number, i64::from(scale).saturating_sub(places)) {
                        Some(rounded) if rounded.abs() < limit => Ok(rounded),
                        _ => exec_err!("the result overflows {}", call.return_type),
                    }
                })
            }
            _ => call.map_rows(|(number, places): (i64, Option<i64>)| {
                let rounded = self.zero_digits(number.into(), places.unwrap_or(0).saturating_neg());
                // Trino computes the power of 10 as a bigint.
                let rounded = rounded.filter(|_| places.is_none_or(|places| places >= -18));
                let rounded = rounded.and_then(|rounded| i64::try_from(rounded).ok());
                rounded
                    .ok_or_else(|| exec_datafusion_err!("the result for {number} overflows bigint"))
            }),
        }
    }

    /// Rounds `number` to a multiple of 10 to the power of `count`. Returns `None` on overflow.
    fn zero_digits(self, number: i128, count: i64) -> Option<i128> {
        match count {
            ..=0 => Some(number),
            1..=38 => {
                let unit = 10_i128.pow(count as u32);
                self.divide(number, unit).checked_mul(unit)
            }
            _ => Some(0),
        }
    }

    fn divide(self, dividend: i128, divisor: i128) -> i128 {
        let (quotient, remainder) = (dividend / divisor, dividend % divisor);
        let rounds_away = match self {
            Self::Ceiling => remainder > 0,
            Self::Floor => remainder < 0,
            Self::HalfUp => remainder.abs() >= divisor - remainder.abs(),
            Self::Down => false,
        };
        quotient + if rounds_away { remainder.signum() } else { 0 }
    }
}

/// Scales, rounds and scales back in binary floating point, as Trino does.
fn round_double(number: f64, places: i64) -> f64 {
    let factor = 10_f64.powf(places as f64);
    let scaled = number.abs() * factor;
    match scaled.is_finite() {
        true => scaled.round() / factor * if number < 0.0 { -1.0 } else { 1.0 },
        false => number,
    }
}
