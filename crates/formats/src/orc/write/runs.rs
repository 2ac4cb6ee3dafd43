//! Encodes runs of bytes, and of integers in version 2 of the encoding.
//!
//! Runs are kept long and their widths aligned, which decodes faster and compresses better than
//! breaking a run at every few equal values, as Java's writer does.

use crate::orc::rle::{MAX_RUN, WIDTHS, zigzag};

/// The minimum number of equal or evenly spaced values that get a separate run.
const MIN_REPEAT_LENGTH: usize = 32;
/// Java's reader takes a base of at most seven bytes and a sign.
const MAX_BASE: u64 = 1 << 55;

const DIRECT: u8 = 1;
const PATCHED_BASE: u8 = 2;
const DELTA: u8 = 3;

pub(super) fn encode_bytes(mut values: &[u8], out: &mut Vec<u8>) {
    while let [first, ..] = *values {
        let mut taken = values
            .iter()
            .take(130)
            .take_while(|&&value| value == first)
            .count();
        if taken >= 3 {
            out.extend([taken as u8 - 3, first]);
        } else {
            let repeat = values
                .windows(3)
                .take(128)
                .position(|w| w[0] == w[1] && w[1] == w[2]);
            taken = repeat.unwrap_or(values.len().min(128));
            out.push((taken as u8).wrapping_neg());
            out.extend_from_slice(&values[..taken]);
        }
        values = &values[taken..];
    }
}

pub(super) fn encode_integers<const SIGNED: bool>(mut values: &[i64], out: &mut Vec<u8>) {
    while !values.is_empty() {
        let taken = encode_run::<SIGNED>(&values[..values.len().min(MAX_RUN)], out);
        values = &values[taken..];
    }
}

/// Encodes a prefix of `values` and returns its length.
fn encode_run<const SIGNED: bool>(values: &[i64], out: &mut Vec<u8>) -> usize {
    let first = values[0];
    if let Some(step) = values.get(1).and_then(|second| second.checked_sub(first)) {
        let constant_steps = values
            .windows(2)
            .take_while(|pair| pair[1].checked_sub(pair[0]) == Some(step));
        let count = constant_steps.count() + 1;
        if count >= MIN_REPEAT_LENGTH || count >= 3 && count == values.len() {
            encode_progression::<SIGNED>(first, step, count, out);
            return count;
        }
    }
    let values = &values[..count_until_repeat(values)];
    let (min, max) = values.iter().fold((first, first), |(min, max), &value| {
        (min.min(value), max.max(value))
    });
    let direct_width = get_aligned_width(to_unsigned::<SIGNED>(min) | to_unsigned::<SIGNED>(max));
    let Some(range) = max.checked_sub(min).filter(|_| values.len() >= 8) else {
        return encode_direct::<SIGNED>(values, direct_width, out);
    };

    if values.is_sorted() || values.iter().rev().is_sorted() {
        let steps = values.windows(2).map(|pair| pair[1].abs_diff(pair[0]));
        // Width code 0 stands for equal steps here, so a width of one bit cannot be encoded.
        let step_width = get_aligned_width(steps.clone().fold(2, |bits, step| bits | step));
        if step_width < direct_width {
            // The first step gives the direction, so it may not be zero.
            let equal = values.iter().take_while(|&&value| value == first).count();
            if equal > 1 {
                return encode_direct::<SIGNED>(&values[..equal - 1], direct_width, out);
            }
            write_header(DELTA, step_width, values.len(), out);
            write_varint(to_unsigned::<SIGNED>(first).into(), out);
            write_varint(zigzag(values[1] - first).into(), out);
            pack_bits(steps.skip(1), step_width, out);
            return values.len();
        }
    }
    let range_width = get_aligned_width(range as u64);
    if range_width < direct_width && min.unsigned_abs() < MAX_BASE {
        encode_patched_base(values, min, range_width, out);
        return values.len();
    }
    encode_direct::<SIGNED>(values, direct_width, out)
}

/// How many values come before a long repeat. It is never zero.
fn count_until_repeat(values: &[i64]) -> usize {
    // A long repeat covers at least one of these chunks.
    let (chunks, _) = values.as_chunks::<{ MIN_REPEAT_LENGTH / 2 }>();
    for (number, chunk) in chunks.iter().enumerate() {
        if chunk.iter().all(|&value| value == chunk[0]) {
            let (before, after) = values.split_at(number * chunk.len());
            let is_same = |value: &&i64| **value == chunk[0];
            let earlier = before.iter().rev().take_while(is_same).count();
            if earlier + after.iter().take_while(is_same).count() >= MIN_REPEAT_LENGTH {
                return (before.len() - earlier).max(1);
            }
        }
    }
    values.len()
}

