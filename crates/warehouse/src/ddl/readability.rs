//! Rejects an ALTER TABLE after which a managed table could not read its existing files.
//!
//! An external table may have been declared wrongly, so its definition can change freely.

use std::sync::Arc;

use datafusion_hive_formats::{ColumnMappingMode, Format};
use datafusion_hive_model::{Error, HiveType, Projection, Result, StorageDescriptor, Table};

use super::column_edit::{ColumnLayout, keeps_values};
use crate::commit::has_commit_tag;
use crate::guard::is_in_format;
use crate::storage::{convert_join_error, try_join_buffered};
use crate::warehouse::get_table_location;
use crate::{DataFile, Location, Warehouse, owns_files};

fn create_unreadable_error(file: &DataFile, cause: &str) -> Error {
    Error::invalid(format!(
        "the existing file {} would become unreadable: {cause}",
        file.location
    ))
    .with_help("copy the rows into a new table with CREATE TABLE AS, or TRUNCATE the table first")
}

/// Checks a change of the table's own format or Avro schema. Registered partitions keep theirs.
pub(super) async fn ensure_table_stays_readable(
    warehouse: &Warehouse,
    old: &Table,
    new: &Table,
) -> Result<()> {
    let (mut old, mut new) = (old.clone(), new.clone());
    // A table that is unreadable already may be corrected one step at a time.
    if !owns_files(&old)
        || old.ensure_native_table().is_err()
        || warehouse.resolve_columns(&mut old).await.is_err()
        || Format::new(&old.storage, &old.parameters).is_err()
    {
        return Ok(());
    }
    warehouse.resolve_columns(&mut new).await?;
    let has_new_columns = old.storage.columns != new.storage.columns;
    let new_format = Format::new(&new.storage, &new.parameters);
    if !has_new_columns && new_format.is_ok() && has_same_classes(&old.storage, &new.storage) {
        return Ok(());
    }
    if has_new_columns && has_data(warehouse, &old).await? {
        ensure_types_keep_values(&old.storage, &new.storage)?;
        ensure_columns_match_files(warehouse, &old, &new).await?;
    }
    if old.partition_keys.is_empty() || matches!(Projection::from_table(&old), Ok(Some(_))) {
        let storage = StorageDescriptor {
            location: get_table_location(&new)?.to_string(),
            ..new.storage.clone()
        };
        (ensure_format_matches_files(warehouse, &new, &old.storage, &storage)).await?;
    }
    Ok(())
}

async fn has_data(warehouse: &Warehouse, table: &Table) -> Result<bool> {
    Ok(!warehouse
        .stores
        .list(&get_table_location(table)?)
        .await?
        .is_empty())
}

/// Checks a change of the format of `table`, or of one of its partitions, from `old` to `new`.
pub(super) async fn ensure_format_matches_files(
    warehouse: &Warehouse,
    table: &Table,
    old: &StorageDescriptor,
    new: &StorageDescriptor,
) -> Result<()> {
    let format = Format::new(new, &table.parameters);
    if !owns_files(table) || has_same_classes(old, new) && format.is_ok() {
        return Ok(());
    }
    let files = warehouse
        .stores
        .list(&Location::parse(&new.location)?)
        .await?;
    if let (Err(error), Some(file)) = (format, files.first()) {
        return Err(create_unreadable_error(file, &error.to_string()));
    }
    let (old_formats, new_formats) = ([Arc::new(old.clone())], [Arc::new(new.clone())]);
    let was_readable = try_join_buffered(files.iter().map(|file| is_in_format(file, &old_formats)));
    let is_readable = try_join_buffered(files.iter().map(|file| is_in_format(file, &new_formats)));
    let (was_readable, is_readable) = futures::try_join!(was_readable, is_readable)?;
    let is_json = |storage: &StorageDescriptor| storage.serde.ends_with("JsonSerDe");
    // The first bytes do not tell two SerDes of one container apart, but a file that an INSERT
    // wrote is known to have the old one.
    let has_other_serde = old.serde != new.serde && !(is_json(old) && is_json(new));
    for ((file, was_readable), is_readable) in files.iter().zip(was_readable).zip(is_readable) {
        let has_old_serde = has_other_serde && has_commit_tag(file.location.name());
        if was_readable && (!is_readable || has_old_serde) {
            let cause = format!("the file is not in the new format ({})", new.serde);
            return Err(create_unreadable_error(file, &cause));
        }
    }
    Ok(())
}

/// Fails if a Parquet, ORC or Avro file would share no column with `new`. Columns are never
/// added under an earlier name, so the oldest file has the fewest of the current ones.
pub(super) async fn ensure_columns_match_files(
    warehouse: &Warehouse,
    old: &Table,
    new: &Table,
) -> Result<()> {
    let names: Vec<_> = (new.storage.columns.iter())
        .flat_map(|column| {
            [
                vec![column.name.clone()],
                new.get_former_names(&column.name),
            ]
            .concat()
        })
        .collect();
    let drops_column = (old.storage.columns.iter()).any(|column| !names.contains(&column.name));
    let format = Format::new(&old.storage, &old.parameters).ok();
    let Some(format) = format.filter(|format| {
        drops_column
            && owns_files(old)
            && format.is_self_describing()
            && !matches!(format.column_mapping_mode(), ColumnMappingMode::Position)
    }) else {
        return Ok(());
    };
    let mut files = warehouse.stores.list(&get_table_location(old)?).await?;
    files.sort_by_key(|file| file.meta.last_modified);
    let formats = [Arc::new(old.storage.clone())];
    for file in files {
        if is_in_format(&file, &formats).await? {
            let file_names = read_column_names(&file, format).await?;
            let is_read = |name: &String| names.contains(name) || name.starts_with("_col");
            if file_names.iter().any(is_read) {
                return Ok(());
            }
            let cause = format!(
                "none of its columns ({}) would remain",
                file_names.join(", ")
            );
            return Err(create_unreadable_error(&file, &cause));
        }
    }
    Ok(())
}

/// The lower-case names of the columns that a self-describing `file` has.
pub(super) async fn read_column_names(file: &DataFile, format: Format) -> Result<Vec<String>> {
    let (input, name) = (file.open().await?, file.location.name().to_owned());
    let read = move || {
        let reader = format.open(&name, input, &[])?;
        let schema = reader.schema();
        let names = schema
            .fields()
            .iter()
            .map(|field| field.name().to_lowercase());
        Ok(names.collect())
    };
    tokio::task::spawn_blocking(read)
        .await
        .map_err(convert_join_error)?
}

pub(super) fn has_same_classes(old: &StorageDescriptor, new: &StorageDescriptor) -> bool {
    (&old.serde, &old.input_format) == (&new.serde, &new.input_format)
}

fn ensure_types_keep_values(old: &StorageDescriptor, new: &StorageDescriptor) -> Result<()> {
    for column in &new.columns {
        if let Some(before) = old.columns.iter().find(|before| before.name == column.name)
            && let Ok(from) = before.type_name.parse::<HiveType>()
            && let Ok(to) = column.type_name.parse::<HiveType>()
            && !keeps_values(&from, &to, ColumnLayout::Named)
        {
            return Err(Error::invalid(format!(
                "existing values of column {} have type {from} and may not read as {to}",
                column.name
            )));
        }
    }
    Ok(())
}
