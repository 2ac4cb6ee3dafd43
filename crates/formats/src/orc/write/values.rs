//! Encodes the values of a column that are not NULL, and accumulates their statistics.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type,
    Int64Type, TimestampMicrosecondType, TimestampNanosecondType,
};
use arrow_array::{Array, ArrowPrimitiveType};
use arrow_schema::{DataType, TimeUnit};
use datafusion_hive_model::{Error, Result, Value};

use super::runs::write_varint;
use super::statistics_builder::{StatisticsBuilder, to_string_bound};
use super::stream::{
    BooleanRleEncoder, EncodedStream, IntegerRleEncoder, RleEncoder, StreamWriter,
};
use super::strings::StringEncoder;
use crate::orc::codec::Codec;
use crate::orc::proto::{ColumnEncoding, Encoding, Kind, StreamKind};
use crate::orc::{EPOCH, bloom};
use crate::scalar::decimal;

/// The statistics and bloom filter hashes of the current row group.
#[derive(Default)]
pub(super) struct ValueStatistics {
    pub(super) builder: StatisticsBuilder,
    /// The hashes for a bloom filter, if the column has one.
    pub(super) hashes: Option<Vec<u64>>,
}

impl ValueStatistics {
    fn add_hashes(&mut self, hashes: impl Iterator<Item = u64>) {
        if let Some(known) = &mut self.hashes {
            known.extend(hashes);
        }
    }
}

pub(super) enum ValueEncoder {
    Booleans(BooleanRleEncoder),
    /// A `tinyint`, or the tags of a union.
    Bytes(RleEncoder<u8>),
    Integers(IntegerRleEncoder),
    Floats(StreamWriter),
    Strings(StringEncoder),
    Decimals(StreamWriter, IntegerRleEncoder),
    Timestamps(IntegerRleEncoder, IntegerRleEncoder),
    Lengths(IntegerRleEncoder),
    Struct,
}

impl ValueEncoder {
    pub(super) fn new(kind: Kind, codec: Codec) -> Self {
        match kind {
            Kind::Boolean => Self::Booleans(BooleanRleEncoder::new(codec)),
            Kind::Byte | Kind::Union => Self::Bytes(RleEncoder::new_bytes(codec)),
            Kind::Short | Kind::Int | Kind::Long | Kind::Date => {
                Self::Integers(IntegerRleEncoder::new_signed(codec))
            }
            Kind::Float | Kind::Double => Self::Floats(StreamWriter::new(codec)),
            Kind::String | Kind::Varchar | Kind::Char => {
                Self::Strings(StringEncoder::new(codec, true))
            }
            Kind::Binary => Self::Strings(StringEncoder::new(codec, false)),
            Kind::Decimal => Self::Decimals(
                StreamWriter::new(codec),
                IntegerRleEncoder::new_signed(codec),
            ),
            Kind::Timestamp | Kind::TimestampInstant => Self::Timestamps(
                IntegerRleEncoder::new_signed(codec),
                IntegerRleEncoder::new_unsigned(codec),
            ),
            Kind::List | Kind::Map => Self::Lengths(IntegerRleEncoder::new_unsigned(codec)),
            Kind::Struct => Self::Struct,
        }
    }

