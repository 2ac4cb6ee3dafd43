//! The `TableProvider` of Hive and Iceberg tables.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use datafusion_hive_model::{Field, MetadataColumn, Table};
use datafusion_hive_planner::TableVersion;
use futures::TryStreamExt;

use super::forwarding::reject_statements;
use super::{FileTable, ScanRequest, WriteMode};
use crate::error::{reject_invalid, reject_unsupported};
use crate::table::{PlanFuture, forward_scan};
use crate::write::{WriteExec, assign_input};

/// The number of partitions that a query with a LIMIT lists first, and the growth factor for each
/// retry.
const INITIAL_PARTITION_LIMIT: usize = 16;
/// The largest LIMIT for which partitions are listed incrementally, which reads the first rows
/// twice.
const MAX_INCREMENTAL_LIMIT: usize = 10_000;

#[derive(Clone, Debug)]
pub(crate) struct HiveTable {
    file_table: Arc<dyn FileTable>,
    metadata_columns: Vec<MetadataColumn>,
    schema: SchemaRef,
    /// The columns' default values by name, for DataFusion's own `INSERT`.
    defaults: Arc<HashMap<String, Expr>>,
    mode: WriteMode,
    /// Whether the plan that inserts into this table has applied the assignment rules.
    is_input_assigned: bool,
}

impl HiveTable {
    pub(crate) fn new(file_table: Arc<dyn FileTable>) -> Self {
        let schema = Schema::new(
            file_table
                .fields()
                .iter()
                .map(Field::to_arrow)
                .collect::<Vec<_>>(),
        );
        let defaults = file_table.fields().iter().filter_map(|field| {
            Some((
                field.name.clone(),
                file_table.get_default_value(field).ok()??,
            ))
        });
        Self {
            defaults: Arc::new(defaults.collect()),
            file_table,
            metadata_columns: Vec::new(),
            schema: Arc::new(schema),
            mode: WriteMode::default(),
            is_input_assigned: false,
        }
    }

    pub(crate) fn file_table(&self) -> &dyn FileTable {
        &*self.file_table
    }

    pub(crate) fn definition(&self) -> &Table {
        self.file_table.definition()
    }

    pub(crate) fn find_field(&self, name: &str) -> Option<&Field> {
        self.file_table
            .fields()
            .iter()
            .find(|field| field.name == name)
    }

    /// Returns `n` if `field` is a string that was a `char(n)` before the table was migrated to Iceberg.
    pub(crate) fn get_migrated_char_length(&self, field: &Field) -> Option<u32> {
        let key = format!("dfhive.migration.char-length.{}", field.identity.id?);
        self.definition().get_parameter(&key)?.parse().ok()
    }

    pub(crate) fn with_version(&self, version: &TableVersion) -> Result<Self> {
        self.file_table.with_version(version).map(Self::new)
    }

    /// Returns this table with `metadata_columns` appended to its schema.
    pub(crate) fn with_metadata_columns(self, metadata_columns: &[MetadataColumn]) -> Result<Self> {
        if let Some(absent) = metadata_columns
            .iter()
            .find(|column| !self.file_table.has_metadata_column(**column))
        {
            return reject_invalid(format!(
                "table {} has no column {}",
                self.definition().get_full_name(),
                absent.name()
            ));
        }
        let fields = self.file_table.fields().iter().map(Field::to_arrow).chain(
            metadata_columns
                .iter()
                .map(|column| column.to_field().to_arrow()),
        );
        Ok(Self {
            schema: Arc::new(Schema::new(fields.collect::<Vec<_>>())),
            metadata_columns: metadata_columns.to_vec(),
            ..self
        })
    }

    pub(crate) fn with_mode(self, mode: WriteMode) -> Self {
        Self { mode, ..self }
    }

    /// This table as the target of rows that need no implicit casts.
    pub(crate) fn with_assigned_input(self) -> Self {
        Self {
            is_input_assigned: true,
            ..self
        }
    }

