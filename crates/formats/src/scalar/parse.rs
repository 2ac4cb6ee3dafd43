//! Reads scalars by the rules of Hive's `Lazy*` classes.
//!
//! Where Hive 2 and later versions disagree on dates and times, this follows the later ones: a `T`
//! may separate the date and time, either type reads the other's text, and 30 February is NULL.

use std::borrow::Cow;
use std::str;

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, PAD_INDIFFERENT};
use chrono::{DateTime, FixedOffset, NaiveDate, TimeZone};
use datafusion_hive_model::{HiveType, Value};
use lexical_core::FromLexical;

use super::{Instant, SECONDS_PER_DAY};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    PAD_INDIFFERENT.with_decode_allow_trailing_bits(true),
);

pub(crate) fn parse_boolean(text: &[u8]) -> Option<bool> {
    let is_true = text.eq_ignore_ascii_case(b"true");
    (is_true || text.eq_ignore_ascii_case(b"false")).then_some(is_true)
}

/// A fraction is dropped. Padding and exponents do not parse.
pub(crate) fn parse_integer(text: &[u8]) -> Option<i64> {
    let Some(point) = text.iter().position(|&byte| byte == b'.') else {
        return lexical_core::parse(text).ok();
    };
    let (whole, fraction) = (&text[..point], &text[point + 1..]);
    if !fraction.iter().all(u8::is_ascii_digit) {
        return None;
    }
    match whole {
        b"" | b"-" | b"+" if !fraction.is_empty() => Some(0),
        _ => lexical_core::parse(whole).ok(),
    }
}

/// An `f32` or `f64` as Java's `parseDouble` reads it, with padding and a type suffix.
pub(crate) fn parse_float<T: FromLexical>(text: &[u8]) -> Option<T> {
    let text = text.trim_ascii();
    let number = match text {
        [.., b'0'..=b'9' | b'.'] => text,
        [.., b'0'..=b'9' | b'.', b'd' | b'D' | b'f' | b'F'] => &text[..text.len() - 1],
        _ if text.ends_with(b"NaN") || text.ends_with(b"Infinity") => text,
        _ => return None,
    };
    lexical_core::parse(number).ok()
}

/// Rounds half away from zero. A number with too many integer digits does not parse.
pub(crate) fn parse_decimal(text: &[u8], precision: u8, scale: u8) -> Option<i128> {
    let hive_type = HiveType::Decimal { precision, scale };
    match Value::from_partition_text(str::from_utf8(text).ok()?, &hive_type)? {
        Value::Decimal(digits) => Some(digits),
        _ => None,
    }
}

/// Decodes `text` as base64, or returns it unchanged if it is not valid base64.
pub(crate) fn parse_binary(text: &[u8]) -> Cow<'_, [u8]> {
    BASE64.decode(text).map_or(Cow::Borrowed(text), Cow::Owned)
}

/// The days since 1970 of the default date format. `parse_timestamp` parses the others.
#[inline(always)]
pub(crate) fn parse_iso_date(text: &[u8]) -> Option<i32> {
    parse_padded_date(text.try_into().ok()?)
}

/// Exactly `yyyy-MM-dd`, but not 29 February. chrono takes three times as long.
#[inline(always)]
fn parse_padded_date(text: &[u8; 10]) -> Option<i32> {
    /// Each month's first day, counted from 1 March so that a leap day ends its year, and length.
    #[rustfmt::skip]
    const MONTHS: [(u32, u32); 13] = [
        (0, 0), (306, 31), (337, 28), (0, 31), (31, 30), (61, 31), (92, 30),
        (122, 31), (153, 31), (184, 30), (214, 31), (245, 30), (275, 31),
    ];
    let (head, tail) = (text.first_chunk::<8>()?, text.last_chunk::<2>()?);
    if head[4] != b'-' || head[7] != b'-' {
        return None;
    }
    let (head, tail) = (u64::from_le_bytes(*head), u16::from_le_bytes(*tail));
    let digits = (head & 0xFFFF_FFFF) | (head >> 8 & 0xFFFF << 32) | u64::from(tail) << 48;
    let pairs = super::swar::parse_digit_pairs(digits)?;
    let [century, year, month, day] =
        [0, 16, 32, 48].map(|shift| u32::from((pairs >> shift) as u8));
    let &(first_day, length) = MONTHS.get(month as usize)?;
    let year = 400 + century * 100 + year - u32::from(month < 3);
    let days = year * 365 + year / 4 - year / 100 + year / 400 + first_day + day - 1;
    (1..=length)
        .contains(&day)
        .then_some(days as i32 - super::DAYS_TO_1970)
}

