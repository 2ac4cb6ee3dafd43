//! Numbers the distinct keys of an aggregation or a join. Rows with equal keys form a group.
//!
//! A key is a word of flags, and one or two words for each column. NULL equals NULL.

mod repeats;
mod strings;
mod table;

use std::hash::BuildHasher;

use datafusion::arrow::array::{Array, ArrayRef, UInt32Array};
use datafusion::arrow::compute::take_arrays;
use datafusion::arrow::datatypes::{ArrowNativeType, DataType};
use datafusion::common::internal_datafusion_err;
use datafusion::error::Result;
use hashbrown::DefaultHashBuilder;

use self::repeats::find_representatives;
use self::strings::KeyStrings;
pub(crate) use self::strings::MAX_INLINE_LENGTH;
use self::table::{GroupTable, MAX_KEY_WORDS, WORD_COUNTS};

/// The group of a key that the table lacks.
pub(crate) const NO_GROUP: u32 = u32::MAX;
/// Repeated keys are looked up once if there are at least this many rows for each lookup.
const MIN_ROWS_PER_LOOKUP: usize = 4;
/// After a batch with too few repeats, this many are not searched for any.
const REPEAT_BACKOFF_BATCHES: usize = 32;
/// The flag of a key whose first column is NULL. Those of the other columns follow it.
const FIRST_NULL_FLAG: u64 = 1 << 32;

pub(crate) struct KeyTable<H = DefaultHashBuilder> {
    /// The index of each column's first word in a key, and then the number of words.
    offsets: Vec<usize>,
    table: GroupTable,
    hasher: H,
    /// The keys of the current batch.
    words: Vec<u64>,
    groups: Vec<usize>,
    repeat_backoff: usize,
}

/// Returns the index of each column's first word in a key, and then the number of words. Returns `None`
/// if there are no columns, or too many, or one whose equality is not that of its bits.
fn compute_key_offsets(data_types: &[DataType]) -> Option<Vec<usize>> {
    let (mut offsets, mut word_count) = (vec![1], 1);
    for data_type in data_types {
        word_count += match data_type {
            DataType::Utf8 | DataType::Utf8View | DataType::Decimal128(..) => 2,
            DataType::Date32 | DataType::Timestamp(..) => 1,
            _ if data_type.is_integer() => 1,
            _ => return None,
        };
        offsets.push(word_count);
    }
    (2..=MAX_KEY_WORDS).contains(&word_count).then_some(offsets)
}

/// Whether a [`KeyTable`] can hold keys of `data_types`.
pub(crate) fn supports_key_types(data_types: &[DataType]) -> bool {
    compute_key_offsets(data_types).is_some()
}

impl<H: BuildHasher + Default> KeyTable<H> {
    /// Fails unless [`supports_key_types`] holds.
    pub(crate) fn new(data_types: &[DataType]) -> Result<Self> {
        let create = || {
            let offsets = compute_key_offsets(data_types)?;
            let word_count = WORD_COUNTS
                .into_iter()
                .find(|count| Some(count) >= offsets.last())?;
            Some(Self {
                table: GroupTable::new(word_count),
                offsets,
                hasher: H::default(),
                words: Vec::new(),
                groups: Vec::new(),
                repeat_backoff: 0,
            })
        };
        create().ok_or_else(|| internal_datafusion_err!("unsupported key types {data_types:?}"))
    }

    pub(crate) fn group_count(&self) -> usize {
        self.table.group_count()
    }

    pub(crate) fn get_memory_size(&self) -> usize {
        self.table.get_memory_size()
    }

    /// The group of each row of the last insertion.
    pub(crate) fn groups(&self) -> &[usize] {
        &self.groups
    }

