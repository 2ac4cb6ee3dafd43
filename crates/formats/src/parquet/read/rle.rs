//! Decodes the hybrid of run-length encoding and bit packing that levels and dictionary keys have.

use arrow_buffer::BooleanBuffer;
use bytes::Bytes;

const GROUP_SIZE: usize = 8;
/// A group of the largest width, and a word that starts in its last byte.
const WINDOW_SIZE: usize = 40;
const LOADED_BIT_COUNT: usize = 56;
/// A repeated value is written in blocks of this many, so that a short run needs no loop.
const FILL_SIZE: usize = 16;

type Unpacker = fn(&[u8], &mut [u32]) -> usize;

/// Each method returns `None` if the data ends early.
pub(super) struct RleDecoder {
    data: Bytes,
    bit_width: usize,
    /// The offset of the next run's header.
    offset: usize,
    run: Run,
    remaining: usize,
}

#[derive(Clone, Copy)]
enum Run {
    Repeated(u32),
    /// The offset of the next value, in bits.
    Packed(usize),
}

impl RleDecoder {
    pub(super) fn new(data: Bytes, bit_width: usize) -> Option<Self> {
        (bit_width <= 32).then_some(Self {
            data,
            bit_width,
            offset: 0,
            run: Run::Repeated(0),
            remaining: 0,
        })
    }

    /// Returns at least [`LOADED_BIT_COUNT`] bits from `bit_offset`, which are 0 beyond the data.
    #[inline(always)]
    fn load_bits(&self, bit_offset: usize) -> u64 {
        let bytes = &self.data[bit_offset / 8..];
        let word = match bytes.first_chunk() {
            Some(word) => u64::from_le_bytes(*word),
            None => bytes
                .iter()
                .rfold(0, |word, byte| word << 8 | u64::from(*byte)),
        };
        word >> (bit_offset % 8)
    }

