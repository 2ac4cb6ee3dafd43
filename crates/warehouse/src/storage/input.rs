//! Gives the formats' blocking readers the bytes of a listed file.

use std::collections::VecDeque;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;
use datafusion_hive_formats::{Input, PlannedRead, check_range};
use datafusion_hive_model::{Error, Result};
use object_store::GetOptions;
use rustix::buffer::spare_capacity;
use rustix::io::{pread, retry_on_intr};
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use super::local::convert_io_error;
use super::{
    DataFile, PrefetchSlot, convert_join_error, convert_store_error, lock_ignoring_poison,
};

/// A remote file up to this size is fetched in one request.
const MAX_SINGLE_REQUEST_SIZE: u64 = 8 << 20;
/// The block size doubles from the minimum to the maximum during sequential reads, so that reading
/// a header, or past the end of a split, fetches few bytes.
const MIN_BLOCK_SIZE: u64 = 256 << 10;
const MAX_BLOCK_SIZE: u64 = 8 << 20;
const READ_AHEAD_BLOCK_COUNT: usize = 3;

impl DataFile {
    /// Whether the input from [`open`](Self::open) waits on the network. If so it must only be
    /// used under `spawn_blocking`.
    pub fn blocks_on_network(&self) -> bool {
        !self.location.is_local() && self.meta.size > MAX_SINGLE_REQUEST_SIZE
    }

    /// The file's bytes. Reads fail if a remote file is no longer the one that was listed.
    /// Open the file once for each split, since an input reads ahead of one reader.
    ///
    /// # Errors
    /// If a small remote file, which is fetched here, cannot be read. Errors do not name the file.
    pub async fn open(&self) -> Result<Arc<dyn Input>> {
        if self.location.is_local() || self.blocks_on_network() {
            return Ok(self.open_lazily());
        }
        Ok(Arc::new(self.read_range(0..self.meta.size).await?))
    }

    /// Like [`open`](Self::open), but fetches only the ranges that are read, which suits reading a
    /// footer. A remote file must only be used under `spawn_blocking`.
    pub fn open_lazily(&self) -> Arc<dyn Input> {
        self.open_with_prefetch(None)
    }

    /// Like [`open_lazily`](Self::open_lazily). With a `slot`, a remote file fetches the reads that
    /// its reader announces.
    pub fn open_with_prefetch(&self, slot: Option<PrefetchSlot>) -> Arc<dyn Input> {
        match self.location.local_path() {
            Some(path) => Arc::new(LocalInput {
                path,
                size: self.meta.size,
                file: OnceLock::new(),
            }),
            None => Arc::new(RemoteInput {
                file: Arc::new(self.clone()),
                runtime: Handle::current(),
                blocks: Mutex::default(),
                slot,
            }),
        }
    }

    /// Fetches some bytes without blocking.
    ///
    /// # Errors
    /// If the file is gone, changed or shorter than the range. Errors do not name the file.
    pub async fn read_range(&self, range: Range<u64>) -> Result<Bytes> {
        check_range(&range, self.meta.size)?;
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        let options = GetOptions {
            if_match: self.meta.e_tag.clone(),
            range: Some(range.clone().into()),
            ..GetOptions::default()
        };
        let reply = self.store.get_opts(&self.meta.location, options).await;
        let reply = reply.map_err(convert_store_error)?;
        if reply.meta.size != self.meta.size {
            return Err(create_file_changed_error());
        }
        let bytes = reply.bytes().await.map_err(convert_store_error)?;
        if bytes.len() as u64 != range.end - range.start {
            return Err(Error::unavailable("the store sent too few bytes"));
        }
        Ok(bytes)
    }
}

fn create_file_changed_error() -> Error {
    Error::conflict("the file changed after it was listed")
}

/// Opened at the first read, by the thread that is about to block on it anyway.
struct LocalInput {
    path: PathBuf,
    size: u64,
    file: OnceLock<File>,
}

impl LocalInput {
    fn get_or_open_file(&self) -> Result<&File> {
        if let Some(file) = self.file.get() {
            return Ok(file);
        }
        let opened = File::open(&self.path).map_err(convert_io_error)?;
        Ok(self.file.get_or_init(|| opened))
    }
}

