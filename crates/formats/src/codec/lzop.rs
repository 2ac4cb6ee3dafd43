//! The container of the `lzop` tool and of Hadoop's `LzopCodec`.
//!
//! A stream is a header, and then blocks of LZO1X with their sizes and checksums, up to a size of 0.

use std::io::{self, BufRead, Read};

use super::blocks::MAX_CHUNK_BYTES;
use super::lzo;

const MAGIC: [u8; 9] = *b"\x89LZO\0\r\n\x1a\n";
/// From this version on, the header has a minimum version, a level and a 64-bit time.
const EXTENDED_HEADER_VERSION: u16 = 0x0940;

const DATA_ADLER32: u32 = 0x1;
const STORED_ADLER32: u32 = 0x2;
const EXTRA_FIELD: u32 = 0x40;
const DATA_CRC32: u32 = 0x100;
const STORED_CRC32: u32 = 0x200;
const FILTER: u32 = 0x800;

/// Reads concatenated lzop streams.
pub(super) struct LzopReader<R> {
    source: R,
    /// The header's flags, or `None` between streams.
    flags: Option<u32>,
    stored: Vec<u8>,
    block: Vec<u8>,
    position: usize,
}

impl<R: BufRead> LzopReader<R> {
    pub(super) fn new(source: R) -> Self {
        Self {
            source,
            flags: None,
            stored: Vec::new(),
            block: Vec::new(),
            position: 0,
        }
    }

    fn read_array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.source.read_exact(&mut bytes).map(|()| bytes)
    }

    fn read_u32(&mut self) -> io::Result<u32> {
        self.read_array().map(u32::from_be_bytes)
    }

    /// Replaces `stored` with the next `length` bytes.
    fn read_stored(&mut self, length: usize) -> io::Result<()> {
        self.stored.clear();
        let mut stored = self.source.by_ref().take(length as u64);
        match stored.read_to_end(&mut self.stored)? == length {
            true => Ok(()),
            false => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }

    /// Returns the flags.
    fn read_header(&mut self) -> io::Result<u32> {
        if self.read_array()? != MAGIC {
            return Err(io::Error::other("the stream has no lzop header"));
        }
        let is_extended = u16::from_be_bytes(self.read_array()?) >= EXTENDED_HEADER_VERSION;
        // The library's version and the method; every method is a level of LZO1X.
        self.read_stored(if is_extended { 6 } else { 3 })?;
        let flags = self.read_u32()?;
        if flags & FILTER != 0 {
            return Err(io::Error::other("lzop filters are not supported"));
        }
        // The file's mode and time, and then its name and the header's checksum.
        self.read_stored(if is_extended { 12 } else { 8 })?;
        let [name_length] = self.read_array()?;
        self.read_stored(usize::from(name_length) + 4)?;
        if flags & EXTRA_FIELD != 0 {
            let length = self.read_u32()? as usize;
            self.read_stored(length.min(MAX_CHUNK_BYTES) + 4)?;
        }
        Ok(flags)
    }

    fn read_block(&mut self, flags: u32) -> io::Result<()> {
        let create_error = || io::Error::other("an lzop block has an incorrect size or checksum");
        self.block.clear();
        self.position = 0;
        let length = self.read_u32()? as usize;
        if length == 0 {
            self.flags = None;
            return Ok(());
        }
        let stored_length = self.read_u32()? as usize;
        if length > MAX_CHUNK_BYTES || stored_length > length {
            return Err(create_error());
        }
        let is_compressed = stored_length < length;
        let mut read_checksum = |flag: u32| (flags & flag != 0).then(|| self.read_u32());
        let adler32 = read_checksum(DATA_ADLER32).transpose()?;
        let crc32 = read_checksum(DATA_CRC32).transpose()?;
        if is_compressed {
            read_checksum(STORED_ADLER32).transpose()?;
            read_checksum(STORED_CRC32).transpose()?;
        }
        self.read_stored(stored_length)?;
        match is_compressed {
            true => {
                lzo::decompress(&self.stored, &mut self.block, length).ok_or_else(create_error)?
            }
            false => std::mem::swap(&mut self.block, &mut self.stored),
        }
        let block = self.block.as_slice();
        let is_intact = block.len() == length
            && adler32.is_none_or(|expected| expected == simd_adler32::adler32(&block))
            && crc32.is_none_or(|expected| expected == crc32fast::hash(block));
        is_intact.then_some(()).ok_or_else(create_error)
    }
}

impl<R: BufRead> Read for LzopReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.position == self.block.len() {
            match self.flags {
                Some(flags) => self.read_block(flags)?,
                None if self.source.fill_buf()?.is_empty() => return Ok(0),
                None => self.flags = Some(self.read_header()?),
            }
        }
        let length = (&self.block[self.position..]).read(buffer)?;
        self.position += length;
        Ok(length)
    }
}
