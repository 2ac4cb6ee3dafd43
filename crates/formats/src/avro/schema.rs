//! Avro's types, and the Hive types that Hive's `SchemaToTypeInfo` gives them.

use std::sync::Arc;

use arrow_schema::TimeUnit;
use datafusion_hive_model::{Column, Field, FieldIdMapping, HiveType, Result, TimestampPrecision};
use serde_json::Value as Json;

use super::parse::parse_record;

/// The columns that `avro.schema.literal` gives a table.
///
/// # Errors
/// If `schema_json` is not the schema of an Avro record, or is recursive.
pub fn avro_columns(schema_json: &str) -> Result<Vec<Column>> {
    let column = |member: &Member| Column {
        name: member.name.to_lowercase(),
        type_name: member.schema.to_hive_type(TypeView::Table).to_string(),
        comment: member.doc.clone(),
    };
    Ok(parse_record(schema_json)?.iter().map(column).collect())
}

#[derive(Clone, Debug)]
pub(super) struct Schema {
    pub(super) kind: AvroType,
    pub(super) logical: Option<LogicalType>,
    /// The name of a record, enum or fixed, without its namespace, and then its aliases.
    pub(super) names: Vec<String>,
    /// The levels of nesting and the number of types, with every named type expanded.
    pub(super) depth: usize,
    pub(super) type_count: usize,
}

#[derive(Clone, Debug)]
pub(super) enum AvroType {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Bytes,
    String,
    Fixed(usize),
    /// The symbols, and the default for symbols that the reader's schema lacks.
    Enum(Arc<[String]>, Option<String>),
    Array(Arc<Member>),
    /// The key and the value. Iceberg's array of key-value records has the same encoding.
    Map(Arc<[Member]>),
    Record(Arc<[Member]>),
    Union(Arc<[Schema]>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum LogicalType {
    Decimal { precision: u8, scale: u8 },
    Date,
    Timestamp(TimeUnit),
    Char(u32),
    Varchar(u32),
}

/// A field of a record, an element of an array, or a key or value of a map.
#[derive(Clone, Debug)]
pub(super) struct Member {
    pub(super) name: String,
    pub(super) schema: Schema,
    pub(super) id: Option<i32>,
    pub(super) aliases: Vec<String>,
    pub(super) default: Option<Json>,
    pub(super) doc: Option<String>,
}

/// The purpose for which an Avro type is converted to a Hive type.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TypeView {
    /// A table's definition, with names in lower case.
    Table,
    /// The values as they are stored: names keep their case, and text has no length.
    File,
}

impl AvroType {
    pub(super) fn members(&self) -> &[Member] {
        match self {
            Self::Array(element) => std::slice::from_ref(element),
            Self::Map(members) | Self::Record(members) => members,
            _ => &[],
        }
    }
}

impl Schema {
    pub(super) fn new(kind: AvroType) -> Self {
        let children: Vec<_> = match &kind {
            AvroType::Union(branches) => branches.iter().collect(),
            other => other.members().iter().map(|it| &it.schema).collect(),
        };
        let level = usize::from(!matches!(kind, AvroType::Union(_)));
        Self {
            depth: level + children.iter().map(|child| child.depth).max().unwrap_or(0),
            type_count: 1 + children.iter().map(|child| child.type_count).sum::<usize>(),
            kind,
            logical: None,
            names: Vec::new(),
        }
    }

    /// The branches of a union, or else this type alone.
    pub(super) fn branches(&self) -> &[Self] {
        match &self.kind {
            AvroType::Union(branches) => branches,
            _ => std::slice::from_ref(self),
        }
    }

    /// The branches other than null. Hive sees a union only where there are several.
    pub(super) fn get_non_null_branches(&self) -> Vec<&Self> {
        let branches = self.branches().iter();
        branches.filter(|branch| !branch.is_null()).collect()
    }

    pub(super) fn is_null(&self) -> bool {
        matches!(self.kind, AvroType::Null)
    }

    pub(super) fn to_hive_type(&self, view: TypeView) -> HiveType {
        let inner = |member: &Member| Box::new(member.schema.to_hive_type(view));
        let named = |member: &Member| match view {
            TypeView::Table => (member.name.to_lowercase(), *inner(member)),
            TypeView::File => (member.name.clone(), *inner(member)),
        };
        match (self.logical, &self.kind) {
            (_, AvroType::String) if view == TypeView::File => HiveType::String,
            (Some(LogicalType::Decimal { precision, scale }), _) => {
                HiveType::Decimal { precision, scale }
            }
            (Some(LogicalType::Date), _) => HiveType::Date,
            (Some(LogicalType::Timestamp(TimeUnit::Nanosecond)), _) => {
                HiveType::Timestamp(TimestampPrecision::Nanos)
            }
            (Some(LogicalType::Timestamp(_)), _) => HiveType::Timestamp(TimestampPrecision::Micros),
            (Some(LogicalType::Char(length)), _) => HiveType::Char(length),
            (Some(LogicalType::Varchar(length)), _) => HiveType::Varchar(length),
            (None, AvroType::Boolean) => HiveType::Boolean,
            (None, AvroType::Int) => HiveType::Int,
            (None, AvroType::Long) => HiveType::BigInt,
            (None, AvroType::Float) => HiveType::Float,
            (None, AvroType::Double) => HiveType::Double,
            (None, AvroType::Bytes | AvroType::Fixed(_)) => HiveType::Binary,
            (None, AvroType::Null | AvroType::String | AvroType::Enum(..)) => HiveType::String,
            (None, AvroType::Array(element)) => HiveType::Array(inner(element)),
            (None, AvroType::Map(pair)) => HiveType::Map(inner(&pair[0]), inner(&pair[1])),
            (None, AvroType::Record(members)) => {
                HiveType::Struct(members.iter().map(named).collect())
            }
            (None, AvroType::Union(_)) => match self.get_non_null_branches()[..] {
                [] => HiveType::String,
                [only] => only.to_hive_type(view),
                ref several => {
                    HiveType::Union(several.iter().map(|it| it.to_hive_type(view)).collect())
                }
            },
        }
    }
}

impl Member {
    /// Converts this member to a column of a file.
    pub(super) fn to_field(&self) -> Field {
        Field {
            name: self.name.clone(),
            hive_type: self.schema.to_hive_type(TypeView::File),
            identity: self.get_field_ids(),
        }
    }

    fn get_field_ids(&self) -> FieldIdMapping {
        let children = match self.schema.get_non_null_branches()[..] {
            [only] => only.kind.members(),
            _ => &[],
        };
        FieldIdMapping {
            id: self.id,
            aliases: self.aliases.clone(),
            children: children.iter().map(Self::get_field_ids).collect(),
        }
    }

    pub(super) fn new(name: &str, schema: Schema, id: &Json) -> Self {
        Self {
            name: name.into(),
            schema,
            id: id.as_i64().and_then(|id| id.try_into().ok()),
            aliases: Vec::new(),
            default: None,
            doc: None,
        }
    }
}
