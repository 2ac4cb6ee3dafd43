//! Claims a commit version in the log and executes a commit plan under it.

use std::time::{Duration, Instant, SystemTime};

use datafusion_hive_model::{Error, ErrorKind, Partition, Result, Table};

use super::intent::{Intent, IntentAction};
use super::lease::Lease;
use super::log::{CommitDecision, CommitLog, format_commit_tag};
use super::statistics::{BasicStatistics, is_volatile};
use super::{COMMIT_MARKER, STATE_DIRECTORY, create_backoff};
use crate::storage::try_join_all_draining;
use crate::warehouse::get_table_location;
use crate::{DataFile, Location, Warehouse};

/// How long to wait for other live writers. A migration may hold the commit version for minutes.
const CLAIM_TIMEOUT: Duration = Duration::from_secs(600);
/// The longest stall after which a pruned commit is assumed to have succeeded. It is far shorter
/// than the retention of aborts.
const MAX_STALL_DURATION: Duration = Duration::from_secs(24 * 3600);

/// One statement's lease on a table and its access to the commit log.
pub(super) struct TableWriter {
    pub(super) warehouse: Warehouse,
    /// The table as the statement planned with it.
    pub(super) table: Table,
    pub(super) root: Location,
    pub(super) log: CommitLog,
    pub(super) lease: Lease,
}

/// An intent, plus the details that only its own writer needs.
#[derive(Default)]
pub(super) struct CommitPlan {
    pub(super) intent: Intent,
    /// The staging location, target location and size of each staged file.
    pub(super) moves: Vec<(Location, Location, u64)>,
    /// The source and target location of each file that keeps its name.
    pub(super) links: Vec<(Location, Location)>,
    /// The files that were published under another name, each with its requested location.
    pub(super) renamed_files: Vec<(DataFile, Location)>,
    pub(super) new_partitions: Vec<Partition>,
    /// The directories of destinations that get no file, which must exist all the same.
    pub(super) empty_directories: Vec<Location>,
    /// The new statistics of each existing partition. Empty values denote the table itself.
    pub(super) counts: Vec<(Vec<String>, Option<BasicStatistics>)>,
}

impl TableWriter {
    pub(super) async fn start(warehouse: &Warehouse, table: &Table) -> Result<Self> {
        warehouse.check_writable()?;
        let root = get_table_location(table)?;
        Ok(Self {
            log: CommitLog::new(&warehouse.stores, &root)?,
            lease: Lease::acquire(&warehouse.stores, &root, warehouse.writer_timeout).await?,
            warehouse: warehouse.clone(),
            table: table.clone(),
            root,
        })
    }

    pub(super) fn get_commit_tag(&self, number: u64) -> String {
        format_commit_tag(&self.lease.id, number)
    }

    /// Waits for the next commit version and claims it, first recovering any that a crashed writer
    /// left open.
    pub(super) async fn claim_version(&self) -> Result<u64> {
        let started = Instant::now();
        let (mut delays, mut created) = (create_backoff(self.root.is_local()), None);
        loop {
            let state = self.log.read_state().await?;
            let Some((number, _)) = state.get_open_version() else {
                let next = state.get_latest_version() + 1;
                // The next read of the log decides in both cases: the number may have been used and
                // pruned in the meantime, and a retried request may have conflicted with itself.
                match self.log.create_entry(next, "claim", &self.lease.id).await {
                    Ok(()) => created = Some(next),
                    Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                    Err(error) => return Err(error),
                }
                continue;
            };
            if created == Some(number) {
                return Ok(number);
            }
            let owner: Option<String> = self.log.read_entry(number, "claim").await?;
            let owner = owner.unwrap_or_else(|| "unknown".into());
            if owner == self.lease.id {
                return Ok(number);
            }
            let timeout = self.warehouse.writer_timeout;
            if let Some(_guard) = self.lease.acquire_expired_lease(&owner, timeout).await? {
                let context = "cannot finish an earlier, interrupted write";
                (self.recover_commit(number, &owner).await)
                    .map_err(|error| error.context(context))?;
            } else if started.elapsed() > CLAIM_TIMEOUT {
                return Err(Error::conflict(format!(
                    "other writers have locked {} for {} minutes",
                    self.table.get_full_name(),
                    CLAIM_TIMEOUT.as_secs() / 60
                )));
            } else {
                tokio::time::sleep(delays.next().unwrap_or_default()).await;
            }
        }
    }

