//! A set of integer keys with a bit for each value in their range. A key's rank is its group.

use std::hint::select_unpredictable;

use datafusion::arrow::array::Array;
use datafusion::arrow::buffer::BooleanBuffer;
use multiversion::multiversion;

use crate::key_table::NO_GROUP;

/// A bitmap may have this many bits, and [`BITS_PER_KEY`] more for each key.
const BASE_BIT_COUNT: u64 = 1 << 23;
/// With its ranks, it is then smaller than a hash table.
const BITS_PER_KEY: u64 = 128;

/// Evaluates `$body` with the values of `$array` as signed integers, or `$otherwise` if it has none.
macro_rules! with_integers {
    ($array:ident, $values:ident => $body:expr, $otherwise:expr) => {
        with_integers!($array, $values => $body, $otherwise, 1 i8 2 i16 4 i32 8 i64)
    };
    ($array:ident, $values:ident => $body:expr, $otherwise:expr, $($size:literal $type:ident)*) => {{
        let data = $array.to_data();
        match data.data_type().primitive_width() {
            $(Some($size) => {
                let $values = &data.buffer::<$type>(0)[..data.len()];
                $body
            })*
            _ => $otherwise,
        }
    }};
}

#[derive(Debug)]
pub(super) struct KeyBitmap {
    min: i64,
    /// The offset after that of the largest key. Its bit exists, and is 0.
    end: u64,
    words: Vec<u64>,
    /// For each word, and for the end, the number of keys before it.
    ranks: Vec<u32>,
}

impl KeyBitmap {
    /// Returns `None` if `keys`, of a type whose equality is that of its bits, are too wide or too sparse.
    pub(super) fn new(keys: &dyn Array) -> Option<Self> {
        with_integers!(keys, values => match keys.nulls() {
            None => Self::from_values(|| values.iter().copied(), keys.len()),
            Some(nulls) => Self::from_values(|| nulls.valid_indices().map(|row| values[row]), keys.len()),
        }, None)
    }

    fn from_values<I: Iterator<Item: Into<i64>>>(
        list_values: impl Fn() -> I,
        count: usize,
    ) -> Option<Self> {
        let (min, max) = (list_values().map(Into::into))
            .fold((i64::MAX, i64::MIN), |(min, max), value| {
                (min.min(value), max.max(value))
            });
        let end = max.abs_diff(min).checked_add(1)?;
        if end > BASE_BIT_COUNT + BITS_PER_KEY * count as u64 {
            return None;
        }
        let mut words = vec![0_u64; end as usize / 64 + 1];
        for offset in list_values().map(|value| value.into().abs_diff(min)) {
            words[offset as usize / 64] |= 1 << (offset % 64);
        }
        let mut rank = 0;
        let counts = words.iter().map(|word| word.count_ones()).chain([0]);
        let ranks = counts.map(|count| {
            rank += count;
            rank - count
        });
        Some(Self {
            min,
            end,
            ranks: ranks.collect(),
            words,
        })
    }

    pub(super) fn group_count(&self) -> usize {
        self.ranks[self.words.len()] as usize
    }

    /// Returns the index of the word of `value`, and that word with the bit of `value` as its highest.
    #[inline(always)]
    fn load_word(&self, value: impl Into<i64>) -> (usize, u64) {
        let offset = (value.into().wrapping_sub(self.min) as u64).min(self.end);
        let index = offset as usize / 64;
        (index, self.words[index] << (63 - offset % 64))
    }

    /// Returns which of `keys` are in the set. That of a NULL is arbitrary.
    pub(super) fn find_members(&self, keys: &dyn Array) -> BooleanBuffer {
        with_integers!(keys, values => {
            let words = values.chunks(64).map(|chunk| {
                let bits = chunk.iter().rfold(0, |bits, value| bits << 1 | self.load_word(*value).1 >> 63);
                u64::to_le(bits)
            });
            BooleanBuffer::new(Vec::from_iter(words).into(), 0, values.len())
        }, BooleanBuffer::new_unset(keys.len()))
    }

    /// Returns the rank of each of `keys`, or [`NO_GROUP`].
    pub(super) fn find_groups(&self, keys: &dyn Array) -> Vec<u32> {
        let mut groups = vec![NO_GROUP; keys.len()];
        with_integers!(keys, values => find_ranks(self, values, &mut groups), ());
        if let Some(nulls) = keys.nulls() {
            (!nulls.inner())
                .set_indices()
                .for_each(|row| groups[row] = NO_GROUP);
        }
        groups
    }
}

/// Sets `groups` to the rank of each of `values`, or [`NO_GROUP`].
#[multiversion(targets("x86_64+avx2+bmi2+popcnt"))]
fn find_ranks<T: Copy + Into<i64>>(bitmap: &KeyBitmap, values: &[T], groups: &mut [u32]) {
    if bitmap.group_count() as u64 == bitmap.end {
        for (group, &value) in groups.iter_mut().zip(values) {
            let offset = value.into().wrapping_sub(bitmap.min) as u64;
            *group = select_unpredictable(offset < bitmap.end, offset as u32, NO_GROUP);
        }
        return;
    }
    for (group, &value) in groups.iter_mut().zip(values) {
        let (index, word) = bitmap.load_word(value);
        let rank = bitmap.ranks[index] + (word << 1).count_ones();
        *group = select_unpredictable(word >> 63 == 1, rank, NO_GROUP);
    }
}
