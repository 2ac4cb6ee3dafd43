//! Parses the JSON of an Avro schema.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::TimeUnit;
use datafusion_hive_model::{Error, Result};
use serde_json::Value as Json;

use super::schema::{AvroType, LogicalType, Member, Schema};

/// A named type may be used many times, so a short schema can describe a deep or huge one.
const MAX_DEPTH: usize = 64;
const MAX_TYPES: usize = 200_000;

/// The fields of the record that `json` describes.
pub(super) fn parse_record(json: &str) -> Result<Arc<[Member]>> {
    let json = serde_json::from_str(json)
        .map_err(|error| Error::invalid("the Avro schema is not valid JSON").with_source(error))?;
    let schema = SchemaParser::default().parse(&json, "");
    match schema.map_err(|error| error.context("invalid Avro schema"))? {
        Schema {
            kind: AvroType::Record(members),
            ..
        } => Ok(members),
        _ => Err(Error::invalid("the Avro schema must be a record")),
    }
}

#[derive(Default)]
struct SchemaParser {
    /// The named types by full name. The value is `None` while the definition is still being read.
    named_types: HashMap<String, Option<Schema>>,
}

impl SchemaParser {
    fn parse(&mut self, json: &Json, namespace: &str) -> Result<Schema> {
        let schema = match json {
            Json::String(name) => self.resolve_name(name, namespace)?,
            Json::Array(branches) => {
                let branches = branches.iter().map(|branch| self.parse(branch, namespace));
                let branches = branches.collect::<Result<Arc<[_]>>>()?;
                if branches
                    .iter()
                    .any(|it| matches!(it.kind, AvroType::Union(_)))
                {
                    return Err(Error::invalid("a union directly contains another union"));
                }
                if branches.len() > i8::MAX as usize {
                    return Err(Error::invalid("a union has more than 127 branches"));
                }
                Schema::new(AvroType::Union(branches))
            }
            Json::Object(_) => self.parse_object(json, namespace)?,
            _ => return Err(Error::invalid(format!("expected a type, found {json}"))),
        };
        if schema.depth > MAX_DEPTH || schema.type_count > MAX_TYPES {
            return Err(Error::invalid(format!(
                "the schema exceeds the limit of {MAX_DEPTH} nesting levels or {MAX_TYPES} types"
            )));
        }
        Ok(schema)
    }

    fn resolve_name(&self, name: &str, namespace: &str) -> Result<Schema> {
        Ok(Schema::new(match name {
            "null" => AvroType::Null,
            "boolean" => AvroType::Boolean,
            "int" => AvroType::Int,
            "long" => AvroType::Long,
            "float" => AvroType::Float,
            "double" => AvroType::Double,
            "bytes" => AvroType::Bytes,
            "string" => AvroType::String,
            _ => {
                let defined = self.named_types.get(&qualify_name(name, namespace));
                let defined = defined.or_else(|| self.named_types.get(name));
                let defined =
                    defined.ok_or_else(|| Error::invalid(format!("unknown type {name:?}")))?;
                return defined.clone().ok_or_else(|| {
                    Error::unsupported(format!("the recursive type {name:?} is not supported"))
                });
            }
        }))
    }

    fn parse_object(&mut self, json: &Json, namespace: &str) -> Result<Schema> {
        let kind = match json["type"].as_str() {
            Some("record" | "error" | "enum" | "fixed") => {
                return self.parse_named_type(json, namespace);
            }
            Some("array") => {
                let items = self.parse(&json["items"], namespace)?;
                match items.kind {
                    AvroType::Record(pair) if json["logicalType"] == "map" && pair.len() == 2 => {
                        AvroType::Map(pair)
                    }
                    _ => AvroType::Array(Member::new("item", items, &json["element-id"]).into()),
                }
            }
            Some("map") => {
                let values = self.parse(&json["values"], namespace)?;
                AvroType::Map(Arc::new([
                    Member::new("key", Schema::new(AvroType::String), &json["key-id"]),
                    Member::new("value", values, &json["value-id"]),
                ]))
            }
            _ => {
                return Ok(apply_logical_type(
                    self.parse(&json["type"], namespace)?,
                    json,
                ));
            }
        };
        Ok(Schema::new(kind))
    }

