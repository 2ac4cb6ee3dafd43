//! Avro's schema resolution: plans how a value of the writer's type is read as the reader's.
//!
//! As in Avro, types that do not resolve are an error only when such a value is read. Beyond Avro's
//! rules, field names match case-insensitively, as in Trino, and decimals and timestamps keep their
//! value when the scale or unit differs.

use std::mem::discriminant;

use arrow_schema::{DataType, Field as ArrowField, Fields, TimeUnit};
use datafusion_hive_model::{Field, HiveType};

use super::default;
use super::schema::{AvroType, LogicalType, Member, Schema, TypeView};
use crate::ColumnMappingMode;

/// How to read one value.
#[derive(Debug)]
pub(super) enum ReadPlan {
    Null,
    Boolean,
    /// An `int` or a `long`.
    Integer,
    Float,
    Double,
    /// A `fixed` of the given size, or else `bytes` or a `string`.
    Bytes(Option<usize>),
    /// Bytes that hold an unscaled decimal: the `fixed` size, if any, and the scale.
    Decimal(Option<usize>, u8),
    Timestamp(TimeUnit),
    /// A choice among constants, or among the branches of the writer's union.
    Choice(Vec<ReadPlan>),
    Symbol(String),
    Array(Box<ReadPlan>),
    Map(Box<[ReadPlan; 2]>),
    Record(Vec<FieldAction>),
    /// Decodes into the member with this index of a Hive `uniontype`.
    Member(usize, Box<ReadPlan>),
    /// Decodes these default bytes instead of file data.
    Default(Vec<u8>, Box<ReadPlan>),
    Fail(String),
}

#[derive(Debug)]
pub(super) enum FieldAction {
    Skip(Schema),
    /// Decodes into the reader's field at this index.
    Read(usize, ReadPlan),
}

/// For each of the reader's fields, returns the index of the matching writer field and the read
/// plan.
pub(super) fn resolve_fields(
    writer: &[Member],
    reader: &[Member],
) -> Vec<(Option<usize>, ReadPlan)> {
    let written = |member: &Member| ArrowField::new(&member.name, DataType::Null, true);
    let to_reader_field = |member: &Member| {
        let mut field = Field::new(&member.name, HiveType::String);
        field.identity.aliases.clone_from(&member.aliases);
        field
    };
    let written: Fields = writer.iter().map(written).collect();
    let reader_fields: Vec<_> = reader.iter().map(to_reader_field).collect();
    let mut taken = vec![false; writer.len()];
    let plan = |(member, position): (&Member, Option<usize>)| {
        let position = position.filter(|&index| !std::mem::replace(&mut taken[index], true));
        let plan = match position {
            Some(index) => resolve_schema(&writer[index].schema, &member.schema),
            None => match default::encode_default(member) {
                Ok(bytes) => {
                    ReadPlan::Default(bytes, resolve_schema(&member.schema, &member.schema).into())
                }
                Err(error) => ReadPlan::Fail(format!("a field is missing from the file: {error}")),
            },
        };
        (position, plan)
    };
    let positions = ColumnMappingMode::Name.find_positions(&reader_fields, &written);
    reader.iter().zip(positions).map(plan).collect()
}

fn resolve_schema(writer: &Schema, reader: &Schema) -> ReadPlan {
    if let AvroType::Union(branches) = &writer.kind {
        return ReadPlan::Choice(
            branches
                .iter()
                .map(|it| resolve_schema(it, reader))
                .collect(),
        );
    }
    if writer.is_null() && reader.branches().iter().any(Schema::is_null) {
        return ReadPlan::Null;
    }
    let alternatives = reader.get_non_null_branches();
    let same_kind = |it: &Schema| discriminant(&it.kind) == discriminant(&writer.kind);
    let same_name = |it: &Schema| {
        writer
            .names
            .first()
            .is_none_or(|name| it.names.contains(name))
    };
    let mut candidates: Vec<_> = alternatives.iter().enumerate().collect();
    candidates.sort_by_key(|(_, it)| (!same_kind(it), !same_name(it)));
    let found = candidates
        .into_iter()
        .find_map(|(tag, it)| Some((tag, resolve_branch(writer, it)?)));
    match found {
        Some((_, plan)) if alternatives.len() == 1 => plan,
        Some((tag, plan)) => ReadPlan::Member(tag, plan.into()),
        None if writer.is_null() => ReadPlan::Fail("the table's Avro schema allows no NULL".into()),
        None => ReadPlan::Fail(format!(
            "the file has {}, which Avro does not resolve to {}",
            writer.to_hive_type(TypeView::Table),
            reader.to_hive_type(TypeView::Table)
        )),
    }
}

fn resolve_branch(writer: &Schema, reader: &Schema) -> Option<ReadPlan> {
    use AvroType::{Array, Boolean, Bytes, Double, Enum, Fixed, Float, Int, Long, Map, Record};
    let inner = |writer: &Member, reader: &Member| resolve_schema(&writer.schema, &reader.schema);
    Some(match (&writer.kind, &reader.kind) {
        (Boolean, Boolean) => ReadPlan::Boolean,
        (Int, Int) | (Int | Long, Long | Float | Double) => {
            match (writer.logical, reader.logical) {
                (Some(LogicalType::Timestamp(unit)), Some(LogicalType::Timestamp(_)))
                | (_, Some(LogicalType::Timestamp(unit))) => ReadPlan::Timestamp(unit),
                _ => ReadPlan::Integer,
            }
        }
        (Float, Float | Double) => ReadPlan::Float,
        (Double, Double) => ReadPlan::Double,
        (Bytes | AvroType::String | Fixed(_), Bytes | AvroType::String | Fixed(_)) => {
            let size = match writer.kind {
                Fixed(size) => Some(size),
                _ => None,
            };
            match (writer.logical, reader.logical) {
                (Some(LogicalType::Decimal { scale, .. }), Some(LogicalType::Decimal { .. }))
                | (_, Some(LogicalType::Decimal { scale, .. })) => ReadPlan::Decimal(size, scale),
                _ => ReadPlan::Bytes(size),
            }
        }
        (Enum(written, _), AvroType::String) => {
            ReadPlan::Choice(written.iter().cloned().map(ReadPlan::Symbol).collect())
        }
        (Enum(written, _), Enum(known, default)) => {
            let known: std::collections::HashSet<_> = known.iter().collect();
            let symbol = |symbol| match known.get(symbol).copied().or(default.as_ref()) {
                Some(symbol) => ReadPlan::Symbol(symbol.clone()),
                None => ReadPlan::Fail(format!("the table's Avro enum has no symbol {symbol}")),
            };
            ReadPlan::Choice(written.iter().map(symbol).collect())
        }
        (Array(written), Array(reader_members)) => {
            ReadPlan::Array(inner(written, reader_members).into())
        }
        (Map(written), Map(reader_members)) => ReadPlan::Map(
            [0, 1]
                .map(|index| inner(&written[index], &reader_members[index]))
                .into(),
        ),
        (Record(written), Record(reader_members)) => {
            let skip = |member: &Member| FieldAction::Skip(member.schema.clone());
            let mut parts: Vec<_> = written.iter().map(skip).collect();
            for (field, (position, plan)) in resolve_fields(written, reader_members)
                .into_iter()
                .enumerate()
            {
                match position {
                    Some(index) => parts[index] = FieldAction::Read(field, plan),
                    None => parts.push(FieldAction::Read(field, plan)),
                }
            }
            ReadPlan::Record(parts)
        }
        _ => return None,
    })
}
