//! Aggregate functions that return a map. NULL keys are ignored, and keys keep the order of their first rows.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use arrow::datatypes::DataType::{self, Int64};
use datafusion_common::{Result, exec_err};
use datafusion_expr::AggregateUDF;
use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::super::{get_first_type, to_positive};
use crate::aggregate::{GroupState, Groups};
use crate::call::{Call, Index, Nullable};
use crate::collection::{
    Layout, create_list_type, create_map_type, get_children, get_element_type, get_map_types,
};
use crate::common::ordering::{ASCENDING, decode_values, encode_map_keys, encode_values};
use crate::definition::define;
use crate::kernel::Parameter::{Any, Integer, Map};

/// The fewest counters that `approx_most_frequent` keeps.
const MIN_CAPACITY: usize = 1024;

pub(super) fn create_functions() -> Vec<AggregateUDF> {
    vec![
        define("approx_most_frequent(count, value, capacity)", "Returns a map from the count most frequent values to their approximate counts, using about capacity counters.")
            .with_state(&[Integer, Any, Integer], |types| Ok(create_map_type(types[1].clone(), Int64)), FrequentValues::finish),
        define("histogram(value)", "Returns a map from each value to its count.")
            .with_state(&[Any], |types| Ok(create_map_type(types[0].clone(), Int64)), Entries::<i64>::finish),
        define("map_agg(key, value)", "Returns a map from each key to its first value.")
            .with_state(&[Any], |types| Ok(create_map_type(types[0].clone(), types[1].clone())), Entries::<Vec<u8>>::finish),
        define("map_union(map)", "Merges maps. The first map with a key gives its value.")
            .with_state(&[Map], get_first_type, Entries::<Vec<u8>>::finish),
        define("multimap_agg(key, value)", "Returns a map from each key to an array of its values.").with_state(
            &[Any],
            |types| Ok(create_map_type(types[0].clone(), create_list_type(types[1].clone()))),
            Entries::<Vec<Vec<u8>>>::finish,
        ),
    ]
}

/// What is kept for each key.
trait EntryValue: Debug + Default + Serialize + DeserializeOwned + Send + Sync + 'static {
    fn update(call: &Call, groups: Groups<Entries<Self>>) -> Result<()>;

    /// Adds `other`, and returns the number of bytes that this has grown by.
    fn combine(&mut self, other: Self) -> usize;

    fn to_array<'a>(
        value_type: &DataType,
        values: impl Iterator<Item = &'a Self> + Clone,
    ) -> Result<ArrayRef>;
}

/// A count.
impl EntryValue for i64 {
    fn update(call: &Call, groups: Groups<Entries<Self>>) -> Result<()> {
        let keys = encode_map_keys(&call.arguments[0], ASCENDING)?;
        groups.update_rows(call, |state, Index(row)| {
            state.insert(keys.row(row).data(), 1)
        })
    }

    fn combine(&mut self, other: Self) -> usize {
        *self += other;
        0
    }

    fn to_array<'a>(
        _: &DataType,
        counts: impl Iterator<Item = &'a Self> + Clone,
    ) -> Result<ArrayRef> {
        Ok(Arc::new(Int64Array::from_iter_values(counts.copied())))
    }
}

/// The first encoded value, which is never empty.
impl EntryValue for Vec<u8> {
    fn update(call: &Call, groups: Groups<Entries<Self>>) -> Result<()> {
        let is_union = call.arguments.len() == 1;
        let columns = if is_union {
            get_children(&call.arguments[0])
        } else {
            call.arguments.clone()
        };
        let (keys, values) = (
            encode_map_keys(&columns[0], ASCENDING)?,
            encode_values(&columns[1])?,
        );
        let insert = |state: &mut Entries<Self>, index| {
            state.insert(keys.row(index).data(), values.row(index).data().into())
        };
        if !is_union {
            return groups.update_rows(call, |state, Index(row)| insert(state, row));
        }
        groups.update_rows(call, |state, mut entries: Range<usize>| {
            state.has_rows = true;
            entries.try_for_each(|index| insert(state, index))
        })
    }

    fn combine(&mut self, other: Self) -> usize {
        if !self.is_empty() {
            return 0;
        }
        *self = other;
        self.len()
    }

    fn to_array<'a>(
        value_type: &DataType,
        values: impl Iterator<Item = &'a Self> + Clone,
    ) -> Result<ArrayRef> {
        decode_values(value_type, values)
    }
}

/// Every encoded value.
impl EntryValue for Vec<Vec<u8>> {
    fn update(call: &Call, groups: Groups<Entries<Self>>) -> Result<()> {
        let (keys, values) = (
            encode_map_keys(&call.arguments[0], ASCENDING)?,
            encode_values(&call.arguments[1])?,
        );
        groups.update_rows(call, |state, (Index(row), _): (_, Nullable<Index>)| {
            state.insert(keys.row(row).data(), vec![values.row(row).data().into()])
        })
    }

