//! Decides whether the snapshots that other writers committed meanwhile conflict with an operation.
//!
//! The rules are those of Java's `OverwriteFiles`, `RowDelta` and `RewriteFiles`. A statement
//! conflicts with a change to a file that it rewrites or deletes from. Under serializable isolation
//! it also conflicts with any file, added or removed, that its scans could have read.

use std::collections::HashSet;

use datafusion_hive_model::{Error, Result, TupleDomain};
use iceberg::spec::{DataContentType, ManifestFile, Operation, SnapshotRef};

use super::SnapshotOperation;
use crate::IcebergTable;
use crate::deletes::find_referenced_path;
use crate::manifest::ContentFile;
use crate::plan::EntryWithSpec;
use crate::prune::Pruner;
use crate::spec::{BoundSpec, PartitionData};

pub(super) struct ConflictValidator<'a> {
    /// The version of the table that the statement read.
    base: &'a IcebergTable,
    change: &'a SnapshotOperation,
    /// The data files that the operation removes or deletes from, and their partitions.
    paths: HashSet<&'a str>,
    partitions: HashSet<(i32, PartitionData)>,
    /// The newest snapshot that is known not to conflict.
    validated: Option<SnapshotRef>,
}

impl<'a> ConflictValidator<'a> {
    pub(super) fn new(base: &'a IcebergTable, change: &'a SnapshotOperation) -> Self {
        let with_deletes = change.get_deletes().iter().map(|deleted| &deleted.task);
        let (paths, partitions) = (change.list_removed_files().chain(with_deletes))
            .map(|task| (task.path.as_str(), (task.spec.id(), task.partition.clone())))
            .unzip();
        Self {
            base,
            change,
            paths,
            partitions,
            validated: base.snapshot.clone(),
        }
    }

    /// Checks what was committed between the base and `current`.
    pub(super) async fn validate(&mut self, current: &IcebergTable) -> Result<()> {
        self.check_required_columns(current)?;
        let snapshots = match self.change {
            SnapshotOperation::Append => return Ok(()),
            _ => self.list_new_snapshots(current)?,
        };
        if snapshots.is_empty() {
            return Ok(());
        }
        let mut previous = read_manifests(current, self.validated.clone()).await?;
        for snapshot in snapshots {
            let manifests = read_manifests(current, Some(snapshot.clone())).await?;
            let old = read_unshared_entries(current, &previous, &manifests).await?;
            let new = read_unshared_entries(current, &manifests, &previous).await?;
            let changes_rows = snapshot.summary().operation != Operation::Replace;
            for (entries, others, is_added) in [(&old, &new, false), (&new, &old, true)] {
                let unchanged = HashSet::<_>::from_iter(others.iter().map(get_file_key));
                let changed = entries
                    .iter()
                    .filter(|entry| !unchanged.contains(&get_file_key(entry)));
                for (spec, entry) in changed {
                    self.check_file(spec, &entry.file, is_added, changes_rows)?;
                }
            }
            (previous, self.validated) = (manifests, Some(snapshot));
        }
        Ok(())
    }

    fn check_required_columns(&self, current: &IcebergTable) -> Result<()> {
        let was_required =
            |id| (self.base.schema.field_by_id(id)).is_some_and(|field| field.required);
        let mut columns = current.schema.as_struct().fields().iter();
        match columns.find(|column| column.required && !was_required(column.id)) {
            Some(column) => Err(create_conflict_error(&format!(
                "made column {} required",
                column.name
            ))),
            None => Ok(()),
        }
    }

    /// The ancestors of the snapshot of `current` that follow the validated one, oldest first.
    fn list_new_snapshots(&self, current: &IcebergTable) -> Result<Vec<SnapshotRef>> {
        let validated_id = self
            .validated
            .as_ref()
            .map(|snapshot| snapshot.snapshot_id());
        let (mut snapshots, mut id) = (Vec::new(), current.snapshot_id());
        while id != validated_id {
            let snapshot = id
                .and_then(|id| current.metadata.snapshot_by_id(id))
                .filter(|_| snapshots.len() < current.metadata.snapshots().len())
                .ok_or_else(|| {
                    create_conflict_error("rolled the table back or expired its snapshots")
                })?;
            id = snapshot.parent_snapshot_id();
            snapshots.push(snapshot.clone());
        }
        snapshots.reverse();
        Ok(snapshots)
    }

    /// Checks a file that another writer added or removed. A compaction does not change rows.
    fn check_file(
        &self,
        spec: &BoundSpec,
        file: &ContentFile,
        is_added: bool,
        changes_rows: bool,
    ) -> Result<()> {
        let is_data = file.content == DataContentType::Data;
        let was_read = || changes_rows && self.may_have_read(spec, file);
        let change = match (is_data, is_added) {
            (true, false) if self.paths.contains(file.path.as_str()) || was_read() => {
                "removed data file"
            }
            (true, true) if was_read() => "added data file",
            (false, true) if self.may_apply_deletes(spec, file) || was_read() => {
                "added delete file"
            }
            _ => return Ok(()),
        };
        Err(create_conflict_error(&format!("{change} {}", file.path)))
    }

    fn may_have_read(&self, spec: &BoundSpec, file: &ContentFile) -> bool {
        let may_match = |constraint: &TupleDomain| {
            let pruner = Pruner::new(constraint, self.base.fields(), spec);
            pruner.keeps_partition(&file.partition)
                && (file.content != DataContentType::Data || pruner.keeps_rows_of(file))
        };
        matches!(self.change, SnapshotOperation::RowDelta(delta) if delta.read_constraints.iter().any(may_match))
    }

    /// Whether the delete file `file` may apply to a data file that the operation changes.
    fn may_apply_deletes(&self, spec: &BoundSpec, file: &ContentFile) -> bool {
        match (self.change, find_referenced_path(file)) {
            (SnapshotOperation::Overwrite | SnapshotOperation::OverwriteWhere(_), _) => true,
            (_, Some(path)) => self.paths.contains(path),
            _ if spec.stored.is_unpartitioned() => !self.paths.is_empty(),
            _ => self
                .partitions
                .contains(&(spec.id(), file.partition.clone())),
        }
    }
}

/// The deletion vectors of one Puffin file share its path.
fn get_file_key((_, entry): &EntryWithSpec) -> (&str, Option<i64>) {
    (&entry.file.path, entry.file.extras.content_offset)
}

async fn read_manifests(
    table: &IcebergTable,
    snapshot: Option<SnapshotRef>,
) -> Result<Vec<ManifestFile>> {
    let mut table = table.clone();
    table.snapshot = snapshot;
    table.read_manifest_list().await
}

/// The live entries of those `manifests` that are not among `others`.
async fn read_unshared_entries(
    table: &IcebergTable,
    manifests: &[ManifestFile],
    others: &[ManifestFile],
) -> Result<Vec<EntryWithSpec>> {
    let shared = HashSet::<_>::from_iter(others.iter().map(|other| &other.manifest_path));
    let mut unshared = manifests.to_vec();
    unshared.retain(|manifest| !shared.contains(&manifest.manifest_path));
    table.read_entries(unshared).await
}

pub(super) fn create_conflict_error(change: &str) -> Error {
    Error::conflict(format!("another writer {change} meanwhile"))
        .with_help("nothing was changed; run the statement again")
}
