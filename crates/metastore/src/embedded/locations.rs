//! Searches the embedded database by location.

use std::collections::BTreeSet;

use rusqlite::{Connection, params};

use super::database::TransactionResult;
use super::{partitions, tables};
use crate::locations::{DirectorySet, list_key_prefixes};
use crate::{LocationUse, rules};

/// Reads every table, and finds partitions by the index of their directories.
pub(super) fn find_uses(
    db: &Connection,
    directories: &[String],
) -> TransactionResult<Vec<LocationUse>> {
    let directories = DirectorySet::new(directories);
    let mut uses = Vec::new();
    for schema in tables::list_database_names(db)? {
        for mut table in tables::list_tables(db, &schema)? {
            if rules::is_unreadable(&table) {
                // Its location is unknown, so the search fails with the entry's error.
                table = tables::get_table(db, &schema, &table.name)?.unwrap_or_default();
            }
            uses.extend(directories.find_uses(&table));
        }
    }
    uses.extend(find_partition_uses(db, &directories, None)?);
    Ok(uses)
}

/// The partitions that overlap `directories`, of the table `table_id` or else of all tables.
pub(super) fn find_partition_uses(
    db: &Connection,
    directories: &DirectorySet,
    table_id: Option<i64>,
) -> TransactionResult<Vec<LocationUse>> {
    let mut statement = db.prepare(
        "SELECT key, schema, name, location, json_array_length(key_types) \
         FROM partitions CROSS JOIN tables ON id = table_id \
         WHERE folder BETWEEN ?1 AND ?2 AND (?3 IS NULL OR table_id = ?3)",
    )?;
    let keys = &directories.0;
    let ancestors = keys.iter().flat_map(|key| list_key_prefixes(key));
    let mut uses = BTreeSet::new();
    for first in ancestors.collect::<BTreeSet<_>>() {
        let mut last = first.to_owned();
        last.extend(keys.contains(first).then_some(char::MAX));
        let mut rows = statement.query(params![first, last, table_id])?;
        while let Some(row) = rows.next()? {
            uses.insert(LocationUse {
                schema: row.get(1)?,
                table: row.get(2)?,
                partition: Some(partitions::decode_partition_values(
                    row,
                    row.get::<_, u32>(4)? as usize,
                )?),
                location: row.get(3)?,
            });
        }
    }
    Ok(uses.into_iter().collect())
}
