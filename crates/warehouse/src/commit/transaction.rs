//! One statement's new files, from staging to commit.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use chrono::{DateTime, Utc};
use datafusion_hive_model::{BucketFile, Error, Result, Table, Value};
use uuid::Uuid;

use super::destination::{Destination, DestinationSet};
use super::file_names::can_keep_name;
use super::intent::get_file_version;
use super::writer::{TableWriter, create_lease_expired_error};
use super::{CommitSummary, SnapshotReader, spawn_uncancellable};
use crate::storage::lock_ignoring_poison;
use crate::{DataFile, Listing, Location, Upload, Warehouse};

/// The most attempts to publish an append whose lease keeps expiring.
const MAX_ATTEMPTS: usize = 3;

/// How a write treats existing rows.
#[derive(Clone, Debug, Default)]
pub enum WriteMode {
    /// Keeps them.
    #[default]
    Append,
    /// Replaces those of every [`Destination`] asked for, whether or not it gets files, and so
    /// all those of an unpartitioned table.
    Overwrite,
    /// Fails if a destination exists. An unpartitioned table always does.
    ErrorIfExists,
    /// Replaces exactly these files, and fails if one has changed.
    Replace(Vec<DataFile>),
    /// Creates the table at the commit. Its directory must hold no files.
    Create,
}

/// What happens to the source of a loaded file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoadMode {
    /// The source is kept.
    Copy,
    /// The source is deleted after the commit.
    Move,
}

/// A write transaction. Clones share it, so that parallel tasks can stage files. Nothing is visible
/// until [`commit`](Self::commit), and dropping the last clone aborts.
#[derive(Clone)]
pub struct HiveTransaction(Arc<TransactionState>);

struct TransactionState {
    /// Taken by the commit or abort.
    open: tokio::sync::Mutex<Option<(TableWriter, DestinationSet)>>,
    warehouse: Warehouse,
    stage: Location,
    work: Mutex<PendingChanges>,
}

/// The changes that a transaction has accumulated.
#[derive(Default)]
pub(super) struct PendingChanges {
    pub(super) mode: WriteMode,
    pub(super) files: Vec<StagedFileInfo>,
    pub(super) sources: Vec<DataFile>,
    /// The directory or file that the statement names as the origin of `sources`.
    pub(super) source_location: Option<Location>,
    /// The last commit version of the log that the statement's plan saw.
    pub(super) read_version: u64,
    /// The files that the statement read from its own table, by directory.
    pub(super) read_files: HashMap<Location, Vec<(Location, String)>>,
    started_file_count: usize,
}

pub(super) struct StagedFileInfo {
    pub(super) location: Location,
    pub(super) destination: usize,
    pub(super) size: u64,
    pub(super) row_count: Option<u64>,
    /// The name that a loaded file keeps, if possible.
    pub(super) original_name: Option<String>,
    number: usize,
    bucket: Option<u32>,
    suffix: String,
}

impl StagedFileInfo {
    /// Generates the file's final name. Only a bucket file's name starts with a digit, as readers
    /// expect.
    pub(super) fn generate_name(&self, tag: &str) -> String {
        let Self {
            number,
            suffix: ending,
            ..
        } = self;
        match self.bucket {
            Some(bucket) => {
                BucketFile::format_file_name(bucket, Uuid::new_v4().as_u128(), tag) + ending
            }
            None => format!("part-{tag}-{number:05}{ending}"),
        }
    }
}

/// A new file of a [`HiveTransaction`]. It holds no file descriptor between calls.
pub struct StagedFile {
    write: HiveTransaction,
    upload: Upload,
    staged: StagedFileInfo,
}

impl Warehouse {
    /// Starts a write to `table`, as [`get_table`](Self::get_table) gave it. This creates files, so call
    /// it when the statement runs and not when it is planned. `now` is the time for a projection.
    ///
    /// # Errors
    /// If the catalog is read-only, the table is not a plain Hive table, or storage fails.
    pub async fn begin_transaction(
        &self,
        table: &Table,
        mode: WriteMode,
        now: DateTime<Utc>,
    ) -> Result<HiveTransaction> {
        table.ensure_native_table()?;
        crate::spark::check_writable(table)?;
        let name = table.get_full_name();
        if matches!(mode, WriteMode::ErrorIfExists) && table.partition_keys.is_empty() {
            return Err(Error::already_exists(format!(
                "cannot insert into the existing unpartitioned table {name}, because \
                 insert_existing_partitions_behavior is ERROR"
            )));
        }
        if table
            .storage
            .input_format
            .ends_with(".SymlinkTextInputFormat")
        {
            return Err(Error::unsupported(format!(
                "{name} has SymlinkTextInputFormat, and writing to it is not supported"
            )));
        }
        let mut destinations = DestinationSet::new(table, matches!(mode, WriteMode::Create), now)?;
        let position = match mode {
            WriteMode::Overwrite => {
                SnapshotReader::new(self, table)?
                    .read_committed_version()
                    .await?
            }
            _ => 0,
        };
        let writer = TableWriter::start(self, table).await?;
        if table.partition_keys.is_empty() {
            destinations.get_or_create(&writer, &[]).await?;
        }
        Ok(HiveTransaction(Arc::new(TransactionState {
            warehouse: self.clone(),
            stage: writer.lease.get_staging_directory()?,
            work: Mutex::new(PendingChanges {
                mode,
                read_version: position,
                ..PendingChanges::default()
            }),
            open: tokio::sync::Mutex::new(Some((writer, destinations))),
        })))
    }
}

