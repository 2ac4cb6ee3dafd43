//! Writes Parquet with the standard lists and maps, and Iceberg's field ids.

mod chunk;
mod compress;
mod dictionary;
mod plain;
mod schema;
#[cfg(test)]
mod tests;
mod transcode;

use std::io;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, StringViewArray, new_empty_array};
use arrow_schema::{Schema, SchemaRef};
use datafusion_hive_model::{Error, Field, HiveType, Result};
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::Compression as Codec;
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use self::chunk::ChunkWriter;
pub(super) use self::schema::PhysicalTypes;
use super::retype::{retype_chunk, retype_schema};
use super::{int96, statistics};
use crate::stream::convert_write_error;
use crate::{Compression, FileStatistics, FileWriter, Sink};

/// A row group ends when it has both the rows and the bytes of one of these. Readers work in parallel
/// on row groups, and a writer holds one in memory, but small column chunks are slow to fetch.
const ROW_GROUP_LIMITS: [(usize, usize); 3] = [(1 << 20, 0), (256 << 10, 16 << 20), (0, 128 << 20)];

/// Selects the `session` codec, else the `table` codec, else Snappy.
pub(super) fn select_codec(session: Option<Compression>, table: Option<&str>) -> Result<Codec> {
    Ok(match (session, table) {
        (Some(Compression::None), _) | (None, Some("NONE" | "UNCOMPRESSED")) => Codec::UNCOMPRESSED,
        (Some(Compression::Snappy), _) | (None, None | Some("SNAPPY")) => Codec::SNAPPY,
        (Some(Compression::Lz4), _) | (None, Some("LZ4")) => Codec::LZ4,
        (None, Some("LZ4_RAW")) => Codec::LZ4_RAW,
        (Some(Compression::Zstd), _) | (None, Some("ZSTD")) => Codec::ZSTD(Default::default()),
        (Some(Compression::Gzip), _) | (None, Some("GZIP")) => Codec::GZIP(Default::default()),
        (None, Some(name)) => {
            let message = format!("writing Parquet with the codec '{name}' is not supported");
            return Err(Error::unsupported(message)
                .with_help("set parquet.compression to UNCOMPRESSED, SNAPPY, GZIP, ZSTD or LZ4"));
        }
    })
}

pub(super) struct ParquetWriter {
    file: SerializedFileWriter<Sink>,
    writer_factory: ArrowRowGroupWriterFactory,
    codec: Codec,
    /// The open row group: its columns, which are none until it has rows, and how many rows.
    leaves: Vec<LeafWriter>,
    row_count: usize,
    schema: SchemaRef,
    char_columns: Vec<usize>,
    physical_types: PhysicalTypes,
    /// The index and type of each column that `physical_types` converts.
    converted_columns: Vec<(usize, HiveType)>,
}

enum LeafWriter {
    Flat(Box<ChunkWriter>),
    Arrow(Box<ArrowColumnWriter>),
}

impl ParquetWriter {
    pub(super) fn create(
        fields: &[Field],
        codec: Codec,
        physical_types: PhysicalTypes,
        sink: Sink,
    ) -> Result<Self> {
        let mut columns: Vec<_> = fields.iter().map(Field::to_arrow).collect();
        let mut converted_columns = Vec::new();
        for (index, (column, field)) in columns.iter_mut().zip(fields).enumerate() {
            if physical_types.needs_conversion(&field.hive_type) {
                let empty = new_empty_array(column.data_type());
                let converted = physical_types.convert_column(&empty, &field.hive_type)?;
                column.set_data_type(converted.data_type().clone());
                converted_columns.push((index, field.hive_type.clone()));
            }
        }
        let schema = Arc::new(Schema::new(columns));
        // Without these Hive reads old dates as Julian, and shifts INT96 values to its own zone.
        let metadata = [
            ("writer.date.proleptic", "true"),
            ("writer.time.zone", "UTC"),
        ]
        .map(|(key, value)| KeyValue::new(key.into(), value.to_owned()));
        let properties = WriterProperties::builder()
            .set_compression(codec)
            .set_key_value_metadata(Some(metadata.into()));
        let properties = Arc::new(properties.build());
        let root = physical_types
            .create_schema(fields)
            .map_err(convert_parquet_error)?;
        // The crate takes the schema of its column writers from a file writer.
        let without_int96 = SerializedFileWriter::new(
            io::sink(),
            retype_schema(&root, &int96::retype_leaf),
            Arc::clone(&properties),
        );
        let is_char = |&index: &usize| matches!(fields[index].hive_type, HiveType::Char(_));
        Ok(Self {
            writer_factory: ArrowRowGroupWriterFactory::new(
                &without_int96.map_err(convert_parquet_error)?,
                Arc::clone(&schema),
            ),
            file: SerializedFileWriter::new(sink, root, properties)
                .map_err(convert_parquet_error)?,
            codec,
            leaves: Vec::new(),
            row_count: 0,
            schema,
            char_columns: (0..fields.len()).filter(is_char).collect(),
            physical_types,
            converted_columns,
        })
    }

