//! The fixed text formats of dates and times: SQL literals and ISO 8601.

use std::fmt::Write;

use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike};

use crate::common::time_zone::{
    Zone, ZonedTime, push_number, push_offset, take_digits, take_fraction,
};
use crate::trino::TrinoType;

/// The parts of `2024-01-05 10:11:12.5 Asia/Tokyo`.
pub(in crate::trino) struct TimestampLiteral {
    date: NaiveDate,
    time: Option<NaiveTime>,
    pub(in crate::trino) zone: Option<Zone>,
}

impl TimestampLiteral {
    pub(in crate::trino) fn is_date(&self) -> bool {
        self.time.is_none() && self.zone.is_none()
    }

    pub(in crate::trino) fn to_zoned_time(&self, keeps_zone: bool) -> ZonedTime {
        let zone = self.zone.filter(|_| keeps_zone).unwrap_or(Zone::UTC);
        ZonedTime::from_local(self.date.and_time(self.time.unwrap_or_default()), zone)
    }
}

/// Removes the ASCII character `expected` from the start of `rest`, if it is there.
#[inline]
fn skip(rest: &mut &str, expected: u8) -> bool {
    let is_found = rest.as_bytes().first() == Some(&expected);
    *rest = &rest[is_found.into()..];
    is_found
}

#[inline]
fn take_after(rest: &mut &str, separator: u8, max_digits: usize) -> Option<u32> {
    skip(rest, separator).then(|| take_digits(rest, max_digits))?
}

#[inline]
fn take_year(rest: &mut &str) -> Option<i32> {
    let is_negative = !skip(rest, b'+') && skip(rest, b'-');
    Some(take_digits(rest, 9)? as i32 * if is_negative { -1 } else { 1 })
}

fn take_time(rest: &mut &str) -> Option<NaiveTime> {
    let (hour, minute) = (take_digits(rest, 2)?, take_after(rest, b':', 2)?);
    let second = if rest.starts_with(':') {
        take_after(rest, b':', 2)?
    } else {
        0
    };
    let nanos = if skip(rest, b'.') {
        take_fraction(rest, 12)?
    } else {
        0
    };
    NaiveTime::from_hms_nano_opt(hour, minute, second, nanos)
}

pub(in crate::trino) fn parse_timestamp_literal(text: &str) -> Option<TimestampLiteral> {
    let rest = &mut text.trim_ascii();
    let date = NaiveDate::from_ymd_opt(
        take_year(rest)?,
        take_after(rest, b'-', 2)?,
        take_after(rest, b'-', 2)?,
    )?;
    let has_time = skip(rest, b' ') && rest.starts_with(|next: char| next.is_ascii_digit());
    let time = if has_time {
        Some(take_time(rest)?)
    } else {
        None
    };
    let zone = match rest.trim_ascii_start() {
        "" => None,
        name => Some(Zone::parse(name)?),
    };
    Some(TimestampLiteral { date, time, zone })
}

pub(in crate::trino) fn parse_time_literal(text: &str) -> Option<ZonedTime> {
    let rest = &mut text.trim_ascii();
    let time = take_time(rest).filter(|_| rest.is_empty())?;
    Some(ZonedTime::from_local(
        NaiveDate::default().and_time(time),
        Zone::UTC,
    ))
}

pub(in crate::trino) fn count_fraction_digits(text: &str) -> usize {
    text.split_once('.').map_or(0, |(_, rest)| {
        rest.bytes().take_while(u8::is_ascii_digit).count()
    })
}

/// Takes a calendar, week or ordinal date, as Joda-Time's `ISODateTimeFormat.dateElementParser` does.
#[inline]
pub(super) fn take_iso_date(rest: &mut &str) -> Option<NaiveDate> {
    let year = take_year(rest)?;
    if !skip(rest, b'-') {
        return NaiveDate::from_ymd_opt(year, 1, 1);
    }
    let take_day = |rest: &mut &str, max_digits| {
        if rest.starts_with('-') {
            take_after(rest, b'-', max_digits)
        } else {
            Some(1)
        }
    };
    if skip(rest, b'W') {
        let (week, day) = (take_digits(rest, 2)?, take_day(rest, 1)?);
        return NaiveDate::from_isoywd_opt(
            year,
            week,
            (day.checked_sub(1)? as u8).try_into().ok()?,
        );
    }
    let length = rest.len();
    let number = take_digits(rest, 3)?;
    match length - rest.len() {
        3 => NaiveDate::from_yo_opt(year, number),
        _ => NaiveDate::from_ymd_opt(year, number, take_day(rest, 2)?),
    }
}

