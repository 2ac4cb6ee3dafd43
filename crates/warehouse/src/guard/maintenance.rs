//! Which files the maintenance of an Iceberg table, or `LOAD DATA` into one, may delete.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use datafusion_hive_model::{Result, StorageDescriptor, StorageFormat, Table};
use object_store::ObjectMeta;

use super::claims::Claims;
use super::iceberg::MIGRATION_DIRECTORY;
use super::{DeletionGuard, DeletionMode, DeletionReview, FileGroup, Protection, resolve_keys};
use crate::commit::STATE_DIRECTORY;
use crate::{DataFile, Location, StorageRegistry, Warehouse};

/// The extensions of Iceberg's files that are not Parquet, ORC or Avro.
const METADATA_SUFFIXES: [&str; 4] = [".metadata.json", ".metadata.json.gz", ".puffin", ".stats"];

/// Files, each with its size in bytes.
pub type FileSizes = HashMap<Location, u64>;

/// Files that the deletion guard allows a statement to delete.
#[derive(Debug, Default)]
pub struct FileDeletion {
    files: FileSizes,
    warnings: Vec<String>,
}

impl FileDeletion {
    fn new(review: DeletionReview) -> Self {
        let (approved, warnings) = review.skip_protected();
        let files = approved.0.into_iter();
        Self {
            files: files.map(|file| (file.location, file.meta.size)).collect(),
            warnings,
        }
    }

    /// The files that [`Self::execute`] deletes.
    pub fn files(&self) -> &FileSizes {
        &self.files
    }

    /// One for each reason to keep other files.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Deletes the files.
    ///
    /// # Errors
    /// If storage fails; some may be gone by then.
    pub async fn execute(&self, stores: &StorageRegistry) -> Result<()> {
        let locations = Vec::from_iter(self.files.keys().cloned());
        stores.delete(&locations).await
    }
}

/// A guard that has searched the catalog for some directories.
struct MaintenanceGuard {
    guard: DeletionGuard,
    claims: Claims,
}

impl MaintenanceGuard {
    async fn new(warehouse: &Warehouse, table: &Table, directories: &[Location]) -> Result<Self> {
        let guard = DeletionGuard::new(warehouse, table, DeletionMode::Exclusive)?;
        let mut claims = Claims::new(&guard).await?;
        claims.load(&guard, directories, |_| true).await?;
        Ok(Self { guard, claims })
    }

    /// Whether a Hive table at the guarded table's location would read `directory`.
    fn is_visible_to_hive(&self, directory: &Location) -> bool {
        let path = self.guard.root.get_relative_path(directory);
        path.and_then(|path| path.split('/').next()) != Some(MIGRATION_DIRECTORY)
    }

    /// Reviews `groups`. A file that is one of `retained` under another path is protected.
    async fn review_groups(
        mut self,
        groups: Vec<FileGroup>,
        retained: &FileSizes,
    ) -> Result<DeletionReview> {
        let mut review = DeletionReview::default();
        for group in groups.into_iter().filter(|group| !group.files.is_empty()) {
            self.guard.mode = match self.is_visible_to_hive(&group.directory) {
                true => DeletionMode::Exclusive,
                false => DeletionMode::Replace,
            };
            let next = (self.guard.review_against(&mut self.claims, vec![group])).await?;
            review.approved.0.extend(next.approved.0);
            review.protected.extend(next.protected);
        }
        protect_retained(&mut review, &self.guard.table, retained).await?;
        Ok(review)
    }
}

/// Protects the files of `review` that have the canonical key of one of `retained`.
async fn protect_retained(
    review: &mut DeletionReview,
    table: &Table,
    retained: &FileSizes,
) -> Result<()> {
    let approved = &mut review.approved.0;
    let names: HashSet<_> = approved.iter().map(|file| file.location.name()).collect();
    let namesakes = retained.keys().filter(|file| names.contains(file.name()));
    let namesakes = Vec::from_iter(namesakes.map(Location::to_string));
    if namesakes.is_empty() {
        return Ok(());
    }
    let retained_keys: HashSet<_> = resolve_keys(namesakes).await?.into_iter().collect();
    let paths = Vec::from_iter(approved.iter().map(|file| file.location.to_string()));
    let keys = resolve_keys(paths).await?;
    for (file, key) in std::mem::take(approved).into_iter().zip(keys) {
        if retained_keys.contains(&key) {
            let owner = format!("table {}", table.get_full_name());
            (review.protected).push((file.location, Protection::Referenced(owner)));
        } else {
            approved.push(file);
        }
    }
    Ok(())
}

