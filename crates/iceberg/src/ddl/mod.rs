//! Creates, changes and describes an Iceberg table, and migrates a Hive table to one.

mod alter;
mod columns;
mod create;
mod describe;
mod like;
mod migrate;
mod partitions;
mod properties;
mod register;
mod replace;
mod sort_order;
mod transfer;

use datafusion_hive_model::ddl::{PartitionSpec, TableChange};
use datafusion_hive_model::{Result, TupleDomain};
use datafusion_hive_warehouse::ddl::spec_to_constraint;

pub(crate) use create::{build_metadata, build_schema, ensure_location_is_free};
pub use create::{creates_iceberg, encode_schema};
pub use like::copies_iceberg_table;
pub use migrate::{migrate_schema, migrate_table, undo_migration};
pub use register::register_table;

use crate::{IcebergTable, SnapshotOperation};

impl IcebergTable {
    /// Commits `change` to the table's metadata.
    ///
    /// # Errors
    /// If the change does not apply to an Iceberg table, or the metastore or storage fails.
    pub async fn alter(self, change: &TableChange) -> Result<()> {
        let attempt = |table: Self| async move {
            table
                .commit_metadata(alter::apply_table_change(&table, change)?)
                .await
        };
        self.retry_commit("alter", attempt).await
    }

    /// Commits a snapshot without the rows of `partition` or, if that is empty, without any rows.
    ///
    /// # Errors
    /// If `partition` names a column that is not an identity partition field, or the commit fails.
    pub async fn truncate(&self, partition: &PartitionSpec) -> Result<()> {
        let partitions = match partition.is_empty() {
            true => TupleDomain::new(),
            false => spec_to_constraint(&self.as_hive(), partition)?,
        };
        self.commit(Vec::new(), SnapshotOperation::OverwriteWhere(partitions))
            .await
    }
}
