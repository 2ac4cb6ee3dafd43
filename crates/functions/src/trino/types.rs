//! Trino's types, their Arrow representations and their implicit coercions.
//!
//! A type that Arrow lacks is a struct whose field names start with `$`. Unlike field metadata, that
//! survives every DataFusion operator, and no function mistakes it for text.

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StructArray};
use arrow::datatypes::{DataType, Field, Fields, IntervalUnit, TimeUnit};
use datafusion_common::{Result, plan_err};
use serde::{Deserialize, Serialize};

use crate::common::time_zone::Zone;

pub(super) const MAX_DECIMAL_PRECISION: u8 = 38;
const JSON_FIELD: &str = "$json";
const IP_ADDRESS_FIELD: &str = "$ipaddress";
const INSTANT_FIELD: &str = "$instant";

/// A type of the trino dialect.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(
    missing_docs,
    reason = "the variants are the SQL types of the same names"
)]
pub enum TrinoType {
    /// The type of `NULL`.
    Unknown,
    Boolean,
    TinyInt,
    SmallInt,
    Integer,
    BigInt,
    Real,
    Double,
    /// The precision and the scale.
    Decimal(u8, u8),
    Varchar(Option<u32>),
    Char(u32),
    Varbinary,
    Json,
    Date,
    Time(u8),
    Timestamp(u8),
    /// The precision, and the zone if every value has the same one.
    TimestampTz(u8, Option<Zone>),
    IntervalYearToMonth,
    IntervalDayToSecond,
    Uuid,
    IpAddress,
    Array(Box<TrinoType>),
    Map(Box<TrinoType>, Box<TrinoType>),
    Row(Vec<(String, TrinoType)>),
}

use TrinoType::{
    BigInt, Boolean, Char, Date, Decimal, Double, Integer, IntervalDayToSecond,
    IntervalYearToMonth, IpAddress, Json, Map, Real, Row, SmallInt, Time, Timestamp, TimestampTz,
    TinyInt, Unknown, Uuid, Varbinary, Varchar,
};

impl TrinoType {
    pub(super) const VARCHAR: Self = Varchar(None);

    /// Returns the name that stands for the anonymous row field at `index`.
    pub fn name_anonymous_field(index: usize) -> String {
        format!("field{index}")
    }

    /// Returns the type of values that are represented as `data_type`.
    ///
    /// # Errors
    /// If Trino has no such type.
    pub fn from_arrow(data_type: &DataType) -> Result<Self> {
        use DataType as Arrow;
        let from_field = |field: &Field| Self::from_arrow(field.data_type());
        Ok(match data_type {
            Arrow::Null => Unknown,
            Arrow::Boolean => Boolean,
            Arrow::Int8 => TinyInt,
            Arrow::Int16 | Arrow::UInt8 => SmallInt,
            Arrow::Int32 | Arrow::UInt16 => Integer,
            Arrow::Int64 | Arrow::UInt32 | Arrow::UInt64 => BigInt,
            Arrow::Float16 | Arrow::Float32 => Real,
            Arrow::Float64 => Double,
            Arrow::Decimal32(precision, scale @ 0..)
            | Arrow::Decimal64(precision, scale @ 0..)
            | Arrow::Decimal128(precision, scale @ 0..) => Decimal(*precision, *scale as u8),
            Arrow::Utf8 | Arrow::LargeUtf8 | Arrow::Utf8View => Self::VARCHAR,
            Arrow::FixedSizeBinary(16) => Uuid,
            Arrow::Binary | Arrow::LargeBinary | Arrow::BinaryView | Arrow::FixedSizeBinary(_) => {
                Varbinary
            }
            Arrow::Date32 | Arrow::Date64 => Date,
            Arrow::Time32(unit) | Arrow::Time64(unit) => Time(get_unit_precision(*unit)),
            Arrow::Timestamp(unit, None) => Timestamp(get_unit_precision(*unit)),
            Arrow::Timestamp(unit, Some(zone)) if let Some(zone) = Zone::parse(zone) => {
                TimestampTz(get_unit_precision(*unit), Some(zone))
            }
            Arrow::Interval(IntervalUnit::YearMonth) => IntervalYearToMonth,
            Arrow::Duration(_) => IntervalDayToSecond,
            Arrow::Dictionary(_, values) => Self::from_arrow(values)?,
            Arrow::List(element) | Arrow::LargeList(element) | Arrow::FixedSizeList(element, _) => {
                Self::Array(Box::new(from_field(element)?))
            }
            Arrow::Map(entries, _)
                if let Arrow::Struct(fields) = entries.data_type()
                    && let [key, value] = &fields[..] =>
            {
                Map(Box::new(from_field(key)?), Box::new(from_field(value)?))
            }
            Arrow::Struct(fields) => match fields
                .first()
                .map(|first| (first.name().as_str(), first.data_type()))
            {
                Some((JSON_FIELD, _)) => Json,
                Some((IP_ADDRESS_FIELD, _)) => IpAddress,
                Some((INSTANT_FIELD, Arrow::Timestamp(unit, _))) => {
                    TimestampTz(get_unit_precision(*unit), None)
                }
                _ => {
                    let fields = fields
                        .iter()
                        .map(|field| Ok((field.name().clone(), from_field(field)?)));
                    Row(fields.collect::<Result<_>>()?)
                }
            },
            other => {
                return plan_err!("the Arrow type {other} has no equivalent in the trino dialect");
            }
        })
    }

