//! Reads columns of a whole file in a table's types.

use arrow_array::{ArrayRef, new_null_array};
use datafusion_hive_model::{Field, Result};

use super::MappedColumn;
use crate::{FileReader, LossCounter, ReadOptions, RowPosition};

/// The row count of each batch and an array for each of `fields`, which comes from its entry in
/// `sources` or is NULL. `losses` receives the values that do not convert.
///
/// # Errors
/// If the file is corrupt or cannot be read.
pub fn read_mapped_columns(
    reader: Box<dyn FileReader>,
    fields: Vec<Field>,
    sources: Vec<Option<MappedColumn>>,
    losses: LossCounter,
) -> Result<impl Iterator<Item = Result<(usize, Vec<ArrayRef>)>>> {
    let mut columns = Vec::from_iter(sources.iter().flatten().map(|source| source.index));
    columns.sort_unstable();
    columns.dedup();
    let batches = reader.read(ReadOptions {
        losses: losses.clone(),
        ..ReadOptions::from_columns(columns.clone())
    })?;
    let mut first_row = RowPosition::InFile(0);
    Ok(batches.map(move |batch| {
        let batch = batch?;
        let row_count = batch.num_rows();
        let convert = |(field, source): (&Field, &Option<MappedColumn>)| match source {
            Some(MappedColumn { index, conversion }) => {
                let array = batch.column(columns.partition_point(|column| column < index));
                conversion.apply_counting(array, &field.name, first_row, &losses)
            }
            None => Ok(new_null_array(&field.hive_type.to_arrow(), row_count)),
        };
        let arrays = fields.iter().zip(&sources).map(convert);
        let arrays = arrays.collect::<Result<_>>()?;
        first_row = first_row.advance(row_count as u64);
        Ok((row_count, arrays))
    }))
}
