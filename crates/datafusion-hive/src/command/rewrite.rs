//! The statements that select files by a condition: `DELETE` of Hive partitions, and `optimize`.

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, UInt64Array};
use datafusion::common::TableReference;
use datafusion::error::Result;
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{Expr, LogicalPlan, ident, lit};
use datafusion::sql::sqlparser::ast;
use datafusion_hive_model::ddl::TableName;
use datafusion_hive_model::{DEFAULT_PARTITION, Error};
use datafusion_hive_sql::{Call, RowChange};

use super::{Operation, OperationFuture, plan_operation, plan_scan, plan_write};
use crate::error::{reject_unsupported, to_datafusion_error};
use crate::scan::rejects_all_rows;
use crate::session::StatementScope;
use crate::table::{ChangeTarget, HiveFileTable, HiveTable, WriteMode, is_self_contained};

/// The rows of a table that a statement selects.
struct RowSelection {
    /// The name of the table in `condition`.
    name: TableReference,
    table: HiveTable,
    /// As it was written, before the analyzer rules.
    condition: Expr,
    /// Conjuncts of the condition that a scan can evaluate, with constants folded.
    filters: Vec<Expr>,
    /// The other conjuncts.
    residuals: Vec<Expr>,
}

impl RowSelection {
    fn new(
        scope: &StatementScope,
        name: TableReference,
        table: HiveTable,
        condition: Expr,
    ) -> Result<Self> {
        let (mut filters, mut residuals) = (Vec::new(), Vec::new());
        for conjunct in split_conjunction_owned(condition.clone()) {
            if !is_self_contained(&conjunct) {
                residuals.push(conjunct);
                continue;
            }
            let rows = plan_scan(name.clone(), table.clone())?.filter(conjunct.clone())?;
            match scope.analyze(rows.build()?)? {
                LogicalPlan::Filter(filter) => filters.extend(split_conjunction_owned(
                    scope.simplify_expr(filter.predicate, filter.input.schema())?,
                )),
                _ => residuals.push(conjunct),
            }
        }
        filters.retain(|filter| *filter != lit(true));
        Ok(Self {
            name,
            table,
            condition,
            filters,
            residuals,
        })
    }

    /// Checks that the condition selects whole partitions of a Hive table.
    fn check_partitions(&self, statement: &str) -> Result<()> {
        let reads_data = |filter: &&Expr| {
            !rejects_all_rows(filter) && !self.table.file_table().supports_exact_pushdown(filter)
        };
        match self
            .residuals
            .first()
            .or(self.filters.iter().find(reads_data))
        {
            Some(filter) => reject_unsupported(format!(
                "{statement} on Hive table {} applies to whole partitions, so its condition may compare only partition keys and constants; found {}",
                self.table.definition().get_full_name(),
                filter.human_display()
            )),
            None => Ok(()),
        }
    }

    fn is_empty(&self) -> bool {
        self.filters.iter().any(rejects_all_rows)
    }

    /// Returns the files that contain a selected row, or `None` if column ranges express the
    /// condition, so that the table's metadata selects the files.
    #[cfg(feature = "iceberg")]
    async fn find_paths(
        &self,
        scope: &StatementScope,
    ) -> Result<Option<std::collections::HashSet<String>>> {
        use datafusion::arrow::array::AsArray;
        use datafusion_hive_model::MetadataColumn::Path;

        let has_ranges = |filter| {
            !self
                .extract_constraint(std::slice::from_ref(filter))
                .is_empty()
        };
        if self.residuals.is_empty() && self.filters.iter().all(has_ranges) {
            return Ok(None);
        }
        let table = self.table.clone().with_metadata_columns(&[Path])?;
        let paths = plan_scan(self.name.clone(), table)?
            .filter(self.condition.clone())?
            .project([ident(Path.name())])?
            .distinct()?
            .build()?;
        let batches = scope.create_frame(scope.analyze(paths)?).collect().await?;
        let paths = batches
            .iter()
            .flat_map(|batch| batch.column(0).as_string_view());
        Ok(Some(paths.flatten().map(Into::into).collect()))
    }

    #[cfg(feature = "iceberg")]
    fn extract_constraint(&self, filters: &[Expr]) -> datafusion_hive_model::TupleDomain {
        use datafusion::catalog::TableProvider;
        crate::scan::extract_constraint(filters, &self.table.schema())
    }
}

async fn plan_where_clause(
    scope: &StatementScope,
    name: &TableReference,
    table: &HiveTable,
    condition: Option<Box<ast::Expr>>,
) -> Result<Expr> {
    match condition {
        Some(condition) => {
            scope
                .plan_condition(*condition, plan_scan(name.clone(), table.clone())?.schema())
                .await
        }
        None => Ok(lit(true)),
    }
}

/// Plans `DELETE`, `UPDATE` or `MERGE`. Returns `None` if the target is not a Hive or Iceberg table.
pub(super) async fn plan_row_change(
    scope: &StatementScope,
    change: RowChange,
) -> Result<Option<LogicalPlan>> {
    let Some(table) = scope.find_hive_table(&change.table).await? else {
        return Ok(None);
    };
    let plan = match table.file_table().as_change_target() {
        ChangeTarget::Partitions(hive) => plan_delete(scope, change, hive).await,
        #[cfg(feature = "iceberg")]
        ChangeTarget::Rows(iceberg) => {
            super::row_change::plan_row_change(scope, &change, &table, iceberg).await
        }
    };
    plan.map(Some)
}

