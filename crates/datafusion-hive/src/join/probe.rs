//! Joins one partition of the right input with the collected left one, in the order of its rows.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use datafusion::arrow::array::{
    Array, ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions, UInt32Array, new_null_array,
};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::{BatchCoalescer, take};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::JoinSide;
use datafusion::common::JoinType::*;
use datafusion::common::cast::as_boolean_array;
use datafusion::error::Result;
use datafusion::physical_expr_common::utils::evaluate_expressions_to_arrays;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::joins::utils::{ColumnIndex, build_join_schema};
use datafusion::physical_plan::metrics::{BaselineMetrics, RecordOutput};
use futures::{Stream, TryStreamExt, stream};

use super::build::{BuildSide, GroupRows};
use super::pairs::{NO_ROW, ProbeBatch, RowPairs};
use super::task::JoinTask;
use crate::spill::Batches;

/// A right batch with less than this fraction of the batch size is merged with the following ones.
const MIN_BATCH_FRACTION: usize = 8;

pub(super) fn probe_batches(
    task: &JoinTask,
    build_side: Arc<BuildSide>,
    input: Batches,
) -> impl Stream<Item = Result<RecordBatch>> + use<> {
    let (join, batch_size) = (
        Arc::clone(&task.join),
        task.context.session_config().batch_size(),
    );
    let join_type = *join.join_type();
    let needs_input = build_side.batch.num_rows() > 0
        || matches!(join_type, Right | Full | RightAnti | RightMark);
    let (_, mut columns) =
        build_join_schema(&join.left().schema(), &join.right().schema(), &join_type);
    if let Some(projection) = &join.projection {
        columns = projection
            .iter()
            .map(|index| columns[*index].clone())
            .collect();
    }
    let prober = Prober {
        input: needs_input.then_some(input),
        buffer: BatchCoalescer::new(join.right().schema(), batch_size)
            .with_biggest_coalesce_batch_size(Some(batch_size / MIN_BATCH_FRACTION)),
        current: None,
        final_rows: None,
        join,
        build_side,
        columns,
        batch_size,
        metrics: task.metrics.clone(),
    };
    stream::try_unfold(prober, async |mut prober| {
        Ok(prober.read_batch().await?.map(|batch| (batch, prober)))
    })
}

struct Prober {
    join: Arc<HashJoinExec>,
    build_side: Arc<BuildSide>,
    /// The source of each output column. One of neither side is the mark.
    columns: Vec<ColumnIndex>,
    batch_size: usize,
    metrics: BaselineMetrics,
    input: Option<Batches>,
    buffer: BatchCoalescer,
    current: Option<ProbeBatch>,
    /// Once the input is consumed, the left rows that this partition has yet to consider for output.
    final_rows: Option<Range<usize>>,
}

