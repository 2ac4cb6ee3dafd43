//! `INSERT OVERWRITE [LOCAL] DIRECTORY`.
//!
//! The rows are written as a table in a hidden subdirectory, and its files then replace the directory's.

use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion_hive_model::ddl::{TableDefinition, TableName};
use datafusion_hive_sql::InsertDirectory;
use datafusion_hive_warehouse::Location;

use super::create_table_as::plan_create_from_rows;
use super::{Operation, OperationFuture, plan_operation};
use crate::HiveCatalog;
use crate::error::{IntoDataFusion, reject_invalid};
use crate::session::StatementScope;

const STAGING_TABLE: &str = "export";

pub(super) struct Export {
    catalog: HiveCatalog,
    pub(super) directory: Location,
    staging: Location,
    pub(super) write: LogicalPlan,
}

pub(super) async fn plan_export(scope: &StatementScope, insert: InsertDirectory) -> Result<Export> {
    let Some(catalog) = scope.find_catalog(None).await else {
        return reject_invalid(
            "INSERT OVERWRITE DIRECTORY needs the current catalog to be a Hive catalog",
        );
    };
    let directory = Location::parse(&insert.path)
        .into_datafusion()?
        .to_qualified();
    if insert.path.trim().is_empty() || insert.is_local && !directory.is_local() {
        return reject_invalid(format!("'{}' is not a local directory", insert.path));
    }
    let staging = directory
        .join(&format!(".dfhive-export-{}", uuid::Uuid::new_v4().simple()))
        .into_datafusion()?;
    let definition = TableDefinition {
        name: TableName {
            catalog: None,
            schema: Some("default".into()),
            table: STAGING_TABLE.into(),
        },
        hive: Some(insert.format),
        ..TableDefinition::default()
    };
    let rows = name_columns(scope.plan_typed_query(insert.query).await?)?;
    let write = plan_create_from_rows(
        scope,
        &catalog.create_private(staging.clone()).into_datafusion()?,
        &definition,
        rows,
    )
    .await?;
    Ok(Export {
        catalog,
        directory,
        staging,
        write,
    })
}

/// A column whose name is repeated or is no identifier is called `_col0`, `_col1` and so on.
fn name_columns(rows: LogicalPlan) -> Result<LogicalPlan> {
    let columns = rows.schema().columns();
    let exprs = columns.iter().enumerate().map(|(index, column)| {
        let is_unique = columns
            .iter()
            .filter(|other| other.name == column.name)
            .count()
            == 1;
        let is_identifier = column
            .name
            .chars()
            .all(|character| character.is_alphanumeric() || character == '_');
        Expr::Column(column.clone()).alias(if is_unique && is_identifier {
            column.name.clone()
        } else {
            format!("_col{index}")
        })
    });
    LogicalPlanBuilder::from(rows).project(exprs)?.build()
}

pub(super) async fn plan_insert_directory(
    scope: &StatementScope,
    insert: InsertDirectory,
) -> Result<LogicalPlan> {
    Ok(plan_operation(scope, plan_export(scope, insert).await?))
}

impl Operation for Export {
    fn describe(&self) -> String {
        format!(
            "statement=INSERT OVERWRITE DIRECTORY, directory={}",
            self.directory
        )
    }

    fn execute<'a>(&'a self, scope: &'a StatementScope) -> OperationFuture<'a> {
        Box::pin(async move {
            let warehouse = self.catalog.get_warehouse(Some(scope.state()));
            warehouse
                .check_export(&self.directory)
                .await
                .into_datafusion()?;
            let export = async {
                let row_count = scope
                    .create_frame(self.write.clone())
                    .collect()
                    .await?
                    .pop();
                warehouse
                    .publish_export(
                        &self.staging.join(STAGING_TABLE).into_datafusion()?,
                        &self.directory,
                    )
                    .await
                    .into_datafusion()?;
                Ok(row_count)
            };
            let result: Result<_> = export.await;
            if let Err(error) = warehouse.stores.delete_directory(&self.staging).await {
                log::warn!("{} was left behind: {error}", self.staging);
            }
            result
        })
    }
}
