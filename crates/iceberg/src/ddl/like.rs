//! `LIKE` in the definition of an Iceberg table.

use datafusion_hive_model::ddl::{
    ColumnDefinition, TableDefinition, TableElement, get_column_definitions,
};
use datafusion_hive_model::{Error, Result, StorageFormat, Table};
use datafusion_hive_warehouse::Warehouse;
use datafusion_hive_warehouse::ddl::{StatementContext, require_entry, require_table};

use super::properties::TableSettings;
use crate::IcebergTable;
use crate::commit::METADATA_PATH;
use crate::manifest::to_file_format;
use crate::write::{DATA_PATH, FORMAT};

/// Whether `definition` names no table type or location, and takes the properties of an Iceberg
/// table by `LIKE`.
///
/// # Errors
/// If that table does not exist.
pub async fn copies_iceberg_table(
    warehouse: &Warehouse,
    definition: &TableDefinition,
    context: &StatementContext,
) -> Result<bool> {
    let source = definition
        .elements
        .iter()
        .find_map(|element| match element {
            TableElement::Like {
                source,
                including_properties: true,
            } => Some(source),
            _ => None,
        });
    let has_location = (definition.hive.as_ref()).is_some_and(|hive| hive.location.is_some());
    match source.filter(|_| definition.requests_iceberg().is_none() && !has_location) {
        Some(source) => Ok(require_entry(warehouse, source, context)
            .await?
            .is_iceberg()),
        None => Ok(false),
    }
}

/// The column list of `definition` with each `LIKE` expanded, and the settings that one includes.
pub(super) async fn expand_elements(
    warehouse: &Warehouse,
    definition: &TableDefinition,
    context: &StatementContext,
) -> Result<(Vec<ColumnDefinition>, TableSettings)> {
    let (mut columns, mut inherited) = (Vec::new(), None);
    for element in &definition.elements {
        match element {
            TableElement::Column(column) => columns.push(column.clone()),
            TableElement::Like {
                source,
                including_properties,
            } => {
                let source = require_table(warehouse, source, context).await?;
                let (copied, settings) = match source.is_iceberg() {
                    true => {
                        describe_iceberg_source(&IcebergTable::load(warehouse, &source).await?)?
                    }
                    false => (
                        get_column_definitions(&source)?,
                        describe_hive_source(&source),
                    ),
                };
                columns.extend(copied);
                if *including_properties && inherited.replace(settings).is_some() {
                    return Err(Error::invalid(
                        "only one LIKE may have INCLUDING PROPERTIES",
                    ));
                }
            }
        }
    }
    Ok((columns, inherited.unwrap_or_default()))
}

fn describe_iceberg_source(table: &IcebergTable) -> Result<(Vec<ColumnDefinition>, TableSettings)> {
    let (columns, properties) = table.describe_definition()?;
    let mut settings = TableSettings::from_properties(&properties)?;
    let is_copied = |key: &str| {
        ![DATA_PATH, METADATA_PATH].contains(&key)
            && (["write.", "commit.", "history."].iter()).any(|prefix| key.starts_with(prefix))
    };
    for (key, value) in table
        .metadata
        .properties()
        .iter()
        .filter(|(key, _)| is_copied(key))
    {
        settings.set(key, Some(value))?;
    }
    Ok((columns, settings))
}

fn describe_hive_source(table: &Table) -> TableSettings {
    let format = StorageFormat::of(&table.storage).and_then(|format| to_file_format(format).ok());
    let format = format.map(|format| (FORMAT.to_owned(), Some(format.to_string())));
    TableSettings {
        partitioning: Some(
            table
                .partition_keys
                .iter()
                .map(|key| key.name.clone())
                .collect(),
        ),
        properties: format.into_iter().collect(),
        ..TableSettings::default()
    }
}
