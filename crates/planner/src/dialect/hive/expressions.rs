//! Rewrites HiveQL's expressions as calls of Hive's functions.

use datafusion_common::Result;
use sqlparser::ast::{
    BinaryOperator, CastKind, CeilFloorKind, CharacterLength, DataType, DateTimeField,
    DuplicateTreatment, ExactNumberInfo, Expr, Function, FunctionArg, FunctionArgExpr,
    FunctionArguments, Ident, Interval, NullTreatment, TimezoneInfo, UnaryOperator, Value,
};

use super::operators::LITERAL_OPERATOR;
use crate::error::{invalid, unsupported};
use crate::syntax::builders::create_binary;
use crate::syntax::calls::{create_call, get_function_name, take_expr};

const MAX_CHAR_LENGTH: u64 = 255;
const MAX_VARCHAR_LENGTH: u64 = 65_535;

/// Rewrites `expr`, whose operands are rewritten already.
pub(super) fn rewrite_expr(expr: &mut Expr) -> Result<()> {
    let name = get_function_name(expr).unwrap_or_default();
    let (mut rewritten, is_negated) = match take_expr(expr) {
        Expr::Function(function) => (rewrite_function(&name, function)?, false),
        Expr::Cast {
            kind: CastKind::Cast | CastKind::TryCast,
            expr,
            data_type,
            array: false,
            format: None,
        } => (create_cast(*expr, data_type)?, false),
        Expr::InList {
            expr,
            list,
            negated,
        } if !list.iter().any(is_parameter) => (
            create_call("$in", [*expr].into_iter().chain(list).map(convert_tuple)),
            negated,
        ),
        Expr::Between {
            expr,
            negated,
            low,
            high,
        } if !is_parameter(&low) && !is_parameter(&high) => {
            (create_call("$between", [*expr, *low, *high]), negated)
        }
        Expr::Like {
            negated,
            any: false,
            expr,
            pattern,
            escape_char: None,
        } if !is_parameter(&pattern) => (create_call("$like", [*expr, *pattern]), negated),
        Expr::RLike {
            negated,
            expr,
            pattern,
            regexp: _,
        } => (create_call("rlike", [*expr, *pattern]), negated),
        Expr::IsDistinctFrom(left, right) => (create_call("$<=>", [*left, *right]), true),
        Expr::IsNotDistinctFrom(left, right) => (create_call("$<=>", [*left, *right]), false),
        other => (rewrite_operator(other)?, false),
    };
    list_operands(&mut rewritten)
        .into_iter()
        .for_each(type_literal);
    // Whether a plain number is a value or a position is up to its parent.
    if get_number(&rewritten).is_some_and(|text| text.ends_with(char::is_alphabetic)) {
        type_literal(&mut rewritten);
    }
    *expr = match is_negated {
        true => Expr::UnaryOp {
            op: UnaryOperator::Not,
            expr: Box::new(rewritten),
        },
        false => rewritten,
    };
    Ok(())
}

fn is_parameter(expr: &Expr) -> bool {
    matches!(expr, Expr::Value(literal) if matches!(literal.value, Value::Placeholder(_)))
}

fn convert_tuple(expr: Expr) -> Expr {
    match expr {
        Expr::Tuple(mut fields) => {
            fields.iter_mut().for_each(type_literal);
            create_call("struct", fields)
        }
        other => other,
    }
}

fn create_text(text: impl Into<String>) -> Expr {
    Expr::value(Value::SingleQuotedString(text.into()))
}

/// Returns the text of a numeric literal, with its sign.
pub(super) fn get_number(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Value(literal) if let Value::Number(digits, is_long) = &literal.value => {
            Some(format!("{digits}{}", if *is_long { "L" } else { "" }))
        }
        Expr::UnaryOp {
            op: UnaryOperator::Minus,
            expr,
        } if matches!(**expr, Expr::Value(_)) => Some(format!("-{}", get_number(expr)?)),
        _ => None,
    }
}

/// Gives a numeric literal its type in Hive.
pub(super) fn type_literal(expr: &mut Expr) {
    if let Some(text) = get_number(expr) {
        *expr = create_binary(
            create_text(text),
            &BinaryOperator::Custom(LITERAL_OPERATOR.into()),
            Expr::value(Value::Null),
        );
    }
}

fn list_arguments(function: &mut Function) -> Vec<&mut Expr> {
    let FunctionArguments::List(list) = &mut function.args else {
        return Vec::new();
    };
    let arguments = list.args.iter_mut().filter_map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
        _ => None,
    });
    arguments.collect()
}

