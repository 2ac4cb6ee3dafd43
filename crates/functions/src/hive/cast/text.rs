//! The text of scalar values in Hive's casts. Dates follow Hive 4, where 30 February is NULL.

use std::str::FromStr;

use chrono::{Datelike, NaiveDate};
use datafusion_hive_model::{HiveType, Value};

use crate::common::time_zone::{NANOS_PER_SECOND, Zone, push_number, take_digits, take_fraction};

pub(in crate::hive) const SECONDS_PER_DAY: i64 = 86_400;
pub(super) const NANOS_PER_DAY: i128 = SECONDS_PER_DAY as i128 * NANOS_PER_SECOND as i128;

/// A fraction is dropped. An exponent does not parse.
pub(super) fn parse_integer(text: &str) -> Option<i64> {
    text.parse().ok().or_else(|| {
        let text = text.trim_ascii();
        let (integer, fraction) = text.split_once('.').unwrap_or((text, ""));
        fraction
            .bytes()
            .all(|byte| byte.is_ascii_digit())
            .then_some(())?;
        match integer {
            "" | "-" | "+" if !fraction.is_empty() => Some(0),
            _ => integer.parse().ok(),
        }
    })
}

/// Follows Java's `parseDouble`, which allows padding and a type suffix, but not `inf` or `nan`.
pub(super) fn parse_float<F: FromStr>(text: &str) -> Option<F> {
    let text = text.trim_ascii();
    let number = match text.as_bytes() {
        [.., b'0'..=b'9' | b'.'] => text,
        [.., b'0'..=b'9' | b'.', b'd' | b'D' | b'f' | b'F'] => &text[..text.len() - 1],
        _ if text.ends_with("NaN") || text.ends_with("Infinity") => text,
        _ => return None,
    };
    number.parse().ok()
}

pub(in crate::hive) fn parse_decimal(text: &str, scale: i8) -> Option<i128> {
    let hive_type = HiveType::Decimal {
        precision: 38,
        scale: scale.try_into().ok()?,
    };
    match Value::from_partition_text(text.trim_ascii(), &hive_type)? {
        Value::Decimal(unscaled) => Some(unscaled),
        _ => None,
    }
}

/// Removes `separator` and one or two digits from `rest`.
#[inline]
fn take_field(rest: &mut &str, separator: char) -> Option<u32> {
    *rest = rest.strip_prefix(separator)?;
    take_digits(rest, 2)
}

/// Removes `yyyy-M-d` from `rest`, and returns the days since 1970.
#[inline]
fn take_date(rest: &mut &str) -> Option<i32> {
    let length = rest.len();
    let year = take_digits(rest, 4).filter(|_| length - rest.len() == 4)?;
    let (month, day) = (take_field(rest, '-')?, take_field(rest, '-')?);
    Some(NaiveDate::from_ymd_opt(year as i32, month, day)?.to_epoch_days())
}

/// Removes `H:m[:s[.f]]` from `rest`, and returns the nanoseconds since midnight.
pub(in crate::hive) fn take_time(rest: &mut &str) -> Option<i64> {
    let (hour, minute) = (take_digits(rest, 2)?, take_field(rest, ':')?);
    let second = if rest.starts_with(':') {
        take_field(rest, ':')?
    } else {
        0
    };
    let mut nanos = 0;
    if let Some(fraction) = rest.strip_prefix('.') {
        *rest = fraction;
        nanos = take_fraction(rest, usize::MAX)?;
    }
    (hour < 24 && minute < 60 && second < 60).then(|| {
        i64::from(hour * 3600 + minute * 60 + second) * NANOS_PER_SECOND + i64::from(nanos)
    })
}

/// Returns the days since 1970. A time after the date is ignored.
pub(super) fn parse_date(text: &str) -> Option<i32> {
    let mut rest = text.trim_ascii();
    take_date(&mut rest).filter(|_| rest.is_empty() || rest.starts_with([' ', 'T']))
}

/// Returns the nanoseconds since 1970. A zone after the time is ignored.
pub(in crate::hive) fn parse_timestamp(text: &str) -> Option<i128> {
    let mut rest = text.trim_ascii();
    let midnight = i128::from(take_date(&mut rest)?) * NANOS_PER_DAY;
    if rest.is_empty() {
        return Some(midnight);
    }
    rest = rest.strip_prefix([' ', 'T'])?;
    let time = take_time(&mut rest)?;
    (rest.is_empty() || Zone::parse(rest.trim_ascii()).is_some())
        .then(|| midnight + i128::from(time))
}

/// Returns `None` outside the calendar's range.
pub(in crate::hive) fn push_date(output: &mut String, days: i32) -> Option<()> {
    let date = NaiveDate::from_epoch_days(days)?;
    push_number(output, date.year().into(), 4);
    for field in [date.month(), date.day()] {
        output.push('-');
        push_number(output, field.into(), 2);
    }
    Some(())
}

fn push_time(output: &mut String, seconds: i64) {
    for (separator, field) in [
        (' ', seconds / 3600),
        (':', seconds / 60 % 60),
        (':', seconds % 60),
    ] {
        output.push(separator);
        push_number(output, field, 2);
    }
}

/// The fraction has no trailing zeros.
pub(in crate::hive) fn push_timestamp(output: &mut String, seconds: i64, nanos: i64) -> Option<()> {
    push_date(output, seconds.div_euclid(SECONDS_PER_DAY).try_into().ok()?)?;
    push_time(output, seconds.rem_euclid(SECONDS_PER_DAY));
    if nanos > 0 {
        output.push('.');
        push_number(output, nanos, 9);
        output.truncate(output.trim_end_matches('0').len());
    }
    Some(())
}

/// Appends an interval such as `-1 02:03:04.500000000`.
pub(super) fn push_day_time(output: &mut String, nanos: i128) {
    output.extend((nanos < 0).then_some('-'));
    let (days, time) = (
        nanos.abs() / NANOS_PER_DAY,
        (nanos.abs() % NANOS_PER_DAY) as i64,
    );
    push_number(output, days as i64, 1);
    push_time(output, time / NANOS_PER_SECOND);
    output.push('.');
    push_number(output, time % NANOS_PER_SECOND, 9);
}
