//! Checks, before a file is compacted, that rewriting it through its table's columns loses nothing.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::Schema;
use arrow_select::concat::concat;
use bytes::Bytes;
use datafusion_hive_model::{Error, Field, Result, StorageFormat};

use crate::batches::to_arrow_schema;
use crate::{
    ColumnMapping, ColumnMappingMode, Compression, Format, Input, Loss, LossCounter, MappedColumn,
    WriteOptions, read_mapped_columns,
};

impl Format {
    /// Describes the first data that would be lost if a file, which has the `declared` columns,
    /// were read as the table's `columns` and written in this format. Returns `None` if there is
    /// none.
    ///
    /// # Errors
    /// If the file cannot be read, or its values cannot be written.
    pub fn find_rewrite_loss(
        &self,
        file_name: &str,
        input: &Arc<dyn Input>,
        declared: &[Field],
        columns: &[Field],
        matching: ColumnMappingMode,
    ) -> Result<Option<String>> {
        let check = RewriteCheck {
            file_name,
            input,
            declared,
            columns,
            mapping_mode: matching,
        };
        if let Some(skipped) = (self.file_format()).find_skipped_data(file_name, input, declared)? {
            return Ok(Some(skipped));
        }
        match self.self_describing_format() {
            // Their writers store every value of a column's type.
            Some(StorageFormat::Parquet | StorageFormat::Orc) => check.find_loss(self, false),
            // The table's Avro schema hides the fields that only the file's own schema has.
            Some(format) => match check.find_loss(&Self::from_storage_format(format)?, false)? {
                None => check.find_loss(self, true),
                loss => Ok(loss),
            },
            None => check.find_loss(self, true),
        }
    }

    /// Writes `arrays` to memory, and returns the first of `columns` that reads back differently.
    fn find_changed_column<'a>(
        &self,
        columns: &'a [Field],
        arrays: &[ArrayRef],
    ) -> Result<Option<&'a Field>> {
        let buffer = SharedBuffer::default();
        let options = WriteOptions {
            compression: Some(Compression::None),
        };
        let mut writer = self.create(columns, &options, Box::new(buffer.clone()))?;
        writer.write(&RecordBatch::try_new(
            to_arrow_schema(columns),
            arrays.to_vec(),
        )?)?;
        writer.finish()?;

        let reader = self.open("", Arc::new(buffer.take_bytes()), columns)?;
        let sources = ColumnMapping::new(columns, &reader.schema(), self.column_mapping_mode())?
            .map_all_columns()?;
        let batches = read_mapped_columns(reader, columns.into(), sources, LossCounter::default())?;
        let batches = batches.collect::<Result<Vec<_>>>()?;
        for (index, (column, expected)) in columns.iter().zip(arrays).enumerate() {
            let parts = Vec::from_iter(batches.iter().map(|(_, arrays)| &*arrays[index]));
            if parts.is_empty() || *concat(&parts)? != **expected {
                return Ok(Some(column));
            }
        }
        Ok(None)
    }
}

struct RewriteCheck<'a> {
    file_name: &'a str,
    input: &'a Arc<dyn Input>,
    declared: &'a [Field],
    columns: &'a [Field],
    mapping_mode: ColumnMappingMode,
}

impl RewriteCheck<'_> {
    fn find_loss(&self, format: &Format, checks_round_trip: bool) -> Result<Option<String>> {
        let input = Arc::clone(self.input);
        let reader = format.open_for_rewrite(self.file_name, input, self.declared)?;
        let schema = reader.schema();
        let mut sources =
            ColumnMapping::new(self.columns, &schema, self.mapping_mode)?.map_all_columns()?;
        if let Some(name) = find_unmapped_field(&schema, &sources) {
            return Ok(Some(format!("the undeclared column or field {name}")));
        }
        if format.self_describing_format() == Some(StorageFormat::Parquet) {
            // The Parquet decoder changes no value, so only lossy conversions need their data.
            for source in &mut sources {
                source.take_if(|source| !source.conversion.is_lossy());
            }
        }

        let recorded_row_count = reader.statistics()?.map(|statistics| statistics.row_count);
        let (counter, mut row_count) = (LossCounter::strict(), 0);
        for batch in read_mapped_columns(reader, self.columns.into(), sources, counter.clone())? {
            let (batch_row_count, arrays) = batch?;
            row_count += batch_row_count as u64;
            if let Some(loss) = counter.take_losses().into_iter().next() {
                return Ok(Some(describe_loss(loss)));
            }
            if checks_round_trip
                && let Some(Field { name, .. }) =
                    format.find_changed_column(self.columns, &arrays)?
            {
                return Ok(Some(format!(
                    "a value of column {name}, which would read back differently"
                )));
            }
        }
        match recorded_row_count {
            Some(recorded) if recorded != row_count => Err(Error::corrupt(format!(
                "the file's metadata records {recorded} rows, but {row_count} were read"
            ))),
            _ => Ok(counter.take_losses().pop().map(describe_loss)),
        }
    }
}

fn find_unmapped_field<'a>(
    file: &'a Schema,
    sources: &'a [Option<MappedColumn>],
) -> Option<&'a str> {
    file.fields().iter().enumerate().find_map(|(index, field)| {
        match sources.iter().flatten().find(|it| it.index == index) {
            Some(source) => source.conversion.find_unmapped_field(),
            None => Some(field.name()),
        }
    })
}

fn describe_loss(
    Loss {
        column, row, value, ..
    }: Loss,
) -> String {
    match column {
        Some(name) => format!("{value:?} in {row} of column {name}"),
        None => format!("{value:?} in {row}, which belongs to no column"),
    }
}

/// A [`Sink`](crate::Sink) whose bytes outlive its writer.
#[derive(Clone, Default)]
struct SharedBuffer(Arc<Mutex<Vec<u8>>>);

impl SharedBuffer {
    fn take_bytes(&self) -> Bytes {
        std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner)).into()
    }
}

impl Write for SharedBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut buffer = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        buffer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
