//! Decodes run-length encoded bytes, and booleans, which are packed into such bytes.

use arrow_buffer::BooleanBuffer;
use datafusion_hive_model::Result;

use super::stream::{MAX_PREALLOCATED_VALUES, Stream, StreamPosition};

pub(super) struct ByteRleDecoder {
    stream: Stream,
    /// The unread values of the last run.
    buffered: Vec<u8>,
}

impl ByteRleDecoder {
    pub(super) fn new(stream: Stream) -> Self {
        Self {
            stream,
            buffered: Vec::new(),
        }
    }

    pub(super) fn read(&mut self, count: usize) -> Result<Vec<u8>> {
        let mut values = std::mem::take(&mut self.buffered);
        values.reserve(count.min(MAX_PREALLOCATED_VALUES) + 130);
        while values.len() < count {
            let run = self.stream.fill_window()?;
            let length = match usize::from(run[0]) {
                repeats @ ..128 => {
                    values.resize(values.len() + repeats + 3, run[1]);
                    1
                }
                negated => {
                    values.extend_from_slice(&run[1..=256 - negated]);
                    256 - negated
                }
            };
            self.stream.advance(1 + length)?;
        }
        self.buffered = values.split_off(count);
        Ok(values)
    }

    pub(super) fn seek(&mut self, group: usize) -> Result<StreamPosition> {
        let mark = self.stream.seek(group)?;
        self.buffered.clear();
        self.read(mark.values as usize)?;
        Ok(mark)
    }
}

pub(super) struct BooleanRleDecoder {
    bytes: ByteRleDecoder,
    /// The last byte read, in Arrow's bit order, and how many of its bits have been consumed.
    last_byte: u8,
    consumed_bits: usize,
}

impl BooleanRleDecoder {
    pub(super) fn new(stream: Stream) -> Self {
        Self {
            bytes: ByteRleDecoder::new(stream),
            last_byte: 0,
            consumed_bits: 8,
        }
    }

    pub(super) fn read(&mut self, count: usize) -> Result<BooleanBuffer> {
        let start = self.consumed_bits;
        let new_bytes = self.bytes.read((start + count).saturating_sub(1) / 8)?;
        self.consumed_bits = start + count - 8 * new_bytes.len();
        let mut bytes = vec![self.last_byte];
        bytes.extend(new_bytes.iter().map(|byte| byte.reverse_bits()));
        self.last_byte = bytes[new_bytes.len()];
        Ok(BooleanBuffer::new(bytes.into(), start, count))
    }

    pub(super) fn seek(&mut self, group: usize) -> Result<()> {
        let mark = self.bytes.seek(group)?;
        self.consumed_bits = 8;
        self.read(mark.bits as usize).map(drop)
    }
}
