//! `LOAD DATA`: files become part of a table as they are, in one commit.

use chrono::{DateTime, Utc};
use datafusion_hive_model::ddl::{PartitionSpec, Pattern};
use datafusion_hive_model::{Error, Result, StorageDescriptor, Table};

use super::WarningList;
use super::partition_spec::parse_partition_spec;
use crate::guard::matches_signature;
use crate::storage::{ignore_not_found, is_hidden, try_join_buffered};
use crate::{DataFile, LoadMode, Location, Warehouse, WriteMode};

/// As in Hive, `LOCAL` copies the files, and without it they are moved.
pub async fn load_data(
    warehouse: &Warehouse,
    table: &Table,
    path: &str,
    (local, overwrite): (bool, bool),
    spec: &PartitionSpec,
    now: DateTime<Utc>,
) -> Result<WarningList> {
    let values = parse_partition_spec(table, spec)?;
    let (source, files) = find_load_source(warehouse, path, local).await?;
    let mode = if overwrite {
        WriteMode::Overwrite
    } else {
        WriteMode::Append
    };
    let how = if local {
        LoadMode::Copy
    } else {
        LoadMode::Move
    };
    let write = warehouse.begin_transaction(table, mode, now).await?;
    write.set_source_location(source);
    let staged = async {
        let destination = write.get_destination(&values).await?;
        try_join_buffered(
            files
                .iter()
                .map(|file| check_signature(file, &destination.storage)),
        )
        .await?;
        crate::storage::try_join_all_draining(
            files
                .iter()
                .map(|file| write.load_file(&destination, file, how)),
        )
        .await
    };
    if let Err(error) = staged.await {
        write.abort().await;
        return Err(error);
    }
    write.commit().await.map(|committed| committed.warnings)
}

/// The files that `path` names in `LOAD DATA`, and the file or directory that has them.
pub async fn find_load_source(
    warehouse: &Warehouse,
    path: &str,
    local: bool,
) -> Result<(Location, Vec<DataFile>)> {
    let source = Location::parse(path)?;
    if local && !source.is_local() {
        return Err(Error::invalid(format!(
            "LOAD DATA LOCAL needs a local path, not {source}"
        )));
    }
    let files = list_source_files(warehouse, &source).await?;
    if files.is_empty() {
        return Err(Error::not_found(format!("no file matches {source}")));
    }
    // The files that a pattern matches are in its parent directory.
    let is_pattern = !files.iter().all(|file| source.contains(&file.location));
    let source = source.parent().filter(|_| is_pattern).unwrap_or(source);
    Ok((source, files))
}

/// A file, the files under a directory, or those that `*` and `?` in the last name match.
async fn list_source_files(warehouse: &Warehouse, source: &Location) -> Result<Vec<DataFile>> {
    if let Some(file) = ignore_not_found(warehouse.stores.head(source).await)? {
        return Ok(vec![file]);
    }
    let Some(directory) = source
        .parent()
        .filter(|_| source.name().contains(['*', '?']))
    else {
        return warehouse.stores.list(source).await;
    };
    let (pattern, mut files) = (Pattern::from_glob(source.name()), Vec::new());
    for name in warehouse.stores.list_names(&directory, false).await? {
        if pattern.matches(&name) && !is_hidden(&name) {
            files.push(warehouse.stores.head(&directory.join(&name)?).await?);
        }
    }
    Ok(files)
}

/// Rejects a file of another format, which would make every later query fail or return wrong
/// values.
pub async fn check_signature(file: &DataFile, storage: &StorageDescriptor) -> Result<()> {
    if file.meta.size == 0 {
        return Ok(());
    }
    let header = file.read_range(0..file.meta.size.min(16)).await?;
    if matches_signature(&header, storage) {
        return Ok(());
    }
    let class = storage.input_format.rsplit('.').next().unwrap_or_default();
    Err(Error::invalid(format!(
        "{} is not in the table's file format ({class})",
        file.location
    ))
    .with_help("LOAD DATA converts nothing; declare a table over the file and INSERT from it"))
}
