//! Functions that extract one field of a date, time, timestamp or interval.

use arrow::array::ArrayRef;
use chrono::Datelike;
use datafusion_common::{Result, exec_err};
use datafusion_expr::ScalarUDF;

use super::get_local_time;
use super::interval::{DAY_TO_SECOND_FIELDS, YEAR_TO_MONTH_FIELDS};
use crate::call::Call;
use crate::common::time_pattern::Field;
use crate::common::time_zone::{Zone, ZonedTime};
use crate::definition::{Definition, define};
use crate::trino::TrinoType;
use crate::trino::signature::{Accepts, Returns, TIMESTAMP};
use crate::trino::time_values::{Ticks, create_range_error};

const DATETIME_OR_INTERVAL: Accepts = Accepts(
    |found| found.is_datetime() || found.is_interval(),
    TrinoType::Timestamp(3),
);

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    let fields = [
        (
            define("day(value)", "Returns the day of the month.").with_alias("day_of_month"),
            Field::DayOfMonth,
        ),
        (
            define(
                "day_of_week(value)",
                "Returns the ISO day of the week, from 1 for Monday.",
            )
            .with_alias("dow"),
            Field::DayOfWeek,
        ),
        (
            define("day_of_year(value)", "Returns the day of the year.").with_alias("doy"),
            Field::DayOfYear,
        ),
        (
            define("hour(value)", "Returns the hour of the day."),
            Field::Hour,
        ),
        (
            define("minute(value)", "Returns the minute of the hour."),
            Field::Minute,
        ),
        (
            define("month(value)", "Returns the month of the year."),
            Field::Month,
        ),
        (
            define("second(value)", "Returns the second of the minute."),
            Field::Second,
        ),
        (
            define("week(value)", "Returns the ISO week of the year.").with_alias("week_of_year"),
            Field::Week,
        ),
        (define("year(value)", "Returns the year."), Field::Year),
        (
            define("year_of_week(value)", "Returns the year of the ISO week.").with_alias("yow"),
            Field::WeekYear,
        ),
    ];
    let fields = fields.map(|(definition, field)| {
        create_extractor(definition, move |time| {
            Ok(field.get_value(get_local_time(time)?))
        })
    });
    let others = [
        create_extractor(
            define(
                "millisecond(value)",
                "Returns the millisecond of the second.",
            ),
            |time| Ok(i64::from(time.nanos) / 1_000_000),
        ),
        create_extractor(
            define("quarter(value)", "Returns the quarter of the year."),
            |time| Ok(get_local_time(time)?.quarter().into()),
        ),
        create_extractor(
            define(
                "timezone_hour(value)",
                "Returns the hours of the offset from UTC.",
            ),
            |time| Ok(time.get_offset() / 3600),
        ),
        create_extractor(
            define(
                "timezone_minute(value)",
                "Returns the minutes of the offset from UTC.",
            ),
            |time| Ok(time.get_offset() / 60 % 60),
        ),
        define(
            "last_day_of_month(value)",
            "Returns the last day of the month.",
        )
        .with_trino_kernel([TIMESTAMP], Returns::Type(TrinoType::Date), |call| {
            call.map_rows(|time: ZonedTime| {
                let local = get_local_time(time)?;
                let last_day = local
                    .with_day(local.num_days_in_month().into())
                    .ok_or_else(create_range_error)?;
                Ok(ZonedTime::from_local(last_day, Zone::UTC))
            })
        }),
    ];
    fields.into_iter().chain(others).collect()
}

fn create_extractor(
    definition: Definition,
    extract: impl Fn(ZonedTime) -> Result<i64> + Send + Sync + 'static,
) -> ScalarUDF {
    let name = definition.name;
    definition.with_trino_kernel(
        [DATETIME_OR_INTERVAL],
        Returns::Type(TrinoType::BigInt),
        move |call| match call.get_trino_type(0)? {
            found if found.is_interval() => extract_from_intervals(call, name, &found),
            TrinoType::Time(_) if !matches!(name, "hour" | "minute" | "second" | "millisecond") => {
                exec_err!("a time has no such field")
            }
            _ => call.map_rows(&extract),
        },
    )
}

fn extract_from_intervals(call: &Call, name: &str, interval_type: &TrinoType) -> Result<ArrayRef> {
    let fields = match interval_type {
        TrinoType::IntervalYearToMonth => YEAR_TO_MONTH_FIELDS,
        _ => &[DAY_TO_SECOND_FIELDS, &[("millisecond", 1, '.')]].concat(),
    };
    let Some(index) = fields.iter().position(|field| field.0 == name) else {
        return exec_err!("an {interval_type} has no such field");
    };
    let modulus = index
        .checked_sub(1)
        .map_or(i64::MAX, |larger| fields[larger].1);
    call.map_rows(|Ticks(count)| Ok(count % modulus / fields[index].1))
}
