//! ORC's compression: a series of chunks, each with a three-byte header that gives its length and
//! indicates whether it is stored uncompressed. The codecs are raw, without zlib's or Hadoop's
//! framing.

use std::cell::RefCell;
use std::io::{self, Cursor};

use bytes::Bytes;
use datafusion_hive_model::{Error, Result};
use flate2::{FlushCompress, Status};

use super::create_corrupt_error;
use super::proto::CompressionKind;
use crate::codec::{deflate, lzo, snappy};

pub(super) const CHUNK_HEADER_BYTES: usize = 3;
pub(super) const DEFAULT_BLOCK_SIZE: usize = 256 << 10;
/// The longest chunk that a header can describe.
pub(super) const MAX_BLOCK_SIZE: usize = (1 << 23) - 1;
/// The number of bytes of an uncompressed stream that are read at a time.
const UNCOMPRESSED_CHUNK_BYTES: usize = 32 << 10;
/// The maximum decompressed size of a footer or an index.
const MAX_METADATA_BYTES: usize = 256 << 20;
/// Below this size in bytes, a codec's overhead exceeds its savings.
const MIN_COMPRESSIBLE_BYTES: usize = 48;
const ZSTD_LEVEL: i32 = 1;
const ZLIB_LEVEL: u32 = 3;

// A codec's state is far larger than a small file, so it belongs to the thread, not to a stream.
thread_local! {
    static ZSTD_READER: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
    static ZSTD_WRITER: RefCell<zstd::bulk::Compressor<'static>> = RefCell::default();
    static ZLIB_WRITER: RefCell<flate2::Compress> =
        RefCell::new(flate2::Compress::new(flate2::Compression::new(ZLIB_LEVEL), false));
}

/// A file's codec, and the maximum uncompressed size of a chunk.
#[derive(Clone, Copy)]
pub(super) struct Codec {
    pub(super) kind: CompressionKind,
    pub(super) block_size: usize,
}

impl Codec {
    pub(super) fn is_chunked(self) -> bool {
        self.kind != CompressionKind::None
    }

    /// Appends the contents of the first chunk of `stored` to `out`, and returns the chunk's
    /// stored length, or `None` if there is no whole chunk.
    pub(super) fn read_chunk(self, stored: &[u8], out: &mut Vec<u8>) -> Result<Option<usize>> {
        if !self.is_chunked() {
            let bytes = &stored[..stored.len().min(UNCOMPRESSED_CHUNK_BYTES)];
            out.extend_from_slice(bytes);
            return Ok((!bytes.is_empty()).then_some(bytes.len()));
        }
        let Some((&[low, middle, high], rest)) = stored.split_first_chunk() else {
            return Ok(None);
        };
        let header = u32::from_le_bytes([low, middle, high, 0]) as usize;
        let Some(chunk) = rest.get(..header >> 1) else {
            return Ok(None);
        };
        if header & 1 == 1 {
            out.extend_from_slice(chunk);
        } else {
            self.decompress(chunk, out).map_err(|cause| {
                let codec = self.kind.as_str_name();
                create_corrupt_error(format!("a {codec} chunk cannot be decompressed"))
                    .with_source(cause)
            })?;
        }
        Ok(Some(CHUNK_HEADER_BYTES + chunk.len()))
    }

    /// Decodes a footer or an index.
    pub(super) fn read_message<M>(self, stored: &[u8], what: &str) -> Result<M>
    where
        M: prost::Message + Default,
    {
        let (mut plain, mut position) = (Vec::new(), 0);
        while position < stored.len() {
            position += self
                .read_chunk(&stored[position..], &mut plain)?
                .ok_or_else(|| create_corrupt_error(format!("the {what} ends inside a chunk")))?;
            if plain.len() > MAX_METADATA_BYTES {
                return Err(Error::invalid(format!(
                    "the ORC {what} is larger than the limit of {} MiB",
                    MAX_METADATA_BYTES >> 20
                )));
            }
        }
        plain.shrink_to_fit();
        M::decode(Bytes::from(plain)).map_err(|cause| {
            create_corrupt_error(format!("the {what} cannot be parsed")).with_source(cause)
        })
    }

    /// Appends `plain` to `out` as whole chunks.
    pub(super) fn write_chunks(self, plain: &[u8], out: &mut Vec<u8>) {
        if !self.is_chunked() {
            return out.extend_from_slice(plain);
        }
        for block in plain.chunks(self.block_size) {
            let packed = self
                .compress(block)
                .filter(|packed| packed.len() < block.len());
            let chunk = packed.as_deref().unwrap_or(block);
            let header = chunk.len() << 1 | usize::from(packed.is_none());
            out.extend_from_slice(&header.to_le_bytes()[..CHUNK_HEADER_BYTES]);
            out.extend_from_slice(chunk);
        }
    }

    /// Encodes a footer or an index.
    pub(super) fn write_message(self, message: &impl prost::Message) -> Vec<u8> {
        let mut stored = Vec::new();
        self.write_chunks(&message.encode_to_vec(), &mut stored);
        stored
    }

    fn decompress(self, chunk: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        let start = out.len();
        match self.kind {
            CompressionKind::None => out.extend_from_slice(chunk),
            CompressionKind::Zstd => {
                out.reserve(self.block_size);
                let mut end = Cursor::new(out);
                end.set_position(start as u64);
                ZSTD_READER.with_borrow_mut(|zstd| zstd.decompress_to_buffer(chunk, &mut end))?;
            }
            CompressionKind::Zlib => {
                deflate::decompress_raw(chunk, out, self.block_size).map_err(io::Error::other)?
            }
            CompressionKind::Snappy => {
                snappy::decompress(chunk, out, self.block_size).ok_or_else(|| {
                    io::Error::other("a Snappy chunk is corrupt or exceeds the block size")
                })?;
            }
            CompressionKind::Lz4 => {
                // LZ4 expands at most 255 times.
                out.resize(start + self.block_size.min(chunk.len() * 255), 0);
                let length = lz4_flex::block::decompress_into(chunk, &mut out[start..])
                    .map_err(io::Error::other)?;
                out.truncate(start + length);
            }
            CompressionKind::Lzo => {
                lzo::decompress(chunk, out, self.block_size).ok_or_else(|| {
                    io::Error::other("an LZO match length or distance is out of range")
                })?
            }
        }
        Ok(())
    }

    /// With `None`, the block is stored uncompressed, which every reader accepts.
    fn compress(self, block: &[u8]) -> Option<Vec<u8>> {
        match self.kind {
            _ if block.len() < MIN_COMPRESSIBLE_BYTES => None,
            CompressionKind::None | CompressionKind::Lzo => None,
            CompressionKind::Zstd => ZSTD_WRITER.with_borrow_mut(|zstd| {
                zstd.set_compression_level(ZSTD_LEVEL).ok()?;
                zstd.compress(block).ok()
            }),
            CompressionKind::Zlib => ZLIB_WRITER.with_borrow_mut(|zlib| {
                zlib.reset();
                let mut packed = Vec::with_capacity(block.len() + block.len() / 8 + 64);
                let status = zlib.compress_vec(block, &mut packed, FlushCompress::Finish);
                (status.ok()? == Status::StreamEnd).then_some(packed)
            }),
            CompressionKind::Snappy => snap::raw::Encoder::new().compress_vec(block).ok(),
            CompressionKind::Lz4 => Some(lz4_flex::block::compress(block)),
        }
    }
}
