//! Intervals, which count months or milliseconds, and durations as text.

use std::fmt::Write;

use datafusion_common::{Result, ScalarValue, exec_datafusion_err, exec_err};
use datafusion_expr::ScalarUDF;

use crate::call::Call;
use crate::common::time_zone::push_number;
use crate::definition::define;
use crate::trino::TrinoType;
use crate::trino::operator::decimal::parse_decimal;
use crate::trino::signature::{Accepts, NUMBER, Returns, TEXT};
use crate::trino::time_values::{Ticks, create_range_error};

pub(super) const INTERVAL: Accepts =
    Accepts(TrinoType::is_interval, TrinoType::IntervalDayToSecond);
const DAY_TO_SECOND: Accepts = Accepts(
    |found| *found == TrinoType::IntervalDayToSecond,
    TrinoType::IntervalDayToSecond,
);

/// Each field of an interval, with its length and the separator that follows it in a literal.
pub(super) const YEAR_TO_MONTH_FIELDS: &[(&str, i64, char)] =
    &[("year", 12, '-'), ("month", 1, '-')];
pub(super) const DAY_TO_SECOND_FIELDS: &[(&str, i64, char)] = &[
    ("day", 86_400_000, ' '),
    ("hour", 3_600_000, ':'),
    ("minute", 60_000, ':'),
    ("second", 1_000, ':'),
];

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    let combine = |syntax, operation: fn(i64, i64) -> Option<i64>| {
        define(syntax, "Adds or subtracts intervals.").with_trino_kernel(
            [INTERVAL],
            Returns::Argument(0),
            move |call| {
                call.map_rows(|(Ticks(left), Ticks(right)): (Ticks, Ticks)| {
                    operation(left, right)
                        .map(Ticks)
                        .ok_or_else(create_range_error)
                })
            },
        )
    };
    let scale = |syntax, operation: fn(f64, f64) -> f64| {
        define(syntax, "Multiplies or divides an interval.").with_trino_kernel(
            [INTERVAL, NUMBER],
            Returns::Argument(0),
            move |call| scale_intervals(call, operation),
        )
    };
    vec![
        combine("$interval+(left, right)", i64::checked_add),
        combine("$interval-(left, right)", i64::checked_sub),
        scale("$interval*(interval, factor)", |count, factor| {
            count * factor
        }),
        scale("$interval/(interval, divisor)", |count, divisor| {
            count / divisor
        }),
        define(
            "human_readable_seconds(seconds)",
            "Returns a duration as weeks, days, hours, minutes and seconds.",
        )
        .with_trino_kernel([NUMBER], Returns::Type(TrinoType::VARCHAR), |call| {
            call.write_text(push_readable_seconds)
        }),
        define(
            "parse_duration(text)",
            "Parses a duration such as 1.5h. The units are ns, us, ms, s, m, h and d.",
        )
        .with_trino_kernel(
            [TEXT],
            Returns::Type(TrinoType::IntervalDayToSecond),
            |call| {
                call.map_rows(|text: &str| {
                    parse_duration(text)
                        .ok_or_else(|| exec_datafusion_err!("'{text}' is not a valid duration"))
                })
            },
        ),
        define(
            "to_milliseconds(interval)",
            "Returns a day-to-second interval in milliseconds.",
        )
        .with_trino_kernel([DAY_TO_SECOND], Returns::Type(TrinoType::BigInt), |call| {
            call.map_rows(|Ticks(count)| Ok(count))
        }),
    ]
}

fn scale_intervals(call: &Call, operation: fn(f64, f64) -> f64) -> Result<arrow::array::ArrayRef> {
    call.map_rows(|(Ticks(count), operand): (Ticks, f64)| {
        let result =
            Some(operation(count as f64, operand)).filter(|result| result.abs() < i64::MAX as f64);
        result
            .map(|result| Ticks(result as i64))
            .ok_or_else(create_range_error)
    })
}

/// Parses the text of an interval literal. It may omit trailing fields.
pub(in crate::trino) fn parse_interval(
    text: &str,
    first_field: &str,
    last_field: &str,
) -> Option<ScalarValue> {
    let is_months = matches!(first_field, "year" | "month");
    let fields = if is_months {
        YEAR_TO_MONTH_FIELDS
    } else {
        DAY_TO_SECOND_FIELDS
    };
    let find_field = |name| fields.iter().position(|field| field.0 == name);
    let mut rest = text.trim().strip_prefix(['-', '+']).unwrap_or(text.trim());
    let mut count = 0_i64;
    for &(name, length, separator) in
        fields.get(find_field(first_field)?..=find_field(last_field)?)?
    {
        let (number, after) = rest.split_once(separator).unwrap_or((rest, ""));
        let amount = match name {
            "second" => i64::try_from(parse_decimal(number, 12)? / 1_000_000_000).ok()?,
            _ => i64::try_from(number.parse::<u64>().ok()?)
                .ok()?
                .checked_mul(length)?,
        };
        (count, rest) = (count.checked_add(amount)?, after);
        if rest.is_empty() {
            count *= if text.trim().starts_with('-') { -1 } else { 1 };
            return Some(match is_months {
                true => ScalarValue::IntervalYearMonth(Some(count.try_into().ok()?)),
                false => ScalarValue::DurationMillisecond(Some(count)),
            });
        }
    }
    None
}

pub(in crate::trino) fn push_interval(text: &mut String, count: i64, interval_type: &TrinoType) {
    text.extend((count < 0).then_some('-'));
    if *interval_type == TrinoType::IntervalYearToMonth {
        let _ = write!(text, "{}-{}", count.abs() / 12, count.abs() % 12);
        return;
    }
    let mut rest = count;
    for &(name, length, separator) in DAY_TO_SECOND_FIELDS {
        push_number(
            text,
            (rest / length).abs(),
            if name == "day" { 1 } else { 2 },
        );
        text.push(if name == "second" { '.' } else { separator });
        rest %= length;
    }
    push_number(text, rest.abs(), 3);
}

fn parse_duration(text: &str) -> Option<Ticks> {
    let (number, unit) = text.trim().split_at(
        text.trim()
            .find(|next: char| !next.is_ascii_digit() && next != '.')?,
    );
    let unit_millis = match unit.trim_start() {
        "ns" => 1e-6,
        "us" => 1e-3,
        "ms" => 1.0,
        "s" => 1e3,
        "m" => 6e4,
        "h" => 3.6e6,
        "d" => 8.64e7,
        _ => return None,
    };
    let millis = (number.parse::<f64>().ok()? * unit_millis).round();
    (millis < i64::MAX as f64).then_some(Ticks(millis as i64))
}

fn push_readable_seconds(seconds: f64, text: &mut String) -> Result<()> {
    if !seconds.is_finite() {
        return exec_err!("Invalid argument found: {seconds}");
    }
    let mut rest = seconds.abs().round() as u64;
    for (name, length) in [
        ("week", 604_800),
        ("day", 86_400),
        ("hour", 3_600),
        ("minute", 60),
        ("second", 1),
    ] {
        let count = rest / length;
        rest %= length;
        if count > 0 || length == 1 && text.is_empty() {
            let separator = if text.is_empty() { "" } else { ", " };
            let _ = write!(
                text,
                "{separator}{count} {name}{}",
                if count == 1 { "" } else { "s" }
            );
        }
    }
    Ok(())
}