    /// Releases a commit version that has no intent. If that fails, the next writer ends it.
    pub(super) async fn release_version(&self, number: u64) {
        let _ = (self
            .log
            .write_end_marker(number, &self.lease.id, CommitDecision::Released))
        .await;
    }

    /// The table as it is stored now, if it still is the one that the statement planned with.
    pub(super) async fn get_unchanged_table(&self) -> Result<Table> {
        let name = self.table.get_full_name();
        let stored = self.get_stored_table().await?;
        let stored = stored.ok_or_else(|| Error::conflict(format!("{name} was dropped")))?;
        if !has_same_definition(&stored, &self.table) {
            let mut resolved = stored.clone();
            self.warehouse.resolve_columns(&mut resolved).await?;
            if !has_same_definition(&resolved, &self.table) {
                return Err(
                    Error::conflict(format!("{name} was altered or migrated meanwhile"))
                        .with_help("nothing was changed; run the statement again"),
                );
            }
        }
        Ok(stored)
    }

    pub(super) async fn get_stored_table(&self) -> Result<Option<Table>> {
        let Table { schema, name, .. } = &self.table;
        self.warehouse.metastore.get_table(schema, name).await
    }

    /// Commits `plan` and returns its warnings, or `None` if another writer aborted it.
    pub(super) async fn execute_commit(
        &self,
        number: u64,
        plan: Result<CommitPlan>,
    ) -> Result<Option<Vec<String>>> {
        if plan.is_err() {
            self.release_version(number).await;
        }
        let plan = &plan?;
        let started = SystemTime::now();
        let published = self.publish_changes(number, plan).await;
        let mut decided = Err(Error::unavailable("the commit has no recorded outcome"));
        if published.is_ok() {
            decided = self
                .log
                .propose_decision(number, CommitDecision::Committed)
                .await;
        }
        let mut failure = published.err();
        if let Err(error) = decided {
            // Proposing an abort determines the outcome of a commit whose response was lost.
            failure.get_or_insert(error);
            decided = self
                .log
                .propose_decision(number, CommitDecision::Aborted)
                .await;
        }
        let stalled = started
            .elapsed()
            .is_ok_and(|time| time > MAX_STALL_DURATION);
        match decided {
            // A commit is pruned after many later ones, but an abort is retained for days.
            Ok((None, _)) if failure.is_none() && !stalled => Ok(Some(Vec::new())),
            Ok((Some(CommitDecision::Committed), false)) => Ok(Some(Vec::new())),
            Ok((Some(CommitDecision::Committed), true)) => {
                Ok(Some(self.complete_commit(number, plan).await))
            }
            Ok((Some(_), open)) => {
                let undone = match open {
                    true => {
                        self.abort_commit(number, &self.lease.id, Some(&plan.intent))
                            .await
                    }
                    false => self.roll_back_intent(&plan.intent).await,
                };
                failure.map_or(undone.map(|()| None), Err)
            }
            Ok((None, _)) | Err(_) => {
                let cause = failure.or(decided.err());
                let name = self.table.get_full_name();
                let error = Error::unavailable(format!(
                    "the outcome of the write to {name} is unknown"
                ))
                .with_help(
                    "the write is atomic; check the table before you run the statement again",
                );
                Err(cause.into_iter().fold(error, Error::with_source))
            }
        }
    }

