//! Adds to, subtracts and truncates dates and times.
//!
//! Units of a day and longer follow the local calendar, and shorter ones elapsed time, as in Joda-Time.

use arrow::array::ArrayRef;
use chrono::{Datelike, Months, NaiveDateTime, TimeDelta};
use datafusion_common::{Result, exec_err};
use datafusion_expr::ScalarUDF;

use super::interval::INTERVAL;
use crate::call::Call;
use crate::common::time_zone::{NANOS_PER_SECOND, Zone, ZonedTime};
use crate::definition::define;
use crate::trino::TrinoType;
use crate::trino::signature::{DATETIME, INTEGER, Returns, TEXT};
use crate::trino::time_values::{SECONDS_PER_DAY, Ticks, create_range_error};

const NANOS_PER_MILLI: i64 = 1_000_000;

#[derive(Clone, Copy)]
enum Unit {
    Millis(i64),
    Days(i64),
    Months(i64),
}

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    let shift = |syntax, sign: i64| {
        let resolve = |types: &[TrinoType]| {
            let min_precision = if types[1] == TrinoType::IntervalDayToSecond {
                3
            } else {
                0
            };
            Ok(types[0].with_time_precision(types[0].get_time_precision().max(min_precision)))
        };
        define(syntax, "Adds or subtracts an interval.").with_trino_kernel(
            [DATETIME, INTERVAL],
            Returns::Computed(resolve),
            move |call| add_intervals(call, sign),
        )
    };
    vec![
        shift("$time+(time, interval)", 1),
        shift("$time-(time, interval)", -1),
        define(
            "$elapsed-(end, start)",
            "Returns the interval between two times.",
        )
        .with_trino_kernel(
            [DATETIME],
            Returns::Type(TrinoType::IntervalDayToSecond),
            |call| {
                call.map_rows(|(end, start): (ZonedTime, ZonedTime)| {
                    let nanos = end.to_epoch_nanos() - start.to_epoch_nanos();
                    let millis = (nanos + i128::from(NANOS_PER_MILLI / 2))
                        .div_euclid(NANOS_PER_MILLI.into());
                    millis
                        .try_into()
                        .map(Ticks)
                        .map_err(|_| create_range_error())
                })
            },
        ),
        define(
            "date_add(unit, count, value)",
            "Adds count units, from millisecond to year, to value.",
        )
        .with_trino_kernel([TEXT, INTEGER, DATETIME], Returns::Argument(2), |call| {
            let mut parse_unit = create_unit_parser(call.get_trino_type(2)?);
            call.map_rows(|(unit, count, time): (&str, i64, ZonedTime)| {
                add_units(time, parse_unit(unit)?, count).ok_or_else(create_range_error)
            })
        }),
        define(
            "date_diff(unit, start, end)",
            "Returns the number of whole units from start to end.",
        )
        .with_trino_kernel([TEXT, DATETIME], Returns::Type(TrinoType::BigInt), |call| {
            let Some(common) = call
                .get_trino_type(1)?
                .find_supertype(&call.get_trino_type(2)?)
            else {
                return exec_err!(
                    "start and end must both be times, or both be dates or timestamps"
                );
            };
            let mut parse_unit = create_unit_parser(common);
            call.map_rows(|(unit, start, end): (&str, ZonedTime, ZonedTime)| {
                count_units(start, end, parse_unit(unit)?).ok_or_else(create_range_error)
            })
        }),
        define(
            "date_trunc(unit, value)",
            "Truncates value to a unit, from millisecond to year.",
        )
        .with_trino_kernel([TEXT, DATETIME], Returns::Argument(1), |call| {
            let mut parse_unit = create_unit_parser(call.get_trino_type(1)?);
            call.map_rows(|(unit, time): (&str, ZonedTime)| {
                truncate_time(time, parse_unit(unit)?).ok_or_else(create_range_error)
            })
        }),
    ]
}