fn create_group(directory: &Location, files: Vec<DataFile>) -> FileGroup {
    FileGroup {
        directory: directory.clone(),
        partition: None,
        formats: Vec::new(),
        files,
    }
}

/// The formats of the data files and manifests of an Iceberg table.
pub(super) fn list_iceberg_formats() -> [Arc<StorageDescriptor>; 3] {
    [
        StorageFormat::Parquet,
        StorageFormat::Orc,
        StorageFormat::Avro,
    ]
    .map(|format| {
        let mut storage = StorageDescriptor::default();
        format.apply(&mut storage);
        Arc::new(storage)
    })
}

impl Warehouse {
    /// Reviews `files`, which only the expired snapshots of the Iceberg `table` refer to. Those
    /// outside `directories` are left out. Its other snapshots refer to `retained`.
    ///
    /// # Errors
    /// If the metastore or storage fails.
    pub async fn review_expired_files(
        &self,
        table: &Table,
        directories: &[Location],
        files: FileSizes,
        retained: &FileSizes,
    ) -> Result<FileDeletion> {
        let mut groups = Vec::from_iter(directories.iter().map(|at| create_group(at, Vec::new())));
        for (location, size) in files {
            if let Some(index) = directories.iter().position(|at| at.contains(&location)) {
                let meta = ObjectMeta {
                    location: location.path().clone(),
                    last_modified: DateTime::UNIX_EPOCH,
                    size,
                    e_tag: None,
                    version: None,
                };
                groups[index].files.push(DataFile {
                    store: self.stores.get_store(&location).await?,
                    location,
                    meta,
                });
            }
        }
        let guard = MaintenanceGuard::new(self, table, directories).await?;
        (guard.review_groups(groups, retained).await).map(FileDeletion::new)
    }

    /// Finds the files that were last modified before `cutoff` and are not among `retained`, in
    /// those of `directories` that the Iceberg `table` shares with no other.
    ///
    /// # Errors
    /// If the metastore or storage fails.
    pub async fn review_orphan_files(
        &self,
        table: &Table,
        directories: &[Location],
        cutoff: DateTime<Utc>,
        retained: &FileSizes,
    ) -> Result<FileDeletion> {
        let guard = MaintenanceGuard::new(self, table, directories).await?;
        let keys = resolve_keys(directories.iter().map(Location::to_string).collect()).await?;
        let (mut groups, mut warnings) = (Vec::new(), Vec::new());
        for (directory, key) in directories.iter().zip(&keys) {
            let includes_hive = guard.is_visible_to_hive(directory);
            if let Some(owner) = guard.claims.find_owner(key, includes_hive) {
                warnings.push(format!(
                    "{directory} was not searched: {owner} points there"
                ));
                continue;
            }
            let mut files = (self.stores.list_all(directory, STATE_DIRECTORY).await?).files;
            files.retain(|file| {
                file.meta.last_modified < cutoff && !retained.contains_key(&file.location)
            });
            let (metadata, data) = files.into_iter().partition(|file| {
                (METADATA_SUFFIXES.iter()).any(|suffix| file.location.name().ends_with(suffix))
            });
            groups.push(create_group(directory, metadata));
            groups.push(FileGroup {
                formats: list_iceberg_formats().into(),
                ..create_group(directory, data)
            });
        }
        let mut deletion = FileDeletion::new(guard.review_groups(groups, retained).await?);
        deletion.warnings.append(&mut warnings);
        Ok(deletion)
    }

    /// Reviews the `files` in `source` that `LOAD DATA` moves into the Iceberg `table`, whose
    /// snapshots refer to `retained`.
    ///
    /// # Errors
    /// If a file is protected, or the metastore or storage fails.
    pub async fn review_moved_files(
        &self,
        table: &Table,
        source: &Location,
        files: Vec<DataFile>,
        retained: &FileSizes,
    ) -> Result<FileDeletion> {
        let guard = DeletionGuard::new(self, table, DeletionMode::Replace)?;
        let mut review = (guard.review_files(vec![create_group(source, files)])).await?;
        protect_retained(&mut review, table, retained).await?;
        review.require_unless(|_| false)?;
        Ok(FileDeletion::new(review))
    }
}
