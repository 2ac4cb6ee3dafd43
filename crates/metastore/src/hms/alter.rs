//! Compare-and-swap of a table in a Hive Metastore.
//!
//! Two guards are used at once, because writers differ in which they respect: Hive's exclusive
//! table lock, and the conditional update that servers have had since HIVE-26882 and ignored before.

use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};
use datafusion_hive_model::{Error, ErrorKind, Parameters, Result, Table, TableKind};

use super::client::{Client, RESULT, wrap_argument};
use super::wire::{Node, Struct};
use super::{methods, objects};
use crate::{blocking, remote, rules};

const DDL_TIME: &str = "transient_lastDdlTime";
const METADATA_LOCATION: &str = "metadata_location";
/// Hive 4 sets this on managed tables that it converted to external, and still moves their files.
const TRANSLATED: &str = "TRANSLATED_TO_EXTERNAL";
/// The server's message for a failed condition.
const CONDITION_FAILED: &str = "The table has been modified";
/// The server's message for `hive.metastore.disallow.incompatible.col.type.changes`.
const INCOMPATIBLE_COLUMNS: &str = "columns have types incompatible";

const EXCLUSIVE: i32 = 3;
const TABLE_LEVEL: i32 = 2;
const NO_TRANSACTION: i32 = 6;
const ACQUIRED: i64 = 1;
const WAITING: i64 = 2;
const MAX_POLL_DELAY: Duration = Duration::from_secs(1);
const POLL_DELAYS: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(20))
    .with_max_delay(MAX_POLL_DELAY)
    .with_factor(1.5)
    .without_max_times();
/// Short, since a server that has just timed out should not delay the error as long again.
const UNLOCK_TIMEOUT: Duration = Duration::from_secs(4);

impl Client {
    pub(super) async fn alter_table(&self, old: &Table, new: &Table) -> Result<()> {
        // A separate task releases the lock even if the caller is cancelled.
        let (client, old, new) = (self.clone(), old.clone(), new.clone());
        blocking::spawn_uncancellable(async move { client.lock_and_swap(&old, &new).await }).await
    }

    async fn lock_and_swap(&self, old: &Table, new: &Table) -> Result<()> {
        if !self.get_settings().locks {
            return self.compare_and_swap(old, new).await;
        }
        let lock = self.request_lock(old).await?;
        let id = wrap_argument(Struct::new().with(1, lock.get_integer(1).unwrap_or_default()));
        let outcome = match self.wait_for_lock(old, &id, lock).await {
            Ok(()) => self.compare_and_swap(old, new).await,
            failure => failure,
        };
        // A failed unlock does not change the result, and the server expires an unreleased lock.
        let unlocked = self
            .try_call_with_timeout(UNLOCK_TIMEOUT, methods::UNLOCK, id)
            .await;
        if let Err(error) = unlocked.and_then(|result| Ok(result?)) {
            log::warn!(
                "the lock on table {} was not released: {error}",
                old.get_full_name()
            );
        }
        outcome
    }

