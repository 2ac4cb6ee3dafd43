//! The table functions whose rows are computed from their arguments.

use arrow::datatypes::DataType;
use datafusion_common::{Result, ScalarValue, plan_err};
use datafusion_expr::{Expr, ScalarUDF, lit};
use datafusion_functions_nested::expr_fn::make_array;

use super::collection::create_struct_expr;
use super::{call_function, convert_to_common_type};
use crate::definition::define;
use crate::expression::Argument;

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    let build_tuple = |kernel: &str, mut arguments: Vec<Argument>| {
        let source = arguments.remove(0).expr;
        let fields = arguments.into_iter().enumerate().map(|(index, key)| {
            Ok((
                format!("c{index}"),
                call_function(kernel, [source.clone(), key.expr])?,
            ))
        });
        Ok(make_array(vec![create_struct_expr(
            fields.collect::<Result<Vec<_>>>()?,
        )]))
    };
    vec![
        define(
            "$rows_of_json_tuple(json, key, ...)",
            "Implements json_tuple.",
        )
        .with_builder(move |arguments| build_tuple("$json_member", arguments)),
        define(
            "$rows_of_parse_url_tuple(url, part, ...)",
            "Implements parse_url_tuple.",
        )
        .with_builder(move |arguments| build_tuple("$url_part", arguments)),
        define("$rows_of_stack(row_count, value, ...)", "Implements stack.")
            .with_builder(build_stack),
    ]
}

/// Returns the rows of `json_tuple`, `parse_url_tuple` or `stack` as an array of structs, and `None`
/// for another `function`.
pub fn create_generator_rows(function: &str, arguments: &[Expr]) -> Option<Expr> {
    call_function(&format!("$rows_of_{function}"), arguments.iter().cloned()).ok()
}

/// Fills the rows from left to right, and the last ones with NULL.
fn build_stack(mut arguments: Vec<Argument>) -> Result<Expr> {
    const MAX_ROW_COUNT: i64 = 1 << 16;
    let Some(row_count @ 1..=MAX_ROW_COUNT) = arguments.remove(0).get_integer_constant() else {
        return plan_err!(
            "the first argument of stack must be an integer literal from 1 to {MAX_ROW_COUNT}"
        );
    };
    let row_count = row_count as usize;
    let mut columns: Vec<Vec<Argument>> = Vec::new();
    columns.resize_with(arguments.len().div_ceil(row_count), Vec::new);
    let column_count = columns.len();
    arguments.resize_with(column_count * row_count, || Argument {
        expr: lit(ScalarValue::Null),
        data_type: DataType::Null,
    });
    for (index, argument) in arguments.into_iter().enumerate() {
        columns[index % column_count].push(argument);
    }
    let columns = columns
        .into_iter()
        .map(convert_to_common_type)
        .collect::<Result<Vec<_>>>()?;
    let create_row = |row: usize| {
        create_struct_expr(
            columns
                .iter()
                .enumerate()
                .map(|(index, column)| (format!("col{index}"), column[row].clone())),
        )
    };
    Ok(make_array((0..row_count).map(create_row).collect()))
}
