//! Encodes text and binary columns. In each stripe, text starts with dictionary encoding and falls
//! back to direct encoding if too few values repeat.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashTable};

use super::stream::{EncodedStream, IntegerRleEncoder, StreamWriter};
use crate::orc::codec::Codec;
use crate::orc::proto::StreamKind;

/// Hive's `orc.dictionary.key.threshold`: the maximum ratio of distinct values.
const MAX_DISTINCT_RATIO: f64 = 0.8;
/// The number of values after which that ratio is checked before the stripe ends.
const SAMPLE_SIZE: usize = 10_000;
const MAX_DICTIONARY_BYTES: usize = 16 << 20;

pub(super) struct StringEncoder {
    codec: Codec,
    data: StreamWriter,
    lengths: IntegerRleEncoder,
    dictionary: Option<Box<Dictionary>>,
}

impl StringEncoder {
    pub(super) fn new(codec: Codec, try_dictionary: bool) -> Self {
        Self {
            codec,
            data: StreamWriter::new(codec),
            lengths: IntegerRleEncoder::new_unsigned(codec),
            dictionary: try_dictionary.then(Box::default),
        }
    }

    /// Adds a value. Returns false only if the row group already contains it.
    #[inline]
    pub(super) fn push(&mut self, value: &[u8]) -> bool {
        let Some(dictionary) = &mut self.dictionary else {
            self.push_direct(value);
            return true;
        };
        let is_new = dictionary.push(value);
        if is_new && dictionary.exceeds_thresholds(SAMPLE_SIZE) {
            self.drop_dictionary();
        }
        is_new
    }

    pub(super) fn start_group(&mut self) {
        match &mut self.dictionary {
            Some(dictionary) => dictionary.group_starts.push(dictionary.indices.len()),
            None => {
                self.data.start_group();
                self.lengths.start_group();
            }
        }
    }

    pub(super) fn memory_size(&self) -> usize {
        let dictionary = self
            .dictionary
            .as_ref()
            .map_or(0, |dictionary| dictionary.memory_size());
        self.data.memory_size() + self.lengths.memory_size() + dictionary
    }

    /// The streams, and the size of the dictionary if there is one.
    pub(super) fn finish(mut self) -> (Vec<(StreamKind, EncodedStream)>, Option<u32>) {
        if self
            .dictionary
            .as_ref()
            .is_some_and(|dictionary| dictionary.exceeds_thresholds(0))
        {
            self.drop_dictionary();
        }
        let Some(dictionary) = self.dictionary.take() else {
            let (data, lengths) = (self.data.finish(), self.lengths.finish());
            return (
                vec![(StreamKind::Data, data), (StreamKind::Length, lengths)],
                None,
            );
        };
        // The specification requires a sorted dictionary.
        let mut order = Vec::from_iter(0..dictionary.entries.len() as u32);
        order.sort_unstable_by_key(|&number| dictionary.get(number));
        let mut ranks = vec![0; order.len()];
        for (rank, &number) in order.iter().enumerate() {
            ranks[number as usize] = rank as i64;
            self.push_direct(dictionary.get(number));
        }
        let mut numbers = IntegerRleEncoder::new_unsigned(self.codec);
        for group in dictionary.iter_row_groups() {
            numbers.start_group();
            numbers.extend(group.iter().map(|&number| ranks[number as usize]));
        }
        let streams = vec![
            (StreamKind::Data, numbers.finish()),
            (StreamKind::Length, self.lengths.finish()),
            (StreamKind::DictionaryData, self.data.finish()),
        ];
        (streams, Some(order.len() as u32))
    }

    #[inline]
    fn push_direct(&mut self, value: &[u8]) {
        self.data.write(|out| out.extend_from_slice(value));
        self.lengths.extend([value.len() as i64]);
    }

    #[cold]
    fn drop_dictionary(&mut self) {
        let Some(dictionary) = self.dictionary.take() else {
            return;
        };
        for group in dictionary.iter_row_groups() {
            self.start_group();
            group
                .iter()
                .for_each(|&number| self.push_direct(dictionary.get(number)));
        }
    }
}

#[derive(Default)]
struct Dictionary {
    hasher: DefaultHashBuilder,
    table: HashTable<u32>,
    bytes: Vec<u8>,
    /// Where each entry is in `bytes`, and the last row group that had it.
    entries: Vec<(Range<usize>, usize)>,
    /// The entry of each value of the stripe.
    indices: Vec<u32>,
    group_starts: Vec<usize>,
}

impl Dictionary {
    #[inline]
    fn push(&mut self, value: &[u8]) -> bool {
        let get = |&number: &u32| &self.bytes[self.entries[number as usize].0.clone()];
        let found = self.table.entry(
            self.hasher.hash_one(value),
            |number| get(number) == value,
            |number| self.hasher.hash_one(get(number)),
        );
        let number = match found {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                let (number, start) = (self.entries.len() as u32, self.bytes.len());
                entry.insert(number);
                self.bytes.extend_from_slice(value);
                self.entries.push((start..self.bytes.len(), 0));
                number
            }
        };
        self.indices.push(number);
        let group = self.group_starts.len();
        std::mem::replace(&mut self.entries[number as usize].1, group) != group
    }

    fn get(&self, number: u32) -> &[u8] {
        &self.bytes[self.entries[number as usize].0.clone()]
    }

    fn iter_row_groups(&self) -> impl Iterator<Item = &[u32]> {
        let ends = self
            .group_starts
            .iter()
            .skip(1)
            .copied()
            .chain([self.indices.len()]);
        self.group_starts
            .iter()
            .zip(ends)
            .map(|(&start, end)| &self.indices[start..end])
    }

    fn exceeds_thresholds(&self, sample: usize) -> bool {
        let (distinct, values) = (self.entries.len(), self.indices.len());
        self.bytes.len() > MAX_DICTIONARY_BYTES
            || values >= sample && distinct as f64 >= MAX_DISTINCT_RATIO * values as f64
    }

    fn memory_size(&self) -> usize {
        size_of::<Self>()
            + self.table.allocation_size()
            + self.bytes.capacity()
            + size_of::<(Range<usize>, usize)>() * self.entries.capacity()
            + 4 * self.indices.capacity()
            + 8 * self.group_starts.capacity()
    }
}
