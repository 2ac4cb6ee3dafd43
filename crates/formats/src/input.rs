//! Random access to the bytes of an input file.

use std::ops::Range;

use bytes::Bytes;
use datafusion_hive_model::{Error, Result};

/// A file that can be read at any offset. Calls may block.
pub trait Input: Send + Sync {
    /// The length in bytes.
    fn size(&self) -> u64;

    /// Fills `buffer` from `offset`. Sequential readers use this, and a remote file reads ahead of
    /// them.
    ///
    /// # Errors
    /// If the file ends before the buffer is full, or storage fails.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()>;

    /// Fetches several ranges at once, and nothing beyond them.
    ///
    /// # Errors
    /// If a range reaches past the end of the file, or storage fails.
    fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let read = |range: &Range<u64>| {
            let mut buffer = vec![0; check_range(range, self.size())?.len()];
            self.read_at(range.start, &mut buffer)?;
            Ok(buffer.into())
        };
        ranges.iter().map(read).collect()
    }

    /// Whether many small reads take about as long as one of their total size.
    fn has_low_latency(&self) -> bool {
        false
    }

    /// Whether [`prefetch`](Self::prefetch) has an effect.
    fn supports_prefetch(&self) -> bool {
        false
    }

    /// Announces the reader's calls to [`read_ranges`](Self::read_ranges), in their order, so that
    /// a remote file can fetch ahead of them. It replaces an earlier announcement.
    fn prefetch(&self, _reads: Vec<PlannedRead>) {}
}

/// One future call to [`Input::read_ranges`].
#[derive(Clone, Debug)]
pub struct PlannedRead {
    /// The argument of the call.
    pub ranges: Vec<Range<u64>>,
    /// Whether the call is made only if a row passes a filter.
    pub is_conditional: bool,
}

impl Input for Bytes {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let range = offset..offset.saturating_add(buffer.len() as u64);
        buffer.copy_from_slice(&self[check_range(&range, self.size())?]);
        Ok(())
    }

    fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        ranges
            .iter()
            .map(|range| Ok(self.slice(check_range(range, self.size())?)))
            .collect()
    }
}

/// Returns `range` as indexes into a file of `size` bytes.
///
/// # Errors
/// If `range` is inverted or ends after the file.
pub fn check_range(range: &Range<u64>, size: u64) -> Result<Range<usize>> {
    if range.start > range.end || range.end > size {
        return Err(Error::corrupt(format!(
            "bytes {range:?} were requested, but the file ends at {size}"
        )));
    }
    Ok(range.start as usize..range.end as usize)
}
