//! Chooses how to decompress a whole file.

use std::cell::LazyCell;
use std::io::{self, BufReader, Cursor, Read};
use std::sync::Arc;

use bytes::Bytes;
use datafusion_hive_model::Result;
use flate2::bufread::MultiGzDecoder;

use super::Codec;
use super::deflate::decompress_gzip_member;
use crate::Input;
use crate::stream::InputStream;

/// A larger gzip file is streamed, which libdeflate cannot do.
const MAX_SMALL_FILE_SIZE: u64 = 8 << 20;
/// A small gzip file of at most this many decompressed bytes is decompressed in one call.
const MAX_BUFFERED_SIZE: usize = 32 << 20;
const READ_BUFFER_SIZE: u64 = 128 << 10;

/// Returns the decompressed bytes of `input`.
pub(crate) fn open_compressed_file(
    input: Arc<dyn Input>,
    codec: Codec,
) -> Result<Box<dyn Read + Send>> {
    let size = input.size();
    if codec == Codec::Gzip && size <= MAX_SMALL_FILE_SIZE {
        let whole_file = 0..size;
        let stored = input.read_ranges(&[whole_file])?.pop().unwrap_or_default();
        let reader = LazyCell::new(move || open_gzip_bytes(stored));
        return Ok(Box::new(LazyReader(reader)));
    }
    let stream = InputStream { input, position: 0 };
    let buffer_size = size.min(READ_BUFFER_SIZE) as usize;
    codec.create_reader(BufReader::with_capacity(buffer_size, stream))
}

fn open_gzip_bytes(stored: Bytes) -> Box<dyn Read + Send> {
    let mut contents = Vec::new();
    match decompress_gzip_member(&stored, &mut contents, MAX_BUFFERED_SIZE) {
        true => Box::new(Cursor::new(contents)),
        false => Box::new(MultiGzDecoder::new(Cursor::new(stored))),
    }
}

/// Is created by its first read, since a scan opens many remote files before it reads them.
struct LazyReader<F>(LazyCell<Box<dyn Read + Send>, F>);

impl<F: FnOnce() -> Box<dyn Read + Send>> Read for LazyReader<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        LazyCell::force_mut(&mut self.0).read(buffer)
    }
}
