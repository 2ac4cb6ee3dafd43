//! Commits changes to a table's metadata, and retries them after conflicts.
//!
//! A commit's files are deleted only when it is certain that the commit failed.

use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use datafusion_hive_model::{Error, ErrorKind, Result};
use datafusion_hive_warehouse::{Location, Warehouse};
use futures::{StreamExt, stream};
use iceberg::TableUpdate;
use iceberg::spec::{ManifestFile, TableMetadata, TableMetadataBuildResult, TableMetadataBuilder};

use crate::IcebergTable;
use crate::catalog::{TableCommit, get_catalog, list_updates};
use crate::error::to_invalid_error;
use crate::manifest::ManifestWriter;
use crate::plan::CONCURRENCY;
use crate::table::METADATA_LOCATION;

/// The property that names the directory of new metadata files.
pub(crate) const METADATA_PATH: &str = "write.metadata.path";

/// The property that makes a commit delete the metadata files that leave the metadata log.
pub(crate) const DELETE_AFTER_COMMIT: &str = "write.metadata.delete-after-commit.enabled";

/// The properties of [`RetryPolicy`], each with its default.
pub(crate) const RETRY_PROPERTIES: [(&str, u64); 4] = [
    ("commit.retry.num-retries", u64::MAX),
    ("commit.retry.min-wait-ms", 3),
    ("commit.retry.max-wait-ms", 400),
    ("commit.retry.total-timeout-ms", 600_000),
];

/// Why a commit did not succeed.
#[derive(Debug)]
pub(crate) enum CommitFailure {
    /// Another writer changed the table first. Trying again on its new state may work.
    Conflict(Error),
    /// The table is certainly unchanged.
    Failed(Error),
    /// The commit may have been made.
    Unknown(Error),
}

impl From<Error> for CommitFailure {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl CommitFailure {
    pub(crate) fn unknown(cause: Error) -> Self {
        let error = Error::unavailable("the outcome of the commit is unknown").with_source(cause);
        Self::Unknown(
            error.with_help(
                "no file was deleted; check the table before you run the statement again",
            ),
        )
    }

    pub(crate) fn into_error(self) -> Error {
        let (Self::Conflict(error) | Self::Failed(error) | Self::Unknown(error)) = self;
        error
    }
}

/// The files written for a commit that has not been made yet.
#[derive(Debug, Default)]
pub(crate) struct UncommittedFiles(pub(crate) Vec<Location>);

impl UncommittedFiles {
    pub(crate) async fn put(
        &mut self,
        warehouse: &Warehouse,
        location: &Location,
        bytes: Vec<u8>,
    ) -> Result<()> {
        self.0.push(location.clone());
        warehouse.stores.put(location, bytes.into()).await
    }

    /// Stores what `writer` holds, and returns its entries for a manifest list.
    pub(crate) async fn put_manifests(
        &mut self,
        warehouse: &Warehouse,
        writer: ManifestWriter,
    ) -> Result<Vec<ManifestFile>> {
        let (manifests, mut puts) = (writer.finish()?, Vec::new());
        for manifest in &manifests {
            let location = Location::parse(&manifest.file.manifest_path)?;
            self.0.push(location.clone());
            let bytes = manifest.bytes.clone().into();
            puts.push(async move { warehouse.stores.put(&location, bytes).await });
        }
        // Await all uploads, or one could complete after the others have been cleaned up.
        let results: Vec<_> = stream::iter(puts)
            .buffer_unordered(CONCURRENCY)
            .collect()
            .await;
        results.into_iter().collect::<Result<()>>()?;
        Ok(manifests
            .into_iter()
            .map(|manifest| manifest.file)
            .collect())
    }

    /// Deletes the files if `result` says for certain that nothing refers to them.
    pub(crate) async fn clean_up_uncommitted<T>(
        self,
        warehouse: &Warehouse,
        result: &Result<T, CommitFailure>,
    ) {
        if matches!(
            result,
            Err(CommitFailure::Conflict(_) | CommitFailure::Failed(_))
        ) && let Err(error) = warehouse.stores.delete(&self.0).await
        {
            log::warn!("the files of a failed commit were left behind: {error}");
        }
    }
}

/// The delays between the attempts of one commit, as the table's `commit.retry.*` properties set them.
pub(crate) struct RetryPolicy {
    started: Instant,
    delays: Option<ExponentialBackoff>,
}

impl RetryPolicy {
    pub(crate) fn new() -> Self {
        Self {
            started: Instant::now(),
            delays: None,
        }
    }

    /// The delay before the next attempt, or `None` if none is left.
    fn compute_delay(&mut self, table: &IcebergTable) -> Option<Duration> {
        // An invalid value must not fail the commit that corrects it.
        let [retry_count, min_wait, max_wait, timeout] = RETRY_PROPERTIES.map(|(key, default)| {
            table
                .parse_count_property(key)
                .ok()
                .flatten()
                .unwrap_or(default)
        });
        let delays = self.delays.get_or_insert_with(|| {
            ExponentialBuilder::new()
                .with_min_delay(Duration::from_millis(min_wait.min(max_wait)))
                .with_max_delay(Duration::from_millis(max_wait))
                .with_max_times(retry_count.try_into().unwrap_or(usize::MAX))
                .with_jitter()
                .build()
        });
        let remaining = Duration::from_millis(timeout).checked_sub(self.started.elapsed())?;
        delays.next().map(|delay| delay.min(remaining))
    }

