//! Writes a SequenceFile as Hive does, with empty keys and rows as `Text`. A codec enables block
//! compression.

use std::io::Write;

use arrow_array::RecordBatch;
use datafusion_hive_model::{Field, Result};

use crate::charset::Charset;
use crate::hadoop::{ContainerKind, Header, vint, write_length};
use crate::line_serde::{LineEncoder, encode_in_chunks};
use crate::stream::convert_write_error;
use crate::text::TextFile;
use crate::{FileStatistics, FileWriter, Sink, WriteOptions};

/// An empty `BytesWritable`.
const KEY: [u8; 4] = [0; 4];

/// The bytes between sync markers. They are Hadoop's defaults.
const UNCOMPRESSED_SYNC_INTERVAL: usize = 100 << 10;
const COMPRESSED_SYNC_INTERVAL: usize = 1_000_000;

pub(super) struct SequenceWriter {
    encoder: Box<dyn LineEncoder>,
    charset: Charset,
    footer_line_count: usize,
    row_count: u64,
    records: RecordBuffer,
}

impl SequenceWriter {
    pub(super) fn new(
        settings: &TextFile,
        fields: &[Field],
        options: &WriteOptions,
        mut sink: Sink,
    ) -> Result<Self> {
        let encoder = settings.serde.create_encoder(fields, true)?;
        let codec = settings.codec.select_codec(options)?;
        let (blocks, text) = (codec.is_some(), true);
        let header = Header::new(ContainerKind::Sequence { blocks, text }, codec);
        sink.write_all(&header.to_bytes())
            .map_err(convert_write_error)?;
        let mut records = RecordBuffer {
            sink,
            header,
            record_count: 0,
            lengths: Vec::new(),
            data: Vec::new(),
        };
        records.push_blank(settings.header_line_count)?;
        Ok(Self {
            encoder,
            charset: settings.charset,
            footer_line_count: settings.footer_line_count,
            row_count: 0,
            records,
        })
    }
}

impl FileWriter for SequenceWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.row_count += batch.num_rows() as u64;
        encode_in_chunks(self.encoder.as_mut(), batch, |lines, ends| {
            let starts = std::iter::once(&0).chain(ends);
            starts.zip(ends).try_for_each(|(&start, &end)| {
                let row = self.charset.encode(&lines[start..end - 1])?;
                self.records.push(&row)
            })
        })
    }

    fn memory_size(&self) -> usize {
        self.records.data.capacity() + self.records.lengths.capacity()
    }

    fn flush(&mut self) -> Result<()> {
        self.records.write_buffered_records()?;
        (self.records.data, self.records.lengths) = (Vec::new(), Vec::new());
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<FileStatistics> {
        self.records.push_blank(self.footer_line_count)?;
        self.records.write_buffered_records()?;
        self.records.sink.flush().map_err(convert_write_error)?;
        Ok(FileStatistics {
            row_count: self.row_count,
            ..FileStatistics::default()
        })
    }
}

/// The records since the last sync marker.
struct RecordBuffer {
    sink: Sink,
    header: Header,
    record_count: usize,
    /// With a codec, the length of each value.
    lengths: Vec<u8>,
    /// With a codec the values, else whole records.
    data: Vec<u8>,
}

impl RecordBuffer {
    fn push_blank(&mut self, count: usize) -> Result<()> {
        (0..count).try_for_each(|_| self.push(b""))
    }

    fn push(&mut self, row: &[u8]) -> Result<()> {
        // The value's length includes that of the row's length, which is known once it is written.
        let start = self.data.len();
        vint::write(row.len() as i64, &mut self.data);
        let length = self.data.len() - start + row.len();
        self.data.truncate(start);
        let run = if self.header.codec.is_some() {
            vint::write(length as i64, &mut self.lengths);
            COMPRESSED_SYNC_INTERVAL
        } else {
            write_length(KEY.len() + length, &mut self.data)?;
            write_length(KEY.len(), &mut self.data)?;
            self.data.extend(KEY);
            UNCOMPRESSED_SYNC_INTERVAL
        };
        vint::write_bytes(row, &mut self.data);
        self.record_count += 1;
        if self.data.len() >= run {
            self.write_buffered_records()?;
        }
        Ok(())
    }

    fn write_buffered_records(&mut self) -> Result<()> {
        let count = std::mem::take(&mut self.record_count);
        if count == 0 {
            return Ok(());
        }
        let mut out = self.header.sync_marker().to_vec();
        match self.header.codec {
            Some(codec) => {
                vint::write(count as i64, &mut out);
                let (key_lengths, keys) = (vec![KEY.len() as u8; count], KEY.repeat(count));
                for buffer in [&key_lengths, &keys, &self.lengths, &self.data] {
                    vint::write_bytes(&codec.compress(buffer)?, &mut out);
                }
            }
            None => out.extend_from_slice(&self.data),
        }
        self.lengths.clear();
        self.data.clear();
        self.sink.write_all(&out).map_err(convert_write_error)
    }
}
