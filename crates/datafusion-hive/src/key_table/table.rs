//! A hash table from keys of a few 64-bit words, and their long strings, to dense group indexes.
//!
//! A large table is limited by cache misses. So all that identifies a group is in one record, and the
//! slots and records of later rows are prefetched.

use std::hash::{BuildHasher, RandomState};

use datafusion::common::resources_err;
use datafusion::error::Result;

use super::NO_GROUP;
use super::strings::KeyStrings;

pub(super) const MAX_KEY_WORDS: usize = 20;
/// A key is padded to one of these numbers of words, for each of which the table has its own code.
pub(super) const WORD_COUNTS: [usize; 11] = [2, 3, 4, 5, 6, 7, 8, 10, 12, 16, MAX_KEY_WORDS];
/// The first word of a key has this flag if the key has a long string. Its lower half is 0.
pub(super) const LONG_STRING_FLAG: u64 = 1 << 63;
/// The table has room for this many new groups before they are looked up.
const CHUNK_SIZE: usize = 128;
/// A record is prefetched this many rows ahead, and a slot twice as many.
const PREFETCH_DISTANCE: usize = 32;
const INITIAL_SLOT_COUNT: usize = 1024;
/// A table with more slots no longer stays in the cache.
const MAX_CACHED_SLOTS: usize = 1 << 15;
const MAX_SPARE_WORDS: usize = 1 << 25;
const LOWER_HALF: u64 = u32::MAX as u64;

type Word = [u8; 8];

pub(super) struct GroupTable {
    word_count: usize,
    /// Open addressing. A slot is 0, or has the upper half of a hash and then the offset of a record.
    slots: Vec<u64>,
    /// The first slot to probe is a hash shifted right by this.
    shift: u32,
    /// For each group its key, with the group index in the first word, and then its long strings.
    /// No record has the offset 0.
    records: Vec<Word>,
    group_count: usize,
    seeds: [u64; MAX_KEY_WORDS + 1],
}

fn multiply_folded(left: u64, right: u64) -> u64 {
    let product = u128::from(left) * u128::from(right);
    (product >> 64) as u64 ^ product as u64
}