    /// Adds scalars, of which none is NULL, to a column of type `declared`.
    pub(super) fn write(
        &mut self,
        array: &dyn Array,
        declared: &DataType,
        statistics: &mut ValueStatistics,
    ) -> Result<()> {
        let found = array.data_type();
        match (self, found) {
            (Self::Strings(out), DataType::Utf8View) if *declared != DataType::Binary => {
                write_text(array.as_string_view().iter().flatten(), out, statistics);
            }
            (Self::Strings(out), DataType::Utf8) if *declared != DataType::Binary => {
                write_text(array.as_string::<i32>().iter().flatten(), out, statistics);
            }
            (
                Self::Timestamps(seconds, fractions),
                DataType::Timestamp(TimeUnit::Microsecond, _),
            ) => {
                let values = get_native_values::<TimestampMicrosecondType>(array);
                write_timestamps::<1000>(values, seconds, fractions, statistics)?;
            }
            (
                Self::Timestamps(seconds, fractions),
                DataType::Timestamp(TimeUnit::Nanosecond, _),
            ) => {
                let values = get_native_values::<TimestampNanosecondType>(array);
                write_timestamps::<1>(values, seconds, fractions, statistics)?;
            }
            _ if found != declared => return Err(create_type_error(array)),
            (Self::Strings(out), _) => {
                let values = || array.as_binary::<i32>().iter().flatten();
                values().for_each(|value| _ = out.push(value));
                statistics
                    .builder
                    .add_to_sum(Some(values().map(|value| value.len() as i128).sum()));
                statistics.add_hashes(values().map(bloom::hash_bytes));
            }
            (Self::Booleans(out), _) => {
                out.extend(array.as_boolean().values());
                statistics
                    .builder
                    .add_to_sum(Some(array.as_boolean().true_count() as i128));
            }
            (Self::Bytes(out), _) => {
                out.extend(record_integers::<Int8Type>(array, statistics).map(|value| value as u8));
            }
            (Self::Integers(out), DataType::Int16) => {
                out.extend(record_integers::<Int16Type>(array, statistics))
            }
            (Self::Integers(out), DataType::Int32) => {
                out.extend(record_integers::<Int32Type>(array, statistics))
            }
            (Self::Integers(out), DataType::Int64) => {
                out.extend(record_integers::<Int64Type>(array, statistics))
            }
            (Self::Integers(out), _) => {
                let days = get_native_values::<Date32Type>(array).iter().copied();
                statistics
                    .builder
                    .update_bounds_from(days.clone(), Value::Date);
                statistics.add_hashes(days.clone().map(|day| bloom::hash_integer(day.into())));
                out.extend(days.map(i64::from));
            }
            (Self::Floats(out), DataType::Float32) => {
                write_floats(
                    get_native_values::<Float32Type>(array),
                    f32::to_le_bytes,
                    out,
                    statistics,
                );
            }
            (Self::Floats(out), _) => {
                write_floats(
                    get_native_values::<Float64Type>(array),
                    f64::to_le_bytes,
                    out,
                    statistics,
                );
            }
            (Self::Decimals(out, scales), &DataType::Decimal128(precision, scale)) => {
                write_decimals(
                    get_native_values::<Decimal128Type>(array),
                    precision,
                    out,
                    &mut statistics.builder,
                )?;
                scales.extend(std::iter::repeat_n(scale.into(), array.len()));
            }
            _ => return Err(create_type_error(array)),
        }
        Ok(())
    }

    pub(super) fn start_group(&mut self) {
        match self {
            Self::Booleans(data) => data.start_group(),
            Self::Bytes(data) => data.start_group(),
            Self::Integers(data) | Self::Lengths(data) => data.start_group(),
            Self::Floats(data) => data.start_group(),
            Self::Strings(data) => data.start_group(),
            Self::Decimals(data, scales) => {
                data.start_group();
                scales.start_group();
            }
            Self::Timestamps(seconds, fractions) => {
                seconds.start_group();
                fractions.start_group();
            }
            Self::Struct => {}
        }
    }

    pub(super) fn memory_size(&self) -> usize {
        match self {
            Self::Booleans(data) => data.memory_size(),
            Self::Bytes(data) => data.memory_size(),
            Self::Integers(data) | Self::Lengths(data) => data.memory_size(),
            Self::Floats(data) => data.memory_size(),
            Self::Strings(data) => data.memory_size(),
            Self::Decimals(data, scales) => data.memory_size() + scales.memory_size(),
            Self::Timestamps(seconds, fractions) => seconds.memory_size() + fractions.memory_size(),
            Self::Struct => 0,
        }
    }

    /// The streams, in the order of their positions in the row index, and how they are encoded.
    pub(super) fn finish(self) -> (Vec<(StreamKind, EncodedStream)>, ColumnEncoding) {
        use StreamKind::{Data, Length, Secondary};
        let mut encoding = ColumnEncoding::default();
        let (streams, kind) = match self {
            Self::Booleans(data) => (vec![(Data, data.finish())], Encoding::Direct),
            Self::Bytes(data) => (vec![(Data, data.finish())], Encoding::Direct),
            Self::Floats(data) => (vec![(Data, data.finish())], Encoding::Direct),
            Self::Struct => (Vec::new(), Encoding::Direct),
            Self::Integers(data) => (vec![(Data, data.finish())], Encoding::DirectV2),
            Self::Lengths(lengths) => (vec![(Length, lengths.finish())], Encoding::DirectV2),
            Self::Decimals(data, scales) => (
                vec![(Data, data.finish()), (Secondary, scales.finish())],
                Encoding::DirectV2,
            ),
            Self::Timestamps(seconds, fractions) => (
                vec![(Data, seconds.finish()), (Secondary, fractions.finish())],
                Encoding::DirectV2,
            ),
            Self::Strings(data) => {
                let (streams, size) = data.finish();
                encoding.dictionary_size = size;
                (
                    streams,
                    size.map_or(Encoding::DirectV2, |_| Encoding::DictionaryV2),
                )
            }
        };
        encoding.set_kind(kind);
        (streams, encoding)
    }
}

pub(super) fn create_type_error(array: &dyn Array) -> Error {
    Error::invalid(format!(
        "values of type {} do not match the column type",
        array.data_type()
    ))
}

fn get_native_values<T: ArrowPrimitiveType>(array: &dyn Array) -> &[T::Native] {
    array.as_primitive::<T>().values()
}

