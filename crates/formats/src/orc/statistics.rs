//! Extracts the reliable statistics of a file, stripe or row group.

use arrow_schema::{DataType, TimeUnit};
use datafusion_hive_model::Value;
use prost::Message;

use super::proto::{self, Footer, Kind};
use super::schema::Column;
use super::writer_version::WriterVersion;
use crate::calendar::FIRST_GREGORIAN_DAY;
use crate::scalar::parse;
use crate::{ColumnStatistics, FileStatistics};

const DAY_MILLIS: i64 = 86_400_000;

type Bounds = (Option<Value>, Option<Value>);

pub(super) fn parse_file_statistics(
    footer: &Footer,
    columns: &[Column],
    origin: WriterVersion,
) -> FileStatistics {
    let rows = footer.number_of_rows();
    let scalars = columns.iter().enumerate();
    let columns = scalars
        .filter(|(_, column)| !column.field.data_type().is_nested())
        .filter_map(|(position, column)| {
            let stored = footer.statistics.get(column.id)?;
            Some((
                position,
                parse_column_statistics(stored, column, rows, origin),
            ))
        });
    FileStatistics {
        row_count: rows,
        columns: columns.collect(),
    }
}

/// The approximate bytes that all values of a column take in memory, leaving out those nested in
/// it.
pub(super) fn estimate_decoded_size(stored: &[u8]) -> u64 {
    let stored = proto::ColumnStatistics::decode(stored).unwrap_or_default();
    let fixed = stored.number_of_values().saturating_mul(8);
    let text = stored.string_statistics.and_then(|text| text.sum);
    let lengths = text.or(stored.binary_statistics.and_then(|binary| binary.sum));
    fixed.saturating_add(lengths.unwrap_or(0).max(0) as u64)
}

/// The reliable statistics in `stored`, which describes `rows` rows of a top-level column.
pub(super) fn parse_column_statistics(
    stored: &[u8],
    column: &Column,
    rows: u64,
    origin: WriterVersion,
) -> ColumnStatistics {
    let Ok(stored) = proto::ColumnStatistics::decode(stored) else {
        return ColumnStatistics::default();
    };
    // Statistics that contradict themselves, as after a compaction with HIVE-20604, are not used.
    let nulls = stored
        .number_of_values
        .and_then(|values| rows.checked_sub(values));
    let nulls = nulls.filter(|&nulls| stored.has_null.is_none_or(|has| has == (nulls > 0)));
    let usable = nulls.is_some_and(|nulls| nulls < rows) && origin.has_reliable_bounds(column.kind);
    let (min, max) = usable
        .then(|| parse_bounds(stored, column, origin))
        .flatten()
        .filter(|(min, max)| max.is_none() || min <= max)
        .unwrap_or_default();
    ColumnStatistics {
        null_count: nulls,
        min,
        max,
    }
}

fn parse_bounds(
    stored: proto::ColumnStatistics,
    column: &Column,
    origin: WriterVersion,
) -> Option<Bounds> {
    // A Julian bound would need rebasing, and writers disagree on whether it is stored rebased.
    let gregorian =
        |day: i64| !origin.uses_hybrid_calendar || day >= i64::from(FIRST_GREGORIAN_DAY);
    Some(match *column.field.data_type() {
        DataType::Boolean => {
            let trues = *stored.bucket_statistics.as_ref()?.count.first()?;
            let all = trues == stored.number_of_values();
            (Some(Value::Boolean(all)), Some(Value::Boolean(trues > 0)))
        }
        DataType::Int8 | DataType::Int16 | DataType::Int32 | DataType::Int64 => {
            let stored = stored.int_statistics?;
            (
                stored.minimum.map(Value::Integer),
                stored.maximum.map(Value::Integer),
            )
        }
        DataType::Float32 | DataType::Float64 => {
            let stored = stored.double_statistics?;
            // Only the sum shows a NaN. Trino writes no sum, and no bounds if the column has a NaN.
            if stored.sum.map_or(!origin.is_trino(), f64::is_nan) {
                return None;
            }
            // Writers compare -0.0 and 0.0 as equal.
            let bound = |value: Option<f64>, zero| {
                let value = value.filter(|value| !value.is_nan())?;
                Some(Value::Double(if value == 0.0 { zero } else { value }))
            };
            (bound(stored.minimum, -0.0), bound(stored.maximum, 0.0))
        }
        DataType::Utf8View => {
            let stored = stored.string_statistics?;
            // Java replaces invalid UTF-8 after it has compared the bytes.
            let bound = |text: Option<String>| {
                text.filter(|text| !text.contains(char::REPLACEMENT_CHARACTER))
                    .map(Value::String)
            };
            (
                bound(stored.minimum.or(stored.lower_bound)),
                bound(stored.maximum.or(stored.upper_bound)),
            )
        }
        DataType::Decimal128(precision, scale) => {
            let stored = stored.decimal_statistics?;
            let bound = |text: Option<String>| {
                parse::parse_decimal(text?.as_bytes(), precision, scale as u8).map(Value::Decimal)
            };
            (bound(stored.minimum), bound(stored.maximum))
        }
        DataType::Date32 => {
            let stored = stored.date_statistics?;
            let bound =
                |day: Option<i32>| day.filter(|&day| gregorian(day.into())).map(Value::Date);
            (bound(stored.minimum), bound(stored.maximum))
        }
        DataType::Timestamp(unit, _) => {
            let stored = stored.timestamp_statistics?;
            let utc = origin.is_utc || column.kind == Kind::TimestampInstant;
            let bound = |millis: Option<i64>, direction: i128, rest: i128| {
                let millis = millis.filter(|millis| gregorian(millis / DAY_MILLIS - 2))?;
                let margin = match (utc, millis) {
                    // The writer's zone rules may differ from the reader's.
                    (false, _) => DAY_MILLIS,
                    // Up to 1970, writers' values and bounds can be a second apart.
                    (true, ..1000) => 1000,
                    (true, _) => 0,
                };
                let millis = i128::from(millis) + direction * i128::from(margin);
                Some(Value::Timestamp(millis * 1_000_000 + rest))
            };
            let rest = if unit == TimeUnit::Nanosecond {
                999_999
            } else {
                999_000
            };
            (
                bound(stored.minimum_utc, -1, 0),
                bound(stored.maximum_utc, 1, rest),
            )
        }
        _ => return None,
    })
}
