//! Spark's data source tables, whose real columns and format may be only in their parameters.
//!
//! Where Spark thinks that Hive could not read a table, it stores one column called `col` and the
//! classes of a SequenceFile (`HiveExternalCatalog.createDataSourceTable`).

use datafusion_hive_model::{Column, Error, Result, StorageFormat, Table};
use serde_json::Value;

const PROVIDER: &str = "spark.sql.sources.provider";
const SCHEMA: &str = "spark.sql.sources.schema";
/// Marks a table that [`resolve_definition`] has changed.
const RESOLVED: &str = "dfhive.spark.resolved";

/// Whether the stored columns and format of `table` and its partitions are placeholders.
pub(crate) fn is_resolved(table: &Table) -> bool {
    table.is_parameter_true(RESOLVED)
}

/// Rejects writing files that Spark would not read.
pub(crate) fn check_writable(table: &Table) -> Result<()> {
    if is_resolved(table)
        || table
            .get_parameter(&format!("{SCHEMA}.numBuckets"))
            .is_some()
    {
        let name = table.get_full_name();
        return Err(Error::unsupported(format!(
            "{name} has a Spark-specific storage layout, and changing the table is not supported"
        )));
    }
    Ok(())
}

/// Gives such a table its real columns and format.
pub(crate) fn resolve_definition(table: &mut Table) -> Result<()> {
    let Some(provider) = table.get_parameter(PROVIDER).map(str::to_lowercase) else {
        return Ok(());
    };
    let has_placeholder = match table.storage.columns.as_slice() {
        [only] => only.name == "col" && only.type_name == "array<string>",
        columns => columns.is_empty(),
    };
    let is_hives = StorageFormat::of(&table.storage) != Some(StorageFormat::SequenceFile);
    if is_hives && !has_placeholder || provider == "hive" || table.ensure_native_table().is_err() {
        return Ok(());
    }
    let format = match provider.rsplit('.').next().unwrap_or_default() {
        "parquet" => StorageFormat::Parquet,
        "orc" => StorageFormat::Orc,
        "avro" => StorageFormat::Avro,
        "json" => StorageFormat::Json,
        "csv" => StorageFormat::Csv,
        _ => {
            return Err(Error::unsupported(format!(
                "Spark's data source {provider} is not supported"
            )));
        }
    };
    let mut columns = parse_columns(table)
        .ok_or_else(|| Error::corrupt(format!("table parameter {SCHEMA} is missing or corrupt")))?;
    columns.retain(|column| {
        table
            .partition_keys
            .iter()
            .all(|key| key.name != column.name)
    });
    table.storage.columns = columns;
    table.storage.buckets = None;
    format.apply(&mut table.storage);
    if matches!(format, StorageFormat::Csv | StorageFormat::Json) {
        translate_options(table)?;
    }
    table.parameters.insert(RESOLVED.into(), "true".into());
    Ok(())
}

/// Turns the reader's options into SerDe properties, and rejects those that have none.
fn translate_options(table: &mut Table) -> Result<()> {
    let options = std::mem::take(&mut table.storage.serde_parameters);
    let settings = &mut table.storage.serde_parameters;
    settings.insert("dfhive.csv.empty_is_null".into(), "true".into());
    for (option, value) in options {
        let (key, value) = match option.to_lowercase().as_str() {
            "path" => ("path", value),
            "sep" | "delimiter" if value.replace("\\t", "\t").chars().count() == 1 => {
                ("separatorChar", value.replace("\\t", "\t"))
            }
            "quote" => ("quoteChar", value),
            "escape" => ("escapeChar", value),
            "encoding" | "charset" => ("serialization.encoding", value),
            "header" => (
                "skip.header.line.count",
                u8::from(value.eq_ignore_ascii_case("true")).to_string(),
            ),
            "serialization.format" | "inferschema" | "multiline" | "compression" | "mode" => {
                continue;
            }
            _ => {
                return Err(Error::unsupported(format!(
                    "Spark's option {option} = '{value}' is not supported"
                )));
            }
        };
        settings.insert(key.into(), value);
    }
    Ok(())
}

/// Parses the columns from Spark's schema parameter, which is split into numbered parts if it is
/// long.
fn parse_columns(table: &Table) -> Option<Vec<Column>> {
    let parts = (0..).map_while(|number| table.get_parameter(&format!("{SCHEMA}.part.{number}")));
    let schema: Value = serde_json::from_str(
        &table
            .get_parameter(SCHEMA)
            .map_or_else(|| parts.collect(), str::to_owned),
    )
    .ok()?;
    parse_fields(&schema)
}

fn parse_fields(record: &Value) -> Option<Vec<Column>> {
    let field = |field: &Value| {
        // Spark reads `char` and `varchar` as strings, and keeps the declared type beside that.
        let declared = field["metadata"]["__CHAR_VARCHAR_TYPE_STRING"]
            .as_str()
            .map(str::to_owned);
        Some(Column {
            name: field["name"].as_str()?.to_lowercase(),
            type_name: declared.or_else(|| type_name(&field["type"]))?,
            comment: field["metadata"]["comment"].as_str().map(Into::into),
        })
    };
    record["fields"].as_array()?.iter().map(field).collect()
}

fn type_name(spark: &Value) -> Option<String> {
    Some(match spark.as_str().or(spark["type"].as_str())? {
        "array" => format!("array<{}>", type_name(&spark["elementType"])?),
        "map" => format!(
            "map<{},{}>",
            type_name(&spark["keyType"])?,
            type_name(&spark["valueType"])?
        ),
        "struct" => {
            let members = parse_fields(spark)?
                .into_iter()
                .map(|field| format!("`{}`:{}", field.name, field.type_name));
            format!("struct<{}>", Vec::from_iter(members).join(","))
        }
        "byte" => "tinyint".into(),
        "short" => "smallint".into(),
        "integer" => "int".into(),
        "long" => "bigint".into(),
        "timestamp_ntz" => "timestamp".into(),
        same => same.into(),
    })
}