    /// Returns the representation of this type, which matches that of a table's columns.
    pub fn to_arrow(&self) -> DataType {
        match self {
            Varchar(_) | Char(_) => DataType::Utf8View,
            _ => self.to_nested_arrow(),
        }
    }

    /// Returns the representation inside an array, map or row.
    pub(super) fn to_nested_arrow(&self) -> DataType {
        let to_field = |name: &str, inner: &Self| Field::new(name, inner.to_nested_arrow(), true);
        let wrap =
            |name, data_type| DataType::Struct(vec![Field::new(name, data_type, true)].into());
        match self {
            Unknown => DataType::Null,
            Boolean => DataType::Boolean,
            TinyInt => DataType::Int8,
            SmallInt => DataType::Int16,
            Integer => DataType::Int32,
            BigInt => DataType::Int64,
            Real => DataType::Float32,
            Double => DataType::Float64,
            Decimal(precision, scale) => DataType::Decimal128(*precision, *scale as i8),
            Varchar(_) | Char(_) => DataType::Utf8,
            Varbinary => DataType::Binary,
            Json => wrap(JSON_FIELD, DataType::Utf8View),
            Date => DataType::Date32,
            Time(precision @ ..=3) => DataType::Time32(get_precision_unit(*precision)),
            Time(precision) => DataType::Time64(get_precision_unit(*precision)),
            Timestamp(precision) => DataType::Timestamp(get_precision_unit(*precision), None),
            TimestampTz(precision, Some(zone)) => DataType::Timestamp(
                get_precision_unit(*precision),
                Some(zone.to_string().into()),
            ),
            TimestampTz(precision, None) => DataType::Struct(Fields::from(vec![
                to_field(INSTANT_FIELD, &TimestampTz(*precision, Some(Zone::UTC))),
                to_field("$zone", &SmallInt),
            ])),
            IntervalYearToMonth => DataType::Interval(IntervalUnit::YearMonth),
            IntervalDayToSecond => DataType::Duration(TimeUnit::Millisecond),
            Uuid => DataType::FixedSizeBinary(16),
            IpAddress => wrap(IP_ADDRESS_FIELD, DataType::FixedSizeBinary(16)),
            Self::Array(element) => DataType::List(Arc::new(to_field("item", element))),
            Map(key, value) => {
                let fields = vec![
                    to_field("key", key).with_nullable(false),
                    to_field("value", value),
                ];
                DataType::Map(Arc::new(Field::new_struct("entries", fields, false)), false)
            }
            Row(fields) => DataType::Struct(
                fields
                    .iter()
                    .map(|(name, inner)| to_field(name, inner))
                    .collect(),
            ),
        }
    }

