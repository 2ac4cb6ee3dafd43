//! Reads a footer, and removes the incorrect bounds of old writers so that they are not used for
//! pruning.

use bytes::Bytes;
use datafusion_hive_model::{Error, Result};
use parquet::basic::{ConvertedType, SortOrder, Type};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData,
};
use parquet::file::statistics::{Statistics, ValueStatistics};

use super::create_corrupt_error;
use super::footer_fields::remove_mistyped_fields;
use crate::Input;

/// Most footers fit in a first read of this size.
const TAIL_BYTES: u64 = 64 << 10;
/// A footer grows with its file, so the first read of a remote file has this fraction of it.
const TAIL_DIVISOR: u64 = 1024;
const MAX_TAIL_BYTES: u64 = 1 << 20;

/// The footer of a Parquet file, in one ranged read or two.
///
/// # Errors
/// If the file is not Parquet, is corrupt or cannot be read.
pub fn read_parquet_footer(input: &dyn Input) -> Result<ParquetMetaData> {
    let size = input.size();
    let tail = |length: u64| -> Result<Bytes> {
        let range = size.saturating_sub(length)..size;
        Ok(input.read_ranges(&[range])?.pop().unwrap_or_default())
    };
    let tail_size = match input.has_low_latency() {
        true => TAIL_BYTES,
        false => (size / TAIL_DIVISOR).clamp(TAIL_BYTES, MAX_TAIL_BYTES),
    };
    let (mut reader, mut bytes) = (ParquetMetaDataReader::new(), tail(tail_size)?);
    let mut parsed = reader.try_parse_sized(&bytes, size);
    if let Err(ParquetError::NeedMoreData(length)) = parsed {
        bytes = tail(length as u64)?;
        parsed = reader.try_parse_sized(&bytes, size);
    }
    let metadata = (parsed.and_then(|()| reader.finish()))
        .or_else(|error| parse_repaired_footer(&bytes).ok_or(error))
        .and_then(clear_zero_offsets)
        .map_err(create_corrupt_error)?;
    if !metadata
        .row_groups()
        .iter()
        .all(|it| is_within_file(it, size))
    {
        return Err(Error::corrupt(
            "a row group's offset, size or row count is out of range for the Parquet file",
        ));
    }
    remove_unreliable_bounds(correct_row_count(metadata)?).map_err(create_corrupt_error)
}

/// `tail` ends with a footer, its length and the magic number.
fn parse_repaired_footer(tail: &[u8]) -> Option<ParquetMetaData> {
    let (rest, length) = tail.strip_suffix(b"PAR1")?.split_last_chunk()?;
    let footer = &rest[rest
        .len()
        .checked_sub(u32::from_le_bytes(*length) as usize)?..];
    let footer = std::panic::catch_unwind(|| remove_mistyped_fields(footer)).ok()??;
    ParquetMetaDataReader::decode_metadata(&footer).ok()
}

/// Some writers store 0 as the offset of a dictionary page that is absent, or that is at the offset
/// of the data pages.
fn clear_zero_offsets(metadata: ParquetMetaData) -> ParquetResult<ParquetMetaData> {
    let mut builder = metadata.into_builder();
    let mut groups = builder.take_row_groups();
    for chunk in groups.iter_mut().flat_map(RowGroupMetaData::columns_mut) {
        if chunk.dictionary_page_offset() == Some(0) {
            let rebuilt = chunk.clone().into_builder();
            *chunk = rebuilt.set_dictionary_page_offset(None).build()?;
        }
    }
    Ok(builder.set_row_groups(groups).build())
}

