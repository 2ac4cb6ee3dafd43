//! Functions that format and parse dates and times.

use arrow::array::ArrayRef;
use datafusion_common::utils::take_function_args;
use datafusion_common::{Result, exec_datafusion_err};
use datafusion_expr::{ScalarUDF, lit};

use super::iso::{parse_iso_timestamp, push_iso, take_iso_date};
use crate::call::Call;
use crate::common::time_pattern::TimePattern;
use crate::common::time_zone::{Zone, ZonedTime};
use crate::definition::define;
use crate::pattern_cache::PatternCache;
use crate::trino::TrinoType::{self, Date, Timestamp, TimestampTz};
use crate::trino::cast::infer_type;
use crate::trino::signature::{INTEGER, Returns, TEXT, TIMESTAMP, call_function};
use crate::trino::time_values::create_range_error;

static MYSQL_PATTERNS: PatternCache<TimePattern> = PatternCache::new(TimePattern::compile_mysql);
static JODA_PATTERNS: PatternCache<TimePattern> = PatternCache::new(TimePattern::compile_joda);

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    let varchar = || Returns::Type(TrinoType::VARCHAR);
    let parse_iso = |call: &Call| {
        call.map_rows(|text: &str| {
            parse_iso_timestamp(text).ok_or_else(|| create_format_error(text, "ISO 8601"))
        })
    };
    vec![
        define(
            "date_format(timestamp, format)",
            "Formats a timestamp with a MySQL pattern such as %Y-%m-%d.",
        )
        .with_trino_kernel([TIMESTAMP, TEXT], varchar(), |call| {
            format_times(call, &MYSQL_PATTERNS)
        }),
        define(
            "date_parse(text, format)",
            "Parses a timestamp with a MySQL pattern such as %Y-%m-%d.",
        )
        .with_trino_kernel([TEXT], Returns::Type(Timestamp(3)), |call| {
            parse_times(call, &MYSQL_PATTERNS)
        }),
        define(
            "format_datetime(timestamp, format)",
            "Formats a timestamp with a Joda-Time pattern such as yyyy-MM-dd.",
        )
        .with_trino_kernel([TIMESTAMP, TEXT], varchar(), |call| {
            format_times(call, &JODA_PATTERNS)
        }),
        define(
            "parse_datetime(text, format)",
            "Parses a timestamp with time zone with a Joda-Time pattern such as yyyy-MM-dd.",
        )
        .with_trino_kernel([TEXT], Returns::Type(TimestampTz(3, None)), |call| {
            parse_times(call, &JODA_PATTERNS)
        }),
        define(
            "from_iso8601_date(text)",
            "Parses an ISO 8601 calendar, week or ordinal date.",
        )
        .with_trino_kernel([TEXT], Returns::Type(Date), |call| {
            call.map_rows(|text: &str| {
                let mut rest = text;
                let date = take_iso_date(&mut rest).filter(|_| rest.is_empty());
                Ok(ZonedTime::from_local(
                    date.ok_or_else(|| create_format_error(text, "ISO 8601"))?
                        .into(),
                    Zone::UTC,
                ))
            })
        }),
        define(
            "from_iso8601_timestamp(text)",
            "Parses an ISO 8601 timestamp to milliseconds. The default zone is UTC.",
        )
        .with_trino_kernel([TEXT], Returns::Type(TimestampTz(3, None)), parse_iso),
        define(
            "from_iso8601_timestamp_nanos(text)",
            "Parses an ISO 8601 timestamp to nanoseconds. The default zone is UTC.",
        )
        .with_trino_kernel([TEXT], Returns::Type(TimestampTz(9, None)), parse_iso),
        define(
            "to_iso8601(value)",
            "Formats a date or timestamp in ISO 8601.",
        )
        .with_builder(|arguments| {
            let [value] = take_function_args("to_iso8601", arguments)?;
            let precision = infer_type(&value.expr, &value.data_type)?.get_time_precision();
            call_function("$to_iso8601", vec![value.expr, lit(i64::from(precision))])
        }),
        define(
            "$to_iso8601(value, precision)",
            "Formats a date or timestamp in ISO 8601.",
        )
        .with_trino_kernel([TIMESTAMP, INTEGER], varchar(), |call| {
            let time_type = call.get_trino_type(0)?;
            call.write_text(|(time, precision): (ZonedTime, i64), text| {
                push_iso(text, time, &time_type, precision.try_into().ok())
                    .ok_or_else(create_range_error)
            })
        }),
    ]
}

fn create_format_error(text: &str, format: &str) -> datafusion_common::DataFusionError {
    exec_datafusion_err!(
        "Invalid format: '{}' does not match {format}",
        &text[..text.floor_char_boundary(200)]
    )
}

/// Joda-Time has milliseconds only.
fn format_times(call: &Call, cache: &PatternCache<TimePattern>) -> Result<ArrayRef> {
    let mut patterns = cache.acquire_patterns();
    call.write_text(|(time, format): (ZonedTime, &str), text| {
        let pattern = patterns.compile(format)?;
        time.round(3)
            .and_then(|time| pattern.format(time, text))
            .ok_or_else(create_range_error)
    })
}

fn parse_times(call: &Call, cache: &PatternCache<TimePattern>) -> Result<ArrayRef> {
    let mut patterns = cache.acquire_patterns();
    call.map_rows(|(text, format): (&str, &str)| {
        patterns
            .compile(format)?
            .parse(text)
            .ok_or_else(|| create_format_error(text, format))
    })
}