impl HiveTransaction {
    /// Records that the statement reads `listing` from the table that it overwrites. The commit
    /// then fails if the replaced partitions have changed since that listing, and not only since
    /// [`Warehouse::begin_transaction`], so that no row written in between is lost.
    pub fn record_read(&self, listing: &Listing) {
        let mut work = lock_ignoring_poison(&self.0.work);
        work.read_version = work.read_version.min(listing.commit_version);
        for partition in &listing.partitions {
            let files = partition.files.iter();
            let files = files.map(|file| (file.location.clone(), get_file_version(file)));
            (work.read_files.entry(partition.location.clone())).or_insert(files.collect());
        }
    }

    /// Returns the destination of rows with the partition values `values`, which are empty for an
    /// unpartitioned table. The partition exists after the commit even if it receives no file.
    ///
    /// # Errors
    /// If the table's projection could never read such rows, or the metastore fails.
    pub async fn get_destination(&self, values: &[Option<Value>]) -> Result<Arc<Destination>> {
        let mut open = self.0.open.lock().await;
        let (writer, destinations) = open.as_mut().ok_or_else(create_closed_error)?;
        destinations.get_or_create(writer, values).await
    }

    /// Starts a file. `extension` is empty or starts with a dot.
    ///
    /// # Errors
    /// If the extension cannot be part of a name.
    pub fn create_file(
        &self,
        destination: &Destination,
        bucket: Option<u32>,
        extension: &str,
    ) -> Result<StagedFile> {
        let staged = self.allocate_staged_file(destination, bucket, extension.into())?;
        Ok(StagedFile {
            write: self.clone(),
            upload: Upload::new(&self.0.warehouse.stores, staged.location.clone()),
            staged,
        })
    }

    /// Adds the existing `file` unchanged, for LOAD DATA. It keeps its name in a local table's own
    /// directory. Elsewhere it keeps the end of its name, which identifies its codec.
    ///
    /// # Errors
    /// If it cannot be copied.
    pub async fn load_file(
        &self,
        destination: &Destination,
        file: &DataFile,
        how: LoadMode,
    ) -> Result<()> {
        let name = file.location.name();
        let ending = &name[name.ceil_char_boundary(name.len().saturating_sub(100))..];
        let mut staged = self.allocate_staged_file(destination, None, format!("-{ending}"))?;
        let stores = &self.0.warehouse.stores;
        staged.size = file.meta.size;
        staged.original_name = can_keep_name(name).then(|| name.into());
        // A hard link avoids a copy if both locations are on one file system.
        let may_link =
            how == LoadMode::Move && file.location.is_local() && staged.location.is_local();
        if !may_link || stores.link(&file.location, &staged.location).await.is_err() {
            stores
                .copy(&file.location, &staged.location, staged.size)
                .await?;
        }
        let mut work = lock_ignoring_poison(&self.0.work);
        work.files.push(staged);
        (work.sources).extend((how == LoadMode::Move).then(|| file.clone()));
        Ok(())
    }

    /// Sets the directory or file that LOAD DATA moves files from.
    pub(crate) fn set_source_location(&self, location: Location) {
        lock_ignoring_poison(&self.0.work).source_location = Some(location);
    }

    fn allocate_staged_file(
        &self,
        destination: &Destination,
        bucket: Option<u32>,
        ending: String,
    ) -> Result<StagedFileInfo> {
        if ending.contains('/') {
            return Err(Error::invalid(format!(
                "{ending:?} is not a valid file name suffix"
            )));
        }
        let mut work = lock_ignoring_poison(&self.0.work);
        let number = work.started_file_count;
        work.started_file_count += 1;
        Ok(StagedFileInfo {
            // With no extension, and hidden, so that other engines' globs miss it.
            location: self.0.stage.join(&format!("_{number}"))?,
            destination: destination.index,
            size: 0,
            row_count: None,
            original_name: None,
            number,
            bucket,
            suffix: ending,
        })
    }

