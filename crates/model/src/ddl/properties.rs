//! Trino's table and column properties, and the metastore parameters that they stand for.

use crate::StorageFormat::{self, Avro, Csv, Orc, RcText, Regex, SequenceFile, TextFile};
use crate::{Error, Parameters, Result, Table};

use super::{Literal, Property};

#[derive(Clone, Copy)]
enum PropertyKind {
    Text,
    /// Text that is stored in lower case.
    LowercaseText,
    Character,
    Count,
    Fraction,
    Boolean,
    List,
}

/// A property's name, the key of its parameter, its kind, and the formats that have it if not all do.
type PropertyMapping = (
    &'static str,
    &'static str,
    PropertyKind,
    &'static [StorageFormat],
);

#[rustfmt::skip]
const TABLE_PROPERTIES: &[PropertyMapping] = &[
    ("auto_purge", "auto.purge", PropertyKind::Boolean, &[]),
    ("avro_schema_literal", "avro.schema.literal", PropertyKind::Text, &[Avro]),
    ("avro_schema_url", "avro.schema.url", PropertyKind::Text, &[Avro]),
    ("csv_escape", "escapeChar", PropertyKind::Character, &[Csv]),
    ("csv_quote", "quoteChar", PropertyKind::Character, &[Csv]),
    ("csv_separator", "separatorChar", PropertyKind::Character, &[Csv]),
    ("null_format", "serialization.null.format", PropertyKind::Text, &[TextFile, RcText, SequenceFile]),
    ("orc_bloom_filter_columns", "orc.bloom.filter.columns", PropertyKind::List, &[Orc]),
    ("orc_bloom_filter_fpp", "orc.bloom.filter.fpp", PropertyKind::Fraction, &[Orc]),
    ("partition_projection_enabled", "projection.enabled", PropertyKind::Boolean, &[]),
    ("partition_projection_ignore", "trino.partition_projection.ignore", PropertyKind::Boolean, &[]),
    ("partition_projection_location_template", "storage.location.template", PropertyKind::Text, &[]),
    ("regex", "input.regex", PropertyKind::Text, &[Regex]),
    ("regex_case_insensitive", "input.regex.case.insensitive", PropertyKind::Boolean, &[Regex]),
    ("skip_footer_line_count", "skip.footer.line.count", PropertyKind::Count, &[TextFile, Csv, Regex]),
    ("skip_header_line_count", "skip.header.line.count", PropertyKind::Count, &[TextFile, Csv, Regex]),
    ("textfile_field_separator", "field.delim", PropertyKind::Character, &[TextFile]),
    ("textfile_field_separator_escape", "escape.delim", PropertyKind::Character, &[TextFile]),
    ("transactional", "transactional", PropertyKind::Boolean, &[]),
    // Athena's name in CREATE TABLE AS.
    ("field_delimiter", "field.delim", PropertyKind::Character, &[TextFile]),
];

/// The keys here follow `projection.<column>.`.
#[rustfmt::skip]
const COLUMN_PROPERTIES: &[PropertyMapping] = &[
    ("partition_projection_type", "type", PropertyKind::LowercaseText, &[]),
    ("partition_projection_values", "values", PropertyKind::List, &[]),
    ("partition_projection_format", "format", PropertyKind::Text, &[]),
    ("partition_projection_range", "range", PropertyKind::List, &[]),
    ("partition_projection_interval", "interval", PropertyKind::Count, &[]),
    ("partition_projection_interval_unit", "interval.unit", PropertyKind::LowercaseText, &[]),
    ("partition_projection_digits", "digits", PropertyKind::Count, &[]),
];

/// The properties that decide where rows are, and so are given once.
pub(crate) const LAYOUT_PROPERTIES: [&str; 6] = [
    "external_location",
    "partitioned_by",
    "bucketed_by",
    "bucket_count",
    "bucketing_version",
    "sorted_by",
];

