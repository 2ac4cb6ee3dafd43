//! The `table` format: the only one that buffers rows, because it must measure its columns.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::arrow::util::pretty::pretty_format_batches;
use datafusion::error::Result;

use crate::console::escape_controls;

/// Formats `batches`, which must not be empty. If `is_truncated`, dotted rows end the table.
pub(crate) fn format_table(
    batches: &[RecordBatch],
    is_truncated: bool,
    options: &FormatOptions<'_>,
) -> Result<String> {
    let escaped = batches.iter().map(|batch| escape_batch(batch, options));
    let table = pretty_format_batches(&escaped.collect::<Result<Vec<_>>>()?)?.to_string();
    Ok(match table.rsplit_once('\n') {
        Some((rows, border)) if is_truncated => {
            let padding = " ".repeat(border.len().saturating_sub(4));
            format!("{rows}\n{}{border}", format!("| .{padding}|\n").repeat(3))
        }
        _ => table,
    })
}

/// Converts names and values to escaped text, so that column widths include the escapes.
fn escape_batch(batch: &RecordBatch, options: &FormatOptions<'_>) -> Result<RecordBatch> {
    let (mut fields, mut columns) = (Vec::new(), Vec::new());
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let header = match options.types_info() {
            true => format!("{}\n{}", field.name(), field.data_type()),
            false => field.name().clone(),
        };
        fields.push(Field::new(escape_controls(&header), DataType::Utf8, false));
        let formatter = ArrayFormatter::try_new(column, options)?;
        let cells = (0..column.len())
            .map(|row| Ok(escape_controls(&formatter.value(row).try_to_string()?).into_owned()));
        columns.push(Arc::new(StringArray::from(cells.collect::<Result<Vec<_>>>()?)) as ArrayRef);
    }
    Ok(RecordBatch::try_new(
        Arc::new(Schema::new(fields)),
        columns,
    )?)
}
