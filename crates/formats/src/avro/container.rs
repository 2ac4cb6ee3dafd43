//! The header and the blocks of an object container file.
//!
//! The header and every block end with the file's sync marker. A block belongs to the split in
//! which the marker before it starts.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use datafusion_hive_model::{Error, Result};

use super::binary::{Cursor, write_bytes, write_items};
use super::codec::MAX_BLOCK_BYTES;
use crate::Input;

const MAGIC: &[u8] = b"Obj\x01";
const SYNC_SIZE: usize = 16;
const MAX_HEADER_BYTES: usize = 64 << 20;
/// The maximum size of a block header, which is a row count and a byte size.
const MAX_BLOCK_HEADER_BYTES: usize = 20;
const SEARCH_STEP: usize = 64 << 10;

pub(super) type SyncMarker = [u8; SYNC_SIZE];

pub(super) struct Header {
    metadata: HashMap<String, String>,
    sync_marker: SyncMarker,
    length: u64,
}

impl Header {
    pub(super) fn read(input: &dyn Input) -> Result<Self> {
        let mut data = Vec::new();
        let mut length = 16 << 10;
        loop {
            read_up_to(input, 0, length, &mut data)?;
            if !data.starts_with(MAGIC) {
                return Err(Error::corrupt("the file is not an Avro container file"));
            }
            match Self::parse(&data) {
                Err(_) if data.len() == length && length < MAX_HEADER_BYTES => length *= 8,
                Err(_) => return Err(Error::corrupt("the Avro header is truncated or corrupt")),
                header => return header,
            }
        }
    }

    fn parse(data: &[u8]) -> Result<Self> {
        let mut cursor = Cursor::new(data);
        cursor.read_slice(MAGIC.len())?;
        let mut metadata = HashMap::new();
        cursor.read_items(|cursor| {
            let mut text = || cursor.read_bytes(None).map(String::from_utf8_lossy);
            metadata.insert(text()?.into_owned(), text()?.into_owned());
            Ok(())
        })?;
        Ok(Self {
            metadata,
            sync_marker: cursor.read_array()?,
            length: cursor.position as u64,
        })
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.metadata.get(key).map(String::as_str)
    }

    pub(super) fn encode(metadata: &[(&str, &str)], sync: &SyncMarker) -> Result<Vec<u8>> {
        let mut header = MAGIC.to_vec();
        write_items(&mut header, metadata.iter(), |out, (key, value)| {
            write_bytes(out, key.as_bytes());
            write_bytes(out, value.as_bytes());
            Ok(())
        })?;
        header.extend(sync);
        Ok(header)
    }
}

/// Replaces the contents of `out` with `length` bytes, from `offset`, or fewer at the end of the
/// file.
fn read_up_to(input: &dyn Input, offset: u64, length: usize, out: &mut Vec<u8>) -> Result<()> {
    let remaining = input.size().saturating_sub(offset);
    out.resize(remaining.min(length as u64) as usize, 0);
    if out.is_empty() {
        return Ok(());
    }
    input.read_at(offset, out)
}

/// The blocks of one split.
pub(super) struct BlockReader {
    input: Arc<dyn Input>,
    sync_marker: SyncMarker,
    /// Where the next block starts, just after a marker.
    position: u64,
    /// The exclusive upper bound on the offsets of this split's blocks.
    end: u64,
    /// The first bytes of the next block, which are read together with the block before it.
    read_ahead: Vec<u8>,
    buffer: Vec<u8>,
}

impl BlockReader {
    pub(super) fn new(input: Arc<dyn Input>, header: &Header, split: &Range<u64>) -> Result<Self> {
        let mut blocks = Self {
            end: split.end.saturating_add(SYNC_SIZE as u64).min(input.size()),
            input,
            sync_marker: header.sync_marker,
            position: header.length,
            read_ahead: Vec::new(),
            buffer: Vec::new(),
        };
        if split.start > header.length - SYNC_SIZE as u64 {
            blocks.position = blocks.find_block(split.start)?;
        }
        if blocks.position < blocks.end {
            let input = blocks.input.as_ref();
            read_up_to(
                input,
                blocks.position,
                MAX_BLOCK_HEADER_BYTES,
                &mut blocks.read_ahead,
            )?;
        }
        Ok(blocks)
    }

    fn find_block(&mut self, from: u64) -> Result<u64> {
        for start in (from..self.end).step_by(SEARCH_STEP) {
            let length = SEARCH_STEP + SYNC_SIZE - 1;
            read_up_to(self.input.as_ref(), start, length, &mut self.buffer)?;
            if let Some(found) = memchr::memmem::find(&self.buffer, &self.sync_marker) {
                return Ok(start + (found + SYNC_SIZE) as u64);
            }
        }
        Ok(self.end)
    }

    /// The next block's number of rows, and its stored bytes if `with_data` is set.
    pub(super) fn next_block(&mut self, with_data: bool) -> Result<Option<(usize, &[u8])>> {
        if self.position >= self.end {
            return Ok(None);
        }
        let position = self.position;
        let create_error =
            |what| Error::corrupt(format!("the Avro block at byte {position} {what}"));
        let mut cursor = Cursor::new(&self.read_ahead);
        let mut count = || {
            let count = cursor
                .read_long()
                .map_err(|_| create_error("is truncated"))?;
            let count = usize::try_from(count)
                .ok()
                .filter(|&it| it <= MAX_BLOCK_BYTES);
            count.ok_or_else(|| create_error("has an invalid row count or size"))
        };
        let (rows, size) = (count()?, count()?);
        let data_end = position + (cursor.position + size) as u64;
        if data_end + SYNC_SIZE as u64 > self.input.size() {
            return Err(create_error("is truncated"));
        }
        let read_length = if with_data { size } else { 0 };
        let length = read_length + SYNC_SIZE + MAX_BLOCK_HEADER_BYTES;
        let start = data_end - read_length as u64;
        read_up_to(self.input.as_ref(), start, length, &mut self.buffer)?;
        let (data, rest) = self.buffer.split_at(read_length);
        let ahead = rest.strip_prefix(&self.sync_marker);
        let ahead =
            ahead.ok_or_else(|| create_error("does not end with the file's sync marker"))?;
        ahead.clone_into(&mut self.read_ahead);
        self.position = data_end + SYNC_SIZE as u64;
        Ok(Some((rows, data)))
    }
}
