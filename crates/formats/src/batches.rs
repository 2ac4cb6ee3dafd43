//! Collects decoded rows into batches, for the formats whose columns are the declared ones.

use std::sync::Arc;

use arrow_array::{Array, RecordBatch, RecordBatchOptions};
use arrow_schema::{Schema, SchemaRef};
use arrow_select::filter::prep_null_mask_filter;
use datafusion_hive_model::{Error, Field, Result};

use crate::builder::Builder;
use crate::loss::Losses;
use crate::{Batches, FileReader, LossCounter, ReadOptions, RowFilter, RowPosition};

/// A batch ends early once this many decoded bytes have gone into it.
const MAX_BATCH_BYTES: usize = 16 << 20;

/// After a filter has kept most of one chunk, it is not applied to this many following chunks.
const FILTER_BACKOFF_CHUNKS: usize = 32;

/// A reader of the `declared` columns that delegates decoding to `start`.
pub(crate) fn create_declared_reader(
    declared: &[Field],
    start: impl FnOnce(&[Field], &ReadOptions) -> Result<Batches> + Send + 'static,
) -> Box<dyn FileReader> {
    Box::new(DeclaredReader(declared.to_vec(), start))
}

struct DeclaredReader<F>(Vec<Field>, F);

impl<F> FileReader for DeclaredReader<F>
where
    F: FnOnce(&[Field], &ReadOptions) -> Result<Batches> + Send,
{
    fn schema(&self) -> SchemaRef {
        to_arrow_schema(&self.0)
    }

    fn read(self: Box<Self>, options: ReadOptions) -> Result<Batches> {
        (self.1)(&self.0, &options)
    }
}

pub(crate) fn create_empty_batches() -> Batches {
    Box::new(std::iter::empty())
}

pub(crate) fn to_arrow_schema<'a>(fields: impl IntoIterator<Item = &'a Field>) -> SchemaRef {
    let fields: Vec<_> = fields.into_iter().map(Field::to_arrow).collect();
    Arc::new(Schema::new(fields))
}

/// Calls `step` to add rows until it returns `None`. Otherwise it returns how many bytes it decoded.
pub(crate) fn build_batches(
    declared: &[Field],
    options: &ReadOptions,
    mut step: impl FnMut(&mut BatchBuilder) -> Result<Option<usize>> + Send + 'static,
) -> Result<Batches> {
    let mut builder = BatchBuilder::new(declared, options)?;
    let batch_size = options.batch_size.max(1);
    let mut ended = false;
    let gathered = std::iter::from_fn(move || {
        let mut bytes = 0;
        while !ended
            && builder.row_count < batch_size
            && (builder.row_count == 0 || bytes < MAX_BATCH_BYTES)
        {
            match step(&mut builder) {
                Ok(Some(decoded)) => bytes += decoded,
                Ok(None) => {
                    ended = true;
                    builder.losses.set_row_count(builder.scanned_row_count);
                }
                Err(error) => {
                    (ended, builder.row_count) = (true, 0);
                    return Some(Err(error));
                }
            }
        }
        let rows = std::mem::take(&mut builder.row_count);
        (rows > 0).then(|| builder.finish(rows))
    });
    Ok(Box::new(gathered.flat_map(move |batch| match batch {
        Ok(batch) => {
            let rows = batch.num_rows();
            let size = rows.div_ceil((rows / batch_size).max(1));
            let slice = |start: usize| Ok(batch.slice(start, size.min(rows - start)));
            (0..rows).step_by(size).map(slice).collect()
        }
        Err(error) => vec![Err(error)],
    })))
}

/// The projected columns of the batch being decoded.
pub(crate) struct BatchBuilder {
    output: ColumnBuilders,
    row_count: usize,
    filter: Option<(RowFilter, ColumnBuilders)>,
    filter_backoff: usize,
    /// The identity selection: 0, 1, 2 and so on.
    all_rows: Vec<u32>,
    losses: LossCounter,
    /// The rows of the range so far, including those that the filter dropped.
    scanned_row_count: u64,
    /// The chunks in the batch, which map the index of a loss to its row position.
    chunks: Vec<Chunk>,
}

struct Chunk {
    /// The index of its first row in the batch, and in the range.
    batch_index: usize,
    range_index: u64,
    /// The rows that the filter kept, if it was applied.
    selection: Option<Vec<u32>>,
}

impl BatchBuilder {
    fn new(declared: &[Field], options: &ReadOptions) -> Result<Self> {
        let filter = options
            .filter
            .as_ref()
            .filter(|filter| filter.columns.len() < options.columns.len());
        let filter = match filter {
            Some(filter) => Some((
                filter.clone(),
                ColumnBuilders::new(declared, &filter.columns, false)?,
            )),
            None => None,
        };
        Ok(Self {
            output: ColumnBuilders::new(declared, &options.columns, options.losses.is_strict())?,
            row_count: 0,
            filter,
            filter_backoff: 0,
            all_rows: Vec::new(),
            losses: options.losses.clone(),
            scanned_row_count: 0,
            chunks: Vec::new(),
        })
    }

    /// See [`LossCounter::strict`].
    pub(crate) fn is_strict(&self) -> bool {
        self.losses.is_strict()
    }

