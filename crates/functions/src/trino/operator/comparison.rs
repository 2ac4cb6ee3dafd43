//! Comparisons, `BETWEEN` and `IN`. Operands must have a common type.
//!
//! They stay DataFusion's operators wherever those give the same answer, so that filters prune files
//! and equalities drive hash joins.

use arrow::datatypes::DataType;
use datafusion_common::utils::take_function_args;
use datafusion_common::{Result, ScalarValue, plan_err};
use datafusion_expr::{Expr, Operator, ScalarUDF, binary_expr, cast, lit};
use datafusion_functions::math::expr_fn::isnan;
use datafusion_functions::string::expr_fn::rtrim;

use super::nested::compare_values;
use crate::common::time_zone::Zone;
use crate::definition::define;
use crate::expression::Argument;
use crate::trino::TrinoType::{self, *};
use crate::trino::cast::infer_type;
use crate::trino::signature::{ANY, Returns, call_function};

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    let operators = [
        (
            "$=(left, right)",
            Some("$compare=(left, right)"),
            Operator::Eq,
        ),
        (
            "$!=(left, right)",
            Some("$compare!=(left, right)"),
            Operator::NotEq,
        ),
        (
            "$<(left, right)",
            Some("$compare<(left, right)"),
            Operator::Lt,
        ),
        (
            "$<=(left, right)",
            Some("$compare<=(left, right)"),
            Operator::LtEq,
        ),
        (
            "$>(left, right)",
            Some("$compare>(left, right)"),
            Operator::Gt,
        ),
        (
            "$>=(left, right)",
            Some("$compare>=(left, right)"),
            Operator::GtEq,
        ),
        ("$is_distinct(left, right)", None, Operator::IsDistinctFrom),
        (
            "$is_not_distinct(left, right)",
            None,
            Operator::IsNotDistinctFrom,
        ),
    ];
    let mut functions = vec![
        define("$between(value, low, high)", "Applies BETWEEN.").with_builder(build_between),
        define("$in(value, candidate, ...)", "Applies IN to a list.").with_builder(build_in_list),
    ];
    for (syntax, kernel_syntax, operator) in operators {
        let definition = define(syntax, "Applies a comparison operator.");
        functions
            .push(definition.with_builder(move |arguments| build_comparison(operator, arguments)));
        functions.extend(kernel_syntax.map(|syntax| {
            define(
                syntax,
                "Compares floats by IEEE 754, and nested values in three-valued logic.",
            )
            .with_trino_kernel([ANY], Returns::Type(Boolean), move |call| {
                compare_values(call, operator)
            })
        }));
    }
    functions
}

/// Converts `arguments` to the type in which they are compared, and returns that too.
pub(super) fn prepare_operands(
    subject: &str,
    arguments: Vec<Argument>,
) -> Result<(Vec<Expr>, TrinoType)> {
    let common = TrinoType::find_common_type(
        subject,
        arguments.iter().map(|argument| &argument.data_type),
    )?;
    let is_char = |argument: &Argument| {
        matches!(infer_type(&argument.expr, &argument.data_type), Ok(Char(_)))
    };
    let ignores_padding = arguments.iter().any(is_char);
    // Zoned timestamps are compared as instants, in a column's own type if it has enough digits.
    let column_type =
        arguments
            .iter()
            .find_map(|argument| match (&argument.expr, &argument.data_type) {
                (Expr::Column(_), DataType::Timestamp(_, zone)) => {
                    Some(zone.as_deref().and_then(Zone::parse))
                }
                _ => None,
            });
    let convert = |Argument { expr, data_type }| match &common {
        Unknown => Boolean.coerce(expr, &data_type),
        Varchar(_) if ignores_padding => Ok(rtrim(vec![expr])),
        Varchar(_) if data_type.is_string() => Ok(expr),
        Varbinary if !data_type.is_null() => Ok(expr),
        TimestampTz(precision, _) => {
            match (column_type.flatten(), TrinoType::from_arrow(&data_type)?) {
                (Some(zone), _) => TimestampTz(*precision, Some(zone)).coerce(expr, &data_type),
                (None, TimestampTz(..)) => {
                    let instant =
                        TimestampTz(*precision, Some(Zone::UTC)).coerce(expr, &data_type)?;
                    Ok(cast(instant, Timestamp(*precision).to_arrow()))
                }
                (None, _) => Timestamp(*precision).coerce(expr, &data_type),
            }
        }
        _ => common.to_instant_type().coerce(expr, &data_type),
    };
    Ok((
        arguments.into_iter().map(convert).collect::<Result<_>>()?,
        common,
    ))
}

