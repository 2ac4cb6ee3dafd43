//! Functions whose result type depends on the kind of number that they are given.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType::{self, *};
use datafusion_common::{Result, ScalarValue, plan_err};
use datafusion_expr::{Expr, ScalarUDF, lit};

use super::call_function;
use super::cast::wrap_integer;
use super::decimal::{Digits, MAX_PRECISION, Rounding, create_range_filter, get_scale};
use crate::call::Call;
use crate::definition::{Definition, define};
use crate::expression::Argument;
use crate::kernel::Parameter::Any;

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    let kernel = |syntax, mode: Rounding| {
        define(syntax, "Rounds number to places, in the type of target.").with_generic_rows(
            &[Any],
            |types| Ok(types[2].clone()),
            move |call| round_numbers(mode, &call.convert_arguments(&[Null, Int32, Null])?),
        )
    };
    vec![
        kernel("$round(number, places, target)", Rounding::HalfUp),
        kernel("$bround(number, places, target)", Rounding::HalfEven),
        kernel("$trunc(number, places, target)", Rounding::Down),
        define("round(number [, places])", "Rounds a tie away from zero.").with_builder(|arguments| build_rounding("$round", arguments)),
        define("bround(number [, places])", "Rounds a tie to the even neighbour.").with_builder(|arguments| build_rounding("$bround", arguments)),
        define("trunc(value [, unit_or_places])", "Returns the first day of a date's month, quarter or year as text, or truncates a number.")
            .with_builder(|arguments| match arguments[0].data_type.is_numeric() {
                true => build_rounding("$trunc", arguments),
                false => call_function("$trunc_date", arguments.into_iter().map(|argument| argument.expr)),
            }),
        create_integer_rounding(define("ceil(number)", "Rounds up to an integer.").with_alias("ceiling"), Rounding::Ceiling, f64::ceil),
        create_integer_rounding(define("floor(number)", "Rounds down to an integer."), Rounding::Floor, f64::floor),
        define("abs(number)", "Returns the absolute value.").with_generic_rows(
            &[Any],
            |types| Ok(match &types[0] {
                Int8 | Int16 | Int32 => Int32,
                exact @ (Int64 | Decimal128(..)) => exact.clone(),
                _ => Float64,
            }),
            |call| {
                let call = call.convert_arguments(std::slice::from_ref(&call.return_type))?;
                match call.return_type {
                    Float64 => call.map_rows(|number: f64| Ok(number.abs())),
                    Decimal128(..) => call.map_rows(|number: i128| Ok(number.wrapping_abs())),
                    _ => call.map_rows(|number: i64| Ok(wrap_integer(number.wrapping_abs(), &call.return_type))),
                }
            },
        ),
        define("sign(number)", "Returns -1, 0 or 1: an int for a decimal, and else a double.").with_generic_rows(
            &[Any],
            |types| Ok(if types[0].is_decimal() { Int32 } else { Float64 }),
            |call| call.convert_arguments(&[Float64])?.map_rows(|number: f64| Ok(i32::from(number > 0.0) - i32::from(number < 0.0))),
        ),
    ]
}

fn build_rounding(kernel: &str, mut arguments: Vec<Argument>) -> Result<Expr> {
    let number = arguments.remove(0);
    let places = arguments.pop().unwrap_or(Argument {
        expr: lit(0),
        data_type: Int32,
    });
    let source = match &number.data_type {
        UInt64 => Int64,
        other if other.is_numeric() => other.clone(),
        other if other.is_string() || other.is_null() => Float64,
        other => {
            return plan_err!(
                "{} takes a number, but the argument has type {other}",
                &kernel[1..]
            );
        }
    };
    let target = match (Digits::from_type(&source), places.get_integer_constant()) {
        _ if !source.is_decimal() || kernel == "$trunc" || places.data_type.is_null() => {
            source.clone()
        }
        (Some(digits), Some(places)) => {
            let scale = places.clamp(0, MAX_PRECISION.into()) as i32;
            let integer = digits.integer + i32::from(places < digits.scale.into());
            Digits { integer, scale }.to_type(scale)
        }
        _ => {
            return plan_err!(
                "{} of a decimal takes an integer literal as its number of places",
                &kernel[1..]
            );
        }
    };
    call_function(
        kernel,
        [
            number.convert(&source)?,
            places.expr,
            lit(ScalarValue::try_new_null(&target)?),
        ],
    )
}

fn round_numbers(mode: Rounding, call: &Call) -> Result<ArrayRef> {
    let target = &call.return_type;
    let (scale, target_scale) = (get_scale(call.get_type(0)), get_scale(target));
    let round = |unscaled, places: i32| {
        let places = places.min(scale);
        mode.rescale(mode.rescale(unscaled, scale, places)?, places, target_scale)
    };
    match target {
        Float32 | Float64 => {
            call.map_rows(|(number, places)| Ok(mode.round_double(number, places)))
        }
        Decimal128(..) => {
            let is_in_range = create_range_filter(target);
            call.map_rows(|(unscaled, places)| Ok(round(unscaled, places).filter(is_in_range)))
        }
        _ => call.map_rows(|(number, places): (i64, i32)| {
            Ok(round(number.into(), places).map(|rounded| wrap_integer(rounded as i64, target)))
        }),
    }
}

/// The result is a decimal for a decimal, and else a bigint.
fn create_integer_rounding(
    definition: Definition,
    mode: Rounding,
    round: fn(f64) -> f64,
) -> ScalarUDF {
    let resolve = |types: &mut [DataType]| {
        let digits = Digits::from_type(&types[0]).filter(|_| types[0].is_decimal());
        Ok(digits.map_or(Int64, |digits| {
            Digits {
                integer: digits.integer + 1,
                scale: 0,
            }
            .to_type(0)
        }))
    };
    definition.with_generic_rows(&[Any], resolve, move |call| match call.get_type(0) {
        &Decimal128(_, scale) => {
            call.map_rows(|unscaled| Ok(mode.rescale(unscaled, scale.into(), 0)))
        }
        _ => call
            .convert_arguments(&[Float64])?
            .map_rows(|number| Ok(round(number) as i64)),
    })
}