pub(crate) fn parse_timestamp(text: &[u8]) -> Option<Instant> {
    let mut rest = text.trim_ascii();
    let instant = take_timestamp(&mut rest)?;
    rest.is_empty().then_some(instant)
}

/// A timestamp and then `Z`, an offset or a region. Without a zone it is in UTC.
pub(crate) fn parse_zoned_timestamp(text: &[u8]) -> Option<Instant> {
    let mut rest = text.trim_ascii();
    let Instant { seconds, nanos } = take_timestamp(&mut rest)?;
    let local = DateTime::from_timestamp(seconds, nanos)?.naive_utc();
    let utc = match str::from_utf8(rest).ok()?.trim() {
        "" | "Z" | "UTC" => local,
        zone => match zone.parse::<chrono_tz::Tz>() {
            Ok(region) => region.from_local_datetime(&local).earliest()?.naive_utc(),
            Err(_) => {
                let offset = zone.trim_start_matches("GMT").trim_start_matches("UTC");
                local.checked_sub_offset(offset.parse::<FixedOffset>().ok()?)?
            }
        },
    };
    Some(utc.into())
}

/// Parses the date and time at the start of `rest`, and leaves what follows them.
pub(crate) fn take_timestamp(rest: &mut &[u8]) -> Option<Instant> {
    let days = if let Some(days) = rest.first_chunk().and_then(parse_padded_date) {
        *rest = &rest[10..];
        days
    } else {
        let (year, 4) = take_digits(rest, 4)? else {
            return None;
        };
        let (month, day) = (take_component(rest, b"-")?, take_component(rest, b"-")?);
        NaiveDate::from_ymd_opt(year as i32, month, day)?.to_epoch_days()
    };
    let mut seconds = i64::from(days) * SECONDS_PER_DAY;
    let mut nanos = 0;
    if let Some(hour) = take_component(rest, b" T") {
        let minute = take_component(rest, b":")?;
        let second = take_component(rest, b":")?;
        if hour > 23 || minute > 59 || second > 59 {
            return None;
        }
        seconds += i64::from(hour * 3600 + minute * 60 + second);
        if let Some(fraction) = rest.strip_prefix(b".") {
            *rest = fraction;
            let (digits, count) = take_digits(rest, 9)?;
            nanos = digits * super::POWERS_OF_TEN[9 - count] as u32;
        }
    }
    Some(Instant { seconds, nanos })
}

/// One of `marks` and then one or two digits. Nothing is consumed if they are absent.
#[inline]
fn take_component(rest: &mut &[u8], marks: &[u8]) -> Option<u32> {
    let (mark, mut after) = rest.split_first()?;
    marks.iter().find(|known| *known == mark)?;
    let (value, _) = take_digits(&mut after, 2)?;
    *rest = after;
    Some(value)
}

/// The value and count of the next one to `most` digits.
#[inline]
fn take_digits(rest: &mut &[u8], most: usize) -> Option<(u32, usize)> {
    let digits = rest.iter().take(most).take_while(|b| b.is_ascii_digit());
    let (value, count) = digits.fold((0, 0), |(value, count), digit| {
        (value * 10 + u32::from(digit - b'0'), count + 1)
    });
    *rest = &rest[count..];
    (count > 0).then_some((value, count))
}
