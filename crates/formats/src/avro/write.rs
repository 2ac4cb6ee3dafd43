//! Writes a container file.

use std::io::Write;
use std::sync::Arc;

use arrow_array::RecordBatch;
use datafusion_hive_model::{Error, Field, HiveType, Result};

use super::binary::write_long;
use super::codec::{BlockCodec, MAX_BLOCK_BYTES};
use super::container::{Header, SyncMarker};
use super::schema::Member;
use super::{SchemaLiteral, default, derive, encode};
use crate::batches::to_arrow_schema;
use crate::column::Column;
use crate::iceberg_types::{StorageConverter, to_storage_field};
use crate::stream::convert_write_error;
use crate::{ColumnMapping, ColumnMappingMode, FileStatistics, FileWriter, MappedColumn, Sink};

/// A block ends with the row that makes it reach this size in bytes.
const BLOCK_SIZE: usize = 64_000;

pub(super) struct AvroWriter {
    members: Arc<[Member]>,
    /// The source of each entry of `members`.
    field_sources: Vec<FieldSource>,
    converter: StorageConverter,
    blocks: BlockWriter,
}

/// Where the values of a field of the schema come from.
enum FieldSource {
    /// A column of the batch, which converts to the Hive type of the field.
    Column(MappedColumn, HiveType),
    /// The encoded default of a field that the table has no column for.
    Default(Vec<u8>),
}

impl AvroWriter {
    /// Starts a file with the table's own schema, or else with one derived from `fields`.
    pub(super) fn create(
        fields: &[Field],
        literal: Option<&SchemaLiteral>,
        codec: BlockCodec,
        mut sink: Sink,
    ) -> Result<Self> {
        let (SchemaLiteral { json, members }, matching) = match literal {
            Some(literal) => (literal.clone(), ColumnMappingMode::Name),
            None => (
                SchemaLiteral::parse(derive::derive_schema_json(fields)?)?,
                ColumnMappingMode::Position,
            ),
        };
        let storage_fields: Vec<_> = fields.iter().map(to_storage_field).collect();
        let supplies = resolve_field_sources(&members, &storage_fields, matching)?;
        let sync = uuid::Uuid::new_v4().into_bytes();
        let metadata = [
            ("avro.schema", json.as_str()),
            ("avro.codec", codec.name()),
            // Without these Hive shifts timestamps to its own zone and interprets dates before 1582
            // as Julian.
            ("writer.time.zone", "UTC"),
            ("writer.proleptic", "true"),
        ];
        let header = Header::encode(&metadata, &sync)?;
        sink.write_all(&header).map_err(convert_write_error)?;
        Ok(Self {
            members,
            field_sources: supplies,
            converter: StorageConverter::new(fields),
            blocks: BlockWriter {
                sink,
                codec,
                sync_marker: sync,
                data: Vec::new(),
                row_count: 0,
                rows_written: 0,
            },
        })
    }
}

/// Looks up the schema's `members` among the table's `fields`, the reverse of the mapping for
/// reads.
fn resolve_field_sources(
    members: &[Member],
    fields: &[Field],
    matching: ColumnMappingMode,
) -> Result<Vec<FieldSource>> {
    let target_fields: Vec<_> = members.iter().map(Member::to_field).collect();
    let mapping = ColumnMapping::new(&target_fields, &to_arrow_schema(fields), matching)?;
    let mut written = vec![false; fields.len()];
    let field_source = |(index, member)| match mapping.map_column(index)? {
        Some(source) => {
            written[source.index] = true;
            Ok(FieldSource::Column(
                source,
                target_fields[index].hive_type.clone(),
            ))
        }
        None => default::encode_default(member).map(FieldSource::Default),
    };
    let supplies = members.iter().enumerate().map(field_source);
    let supplies = supplies.collect::<Result<_>>()?;
    match written.iter().position(|written| !written) {
        None => Ok(supplies),
        Some(index) => Err(Error::invalid(format!(
            "column {} is not in the table's Avro schema",
            fields[index].name
        ))),
    }
}

impl FileWriter for AvroWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let batch = self.converter.convert_batch(batch)?;
        let convert = |field_source: &FieldSource| match field_source {
            FieldSource::Column(source, _) => source
                .conversion
                .apply(batch.column(source.index))
                .map(Some),
            FieldSource::Default(_) => Ok(None),
        };
        let arrays: Vec<_> = self
            .field_sources
            .iter()
            .map(convert)
            .collect::<Result<_>>()?;
        let columns = self
            .field_sources
            .iter()
            .zip(&arrays)
            .map(|pair| match pair {
                (FieldSource::Column(_, hive_type), Some(array)) => {
                    Column::new(array, hive_type).map(Some)
                }
                _ => Ok(None),
            });
        let columns: Vec<_> = columns.collect::<Result<_>>()?;
        for row in 0..batch.num_rows() {
            let out = &mut self.blocks.data;
            for ((member, field_source), column) in
                self.members.iter().zip(&self.field_sources).zip(&columns)
            {
                if let Some(column) = column {
                    encode::encode_value(out, &member.schema, column, row)
                        .map_err(|error| error.context(format_args!("column {}", member.name)))?;
                } else if let FieldSource::Default(bytes) = field_source {
                    out.extend_from_slice(bytes);
                }
            }
            self.blocks.row_count += 1;
            if self.blocks.data.len() >= BLOCK_SIZE {
                self.blocks.end_block()?;
            }
        }
        Ok(())
    }

    fn memory_size(&self) -> usize {
        self.blocks.data.capacity()
    }

    fn flush(&mut self) -> Result<()> {
        self.blocks.end_block()?;
        self.blocks.data.shrink_to_fit();
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<FileStatistics> {
        self.blocks.end_block()?;
        self.blocks.sink.flush().map_err(convert_write_error)?;
        Ok(FileStatistics {
            row_count: self.blocks.rows_written,
            ..FileStatistics::default()
        })
    }
}

struct BlockWriter {
    sink: Sink,
    codec: BlockCodec,
    sync_marker: SyncMarker,
    /// The rows of the current block, and their number.
    data: Vec<u8>,
    row_count: u64,
    rows_written: u64,
}

impl BlockWriter {
    fn end_block(&mut self) -> Result<()> {
        if self.row_count == 0 {
            return Ok(());
        }
        let stored = self.codec.compress(&self.data)?;
        if self.data.len().max(stored.len()) > MAX_BLOCK_BYTES {
            return Err(Error::invalid(
                "a row exceeds the Avro block limit of 1 GiB",
            ));
        }
        let mut counts = Vec::new();
        write_long(&mut counts, self.row_count as i64);
        write_long(&mut counts, stored.len() as i64);
        for part in [&counts[..], &stored, &self.sync_marker] {
            self.sink.write_all(part).map_err(convert_write_error)?;
        }
        self.data.clear();
        self.rows_written += std::mem::take(&mut self.row_count);
        Ok(())
    }
}
