//! Expires snapshots, removes orphan files, rewrites manifests and rolls a table back.
//!
//! Files are selected before the commit and deleted after it, so a failure leaves at most orphan
//! files. Every deletion goes through the warehouse's deletion guard.

mod expire;
mod manifests;
mod orphans;
mod rollback;

use arrow_array::RecordBatch;
use datafusion_hive_model::{HiveType, Result};
use datafusion_hive_warehouse::{FileDeletion, FileSizes, Location};

pub use expire::ExpiryOptions;

use crate::IcebergTable;
use crate::system_tables::{build_batch, build_column, to_integer_value, to_string_value};

/// What a maintenance procedure did or, in a dry run, would do.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct MaintenanceReport {
    /// The number of snapshots that were expired, added or rolled back.
    pub snapshot_count: usize,
    /// The files that were deleted, replaced or taken out of the current snapshot.
    pub files: FileSizes,
    /// The reasons for which other files were kept.
    pub warnings: Vec<String>,
}

impl MaintenanceReport {
    fn add_deletion(&mut self, deletion: &FileDeletion) {
        self.files.extend(deletion.files().clone());
        self.warnings.extend_from_slice(deletion.warnings());
    }

    /// A row of totals. After a dry run, a row for each file follows.
    ///
    /// # Errors
    /// If Arrow rejects a column.
    pub fn to_batch(&self, dry_run: bool) -> Result<RecordBatch> {
        let listed = self.files.iter().filter(|_| dry_run);
        let mut files = Vec::from_iter(listed.map(|(file, size)| (file.to_string(), *size)));
        files.sort_unstable();
        let status = if dry_run { "dry run" } else { "done" };
        let (snapshot_count, file_count) = (self.snapshot_count as u64, self.files.len() as u64);
        let totals = [
            Some(snapshot_count),
            Some(file_count),
            Some(self.files.values().sum()),
        ];
        let mut rows = vec![(status, totals, None)];
        rows.extend(
            (files.iter()).map(|(file, size)| ("file", [None, None, Some(*size)], Some(file))),
        );
        let build_counts = |name, index: usize| {
            let counts = rows
                .iter()
                .map(|row| to_integer_value(row.1[index]? as i64));
            build_column(name, &HiveType::BigInt, counts)
        };
        build_batch(vec![
            build_column(
                "status",
                &HiveType::String,
                rows.iter().map(|row| to_string_value(row.0)),
            )?,
            build_counts("snapshots", 0)?,
            build_counts("files", 1)?,
            build_counts("bytes", 2)?,
            build_column(
                "file",
                &HiveType::String,
                rows.iter().map(|row| to_string_value(row.2?)),
            )?,
        ])
    }
}

impl IcebergTable {
    /// The warning that no file is deleted, if `gc.enabled` forbids that.
    fn get_gc_warning(&self) -> Option<String> {
        let name = self.entry.get_full_name();
        (!self.is_gc_enabled())
            .then(|| format!("no file was deleted, because table {name} has gc.enabled = false"))
    }

    /// The statistics files of the snapshots for which `is_selected` holds.
    fn list_statistics_files(&self, is_selected: impl Fn(i64) -> bool) -> Result<FileSizes> {
        let table_files = (self.metadata.statistics_iter()).map(|file| {
            (
                file.snapshot_id,
                &file.statistics_path,
                file.file_size_in_bytes,
            )
        });
        let partition_files = (self.metadata.partition_statistics_iter()).map(|file| {
            (
                file.snapshot_id,
                &file.statistics_path,
                file.file_size_in_bytes,
            )
        });
        (table_files.chain(partition_files))
            .filter(|(snapshot_id, ..)| is_selected(*snapshot_id))
            .map(|(_, path, size)| Ok((Location::parse(path)?, size as u64)))
            .collect()
    }
}