    /// Adds the keys of `arrays`, and returns the rows that start a group.
    pub(crate) fn insert_keys(&mut self, arrays: &[ArrayRef]) -> Result<Vec<u32>> {
        self.repeat_backoff = self.repeat_backoff.saturating_sub(1);
        let is_view = |array: &ArrayRef| *array.data_type() == DataType::Utf8View;
        if self.repeat_backoff > 0 || !arrays.iter().any(is_view) {
            return self.insert_each_key(arrays);
        }
        let repeats = find_representatives(arrays).and_then(|representatives| {
            let rows = (0..)
                .zip(&representatives)
                .filter_map(|(row, first)| (row == *first).then_some(row));
            let rows = UInt32Array::from(Vec::from_iter(rows));
            (rows.len() * MIN_ROWS_PER_LOOKUP <= representatives.len())
                .then_some((representatives, rows))
        });
        let Some((representatives, rows)) = repeats else {
            self.repeat_backoff = REPEAT_BACKOFF_BATCHES;
            return self.insert_each_key(arrays);
        };
        let new_positions = self.insert_each_key(&take_arrays(arrays, &rows, None)?)?;
        let mut groups_by_row = vec![0; representatives.len()];
        for (row, group) in rows.values().iter().zip(self.groups.drain(..)) {
            groups_by_row[*row as usize] = group;
        }
        self.groups.extend(
            representatives
                .iter()
                .map(|row| groups_by_row[*row as usize]),
        );
        Ok(new_positions
            .into_iter()
            .map(|position| rows.value(position as usize))
            .collect())
    }

    fn insert_each_key(&mut self, arrays: &[ArrayRef]) -> Result<Vec<u32>> {
        let mut words = std::mem::take(&mut self.words);
        let strings = self.encode_keys(arrays, &mut words);
        self.words = words;
        self.groups.resize(arrays[0].len(), 0);
        self.table
            .insert_keys(&self.words, &strings, &mut self.groups)
    }

    /// Returns the group of each row of `arrays`, or [`NO_GROUP`].
    pub(crate) fn find_groups(&self, arrays: &[ArrayRef]) -> Vec<u32> {
        let mut words = Vec::new();
        let strings = self.encode_keys(arrays, &mut words);
        self.table.find_groups(&words, &strings)
    }

    /// Sets `words` to the keys of `arrays`, and returns their string columns.
    fn encode_keys<'a>(&self, arrays: &'a [ArrayRef], words: &mut Vec<u64>) -> Vec<KeyStrings<'a>> {
        let word_count = self.table.word_count();
        words
            .iter_mut()
            .step_by(word_count)
            .for_each(|flags| *flags = 0);
        words.resize(arrays[0].len() * word_count, 0);
        for (index, array) in arrays.iter().enumerate() {
            self.encode_column(index, array, words);
        }
        Vec::from_iter(arrays.iter().filter_map(|it| KeyStrings::new(it)))
    }

    fn encode_column(&self, index: usize, array: &ArrayRef, words: &mut [u64]) {
        let (offset, end) = (self.offsets[index], self.offsets[index + 1]);
        let word_count = self.table.word_count();
        let keys = words.chunks_exact_mut(word_count);
        match (KeyStrings::new(array), array.data_type().primitive_width()) {
            (Some(strings), _) => strings.encode(words, word_count, offset, &self.hasher),
            (_, Some(1)) => encode_fixed(array, keys, |value: u8, key| key[offset] = value.into()),
            (_, Some(2)) => encode_fixed(array, keys, |value: u16, key| key[offset] = value.into()),
            (_, Some(4)) => encode_fixed(array, keys, |value: u32, key| key[offset] = value.into()),
            (_, Some(8)) => encode_fixed(array, keys, |value: u64, key| key[offset] = value),
            _ => encode_fixed(array, keys, |value: i128, key| {
                key[offset..offset + 2].copy_from_slice(&[value as u64, (value >> 64) as u64]);
            }),
        }
        if let Some(nulls) = array.nulls() {
            for row in (!nulls.inner()).set_indices() {
                let key = &mut words[row * word_count..];
                key[0] |= FIRST_NULL_FLAG << index;
                key[offset..end].fill(0);
            }
        }
    }
}

