//! The types that a cast or a literal names.

use datafusion_common::Result;
use datafusion_hive_functions::TrinoType;
use sqlparser::ast::{
    ArrayElemTypeDef, CharacterLength, DataType, ExactNumberInfo, IntervalFields, TimezoneInfo,
};

use crate::error::{invalid, unsupported};

const DEFAULT_TIME_PRECISION: u8 = 3;
const MAX_CHAR_LENGTH: u32 = 65_536;

pub(super) fn convert_type(sql_type: &DataType) -> Result<TrinoType> {
    use TimezoneInfo::{Tz, WithTimeZone};
    let to_boxed = |inner| convert_type(inner).map(Box::new);
    let check_precision = |precision: &Option<u64>| match precision {
        None => Ok(DEFAULT_TIME_PRECISION),
        Some(precision @ ..=9) => Ok(*precision as u8),
        Some(_) => unsupported(format!(
            "{sql_type} is not supported: the most fractional digits are 9"
        )),
    };
    let get_length = |length: &Option<CharacterLength>| match length {
        Some(CharacterLength::IntegerLength { length, unit: _ }) => u32::try_from(*length).ok(),
        _ => None,
    };
    Ok(match sql_type {
        DataType::Boolean => TrinoType::Boolean,
        DataType::TinyInt(None) => TrinoType::TinyInt,
        DataType::SmallInt(None) => TrinoType::SmallInt,
        DataType::Int(None) | DataType::Integer(None) => TrinoType::Integer,
        DataType::BigInt(None) => TrinoType::BigInt,
        DataType::Real => TrinoType::Real,
        DataType::Double(ExactNumberInfo::None) | DataType::DoublePrecision => TrinoType::Double,
        DataType::Decimal(size) => match *size {
            ExactNumberInfo::None => TrinoType::Decimal(38, 0),
            ExactNumberInfo::Precision(precision @ 1..=38) => {
                TrinoType::Decimal(precision as u8, 0)
            }
            ExactNumberInfo::PrecisionAndScale(precision @ 1..=38, scale @ 0..)
                if scale as u64 <= precision =>
            {
                TrinoType::Decimal(precision as u8, scale as u8)
            }
            _ => {
                return invalid(format!(
                    "{sql_type} needs a precision from 1 to 38 and a scale from 0 to the precision"
                ));
            }
        },
        DataType::Varchar(length) | DataType::CharacterVarying(length) => {
            TrinoType::Varchar(get_length(length))
        }
        DataType::Char(length) | DataType::Character(length) => {
            match get_length(length).unwrap_or(1) {
                length @ ..=MAX_CHAR_LENGTH => TrinoType::Char(length),
                _ => {
                    return invalid(format!(
                        "the length of {sql_type} exceeds {MAX_CHAR_LENGTH}"
                    ));
                }
            }
        }
        DataType::Varbinary(None) => TrinoType::Varbinary,
        DataType::JSON => TrinoType::Json,
        DataType::Uuid => TrinoType::Uuid,
        DataType::Date => TrinoType::Date,
        DataType::Time(precision, zone) if !matches!(zone, Tz | WithTimeZone) => {
            TrinoType::Time(check_precision(precision)?)
        }
        DataType::Timestamp(precision, Tz | WithTimeZone) => {
            TrinoType::TimestampTz(check_precision(precision)?, None)
        }
        DataType::Timestamp(precision, _) => TrinoType::Timestamp(check_precision(precision)?),
        DataType::Interval {
            fields: Some(IntervalFields::YearToMonth),
            precision: None,
        } => TrinoType::IntervalYearToMonth,
        DataType::Interval {
            fields: Some(IntervalFields::DayToSecond),
            precision: None,
        } => TrinoType::IntervalDayToSecond,
        DataType::Array(ArrayElemTypeDef::AngleBracket(element)) => {
            TrinoType::Array(to_boxed(element)?)
        }
        DataType::Map(key, value) => TrinoType::Map(to_boxed(key)?, to_boxed(value)?),
        DataType::Struct(fields, _) => {
            let fields = fields.iter().enumerate().map(|(index, field)| {
                let name = field
                    .field_name
                    .as_ref()
                    .map(|name| name.value.to_lowercase());
                Ok((
                    name.unwrap_or_else(|| TrinoType::name_anonymous_field(index)),
                    convert_type(&field.field_type)?,
                ))
            });
            TrinoType::Row(fields.collect::<Result<_>>()?)
        }
        DataType::Custom(name, modifiers)
            if modifiers.is_empty()
                && let Some(named) = find_named_type(&name.to_string()) =>
        {
            named
        }
        _ => {
            return unsupported(format!(
                "the type {sql_type} is not supported in the trino dialect"
            ));
        }
    })
}

/// Finds the type of a literal, or one that sqlparser does not know.
fn find_named_type(name: &str) -> Option<TrinoType> {
    Some(match name.to_lowercase().as_str() {
        "bigint" => TrinoType::BigInt,
        "boolean" => TrinoType::Boolean,
        "char" => TrinoType::Char(1),
        "date" => TrinoType::Date,
        "decimal" => TrinoType::Decimal(38, 0),
        "double" => TrinoType::Double,
        "int" | "integer" => TrinoType::Integer,
        "ipaddress" => TrinoType::IpAddress,
        "json" => TrinoType::Json,
        "real" => TrinoType::Real,
        "smallint" => TrinoType::SmallInt,
        "time" => TrinoType::Time(DEFAULT_TIME_PRECISION),
        "timestamp" => TrinoType::Timestamp(DEFAULT_TIME_PRECISION),
        "tinyint" => TrinoType::TinyInt,
        "uuid" => TrinoType::Uuid,
        "varchar" => TrinoType::Varchar(None),
        _ => return None,
    })
}
