//! Decides which rows and bytes of a stripe are read.

use std::ops::Range;

use datafusion_hive_model::Result;

use super::pruning::{ColumnPredicate, select_rows};
use super::stripe::{StreamRanges, Stripe};
use crate::orc::schema::Column;
use crate::{ReadOptions, RowFilter};

pub(super) struct StripePlan {
    pub(super) stripe: Stripe,
    /// The position of the stripe in its file.
    pub(super) first_row: u64,
    /// Ascending ranges of the stripe's rows.
    pub(super) selected: Vec<Range<u64>>,
    /// The number of rows between two positions that a reader can seek to.
    pub(super) stride: u64,
    /// The filter, with its columns as positions among the requested ones.
    pub(super) filter: Option<RowFilter>,
    pub(super) streams: StreamRanges,
}

impl StripePlan {
    /// Reads the indexes that `options` needs for the stripe's `split_rows`. Returns `None` if no row
    /// is selected.
    pub(super) fn new(
        mut stripe: Stripe,
        first_row: u64,
        split_rows: Range<u64>,
        columns: &[Column],
        predicates: &[ColumnPredicate],
        options: &ReadOptions,
    ) -> Result<Option<Self>> {
        let mut all = Vec::new();
        for &index in &options.columns {
            columns[index].flatten(&mut all);
        }
        let filter = options.filter.as_ref().and_then(|filter| {
            let positions = filter
                .columns
                .iter()
                .map(|index| options.columns.binary_search(index).ok());
            let columns: Vec<_> = positions.collect::<Option<_>>()?;
            let keep = filter.predicate.clone();
            (columns.len() < options.columns.len()).then_some(RowFilter {
                columns,
                predicate: keep,
            })
        });

        let selected = match predicates.is_empty()
            && filter.is_none()
            && split_rows == (0..stripe.row_count)
        {
            true => None,
            false => select_rows(&mut stripe, &all, predicates)?,
        };
        let (stride, filter) = match selected {
            Some(_) => (stripe.file.footer.row_index_stride().into(), filter),
            None => (stripe.row_count, None),
        };
        let selected = selected.unwrap_or_else(|| std::iter::once(0..stripe.row_count).collect());
        let selected = selected
            .into_iter()
            .map(|rows| rows.start.max(split_rows.start)..rows.end.min(split_rows.end));
        let selected = Vec::from_iter(selected.filter(|rows| !rows.is_empty()));
        let (Some(first), Some(last)) = (selected.first(), selected.last()) else {
            return Ok(None);
        };
        let groups = (first.start / stride) as usize..last.end.div_ceil(stride) as usize;
        Ok(Some(Self {
            streams: stripe.locate_data(&all, groups),
            stripe,
            first_row,
            selected,
            stride,
            filter,
        }))
    }
}
