//! Passes INT96 timestamps through the `parquet` crate unconverted.
//!
//! The crate turns them into nanoseconds with arithmetic that wraps, so 9999-12-31 would silently
//! become 1816. INT96 is encoded exactly like a fixed-length array of 12 bytes, and with a footer
//! that declares that type the crate returns the raw bytes, which the column mapping converts with
//! a check. The crate's Arrow writer has no INT96 at all, so nested timestamps are written the same
//! way.

use arrow_schema::TimeUnit;
use parquet::basic::Type as Physical;
use parquet::schema::types::Type;

use crate::calendar::{JULIAN_DAY_OF_1970, SECONDS_PER_DAY};

pub(super) const SIZE: i32 = 12;

/// The nanosecond of the day and the Julian day number of a timestamp in micro- or nanoseconds.
#[inline]
pub(super) fn encode(ticks: i64, unit: TimeUnit) -> [u8; SIZE as usize] {
    let split = |per_day: i64| (ticks.div_euclid(per_day), ticks.rem_euclid(per_day));
    let (day, nanos) = if unit == TimeUnit::Nanosecond {
        split(SECONDS_PER_DAY * 1_000_000_000)
    } else {
        let (day, micros) = split(SECONDS_PER_DAY * 1_000_000);
        (day, micros * 1000)
    };
    let mut bytes = [0; SIZE as usize];
    bytes[..8].copy_from_slice(&nanos.to_le_bytes());
    bytes[8..].copy_from_slice(&((day + JULIAN_DAY_OF_1970) as i32).to_le_bytes());
    bytes
}

/// Returns `leaf` as bytes if it is an INT96 column.
pub(super) fn retype_leaf(leaf: &Type) -> Option<Type> {
    (leaf.get_physical_type() == Physical::INT96).then(|| Type::PrimitiveType {
        basic_info: leaf.get_basic_info().clone(),
        physical_type: Physical::FIXED_LEN_BYTE_ARRAY,
        type_length: SIZE,
        scale: -1,
        precision: -1,
    })
}
