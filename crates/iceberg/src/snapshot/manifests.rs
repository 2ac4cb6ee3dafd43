//! Replaces manifests of the parent snapshot: to delete entries, and to merge small ones.

use std::collections::{BTreeMap, HashSet};

use datafusion_hive_model::Result;
use futures::{StreamExt, TryStreamExt, stream};
use iceberg::spec::{ManifestContentType, ManifestFile};

use super::FileTotals;
use crate::IcebergTable;
use crate::commit::UncommittedFiles;
use crate::manifest::{ManifestEntry, ManifestWriter};
use crate::plan::CONCURRENCY;
use crate::spec::BoundSpec;

/// The default of `commit.manifest.min-count-to-merge`. With Java's 100, manifest lists are most of
/// the metadata of a table with small commits.
const MIN_COUNT_TO_MERGE: usize = 16;

/// The default of `commit.manifest.target-size-bytes`.
const TARGET_SIZE_BYTES: i64 = 8 << 20;

/// A manifest with more files is not merged again, which bounds the time of a commit.
const MAX_SMALL_MANIFEST_FILES: u32 = 250;

pub(super) fn has_live_files(manifest: &ManifestFile) -> bool {
    manifest.has_added_files() || manifest.has_existing_files()
}

/// Writes the manifests that snapshot `snapshot_id` has in place of its parent's.
pub(super) struct ManifestRewriter<'a> {
    table: &'a IcebergTable,
    snapshot_id: i64,
    files: &'a mut UncommittedFiles,
    pub(super) removed: FileTotals,
    pub(super) removed_paths: HashSet<String>,
}

impl<'a> ManifestRewriter<'a> {
    pub(super) fn new(
        table: &'a IcebergTable,
        snapshot_id: i64,
        files: &'a mut UncommittedFiles,
    ) -> Self {
        Self {
            table,
            snapshot_id,
            files,
            removed: FileTotals::default(),
            removed_paths: HashSet::new(),
        }
    }

    /// Returns `manifests`, with the entries of type `content` that satisfy `should_delete` marked
    /// as deleted.
    pub(super) async fn delete_entries(
        &mut self,
        manifests: Vec<ManifestFile>,
        content: ManifestContentType,
        should_delete: impl Fn(&BoundSpec, &ManifestEntry) -> Result<bool>,
    ) -> Result<Vec<ManifestFile>> {
        let table = self.table;
        let (candidates, mut result): (Vec<_>, _) = manifests
            .into_iter()
            .partition(|manifest| manifest.content == content);
        let read = |manifest: ManifestFile| async move {
            table
                .read_manifest(manifest.clone(), |entry| entry)
                .await
                .map(|read| (manifest, read))
        };
        let reads: Vec<_> = candidates.into_iter().map(read).collect();
        let mut reads = stream::iter(reads).buffered(CONCURRENCY);
        while let Some((manifest, (spec, entries))) = reads.try_next().await? {
            let delete_mask = entries
                .iter()
                .map(|entry| should_delete(&spec, entry))
                .collect::<Result<Vec<_>>>()?;
            if !delete_mask.contains(&true) {
                result.push(manifest);
                continue;
            }
            let mut writer = table.create_manifest_writer(&spec, content, self.snapshot_id)?;
            for (entry, should_delete) in entries.into_iter().zip(delete_mask) {
                if should_delete {
                    self.removed.add_file(&entry.file);
                    self.removed_paths.insert(entry.file.path.clone());
                }
                writer.add_existing(entry, !should_delete)?;
            }
            result.extend(self.store_manifests(writer).await?);
        }
        Ok(result)
    }

    /// Keeps the cost of planning and committing from growing with the number of commits.
    pub(super) async fn merge_small_manifests(
        &mut self,
        manifests: Vec<ManifestFile>,
    ) -> Result<Vec<ManifestFile>> {
        if !self
            .table
            .parse_property_or("commit.manifest-merge.enabled", true)?
        {
            return Ok(manifests);
        }
        let min_count = self
            .table
            .parse_property_or("commit.manifest.min-count-to-merge", MIN_COUNT_TO_MERGE)?;
        let target_size = self
            .table
            .parse_property_or("commit.manifest.target-size-bytes", TARGET_SIZE_BYTES)?;
        let (mut result, mut groups) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for manifest in manifests {
            let counts = manifest
                .added_files_count
                .zip(manifest.existing_files_count);
            let is_small = counts.is_some_and(|(added, existing)| {
                added.saturating_add(existing) <= MAX_SMALL_MANIFEST_FILES
            });
            // A manifest of this snapshot has the entries that record its deletions.
            if is_small && manifest.added_snapshot_id != self.snapshot_id {
                let key = (manifest.content as i32, manifest.partition_spec_id);
                groups.entry(key).or_default().push(manifest);
            } else {
                result.push(manifest);
            }
        }
        for group in groups.into_values() {
            if group.len() < min_count {
                result.extend(group);
                continue;
            }
            for bin in pack_manifests(group, target_size) {
                result.extend(self.merge_manifests(bin).await?);
            }
        }
        Ok(result)
    }

    /// Merges `manifests`, which have the same spec and kind of content.
    async fn merge_manifests(&mut self, manifests: Vec<ManifestFile>) -> Result<Vec<ManifestFile>> {
        let [first, _, ..] = manifests.as_slice() else {
            return Ok(manifests);
        };
        let spec = self.table.get_spec(first.partition_spec_id)?;
        let mut writer =
            self.table
                .create_manifest_writer(spec, first.content, self.snapshot_id)?;
        for (_, entry) in self.table.read_entries(manifests).await? {
            writer.add_existing(entry, true)?;
        }
        self.store_manifests(writer).await
    }

    async fn store_manifests(&mut self, writer: ManifestWriter) -> Result<Vec<ManifestFile>> {
        self.files
            .put_manifests(&self.table.warehouse, writer)
            .await
    }
}

/// Groups consecutive `manifests` into bins of at most `target_size` bytes.
fn pack_manifests(manifests: Vec<ManifestFile>, target_size: i64) -> Vec<Vec<ManifestFile>> {
    let (mut bins, mut bin_size) = (Vec::<Vec<_>>::new(), 0_i64);
    for manifest in manifests {
        bin_size = bin_size.saturating_add(manifest.manifest_length);
        match bins.last_mut() {
            Some(bin) if bin_size <= target_size => bin.push(manifest),
            _ => {
                bin_size = manifest.manifest_length;
                bins.push(vec![manifest]);
            }
        }
    }
    bins
}
