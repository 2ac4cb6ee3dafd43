//! Column statistics in the embedded database.

use datafusion_hive_model::{Table, Value, format_partition_value};
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};
use serde_json::{from_str, to_string};

use super::database::TransactionResult;
use super::partitions;
use super::tables::{TableEntry, query_strings};
use crate::{ColumnStatistics, rules};

/// [`ColumnStatistics`] as JSON, its bounds written as partition values are.
#[derive(Serialize, Deserialize)]
struct StoredStatistics {
    column: String,
    null_count: Option<u64>,
    distinct_count: Option<u64>,
    bounds: [String; 2],
    average_length: Option<f64>,
    max_length: Option<u64>,
    true_count: Option<u64>,
    false_count: Option<u64>,
}

pub(super) fn get_statistics(
    db: &Connection,
    table: &Table,
    partition: Option<&[String]>,
) -> TransactionResult<Vec<ColumnStatistics>> {
    let sql =
        "SELECT definition FROM statistics WHERE table_id = ? AND partition = ? ORDER BY name";
    let mut found = Vec::new();
    for json in query_strings(
        db,
        sql,
        params![
            TableEntry::find_by_table(db, table)?.id,
            to_string(&partition)?
        ],
    )? {
        let stored: StoredStatistics = from_str(&json)?;
        let Ok((_, hive_type)) = rules::find_data_column(table, &stored.column) else {
            continue;
        };
        let [min, max] = (stored.bounds).map(|text| Value::from_partition_text(&text, &hive_type));
        found.push(ColumnStatistics {
            column: stored.column,
            null_count: stored.null_count,
            distinct_count: stored.distinct_count,
            min,
            max,
            average_length: stored.average_length,
            max_length: stored.max_length,
            true_count: stored.true_count,
            false_count: stored.false_count,
        });
    }
    Ok(found)
}

pub(super) fn set_statistics(
    db: &Connection,
    table: &Table,
    partition: Option<&[String]>,
    statistics: &[ColumnStatistics],
) -> TransactionResult<()> {
    let entry = TableEntry::find_by_table(db, table)?;
    if let Some(values) = partition
        && partitions::get_partitions_by_values(db, table, &[values.to_vec()])?.is_empty()
    {
        return Err(rules::create_missing_partition_error(table, values).into());
    }
    let mut statement = db.prepare("REPLACE INTO statistics VALUES (?, ?, ?, ?)")?;
    for column in statistics {
        let (_, hive_type) = rules::find_data_column(table, &column.column)?;
        let stored = StoredStatistics {
            column: column.column.clone(),
            null_count: column.null_count,
            distinct_count: column.distinct_count,
            bounds: [&column.min, &column.max]
                .map(|bound| format_partition_value(bound.as_ref(), &hive_type)),
            average_length: column.average_length,
            max_length: column.max_length,
            true_count: column.true_count,
            false_count: column.false_count,
        };
        let (partition, json) = (to_string(&partition)?, to_string(&stored)?);
        statement.execute(params![entry.id, partition, column.column, json])?;
    }
    Ok(())
}

pub(super) fn delete_statistics(
    db: &Connection,
    entry: &TableEntry,
    partition: Option<&[String]>,
) -> TransactionResult<()> {
    let sql = "DELETE FROM statistics WHERE table_id = ? AND partition = ?";
    db.prepare_cached(sql)?
        .execute(params![entry.id, to_string(&partition)?])?;
    Ok(())
}

/// Removes the statistics of columns that are dropped, renamed or given another type.
pub(super) fn delete_changed_column_statistics(
    db: &Connection,
    entry: &TableEntry,
    old: &Table,
    new: &Table,
) -> TransactionResult<()> {
    let kept: std::collections::HashSet<_> = (new
        .storage
        .columns
        .iter()
        .map(|column| (&column.name, &column.type_name)))
    .collect();
    for column in &old.storage.columns {
        if !kept.contains(&(&column.name, &column.type_name)) {
            let sql = "DELETE FROM statistics WHERE table_id = ? AND name = ?";
            db.execute(sql, params![entry.id, column.name])?;
        }
    }
    Ok(())
}
