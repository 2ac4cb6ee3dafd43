//! Commits a statement's changes to a Hive table atomically.
//!
//! Files are staged under `TABLE/_dfhive/`. A writer then claims the next commit version in a log
//! there, records its intent, publishes the files and records one outcome. A writer that finds the
//! open version of a crashed writer recovers it. `docs/guarantees.md` describes the files.

mod destination;
mod directory_checks;
mod drop_table;
mod file_names;
mod intent;
mod lease;
mod log;
mod plan;
mod reader;
mod recovery;
mod remove;
mod statistics;
mod table_lock;
mod transaction;
mod writer;

pub use destination::Destination;
pub(crate) use reader::SnapshotReader;
pub(crate) use statistics::is_statistic;
pub use table_lock::TableLockGuard;
pub use transaction::{HiveTransaction, LoadMode, StagedFile, WriteMode};

/// The hidden directory in a table that holds the log, the writers' leases and staged files.
pub(crate) const STATE_DIRECTORY: &str = "_dfhive";

/// The table or partition parameter that names the commit which is creating or changing it.
const COMMIT_MARKER: &str = "dfhive.commit";

/// The result of a committed statement.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CommitSummary {
    /// The number of partitions written or removed.
    pub partition_count: usize,
    /// Warnings for the user, for example about files that were not deleted.
    pub warnings: Vec<String>,
}

/// Whether the file name `name` contains a commit tag.
pub(crate) fn has_commit_tag(name: &str) -> bool {
    log::parse_commit_version(name).is_some()
}

/// Runs a commit in a task of its own, so that dropping the statement does not stop it midway.
async fn spawn_uncancellable<T: Send + 'static>(
    commit: impl Future<Output = datafusion_hive_model::Result<T>> + Send + 'static,
) -> datafusion_hive_model::Result<T> {
    (tokio::spawn(commit).await).map_err(crate::storage::convert_join_error)?
}

/// The endless delays between attempts to claim or read the commit log. Jitter makes each up to
/// twice as long, so that competing writers do not retry together.
fn create_backoff(is_local: bool) -> backon::ExponentialBackoff {
    let min_delay = std::time::Duration::from_millis(if is_local { 1 } else { 15 });
    let builder = backon::ExponentialBuilder::new()
        .with_min_delay(min_delay)
        .with_max_delay(min_delay * 8)
        .with_jitter()
        .without_max_times();
    backon::BackoffBuilder::build(builder)
}
