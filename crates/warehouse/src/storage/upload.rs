//! Streams a new file to storage.

use std::io;
use std::path::PathBuf;

use bytes::Bytes;
use datafusion_hive_model::{Error, Result};
use object_store::{ObjectStoreExt, PutPayload, WriteMultipart};
use tokio::task::{JoinHandle, spawn_blocking};

use super::local::{self, run_blocking};
use super::{StorageRegistry, convert_join_error, convert_store_error};
use crate::Location;

/// With S3's 10,000 parts this allows files of 156 GiB.
const PART_SIZE: usize = 16 << 20;
const PARTS_IN_FLIGHT: usize = 4;

/// A file being written. It appears atomically at [`finish`](Self::finish), and leaves nothing if
/// it is dropped earlier. It holds no file descriptor between calls.
pub struct Upload {
    stores: StorageRegistry,
    location: Location,
    size: u64,
    state: UploadState,
    /// The local write that runs while the caller makes the next bytes, and its size.
    pending_write: Option<(JoinHandle<io::Result<Vec<PathBuf>>>, usize)>,
}

enum UploadState {
    /// The file being added to, and the directories to sync, or `None` until it has been made.
    Local(PathBuf, Option<Vec<PathBuf>>),
    /// The buffered chunks, while they are too small for a multipart upload.
    Buffered(Vec<Bytes>),
    Multipart(WriteMultipart),
    Closed,
}

impl StorageRegistry {
    /// Starts a new file.
    ///
    /// # Errors
    /// If the store is not supported.
    pub async fn start_upload(&self, location: &Location) -> Result<Upload> {
        self.get_store(location).await?;
        Ok(Upload::new(self, location.clone()))
    }
}

impl Upload {
    pub(crate) fn new(stores: &StorageRegistry, location: Location) -> Self {
        let state = match location.local_path() {
            Some(path) => UploadState::Local(local::generate_temp_path(&path), None),
            None => UploadState::Buffered(Vec::new()),
        };
        Self {
            stores: stores.clone(),
            location,
            size: 0,
            state,
            pending_write: None,
        }
    }

    /// The bytes written so far.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The bytes held in memory until there are enough for a request.
    pub fn memory_size(&self) -> usize {
        match self.state {
            UploadState::Buffered(_) | UploadState::Multipart(_) => self.size as usize % PART_SIZE,
            UploadState::Local(..) | UploadState::Closed => {
                self.pending_write.as_ref().map_or(0, |(_, size)| *size)
            }
        }
    }

    /// Adds bytes. On local disk each call opens the file, so pass large chunks.
    ///
    /// # Errors
    /// If storage fails, after which the upload cannot be finished. The error may be returned by a
    /// later call.
    pub async fn write(&mut self, bytes: Bytes) -> Result<()> {
        let (stores, location) = (self.stores.clone(), self.location.clone());
        let result = stores
            .run_operation("write", &location, self.append_bytes(bytes))
            .await;
        if result.is_err() {
            self.discard();
        }
        result
    }

    async fn append_bytes(&mut self, bytes: Bytes) -> Result<()> {
        self.wait_for_pending_write().await?;
        self.size += bytes.len() as u64;
        match &mut self.state {
            // The first write is awaited, or it could make the file after it has been discarded.
            UploadState::Local(path, changed @ None) => {
                let path = path.clone();
                *changed = Some(run_blocking(move || local::append(&path, &bytes, true)).await?);
            }
            UploadState::Local(path, _) => {
                let (path, size) = (path.clone(), bytes.len());
                self.pending_write = Some((
                    spawn_blocking(move || local::append(&path, &bytes, false)),
                    size,
                ));
            }
            UploadState::Buffered(chunks) => {
                chunks.push(bytes);
                if self.size >= PART_SIZE as u64 {
                    let store = self.stores.get_store(&self.location).await?;
                    let upload = store.put_multipart(self.location.path()).await;
                    let upload = upload.map_err(convert_store_error)?;
                    let mut parts = WriteMultipart::new_with_chunk_size(upload, PART_SIZE);
                    chunks.drain(..).for_each(|chunk| parts.put(chunk));
                    self.state = UploadState::Multipart(parts);
                }
            }
            UploadState::Multipart(parts) => {
                let capacity = parts.wait_for_capacity(PARTS_IN_FLIGHT).await;
                capacity.map_err(convert_store_error)?;
                parts.put(bytes);
            }
            UploadState::Closed => return Err(create_upload_failed_error()),
        }
        Ok(())
    }

    async fn wait_for_pending_write(&mut self) -> Result<()> {
        if let Some((write, _)) = &mut self.pending_write {
            let outcome = write.await;
            self.pending_write = None;
            outcome
                .map_err(convert_join_error)?
                .map_err(local::convert_io_error)?;
        }
        Ok(())
    }

    /// Makes the file appear and be durable, and returns its size.
    ///
    /// # Errors
    /// If storage fails.
    pub async fn finish(self) -> Result<u64> {
        self.close(true).await
    }

    /// Without `sync`, making a local file durable is left to the caller.
    pub(crate) async fn close(mut self, sync: bool) -> Result<u64> {
        if matches!(self.state, UploadState::Local(_, None)) {
            self.write(Bytes::new()).await?;
        }
        let (stores, location) = (self.stores.clone(), self.location.clone());
        let complete = self.complete(sync);
        stores.run_operation("finish", &location, complete).await?;
        Ok(self.size)
    }

    async fn complete(&mut self, sync: bool) -> Result<()> {
        self.wait_for_pending_write().await?;
        if let Some(path) = self.location.local_path()
            && let UploadState::Local(hidden, changed) = &mut self.state
        {
            let (hidden, mut changed) = (hidden.clone(), changed.clone().unwrap_or_default());
            changed.extend(path.parent().map(PathBuf::from));
            run_blocking(move || {
                if !sync {
                    return std::fs::rename(hidden, path);
                }
                local::sync(&hidden)?;
                std::fs::rename(hidden, path)?;
                changed
                    .iter()
                    .try_for_each(|directory| local::sync(directory))
            })
            .await?;
            self.state = UploadState::Closed;
            return Ok(());
        }
        let reply = match std::mem::replace(&mut self.state, UploadState::Closed) {
            UploadState::Buffered(chunks) => {
                let store = self.stores.get_store(&self.location).await?;
                (store.put(self.location.path(), PutPayload::from_iter(chunks))).await
            }
            UploadState::Multipart(parts) => parts.finish().await,
            UploadState::Local(..) | UploadState::Closed => {
                return Err(create_upload_failed_error());
            }
        };
        reply.map(drop).map_err(convert_store_error)
    }

    fn discard(&mut self) {
        let state = std::mem::replace(&mut self.state, UploadState::Closed);
        match (state, tokio::runtime::Handle::try_current()) {
            (UploadState::Local(path, _), Ok(runtime)) => {
                drop(runtime.spawn_blocking(move || std::fs::remove_file(path)));
            }
            (UploadState::Multipart(parts), Ok(runtime)) => drop(runtime.spawn(parts.abort())),
            _ => {}
        }
    }
}

fn create_upload_failed_error() -> Error {
    Error::unavailable("an earlier write to the file failed")
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.discard();
    }
}
