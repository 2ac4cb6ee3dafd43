//! Row counts, NULL counts and the bounds in a footer that can be trusted.
//!
//! Floating-point bounds are never reliable: writers disagree about NaN, and a footer does not say
//! whether there is one. Neither are INT96 bounds, which have no defined order.

use arrow_schema::{DataType, Schema};
use datafusion_hive_model::Value;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::statistics::{Statistics, ValueStatistics};

use crate::mapping::{DateTimeRebaseSpec, to_nanos};
use crate::scalar::decimal;
use crate::{ColumnStatistics, FileStatistics};

/// The statistics of a file whose columns are `schema`.
pub(super) fn get_file_statistics(metadata: &ParquetMetaData, schema: &Schema) -> FileStatistics {
    let descriptor = metadata.file_metadata().schema_descr();
    let column = |leaf: usize| {
        let position = descriptor.get_column_root_idx(leaf);
        let field = schema.fields().get(position)?;
        if field.data_type().is_nested() {
            return None;
        }
        let unshifted = DateTimeRebaseSpec::from_field(field) == DateTimeRebaseSpec::default();
        let bounds = iter_chunk_bounds(metadata, leaf, field.data_type()).reduce(|a, b| {
            let (a, b) = (a?, b?);
            Some((
                if a.0 < b.0 { a.0 } else { b.0 },
                if a.1 > b.1 { a.1 } else { b.1 },
            ))
        });
        let (min, max) = bounds.flatten().filter(|_| unshifted).unzip();
        let nulls = iter_chunks(metadata, leaf)
            .try_fold(0_u64, |sum, chunk| sum.checked_add(get_null_count(chunk)?));
        Some((
            position,
            ColumnStatistics {
                null_count: nulls,
                min,
                max,
            },
        ))
    };
    let rows = metadata.row_groups().iter();
    FileStatistics {
        row_count: rows.map(|group| group.num_rows() as u64).sum(),
        columns: (0..descriptor.num_columns()).filter_map(column).collect(),
    }
}

/// The minimum and maximum of a leaf column in each row group where it has a value.
pub(super) fn iter_chunk_bounds(
    metadata: &ParquetMetaData,
    leaf: usize,
    data_type: &DataType,
) -> impl Iterator<Item = Option<(Value, Value)>> {
    iter_chunks(metadata, leaf)
        .filter(|chunk| get_null_count(chunk) != Some(chunk.num_values() as u64))
        .map(move |chunk| {
            let width = chunk.column_descr().type_length();
            get_bounds(chunk.statistics()?, data_type, width)
        })
}

fn iter_chunks(
    metadata: &ParquetMetaData,
    leaf: usize,
) -> impl Iterator<Item = &ColumnChunkMetaData> {
    let groups = metadata.row_groups().iter();
    groups.filter_map(move |group| group.columns().get(leaf))
}

fn get_null_count(chunk: &ColumnChunkMetaData) -> Option<u64> {
    if chunk.column_descr().max_def_level() == 0 || chunk.num_values() == 0 {
        return Some(0);
    }
    chunk.statistics()?.null_count_opt()
}

fn get_bounds(statistics: &Statistics, data_type: &DataType, width: i32) -> Option<(Value, Value)> {
    fn convert_min_max<T>(
        statistics: &ValueStatistics<T>,
        value: impl Fn(&T) -> Option<Value>,
    ) -> Option<(Value, Value)> {
        let (min, max) = (value(statistics.min_opt()?)?, value(statistics.max_opt()?)?);
        (min <= max).then_some((min, max))
    }
    let integer = |value: i64| match data_type {
        DataType::Date32 => Some(Value::Date(value as i32)),
        DataType::Decimal128(..) => Some(Value::Decimal(value.into())),
        DataType::Timestamp(unit, _) => Some(Value::Timestamp(to_nanos(value, *unit))),
        _ => data_type
            .is_signed_integer()
            .then_some(Value::Integer(value)),
    };
    let bytes = |value: &[u8]| match data_type {
        DataType::Utf8 | DataType::Utf8View => {
            String::from_utf8(value.into()).ok().map(Value::String)
        }
        DataType::Binary => Some(Value::Binary(value.into())),
        DataType::Decimal128(..) if value.len() == width as usize => {
            decimal::from_big_endian(value).map(Value::Decimal)
        }
        _ => None,
    };
    match statistics {
        Statistics::Boolean(values) => {
            convert_min_max(values, |value| Some(Value::Boolean(*value)))
        }
        Statistics::Int32(values) => convert_min_max(values, |value| integer((*value).into())),
        Statistics::Int64(values) => convert_min_max(values, |value| integer(*value)),
        Statistics::ByteArray(values) => convert_min_max(values, |value| bytes(value.data())),
        Statistics::FixedLenByteArray(values) => {
            convert_min_max(values, |value| bytes(value.data()))
        }
        _ => None,
    }
}
