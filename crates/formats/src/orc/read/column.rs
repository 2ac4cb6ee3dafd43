//! Decodes one column of a stripe, with those nested in it, directly into Arrow.

use std::sync::Arc;

use arrow_array::types::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
};
use arrow_array::{ArrayRef, BooleanArray};
use arrow_schema::DataType;
use datafusion_hive_model::Result;

use super::byte_runs::{BooleanRleDecoder, ByteRleDecoder};
use super::integers::IntegerRleDecoder;
use super::stream::Stream;
use super::stripe::Stripe;
use super::times::TimestampDecoder;
use super::validity::RowValidity;
use super::{decimals, nested, strings};
use crate::calendar::{WriterTimeZone, rebase_day};
use crate::loss::Losses;
use crate::orc::create_corrupt_error;
use crate::orc::proto::{Encoding, Kind, StreamKind};
use crate::orc::schema::Column;

pub(super) struct ColumnReader {
    data_type: DataType,
    present: Option<BooleanRleDecoder>,
    values: ValueDecoder,
    children: Vec<ColumnReader>,
    /// The losses in the arrays that were read since the last `take`.
    pub(super) losses: Losses,
}

enum ValueDecoder {
    Booleans(BooleanRleDecoder),
    Bytes(ByteRleDecoder),
    Integers(IntegerRleDecoder),
    JulianDays(IntegerRleDecoder),
    Floats(Stream),
    Strings(Stream, IntegerRleDecoder),
    /// The entries, the indices, and whether an entry had invalid UTF-8.
    Dictionary(ArrayRef, IntegerRleDecoder, bool),
    Decimals(Stream, IntegerRleDecoder, (u8, i8)),
    Timestamps(TimestampDecoder),
    Lengths(IntegerRleDecoder),
    Tags(ByteRleDecoder),
    Struct,
}

impl ColumnReader {
    pub(super) fn new(column: &Column, stripe: &Stripe) -> Result<Self> {
        let data_type = column.field.data_type().clone();
        let encoding = stripe.get_encoding(column.id)?;
        let version_2 = matches!(encoding.kind(), Encoding::DirectV2 | Encoding::DictionaryV2);
        let stream = |kind| stripe.open_stream(column.id, kind);
        let signed = |kind| IntegerRleDecoder::new(stream(kind), version_2, true);
        let unsigned = |kind| IntegerRleDecoder::new(stream(kind), version_2, false);
        let values = match (&data_type, column.kind) {
            (_, Kind::Boolean) => {
                ValueDecoder::Booleans(BooleanRleDecoder::new(stream(StreamKind::Data)))
            }
            (_, Kind::Byte) => ValueDecoder::Bytes(ByteRleDecoder::new(stream(StreamKind::Data))),
            (_, Kind::Date) if stripe.writer_version().uses_hybrid_calendar => {
                ValueDecoder::JulianDays(signed(StreamKind::Data))
            }
            (_, Kind::Short | Kind::Int | Kind::Long | Kind::Date) => {
                ValueDecoder::Integers(signed(StreamKind::Data))
            }
            (_, Kind::Float | Kind::Double) => ValueDecoder::Floats(stream(StreamKind::Data)),
            (_, Kind::List | Kind::Map) => ValueDecoder::Lengths(unsigned(StreamKind::Length)),
            (_, Kind::Union) => ValueDecoder::Tags(ByteRleDecoder::new(stream(StreamKind::Data))),
            (_, Kind::Struct) => ValueDecoder::Struct,
            (&DataType::Decimal128(precision, scale), _) => {
                let scales = signed(StreamKind::Secondary);
                ValueDecoder::Decimals(stream(StreamKind::Data), scales, (precision, scale))
            }
            (DataType::Timestamp(_, instant), _) => ValueDecoder::Timestamps(TimestampDecoder {
                seconds: signed(StreamKind::Data),
                fractions: unsigned(StreamKind::Secondary),
                zone: if instant.is_some() {
                    WriterTimeZone::UTC
                } else {
                    stripe.get_time_zone()?
                },
                writer_version: stripe.writer_version(),
            }),
            _ if stripe.has_dictionary(column.id) => {
                let mut losses = Losses::default();
                let entries = strings::read_direct(
                    &mut stream(StreamKind::DictionaryData),
                    &mut unsigned(StreamKind::Length),
                    &RowValidity::all_valid(encoding.dictionary_size() as usize),
                    &data_type,
                    &mut losses,
                )?;
                ValueDecoder::Dictionary(entries, unsigned(StreamKind::Data), !losses.is_empty())
            }
            _ => ValueDecoder::Strings(stream(StreamKind::Data), unsigned(StreamKind::Length)),
        };
        let children = column.children.iter().map(|child| Self::new(child, stripe));
        Ok(Self {
            data_type,
            present: stripe.open_present_stream(column.id),
            values,
            children: children.collect::<Result<_>>()?,
            losses: Losses::default(),
        })
    }

