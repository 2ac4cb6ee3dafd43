//! Derives an Iceberg definition from a Hive one, and restores the Hive definition.
//!
//! The Hive definition is saved as a file. A backup table would share the live table's files, and
//! delete them when someone dropped it.

use std::collections::HashMap;

use datafusion_hive_model::ddl::get_defining_parameters;
use datafusion_hive_model::{Error, HiveType, Result, StorageFormat, Table, TimestampPrecision};
use datafusion_hive_warehouse::{Location, OWNS_FILES, Warehouse, get_table_location, owns_files};
use iceberg::spec::TableProperties;
use serde_json::json;
use uuid::Uuid;

use super::mapping_builder::NameMappingBuilder;
use crate::catalog::{mark_as_iceberg, swap_metadata_location};
use crate::commit::{CommitFailure, UncommittedFiles};
use crate::ddl::{build_metadata, build_schema};
use crate::error::to_corrupt_error;
use crate::manifest::to_file_format;
use crate::table::TableState;
use crate::write::FORMAT;
use crate::{IcebergTable, name_mapping};

/// The Iceberg table's location, relative to the Hive table's. Hive readers skip it, but would read
/// a `metadata/` next to the partitions as data. Trino's `register_table` requires `metadata/`
/// directly in the location.
pub(super) const MIGRATION_DIRECTORY: &str = "_iceberg";

/// The properties that hold where the Hive definition is saved, and the snapshot that imported its files.
pub(crate) const SAVED_DEFINITION: &str = "dfhive.migration.hive-table";
pub(crate) const IMPORT_SNAPSHOT_ID: &str = "dfhive.migration.snapshot-id";

/// The prefixes of the parameters that determine where a Hive table's rows are, or who may delete
/// them.
const HIVE_ONLY_PREFIXES: [&str; 14] = [
    "auto.purge",
    "avro.schema.",
    "bucketing_version",
    "dfhive.",
    "discover.partitions",
    "encryption.",
    "external.table.purge",
    "partition.retention.",
    "projection.",
    "serialization.",
    "spark.sql.",
    "storage.location.template",
    "transactional",
    "trino.partition_projection.",
];

/// The empty Iceberg table for `table`, whose entry in the metastore is `stored`.
pub(super) fn create_draft(
    warehouse: &Warehouse,
    table: &Table,
    stored: &Table,
) -> Result<IcebergTable> {
    let fields = [
        table.get_data_fields(TimestampPrecision::Micros)?,
        table.get_partition_fields(TimestampPrecision::Micros)?,
    ]
    .concat();
    let schema = build_schema(
        &fields,
        table.storage.columns.iter().chain(&table.partition_keys),
    )?;
    let location = get_table_location(table)?.to_qualified();

    let mut entry = stored.clone();
    entry.parameters = get_defining_parameters(stored);
    entry.parameters.retain(|key, _| {
        key != "path"
            && !HIVE_ONLY_PREFIXES
                .iter()
                .any(|start| key.starts_with(start))
    });
    // Iceberg has no char(n). The columns have the field ids 1, 2 and so on.
    for (id, field) in (1..).zip(&fields) {
        if let HiveType::Char(length) = field.hive_type {
            let key = format!("dfhive.migration.char-length.{id}");
            entry.parameters.insert(key, length.to_string());
        }
        // The trino dialect shows Hive's timestamps with three fractional digits, and Iceberg's with six.
        if let HiveType::Timestamp(_) = field.hive_type {
            let key = "dfhive.migration.hive-timestamps";
            entry.parameters.insert(key.into(), "true".into());
        }
    }
    let mut properties: HashMap<_, _> = entry.parameters.clone().into_iter().collect();
    properties.retain(|key, _| !TableProperties::RESERVED_PROPERTIES.contains(&key.as_str()));
    let format = StorageFormat::of(&table.storage).and_then(|format| to_file_format(format).ok());
    properties.extend([
        ("migrated".into(), "true".into()),
        (
            FORMAT.into(),
            format.map_or("parquet".into(), |format| format.to_string()),
        ),
    ]);
    if owns_files(stored) {
        entry.parameters.insert(OWNS_FILES.into(), "true".into());
    }
    // The columns and keys stay as they are: a Hive Metastore rejects narrowing them again.
    entry.storage.location = location.to_string();
    mark_as_iceberg(&mut entry);

    let keys: Vec<_> = table
        .partition_keys
        .iter()
        .map(|key| key.name.clone())
        .collect();
    let metadata = build_metadata(
        schema,
        &keys,
        &[],
        &location.join(MIGRATION_DIRECTORY)?,
        None,
        properties,
    )?;
    IcebergTable::new(warehouse, entry, metadata, TableState::Current)
}

