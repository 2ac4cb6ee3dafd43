//! Indexes the rows of a join's left input by their keys.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use datafusion::arrow::array::{Array, ArrayRef, RecordBatch};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::common::{JoinType, NullEquality, resources_err};
use datafusion::error::Result;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::physical_expr_common::utils::evaluate_expressions_to_arrays;
use datafusion::physical_plan::joins::HashJoinExec;

use super::bitmap::KeyBitmap;
use super::concatenation::concat_left_batches;
use super::pairs::NO_ROW;
use crate::key_table::{KeyTable, NO_GROUP};

/// The number of keys that are encoded at once.
const INSERTION_SIZE: usize = 8192;

/// Maps each key to a dense group index.
pub(super) enum KeyIndex {
    Bitmap(KeyBitmap),
    Table(Box<KeyTable>),
}

impl KeyIndex {
    /// Returns the index, the group of each of `keys`, and the number of groups. A key with a NULL
    /// has no group unless `matches_null`.
    fn new(keys: &[ArrayRef], matches_null: bool) -> Result<(Self, Vec<u32>, usize)> {
        if let ([key], false) = (keys, matches_null)
            && let Some(bitmap) = KeyBitmap::new(key)
        {
            let (groups, group_count) = (bitmap.find_groups(key), bitmap.group_count());
            return Ok((Self::Bitmap(bitmap), groups, group_count));
        }
        let mut table = KeyTable::new(&Vec::from_iter(
            keys.iter().map(|it| it.data_type().clone()),
        ))?;
        let row_count = keys[0].len();
        let mut groups = Vec::with_capacity(row_count);
        for start in (0..row_count).step_by(INSERTION_SIZE) {
            let length = INSERTION_SIZE.min(row_count - start);
            table.insert_keys(&Vec::from_iter(
                keys.iter().map(|it| it.slice(start, length)),
            ))?;
            groups.extend(table.groups().iter().map(|group| *group as u32));
        }
        let nulls = keys.iter().fold(None, |nulls, it| {
            NullBuffer::union(nulls.as_ref(), it.nulls())
        });
        if let Some(nulls) = nulls.filter(|_| !matches_null) {
            (!nulls.inner())
                .set_indices()
                .for_each(|row| groups[row] = NO_GROUP);
        }
        let group_count = table.group_count();
        Ok((Self::Table(Box::new(table)), groups, group_count))
    }

    /// Returns the group of each of `keys`, or [`NO_GROUP`]. A group may have no rows.
    pub(super) fn find_groups(&self, keys: &[ArrayRef]) -> Vec<u32> {
        match self {
            Self::Bitmap(bitmap) => bitmap.find_groups(&keys[0]),
            Self::Table(table) => table.find_groups(keys),
        }
    }
}

/// The rows of each group, in their input order.
pub(super) enum GroupRows {
    /// The only row of each group, or [`NO_ROW`]. One more such entry follows.
    Unique(Vec<u32>),
    Repeated {
        offsets: Vec<u32>,
        rows: Vec<u32>,
    },
}

impl GroupRows {
    fn new(groups: &[u32], group_count: usize) -> Self {
        let members = || {
            groups
                .iter()
                .enumerate()
                .filter(|(_, group)| **group != NO_GROUP)
        };
        let mut offsets = vec![0_u32; group_count + 1];
        members().for_each(|(_, group)| offsets[*group as usize] += 1);
        if offsets.iter().all(|count| *count <= 1) {
            let mut rows = offsets;
            rows.fill(NO_ROW);
            members().for_each(|(row, group)| rows[*group as usize] = row as u32);
            return Self::Unique(rows);
        }
        let mut end = 0;
        for offset in &mut offsets {
            end += *offset;
            *offset = end;
        }
        let mut rows = vec![0; end as usize];
        for (row, group) in members().rev() {
            offsets[*group as usize] -= 1;
            rows[offsets[*group as usize] as usize] = row as u32;
        }
        Self::Repeated { offsets, rows }
    }
}

pub(super) struct BuildSide {
    pub(super) batch: RecordBatch,
    pub(super) index: Arc<KeyIndex>,
    pub(super) group_rows: GroupRows,
    /// Whether each row has had a match. It is empty unless the join's output depends on that.
    pub(super) matched: Vec<AtomicBool>,
    /// The number of right inputs that are not consumed yet.
    pub(super) active_reader_count: AtomicUsize,
    pub(super) keys: Vec<ArrayRef>,
    /// Whether one of `keys` has a NULL that equals a NULL of the right input.
    pub(super) matches_null: bool,
    pub(super) reservation: MemoryReservation,
}

/// Whether the output depends on which left rows have a match.
pub(super) fn tracks_left_matches(join: &HashJoinExec) -> bool {
    use JoinType::{Full, Left, LeftAnti, LeftMark, LeftSemi};
    matches!(
        join.join_type(),
        Left | Full | LeftSemi | LeftAnti | LeftMark
    )
}

impl BuildSide {
    pub(super) fn new(
        join: &HashJoinExec,
        batches: Vec<RecordBatch>,
        reader_count: usize,
        reservation: MemoryReservation,
    ) -> Result<Self> {
        let batch = concat_left_batches(join.left().schema(), batches)?;
        if batch.num_rows() >= NO_ROW as usize {
            return resources_err!("the smaller input of a join has more than {NO_ROW} rows");
        }
        let keys = evaluate_expressions_to_arrays(join.on().iter().map(|(left, _)| left), &batch)?;
        let matches_null = join.null_equality() == NullEquality::NullEqualsNull
            && keys.iter().any(|key| key.null_count() > 0);
        let (index, groups, group_count) = KeyIndex::new(&keys, matches_null)?;
        let tracked_count = if tracks_left_matches(join) {
            batch.num_rows()
        } else {
            0
        };
        Ok(Self {
            batch,
            index: Arc::new(index),
            group_rows: GroupRows::new(&groups, group_count),
            matched: (0..tracked_count).map(|_| AtomicBool::new(false)).collect(),
            active_reader_count: reader_count.into(),
            keys,
            matches_null,
            reservation,
        })
    }
}
