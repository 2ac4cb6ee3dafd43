//! The interface of a SerDe whose rows are lines of a text file or values of a SequenceFile.
//!
//! The container decompresses, frames and converts to UTF-8. The SerDe gets many rows at once.

use arrow_array::RecordBatch;
use datafusion_hive_model::{Error, Field, Result};

use crate::batches::BatchBuilder;
use crate::builder::Span;

/// A line SerDe with its settings.
pub(crate) trait LineSerDe: Send + Sync {
    /// For a SerDe whose rows can span lines, a function that finds a row's start in the middle of
    /// a file.
    fn create_row_finder(&self) -> Option<RowFinder> {
        None
    }

    /// A decoder for one split. `columns` are the projected positions in `declared`, ascending.
    fn create_decoder(&self, declared: &[Field], columns: &[usize])
    -> Result<Box<dyn LineDecoder>>;

    /// An encoder for one file. `multiline` is true if the container allows a row to contain line
    /// breaks.
    fn create_encoder(&self, fields: &[Field], multiline: bool) -> Result<Box<dyn LineEncoder>>;
}

/// Takes each line's position and text in turn, until it returns the position of a row's start.
/// Starting it at a later line must never give an earlier position.
pub(crate) type RowFinder = Box<dyn FnMut(u64, &[u8]) -> Option<u64>>;

/// Turns bytes, which need not be valid UTF-8, into rows.
pub(crate) trait LineDecoder: Send {
    /// Decodes the next whole lines of a text file. Each ends in LF, CRLF or CR.
    fn decode_lines(&mut self, lines: &[u8], out: &mut BatchBuilder) -> Result<()>;

    /// Decodes the next values of a SequenceFile, one row each.
    fn decode_records(
        &mut self,
        data: &[u8],
        records: &[Span],
        out: &mut BatchBuilder,
    ) -> Result<()>;

    /// Called after the last line, for a decoder whose rows can span lines.
    fn finish(&mut self, _out: &mut BatchBuilder) -> Result<()> {
        Ok(())
    }

    /// After an error, the index of the line that caused it, counted from 0 among those given.
    fn failed_line(&self) -> Option<u64> {
        None
    }
}

/// Turns rows into UTF-8.
pub(crate) trait LineEncoder: Send {
    /// Appends each row and a line feed to `out`, and then the length of `out` to `ends`.
    fn encode(
        &mut self,
        batch: &RecordBatch,
        out: &mut Vec<u8>,
        ends: &mut Vec<usize>,
    ) -> Result<()>;
}

/// The longest line or record. It is Trino's default limit too.
pub(crate) const MAX_ROW_BYTES: usize = 100 << 20;

/// Encodes `batch` in chunks, and passes each chunk's bytes and row end offsets to `write`.
pub(crate) fn encode_in_chunks(
    encoder: &mut dyn LineEncoder,
    batch: &RecordBatch,
    mut write: impl FnMut(&[u8], &[usize]) -> Result<()>,
) -> Result<()> {
    const CHUNK_ROWS: usize = 1024;
    let (mut out, mut ends) = (Vec::new(), Vec::new());
    for first in (0..batch.num_rows()).step_by(CHUNK_ROWS) {
        out.clear();
        ends.clear();
        let part = batch.slice(first, CHUNK_ROWS.min(batch.num_rows() - first));
        encoder.encode(&part, &mut out, &mut ends)?;
        let starts = std::iter::once(&0).chain(&ends);
        if starts
            .zip(&ends)
            .any(|(position, end)| end - position > MAX_ROW_BYTES)
        {
            return Err(Error::invalid(format!(
                "a row is longer than the limit of {} MiB",
                MAX_ROW_BYTES >> 20
            )));
        }
        write(&out, &ends)?;
    }
    Ok(())
}

/// The lines of a chunk from [`LineDecoder::decode_lines`], without their endings.
pub(crate) fn split_lines(data: &[u8]) -> impl Iterator<Item = Span> {
    let mut start = 0;
    memchr::memchr2_iter(b'\n', b'\r', data).filter_map(move |end| {
        let line = Span::new(std::mem::replace(&mut start, end + 1), end);
        let is_crlf_line_feed = data[..=end].ends_with(b"\r\n");
        (!is_crlf_line_feed).then_some(line)
    })
}

/// Whether `fields` holds more than repetitions of `delimiter`.
pub(crate) fn has_content(fields: &[u8], delimiter: &[u8]) -> bool {
    fields.chunks(delimiter.len()).any(|part| part != delimiter)
}

/// Rejects arrays, maps and structs for a `format` that cannot represent them.
pub(crate) fn check_scalar<'a>(
    mut fields: impl Iterator<Item = &'a Field>,
    format: &str,
) -> Result<()> {
    match fields.find(|field| !field.hive_type.is_scalar()) {
        Some(field) => Err(Error::unsupported(format!(
            "column {} has type {}, which is not supported in {format}",
            field.name, field.hive_type
        ))),
        None => Ok(()),
    }
}