#[inline(always)]
fn prefetch_element<T: Copy>(elements: &[T], index: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch accepts any address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(elements.as_ptr().wrapping_add(index).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    std::hint::black_box(elements.get(index).copied());
}

/// Calls `$method` with `$words` as keys of the table's number of words.
macro_rules! dispatch_word_count {
    ($table:ident.$method:ident($words:ident, $($argument:ident),*)) => {
        dispatch_word_count!($table.$method($words.as_chunks().0, $($argument),*) for 2 3 4 5 6 7 8 10 12 16)
    };
    ($table:ident.$method:ident $arguments:tt for $($count:literal)*) => {
        match $table.word_count {
            $($count => $table.$method::<$count> $arguments,)*
            _ => $table.$method::<MAX_KEY_WORDS> $arguments,
        }
    };
}

impl GroupTable {
    pub(super) fn new(word_count: usize) -> Self {
        let random = RandomState::new();
        Self {
            word_count,
            slots: vec![0; INITIAL_SLOT_COUNT],
            shift: u64::BITS - INITIAL_SLOT_COUNT.ilog2(),
            records: vec![Word::default()],
            group_count: 0,
            seeds: std::array::from_fn(|index| random.hash_one(index)),
        }
    }

    pub(super) fn word_count(&self) -> usize {
        self.word_count
    }

    pub(super) fn group_count(&self) -> usize {
        self.group_count
    }

    pub(super) fn get_memory_size(&self) -> usize {
        size_of_val(&*self.slots) + size_of_val(&*self.records)
    }

    /// Sets `groups` to the group of each key in `words`, and returns the rows that start one.
    pub(super) fn insert_keys(
        &mut self,
        words: &[u64],
        strings: &[KeyStrings<'_>],
        groups: &mut [usize],
    ) -> Result<Vec<u32>> {
        dispatch_word_count!(self.insert_sized_keys(words, strings, groups))
    }

    /// Returns the group of each key in `words`, or [`NO_GROUP`].
    pub(super) fn find_groups(&self, words: &[u64], strings: &[KeyStrings<'_>]) -> Vec<u32> {
        dispatch_word_count!(self.find_sized_keys(words, strings))
    }

    fn find_sized_keys<const WORDS: usize>(
        &self,
        keys: &[[u64; WORDS]],
        strings: &[KeyStrings<'_>],
    ) -> Vec<u32> {
        let hashes = Vec::from_iter(keys.iter().map(|key| self.hash_key(key)));
        let record_size = self.get_record_size();
        let groups = keys.iter().enumerate().map(|(row, key)| {
            self.prefetch_later_rows(&hashes[row..], record_size);
            self.probe_slots(key, hashes[row], strings, row)
                .map_or(NO_GROUP, |group| group as u32)
        });
        groups.collect()
    }

    fn insert_sized_keys<const WORDS: usize>(
        &mut self,
        keys: &[[u64; WORDS]],
        strings: &[KeyStrings<'_>],
        groups: &mut [usize],
    ) -> Result<Vec<u32>> {
        let hashes = Vec::from_iter(keys.iter().map(|key| self.hash_key(key)));
        let mut new_rows = Vec::new();
        for (start, groups) in (0..).step_by(CHUNK_SIZE).zip(groups.chunks_mut(CHUNK_SIZE)) {
            self.reserve_chunk()?;
            let record_size = self.get_record_size();
            for (row, group) in (start..).zip(groups) {
                self.prefetch_later_rows(&hashes[row..], record_size);
                let (key, hash) = (&keys[row], hashes[row]);
                *group = match self.probe_slots(key, hash, strings, row) {
                    Ok(group) => group,
                    Err(position) => {
                        self.slots[position] = hash & !LOWER_HALF | self.records.len() as u64;
                        new_rows.push(row as u32);
                        self.append_record(key, strings, row)?
                    }
                };
            }
        }
        Ok(new_rows)
    }

    /// Returns the group of `key`, or else the position of the empty slot for it.
    #[inline(always)]
    fn probe_slots<const WORDS: usize>(
        &self,
        key: &[u64; WORDS],
        hash: u64,
        strings: &[KeyStrings<'_>],
        row: usize,
    ) -> Result<usize, usize> {
        let mut position = (hash >> self.shift) as usize;
        loop {
            let slot = self.slots[position];
            if slot == 0 {
                return Err(position);
            }
            if (slot ^ hash) <= LOWER_HALF
                && let Some(group) = self.match_record(slot, key, strings, row)
            {
                return Ok(group);
            }
            position = (position + 1) & (self.slots.len() - 1);
        }
    }

    #[inline(always)]
    fn hash_key<const WORDS: usize>(&self, key: &[u64; WORDS]) -> u64 {
        let get_word = |index: usize| key.get(index).unwrap_or(&0) ^ self.seeds[index];
        let mut hash = 0_u64;
        for pair in 0..WORDS.div_ceil(2) {
            hash = hash.wrapping_add(multiply_folded(get_word(2 * pair), get_word(2 * pair + 1)));
        }
        // 2^64 divided by the golden ratio spreads the lower bits over the upper ones.
        multiply_folded(hash, 0x9e37_79b9_7f4a_7c15)
    }

    /// The average number of words in a record.
    fn get_record_size(&self) -> usize {
        self.records.len() / self.group_count.max(1)
    }

    /// `hashes` start with that of the current row.
    #[inline(always)]
    fn prefetch_later_rows(&self, hashes: &[u64], record_size: usize) {
        if self.slots.len() <= MAX_CACHED_SLOTS || hashes.len() <= 2 * PREFETCH_DISTANCE {
            return;
        }
        prefetch_element(
            &self.slots,
            (hashes[2 * PREFETCH_DISTANCE] >> self.shift) as usize,
        );
        let hash = hashes[PREFETCH_DISTANCE];
        let mut slots = self.slots[(hash >> self.shift) as usize..].iter();
        if let Some(slot) = slots.find(|&&slot| (slot == 0) | ((slot ^ hash) <= LOWER_HALF)) {
            let offset = (slot & LOWER_HALF) as usize;
            prefetch_element(&self.records, offset);
            prefetch_element(&self.records, offset + record_size - 1);
        }
    }

    /// Returns the group of `slot` if its record has `key` and the long strings of `row`.
    #[inline(always)]
    fn match_record<const WORDS: usize>(
        &self,
        slot: u64,
        key: &[u64; WORDS],
        strings: &[KeyStrings<'_>],
        row: usize,
    ) -> Option<usize> {
        let record = &self.records[(slot & LOWER_HALF) as usize..];
        let (words, stored_strings) = record.split_first_chunk::<WORDS>()?;
        let get_difference = |index: usize| u64::from_ne_bytes(words[index]) ^ key[index];
        let mut difference = get_difference(0) >> 32;
        for index in 1..WORDS {
            difference |= get_difference(index);
        }
        let is_equal = difference == 0
            && (key[0] & LONG_STRING_FLAG == 0 || has_strings(stored_strings, strings, row));
        is_equal.then_some(get_difference(0) as usize)
    }

    /// Returns the index of the new group.
    #[inline(always)]
    fn append_record<const WORDS: usize>(
        &mut self,
        key: &[u64; WORDS],
        strings: &[KeyStrings<'_>],
        row: usize,
    ) -> Result<usize> {
        if self.records.len() as u64 > LOWER_HALF {
            return create_size_error();
        }
        let mut words = *key;
        words[0] |= self.group_count as u64;
        self.records.extend(words.map(u64::to_ne_bytes));
        if key[0] & LONG_STRING_FLAG != 0 {
            for value in strings.iter().filter_map(|it| it.get_long_value(row)) {
                let start = self.records.len();
                self.records.resize(
                    start + value.len().div_ceil(size_of::<Word>()),
                    Word::default(),
                );
                self.records[start..].as_flattened_mut()[..value.len()].copy_from_slice(value);
            }
        }
        self.group_count += 1;
        Ok(self.group_count - 1)
    }

    /// Makes room for another chunk. A small table is kept sparser, since collisions are its main cost.
    fn reserve_chunk(&mut self) -> Result<()> {
        // Capacity costs nothing until it is written, whereas each reallocation copies to fresh pages.
        if self.records.len() > self.records.capacity() / 8 * 7 {
            self.records
                .reserve((7 * self.records.len()).min(MAX_SPARE_WORDS));
        }
        let slots_per_group = if self.slots.len() < MAX_CACHED_SLOTS {
            8
        } else {
            2
        };
        if (self.group_count + CHUNK_SIZE) * slots_per_group <= self.slots.len() {
            return Ok(());
        }
        if self.slots.len() as u64 > LOWER_HALF {
            return create_size_error();
        }
        let grown = vec![0; self.slots.len() * 2];
        let mut old_slots = std::mem::replace(&mut self.slots, grown);
        let mut used_count = 0;
        // Half of the slots are used, so a branch on that would often be mispredicted.
        for index in 0..old_slots.len() {
            old_slots[used_count] = old_slots[index];
            used_count += usize::from(old_slots[index] != 0);
        }
        self.shift -= 1;
        let (shift, mask) = (self.shift, self.slots.len() - 1);
        for &slot in &old_slots[..used_count] {
            let mut position = (slot >> shift) as usize;
            while self.slots[position] != 0 {
                position = (position + 1) & mask;
            }
            self.slots[position] = slot;
        }
        Ok(())
    }
}

/// Whether `stored` starts with the long strings of `row`, whose lengths are known to match.
fn has_strings(mut stored: &[Word], strings: &[KeyStrings<'_>], row: usize) -> bool {
    let mut values = strings.iter().filter_map(|it| it.get_long_value(row));
    values.all(|value| {
        let words = stored.split_off(..value.len().div_ceil(size_of::<Word>()));
        words.is_some_and(|words| words.as_flattened().starts_with(value))
    })
}

#[cold]
fn create_size_error<T>() -> Result<T> {
    resources_err!(
        "the keys of an aggregation or a join exceed 32 GiB; set a memory limit, so that they spill"
    )
}
