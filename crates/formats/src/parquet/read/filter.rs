//! Applies a scan's filters to single rows, for as long as that pays off.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BooleanArray, UInt32Array, new_null_array};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use parquet::errors::Result;

use super::ParquetColumn;
use super::values::{ColumnValues, RowMask};

/// A filter that keeps more of its rows than this is suspended, if it is evaluated again later.
const MAX_REPEATED_SELECTIVITY: f64 = 0.4;
/// The same for a filter that is evaluated on a dictionary, or only here.
const MAX_SELECTIVITY: f64 = 0.8;
/// The length of a first suspension, in batches. Each further one in a row is twice as long.
const FIRST_SUSPENSION: usize = 4;

type Predicate = Arc<dyn Fn(Vec<ArrayRef>) -> Option<BooleanArray> + Send + Sync>;

/// A condition without which a row is not needed. A scan may still return rows that fail it.
#[derive(Clone)]
pub struct ParquetFilter {
    /// At least one column.
    pub columns: Vec<ParquetColumn>,
    /// Given arrays of `columns`, marks the rows to keep. NULL drops a row, and `None` keeps them all.
    /// It also gets values that no row has.
    pub predicate: Predicate,
    /// Whether the caller filters again at little cost, so that this must drop most rows to pay off.
    pub is_repeated: bool,
}

pub(super) struct AdaptiveFilter {
    filter: ParquetFilter,
    /// The indexes of its columns among those of the scan.
    pub(super) column_indexes: Vec<usize>,
    /// The last dictionary, and its results.
    lookup: Option<(ArrayRef, KeyLookup)>,
    /// The fraction of its rows that the last batch kept.
    selectivity: f64,
    suspended_batch_count: usize,
    next_suspension: usize,
}

/// The result of a predicate for each entry of a dictionary.
struct KeyLookup {
    /// 0 or 1.
    results: Vec<u8>,
    has_match: bool,
    keeps_null: bool,
}

impl AdaptiveFilter {
    pub(super) fn new(filter: ParquetFilter, column_indexes: Vec<usize>) -> Self {
        Self {
            filter,
            column_indexes,
            lookup: None,
            selectivity: 0.0,
            suspended_batch_count: 0,
            next_suspension: FIRST_SUSPENSION,
        }
    }

    /// Filters run in ascending order of this.
    pub(super) fn get_rank(&self) -> f64 {
        self.selectivity + if self.lookup.is_some() { 0.0 } else { 1.0 }
    }

    /// Returns whether the filter is applied to the next batch.
    pub(super) fn begin_batch(&mut self) -> bool {
        let is_active = self.suspended_batch_count == 0;
        self.suspended_batch_count = self.suspended_batch_count.saturating_sub(1);
        is_active
    }

    /// Returns `mask` without the rows that fail, given the values of the filter's columns.
    pub(super) fn apply(
        &mut self,
        columns: &[ColumnValues],
        mask: &BooleanBuffer,
    ) -> Result<BooleanBuffer> {
        let input_count = mask.count_set_bits();
        let (narrowed, max_selectivity) = match columns {
            [ColumnValues::Dictionary { keys, dictionary }] => (
                mask & &self.get_lookup(dictionary).evaluate(keys),
                MAX_SELECTIVITY,
            ),
            _ if self.filter.is_repeated => (
                self.evaluate_rows(columns, mask, input_count)?,
                MAX_REPEATED_SELECTIVITY,
            ),
            _ => (
                self.evaluate_rows(columns, mask, input_count)?,
                MAX_SELECTIVITY,
            ),
        };
        self.selectivity = narrowed.count_set_bits() as f64 / input_count as f64;
        (self.suspended_batch_count, self.next_suspension) =
            match self.selectivity > max_selectivity {
                true => (self.next_suspension, self.next_suspension.saturating_mul(2)),
                false => (0, FIRST_SUSPENSION),
            };
        Ok(narrowed)
    }

    fn evaluate_arrays(&self, arrays: Vec<ArrayRef>) -> BooleanBuffer {
        let row_count = arrays[0].len();
        match (self.filter.predicate)(arrays).map(BooleanArray::into_parts) {
            Some((values, Some(nulls))) => &values & nulls.inner(),
            Some((values, None)) => values,
            None => BooleanBuffer::new_set(row_count),
        }
    }

    fn evaluate_rows(
        &self,
        columns: &[ColumnValues],
        mask: &BooleanBuffer,
        input_count: usize,
    ) -> Result<BooleanBuffer> {
        let selection = (input_count < mask.len() / 4).then(|| RowMask::new(mask.clone()));
        let arrays = columns
            .iter()
            .map(|column| column.select(selection.as_ref())?.into_array());
        let results = self.evaluate_arrays(arrays.collect::<Result<_>>()?);
        if selection.is_none() {
            return Ok(mask & &results);
        }
        let mut narrowed = BooleanBufferBuilder::new(mask.len());
        narrowed.append_n(mask.len(), false);
        for (row, result) in mask.set_indices().zip(&results) {
            narrowed.set_bit(row, result);
        }
        Ok(narrowed.finish())
    }

    fn get_lookup(&mut self, dictionary: &ArrayRef) -> &KeyLookup {
        let cached = self
            .lookup
            .take()
            .filter(|(cached, _)| Arc::ptr_eq(cached, dictionary));
        let entry = cached.unwrap_or_else(|| {
            let results = self.evaluate_arrays(vec![Arc::clone(dictionary)]);
            let lookup = KeyLookup {
                results: results.iter().map(u8::from).collect(),
                has_match: results.count_set_bits() > 0,
                keeps_null: self
                    .evaluate_arrays(vec![new_null_array(dictionary.data_type(), 1)])
                    .value(0),
            };
            (Arc::clone(dictionary), lookup)
        });
        &self.lookup.insert(entry).1
    }
}

impl KeyLookup {
    fn evaluate(&self, keys: &UInt32Array) -> BooleanBuffer {
        let pack_results = |keys: &[u32]| {
            keys.iter()
                .rev()
                .fold(0, |byte, key| byte << 1 | self.results[*key as usize])
        };
        let results = if self.has_match {
            let (groups, rest) = keys.values().as_chunks::<8>();
            let mut bytes = Vec::with_capacity(groups.len() + 1);
            bytes.extend(groups.iter().map(|group| pack_results(group)));
            bytes.push(pack_results(rest));
            BooleanBuffer::new(bytes.into(), 0, keys.len())
        } else {
            BooleanBuffer::new_unset(keys.len())
        };
        match keys.nulls() {
            None => results,
            Some(nulls) if self.keeps_null => &results | &!nulls.inner(),
            Some(nulls) => &results & nulls.inner(),
        }
    }
}