    fn reject<T>(&self, statement: &str) -> Result<T> {
        let name = self.definition().get_full_name();
        reject_unsupported(format!(
            "{statement} on {name} runs only through HiveSessionExt::hive_sql"
        ))
    }
}

/// Whether a filter can be evaluated while the scan is planned, and with the same result each time.
pub(crate) fn is_self_contained(filter: &Expr) -> bool {
    let is_dependent = |expr: &Expr| {
        Ok(matches!(
            expr,
            Expr::ScalarSubquery(_)
                | Expr::InSubquery(_)
                | Expr::Exists(_)
                | Expr::SetComparison(_)
                | Expr::OuterReferenceColumn(..)
                | Expr::Placeholder(_)
        ))
    };
    !filter.is_volatile() && filter.exists(is_dependent).is_ok_and(|exists| !exists)
}

impl HiveTable {
    fn plan_scan<'a>(
        &'a self,
        session: &'a dyn Session,
        projection: Option<&'a Vec<usize>>,
        filters: &'a [Expr],
        limit: Option<usize>,
    ) -> PlanFuture<'a> {
        Box::pin(async move {
            self.file_table.check_columns(projection)?;
            let partition_limit = limit
                .filter(|rows| *rows <= MAX_INCREMENTAL_LIMIT)
                .map(|_| INITIAL_PARTITION_LIMIT);
            let filters = &self.pad_filters(filters)?;
            let mut request = ScanRequest {
                schema: &self.schema,
                metadata_columns: &self.metadata_columns,
                filters,
                partition_limit,
            };
            loop {
                let scan = self.file_table.plan_files(session, &request).await?;
                if scan
                    .listing
                    .as_ref()
                    .is_none_or(|(_, listing)| !listing.is_truncated)
                {
                    return self.pad_scan(session, scan.create_exec(session, projection, limit)?);
                }
                // Only a scan can determine whether the listed partitions contain `limit` rows.
                let rows = execute_stream(
                    scan.clone()
                        .create_exec(session, Some(&Vec::new()), limit)?,
                    session.task_ctx(),
                )?;
                if Some(
                    rows.try_fold(0, async |rows, batch| Ok(rows + batch.num_rows()))
                        .await?,
                ) >= limit
                {
                    return self.pad_scan(session, scan.create_exec(session, projection, limit)?);
                }
                request.partition_limit = request
                    .partition_limit
                    .map(|partitions| partitions.saturating_mul(INITIAL_PARTITION_LIMIT));
            }
        })
    }
}

#[async_trait]
impl TableProvider for HiveTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn get_column_default(&self, column: &str) -> Option<&Expr> {
        self.defaults.get(column)
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| match is_self_contained(filter) {
            false => TableProviderFilterPushDown::Unsupported,
            true if self.file_table.supports_exact_pushdown(filter) => {
                TableProviderFilterPushDown::Exact
            }
            true => TableProviderFilterPushDown::Inexact,
        };
        Ok(filters.iter().map(support).collect())
    }

    forward_scan!();

    async fn insert_into(
        &self,
        session: &dyn Session,
        input: Arc<dyn ExecutionPlan>,
        operation: InsertOp,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let name = self.definition().get_full_name();
        if operation == InsertOp::Replace {
            return reject_unsupported(format!(
                "REPLACE INTO {name} is not supported: the table has no key"
            ));
        }
        let input = assign_input(
            input,
            self.file_table.fields(),
            self.is_input_assigned,
            session.config_options(),
        )?;
        let mode = WriteMode {
            overwrite: operation == InsertOp::Overwrite,
            ..self.mode.clone()
        };
        let transaction_factory = self.file_table.prepare_write(session, &mode, &input)?;
        let write = WriteExec::new(name, input, transaction_factory);
        Ok(Arc::new(
            write.with_expected_row_count(mode.expected_row_count),
        ))
    }

    // DataFusion passes `delete_from` no filters for `WHERE false` or a subquery, which would delete every row.
    reject_statements! {
        "DELETE" => delete_from(Vec<Expr>);
        "TRUNCATE" => truncate();
        "UPDATE" => update(Vec<(String, Expr)>, Vec<Expr>);
    }
}