    /// Builds an array of a type that is represented as a struct. The first child gives its NULLs.
    pub(super) fn wrap_children(&self, children: Vec<ArrayRef>) -> Result<ArrayRef> {
        let DataType::Struct(fields) = self.to_arrow() else {
            return plan_err!("{self} is not represented as a struct");
        };
        let nulls = children.first().and_then(|first| first.nulls().cloned());
        Ok(Arc::new(StructArray::try_new(fields, children, nulls)?))
    }

    pub(super) fn is_integer(&self) -> bool {
        matches!(self, TinyInt | SmallInt | Integer | BigInt)
    }

    pub(super) fn is_floating(&self) -> bool {
        matches!(self, Real | Double)
    }

    pub(super) fn is_numeric(&self) -> bool {
        self.to_decimal().is_some() || self.is_floating()
    }

    pub(super) fn is_text(&self) -> bool {
        matches!(self, Varchar(_) | Char(_))
    }

    pub(super) fn is_datetime(&self) -> bool {
        matches!(self, Date | Time(_) | Timestamp(_) | TimestampTz(..))
    }

    pub(super) fn is_interval(&self) -> bool {
        matches!(self, IntervalYearToMonth | IntervalDayToSecond)
    }

    pub(super) fn is_nested(&self) -> bool {
        matches!(self, Self::Array(_) | Map(..) | Row(_))
    }

    /// Returns the precision and scale of the decimal that holds every value of an exact number type.
    pub(super) fn to_decimal(&self) -> Option<(u8, u8)> {
        Some(match self {
            TinyInt => (3, 0),
            SmallInt => (5, 0),
            Integer => (10, 0),
            BigInt => (19, 0),
            Decimal(precision, scale) => (*precision, *scale),
            _ => return None,
        })
    }

    /// Returns the fractional digits of a time or timestamp, and 0 for other types.
    pub(super) fn get_time_precision(&self) -> u8 {
        match self {
            Time(precision) | Timestamp(precision) | TimestampTz(precision, _) => *precision,
            _ => 0,
        }
    }

    /// Returns this type with `precision` fractional digits, if it is a time or a timestamp.
    pub fn with_time_precision(&self, precision: u8) -> Self {
        match self {
            Time(_) => Time(precision),
            Timestamp(_) => Timestamp(precision),
            TimestampTz(_, zone) => TimestampTz(precision, *zone),
            other => other.clone(),
        }
    }

    /// Replaces each type inside arrays, maps and rows, or else this type.
    pub(super) fn map_leaves(&self, replace: &impl Fn(&Self) -> Self) -> Self {
        let map = |inner: &Self| inner.map_leaves(replace);
        match self {
            Self::Array(element) => Self::Array(Box::new(map(element))),
            Map(key, value) => Map(Box::new(map(key)), Box::new(map(value))),
            Row(fields) => Row(fields
                .iter()
                .map(|(name, inner)| (name.clone(), map(inner)))
                .collect()),
            leaf => replace(leaf),
        }
    }

