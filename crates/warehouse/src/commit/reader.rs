//! Lists a consistent snapshot of a table, without writing anything.
//!
//! The log is read before and after the listing. Changes that were not committed at the first read
//! are hidden. If a commit removed files or partitions in between, the listing is retried.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::time::{Duration, Instant};

use datafusion_hive_model::{Error, Partition, Result, Table};
use futures::future::{Either, maybe_done, select};

use super::intent::{Intent, IntentAction, RegistrationChange, resolve_stored_path};
use super::log::{CommitDecision, CommitLog, LogState, VersionEntries, format_commit_tag};
use super::recovery::{has_commit_marker, has_taken_effect};
use super::{COMMIT_MARKER, create_backoff};
use crate::listing::PartitionSelector;
use crate::warehouse::get_table_location;
use crate::{Listing, Location, Warehouse};

/// How long a reader retries while concurrent overwrites invalidate its listing.
const SNAPSHOT_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct SnapshotReader<'a> {
    warehouse: &'a Warehouse,
    table: &'a Table,
    root: Location,
    log: CommitLog,
    started: Instant,
    attempt_count: u32,
    delays: backon::ExponentialBackoff,
}

/// The snapshot that a listing shows.
#[derive(Default)]
struct ReadSnapshot {
    /// The last commit version that is visible.
    commit_version: u64,
    /// That commit version's intent, if it had committed but was not finished.
    unfinished_intent: Option<Intent>,
}

impl<'a> SnapshotReader<'a> {
    pub(crate) fn new(warehouse: &'a Warehouse, table: &'a Table) -> Result<Self> {
        let root = get_table_location(table)?;
        Ok(Self {
            log: CommitLog::new(&warehouse.stores, &root)?,
            delays: create_backoff(root.is_local()),
            warehouse,
            table,
            root,
            started: Instant::now(),
            attempt_count: 0,
        })
    }

    /// Runs `list`, whose argument is the partitions to treat as registered. Returns `None` if the
    /// caller must retry.
    pub(crate) async fn try_list<F: Future<Output = Result<Listing>>>(
        &mut self,
        selector: &PartitionSelector<'_>,
        list: impl Fn(Vec<Partition>) -> F,
    ) -> Result<Option<Listing>> {
        if self.attempt_count > 0 {
            if self.started.elapsed() > SNAPSHOT_TIMEOUT {
                let name = self.table.get_full_name();
                return Err(Error::conflict(format!(
                    "{name} kept changing while it was listed"
                )));
            }
            tokio::time::sleep(self.delays.next().unwrap_or_default()).await;
        }
        self.attempt_count += 1;

        // A table with no log at the first read had none earlier either. On a remote store the
        // listing therefore starts concurrently, and its result is used in that case.
        let mut early = Box::pin(maybe_done(list(Vec::new())));
        let before = match self.root.is_local() {
            true => self.log.read_state().await?,
            false => match select(pin!(self.log.read_state()), &mut early).await {
                Either::Left((state, _)) => state?,
                Either::Right(((), state_future)) => state_future.await?,
            },
        };
        let (pin, listing) = if before.0.is_empty() {
            early.as_mut().await;
            (
                ReadSnapshot::default(),
                early.as_mut().take_output().transpose()?,
            )
        } else {
            drop(early);
            let Some(pin) = self.resolve_snapshot(&before).await? else {
                return Ok(None);
            };
            let created = (pin.unfinished_intent.iter()).find(|intent| self.is_created_by(intent));
            let pending = created.map(|intent| intent.build_new_partitions(&self.root));
            let listing = list(pending.transpose()?.unwrap_or_default()).await?;
            (pin, Some(listing))
        };
        let after = self.log.read_state().await?;
        match listing {
            Some(listing) => {
                self.reconcile_listing(listing, &pin, &after, selector)
                    .await
            }
            None => Ok(None),
        }
    }

    /// Returns the last commit version that has committed or ended, even if its writer crashed
    /// before cleanup.
    pub(super) async fn read_committed_version(&self) -> Result<u64> {
        let state = self.log.read_state().await?;
        Ok((self.resolve_snapshot(&state).await?)
            .map_or(state.get_last_ended_version(), |pin| pin.commit_version))
    }

    fn is_about_this_table(&self, intent: &Intent) -> bool {
        (&intent.schema, &intent.table) == (&self.table.schema, &self.table.name)
    }

