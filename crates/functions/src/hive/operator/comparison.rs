//! Comparisons. Text is compared with a number as a double, and with a date as a date.

use arrow::datatypes::DataType::{self, *};
use datafusion_common::utils::take_function_args;
use datafusion_common::{Result, ScalarValue};
use datafusion_expr::{Expr, Operator, ScalarUDF, binary_expr, lit};
use datafusion_functions::core::expr_fn::nullif;

use crate::call::{Index, Variadic};
use crate::collection::Selection;
use crate::common::ordering::{ASCENDING, create_comparator};
use crate::definition::{Definition, define};
use crate::expression::Argument;
use crate::hive::literal::parse_decimal_literal;
use crate::hive::types::{find_common_type, find_comparison_type};
use crate::kernel::Parameter::Any;

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    let operators = [
        ("$=(left, right)", Operator::Eq),
        ("$<>(left, right)", Operator::NotEq),
        ("$<(left, right)", Operator::Lt),
        ("$<=(left, right)", Operator::LtEq),
        ("$>(left, right)", Operator::Gt),
        ("$>=(left, right)", Operator::GtEq),
        ("$<=>(left, right)", Operator::IsNotDistinctFrom),
    ];
    let mut functions = Vec::from(operators.map(|(syntax, operator)| {
        define(syntax, "Implements a comparison operator.").with_builder(move |arguments| {
            let [left, right] = take_function_args(syntax, align_operands(arguments)?)?;
            Ok(binary_expr(left, operator, right))
        })
    }));
    functions.extend([
        define("$between(value, low, high)", "Implements BETWEEN.").with_builder(|arguments| {
            let [value, low, high] = take_function_args("BETWEEN", align_operands(arguments)?)?;
            Ok(value.between(low, high))
        }),
        define("$in(value, candidate, ...)", "Implements IN.").with_builder(build_membership_test),
        define("$like(text, pattern)", "Implements LIKE.").with_builder(|arguments| {
            let [text, pattern] = take_function_args("LIKE", arguments)?;
            let pattern = match pattern.get_text_constant() {
                Some(constant) => lit(escape_backslashes(constant)),
                None => pattern.convert_to_text()?,
            };
            Ok(text.convert_to_text()?.like(pattern))
        }),
        define(
            "nullif(value, other)",
            "Returns NULL if value equals other, and else value.",
        )
        .with_builder(|arguments| {
            let target = find_common_type(arguments.iter().map(|argument| &argument.data_type))?;
            let [value, other] = take_function_args("nullif", arguments)?;
            if target == value.data_type && !target.is_string()
                || other.data_type.is_null()
                || value.data_type.is_string() && other.data_type.is_string()
            {
                let target = value.data_type.clone();
                return Ok(nullif(value.expr, other.convert(&target)?));
            }
            let (result, null) = (
                value.expr.clone(),
                ScalarValue::try_new_null(&value.data_type)?,
            );
            let [value, other] = take_function_args("nullif", align_operands(vec![value, other])?)?;
            datafusion_expr::when(value.eq(other), lit(null)).otherwise(result)
        }),
        create_extremum(
            define(
                "greatest(value, value, ...)",
                "Returns the largest value, or NULL if any is NULL.",
            ),
            true,
        ),
        create_extremum(
            define(
                "least(value, value, ...)",
                "Returns the smallest value, or NULL if any is NULL.",
            ),
            false,
        ),
    ]);
    functions
}

/// Text is compared as text with the candidates that are text, whatever the others are.
fn build_membership_test(mut arguments: Vec<Argument>) -> Result<Expr> {
    let build = |operands| -> Result<Expr> {
        let mut candidates = align_operands(operands)?;
        Ok(candidates.remove(0).in_list(candidates, false))
    };
    let is_text = |argument: &Argument| argument.data_type.is_string();
    let is_number = |argument: &Argument| argument.data_type.is_numeric();
    if !(is_text(&arguments[0]) && arguments[1..].iter().any(is_text))
        || !arguments.iter().any(is_number)
    {
        return build(arguments);
    }
    let mut numbers = vec![arguments[0].clone()];
    numbers.extend(arguments.extract_if(.., |argument| is_number(argument)));
    Ok(build(arguments)?.or(build(numbers)?))
}