/// Makes the file's row count the sum of its row groups'. Some writers leave it at 0, and the
/// `parquet` crate limits its batch size to it, so the file would read as empty.
fn correct_row_count(metadata: ParquetMetaData) -> Result<ParquetMetaData> {
    let (file, groups) = (metadata.file_metadata(), metadata.row_groups());
    let has_uncounted_values = |group: &RowGroupMetaData| {
        group.num_rows() == 0 && group.columns().iter().any(|chunk| chunk.num_values() > 0)
    };
    if groups.iter().any(has_uncounted_values) {
        return Err(Error::corrupt(
            "a Parquet row group has a row count of 0, but its columns have values",
        ));
    }
    let row_count = groups.iter().map(RowGroupMetaData::num_rows).sum();
    if file.num_rows() == row_count {
        return Ok(metadata);
    }
    let file = FileMetaData::new(
        file.version(),
        row_count,
        file.created_by().map(str::to_owned),
        file.key_value_metadata().cloned(),
        file.schema_descr_ptr(),
        file.column_orders().cloned(),
    );
    Ok(ParquetMetaData::new(file, groups.to_vec()))
}

/// The `parquet` crate panics on a negative offset.
fn is_within_file(group: &RowGroupMetaData, size: u64) -> bool {
    let is_inside = |chunk: &ColumnChunkMetaData| {
        let start = chunk.dictionary_page_offset();
        let numbers = [
            start.unwrap_or(chunk.data_page_offset()),
            chunk.compressed_size(),
        ];
        numbers.iter().all(|it| (0..=size as i64).contains(it))
    };
    (0..=u32::MAX.into()).contains(&group.num_rows()) && group.columns().iter().all(is_inside)
}

fn remove_unreliable_bounds(metadata: ParquetMetaData) -> ParquetResult<ParquetMetaData> {
    let writer = metadata.file_metadata().created_by().unwrap_or_default();
    let is_old_cpp = writer.starts_with("parquet-cpp version");
    let mut builder = metadata.into_builder();
    let mut groups = builder.take_row_groups();
    for chunk in groups.iter_mut().flat_map(RowGroupMetaData::columns_mut) {
        // A bloom filter hashes a float's bits, so a probe for 0.0 would miss -0.0.
        if matches!(chunk.column_type(), Type::FLOAT | Type::DOUBLE)
            && chunk.bloom_filter_offset().is_some()
        {
            let rebuilt = chunk.clone().into_builder().set_bloom_filter_offset(None);
            *chunk = rebuilt.build()?;
        }
        let Some(statistics) = chunk.statistics().filter(|it| it.min_bytes_opt().is_some()) else {
            continue;
        };
        let leaf = chunk.column_descr();
        // The deprecated `min` and `max` fields were filled by comparing everything, bytes too, as
        // signed.
        let signed = statistics.is_min_max_deprecated();
        // PARQUET-1655: until it took Arrow's version numbers, C++ misordered decimals.
        let misordered = is_old_cpp && leaf.converted_type() == ConvertedType::DECIMAL;
        let nulls = statistics.null_count_opt();
        let unbounded = match statistics {
            Statistics::ByteArray(_) if signed || misordered => {
                Statistics::byte_array(None, None, None, nulls, false)
            }
            Statistics::FixedLenByteArray(_) if signed || misordered => {
                Statistics::fixed_len_byte_array(None, None, None, nulls, false)
            }
            Statistics::Int32(_) if signed && leaf.sort_order() != SortOrder::SIGNED => {
                Statistics::int32(None, None, None, nulls, false)
            }
            Statistics::Int64(_) if signed && leaf.sort_order() != SortOrder::SIGNED => {
                Statistics::int64(None, None, None, nulls, false)
            }
            // Old writers stored NaN as a bound, and then compared no other value with it.
            Statistics::Float(bounds) if has_bound(bounds, |bound| bound.is_nan()) => {
                Statistics::float(None, None, None, nulls, false)
            }
            Statistics::Double(bounds) if has_bound(bounds, |bound| bound.is_nan()) => {
                Statistics::double(None, None, None, nulls, false)
            }
            _ => continue,
        };
        let rebuilt = chunk.clone().into_builder().set_statistics(unbounded);
        *chunk = rebuilt.build()?;
    }
    Ok(builder.set_row_groups(groups).build())
}

fn has_bound<T>(bounds: &ValueStatistics<T>, predicate: impl Fn(&T) -> bool) -> bool {
    bounds
        .min_opt()
        .into_iter()
        .chain(bounds.max_opt())
        .any(predicate)
}