    /// Counts `text`, which no column receives, at index `row` of the chunk to be appended next.
    #[cold]
    pub(crate) fn add_row_loss(&mut self, row: usize, text: &[u8]) {
        if !self.output.builders.is_empty() {
            let mut losses = Losses::default();
            losses.add_text(row, text);
            let first_row = RowPosition::InRange(self.scanned_row_count);
            self.losses
                .add(None, losses, |row| first_row.advance(row as u64));
        }
    }

    /// Adds a chunk of `count` rows column by column, without those that the filter drops.
    ///
    /// `fill` gets a position among the declared columns and ascending row numbers in the chunk,
    /// and pushes one value for each. It may be called twice for one column.
    pub(crate) fn append(
        &mut self,
        count: usize,
        mut fill: impl FnMut(usize, &[u32], &mut Builder) -> Result<()>,
    ) -> Result<()> {
        let range_index = self.scanned_row_count;
        self.scanned_row_count += count as u64;
        if count == 0 || self.output.builders.is_empty() {
            self.row_count += count;
            return Ok(());
        }
        let known = self.all_rows.len() as u32;
        self.all_rows.extend(known..count as u32);
        let every_row = &self.all_rows[..count];
        let mut selection: Option<Vec<u32>> = None;
        match &mut self.filter {
            Some((filter, columns)) if self.filter_backoff == 0 => {
                columns.fill(every_row, &mut fill)?;
                let mut keep = (filter.predicate)(&columns.finish(count)?)?;
                if keep.null_count() > 0 {
                    keep = prep_null_mask_filter(&keep);
                }
                // A row may fail the filter because a value did not convert. The whole chunk is
                // kept so that the loss is counted.
                if !columns.clear_losses() {
                    selection = Some(keep.values().set_indices_u32().collect());
                }
                // The filter's columns are decoded twice for a kept row, so the filter must save
                // more work than that.
                let (tested, all) = (columns.builders.len(), self.output.builders.len());
                if count * tested + selection.as_ref().map_or(count, Vec::len) * all > count * all {
                    self.filter_backoff = FILTER_BACKOFF_CHUNKS;
                }
            }
            _ => self.filter_backoff = self.filter_backoff.saturating_sub(1),
        }
        let rows = selection.as_deref().unwrap_or(every_row);
        if rows.is_empty() {
            return Ok(());
        }
        let batch_index = self.row_count;
        self.row_count += rows.len();
        self.output.fill(rows, &mut fill)?;
        self.chunks.push(Chunk {
            batch_index,
            range_index,
            selection,
        });
        Ok(())
    }

    /// Takes the batch, and passes its losses to the counter.
    fn finish(&mut self, row_count: usize) -> Result<RecordBatch> {
        let batch = self.output.finish(row_count)?;
        let get_row = |index: usize| {
            let chunk = self.chunks.iter().rfind(|chunk| chunk.batch_index <= index);
            chunk.map_or(RowPosition::Unknown, |chunk| {
                let index = index - chunk.batch_index;
                let selected = chunk.selection.as_ref().and_then(|rows| rows.get(index));
                let row = selected.map_or(index as u64, |&row| row.into());
                RowPosition::InRange(chunk.range_index + row)
            })
        };
        let fields = self.output.schema.fields();
        for (builder, field) in self.output.builders.iter_mut().zip(fields) {
            let losses = builder.losses_mut().take();
            self.losses.add(Some(field.name()), losses, get_row);
        }
        self.chunks.clear();
        Ok(batch)
    }
}

struct ColumnBuilders {
    schema: SchemaRef,
    positions: Vec<usize>,
    builders: Vec<Builder>,
}

impl ColumnBuilders {
    fn new(declared: &[Field], positions: &[usize], is_strict: bool) -> Result<Self> {
        let field = |&position: &usize| {
            let missing = || Error::invalid(format!("the table has no column at index {position}"));
            declared.get(position).ok_or_else(missing)
        };
        let fields = positions.iter().map(field).collect::<Result<Vec<_>>>()?;
        let create_builder = |field: &&Field| {
            let mut builder = Builder::new(&field.hive_type);
            builder.set_strict(is_strict);
            builder
        };
        Ok(Self {
            builders: fields.iter().map(create_builder).collect(),
            schema: to_arrow_schema(fields),
            positions: positions.to_vec(),
        })
    }

    fn fill(
        &mut self,
        rows: &[u32],
        fill: &mut impl FnMut(usize, &[u32], &mut Builder) -> Result<()>,
    ) -> Result<()> {
        let mut columns = self.positions.iter().zip(&mut self.builders);
        columns.try_for_each(|(&position, builder)| fill(position, rows, builder))
    }

    /// Discards the losses of the last batch, and returns whether it had any.
    fn clear_losses(&mut self) -> bool {
        let losses = self.builders.iter_mut().map(|it| it.losses_mut().take());
        losses.filter(|losses| !losses.is_empty()).count() > 0
    }

    fn finish(&mut self, rows: usize) -> Result<RecordBatch> {
        let columns = self.builders.iter_mut().zip(self.schema.fields());
        let arrays = columns.map(|(builder, field)| {
            builder
                .finish(field.data_type())
                .map_err(|error| error.context(format!("column {}", field.name())))
        });
        Ok(RecordBatch::try_new_with_options(
            self.schema.clone(),
            arrays.collect::<Result<_>>()?,
            &RecordBatchOptions::new().with_row_count(Some(rows)),
        )?)
    }
}