    fn start_row_group(&self) -> Result<Vec<LeafWriter>, ParquetError> {
        let stored = self.file.schema_descr();
        let leaf = |(position, general)| {
            let (column, field) = (
                stored.column(position),
                self.schema.field(stored.get_column_root_idx(position)),
            );
            match ChunkWriter::new(field.data_type(), column, self.codec) {
                Some(chunk) => LeafWriter::Flat(Box::new(chunk)),
                None => LeafWriter::Arrow(Box::new(general)),
            }
        };
        let general = self
            .writer_factory
            .create_column_writers(self.file.flushed_row_groups().len())?;
        Ok(general.into_iter().enumerate().map(leaf).collect())
    }

    fn write_columns(&mut self, columns: &[ArrayRef]) -> Result<(), ParquetError> {
        if self.leaves.is_empty() {
            self.leaves = self.start_row_group()?;
        }
        let mut leaves = self.leaves.iter_mut().peekable();
        for (field, column) in self.schema.fields().iter().zip(columns) {
            if let Some(LeafWriter::Flat(chunk)) =
                leaves.next_if(|leaf| matches!(leaf, LeafWriter::Flat(_)))
            {
                if column.data_type() != field.data_type() {
                    return Err(ParquetError::General(format!(
                        "column {} has values of the unexpected type {}",
                        field.name(),
                        column.data_type()
                    )));
                }
                chunk.write(column)?;
                continue;
            }
            for (values, leaf) in compute_leaves(field, column)?.iter().zip(&mut leaves) {
                if let LeafWriter::Arrow(writer) = leaf {
                    writer.write(values)?;
                }
            }
        }
        Ok(())
    }

    fn end_row_group(&mut self) -> Result<(), ParquetError> {
        let leaves = std::mem::take(&mut self.leaves);
        if std::mem::take(&mut self.row_count) == 0 {
            return Ok(());
        }
        let descriptors = self.file.schema_descr().columns().to_vec();
        let mut group = self.file.next_row_group()?;
        for (leaf, descriptor) in leaves.into_iter().zip(&descriptors) {
            match leaf {
                LeafWriter::Flat(chunk) => {
                    let (bytes, closed) = chunk.finish()?;
                    group.append_column(&bytes, closed)?;
                }
                LeafWriter::Arrow(writer) => {
                    let mut chunk = writer.close()?;
                    let closed = chunk.close_mut();
                    if closed.metadata.column_type() != descriptor.physical_type() {
                        closed.metadata = retype_chunk(&closed.metadata, descriptor)?;
                        closed.column_index = None;
                    }
                    chunk.append_to_row_group(&mut group)?;
                }
            }
        }
        group.close().map(drop)
    }
}

/// Hive stores a `char` without its padding, and compares it with statistics that way.
fn trim_padding(column: &ArrayRef) -> ArrayRef {
    let Some(values) = column.as_string_view_opt() else {
        return Arc::clone(column);
    };
    let values = values.iter().map(|it| Some(it?.trim_end_matches(' ')));
    Arc::new(values.collect::<StringViewArray>())
}

impl FileWriter for ParquetWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut columns = batch.columns().to_vec();
        for &position in &self.char_columns {
            columns[position] = trim_padding(&columns[position]);
        }
        for (index, hive_type) in &self.converted_columns {
            columns[*index] = self
                .physical_types
                .convert_column(&columns[*index], hive_type)?;
        }
        self.write_columns(&columns)
            .map_err(convert_parquet_error)?;
        self.row_count += batch.num_rows();
        let size = |leaf: &LeafWriter| match leaf {
            LeafWriter::Flat(chunk) => chunk.estimate_size(),
            LeafWriter::Arrow(writer) => writer.get_estimated_total_bytes(),
        };
        let size = self.leaves.iter().map(size).sum::<usize>();
        if ROW_GROUP_LIMITS
            .iter()
            .any(|&(rows, bytes)| self.row_count >= rows && size >= bytes)
        {
            self.flush()?;
        }
        Ok(())
    }

    fn memory_size(&self) -> usize {
        let size = |leaf: &LeafWriter| match leaf {
            LeafWriter::Flat(chunk) => chunk.memory_size(),
            LeafWriter::Arrow(writer) => writer.memory_size(),
        };
        self.leaves.iter().map(size).sum()
    }

    fn flush(&mut self) -> Result<()> {
        self.end_row_group().map_err(convert_parquet_error)
    }

    fn finish(mut self: Box<Self>) -> Result<FileStatistics> {
        self.flush()?;
        let metadata = self.file.finish().map_err(convert_parquet_error)?;
        Ok(statistics::get_file_statistics(&metadata, &self.schema))
    }
}

fn convert_parquet_error(error: ParquetError) -> Error {
    let create_error = || Error::invalid("cannot write Parquet");
    match error {
        ParquetError::External(error) => match error.downcast::<io::Error>() {
            Ok(error) => convert_write_error(*error),
            Err(error) => create_error().with_source(error),
        },
        error => create_error().with_source(error),
    }
}