    /// Returns the type that both types are implicitly coerced to, as Trino's `TypeCoercion` does.
    pub fn find_supertype(&self, other: &Self) -> Option<Self> {
        let precision = self.get_time_precision().max(other.get_time_precision());
        Some(match (self, other) {
            _ if self == other => self.clone(),
            (Unknown, known) | (known, Unknown) => known.clone(),
            (Double, number) | (number, Double) if number.is_numeric() => Double,
            (Real, number) | (number, Real) if number.is_numeric() => Real,
            _ if let (Some(left), Some(right)) = (self.to_decimal(), other.to_decimal()) => {
                if self.is_integer() && other.is_integer() {
                    return Some(if left > right { self } else { other }.clone());
                }
                let scale = left.1.max(right.1);
                let integer_digits = left
                    .0
                    .saturating_sub(left.1)
                    .max(right.0.saturating_sub(right.1));
                Decimal((integer_digits + scale).min(MAX_DECIMAL_PRECISION), scale)
            }
            (Varchar(Some(left)), Varchar(Some(right))) => Varchar(Some(*left.max(right))),
            _ if self.is_text() && other.is_text() => Self::VARCHAR,
            // A table's `uuid` column is read as its canonical text, which sorts as the bytes do.
            (Varchar(None), Uuid) | (Uuid, Varchar(None)) => Self::VARCHAR,
            (Time(_), Time(_)) => Time(precision),
            (Date | Timestamp(_), Date | Timestamp(_)) => Timestamp(precision),
            (TimestampTz(_, left), TimestampTz(_, right)) => {
                TimestampTz(precision, left.filter(|_| left == right))
            }
            (TimestampTz(_, zone), Date | Timestamp(_))
            | (Date | Timestamp(_), TimestampTz(_, zone)) => {
                TimestampTz(precision, zone.filter(|zone| *zone == Zone::UTC))
            }
            (Self::Array(left), Self::Array(right)) => {
                Self::Array(Box::new(left.find_supertype(right)?))
            }
            (Map(left_key, left), Map(right_key, right)) => Map(
                Box::new(left_key.find_supertype(right_key)?),
                Box::new(left.find_supertype(right)?),
            ),
            (Row(left), Row(right)) if left.len() == right.len() => {
                let fields = left
                    .iter()
                    .zip(right)
                    .enumerate()
                    .map(|(index, (left, right))| {
                        let is_anonymous = left.0 == Self::name_anonymous_field(index);
                        let name = if is_anonymous { &right.0 } else { &left.0 };
                        Some((name.clone(), left.1.find_supertype(&right.1)?))
                    });
                Row(fields.collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }
}

/// The alternate form quotes the names of fields, so that it always parses.
impl fmt::Display for TrinoType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quotes_names = formatter.alternate();
        let show = |inner: &Self| {
            if quotes_names {
                format!("{inner:#}")
            } else {
                inner.to_string()
            }
        };
        match self {
            Decimal(precision, scale) => write!(formatter, "decimal({precision},{scale})"),
            Varchar(None) => write!(formatter, "varchar"),
            Varchar(Some(length)) => write!(formatter, "varchar({length})"),
            TimestampTz(precision, _) => write!(formatter, "timestamp({precision}) with time zone"),
            IntervalYearToMonth => write!(formatter, "interval year to month"),
            IntervalDayToSecond => write!(formatter, "interval day to second"),
            Self::Array(element) => write!(formatter, "array({})", show(element)),
            Map(key, value) => write!(formatter, "map({}, {})", show(key), show(value)),
            Row(fields) => {
                let fields = fields.iter().enumerate().map(|(index, (name, inner))| {
                    match *name == Self::name_anonymous_field(index) {
                        true => show(inner),
                        false if quotes_names => {
                            format!("\"{}\" {}", name.replace('"', "\"\""), show(inner))
                        }
                        false => format!("{name} {inner}"),
                    }
                });
                write!(formatter, "row({})", Vec::from_iter(fields).join(", "))
            }
            _ => formatter.write_str(&format!("{self:?}").to_lowercase()),
        }
    }
}

pub(super) fn get_unit_precision(unit: TimeUnit) -> u8 {
    match unit {
        TimeUnit::Second => 0,
        TimeUnit::Millisecond => 3,
        TimeUnit::Microsecond => 6,
        TimeUnit::Nanosecond => 9,
    }
}

pub(super) fn get_precision_unit(precision: u8) -> TimeUnit {
    match precision {
        0 => TimeUnit::Second,
        1..=3 => TimeUnit::Millisecond,
        4..=6 => TimeUnit::Microsecond,
        _ => TimeUnit::Nanosecond,
    }
}
