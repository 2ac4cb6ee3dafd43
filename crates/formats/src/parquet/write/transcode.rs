//! Converts a page of INT64 values to the fixed-length bytes that Hive reads.
//!
//! Timestamps and short decimals are buffered, deduplicated and compared as integers, which is
//! several times faster than as byte strings.

use arrow_schema::{DataType, TimeUnit};
use parquet::basic::Type;
use parquet::data_type::FixedLenByteArray;
use parquet::file::statistics::Statistics;
use parquet::schema::types::ColumnDescriptor;

use super::plain::Bounds;
use crate::parquet::int96;

#[derive(Clone, Copy)]
pub(super) enum Transcoder {
    Int96(TimeUnit),
    /// Big-endian two's complement of this many bytes, at most 8.
    Decimal(usize),
}

impl Transcoder {
    /// The conversion of `data_type` to the type of `column`, if there is one.
    pub(super) fn new(data_type: &DataType, column: &ColumnDescriptor) -> Option<Self> {
        match (data_type, column.physical_type(), column.type_length()) {
            (DataType::Timestamp(unit, _), Type::INT96, _) => Some(Self::Int96(*unit)),
            (DataType::Decimal128(..), Type::FIXED_LEN_BYTE_ARRAY, width @ 1..=8) => {
                Some(Self::Decimal(width as usize))
            }
            _ => None,
        }
    }

    /// The PLAIN encoding of the little-endian integers in `plain`.
    pub(super) fn convert_values(self, plain: &[u8]) -> Vec<u8> {
        let values = plain
            .as_chunks()
            .0
            .iter()
            .map(|&bytes| i64::from_le_bytes(bytes));
        match self {
            Self::Int96(unit) => {
                Vec::from_iter(values.map(|ticks| int96::encode(ticks, unit))).into_flattened()
            }
            Self::Decimal(width) => {
                // Each 8-byte store is partly overwritten by the next.
                let length = values.len() * width;
                let mut output = vec![0; length + 8];
                for (index, digits) in values.enumerate() {
                    let aligned = digits << (64 - 8 * width);
                    output[index * width..][..8].copy_from_slice(&aligned.to_be_bytes());
                }
                output.truncate(length);
                output
            }
        }
    }

    /// The stored form of `bounds`. INT96 has no sort order, and so no bounds.
    pub(super) fn convert_bounds(self, (low, high): Bounds) -> Option<Bounds> {
        matches!(self, Self::Decimal(_))
            .then(|| (self.convert_values(&low), self.convert_values(&high)))
    }

    pub(super) fn create_statistics(self, bounds: Option<Bounds>, null_count: u64) -> Statistics {
        let (low, high) = bounds
            .and_then(|bounds| self.convert_bounds(bounds))
            .unzip();
        let [low, high] = [low, high].map(|bound| bound.map(FixedLenByteArray::from));
        match self {
            Self::Int96(_) => Statistics::int96(None, None, None, Some(null_count), false),
            Self::Decimal(_) => {
                Statistics::fixed_len_byte_array(low, high, None, Some(null_count), false)
            }
        }
    }
}
