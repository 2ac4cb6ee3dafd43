//! Decodes the plain encoding, of data pages and of dictionaries, to Arrow arrays.

use std::hint::select_unpredictable;
use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryViewArray, make_array};
use arrow_buffer::{ArrowNativeType, Buffer, NullBuffer};
use arrow_data::{ArrayData, MAX_INLINE_VIEW_LEN};
use arrow_schema::{DataType, TimeUnit};
use bytes::{Buf, Bytes};
use parquet::basic::Type;
use parquet::data_type::Int96;
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::ColumnDescriptor;

use crate::scatter::scatter_values;

const LENGTH_SIZE: usize = 4;
const MAX_INLINE_LENGTH: usize = MAX_INLINE_VIEW_LEN as usize;

/// Converts the bytes of whole values, and gives them the slots of the valid rows.
type Converter = fn(&[u8], Option<&NullBuffer>) -> Buffer;

#[derive(Clone)]
pub(super) struct PlainDecoder {
    data_type: DataType,
    /// The size of a value and its conversion. `None` for byte arrays.
    fixed: Option<(usize, Converter)>,
}

fn create_length_error() -> ParquetError {
    ParquetError::General("a page ends before its last value".into())
}

fn convert_values<const SIZE: usize, T: ArrowNativeType>(
    bytes: &[u8],
    nulls: Option<&NullBuffer>,
    convert: impl Fn([u8; SIZE]) -> T,
) -> Buffer {
    let values = bytes.as_chunks().0.iter().map(|value| convert(*value));
    scatter_values(values.collect(), nulls).into()
}

fn convert_decimals<const SIZE: usize>(bytes: &[u8], nulls: Option<&NullBuffer>) -> Buffer {
    convert_values(bytes, nulls, |value: [u8; SIZE]| {
        let mut word = [0; 16];
        word[..SIZE].copy_from_slice(&value);
        i128::from_be_bytes(word) >> (128 - 8 * SIZE)
    })
}

fn convert_int96(value: [u8; 12]) -> i64 {
    let (words, mut timestamp) = (value.as_chunks().0, Int96::new());
    let [low, high, day] = [0, 1, 2].map(|index| u32::from_le_bytes(words[index]));
    timestamp.set_data(low, high, day);
    timestamp.to_micros()
}

fn find_converter(leaf: &ColumnDescriptor, data_type: &DataType) -> Option<(usize, Converter)> {
    macro_rules! convert {
        ($size:literal, $convert:expr) => {
            ($size, |bytes, nulls| {
                convert_values::<$size, _>(bytes, nulls, $convert)
            })
        };
    }
    macro_rules! list_decimal_converters {
        ($($size:literal)*) => { [$(convert_decimals::<$size>),*] };
    }
    const DECIMAL_CONVERTERS: [Converter; 16] =
        list_decimal_converters!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);
    use DataType::{Date32, Decimal128, Float32, Float64, Int8, Int16, Int32, Int64, Timestamp};
    Some(match (leaf.physical_type(), data_type) {
        (Type::INT32, Int8) => convert!(4, |it| i32::from_le_bytes(it) as i8),
        (Type::INT32, Int16) => convert!(4, |it| i32::from_le_bytes(it) as i16),
        (Type::INT32, Int32 | Date32) | (Type::FLOAT, Float32) => convert!(4, i32::from_le_bytes),
        (Type::INT64, Int64 | Timestamp(..)) | (Type::DOUBLE, Float64) => {
            convert!(8, i64::from_le_bytes)
        }
        (Type::INT32, Decimal128(..)) => convert!(4, |it| i128::from(i32::from_le_bytes(it))),
        (Type::INT64, Decimal128(..)) => convert!(8, |it| i128::from(i64::from_le_bytes(it))),
        (Type::INT96, Timestamp(TimeUnit::Microsecond, _)) => convert!(12, convert_int96),
        (Type::FIXED_LEN_BYTE_ARRAY, Decimal128(..)) => {
            let size = usize::try_from(leaf.type_length()).ok()?;
            (size, *DECIMAL_CONVERTERS.get(size.checked_sub(1)?)?)
        }
        _ => return None,
    })
}

impl PlainDecoder {
    /// Returns `None` if this cannot decode `leaf` as `data_type`.
    pub(super) fn new(leaf: &ColumnDescriptor, data_type: &DataType) -> Option<Self> {
        let fixed = match (leaf.physical_type(), data_type) {
            (Type::BYTE_ARRAY, DataType::Utf8View | DataType::Utf8 | DataType::Binary) => None,
            _ => Some(find_converter(leaf, data_type)?),
        };
        Some(Self {
            data_type: data_type.clone(),
            fixed,
        })
    }

    /// Returns the offset in `data` that is `value_count` values after `start`.
    fn find_offset(&self, data: &[u8], start: usize, value_count: usize) -> Option<usize> {
        let offset = match self.fixed {
            Some((size, _)) => start + size * value_count,
            None => (0..value_count).try_fold(start, |offset, _| {
                let length = u32::from_le_bytes(*data.get(offset..)?.first_chunk()?);
                Some(offset + LENGTH_SIZE + length as usize)
            })?,
        };
        (offset <= data.len()).then_some(offset)
    }

    /// Consumes `value_count` values of `data`.
    pub(super) fn skip(&self, data: &mut Bytes, value_count: usize) -> Result<Bytes> {
        let size = self.find_offset(data, 0, value_count);
        Ok(data.split_to(size.ok_or_else(create_length_error)?))
    }

