//! `optimize_manifests`: merges manifests, with the files of a partition next to each other.

use std::cmp::Ordering;
use std::collections::HashMap;

use datafusion_hive_model::{Result, Value};
use iceberg::spec::{ManifestFile, Operation};

use super::MaintenanceReport;
use crate::commit::{CommitFailure, UncommittedFiles};
use crate::manifest::MAX_ENTRIES;
use crate::references::list_manifest_files;
use crate::snapshot::{AddedManifests, FileTotals, new_snapshot_id};
use crate::{IcebergTable, PartitionData};

impl IcebergTable {
    /// Commits a snapshot of the same files in as few manifests as possible, if that is fewer.
    ///
    /// # Errors
    /// If a manifest cannot be read or written, or the commit fails.
    pub async fn optimize_manifests(&self, dry_run: bool) -> Result<MaintenanceReport> {
        let attempt = |table: Self| async move {
            let mut files = UncommittedFiles::default();
            let result = table.try_optimize_manifests(dry_run, &mut files).await;
            files.clean_up_uncommitted(&table.warehouse, &result).await;
            result
        };
        self.retry_commit("optimize the manifests of", attempt)
            .await
    }

    async fn try_optimize_manifests(
        &self,
        dry_run: bool,
        files: &mut UncommittedFiles,
    ) -> Result<MaintenanceReport, CommitFailure> {
        let mut groups: HashMap<_, Vec<ManifestFile>> = HashMap::new();
        for manifest in self.read_manifest_list().await? {
            let key = (manifest.partition_spec_id, manifest.content);
            groups.entry(key).or_default().push(manifest);
        }
        let (snapshot_id, mut manifests) = (new_snapshot_id(), Vec::new());
        let mut report = MaintenanceReport::default();
        for ((spec_id, content), group) in groups {
            let mut entries = self.read_entries(group.clone()).await?;
            if group.len() <= entries.len().div_ceil(MAX_ENTRIES as usize) {
                manifests.extend(group);
                continue;
            }
            report.snapshot_count = 1;
            report.files.extend(list_manifest_files(&[], &group)?);
            if !dry_run {
                entries.sort_by(|(_, a), (_, b)| {
                    compare_partitions(&a.file.partition, &b.file.partition)
                });
                let spec = self.get_spec(spec_id)?;
                let mut writer = self.create_manifest_writer(spec, content, snapshot_id)?;
                for (_, entry) in entries {
                    writer.add_existing(entry, true)?;
                }
                manifests.extend(files.put_manifests(&self.warehouse, writer).await?);
            }
        }
        if !dry_run && !report.files.is_empty() {
            let none = FileTotals::default();
            let additions = AddedManifests {
                snapshot_id,
                manifests: Vec::new(),
                totals: none,
            };
            let staged =
                self.stage_snapshot(Operation::Replace, &additions, manifests, &none, files);
            self.commit_metadata(staged.await?).await?;
        }
        Ok(report)
    }
}

/// A total order on the tuples of one spec.
fn compare_partitions(left: &PartitionData, right: &PartitionData) -> Ordering {
    let compare_values = |pair: (&Option<Value>, &Option<Value>)| match pair {
        (Some(Value::Double(left)), Some(Value::Double(right))) => Some(left.total_cmp(right)),
        (left, right) => left.partial_cmp(right),
    };
    let mut orderings = left.iter().zip(right).filter_map(compare_values);
    (orderings.find(|ordering| ordering.is_ne())).unwrap_or(Ordering::Equal)
}