    /// After a conflict, waits for the next delay and reloads `table`. Returns `failure` if it is
    /// not a conflict or no attempt is left.
    pub(crate) async fn wait_and_reload(
        &mut self,
        table: &IcebergTable,
        failure: CommitFailure,
    ) -> Result<IcebergTable, CommitFailure> {
        // A file is missing if another writer has committed and then expired its snapshot.
        let is_missing_file =
            matches!(&failure, CommitFailure::Failed(error) if error.kind() == ErrorKind::NotFound);
        // A replacement would discard the other writer's rows.
        let is_retryable = (is_missing_file || matches!(failure, CommitFailure::Conflict(_)))
            && table.replaced.is_none();
        let Some(delay) = is_retryable.then(|| self.compute_delay(table)).flatten() else {
            return Err(match failure {
                CommitFailure::Conflict(error) if is_retryable => CommitFailure::Conflict(error.with_help(
                    "the retries are used up; raise commit.retry.total-timeout-ms or commit.retry.num-retries",
                )),
                other => other,
            });
        };
        tokio::time::sleep(delay).await;

        let now = table.reload().await?;
        let get_pointer =
            |table: &IcebergTable| table.entry.parameters.get(METADATA_LOCATION).cloned();
        match now.filter(|now| now.metadata.uuid() == table.metadata.uuid()) {
            now if is_missing_file && now.as_ref().and_then(get_pointer) == get_pointer(table) => {
                Err(failure)
            }
            Some(now) => Ok(now),
            None => Err(Error::conflict("the table was dropped or replaced meanwhile").into()),
        }
    }
}

impl IcebergTable {
    /// The directory of new manifests and metadata files.
    pub(crate) fn get_metadata_directory(&self) -> Result<Location> {
        Ok(self
            .resolve_directory(METADATA_PATH, "metadata")?
            .to_qualified())
    }

    /// A builder of the metadata that follows this.
    pub(crate) fn create_metadata_builder(&self) -> TableMetadataBuilder {
        let previous = self
            .entry
            .get_parameter(METADATA_LOCATION)
            .map(str::to_owned);
        TableMetadata::clone(&self.metadata).into_builder(previous)
    }

    /// The metadata that `updates` make of this table's.
    pub(crate) fn apply_updates(
        &self,
        updates: &[TableUpdate],
    ) -> Result<TableMetadataBuildResult> {
        (updates.iter().cloned())
            .try_fold(self.create_metadata_builder(), |builder, update| {
                update.apply(builder)
            })
            .and_then(TableMetadataBuilder::build)
            .map_err(to_invalid_error)
    }

    /// Commits the changes in `builder`, which [`Self::create_metadata_builder`] returned.
    pub(crate) async fn commit_metadata(
        &self,
        builder: TableMetadataBuilder,
    ) -> Result<(), CommitFailure> {
        self.commit_updates(list_updates(builder)?, Vec::new())
            .await
    }

    /// Commits `updates`, which add `imported_files` if the table did not write them.
    pub(crate) async fn commit_updates(
        &self,
        updates: Vec<TableUpdate>,
        imported_files: Vec<Location>,
    ) -> Result<(), CommitFailure> {
        let (base, updates) = match self.replaced.as_deref() {
            Some((base, earlier)) => (base, [earlier.clone(), updates].concat()),
            None => (self, updates),
        };
        let commit = TableCommit {
            imported_files,
            ..TableCommit::new(base, updates)
        };
        get_catalog(&self.warehouse)
            .commit_table(base, commit)
            .await
    }

    /// Runs `attempt` on this table, and again on its new state after each conflict. An error says
    /// that `action`, such as `alter`, failed on the table.
    pub(crate) async fn retry_commit<T, Attempt>(
        &self,
        action: &str,
        attempt: impl Fn(Self) -> Attempt,
    ) -> Result<T>
    where
        Attempt: Future<Output = Result<T, CommitFailure>>,
    {
        let (mut table, mut retries) = (self.clone(), RetryPolicy::new());
        loop {
            let failure = match attempt(table.clone()).await {
                Ok(value) => return Ok(value),
                Err(failure) => failure,
            };
            let reloaded = retries.wait_and_reload(&table, failure).await;
            table = reloaded.map_err(|failure| self.add_context(action, failure.into_error()))?;
        }
    }

    /// Prefixes `error` with the `action` that failed on this table.
    pub(crate) fn add_context(&self, action: &str, error: Error) -> Error {
        error.context(format_args!(
            "cannot {action} {}",
            self.entry.get_full_name()
        ))
    }
}
