//! Java's date patterns, such as `yyyy/MM/dd'T'HH`, in UTC and with English names.
//!
//! Hive, Trino and Athena between them use `SimpleDateFormat`, Joda and `java.time`. This follows
//! what the three share. Where they differ, `S` is a fraction of a second and `Y` is the year.

use std::str::FromStr;

use chrono::{Datelike, NaiveDate, NaiveDateTime, TimeDelta, Timelike};

use crate::{Error, Result};

#[rustfmt::skip]
const MONTHS: [&str; 12] = [
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
];
#[rustfmt::skip]
const WEEKDAYS: [&str; 7] = [
    "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday",
];

/// A compiled pattern. Make one with `str::parse`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DatePattern(Vec<PatternItem>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum PatternItem {
    Literal(char),
    /// A pattern letter and the number of times it is repeated.
    Field(char, usize),
}

/// A field of a timestamp, from the coarsest to the finest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum DateTimeField {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Second,
    Fraction,
}

impl FromStr for DatePattern {
    type Err = Error;

    fn from_str(pattern: &str) -> Result<Self> {
        let invalid = |reason: String| Error::invalid(format!("date format '{pattern}' {reason}"));
        let mut items = Vec::new();
        let mut chars = pattern.chars().peekable();
        let mut quoted = false;
        while let Some(c) = chars.next() {
            match c {
                '\'' if chars.next_if_eq(&'\'').is_some() => items.push(PatternItem::Literal(c)),
                '\'' => quoted = !quoted,
                _ if quoted || !(c.is_ascii_alphabetic() || c == '[') => {
                    items.push(PatternItem::Literal(c));
                }
                _ => {
                    let count = 1 + std::iter::from_fn(|| chars.next_if_eq(&c)).count();
                    items.push(match c {
                        _ if count > 9 => {
                            return Err(invalid(format!("repeats {c} more than 9 times")));
                        }
                        'u' | 'Y' => PatternItem::Field('y', count),
                        'L' => PatternItem::Field('M', count),
                        _ if "yMdDEaHkKhmsSXxZz".contains(c) => PatternItem::Field(c, count),
                        _ => {
                            return Err(invalid(format!("has {c}, which is not supported"))
                                .with_help("put plain text in single quotes"));
                        }
                    });
                }
            }
        }
        if quoted {
            return Err(invalid("has an unclosed quote".into()));
        }
        Ok(Self(items))
    }
}

impl DatePattern {
    /// Formats `time`, which is in UTC.
    pub fn format(&self, time: NaiveDateTime) -> String {
        let mut text = String::with_capacity(24);
        for item in &self.0 {
            match *item {
                PatternItem::Literal(c) => text.push(c),
                PatternItem::Field(letter, count) => push_field(&mut text, letter, count, time),
            }
        }
        text
    }

