//! Turns the default of a field, which a schema gives as JSON, into Avro's binary encoding.

use datafusion_hive_model::{Error, Result};
use serde_json::Value as Json;

use super::binary::{write_bytes, write_items, write_long};
use super::schema::{AvroType, Member, Schema};

/// The encoded default of `member`.
pub(super) fn encode_default(member: &Member) -> Result<Vec<u8>> {
    let create_error =
        |what| Error::invalid(format!("{} has {what} in the Avro schema", member.name));
    let default = member.default.as_ref();
    let default = default.ok_or_else(|| create_error("no default"))?;
    let mut out = Vec::new();
    write_json_value(&mut out, &member.schema, default)
        .ok_or_else(|| create_error("a default of the wrong type"))?;
    Ok(out)
}

fn write_json_value(out: &mut Vec<u8>, schema: &Schema, value: &Json) -> Option<()> {
    let item = |out: &mut Vec<u8>, member: &Member, value: &Json| {
        write_json_value(out, &member.schema, value).ok_or_else(|| Error::invalid("wrong type"))
    };
    match &schema.kind {
        AvroType::Null => value.as_null()?,
        AvroType::Boolean => out.push(value.as_bool()?.into()),
        AvroType::Int => write_long(out, i32::try_from(value.as_i64()?).ok()?.into()),
        AvroType::Long => write_long(out, value.as_i64()?),
        AvroType::Float => out.extend((parse_number(value)? as f32).to_le_bytes()),
        AvroType::Double => out.extend(parse_number(value)?.to_le_bytes()),
        AvroType::String => write_bytes(out, value.as_str()?.as_bytes()),
        AvroType::Bytes => write_bytes(out, &parse_bytes(value)?),
        AvroType::Fixed(size) => {
            out.extend(parse_bytes(value).filter(|bytes| bytes.len() == *size)?)
        }
        AvroType::Enum(symbols, _) => {
            write_long(out, symbols.iter().position(|it| value == it)? as i64)
        }
        AvroType::Array(element) => {
            let items = value.as_array()?.iter();
            write_items(out, items, |out, value| item(out, element, value)).ok()?;
        }
        AvroType::Map(pair) => {
            let entry = |out: &mut Vec<u8>, (key, value): (&String, &Json)| {
                item(out, &pair[0], &key.as_str().into())?;
                item(out, &pair[1], value)
            };
            write_items(out, value.as_object()?.iter(), entry).ok()?;
        }
        AvroType::Record(members) => {
            for member in members.iter() {
                let given = value.as_object()?.get(&member.name);
                write_json_value(out, &member.schema, given.or(member.default.as_ref())?)?;
            }
        }
        // Until Avro 1.11 the default had to match the first branch, but many existing schemas
        // violate that rule.
        AvroType::Union(branches) => {
            let start = out.len();
            branches.iter().zip(0..).find_map(|(branch, tag)| {
                out.truncate(start);
                write_long(out, tag);
                write_json_value(out, branch, value)
            })?;
        }
    }
    Some(())
}

/// JSON has no NaN or infinity, so those values are given as strings.
fn parse_number(value: &Json) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

/// Decodes a JSON string in which each character represents one byte.
fn parse_bytes(value: &Json) -> Option<Vec<u8>> {
    let characters = value.as_str()?.chars();
    characters.map(|it| u8::try_from(it).ok()).collect()
}