/// Follows Joda-Time's `ISODateTimeFormat.dateTimeParser`. The last field may have a fraction.
pub(super) fn parse_iso_timestamp(mut text: &str) -> Option<ZonedTime> {
    let rest = &mut text;
    let date = if rest.starts_with('T') {
        NaiveDate::default()
    } else {
        take_iso_date(rest)?
    };
    let mut local = NaiveDateTime::from(date);
    if !(skip(rest, b'T') || skip(rest, b't')) {
        return rest
            .is_empty()
            .then(|| ZonedTime::from_local(local, Zone::UTC));
    }
    if let Some(hour) = take_digits(rest, 2) {
        let (mut minute, mut second, mut unit_seconds) = (0, 0, 3600);
        if skip(rest, b':') {
            (minute, unit_seconds) = (take_digits(rest, 2)?, 60);
            if skip(rest, b':') {
                (second, unit_seconds) = (take_digits(rest, 2)?, 1);
            }
        }
        let nanos = if skip(rest, b'.') || skip(rest, b',') {
            take_fraction(rest, 9)?
        } else {
            0
        };
        local = match unit_seconds {
            1 => date.and_hms_nano_opt(hour, minute, second, nanos)?,
            _ => {
                date.and_hms_opt(hour, minute, 0)?
                    + TimeDelta::nanoseconds(i64::from(nanos) * unit_seconds)
            }
        };
    }
    let zone = match *rest {
        "" | "Z" | "z" => Zone::UTC,
        offset => {
            Zone::parse_offset(offset)
                .filter(|(_, after)| after.is_empty())?
                .0
        }
    };
    Some(ZonedTime::from_local(local, zone))
}

/// Appends a value as a cast to varchar does. It has `precision` fractional digits, or all those of
/// its unit if it would otherwise lose some. Returns `None` if `time` is out of range.
pub(in crate::trino) fn push_literal(
    text: &mut String,
    time: ZonedTime,
    time_type: &TrinoType,
    precision: Option<u8>,
) -> Option<()> {
    push_local_time(text, time, time_type, precision, ' ')?;
    if let TrinoType::TimestampTz(..) = time_type {
        write!(text, " {}", time.zone).ok()?;
    }
    Some(())
}

/// Like [`push_literal`], in ISO 8601.
pub(super) fn push_iso(
    text: &mut String,
    time: ZonedTime,
    time_type: &TrinoType,
    precision: Option<u8>,
) -> Option<()> {
    push_local_time(text, time, time_type, precision, 'T')?;
    match (time_type, time.get_offset()) {
        (TrinoType::TimestampTz(..), 0) => text.push('Z'),
        (TrinoType::TimestampTz(..), offset) => push_offset(text, offset, ":"),
        _ => {}
    }
    Some(())
}

fn push_local_time(
    text: &mut String,
    time: ZonedTime,
    time_type: &TrinoType,
    precision: Option<u8>,
    separator: char,
) -> Option<()> {
    let local = time.to_local()?;
    let push_pair = |text: &mut String, separator: char, number: u32| {
        text.push(separator);
        push_number(text, number.into(), 2);
    };
    if !matches!(time_type, TrinoType::Time(_)) {
        text.extend((local.year() > 9999).then_some('+'));
        push_number(text, local.year().into(), 4);
        push_pair(text, '-', local.month());
        push_pair(text, '-', local.day());
        if *time_type == TrinoType::Date {
            return Some(());
        }
        text.push(separator);
    }
    push_number(text, local.hour().into(), 2);
    push_pair(text, ':', local.minute());
    push_pair(text, ':', local.second());
    let get_step = |precision: u8| 10_u32.pow(9_u32.saturating_sub(precision.into()));
    let default_precision = match time_type {
        TrinoType::Timestamp(6) => 3,
        _ => time_type.get_time_precision(),
    };
    let precision = Some(precision.unwrap_or(default_precision))
        .filter(|precision| time.nanos.is_multiple_of(get_step(*precision)))
        .unwrap_or(time_type.get_time_precision());
    if precision > 0 {
        text.push('.');
        push_number(
            text,
            (time.nanos / get_step(precision)).into(),
            precision.into(),
        );
    }
    Some(())
}