/// Saves the Hive definition `stored`, and adds to `draft` its name mapping and the properties that
/// `undo_migration` needs.
pub(super) async fn complete_draft(
    draft: &IcebergTable,
    stored: &Table,
    names: NameMappingBuilder,
    snapshot_id: i64,
    files: &mut UncommittedFiles,
) -> Result<IcebergTable> {
    let saved = draft
        .get_metadata_directory()?
        .join(&format!("hive-table-{}.json", Uuid::new_v4()))?;
    files
        .put(
            &draft.warehouse,
            &saved,
            serde_json::to_vec_pretty(stored).map_err(to_corrupt_error)?,
        )
        .await?;

    // The builder cannot reserve the ids that the mapping gave to names outside the schema.
    let (mapping, last_id) = names.finish(&draft.schema)?;
    let mut metadata = serde_json::to_value(&*draft.metadata).map_err(to_corrupt_error)?;
    metadata["last-column-id"] = json!(last_id);
    metadata["properties"][name_mapping::PROPERTY] = json!(mapping);
    metadata["properties"][SAVED_DEFINITION] = json!(saved.to_string());
    metadata["properties"][IMPORT_SNAPSHOT_ID] = json!(snapshot_id.to_string());
    let metadata = serde_json::from_value(metadata).map_err(to_corrupt_error)?;
    IcebergTable::new(
        &draft.warehouse,
        draft.entry().clone(),
        metadata,
        TableState::Current,
    )
}

/// Reads the Hive definition that a migration saved at `location`.
pub(crate) async fn read_saved_definition(warehouse: &Warehouse, location: &str) -> Result<Table> {
    let json = warehouse.stores.read(&Location::parse(location)?).await?;
    serde_json::from_slice(&json)
        .map_err(|error| to_corrupt_error(error).context(format_args!("cannot read {location}")))
}

/// Restores the Hive table that `table` was. The files under [`MIGRATION_DIRECTORY`] stay, since another catalog
/// may have registered them.
pub(crate) async fn restore_hive_table(table: &IcebergTable) -> Result<()> {
    let saved = table
        .get_property(SAVED_DEFINITION)
        .ok_or_else(|| Error::invalid("dfhive did not migrate the table"))?;
    let mut snapshots = table
        .metadata
        .snapshots()
        .map(|snapshot| snapshot.snapshot_id().to_string());
    let is_later = |id: String| Some(id.as_str()) != table.get_property(IMPORT_SNAPSHOT_ID);
    if table.snapshot.is_none() || snapshots.any(is_later) {
        return Err(Error::invalid(
            "the table has been written to since the migration, and the Hive table would lack those changes",
        ));
    }
    if table.metadata.schemas_iter().len() > 1 {
        return Err(Error::invalid(
            "the table's columns have been changed since the migration",
        ));
    }
    let hive = read_saved_definition(&table.warehouse, saved).await?;
    if hive.is_transactional() {
        return Err(Error::unsupported(
            "restoring a transactional (ACID) table is not supported, since the metastore dropped its write ids",
        ));
    }
    let entry = table.entry();
    let hive = Table {
        schema: entry.schema.clone(),
        name: entry.name.clone(),
        ..hive
    };
    swap_metadata_location(&table.warehouse, Some(entry), &hive, None)
        .await
        .map_err(CommitFailure::into_error)
}