fn list_operands(expr: &mut Expr) -> Vec<&mut Expr> {
    match expr {
        Expr::Function(function) => list_arguments(function),
        Expr::BinaryOp { left, op: _, right } => vec![left, right],
        Expr::Nested(operand) | Expr::InSubquery { expr: operand, .. } => vec![operand],
        _ => Vec::new(),
    }
}

fn rewrite_operator(expr: Expr) -> Result<Expr> {
    Ok(match expr {
        literal if get_number(&literal).is_some() => literal,
        Expr::UnaryOp {
            op: UnaryOperator::Minus,
            expr,
        } => create_call("negative", [*expr]),
        Expr::UnaryOp {
            op: UnaryOperator::Plus,
            expr,
        } => create_call("positive", [*expr]),
        Expr::UnaryOp {
            op: UnaryOperator::BitwiseNot,
            expr,
        } => create_call("$~", [*expr]),
        Expr::Case {
            operand,
            conditions,
            else_result,
            case_token: _,
            end_token: _,
        } => {
            let name = if operand.is_some() {
                "$switch"
            } else {
                "$case"
            };
            let branches = conditions
                .into_iter()
                .flat_map(|branch| [branch.condition, branch.result]);
            let otherwise = else_result.map_or(Expr::value(Value::Null), |result| *result);
            create_call(
                name,
                operand
                    .map(|operand| *operand)
                    .into_iter()
                    .chain(branches)
                    .chain([otherwise]),
            )
        }
        Expr::Substring {
            expr,
            substring_from: Some(start),
            substring_for,
            special: _,
            shorthand: _,
        } => create_call(
            "substr",
            [*expr, *start]
                .into_iter()
                .chain(substring_for.map(|length| *length)),
        ),
        Expr::Floor {
            expr,
            field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime),
        } => create_call("floor", [*expr]),
        Expr::Ceil {
            expr,
            field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime),
        } => create_call("ceil", [*expr]),
        Expr::Floor {
            expr,
            field: CeilFloorKind::DateTimeField(unit),
        } => create_call(&format!("floor_{unit}").to_lowercase(), [*expr]),
        Expr::Extract {
            field,
            syntax: _,
            expr,
        } => match field.to_string().to_lowercase().as_str() {
            "week" => create_call("weekofyear", [*expr]),
            name @ ("year" | "quarter" | "month" | "day" | "dayofweek" | "hour" | "minute"
            | "second") => create_call(name, [*expr]),
            other => create_call("date_part", [create_text(other), *expr]),
        },
        Expr::Interval(interval) => rewrite_interval(interval)?,
        other => other,
    })
}

fn rewrite_interval(interval: Interval) -> Result<Expr> {
    use DateTimeField::{Day, Hour, Minute, Month, Second, Year};
    let (function, unit) = match (&interval.leading_field, &interval.last_field) {
        (Some(unit @ (Year | Month)), None) => ("$year_month", unit.to_string()),
        (Some(unit @ (Day | Hour | Minute | Second)), None) => ("$day_time", unit.to_string()),
        (Some(Year), Some(Month)) => ("$year_month", "YEAR TO MONTH".into()),
        (Some(Day), Some(Second)) => ("$day_time", "DAY TO SECOND".into()),
        (Some(first), Some(last)) => {
            return unsupported(format!(
                "INTERVAL {first} TO {last} is not supported; YEAR TO MONTH and DAY TO SECOND are"
            ));
        }
        _ => return Ok(Expr::Interval(interval)),
    };
    Ok(create_call(function, [*interval.value, create_text(unit)]))
}

fn create_cast(value: Expr, data_type: DataType) -> Result<Expr> {
    let create_truncation = |function, length: &CharacterLength, max_length| match length {
        CharacterLength::IntegerLength { length, unit: None }
            if (1..=max_length).contains(length) =>
        {
            Ok(create_call(
                function,
                [
                    value.clone(),
                    Expr::value(Value::Number(format!("{length}L"), false)),
                ],
            ))
        }
        _ => invalid(format!(
            "the length of {data_type} must be between 1 and {max_length}"
        )),
    };
    let data_type = match &data_type {
        DataType::Char(Some(length)) | DataType::Character(Some(length)) => {
            return create_truncation("$char", length, MAX_CHAR_LENGTH);
        }
        DataType::Varchar(Some(length)) => {
            return create_truncation("$varchar", length, MAX_VARCHAR_LENGTH);
        }
        DataType::Decimal(ExactNumberInfo::None)
        | DataType::Numeric(ExactNumberInfo::None)
        | DataType::Dec(ExactNumberInfo::None) => {
            DataType::Decimal(ExactNumberInfo::PrecisionAndScale(10, 0))
        }
        _ => data_type,
    };
    let target = Expr::Cast {
        kind: CastKind::Cast,
        expr: Box::new(Expr::value(Value::Null)),
        data_type,
        array: false,
        format: None,
    };
    Ok(create_call("$cast", [value, target]))
}