impl Prober {
    async fn read_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            // A filter may reject any number of pairs in a row.
            tokio::task::coop::consume_budget().await;
            let output = if let Some(mut probe) = self.current.take() {
                let output = self.join_next_rows(&mut probe)?;
                self.current = Some(probe).filter(|it| !it.is_consumed());
                output
            } else if let Some(batch) = self.buffer.next_completed_batch() {
                let _timer = self.metrics.elapsed_compute().timer();
                let keys = evaluate_expressions_to_arrays(
                    self.join.on().iter().map(|(_, right)| right),
                    &batch,
                )?;
                self.current = Some(ProbeBatch::new(
                    batch,
                    self.build_side.index.find_groups(&keys),
                ));
                continue;
            } else if let Some(input) = &mut self.input {
                match input.try_next().await? {
                    Some(batch) => self.buffer.push_batch(batch)?,
                    None => {
                        self.input = None;
                        self.buffer.finish_buffered_batch()?;
                    }
                }
                continue;
            } else {
                match self.emit_left_rows()? {
                    Some(output) => output,
                    None => return Ok(None),
                }
            };
            if output.num_rows() > 0 {
                return Ok(Some(output.record_output(&self.metrics)));
            }
        }
    }

    /// Returns the output for the next candidate pairs of `probe`, which may have no rows.
    fn join_next_rows(&self, probe: &mut ProbeBatch) -> Result<RecordBatch> {
        let _timer = self.metrics.elapsed_compute().timer();
        let first_row = probe.next_row;
        let mut pairs = self.list_candidates(probe);
        if let Some(filter) = self.join.filter().filter(|_| !pairs.left.is_empty()) {
            let operands = self.gather_columns(
                filter.schema(),
                filter.column_indices(),
                &probe.batch,
                pairs.clone(),
                None,
            )?;
            let results = filter
                .expression()
                .evaluate(&operands)?
                .into_array_of_size(operands.num_rows())?;
            pairs.retain_true(as_boolean_array(&results)?);
        }
        if !self.build_side.matched.is_empty() {
            for flag in pairs
                .left
                .iter()
                .map(|row| &self.build_side.matched[*row as usize])
            {
                // A store would take the cache line from the other cores.
                if !flag.load(Relaxed) {
                    flag.store(true, Relaxed);
                }
            }
        }
        let mut mark = None;
        let pairs = match self.join.join_type() {
            Inner | Left => pairs,
            LeftSemi | LeftAnti | LeftMark => RowPairs::default(),
            Right | Full => probe.add_unmatched_rows(&pairs, first_row),
            RightSemi | RightAnti | RightMark => {
                let (rows, flags) =
                    self.select_rows(first_row, probe.take_match_flags(&pairs, first_row));
                mark = flags;
                RowPairs {
                    left: Vec::new(),
                    right: rows,
                }
            }
        };
        self.gather_columns(
            &self.join.schema(),
            &self.columns,
            &probe.batch,
            pairs,
            mark,
        )
    }

    fn list_candidates(&self, probe: &mut ProbeBatch) -> RowPairs {
        let (offsets, rows) = match &self.build_side.group_rows {
            GroupRows::Unique(rows) => return probe.pair_unique_rows(rows),
            GroupRows::Repeated { offsets, rows } => (offsets, rows),
        };
        let get_rows = |group: u32| match offsets.get(group as usize..) {
            Some(&[start, end, ..]) => &rows[start as usize..end as usize],
            _ => &[],
        };
        let is_unmatched = |row: &u32| !self.build_side.matched[*row as usize].load(Relaxed);
        let has_filter = self.join.filter().is_some();
        match self.join.join_type() {
            LeftSemi | LeftAnti | LeftMark if has_filter => {
                probe.pair_rows(self.batch_size, get_rows, is_unmatched)
            }
            // All rows of a group match together, and its last row is marked last.
            LeftSemi | LeftAnti | LeftMark => {
                let is_new = |rows: &&[u32]| rows.last().is_some_and(is_unmatched);
                probe.pair_rows(
                    self.batch_size,
                    |group| Some(get_rows(group)).filter(is_new).unwrap_or(&[]),
                    |_| true,
                )
            }
            RightSemi | RightAnti | RightMark if !has_filter => probe.pair_rows(
                self.batch_size,
                |group| get_rows(group).get(..1).unwrap_or(&[]),
                |_| true,
            ),
            _ => probe.pair_rows(self.batch_size, get_rows, |_| true),
        }
    }

    /// Returns the output for the next left rows. Only the last partition to finish has any.
    fn emit_left_rows(&mut self) -> Result<Option<RecordBatch>> {
        let BuildSide {
            matched,
            active_reader_count,
            ..
        } = &*self.build_side;
        let rows =
            self.final_rows
                .get_or_insert_with(|| match active_reader_count.fetch_sub(1, AcqRel) {
                    1 => 0..matched.len(),
                    _ => 0..0,
                });
        let first_row = rows.start;
        let flags = Vec::from_iter(
            rows.take(self.batch_size)
                .map(|row| matched[row].load(Relaxed)),
        );
        if flags.is_empty() {
            return Ok(None);
        }
        let (left, mark) = self.select_rows(first_row, flags);
        let pairs = RowPairs {
            right: vec![NO_ROW; left.len()],
            left,
        };
        let no_rows = RecordBatch::new_empty(self.join.right().schema());
        self.gather_columns(&self.join.schema(), &self.columns, &no_rows, pairs, mark)
            .map(Some)
    }

    /// Returns the rows to output, and their mark, given whether each row from `first_row` has a match.
    fn select_rows(&self, first_row: usize, flags: Vec<bool>) -> (Vec<u32>, Option<ArrayRef>) {
        let rows = (first_row as u32..).zip(&flags);
        if matches!(self.join.join_type(), LeftMark | RightMark) {
            return (
                rows.map(|(row, _)| row).collect(),
                Some(Arc::new(BooleanArray::from(flags))),
            );
        }
        let keeps_matches = matches!(self.join.join_type(), LeftSemi | RightSemi);
        (
            rows.filter_map(|(row, flag)| (*flag == keeps_matches).then_some(row))
                .collect(),
            None,
        )
    }

    /// Builds a row for each of `pairs`, whose left rows may be omitted if no column needs them.
    fn gather_columns(
        &self,
        schema: &SchemaRef,
        columns: &[ColumnIndex],
        right: &RecordBatch,
        pairs: RowPairs,
        mark: Option<ArrayRef>,
    ) -> Result<RecordBatch> {
        let (left, row_count) = (&self.build_side.batch, pairs.right.len());
        let is_whole_batch = row_count == right.num_rows()
            && (0..)
                .zip(&pairs.right)
                .fold(true, |all, (index, row)| all & (index == *row));
        let (left_rows, right_rows) = (create_indexes(pairs.left), create_indexes(pairs.right));
        let take_rows = |array: &ArrayRef, rows: &UInt32Array| match array.is_empty() {
            true => Ok(new_null_array(array.data_type(), row_count)),
            false => take(array, rows, None),
        };
        let arrays = columns.iter().map(|column| match (column.side, &mark) {
            (JoinSide::Left, _) => take_rows(left.column(column.index), &left_rows),
            (JoinSide::Right, _) if is_whole_batch => Ok(Arc::clone(right.column(column.index))),
            (JoinSide::Right, _) => take_rows(right.column(column.index), &right_rows),
            (JoinSide::None, mark) => Ok(mark
                .clone()
                .unwrap_or_else(|| Arc::new(BooleanArray::new_null(row_count)))),
        });
        let options = RecordBatchOptions::new().with_row_count(Some(row_count));
        Ok(RecordBatch::try_new_with_options(
            Arc::clone(schema),
            arrays.collect::<Result<_, _>>()?,
            &options,
        )?)
    }
}

/// Makes each [`NO_ROW`] a NULL.
fn create_indexes(mut rows: Vec<u32>) -> UInt32Array {
    let nulls = rows
        .contains(&NO_ROW)
        .then(|| NullBuffer::from_iter(rows.iter().map(|row| *row != NO_ROW)));
    if nulls.is_some() {
        rows.iter_mut()
            .filter(|row| **row == NO_ROW)
            .for_each(|row| *row = 0);
    }
    UInt32Array::new(rows.into(), nulls)
}
