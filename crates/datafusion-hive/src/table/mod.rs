//! The `TableProvider` implementations.
//!
//! [`HiveTable`] is the provider of both Hive and Iceberg tables. [`FileTable`] abstracts their
//! differences: how files are listed and how a write commits.

mod char_padding;
mod format;
mod forwarding;
#[cfg(feature = "hbase")]
mod hbase;
mod hive;
#[cfg(feature = "iceberg")]
mod iceberg;
mod metadata;
mod metadata_columns;
mod partition_warnings;
mod provider;
mod statistics;

use std::fmt::Debug;
use std::sync::Arc;

use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion_hive_metastore::ColumnStatistics;
use datafusion_hive_model::{Field, MetadataColumn, Table, Value};
use datafusion_hive_planner::TableVersion;
use datafusion_hive_warehouse::{Listing, Warehouse};
use futures::future::BoxFuture;

use crate::error::reject_invalid;
use crate::options::{ExistingPartitions, HiveOptions};
use crate::scan::TableScanPlan;
use crate::write::TransactionFactory;

pub(crate) use format::{DdlContext, TableContext, get_format_for_definition, get_table_format};
pub(crate) use forwarding::forward_scan;
pub(crate) use hive::HiveFileTable;
#[cfg(feature = "iceberg")]
pub(crate) use iceberg::{ChangePlan, IcebergFileTable};
pub(crate) use metadata::{split_metadata_name, split_suffix};
pub(crate) use provider::{HiveTable, is_self_contained};

/// The result of `TableProvider::scan`.
pub(crate) type PlanFuture<'a> = futures::future::BoxFuture<'a, Result<Arc<dyn ExecutionPlan>>>;

/// A table that is stored as files. It lists the files of a scan and commits those of a write.
pub(crate) trait FileTable: Debug + Send + Sync {
    fn definition(&self) -> &Table;

    /// Every column, with a Hive table's partition keys last.
    fn fields(&self) -> &[Field];

    /// Whether every row that [`plan_files`](Self::plan_files) returns for `filter` satisfies it.
    fn supports_exact_pushdown(&self, filter: &Expr) -> bool;

    /// Rejects a scan of the columns `projection` if the type of one is not supported.
    fn check_columns(&self, _projection: Option<&Vec<usize>>) -> Result<()> {
        Ok(())
    }

    fn has_metadata_column(&self, column: MetadataColumn) -> bool;

    /// Lists the files that may contain rows which satisfy the filters of `request`.
    fn plan_files<'a>(
        &'a self,
        session: &'a dyn Session,
        request: &'a ScanRequest<'a>,
    ) -> BoxFuture<'a, Result<TableScanPlan>>;

    /// Checks that the table can be written in `mode`, and returns the factory of the write's
    /// transaction.
    fn prepare_write(
        &self,
        session: &dyn Session,
        mode: &WriteMode,
        input: &Arc<dyn ExecutionPlan>,
    ) -> Result<TransactionFactory>;

    /// The value of `field` in a new row that is given none.
    fn get_default_value(&self, _field: &Field) -> Result<Option<Expr>> {
        Ok(None)
    }

    fn as_change_target(&self) -> ChangeTarget<'_>;

    /// Returns the partitions that pass `filters`, for `ANALYZE` to store their statistics, or
    /// `None` if each commit keeps the statistics current.
    fn begin_analyze<'a>(
        &'a self,
        session: &'a dyn Session,
        filters: &'a [Expr],
    ) -> BoxFuture<'a, Result<Option<(Warehouse, Listing)>>>;

    /// Returns the stored statistics, which may be stale.
    fn read_statistics<'a>(
        &'a self,
        session: &'a dyn Session,
    ) -> BoxFuture<'a, Result<StoredStatistics>>;

    /// Returns the table at the tag `name`, or at the branch that a write then advances.
    fn with_ref(&self, name: &str, _is_branch: bool) -> Result<Arc<dyn FileTable>> {
        self.with_version(&TableVersion::Reference(name.into()))
    }

    fn with_version(&self, _: &TableVersion) -> Result<Arc<dyn FileTable>> {
        reject_invalid(format!(
            "table {} has no versions, because it is not an Iceberg table",
            self.definition().get_full_name()
        ))
    }
}

/// What `SHOW STATS` shows.
pub(crate) struct StoredStatistics {
    pub(crate) row_count: Option<u64>,
    /// A column's statistics in one partition, with the partition's row count.
    pub(crate) columns: Vec<(ColumnStatistics, u64)>,
}

/// The columns and filters that a query requests from a table.
pub(crate) struct ScanRequest<'a> {
    /// The table's columns, followed by the requested metadata columns.
    pub(crate) schema: &'a SchemaRef,
    pub(crate) metadata_columns: &'a [MetadataColumn],
    pub(crate) filters: &'a [Expr],
    /// The maximum number of partitions to list, for a query with a small LIMIT.
    pub(crate) partition_limit: Option<usize>,
}

/// How a write treats the existing rows.
#[derive(Clone, Debug, Default)]
pub(crate) struct WriteMode {
    pub(crate) overwrite: bool,
    /// The value of every partition key, if Hive's PARTITION clause specifies them all. An
    /// overwrite then replaces that partition even if the input is empty.
    pub(crate) static_partition: Vec<(String, Option<Value>)>,
    /// For a rewrite, the number of rows that it must have written before it commits.
    pub(crate) expected_row_count: Option<u64>,
}

impl WriteMode {
    fn get_existing_partitions_behavior(&self, options: &HiveOptions) -> ExistingPartitions {
        if self.overwrite {
            ExistingPartitions::Overwrite
        } else {
            options.insert_existing_partitions_behavior
        }
    }
}

/// A table as the target of `DELETE`, `UPDATE`, `MERGE` or `optimize`.
pub(crate) enum ChangeTarget<'a> {
    /// Only whole partitions can be selected.
    Partitions(&'a HiveFileTable),
    /// Any rows can be selected.
    #[cfg(feature = "iceberg")]
    Rows(&'a IcebergFileTable),
}

/// A table that is listed but cannot be read, with the reason.
#[derive(Debug)]
pub(crate) struct UnreadableTable(pub(crate) Arc<DataFusionError>);

impl UnreadableTable {
    fn plan_scan<'a>(
        &'a self,
        _: &'a dyn Session,
        _: Option<&'a Vec<usize>>,
        _: &'a [Expr],
        _: Option<usize>,
    ) -> PlanFuture<'a> {
        Box::pin(async move { Err(DataFusionError::Shared(Arc::clone(&self.0))) })
    }
}

impl TableProvider for UnreadableTable {
    fn schema(&self) -> SchemaRef {
        Arc::new(Schema::empty())
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    forward_scan!();
}
