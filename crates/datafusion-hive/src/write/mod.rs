//! The write path that Hive and Iceberg tables share.
//!
//! Every partition of the input routes its rows to destinations and encodes them in parallel. A
//! [`WriteTransaction`] determines the locations of the files and adds them to the table in one commit.

mod assignment;
mod buffer;
mod check;
mod exec;
mod fanout;
mod files;
mod router;
mod runs;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use bytes::Bytes;
use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion_hive_formats::{FileStatistics, Format, WriteOptions};
use datafusion_hive_model::{Field, Result, SortColumn, Value};

#[cfg(feature = "ballista")]
pub(crate) use assignment::Assignment;
pub(crate) use assignment::{assign, assign_input};
pub(crate) use check::{check_columns, check_partition_value};
#[cfg(feature = "iceberg")]
pub(crate) use exec::write_rows;
pub(crate) use exec::{TransactionFactory, WriteExec, create_single_partition_properties};

/// One statement's write to a table. Dropping it before [`commit`](Self::commit) changes nothing.
#[async_trait]
pub(crate) trait WriteTransaction: Send + Sync {
    /// The order of the rows in each file.
    fn sort_order(&self) -> &[SortColumn];

    /// Whether NULL precedes the other values of `column`. Hive sorts it as the least value.
    fn sorts_nulls_first(&self, column: &SortColumn) -> bool {
        !column.descending
    }

    /// Validates `batch`, which has all the table's columns, and returns the key columns that
    /// determine each row's destination.
    fn compute_routing_keys(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>>;

    /// Creates the writer for the rows with these `keys`. It is called once for each distinct
    /// value.
    async fn create_partition_writer(
        &self,
        keys: Vec<Option<Value>>,
    ) -> Result<Box<dyn PartitionWriter>>;

    /// Adds all the finished files to the table atomically.
    async fn commit(&self) -> Result<()>;

    /// Deletes the files written so far, on a best-effort basis.
    async fn abort(&self);
}

/// Creates the files of one destination: a partition, or one bucket of a partition.
#[async_trait]
pub(crate) trait PartitionWriter: Send + Sync {
    fn encoding(&self) -> &Arc<FileEncoding>;

    async fn create_file(&self) -> Result<Box<dyn OutputFile>>;
}

/// How the files of a destination are written.
pub(crate) struct FileEncoding {
    pub(crate) format: Format,
    /// The leading columns of the table, which are those that its files store.
    pub(crate) fields: Vec<Field>,
    pub(crate) options: WriteOptions,
}

/// A new file that is being written.
#[async_trait]
pub(crate) trait OutputFile: Send {
    async fn write(&mut self, bytes: Bytes) -> Result<()>;

    /// The number of bytes that are buffered until there are enough for a request.
    fn memory_size(&self) -> usize;

    /// Closes the file and adds it to the transaction.
    async fn finish(self: Box<Self>, statistics: FileStatistics) -> Result<()>;
}

/// Locks `mutex`, ignoring poisoning: no lock here is held across an update that a panic could
/// leave incomplete.
pub(crate) fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
