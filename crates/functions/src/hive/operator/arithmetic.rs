//! Arithmetic on numbers. Text counts as a double, integers wrap around, and a zero divisor gives NULL.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType::{self, *};
use datafusion_common::utils::take_function_args;
use datafusion_common::{Result, ScalarValue, plan_err};
use datafusion_expr::{Expr, Operator, ScalarUDF, binary_expr, cast, lit};

use super::{decimal, temporal};
use crate::call::Call;
use crate::definition::{Definition, define};
use crate::expression::Argument;
use crate::hive::call_function;
use crate::hive::cast::{convert_expr, wrap_integer};
use crate::hive::decimal::{Digits, create_range_filter};
use crate::hive::types::merge_numbers;
use crate::kernel::Parameter::Any;

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    use Operator::{BitwiseAnd, BitwiseOr, BitwiseXor, Divide, Minus, Modulo, Multiply, Plus};
    let arithmetic = |definition: Definition, operator| {
        definition.with_builder(move |arguments| {
            build_arithmetic(
                operator,
                take_function_args(operator.to_string().as_str(), arguments)?,
            )
        })
    };
    let bitwise = |definition: Definition, operator| {
        definition.with_builder(move |arguments| build_bitwise(operator, arguments))
    };
    let get_first_type = |types: &mut [DataType]| Ok(types[0].clone());
    vec![
        arithmetic(define("$+(left, right)", "Implements +."), Plus),
        arithmetic(define("$-(left, right)", "Implements -."), Minus),
        arithmetic(define("$*(left, right)", "Implements *."), Multiply),
        arithmetic(define("$/(left, right)", "Implements /."), Divide),
        arithmetic(
            define(
                "mod(dividend, divisor)",
                "Returns the remainder, as `%` does.",
            ),
            Modulo,
        ),
        bitwise(define("$&(left, right)", "Implements &."), BitwiseAnd),
        bitwise(define("$|(left, right)", "Implements |."), BitwiseOr),
        bitwise(define("$^(left, right)", "Implements ^."), BitwiseXor),
        define("$~(number)", "Implements ~.").with_builder(|mut arguments| {
            arguments.push(Argument {
                expr: lit(-1_i8),
                data_type: Int8,
            });
            build_bitwise(BitwiseXor, arguments)
        }),
        define("$div(left, right)", "Implements DIV.").with_builder(|arguments| {
            let operands: [Argument; 2] = take_function_args("DIV", arguments)?;
            if operands
                .iter()
                .all(|operand| operand.data_type.is_integer() || operand.data_type.is_null())
            {
                return call_function(
                    "$quotient",
                    operands.map(|operand| cast(operand.expr, Int64)),
                );
            }
            call_function(
                "$convert",
                [build_arithmetic(Divide, operands)?, lit(0_i64)],
            )
        }),
        define(
            "pmod(dividend, divisor)",
            "Returns the remainder with the sign of divisor.",
        )
        .with_builder(|arguments| {
            let operands = take_function_args("pmod", arguments)?;
            let target = find_numeric_type(&operands)?;
            call_function("$positive_remainder", convert_operands(operands, &target)?)
        }),
        define("negative(number)", "Returns -number.").with_builder(build_negative),
        define("positive(number)", "Returns number.").with_builder(build_signed),
        define(
            "$quotient(left, right)",
            "Divides, with NULL for a zero divisor.",
        )
        .with_generic_rows(&[Any], get_first_type, |call| match call.return_type {
            Float64 => {
                call.map_rows(|(left, right): (f64, f64)| Ok((right != 0.0).then(|| left / right)))
            }
            _ => call.map_rows(|(left, right): (i64, i64)| {
                Ok((right != 0).then(|| left.wrapping_div(right)))
            }),
        }),
        define(
            "$remainder(left, right)",
            "Implements % for integers and floats.",
        )
        .with_generic_rows(&[Any], get_first_type, |call| match call.return_type {
            Float32 | Float64 => {
                call.map_rows(|(left, right): (f64, f64)| Ok((right != 0.0).then(|| left % right)))
            }
            _ => call.map_rows(|(left, right): (i64, i64)| {
                Ok((right != 0).then(|| left.wrapping_rem(right)))
            }),
        }),
        define("$positive_remainder(left, right)", "Implements pmod.").with_generic_rows(
            &[Any],
            get_first_type,
            compute_positive_remainder,
        ),
    ]
}

