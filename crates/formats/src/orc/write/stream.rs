//! Streams being written. Each compresses as it fills and records where every row group starts.
//!
//! A run never crosses into the next row group, so a position never has values to skip.

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};

use super::runs;
use crate::orc::codec::Codec;

/// The number of values that are buffered before they are encoded, so that small batches make long
/// runs.
const MIN_BUFFERED_VALUES: usize = 4096;

/// A finished stream.
pub(super) struct EncodedStream {
    pub(super) bytes: Vec<u8>,
    /// The same number of positions for each row group. A dictionary's streams have none.
    pub(super) positions: Vec<u64>,
}

pub(super) struct StreamWriter {
    codec: Codec,
    compressed: Vec<u8>,
    uncompressed: Vec<u8>,
    positions: Vec<u64>,
}

impl StreamWriter {
    pub(super) fn new(codec: Codec) -> Self {
        Self {
            codec,
            compressed: Vec::new(),
            uncompressed: Vec::new(),
            positions: Vec::new(),
        }
    }

    /// Lets `fill` append to the stream.
    #[inline]
    pub(super) fn write(&mut self, fill: impl FnOnce(&mut Vec<u8>)) {
        fill(&mut self.uncompressed);
        if self.uncompressed.len() >= self.codec.block_size {
            let whole = self.uncompressed.len() - self.uncompressed.len() % self.codec.block_size;
            self.codec
                .write_chunks(&self.uncompressed[..whole], &mut self.compressed);
            self.uncompressed.drain(..whole);
        }
    }

    pub(super) fn start_group(&mut self) {
        let (stored, plain) = (self.compressed.len() as u64, self.uncompressed.len() as u64);
        match self.codec.is_chunked() {
            true => self.positions.extend([stored, plain]),
            false => self.positions.push(stored + plain),
        }
    }

    pub(super) fn memory_size(&self) -> usize {
        self.compressed.capacity() + self.uncompressed.capacity() + 8 * self.positions.capacity()
    }

    pub(super) fn finish(mut self) -> EncodedStream {
        self.codec
            .write_chunks(&self.uncompressed, &mut self.compressed);
        EncodedStream {
            bytes: self.compressed,
            positions: self.positions,
        }
    }
}

/// Run-length encoded values.
pub(super) struct RleEncoder<T> {
    stream: StreamWriter,
    buffered: Vec<T>,
    encode: fn(&[T], &mut Vec<u8>),
}

pub(super) type IntegerRleEncoder = RleEncoder<i64>;

impl IntegerRleEncoder {
    pub(super) fn new_signed(codec: Codec) -> Self {
        Self::new(codec, runs::encode_integers::<true>)
    }

    pub(super) fn new_unsigned(codec: Codec) -> Self {
        Self::new(codec, runs::encode_integers::<false>)
    }
}

impl RleEncoder<u8> {
    pub(super) fn new_bytes(codec: Codec) -> Self {
        Self::new(codec, runs::encode_bytes)
    }
}

impl<T> RleEncoder<T> {
    fn new(codec: Codec, encode: fn(&[T], &mut Vec<u8>)) -> Self {
        Self {
            stream: StreamWriter::new(codec),
            buffered: Vec::new(),
            encode,
        }
    }

    #[inline]
    pub(super) fn extend(&mut self, values: impl IntoIterator<Item = T>) {
        self.buffered.extend(values);
        if self.buffered.len() >= MIN_BUFFERED_VALUES {
            self.end_run();
        }
    }

    pub(super) fn start_group(&mut self) {
        self.end_run();
        self.stream.start_group();
        self.stream.positions.push(0);
    }

    pub(super) fn memory_size(&self) -> usize {
        self.stream.memory_size() + size_of::<T>() * self.buffered.capacity()
    }

    pub(super) fn finish(mut self) -> EncodedStream {
        self.end_run();
        self.stream.finish()
    }

    fn end_run(&mut self) {
        self.stream.write(|out| (self.encode)(&self.buffered, out));
        self.buffered.clear();
    }
}

/// Booleans, eight to a byte. A row group may start inside a byte.
pub(super) struct BooleanRleEncoder {
    bytes: RleEncoder<u8>,
    buffered: BooleanBufferBuilder,
}

impl BooleanRleEncoder {
    pub(super) fn new(codec: Codec) -> Self {
        Self {
            bytes: RleEncoder::new_bytes(codec),
            buffered: BooleanBufferBuilder::new(0),
        }
    }

    pub(super) fn extend(&mut self, bits: &BooleanBuffer) {
        self.buffered.append_buffer(bits);
    }

    pub(super) fn extend_true(&mut self, count: usize) {
        self.buffered.append_n(count, true);
    }

    pub(super) fn start_group(&mut self) {
        let bits = self.buffered.finish();
        let (whole, rest) = (bits.len() / 8, bits.len() % 8);
        self.bytes.extend(
            bits.values()[..whole]
                .iter()
                .map(|byte| byte.reverse_bits()),
        );
        self.buffered.append_buffer(&bits.slice(8 * whole, rest));
        self.bytes.start_group();
        self.bytes.stream.positions.push(rest as u64);
    }

    pub(super) fn memory_size(&self) -> usize {
        self.bytes.memory_size() + self.buffered.capacity() / 8
    }

    pub(super) fn finish(mut self) -> EncodedStream {
        self.bytes.extend(
            self.buffered
                .as_slice()
                .iter()
                .map(|byte| byte.reverse_bits()),
        );
        self.bytes.finish()
    }
}
