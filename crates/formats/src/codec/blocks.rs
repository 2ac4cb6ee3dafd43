//! Hadoop's framing of Snappy, LZ4 and LZO, which is none of those projects' own frame format.
//!
//! A block is its uncompressed size and then chunks, each prefixed with its compressed size, until
//! that size is reached (`BlockCompressorStream`).

use std::io::{self, BufRead, Read, Write};

use super::lzo;

/// Hadoop decompresses into 256 KiB by default, and a chunk must fit there.
const WRITE_BLOCK_BYTES: usize = 128 << 10;
pub(super) const MAX_CHUNK_BYTES: usize = 256 << 20;

#[derive(Clone, Copy)]
pub(super) enum BlockCodec {
    Snappy,
    Lz4,
    Lzo,
}

pub(super) struct BlockReader<R> {
    codec: BlockCodec,
    source: R,
    /// The uncompressed bytes of the current block that remain to be read.
    remaining_bytes: usize,
    compressed: Vec<u8>,
    chunk: Vec<u8>,
    unread: std::ops::Range<usize>,
}

impl<R: BufRead> BlockReader<R> {
    pub(super) fn new(codec: BlockCodec, source: R) -> Self {
        Self {
            codec,
            source,
            remaining_bytes: 0,
            compressed: Vec::new(),
            chunk: Vec::new(),
            unread: 0..0,
        }
    }

    fn read_size(&mut self) -> io::Result<usize> {
        let mut bytes = [0; 4];
        self.source.read_exact(&mut bytes)?;
        Ok(u32::from_be_bytes(bytes) as usize)
    }

    fn read_chunk(&mut self) -> io::Result<()> {
        let size = self.read_size()?;
        self.compressed.clear();
        let mut stored = self.source.by_ref().take(size.min(MAX_CHUNK_BYTES) as u64);
        if stored.read_to_end(&mut self.compressed)? < size {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        // None of the codecs expands by more than 255 times, which bounds what a bad size can allocate.
        let max_length = self
            .remaining_bytes
            .min(size.saturating_mul(255))
            .min(MAX_CHUNK_BYTES);
        if self.chunk.len() < max_length {
            self.chunk = vec![0; max_length];
        }
        let chunk = &mut self.chunk[..max_length];
        let length = match self.codec {
            BlockCodec::Snappy => snap::raw::Decoder::new().decompress(&self.compressed, chunk)?,
            BlockCodec::Lz4 => lz4_flex::block::decompress_into(&self.compressed, chunk)
                .map_err(io::Error::other)?,
            BlockCodec::Lzo => {
                self.chunk.clear();
                lzo::decompress(&self.compressed, &mut self.chunk, max_length)
                    .ok_or_else(|| io::Error::other("an LZO block is corrupt"))?;
                self.chunk.len()
            }
        };
        self.remaining_bytes -= length;
        self.unread = 0..length;
        Ok(())
    }
}

impl<R: BufRead> Read for BlockReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            if self.remaining_bytes > 0 {
                self.read_chunk()?;
            } else if self.source.fill_buf()?.is_empty() {
                return Ok(0);
            } else {
                self.remaining_bytes = self.read_size()?;
            }
        }
        let length = (&self.chunk[self.unread.clone()]).read(buffer)?;
        self.unread.start += length;
        Ok(length)
    }
}

pub(super) struct BlockWriter<W> {
    codec: BlockCodec,
    sink: W,
    block: Vec<u8>,
}

impl<W: Write> BlockWriter<W> {
    pub(super) fn new(codec: BlockCodec, sink: W) -> Self {
        let block = Vec::new();
        Self { codec, sink, block }
    }

    /// An empty stream is one block of size 0, as in Hadoop.
    pub(super) fn finish(mut self) -> io::Result<W> {
        self.write_block()?;
        Ok(self.sink)
    }

    fn write_block(&mut self) -> io::Result<()> {
        let size = |bytes: &[u8]| (bytes.len() as u32).to_be_bytes();
        self.sink.write_all(&size(&self.block))?;
        if !self.block.is_empty() {
            let stored = match self.codec {
                BlockCodec::Snappy => snap::raw::Encoder::new().compress_vec(&self.block)?,
                BlockCodec::Lz4 => lz4_flex::block::compress(&self.block),
                BlockCodec::Lzo => return Err(io::ErrorKind::Unsupported.into()),
            };
            self.sink.write_all(&size(&stored))?;
            self.sink.write_all(&stored)?;
            self.block.clear();
        }
        Ok(())
    }
}

impl<W: Write> Write for BlockWriter<W> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        if self.block.len() == WRITE_BLOCK_BYTES && !data.is_empty() {
            self.write_block()?;
        }
        let length = data.len().min(WRITE_BLOCK_BYTES - self.block.len());
        self.block.extend_from_slice(&data[..length]);
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}
