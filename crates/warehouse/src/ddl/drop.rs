//! `DROP` and `TRUNCATE`. The deletion guard decides which files may be deleted.

use datafusion_hive_metastore::LINK_TARGET;
use datafusion_hive_model::ddl::PartitionSpec;
use datafusion_hive_model::{Error, Result, Table, TableKind, TupleDomain};

use super::{WarningList, spec_to_constraint};
use crate::{ListingOptions, Warehouse, get_table_location, owns_files};

/// The parameter that marks a view which was declared, and so is dropped, as a table.
pub const PXF_SOURCE: &str = "dfhive.pxf.source";

/// Drops a schema and, with `cascade`, its tables and views.
pub async fn drop_schema(
    warehouse: &Warehouse,
    name: &str,
    if_exists: bool,
    cascade: bool,
) -> Result<WarningList> {
    match warehouse.metastore.get_database(name).await? {
        None if if_exists => return Ok(Vec::new()),
        // The tables that a link lists are its target's.
        Some(schema) if schema.parameters.contains_key(LINK_TARGET) => {
            warehouse.metastore.drop_database(name).await?;
            return Ok(Vec::new());
        }
        _ => {}
    }
    let directory = warehouse.get_schema_location(name).await?;
    if name == "default" {
        return Err(Error::invalid(
            "the schema called default cannot be dropped",
        ));
    }
    let mut entries = warehouse.metastore.list_tables(name).await?;
    if let Some(entry) = entries.first().filter(|_| !cascade) {
        return Err(
            Error::invalid(format!("schema {name} is not empty: it has {}", entry.name))
                .with_help("CASCADE drops its tables and views too"),
        );
    }
    // Drop external tables and then enclosing tables first, so that none protects a later table's
    // files.
    entries.sort_by_cached_key(|entry| {
        let depth = get_table_location(entry).map(|location| location.path().parts().count());
        (owns_files(entry), depth.unwrap_or_default())
    });
    let mut warnings = Vec::new();
    for entry in &entries {
        warnings.extend(drop_entry(warehouse, entry).await?);
    }
    warehouse.metastore.drop_database(name).await?;
    warehouse
        .stores
        .remove_empty_directories(&warehouse.root, &[directory])
        .await;
    Ok(warnings)
}

/// `DROP VIEW` or `DROP TABLE`, neither of which drops the other's kind.
pub async fn drop_table_or_view(
    warehouse: &Warehouse,
    entry: &Table,
    as_view: bool,
) -> Result<WarningList> {
    let is_view = entry.kind == TableKind::View;
    if as_view != is_view && entry.get_parameter(PXF_SOURCE).is_none() {
        let (kind, keyword) = if is_view {
            ("view", "VIEW")
        } else {
            ("table", "TABLE")
        };
        return Err(
            Error::invalid(format!("{} is a {kind}", entry.get_full_name()))
                .with_help(format!("use DROP {keyword}")),
        );
    }
    drop_entry(warehouse, entry).await
}

async fn drop_entry(warehouse: &Warehouse, entry: &Table) -> Result<WarningList> {
    let mut warnings = Vec::new();
    let delete_files = warehouse.should_purge(entry, &mut warnings).await;
    let dropped = (warehouse.drop_table(entry, delete_files).await)
        .map(|committed| Vec::from_iter(warnings.into_iter().chain(committed.warnings)));
    dropped.map_err(|error| error.context(format!("cannot drop {}", entry.get_full_name())))
}

/// Deletes the rows of a managed Hive table, or of the partitions that match `spec`.
pub async fn truncate_table(
    warehouse: &Warehouse,
    table: &Table,
    spec: &PartitionSpec,
) -> Result<WarningList> {
    let selection = ListingOptions {
        constraint: if spec.is_empty() {
            TupleDomain::new()
        } else {
            spec_to_constraint(table, spec)?
        },
        ..ListingOptions::default()
    };
    let committed = warehouse.truncate(table, &selection).await?;
    if committed.partition_count == 0 && !spec.is_empty() {
        let values: Vec<_> = spec
            .iter()
            .map(|(key, value)| format!("{key}={value}"))
            .collect();
        return Err(Error::not_found(format!(
            "no partition of {} has {}",
            table.get_full_name(),
            values.join(", ")
        )));
    }
    Ok(committed.warnings)
}
