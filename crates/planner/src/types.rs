//! The types that Hive and Trino users name in queries.
//!
//! DataFusion's timestamps are nanoseconds, which end in 2262. Ours are microseconds, so that
//! 9999-12-31 can be written as a literal and compared with a column.

use std::sync::Arc;

use arrow::datatypes::{Field, FieldRef};
use datafusion_common::Result;
use datafusion_expr::planner::TypePlanner;
use datafusion_hive_model::{HiveType, TimestampPrecision};
use datafusion_hive_sql::parse_type;
use sqlparser::ast::{self, ArrayElemTypeDef, ExactNumberInfo, TimezoneInfo};

/// The name of the target field of a cast to `uuid`, whose Arrow type is that of any text.
pub(crate) const UUID_FIELD: &str = "uuid";

#[derive(Debug)]
pub(crate) struct HiveTypePlanner {
    pub(crate) timestamp_precision: TimestampPrecision,
    /// The embedding program's planner, which is asked first.
    pub(crate) session_planner: Option<Arc<dyn TypePlanner>>,
}

impl TypePlanner for HiveTypePlanner {
    fn plan_type_field(&self, sql_type: &ast::DataType) -> Result<Option<FieldRef>> {
        use ast::DataType::{Array, Binary, Custom, Map, Struct, Time, Timestamp, Uuid, Varbinary};
        if let Some(planner) = &self.session_planner
            && let Some(field) = planner.plan_type_field(sql_type)?
        {
            return Ok(Some(field));
        }
        let hive_type = match sql_type {
            Timestamp(None, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone)
            | Time(..)
            | Uuid
            | Binary(None)
            | Varbinary(None)
            | Custom(..)
            | Array(ArrayElemTypeDef::AngleBracket(_))
            | Map(..)
            | Struct(..) => self.to_hive_type(sql_type),
            _ => None,
        };
        let name = if *sql_type == Uuid { UUID_FIELD } else { "" };
        Ok(hive_type.map(|hive_type| Arc::new(Field::new(name, hive_type.to_arrow(), true))))
    }
}

impl HiveTypePlanner {
    /// Returns `None` for a type that Hive lacks, which is left to DataFusion.
    fn to_hive_type(&self, sql_type: &ast::DataType) -> Option<HiveType> {
        use ast::DataType as Sql;
        let to_boxed = |inner| self.to_hive_type(inner).map(Box::new);
        Some(match sql_type {
            Sql::Boolean | Sql::Bool => HiveType::Boolean,
            Sql::TinyInt(_) => HiveType::TinyInt,
            Sql::SmallInt(_) | Sql::Int2(_) => HiveType::SmallInt,
            Sql::Int(_) | Sql::Integer(_) | Sql::Int4(_) => HiveType::Int,
            Sql::BigInt(_) | Sql::Int8(_) => HiveType::BigInt,
            Sql::Float(_) | Sql::Real | Sql::Float4 => HiveType::Float,
            Sql::Double(_) | Sql::DoublePrecision | Sql::Float8 => HiveType::Double,
            Sql::Decimal(size) | Sql::Numeric(size) | Sql::Dec(size) => to_decimal_type(size)?,
            Sql::String(_)
            | Sql::Text
            | Sql::Varchar(_)
            | Sql::CharacterVarying(_)
            | Sql::Char(_)
            | Sql::Character(_) => HiveType::String,
            Sql::Binary(_) | Sql::Varbinary(_) | Sql::Bytea => HiveType::Binary,
            Sql::Date => HiveType::Date,
            Sql::Time(None | Some(..=6), TimezoneInfo::None) => HiveType::Time,
            Sql::Uuid => HiveType::Uuid,
            Sql::Timestamp(_, TimezoneInfo::Tz | TimezoneInfo::WithTimeZone) => {
                HiveType::TimestampTz
            }
            Sql::Timestamp(None, _) => HiveType::Timestamp(self.timestamp_precision),
            Sql::Timestamp(Some(7..), _) => HiveType::Timestamp(TimestampPrecision::Nanos),
            Sql::Timestamp(..) => HiveType::Timestamp(TimestampPrecision::Micros),
            Sql::Array(
                ArrayElemTypeDef::AngleBracket(element)
                | ArrayElemTypeDef::SquareBracket(element, None),
            ) => HiveType::Array(to_boxed(element)?),
            Sql::Map(key, value) => HiveType::Map(to_boxed(key)?, to_boxed(value)?),
            Sql::Struct(fields, _) => {
                let fields = fields.iter().enumerate().map(|(index, field)| {
                    let name = field.field_name.as_ref();
                    let name =
                        name.map_or_else(|| format!("c{index}"), |name| name.value.to_lowercase());
                    Some((name, self.to_hive_type(&field.field_type)?))
                });
                HiveType::Struct(fields.collect::<Option<_>>()?)
            }
            // Names that sqlparser does not know, such as `bpchar`.
            Sql::Custom(name, modifiers) if modifiers.is_empty() => {
                parse_type(&name.to_string()).ok()?
            }
            _ => return None,
        })
    }
}

fn to_decimal_type(size: &ExactNumberInfo) -> Option<HiveType> {
    let (precision, scale) = match *size {
        ExactNumberInfo::None => (38, 0),
        ExactNumberInfo::Precision(precision) => (precision, 0),
        ExactNumberInfo::PrecisionAndScale(precision, scale) => (precision, scale),
    };
    let (precision, scale) = (u8::try_from(precision).ok()?, u8::try_from(scale).ok()?);
    ((1..=38).contains(&precision) && scale <= precision)
        .then_some(HiveType::Decimal { precision, scale })
}
