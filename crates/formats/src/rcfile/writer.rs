//! Writes an RCFile, with a sync marker between each two row groups.

use std::borrow::Cow;
use std::io::Write;
use std::sync::Arc;

use arrow_array::RecordBatch;
use datafusion_hive_model::{Error, Field, Result};

use super::lengths::LengthWriter;
use crate::codec::Codec;
use crate::column::Column;
use crate::hadoop::{ContainerKind, Header, MAX_BUFFER_BYTES, vint, write_length};
use crate::lazy::{DelimitedSyntax, Encoder};
use crate::stream::convert_write_error;
use crate::{FileStatistics, FileWriter, Sink, lazy_binary};

/// Hive's default size of a row group.
const GROUP_BYTES: usize = 4 << 20;

/// The number of rows that are added between checks of the row group size.
const SIZE_CHECK_ROWS: usize = 256;

pub(super) struct RcWriter {
    sink: Sink,
    header: Header,
    fields: Vec<Field>,
    /// `None` writes LazyBinary.
    text_encoder: Option<Encoder>,
    columns: Vec<(Vec<u8>, LengthWriter)>,
    rows_in_group: usize,
    rows_written: u64,
}

impl RcWriter {
    pub(super) fn new(
        syntax: Option<Arc<DelimitedSyntax>>,
        codec: Option<Codec>,
        fields: &[Field],
        mut sink: Sink,
    ) -> Result<Self> {
        let text = match syntax {
            Some(syntax) => Some(Encoder::new(syntax, fields, true)?),
            None => lazy_binary::check_types(fields).map(|()| None)?,
        };
        let columns = fields.len();
        let header = Header::new(ContainerKind::RcFile { columns }, codec);
        sink.write_all(&header.to_bytes())
            .map_err(convert_write_error)?;
        Ok(Self {
            sink,
            header,
            fields: fields.to_vec(),
            text_encoder: text,
            columns: fields.iter().map(|_| Default::default()).collect(),
            rows_in_group: 0,
            rows_written: 0,
        })
    }

    fn write_group(&mut self) -> Result<()> {
        let rows = std::mem::take(&mut self.rows_in_group);
        if rows == 0 {
            return Ok(());
        }
        let codec = self.header.codec;
        let mut key = Vec::new();
        vint::write(rows as i64, &mut key);
        let mut buffers = Vec::new();
        for (data, lengths) in &mut self.columns {
            let buffer = compress_buffer(codec, data)?;
            vint::write(buffer.len() as i64, &mut key);
            vint::write(data.len() as i64, &mut key);
            vint::write_bytes(&std::mem::take(lengths).finish(), &mut key);
            buffers.push(buffer);
        }
        let stored_key = compress_buffer(codec, &key)?;
        let mut head = Vec::new();
        if self.rows_written > 0 {
            head.extend(self.header.sync_marker());
        }
        // The record's length counts the key uncompressed, but the columns as they are stored.
        let stored: usize = buffers.iter().map(|buffer| buffer.len()).sum();
        for length in [key.len() + stored, key.len(), stored_key.len()] {
            write_length(length, &mut head)?;
        }
        for buffer in [head.into(), stored_key].into_iter().chain(buffers) {
            self.sink.write_all(&buffer).map_err(convert_write_error)?;
        }
        self.columns.iter_mut().for_each(|(data, _)| data.clear());
        self.rows_written += rows as u64;
        Ok(())
    }
}

fn compress_buffer(codec: Option<Codec>, data: &[u8]) -> Result<Cow<'_, [u8]>> {
    if data.len() > MAX_BUFFER_BYTES {
        return Err(Error::invalid("a column of one row group exceeds 1 GiB"));
    }
    codec.map_or(Ok(data.into()), |codec| Ok(codec.compress(data)?.into()))
}

impl FileWriter for RcWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let columns = Column::from_batch(batch, &self.fields)?;
        for first in (0..batch.num_rows()).step_by(SIZE_CHECK_ROWS) {
            let rows = first..batch.num_rows().min(first + SIZE_CHECK_ROWS);
            let outputs = self.columns.iter_mut().zip(&self.fields);
            for (column, ((data, lengths), field)) in columns.iter().zip(outputs) {
                for row in rows.clone() {
                    let start = data.len();
                    match &self.text_encoder {
                        Some(encoder) => encoder.encode_cell(column, row, data),
                        None => lazy_binary::encode(column, row, data),
                    }
                    .map_err(|error| error.context(format!("column {}", field.name)))?;
                    lengths.push(data.len() - start);
                }
            }
            self.rows_in_group += rows.len();
            let size: usize = self.columns.iter().map(|(data, _)| data.len()).sum();
            if size + self.rows_in_group >= GROUP_BYTES {
                self.write_group()?;
            }
        }
        Ok(())
    }

    fn memory_size(&self) -> usize {
        let columns = self.columns.iter();
        let sizes = columns.map(|(data, lengths)| data.capacity() + lengths.memory_size());
        sizes.sum()
    }

    fn flush(&mut self) -> Result<()> {
        self.write_group()?;
        self.columns.fill_with(Default::default);
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<FileStatistics> {
        self.write_group()?;
        self.sink.flush().map_err(convert_write_error)?;
        Ok(FileStatistics {
            row_count: self.rows_written,
            ..FileStatistics::default()
        })
    }
}