    async fn request_lock(&self, table: &Table) -> Result<Struct> {
        let component = (Struct::new().with(1, EXCLUSIVE).with(2, TABLE_LEVEL))
            .with(3, &table.schema)
            .with(4, &table.name)
            .with(6, NO_TRANSACTION);
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "unknown".into());
        let request = (Struct::new().with(1, Node::from_structs([component])))
            .with(3, &self.get_settings().user)
            .with(4, host)
            .with(5, format!("datafusion-hive-{}", std::process::id()));
        let reply = self.try_call(methods::LOCK, wrap_argument(request)).await?.map_err(|exception| {
            Error::from(exception).with_help("if this metastore has no lock tables and no writer uses locks, set metastore.locks to false")
        })?;
        Ok(reply.get_struct(RESULT).clone())
    }

    async fn wait_for_lock(&self, table: &Table, id: &Struct, mut lock: Struct) -> Result<()> {
        let deadline = Instant::now() + self.get_settings().timeout;
        for delay in POLL_DELAYS.build() {
            if lock.get_integer(2) != Some(WAITING) || Instant::now() + 2 * delay >= deadline {
                break;
            }
            tokio::time::sleep(delay).await;
            let left = deadline
                .saturating_duration_since(Instant::now())
                .max(MAX_POLL_DELAY);
            lock = self
                .try_call_with_timeout(left, methods::CHECK_LOCK, id.clone())
                .await??
                .get_struct(RESULT)
                .clone();
        }
        if lock.get_integer(2) == Some(ACQUIRED) {
            return Ok(());
        }
        let message = format!(
            "{} did not grant the lock on table {}",
            self.0,
            table.get_full_name()
        );
        Err(Error::unavailable(message)
            .with_source(crate::Rejection("nothing was changed".into()))
            .with_help("another client holds the lock; Hive's SHOW LOCKS identifies the client"))
    }

    async fn compare_and_swap(&self, old: &Table, new: &Table) -> Result<()> {
        let stored = self.require_raw_table(old).await?;
        let current = objects::read_table(&stored);
        rules::check_unchanged(&current, old)?;
        if !rules::is_renamed(old, new) {
            return self.replace_table(&stored, new).await;
        }
        self.get_database(&new.schema)
            .await?
            .ok_or_else(|| rules::create_missing_database_error(&new.schema))?;
        if self.get_raw_table(&new.schema, &new.name).await?.is_some() {
            return Err(rules::create_table_exists_error(new));
        }
        let mut external = current.clone();
        external.parameters.remove(TRANSLATED);
        if external.kind == TableKind::Managed {
            external.kind = TableKind::External;
        }
        // Hive checks only the `EXTERNAL` parameter.
        if external.kind == TableKind::View
            || external == current && current.is_parameter_true("EXTERNAL")
        {
            return self.replace_table(&stored, new).await;
        }
        // Hive moves the files of a managed table on a rename, so the table is made external first.
        // A crash in between leaves it external, which loses no data.
        self.replace_table(&stored, &external).await?;
        let stored = self.require_raw_table(old).await?;
        rules::check_unchanged(&objects::read_table(&stored), &external)?;
        let renamed = self.replace_table(&stored, new).await;
        if renamed
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::Invalid)
        {
            self.replace_table(&stored, &current).await?;
        }
        renamed
    }

    /// Sends one update, on condition that the table still equals `stored`.
    async fn replace_table(&self, stored: &Struct, new: &Table) -> Result<()> {
        let old = objects::read_table(stored);
        let mut new = new.clone();
        // The time always increases, so that it serves as a version number.
        let last: i64 = old
            .get_parameter(DDL_TIME)
            .and_then(|time| time.parse().ok())
            .unwrap_or_default();
        let time = remote::get_epoch_seconds().max(last.saturating_add(1));
        new.parameters.insert(DDL_TIME.into(), time.to_string());

        let in_both =
            |key: &&str| old.parameters.contains_key(*key) && new.parameters.contains_key(*key);
        let condition = [METADATA_LOCATION, DDL_TIME]
            .into_iter()
            .find(in_both)
            .map(|key| {
                [
                    ("expected_parameter_key", key),
                    ("expected_parameter_value", &old.parameters[key]),
                ]
            });
        let arguments = (self.build_table_arguments(&old))
            .with(3, objects::edit_table(stored, &new))
            .with(
                4,
                build_environment_context(condition.into_iter().flatten()),
            );
        match self.try_call(methods::ALTER_TABLE, arguments).await? {
            Err(exception) if exception.message.contains(CONDITION_FAILED) => {
                Err(rules::create_conflict_error(&old))
            }
            // The server compares columns by position. An Iceberg table's real columns are in its
            // metadata file.
            Err(exception)
                if exception.message.contains(INCOMPATIBLE_COLUMNS)
                    && new.parameters.contains_key(METADATA_LOCATION)
                    && new.storage.columns != old.storage.columns =>
            {
                new.storage.columns = old.storage.columns;
                Box::pin(self.replace_table(stored, &new)).await
            }
            result => result.map(drop).map_err(|exception| {
                Error::from(exception)
                    .context(format!("cannot alter table {}", old.get_full_name()))
            }),
        }
    }
}

/// The `EnvironmentContext` of a change. It also stops the server from listing files to count them.
pub(super) fn build_environment_context<'a>(
    options: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Struct {
    let options = options.into_iter().chain([("DO_NOT_UPDATE_STATS", "true")]);
    let options: Parameters = options
        .map(|(key, value)| (key.into(), value.into()))
        .collect();
    Struct::new().with(1, &options)
}
