//! Decodes the elements of Snappy blocks: literals, and copies of earlier output.

use std::hint::select_unpredictable;
use std::ptr;

/// The longest copy, which is also more than any literal whose length is in its tag needs of the input.
const MAX_SHORT_LENGTH: usize = 64;

/// What a tag says about its element. The offset is `offset_base` plus the masked bytes after the tag.
#[derive(Clone, Copy)]
#[repr(align(8))]
struct Element {
    length: u8,
    offset_mask: u16,
    offset_base: u16,
}

/// A literal gets an offset that is valid for its length. An element that only
/// [`Decoder::decode_element`] handles gets an invalid one.
static ELEMENTS: [Element; 256] = {
    let mut elements = [Element {
        length: 1,
        offset_mask: 0,
        offset_base: 0,
    }; 256];
    let mut tag = 0;
    while tag < 256 {
        let upper = (tag >> 2) as u8;
        let (length, offset_mask, offset_base) = match tag & 3 {
            0 if upper < 60 => (upper + 1, 0, upper as u16 + 1),
            1 => ((upper & 7) + 4, 0xff, (upper as u16) >> 3 << 8),
            2 => (upper + 1, 0xffff, 0),
            _ => (1, 0, 0),
        };
        elements[tag] = Element {
            length,
            offset_mask,
            offset_base,
        };
        tag += 1;
    }
    elements
};

/// Each method returns `None` for an invalid element.
pub(super) struct Decoder<'a> {
    /// The elements that remain.
    pub(super) input: &'a [u8],
    pub(super) output: &'a mut Vec<u8>,
    /// The range of `output` that the elements may read and write.
    pub(super) start: usize,
    pub(super) end: usize,
    pub(super) max_offset: usize,
}

impl Decoder<'_> {
    /// Decodes until the input ends or the output has at least `min_length` bytes.
    pub(super) fn decode_until(&mut self, min_length: usize) -> Option<()> {
        while !self.input.is_empty() && self.output.len() < min_length {
            match self.count_short_elements(min_length) {
                0 => self.decode_element()?,
                _ => decode_short_elements([self], min_length)?,
            }
        }
        Some(())
    }

    /// Decodes the whole input of both. An element cannot be found before the previous one is read,
    /// so the processor has time for the elements of a second block in between.
    pub(super) fn decode_with(&mut self, other: &mut Self) -> Option<()> {
        while self.count_short_elements(usize::MAX) > 0
            && other.count_short_elements(usize::MAX) > 0
        {
            decode_short_elements([self, other], usize::MAX)?;
        }
        self.decode_until(usize::MAX)?;
        other.decode_until(usize::MAX)
    }

    /// Returns how many elements, if they are short, stay clear of the ends of the input and the
    /// output, and of the output length `max_length`.
    fn count_short_elements(&self, max_length: usize) -> usize {
        let end = self.end.min(self.output.capacity()).min(max_length);
        let size = self.input.len().min(end.saturating_sub(self.output.len()));
        size / MAX_SHORT_LENGTH - usize::from(size >= MAX_SHORT_LENGTH)
    }

    /// Decodes one element of any kind.
    fn decode_element(&mut self) -> Option<()> {
        let Self { input, output, .. } = self;
        let tag = usize::from(*input.split_off_first()?);
        let mut read_integer = |size| {
            let bytes = input.split_off(..size)?.iter().rev();
            Some(bytes.fold(0, |value, byte| value << 8 | usize::from(*byte)))
        };
        let (length, offset) = match (tag & 3, tag >> 2) {
            (0, upper @ ..60) => (upper + 1, None),
            (0, upper) => (read_integer(upper - 59)? + 1, None),
            (1, upper) => ((upper & 7) + 4, Some(upper >> 3 << 8 | read_integer(1)?)),
            (2, upper) => (upper + 1, Some(read_integer(2)?)),
            (_, upper) => (upper + 1, Some(read_integer(4)?)),
        };
        let target_end = Some(output.len() + length).filter(|it| *it <= self.end)?;
        let Some(offset) = offset else {
            output.extend_from_slice(input.split_off(..length)?);
            return Some(());
        };
        let source = output
            .len()
            .checked_sub(offset)
            .filter(|it| *it >= self.start && (1..=self.max_offset).contains(&offset))?;
        while output.len() < target_end {
            let count = (output.len() - source).min(target_end - output.len());
            output.extend_from_within(source..source + count);
        }
        Some(())
    }
}

/// Decodes an element of each decoder in turn, without a branch on its kind. It stops where
/// [`Decoder::count_short_elements`] says, or after an element that is not short.
#[inline(never)]
fn decode_short_elements<const COUNT: usize>(
    mut decoders: [&mut Decoder<'_>; COUNT],
    max_length: usize,
) -> Option<()> {
    let counts = decoders
        .iter()
        .map(|it| it.count_short_elements(max_length));
    let element_count = counts.min()?;
    let bases = decoders.each_mut().map(|it| it.output.as_mut_ptr());
    let starts: [_; COUNT] = std::array::from_fn(|it| bases[it].addr() + decoders[it].start);
    let mut targets: [_; COUNT] =
        std::array::from_fn(|it| bases[it].wrapping_add(decoders[it].output.len()));
    let mut sources = decoders.each_ref().map(|it| it.input.as_ptr());
    let mut tags = [0; COUNT];
    for (tag, decoder) in tags.iter_mut().zip(&decoders) {
        *tag = usize::from(*decoder.input.first()?);
    }
    let mut stopped_index = None;
    // SAFETY: an element advances its source and target by at most 64 bytes. So in each of the
    // `element_count` iterations, 128 bytes from a source are in its input, and 128 from a target are
    // in the capacity of its output. A copy starts between `start` and the target, so 64 bytes from
    // there are in that capacity too. Only the first `length` bytes of each move count as written,
    // and they come from the input or, as `length <= offset`, from written bytes.
    unsafe {
        'elements: for _ in 0..element_count {
            for index in 0..COUNT {
                let (tag, source, target) = (tags[index], sources[index], targets[index]);
                let (element, kind) = (&ELEMENTS[tag], tag & 3);
                let (length, is_literal) = (usize::from(element.length), kind == 0);
                let operand = u16::from_le(source.add(1).cast::<u16>().read_unaligned());
                let offset = usize::from(operand & element.offset_mask | element.offset_base);
                if length > offset || offset > target.addr() - starts[index] {
                    stopped_index = Some(index);
                    break 'elements;
                }
                let from = select_unpredictable(is_literal, source.add(1), target.sub(offset));
                ptr::copy(from, target, 16);
                if length > 16 {
                    ptr::copy(from.add(16), target.add(16), 48);
                }
                targets[index] = target.add(length);
                let next = (source.add(2 + (tag >> 2)), source.add(1 + kind));
                sources[index] = select_unpredictable(is_literal, next.0, next.1);
                tags[index] = usize::from(match COUNT {
                    // Both candidates are loaded, so that neither load waits for the choice.
                    1 => select_unpredictable(
                        is_literal,
                        next.0.read_volatile(),
                        next.1.read_volatile(),
                    ),
                    _ => *sources[index],
                });
            }
        }
        for (index, decoder) in decoders.iter_mut().enumerate() {
            let read_size = sources[index].addr() - decoder.input.as_ptr().addr();
            decoder.input = &decoder.input[read_size..];
            decoder
                .output
                .set_len(targets[index].addr() - bases[index].addr());
        }
    }
    stopped_index.map_or(Some(()), |index| decoders[index].decode_element())
}
