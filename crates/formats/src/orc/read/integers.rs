//! Decodes both versions of ORC's integer run-length encoding.

use std::ops::Range;

use datafusion_hive_model::Result;

use super::stream::{MAX_PREALLOCATED_VALUES, Stream, WINDOW_BYTES};
use crate::orc::create_corrupt_error;
use crate::orc::rle::{MAX_RUN, WIDTHS, unzigzag};

/// The buffer length for the longest run, since bits are unpacked eight values at a time.
const RUN_BUFFER_LENGTH: usize = MAX_RUN + 8;

/// The value count and the encoded byte length of a run.
type RunSize = (usize, usize);

pub(super) struct IntegerRleDecoder {
    stream: Stream,
    is_version_2: bool,
    is_signed: bool,
    /// Decoded values, of which `unread` have not been returned yet.
    decoded: Vec<i64>,
    unread: Range<usize>,
}

impl IntegerRleDecoder {
    pub(super) fn new(stream: Stream, version_2: bool, signed: bool) -> Self {
        Self {
            stream,
            is_version_2: version_2,
            is_signed: signed,
            decoded: Vec::new(),
            unread: 0..0,
        }
    }

    /// Passes `count` values to `take`, in chunks that fit in the L1 cache.
    #[inline]
    pub(super) fn for_each(
        &mut self,
        mut count: usize,
        mut take: impl FnMut(&[i64]),
    ) -> Result<()> {
        while count > 0 {
            if self.unread.is_empty() {
                self.decode(count.min(MAX_RUN))?;
            }
            let taken = count.min(self.unread.len());
            take(&self.decoded[self.unread.start..][..taken]);
            self.unread.start += taken;
            count -= taken;
        }
        Ok(())
    }

    /// Reads `count` values through `convert`, and also returns the bitwise OR of `excess` over
    /// them.
    #[inline]
    pub(super) fn read_checked<T>(
        &mut self,
        count: usize,
        convert: impl Fn(i64) -> T,
        excess: impl Fn(i64) -> i64,
    ) -> Result<(Vec<T>, i64)> {
        let (mut values, mut seen) = (Vec::with_capacity(count.min(MAX_PREALLOCATED_VALUES)), 0);
        self.for_each(count, |chunk| {
            seen |= chunk.iter().fold(0, |seen, &value| seen | excess(value));
            values.extend(chunk.iter().map(|&value| convert(value)));
        })?;
        Ok((values, seen))
    }

    pub(super) fn read(&mut self, count: usize) -> Result<Vec<i64>> {
        Ok(self.read_checked(count, |value| value, |_| 0)?.0)
    }

    pub(super) fn seek(&mut self, group: usize) -> Result<()> {
        let mark = self.stream.seek(group)?;
        self.unread = 0..0;
        self.for_each(mark.values as usize, |_| {})
    }

    /// Decodes at least one run, and more up to `goal` values.
    fn decode(&mut self, goal: usize) -> Result<()> {
        self.decoded
            .resize(self.decoded.len().max(goal + RUN_BUFFER_LENGTH), 0);
        let (bytes, mut used, mut filled) = (self.stream.fill_window()?, 0, 0);
        while filled < goal
            && let Some(input) = bytes[used..].first_chunk()
            && let Some(out) = self.decoded[filled..].first_chunk_mut()
        {
            let run = match self.is_version_2 {
                true => decode_run_v2(input, out, self.is_signed),
                false => Some(decode_run_v1(input, out, self.is_signed)),
            };
            let (count, length) =
                run.ok_or_else(|| create_corrupt_error("a run of integers is invalid"))?;
            filled += count;
            used += length;
        }
        self.unread = 0..filled;
        self.stream.advance(used)
    }
}

fn decode_run_v1(
    input: &[u8; WINDOW_BYTES],
    out: &mut [i64; RUN_BUFFER_LENGTH],
    signed: bool,
) -> RunSize {
    let header = usize::from(input[0]);
    if header < 128 {
        let mut position = 2;
        let first = read_varint(input, &mut position, signed);
        fill_progression(first, (input[1] as i8).into(), &mut out[..header + 3]);
        return (header + 3, position);
    }
    let mut position = 1;
    out[..256 - header].fill_with(|| read_varint(input, &mut position, signed));
    (256 - header, position)
}

#[inline]
fn decode_run_v2(
    input: &[u8; WINDOW_BYTES],
    out: &mut [i64; RUN_BUFFER_LENGTH],
    signed: bool,
) -> Option<RunSize> {
    let header = usize::from(input[0]);
    let code = header >> 1 & 31;
    let width = usize::from(WIDTHS[code]);
    let count = ((header & 1) << 8 | usize::from(input[1])) + 1;
    match header >> 6 {
        0 => {
            let length = (header >> 3) + 1;
            let value = (load_big_endian(input, 1) >> (64 - 8 * length)) as i64;
            out[..10].fill(if signed { unzigzag(value) } else { value });
            Some(((header & 7) + 3, 1 + length))
        }
        1 => {
            let length = unpack_bits(&input[2..], width, count, out);
            if signed {
                let values = &mut out[..count.next_multiple_of(8)];
                values
                    .iter_mut()
                    .for_each(|value| *value = unzigzag(*value));
            }
            Some((count, 2 + length))
        }
        2 => Some((count, decode_patched_base(input, width, count, out)?)),
        _ => {
            let mut position = 2;
            let first = read_varint(input, &mut position, signed);
            let step = read_varint(input, &mut position, true);
            if code == 0 {
                fill_progression(first, step, &mut out[..count]);
                return Some((count, position));
            }
            position += unpack_bits(
                &input[position..],
                width,
                count.checked_sub(2)?,
                &mut out[2..],
            );
            let mut value = first.wrapping_add(step);
            (out[0], out[1]) = (first, value);
            let direction = if step < 0 { -1 } else { 1 };
            for slot in &mut out[2..count] {
                value = value.wrapping_add(slot.wrapping_mul(direction));
                *slot = value;
            }
            Some((count, position))
        }
    }
}