async fn plan_delete(
    scope: &StatementScope,
    change: RowChange,
    hive: &HiveFileTable,
) -> Result<LogicalPlan> {
    let (keyword, full_name) = (change.keyword(), hive.table.get_full_name());
    if keyword != "DELETE" {
        let error = Error::unsupported(format!(
            "{keyword} is not supported on Hive table {full_name}, only on Iceberg tables"
        ));
        return Err(to_datafusion_error(error.with_help(format!(
            "migrate it with ALTER TABLE {full_name} SET PROPERTIES type = 'ICEBERG', or use INSERT OVERWRITE"
        ))));
    }
    let table = HiveTable::new(Arc::new(hive.clone()));
    let name =
        (change.alias).map_or_else(|| scope.qualify_name(&change.table), TableReference::bare);
    let condition = plan_where_clause(scope, &name, &table, change.condition).await?;
    let rows = RowSelection::new(scope, name, table, condition)?;
    rows.check_partitions(keyword)?;
    Ok(plan_operation(scope, DeleteOperation(hive.clone(), rows)))
}

struct DeleteOperation(HiveFileTable, RowSelection);

impl Operation for DeleteOperation {
    fn describe(&self) -> String {
        let Self(hive, rows) = self;
        let (table, condition) = (hive.table.get_full_name(), rows.condition.human_display());
        format!("statement=DELETE, table={table}, condition={condition}")
    }

    fn execute<'a>(&'a self, scope: &'a StatementScope) -> OperationFuture<'a> {
        Box::pin(async move {
            let Self(hive, rows) = self;
            if !rows.is_empty() {
                hive.delete_partitions(scope.state(), &rows.filters).await?;
            }
            // No file is read, so the number of rows is unknown, as in Trino.
            create_count_batch(None).map(Some)
        })
    }
}

/// Returns the result of a statement that changed `row_count` rows.
pub(super) fn create_count_batch(row_count: Option<u64>) -> Result<RecordBatch> {
    let row_count = Arc::new(UInt64Array::from(vec![row_count]));
    Ok(RecordBatch::try_from_iter([("count", row_count as _)])?)
}

/// Merges the files below `size_threshold` bytes that `call` selects. Returns the report of an
/// Iceberg table.
pub(crate) async fn optimize_table(
    scope: &StatementScope,
    table_name: &TableName,
    call: &Call,
    size_threshold: u64,
    is_dry_run: bool,
) -> Result<Option<RecordBatch>> {
    let name = scope.qualify_name(table_name);
    let table = scope.get_hive_table(table_name, "optimize").await?;
    let key_conditions = call
        .partition
        .iter()
        .map(|(key, value)| match value.as_str() {
            DEFAULT_PARTITION => ident(key).is_null(),
            value => ident(key).eq(lit(value)),
        });
    let condition = plan_where_clause(scope, &name, &table, call.condition.clone()).await?;
    let rows = RowSelection::new(
        scope,
        name,
        table,
        key_conditions.fold(condition, Expr::and),
    )?;
    match rows.table.file_table().as_change_target() {
        ChangeTarget::Partitions(hive) if is_dry_run => reject_unsupported(format!(
            "dry_run of optimize is not supported on Hive table {}, only on Iceberg tables",
            hive.table.get_full_name()
        )),
        ChangeTarget::Partitions(hive) => {
            optimize_partitions(scope, hive, &rows, size_threshold).await?;
            Ok(None)
        }
        #[cfg(feature = "iceberg")]
        ChangeTarget::Rows(iceberg) => {
            let (constraint, paths) = (
                rows.extract_constraint(&rows.filters),
                rows.find_paths(scope).await?,
            );
            let files = iceberg
                .list_compactable_files(&constraint, paths.as_ref(), size_threshold)
                .await?;
            iceberg
                .optimize_files(scope.state(), files, is_dry_run)
                .await
                .map(Some)
        }
    }
}

async fn optimize_partitions(
    scope: &StatementScope,
    hive: &HiveFileTable,
    rows: &RowSelection,
    size_threshold: u64,
) -> Result<()> {
    rows.check_partitions("optimize")?;
    if !rows.is_empty()
        && let Some(files) = hive
            .select_compactable_files(scope.state(), &rows.filters, size_threshold)
            .await?
    {
        let files = HiveTable::new(Arc::new(files));
        let input = plan_scan(rows.name.clone(), files.clone())?.build()?;
        // The rows are counted by a scan that decodes no column.
        let row_count = scope.create_frame(input.clone()).count().await?;
        let target = files.with_mode(WriteMode {
            expected_row_count: Some(row_count as u64),
            ..WriteMode::default()
        });
        scope
            .create_frame(plan_write(rows.name.clone(), target, input)?)
            .collect()
            .await?;
    }
    Ok(())
}