    fn is_created_by(&self, intent: &Intent) -> bool {
        intent.action == IntentAction::Create
            && (self.is_about_this_table(intent) || has_commit_marker(self.table, &intent.tag))
    }

    /// Returns `None` if the log entries were pruned before they could be read.
    async fn resolve_snapshot(&self, state: &LogState) -> Result<Option<ReadSnapshot>> {
        let mut pin = ReadSnapshot {
            commit_version: state.get_last_ended_version(),
            unfinished_intent: None,
        };
        if let Some((number, entries)) = state.get_open_version()
            && (entries.has_intent || entries.has_outcome)
            && let Some(intent) = self.log.read_intent(number).await?
        {
            match self.has_committed(number, entries, &intent).await? {
                Some(true) => (pin.commit_version, pin.unfinished_intent) = (number, Some(intent)),
                Some(false) => {}
                None => return Ok(None),
            }
        }
        Ok(Some(pin))
    }

    /// `None` if the outcome has been pruned since it was listed.
    async fn has_committed(
        &self,
        number: u64,
        entries: &VersionEntries,
        intent: &Intent,
    ) -> Result<Option<bool>> {
        let outcome = match &entries.end_marker {
            Some((outcome, _)) => Some(*outcome),
            None if entries.has_outcome => self.log.read_entry(number, "outcome").await?,
            // The marker may have gone from the metastore since the table was loaded.
            None if self.is_created_by(intent) && has_commit_marker(self.table, &intent.tag) => {
                Some(CommitDecision::Committed)
            }
            None => {
                return has_taken_effect(&*self.warehouse.metastore, intent, self.table)
                    .await
                    .map(Some);
            }
        };
        Ok(outcome.map(|outcome| outcome == CommitDecision::Committed))
    }

    async fn reconcile_listing(
        &self,
        mut listing: Listing,
        pin: &ReadSnapshot,
        after: &LogState,
        selector: &PartitionSelector<'_>,
    ) -> Result<Option<Listing>> {
        let undone = pin.unfinished_intent.is_some()
            && after.get_final_decision(pin.commit_version) == Some(CommitDecision::Aborted);
        if undone || !after.retains_versions_after(pin.commit_version) {
            return Ok(None);
        }
        let (mut later, mut linked) = (Vec::new(), HashMap::new());
        for (&number, entries) in after.0.range(pin.commit_version + 1..) {
            // An intent that is absent from `after` was recorded after the listing.
            if !entries.has_intent {
                continue;
            }
            let Some(intent) = self.log.read_intent(number).await? else {
                return Ok(None);
            };
            let selected = |values: &Vec<String>| selector.may_select(values);
            let is_relevant = !self.is_about_this_table(&intent)
                || intent.action == IntentAction::Drop
                || intent.targets.iter().any(|target| selected(&target.values));
            if intent.has_removals()
                && is_relevant
                && self.has_committed(number, entries, &intent).await? != Some(false)
            {
                return Ok(None);
            }
            for file in intent.link {
                linked
                    .entry(resolve_stored_path(&self.root, &file.path)?)
                    .or_insert_with(Vec::new)
                    .push(file);
            }
            later.push(intent.tag);
        }

        let mut removed = HashSet::new();
        let mut dropped = HashSet::new();
        if let Some(intent) = &pin.unfinished_intent {
            for file in &intent.remove {
                removed.insert(resolve_stored_path(&self.root, &file.path)?);
            }
            let targets = intent.filter_targets(RegistrationChange::Drop);
            let targets = targets.filter(|_| self.is_about_this_table(intent));
            dropped.extend(targets.map(|target| &target.values));
        }
        listing.partitions.retain(|partition| {
            let marker = partition.parameters.get(COMMIT_MARKER);
            let is_dropped =
                selector.projection.is_none() && dropped.contains(&partition.stored_values);
            !is_dropped && marker.is_none_or(|tag| !later.contains(tag))
        });
        later.extend(
            after
                .list_aborted()
                .map(|(number, writer)| format_commit_tag(writer, number)),
        );
        for partition in &mut listing.partitions {
            partition.files.retain(|file| {
                let name = file.location.name();
                let is_link = linked
                    .get(&file.location)
                    .is_some_and(|links| links.iter().any(|link| link.matches_version(file)));
                !is_link
                    && !later.iter().any(|tag| name.contains(tag))
                    && !removed.contains(&file.location)
            });
        }
        listing.commit_version = pin.commit_version;
        Ok(Some(listing))
    }
}
