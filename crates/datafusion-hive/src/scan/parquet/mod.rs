//! Reads a Parquet file. Its footer comes first, since the files of one table may differ in column
//! names, order and types.

mod columns;
mod pruning;
mod substring;

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::error::Result;
use datafusion::parquet::file::metadata::ParquetMetaData;
use datafusion_hive_formats::{ParquetBatches, ParquetReadSchema, ParquetScan, RowGroupSelection};

use self::columns::FileColumns;
use super::deletes::{Deletes, InputEvaluator};
use super::expr_adapter::HiveExprAdapter;
use super::input::ScanInput;
use super::opener::{
    BatchStream, ScanContext, convert_read_error, create_read_error, stream_batches,
};
use super::projector::Projector;
use super::splits::FileScanTask;
use crate::error::IntoDataFusion;

pub(super) async fn open_task(
    scan_context: Arc<ScanContext>,
    task: FileScanTask,
    input: ScanInput,
    deletes: Option<Arc<Deletes>>,
) -> Result<BatchStream> {
    let file = Arc::clone(&task.file);
    let footer = task
        .get_footer(&input)
        .await
        .map_err(|error| create_read_error(&file, error))?;
    let source = Arc::new(TaskSource {
        scan_context,
        task,
        input: input.clone(),
        footer,
        deletes,
    });
    let create_decoder = move || BatchDecoder::new(source, None);
    stream_batches(&file, input, create_decoder, BatchDecoder::read_next_batch).await
}

struct TaskSource {
    scan_context: Arc<ScanContext>,
    task: FileScanTask,
    input: ScanInput,
    footer: Arc<ParquetMetaData>,
    deletes: Option<Arc<Deletes>>,
}

struct BatchDecoder {
    source: Arc<TaskSource>,
    batches: ParquetBatches,
    evaluator: InputEvaluator,
    projector: Projector,
    has_raw_strings: bool,
}

impl BatchDecoder {
    /// Strings are decoded as text, which lets filters prune but fails on invalid UTF-8. From the
    /// position `raw_start` on they are decoded as bytes, which the column mapping converts.
    fn new(source: Arc<TaskSource>, raw_start: Option<u64>) -> Result<Self> {
        let TaskSource {
            scan_context,
            task,
            input,
            footer,
            deletes,
        } = &*source;
        let FileScanTask { file, range, .. } = task;
        let read_schema = match raw_start {
            None => ParquetReadSchema::new(Arc::clone(footer), &file.layout.columns),
            Some(_) => ParquetReadSchema::with_raw_strings(footer, &file.layout.columns),
        };
        let read_schema = read_schema.into_datafusion()?;
        let adapter = HiveExprAdapter::new(file, Arc::clone(&read_schema.schema))?;
        let losses = scan_context.source.losses.create_counter(file, range);
        let mut projector = Projector::new(scan_context, file, &adapter, losses)?;
        let mut columns = FileColumns::new(Arc::clone(&read_schema.schema));
        projector.inputs = projector
            .inputs
            .try_map_exprs(|expr| columns.extract_fields(expr))?;
        let evaluator = InputEvaluator::new(file, &adapter, &projector, deletes.clone())?;

        let mut row_groups = RowGroupSelection::list_in_split(footer, range);
        if let (Some(start), Some(first)) = (raw_start, row_groups.first()) {
            projector.advance_rows(start.saturating_sub(first.first_position));
        }
        let filters = scan_context.source.filters.iter();
        let filters =
            Vec::from_iter(filters.filter_map(|it| adapter.adapt_filter(Arc::clone(it), &[])));
        if !filters.is_empty() {
            row_groups =
                pruning::prune_rows(scan_context, &adapter, &read_schema, input, row_groups)?;
        }
        if !filters.is_empty() || deletes.is_some() {
            projector.allow_skipped_rows();
        }
        row_groups
            .iter_mut()
            .for_each(|group| group.skip_to(raw_start.unwrap_or(0)));
        let scan = ParquetScan {
            row_groups,
            // The values that do not convert are counted in every row that statistics do not prune.
            filters: match projector.has_conversions() {
                true => Vec::new(),
                false => columns.create_filters(&filters, &scan_context.output_schema)?,
            },
            columns: columns.list_columns(&evaluator.columns),
            batch_size: scan_context.source.batch_size,
        };
        Ok(Self {
            batches: scan
                .start(Arc::new(input.clone()), read_schema)
                .into_datafusion()?,
            has_raw_strings: raw_start.is_some(),
            evaluator,
            projector,
            source,
        })
    }

    fn read_next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let file = Arc::clone(&self.source.task.file);
        match self.batches.next() {
            Some(Ok(batch)) => {
                let (inputs, row_count) = self.evaluator.evaluate(batch)?;
                self.projector.project(inputs, row_count).map(Some)
            }
            // The `parquet` crate has no error variant for it.
            Some(Err(error))
                if !self.has_raw_strings && error.to_string().contains("non UTF-8 data") =>
            {
                let restarted =
                    Self::new(Arc::clone(&self.source), Some(self.batches.next_position()));
                *self = restarted.map_err(|error| convert_read_error(&file, error))?;
                self.read_next_batch()
            }
            Some(Err(error)) => Err(create_read_error(&file, error)),
            None => {
                self.projector.finish();
                Ok(None)
            }
        }
    }
}