    /// Publishes every file atomically and durably. Dropping the future does not interrupt the
    /// commit.
    ///
    /// # Errors
    /// If a file was not finished, another writer is in conflict, or a service fails. The table is
    /// then as it was, unless the error says that the outcome is unknown.
    #[tracing::instrument(name = "hive.commit", level = "debug", skip_all)]
    pub async fn commit(&self) -> Result<CommitSummary> {
        let (mut writer, destinations) = self
            .0
            .open
            .lock()
            .await
            .take()
            .ok_or_else(create_closed_error)?;
        let work = std::mem::take(&mut *lock_ignoring_poison(&self.0.work));
        spawn_uncancellable(async move {
            let result = writer.commit(&work, &destinations).await;
            writer
                .close(result.is_err() && matches!(work.mode, WriteMode::Create))
                .await;
            result
        })
        .await
    }

    /// Deletes the staged files, if there has been no commit. Dropping does that in the background.
    pub async fn abort(&self) {
        if let Some((mut writer, _)) = self.0.open.lock().await.take() {
            let creates = matches!(lock_ignoring_poison(&self.0.work).mode, WriteMode::Create);
            writer.close(creates).await;
        }
    }
}

impl TableWriter {
    async fn commit(
        &self,
        work: &PendingChanges,
        destinations: &DestinationSet,
    ) -> Result<CommitSummary> {
        if work.files.len() != work.started_file_count {
            return Err(Error::invalid("a file of the write was not finished"));
        }
        let creates = matches!(work.mode, WriteMode::Create);
        if destinations.all.is_empty() && !creates && !matches!(work.mode, WriteMode::Replace(_)) {
            return Ok(CommitSummary::default());
        }
        let staged: Vec<_> = work
            .files
            .iter()
            .map(|file| file.location.clone())
            .collect();
        self.warehouse.stores.sync(&staged).await?;
        // Where publishing renames, the staged files are gone after an attempt.
        let can_repeat =
            matches!(work.mode, WriteMode::Append) && !crate::storage::has_directories(&self.root);
        for _ in 0..if can_repeat { MAX_ATTEMPTS } else { 1 } {
            let number = self.claim_version().await?;
            let mut plan = self.plan_write(number, work, destinations).await;
            let displaced = plan
                .as_mut()
                .map(|plan| std::mem::take(&mut plan.renamed_files))
                .unwrap_or_default();
            if let Some(mut warnings) = self.execute_commit(number, plan).await? {
                if !displaced.is_empty()
                    && let Err(error) = self.restore_original_names(number, &displaced).await
                {
                    warnings.push(format!(
                        "the files were loaded, but some may have _copy_ in their names: {error}"
                    ));
                }
                let mut outside = destinations.all.iter().filter(|found| !found.in_range);
                if let Some(first) = outside.next() {
                    let more = match outside.count() {
                        0 => String::new(),
                        count => format!(" and {count} more"),
                    };
                    warnings.push(format!(
                        "rows were stored outside the projected range of {}, in {}{more}; queries \
                         see them once the range covers them",
                        self.table.get_full_name(),
                        first.name
                    ));
                }
                let partitions = destinations.all.len();
                return Ok(CommitSummary {
                    partition_count: partitions,
                    warnings,
                });
            }
        }
        Err(create_lease_expired_error(&self.table))
    }
}

fn create_closed_error() -> Error {
    Error::invalid("the write has been committed or aborted")
}

impl StagedFile {
    /// Adds bytes. On local disk each call opens the file, so pass large chunks.
    ///
    /// # Errors
    /// If storage fails.
    pub async fn write(&mut self, bytes: Bytes) -> Result<()> {
        self.upload.write(bytes).await
    }

    /// The bytes written so far.
    pub fn size(&self) -> u64 {
        self.upload.size()
    }

    /// The bytes held in memory until there are enough for a request.
    pub fn memory_size(&self) -> usize {
        self.upload.memory_size()
    }

    /// Finishes the file, which has `rows` rows. A commit fails if any file is unfinished.
    ///
    /// # Errors
    /// If storage fails.
    pub async fn finish(mut self, rows: u64) -> Result<()> {
        // The commit syncs all files concurrently, which is far faster than syncing each here.
        self.staged.size = self.upload.close(false).await?;
        self.staged.row_count = Some(rows);
        lock_ignoring_poison(&self.write.0.work)
            .files
            .push(self.staged);
        Ok(())
    }
}
