//! `rollback_to_snapshot`: makes an earlier snapshot the current one. No file is deleted.

use std::collections::HashSet;

use datafusion_hive_model::Result;
use datafusion_hive_warehouse::FileSizes;
use iceberg::spec::MAIN_BRANCH;

use super::MaintenanceReport;
use crate::commit::CommitFailure;
use crate::{IcebergTable, SnapshotSelector};

impl IcebergTable {
    /// Makes `snapshot_id` the current snapshot. The report has the files that only the previous
    /// one had.
    ///
    /// # Errors
    /// If there is no such snapshot, its manifests cannot be read, or the commit fails.
    pub async fn rollback_to_snapshot(
        &self,
        snapshot_id: i64,
        dry_run: bool,
    ) -> Result<MaintenanceReport> {
        let attempt = |table: Self| async move { table.try_roll_back(snapshot_id, dry_run).await };
        self.retry_commit("roll back", attempt).await
    }

    async fn try_roll_back(
        &self,
        snapshot_id: i64,
        dry_run: bool,
    ) -> Result<MaintenanceReport, CommitFailure> {
        let target = self.at_snapshot(&SnapshotSelector::Snapshot(snapshot_id))?;
        let restored_files = target.list_live_files().await?;
        let mut files = self.list_live_files().await?;
        files.retain(|location, _| !restored_files.contains_key(location));
        let list_history = |table: &Self| -> HashSet<_> {
            let ancestors = table.snapshot_id().map(|id| self.list_ancestors(id));
            (ancestors.into_iter().flatten().map(|it| it.snapshot_id())).collect()
        };
        let snapshot_count = list_history(self)
            .difference(&list_history(&target))
            .count();
        if !dry_run {
            self.move_branch(MAIN_BRANCH, snapshot_id).await?;
        }
        Ok(MaintenanceReport {
            snapshot_count,
            files,
            warnings: Vec::new(),
        })
    }

    /// The data files and delete files of the snapshot that is read.
    pub(crate) async fn list_live_files(&self) -> Result<FileSizes> {
        let manifests = self.read_manifest_list().await?;
        self.list_content_files(manifests, None).await
    }
}
