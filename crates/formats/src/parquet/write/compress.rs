//! Compresses pages.

use std::cell::RefCell;
use std::io::Write;

use bytes::Bytes;
use parquet::basic::Compression as Codec;
use parquet::errors::{ParquetError, Result};

/// The size of the output buffer that a thread keeps between pages.
const MAX_RETAINED_BYTES: usize = 2 << 20;

pub(super) fn compress_page(codec: Codec, page: Vec<u8>) -> Result<Bytes> {
    thread_local! {
        /// Shared by all open files, each column of which would otherwise hold a megabyte.
        static ZSTD: RefCell<zstd::bulk::Compressor<'static>> = RefCell::default();
        static SNAPPY: RefCell<snap::raw::Encoder> = RefCell::new(snap::raw::Encoder::new());
        /// Has room for the worst case, so that a buffered page takes only its own size.
        static OUTPUT: RefCell<Vec<u8>> = RefCell::default();
    }
    let compress_to_output = |max_size: usize, compress: &dyn Fn(&mut [u8]) -> Result<usize>| {
        OUTPUT.with_borrow_mut(|output| {
            output.resize(output.len().max(max_size), 0);
            let stored = compress(output).map(|size| output[..size].to_vec());
            output.truncate(MAX_RETAINED_BYTES);
            output.shrink_to(MAX_RETAINED_BYTES);
            stored
        })
    };
    let mut stored = match codec {
        Codec::UNCOMPRESSED => page,
        Codec::SNAPPY => compress_to_output(snap::raw::max_compress_len(page.len()), &|output| {
            Ok(SNAPPY.with_borrow_mut(|snappy| snappy.compress(&page, output))?)
        })?,
        // Hadoop's framing. The `parquet` crate misreads a page of several frames.
        Codec::LZ4 => {
            let block = lz4_flex::block::compress(&page);
            let sizes = [page.len(), block.len()].map(|size| (size as u32).to_be_bytes());
            [sizes.as_flattened(), &block].concat()
        }
        Codec::LZ4_RAW => lz4_flex::block::compress(&page),
        Codec::ZSTD(level) => {
            compress_to_output(zstd::zstd_safe::compress_bound(page.len()), &|output| {
                ZSTD.with_borrow_mut(|zstd| {
                    zstd.set_compression_level(level.compression_level())?;
                    Ok(zstd.compress_to_buffer(&page, output)?)
                })
            })?
        }
        Codec::GZIP(_) => {
            let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
            gzip.write_all(&page)?;
            gzip.finish()?
        }
        other => return Err(ParquetError::NYI(other.to_string())),
    };
    stored.shrink_to_fit();
    Ok(stored.into())
}
