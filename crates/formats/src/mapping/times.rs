//! Converts between dates and timestamps of every unit, and rebases them from the writer's calendar
//! and time zone.

use std::cell::Cell;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Int64Type};
use arrow_array::{Array, ArrayRef, Int64Array};
use arrow_cast::cast;
use arrow_schema::{DataType, TimeUnit};
use datafusion_hive_model::{Error, Result};

use super::DateTimeRebaseSpec;
use crate::calendar::{
    JULIAN_DAY_OF_1970, SECONDS_PER_DAY, WriterTimeZone, rebase_day, rebase_seconds,
};
use crate::loss::Losses;
use crate::scalar::Instant;

const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// The part of a [`DateTimeRebaseSpec`] that applies to one column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct TimestampRebase {
    is_julian: bool,
    zone: WriterTimeZone,
    legacy_zone_rules: bool,
}

impl TimestampRebase {
    /// The rebase for values of type `from` that are read as `to`, or `None` if they need none.
    pub(super) fn new(
        clock: &DateTimeRebaseSpec,
        from: &DataType,
        to: &DataType,
    ) -> Result<Option<Self>> {
        let (julian, zone) = match (from, to) {
            (DataType::Date32, _) => (clock.julian_dates, None),
            // An instant is the same in every zone.
            (_, DataType::Timestamp(_, Some(_))) => (clock.julian_timestamps, None),
            _ => (clock.julian_timestamps, clock.zone.as_deref()),
        };
        let shift = Self {
            is_julian: julian,
            zone: zone.map_or(Ok(WriterTimeZone::UTC), WriterTimeZone::parse)?,
            legacy_zone_rules: clock.legacy_zone_rules,
        };
        Ok((julian || zone.is_some()).then_some(shift))
    }

    fn apply(self, seconds: i64) -> i64 {
        let seconds = if self.is_julian {
            rebase_seconds(seconds)
        } else {
            seconds
        };
        seconds.saturating_add(if self.legacy_zone_rules {
            self.zone.get_legacy_offset_at(seconds)
        } else {
            self.zone.get_offset_at(seconds)
        })
    }
}

/// Dates, timestamps or raw INT96 values as dates or timestamps. Digits beyond the target precision
/// are truncated.
pub(super) fn convert(
    array: &ArrayRef,
    to: &DataType,
    shift: Option<TimestampRebase>,
    losses: &mut Losses,
) -> Result<ArrayRef> {
    let shifted = |seconds| shift.map_or(seconds, |shift| shift.apply(seconds));
    let is_truncated = |seconds: i64, nanos: i64| match to {
        DataType::Timestamp(unit, _) => {
            nanos % (NANOS_PER_SECOND / get_ticks_per_second(*unit)) != 0
        }
        _ => nanos != 0 || seconds % SECONDS_PER_DAY != 0,
    };
    let has_truncated = Cell::new(false);
    let encode = |seconds: i64, nanos: i64| {
        let seconds = shifted(seconds);
        has_truncated.set(has_truncated.get() | is_truncated(seconds, nanos));
        let ticks = match to {
            DataType::Timestamp(unit, _) => {
                let rate = get_ticks_per_second(*unit);
                let fraction = nanos / (NANOS_PER_SECOND / rate);
                (i128::from(seconds) * i128::from(rate) + i128::from(fraction)).try_into()
            }
            _ => i32::try_from(seconds.div_euclid(SECONDS_PER_DAY)).map(i64::from),
        };
        ticks.map_err(|_| create_out_of_range_error(seconds, to))
    };
    let ticks: Int64Array = match array.data_type() {
        DataType::Date32 => {
            let days = array.as_primitive::<Date32Type>();
            if to == &DataType::Date32 && shift.is_some() {
                return Ok(Arc::new(days.unary::<_, Date32Type>(rebase_day)));
            }
            days.try_unary(|day| encode(i64::from(day) * SECONDS_PER_DAY, 0))?
        }
        DataType::Timestamp(unit, _) => {
            let rate = get_ticks_per_second(*unit);
            let ticks = cast(array, &DataType::Int64)?;
            let ticks = ticks.as_primitive::<Int64Type>();
            match (to, shift) {
                (DataType::Timestamp(TimeUnit::Microsecond, _), None) if rate > 1_000_000 => {
                    let mut remainders = 0;
                    let micros = ticks.values().iter().map(|nanos| {
                        remainders |= nanos.rem_euclid(1000);
                        nanos.div_euclid(1000)
                    });
                    let micros = Int64Array::new(micros.collect(), ticks.nulls().cloned());
                    has_truncated.set(remainders != 0);
                    micros
                }
                (DataType::Timestamp(finer, _), None) if get_ticks_per_second(*finer) >= rate => {
                    let factor = get_ticks_per_second(*finer) / rate;
                    ticks.try_unary(|tick| {
                        let scaled = tick.checked_mul(factor);
                        scaled.ok_or_else(|| create_out_of_range_error(tick / rate, to))
                    })?
                }
                _ => ticks.try_unary(|tick| {
                    let Instant { seconds, nanos } = to_instant(tick, *unit);
                    encode(seconds, nanos.into())
                })?,
            }
        }
        _ => {
            let values = array.as_fixed_size_binary().iter();
            let values = values.map(|value| value.and_then(decode_int96));
            let values = values.map(|value| value.map(|(seconds, nanos)| encode(seconds, nanos)));
            values.map(Option::transpose).collect::<Result<_>>()?
        }
    };
    if has_truncated.get() {
        for (index, instant) in to_instants(array)?.into_iter().enumerate() {
            if let Some(instant) = instant
                && is_truncated(shifted(instant.seconds), instant.nanos.into())
            {
                losses.add(index, || instant.to_string());
            }
        }
    }
    Ok(cast(&ticks, to)?)
}

