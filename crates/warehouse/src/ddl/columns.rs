//! Changes a table's columns so that the rows already written keep their values.
//!
//! Files are never rewritten. Files with column names are read through the former names, and
//! positional files allow no column to move. A registered partition keeps its own types.

use datafusion_hive_formats::Format;
use datafusion_hive_model::ddl::{ColumnChange, check_table};
use datafusion_hive_model::{
    Column, Error, HiveType, Parameters, Partition, Projection, Result, StorageDescriptor, Table,
    TimestampPrecision, TupleDomain,
};

use super::WarningList;
use super::column_edit::{ColumnLayout, EditedColumn, edit_columns, keeps_values};
use super::create::is_empty_directory;
use super::readability::ensure_columns_match_files;
use super::readability::read_column_names;
use crate::storage::try_join_buffered;
use crate::warehouse::get_table_location;
use crate::{Location, Warehouse, owns_files};

const REWRITE: &str = "copy the rows into a new table with CREATE TABLE AS";
const BLOOM_COLUMNS: &str = "orc.bloom.filter.columns";

pub(super) async fn change_columns(
    warehouse: &Warehouse,
    old: &Table,
    change: &ColumnChange,
    cascade: bool,
) -> Result<WarningList> {
    let mut new = old.clone();
    if set_comment(&mut new, change) {
        warehouse.metastore.alter_table(old, &new).await?;
        return Ok(Vec::new());
    }
    old.ensure_native_table()?;
    let mut resolved = old.clone();
    warehouse.resolve_columns(&mut resolved).await?;
    crate::spark::check_writable(&resolved)?;
    if resolved.storage.serde.ends_with(".AvroSerDe")
        && resolved.get_parameter("avro.schema.literal").is_some()
    {
        return Err(
            Error::invalid("the table's columns are defined by its Avro schema")
                .with_help("change avro.schema.literal, or the file at avro.schema.url"),
        );
    }
    let mut partitions = match old.partition_keys.is_empty() {
        true => Vec::new(),
        false => {
            warehouse
                .metastore
                .list_partitions(old, &TupleDomain::new())
                .await?
        }
    };
    let own_files = has_own_files(warehouse, old).await?;
    let layout = get_declared_layout(&old.storage, &old.parameters);
    let edited = edit_columns(
        &old.storage.columns,
        &old.partition_keys,
        change,
        layout != ColumnLayout::Named,
    )?;
    let written = partitions.iter().map(|partition| &partition.storage);
    let written: Vec<_> = written.chain(own_files.then_some(&old.storage)).collect();
    let is_named = |storage: &&StorageDescriptor| {
        get_declared_layout(storage, &old.parameters) == ColumnLayout::Named
    };
    let names_matter = written.iter().any(is_named);
    apply_column_edits(&mut new, &edited, names_matter)?;
    check_table(&new)?;
    let mut warnings = Vec::new();
    if written.is_empty() {
        new.clear_name_history();
    } else {
        if names_matter {
            check_names(old, &edited)?;
        }
        if moves_columns(old, &edited) {
            let unnamed = written
                .iter()
                .map(|storage| has_unnamed_columns(warehouse, old, storage));
            if !written.iter().all(is_named) || try_join_buffered(unnamed).await?.contains(&true) {
                return Err(create_positional_error());
            }
        }
        ensure_columns_match_files(warehouse, old, &new).await?;
        warnings = check_types(old, &mut new, &edited, own_files.then_some(layout))?;
    }
    warehouse.metastore.alter_table(old, &new).await?;
    partitions.retain_mut(|partition| propagate_columns(partition, &new, cascade));
    if !partitions.is_empty() {
        warehouse
            .metastore
            .alter_partitions(&new, &partitions)
            .await?;
    }
    Ok(warnings)
}

/// Whether there may be files that the table's own storage describes, not a partition's.
pub(super) async fn has_own_files(warehouse: &Warehouse, table: &Table) -> Result<bool> {
    let directory = match Projection::from_table(table) {
        _ if table.partition_keys.is_empty() => get_table_location(table)?,
        Ok(None) => return Ok(false),
        Ok(Some(projection))
            if projection
                .get_root_location()
                .is_some_and(|root| root == table.storage.location) =>
        {
            get_table_location(table)?
        }
        _ => return Ok(true),
    };
    // A recursive listing of a partitioned table would take too long.
    Ok(match table.partition_keys.is_empty() {
        true => !warehouse.stores.list(&directory).await?.is_empty(),
        false => !is_empty_directory(warehouse, &directory).await?,
    })
}