fn rewrite_function(name: &str, mut function: Function) -> Result<Expr> {
    let is_distinct = matches!(&function.args, FunctionArguments::List(list) if list.duplicate_treatment == Some(DuplicateTreatment::Distinct));
    let mut arguments = list_arguments(&mut function);
    let cast_argument =
        |argument: &mut Expr, data_type| create_cast(take_expr(argument), data_type);
    let timestamp = DataType::Timestamp(None, TimezoneInfo::None);
    match (name, &mut arguments[..]) {
        ("reflect" | "reflect2" | "java_method", _) => {
            return unsupported(format!(
                "the function {name} calls Java code, which is not supported"
            ));
        }
        ("current_timestamp", []) => return create_cast(create_call("now", []), timestamp),
        ("map", _) => function.name = Ident::new("$map").into(),
        // Beside other columns, which only DataFusion allows.
        ("explode", _) => function.name = Ident::new("unnest").into(),
        // Each type is also the name of a function that casts to it.
        ("boolean", [value]) => return cast_argument(value, DataType::Boolean),
        ("tinyint", [value]) => return cast_argument(value, DataType::TinyInt(None)),
        ("smallint", [value]) => return cast_argument(value, DataType::SmallInt(None)),
        ("int", [value]) => return cast_argument(value, DataType::Int(None)),
        ("bigint", [value]) => return cast_argument(value, DataType::BigInt(None)),
        ("float", [value]) => return cast_argument(value, DataType::Real),
        ("double", [value]) => return cast_argument(value, DataType::DoublePrecision),
        ("decimal", [value]) => {
            return cast_argument(value, DataType::Decimal(ExactNumberInfo::None));
        }
        ("string", [value]) => return cast_argument(value, DataType::String(None)),
        ("binary", [value]) => return cast_argument(value, DataType::Binary(None)),
        ("date", [value]) => return cast_argument(value, DataType::Date),
        ("timestamp", [value]) => return cast_argument(value, timestamp),
        ("interval_year_month", [value]) => {
            let unit = create_text("YEAR TO MONTH");
            return Ok(create_call("$year_month", [take_expr(value), unit]));
        }
        ("interval_day_time", [value]) => {
            let unit = create_text("DAY TO SECOND");
            return Ok(create_call("$day_time", [take_expr(value), unit]));
        }
        ("first_value" | "last_value", [value, flag]) => {
            let (value, ignores_nulls) = match &**flag {
                Expr::Value(literal) if let Value::Boolean(flag) = literal.value => {
                    (take_expr(value), flag)
                }
                _ => {
                    return invalid(format!(
                        "the second argument of {name} must be true or false"
                    ));
                }
            };
            set_argument(&mut function, value);
            function.null_treatment = ignores_nulls.then_some(NullTreatment::IgnoreNulls);
        }
        ("regr_r2", [_, _]) => return Ok(create_determination(function)),
        // A row with any NULL does not count.
        ("count", [_, _, ..]) if is_distinct => {
            let values: Vec<_> = arguments.into_iter().map(take_expr).collect();
            let nulls = values.iter().flat_map(|value| {
                [
                    Expr::IsNull(Box::new(value.clone())),
                    Expr::value(Value::Null),
                ]
            });
            let row = create_call(
                "$case",
                nulls.chain([create_call("struct", values.clone())]),
            );
            set_argument(&mut function, row);
        }
        _ => {}
    }
    Ok(Expr::Function(function))
}

/// `regr_r2` is 1 where only x varies. DataFusion's is NULL there.
fn create_determination(function: Function) -> Expr {
    let create_number = |text: &str| Expr::value(Value::Number(text.into(), false));
    let compare_to_zero = |name: &str, operator| {
        let sum_of_squares = Function {
            name: Ident::new(name).into(),
            ..function.clone()
        };
        create_binary(Expr::Function(sum_of_squares), operator, create_number("0"))
    };
    let is_horizontal = create_binary(
        compare_to_zero("regr_sxx", &BinaryOperator::Gt),
        &BinaryOperator::And,
        compare_to_zero("regr_syy", &BinaryOperator::Eq),
    );
    create_call(
        "$case",
        [is_horizontal, create_number("1"), Expr::Function(function)],
    )
}

fn set_argument(function: &mut Function, argument: Expr) {
    if let FunctionArguments::List(list) = &mut function.args {
        list.args = vec![FunctionArg::Unnamed(argument.into())];
    }
}
