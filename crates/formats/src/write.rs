//! The writer interface of all formats.

use arrow_array::RecordBatch;
use datafusion_hive_model::Result;

use crate::FileStatistics;

/// The destination of a writer's bytes.
pub type Sink = Box<dyn std::io::Write + Send>;

/// A value of Trino's `compression_codec` session property.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are the codecs' own names")]
pub enum Compression {
    None,
    Snappy,
    Lz4,
    Zstd,
    Gzip,
}

/// How to write a file.
#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    /// The codec, or `None` for the one that the table names, else the format's default.
    pub compression: Option<Compression>,
}

/// A file being written. Batches have the Arrow types of the columns it was made with.
pub trait FileWriter: Send {
    /// Adds rows.
    ///
    /// # Errors
    /// If a value would not read back as it is, or the sink fails.
    fn write(&mut self, batch: &RecordBatch) -> Result<()>;

    /// The number of buffered bytes that have not been written to the sink.
    fn memory_size(&self) -> usize;

    /// Ends the current stripe, row group or block early, to free memory.
    ///
    /// # Errors
    /// If the sink fails.
    fn flush(&mut self) -> Result<()>;

    /// Ends the file.
    ///
    /// # Errors
    /// If the sink fails.
    fn finish(self: Box<Self>) -> Result<FileStatistics>;
}
