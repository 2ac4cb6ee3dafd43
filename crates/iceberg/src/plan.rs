//! Finds the data files that a scan must read, and the delete files of each.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::DateTime;
use datafusion_hive_model::{Field, Result, StorageFormat, TupleDomain, Value};
use datafusion_hive_warehouse::{DataFile, Location, StorageRegistry};
use futures::{StreamExt, TryStreamExt, stream};
use iceberg::spec::{DataContentType, ManifestFile};
use object_store::ObjectMeta;

use crate::blocking::run_blocking;
use crate::deletes::{DeleteFile, DeleteIndex};
use crate::manifest::{self, ContentFile, ManifestEntry, Metrics};
use crate::prune::Pruner;
use crate::spec::BoundSpec;
use crate::{DeleteFiles, IcebergTable, PartitionData};

/// The number of metadata files that are read or written at once.
pub(crate) const CONCURRENCY: usize = 16;

/// The files of a scan.
#[derive(Clone, Debug, Default)]
pub struct ScanPlan {
    /// The files that may hold matching rows.
    pub files: Vec<FileScanTask>,
    /// The pruning metrics.
    pub trace: PlanTrace,
}

/// The metrics of scan planning, for `EXPLAIN ANALYZE`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PlanTrace {
    /// The snapshot's manifests.
    pub manifests: usize,
    /// Those whose range of partitions did not rule them out.
    pub manifests_read: usize,
    /// The data files in those.
    pub files_considered: usize,
    /// Data files ruled out by their partition.
    pub pruned_by_partition: usize,
    /// Data files ruled out by their column bounds and NULL counts.
    pub pruned_by_bounds: usize,
    /// The delete files of the partitions that were kept.
    pub delete_files: usize,
}

/// A data file. Its columns are found with `ColumnMappingMode::FieldId`, apart from [`Self::get_partition_constant`]s.
#[derive(Clone, Debug)]
pub struct FileScanTask {
    /// Its location, store and size. Manifests do not record when it was modified.
    pub file: DataFile,
    /// Parquet, ORC or Avro.
    pub format: StorageFormat,
    /// The number of rows, deleted ones included.
    pub row_count: u64,
    /// In format 3, the id that the first row inherits.
    pub first_row_id: Option<i64>,
    /// The data sequence number, which orders the file's rows against deletes.
    pub sequence_number: Option<i64>,
    /// The path exactly as the manifest has it, which is how delete files refer to the file.
    pub(crate) path: String,
    pub(crate) spec: Arc<BoundSpec>,
    pub(crate) partition: PartitionData,
    pub(crate) deletes: Vec<Arc<DeleteFile>>,
}

impl FileScanTask {
    /// The value, `Some(None)` for NULL, that `field` has in every row because the file is
    /// partitioned by it. It overrides a column in the file, and migrated files have no such
    /// column.
    pub fn get_partition_constant(&self, field: &Field) -> Option<Option<&Value>> {
        let position = self.spec.find_identity_index(field.identity.id?)?;
        self.partition.get(position).map(Option::as_ref)
    }

    /// The id of the file's partition spec, and its tuple under that spec.
    pub fn partition(&self) -> (i32, &PartitionData) {
        (self.spec.id(), &self.partition)
    }

    /// Whether [`Self::deletes`] may find any.
    pub fn has_deletes(&self) -> bool {
        !self.deletes.is_empty()
    }

    /// The files that may delete some of its rows, if there are any.
    pub fn deletes(&self) -> Option<DeleteFiles> {
        self.has_deletes().then(|| DeleteFiles {
            data_path: self.path.clone(),
            files: self.deletes.clone(),
        })
    }
}

/// A live entry, and the spec of its manifest.
pub(crate) type EntryWithSpec = (Arc<BoundSpec>, ManifestEntry);

impl IcebergTable {
    /// The data files that may hold rows within `constraint`.
    ///
    /// # Errors
    /// If a manifest is missing or corrupt, or uses a feature that is not supported.
    #[tracing::instrument(name = "iceberg.list_files", level = "debug", skip_all, fields(table = %self.entry().get_full_name()))]
    pub async fn plan_scan(&self, constraint: &TupleDomain) -> Result<ScanPlan> {
        let name = self.entry.get_full_name();
        let plan = self.try_plan_scan(constraint).await;
        plan.map_err(|error| error.context(format_args!("cannot plan a scan of {name}")))
    }

