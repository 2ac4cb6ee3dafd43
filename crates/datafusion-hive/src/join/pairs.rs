//! Pairs the rows of a right batch with the left rows that have their keys.

use datafusion::arrow::array::{Array, BooleanArray, RecordBatch};

/// The row of the side on which an outer join has no match.
pub(super) const NO_ROW: u32 = u32::MAX;

/// Row indexes. Those of the right side are ascending.
#[derive(Clone, Default)]
pub(super) struct RowPairs {
    pub(super) left: Vec<u32>,
    pub(super) right: Vec<u32>,
}

impl RowPairs {
    fn push(&mut self, left: u32, right: u32) {
        self.left.push(left);
        self.right.push(right);
    }

    pub(super) fn retain_true(&mut self, results: &BooleanArray) {
        let kept = match results.nulls() {
            Some(nulls) => results.values() & nulls.inner(),
            None => results.values().clone(),
        };
        for rows in [&mut self.left, &mut self.right] {
            *rows = kept.set_indices().map(|index| rows[index]).collect();
        }
    }
}

/// A right batch, whose pairs are listed in several steps if they are many.
pub(super) struct ProbeBatch {
    pub(super) batch: RecordBatch,
    groups: Vec<u32>,
    /// The first row whose pairs are not all listed.
    pub(super) next_row: usize,
    /// The number of left rows that `next_row` has been paired with.
    paired_count: usize,
    /// The last row that had a match.
    last_matched_row: Option<u32>,
}

impl ProbeBatch {
    pub(super) fn new(batch: RecordBatch, groups: Vec<u32>) -> Self {
        Self {
            batch,
            groups,
            next_row: 0,
            paired_count: 0,
            last_matched_row: None,
        }
    }

    pub(super) fn is_consumed(&self) -> bool {
        self.next_row == self.groups.len()
    }

    /// Lists all pairs, given the only left row of each group, and then [`NO_ROW`].
    pub(super) fn pair_unique_rows(&mut self, rows: &[u32]) -> RowPairs {
        let groups = self.groups.iter();
        let mut left =
            Vec::from_iter(groups.map(|group| rows[(*group as usize).min(rows.len() - 1)]));
        let mut right = Vec::from_iter(0..left.len() as u32);
        if left.contains(&NO_ROW) {
            let mut count = 0;
            for index in 0..left.len() {
                (left[count], right[count]) = (left[index], index as u32);
                count += usize::from(left[index] != NO_ROW);
            }
            left.truncate(count);
            right.truncate(count);
        }
        self.next_row = self.groups.len();
        RowPairs { left, right }
    }

    /// Considers the next `limit` pairs at most, and lists those whose left row `is_needed`.
    pub(super) fn pair_rows<'a>(
        &mut self,
        mut limit: usize,
        get_rows: impl Fn(u32) -> &'a [u32],
        is_needed: impl Fn(&u32) -> bool,
    ) -> RowPairs {
        let mut pairs = RowPairs {
            left: Vec::with_capacity(limit),
            right: Vec::with_capacity(limit),
        };
        while let Some(&group) = self.groups.get(self.next_row) {
            let remaining = get_rows(group).get(self.paired_count..).unwrap_or(&[]);
            let rows = &remaining[..remaining.len().min(limit)];
            for row in rows.iter().filter(|row| is_needed(row)) {
                pairs.push(*row, self.next_row as u32);
            }
            if rows.len() < remaining.len() {
                self.paired_count += rows.len();
                break;
            }
            limit -= rows.len();
            (self.next_row, self.paired_count) = (self.next_row + 1, 0);
        }
        pairs
    }

    /// Returns whether each row that the last step completed has a match. That step began at `first_row`.
    pub(super) fn take_match_flags(&mut self, matches: &RowPairs, first_row: usize) -> Vec<bool> {
        let mut flags = vec![false; self.next_row - first_row + 1];
        flags[0] = self.last_matched_row == Some(first_row as u32);
        matches
            .right
            .iter()
            .for_each(|row| flags[*row as usize - first_row] = true);
        self.last_matched_row = matches.right.last().copied().or(self.last_matched_row);
        flags.pop();
        flags
    }

    /// Merges `matches` with the rows that the last step completed without one.
    pub(super) fn add_unmatched_rows(&mut self, matches: &RowPairs, first_row: usize) -> RowPairs {
        let flags = (first_row as u32..).zip(self.take_match_flags(matches, first_row));
        let mut unmatched = flags
            .filter_map(|(row, is_matched)| (!is_matched).then_some(row))
            .peekable();
        let mut merged = RowPairs::default();
        for (&left, &right) in matches.left.iter().zip(&matches.right) {
            while let Some(row) = unmatched.next_if(|row| *row < right) {
                merged.push(NO_ROW, row);
            }
            merged.push(left, right);
        }
        unmatched.for_each(|row| merged.push(NO_ROW, row));
        merged
    }
}
