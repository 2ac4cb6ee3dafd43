//! Scalars to and from Hive's text. Text that does not parse returns `None`, which is NULL.

pub(crate) mod checked;
pub(crate) mod decimal;
pub(crate) mod parse;
pub(crate) mod print;
pub(crate) mod swar;
#[cfg(test)]
mod tests;
mod timestamp_formats;

use std::fmt;

use chrono::{DateTime, NaiveDateTime};
use datafusion_hive_model::TimestampPrecision;

pub(crate) use self::timestamp_formats::TimestampFormats;
use crate::calendar::SECONDS_PER_DAY;

/// From 1 March of the year -400, so that a leap day ends its year and arithmetic is unsigned.
const DAYS_TO_1970: i32 = 865_565;
/// The days from 1970 to 0000-01-01, and to 9999-12-31.
const FIRST_DAY: i32 = -719_528;
pub(crate) const LAST_DAY: i32 = 2_932_896;

/// Ten to the power of each decimal precision.
pub(crate) const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// A timestamp before it is truncated to a precision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Instant {
    /// Since 1970, rounded down.
    pub(crate) seconds: i64,
    pub(crate) nanos: u32,
}

impl Instant {
    #[inline]
    pub(crate) fn from_units(units: i64, precision: TimestampPrecision) -> Self {
        let (seconds, nanos) = match precision {
            TimestampPrecision::Micros | TimestampPrecision::Declared(_) => (
                units.div_euclid(1_000_000),
                units.rem_euclid(1_000_000) * 1000,
            ),
            TimestampPrecision::Nanos => (
                units.div_euclid(1_000_000_000),
                units.rem_euclid(1_000_000_000),
            ),
        };
        let nanos = nanos as u32;
        Self { seconds, nanos }
    }

    /// The count of micro- or nanoseconds, if it fits.
    #[inline]
    pub(crate) fn to_units(self, precision: TimestampPrecision) -> Option<i64> {
        let (per_second, fraction) = match precision {
            TimestampPrecision::Micros | TimestampPrecision::Declared(_) => {
                (1_000_000, self.nanos / 1000)
            }
            TimestampPrecision::Nanos => (1_000_000_000, self.nanos),
        };
        let units = i128::from(self.seconds) * per_second + i128::from(fraction);
        units.try_into().ok()
    }
}

impl fmt::Display for Instant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match DateTime::from_timestamp(self.seconds, self.nanos) {
            Some(time) => time.naive_utc().fmt(f),
            None => write!(f, "{} seconds from 1970", self.seconds),
        }
    }
}

impl From<NaiveDateTime> for Instant {
    fn from(time: NaiveDateTime) -> Self {
        let time = time.and_utc();
        Self {
            seconds: time.timestamp(),
            nanos: time.timestamp_subsec_nanos(),
        }
    }
}
