//! Finds the schemas and tables that a statement names.

use datafusion_hive_model::ddl::TableName;
use datafusion_hive_model::{Error, Result, Table};

use super::StatementContext;
use crate::Warehouse;

/// A table as queries see it, with the columns of its Avro schema.
pub async fn require_table(
    warehouse: &Warehouse,
    name: &TableName,
    context: &StatementContext,
) -> Result<Table> {
    let schema = context.schema_of(name)?;
    (warehouse.get_table(schema, &name.table).await?)
        .ok_or_else(|| create_table_not_found_error(schema, &name.table))
}

/// A table exactly as the metastore has it, which is what a change must start from.
pub async fn require_entry(
    warehouse: &Warehouse,
    name: &TableName,
    context: &StatementContext,
) -> Result<Table> {
    let schema = context.schema_of(name)?;
    (warehouse.metastore.get_table(schema, &name.table).await?)
        .ok_or_else(|| create_table_not_found_error(schema, &name.table))
}

/// Like [`require_entry`], but with `if_exists` a missing table is `None`.
pub async fn find_entry(
    warehouse: &Warehouse,
    name: &TableName,
    if_exists: bool,
    context: &StatementContext,
) -> Result<Option<Table>> {
    let entry = require_entry(warehouse, name, context).await;
    if if_exists {
        crate::storage::ignore_not_found(entry)
    } else {
        entry.map(Some)
    }
}

/// The schema called `name`, which must exist.
pub async fn require_schema(
    warehouse: &Warehouse,
    name: &str,
) -> Result<datafusion_hive_model::Database> {
    let found = warehouse.metastore.get_database(name).await?;
    found.ok_or_else(|| Error::not_found(format!("schema {name} does not exist")))
}

fn create_table_not_found_error(schema: &str, name: &str) -> Error {
    Error::not_found(format!("table {schema}.{name} does not exist"))
}
