//! Locks a table against this library's other writers, and recovers a table after a crash.

use datafusion_hive_model::{Error, ErrorKind, Result, Table};

use super::writer::{TableWriter, create_lease_expired_error, has_same_definition};
use super::{COMMIT_MARKER, STATE_DIRECTORY};
use crate::Warehouse;
use crate::warehouse::get_table_location;

/// Holds a commit version of a table's log, so that this library's other writers wait and no commit
/// is in progress. Other engines are not blocked. Dropping the guard also unlocks the table, but
/// leaves the version for the next writer to recover.
pub struct TableLockGuard {
    writer: TableWriter,
    number: u64,
}

impl Warehouse {
    /// Waits until no other writer of this library is committing to `table`, and locks it.
    ///
    /// # Errors
    /// `Conflict` if the table was dropped or altered since it was read.
    pub async fn lock_table(&self, table: &Table) -> Result<TableLockGuard> {
        let mut writer = TableWriter::start(self, table).await?;
        let number = match writer.claim_version().await {
            Ok(number) => number,
            Err(error) => {
                writer.close(false).await;
                return Err(error);
            }
        };
        let table_lock = TableLockGuard { writer, number };
        match table_lock.prepare_table().await {
            Ok(()) => Ok(table_lock),
            Err(error) => {
                table_lock.release().await;
                Err(error)
            }
        }
    }

    /// Completes or rolls back an interrupted commit, and deletes the staged files of writers whose
    /// leases expired. Every write does this too, but waits an hour after a remote writer's last
    /// heartbeat. Returns the number of expired leases.
    ///
    /// # Errors
    /// If the catalog is read-only, or a service fails.
    pub async fn recover_table(&self, table: &Table) -> Result<usize> {
        self.check_writable()?;
        let state = get_table_location(table)?.join(STATE_DIRECTORY)?;
        if !self.stores.directory_exists(&state).await? {
            return Ok(0);
        }
        let table_lock = self.lock_table(table).await?;
        let swept = table_lock
            .writer
            .lease
            .remove_expired_leases(self.writer_timeout)
            .await;
        table_lock.release().await;
        swept
    }
}

impl TableLockGuard {
    async fn prepare_table(&self) -> Result<()> {
        let Self { writer, .. } = self;
        writer.get_unchanged_table().await?;
        // A stalled writer may have published after its abort.
        for (number, _) in writer.log.read_state().await?.list_aborted() {
            if let Some(intent) = writer.log.read_intent(number).await? {
                writer.roll_back_intent(&intent).await?;
            }
        }
        Ok(())
    }

    /// Replaces the table's entry with `new`, provided that the entry is unchanged and the commit
    /// version is still held, so that no commit of this library can have intervened. If the
    /// response is lost, the entry is read back to determine the result.
    ///
    /// # Errors
    /// `Unavailable` if the outcome is unknown. After any other error nothing has changed.
    pub async fn alter_table(&self, new: &Table) -> Result<()> {
        let Self { writer, number } = self;
        let metastore = &writer.warehouse.metastore;
        let marked = writer.set_commit_marker(*number).await?;
        let mut new = new.clone();
        new.parameters.remove(COMMIT_MARKER);
        let Err(error) = metastore.alter_table(&marked, &new).await else {
            return Ok(());
        };
        // Once the marker is removed, a request that is still in flight can no longer succeed.
        let was_marked = writer
            .remove_commit_marker(
                writer.get_stored_table().await?,
                &writer.get_commit_tag(*number),
            )
            .await?;
        if error.kind() != ErrorKind::Unavailable {
            return Err(error);
        }
        match metastore.get_table(&new.schema, &new.name).await? {
            _ if was_marked => Err(
                Error::conflict("the metastore did not apply the table update").with_source(error),
            ),
            Some(stored) if has_same_definition(&stored, &new) => Ok(()),
            _ => Err(error),
        }
    }

    /// Releases the lock.
    pub async fn release(mut self) {
        self.writer.release_version(self.number).await;
        self.writer.close(false).await;
    }
}

impl TableWriter {
    /// Sets the marker of commit version `number` in the table's entry, and returns the entry. A
    /// writer that aborts the version removes the marker, which fails any later update that is
    /// conditional on it.
    pub(super) async fn set_commit_marker(&self, number: u64) -> Result<Table> {
        let old = self.get_unchanged_table().await?;
        let mut marked = old.clone();
        marked
            .parameters
            .insert(COMMIT_MARKER.into(), self.get_commit_tag(number));
        let checked = async {
            self.warehouse.metastore.alter_table(&old, &marked).await?;
            let stored = self.get_unchanged_table().await?;
            match self.log.read_state().await?.get_open_version() {
                Some((open, entries)) if open == number && !entries.has_outcome => Ok(stored),
                _ => Err(create_lease_expired_error(&self.table)),
            }
        };
        let checked = checked.await;
        if checked.is_err() {
            self.remove_commit_marker(self.get_stored_table().await?, &self.get_commit_tag(number))
                .await?;
        }
        checked
    }
}
