//! The cells of LazyBinaryColumnarSerDe.
//!
//! A cell of no bytes is NULL, so the empty string is the byte 0xBF. Inside a collection NULLs are
//! marked by presence bits, lowest first, and variable-length values have a size prefix.

mod decode;
mod encode;

use datafusion_hive_model::{Error, Field, HiveType, Result};

pub(crate) use self::decode::decode;
pub(crate) use self::encode::encode;

const EMPTY_STRING: u8 = 0xBF;

/// Rejects timestamps with a time zone, which have no standard form in this encoding.
pub(crate) fn check_types<'a>(fields: impl IntoIterator<Item = &'a Field>) -> Result<()> {
    match fields
        .into_iter()
        .find(|field| has_time_zone(&field.hive_type))
    {
        Some(field) => Err(Error::unsupported(format!(
            "column {}: timestamps with a time zone are not supported in binary RCFiles",
            field.name
        ))),
        None => Ok(()),
    }
}

fn has_time_zone(hive_type: &HiveType) -> bool {
    match hive_type {
        HiveType::Array(element) => has_time_zone(element),
        HiveType::Map(key, value) => has_time_zone(key) || has_time_zone(value),
        HiveType::Struct(fields) => fields.iter().any(|(_, inner)| has_time_zone(inner)),
        HiveType::Union(members) => members.iter().any(has_time_zone),
        scalar => *scalar == HiveType::TimestampTz,
    }
}

/// Timestamps store their nine digits of nanoseconds in reverse order, which shortens values with
/// trailing zeros.
fn reverse_nanos(mut digits: u32) -> u32 {
    let mut reversed = 0;
    for _ in 0..9 {
        (reversed, digits) = (reversed * 10 + digits % 10, digits / 10);
    }
    reversed
}
