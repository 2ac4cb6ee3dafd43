//! The bytes of one stream, decompressed a chunk at a time.

use bytes::Bytes;
use datafusion_hive_model::{Error, Result};

use crate::orc::codec::Codec;
use crate::orc::create_corrupt_error;

/// More than the longest run of any encoding, plus what decoders load beyond its end.
pub(super) const WINDOW_BYTES: usize = 4608;
/// The maximum number of values to preallocate for an unvalidated count from the file.
pub(super) const MAX_PREALLOCATED_VALUES: usize = 1 << 20;

/// Where a row group starts in a stream.
#[derive(Clone, Copy, Default)]
pub(super) struct StreamPosition {
    /// The offset of a chunk, or of the byte itself in an uncompressed stream.
    pub(super) chunk: u64,
    /// Bytes to skip in the chunk.
    pub(super) bytes: u64,
    /// Run-length encoded values to skip from there.
    pub(super) values: u64,
    /// In a stream of booleans, bits to skip in the byte that follows.
    pub(super) bits: u64,
}

/// A stream as it was fetched: all of it, or the part that some row groups need.
#[derive(Clone, Default)]
pub(super) struct FetchedStream {
    pub(super) bytes: Bytes,
    /// The offset of `bytes` in the stream.
    pub(super) start_offset: u64,
    pub(super) positions: Vec<StreamPosition>,
}

pub(super) struct Stream {
    codec: Codec,
    fetched: FetchedStream,
    /// The offset in `fetched.bytes` of the next chunk.
    next_chunk_offset: usize,
    /// Unread bytes are `buffer[read_position..end]`. Zero padding follows once the last chunk is
    /// loaded.
    buffer: Vec<u8>,
    read_position: usize,
    end: usize,
    /// Where the current chunk starts, in `fetched.bytes` and in `buffer`.
    current_chunk: Option<(usize, usize)>,
}

impl Stream {
    pub(super) fn new(codec: Codec, stored: FetchedStream) -> Self {
        Self {
            codec,
            fetched: stored,
            next_chunk_offset: 0,
            buffer: Vec::new(),
            read_position: 0,
            end: 0,
            current_chunk: None,
        }
    }

    /// At least [`WINDOW_BYTES`] bytes, with zeros past the end of the stream. A decoder can therefore
    /// read a whole run without length checks, and [`Self::advance`] fails if the run was
    /// truncated.
    pub(super) fn fill_window(&mut self) -> Result<&[u8]> {
        while self.buffer.len() - self.read_position < WINDOW_BYTES {
            if !self.load_chunk()? {
                self.buffer.resize(self.end + WINDOW_BYTES, 0);
            }
        }
        Ok(&self.buffer[self.read_position..])
    }

    pub(super) fn advance(&mut self, length: usize) -> Result<()> {
        if length > self.end - self.read_position {
            return Err(create_truncated_stream_error());
        }
        self.read_position += length;
        Ok(())
    }

    /// Reads `count` values of `N` bytes each.
    pub(super) fn read<const N: usize, T>(
        &mut self,
        count: usize,
        convert: impl Fn([u8; N]) -> T,
    ) -> Result<Vec<T>> {
        let mut values = Vec::with_capacity(count.min(MAX_PREALLOCATED_VALUES));
        while values.len() < count {
            let (available, _) = self.fill_window()?.as_chunks();
            let taken = available.len().min(count - values.len());
            values.extend(available[..taken].iter().map(|&bytes| convert(bytes)));
            self.advance(taken * N)?;
        }
        Ok(values)
    }

    /// Seeks to the recorded position of row group `group`, and returns that position.
    pub(super) fn seek(&mut self, group: usize) -> Result<StreamPosition> {
        // Writers leave out a stream that would be empty.
        let Some(&mark) = self.fetched.positions.get(group) else {
            return Ok(StreamPosition::default());
        };
        let chunk = mark.chunk.checked_sub(self.fetched.start_offset);
        let chunk = chunk.filter(|&chunk| chunk <= self.fetched.bytes.len() as u64);
        let chunk = chunk.ok_or_else(create_truncated_stream_error)? as usize;
        match self.current_chunk {
            Some((newest, start)) if newest == chunk => self.read_position = start,
            _ => {
                (
                    self.next_chunk_offset,
                    self.read_position,
                    self.current_chunk,
                ) = (chunk, self.end, None);
                self.load_chunk()?;
            }
        }
        self.advance(mark.bytes as usize)?;
        Ok(mark)
    }

    /// Adds the next chunk to the unread bytes, if there is one.
    fn load_chunk(&mut self) -> Result<bool> {
        let rest = &self.fetched.bytes[self.next_chunk_offset..];
        if rest.is_empty() {
            return Ok(false);
        }
        self.buffer.truncate(self.end);
        self.buffer.drain(..self.read_position);
        let start = self.buffer.len();
        (self.read_position, self.end, self.current_chunk) = (0, start, None);
        // A partial fetch may end inside a chunk, which matters only if its bytes are used.
        let Some(length) = self.codec.read_chunk(rest, &mut self.buffer)? else {
            return Ok(false);
        };
        self.current_chunk = Some((self.next_chunk_offset, start));
        self.next_chunk_offset += length;
        self.end = self.buffer.len();
        Ok(true)
    }
}

fn create_truncated_stream_error() -> Error {
    create_corrupt_error("a stream ends before the last value")
}
