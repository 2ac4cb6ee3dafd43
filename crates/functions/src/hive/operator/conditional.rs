//! Expressions that choose one of their operands. A number beside text becomes text.

use arrow::array::NullArray;
use arrow::datatypes::DataType;
use datafusion_common::{Result, exec_err, plan_err};
use datafusion_expr::{Case, Expr, ScalarUDF};
use datafusion_functions::core::expr_fn::coalesce;

use super::comparison::align_operands;
use crate::call::Nullable;
use crate::definition::define;
use crate::expression::Argument;
use crate::hive::convert_to_common_type;

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    let build_coalesce = |arguments| convert_to_common_type(arguments).map(coalesce);
    vec![
        define(
            "$case(condition, result, otherwise, ...)",
            "Implements CASE WHEN.",
        )
        .with_builder(|arguments| build_case(None, arguments)),
        define(
            "$switch(value, candidate, result, otherwise, ...)",
            "Implements CASE with an operand.",
        )
        .with_builder(|mut arguments| build_case(Some(arguments.remove(0)), arguments)),
        define(
            "if(condition, then, otherwise)",
            "Returns then if condition is true, and else otherwise.",
        )
        .with_builder(|arguments| build_case(None, arguments)),
        define(
            "coalesce(value, ...)",
            "Returns the first value that is not NULL.",
        )
        .with_builder(build_coalesce),
        define(
            "nvl(value, default)",
            "Returns default if value is NULL, and else value.",
        )
        .with_builder(build_coalesce),
        define("isnotnull(value)", "Returns whether value is not NULL.")
            .with_expression(|[value]| value.is_not_null()),
        define("isnull(value)", "Returns whether value is NULL.")
            .with_expression(|[value]| value.is_null()),
        define(
            "assert_true(condition)",
            "Fails unless condition is true, and returns NULL.",
        )
        .into_volatile()
        .with_converted_rows([DataType::Boolean], DataType::Null, |call| {
            match call
                .read_rows()?
                .flatten()
                .all(|Nullable(condition)| condition == Some(true))
            {
                true => Ok(std::sync::Arc::new(NullArray::new(call.row_count))),
                false => exec_err!("assertion failed"),
            }
        }),
    ]
}

/// `arguments` are pairs of a test and a result, and then the default result.
fn build_case(operand: Option<Argument>, mut arguments: Vec<Argument>) -> Result<Expr> {
    let otherwise = arguments.pop();
    let (mut tests, mut results) = (Vec::new(), Vec::new());
    for (index, argument) in arguments.into_iter().enumerate() {
        if index % 2 == 0 {
            &mut tests
        } else {
            &mut results
        }
        .push(argument);
    }
    results.extend(otherwise);
    let mut results = convert_to_common_type(results)?;
    let otherwise = results.pop();
    let (operand, tests) = match operand {
        Some(operand) => {
            tests.insert(0, operand);
            let mut tests = align_operands(tests)?;
            (Some(tests.remove(0)), tests)
        }
        None => (
            None,
            tests.into_iter().map(to_condition).collect::<Result<_>>()?,
        ),
    };
    let branches = tests
        .into_iter()
        .map(Box::new)
        .zip(results.into_iter().map(Box::new));
    Ok(Expr::Case(Case::new(
        operand.map(Box::new),
        branches.collect(),
        otherwise.map(Box::new),
    )))
}

fn to_condition(argument: Argument) -> Result<Expr> {
    match argument.data_type {
        DataType::Boolean | DataType::Null => argument.convert(&DataType::Boolean),
        other => plan_err!("a condition must be a boolean, but has type {other}"),
    }
}
