//! Writes a text file, with the header and footer lines that its readers will skip.

use std::io::{self, Read, Write};
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringViewArray};
use datafusion_hive_model::{Error, Field, HiveType, Result};

use super::TextFile;
use super::lines::BOM;
use crate::batches::to_arrow_schema;
use crate::charset::Charset;
use crate::codec::{Codec, Compressor};
use crate::line_serde::{LineEncoder, encode_in_chunks};
use crate::stream::convert_write_error;
use crate::{FileStatistics, FileWriter, Sink, WriteOptions};

pub(super) struct TextWriter {
    sink: Box<dyn Compressor>,
    codec: Option<Codec>,
    encoder: Box<dyn LineEncoder>,
    charset: Charset,
    footer_line_count: usize,
    row_count: u64,
    is_empty: bool,
}

impl TextWriter {
    pub(super) fn new(
        file: &TextFile,
        fields: &[Field],
        options: &WriteOptions,
        sink: Sink,
    ) -> Result<Self> {
        let codec = file.codec.select_codec(options)?;
        let mut writer = Self {
            encoder: file.serde.create_encoder(fields, false)?,
            sink: match codec {
                Some(codec) => codec.create_writer(sink)?,
                None => Box::new(sink),
            },
            codec,
            charset: file.charset,
            footer_line_count: file.footer_line_count,
            row_count: 0,
            is_empty: file.header_line_count == 0,
        };
        if file.header_line_count > 0 {
            // Nothing reads the header, so a blank line replaces names that cannot be encoded.
            let names = encode_header_row(file, fields).unwrap_or_else(|_| vec![b'\n']);
            writer.sink.write_all(&names).map_err(convert_write_error)?;
            writer.write_blank_lines(file.header_line_count - 1)?;
        }
        Ok(writer)
    }

    fn write_blank_lines(&mut self, count: usize) -> Result<()> {
        let written = io::copy(&mut io::repeat(b'\n').take(count as u64), &mut self.sink);
        written.map(drop).map_err(convert_write_error)
    }
}

/// The column names as a row of strings.
fn encode_header_row(file: &TextFile, fields: &[Field]) -> Result<Vec<u8>> {
    let as_text = |field: &Field| Field::new(&field.name, HiveType::String);
    let fields: Vec<_> = fields.iter().map(as_text).collect();
    let name = |field: &Field| Arc::new(StringViewArray::from(vec![&*field.name])) as ArrayRef;
    let names = RecordBatch::try_new(to_arrow_schema(&fields), fields.iter().map(name).collect())?;
    let mut line = Vec::new();
    let mut encoder = file.serde.create_encoder(&fields, false)?;
    encoder.encode(&names, &mut line, &mut Vec::new())?;
    Ok(file.charset.encode(&line)?.into_owned())
}

impl FileWriter for TextWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.row_count += batch.num_rows() as u64;
        encode_in_chunks(self.encoder.as_mut(), batch, |lines, _| {
            let lines = self.charset.encode(lines)?;
            let is_marked = matches!(*lines, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]);
            if std::mem::take(&mut self.is_empty) && (is_marked || lines.starts_with(BOM)) {
                return Err(Error::invalid(
                    "the first value starts with a byte order mark, which would not read back",
                ));
            }
            self.sink.write_all(&lines).map_err(convert_write_error)
        })
    }

    fn memory_size(&self) -> usize {
        self.codec.map_or(0, Codec::estimate_writer_memory)
    }

    /// Rows go to the sink as they come, and a codec's memory is not freed by flushing it.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<FileStatistics> {
        self.write_blank_lines(self.footer_line_count)?;
        self.sink.end().map_err(convert_write_error)?;
        Ok(FileStatistics {
            row_count: self.row_count,
            ..FileStatistics::default()
        })
    }
}
