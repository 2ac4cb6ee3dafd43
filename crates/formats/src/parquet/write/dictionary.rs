//! The dictionary of a column chunk, and the hybrid encoding of its indices and of levels.

use std::hash::BuildHasher;

use hashbrown::DefaultHashBuilder;

use super::plain::{PlainType, iter_strings};

const MAX_BYTES: usize = 1 << 20;
const MAX_ENTRIES: usize = 1 << 16;
const EMPTY_SLOT: u32 = u32::MAX;
/// The table is this sparse so that a lookup rarely has to probe a second slot.
const MIN_SLOTS_PER_ENTRY: usize = 4;
const MIN_SLOT_COUNT: usize = 256;
/// If nearly all of the first `SAMPLE_SIZE` values are distinct, dictionary encoding is abandoned,
/// because the dictionary would fill up before it saved space.
const SAMPLE_SIZE: usize = 2048;

/// The longest value in the PLAIN encoding that its 64-bit key identifies uniquely.
const MAX_INLINE_KEY_BYTES: usize = 8;

#[derive(Default)]
pub(super) struct Dictionary {
    /// The entries in the PLAIN encoding, and where each ends.
    pub(super) plain: Vec<u8>,
    ends: Vec<u32>,
    /// For each entry its bytes if they fit in a word, else their hash.
    keys: Vec<u64>,
    /// A hash table with open addressing, of indexes into `keys`.
    slots: Vec<u32>,
    hasher: DefaultHashBuilder,
}

impl Dictionary {
    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    pub(super) fn memory_size(&self) -> usize {
        self.plain.capacity()
            + (self.ends.capacity() + self.slots.capacity()) * 4
            + self.keys.capacity() * 8
    }

    /// The dictionary index of each value in `page`. After `None`, no more may be added.
    pub(super) fn encode_page(
        &mut self,
        kind: PlainType,
        page: &[u8],
        count: usize,
    ) -> Option<Vec<u32>> {
        let (entries, bytes) = (self.len(), self.plain.len());
        let numbers = match kind {
            PlainType::Int32 => {
                let values = page.as_chunks().0.iter();
                self.assign_indices(
                    count,
                    values.map(|it| (u32::from_le_bytes(*it).into(), &it[..])),
                )
            }
            PlainType::Int64 | PlainType::Double => {
                let values = page.as_chunks().0.iter();
                self.assign_indices(count, values.map(|it| (u64::from_le_bytes(*it), &it[..])))
            }
            PlainType::Text => {
                let hasher = self.hasher.clone();
                self.assign_indices(
                    count,
                    iter_strings(page).map(|text| (compute_key(text, &hasher), text)),
                )
            }
        };
        if numbers.is_none() {
            self.ends.truncate(entries);
            self.plain.truncate(bytes);
            (self.keys, self.slots) = Default::default();
        }
        numbers
    }

    #[inline(never)]
    fn assign_indices<'a>(
        &mut self,
        count: usize,
        values: impl Iterator<Item = (u64, &'a [u8])>,
    ) -> Option<Vec<u32>> {
        let (mut numbers, is_first) = (vec![0; count], self.ends.is_empty());
        self.reserve_slot();
        for (row, (number, (key, value))) in numbers.iter_mut().zip(values).enumerate() {
            let position = self.find_slot(key);
            *number = match self.slots[position] {
                EMPTY_SLOT
                    if is_first
                        && self.len() == SAMPLE_SIZE
                        && row < SAMPLE_SIZE + SAMPLE_SIZE / 32 =>
                {
                    return None;
                }
                EMPTY_SLOT => self.insert(position, key, value)?,
                // Hash collisions are so rare that the writer simply falls back to PLAIN.
                found
                    if value.len() > MAX_INLINE_KEY_BYTES
                        && get_entry(&self.plain, &self.ends, found as usize) != value =>
                {
                    return None;
                }
                found => found,
            };
        }
        Some(numbers)
    }

