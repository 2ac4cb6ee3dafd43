//! Chooses the implementation of an arithmetic operator from the types of its operands.

use datafusion_common::utils::take_function_args;
use datafusion_common::{Result, ScalarValue, plan_err};
use datafusion_expr::{Expr, Operator, ScalarUDF, binary_expr, lit};

use crate::definition::define;
use crate::expression::Argument;
use crate::trino::TrinoType::{self, *};
use crate::trino::cast::unify_arguments;
use crate::trino::signature::{NUMBER, Returns, call_function};

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    let operators = [
        ("$+(left, right)", Operator::Plus),
        ("$-(left, right)", Operator::Minus),
        ("$*(left, right)", Operator::Multiply),
        ("$/(left, right)", Operator::Divide),
        ("$%(left, right)", Operator::Modulo),
    ];
    let operators = operators.map(|(syntax, operator)| {
        define(syntax, "Applies an arithmetic operator.")
            .with_builder(move |arguments| build_arithmetic(operator, arguments))
    });
    let others = [
        define("$negate(operand)", "Applies the unary minus operator.")
            .with_builder(build_negation),
        // x86 gives a NaN with the sign bit set, which Arrow would sort before every number.
        define(
            "$normalize_nan(number)",
            "Replaces each NaN with the positive one.",
        )
        .with_trino_kernel([NUMBER], Returns::Argument(0), |call| {
            call.map_rows(|number: f64| Ok(if number.is_nan() { f64::NAN } else { number }))
        }),
    ];
    operators.into_iter().chain(others).collect()
}

fn build_negation(arguments: Vec<Argument>) -> Result<Expr> {
    let [Argument { expr, data_type }] = take_function_args("-", arguments)?;
    match TrinoType::from_arrow(&data_type)? {
        Unknown => Ok(expr),
        found if found.is_interval() => call_function("$interval*", vec![expr, lit(-1)]),
        found if found.is_floating() => call_function("$normalize_nan", vec![-expr]),
        found if found.is_numeric() => Ok(-found.coerce(expr, &data_type)?),
        found => plan_err!("Cannot negate {found}"),
    }
}

fn build_arithmetic(operator: Operator, arguments: Vec<Argument>) -> Result<Expr> {
    use Operator::{Divide, Minus, Modulo, Multiply, Plus};
    let [left, right] = take_function_args(&operator.to_string(), arguments)?;
    let types = [
        TrinoType::from_arrow(&left.data_type)?,
        TrinoType::from_arrow(&right.data_type)?,
    ];
    let is_number = |found: &TrinoType| found.is_numeric() || *found == Unknown;
    let [left_type, right_type] = &types;
    let (name, operands) = match operator {
        _ if types.iter().all(is_number) => {
            if types.iter().any(|found| matches!(found, Decimal(..)))
                && !types.iter().any(TrinoType::is_floating)
            {
                let to_decimal = |operand: Argument, found: &TrinoType| {
                    let (precision, scale) = found.to_decimal().unwrap_or((1, 0));
                    Decimal(precision, scale).coerce(operand.expr, &operand.data_type)
                };
                let operands = vec![to_decimal(left, left_type)?, to_decimal(right, right_type)?];
                return call_function(&format!("$decimal{operator}"), operands);
            }
            let (operands, common) = unify_arguments("arithmetic", vec![left, right])?;
            let [left, right] = take_function_args("arithmetic", operands)?;
            let is_total = matches!(&right, Expr::Literal(ScalarValue::Float64(Some(divisor)), _) if divisor.is_normal());
            let result = binary_expr(left, operator, right);
            return match operator {
                _ if common == Unknown => Ok(lit(ScalarValue::Int32(None))),
                Divide | Modulo if common.is_floating() && !is_total => {
                    call_function("$normalize_nan", vec![result])
                }
                _ => Ok(result),
            };
        }
        _ if let [Unknown, known] | [known, Unknown] = &types
            && (known.is_datetime() || known.is_interval()) =>
        {
            return Ok(lit(ScalarValue::try_from(known.to_arrow())?));
        }
        Plus | Minus if left_type.is_datetime() && right_type.is_interval() => {
            ("$time", [left, right])
        }
        Plus if left_type.is_interval() && right_type.is_datetime() => ("$time", [right, left]),
        Plus | Minus if left_type.is_interval() && left_type == right_type => {
            ("$interval", [left, right])
        }
        Multiply | Divide if left_type.is_interval() && right_type.is_numeric() => {
            ("$interval", [left, right])
        }
        Multiply if left_type.is_numeric() && right_type.is_interval() => {
            ("$interval", [right, left])
        }
        Minus if left_type.is_datetime() && left_type.find_supertype(right_type).is_some() => {
            ("$elapsed", [left, right])
        }
        _ => return plan_err!("Cannot apply operator: {left_type} {operator} {right_type}"),
    };
    call_function(
        &format!("{name}{operator}"),
        operands.map(|operand| operand.expr).into(),
    )
}
