//! Reads a file with one of our own readers.

use std::sync::Arc;

use datafusion::arrow::array::{BooleanArray, Int64Array, RecordBatch};
use datafusion::arrow::datatypes::SchemaBuilder;
use datafusion::common::cast::as_boolean_array;
use datafusion::error::Result;
use datafusion::physical_expr::{PhysicalExpr, conjunction_opt};
use datafusion_hive_formats::{AcidFile, ReadOptions, RowFilter};
use datafusion_hive_model::MetadataColumn;

use super::ScanFile;
use super::deletes::{Deletes, InputEvaluator};
use super::expr_adapter::{HiveExprAdapter, get_column_indexes, narrow_columns};
use super::input::ScanInput;
use super::opener::{BatchStream, ScanContext, create_batch, create_read_error, stream_batches};
use super::projector::Projector;
use super::splits::FileScanTask;
use crate::error::IntoDataFusion;

type Expr = Arc<dyn PhysicalExpr>;

pub(super) async fn open_task(
    scan_context: Arc<ScanContext>,
    task: FileScanTask,
    input: ScanInput,
    deletes: Option<Arc<Deletes>>,
) -> Result<BatchStream> {
    let file = Arc::clone(&task.file);
    let acid = match &file.acid {
        Some(partition) => {
            let stores = scan_context.source.get_stores()?;
            let loaded = partition.load_file(stores, &file.data.location).await;
            Some(loaded.into_datafusion()?)
        }
        None => None,
    };
    let decoder_input = input.clone();
    let create_decoder =
        move || BatchDecoder::new(scan_context, task, decoder_input, deletes, acid);
    stream_batches(&file, input, create_decoder, BatchDecoder::read_next_batch).await
}

struct BatchDecoder {
    file: Arc<ScanFile>,
    batches: datafusion_hive_formats::Batches,
    evaluator: InputEvaluator,
    projector: Projector,
    /// The position of the next row, if the evaluator needs positions that the reader lacks.
    next_position: Option<i64>,
}

impl BatchDecoder {
    fn new(
        scan_context: Arc<ScanContext>,
        task: FileScanTask,
        input: ScanInput,
        deletes: Option<Arc<Deletes>>,
        acid: Option<AcidFile>,
    ) -> Result<Self> {
        let FileScanTask { file, range, .. } = task;
        let (name, declared) = (file.data.location.name(), &file.layout.declared);
        let reader = match acid {
            Some(acid) => acid.open(Arc::new(input), declared),
            None => file.layout.format.open(name, Arc::new(input), declared),
        };
        let reader = reader.into_datafusion()?;
        let adapter = HiveExprAdapter::new(&file, reader.schema())?;
        let losses = scan_context.source.losses.create_counter(&file, &range);
        let mut projector = Projector::new(&scan_context, &file, &adapter, losses.clone())?;
        let evaluator = InputEvaluator::new(&file, &adapter, &projector, deletes)?;

        let mut columns = evaluator.columns.clone();
        let position_index = columns.pop_if(|index| *index == reader.schema().fields().len());
        let mut options = ReadOptions {
            range,
            batch_size: scan_context.source.batch_size,
            losses,
            with_row_positions: position_index.is_some() && file.is_columnar(),
            ..ReadOptions::from_columns(columns.clone())
        };
        // A reader must not skip rows if their positions are counted here.
        let counts_positions = position_index.is_some() && !options.with_row_positions;
        if !counts_positions {
            let domains = scan_context.source.constraint.iter();
            options.domains = domains
                .filter_map(|(name, domain)| {
                    Some((adapter.find_unchanged_column(name)?, domain.clone()))
                })
                .collect();
            let filters = scan_context
                .snapshot_filters()
                .filter_map(|filter| adapter.adapt_filter(filter, &[]));
            options.filter = create_row_filter(filters, &columns)?;
        }
        if file.deletes.is_some()
            || file.acid.is_some()
            || options.filter.is_some()
            || !options.domains.is_empty()
        {
            projector.allow_skipped_rows();
        }
        Ok(Self {
            batches: reader.read(options).into_datafusion()?,
            next_position: counts_positions.then_some(0),
            evaluator,
            projector,
            file,
        })
    }

    fn read_next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Some(batch) = self.batches.next() else {
            self.projector.finish();
            return Ok(None);
        };
        let mut batch = batch.map_err(|error| create_read_error(&self.file, error))?;
        if let Some(next) = &mut self.next_position {
            let (schema, mut columns, row_count) = batch.into_parts();
            let first = std::mem::replace(next, *next + row_count as i64);
            columns.push(Arc::new(Int64Array::from_iter_values(first..*next)));
            let mut schema = SchemaBuilder::from(schema.fields());
            schema.push(MetadataColumn::RowPosition.to_field().to_arrow());
            batch = create_batch(Arc::new(schema.finish()), columns, row_count)?;
        }
        let (inputs, row_count) = self.evaluator.evaluate(batch)?;
        self.projector.project(inputs, row_count).map(Some)
    }
}

/// Combines `filters` into a predicate that lets a reader skip decoding the other columns of
/// rejected rows.
fn create_row_filter(
    filters: impl Iterator<Item = Expr>,
    read: &[usize],
) -> Result<Option<RowFilter>> {
    let Some(filter) = conjunction_opt(filters) else {
        return Ok(None);
    };
    let columns = get_column_indexes([&filter]);
    if columns.is_empty()
        || columns.len() >= read.len()
        || !columns.iter().all(|column| read.contains(column))
    {
        return Ok(None);
    }
    let filter = narrow_columns(filter, &columns)?;
    let keep = move |batch: &RecordBatch| {
        let result = filter.evaluate(batch).and_then(|result| {
            Ok(as_boolean_array(&result.into_array(batch.num_rows())?)?.clone())
        });
        // On an evaluation error every row is kept; the filter above the scan decides whether the
        // query fails.
        Ok(result.unwrap_or_else(|_| BooleanArray::from(vec![true; batch.num_rows()])))
    };
    Ok(Some(RowFilter {
        columns,
        predicate: Arc::new(keep),
    }))
}