    /// Reads a value for each of the parent's rows. Where the parent is NULL, so is the value.
    pub(super) fn read(&mut self, parent: &RowValidity) -> Result<ArrayRef> {
        let slots = &match &mut self.present {
            Some(present) => parent.with_present_bits(present.read(parent.valid_count())?),
            None => parent.clone(),
        };
        let (count, data_type) = (slots.valid_count(), &self.data_type);
        // Indexed by the values that are not NULL.
        let mut value_losses = Losses::default();
        let array: ArrayRef = match &mut self.values {
            ValueDecoder::Booleans(data) => {
                let bits = slots.scatter_bits(data.read(count)?);
                Arc::new(BooleanArray::new(bits, slots.nulls.clone()))
            }
            ValueDecoder::Bytes(data) => {
                slots.build_array::<Int8Type>(read_signed_bytes(data, count)?)
            }
            ValueDecoder::Integers(data) => match data_type {
                DataType::Int16 => {
                    slots
                        .build_array::<Int16Type>(read_narrowed(data, count, |value| value as i16)?)
                }
                DataType::Int32 => slots.build_array::<Int32Type>(read_ints(data, count)?),
                DataType::Date32 => slots.build_array::<Date32Type>(read_ints(data, count)?),
                _ => slots.build_array::<Int64Type>(data.read(count)?),
            },
            ValueDecoder::JulianDays(data) => slots.build_array::<Date32Type>(
                read_ints(data, count)?
                    .into_iter()
                    .map(rebase_day)
                    .collect(),
            ),
            ValueDecoder::Floats(data) => match data_type {
                DataType::Float32 => {
                    slots.build_array::<Float32Type>(data.read(count, f32::from_le_bytes)?)
                }
                _ => slots.build_array::<Float64Type>(data.read(count, f64::from_le_bytes)?),
            },
            ValueDecoder::Strings(data, lengths) => {
                strings::read_direct(data, lengths, slots, data_type, &mut self.losses)?
            }
            ValueDecoder::Dictionary(entries, numbers, is_repaired) => {
                let array = strings::read_dictionary_values(entries, numbers, slots)?;
                if *is_repaired {
                    strings::count_repaired_values(&array, &mut self.losses)?;
                }
                array
            }
            ValueDecoder::Decimals(data, scales, shape) => {
                let values =
                    decimals::read_decimals(data, scales, count, *shape, &mut value_losses)?;
                let array = slots.build_primitive_array::<Decimal128Type>(values);
                Arc::new(array.with_data_type(data_type.clone()))
            }
            ValueDecoder::Timestamps(timestamps) => {
                timestamps.read(slots, data_type, &mut value_losses)?
            }
            ValueDecoder::Lengths(lengths) => nested::read_collection(
                lengths.read(count)?,
                &mut self.children,
                slots,
                data_type,
                &mut self.losses,
            )?,
            ValueDecoder::Tags(tags) => nested::read_union(
                read_signed_bytes(tags, count)?,
                &mut self.children,
                slots,
                data_type,
            )?,
            ValueDecoder::Struct => nested::read_struct(&mut self.children, slots, data_type)?,
        };
        self.losses
            .merge(&mut value_losses, |index| slots.get_row(index));
        for child in &mut self.children {
            self.losses.merge(&mut child.losses, |index| index);
        }
        Ok(array)
    }

    /// Moves to the start of a row group.
    pub(super) fn seek(&mut self, group: usize) -> Result<()> {
        if let Some(present) = &mut self.present {
            present.seek(group)?;
        }
        match &mut self.values {
            ValueDecoder::Booleans(data) => data.seek(group)?,
            ValueDecoder::Bytes(data) | ValueDecoder::Tags(data) => _ = data.seek(group)?,
            ValueDecoder::Floats(data) => _ = data.seek(group)?,
            ValueDecoder::Integers(data)
            | ValueDecoder::JulianDays(data)
            | ValueDecoder::Dictionary(_, data, _)
            | ValueDecoder::Lengths(data) => data.seek(group)?,
            ValueDecoder::Strings(data, second) | ValueDecoder::Decimals(data, second, _) => {
                data.seek(group)?;
                second.seek(group)?;
            }
            ValueDecoder::Timestamps(timestamps) => {
                timestamps.seconds.seek(group)?;
                timestamps.fractions.seek(group)?;
            }
            ValueDecoder::Struct => {}
        }
        self.children
            .iter_mut()
            .try_for_each(|child| child.seek(group))
    }
}

fn read_signed_bytes(data: &mut ByteRleDecoder, count: usize) -> Result<Vec<i8>> {
    Ok(data.read(count)?.into_iter().map(u8::cast_signed).collect())
}

fn read_ints(data: &mut IntegerRleDecoder, count: usize) -> Result<Vec<i32>> {
    read_narrowed(data, count, |value| value as i32)
}

fn read_narrowed<T>(
    data: &mut IntegerRleDecoder,
    count: usize,
    cast: impl Fn(i64) -> T,
) -> Result<Vec<T>> {
    let bits = || 8 * size_of::<T>();
    let (values, seen) =
        data.read_checked(count, cast, |value| value.wrapping_add(1 << (bits() - 1)))?;
    if seen >> bits() != 0 {
        return Err(create_corrupt_error(format!(
            "a value does not fit in {} bits",
            bits()
        )));
    }
    Ok(values)
}
