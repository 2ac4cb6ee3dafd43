//! The types of session properties, and their text.

use chrono::{DateTime, Utc};
use datafusion::arrow::compute::kernels::cast_utils::string_to_datetime;
use datafusion_hive_formats::Compression;
use datafusion_hive_model::TimestampPrecision;
use datafusion_hive_sql::Dialect;

/// The value of a session property.
pub(super) trait PropertyValue: Sized {
    /// Parses `text`. The error says what was expected.
    fn parse(text: &str) -> Result<Self, String>;

    fn format(&self) -> String;
}

/// What an INSERT does to a partition that is already there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ExistingPartitions {
    Append,
    Overwrite,
    Error,
}

/// A number of bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ByteSize(pub(crate) u64);

/// Implements [`PropertyValue`] for a type whose values have names. The first name of a value is shown.
macro_rules! name_values {
    ($type:ty { $($name:literal => $value:expr),* $(,)? }) => {
        impl PropertyValue for $type {
            fn parse(text: &str) -> Result<Self, String> {
                let found = [$(($name, $value)),*].into_iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
                found.map(|(_, value)| value).ok_or_else(|| format!("one of {}", [$($name),*].join(", ")))
            }

            fn format(&self) -> String {
                let found = [$(($name, $value)),*].into_iter().find(|(_, value)| value == self);
                found.map_or("", |(name, _)| name).into()
            }
        }
    };
}

name_values!(bool { "true" => true, "false" => false });
name_values!(Dialect { "datafusion" => Self::DataFusion, "hive" => Self::Hive, "trino" => Self::Trino });
name_values!(ExistingPartitions { "APPEND" => Self::Append, "OVERWRITE" => Self::Overwrite, "ERROR" => Self::Error });
name_values!(TimestampPrecision { "MICROSECONDS" => Self::Micros, "MILLISECONDS" => Self::Micros, "NANOSECONDS" => Self::Nanos });
name_values!(Option<Compression> {
    "DEFAULT" => None,
    "NONE" => Some(Compression::None),
    "SNAPPY" => Some(Compression::Snappy),
    "LZ4" => Some(Compression::Lz4),
    "ZSTD" => Some(Compression::Zstd),
    "GZIP" => Some(Compression::Gzip),
});

impl PropertyValue for Vec<String> {
    fn parse(text: &str) -> Result<Self, String> {
        let names = text
            .split(',')
            .map(str::trim)
            .filter(|name| !name.is_empty());
        Ok(names.map(str::to_lowercase).collect())
    }

    fn format(&self) -> String {
        self.join(",")
    }
}

impl PropertyValue for Option<DateTime<Utc>> {
    fn parse(text: &str) -> Result<Self, String> {
        let time = (!text.is_empty()).then(|| string_to_datetime(&Utc, text));
        time.transpose()
            .map_err(|_| "a time such as '2024-03-01 12:00:00'".into())
    }

    fn format(&self) -> String {
        self.map(|time| time.naive_utc().to_string())
            .unwrap_or_default()
    }
}

const SIZE_UNITS: [&str; 5] = ["B", "kB", "MB", "GB", "TB"];

impl PropertyValue for ByteSize {
    fn parse(text: &str) -> Result<Self, String> {
        parse_size(text)
            .map(Self)
            .ok_or_else(|| "a size such as '512MB'".into())
    }

    fn format(&self) -> String {
        let power = (self.0.trailing_zeros() as usize / 10).min(SIZE_UNITS.len() - 1);
        format!("{}{}", self.0 >> (10 * power), SIZE_UNITS[power])
    }
}

/// Reads a size as Trino writes it, such as `100MB` or `1.5GB`. Units are powers of 1024.
pub(crate) fn parse_size(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
    let power = SIZE_UNITS
        .iter()
        .position(|name| name.eq_ignore_ascii_case(unit))?;
    let bytes = number.trim().parse::<f64>().ok()? * 1024f64.powi(power as i32);
    (bytes >= 1.0).then_some(bytes as u64)
}
