//! Reading, writing, moving and deleting whole files and directories.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::time::Duration;

use bytes::Bytes;
use datafusion_hive_model::{Error, Result};
use futures::{StreamExt, TryStreamExt};
use object_store::{ObjectStoreExt, PutMode};

use super::local::{self, run_blocking};
use super::{
    DataFile, EMPTY_SEGMENT, StorageRegistry, convert_store_error, has_directories,
    ignore_not_found, is_on_azure, try_join_all_draining, try_join_buffered,
};
use crate::Location;

/// The number of times that an interrupted request to create a file is repeated.
const MAX_INTERRUPTED_CREATES: usize = 5;

/// The largest object that S3 copies in one request.
const MAX_COPY_SIZE: u64 = 5 << 30;

/// An asynchronous copy is allowed this long, and the time that it takes at the rate below.
const COPY_TIMEOUT: Duration = Duration::from_secs(60);
const MIN_COPY_BYTES_PER_SECOND: u64 = 1 << 20;

impl StorageRegistry {
    /// The file at `location`.
    ///
    /// # Errors
    /// `NotFound` if there is none, or it is a directory.
    pub async fn head(&self, location: &Location) -> Result<DataFile> {
        let store = self.get_store(location).await?;
        let head = async {
            let Some(path) = location.local_path() else {
                return store
                    .head(location.path())
                    .await
                    .map_err(convert_store_error);
            };
            let metadata = run_blocking(move || fs::metadata(path)).await?;
            if metadata.is_dir() {
                return Err(Error::not_found("the location is a directory"));
            }
            local::to_object_meta(location.path().clone(), &metadata)
                .map_err(local::convert_io_error)
        };
        let meta = self.run_operation("find", location, head).await?;
        Ok(DataFile {
            location: location.clone(),
            store,
            meta,
        })
    }

    /// The whole content of a file.
    ///
    /// # Errors
    /// `NotFound` if there is none.
    pub async fn read(&self, location: &Location) -> Result<Bytes> {
        let read = async {
            if let Some(path) = location.local_path() {
                return run_blocking(move || fs::read(path).map(Bytes::from)).await;
            }
            let reply = self.get_store(location).await?.get(location.path()).await;
            (reply.map_err(convert_store_error)?.bytes().await).map_err(convert_store_error)
        };
        self.run_operation("read", location, read).await
    }

    /// Writes a file, or replaces it. It appears whole, and is durable when this returns.
    ///
    /// # Errors
    /// If storage fails.
    pub async fn put(&self, location: &Location, bytes: Bytes) -> Result<()> {
        let put = self.write_atomically(location, bytes, PutMode::Overwrite);
        self.run_operation("write", location, put).await
    }

    /// Like [`put`](Self::put), but of several callers only one succeeds.
    ///
    /// # Errors
    /// `AlreadyExists` for the other callers, and for a retried request that conflicted with
    /// itself.
    pub async fn create(&self, location: &Location, bytes: Bytes) -> Result<()> {
        let create = self.write_atomically(location, bytes, PutMode::Create);
        self.run_operation("create", location, create).await
    }

    async fn write_atomically(
        &self,
        location: &Location,
        bytes: Bytes,
        mode: PutMode,
    ) -> Result<()> {
        if let Some(path) = location.local_path() {
            let replace = mode == PutMode::Overwrite;
            let install =
                move || local::write_atomically(&path, replace, |file| fs::write(file, &bytes));
            return run_blocking(install).await;
        }
        let store = self.get_store(location).await?;
        let put = || store.put_opts(location.path(), bytes.clone().into(), mode.clone().into());
        let mut reply = put().await;
        // `object_store` does not repeat a conditional write whose connection was reset.
        // Callers expect a conflict with their own request.
        for _ in 0..MAX_INTERRUPTED_CREATES {
            if !(mode == PutMode::Create && reply.as_ref().is_err_and(is_interrupted)) {
                break;
            }
            reply = put().await;
        }
        reply.map(drop).map_err(convert_store_error)
    }

    /// Copies a file, to the same store or another. The copy appears whole, and is durable.
    ///
    /// # Errors
    /// If storage fails.
    pub async fn copy(&self, from: &Location, to: &Location, size: u64) -> Result<()> {
        self.check_location(from)?;
        if let (Some(source), Some(target)) = (from.local_path(), to.local_path()) {
            let copy = run_blocking(move || local::copy(&source, &target));
            return self.run_operation("copy a file to", to, copy).await;
        }
        let store = self.get_store(from).await?;
        if from.store_url() == to.store_url() && !has_directories(to) && size <= MAX_COPY_SIZE {
            let copy =
                async { (store.copy(from.path(), to.path()).await).map_err(convert_store_error) };
            self.run_operation("copy a file to", to, copy).await?;
            return self.wait_until_copied(to, size).await;
        }
        let failed = |cause| convert_store_error(cause).context(format!("cannot read {from}"));
        let mut upload = self.start_upload(to).await?;
        if from.is_local() {
            // `LocalFileSystem` streams in chunks of 8 KB, each on another thread.
            for start in (0..size).step_by(8 << 20) {
                let chunk = store.get_range(from.path(), start..size.min(start + (8 << 20)));
                upload.write(chunk.await.map_err(failed)?).await?;
            }
        } else {
            let mut chunks = store.get(from.path()).await.map_err(failed)?.into_stream();
            while let Some(chunk) = chunks.try_next().await.map_err(failed)? {
                upload.write(chunk).await?;
            }
        }
        upload.finish().await.map(drop)
    }

