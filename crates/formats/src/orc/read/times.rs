//! Decodes dates and timestamps into the proleptic calendar and the writer's wall-clock time.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::types::{TimestampMicrosecondType, TimestampNanosecondType};
use arrow_schema::{DataType, TimeUnit};
use datafusion_hive_model::{Error, Result};

use super::integers::IntegerRleDecoder;
use super::validity::RowValidity;
use crate::calendar::{WriterTimeZone, rebase_seconds};
use crate::loss::Losses;
use crate::orc::writer_version::WriterVersion;
use crate::orc::{EPOCH, create_corrupt_error};
use crate::scalar::Instant;

/// The low three bits of a stored fraction say how many trailing zeros were dropped.
const NANOS_MULTIPLIERS: [i64; 8] = [
    1,
    100,
    1_000,
    10_000,
    100_000,
    1_000_000,
    10_000_000,
    100_000_000,
];

/// A timestamp is seconds since 2015 began in the writer's zone, and nanoseconds.
pub(super) struct TimestampDecoder {
    pub(super) seconds: IntegerRleDecoder,
    pub(super) fractions: IntegerRleDecoder,
    pub(super) zone: WriterTimeZone,
    pub(super) writer_version: WriterVersion,
}

impl TimestampDecoder {
    pub(super) fn read(
        &mut self,
        slots: &RowValidity,
        data_type: &DataType,
        losses: &mut Losses,
    ) -> Result<ArrayRef> {
        if matches!(data_type, DataType::Timestamp(TimeUnit::Nanosecond, _)) {
            let values = self
                .read_units::<1>(slots.valid_count(), losses)
                .map_err(|error| {
                    error.with_help("nanosecond precision covers only the years 1677 to 2262")
                })?;
            return Ok(slots.build_array::<TimestampNanosecondType>(values));
        }
        let values = self.read_units::<1000>(slots.valid_count(), losses)?;
        let array = slots.build_primitive_array::<TimestampMicrosecondType>(values);
        Ok(Arc::new(array.with_data_type(data_type.clone())))
    }

    fn read_units<const NANOS: i64>(
        &mut self,
        count: usize,
        losses: &mut Losses,
    ) -> Result<Vec<i64>> {
        let mut values = self.seconds.read(count)?;
        let fractions = self.fractions.read(count)?;
        let epoch = EPOCH
            - self
                .zone
                .get_offset_at(EPOCH - self.zone.get_offset_at(EPOCH));
        // Before 1970, writers round the seconds towards zero: Java's after it has floored to
        // milliseconds, Trino's to microseconds. Arrow's C++ writer stores a negative fraction.
        let rounded_from = if self.writer_version.is_trino() {
            1_000
        } else {
            1_000_000
        };
        for (index, (value, fraction)) in values.iter_mut().zip(fractions).enumerate() {
            let nanos = (fraction >> 3).saturating_mul(NANOS_MULTIPLIERS[fraction as usize & 7]);
            if nanos.unsigned_abs() >= 1_000_000_000 || value.unsigned_abs() >= 1 << 60 {
                return Err(create_corrupt_error("a timestamp is invalid"));
            }
            let mut seconds = *value + epoch;
            seconds -= i64::from(seconds < 0 && nanos >= rounded_from);
            if self.zone != WriterTimeZone::UTC {
                seconds += self.zone.get_legacy_offset_at(seconds);
            }
            if self.writer_version.uses_hybrid_calendar {
                seconds = rebase_seconds(seconds);
            }
            if nanos % NANOS != 0 {
                let instant = Instant {
                    seconds: seconds + nanos.div_euclid(1_000_000_000),
                    nanos: nanos.rem_euclid(1_000_000_000) as u32,
                };
                losses.add(index, || instant.to_string());
            }
            let units = i128::from(seconds) * i128::from(1_000_000_000 / NANOS)
                + i128::from(nanos.div_euclid(NANOS));
            *value = units.try_into().map_err(|_| {
                let year = 1970 + seconds.div_euclid(31_556_952);
                Error::invalid(format!("a timestamp near the year {year} is out of range"))
            })?;
        }
        Ok(values)
    }
}