impl PropertyKind {
    fn encode_value(self, name: &str, value: &Literal) -> Result<String> {
        Ok(match self {
            Self::Text => value.require_string(name)?.to_owned(),
            Self::LowercaseText => value.require_string(name)?.to_lowercase(),
            Self::Character => (value.require_string(name)?.parse::<char>())
                .map_err(|_| value.create_mismatch_error(name, "one character"))?
                .to_string(),
            Self::Count => value.require_count(name)?.to_string(),
            Self::Boolean => value.require_boolean(name)?.to_string(),
            Self::Fraction => (value.as_text().and_then(|text| text.parse::<f64>().ok()))
                .filter(|fraction| *fraction > 0.0 && *fraction < 1.0)
                .ok_or_else(|| value.create_mismatch_error(name, "between 0 and 1"))?
                .to_string(),
            Self::List => {
                let items = value.require_strings(name)?;
                if items.iter().any(|item| item.contains(',')) {
                    return Err(
                        value.create_mismatch_error(name, "an array of values without commas")
                    );
                }
                items.join(",")
            }
        })
    }

    fn decode_value(self, stored: &str) -> Literal {
        match self {
            Self::Text | Self::LowercaseText | Self::Character => Literal::String(stored.into()),
            Self::Count | Self::Fraction => Literal::Number(stored.into()),
            Self::Boolean => Literal::Boolean(stored.eq_ignore_ascii_case("true")),
            Self::List => Literal::from_strings(stored.split(',')),
        }
    }
}

/// Applies Trino's `SET PROPERTIES` to a Hive table. NULL, which `DEFAULT` is, removes a property.
///
/// # Errors
///
/// If a property is unknown, of the wrong type, of another format, or fixed when a table is made.
pub fn set_properties(table: &mut Table, properties: &[Property]) -> Result<()> {
    if let Some(value) = find_property(properties, "format") {
        let format =
            StorageFormat::from_name(value.require_string("format")?).ok_or_else(|| {
                let known = StorageFormat::ALL.map(|format| format.to_string());
                value.create_mismatch_error("format", &format!("one of {}", known.join(", ")))
            })?;
        format.apply(&mut table.storage);
    }
    for (name, value) in properties {
        match name.as_str() {
            "format" | "extra_properties" => {}
            "type" | "table_type" if value.require_string(name)?.eq_ignore_ascii_case("hive") => {}
            "type" | "table_type" => {
                let message = format!("{name} = {value} is not supported here");
                return Err(Error::unsupported(message)
                    .with_help("the types are 'HIVE' and, with the iceberg feature, 'ICEBERG'"));
            }
            "transactional" if *value != Literal::Null && value.require_boolean(name)? => {
                return Err(Error::unsupported(
                    "transactional (ACID) tables are not supported",
                ));
            }
            _ if LAYOUT_PROPERTIES.contains(&name.as_str()) => {
                return Err(
                    Error::unsupported(format!("changing {name} is not supported"))
                        .with_help("create a new table with CREATE TABLE AS"),
                );
            }
            _ => set_parameter(table, name, value)?,
        }
    }
    find_property(properties, "extra_properties").map_or(Ok(()), |extra| {
        set_extra_properties(table, extra, properties)
    })
}

fn set_parameter(table: &mut Table, name: &str, value: &Literal) -> Result<()> {
    let Some(&(_, key, kind, formats)) = TABLE_PROPERTIES.iter().find(|mapping| mapping.0 == name)
    else {
        let error = Error::invalid(format!("table property {name} does not exist"));
        return Err(error.with_help(match name.ends_with("compression") {
            true => "choose the codec with SET SESSION hive.compression_codec",
            false => "put other keys in extra_properties = MAP(ARRAY['key'], ARRAY['value'])",
        }));
    };
    table.storage.serde_parameters.remove(key);
    if *value == Literal::Null {
        table.parameters.remove(key);
        return Ok(());
    }
    let stored = kind.encode_value(name, value)?;
    let format = StorageFormat::of(&table.storage);
    // As in Trino, a skip count of 0 is accepted for every format.
    if !supports_format(formats, format)
        && !matches!((kind, stored.as_str()), (PropertyKind::Count, "0"))
    {
        let format = format.map_or(table.storage.serde.clone(), |format| format.to_string());
        return Err(Error::invalid(format!(
            "table property {name} does not apply to format {format}"
        )));
    }
    table.parameters.insert(key.into(), stored);
    Ok(())
}

