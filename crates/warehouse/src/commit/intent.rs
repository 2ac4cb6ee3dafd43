//! The intent record: a commit's changes, in enough detail for another writer to complete or roll
//! back.

use datafusion_hive_model::{Partition, Result, StorageDescriptor, Table};
use serde::{Deserialize, Serialize};

use super::COMMIT_MARKER;
use crate::guard::ApprovedFiles;
use crate::{DataFile, Location};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum IntentAction {
    /// Changes the files or partitions of a table.
    #[default]
    Write,
    /// Also creates the table. The commit takes effect once the table exists with its marker.
    Create,
    /// Also drops the table. The commit takes effect once no table has its marker.
    Drop,
}

/// The changes of one commit. Paths under the table's directory are relative, so recovering a copy
/// of the directory never modifies the original.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Intent {
    /// The commit tag, which is part of the name of every file in `add` and of the markers.
    pub(super) tag: String,
    pub(super) schema: String,
    pub(super) table: String,
    pub(super) action: IntentAction,
    /// The columns and format of new partitions.
    pub(super) storage: StorageDescriptor,
    /// The partitions that the commit modifies.
    pub(super) targets: Vec<TargetPartition>,
    pub(super) add: Vec<String>,
    /// Added files that keep their own names.
    pub(super) link: Vec<VersionedFile>,
    pub(super) remove: Vec<VersionedFile>,
    /// The source files that LOAD DATA moves. A failure to delete one does not block the commit.
    pub(super) sources: Vec<VersionedFile>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct TargetPartition {
    pub(super) values: Vec<String>,
    #[serde(rename = "folder")]
    pub(super) directory: String,
    pub(super) change: RegistrationChange,
}

impl TargetPartition {
    /// A target for unknown partitions, which matches every reader's selection.
    pub(super) fn unknown() -> Self {
        Self {
            values: Vec::new(),
            directory: "./".into(),
            change: RegistrationChange::Keep,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum RegistrationChange {
    Keep,
    Add,
    Drop,
}

/// A file and its version, which distinguishes it from a later file of the same name.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct VersionedFile {
    pub(super) path: String,
    version: String,
}

impl VersionedFile {
    pub(super) fn new(root: &Location, file: &DataFile) -> Self {
        Self {
            path: to_stored_path(root, &file.location),
            version: get_file_version(file),
        }
    }

    pub(super) fn matches_version(&self, file: &DataFile) -> bool {
        // A name with a commit's tag is never reused, so that file is recognized in a copy of the
        // warehouse too, where its ETag, inode and time are new.
        let has_unique_name = super::log::parse_commit_version(file.location.name()).is_some();
        self.version == get_file_version(file)
            || has_unique_name && self.version.starts_with(&format!("{} ", file.meta.size))
    }
}

/// Identifies the version of `file`. Some responses quote ETags or round times, so both are
/// normalized.
pub(super) fn get_file_version(file: &DataFile) -> String {
    let size = file.meta.size;
    match &file.meta.e_tag {
        Some(e_tag) => format!("{size} {}", e_tag.trim_matches('"')),
        None => format!("{size} {}", file.meta.last_modified.timestamp()),
    }
}

pub(super) fn to_stored_path(root: &Location, location: &Location) -> String {
    match root.get_relative_path(location) {
        Some(relative) => format!("./{relative}"),
        None => location.to_string(),
    }
}

pub(super) fn resolve_stored_path(root: &Location, stored: &str) -> Result<Location> {
    match stored.strip_prefix("./") {
        Some("") => Ok(root.clone()),
        Some(relative) => root.join(relative),
        None => Location::parse(stored),
    }
}

impl Intent {
    pub(super) fn new(table: &Table, tag: String, action: IntentAction) -> Self {
        Self {
            tag,
            schema: table.schema.clone(),
            table: table.name.clone(),
            action,
            ..Self::default()
        }
    }

    /// Adds `files`, which belong to the table at `root`, to the files that the commit deletes.
    pub(super) fn remove_files(&mut self, root: &Location, files: &ApprovedFiles) {
        let files = files.as_slice().iter();
        self.remove
            .extend(files.map(|file| VersionedFile::new(root, file)));
    }

    pub(super) fn filter_targets(
        &self,
        change: RegistrationChange,
    ) -> impl Iterator<Item = &TargetPartition> {
        (self.targets.iter()).filter(move |target| target.change == change)
    }

    /// Whether the commit removes any file or partition.
    pub(super) fn has_removals(&self) -> bool {
        !self.remove.is_empty()
            || self
                .filter_targets(RegistrationChange::Drop)
                .next()
                .is_some()
    }

    pub(super) fn build_new_partitions(&self, root: &Location) -> Result<Vec<Partition>> {
        let partition = |target: &TargetPartition| {
            Ok(Partition {
                values: target.values.clone(),
                storage: StorageDescriptor {
                    location: resolve_stored_path(root, &target.directory)?.to_string(),
                    ..self.storage.clone()
                },
                parameters: [(COMMIT_MARKER.into(), self.tag.clone())].into(),
            })
        };
        self.filter_targets(RegistrationChange::Add)
            .map(partition)
            .collect()
    }
}
