//! Which delete files apply to a data file, by the scope rules of Iceberg's specification.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion_hive_model::Result;
use iceberg::spec::DataContentType;

use super::DeleteFile;
use super::file::PATH_ID;
use crate::IcebergTable;
use crate::manifest::{ContentFile, ManifestEntry, find_metric};
use crate::spec::{BoundSpec, PartitionData};

/// The delete files of a scan, by what they can apply to.
#[derive(Default)]
pub(crate) struct DeleteIndex {
    by_path: HashMap<String, Vec<Arc<DeleteFile>>>,
    by_partition: HashMap<(i32, PartitionData), Vec<Arc<DeleteFile>>>,
    /// Equality deletes without a partition apply to all of them.
    global_deletes: Vec<Arc<DeleteFile>>,
}

/// The data file of a position delete file or deletion vector that applies to only one.
pub(crate) fn find_referenced_path(file: &ContentFile) -> Option<&str> {
    if file.content != DataContentType::PositionDeletes {
        return None;
    }
    // If a writer does not name the data file, equal bounds of the path column identify it.
    file.extras.referenced_file.as_deref().or_else(|| {
        let lowest = find_metric(&file.metrics.lower_bounds, PATH_ID)?;
        let highest = find_metric(&file.metrics.upper_bounds, PATH_ID)?;
        str::from_utf8(lowest).ok().filter(|_| lowest == highest)
    })
}

impl DeleteIndex {
    pub(crate) async fn insert(
        &mut self,
        table: &IcebergTable,
        spec: &BoundSpec,
        entry: ManifestEntry,
    ) -> Result<()> {
        let file = &entry.file;
        let by_value = file.content == DataContentType::EqualityDeletes;
        let files = match find_referenced_path(file) {
            Some(path) => self.by_path.entry(path.to_owned()).or_default(),
            _ if by_value && spec.stored.is_unpartitioned() => &mut self.global_deletes,
            _ => self
                .by_partition
                .entry((spec.id(), file.partition.clone()))
                .or_default(),
        };
        files.push(Arc::new(DeleteFile::new(table, entry).await?));
        Ok(())
    }

    pub(crate) fn find_delete_files(
        &self,
        spec: &BoundSpec,
        data: &ManifestEntry,
    ) -> Vec<Arc<DeleteFile>> {
        let of_partition = (!self.by_partition.is_empty()).then(|| {
            self.by_partition
                .get(&(spec.id(), data.file.partition.clone()))
        });
        let candidates = [
            self.by_path.get(&data.file.path),
            of_partition.flatten(),
            Some(&self.global_deletes),
        ];
        let candidates = candidates.into_iter().flatten().flatten();
        // A commit can delete its own rows by position, but not by value.
        let applies = |file: &&Arc<DeleteFile>| {
            data.sequence_number < file.sequence
                || (data.sequence_number == file.sequence && !file.is_equality_delete())
        };
        let mut files: Vec<_> = candidates.filter(applies).cloned().collect();
        // A deletion vector includes all the positions that were deleted before it.
        if files.iter().any(|file| file.is_vector()) {
            files.retain(|file| file.is_vector() || file.is_equality_delete());
        }
        files
    }
}