    /// Azure's Copy Blob may answer `pending`, which `object_store` reports as success. The target
    /// has length zero until the copy completes, and stays so if the copy fails.
    async fn wait_until_copied(&self, target: &Location, size: u64) -> Result<()> {
        if !is_on_azure(target) {
            return Ok(());
        }
        let timeout = COPY_TIMEOUT + Duration::from_secs(size / MIN_COPY_BYTES_PER_SECOND);
        let poll = async {
            while self.head(target).await?.meta.size != size {
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
            Ok(())
        };
        (tokio::time::timeout(timeout, poll).await).unwrap_or_else(|_| {
            Err(Error::unavailable(format!(
                "the copy to {target} did not complete in {} s",
                timeout.as_secs()
            )))
        })
    }

    /// Publishes the staged file `from` at `to`. On a store without renames it is copied, and
    /// `from` remains.
    pub(crate) async fn publish(&self, from: &Location, to: &Location, size: u64) -> Result<()> {
        self.check_location(from)?;
        if from.store_url() != to.store_url() || !has_directories(to) {
            return self.copy(from, to, size).await;
        }
        let rename = async {
            if let (Some(from), Some(to)) = (from.local_path(), to.local_path()) {
                return run_blocking(move || local::publish(&from, &to)).await;
            }
            let store = self.get_store(to).await?;
            (store.rename(from.path(), to.path()).await).map_err(convert_store_error)
        };
        self.run_operation("move a file to", to, rename).await
    }

    /// Gives a local file a second name, which must be free.
    pub(crate) async fn link(&self, from: &Location, to: &Location) -> Result<()> {
        self.check_location(from)?;
        let (source, target) = (
            from.local_path().unwrap_or_default(),
            to.local_path().unwrap_or_default(),
        );
        let link = run_blocking(move || {
            // A link to a symbolic link would point somewhere else from its new directory.
            let source = fs::canonicalize(source)?;
            local::with_parents(&target, || fs::hard_link(&source, &target)).map(drop)
        });
        self.run_operation("link a file to", to, link).await
    }

    /// Deletes files. One that is missing already is no error.
    ///
    /// # Errors
    /// If storage fails; some may be gone by then.
    pub async fn delete(&self, files: &[Location]) -> Result<()> {
        (files.iter()).try_for_each(|file| self.check_location(file))?;
        let mut batches: Vec<Vec<&Location>> = Vec::new();
        let mut remote: HashMap<&str, Vec<&Location>> = HashMap::new();
        for file in files {
            if has_directories(file) {
                batches.push(vec![file]);
            } else {
                remote.entry(file.store_url()).or_default().push(file);
            }
        }
        batches.extend(remote.into_values());
        let delete = |batch| async move {
            let batch: &Vec<&Location> = batch;
            (self.run_operation("delete", batch[0], self.delete_batch(batch))).await
        };
        try_join_all_draining(batches.iter().map(delete)).await
    }

    async fn delete_batch(&self, batch: &[&Location]) -> Result<()> {
        if let Some(path) = batch[0].local_path() {
            return run_blocking(move || local::ignore_missing(fs::remove_file(path))).await;
        }
        let paths: Vec<_> = batch.iter().map(|file| Ok(file.path().clone())).collect();
        let store = self.get_store(batch[0]).await?;
        let mut replies = store.delete_stream(futures::stream::iter(paths).boxed());
        while let Some(reply) = replies.next().await {
            ignore_not_found(reply.map_err(convert_store_error))?;
        }
        Ok(())
    }

    /// Deletes a directory and everything under it, hidden files included. Links are not followed.
    ///
    /// # Errors
    /// If storage fails; some files may be gone by then.
    pub async fn delete_directory(&self, directory: &Location) -> Result<()> {
        if let Some(path) = directory.local_path() {
            let delete = run_blocking(move || local::ignore_missing(fs::remove_dir_all(path)));
            return self.run_operation("delete", directory, delete).await;
        }
        let levels = self.list_directory_levels(directory).await?;
        let files = self.list_remote(directory).await?;
        let files = files.into_iter().map(|m| directory.with_path(m.location));
        self.delete(&files.collect::<Vec<_>>()).await?;
        for level in levels.iter().rev() {
            match is_on_azure(directory) {
                true => self.remove_if_empty(level.iter()).await,
                false => self.delete(level).await?,
            }
        }
        Ok(())
    }

    /// Removes each of `directories` if it is empty, and then its parents below `root`.
    pub(crate) async fn remove_empty_directories(&self, root: &Location, directories: &[Location]) {
        let levels = group_ancestors_by_depth(root, directories);
        if has_directories(root) || is_on_azure(root) {
            for level in &levels {
                self.remove_if_empty(level.iter()).await;
            }
        } else if root.store_url().starts_with("s3:") {
            // A directory with other keys does not need its marker.
            let markers = levels
                .iter()
                .flatten()
                .filter_map(|it| it.join(EMPTY_SEGMENT).ok());
            let _ = self.delete(&Vec::from_iter(markers)).await;
        }
    }

    /// A directory that is not empty stays, and one left by mistake holds no rows.
    async fn remove_if_empty<'a>(&self, directories: impl Iterator<Item = &'a Location>) {
        let remove = |directory: &'a Location| async move {
            let remove = async {
                match directory.local_path() {
                    Some(path) => run_blocking(move || fs::remove_dir(path)).await,
                    // Without a hierarchical namespace, a blob may have the directory's name.
                    None if is_on_azure(directory) && self.head(directory).await?.meta.size > 0 => {
                        Ok(())
                    }
                    None => self.delete_batch(&[directory]).await,
                }
            };
            let _ = self.run_operation("delete", directory, remove).await;
            Ok(())
        };
        let _ = try_join_buffered(directories.map(remove)).await;
    }

    /// Makes a directory and its parents, on stores where directories exist on their own.
    ///
    /// # Errors
    /// If storage fails.
    pub async fn create_directory(&self, directory: &Location) -> Result<()> {
        if let Some(path) = directory.local_path() {
            let create = run_blocking(move || {
                let make = || match fs::create_dir(&path) {
                    Err(_) if path.is_dir() => Ok(None),
                    made => made.map(|()| path.parent()),
                };
                let (parent, changed) = local::with_parents(&path, make)?;
                (changed.iter().map(AsRef::as_ref).chain(parent)).try_for_each(local::sync)
            });
            return self.run_operation("create", directory, create).await;
        }
        if has_directories(directory) {
            let marker = directory.join("_folder")?;
            self.put(&marker, Bytes::new()).await?;
            self.delete(&[marker]).await?;
        }
        Ok(())
    }

    /// Makes local files, or the entries of local directories, durable. Concurrent syncs share the
    /// file system's journal commits.
    pub(crate) async fn sync(&self, locations: &[Location]) -> Result<()> {
        let local = (locations.iter()).filter_map(|at| Some((at, at.local_path()?)));
        try_join_all_draining(local.map(|(location, path)| {
            let sync = run_blocking(move || local::ignore_missing(local::sync(&path)));
            self.run_operation("sync", location, sync)
        }))
        .await
    }

    /// Syncs the directories that hold `files`, and their parents, which may be new too.
    pub(crate) async fn sync_directories(&self, root: &Location, files: &[Location]) -> Result<()> {
        let local = files.iter().filter(|file| file.is_local());
        let parents: Vec<_> = local.filter_map(Location::parent).collect();
        if parents.is_empty() {
            return Ok(());
        }
        let mut directories: HashSet<_> = group_ancestors_by_depth(root, &parents)
            .into_iter()
            .flatten()
            .collect();
        for outside in parents
            .into_iter()
            .filter(|directory| !root.contains(directory))
        {
            directories.extend(outside.parent());
            directories.insert(outside);
        }
        directories.insert(root.clone());
        self.sync(&Vec::from_iter(directories)).await
    }
}

