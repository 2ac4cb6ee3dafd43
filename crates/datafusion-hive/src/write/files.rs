//! The open files of one destination.

use std::collections::VecDeque;
use std::io::Write;
use std::sync::{Arc, Mutex, OnceLock};

use datafusion::arrow::array::RecordBatch;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion_hive_formats::FileWriter;
use datafusion_hive_model::{Error, Result};
use tokio::sync::Semaphore;

use super::{OutputFile, PartitionWriter, lock_mutex};

/// The minimum size of a chunk of encoded bytes that is sent to storage.
const MIN_CHUNK_BYTES: usize = 1 << 20;
/// A whole row group in one growing buffer would be copied several times, into fresh memory.
const MAX_CHUNK_BYTES: usize = 4 << 20;

/// The maximum number of batches that are queued for other tasks to write.
const MAX_BACKLOG_BATCHES: usize = 4;

/// The memory and size limits of the open files of one write.
pub(super) struct WriteLimits {
    /// Accounts for the rows and encoded bytes that all the open files buffer.
    pub(super) memory: MemoryReservation,
    pub(super) memory_budget: usize,
    pub(super) target_file_bytes: u64,
}

pub(super) struct FilePool {
    destination: Box<dyn PartitionWriter>,
    idle_files: Mutex<Vec<OpenFile>>,
    /// Batches queued for the task that is writing, or that writes next.
    backlog: Mutex<VecDeque<RecordBatch>>,
    /// Set when the destination becomes streamed. It has one permit for each file that may be open.
    pub(super) write_permits: OnceLock<Semaphore>,
}

impl FilePool {
    pub(super) fn new(destination: Box<dyn PartitionWriter>) -> Self {
        Self {
            destination,
            idle_files: Mutex::default(),
            backlog: Mutex::default(),
            write_permits: OnceLock::new(),
        }
    }

    /// Writes `batch`, which has all the table's columns. If every file is busy, the batch is
    /// queued instead of waiting: Tokio resumes a waiting task on the thread of the task that woke
    /// it, which would serialize the two.
    pub(super) async fn write(&self, batch: RecordBatch, limits: &WriteLimits) -> Result<()> {
        let backlog_length = {
            let mut backlog = lock_mutex(&self.backlog);
            backlog.push_back(batch);
            backlog.len()
        };
        let _permit = match self.write_permits.get() {
            Some(writers) => match writers.try_acquire() {
                Err(_) if backlog_length <= MAX_BACKLOG_BATCHES => return Ok(()),
                Err(_) => writers.acquire().await.ok(),
                permit => permit.ok(),
            },
            None => None,
        };
        self.write_backlog(limits).await
    }

    /// Writes the backlog and returns the open files. No other task may be writing.
    pub(super) async fn close(&self, limits: &WriteLimits) -> Result<Vec<OpenFile>> {
        self.write_backlog(limits).await?;
        Ok(std::mem::take(&mut lock_mutex(&self.idle_files)))
    }

    async fn write_backlog(&self, limits: &WriteLimits) -> Result<()> {
        let next = || lock_mutex(&self.backlog).pop_front();
        while let Some(batch) = next() {
            self.write_to_idle_file(&batch, limits).await?;
        }
        Ok(())
    }

    async fn write_to_idle_file(&self, batch: &RecordBatch, limits: &WriteLimits) -> Result<()> {
        let idle = lock_mutex(&self.idle_files).pop();
        let mut file = match idle {
            Some(file) => file,
            None => OpenFile::create(&*self.destination).await?,
        };
        let stored = Vec::from_iter(0..self.destination.encoding().fields.len());
        file.write(&batch.project(&stored)?, limits).await?;
        // The bytes that the encoder buffers are not compressed yet, so they count as half.
        let unsent = file.encoded.get_size() + file.writer.memory_size() / 2;
        if file.sent_bytes + unsent as u64 >= limits.target_file_bytes {
            return file.finish(limits)?.await;
        }
        lock_mutex(&self.idle_files).push(file);
        Ok(())
    }
}

