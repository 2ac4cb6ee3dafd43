//! Parses `hbase.columns.mapping` by the rules of Hive's `HBaseSerDe` and `ColumnMappings`.

use datafusion_hive_formats::CellEncoding;
use datafusion_hive_model::{Error, Field, HiveType, Result};

use crate::config::Properties;

const MAPPING: &str = "hbase.columns.mapping";
const DEFAULT_STORAGE: &str = "hbase.table.default.storage.type";

/// Where in an HBase row a column's value is.
#[derive(Clone, Debug)]
pub(crate) enum ColumnSource {
    Key(CellEncoding),
    /// The time of the newest mapped cell.
    Timestamp,
    Cell {
        family: String,
        qualifier: String,
        encoding: CellEncoding,
    },
    /// A map of the cells whose qualifier starts with `prefix`.
    Family {
        family: String,
        prefix: String,
        hide_prefix: bool,
        encodings: [CellEncoding; 2],
    },
}

/// The source of each of `fields`, and the position of the row key.
pub(crate) fn parse(
    properties: Properties,
    fields: &[Field],
) -> Result<(Vec<ColumnSource>, usize)> {
    for key in ["hbase.composite.key.class", "hbase.composite.key.factory"] {
        if let Some(class) = properties.get(key) {
            return Err(Error::unsupported(format!(
                "{key} is not supported: {class} is Java code"
            ))
            .with_help("declare the key as binary, or as a struct with a delimiter"));
        }
    }
    if fields.is_empty() && properties.get("hbase.struct.autogenerate").is_some() {
        return Err(Error::unsupported(
            "hbase.struct.autogenerate is not supported",
        ));
    }
    let default = match properties.get(DEFAULT_STORAGE) {
        None | Some("" | "string") => CellEncoding::Text,
        Some("binary") => CellEncoding::Binary,
        Some(other) => {
            return Err(Error::invalid(format!(
                "{DEFAULT_STORAGE} must be 'string' or 'binary', not '{other}'"
            )));
        }
    };
    let (entries, key) = parse_entries(properties, fields.len())?;
    let sources = entries.iter().zip(fields).map(|(entry, field)| {
        parse_source(entry, &field.hive_type, default, properties).map_err(|error| {
            error.context(format_args!("column {} is mapped to '{entry}'", field.name))
        })
    });
    Ok((sources.collect::<Result<_>>()?, key))
}

/// One entry for each column, and the position of the key, which is first unless it is named.
fn parse_entries(properties: Properties<'_>, columns: usize) -> Result<(Vec<&str>, usize)> {
    let mapping = properties.get(MAPPING).ok_or_else(|| {
        Error::invalid(format!("{MAPPING} is missing")).with_help(format!(
            "add WITH SERDEPROPERTIES ('{MAPPING}' = ':key,family:qualifier')"
        ))
    })?;
    if matches!(mapping, "" | ":key") {
        return Err(Error::invalid(format!(
            "{MAPPING} must name a column besides the row key"
        )));
    }
    let mut entries: Vec<_> = split_like_java(mapping, ',')
        .into_iter()
        .map(str::trim)
        .collect();
    let is_key = |index: &usize| entries[*index].split('#').next() == Some(":key");
    let key = match (0..entries.len()).filter(is_key).collect::<Vec<_>>()[..] {
        [] => {
            entries.insert(0, ":key");
            0
        }
        [key] => key,
        _ => return Err(Error::invalid(format!("{MAPPING} names :key twice"))),
    };
    if entries.len() != columns {
        return Err(Error::invalid(format!(
            "the table has {columns} columns, but {MAPPING} has {} entries, counting the key",
            entries.len()
        )));
    }
    Ok((entries, key))
}

