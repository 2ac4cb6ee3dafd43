//! Merges an Iceberg table's small files, and rewrites those that have deletes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion::arrow::array::{Int64Array, RecordBatch};
use datafusion::catalog::Session;
use datafusion::error::Result;
use datafusion::physical_plan::execute_stream_partitioned;
use datafusion_hive_iceberg::{FileScanTask, SnapshotOperation};
use datafusion_hive_model::TupleDomain;

use super::IcebergFileTable;
use crate::error::IntoDataFusion;
use crate::write::{WriteTransaction, write_rows};

impl IcebergFileTable {
    /// Lists the files that have deletes, or that are below `size_threshold` in a partition with
    /// several to rewrite. It considers only files within `constraint` and among `paths`.
    pub(crate) async fn list_compactable_files(
        &self,
        constraint: &TupleDomain,
        paths: Option<&HashSet<String>>,
        size_threshold: u64,
    ) -> Result<Vec<FileScanTask>> {
        let mut files = self
            .table
            .plan_scan(constraint)
            .await
            .into_datafusion()?
            .files;
        files.retain(|task| {
            (task.file.meta.size < size_threshold || task.has_deletes())
                && paths.is_none_or(|paths| paths.contains(&task.file.location.to_string()))
        });
        let get_partition = |task: &FileScanTask| {
            let (spec_id, tuple) = task.partition();
            (spec_id, tuple.clone())
        };
        let mut counts = HashMap::<_, usize>::new();
        for task in &files {
            *counts.entry(get_partition(task)).or_default() += 1;
        }
        files.retain(|task| counts[&get_partition(task)] > 1 || task.has_deletes());
        Ok(files)
    }

    /// Rewrites `files` unless `is_dry_run`, and returns the report.
    pub(crate) async fn optimize_files(
        &self,
        session: &dyn Session,
        files: Vec<FileScanTask>,
        is_dry_run: bool,
    ) -> Result<RecordBatch> {
        let added_sizes = match is_dry_run {
            true => None,
            false if files.is_empty() => Some(Vec::new()),
            false => Some(self.rewrite_files(session, &files).await?),
        };
        let delete_files = files.iter().filter_map(FileScanTask::deletes);
        let delete_files = delete_files.flat_map(|deletes| deletes.files);
        let delete_files = HashSet::<_>::from_iter(delete_files.map(|file| Arc::as_ptr(&file)));
        let counts = [
            ("rewritten_files", Some(files.len() as u64)),
            (
                "rewritten_bytes",
                Some(files.iter().map(|task| task.file.meta.size).sum()),
            ),
            ("applied_delete_files", Some(delete_files.len() as u64)),
            (
                "added_files",
                added_sizes.as_ref().map(|sizes| sizes.len() as u64),
            ),
            ("added_bytes", added_sizes.map(|sizes| sizes.iter().sum())),
        ];
        Ok(RecordBatch::try_from_iter(counts.map(|(name, count)| {
            (
                name,
                Arc::new(Int64Array::from(vec![count.map(u64::cast_signed)])) as _,
            )
        }))?)
    }

    /// Returns the sizes of the files that replace `files`.
    async fn rewrite_files(
        &self,
        session: &dyn Session,
        files: &[FileScanTask],
    ) -> Result<Vec<u64>> {
        let write = self.begin_rewrite(session, SnapshotOperation::Optimize(files.into()))?;
        let (scan, row_count) = self.plan_copy(session, files).await?;
        let (name, context) = (self.table.entry().get_full_name(), session.task_ctx());
        let inputs = execute_stream_partitioned(scan, Arc::clone(&context))?;
        write_rows(&name, Arc::clone(&write) as _, inputs, context, || {
            row_count
        })
        .await?;
        let sizes = write.list_file_sizes();
        write.commit().await.into_datafusion()?;
        Ok(sizes)
    }
}