fn get_numeric_type(data_type: &DataType) -> Result<DataType> {
    match data_type {
        Dictionary(_, values) => get_numeric_type(values),
        _ if data_type.is_numeric() => Ok(data_type.clone()),
        _ if data_type.is_string() || data_type.is_null() => Ok(Float64),
        _ => plan_err!("arithmetic takes numbers, but an operand has type {data_type}"),
    }
}

fn find_numeric_type([left, right]: &[Argument; 2]) -> Result<DataType> {
    let (left, right) = match (&left.data_type, &right.data_type) {
        (Null, other) | (other, Null) => (other, other),
        types => types,
    };
    Ok(merge_numbers(
        &get_numeric_type(left)?,
        &get_numeric_type(right)?,
    ))
}

fn convert_operands([left, right]: [Argument; 2], target: &DataType) -> Result<[Expr; 2]> {
    Ok([left.convert(target)?, right.convert(target)?])
}

fn build_arithmetic(operator: Operator, operands: [Argument; 2]) -> Result<Expr> {
    if operands
        .iter()
        .any(|operand| operand.data_type.is_temporal())
    {
        return temporal::build_arithmetic(operator, operands);
    }
    let target = match find_numeric_type(&operands)? {
        Decimal128(..) => return decimal::build_arithmetic(operator, operands),
        _ if operator == Operator::Divide => Float64,
        other => other,
    };
    let has_safe_divisor = operands[1]
        .get_integer_constant()
        .is_some_and(|divisor| divisor > 0);
    let [left, right] = convert_operands(operands, &target)?;
    match operator {
        Operator::Divide if !has_safe_divisor => call_function("$quotient", [left, right]),
        Operator::Modulo if !has_safe_divisor => call_function("$remainder", [left, right]),
        _ => Ok(binary_expr(left, operator, right)),
    }
}

fn build_bitwise(operator: Operator, arguments: Vec<Argument>) -> Result<Expr> {
    let operands: [Argument; 2] = take_function_args("a bitwise operator", arguments)?;
    let target = match find_numeric_type(&operands)? {
        _ if operands.iter().all(|operand| operand.data_type.is_null()) => Int32,
        integer if integer.is_integer() => integer,
        _ => {
            let [left, right] = operands.map(|operand| operand.data_type);
            return plan_err!(
                "a bitwise operator takes integers, but the operands have types {left} and {right}"
            );
        }
    };
    let [left, right] = convert_operands(operands, &target)?;
    Ok(binary_expr(left, operator, right))
}

fn build_negative(arguments: Vec<Argument>) -> Result<Expr> {
    let data_type = arguments[0].data_type.clone();
    let value = build_signed(arguments)?;
    Ok(match data_type {
        // DataFusion does not negate a duration.
        Duration(_) => Expr::Literal(ScalarValue::new_zero(&data_type)?, None) - value,
        _ => -value,
    })
}

/// The cast keeps the result from being a literal, whose precision would differ.
fn build_signed(arguments: Vec<Argument>) -> Result<Expr> {
    let [Argument { expr, data_type }] = take_function_args("a sign", arguments)?;
    let target = match data_type {
        Duration(_) | Interval(_) => return Ok(expr),
        UInt64 => Int64,
        _ => get_numeric_type(&data_type)?,
    };
    Ok(cast(convert_expr(expr, &data_type, &target)?, target))
}

fn compute_positive_remainder(call: &Call) -> Result<ArrayRef> {
    let target = &call.return_type;
    match Digits::from_type(target) {
        None => call.map_rows(|(left, right): (f64, f64)| {
            Ok((right != 0.0).then(|| (left % right + right) % right))
        }),
        Some(_) if target.is_integer() => call.map_rows(|(left, right): (i64, i64)| {
            Ok((right != 0).then(|| {
                wrap_integer(left.wrapping_rem(right).wrapping_add(right), target)
                    .wrapping_rem(right)
            }))
        }),
        Some(_) => {
            let is_in_range = create_range_filter(target);
            call.map_rows(|(left, right): (i128, i128)| {
                let shifted = left
                    .checked_rem(right)
                    .and_then(|remainder| remainder.checked_add(right));
                Ok(shifted.map(|shifted| shifted % right).filter(is_in_range))
            })
        }
    }
}
