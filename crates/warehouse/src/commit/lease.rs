//! Writer leases, which detect crashed writers so that their files can be cleaned up.
//!
//! On local disk a writer holds a lock on `_dfhive/writers/ID`, which the kernel releases when the
//! process exits. On other stores it rewrites that file as a heartbeat. If a live writer's lease
//! expires, its statement fails but no data is lost, because a commit version has only one outcome.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use bytes::Bytes;
use datafusion_hive_model::{Error, ErrorKind, Result};
use tokio::task::JoinHandle;
use uuid::Uuid;

use super::STATE_DIRECTORY;
use crate::storage::local::{run_blocking, with_parents};
use crate::{Location, StorageRegistry};

/// A writer's lease and staging directory. Dropping it cleans up in the background.
pub(super) struct Lease {
    pub(super) id: String,
    directories: LeaseDirectories,
    guard: Option<LeaseGuard>,
}

#[derive(Clone)]
struct LeaseDirectories {
    stores: StorageRegistry,
    writers: Location,
    stage: Location,
}

/// Holds this writer's lease, or an expired one, until it is dropped.
#[derive(Default)]
pub(super) struct LeaseGuard {
    _lock: Option<File>,
    heartbeat: Option<JoinHandle<()>>,
}

impl Drop for LeaseGuard {
    fn drop(&mut self) {
        self.heartbeat.iter().for_each(JoinHandle::abort);
    }
}

impl Lease {
    pub(super) async fn acquire(
        stores: &StorageRegistry,
        root: &Location,
        timeout: Duration,
    ) -> Result<Self> {
        let state = root.join(STATE_DIRECTORY)?;
        let directories = LeaseDirectories {
            stores: stores.clone(),
            writers: state.join("writers")?,
            stage: state.join("stage")?,
        };
        let id = Uuid::now_v7().to_string();
        let file = directories.writers.join(&id)?;
        let mut lease = Self {
            id,
            directories,
            guard: Some(LeaseGuard::default()),
        };
        if file.is_local() {
            // Another writer's cleanup may delete the new file as expired before it is locked.
            lease.guard = None;
            while lease.guard.is_none() {
                lease.guard = lease.directories.lock_lease_file(&file).await?;
            }
            return Ok(lease);
        }
        stores.put(&file, Bytes::new()).await?;
        check_exclusive_create(stores, &file).await?;
        let stores = stores.clone();
        let heartbeat = tokio::spawn(async move {
            loop {
                tokio::time::sleep(timeout / 5).await;
                // At worst, a missed heartbeat causes this writer's commit to be aborted.
                let _ = tokio::time::timeout(timeout / 2, stores.put(&file, Bytes::new())).await;
            }
        });
        lease.guard = Some(LeaseGuard {
            _lock: None,
            heartbeat: Some(heartbeat),
        });
        Ok(lease)
    }

    pub(super) fn get_staging_directory(&self) -> Result<Location> {
        self.directories.stage.join(&self.id)
    }

    /// Acquires the lease of `writer` if it has expired: its file is unlocked, or its last
    /// heartbeat is older than `timeout`.
    pub(super) async fn acquire_expired_lease(
        &self,
        writer: &str,
        timeout: Duration,
    ) -> Result<Option<LeaseGuard>> {
        let LeaseDirectories {
            stores, writers, ..
        } = &self.directories;
        let file = writers.join(writer)?;
        if file.is_local() {
            return self.directories.lock_lease_file(&file).await;
        }
        // The newest heartbeat, this writer's if no other, gives the time on the store's own clock.
        let heartbeats = stores.list_remote(writers).await?;
        let now = heartbeats.iter().map(|entry| entry.last_modified).max();
        let last = heartbeats
            .iter()
            .find(|entry| entry.location == *file.path());
        let idle_time = now.zip(last).map(|(now, last)| now - last.last_modified);
        let alive = idle_time.is_some_and(|time| time.to_std().is_ok_and(|time| time <= timeout));
        Ok((!alive).then(LeaseGuard::default))
    }