/// Hive once wrote ORC columns as `_col0`, `_col1` and so on, so the oldest file is opened.
async fn has_unnamed_columns(
    warehouse: &Warehouse,
    table: &Table,
    storage: &StorageDescriptor,
) -> Result<bool> {
    if !storage.serde.ends_with(".OrcSerde") {
        return Ok(false);
    }
    let files = warehouse
        .stores
        .list(&Location::parse(&storage.location)?)
        .await?;
    let Some(oldest) = files.into_iter().min_by_key(|file| file.meta.last_modified) else {
        return Ok(false);
    };
    let names = read_column_names(&oldest, Format::new(storage, &table.parameters)?).await?;
    Ok(names.iter().all(|name| name.starts_with("_col")))
}

/// Applies a change that only sets a comment, which any table, view or partition key can take.
fn set_comment(table: &mut Table, change: &ColumnChange) -> bool {
    let ColumnChange::Alter {
        name,
        new_name: None,
        new_type: None,
        comment: Some(comment),
        ..
    } = change
    else {
        return false;
    };
    let mut columns = table
        .storage
        .columns
        .iter_mut()
        .chain(&mut table.partition_keys);
    let column = columns.find(|column| column.name == *name);
    column
        .map(|column| column.comment.clone_from(comment))
        .is_some()
}

fn is_self_describing(storage: &StorageDescriptor) -> bool {
    ["OrcSerde", "ParquetHiveSerDe", "AvroSerDe"]
        .iter()
        .any(|class| storage.serde.ends_with(class))
}

fn get_declared_layout(storage: &StorageDescriptor, parameters: &Parameters) -> ColumnLayout {
    let flag = |key: &&str| {
        let value = parameters.get(*key).or(storage.serde_parameters.get(*key));
        value.is_some_and(|value| value.eq_ignore_ascii_case("true"))
    };
    let by_position = [
        "orc.force.positional.evolution",
        "orc.column.index.access",
        "parquet.column.index.access",
    ];
    let is_json =
        storage.serde.ends_with("JsonSerDe") || storage.serde.ends_with("CloudTrailSerde");
    if storage.serde.contains("LazyBinary") {
        ColumnLayout::Untyped
    } else if is_json || (is_self_describing(storage) && !by_position.iter().any(flag)) {
        ColumnLayout::Named
    } else {
        ColumnLayout::Positional
    }
}

/// Gives `table` its new columns, and brings the settings that name columns up to date.
fn apply_column_edits(
    table: &mut Table,
    edited: &[EditedColumn],
    names_matter: bool,
) -> Result<()> {
    let columns = edited.iter().map(|edited| edited.column.clone()).collect();
    let old = std::mem::replace(&mut table.storage.columns, columns);
    for (index, Column { name, .. }) in old.iter().enumerate() {
        let now = edited
            .iter()
            .find(|edited| edited.original_index == Some(index));
        let now = now.map(|edited| edited.column.name.as_str());
        match now {
            Some(now) if now == name => continue,
            Some(now) => {
                let precision = table.get_column_precision(name);
                if names_matter {
                    table.record_rename(name, now);
                } else {
                    table.record_precision(name, &HiveType::Timestamp(TimestampPrecision::Micros));
                    table.record_precision(now, &HiveType::Timestamp(precision));
                }
                rename_storage_column(&mut table.storage, name, now);
                rename_json_key(&mut table.parameters, name, now);
            }
            None if list_bucket_columns(&mut table.storage).any(|column| column == name) => {
                return Err(Error::invalid(format!(
                    "column {name} is a bucket or sort column"
                )));
            }
            None => table.record_drop(name),
        }
        if let Some(list) = table.parameters.get_mut(BLOOM_COLUMNS) {
            let columns = list.split(',').filter_map(|column| {
                if column.trim() == name {
                    now
                } else {
                    Some(column)
                }
            });
            *list = columns.collect::<Vec<_>>().join(",");
        }
    }
    for EditedColumn {
        column,
        declared_type: declared,
        ..
    } in edited
    {
        declared
            .iter()
            .for_each(|declared| table.record_precision(&column.name, declared));
    }
    Ok(())
}

fn list_bucket_columns(storage: &mut StorageDescriptor) -> impl Iterator<Item = &mut String> {
    storage.buckets.iter_mut().flat_map(|buckets| {
        let sorted = buckets.sorted_by.iter_mut().map(|column| &mut column.name);
        buckets.columns.iter_mut().chain(sorted)
    })
}

fn rename_storage_column(storage: &mut StorageDescriptor, old: &str, new: &str) {
    for name in list_bucket_columns(storage).filter(|name| *name == old) {
        new.clone_into(name);
    }
    rename_json_key(&mut storage.serde_parameters, old, new);
}

/// The OpenX SerDe's `mapping.<column>` names the key that holds a column.
fn rename_json_key(parameters: &mut Parameters, old: &str, new: &str) {
    if let Some(key) = parameters.remove(&format!("mapping.{old}")) {
        parameters.insert(format!("mapping.{new}"), key);
    }
}