fn encode_progression<const SIGNED: bool>(first: i64, step: i64, count: usize, out: &mut Vec<u8>) {
    let first = to_unsigned::<SIGNED>(first);
    if step == 0 && count <= 10 {
        let length = get_aligned_width(first).div_ceil(8);
        out.push(((length - 1) << 3 | (count - 3)) as u8);
        out.extend_from_slice(&first.to_be_bytes()[8 - length..]);
    } else {
        write_header(DELTA, 1, count, out);
        write_varint(first.into(), out);
        write_varint(zigzag(step).into(), out);
    }
}

fn encode_direct<const SIGNED: bool>(values: &[i64], width: usize, out: &mut Vec<u8>) -> usize {
    write_header(DIRECT, width, values.len(), out);
    pack_bits(
        values.iter().map(|&value| to_unsigned::<SIGNED>(value)),
        width,
        out,
    );
    values.len()
}

/// A patched-base run in which nothing needs a patch. Java's reader requires at least one patch, so
/// the run ends with a patch of zero.
fn encode_patched_base(values: &[i64], base: i64, value_width: usize, out: &mut Vec<u8>) {
    let length = get_aligned_width(base.unsigned_abs() << 1).div_ceil(8);
    let signed_base = base.unsigned_abs() | u64::from(base < 0) << (8 * length - 1);
    write_header(PATCHED_BASE, value_width, values.len(), out);
    out.extend([(length as u8 - 1) << 5, 1]);
    out.extend_from_slice(&signed_base.to_be_bytes()[8 - length..]);
    pack_bits(
        values.iter().map(|&value| (value - base) as u64),
        value_width,
        out,
    );
    out.push(0);
}

fn to_unsigned<const SIGNED: bool>(value: i64) -> u64 {
    if SIGNED { zigzag(value) } else { value as u64 }
}

/// The narrowest of 1, 2, 4 or a multiple of 8 bits that holds `bits`.
fn get_aligned_width(bits: u64) -> usize {
    match 64 - bits.leading_zeros() as usize {
        width @ ..=8 => width.next_power_of_two(),
        width => width.next_multiple_of(8),
    }
}

fn write_header(encoding: u8, width: usize, count: usize, out: &mut Vec<u8>) {
    let code = WIDTHS.partition_point(|&known| usize::from(known) < width) as u8;
    out.extend([
        encoding << 6 | code << 1 | ((count - 1) >> 8) as u8,
        (count - 1) as u8,
    ]);
}

fn pack_bits(values: impl ExactSizeIterator<Item = u64>, width: usize, out: &mut Vec<u8>) {
    #[inline(always)]
    fn pack_whole_bytes(values: impl Iterator<Item = u64>, length: usize, packed: &mut [u8]) {
        for (slot, value) in packed.chunks_exact_mut(length).zip(values) {
            slot.copy_from_slice(&value.to_be_bytes()[8 - length..]);
        }
    }
    let start = out.len();
    out.resize(start + (values.len() * width).div_ceil(8), 0);
    let packed = &mut out[start..];
    // Each constant gets its own loop, without a call to copy each value.
    match width {
        ..8 => {
            for (value, bit) in values.zip((0..).step_by(width)) {
                packed[bit / 8] |= (value as u8) << (8 - width - bit % 8);
            }
        }
        8 => pack_whole_bytes(values, 1, packed),
        16 => pack_whole_bytes(values, 2, packed),
        24 => pack_whole_bytes(values, 3, packed),
        32 => pack_whole_bytes(values, 4, packed),
        64 => pack_whole_bytes(values, 8, packed),
        _ => pack_whole_bytes(values, width / 8, packed),
    }
}

#[inline]
pub(super) fn write_varint(mut value: u128, out: &mut Vec<u8>) {
    // Up to four bytes are spread out in one word, so that their number costs no branch.
    if value < 1 << 28 {
        let bits = value as u32;
        let bits = bits & 0x3fff | bits >> 14 << 16;
        let bits = bits & 0x007f_007f | (bits & 0x3f80_3f80) << 1;
        let unused = (bits | 1).leading_zeros() / 8;
        out.extend_from_slice(&(bits | 0x0080_8080 >> (8 * unused)).to_le_bytes());
        return out.truncate(out.len() - unused as usize);
    }
    while value >= 128 {
        out.push(value as u8 | 128);
        value >>= 7;
    }
    out.push(value as u8);
}
