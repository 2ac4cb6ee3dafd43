//! Which files a change removes.

use std::collections::HashSet;

use datafusion_hive_model::{Domain, Error, Result, TupleDomain};
use iceberg::spec::{ManifestContentType, ManifestFile, Operation, Transform};

use super::SnapshotOperation;
use super::manifests::{ManifestRewriter, has_live_files};
use super::validation::create_conflict_error;
use crate::deletes::find_referenced_path;
use crate::manifest::{ContentFile, ManifestEntry};
use crate::prune::Pruner;
use crate::spec::{BoundSpec, PartitionData};
use crate::{IcebergTable, NewFile};

/// An operation, bound to the table version that its statement read.
pub(super) struct RemovalFilter<'a> {
    base: &'a IcebergTable,
    change: &'a SnapshotOperation,
    added: &'a [NewFile],
    /// The partitions of the added files.
    written_partitions: HashSet<PartitionData>,
    /// The paths that the change removes from the base; for an overwrite, once it has been tried.
    expected_paths: Option<HashSet<String>>,
}

impl<'a> RemovalFilter<'a> {
    pub(super) fn new(
        base: &'a IcebergTable,
        change: &'a SnapshotOperation,
        added: &'a [NewFile],
    ) -> Result<Self> {
        let expected = match change {
            SnapshotOperation::RowDelta(_) | SnapshotOperation::Optimize(_) => Some(
                change
                    .list_removed_files()
                    .map(|file| file.path.clone())
                    .collect(),
            ),
            SnapshotOperation::OverwriteWhere(constraint) => {
                let spec = base.get_default_spec()?;
                let is_key = |name: &String| {
                    find_field_id(base, name)
                        .and_then(|id| spec.find_identity_index(id))
                        .is_some()
                };
                if let Some(name) = constraint.keys().find(|name| !is_key(name)) {
                    return Err(Error::invalid(format!("{name} is not a partition column")));
                }
                None
            }
            SnapshotOperation::Append | SnapshotOperation::Overwrite => None,
        };
        let written = added.iter().map(|file| file.partition.clone()).collect();
        Ok(Self {
            base,
            change,
            added,
            written_partitions: written,
            expected_paths: expected,
        })
    }

    fn removes_files(&self) -> bool {
        match (self.change, &self.expected_paths) {
            (SnapshotOperation::RowDelta(_), Some(paths)) => !paths.is_empty(),
            (change, _) => !matches!(change, SnapshotOperation::Append),
        }
    }

    fn removes_rows(&self) -> bool {
        self.removes_files() || !self.change.get_deletes().is_empty()
    }

    pub(super) fn get_operation(&self) -> Operation {
        match self.change {
            SnapshotOperation::Optimize(_) => Operation::Replace,
            _ if !self.removes_rows() => Operation::Append,
            _ if self.added.is_empty() => Operation::Delete,
            _ => Operation::Overwrite,
        }
    }

    /// Returns `manifests` without the data files that the change removes, and without the delete
    /// files that it replaces or that no longer apply to any data file.
    pub(super) async fn remove_files(
        &mut self,
        rewriter: &mut ManifestRewriter<'_>,
        mut manifests: Vec<ManifestFile>,
    ) -> Result<Vec<ManifestFile>> {
        if !self.removes_rows() {
            return Ok(manifests);
        }
        if self.removes_files() {
            let should_delete =
                |spec: &BoundSpec, entry: &ManifestEntry| self.should_remove(spec, &entry.file);
            manifests = rewriter
                .delete_entries(manifests, ManifestContentType::Data, should_delete)
                .await?;
        }
        let mut paths = std::mem::take(&mut rewriter.removed_paths);
        self.check_removed(&paths)?;
        paths.extend(
            self.change
                .get_deletes()
                .iter()
                .map(|deleted| deleted.task.path.clone()),
        );
        let min_data_sequence = (manifests.iter())
            .filter(|manifest| {
                manifest.content == ManifestContentType::Data && has_live_files(manifest)
            })
            .map(|manifest| manifest.min_sequence_number)
            .min();
        let is_dangling_delete = |_: &BoundSpec, entry: &ManifestEntry| {
            Ok(
                find_referenced_path(&entry.file).is_some_and(|path| paths.contains(path))
                    || min_data_sequence
                        .is_none_or(|min| entry.sequence_number.is_some_and(|own| own < min)),
            )
        };
        rewriter
            .delete_entries(manifests, ManifestContentType::Deletes, is_dangling_delete)
            .await
    }

