//! Hadoop's variable-length integers (`WritableUtils`), which are neither zigzag nor LEB128.
//!
//! A first byte from -112 up is the value. Lower ones give the sign and the count of big-endian
//! bytes that follow, which are inverted for a negative value.

/// The size of the integer that starts with `first`.
#[inline]
pub(crate) fn decode_size(first: u8) -> usize {
    match first as i8 {
        -112.. => 1,
        // -113 and -121 indicate one byte, -120 and -128 eight.
        _ => 2 + usize::from(!first & 7),
    }
}

/// The integer that `bytes` start with, and its size.
#[inline(always)]
pub(crate) fn peek(bytes: &[u8]) -> Option<(i64, usize)> {
    let (&first, rest) = bytes.split_first()?;
    let count = decode_size(first) - 1;
    if count == 0 {
        return Some((i64::from(first as i8), 1));
    }
    let magnitude = match rest.first_chunk() {
        Some(word) => u64::from_be_bytes(*word) >> (64 - 8 * count),
        None => (rest.get(..count)?.iter()).fold(0, |value, &byte| value << 8 | u64::from(byte)),
    };
    let inverted = -i64::from((first as i8) < -120);
    Some((magnitude as i64 ^ inverted, 1 + count))
}

#[inline(always)]
pub(crate) fn read(bytes: &mut &[u8]) -> Option<i64> {
    let (value, size) = peek(bytes)?;
    *bytes = &bytes[size..];
    Some(value)
}

/// A count or size, which Java holds in an `int`.
#[inline]
pub(crate) fn read_length(bytes: &mut &[u8]) -> Option<usize> {
    usize::try_from(i32::try_from(read(bytes)?).ok()?).ok()
}

/// Reads a length prefix and then that many bytes.
#[inline]
pub(crate) fn read_bytes<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = read_length(bytes)?;
    bytes.split_off(..length)
}

#[inline]
pub(crate) fn write(value: i64, out: &mut Vec<u8>) {
    if (-112..=127).contains(&value) {
        return out.push(value as u8);
    }
    let (magnitude, base) = if value < 0 {
        (!value, -120)
    } else {
        (value, -112)
    };
    let unused = magnitude.leading_zeros() as usize / 8;
    out.push((base - (8 - unused) as i32) as u8);
    out.extend_from_slice(&(magnitude << (8 * unused)).to_be_bytes());
    out.truncate(out.len() - unused);
}

/// Appends `bytes` with a length prefix.
pub(crate) fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    write(bytes.len() as i64, out);
    out.extend_from_slice(bytes);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn encoding_matches_hadoop() {
        let cases: [(i64, &[u8]); 7] = [
            (127, b"\x7f"),
            (-112, b"\x90"),
            (128, b"\x8f\x80"),
            (-113, b"\x87\x70"),
            (18_263, b"\x8e\x47\x57"),
            (i32::MIN.into(), b"\x84\x7f\xff\xff\xff"),
            (i64::MAX, b"\x88\x7f\xff\xff\xff\xff\xff\xff\xff"),
        ];
        for (value, bytes) in cases {
            let mut out = Vec::new();
            write(value, &mut out);
            assert_eq!(out, bytes);
            assert_eq!(peek(&out[..bytes.len() - 1]), None);
            assert_eq!(peek(&out), Some((value, bytes.len())));
            out.extend([0xAA; 8]);
            assert_eq!(peek(&out), Some((value, bytes.len())));
        }
    }
}