/// Adds the integers in `array` to `statistics`, and returns them as `i64`.
fn record_integers<'a, T>(
    array: &'a dyn Array,
    statistics: &mut ValueStatistics,
) -> impl Iterator<Item = i64> + use<'a, T>
where
    T: ArrowPrimitiveType<Native: Into<i64>>,
{
    let values = get_native_values::<T>(array)
        .iter()
        .map(|&value| value.into());
    statistics
        .builder
        .update_bounds_from(values.clone(), Value::Integer);
    statistics
        .builder
        .add_to_sum(Some(values.clone().map(i128::from).sum()));
    statistics.add_hashes(values.clone().map(bloom::hash_integer));
    values
}

fn write_floats<T: Copy + Into<f64>, const N: usize>(
    values: &[T],
    to_bytes: impl Fn(T) -> [u8; N],
    out: &mut StreamWriter,
    statistics: &mut ValueStatistics,
) {
    out.write(|out| out.extend(values.iter().flat_map(|&value| to_bytes(value))));
    let doubles = values.iter().map(|&value| value.into());
    statistics.builder.update_bounds_from(
        doubles.clone().filter(|value| !value.is_nan()),
        Value::Double,
    );
    statistics.builder.float_sum += doubles.clone().sum::<f64>();
    // A search for either zero must find the other.
    let zeros = doubles
        .clone()
        .filter(|&value| value == 0.0)
        .map(|zero| -zero);
    statistics.add_hashes(
        doubles
            .chain(zeros)
            .map(|value| bloom::hash_integer(value.to_bits() as i64)),
    );
}

fn write_text<'a>(
    values: impl Iterator<Item = &'a str>,
    out: &mut StringEncoder,
    statistics: &mut ValueStatistics,
) {
    let mut total = 0;
    let unseen = values.filter(|value| {
        total += value.len();
        out.push(value.as_bytes())
    });
    let unseen = unseen.inspect(|value| {
        if let Some(hashes) = &mut statistics.hashes {
            hashes.push(bloom::hash_bytes(value.as_bytes()));
        }
    });
    statistics
        .builder
        .update_bounds_from(unseen, to_string_bound);
    statistics.builder.add_to_sum(Some(total as i128));
}

fn write_decimals(
    values: &[i128],
    precision: u8,
    out: &mut StreamWriter,
    summary: &mut StatisticsBuilder,
) -> Result<()> {
    summary.update_bounds_from(values.iter().copied(), Value::Decimal);
    if let Some(&(Value::Decimal(min), Value::Decimal(max))) = summary.range()
        && !(decimal::fits_precision(min, precision) && decimal::fits_precision(max, precision))
    {
        return Err(Error::invalid(format!(
            "a decimal has more than {precision} digits"
        )));
    }
    summary.add_to_sum(
        values
            .iter()
            .try_fold(0, |sum: i128, &value| sum.checked_add(value)),
    );
    out.write(|out| {
        values
            .iter()
            .for_each(|value| write_varint((value << 1 ^ value >> 127) as u128, out))
    });
    Ok(())
}

/// Writes values that count units of `NANOS` nanoseconds.
fn write_timestamps<const NANOS: i64>(
    values: &[i64],
    seconds: &mut IntegerRleEncoder,
    fractions: &mut IntegerRleEncoder,
    statistics: &mut ValueStatistics,
) -> Result<()> {
    let per_second = 1_000_000_000 / NANOS;
    let split = values.iter().map(|value| {
        (
            value.div_euclid(per_second),
            value.rem_euclid(per_second) * NANOS,
        )
    });
    // Before 1970, a value with a millisecond or more is stored a second late, and readers subtract
    // that second only from negative values. So the last second of 1969 has no encoding.
    let is_late = |whole: i64, nanos: i64| whole < 0 && nanos >= 1_000_000;
    if split
        .clone()
        .any(|(whole, nanos)| whole == -1 && is_late(whole, nanos))
    {
        return Err(Error::invalid(
            "ORC cannot represent a timestamp from 1969-12-31 23:59:59.001 to the end of that second",
        )
        .with_help("readers would decode the value as a time in 1970; round the value, or use Parquet"));
    }
    seconds.extend(
        split
            .clone()
            .map(|(whole, nanos)| whole + i64::from(is_late(whole, nanos)) - EPOCH),
    );
    fractions.extend(split.map(|(_, nanos)| encode_nanos(nanos)));
    let to_value = |value| Value::Timestamp(i128::from(value) * i128::from(NANOS));
    statistics
        .builder
        .update_bounds_from(values.iter().copied(), to_value);
    Ok(())
}

/// Drops two or more trailing zeros, and stores their count minus one in the low three bits.
fn encode_nanos(nanos: i64) -> i64 {
    if nanos == 0 || nanos % 100 != 0 {
        return nanos << 3;
    }
    let (mut digits, mut zeros) = (nanos / 100, 1);
    while digits % 10 == 0 {
        (digits, zeros) = (digits / 10, zeros + 1);
    }
    digits << 3 | zeros
}