    fn combine(&mut self, other: Self) -> usize {
        let byte_count = other
            .iter()
            .map(|value| size_of_val(value) + value.len())
            .sum();
        self.extend(other);
        byte_count
    }

    fn to_array<'a>(
        list_type: &DataType,
        lists: impl Iterator<Item = &'a Self> + Clone,
    ) -> Result<ArrayRef> {
        let values = decode_values(&get_element_type(list_type)?, lists.clone().flatten())?;
        Layout::from_lengths(lists.map(|list| Ok(Some(list.len()))))?.assemble(list_type, &[values])
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(bound = "V: EntryValue")]
struct Entries<V> {
    #[serde(
        serialize_with = "serialize_entries",
        deserialize_with = "deserialize_entries"
    )]
    by_key: IndexMap<Vec<u8>, V>,
    has_rows: bool,
    byte_count: usize,
}

fn serialize_entries<S: Serializer, V: Serialize>(
    entries: &IndexMap<Vec<u8>, V>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(entries)
}

fn deserialize_entries<'a, D: Deserializer<'a>, V: EntryValue>(
    deserializer: D,
) -> Result<IndexMap<Vec<u8>, V>, D::Error> {
    Vec::<(Vec<u8>, V)>::deserialize(deserializer).map(IndexMap::from_iter)
}

impl<V: EntryValue> Entries<V> {
    fn insert(&mut self, key: &[u8], value: V) -> Result<()> {
        let index = self.by_key.get_index_of(key).unwrap_or_else(|| {
            self.byte_count += key.len();
            self.by_key.insert_full(key.into(), V::default()).0
        });
        self.byte_count += self.by_key[index].combine(value);
        self.has_rows = true;
        crate::collection::check_element_count(self.by_key.len())
    }

    fn finish(call: &Call, states: &mut [Self]) -> Result<ArrayRef> {
        let (key_type, value_type) = get_map_types(&call.return_type)?;
        let keys = decode_values(
            &key_type,
            states.iter().flat_map(|state| state.by_key.keys()),
        )?;
        let values = V::to_array(
            &value_type,
            states.iter().flat_map(|state| state.by_key.values()),
        )?;
        let lengths = states
            .iter()
            .map(|state| Ok(state.has_rows.then_some(state.by_key.len())));
        Layout::from_lengths(lengths)?.assemble(&call.return_type, &[keys, values])
    }
}

impl<V: EntryValue> GroupState for Entries<V> {
    fn update(call: &Call, groups: Groups<Self>) -> Result<()> {
        V::update(call, groups)
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        self.has_rows |= other.has_rows;
        other
            .by_key
            .into_iter()
            .try_for_each(|(key, value)| self.insert(&key, value))
    }

    fn get_heap_size(&self) -> usize {
        self.byte_count + self.by_key.capacity() * size_of::<(u64, usize, Vec<u8>, V)>()
    }
}

/// Counters, of which the smaller half is dropped whenever there are twice `capacity`.
#[derive(Debug, Default, Serialize, Deserialize)]
struct FrequentValues {
    counters: Entries<i64>,
    result_count: usize,
    capacity: usize,
}

impl FrequentValues {
    fn copy_largest(&self, count: usize) -> Entries<i64> {
        let mut by_key = self.counters.by_key.clone();
        by_key.sort_by(|_, left, _, right| right.cmp(left));
        by_key.truncate(count);
        Entries {
            has_rows: self.counters.has_rows,
            byte_count: by_key.keys().map(Vec::len).sum(),
            by_key,
        }
    }

    fn evict_counters(&mut self) {
        if self.counters.by_key.len() / 2 >= self.capacity {
            self.counters = self.copy_largest(self.capacity);
        }
    }

    fn finish(call: &Call, states: &mut [Self]) -> Result<ArrayRef> {
        Entries::finish(
            call,
            &mut states
                .iter()
                .map(|state| state.copy_largest(state.result_count))
                .collect::<Vec<_>>(),
        )
    }
}

impl GroupState for FrequentValues {
    fn update(call: &Call, groups: Groups<Self>) -> Result<()> {
        let keys = encode_map_keys(&call.arguments[1], ASCENDING)?;
        groups.update_rows(
            call,
            |state, (count, Index(row), capacity): (i64, _, i64)| {
                if count < 2 {
                    return exec_err!("the count must be at least 2, but is {count}");
                }
                state.result_count = to_positive("count", count)?;
                state.capacity = to_positive("capacity", capacity)?
                    .max(state.result_count)
                    .max(MIN_CAPACITY);
                state.evict_counters();
                state.counters.insert(keys.row(row).data(), 1)
            },
        )
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        self.result_count = self.result_count.max(other.result_count);
        self.capacity = self.capacity.max(other.capacity);
        self.evict_counters();
        self.counters.merge(other.counters)
    }

    fn get_heap_size(&self) -> usize {
        self.counters.get_heap_size()
    }
}