    /// Whether the change removes `file`, whose partition is of `spec`.
    fn should_remove(&self, spec: &BoundSpec, file: &ContentFile) -> Result<bool> {
        let is_removed = match self.change {
            SnapshotOperation::Overwrite => {
                self.is_in_written_partition(self.base.get_default_spec()?, spec, file)
            }
            SnapshotOperation::OverwriteWhere(constraint) => self.is_within(constraint, spec, file),
            _ => Some(
                self.expected_paths
                    .as_ref()
                    .is_some_and(|paths| paths.contains(&file.path)),
            ),
        };
        is_removed.ok_or_else(|| {
            Error::unsupported(format!(
                "{} is from another partitioning of the table, and may hold rows both inside and outside the partitions to replace",
                file.path
            ))
            .with_help("use DELETE and then INSERT, or first ALTER TABLE ... EXECUTE optimize")
        })
    }

    /// `None` if only some of the file's rows may be.
    fn is_in_written_partition(
        &self,
        current: &BoundSpec,
        spec: &BoundSpec,
        file: &ContentFile,
    ) -> Option<bool> {
        if current.stored.is_unpartitioned() {
            return Some(true);
        }
        if spec.id() == current.id() {
            return Some(self.written_partitions.contains(&file.partition));
        }
        let parts = current
            .fields()
            .enumerate()
            .filter(|(_, (part, _))| part.transform != Transform::Void);
        let pairs: Vec<_> = parts
            .map(|(ours, (part, _))| (ours, spec.find_field_index(part.source_id, part.transform)))
            .collect();
        let may_match = |new: &NewFile| {
            let equal = |ours: usize, theirs: usize| new.partition[ours] == file.partition[theirs];
            pairs
                .iter()
                .all(|&(ours, theirs)| theirs.is_none_or(|theirs| equal(ours, theirs)))
        };
        if !self.added.iter().any(may_match) {
            return Some(false);
        }
        pairs
            .iter()
            .all(|(_, theirs)| theirs.is_some())
            .then_some(true)
    }

    /// `None` if only some of the file's rows may be.
    fn is_within(
        &self,
        constraint: &TupleDomain,
        spec: &BoundSpec,
        file: &ContentFile,
    ) -> Option<bool> {
        let within = |(name, domain): (&String, &Domain)| {
            let position = spec.find_identity_index(find_field_id(self.base, name)?)?;
            Some(domain.contains(file.partition[position].as_ref()))
        };
        let matches: Option<Vec<_>> = constraint.iter().map(within).collect();
        matches
            .map(|matches| !matches.contains(&false))
            .or_else(|| {
                let pruner = Pruner::new(constraint, self.base.fields(), spec);
                (!pruner.keeps_partition(&file.partition) || !pruner.keeps_rows_of(file))
                    .then_some(false)
            })
    }

    /// Checks that an attempt removes the very files that the statement saw.
    fn check_removed(&mut self, paths: &HashSet<String>) -> Result<()> {
        match &self.expected_paths {
            Some(expected) if expected != paths => {
                return Err(create_conflict_error(
                    "changed the same files or partitions",
                ));
            }
            Some(_) => {}
            None => self.expected_paths = Some(paths.clone()),
        }
        Ok(())
    }
}

fn find_field_id(table: &IcebergTable, column: &str) -> Option<i32> {
    table
        .fields()
        .iter()
        .find(|field| field.name == column)?
        .identity
        .id
}
