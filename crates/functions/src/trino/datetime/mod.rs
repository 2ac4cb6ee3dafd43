//! Date and time functions. The session's time zone is UTC.

mod arithmetic;
mod fields;
pub(super) mod interval;
pub(super) mod iso;
mod text;

use arrow::array::ArrayRef;
use chrono::NaiveDateTime;
use datafusion_common::{Result, exec_datafusion_err};
use datafusion_expr::{Expr, ScalarUDF, cast, lit};
use datafusion_functions::datetime::expr_fn::now;

use super::TrinoType::{self, Date, Double, IntervalDayToSecond, Timestamp, TimestampTz};
use super::signature::{Accepts, INTEGER, NUMBER, Returns, TEXT, TIMESTAMP, call_function};
use super::time_values::{Ticks, create_range_error};
use crate::call::Call;
use crate::common::time_zone::{NANOS_PER_SECOND, Zone, ZonedTime};
use crate::definition::define;
use crate::expression::Argument;
use crate::pattern_cache::PatternCache;
use crate::trino::TrinoCast;

const EPOCH: ZonedTime = ZonedTime {
    epoch_seconds: 0,
    nanos: 0,
    zone: Zone::UTC,
};
const ZONE: Accepts = Accepts(
    |found| found.is_text() || *found == IntervalDayToSecond,
    TrinoType::VARCHAR,
);

static ZONES: PatternCache<Zone> = PatternCache::new(|name| {
    Zone::parse(name).ok_or_else(|| exec_datafusion_err!("'{name}' is not a valid time zone"))
});

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    let groups = [
        create_conversions(),
        arithmetic::create_functions(),
        fields::create_functions(),
        interval::create_functions(),
        text::create_functions(),
    ];
    groups.concat()
}

fn create_conversions() -> Vec<ScalarUDF> {
    let zoned = || Returns::Computed(|types| Ok(TimestampTz(types[0].get_time_precision(), None)));
    vec![
        define("$at_timezone(timestamp, zone)", "Applies AT TIME ZONE.").with_trino_kernel(
            [TIMESTAMP, ZONE],
            zoned(),
            convert_zones,
        ),
        define(
            "at_timezone(timestamp, zone)",
            "Returns the same instant in another time zone.",
        )
        .with_builder(|arguments| {
            call_function(
                "$at_timezone",
                arguments
                    .into_iter()
                    .map(|argument| argument.expr)
                    .collect(),
            )
        }),
        define(
            "current_timezone()",
            "Returns the session's time zone, which is UTC.",
        )
        .with_expression(|[]| lit("UTC")),
        define("date(value)", "Casts value to a date.")
            .with_expression(|[value]| TrinoCast::create_call(value, Date, false)),
        define(
            "from_unixtime(seconds [, zone_or_hours [, minutes]])",
            "Returns the timestamp with time zone for seconds since 1970.",
        )
        .with_builder(build_from_unixtime),
        define(
            "$from_unixtime(seconds)",
            "Returns the timestamp in UTC for seconds since 1970.",
        )
        .with_trino_kernel(
            [NUMBER],
            Returns::Type(TimestampTz(3, Some(Zone::UTC))),
            |call| {
                call.map_rows(|seconds: f64| {
                    let millis = Some((seconds * 1000.0 + 0.5).floor())
                        .filter(|millis| millis.abs() < (1_i64 << 51) as f64);
                    millis
                        .map(|millis| Ticks(millis as i64))
                        .ok_or_else(create_range_error)
                })
            },
        ),
        define(
            "$offset(hours, minutes)",
            "Returns the interval of a time zone offset.",
        )
        .with_trino_kernel([INTEGER], Returns::Type(IntervalDayToSecond), |call| {
            call.map_rows(|(hours, minutes): (i64, i64)| {
                Ok(Ticks(
                    hours
                        .saturating_mul(60)
                        .saturating_add(minutes)
                        .saturating_mul(60_000),
                ))
            })
        }),
        define(
            "from_unixtime_nanos(nanoseconds)",
            "Returns the timestamp with time zone for nanoseconds since 1970.",
        )
        .with_trino_kernel(
            [NUMBER],
            Returns::Type(TimestampTz(9, Some(Zone::UTC))),
            |call| {
                let nanos = TrinoCast::new(TrinoType::BigInt, false).apply(&call.arguments[0])?;
                Call::new(&[nanos], call.row_count, &call.return_type)?
                    .map_rows(|nanos: i64| EPOCH.add(0, nanos).ok_or_else(create_range_error))
            },
        ),
        define(
            "now()",
            "Returns the time at which the query started, in UTC.",
        )
        .with_expression(|[]| cast(now(), TimestampTz(3, Some(Zone::UTC)).to_arrow())),
        define(
            "$now()",
            "Returns the time at which the query started, in microseconds.",
        )
        .with_expression(|[]| cast(now(), Timestamp(6).to_arrow())),
        define("to_unixtime(timestamp)", "Returns the seconds since 1970.").with_trino_kernel(
            [TIMESTAMP],
            Returns::Type(Double),
            |call| {
                call.map_rows(|time: ZonedTime| {
                    let micros = time.epoch_seconds as f64 * 1e6 + f64::from(time.nanos / 1000);
                    Ok(micros / 1e6 + f64::from(time.nanos % 1000) / NANOS_PER_SECOND as f64)
                })
            },
        ),
        define(
            "with_timezone(timestamp, zone)",
            "Returns the same local time in a time zone.",
        )
        .with_trino_kernel(
            [
                Accepts(|found| matches!(found, Date | Timestamp(_)), Timestamp(3)),
                TEXT,
            ],
            zoned(),
            |call| {
                let mut zones = ZONES.acquire_patterns();
                call.map_rows(|(time, zone): (ZonedTime, &str)| {
                    Ok(ZonedTime::from_local(
                        get_local_time(time)?,
                        *zones.compile(zone)?,
                    ))
                })
            },
        ),
    ]
}

#[inline]
fn get_local_time(time: ZonedTime) -> Result<NaiveDateTime> {
    time.to_local().ok_or_else(create_range_error)
}

fn build_from_unixtime(arguments: Vec<Argument>) -> Result<Expr> {
    let mut exprs = Vec::from_iter(arguments.into_iter().map(|argument| argument.expr));
    let mut zone = exprs.split_off(1);
    let instant = call_function("$from_unixtime", exprs)?;
    match zone.len() {
        0 => Ok(instant),
        1 => call_function("$at_timezone", vec![instant, zone.remove(0)]),
        _ => call_function(
            "$at_timezone",
            vec![instant, call_function("$offset", zone)?],
        ),
    }
}

fn convert_zones(call: &Call) -> Result<ArrayRef> {
    if call.get_type(1).is_string() {
        let mut zones = ZONES.acquire_patterns();
        return call
            .map_rows(|(time, zone): (ZonedTime, &str)| Ok(time.with_zone(*zones.compile(zone)?)));
    }
    call.map_rows(|(time, Ticks(millis)): (ZonedTime, Ticks)| {
        let zone = Zone::from_offset_minutes(millis / 60_000).filter(|_| millis % 60_000 == 0);
        Ok(time.with_zone(zone.ok_or_else(|| {
            exec_datafusion_err!("a time zone offset must be whole minutes and at most 14 hours")
        })?))
    })
}
