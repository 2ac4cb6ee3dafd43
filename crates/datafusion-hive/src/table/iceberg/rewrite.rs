//! Copies the rows of data files to new ones, with their lineage in format 3.

use std::sync::Arc;

use datafusion::catalog::{Session, TableProvider};
use datafusion::error::Result;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_hive_iceberg::{FileScanTask, SnapshotOperation, create_lineage_fields};
use datafusion_hive_model::{Field, MetadataColumn};

use super::IcebergFileTable;
use super::write::{IcebergWritePlan, IcebergWriteTransaction};
use crate::error::IntoDataFusion;
use crate::options::HiveOptions;
use crate::scan::RowColumn;
use crate::table::HiveTable;

/// Returns how to compute `column` for the rows of `task`, unless it is constant in a file.
pub(super) fn find_row_column(column: MetadataColumn, task: &FileScanTask) -> Option<RowColumn> {
    let [row_id, last_updated] = create_lineage_fields().map(Arc::new);
    match column {
        MetadataColumn::RowPosition => Some(RowColumn::Position),
        MetadataColumn::RowId => Some(RowColumn::RowId(row_id, task.first_row_id)),
        // A file from before the upgrade to format 3 has no lineage until the next commit.
        MetadataColumn::LastUpdatedSequenceNumber => Some(RowColumn::Inherited(
            last_updated,
            task.first_row_id.and(task.sequence_number),
        )),
        _ => None,
    }
}

impl IcebergFileTable {
    /// The columns of a rewritten file: the table's, and then those of row lineage.
    pub(super) fn list_rewritten_fields(&self) -> Vec<Field> {
        let lineage = self.table.has_row_lineage().then(create_lineage_fields);
        let fields = self.table.fields().iter().cloned();
        fields.chain(lineage.into_iter().flatten()).collect()
    }

    /// Begins a write of rows with [`Self::list_rewritten_fields`].
    pub(super) fn begin_rewrite(
        &self,
        session: &dyn Session,
        operation: SnapshotOperation,
    ) -> Result<Arc<IcebergWriteTransaction>> {
        let options = HiveOptions::from_config(session.config_options());
        let plan = IcebergWritePlan::new(self, options, self.list_rewritten_fields());
        Ok(IcebergWriteTransaction::new(
            &plan.into_datafusion()?,
            operation,
        ))
    }

    /// Plans a scan of [`Self::list_rewritten_fields`] in `files`. Also returns its row count, if the
    /// metadata determines that.
    pub(super) async fn plan_copy(
        &self,
        session: &dyn Session,
        files: &[FileScanTask],
    ) -> Result<(Arc<dyn ExecutionPlan>, Option<u64>)> {
        let lineage: &[_] = match self.table.has_row_lineage() {
            true => &[
                MetadataColumn::RowId,
                MetadataColumn::LastUpdatedSequenceNumber,
            ],
            false => &[],
        };
        let table = HiveTable::new(Arc::new(Self {
            rewrite: Some(files.into()),
            ..self.clone()
        }));
        let table = table.with_metadata_columns(lineage)?;
        let scan = table.scan(session, None, &[], None).await?;
        let row_count = self.table.count_remaining_rows(files).await;
        Ok((scan, row_count.into_datafusion()?))
    }
}
