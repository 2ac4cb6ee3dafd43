//! Decodes row groups, a batch at a time.
//!
//! The columns of the filters are decoded first, and the others only for the rows that pass. A column
//! in the plain or a dictionary encoding has a decoder of our own, which keeps dictionary keys until
//! the filters have run. The `parquet` crate decodes the rest.

mod column;
mod cursor;
mod data_page;
mod file_bytes;
mod filter;
mod general;
mod leaf;
mod levels;
mod nested;
mod pages;
mod plain;
mod rle;
mod scan;
mod selection;
#[cfg(test)]
mod tests;
mod values;

use std::sync::Arc;

use arrow_schema::SchemaRef;
use datafusion_hive_model::{Field, Result};

pub use self::column::ParquetColumn;
pub use self::file_bytes::ParquetBytes;
pub use self::filter::ParquetFilter;
pub use self::scan::{ParquetBatches, ParquetScan};
pub use self::selection::RowGroupSelection;
use super::{ParquetReadSchema, read_parquet_footer, statistics};
use crate::{Batches, FileReader, FileStatistics, Input, ReadOptions};

/// Reads a file without skipping any row, for migration and for programs without DataFusion.
pub(super) struct ParquetReader {
    input: Arc<dyn Input>,
    read_schema: ParquetReadSchema,
}

impl ParquetReader {
    pub(super) fn open(input: Arc<dyn Input>, declared: &[Field]) -> Result<Self> {
        let footer = read_parquet_footer(input.as_ref())?;
        let read_schema = ParquetReadSchema::new(footer.into(), declared)?;
        Ok(Self { input, read_schema })
    }
}

impl FileReader for ParquetReader {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.read_schema.schema)
    }

    fn statistics(&self) -> Result<Option<FileStatistics>> {
        let ParquetReadSchema { metadata, schema } = &self.read_schema;
        Ok(Some(statistics::get_file_statistics(metadata, schema)))
    }

    fn read(self: Box<Self>, options: ReadOptions) -> Result<Batches> {
        let columns = options.columns.iter();
        let scan = ParquetScan {
            row_groups: RowGroupSelection::list_in_split(
                &self.read_schema.metadata,
                &options.range,
            ),
            columns: columns
                .map(|&index| ParquetColumn::Field(vec![index]))
                .collect(),
            filters: Vec::new(),
            batch_size: options.batch_size,
        };
        Ok(Box::new(scan.start(self.input, self.read_schema)?))
    }
}
