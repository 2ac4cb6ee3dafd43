//! `CREATE TEMPORARY TABLE`, and the other statements about such a table.

use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::SessionContext;
use datafusion::sql::sqlparser::ast::Query;
use datafusion_hive_model::Database;
use datafusion_hive_model::ddl::{TableChange, TableDefinition, TableElement};
use datafusion_hive_sql::{Command, CreateTableAs};
use datafusion_hive_warehouse::ddl::create_schema;

use super::create_table_as::plan_create_in_catalog;
use super::ddl::plan_in_catalog;
use super::{Operation, OperationFuture, plan_operation};
use crate::HiveCatalog;
use crate::error::{IntoDataFusion, reject_invalid, reject_unsupported};
use crate::script::TemporaryTables;
use crate::session::StatementScope;

/// The schema of the private catalog that holds a copy of the definition that `LIKE` names.
const SOURCE_SCHEMA: &str = "dfhive_like_sources";

pub(super) async fn plan_create(
    context: &SessionContext,
    scope: &StatementScope,
    mut definition: TableDefinition,
    query: Option<Box<Query>>,
) -> Result<LogicalPlan> {
    let name = scope.qualify_name(&definition.name);
    let Some(catalog) = scope.find_catalog(name.catalog()).await else {
        return reject_invalid(format!(
            "the temporary table {name} must be in a Hive catalog"
        ));
    };
    let is_partitioned = definition
        .hive
        .as_ref()
        .is_some_and(|hive| !hive.partition_columns.is_empty() || !hive.partition_names.is_empty());
    if is_partitioned
        || !definition.properties.is_empty()
        || definition
            .hive
            .as_ref()
            .is_some_and(|hive| hive.stored_by.is_some())
    {
        return reject_unsupported(format!(
            "the temporary table {name} has PARTITIONED BY, STORED BY or WITH, which is not supported"
        ));
    }
    let private = TemporaryTables::open_catalog(context, &catalog).into_datafusion()?;
    let warehouse = private.get_warehouse(None);
    for schema in [name.schema().unwrap_or_default(), SOURCE_SCHEMA] {
        create_schema(
            &warehouse,
            Database {
                name: schema.into(),
                ..Database::default()
            },
            true,
        )
        .await
        .into_datafusion()?;
    }
    for element in &mut definition.elements {
        if let TableElement::Like { source, .. } = element {
            let mut entry = scope
                .get_hive_table(source, "LIKE")
                .await?
                .definition()
                .clone();
            if !entry.partition_keys.is_empty() || entry.is_iceberg() {
                return reject_unsupported(format!(
                    "a temporary table LIKE {source}, which is partitioned or an Iceberg table, is not supported"
                ));
            }
            (entry.schema, entry.name) = (
                SOURCE_SCHEMA.into(),
                format!("t{}", uuid::Uuid::new_v4().simple()),
            );
            warehouse
                .metastore
                .create_table(&entry)
                .await
                .into_datafusion()?;
            (source.catalog, source.schema, source.table) = (None, Some(entry.schema), entry.name);
        }
    }
    match query {
        Some(query) => {
            plan_create_in_catalog(
                scope,
                &private,
                CreateTableAs {
                    definition,
                    query,
                    with_data: true,
                    is_registered: true,
                },
            )
            .await
        }
        None => Ok(plan_in_catalog(
            scope,
            private,
            Command::CreateTable(Box::new(definition)),
        )),
    }
}

/// Plans `command`, whose table is in the private `catalog`.
pub(super) fn plan_command(
    scope: &StatementScope,
    catalog: HiveCatalog,
    command: Command,
) -> Result<LogicalPlan> {
    match &command {
        Command::DropTable { name, .. } if catalog.get_warehouse(None).read_only => {
            let schema = name
                .schema
                .clone()
                .unwrap_or_else(|| scope.defaults().default_schema.clone());
            Ok(plan_operation(
                scope,
                DropDefinition {
                    catalog,
                    schema,
                    table: name.table.clone(),
                },
            ))
        }
        // These would reach files whose owners only the stored catalog knows.
        Command::Load {
            name, local: false, ..
        }
        | Command::AlterTable {
            name,
            change: TableChange::Storage { .. },
            ..
        } => reject_unsupported(format!(
            "this {} is not supported for the temporary table {name}",
            command.get_keywords()
        )),
        _ => Ok(plan_in_catalog(scope, catalog, command)),
    }
}

/// Drops a temporary table that has a `LOCATION`, and leaves its files.
struct DropDefinition {
    catalog: HiveCatalog,
    schema: String,
    table: String,
}

impl Operation for DropDefinition {
    fn describe(&self) -> String {
        format!("statement=DROP TABLE, table={}.{}", self.schema, self.table)
    }

    fn execute<'a>(&'a self, _: &'a StatementScope) -> OperationFuture<'a> {
        Box::pin(async move {
            let metastore = self.catalog.get_warehouse(None).metastore;
            metastore
                .drop_table(&self.schema, &self.table)
                .await
                .into_datafusion()?;
            Ok(None)
        })
    }
}
