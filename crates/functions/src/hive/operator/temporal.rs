//! Intervals, and arithmetic on dates and timestamps.

use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::IntervalUnit;
use datafusion_common::{Result, exec_datafusion_err, plan_err};
use datafusion_expr::{Expr, Operator, ScalarUDF, binary_expr};

use crate::definition::define;
use crate::expression::Argument;
use crate::hive::cast::text::{SECONDS_PER_DAY, parse_decimal, take_time};
use crate::hive::types::{DAY_TIME, TIMESTAMP, YEAR_MONTH, is_date_or_timestamp};

const MICROS_PER_SECOND: i64 = 1_000_000;

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    let create_error =
        |value: &str, unit: &str| exec_datafusion_err!("INTERVAL '{value:.200}' {unit} is invalid");
    vec![
        define(
            "$year_month(value, unit)",
            "Implements INTERVAL for years and months.",
        )
        .with_converted_rows([Utf8View], YEAR_MONTH, move |call| {
            call.map_rows(|(value, unit)| {
                parse_months(value, unit).ok_or_else(|| create_error(value, unit))
            })
        }),
        define(
            "$day_time(value, unit)",
            "Implements INTERVAL for days to seconds.",
        )
        .with_converted_rows([Utf8View], DAY_TIME, move |call| {
            call.map_rows(|(value, unit)| {
                parse_micros(value, unit).ok_or_else(|| create_error(value, unit))
            })
        }),
    ]
}

fn split_sign(text: &str) -> (i32, &str) {
    let text = text.trim_ascii();
    text.strip_prefix('-').map_or((1, text), |rest| (-1, rest))
}

fn parse_months(value: &str, unit: &str) -> Option<i32> {
    let (sign, value) = split_sign(value);
    let (years, months) = match unit {
        "YEAR" => (value, "0"),
        "MONTH" => ("0", value),
        _ => value
            .split_once('-')
            .filter(|(_, months)| months.parse().is_ok_and(|months: u8| months < 12))?,
    };
    years
        .parse::<i32>()
        .ok()?
        .checked_mul(12)?
        .checked_add(months.parse().ok()?)?
        .checked_mul(sign)
}

fn parse_micros(value: &str, unit: &str) -> Option<i64> {
    let (sign, value) = split_sign(value);
    let scale = |count: &str, seconds: i64| {
        count
            .parse::<i64>()
            .ok()?
            .checked_mul(seconds * MICROS_PER_SECOND)
    };
    let micros = match unit {
        "DAY" => scale(value, SECONDS_PER_DAY)?,
        "HOUR" => scale(value, 3600)?,
        "MINUTE" => scale(value, 60)?,
        "SECOND" => parse_decimal(value, 6)?.try_into().ok()?,
        _ => {
            let (days, mut time) = value.split_once(' ')?;
            let nanos = take_time(&mut time).filter(|_| time.is_empty())?;
            scale(days, SECONDS_PER_DAY)?.checked_add(nanos / 1000)?
        }
    };
    micros.checked_mul(sign.into())
}

/// A date stays one when months are added, and otherwise becomes a timestamp.
pub(super) fn build_arithmetic(operator: Operator, [left, right]: [Argument; 2]) -> Result<Expr> {
    let is_interval = |data_type: &DataType| matches!(data_type, Duration(_) | Interval(_));
    if operator == Operator::Plus
        && is_interval(&left.data_type)
        && is_date_or_timestamp(&right.data_type)
    {
        return build_arithmetic(operator, [right, left]);
    }
    let (left_type, right_type) = match (&left.data_type, &right.data_type) {
        _ if !matches!(operator, Operator::Plus | Operator::Minus) => None,
        (Date32, Duration(_)) => Some((TIMESTAMP, DAY_TIME)),
        (Timestamp(unit, zone), Duration(_)) => {
            Some((Timestamp(*unit, zone.clone()), Duration(*unit)))
        }
        (time, interval @ Interval(_)) if is_date_or_timestamp(time) => {
            Some((time.clone(), interval.clone()))
        }
        (Null, interval) if is_interval(interval) => Some((TIMESTAMP, interval.clone())),
        (Duration(_), Duration(_)) => Some((DAY_TIME, DAY_TIME)),
        (Interval(IntervalUnit::YearMonth), Interval(IntervalUnit::YearMonth)) => {
            Some((YEAR_MONTH, YEAR_MONTH))
        }
        (left, right) => {
            let is_time = |side: &DataType| is_date_or_timestamp(side) || side.is_null();
            (operator == Operator::Minus && is_time(left) && is_time(right))
                .then_some((TIMESTAMP, TIMESTAMP))
        }
    }
    .map_or_else(
        || {
            plan_err!(
                "cannot apply {operator} to {} and {}",
                left.data_type,
                right.data_type
            )
        },
        Ok,
    )?;
    Ok(binary_expr(
        left.convert(&left_type)?,
        operator,
        right.convert(&right_type)?,
    ))
}
