//! Rejects table definitions that contradict themselves.

use std::collections::HashSet;

use crate::{Error, HiveType, Projection, Result, StorageFormat, Table, TimestampPrecision};

use super::Property;
use super::properties::find_property;

/// Trino's limit.
const MAX_BUCKETS: u32 = 100_000;
/// The width of the name columns in a Hive Metastore's database.
const MAX_NAME_BYTES: usize = 128;

/// Checks the name of a new schema, table or view, which may become the name of a directory.
///
/// # Errors
///
/// If `name` is empty or too long, or contains a character that is special in a path or a qualified
/// name.
pub fn check_name(name: &str) -> Result<()> {
    let special = |character: char| character.is_control() || "/\\.$".contains(character);
    if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(special) {
        return Err(Error::invalid(format!(
            "{name:.200?} is not a valid name: a name must have 1 to {MAX_NAME_BYTES} bytes and none of / \\ . $"
        )));
    }
    Ok(())
}

/// Checks the columns, partition keys, buckets and projection of a new or changed Hive table.
///
/// # Errors
///
/// If a column or property is invalid. The error names it.
pub fn check_table(table: &Table) -> Result<()> {
    if table.storage.columns.is_empty() {
        return Err(Error::invalid(
            "a table needs at least one column that is not a partition column",
        ));
    }
    let mut names = HashSet::new();
    for column in table.storage.columns.iter().chain(&table.partition_keys) {
        let name = &column.name;
        if !names.insert(name) {
            return Err(Error::invalid(format!(
                "column {name} is given more than once"
            )));
        }
        if name.starts_with('$') {
            return Err(Error::invalid(format!(
                "column {name}: only hidden columns start with $"
            )));
        }
    }
    table.get_data_fields(TimestampPrecision::Micros)?;
    if !table.is_iceberg() {
        table.check_hive_types()?;
    }
    for key in table.get_partition_fields(TimestampPrecision::Micros)? {
        if !key.hive_type.is_scalar() {
            let (name, hive_type) = (key.name, key.hive_type);
            return Err(Error::invalid(format!(
                "partition column {name} cannot be of type {hive_type}"
            )));
        }
    }
    check_buckets(table)?;
    Projection::validate(table)
}

fn check_buckets(table: &Table) -> Result<()> {
    let Some(buckets) = &table.storage.buckets else {
        return Ok(());
    };
    if !(1..=MAX_BUCKETS).contains(&buckets.count) {
        return Err(Error::invalid(format!(
            "bucket_count must be from 1 to {MAX_BUCKETS}"
        )));
    }
    if let Some(version) = table
        .get_parameter("bucketing_version")
        .filter(|v| !["1", "2"].contains(v))
    {
        return Err(Error::invalid(format!(
            "bucketing_version must be 1 or 2, not {version}"
        )));
    }
    check_data_columns(table, "bucket", &buckets.columns)?;
    check_data_columns(
        table,
        "sort",
        buckets.sorted_by.iter().map(|column| &column.name),
    )
}

fn check_data_columns<'a>(
    table: &Table,
    role: &str,
    names: impl IntoIterator<Item = &'a String>,
) -> Result<()> {
    for name in names {
        if !(table.storage.columns.iter()).any(|column| column.name.eq_ignore_ascii_case(name)) {
            return Err(Error::invalid(format!(
                "{role} column {name} is not a data column of the table"
            )));
        }
    }
    Ok(())
}

/// Rejects definitions that Hive accepts and Trino does not. This applies to tables defined with
/// Trino's properties.
pub(crate) fn check_trino_restrictions(table: &Table, properties: &[Property]) -> Result<()> {
    let format = StorageFormat::of(&table.storage);
    if format == Some(StorageFormat::Regex) && table.get_parameter("input.regex").is_none() {
        let inherited = table.storage.serde_parameters.contains_key("input.regex");
        if !inherited {
            return Err(Error::invalid(
                "format REGEX needs the table property regex",
            ));
        }
    }
    let template = "partition_projection_location_template";
    if find_property(properties, template).is_some()
        && table.get_parameter("projection.enabled").is_none()
    {
        return Err(Error::invalid(format!(
            "{template} needs partition_projection_enabled"
        )));
    }
    if let Some(columns) = find_property(properties, "orc_bloom_filter_columns") {
        check_data_columns(
            table,
            "bloom filter",
            &columns.require_column_names("orc_bloom_filter_columns")?,
        )?;
    }
    let bucket_columns = table
        .storage
        .buckets
        .as_ref()
        .map(|buckets| &buckets.columns);
    for field in table.get_data_fields(TimestampPrecision::Micros)? {
        let (name, hive_type) = (&field.name, &field.hive_type);
        let reject = |problem: &str| {
            Err(Error::unsupported(format!(
                "column {name} is {hive_type}, but {problem}"
            )))
        };
        if format == Some(StorageFormat::Csv) && *hive_type != HiveType::String {
            return reject("format CSV supports only unbounded varchar").map_err(|error| {
                error.with_help("HiveQL's ROW FORMAT SERDE with OpenCSVSerde accepts other types")
            });
        }
        if format == Some(StorageFormat::Avro)
            && contains_type(hive_type, &|inner| *inner == HiveType::TinyInt)
        {
            return reject("tinyint is not supported in format AVRO");
        }
        if bucket_columns.is_some_and(|columns| columns.contains(name))
            && !hive_type.is_bucketable()
        {
            return reject("bucketing on that type is not supported");
        }
    }
    Ok(())
}

/// Whether `test` is true of a type or of any type inside it.
pub fn contains_type(hive_type: &HiveType, test: &dyn Fn(&HiveType) -> bool) -> bool {
    test(hive_type)
        || match hive_type {
            HiveType::Array(element) => contains_type(element, test),
            HiveType::Map(key, value) => contains_type(key, test) || contains_type(value, test),
            HiveType::Struct(fields) => fields.iter().any(|(_, inner)| contains_type(inner, test)),
            HiveType::Union(members) => members.iter().any(|inner| contains_type(inner, test)),
            _ => false,
        }
}
