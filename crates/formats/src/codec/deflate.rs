//! Decompresses a whole block with libdeflate, which takes 60% of the time of a streaming decoder.

use std::cell::RefCell;

use libdeflater::{DecompressionError, Decompressor};

/// DEFLATE cannot compress by more than this factor.
const MAX_RATIO: usize = 1032;

thread_local! {
    static DECOMPRESSOR: RefCell<Decompressor> = RefCell::default();
}

type Decompress = fn(&mut Decompressor, &[u8], &mut [u8]) -> Result<usize, DecompressionError>;

fn append_output(
    decompress: Decompress,
    stored: &[u8],
    output: &mut Vec<u8>,
    max_size: usize,
) -> Result<(), DecompressionError> {
    let start = output.len();
    output.resize(
        start + max_size.min(stored.len().saturating_mul(MAX_RATIO)),
        0,
    );
    let size = DECOMPRESSOR.with_borrow_mut(|it| decompress(it, stored, &mut output[start..]));
    output.truncate(start + size.as_ref().unwrap_or(&0));
    size.map(drop)
}

/// Appends the at most `max_size` bytes of the raw DEFLATE stream `stored` to `output`.
pub(crate) fn decompress_raw(
    stored: &[u8],
    output: &mut Vec<u8>,
    max_size: usize,
) -> Result<(), DecompressionError> {
    append_output(Decompressor::deflate_decompress, stored, output, max_size)
}

/// Appends the contents of `stored` to `output` if it is one valid gzip member of at most `max_size`
/// bytes, and returns whether it has.
pub(super) fn decompress_gzip_member(stored: &[u8], output: &mut Vec<u8>, max_size: usize) -> bool {
    let Some(trailer) = stored.last_chunk() else {
        return false;
    };
    let (start, size) = (output.len(), u32::from_le_bytes(*trailer) as usize);
    // A member ends in its size. So the first is the last if it has a size that only the end states.
    let is_whole = (1..=max_size).contains(&size)
        && memchr::memmem::find(stored, trailer) == Some(stored.len() - trailer.len())
        && append_output(Decompressor::gzip_decompress, stored, output, size).is_ok()
        && output.len() == start + size;
    if !is_whole {
        output.truncate(start);
    }
    is_whole
}