fn set_extra_properties(table: &mut Table, extra: &Literal, properties: &[Property]) -> Result<()> {
    const NAME: &str = "extra_properties";
    let Literal::Map(entries) = extra else {
        return Err(extra.create_mismatch_error(NAME, "MAP(ARRAY[keys], ARRAY[values])"));
    };
    for (key, value) in entries {
        let (key, value) = (key.require_string(NAME)?, value.require_string(NAME)?);
        let is_set = |mapping: &PropertyMapping| {
            mapping.1 == key && find_property(properties, mapping.0).is_some()
        };
        if TABLE_PROPERTIES.iter().any(is_set) || ["EXTERNAL", "table_type"].contains(&key) {
            return Err(Error::invalid(format!(
                "{NAME} cannot contain {key}, which another property sets"
            )));
        }
        table.parameters.insert(key.into(), value.into());
    }
    Ok(())
}

/// Stores the projection properties of a partition key.
pub(crate) fn set_column_properties(
    table: &mut Table,
    column: &str,
    properties: &[Property],
) -> Result<()> {
    for (name, value) in properties {
        let create_error =
            |problem: &str| Error::invalid(format!("column {column}: property {name} {problem}"));
        let mapping = COLUMN_PROPERTIES.iter().find(|mapping| mapping.0 == name);
        let (_, key, kind, _) = mapping.ok_or_else(|| create_error("does not exist"))?;
        if table.partition_keys.iter().all(|key| key.name != column) {
            return Err(create_error("is only for partition columns"));
        }
        if table.get_parameter("projection.enabled").is_none() {
            return Err(create_error(
                "needs the table property partition_projection_enabled",
            ));
        }
        let stored = (kind.encode_value(name, value))
            .map_err(|error| error.context(format!("column {column}")))?;
        table
            .parameters
            .insert(format!("projection.{column}.{key}"), stored);
    }
    Ok(())
}

/// Removes from `parameters` and returns the table properties of `format`.
pub fn take_table_properties(parameters: &mut Parameters, format: StorageFormat) -> Vec<Property> {
    let suitable = TABLE_PROPERTIES
        .iter()
        .filter(|mapping| supports_format(mapping.3, Some(format)));
    take_properties(parameters, suitable, "")
}

/// Removes from `parameters` and returns the properties of the partition key `column`.
pub fn take_column_properties(parameters: &mut Parameters, column: &str) -> Vec<Property> {
    take_properties(
        parameters,
        COLUMN_PROPERTIES.iter(),
        &format!("projection.{column}."),
    )
}

fn take_properties<'a>(
    parameters: &mut Parameters,
    mappings: impl Iterator<Item = &'a PropertyMapping>,
    prefix: &str,
) -> Vec<Property> {
    let property = |&(name, key, kind, _): &PropertyMapping| {
        Some((
            name.to_owned(),
            kind.decode_value(&parameters.remove(&format!("{prefix}{key}"))?),
        ))
    };
    mappings.filter_map(property).collect()
}

fn supports_format(formats: &[StorageFormat], format: Option<StorageFormat>) -> bool {
    formats.is_empty() || format.is_some_and(|format| formats.contains(&format))
}

pub(crate) fn find_property<'a>(properties: &'a [Property], name: &str) -> Option<&'a Literal> {
    let found = properties.iter().find(|(known, _)| known == name);
    found.map(|(_, value)| value)
}
