//! Rebases dates and timestamps from the Julian calendar and time zone of legacy writers.
//!
//! `java.sql.Date` counts days in a hybrid calendar that is Julian before 1582-10-15, whereas Arrow
//! is Gregorian throughout. Rebasing keeps the year, month and day that the writer meant.
//!
//! Each format determines which files need either conversion.

use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveDateTime, Offset, TimeZone};
use chrono_tz::Tz;
use datafusion_hive_model::{Error, Result};

/// The seconds in a day.
pub(crate) const SECONDS_PER_DAY: i64 = 86_400;

/// The Julian day number of 1970-01-01. INT96 timestamps count days that way.
pub(crate) const JULIAN_DAY_OF_1970: i64 = 2_440_588;

/// 1582-10-15, from which the two calendars agree.
pub(crate) const FIRST_GREGORIAN_DAY: i32 = -141_427;

/// The proleptic Gregorian day with the date that `day` has in the hybrid calendar. A 29 February
/// that only the Julian calendar has becomes 1 March, as in Hive and Spark.
pub(crate) fn rebase_day(day: i32) -> i32 {
    // The shift is always towards 1582, so the result fits.
    (i64::from(day) + get_rebase_offset_days(day.into())) as i32
}

/// [`rebase_day`] for seconds since 1970, keeping the time of day.
pub(crate) fn rebase_seconds(seconds: i64) -> i64 {
    seconds + get_rebase_offset_days(seconds.div_euclid(SECONDS_PER_DAY)) * SECONDS_PER_DAY
}

fn get_rebase_offset_days(day: i64) -> i64 {
    /// From 1 March of Julian year 0, so that a leap day ends its year.
    const DAYS_TO_1970: i64 = 719_470;
    if day >= FIRST_GREGORIAN_DAY.into() {
        return 0;
    }
    let year = (4 * (day + DAYS_TO_1970) + 3).div_euclid(1461);
    2 - year.div_euclid(100) + year.div_euclid(400)
}

/// The time zone that a file was written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum WriterTimeZone {
    /// A constant number of seconds ahead of UTC.
    Fixed(i32),
    /// A region of the tz database.
    Region(Tz),
}

impl WriterTimeZone {
    /// UTC itself.
    pub(crate) const UTC: Self = Self::Fixed(0);

    /// The zone of a Java id such as `Asia/Tokyo`, `PST`, `GMT+08:00` or `+08:00`.
    pub(crate) fn parse(id: &str) -> Result<Self> {
        let name = match id {
            "" | "Z" | "UT" | "UTC" | "GMT" | "Etc/UTC" | "Etc/GMT" => return Ok(Self::UTC),
            "AET" => "Australia/Sydney",
            "BET" => "America/Sao_Paulo",
            "CST" => "America/Chicago",
            "CTT" => "Asia/Shanghai",
            "ECT" => "Europe/Paris",
            "IST" => "Asia/Kolkata",
            "JST" => "Asia/Tokyo",
            "PST" => "America/Los_Angeles",
            name => name,
        };
        let fixed = |_| {
            let offset = name.trim_start_matches(char::is_alphabetic);
            let offset = offset.parse::<FixedOffset>();
            offset.map(|offset| Self::Fixed(offset.local_minus_utc()))
        };
        name.parse()
            .map(Self::Region)
            .or_else(fixed)
            .map_err(|_| Error::unsupported(format!("the writer's time zone {id:?} is unknown")))
    }

    /// The UTC offset in seconds at `utc_seconds`, as `java.time` computes it.
    pub(crate) fn get_offset_at(self, utc_seconds: i64) -> i64 {
        match self {
            Self::Fixed(offset) => offset.into(),
            Self::Region(region) => {
                let offset = region.offset_from_utc_datetime(&map_to_supported_year(utc_seconds));
                offset.fix().local_minus_utc().into()
            }
        }
    }

    /// As [`Self::get_offset_at`], but as `java.util.TimeZone` computes it: that class has no rules
    /// before 1900 and uses today's standard time there, not local mean time.
    pub(crate) fn get_legacy_offset_at(self, utc_seconds: i64) -> i64 {
        const YEAR_1900: i64 = -2_208_988_800;
        const JANUARY_2037: i64 = 2_115_000_000;
        const JULY_2037: i64 = 2_131_000_000;
        if utc_seconds < YEAR_1900 {
            self.get_offset_at(JANUARY_2037)
                .min(self.get_offset_at(JULY_2037))
        } else {
            self.get_offset_at(utc_seconds)
        }
    }
}

/// An instant with the same offset that chrono-tz has rules for. Its tables end in 2099, but Java
/// continues daylight saving time, so a later date is mapped to a year with the same weekdays.
fn map_to_supported_year(utc_seconds: i64) -> NaiveDateTime {
    let Some(instant) = DateTime::from_timestamp(utc_seconds, 0) else {
        return NaiveDateTime::default();
    };
    let instant = instant.naive_utc();
    if instant.year() < 2100 {
        return instant;
    }
    (2072..2100)
        .filter_map(|year| NaiveDate::from_ymd_opt(year, instant.month(), instant.day()))
        .find(|date| date.weekday() == instant.weekday())
        .map_or(instant, |date| date.and_time(instant.time()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_seconds(text: &str) -> i64 {
        let time = NaiveDateTime::parse_from_str(text, "%Y-%m-%d %H:%M").unwrap();
        time.and_utc().timestamp()
    }

    fn parse_day(text: &str) -> i32 {
        (parse_seconds(&format!("{text} 00:00")) / SECONDS_PER_DAY) as i32
    }

    #[test]
    fn rebasing_preserves_the_julian_date() {
        assert_eq!(rebase_day(-719_164), parse_day("0001-01-01"));
        assert_eq!(rebase_day(FIRST_GREGORIAN_DAY - 1), parse_day("1582-10-04"));
        assert_eq!(rebase_day(FIRST_GREGORIAN_DAY), parse_day("1582-10-15"));
        // Julian 1500-02-28, 02-29 and 03-01.
        assert_eq!(rebase_day(parse_day("1500-03-09")), parse_day("1500-02-28"));
        assert_eq!(rebase_day(parse_day("1500-03-10")), parse_day("1500-03-01"));
        assert_eq!(rebase_day(parse_day("1500-03-11")), parse_day("1500-03-01"));
        assert!(rebase_day(i32::MIN) < 0);
        assert_eq!(
            rebase_seconds(parse_seconds("1000-01-06 23:59")),
            parse_seconds("1000-01-01 23:59")
        );
    }

    #[test]
    fn zone_offsets_match_java() {
        let offset = |id, index| {
            WriterTimeZone::parse(id)
                .unwrap()
                .get_offset_at(parse_seconds(index))
        };
        assert_eq!(offset("GMT+05:30", "2020-01-01 00:00"), 19_800);
        assert_eq!(offset("-03:00", "2020-01-01 00:00"), -10_800);
        assert_eq!(offset("PST", "2020-07-01 00:00"), -7 * 3600);
        assert_eq!(offset("America/New_York", "9999-07-01 00:00"), -4 * 3600);
        assert_eq!(offset("America/New_York", "1800-07-01 00:00"), -17_762);
        let new_york = WriterTimeZone::parse("America/New_York").unwrap();
        assert_eq!(
            new_york.get_legacy_offset_at(parse_seconds("1800-07-01 00:00")),
            -5 * 3600
        );
        assert!(WriterTimeZone::parse("Mars/Olympus").is_err());
    }
}
