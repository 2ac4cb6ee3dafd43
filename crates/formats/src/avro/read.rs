//! Reads the rows of a container file.
//!
//! A chunk of rows is scanned once to find where the projected fields start. Each projected column
//! is then decoded on its own, and only in the rows that a filter keeps.

use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};
use datafusion_hive_model::{Error, Field, Result};

use super::binary::Cursor;
use super::codec::BlockCodec;
use super::container::{BlockReader, Header};
use super::decode;
use super::fast_skip::FieldSkipper;
use super::parse::parse_record;
use super::resolve::{self, ReadPlan};
use super::schema::Member;
use crate::batches::{BatchBuilder, build_batches};
use crate::mapping::{
    DateTimeRebaseSpec, create_self_describing_schema, is_legacy_spark, with_field_ids,
};
use crate::{
    Batches, ColumnMapping, ColumnMappingMode, FileReader, FileStatistics, Input, ReadOptions,
};

/// The rows per chunk, few enough that their bytes stay in the CPU cache from one column to the
/// next.
const CHUNK_ROWS: usize = 1024;

pub(super) struct AvroReader {
    input: Arc<dyn Input>,
    header: Header,
    codec: BlockCodec,
    writer_fields: Arc<[Member]>,
    columns: Vec<Field>,
    /// For each column, its position among the written fields and how to read it.
    sources: Vec<(Option<usize>, ReadPlan)>,
}

impl AvroReader {
    /// Opens a file, to be read with `reader_fields`, or with the writer's schema if that is
    /// `None`.
    pub(super) fn open(
        input: Arc<dyn Input>,
        reader_fields: Option<&Arc<[Member]>>,
    ) -> Result<Self> {
        let header = Header::read(input.as_ref())?;
        let written = parse_record(header.get("avro.schema").unwrap_or_default())?;
        let reader_fields = reader_fields.unwrap_or(&written);
        let columns: Vec<_> = reader_fields.iter().map(Member::to_field).collect();
        let sources = resolve::resolve_fields(&written, reader_fields);
        if sources.iter().all(|(position, _)| position.is_none()) {
            // Without this check, default values would hide that the file shares no column with the
            // table.
            let own: Vec<_> = written.iter().map(|it| it.to_field().to_arrow()).collect();
            ColumnMapping::new(&columns, &Schema::new(own), ColumnMappingMode::Name)?;
        }
        Ok(Self {
            codec: BlockCodec::from_name(header.get("avro.codec").unwrap_or("null"))?,
            input,
            header,
            writer_fields: written,
            columns,
            sources,
        })
    }

    fn get_rebase_spec(&self) -> DateTimeRebaseSpec {
        let get = |key: &str| self.header.get(key);
        let mut clock = DateTimeRebaseSpec::from_hive_metadata(get, "writer.proleptic");
        if is_legacy_spark(get, "3.0.0", "org.apache.spark.legacyDateTime") {
            (clock.julian_dates, clock.julian_timestamps) = (true, true);
        }
        clock
    }
}

impl FileReader for AvroReader {
    fn schema(&self) -> SchemaRef {
        let clock = self.get_rebase_spec();
        let fields = self
            .columns
            .iter()
            .map(|it| clock.annotate_field(with_field_ids(it)));
        create_self_describing_schema(fields)
    }

    fn statistics(&self) -> Result<Option<FileStatistics>> {
        let mut blocks = BlockReader::new(Arc::clone(&self.input), &self.header, &(0..u64::MAX))?;
        let mut statistics = FileStatistics::default();
        while let Some((rows, _)) = blocks.next_block(false)? {
            statistics.row_count += rows as u64;
        }
        Ok(Some(statistics))
    }

    fn read(self: Box<Self>, options: ReadOptions) -> Result<Batches> {
        let stop = |member: &Member| (FieldSkipper::new(&member.schema), None);
        let mut fields: Vec<_> = self.writer_fields.iter().map(stop).collect();
        let projected = options.columns.iter();
        for position in projected.filter_map(|&column| self.sources.get(column)?.0) {
            fields[position].1 = Some(vec![0; CHUNK_ROWS]);
        }
        let columns = self.columns.clone();
        let mut rows = RowDecoder {
            blocks: BlockReader::new(Arc::clone(&self.input), &self.header, &options.range)?,
            file: self,
            is_count_only: options.columns.is_empty(),
            chunk_rows: options.batch_size.clamp(1, CHUNK_ROWS),
            block: Vec::new(),
            position: 0,
            remaining_rows: 0,
            fields,
        };
        build_batches(&columns, &options, move |out| rows.add_chunk(out))
    }
}

struct RowDecoder {
    file: Box<AvroReader>,
    blocks: BlockReader,
    is_count_only: bool,
    chunk_rows: usize,
    /// The current block, and how far it has been read.
    block: Vec<u8>,
    position: usize,
    remaining_rows: usize,
    /// For each written field, how to skip it and, if it is projected, where it starts in each row
    /// of the chunk.
    fields: Vec<(FieldSkipper, Option<Vec<u32>>)>,
}

impl RowDecoder {
    fn add_chunk(&mut self, out: &mut BatchBuilder) -> Result<Option<usize>> {
        while self.remaining_rows == 0 {
            if self.position != self.block.len() {
                return Err(Error::corrupt(
                    "an Avro block has trailing bytes after the last row",
                ));
            }
            let Some((rows, stored)) = self.blocks.next_block(!self.is_count_only)? else {
                return Ok(None);
            };
            if !self.is_count_only {
                self.file.codec.decompress(stored, &mut self.block)?;
            }
            (self.remaining_rows, self.position) = (rows, 0);
        }
        let count = self.remaining_rows.min(self.chunk_rows);
        self.remaining_rows -= count;
        let length = if self.is_count_only {
            0
        } else {
            self.index_fields(count)?
        };
        let data = &self.block[self.position..][..length];
        self.position += length;
        out.append(count, |column, rows, builder| {
            let (position, plan) = &self.file.sources[column];
            let starts = position.and_then(|index| self.fields[index].1.as_deref());
            let start = |&row: &u32| starts.map_or(0, |starts| starts[row as usize] as usize);
            decode::decode_column(data, rows.iter().map(start), plan, builder).map_err(|error| {
                error.context(format_args!("column {}", self.file.columns[column].name))
            })
        })?;
        Ok(Some(length))
    }

    /// Records where the projected fields of the next `count` rows start, and returns the rows'
    /// length.
    #[inline(never)]
    fn index_fields(&mut self, count: usize) -> Result<usize> {
        let data = &self.block[self.position..];
        let (mut cursor, mut position) = (Cursor::new(data), 0);
        for row in 0..count {
            for (index, (stride, starts)) in self.fields.iter_mut().enumerate() {
                if let Some(starts) = starts {
                    starts[row] = position as u32;
                }
                position = match stride.find_end(data, position) {
                    Some(end) => end,
                    None => {
                        cursor.position = position;
                        cursor.skip_value(&self.file.writer_fields[index].schema)?;
                        cursor.position
                    }
                };
            }
        }
        Ok(position)
    }
}
