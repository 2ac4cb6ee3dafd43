//! The distinct integers of each of many groups.
//!
//! Values are buffered and then sorted by group, so that each set is in the cache while it grows. A
//! small group has no set: its distinct values stay in the buffer.

use super::integer_set::IntegerSet;
use crate::counting_sort::sort_by_keys;

/// A group with this many buffered values gets a set.
const MIN_SET_SIZE: usize = 32;
const MIN_BUFFER_SIZE: usize = 1 << 16;
/// The buffer takes this many values for each group before it is sorted.
const BUFFERED_VALUES_PER_GROUP: usize = 16;

#[derive(Default)]
pub(super) struct GroupedSets {
    sets: Vec<Option<Box<IntegerSet>>>,
    /// The size of `sets` in bytes, without the vector.
    set_size: usize,
    /// The buffer, as a group index for each value.
    groups: Vec<u32>,
    values: Vec<i64>,
    /// The length of the buffer after it was last sorted.
    retained_count: usize,
}

/// Returns the length of `set` with `values`, and updates `total_size`, which includes its size.
fn extend_set(set: &mut Option<Box<IntegerSet>>, values: &[i64], total_size: &mut usize) -> usize {
    *total_size -= set.as_ref().map_or(0, |it| it.get_memory_size());
    let set = set.get_or_insert_default();
    set.extend(values);
    *total_size += set.get_memory_size();
    set.len()
}

impl GroupedSets {
    /// Inserts pairs of a group index and a value.
    pub(super) fn extend(&mut self, group_count: usize, pairs: impl Iterator<Item = (usize, i64)>) {
        self.sets.resize_with(group_count, || None);
        pairs.for_each(|(group, value)| {
            if !self.sets[group]
                .as_mut()
                .is_some_and(|set| set.insert_dense(value))
            {
                self.groups.push(group as u32);
                self.values.push(value);
            }
        });
        let max_size = MIN_BUFFER_SIZE.max(group_count * BUFFERED_VALUES_PER_GROUP);
        if self.values.len() >= max_size.max(2 * self.retained_count) {
            self.sort_buffer();
        }
    }

    /// Inserts pairs of a group index and several values.
    pub(super) fn extend_with_lists(&mut self, group_count: usize, lists: &[(usize, &[i64])]) {
        let is_long = |list: &&(usize, &[i64])| list.1.len() >= MIN_SET_SIZE;
        let short_lists = lists.iter().filter(|list| !is_long(list));
        let pairs =
            short_lists.flat_map(|&(group, values)| values.iter().map(move |&it| (group, it)));
        self.extend(group_count, pairs);
        for &(group, values) in lists.iter().filter(is_long) {
            extend_set(&mut self.sets[group], values, &mut self.set_size);
        }
    }

    /// Leaves the buffer with the distinct values of the groups that have no set, in group order.
    /// Returns the number of distinct values of each group.
    fn sort_buffer(&mut self) -> Vec<usize> {
        let groups = self.groups.iter().map(|group| *group as usize);
        let (mut sorted, mut positions) =
            sort_by_keys(self.sets.len(), groups, self.values.drain(..));
        self.groups.clear();
        let mut start = 0;
        for ((group, set), position) in (0..).zip(&mut self.sets).zip(&mut positions) {
            let values = &mut sorted[std::mem::replace(&mut start, *position)..*position];
            *position = if set.is_some() || values.len() >= MIN_SET_SIZE {
                extend_set(set, values, &mut self.set_size)
            } else {
                values.sort_unstable();
                self.values
                    .extend(values.chunk_by(i64::eq).map(|run| run[0]));
                let count = self.values.len() - self.groups.len();
                self.groups.resize(self.values.len(), group);
                count
            };
        }
        self.retained_count = self.values.len();
        positions
    }

    /// Returns the number of distinct values of each group.
    pub(super) fn into_counts(mut self) -> Vec<usize> {
        self.sort_buffer()
    }

    /// Returns the number of distinct values of each group, and those values in group order.
    pub(super) fn into_values(mut self) -> (Vec<usize>, Vec<i64>) {
        let counts = self.sort_buffer();
        let (mut output, mut buffered) = (
            Vec::with_capacity(counts.iter().sum()),
            self.values.into_iter(),
        );
        for (set, &count) in self.sets.into_iter().zip(&counts) {
            match set {
                Some(set) => set.append_to(&mut output),
                None => output.extend(buffered.by_ref().take(count)),
            }
        }
        (counts, output)
    }

    pub(super) fn get_memory_size(&self) -> usize {
        self.set_size
            + size_of_val(&*self.sets)
            + size_of_val(&*self.groups)
            + size_of_val(&*self.values)
    }
}