fn encode_fixed<'a, T: ArrowNativeType>(
    array: &ArrayRef,
    keys: impl Iterator<Item = &'a mut [u64]>,
    encode: impl Fn(T, &mut [u64]),
) {
    let data = array.to_data();
    keys.zip(data.buffer::<T>(0))
        .for_each(|(key, value)| encode(*value, key));
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::hash::{BuildHasherDefault, Hasher};
    use std::sync::Arc;

    use datafusion::arrow::array::{AsArray, Int64Array, StringArray};
    use datafusion::arrow::compute::{cast, take};
    use datafusion::arrow::util::display::array_value_to_string;

    use super::*;

    /// Makes all long strings of one length collide.
    #[derive(Default)]
    struct ConstantHasher;

    impl Hasher for ConstantHasher {
        fn write(&mut self, _: &[u8]) {}

        fn finish(&self) -> u64 {
            u64::MAX
        }
    }

    /// Compares the groups of random keys with those of a map from their text.
    fn check_groups<H: BuildHasher + Default>(
        data_types: &[DataType],
        value_count: i64,
        row_count: usize,
    ) {
        let mut random = fastrand::Rng::with_seed(7);
        let mut keys = KeyTable::<H>::new(data_types).unwrap();
        let format_key = |arrays: &[ArrayRef], row| {
            Vec::from_iter(arrays.iter().map(|it| {
                it.is_valid(row)
                    .then(|| array_value_to_string(it, row).unwrap())
            }))
        };
        let mut groups_by_key = HashMap::new();
        for _ in 0..4 {
            let arrays = Vec::from_iter(data_types.iter().map(|data_type| {
                let numbers = (0..=row_count)
                    .map(|_| Some(random.i64(-2..value_count)).filter(|it| *it != 1));
                let format_text = |number: i64| {
                    format!("{}{number}", ["", "a long prefix "][number as usize % 2])
                };
                let array: ArrayRef = match data_type.is_string() {
                    true => Arc::new(StringArray::from_iter(
                        numbers.map(|it| it.map(format_text)),
                    )),
                    false => Arc::new(Int64Array::from_iter(numbers)),
                };
                // As a scan does, this gives equal strings one view.
                let dictionary = DataType::Dictionary(
                    Box::new(DataType::UInt32),
                    Box::new(array.data_type().clone()),
                );
                let encoded = cast(&array, &dictionary).unwrap();
                let encoded = encoded.as_any_dictionary();
                let entries = cast(encoded.values(), data_type).unwrap();
                take(&entries, encoded.keys(), None)
                    .unwrap()
                    .slice(1, row_count)
            }));
            for (row, group) in keys.find_groups(&arrays).into_iter().enumerate() {
                let expected = groups_by_key.get(&format_key(&arrays, row));
                assert_eq!(group, expected.map_or(NO_GROUP, |group| *group as u32));
            }
            let (new_rows, mut expected_new_rows) =
                (keys.insert_keys(&arrays).unwrap(), Vec::new());
            for (row, group) in keys.groups().iter().enumerate() {
                let next_group = groups_by_key.len();
                let expected = groups_by_key
                    .entry(format_key(&arrays, row))
                    .or_insert_with(|| {
                        expected_new_rows.push(row as u32);
                        next_group
                    });
                assert_eq!(group, expected);
            }
            assert_eq!(new_rows, expected_new_rows);
            assert_eq!(keys.group_count(), groups_by_key.len());
        }
    }

    #[test]
    fn rows_share_a_group_only_if_their_keys_are_equal() {
        use DataType::{Decimal128, Int8, Int16, Int32, Int64, Utf8, Utf8View};
        check_groups::<DefaultHashBuilder>(&[Int64], 100_000, 10_000);
        check_groups::<DefaultHashBuilder>(&[Utf8View, Int32], 300, 5000);
        // Most rows repeat a key, and some of those keys share a slot.
        check_groups::<DefaultHashBuilder>(&[Utf8View, Int8, Decimal128(20, 2)], 6, 8000);
        check_groups::<DefaultHashBuilder>(
            &[Int8, Decimal128(20, 2), Utf8, Int16, Utf8View, Int64, Utf8],
            4,
            2000,
        );
    }

    #[test]
    fn strings_with_equal_hashes_stay_apart() {
        check_groups::<BuildHasherDefault<ConstantHasher>>(
            &[DataType::Utf8View, DataType::Utf8],
            9,
            100,
        );
    }
}
