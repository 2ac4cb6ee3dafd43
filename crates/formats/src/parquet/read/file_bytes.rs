//! A file as the `parquet` crate reads it.

use std::io::{BufReader, Cursor, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};

use crate::Input;
use crate::stream::InputStream;

/// Most page headers fit in one read of this size.
const HEADER_BUFFER_SIZE: usize = 256;

/// An [`Input`] as a `ChunkReader`. It serves fetched ranges from memory, and requests any other.
pub struct ParquetBytes {
    input: Arc<dyn Input>,
    /// Offsets and their bytes, in ascending order.
    fetched: Vec<(u64, Bytes)>,
}

fn read_ranges(input: &dyn Input, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
    input
        .read_ranges(ranges)
        .map_err(|error| ParquetError::External(Box::new(error)))
}

impl ParquetBytes {
    /// Has fetched nothing.
    pub fn new(input: Arc<dyn Input>) -> Self {
        Self {
            input,
            fetched: Vec::new(),
        }
    }

    /// Fetches `ranges`, which are in ascending order, together.
    ///
    /// # Errors
    /// If `input` cannot read one of them.
    pub fn fetch(input: Arc<dyn Input>, ranges: &[Range<u64>]) -> Result<Self> {
        let offsets = ranges.iter().map(|range| range.start);
        let fetched = offsets.zip(read_ranges(&*input, ranges)?).collect();
        Ok(Self { input, fetched })
    }

    /// Returns the bytes from `offset` to the end of its fetched range.
    fn find_bytes(&self, offset: u64) -> Option<Bytes> {
        let index = self.fetched.partition_point(|(start, _)| *start <= offset);
        let (start, bytes) = &self.fetched[index.checked_sub(1)?];
        let skipped = usize::try_from(offset - start).ok()?;
        (skipped <= bytes.len()).then(|| bytes.slice(skipped..))
    }
}

impl Length for ParquetBytes {
    fn len(&self) -> u64 {
        self.input.size()
    }
}

impl ChunkReader for ParquetBytes {
    type T = Box<dyn Read>;

    fn get_read(&self, offset: u64) -> Result<Self::T> {
        if let Some(bytes) = self.find_bytes(offset).filter(|bytes| !bytes.is_empty()) {
            return Ok(Box::new(Cursor::new(bytes)));
        }
        let stream = InputStream {
            input: Arc::clone(&self.input),
            position: offset,
        };
        Ok(Box::new(BufReader::with_capacity(
            HEADER_BUFFER_SIZE,
            stream,
        )))
    }

    fn get_bytes(&self, offset: u64, length: usize) -> Result<Bytes> {
        if let Some(bytes) = self
            .find_bytes(offset)
            .filter(|bytes| bytes.len() >= length)
        {
            return Ok(bytes.slice(..length));
        }
        let range = offset..offset.saturating_add(length as u64);
        Ok(read_ranges(&*self.input, &[range])?
            .pop()
            .unwrap_or_default())
    }
}