/// Values above a base, with the high bits of a few outliers listed after them.
fn decode_patched_base(
    input: &[u8; WINDOW_BYTES],
    width: usize,
    count: usize,
    out: &mut [i64],
) -> Option<usize> {
    let base_length = usize::from(input[2] >> 5) + 1;
    let patch_width = WIDTHS[usize::from(input[2] & 31)];
    let gap_width = (input[3] >> 5) + 1;
    let patch_count = usize::from(input[3] & 31);
    // The base is a sign bit and a magnitude.
    let base = load_big_endian(input, 4);
    let magnitude = (base << 1 >> (65 - 8 * base_length)) as i64;
    let base = if base >> 63 == 1 {
        -magnitude
    } else {
        magnitude
    };

    let mut offset = 4 + base_length;
    offset += unpack_bits(&input[offset..], width, count, out);
    let entry_width = WIDTHS
        .into_iter()
        .find(|&width| width >= patch_width + gap_width)?;
    let mut patches = [0; 32];
    offset += unpack_bits(
        &input[offset..],
        entry_width.into(),
        patch_count,
        &mut patches,
    );

    let (values, mut position) = (&mut out[..count], 0usize);
    for &entry in &patches[..patch_count] {
        position = position.saturating_add((entry as u64 >> patch_width) as usize);
        let patch = entry & ((1 << patch_width) - 1);
        *values.get_mut(position)? |= patch.unbounded_shl(width as u32);
    }
    values
        .iter_mut()
        .for_each(|value| *value = value.wrapping_add(base));
    Some(offset)
}

fn fill_progression(first: i64, step: i64, out: &mut [i64]) {
    let mut value = first;
    for slot in out {
        *slot = value;
        value = value.wrapping_add(step);
    }
}

fn read_varint(input: &[u8; WINDOW_BYTES], position: &mut usize, signed: bool) -> i64 {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = input[*position];
        *position += 1;
        value |= i64::from(byte & 127) << shift;
        if byte < 128 {
            break;
        }
    }
    if signed { unzigzag(value) } else { value }
}

#[inline(always)]
fn load_big_endian(input: &[u8], position: usize) -> u64 {
    input[position..]
        .first_chunk()
        .map_or(0, |&bytes| u64::from_be_bytes(bytes))
}

/// Unpacks `count` values of `width` bits and returns the bytes they took. Up to seven more slots
/// of `out` are overwritten.
#[inline]
fn unpack_bits(input: &[u8], width: usize, count: usize, out: &mut [i64]) -> usize {
    #[inline(always)]
    fn unpack_groups(input: &[u8], width: usize, out: &mut [[i64; 8]]) {
        for (number, group) in out.iter_mut().enumerate() {
            let bytes = &input[number * width..][..width + 8];
            for (slot, value) in group.iter_mut().enumerate() {
                let bit = slot * width;
                *value = (load_big_endian(bytes, bit / 8) << (bit % 8) >> (64 - width)) as i64;
            }
        }
    }
    let (out, _) = out[..count.next_multiple_of(8)].as_chunks_mut();
    // Writers favour these widths, and each constant gets its own unrolled loop.
    match width {
        1 => unpack_groups(input, 1, out),
        2 => unpack_groups(input, 2, out),
        4 => unpack_groups(input, 4, out),
        8 => unpack_groups(input, 8, out),
        16 => unpack_groups(input, 16, out),
        24 => unpack_groups(input, 24, out),
        32 => unpack_groups(input, 32, out),
        _ => unpack_groups(input, width, out),
    }
    (count * width).div_ceil(8)
}

#[cfg(test)]
mod tests {
    use super::super::stream::FetchedStream;
    use super::*;
    use crate::orc::codec::Codec;
    use crate::orc::proto::CompressionKind;

    fn assert_decodes_to(version_2: bool, bytes: &'static [u8], expected: &[i64]) {
        let codec = Codec {
            kind: CompressionKind::None,
            block_size: 1,
        };
        let stored = FetchedStream {
            bytes: bytes.into(),
            ..FetchedStream::default()
        };
        let mut integers = IntegerRleDecoder::new(Stream::new(codec, stored), version_2, false);
        assert_eq!(integers.read(expected.len()).unwrap(), expected);
        assert!(integers.read(1).is_err());
    }

    #[test]
    fn the_examples_of_the_specification_decode() {
        assert_decodes_to(false, b"\x61\xff\x64", &Vec::from_iter((1..=100).rev()));
        assert_decodes_to(false, b"\xfb\x02\x03\x06\x07\x0b", &[2, 3, 6, 7, 11]);
        assert_decodes_to(true, b"\x0a\x27\x10", &[10_000; 5]);
        assert_decodes_to(
            true,
            b"\x5e\x03\x5c\xa1\xab\x1e\xde\xad\xbe\xef",
            &[23_713, 43_806, 57_005, 48_879],
        );
        assert_decodes_to(
            true,
            b"\xc6\x09\x02\x02\x22\x42\x42\x46",
            &[2, 3, 5, 7, 11, 13, 17, 19, 23, 29],
        );
        assert_decodes_to(
            true,
            b"\x8e\x09\x2b\x21\x07\xd0\x1e\x00\x14\x70\x28\x32\x3c\x46\x50\x5a\xfc\xe8",
            &[
                2030, 2000, 2020, 1_000_000, 2040, 2050, 2060, 2070, 2080, 2090,
            ],
        );
    }
}