    /// Consumes `value_count` values of `data`, and returns a copy of those at the ascending `indexes`.
    pub(super) fn gather(
        &self,
        data: &mut Bytes,
        value_count: usize,
        indexes: &[usize],
    ) -> Result<Bytes> {
        let (mut gathered, mut next_index, mut end) = (Vec::new(), 0, 0);
        for &index in indexes {
            let start = self.find_offset(data, end, index - next_index);
            let start = start.ok_or_else(create_length_error)?;
            end = self
                .find_offset(data, start, 1)
                .ok_or_else(create_length_error)?;
            gathered.extend_from_slice(&data[start..end]);
            next_index = index + 1;
        }
        data.advance(end);
        self.skip(data, value_count - next_index)?;
        Ok(gathered.into())
    }

    /// Consumes `value_count` values of `data`, which are the valid rows of `nulls`.
    pub(super) fn read(
        &self,
        data: &mut Bytes,
        value_count: usize,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        let Some((_, convert)) = self.fixed else {
            let views = read_views(data, value_count, nulls, self.data_type.is_string())?;
            return Ok(arrow_cast::cast(&views, &self.data_type)?);
        };
        let values = convert(&self.skip(data, value_count)?, nulls.as_ref());
        let array = ArrayData::builder(self.data_type.clone())
            .len(nulls.as_ref().map_or(value_count, NullBuffer::len))
            .nulls(nulls)
            .add_buffer(values);
        Ok(make_array(array.build()?))
    }
}

/// Returns views into `data` of its first `count` values, their total size and the bitwise or of their lengths.
fn parse_views(data: &[u8], count: usize) -> Option<(Vec<u128>, usize, u32)> {
    // Every value has its length, which also bounds the allocation.
    let mut views = Vec::with_capacity((count <= data.len() / LENGTH_SIZE).then_some(count)?);
    let (mut offset, mut length_bits) = (0, 0);
    for _ in 0..count {
        let rest = data.get(offset..)?;
        let length = u32::from_le_bytes(*rest.first_chunk()?);
        offset += LENGTH_SIZE;
        views.push(match rest.first_chunk() {
            Some(window) => create_view(window, offset),
            None => create_view(&pad_window(rest), offset),
        });
        offset += length as usize;
        length_bits |= length;
    }
    (offset <= data.len() && u32::try_from(offset).is_ok()).then_some((views, offset, length_bits))
}

/// A length and the bytes after it are in the layout of a view already. `offset` is that of the value.
#[inline(always)]
fn create_view(window: &[u8; 16], offset: usize) -> u128 {
    /// The bits of a window that each length keeps. The last is for all long values.
    static MASKS: [u128; MAX_INLINE_LENGTH + 2] = {
        let (mut masks, mut length) = ([u64::MAX as u128; MAX_INLINE_LENGTH + 2], 0);
        while length <= MAX_INLINE_LENGTH {
            masks[length] = u128::MAX >> (8 * (MAX_INLINE_LENGTH - length));
            length += 1;
        }
        masks
    };
    let window = u128::from_le_bytes(*window);
    let length = window as u32 as usize;
    let offset = select_unpredictable(length > MAX_INLINE_LENGTH, offset, 0);
    window & MASKS[length.min(MAX_INLINE_LENGTH + 1)] | (offset as u128) << 96
}

#[cold]
fn pad_window(bytes: &[u8]) -> [u8; 16] {
    std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0))
}

/// Whether each value of `stored` is UTF-8. The other arguments are those that `parse_views` returned.
fn is_valid_text(stored: &[u8], views: &[u128], length_bits: u32) -> bool {
    // Lengths whose bytes are ASCII separate the values at character boundaries.
    if length_bits & 0x8080_8080 == 0 {
        return simdutf8::basic::from_utf8(stored).is_ok();
    }
    let (mut text, mut offset) = (stored.to_vec(), 0);
    for view in views {
        text[offset..offset + LENGTH_SIZE].fill(0);
        offset += LENGTH_SIZE + *view as u32 as usize;
    }
    simdutf8::basic::from_utf8(&text).is_ok()
}

fn read_views(
    data: &mut Bytes,
    count: usize,
    nulls: Option<NullBuffer>,
    is_text: bool,
) -> Result<ArrayRef> {
    let (views, size, length_bits) = parse_views(data, count).ok_or_else(create_length_error)?;
    let stored = data.split_to(size);
    if is_text && !is_valid_text(&stored, &views, length_bits) {
        // The `parquet` crate has the same message.
        return Err(ParquetError::General("encountered non UTF-8 data".into()));
    }
    let has_long_value = length_bits as usize > MAX_INLINE_LENGTH
        && views
            .iter()
            .any(|view| *view as u32 as usize > MAX_INLINE_LENGTH);
    let buffers = Vec::from_iter(has_long_value.then(|| Buffer::from(stored)));
    let views = scatter_values(views, nulls.as_ref()).into();
    // SAFETY: `parse_views` gives each inline view zero padding, and each other one the prefix,
    // offset and length of a range of `stored`, which is then buffer 0. A NULL has the empty view,
    // and `scatter_values` gives as many views as `nulls` has rows.
    let values = unsafe { BinaryViewArray::new_unchecked(views, buffers, nulls) };
    if !is_text {
        return Ok(Arc::new(values));
    }
    // SAFETY: `is_valid_text` has validated the values.
    Ok(Arc::new(unsafe { values.to_string_view_unchecked() }))
}