    /// Parses all of `text` as a time in UTC. Fields that the pattern lacks default to those of
    /// 1970-01-01 00:00:00. Returns `None` for a date that does not exist.
    pub fn parse(&self, text: &str) -> Option<NaiveDateTime> {
        let mut rest = text;
        let [mut year, mut month, mut day] = [1970, 1, 1];
        let [mut hour, mut minute, mut second, mut nanos] = [0; 4];
        let (mut ordinal, mut half_day, mut afternoon, mut offset) = (None, false, false, 0);
        for (index, item) in self.0.iter().enumerate() {
            let (letter, count) = match *item {
                PatternItem::Literal(c) => {
                    rest = rest.strip_prefix(c)?;
                    continue;
                }
                PatternItem::Field(letter, count) => (letter, count),
            };
            // With no text between two numbers, only the width tells where the first ends.
            let packed = self.0.get(index + 1).is_some_and(PatternItem::is_number);
            let width = |default_width: usize| {
                if packed {
                    count
                } else {
                    default_width.max(count)
                }
            };
            let before = rest.len();
            match letter {
                'y' => {
                    year = take_number(&mut rest, width(4))?;
                    if count == 2 && before - rest.len() == 2 {
                        year += if year < 69 { 2000 } else { 1900 };
                    }
                }
                'M' if count > 2 => month = take_name(&mut rest, &MONTHS)? + 1,
                'M' => month = take_number(&mut rest, width(2))?,
                'd' => day = take_number(&mut rest, width(2))?,
                'D' => ordinal = Some(take_number(&mut rest, width(3))?),
                'E' => drop(take_name(&mut rest, &WEEKDAYS)?),
                'a' => afternoon = take_name(&mut rest, &["AM", "PM"])? == 1,
                'H' => hour = take_number(&mut rest, width(2))?,
                'k' => hour = take_number(&mut rest, width(2)).filter(|&h| h <= 24)? % 24,
                'h' | 'K' => {
                    hour = take_number(&mut rest, width(2)).filter(|&h| h <= 12)? % 12;
                    half_day = true;
                }
                'm' => minute = take_number(&mut rest, width(2))?,
                's' => second = take_number(&mut rest, width(2))?,
                'S' => {
                    let digits = take_number(&mut rest, width(9))?;
                    nanos = digits * 10_u32.pow((9 - (before - rest.len())) as u32);
                }
                _ => offset = take_offset(&mut rest)?,
            }
        }
        let date = match ordinal {
            Some(ordinal) => NaiveDate::from_yo_opt(year as i32, ordinal),
            None => NaiveDate::from_ymd_opt(year as i32, month, day),
        };
        let hour = hour + if half_day && afternoon { 12 } else { 0 };
        date.filter(|_| rest.is_empty())?
            .and_hms_nano_opt(hour, minute, second, nanos)?
            .checked_sub_signed(TimeDelta::minutes(offset))
    }

    /// Returns the finest field in the pattern.
    pub(crate) fn get_finest_field(&self) -> Option<DateTimeField> {
        self.list_fields().map(|(part, _)| part).max()
    }

    /// Whether the pattern has the full year and every field down to its finest, so that formatting
    /// and parsing a time truncates it.
    pub(crate) fn is_complete(&self) -> bool {
        let mut parts: Vec<_> = self.list_fields().map(|(part, _)| part).collect();
        parts.sort();
        parts.dedup();
        let lossy = |item: &PatternItem| {
            matches!(
                item,
                PatternItem::Field('y', 2) | PatternItem::Field('h' | 'K', _)
            )
        };
        !self.0.iter().any(lossy) && parts.into_iter().zip(0..).all(|(p, rank)| p as u8 == rank)
    }

    /// Whether formatted times sort chronologically as strings, from year 0 to 9999.
    pub(crate) fn is_lexicographically_ordered(&self) -> bool {
        let mut next = 0;
        self.list_fields().all(|(part, ordered)| {
            // A repeated field, as in `yyyy/yyyy-MM`, is equal wherever the first is.
            let repeated = (part as u8) < next;
            let follows = part as u8 == next && ordered;
            next += u8::from(follows);
            repeated || follows
        })
    }

    /// Returns each field, and whether its text has a fixed width and sorts in the field's order.
    fn list_fields(&self) -> impl Iterator<Item = (DateTimeField, bool)> {
        self.0.iter().filter_map(|item| match *item {
            PatternItem::Field('y', count) => Some((DateTimeField::Year, count >= 4)),
            PatternItem::Field('M', count) => Some((DateTimeField::Month, count == 2)),
            PatternItem::Field('d', count) => Some((DateTimeField::Day, count >= 2)),
            PatternItem::Field('D' | 'E', _) => Some((DateTimeField::Day, false)),
            PatternItem::Field('H', count) => Some((DateTimeField::Hour, count >= 2)),
            PatternItem::Field('k' | 'K' | 'h' | 'a', _) => Some((DateTimeField::Hour, false)),
            PatternItem::Field('m', count) => Some((DateTimeField::Minute, count >= 2)),
            PatternItem::Field('s', count) => Some((DateTimeField::Second, count >= 2)),
            PatternItem::Field('S', _) => Some((DateTimeField::Fraction, true)),
            _ => None,
        })
    }
}