    #[inline(always)]
    fn read_header(&mut self) -> Option<usize> {
        let (mut header, mut shift) = (0, 0);
        while shift < u32::BITS {
            let byte = *self.data.get(self.offset)?;
            self.offset += 1;
            header |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(header);
            }
            shift += 7;
        }
        None
    }

    /// Starts the next run if the current one has ended.
    #[inline(always)]
    fn load_run(&mut self) -> Option<()> {
        while self.remaining == 0 {
            let header = self.read_header()?;
            let (count, start) = (header >> 1, self.offset);
            if header & 1 == 0 {
                self.offset += self.bit_width.div_ceil(8);
                self.data.get(start..self.offset)?;
                let mask = (1 << self.bit_width.next_multiple_of(8)) - 1;
                (self.run, self.remaining) = (
                    Run::Repeated((self.load_bits(start * 8) & mask) as u32),
                    count,
                );
            } else {
                self.offset += count * self.bit_width;
                (self.run, self.remaining) = (Run::Packed(start * 8), count * GROUP_SIZE);
                // Some writers leave out the padding of the last run.
                if self.offset > self.data.len() {
                    self.remaining = (self.data.len() - start) * 8 / self.bit_width;
                }
            }
        }
        Some(())
    }

    /// Consumes up to `max_count` values of one run, and returns that run and their number.
    #[inline(always)]
    fn take_run(&mut self, max_count: usize) -> Option<(Run, usize)> {
        self.load_run()?;
        let (run, count) = (self.run, max_count.min(self.remaining));
        self.remaining -= count;
        if let Run::Packed(bit_offset) = &mut self.run {
            *bit_offset += count * self.bit_width;
        }
        Some((run, count))
    }

    pub(super) fn skip(&mut self, mut count: usize) -> Option<()> {
        while count > 0 {
            count -= self.take_run(count)?.1;
        }
        Some(())
    }

    /// Consumes `count` values, and returns which of them equal `expected`.
    pub(super) fn read_matches(&mut self, expected: u32, count: usize) -> Option<BooleanBuffer> {
        let (mut matches, mut row) = (vec![u64::MAX; count / 64 + 2], 0);
        while row < count {
            let (run, length) = self.take_run(count - row)?;
            let mut done = match run {
                Run::Repeated(value) if value == expected => length,
                _ => 0,
            };
            while done < length {
                let step = (length - done).min(LOADED_BIT_COUNT);
                let mismatches = match run {
                    Run::Repeated(_) => u64::MAX,
                    Run::Packed(start) if self.bit_width == 1 && expected == 1 => {
                        !self.load_bits(start + done)
                    }
                    Run::Packed(start) => (done..done + step).rfold(0, |bits, index| {
                        bits << 1
                            | u64::from(
                                self.unpack_value(start + index * self.bit_width) != expected,
                            )
                    }),
                };
                let cleared = u128::from(mismatches & ((1 << step) - 1)) << ((row + done) % 64);
                matches[(row + done) / 64] &= !(cleared as u64).to_le();
                matches[(row + done) / 64 + 1] &= !((cleared >> 64) as u64).to_le();
                done += step;
            }
            row += length;
        }
        Some(BooleanBuffer::new(matches.into(), 0, count))
    }

    /// Consumes `count` values, and returns those at the ascending `indexes`.
    pub(super) fn gather(&mut self, count: usize, indexes: &[usize]) -> Option<Vec<u32>> {
        let (mut values, mut next_index) = (Vec::with_capacity(indexes.len()), 0);
        for &index in indexes {
            self.skip(index - next_index)?;
            values.push(match self.take_run(1)?.0 {
                Run::Repeated(value) => value,
                Run::Packed(bit_offset) => self.unpack_value(bit_offset),
            });
            next_index = index + 1;
        }
        self.skip(count - next_index).map(|()| values)
    }

    pub(super) fn read(&mut self, count: usize) -> Option<Vec<u32>> {
        let (mut values, mut filled) = (vec![0; count + FILL_SIZE], 0);
        while filled < count {
            let (run, length) = self.take_run(count - filled)?;
            match run {
                Run::Repeated(value) => {
                    let blocks = values[filled..].as_chunks_mut().0;
                    blocks[..length.div_ceil(FILL_SIZE)].fill([value; FILL_SIZE]);
                }
                Run::Packed(start) => self.unpack(start, &mut values[filled..filled + length]),
            }
            filled += length;
        }
        values.truncate(count);
        Some(values)
    }

    #[inline(always)]
    fn unpack_value(&self, bit_offset: usize) -> u32 {
        (self.load_bits(bit_offset) & ((1 << self.bit_width) - 1)) as u32
    }

    fn unpack(&self, mut bit_offset: usize, mut output: &mut [u32]) {
        macro_rules! list_unpackers {
            ($($width:literal)*) => { [$(unpack_groups::<$width>),*] };
        }
        const UNPACKERS: [Unpacker; 33] = list_unpackers!(
            0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32
        );
        while !output.is_empty() {
            let bytes = &self.data[bit_offset / 8..];
            let mut count = match bit_offset % 8 {
                0 => UNPACKERS[self.bit_width](bytes, output),
                _ => 0,
            };
            if count == 0 {
                output[0] = self.unpack_value(bit_offset);
                count = 1;
            }
            bit_offset += count * self.bit_width;
            output = &mut output[count..];
        }
    }
}

/// Unpacks whole groups for as long as `bytes` has a whole window. Returns the number of values.
fn unpack_groups<const WIDTH: usize>(bytes: &[u8], output: &mut [u32]) -> usize {
    let groups = output.as_chunks_mut::<GROUP_SIZE>().0;
    for (index, group) in groups.iter_mut().enumerate() {
        let Some(window) = bytes
            .get(index * WIDTH..)
            .and_then(<[u8]>::first_chunk::<WINDOW_SIZE>)
        else {
            return index * GROUP_SIZE;
        };
        for (position, value) in group.iter_mut().enumerate() {
            let (offset, shift) = (position * WIDTH / 8, position * WIDTH % 8);
            let word = window[offset..]
                .first_chunk()
                .map_or(0, |word| u64::from_le_bytes(*word));
            *value = (word >> shift & ((1 << WIDTH) - 1)) as u32;
        }
    }
    groups.len() * GROUP_SIZE
}