/// The values of an array of timestamps or raw INT96 values. An array of dates gives none.
fn to_instants(array: &ArrayRef) -> Result<Vec<Option<Instant>>> {
    if let DataType::Timestamp(unit, _) = array.data_type() {
        let ticks = cast(array, &DataType::Int64)?;
        let ticks = ticks.as_primitive::<Int64Type>().iter();
        return Ok(ticks.map(|tick| Some(to_instant(tick?, *unit))).collect());
    }
    let decode = |bytes: Option<&[u8]>| {
        let (seconds, nanos) = decode_int96(bytes?)?;
        let nanos = nanos as u32;
        Some(Instant { seconds, nanos })
    };
    let values = array.as_fixed_size_binary_opt().into_iter().flatten();
    Ok(values.map(decode).collect())
}

/// The seconds and nanoseconds of a nanosecond of the day followed by a Julian day number.
fn decode_int96(bytes: &[u8]) -> Option<(i64, i64)> {
    let nanos = i64::from_le_bytes(*bytes.first_chunk()?);
    let day = i64::from(i32::from_le_bytes(*bytes.last_chunk()?)) - JULIAN_DAY_OF_1970;
    Some((
        day * SECONDS_PER_DAY + nanos.div_euclid(NANOS_PER_SECOND),
        nanos.rem_euclid(NANOS_PER_SECOND),
    ))
}

/// A timestamp in `unit` as seconds and their fraction.
#[inline]
pub(crate) fn to_instant(ticks: i64, unit: TimeUnit) -> Instant {
    let rate = get_ticks_per_second(unit);
    Instant {
        seconds: ticks.div_euclid(rate),
        nanos: (ticks.rem_euclid(rate) * (NANOS_PER_SECOND / rate)) as u32,
    }
}

/// A timestamp in `unit` as nanoseconds.
pub(crate) fn to_nanos(ticks: i64, unit: TimeUnit) -> i128 {
    i128::from(ticks) * i128::from(NANOS_PER_SECOND / get_ticks_per_second(unit))
}

/// The ticks of `unit` in a second.
pub(super) fn get_ticks_per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => NANOS_PER_SECOND,
    }
}

#[cold]
fn create_out_of_range_error(seconds: i64, to: &DataType) -> Error {
    let time = Instant { seconds, nanos: 0 };
    let error = Error::invalid(format!("the timestamp {time} is out of range"));
    match to {
        DataType::Timestamp(TimeUnit::Nanosecond, _) => error.with_help(
            "nanosecond precision covers only the years 1677 to 2262; read timestamps at microsecond precision",
        ),
        _ => error,
    }
}