    async fn try_plan_scan(&self, constraint: &TupleDomain) -> Result<ScanPlan> {
        let manifests = self.read_manifest_list().await?;
        let mut trace = PlanTrace {
            manifests: manifests.len(),
            ..PlanTrace::default()
        };
        let pruners = self.specs.iter();
        let pruners =
            pruners.map(|(id, spec)| (*id, Arc::new(Pruner::new(constraint, self.fields(), spec))));
        let pruners: HashMap<_, _> = pruners.collect();
        let mut reads = Vec::new();
        for manifest in manifests {
            let spec = self.get_spec(manifest.partition_spec_id)?;
            let pruner = &pruners[&spec.id()];
            if pruner.keeps_manifest(&manifest) {
                let pruner = pruner.clone();
                reads.push(self.read_manifest(manifest, move |entry| prune_entry(&pruner, entry)));
            }
        }
        trace.manifests_read = reads.len();

        let (mut data, mut index) = (Vec::new(), DeleteIndex::default());
        let mut reads = stream::iter(reads).buffered(CONCURRENCY);
        while let Some((spec, results)) = reads.try_next().await? {
            for result in results {
                match result {
                    PruningResult::Data(entry) => data.push((spec.clone(), entry)),
                    PruningResult::Deletes(entry) => {
                        trace.delete_files += 1;
                        index.insert(self, &spec, *entry).await?;
                    }
                    PruningResult::OtherPartition => trace.pruned_by_partition += 1,
                    PruningResult::OutOfBounds => trace.pruned_by_bounds += 1,
                    PruningResult::OtherDeletes => {}
                }
            }
        }
        trace.files_considered = data.len() + trace.pruned_by_partition + trace.pruned_by_bounds;

        let mut files = Vec::with_capacity(data.len());
        for (spec, entry) in data {
            files.push(FileScanTask {
                file: to_data_file(&self.warehouse.stores, &entry.file).await?,
                format: entry.file.storage_format()?,
                row_count: entry.file.row_count,
                first_row_id: entry.file.extras.first_row_id,
                sequence_number: entry.sequence_number,
                deletes: index.find_delete_files(&spec, &entry),
                path: entry.file.path,
                partition: entry.file.partition,
                spec,
            });
        }
        Ok(ScanPlan { files, trace })
    }

    /// What `convert` makes of each live entry of `manifest`.
    pub(crate) async fn read_manifest<T: Send + 'static>(
        &self,
        manifest: ManifestFile,
        convert: impl Fn(ManifestEntry) -> T + Send + 'static,
    ) -> Result<(Arc<BoundSpec>, Vec<T>)> {
        let spec = self.get_spec(manifest.partition_spec_id)?.clone();
        let location = Location::parse(&manifest.manifest_path)?;
        let bytes = self.warehouse.stores.read(&location).await?;
        let decoded = run_blocking(move || {
            let mut items = Vec::new();
            manifest::decode_manifest(&bytes, &manifest, &spec, |entry| {
                items.push(convert(entry))
            })?;
            Ok((spec, items))
        });
        (decoded.await).map_err(|error| error.context(format_args!("cannot read {location}")))
    }

    /// Every live entry of `manifests`.
    pub(crate) async fn read_entries(
        &self,
        manifests: Vec<ManifestFile>,
    ) -> Result<Vec<EntryWithSpec>> {
        let reads = manifests
            .into_iter()
            .map(|manifest| self.read_manifest(manifest, |entry| entry));
        let (mut reads, mut listed) = (
            stream::iter(Vec::from_iter(reads)).buffered(CONCURRENCY),
            Vec::new(),
        );
        while let Some((spec, entries)) = reads.try_next().await? {
            listed.extend(entries.into_iter().map(|entry| (spec.clone(), entry)));
        }
        Ok(listed)
    }
}

enum PruningResult {
    Data(Box<ManifestEntry>),
    OtherPartition,
    OutOfBounds,
    Deletes(Box<ManifestEntry>),
    OtherDeletes,
}

fn prune_entry(pruner: &Pruner, mut entry: ManifestEntry) -> PruningResult {
    let is_data = entry.file.content == DataContentType::Data;
    match (is_data, pruner.keeps_partition(&entry.file.partition)) {
        (true, true) if pruner.keeps_rows_of(&entry.file) => {
            entry.file.metrics = Metrics::default();
            PruningResult::Data(Box::new(entry))
        }
        (true, true) => PruningResult::OutOfBounds,
        (true, false) => PruningResult::OtherPartition,
        (false, true) => PruningResult::Deletes(Box::new(entry)),
        (false, false) => PruningResult::OtherDeletes,
    }
}

/// The stored file that a manifest lists, without a request for it.
pub(crate) async fn to_data_file(stores: &StorageRegistry, file: &ContentFile) -> Result<DataFile> {
    let location = Location::parse(&file.path)?;
    Ok(DataFile {
        store: stores.get_store(&location).await?,
        meta: ObjectMeta {
            location: location.path().clone(),
            last_modified: DateTime::UNIX_EPOCH,
            size: file.size,
            e_tag: None,
            version: None,
        },
        location,
    })
}
