//! Reads a file sequentially through a buffer. Every length is checked against the file's size
//! before it is used.

use std::ops::Range;
use std::sync::Arc;

use datafusion_hive_model::{Error, Result};
use memchr::memmem::Finder;

use super::vint;
use crate::Input;

const READ_AHEAD: usize = 32 << 10;

pub(crate) struct BufferedInput {
    input: Arc<dyn Input>,
    size: u64,
    /// False while only the header is needed from the file's start, so nothing is fetched ahead.
    is_sequential: bool,
    position: u64,
    buffer: Vec<u8>,
    /// The part of `buffer` that starts at `position`.
    unread: Range<usize>,
}

impl BufferedInput {
    pub(super) fn new(input: Arc<dyn Input>, in_order: bool) -> Self {
        Self {
            size: input.size(),
            input,
            is_sequential: in_order,
            position: 0,
            buffer: Vec::new(),
            unread: 0..0,
        }
    }

    pub(crate) fn position(&self) -> u64 {
        self.position
    }

    pub(super) fn is_at_end(&self) -> bool {
        self.position == self.size
    }

    fn check_available(&self, length: usize) -> Result<()> {
        if length as u64 > self.size - self.position {
            return Err(Error::corrupt(format!(
                "the file is truncated or corrupt: cannot read {length} bytes at byte {}, \
                 because the file size is {}",
                self.position, self.size
            )));
        }
        Ok(())
    }

    #[inline]
    pub(super) fn peek(&mut self, length: usize) -> Result<&[u8]> {
        if self.unread.len() < length {
            self.refill(length)?;
        }
        Ok(&self.buffer[self.unread.start..][..length])
    }

    fn refill(&mut self, length: usize) -> Result<()> {
        self.check_available(length)?;
        let kept = self.unread.len();
        let read_length = (length.max(READ_AHEAD) as u64).min(self.size - self.position) as usize;
        self.buffer.copy_within(self.unread.clone(), 0);
        self.buffer.resize(read_length.max(self.buffer.len()), 0);
        self.unread = 0..read_length;
        let range = self.position + kept as u64..self.position + read_length as u64;
        let buffer = &mut self.buffer[kept..read_length];
        if self.is_sequential {
            return self.input.read_at(range.start, buffer);
        }
        let fetched = self.input.read_ranges(&[range])?.pop().unwrap_or_default();
        fetched.read_at(0, buffer)
    }

    #[inline]
    pub(crate) fn skip(&mut self, length: usize) -> Result<()> {
        self.check_available(length)?;
        self.position += length as u64;
        self.unread.start += length.min(self.unread.len());
        Ok(())
    }

    #[inline]
    pub(crate) fn read_slice(&mut self, length: usize) -> Result<&[u8]> {
        self.peek(length)?;
        self.skip(length)?;
        Ok(&self.buffer[self.unread.start - length..self.unread.start])
    }

    /// Replaces the contents of `out` with the next bytes, copying them only once.
    pub(crate) fn read_into(&mut self, length: usize, out: &mut Vec<u8>) -> Result<()> {
        self.check_available(length)?;
        out.resize(length, 0);
        let buffered = if length < READ_AHEAD / 4 {
            length
        } else {
            self.unread.len().min(length)
        };
        out[..buffered].copy_from_slice(self.peek(buffered)?);
        if buffered < length {
            let offset = self.position + buffered as u64;
            self.input.read_at(offset, &mut out[buffered..])?;
        }
        self.skip(length)
    }

    pub(super) fn read_array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        bytes.copy_from_slice(self.read_slice(N)?);
        Ok(bytes)
    }

    /// Reads a length or count stored in four bytes.
    #[inline]
    pub(crate) fn read_length(&mut self) -> Result<usize> {
        let length = i32::from_be_bytes(self.read_array()?);
        length.try_into().map_err(|_| self.create_length_error())
    }

    /// Reads a length or count stored as a variable-length integer.
    pub(crate) fn read_vint_length(&mut self) -> Result<usize> {
        let size = vint::decode_size(self.peek(1)?[0]);
        vint::read_length(&mut self.read_slice(size)?).ok_or_else(|| self.create_length_error())
    }

    /// Reads a variable-length integer and then that many bytes.
    pub(crate) fn read_prefixed_bytes(&mut self) -> Result<&[u8]> {
        let length = self.read_vint_length()?;
        self.read_slice(length)
    }

    pub(crate) fn create_length_error(&self) -> Error {
        let position = self.position;
        Error::corrupt(format!(
            "the length field before byte {position} is invalid"
        ))
    }

    /// Moves to the first `marker` that starts in `range`, and returns whether there is one.
    pub(super) fn seek_to_marker(&mut self, marker: &[u8], range: &Range<u64>) -> Result<bool> {
        self.skip(range.start.saturating_sub(self.position) as usize)?;
        self.is_sequential = true;
        let finder = Finder::new(marker);
        while self.position < range.end && self.size - self.position >= marker.len() as u64 {
            let length = (self.size - self.position).min(READ_AHEAD as u64) as usize;
            let found = finder.find(self.peek(length)?);
            self.skip(found.unwrap_or(length + 1 - marker.len()))?;
            if found.is_some() {
                return Ok(self.position < range.end);
            }
        }
        Ok(false)
    }
}