    /// Deletes the leases and staged files of expired writers, and returns the number of such
    /// writers.
    pub(super) async fn remove_expired_leases(&self, timeout: Duration) -> Result<usize> {
        let LeaseDirectories {
            stores,
            writers,
            stage,
        } = &self.directories;
        let (staged, leased) = futures::try_join!(
            stores.list_names(stage, true),
            stores.list_names(writers, false)
        )?;
        let owners = leased
            .iter()
            .filter_map(|name| parse_temp_file_owner(name, timeout));
        let mut others = [staged, leased.clone(), owners.collect()].concat();
        others.retain(|name| *name != self.id && Uuid::try_parse(name).is_ok());
        others.sort_unstable();
        others.dedup();
        let mut removed_count = 0;
        for writer in others {
            if let Some(guard) = self.acquire_expired_lease(&writer, timeout).await? {
                let temp_files = leased
                    .iter()
                    .filter(|name| name.starts_with(&format!(".{writer}")));
                for name in Vec::from_iter(temp_files) {
                    stores.delete(&[writers.join(name)?]).await?;
                }
                self.directories.delete_writer_files(&writer, guard).await?;
                removed_count += 1;
            }
        }
        Ok(removed_count)
    }

    /// Deletes the staged files and releases the lease. After a failure, a later writer cleans up.
    pub(super) async fn release(&mut self) {
        if let Some(guard) = self.guard.take() {
            let _ = self.directories.delete_writer_files(&self.id, guard).await;
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let (Some(guard), Ok(runtime)) =
            (self.guard.take(), tokio::runtime::Handle::try_current())
        {
            let (directories, id) = (self.directories.clone(), self.id.clone());
            runtime.spawn(async move { directories.delete_writer_files(&id, guard).await });
        }
    }
}

impl LeaseDirectories {
    async fn lock_lease_file(&self, file: &Location) -> Result<Option<LeaseGuard>> {
        let path = file.local_path().unwrap_or_default();
        let lock = run_blocking(move || try_lock(&path));
        let locked = self.stores.run_operation("lock", file, lock).await?;
        Ok(locked.map(|file| LeaseGuard {
            _lock: Some(file),
            heartbeat: None,
        }))
    }

    async fn delete_writer_files(&self, writer: &str, guard: LeaseGuard) -> Result<()> {
        guard.heartbeat.iter().for_each(JoinHandle::abort);
        let staged = self
            .stores
            .delete_directory(&self.stage.join(writer)?)
            .await;
        let lease = self.stores.delete(&[self.writers.join(writer)?]).await;
        staged.and(lease)
    }
}

/// Returns the writer whose interrupted heartbeat left the temporary file `name` on HDFS. Returns
/// `None` if the writer is younger than `timeout`, as its first heartbeat may be in progress.
fn parse_temp_file_owner(name: &str, timeout: Duration) -> Option<String> {
    let (writer, _) = name.strip_prefix('.')?.split_once(".tmp.")?;
    let (seconds, nanoseconds) = Uuid::try_parse(writer).ok()?.get_timestamp()?.to_unix();
    let age = (UNIX_EPOCH + Duration::new(seconds, nanoseconds)).elapsed();
    (age.ok()? > timeout).then(|| writer.into())
}

fn try_lock(path: &Path) -> io::Result<Option<File>> {
    let open = || File::options().create(true).append(true).open(path);
    let (file, changed) = with_parents(path, open)?;
    // The table's own directory may be among the new ones.
    (changed.iter()).try_for_each(|directory| File::open(directory)?.sync_all())?;
    match file.try_lock() {
        // A lock on a file that its last holder has deleted excludes nobody.
        Ok(()) => Ok((file.metadata()?.nlink() > 0).then_some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Some S3-compatible stores ignore `If-None-Match`, which would let two writers claim one commit
/// version.
async fn check_exclusive_create(stores: &StorageRegistry, existing: &Location) -> Result<()> {
    match stores.create(existing, Bytes::new()).await {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        Err(error) => Err(error),
        Ok(()) => Err(Error::unsupported(format!(
            "writing to {} is not supported, because the store ignores conditional writes",
            existing.store_url()
        ))),
    }
}