fn parse_source(
    entry: &str,
    hive_type: &HiveType,
    default: CellEncoding,
    properties: Properties,
) -> Result<ColumnSource> {
    let parts = split_like_java(entry, '#');
    let [first, second] = match parts[..] {
        [_, suffix] => parse_encodings(suffix, hive_type, default)?,
        _ => [default; 2],
    };
    let name = parts.first().and_then(|name| name.split_once(':'));
    let (family, qualifier) = match name {
        Some(("", "key")) => return Ok(ColumnSource::Key(resolve_encoding(first, hive_type)?)),
        Some(("", "timestamp")) => {
            return match hive_type {
                HiveType::BigInt | HiveType::Timestamp(_) => Ok(ColumnSource::Timestamp),
                _ => Err(Error::invalid(format!(
                    "the column type must be timestamp or bigint, not {hive_type}"
                ))),
            };
        }
        Some((family, qualifier)) if !family.is_empty() && !qualifier.contains(':') => {
            (family, qualifier)
        }
        _ => {
            return Err(Error::invalid(
                "an entry must be :key, :timestamp, family:qualifier, family: or family:prefix.*",
            ));
        }
    };
    let has_prefixes = properties.get_flag("hbase.columns.mapping.regex.matching") != Some(false);
    let prefix = qualifier.strip_suffix(".*").filter(|_| has_prefixes);
    check_serialization(properties, family, qualifier, prefix)?;
    if prefix.is_none() && !qualifier.is_empty() {
        return Ok(ColumnSource::Cell {
            family: family.into(),
            qualifier: qualifier.into(),
            encoding: resolve_encoding(first, hive_type)?,
        });
    }
    match hive_type {
        HiveType::Map(key, value) if key.is_scalar() => Ok(ColumnSource::Family {
            family: family.into(),
            prefix: prefix.unwrap_or_default().into(),
            hide_prefix: properties.get_flag("hbase.columns.mapping.prefix.hide") == Some(true),
            encodings: [
                resolve_encoding(first, key)?,
                resolve_encoding(second, value)?,
            ],
        }),
        _ => Err(Error::invalid(format!(
            "the column type must be a map with scalar keys, not {hive_type}"
        ))),
    }
}

/// Parses the suffix after `#`: one encoding, or for a map those of its keys and values.
fn parse_encodings(
    suffix: &str,
    hive_type: &HiveType,
    default: CellEncoding,
) -> Result<[CellEncoding; 2]> {
    let parse = |word: &str| match word {
        "-" => Some(default),
        _ if "binary".starts_with(word) => Some(CellEncoding::Binary),
        _ => "string".starts_with(word).then_some(CellEncoding::Text),
    };
    let words: Vec<_> = split_like_java(suffix, ':')
        .into_iter()
        .map(parse)
        .collect();
    match (matches!(hive_type, HiveType::Map(..)), &words[..]) {
        (false, &[Some(only)]) => Ok([only; 2]),
        (true, &[Some(key), Some(value)]) => Ok([key, value]),
        (false, _) => Err(Error::invalid("the suffix must be #b, #s or #-")),
        (true, _) => Err(Error::invalid(
            "the suffix of a map must name two of b, s and -, as in #s:b",
        )),
    }
}

/// Strings and nested values are text whatever is requested.
fn resolve_encoding(requested: CellEncoding, hive_type: &HiveType) -> Result<CellEncoding> {
    if *hive_type == HiveType::String || !hive_type.is_scalar() {
        Ok(CellEncoding::Text)
    } else if requested.supports(hive_type) {
        Ok(requested)
    } else {
        Err(Error::unsupported(format!(
            "binary storage of {hive_type} is not supported, here or in Hive"
        ))
        .with_help("add #s if the cells hold text, or declare the column as binary"))
    }
}

/// Rejects cells that hold Avro, or structs that a Java class decodes.
fn check_serialization(
    properties: Properties,
    family: &str,
    qualifier: &str,
    prefix: Option<&str>,
) -> Result<()> {
    let key = if qualifier.is_empty() {
        format!("{family}.serialization.type")
    } else {
        let name = prefix.or(qualifier.strip_suffix('*')).unwrap_or(qualifier);
        format!("{family}.{name}.serialization.type")
    };
    match properties.get(&key) {
        Some(kind) if !kind.is_empty() => Err(Error::unsupported(format!(
            "{key} = {kind} is not supported"
        ))),
        _ => Ok(()),
    }
}

/// Java's `String.split`, which drops empty parts at the end.
fn split_like_java(text: &str, separator: char) -> Vec<&str> {
    text.trim_end_matches(separator).split(separator).collect()
}
