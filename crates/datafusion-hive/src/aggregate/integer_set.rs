//! A set of integers that becomes a bitmap where they are dense.

use hashbrown::HashSet;

/// The bitmap may have this many words for each value, about what a hash set needs.
const MAX_WORDS_PER_VALUE: u64 = 2;

pub(super) struct IntegerSet {
    /// The bitmap starts at 64 times this.
    first_word: i64,
    words: Vec<u64>,
    /// The values outside the range of the bitmap.
    sparse: HashSet<i64>,
    len: usize,
    /// The least and the greatest word index that a value has.
    bounds: (i64, i64),
}

impl Default for IntegerSet {
    fn default() -> Self {
        Self {
            first_word: 0,
            words: Vec::new(),
            sparse: HashSet::new(),
            len: 0,
            bounds: (i64::MAX, i64::MIN),
        }
    }
}

impl IntegerSet {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Inserts `value` if it is in the range of the bitmap, and returns whether it is.
    #[inline(always)]
    pub(super) fn insert_dense(&mut self, value: i64) -> bool {
        let index = usize::try_from((value >> 6) - self.first_word).ok();
        let Some(word) = index.and_then(|index| self.words.get_mut(index)) else {
            return false;
        };
        self.len += (!*word >> (value & 63) & 1) as usize;
        *word |= 1 << (value & 63);
        true
    }

    pub(super) fn extend(&mut self, values: &[i64]) {
        let word_indexes = values.iter().map(|value| value >> 6);
        self.bounds = word_indexes.fold(self.bounds, |(min, max), it| (min.min(it), max.max(it)));
        let (first, last) = self.bounds;
        match last.abs_diff(first) < (self.len + values.len()) as u64 * MAX_WORDS_PER_VALUE {
            true => self.extend_bitmap(),
            false => self.sparse.reserve(values.len()),
        }
        for &value in values {
            if !self.insert_dense(value) {
                self.len += usize::from(self.sparse.insert(value));
            }
        }
    }

    /// Makes the bitmap cover `bounds`, and moves `sparse` into it.
    fn extend_bitmap(&mut self) {
        let (first, last) = self.bounds;
        if self.words.is_empty() {
            self.first_word = first;
        } else if first < self.first_word {
            // The margin keeps the cost of descending values linear.
            let count = ((self.first_word - first) as usize).max(self.words.len() / 4);
            self.words.splice(..0, std::iter::repeat_n(0, count));
            self.first_word -= count as i64;
        }
        let word_count = (last - self.first_word + 1) as usize;
        self.words.resize(word_count.max(self.words.len()), 0);
        self.len -= self.sparse.len();
        for value in std::mem::take(&mut self.sparse) {
            self.insert_dense(value);
        }
    }

    pub(super) fn get_memory_size(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.words) + self.sparse.allocation_size()
    }

    /// Appends the values to `output`, in no particular order.
    pub(super) fn append_to(self, output: &mut Vec<i64>) {
        for (index, mut word) in (self.first_word..).zip(self.words) {
            while word != 0 {
                output.push(index << 6 | i64::from(word.trailing_zeros()));
                word &= word - 1;
            }
        }
        output.extend(self.sparse);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn set_has_each_inserted_value_once() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..300 {
            let (mut set, mut expected) = (IntegerSet::default(), BTreeSet::new());
            let center = random
                .choice([i64::MIN, -1000, 0, 1 << 40, i64::MAX])
                .unwrap();
            for _ in 0..random.usize(1..5) {
                let radius = random.choice([9, 500, 9000, 1 << 20, i64::MAX]).unwrap();
                let count = random.usize(..700);
                let values =
                    (0..count).map(|_| center.saturating_add(random.i64(-radius..=radius)));
                let mut values = Vec::from_iter(values);
                expected.extend(values.iter().copied());
                values.retain(|value| random.bool() || !set.insert_dense(*value));
                set.extend(&values);
            }
            assert_eq!(set.len(), expected.len());
            let mut values = Vec::new();
            set.append_to(&mut values);
            values.sort_unstable();
            assert_eq!(values, Vec::from_iter(expected));
        }
    }
}
