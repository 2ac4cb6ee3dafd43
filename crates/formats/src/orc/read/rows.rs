//! Reads the selected rows of one stripe in batches.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, RecordBatchOptions};
use arrow_schema::{FieldRef, Schema, SchemaRef};
use arrow_select::filter::filter_record_batch;
use datafusion_hive_model::{Error, MetadataColumn, Result};

use super::byte_runs::BooleanRleDecoder;
use super::column::ColumnReader;
use super::plan::StripePlan;
use super::stripe::ROOT;
use super::validity::RowValidity;
use crate::orc::schema::Column;
use crate::{LossCounter, ReadOptions, RowFilter, RowPosition};

/// The filter is disabled for a stripe after it has kept rows in this many consecutive batches.
const MAX_UNSELECTIVE_BATCHES: usize = 4;

pub(super) struct StripeReader {
    schema: SchemaRef,
    cursors: Vec<ColumnCursor>,
    selected: VecDeque<Range<u64>>,
    batch_size: u64,
    /// The filter, with its columns as positions among `cursors`.
    filter: Option<RowFilter>,
    unselective_batch_count: usize,
    /// The position of the stripe in its file, if the batches end in row positions.
    first_position: Option<u64>,
}

impl StripeReader {
    /// Fetches the streams of `plan`.
    pub(super) fn new(plan: StripePlan, columns: &[Column], options: &ReadOptions) -> Result<Self> {
        let StripePlan {
            mut stripe,
            first_row,
            selected,
            stride,
            filter,
            streams,
        } = plan;
        stripe.fetch_data(&streams)?;
        let requested = Vec::from_iter(options.columns.iter().map(|&index| &columns[index]));
        let cursors = requested.iter().map(|column| {
            Ok(ColumnCursor {
                field: column.field.clone(),
                root_present: stripe.open_present_stream(ROOT),
                reader: ColumnReader::new(column, &stripe)
                    .map_err(add_column_context(&column.field))?,
                stride,
                row: 0,
                first_row: RowPosition::InFile(first_row),
                losses: options.losses.clone(),
            })
        });
        let position =
            (options.with_row_positions).then(|| MetadataColumn::RowPosition.to_field().to_arrow());
        let fields: Vec<_> = requested
            .iter()
            .map(|column| column.field.clone())
            .chain(position.map(Arc::new))
            .collect();
        Ok(Self {
            schema: Arc::new(Schema::new(fields)),
            cursors: cursors.collect::<Result<_>>()?,
            selected: selected.into(),
            batch_size: options.batch_size.max(1) as u64,
            filter,
            unselective_batch_count: 0,
            first_position: options.with_row_positions.then_some(first_row),
        })
    }

    pub(super) fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while let Some(range) = self.selected.front_mut() {
            let rows = range.start..range.end.min(range.start.saturating_add(self.batch_size));
            range.start = rows.end;
            self.selected.pop_front_if(|range| range.is_empty());
            if let Some(batch) = self.read(rows)? {
                return Ok(Some(batch));
            }
        }
        Ok(None)
    }

    /// Decodes the filter's columns first, and the others only if it keeps a row.
    fn read(&mut self, rows: Range<u64>) -> Result<Option<RecordBatch>> {
        let options =
            RecordBatchOptions::new().with_row_count(Some((rows.end - rows.start) as usize));
        let mut arrays = vec![None; self.cursors.len()];
        let mut kept = None;
        if let Some(filter) = self
            .filter
            .as_ref()
            .filter(|_| self.unselective_batch_count < MAX_UNSELECTIVE_BATCHES)
        {
            for &index in &filter.columns {
                arrays[index] = Some(self.cursors[index].read(&rows)?);
            }
            let schema = Arc::new(self.schema.project(&filter.columns)?);
            let tested = arrays.iter().flatten().cloned().collect();
            let keep = (filter.predicate)(&RecordBatch::try_new_with_options(
                schema, tested, &options,
            )?)?;
            if keep.true_count() == 0 {
                self.unselective_batch_count = 0;
                return Ok(None);
            }
            self.unselective_batch_count += 1;
            kept = Some(keep);
        }
        let arrays = arrays.into_iter().zip(&mut self.cursors);
        let arrays = arrays.map(|(array, cursor)| array.map_or_else(|| cursor.read(&rows), Ok));
        let mut arrays = arrays.collect::<Result<Vec<_>>>()?;
        if let Some(first) = self.first_position {
            let positions = rows.map(|row| first.wrapping_add(row) as i64);
            arrays.push(Arc::new(Int64Array::from_iter_values(positions)));
        }
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options)?;
        Ok(Some(match kept {
            Some(keep) => filter_record_batch(&batch, &keep)?,
            None => batch,
        }))
    }
}

/// A top-level column that skips forward to the requested rows.
struct ColumnCursor {
    field: FieldRef,
    /// A whole row can be NULL, and then none of its columns stores anything for it.
    root_present: Option<BooleanRleDecoder>,
    reader: ColumnReader,
    stride: u64,
    row: u64,
    /// The position of the stripe in its file.
    first_row: RowPosition,
    losses: LossCounter,
}

impl ColumnCursor {
    fn read(&mut self, rows: &Range<u64>) -> Result<ArrayRef> {
        let array = self
            .skip_to(rows.start)
            .and_then(|()| self.read_to(rows.end));
        let first_row = self.first_row.advance(rows.start);
        let (name, losses) = (self.field.name(), self.reader.losses.take());
        self.losses
            .add(Some(name), losses, |index| first_row.advance(index as u64));
        array.map_err(add_column_context(&self.field))
    }

    fn skip_to(&mut self, row: u64) -> Result<()> {
        let group = row / self.stride;
        if self.row < group * self.stride {
            if let Some(root) = &mut self.root_present {
                root.seek(group as usize)?;
            }
            self.reader.seek(group as usize)?;
            self.row = group * self.stride;
        }
        while self.row < row {
            self.read_to(row.min(self.row + 8192))?;
            self.reader.losses.take();
        }
        Ok(())
    }

    fn read_to(&mut self, end: u64) -> Result<ArrayRef> {
        let mut slots = RowValidity::all_valid((end - self.row) as usize);
        self.row = end;
        if let Some(root) = &mut self.root_present {
            slots = slots.with_present_bits(root.read(slots.len)?);
        }
        self.reader.read(&slots)
    }
}

fn add_column_context(field: &FieldRef) -> impl Fn(Error) -> Error {
    move |error| error.context(format_args!("column {}", field.name()))
}