    /// Returns the position of the slot of `key`, which is empty if it has no entry.
    #[inline(always)]
    fn find_slot(&self, key: u64) -> usize {
        let mask = self.slots.len() - 1;
        let mut position = self.hasher.hash_one(key) as usize & mask;
        while self
            .keys
            .get(self.slots[position] as usize)
            .is_some_and(|known| *known != key)
        {
            position = (position + 1) & mask;
        }
        position
    }

    #[inline(never)]
    fn insert(&mut self, position: usize, key: u64, value: &[u8]) -> Option<u32> {
        if self.len() == MAX_ENTRIES || self.plain.len() + value.len() > MAX_BYTES {
            return None;
        }
        let number = self.len() as u32;
        self.slots[position] = number;
        self.keys.push(key);
        self.plain.extend_from_slice(value);
        self.ends.push(self.plain.len() as u32);
        self.reserve_slot();
        Some(number)
    }

    /// Grows the table in few steps, which avoids most of the rehashing.
    fn reserve_slot(&mut self) {
        if self.slots.len() < (self.len() * MIN_SLOTS_PER_ENTRY).max(MIN_SLOT_COUNT) {
            self.slots = vec![EMPTY_SLOT; (4 * self.slots.len()).max(MIN_SLOT_COUNT)];
            for (number, &key) in self.keys.iter().enumerate() {
                let position = self.find_slot(key);
                self.slots[position] = number as u32;
            }
        }
    }

    /// The entries among `numbers`, each once, in the PLAIN encoding.
    pub(super) fn get_distinct_entries(&self, numbers: &[u32]) -> Vec<u8> {
        let mut is_used = vec![false; self.len()];
        numbers
            .iter()
            .for_each(|&number| is_used[number as usize] = true);
        let used = (0..self.len()).filter(|&number| is_used[number]);
        Vec::from_iter(used.map(|number| get_entry(&self.plain, &self.ends, number))).concat()
    }
}

/// A short text's length and bytes, or else its hash with a bit that no short text has.
#[inline(always)]
fn compute_key(text: &[u8], hasher: &DefaultHashBuilder) -> u64 {
    match text.last_chunk() {
        // These four bytes may start inside the length, which says how many belong to the text.
        Some(&last) if text.len() <= MAX_INLINE_KEY_BYTES => {
            u64::from(u32::from_le_bytes(last)) | (text.len() as u64) << 32
        }
        _ => hasher.hash_one(text) | 1 << 63,
    }
}

#[inline]
fn get_entry<'a>(plain: &'a [u8], ends: &[u32], number: usize) -> &'a [u8] {
    &plain[number
        .checked_sub(1)
        .map_or(0, |before| ends[before] as usize)..ends[number] as usize]
}

/// Appends `numbers` of up to 16 bits each in the RLE and bit-packing hybrid encoding.
pub(super) fn write_hybrid(numbers: &[u32], bits: u32, out: &mut Vec<u8>) {
    // This many groups of eight keep a packed run's header to one byte.
    for run in numbers.chunks(63 * 8) {
        if run.iter().all(|&number| number == run[0]) {
            write_rle_run(run[0], run.len(), bits, out);
            continue;
        }
        out.push((run.len().div_ceil(8) << 1 | 1) as u8);
        let (groups, rest) = run.as_chunks::<8>();
        let last = (!rest.is_empty())
            .then(|| std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0)));
        for group in groups.iter().chain(&last) {
            let half = |half: &[u32]| {
                half.iter()
                    .rfold(0, |packed, &number| packed << bits | u64::from(number))
            };
            let (packed, end) = (
                u128::from(half(&group[..4])) | u128::from(half(&group[4..])) << (4 * bits),
                out.len() + bits as usize,
            );
            out.extend_from_slice(&packed.to_le_bytes());
            out.truncate(end);
        }
    }
}

/// Appends a run of `count` equal numbers.
pub(super) fn write_rle_run(number: u32, count: usize, bits: u32, out: &mut Vec<u8>) {
    prost::encoding::encode_varint((count as u64) << 1, out);
    out.extend_from_slice(&number.to_le_bytes()[..bits.div_ceil(8) as usize]);
}
