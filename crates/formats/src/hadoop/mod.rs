//! Structures common to SequenceFile and RCFile: their header, sync markers and variable-length
//! integers.
//!
//! A sync marker starts a run of records, and the run belongs to the split that holds the marker's
//! first byte. The records before the first marker belong to the split that holds byte 0.

mod header;
mod source;
pub(crate) mod vint;

use std::ops::Range;
use std::sync::Arc;

use datafusion_hive_model::{Error, Result};

pub(crate) use self::header::{ContainerKind, Header};
pub(crate) use self::source::BufferedInput;
use crate::Input;

/// The value of the record length field that indicates a sync marker.
const SYNC_ESCAPE: i32 = -1;

/// The maximum decompressed size of one buffer. Writers produce buffers of a few megabytes.
pub(crate) const MAX_BUFFER_BYTES: usize = 1 << 30;

/// The records of one split.
pub(crate) struct SplitReader {
    pub(crate) header: Header,
    pub(crate) source: BufferedInput,
    end: u64,
    is_finished: bool,
}

impl SplitReader {
    /// Reads the header and moves to the split's first record. An empty file or range returns
    /// `None`.
    pub(crate) fn open(input: Arc<dyn Input>, range: &Range<u64>) -> Result<Option<Self>> {
        if range.start >= range.end.min(input.size()) {
            return Ok(None);
        }
        let mut source = BufferedInput::new(input, range.start == 0);
        let header = Header::read(&mut source)?;
        let finished = range.start > 0 && !source.seek_to_marker(&header.sync_marker(), range)?;
        Ok(Some(Self {
            header,
            source,
            end: range.end,
            is_finished: finished,
        }))
    }

    /// Skips a sync marker if one is next, and returns whether a record of this split follows.
    pub(crate) fn has_record(&mut self) -> Result<bool> {
        while !self.is_finished && !self.source.is_at_end() {
            if self.source.peek(4)? != SYNC_ESCAPE.to_be_bytes() {
                return Ok(true);
            }
            let (position, marker) = (self.source.position(), self.header.sync_marker());
            if self.source.read_slice(marker.len())? != marker {
                return Err(Error::corrupt(format!(
                    "the sync marker at byte {position} does not match the header"
                )));
            }
            self.is_finished = position >= self.end;
        }
        Ok(false)
    }
}

/// Appends `length` as a big-endian 32-bit integer.
pub(crate) fn write_length(length: usize, out: &mut Vec<u8>) -> Result<()> {
    let length = i32::try_from(length).map_err(|_| Error::invalid("a value exceeds 2 GiB"))?;
    out.extend(length.to_be_bytes());
    Ok(())
}