/// Those of `directories` and their ancestors that lie below `root`, by depth, deepest first.
fn group_ancestors_by_depth(root: &Location, directories: &[Location]) -> Vec<HashSet<Location>> {
    let mut levels: Vec<HashSet<Location>> = Vec::new();
    let chains = directories.iter().cloned();
    for directory in chains.flat_map(|at| std::iter::successors(Some(at), Location::parent)) {
        if let Some(path) = root
            .get_relative_path(&directory)
            .filter(|path| !path.is_empty())
        {
            let depth = path.matches('/').count();
            levels.resize_with(levels.len().max(depth + 1), HashSet::new);
            levels[depth].insert(directory);
        }
    }
    levels.reverse();
    levels
}

#[cfg(not(any(feature = "s3", feature = "gcs", feature = "azure")))]
fn is_interrupted(_: &object_store::Error) -> bool {
    false
}

#[cfg(any(feature = "s3", feature = "gcs", feature = "azure"))]
fn is_interrupted(error: &object_store::Error) -> bool {
    use object_store::client::{HttpError, HttpErrorKind};
    let mut causes = std::iter::successors(Some(error as &dyn std::error::Error), |it| it.source());
    causes.any(|cause| {
        cause
            .downcast_ref::<HttpError>()
            .is_some_and(|it| it.kind() == HttpErrorKind::Interrupted)
    })
}
