//! A file input that counts the bytes read, for EXPLAIN ANALYZE.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::common::runtime::SpawnedTask;
use datafusion::physical_plan::metrics::Count;
use datafusion_hive_formats::{Input, PlannedRead};
use datafusion_hive_model::{Error, Result};
use datafusion_hive_warehouse::{DataFile, PrefetchSlot, StorageRegistry};
use tokio::sync::Semaphore;

/// Half of Tokio's blocking threads. The requests that the reads wait for need others, for DNS.
static BLOCKING_READS: Semaphore = Semaphore::const_new(256);

#[derive(Clone)]
pub(super) struct ScanInput {
    pub(super) inner: Arc<dyn Input>,
    bytes_read: Count,
    is_remote: bool,
}

impl ScanInput {
    pub(super) async fn open(
        file: &DataFile,
        stores: &StorageRegistry,
        bytes_read: Count,
        slot: Option<PrefetchSlot>,
    ) -> Result<Self> {
        let file = stores.attach(file).await?;
        Ok(Self {
            inner: match file.blocks_on_network() {
                true => file.open_with_prefetch(slot),
                false => file.open().await?,
            },
            bytes_read,
            is_remote: file.blocks_on_network(),
        })
    }

    /// Like [`Self::open`], but fetches only the ranges that are read.
    pub(super) async fn open_lazily(
        file: &DataFile,
        stores: &StorageRegistry,
        bytes_read: Count,
    ) -> Result<Self> {
        Ok(Self {
            inner: stores.attach(file).await?.open_lazily(),
            bytes_read,
            is_remote: !file.location.is_local(),
        })
    }

    /// Runs `work`, which reads from this input. It runs on a blocking thread only if it would
    /// block on the network: for a local file, the thread handoff for each batch costs more than
    /// the read.
    pub(super) async fn run_read<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        if !self.is_remote {
            return Ok(work());
        }
        let permit = BLOCKING_READS.acquire().await;
        let task = SpawnedTask::spawn_blocking(move || {
            let _permit = permit;
            work()
        });
        let result = task.join_unwind().await;
        result.map_err(|cause| Error::unavailable("the read was cancelled").with_source(cause))
    }
}

impl Input for ScanInput {
    fn size(&self) -> u64 {
        self.inner.size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.bytes_read.add(buffer.len());
        self.inner.read_at(offset, buffer)
    }

    fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let chunks = self.inner.read_ranges(ranges)?;
        self.bytes_read.add(chunks.iter().map(Bytes::len).sum());
        Ok(chunks)
    }

    fn has_low_latency(&self) -> bool {
        self.inner.has_low_latency()
    }

    fn supports_prefetch(&self) -> bool {
        self.inner.supports_prefetch()
    }

    fn prefetch(&self, reads: Vec<PlannedRead>) {
        self.inner.prefetch(reads);
    }
}
