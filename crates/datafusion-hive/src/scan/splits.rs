//! Splits large files into byte ranges so that every core has work, and bundles remote files and
//! ranges so that their requests run concurrently.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::internal_datafusion_err;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::FileGroup;
use datafusion::error::Result;
use datafusion::parquet::file::metadata::ParquetMetaData;
use datafusion_hive_formats::read_parquet_footer;
use tokio::sync::OnceCell;

use super::ScanFile;
use super::input::ScanInput;

/// Cores take splits from a shared queue, so several splits for each core balance the load.
const SPLITS_PER_CORE: u64 = 8;
const MIN_RANGE_BYTES: u64 = 4 << 20;
/// A bundle starts with idle round trips, so it is long. It is also the unit of load balancing.
const MAX_BUNDLE_TASKS: usize = 256;
const MAX_BUNDLE_BYTES: u64 = 256 << 20;
/// The limits on the tasks that one core has open, and on the bytes that they hold.
const MAX_OPEN_TASKS: u64 = 64;
const MAX_OPEN_BYTES: u64 = 48 << 20;
/// The assumed size of the metadata of a large file.
const METADATA_BYTES: u64 = 2 << 20;

/// Tasks that one core reads in order. It opens the next ones in the meantime.
#[derive(Debug)]
pub(super) struct Split(pub(super) Vec<FileScanTask>);

impl Split {
    /// Returns how many tasks may be open at a time. A scan with a `LIMIT` opens few.
    pub(super) fn get_open_task_limit(&self, has_limit: bool) -> usize {
        let sizes = self
            .0
            .iter()
            .map(|task| match task.file.data.blocks_on_network() {
                true if has_limit => MAX_OPEN_BYTES,
                true => METADATA_BYTES,
                false => task.file.data.meta.size,
            });
        (MAX_OPEN_BYTES / sizes.fold(1, u64::max)).clamp(1, MAX_OPEN_TASKS) as usize
    }

    pub(super) fn from_partitioned_file(file: &PartitionedFile) -> Result<&Self> {
        file.extension().ok_or_else(|| {
            internal_datafusion_err!(
                "scan file {} has no split extension",
                file.object_meta.location
            )
        })
    }
}

/// The unit of work of a reader: a byte range of one file. `proto.rs` serializes it.
#[derive(Clone, Debug)]
pub(super) struct FileScanTask {
    pub(super) file: Arc<ScanFile>,
    pub(super) range: Range<u64>,
    /// The footer of a Parquet file that has several ranges. The first range to be opened fetches
    /// it.
    pub(super) footer: Option<Arc<OnceCell<Arc<ParquetMetaData>>>>,
}

impl FileScanTask {
    pub(super) fn get_size(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// The footer of the task's Parquet file, which `input` reads.
    pub(super) async fn get_footer(
        &self,
        input: &ScanInput,
    ) -> datafusion_hive_model::Result<Arc<ParquetMetaData>> {
        let fetch = || async {
            let bytes = input.clone();
            input
                .run_read(move || read_parquet_footer(&bytes))
                .await?
                .map(Arc::new)
        };
        match &self.footer {
            Some(shared) => shared.get_or_try_init(fetch).await.cloned(),
            None => fetch().await,
        }
    }
}

/// Returns at least one group. The splits of each file are in order.
pub(super) fn create_file_groups(files: Vec<ScanFile>, options: &ConfigOptions) -> Vec<FileGroup> {
    let cores = options.execution.target_partitions.max(1);
    let total_bytes: u64 = files.iter().map(|file| file.data.meta.size).sum();
    let may_split = cores > 1 && options.optimizer.repartition_file_scans;
    let min_range_bytes = MIN_RANGE_BYTES
        .min(options.optimizer.repartition_file_min_size as u64)
        .max(1);
    let range_bytes = (total_bytes / (cores as u64 * SPLITS_PER_CORE)).max(min_range_bytes);

    let (mut splits, mut bundled_tasks) = (Vec::new(), Vec::new());
    for file in files.into_iter().map(Arc::new) {
        let size = file.data.meta.size;
        // In an Avro file, only a reader of the whole file knows the positions of its rows.
        let is_splittable = may_split
            && (file.is_columnar() || !file.needs_row_positions())
            && file.layout.format.can_split(file.data.location.name());
        let count = if is_splittable {
            (size / range_bytes).max(1)
        } else {
            1
        };
        let footer = (count > 1).then(Arc::default);
        let get_offset = |index| {
            if index == count {
                size
            } else {
                size / count * index
            }
        };
        let tasks = (0..count).map(|index| FileScanTask {
            file: Arc::clone(&file),
            range: get_offset(index)..get_offset(index + 1),
            footer: footer.clone(),
        });
        // A large file of rows is read sequentially, and its input reads ahead by itself.
        let is_sequential = file.data.blocks_on_network() && !file.is_columnar();
        match file.data.location.is_local() || is_sequential {
            true => splits.extend(tasks.map(|task| vec![task])),
            false => bundled_tasks.extend(tasks),
        }
    }
    splits.extend(create_bundles(bundled_tasks, cores));

    let splits: Vec<_> = splits
        .into_iter()
        .filter_map(create_partitioned_file)
        .collect();
    if splits.is_empty() {
        vec![FileGroup::default()]
    } else {
        FileGroup::new(splits).split_files(cores)
    }
}

/// Fills one bundle for each core at a time. Each task goes to the smallest, so that adjacent tasks,
/// which filters keep or prune together, go to different cores.
fn create_bundles(tasks: Vec<FileScanTask>, core_count: usize) -> Vec<Vec<FileScanTask>> {
    let mut bundles = Vec::new();
    let mut tasks = tasks.into_iter().peekable();
    while tasks.peek().is_some() {
        let indexes = bundles.len()..bundles.len() + core_count;
        bundles.resize(indexes.end, Vec::new());
        let mut sizes = BinaryHeap::from_iter(indexes.map(|index| Reverse((0, index))));
        for task in tasks.by_ref().take(MAX_BUNDLE_TASKS * core_count) {
            if let Some(mut smallest) = sizes.peek_mut() {
                let Reverse((size, index)) = &mut *smallest;
                *size += task.get_size();
                bundles[*index].push(task);
            }
            if sizes
                .peek()
                .is_some_and(|smallest| smallest.0.0 >= MAX_BUNDLE_BYTES)
            {
                break;
            }
        }
    }
    bundles
}

pub(super) fn create_partitioned_file(tasks: Vec<FileScanTask>) -> Option<PartitionedFile> {
    let first = tasks.first()?;
    let mut file = PartitionedFile::new_from_meta(first.file.data.meta.clone());
    if tasks.len() == 1 && first.footer.is_some() {
        file = file.with_range(first.range.start as i64, first.range.end as i64);
    }
    Some(file.with_extension(Split(tasks)))
}