pub(super) struct OpenFile {
    writer: Box<dyn FileWriter>,
    encoded: SharedBuffer,
    output: Box<dyn OutputFile>,
    sent_bytes: u64,
    reserved_bytes: usize,
}

impl OpenFile {
    async fn create(destination: &dyn PartitionWriter) -> Result<Self> {
        let (encoding, encoded) = (destination.encoding(), SharedBuffer::default());
        let writer = encoding.format.create(
            &encoding.fields,
            &encoding.options,
            Box::new(encoded.clone()),
        )?;
        Ok(Self {
            writer,
            encoded,
            output: destination.create_file().await?,
            sent_bytes: 0,
            reserved_bytes: 0,
        })
    }

    async fn write(&mut self, batch: &RecordBatch, limits: &WriteLimits) -> Result<()> {
        self.writer.write(batch)?;
        self.send_encoded_bytes(MIN_CHUNK_BYTES).await?;
        if !self.update_reservation(limits) {
            self.writer.flush()?;
            self.send_encoded_bytes(1).await?;
            self.update_reservation(limits);
        }
        Ok(())
    }

    /// Updates the memory reservation. Returns `false` if the file's buffered bytes exceed
    /// `limits`.
    fn update_reservation(&mut self, limits: &WriteLimits) -> bool {
        limits
            .memory
            .shrink(std::mem::take(&mut self.reserved_bytes));
        let buffered_bytes =
            self.writer.memory_size() + self.output.memory_size() + self.encoded.get_capacity();
        let fits = limits.memory.size() + buffered_bytes <= limits.memory_budget
            && limits.memory.try_grow(buffered_bytes).is_ok();
        self.reserved_bytes = if fits { buffered_bytes } else { 0 };
        fits
    }

    async fn send_encoded_bytes(&mut self, min_bytes: usize) -> Result<()> {
        if self.encoded.get_size() >= min_bytes {
            for chunk in self.encoded.take_chunks() {
                self.sent_bytes += chunk.len() as u64;
                self.output.write(chunk.into()).await?;
            }
        }
        Ok(())
    }

    /// Encodes the end of the file synchronously, and returns the future that completes the upload.
    pub(super) fn finish(
        self,
        limits: &WriteLimits,
    ) -> Result<impl Future<Output = Result<(), Error>> + Send + use<>> {
        let Self {
            writer,
            encoded,
            mut output,
            reserved_bytes: reserved,
            ..
        } = self;
        let statistics = writer.finish()?;
        limits.memory.shrink(reserved);
        Ok(async move {
            for chunk in encoded.take_chunks() {
                output.write(chunk.into()).await?;
            }
            output.finish(statistics).await
        })
    }
}

/// A buffer between a synchronous encoder and asynchronous storage.
#[derive(Clone, Default)]
struct SharedBuffer(Arc<Mutex<Vec<Vec<u8>>>>);

impl SharedBuffer {
    fn get_size(&self) -> usize {
        lock_mutex(&self.0).iter().map(Vec::len).sum()
    }

    fn get_capacity(&self) -> usize {
        lock_mutex(&self.0).iter().map(Vec::capacity).sum()
    }

    fn take_chunks(&self) -> Vec<Vec<u8>> {
        std::mem::take(&mut lock_mutex(&self.0))
    }
}

impl Write for SharedBuffer {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let mut chunks = lock_mutex(&self.0);
        match chunks.last_mut() {
            Some(chunk) if chunk.len() + bytes.len() <= MAX_CHUNK_BYTES => chunk.extend(bytes),
            last => {
                let mut chunk = Vec::with_capacity(last.map_or(0, |_| MAX_CHUNK_BYTES));
                chunk.extend(bytes);
                chunks.push(chunk);
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
