//! Schemas and tables in the embedded database.

use datafusion_hive_model::{Database, Error, HiveType, Table};
use rusqlite::{Connection, OptionalExtension, Params, params};
use serde_json::{from_str, to_string};

use super::database::TransactionResult;
use super::{partitions, statistics};
use crate::rules;

/// The row of a table, which its partitions and statistics reference.
pub(super) struct TableEntry {
    pub(super) id: i64,
    /// The types that its partitions are indexed by, as written.
    pub(super) key_type_names: Vec<String>,
    pub(super) key_types: Vec<Option<HiveType>>,
}

impl TableEntry {
    fn new(id: i64, key_type_names: Vec<String>) -> Self {
        let key_types = key_type_names
            .iter()
            .map(|name| name.parse().ok())
            .collect();
        Self {
            id,
            key_type_names,
            key_types,
        }
    }

    pub(super) fn find_by_name(
        db: &Connection,
        schema: &str,
        name: &str,
    ) -> TransactionResult<Self> {
        let sql = "SELECT id, key_types FROM tables WHERE schema = ? AND name = ?";
        let row = db.query_row(sql, [schema, name], |row| <(i64, String)>::try_from(row));
        let (id, key_types) = row
            .optional()?
            .ok_or_else(|| rules::create_missing_table_error(schema, name))?;
        Ok(Self::new(id, from_str(&key_types)?))
    }

    pub(super) fn find_by_table(db: &Connection, table: &Table) -> TransactionResult<Self> {
        Self::find_by_name(db, &table.schema, &table.name)
    }
}

/// Runs `sql` and returns the single text column of every row.
pub(super) fn query_strings(
    db: &Connection,
    sql: &str,
    params: impl Params,
) -> TransactionResult<Vec<String>> {
    let mut statement = db.prepare(sql)?;
    let rows = statement.query_map(params, |row| row.get(0))?;
    Ok(rows.collect::<Result<_, _>>()?)
}

pub(super) fn list_database_names(db: &Connection) -> TransactionResult<Vec<String>> {
    query_strings(db, "SELECT name FROM schemas ORDER BY name", [])
}

pub(super) fn get_database(db: &Connection, name: &str) -> TransactionResult<Option<Database>> {
    let found = query_strings(db, "SELECT definition FROM schemas WHERE name = ?", [name])?;
    Ok(found.first().map(|json| from_str(json)).transpose()?)
}

pub(super) fn create_database(db: &Connection, schema: &Database) -> TransactionResult<()> {
    let sql = "INSERT OR IGNORE INTO schemas VALUES (?, ?)";
    match db.execute(sql, [&schema.name, &to_string(schema)?])? {
        0 => Err(rules::create_database_exists_error(&schema.name).into()),
        _ => Ok(()),
    }
}

pub(super) fn alter_database(db: &Connection, schema: &Database) -> TransactionResult<()> {
    let sql = "UPDATE schemas SET definition = ? WHERE name = ?";
    match db.execute(sql, [&to_string(schema)?, &schema.name])? {
        0 => Err(rules::create_missing_database_error(&schema.name).into()),
        _ => Ok(()),
    }
}

pub(super) fn drop_database(db: &Connection, name: &str) -> TransactionResult<()> {
    rules::check_droppable(name, &list_table_names(db, name)?)?;
    match db.execute("DELETE FROM schemas WHERE name = ?", [name])? {
        0 => Err(rules::create_missing_database_error(name).into()),
        _ => Ok(()),
    }
}

pub(super) fn list_table_names(db: &Connection, schema: &str) -> TransactionResult<Vec<String>> {
    query_strings(
        db,
        "SELECT name FROM tables WHERE schema = ? ORDER BY name",
        [schema],
    )
}

pub(super) fn list_tables(db: &Connection, schema: &str) -> TransactionResult<Vec<Table>> {
    let sql = "SELECT name, definition FROM tables WHERE schema = ? ORDER BY name";
    let mut statement = db.prepare(sql)?;
    let tables = statement.query_map([schema], |row| {
        let (name, json): (String, String) = row.try_into()?;
        Ok(from_str(&json).unwrap_or_else(|_| rules::create_unreadable_table(schema, &name)))
    })?;
    Ok(tables.collect::<Result<_, _>>()?)
}

pub(super) fn get_table(
    db: &Connection,
    schema: &str,
    name: &str,
) -> TransactionResult<Option<Table>> {
    let sql = "SELECT definition FROM tables WHERE schema = ? AND name = ?";
    let table = query_strings(db, sql, [schema, name])?
        .first()
        .map(|json| from_str(json))
        .transpose();
    Ok(table.map_err(|cause| {
        let message = format!("the metastore's entry for table {schema}.{name} is corrupt");
        Error::corrupt(message).with_source(cause)
    })?)
}

pub(super) fn create_table(db: &Connection, table: &Table) -> TransactionResult<()> {
    ensure_name_available(db, table)?;
    let (definition, key_types) = (to_string(table)?, to_string(&get_key_type_names(table))?);
    let sql = "INSERT INTO tables (schema, name, definition, key_types) VALUES (?, ?, ?, ?)";
    db.execute(sql, [&table.schema, &table.name, &definition, &key_types])?;
    Ok(())
}

pub(super) fn alter_table(db: &Connection, old: &Table, new: &Table) -> TransactionResult<()> {
    let mut entry = TableEntry::find_by_table(db, old)?;
    rules::check_unchanged(
        &get_table(db, &old.schema, &old.name)?.unwrap_or_default(),
        old,
    )?;
    if rules::is_renamed(old, new) {
        ensure_name_available(db, new)?;
    }
    // A migration may remove the partition keys. The partitions are kept, so that it can be undone.
    let key_types = get_key_type_names(new);
    if !key_types.is_empty() && key_types != entry.key_type_names {
        let rekeyed = TableEntry::new(entry.id, key_types);
        partitions::reindex_partitions(db, new, &entry, &rekeyed)?;
        entry = rekeyed;
    }
    statistics::delete_changed_column_statistics(db, &entry, old, new)?;
    let (definition, key_types) = (to_string(new)?, to_string(&entry.key_type_names)?);
    let sql = "UPDATE tables SET schema = ?, name = ?, definition = ?, key_types = ? WHERE id = ?";
    db.execute(
        sql,
        params![new.schema, new.name, definition, key_types, entry.id],
    )?;
    Ok(())
}

pub(super) fn drop_table(db: &Connection, schema: &str, name: &str) -> TransactionResult<()> {
    let id = TableEntry::find_by_name(db, schema, name)?.id;
    for dependent in ["partitions", "layouts", "statistics"] {
        db.execute(&format!("DELETE FROM {dependent} WHERE table_id = ?"), [id])?;
    }
    db.execute("DELETE FROM tables WHERE id = ?", [id])?;
    Ok(())
}

fn ensure_name_available(db: &Connection, table: &Table) -> TransactionResult<()> {
    get_database(db, &table.schema)?
        .ok_or_else(|| rules::create_missing_database_error(&table.schema))?;
    let mut statement = db.prepare("SELECT 1 FROM tables WHERE schema = ? AND name = ?")?;
    if statement.exists([&table.schema, &table.name])? {
        return Err(rules::create_table_exists_error(table).into());
    }
    Ok(())
}

fn get_key_type_names(table: &Table) -> Vec<String> {
    (table.partition_keys.iter().map(|key| key.type_name.clone())).collect()
}