fn build_comparison(operator: Operator, arguments: Vec<Argument>) -> Result<Expr> {
    let (operands, common) = prepare_operands(&format!("the operator {operator}"), arguments)?;
    let [left, right] = take_function_args(&operator.to_string(), operands)?;
    compare(left, operator, right, &common)
}

/// Returns whether `operand` is a floating-point constant other than NaN.
fn is_number(operand: &Expr) -> bool {
    match operand {
        Expr::Literal(ScalarValue::Float64(Some(number)), _) => !number.is_nan(),
        Expr::Literal(ScalarValue::Float32(Some(number)), _) => !number.is_nan(),
        _ => false,
    }
}

/// Compares operands that [`prepare_operands`] returned.
pub(super) fn compare(
    left: Expr,
    operator: Operator,
    right: Expr,
    common: &TrinoType,
) -> Result<Expr> {
    use Operator::{Eq, IsDistinctFrom, IsNotDistinctFrom, NotEq};
    let is_simple = |operand: &Expr| match operand {
        Expr::Cast(widening) => matches!(*widening.expr, Expr::Column(_)),
        _ => matches!(operand, Expr::Column(_) | Expr::OuterReferenceColumn(..)),
    };
    // Arrow orders NaN like a number, so a condition excludes it.
    let guard = match (operator, common) {
        (IsDistinctFrom | IsNotDistinctFrom, _) => None,
        (Eq | NotEq, Real | Double) if is_number(&left) || is_number(&right) => None,
        (_, Real | Double) if is_simple(&left) && is_number(&right) => Some(!isnan(left.clone())),
        (_, Real | Double) if is_number(&left) && is_simple(&right) => Some(!isnan(right.clone())),
        (Eq, Real | Double) if is_simple(&left) && is_simple(&right) => {
            Some((!isnan(left.clone())).or(right.clone().is_null()))
        }
        (_, Map(..) | Json) if !matches!(operator, Eq | NotEq) => {
            return plan_err!("Cannot apply operator: {common} {operator} {common}");
        }
        _ if common.is_floating() || common.is_nested() => {
            return call_function(&format!("$compare{operator}"), vec![left, right]);
        }
        _ => None,
    };
    Ok(guard
        .into_iter()
        .fold(binary_expr(left, operator, right), Expr::and))
}

fn build_between(arguments: Vec<Argument>) -> Result<Expr> {
    let (operands, common) = prepare_operands("BETWEEN", arguments)?;
    let [value, low, high] = take_function_args("BETWEEN", operands)?;
    if !common.is_floating() && !common.is_nested() {
        return Ok(value.between(low, high));
    }
    Ok(
        compare(value.clone(), Operator::GtEq, low, &common)?.and(compare(
            value,
            Operator::LtEq,
            high,
            &common,
        )?),
    )
}

fn build_in_list(arguments: Vec<Argument>) -> Result<Expr> {
    let (mut candidates, common) = prepare_operands("IN", arguments)?;
    let value = candidates.remove(0);
    // DataFusion's list has NaN equal to NaN.
    let may_have_nan = common.is_floating() && !candidates.iter().all(is_number);
    if !may_have_nan && !common.to_arrow().is_nested() || matches!(common, TimestampTz(..)) {
        return Ok(value.in_list(candidates, false));
    }
    let equalities = candidates
        .into_iter()
        .map(|candidate| compare(value.clone(), Operator::Eq, candidate, &common));
    let equalities = equalities.collect::<Result<Vec<_>>>()?;
    Ok(itertools::Itertools::tree_reduce(equalities.into_iter(), Expr::or).unwrap_or(lit(false)))
}