impl PatternItem {
    fn is_number(&self) -> bool {
        match *self {
            Self::Literal(c) => c.is_ascii_digit(),
            Self::Field('M', count) => count <= 2,
            Self::Field(letter, _) => "ydDHkKhmsS".contains(letter),
        }
    }
}

fn push_field(text: &mut String, letter: char, count: usize, time: NaiveDateTime) {
    let name = |full: &'static str| if count > 3 { full } else { &full[..3] };
    let number = match (letter, count) {
        ('y', 2) => time.year().rem_euclid(100) as u32,
        ('y', _) => {
            text.push_str(if time.year() < 0 { "-" } else { "" });
            time.year().unsigned_abs()
        }
        ('M', ..=2) => time.month(),
        ('d', _) => time.day(),
        ('D', _) => time.ordinal(),
        ('H', _) => time.hour(),
        ('k', _) => (time.hour() + 23) % 24 + 1,
        ('K', _) => time.hour() % 12,
        ('h', _) => time.hour12().1,
        ('m', _) => time.minute(),
        ('s', _) => time.second(),
        ('S', _) => time.nanosecond() / 10_u32.pow(9 - count as u32),
        _ => {
            return text.push_str(match (letter, count) {
                ('M', _) => name(MONTHS[time.month0() as usize]),
                ('E', _) => name(WEEKDAYS[time.weekday() as usize]),
                ('a', _) if time.hour() < 12 => "AM",
                ('a', _) => "PM",
                ('X', _) => "Z",
                ('x', 1) => "+00",
                ('x', 3) => "+00:00",
                ('x' | 'Z', _) => "+0000",
                _ => "UTC",
            });
        }
    };
    let digits = number.checked_ilog10().unwrap_or(0) as usize + 1;
    for exponent in (0..digits.max(count)).rev() {
        text.push(char::from(
            b'0' + (number / 10_u32.pow(exponent as u32) % 10) as u8,
        ));
    }
}

fn take_number(rest: &mut &str, max_digits: usize) -> Option<u32> {
    let digits = rest.bytes().take(max_digits);
    let (number, after) = rest.split_at(digits.take_while(u8::is_ascii_digit).count());
    *rest = after;
    number.parse().ok()
}

/// Takes a name, ignoring case, whole or as its first three letters.
fn take_name(rest: &mut &str, names: &[&str]) -> Option<u32> {
    names.iter().zip(0..).find_map(|(&full, index)| {
        let found = [full, full.get(..3).unwrap_or(full)]
            .into_iter()
            .find(|name| {
                let start = rest.get(..name.len());
                start.is_some_and(|start| start.eq_ignore_ascii_case(name))
            })?;
        *rest = &rest[found.len()..];
        Some(index)
    })
}

/// Takes `Z`, `UTC`, `GMT`, `+01`, `-0130` or `GMT+01:30`, and gives minutes east of UTC.
fn take_offset(rest: &mut &str) -> Option<i64> {
    let named = take_name(rest, &["UTC", "GMT", "Z"]);
    let Some(unsigned) = rest.strip_prefix(['+', '-']) else {
        return named.map(|_| 0);
    };
    let sign = if rest.starts_with('-') { -1 } else { 1 };
    *rest = unsigned;
    let hours = take_number(rest, 2).filter(|&hours| hours <= 18)?;
    *rest = rest.strip_prefix(':').unwrap_or(rest);
    let minutes = take_number(rest, 2).unwrap_or(0);
    (minutes < 60).then_some(sign * i64::from(hours * 60 + minutes))
}