    fn parse_named_type(&mut self, json: &Json, namespace: &str) -> Result<Schema> {
        let name = get_required(json, "name", Json::as_str)?;
        let name = qualify_name(name, json["namespace"].as_str().unwrap_or(namespace));
        let namespace = name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
        self.named_types.insert(name.clone(), None);
        let kind = if json["type"] == "fixed" {
            AvroType::Fixed(get_required(json, "size", Json::as_u64)? as usize)
        } else if json["type"] == "enum" {
            get_required(json, "symbols", Json::as_array)?;
            let default = json["default"].as_str().map(str::to_owned);
            AvroType::Enum(iter_strings(&json["symbols"]).collect(), default)
        } else {
            let fields = get_required(json, "fields", Json::as_array)?.iter();
            let fields = fields.map(|field| self.parse_field(field, namespace));
            AvroType::Record(fields.collect::<Result<_>>()?)
        };
        let mut schema = apply_logical_type(Schema::new(kind), json);
        let names = [name.clone()]
            .into_iter()
            .chain(iter_strings(&json["aliases"]));
        let short = |name: String| name.rsplit('.').next().map(str::to_owned);
        schema.names = names.filter_map(short).collect();
        self.named_types.insert(name, Some(schema.clone()));
        Ok(schema)
    }

    fn parse_field(&mut self, json: &Json, namespace: &str) -> Result<Member> {
        let name = get_required(json, "name", Json::as_str)?;
        let schema = self.parse(&json["type"], namespace);
        let schema = schema.map_err(|error| error.context(format_args!("field {name}")))?;
        Ok(Member {
            aliases: iter_strings(&json["aliases"]).collect(),
            default: json.get("default").cloned(),
            doc: json["doc"].as_str().map(str::to_owned),
            ..Member::new(name, schema, &json["field-id"])
        })
    }
}

/// Adds the logical type that `json` names. Avro ignores one that is unknown or does not fit.
fn apply_logical_type(mut schema: Schema, json: &Json) -> Schema {
    let number = |key: &str| match &json[key] {
        Json::String(digits) => digits.parse::<u32>().ok(),
        other => other.as_u64()?.try_into().ok(),
    };
    let name = json["logicalType"].as_str().unwrap_or_default();
    let logical = match (name.trim_start_matches("local-"), &schema.kind) {
        ("decimal", AvroType::Bytes | AvroType::Fixed(_)) => {
            let scale = number("scale").unwrap_or(0);
            let precision = number("precision").filter(|it| (scale.max(1)..=38).contains(it));
            precision.map(|precision| LogicalType::Decimal {
                precision: precision as u8,
                scale: scale as u8,
            })
        }
        ("date", AvroType::Int) => Some(LogicalType::Date),
        ("timestamp-millis", AvroType::Long) => Some(LogicalType::Timestamp(TimeUnit::Millisecond)),
        ("timestamp-micros", AvroType::Long) => Some(LogicalType::Timestamp(TimeUnit::Microsecond)),
        ("timestamp-nanos", AvroType::Long) => Some(LogicalType::Timestamp(TimeUnit::Nanosecond)),
        ("char", AvroType::String) => number("maxLength").map(LogicalType::Char),
        ("varchar", AvroType::String) => number("maxLength").map(LogicalType::Varchar),
        _ => None,
    };
    schema.logical = logical.or(schema.logical);
    schema
}

fn get_required<'a, T>(json: &'a Json, key: &str, read: fn(&'a Json) -> Option<T>) -> Result<T> {
    read(&json[key])
        .ok_or_else(|| Error::invalid(format!("attribute {key:?} is missing or invalid")))
}

fn iter_strings(json: &Json) -> impl Iterator<Item = String> {
    let items = json.as_array().into_iter().flatten();
    items.filter_map(Json::as_str).map(str::to_owned)
}

fn qualify_name(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() {
        name.to_owned()
    } else {
        format!("{namespace}.{name}")
    }
}