/// In Hive, a backslash escapes only `%` and `_`. In Arrow, it escapes any character.
fn escape_backslashes(pattern: &str) -> String {
    let (mut escaped, mut characters) = (String::new(), pattern.chars().peekable());
    while let Some(character) = characters.next() {
        escaped.push(character);
        if character == '\\' {
            escaped.push(
                characters
                    .next_if(|next| matches!(next, '%' | '_'))
                    .unwrap_or('\\'),
            );
        }
    }
    escaped
}

/// Returns the type to which values of `types` must be converted before they are compared, or `None`
/// if they compare correctly as they are.
///
/// # Errors
/// If they cannot be compared.
pub fn find_comparison_target(types: &[DataType]) -> Result<Option<DataType>> {
    let are_all = |is_kind: fn(&DataType) -> bool| {
        types.iter().all(|found| found.is_null() || is_kind(found))
    };
    if are_all(DataType::is_string) || are_all(|found| matches!(found, Timestamp(..))) {
        return Ok(None);
    }
    find_comparison_type(types).map(Some)
}

pub(super) fn align_operands(mut operands: Vec<Argument>) -> Result<Vec<Expr>> {
    let column = operands
        .iter()
        .find(|operand| operand.expr.as_literal().is_none());
    if let Some(column_type) = column.map(|column| column.data_type.clone()) {
        for operand in &mut operands {
            if let Some(value) = operand
                .get_text_constant()
                .and_then(|text| interpret_constant(text, &column_type))
            {
                *operand = Argument {
                    data_type: value.data_type(),
                    expr: lit(value),
                };
            }
        }
    }
    let types: Vec<_> = operands
        .iter()
        .map(|operand| operand.data_type.clone())
        .collect();
    let target = find_comparison_target(&types)?;
    let convert = |operand: Argument| match &target {
        Some(target) => operand.convert(target),
        None => Ok(operand.expr),
    };
    operands.into_iter().map(convert).collect()
}

/// A string constant takes the type of the column beside it, if it is a value of that type.
fn interpret_constant(text: &str, column_type: &DataType) -> Option<ScalarValue> {
    match column_type {
        Boolean => Some(text.to_ascii_lowercase().parse::<bool>().ok()?.into()),
        Float32 => Some(
            text.parse::<f32>()
                .ok()
                .filter(|number| number.is_finite())?
                .into(),
        ),
        Decimal128(..) => parse_decimal_literal(text),
        _ if column_type.is_integer() => Some(text.parse::<i64>().ok()?.into()),
        _ => None,
    }
}

fn create_extremum(definition: Definition, is_greatest: bool) -> ScalarUDF {
    let resolve = |types: &mut [DataType]| match find_comparison_type(&*types)? {
        Decimal256(..) => find_common_type(&*types),
        other => Ok(other),
    };
    definition.with_generic_rows(&[Any], resolve, move |call| {
        let call = call.convert_arguments(std::slice::from_ref(&call.return_type))?;
        let arrays: Vec<_> = call.arguments.iter().map(AsRef::as_ref).collect();
        let values = arrow::compute::concat(&arrays)?;
        let (compare, indexes) = (
            create_comparator(&values, ASCENDING)?,
            Variadic::<Index>::new(&call.arguments)?,
        );
        let mut selection = Selection::default();
        for row in 0..call.row_count {
            let (mut offset, mut best) = (0, None);
            for (index, array) in indexes.read(row).zip(&arrays) {
                let Some(Index(index)) = index else {
                    best = None;
                    break;
                };
                if best.is_none_or(|best| compare(offset + index, best).is_gt() == is_greatest) {
                    best = Some(offset + index);
                }
                offset += array.len();
            }
            selection.append(best);
        }
        selection.take_from(&values)
    })
}
