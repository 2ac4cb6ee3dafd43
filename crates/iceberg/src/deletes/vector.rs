//! The `deletion-vector-v1` blob: a length, the magic, a 64-bit Roaring bitmap and a checksum.

use datafusion_hive_model::Result;
use roaring::RoaringTreemap;

use crate::error::to_corrupt_error;

const VECTOR_MAGIC: [u8; 4] = [0xD1, 0xD3, 0x39, 0x64];

pub(super) fn encode_vector(positions: &RoaringTreemap) -> Result<Vec<u8>> {
    let mut body = VECTOR_MAGIC.to_vec();
    positions
        .serialize_into(&mut body)
        .map_err(to_corrupt_error)?;
    let length = u32::try_from(body.len()).map_err(to_corrupt_error)?;
    Ok([
        &length.to_be_bytes()[..],
        &body,
        &crc32fast::hash(&body).to_be_bytes(),
    ]
    .concat())
}

pub(super) fn decode_vector(blob: &[u8]) -> Result<RoaringTreemap> {
    let bitmap = || {
        let (length, rest) = blob.split_first_chunk()?;
        let (body, checksum) = rest.split_last_chunk()?;
        let intact = u32::from_be_bytes(*length) as usize == body.len()
            && u32::from_be_bytes(*checksum) == crc32fast::hash(body);
        body.strip_prefix(&VECTOR_MAGIC).filter(|_| intact)
    };
    let bitmap = bitmap()
        .ok_or_else(|| to_corrupt_error("the vector's length, magic or checksum is wrong"))?;
    RoaringTreemap::deserialize_from(bitmap).map_err(to_corrupt_error)
}