impl Input for LocalInput {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let end = offset.saturating_add(buffer.len() as u64);
        check_range(&(offset..end), self.size)?;
        self.get_or_open_file()?
            .read_exact_at(buffer, offset)
            .map_err(convert_io_error)
    }

    fn has_low_latency(&self) -> bool {
        true
    }

    /// Reads into memory that was not filled with zeros first.
    fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let read = |range: &Range<u64>| {
            check_range(range, self.size)?;
            let length = (range.end - range.start) as usize;
            let mut bytes = Vec::with_capacity(length);
            while bytes.len() < length {
                let (file, offset) = (self.get_or_open_file()?, range.start + bytes.len() as u64);
                let read = retry_on_intr(|| pread(file, spare_capacity(&mut bytes), offset));
                if read.map_err(|cause| convert_io_error(cause.into()))? == 0 {
                    return Err(create_file_changed_error());
                }
            }
            bytes.truncate(length);
            Ok(bytes.into())
        };
        ranges.iter().map(read).collect()
    }
}

struct RemoteInput {
    file: Arc<DataFile>,
    runtime: Handle,
    /// Adjacent blocks, starting with the one being read.
    blocks: Mutex<VecDeque<Block>>,
    slot: Option<PrefetchSlot>,
}

struct Block {
    range: Range<u64>,
    request: RequestTask<Bytes>,
    bytes: Option<Bytes>,
}

/// A request that runs in the background until it is dropped.
pub(super) struct RequestTask<T>(JoinHandle<Result<T>>);

impl<T: Send + 'static> RequestTask<T> {
    pub(super) fn spawn(
        runtime: &Handle,
        request: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Self {
        Self(runtime.spawn(request))
    }

    /// Blocks until the request ends. It must be called only once.
    pub(super) fn wait(&mut self, runtime: &Handle) -> Result<T> {
        runtime.block_on(&mut self.0).map_err(convert_join_error)?
    }
}

impl<T> Drop for RequestTask<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl RemoteInput {
    fn request_block(&self, start: u64, length: u64) -> Block {
        let range = start..self.size().min(start + length);
        let (file, requested) = (Arc::clone(&self.file), range.clone());
        Block {
            range,
            request: RequestTask::spawn(
                &self.runtime,
                async move { file.read_range(requested).await },
            ),
            bytes: None,
        }
    }

    /// The bytes from `offset` to the end of its block.
    fn read_block_from(&self, offset: u64, requested: u64) -> Result<Bytes> {
        let mut blocks = lock_ignoring_poison(&self.blocks);
        let in_order = (blocks.front()).filter(|block| block.range.end == offset);
        let next_size = in_order.map(|block| (block.range.end - block.range.start) * 2);
        while (blocks.pop_front_if(|block| !block.range.contains(&offset))).is_some() {}
        let size = next_size
            .unwrap_or(requested)
            .clamp(MIN_BLOCK_SIZE, MAX_BLOCK_SIZE);
        let mut block = (blocks.pop_front()).unwrap_or_else(|| self.request_block(offset, size));
        while next_size.is_some() && blocks.len() < READ_AHEAD_BLOCK_COUNT {
            let start = blocks.back().unwrap_or(&block).range.end;
            if start == self.size() {
                break;
            }
            blocks.push_back(self.request_block(start, size));
        }
        let bytes = match block.bytes.take() {
            Some(bytes) => bytes,
            None => block.request.wait(&self.runtime)?,
        };
        let rest = bytes.slice((offset - block.range.start) as usize..);
        block.bytes = Some(bytes);
        blocks.push_front(block);
        Ok(rest)
    }
}

impl Input for RemoteInput {
    fn size(&self) -> u64 {
        self.file.meta.size
    }

    fn read_at(&self, mut offset: u64, mut buffer: &mut [u8]) -> Result<()> {
        let end = offset.saturating_add(buffer.len() as u64);
        check_range(&(offset..end), self.size())?;
        while offset < end {
            let bytes = self.read_block_from(offset, end - offset)?;
            let (filled, rest) = buffer.split_at_mut(bytes.len().min(buffer.len()));
            filled.copy_from_slice(&bytes[..filled.len()]);
            offset += filled.len() as u64;
            buffer = rest;
        }
        Ok(())
    }

    fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let prefetched = self.slot.as_ref().and_then(|slot| slot.take_read(ranges));
        prefetched.unwrap_or_else(|| self.runtime.block_on(self.file.read_ranges(ranges)))
    }

    fn supports_prefetch(&self) -> bool {
        self.slot.is_some()
    }

    fn prefetch(&self, reads: Vec<PlannedRead>) {
        if let Some(slot) = &self.slot {
            slot.set_reads(&self.file, &self.runtime, reads);
        }
    }
}
