//! Hive's mathematical functions. An argument outside a function's domain gives NULL.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType::{self, *};
use datafusion_common::Result;
use datafusion_expr::{ScalarUDF, lit};

use super::cast::wrap_integer;
use crate::call::Call;
use crate::definition::{Definition, define};
use crate::kernel::Parameter::Any;

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    let total = |syntax, description, compute: fn(f64) -> f64| {
        define(syntax, description).with_converted_rows([Float64], Float64, move |call| {
            call.map_rows(|number| Ok(compute(number)))
        })
    };
    let logarithm = |syntax, description, compute: fn(f64) -> f64| {
        define(syntax, description).with_converted_rows([Float64], Float64, move |call| {
            call.map_rows(|number: f64| {
                Ok((number > 0.0 || number.is_nan()).then(|| compute(number)))
            })
        })
    };
    vec![
        total("acos(number)", "Returns the arc cosine.", f64::acos),
        total("asin(number)", "Returns the arc sine.", f64::asin),
        total("atan(number)", "Returns the arc tangent.", f64::atan),
        total("cbrt(number)", "Returns the cube root.", f64::cbrt),
        total("cos(radians)", "Returns the cosine.", f64::cos),
        total(
            "degrees(radians)",
            "Converts radians to degrees.",
            f64::to_degrees,
        ),
        total("exp(number)", "Returns e to the power of number.", f64::exp),
        total(
            "radians(degrees)",
            "Converts degrees to radians.",
            f64::to_radians,
        ),
        total("sin(radians)", "Returns the sine.", f64::sin),
        total("tan(radians)", "Returns the tangent.", f64::tan),
        logarithm("ln(number)", "Returns the natural logarithm.", f64::ln),
        logarithm(
            "log10(number)",
            "Returns the logarithm to base 10.",
            f64::log10,
        ),
        logarithm(
            "log2(number)",
            "Returns the logarithm to base 2.",
            |number| number.ln() / std::f64::consts::LN_2,
        ),
        define(
            "log(base_or_number [, number])",
            "Returns the natural logarithm, or that to a base above 1.",
        )
        .with_converted_rows([Float64], Float64, |call| {
            call.map_rows(|(first, second): (f64, Option<f64>)| {
                Ok(match second {
                    None if first <= 0.0 => None,
                    None => Some(first.ln()),
                    Some(number) if first <= 1.0 || number <= 0.0 => None,
                    Some(number) => Some(number.ln() / first.ln()),
                })
            })
        }),
        define("sqrt(number)", "Returns the square root.").with_converted_rows(
            [Float64],
            Float64,
            |call| {
                call.map_rows(|number: f64| {
                    Ok((number >= 0.0 || number.is_nan()).then(|| number.sqrt()))
                })
            },
        ),
        define(
            "power(base, exponent)",
            "Returns base to the power of exponent.",
        )
        .with_alias("pow")
        .with_converted_rows([Float64], Float64, |call| {
            call.map_rows(|(base, exponent): (f64, f64)| Ok(base.powf(exponent)))
        }),
        define("e()", "Returns Euler's number.").with_expression(|[]| lit(std::f64::consts::E)),
        define("pi()", "Returns the number pi.").with_expression(|[]| lit(std::f64::consts::PI)),
        define("factorial(number)", "Returns the factorial of 0 to 20.").with_converted_rows(
            [Int64],
            Int64,
            |call| {
                call.map_rows(|number: i64| {
                    Ok((0..=20)
                        .contains(&number)
                        .then(|| (1..=number).product::<i64>()))
                })
            },
        ),
        define("bin(number)", "Returns the binary digits of a bigint.").with_converted_rows(
            [Int64],
            Utf8View,
            |call| call.map_rows(|number: i64| Ok(format!("{number:b}"))),
        ),
        define(
            "conv(number, from_base, to_base)",
            "Converts a 64-bit number between bases. It is signed if to_base is negative.",
        )
        .with_converted_rows([Utf8View, Int64], Utf8View, |call| {
            call.map_rows(|(digits, from, to)| Ok(convert_base(digits, from, to)))
        }),
        create_shift(
            define("shiftleft(number, count)", "Shifts the bits to the left."),
            |number, count, _| number << count,
        ),
        create_shift(
            define(
                "shiftright(number, count)",
                "Shifts the bits to the right, keeping the sign.",
            ),
            |number, count, _| number >> count,
        ),
        create_shift(
            define(
                "shiftrightunsigned(number, count)",
                "Shifts the bits to the right, filling with zeros.",
            ),
            |number, count, bit_count| {
                ((number.cast_unsigned() & (u64::MAX >> (64 - bit_count))) >> count).cast_signed()
            },
        ),
    ]
}

/// `shift` takes the number, the count and the width of the type in bits.
fn create_shift(definition: Definition, shift: fn(i64, u32, u32) -> i64) -> ScalarUDF {
    let resolve = |types: &mut [DataType]| Ok(if types[0] == Int64 { Int64 } else { Int32 });
    let compute = move |call: &Call| -> Result<ArrayRef> {
        let (call, bit_count) = (
            call.convert_arguments(&[Int64])?,
            if call.return_type == Int64 { 64 } else { 32 },
        );
        call.map_rows(|(number, count): (i64, i64)| {
            Ok(wrap_integer(
                shift(number, count as u32 % bit_count, bit_count),
                &call.return_type,
            ))
        })
    };
    definition.with_generic_rows(&[Any], resolve, compute)
}

/// Follows `UDFConv`: digits are read up to the first invalid one, and overflow gives all ones.
fn convert_base(text: &str, source_base: i64, target_base: i64) -> Option<String> {
    let to_radix = |base: u64| (2..=36).contains(&base).then_some(base as u32);
    let (source, target) = (
        to_radix(source_base.try_into().ok()?)?,
        to_radix(target_base.unsigned_abs())?,
    );
    let mut is_negative = text.chars().next()? == '-';
    let mut digits = text[usize::from(is_negative)..]
        .chars()
        .map_while(|digit| digit.to_digit(source));
    let value = digits.try_fold(0_u64, |value, digit| {
        value.checked_mul(source.into())?.checked_add(digit.into())
    });
    let mut value = value.unwrap_or(u64::MAX);
    if is_negative && target_base > 0 {
        value = if value.cast_signed() < 0 {
            u64::MAX
        } else {
            value.wrapping_neg()
        };
    }
    if target_base < 0 && value.cast_signed() < 0 {
        (value, is_negative) = (value.wrapping_neg(), true);
    }
    let mut reversed = Vec::new();
    while reversed.is_empty() || value > 0 {
        reversed.push(
            char::from_digit((value % u64::from(target)) as u32, target)?.to_ascii_uppercase(),
        );
        value /= u64::from(target);
    }
    reversed.extend((is_negative && target_base < 0).then_some('-'));
    Some(reversed.into_iter().rev().collect())
}
