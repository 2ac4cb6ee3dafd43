//! Decompresses Snappy blocks.
//!
//! The `snap` crate branches on the kind of each element, which the processor mispredicts in most
//! text, and needs an output that is filled with zeros first. This has no such branch, and decodes
//! two blocks, or the halves of a large one, at once.

mod decoder;
#[cfg(test)]
mod tests;

use self::decoder::Decoder;

/// An element gives at most 64 bytes for 3.
const MAX_RATIO: usize = 22;
/// The usual compressors encode fragments of this size, and no copy leaves its fragment.
const FRAGMENT_SIZE: usize = 1 << 16;
/// A smaller block gains nothing from being decoded in halves, as up to two fragments are decoded twice.
const MIN_SPLIT_SIZE: usize = 6 * FRAGMENT_SIZE;
/// A block that is this many times larger than its partner is better decoded in halves.
const MAX_PAIR_IMBALANCE: usize = 3;
/// Parsing from an arbitrary byte nearly always meets the real elements within this many bytes.
const SYNCHRONIZATION_SIZE: usize = 1024;

/// Appends the bytes of the block `input`, if it is valid and has at most `max_size`.
pub(crate) fn decompress(input: &[u8], output: &mut Vec<u8>, max_size: usize) -> Option<()> {
    let mut decoder = create_decoder(input, output, max_size)?;
    let elements = decoder.input;
    if decoder.end - decoder.start >= MIN_SPLIT_SIZE && decode_halves(&mut decoder).is_none() {
        decoder.input = elements;
        decoder.output.truncate(decoder.start);
    }
    decoder.decode_until(usize::MAX)?;
    (decoder.output.len() == decoder.end).then_some(())
}

/// Does what [`decompress`] does for each of two blocks, in less time.
pub(crate) fn decompress_pair(
    inputs: [&[u8]; 2],
    [first_output, second_output]: &mut [Vec<u8>; 2],
    max_size: usize,
) -> Option<()> {
    if inputs[0].len().max(inputs[1].len()) / MAX_PAIR_IMBALANCE
        > inputs[0].len().min(inputs[1].len())
    {
        decompress(inputs[0], first_output, max_size)?;
        return decompress(inputs[1], second_output, max_size);
    }
    let mut first = create_decoder(inputs[0], first_output, max_size)?;
    let mut second = create_decoder(inputs[1], second_output, max_size)?;
    first.decode_with(&mut second)?;
    (first.output.len() == first.end && second.output.len() == second.end).then_some(())
}

fn create_decoder<'a>(
    input: &'a [u8],
    output: &'a mut Vec<u8>,
    max_size: usize,
) -> Option<Decoder<'a>> {
    let size = snap::raw::decompress_len(input).ok()?;
    let input = &input[input.iter().position(|byte| *byte < 0x80)? + 1..];
    if size > max_size || size / MAX_RATIO > input.len() {
        return None;
    }
    output.reserve(size);
    Some(Decoder {
        start: output.len(),
        end: output.len() + size,
        max_offset: usize::MAX,
        input,
        output,
    })
}

/// Decodes the second half of a block together with the first, as if zeros preceded it. Its output
/// is right from the next fragment on, which a comparison with the real output proves.
///
/// Returns `None` if the guessed start of that half, or the block, is invalid. Otherwise `decoder`
/// is left at the start of an element, with the right output before it.
fn decode_halves(decoder: &mut Decoder<'_>) -> Option<()> {
    let size = decoder.end - decoder.start;
    let (first_half, second_half) = decoder
        .input
        .split_at_checked(guess_middle_element(decoder.input)?)?;
    let mut guessed = Vec::with_capacity(2 * FRAGMENT_SIZE + size / 2 + size / 16);
    guessed.resize(FRAGMENT_SIZE, 0);
    let mut first = Decoder {
        input: first_half,
        output: decoder.output,
        ..*decoder
    };
    first.decode_with(&mut Decoder {
        input: second_half,
        output: &mut guessed,
        start: 0,
        end: FRAGMENT_SIZE + size,
        max_offset: FRAGMENT_SIZE,
    })?;
    let middle = decoder.output.len();
    let next_fragment = decoder.start + (middle - decoder.start).next_multiple_of(FRAGMENT_SIZE);
    decoder.input = second_half;
    decoder.decode_until(next_fragment + FRAGMENT_SIZE)?;
    let (repeated, rest) = guessed[FRAGMENT_SIZE..].split_at(decoder.output.len() - middle);
    // No copy in `rest` reaches further back than these bytes.
    let window = repeated.last_chunk::<FRAGMENT_SIZE>();
    if window.is_some_and(|window| decoder.output.ends_with(window)) {
        decoder.output.extend_from_slice(rest);
        decoder.input = &[];
    }
    Some(())
}

/// Returns the likely offset of an element near the middle of `input`.
fn guess_middle_element(input: &[u8]) -> Option<usize> {
    let mut offset = (input.len() / 2).checked_sub(SYNCHRONIZATION_SIZE)?;
    while offset < input.len() / 2 {
        let tag = usize::from(input[offset]);
        offset += match (tag & 3, tag >> 2) {
            (0, upper @ ..60) => upper + 2,
            (0, 60) => usize::from(input[offset + 1]) + 3,
            (0, _) => 1,
            (kind, _) => kind + 1,
        };
    }
    Some(offset)
}
