//! Reads and builds arrays of dates, times and timestamps as `ZonedTime` values.
//!
//! A date is midnight, a time of day is on 1970-01-01, and a value without a zone is in UTC.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Int16Array, Int32Array, Int64Array, NullBufferBuilder, make_array,
};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::datatypes::{DataType, Int16Type};
use datafusion_common::{DataFusionError, Result, exec_datafusion_err};

use super::TrinoType;
use super::signature::unwrap_struct;
use crate::call::{Arguments, Call};
use crate::common::time_zone::{NANOS_PER_SECOND, Zone, ZonedTime};
use crate::output::Output;

pub(super) const SECONDS_PER_DAY: i64 = 86_400;

pub(super) fn create_range_error() -> DataFusionError {
    exec_datafusion_err!("the date, time or interval is out of range")
}

pub(crate) struct TimeReader<'a> {
    ticks: <Ticks as Arguments<'a>>::Reader,
    time_type: TrinoType,
    /// One for each row, or one for all.
    zones: ScalarBuffer<i16>,
}

impl<'a> Arguments<'a> for ZonedTime {
    type Reader = TimeReader<'a>;

    fn create_reader(arguments: &'a [ArrayRef]) -> Result<Self::Reader> {
        let ticks = Ticks::create_reader(unwrap_struct(arguments))?;
        let time_type = TrinoType::from_arrow(arguments[0].data_type())?;
        let zones = match (&time_type, arguments[0].as_struct_opt()) {
            (_, Some(zoned)) => zoned.column(1).as_primitive::<Int16Type>().values().clone(),
            (TrinoType::TimestampTz(_, Some(zone)), _) => vec![zone.0].into(),
            _ => vec![Zone::UTC.0].into(),
        };
        Ok(TimeReader {
            ticks,
            time_type,
            zones,
        })
    }

    #[inline]
    fn read(reader: &Self::Reader, row: usize) -> Option<Self> {
        let Ticks(ticks) = Ticks::read(&reader.ticks, row)?;
        let split = |per_second: i64| {
            (
                ticks.div_euclid(per_second),
                ticks.rem_euclid(per_second) * (NANOS_PER_SECOND / per_second),
            )
        };
        let (epoch_seconds, nanos) = match reader.time_type.get_time_precision() {
            0 if matches!(reader.time_type, TrinoType::Date) => {
                (ticks.saturating_mul(SECONDS_PER_DAY), 0)
            }
            0 => (ticks, 0),
            3 => split(1_000),
            6 => split(1_000_000),
            _ => split(NANOS_PER_SECOND),
        };
        let zone = Zone(*reader.zones.get(row).or(reader.zones.first())?);
        Some(Self {
            epoch_seconds,
            nanos: nanos as u32,
            zone,
        })
    }
}

/// The stored count of a date, time or interval, whether it has 32 or 64 bits.
pub(crate) struct Ticks(pub(super) i64);

pub(crate) enum TickReader<'a> {
    Narrow(<i32 as Arguments<'a>>::Reader),
    Wide(<i64 as Arguments<'a>>::Reader),
}

impl<'a> Arguments<'a> for Ticks {
    type Reader = TickReader<'a>;

    fn create_reader(arguments: &'a [ArrayRef]) -> Result<Self::Reader> {
        match arguments
            .first()
            .and_then(|first| first.data_type().primitive_width())
        {
            Some(4) => i32::create_reader(arguments).map(TickReader::Narrow),
            _ => i64::create_reader(arguments).map(TickReader::Wide),
        }
    }

    #[inline]
    fn read(reader: &Self::Reader, row: usize) -> Option<Self> {
        match reader {
            TickReader::Narrow(reader) => i32::read(reader, row).map(i64::from),
            TickReader::Wide(reader) => i64::read(reader, row),
        }
        .map(Self)
    }
}

impl Output for Ticks {
    fn collect(call: &Call, rows: impl Iterator<Item = Result<Option<Self>>>) -> Result<ArrayRef> {
        let ticks = rows.map(|row| row.map(|ticks| ticks.map(|Self(count)| count)));
        let (_, values, nulls) = ticks.collect::<Result<Int64Array>>()?.into_parts();
        create_temporal(values, nulls, call.return_type.clone())
    }
}

/// Each time is truncated to the unit of the return type.
impl Output for ZonedTime {
    fn collect(call: &Call, rows: impl Iterator<Item = Result<Option<Self>>>) -> Result<ArrayRef> {
        let time_type = TrinoType::from_arrow(&call.return_type)?;
        let (mut ticks, mut zones) = (vec![0; call.row_count], vec![0; call.row_count]);
        let mut nulls = NullBufferBuilder::new(call.row_count);
        for (row, time) in rows.enumerate() {
            let time = time?;
            nulls.append(time.is_some());
            if let Some(time) = time {
                ticks[row] = to_ticks(time, &time_type).ok_or_else(create_range_error)?;
                zones[row] = time.zone.0;
            }
        }
        let nulls = nulls.finish();
        let TrinoType::TimestampTz(precision, None) = time_type else {
            return create_temporal(ticks.into(), nulls, call.return_type.clone());
        };
        let instant_type = TrinoType::TimestampTz(precision, Some(Zone::UTC)).to_arrow();
        time_type.wrap_children(vec![
            create_temporal(ticks.into(), nulls.clone(), instant_type)?,
            Arc::new(Int16Array::new(zones.into(), nulls)),
        ])
    }
}

/// Returns the count that stores `time` in `time_type`, or `None` if it is out of range.
#[inline]
pub(super) fn to_ticks(time: ZonedTime, time_type: &TrinoType) -> Option<i64> {
    let seconds = match time_type {
        TrinoType::Date => {
            return Some(
                i32::try_from(time.epoch_seconds.div_euclid(SECONDS_PER_DAY))
                    .ok()?
                    .into(),
            );
        }
        TrinoType::Time(_) => time.epoch_seconds.rem_euclid(SECONDS_PER_DAY),
        _ => time.epoch_seconds,
    };
    let scale = |per_second: i64| {
        let fraction = i64::from(time.nanos) / (NANOS_PER_SECOND / per_second);
        seconds.checked_mul(per_second)?.checked_add(fraction)
    };
    match time_type.get_time_precision() {
        0 => Some(seconds),
        1..=3 => scale(1_000),
        4..=6 => scale(1_000_000),
        _ => scale(NANOS_PER_SECOND),
    }
}

fn create_temporal(
    ticks: ScalarBuffer<i64>,
    nulls: Option<NullBuffer>,
    data_type: DataType,
) -> Result<ArrayRef> {
    let data = match data_type.primitive_width() {
        Some(4) => {
            let narrow = ticks
                .iter()
                .map(|count| i32::try_from(*count).map_err(|_| create_range_error()));
            Int32Array::new(narrow.collect::<Result<Vec<_>>>()?.into(), nulls).into_data()
        }
        _ => Int64Array::new(ticks, nulls).into_data(),
    };
    Ok(make_array(
        data.into_builder().data_type(data_type).build()?,
    ))
}