/// Rejects a name under which old files hold the values of another column.
fn check_names(old: &Table, edited: &[EditedColumn]) -> Result<()> {
    let dropped = old.get_dropped_names();
    for EditedColumn {
        column,
        original_index: origin,
        ..
    } in edited
    {
        let (name, before) = (
            &column.name,
            origin.map(|index| old.storage.columns[index].name.as_str()),
        );
        let of_another = old
            .find_renamed_column(name)
            .is_some_and(|owner| Some(owner) != before);
        if before != Some(name) && (of_another || dropped.contains(name)) {
            let message = format!(
                "existing files hold the values of an earlier column under the name {name}"
            );
            return Err(
                Error::invalid(message).with_help(format!("choose another name, or {REWRITE}"))
            );
        }
    }
    Ok(())
}

/// Whether a column would take an index at which files store another column, even a dropped one.
fn moves_columns(old: &Table, edited: &[EditedColumn]) -> bool {
    edited
        .iter()
        .enumerate()
        .any(|(index, edited)| match edited.original_index {
            Some(origin) => origin != index,
            None => index < old.storage.columns.len() || !old.get_dropped_names().is_empty(),
        })
}

fn create_positional_error() -> Error {
    Error::invalid(
        "the table's files store columns by position, so one column would get the values of another",
    )
    .with_help(format!(
        "{REWRITE}; an external table can also be dropped and declared again"
    ))
}

/// Rejects a lossy type change. An external table's type may have been declared wrongly, so there
/// it is only a warning. `own_layout` is the layout of the files outside registered partitions.
fn check_types(
    old: &Table,
    new: &mut Table,
    edited: &[EditedColumn],
    own_layout: Option<ColumnLayout>,
) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for EditedColumn {
        column,
        original_index: origin,
        declared_type: declared,
    } in edited
    {
        let (Some(origin), Some(to)) = (origin, declared) else {
            continue;
        };
        let (name, to) = (&column.name, to.with_precision(TimestampPrecision::Micros));
        let from = old.storage.columns[*origin].type_name.parse::<HiveType>();
        let Some(from) = from.ok().filter(|from| *from != to) else {
            continue;
        };
        if !keeps_values(&from, &to, own_layout.unwrap_or(ColumnLayout::Named)) {
            let problem = format!(
                "some values of column {name} may not read as {to} after the change from {from}"
            );
            if owns_files(old) || own_layout == Some(ColumnLayout::Untyped) {
                return Err(Error::invalid(problem).with_help(REWRITE));
            }
            warnings.push(problem);
        }
        let is_hashed =
            |buckets: &mut datafusion_hive_model::Buckets| buckets.columns.contains(name);
        if own_layout.is_some() && new.storage.buckets.take_if(is_hashed).is_some() {
            warnings.push(format!(
                "{to} hashes differently from {from}, so the table is no longer bucketed"
            ));
        }
    }
    Ok(warnings)
}

/// Updates the columns of `partition` to those of `table` as far as its files allow, so that rows
/// written there later keep every column. Returns whether anything changed.
///
/// Without `cascade`, as in Hive, the positional files of an external table are left as declared:
/// they may have fields beyond their columns.
fn propagate_columns(partition: &mut Partition, table: &Table, cascade: bool) -> bool {
    let before = partition.storage.clone();
    let storage = &mut partition.storage;
    let layout = get_declared_layout(storage, &table.parameters);
    let follows = cascade || owns_files(table) || layout == ColumnLayout::Named;
    storage.columns.clear();
    for (index, target) in table.storage.columns.iter().enumerate() {
        let former = table.get_former_names(&target.name);
        let is_same =
            |column: &&Column| column.name == target.name || former.contains(&column.name);
        let own = match layout {
            ColumnLayout::Named => before.columns.iter().find(is_same),
            _ => before.columns.get(index),
        };
        let Some(own) = own else {
            storage.columns.extend(follows.then(|| target.clone()));
            continue;
        };
        let retypes = match (own.type_name.parse(), target.type_name.parse()) {
            (Ok(from), Ok(to)) if keeps_values(&from, &to, layout) => follows,
            _ => cascade && layout != ColumnLayout::Untyped,
        };
        // The partition's own type for a bucket column determines how its rows were hashed.
        let is_hashed =
            (before.buckets.as_ref()).is_some_and(|buckets| buckets.columns.contains(&own.name));
        storage.columns.push(Column {
            type_name: if retypes && !is_hashed { target } else { own }
                .type_name
                .clone(),
            ..target.clone()
        });
        rename_storage_column(storage, &own.name, &target.name);
    }
    *storage != before
}
