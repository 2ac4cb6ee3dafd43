//! `INSERT` into a Hive or Iceberg table, with Hive's `PARTITION` clause.

use std::sync::Arc;

use datafusion::common::TableReference;
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, ident, lit};
use datafusion_hive_model::{DEFAULT_PARTITION, Field, Value};
use datafusion_hive_sql::Insert;

use super::insert_rows::plan_rows;
use super::plan_empty_result;
use crate::error::reject_invalid;
use crate::scan::to_scalar_value;
use crate::session::StatementScope;
use crate::table::{HiveTable, WriteMode};

/// A partition key with the value that the `PARTITION` clause gives it.
type StaticKey = (Field, Option<Value>);

pub(super) async fn plan_insert(
    scope: &StatementScope,
    insert: Insert,
) -> Result<Option<LogicalPlan>> {
    let has_partition_clause = !insert.static_values.is_empty() || !insert.dynamic_keys.is_empty();
    let (table, static_keys) = if has_partition_clause {
        let table = scope
            .get_hive_table(&insert.table, "INSERT with PARTITION")
            .await?;
        let static_keys = parse_static_keys(&table, &insert)?;
        (table, static_keys)
    } else if let Some(table) = scope.find_hive_table(&insert.table).await? {
        (table, Vec::new())
    } else {
        return Ok(None);
    };
    let name = scope.qualify_name(&insert.table);
    let is_static_partition = has_partition_clause && insert.dynamic_keys.is_empty();
    let skips_existing = is_static_partition && insert.if_not_exists;

    let columns = list_query_columns(&table, &insert, &static_keys);
    let mut rows = plan_rows(scope, &name, &table, &columns, insert.query).await?;
    if skips_existing && has_partition(scope, &name, &table, &static_keys).await? {
        return plan_empty_result().map(Some);
    }
    if !static_keys.is_empty() {
        rows = project_static_keys(rows, &static_keys)?;
    }
    let mut table = table.with_assigned_input();
    if is_static_partition {
        let static_partition = static_keys
            .into_iter()
            .map(|(key, value)| (key.name, value))
            .collect();
        let mode = WriteMode {
            static_partition,
            ..WriteMode::default()
        };
        table = table.with_mode(mode);
    }
    let operation = if insert.overwrite {
        InsertOp::Overwrite
    } else {
        InsertOp::Append
    };
    let target = provider_as_source(Arc::new(table));
    LogicalPlanBuilder::insert_into(rows, name, target, operation)?
        .build()
        .map(Some)
}

/// Returns the table's columns that the query fills, in the query's order.
fn list_query_columns(
    table: &HiveTable,
    insert: &Insert,
    static_keys: &[StaticKey],
) -> Vec<String> {
    let mut columns = insert.columns.clone();
    if columns.is_empty() {
        columns.extend(
            table
                .file_table()
                .fields()
                .iter()
                .map(|field| field.name.clone()),
        );
    }
    for key in &insert.dynamic_keys {
        if !columns.contains(key) {
            columns.push(key.clone());
        }
    }
    columns.retain(|column| static_keys.iter().all(|(key, _)| key.name != *column));
    columns
}

fn project_static_keys(rows: LogicalPlan, static_keys: &[StaticKey]) -> Result<LogicalPlan> {
    let columns = rows.schema().columns().into_iter().map(|column| {
        match static_keys.iter().find(|(key, _)| key.name == column.name) {
            Some((key, value)) => {
                Ok(lit(to_scalar_value(value.as_ref(), &key.hive_type)?).alias(&key.name))
            }
            None => Ok(Expr::Column(column)),
        }
    });
    let columns = columns.collect::<Result<Vec<_>>>()?;
    LogicalPlanBuilder::from(rows).project(columns)?.build()
}

async fn has_partition(
    scope: &StatementScope,
    table: &TableReference,
    target: &HiveTable,
    keys: &[StaticKey],
) -> Result<bool> {
    // A partition of an Iceberg table exists while it has rows.
    let suffix = if target.definition().is_iceberg() {
        ""
    } else {
        "$partitions"
    };
    let name = TableReference::full(
        table.catalog().unwrap_or_default(),
        table.schema().unwrap_or_default(),
        format!("{}{suffix}", table.table()),
    );
    let Some(provider) = scope.find_table(&name).await? else {
        return Ok(false);
    };
    let mut partitions = LogicalPlanBuilder::scan(name, provider_as_source(provider), None)?;
    for (key, value) in keys {
        partitions = partitions.filter(match value {
            Some(value) => ident(&key.name).eq(lit(to_scalar_value(Some(value), &key.hive_type)?)),
            None => ident(&key.name).is_null(),
        })?;
    }
    Ok(scope
        .create_frame(partitions.limit(0, Some(1))?.build()?)
        .count()
        .await?
        > 0)
}

/// The keys that the PARTITION clause gives values, in the table's order.
fn parse_static_keys(table: &HiveTable, insert: &Insert) -> Result<Vec<StaticKey>> {
    let definition = table.definition();
    let named: Vec<_> = insert
        .static_values
        .iter()
        .map(|(key, _)| key)
        .chain(&insert.dynamic_keys)
        .collect();
    let keys: Vec<_> = definition
        .partition_keys
        .iter()
        .map(|key| &key.name)
        .collect();
    let is_complete = named.len() == keys.len() && keys.iter().all(|key| named.contains(key));
    if !definition.is_iceberg() && !is_complete
        || named.iter().any(|key| table.find_field(key).is_none())
    {
        let list = |names: &[&String]| {
            names
                .iter()
                .map(|name| name.as_str())
                .collect::<Vec<_>>()
                .join(", ")
        };
        return reject_invalid(format!(
            "PARTITION names ({}), but the partition keys of {} are ({})",
            list(&named),
            definition.get_full_name(),
            list(&keys)
        ));
    }
    let static_keys = table.file_table().fields().iter().filter_map(|field| {
        Some((
            field,
            &insert
                .static_values
                .iter()
                .find(|(key, _)| *key == field.name)?
                .1,
        ))
    });
    static_keys
        .map(
            |(field, text)| match Value::from_partition_text(text, &field.hive_type) {
                None if text != DEFAULT_PARTITION && !text.is_empty() => reject_invalid(format!(
                    "partition key {} has type {}, and '{text}' is not a value of that type",
                    field.name, field.hive_type
                )),
                Some(Value::String(stored)) if stored.trim_end() != text.trim_end() => {
                    reject_invalid(format!(
                        "'{text}' does not fit partition key {} of type {}",
                        field.name, field.hive_type
                    ))
                }
                value => Ok((field.clone(), value)),
            },
        )
        .collect()
}