    /// Runs the steps that precede the outcome, all of which an abort can roll back.
    async fn publish_changes(&self, number: u64, plan: &CommitPlan) -> Result<()> {
        let Warehouse {
            stores, metastore, ..
        } = &self.warehouse;
        match self.log.create_entry(number, "intent", &plan.intent).await {
            // Only the version's owner creates the intent, so the request conflicted with its own
            // retry.
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            other => other?,
        }
        let moves = plan.moves.iter();
        try_join_all_draining(moves.map(|(from, to, size)| stores.publish(from, to, *size)))
            .await?;
        try_join_all_draining(plan.links.iter().map(|(from, to)| stores.link(from, to))).await?;
        let linked = plan.links.iter().map(|(_, to)| to);
        let published: Vec<_> = plan
            .moves
            .iter()
            .map(|(_, to, _)| to)
            .chain(linked)
            .cloned()
            .collect();
        stores.sync_directories(&self.root, &published).await?;
        try_join_all_draining(
            plan.empty_directories
                .iter()
                .map(|at| stores.create_directory(at)),
        )
        .await?;
        if plan.intent.action == IntentAction::Create {
            let mut table = self.table.clone();
            (table.parameters).insert(COMMIT_MARKER.into(), plan.intent.tag.clone());
            metastore.create_table(&table).await?;
        } else {
            self.clear_counts(&plan.counts).await?;
        }
        if plan.new_partitions.is_empty() {
            return Ok(());
        }
        let added = metastore.add_partitions(&self.table, &plan.new_partitions);
        let added = plan.new_partitions.iter().zip(added.await?);
        for (expected, _) in added.filter(|(_, added)| !added) {
            let values = std::slice::from_ref(&expected.values);
            let found = metastore
                .get_partitions_by_values(&self.table, values)
                .await?;
            if !found.iter().any(|found| has_same_storage(found, expected)) {
                return Err(Error::conflict(format!(
                    "another writer added partition {:?} of {} with another location or format",
                    expected.values,
                    self.table.get_full_name()
                )));
            }
        }
        Ok(())
    }

    /// The steps after the commit. Their failure does not undo it, so it is only reported.
    async fn complete_commit(&self, number: u64, plan: &CommitPlan) -> Vec<String> {
        let finished = self.finalize_intent(number, &plan.intent).await;
        let counts_warning = (self.set_counts(&plan.counts).await.err()).map(|error| {
            format!(
                "cannot store the counts of {}: {error}",
                self.table.get_full_name()
            )
        });
        let ended = match finished {
            Ok(warnings) => {
                let end =
                    self.log
                        .write_end_marker(number, &self.lease.id, CommitDecision::Committed);
                end.await.map(|()| warnings)
            }
            Err(error) => Err(error),
        };
        // Every later commit repeats the garbage collection.
        let _ = self.collect_garbage(number).await;
        let mut warnings = ended.unwrap_or_else(|error| {
            vec![format!(
                "the statement took effect, but other engines may see replaced rows until the \
                 next write or CALL system.recover_table: {error}"
            )]
        });
        warnings.extend(counts_warning);
        warnings
    }

    /// Releases the lease. If `no_table` is true, also removes the table's directory if it is
    /// empty.
    pub(super) async fn close(&mut self, no_table: bool) {
        self.lease.release().await;
        let inner = ["log", "stage", "writers"].map(|name| format!("{STATE_DIRECTORY}/{name}"));
        let inner: Vec<_> = (inner.iter().flat_map(|name| self.root.join(name))).collect();
        if no_table && let Some(parent) = self.root.parent() {
            (self
                .warehouse
                .stores
                .remove_empty_directories(&parent, &inner))
            .await;
        }
    }
}

/// Whether two entries agree on everything that decides where and how rows are stored.
pub(super) fn has_same_definition(a: &Table, b: &Table) -> bool {
    let lasting = |(key, _): &(&String, &String)| {
        !is_volatile(key) && !matches!(key.as_str(), COMMIT_MARKER | "comment" | "EXTERNAL")
    };
    a.kind == b.kind
        && a.storage == b.storage
        && a.partition_keys == b.partition_keys
        && (a.parameters.iter().filter(lasting)).eq(b.parameters.iter().filter(lasting))
}

/// Whether a file written for one partition is read correctly as part of the other.
pub(super) fn has_same_storage(a: &Partition, b: &Partition) -> bool {
    let (a, b) = (&a.storage, &b.storage);
    let columns = |storage: &datafusion_hive_model::StorageDescriptor| {
        let columns = storage.columns.iter();
        Vec::from_iter(columns.map(|column| (column.name.clone(), column.type_name.clone())))
    };
    Location::parse(&a.location).ok() == Location::parse(&b.location).ok()
        && (&a.serde, &a.input_format, &a.buckets) == (&b.serde, &b.input_format, &b.buckets)
        && a.serde_parameters == b.serde_parameters
        && columns(a) == columns(b)
}

/// The error for a writer whose lease expired and whose commit was aborted.
pub(super) fn create_lease_expired_error(table: &Table) -> Error {
    Error::conflict(format!(
        "the statement stalled, and another writer of {} cancelled it",
        table.get_full_name()
    ))
    .with_help("nothing was changed; run the statement again")
}