/// Returns a parser of the units that `time_type` has. It remembers its last result.
fn create_unit_parser<'a>(time_type: TrinoType) -> impl FnMut(&'a str) -> Result<Unit> {
    const UNITS: [(&str, Unit); 9] = [
        ("millisecond", Unit::Millis(1)),
        ("second", Unit::Millis(1_000)),
        ("minute", Unit::Millis(60_000)),
        ("hour", Unit::Millis(3_600_000)),
        ("day", Unit::Days(1)),
        ("week", Unit::Days(7)),
        ("month", Unit::Months(1)),
        ("quarter", Unit::Months(3)),
        ("year", Unit::Months(12)),
    ];
    let units = match time_type {
        TrinoType::Date => &UNITS[4..],
        TrinoType::Time(_) => &UNITS[..4],
        _ => &UNITS[..],
    };
    let mut last: Option<(&str, Unit)> = None;
    move |name| match last {
        Some((last_name, unit)) if std::ptr::eq(last_name, name) => Ok(unit),
        _ => match units
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name))
        {
            Some((_, unit)) => Ok(last.insert((name, *unit)).1),
            None => exec_err!("'{name}' is not a valid {time_type} field"),
        },
    }
}

fn add_intervals(call: &Call, sign: i64) -> Result<ArrayRef> {
    let is_date = call.get_trino_type(0)? == TrinoType::Date;
    let unit = match call.get_trino_type(1)? {
        TrinoType::IntervalYearToMonth => Unit::Months(sign),
        _ => Unit::Millis(sign),
    };
    call.map_rows(|(time, Ticks(count)): (ZonedTime, Ticks)| {
        if is_date && matches!(unit, Unit::Millis(_)) && count % (SECONDS_PER_DAY * 1000) != 0 {
            return exec_err!("Cannot add hours, minutes or seconds to a date");
        }
        add_units(time, unit, count).ok_or_else(create_range_error)
    })
}

fn add_units(time: ZonedTime, unit: Unit, count: i64) -> Option<ZonedTime> {
    let local = match unit {
        Unit::Millis(length) => {
            let millis = count.checked_mul(length)?;
            return time.add(millis / 1000, millis % 1000 * NANOS_PER_MILLI);
        }
        Unit::Days(length) => time
            .to_local()?
            .checked_add_signed(TimeDelta::try_days(count.checked_mul(length)?)?)?,
        Unit::Months(length) => add_months(time.to_local()?, count.checked_mul(length)?)?,
    };
    Some(ZonedTime::from_local(local, time.zone))
}

fn add_months(local: NaiveDateTime, count: i64) -> Option<NaiveDateTime> {
    let months = Months::new(count.unsigned_abs().try_into().ok()?);
    if count < 0 {
        local.checked_sub_months(months)
    } else {
        local.checked_add_months(months)
    }
}

fn count_units(start: ZonedTime, end: ZonedTime, unit: Unit) -> Option<i64> {
    let to_local_times = || start.to_local().zip(end.with_zone(start.zone).to_local());
    match unit {
        Unit::Millis(length) => ((end.to_epoch_nanos() - start.to_epoch_nanos())
            / i128::from(length * NANOS_PER_MILLI))
        .try_into()
        .ok(),
        Unit::Days(length) => {
            to_local_times().map(|(start, end)| (end - start).num_days() / length)
        }
        Unit::Months(length) => {
            let (start, end) = to_local_times()?;
            let (earlier, later) = (start.min(end), start.max(end));
            let count = i64::from(later.year() - earlier.year()) * 12 + i64::from(later.month())
                - i64::from(earlier.month());
            let whole_count = count - i64::from(add_months(earlier, count)? > later);
            Some(whole_count / length * if end < start { -1 } else { 1 })
        }
    }
}

fn truncate_time(time: ZonedTime, unit: Unit) -> Option<ZonedTime> {
    let date = match unit {
        Unit::Millis(length) => {
            let second_of_day =
                (time.epoch_seconds.checked_add(time.get_offset())?).rem_euclid(SECONDS_PER_DAY);
            let nanos_of_day = second_of_day * NANOS_PER_SECOND + i64::from(time.nanos);
            return time.add(0, -(nanos_of_day % (length * NANOS_PER_MILLI)));
        }
        Unit::Days(1) if time.zone == Zone::UTC => {
            return truncate_time(time, Unit::Millis(SECONDS_PER_DAY * 1000));
        }
        Unit::Days(1) => time.to_local()?.date(),
        Unit::Days(_) => time
            .to_local()?
            .date()
            .week(chrono::Weekday::Mon)
            .checked_first_day()?,
        Unit::Months(length) => {
            let date = time.to_local()?.date().with_day(1)?;
            date.with_month0(date.month0() - date.month0() % length as u32)?
        }
    };
    Some(ZonedTime::from_local(date.into(), time.zone))
}
