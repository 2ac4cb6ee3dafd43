//! Decodes rows that may span lines, and so may span the chunks that a file is read in.

use datafusion_hive_model::{Error, Result};

use crate::batches::BatchBuilder;
use crate::builder::Span;
use crate::line_serde::{LineDecoder, MAX_ROW_BYTES};

/// An error, and its position in the data, if known.
pub(crate) struct ParseError(pub(crate) Option<usize>, pub(crate) Error);

impl From<Error> for ParseError {
    fn from(error: Error) -> Self {
        Self(None, error)
    }
}

pub(crate) trait RowParser: Send {
    /// Decodes the rows in `lines` and returns where the unfinished one starts, or else the length.
    /// No more lines follow if `is_last`.
    fn parse(
        &mut self,
        lines: &[u8],
        is_last: bool,
        out: &mut BatchBuilder,
    ) -> Result<usize, ParseError>;
}

pub(crate) struct MultilineDecoder<P> {
    parser: P,
    /// The lines of an unfinished row, and those received since the last attempt to parse it.
    pending: Vec<u8>,
    /// Waiting until the row has doubled keeps the work linear in its length.
    retry_length: usize,
    decoded_line_count: u64,
    failed_line: Option<u64>,
}

impl<P: RowParser> MultilineDecoder<P> {
    pub(crate) fn new(parser: P) -> Self {
        Self {
            parser,
            pending: Vec::new(),
            retry_length: 0,
            decoded_line_count: 0,
            failed_line: None,
        }
    }

    fn parse(&mut self, lines: &[u8], is_last: bool, out: &mut BatchBuilder) -> Result<()> {
        let parsed = self.parser.parse(lines, is_last, out).and_then(|used| {
            if lines.len() - used > MAX_ROW_BYTES {
                let message = format!(
                    "a row is longer than the limit of {} MiB",
                    MAX_ROW_BYTES >> 20
                );
                return Err(ParseError(Some(used), Error::invalid(message)));
            }
            Ok(used)
        });
        match parsed {
            Ok(used) => {
                self.decoded_line_count += count_lines(&lines[..used]);
                self.pending.extend_from_slice(&lines[used..]);
                self.retry_length = (self.pending.len() * 2).min(MAX_ROW_BYTES);
                Ok(())
            }
            Err(ParseError(position, error)) => {
                self.failed_line = position
                    .map(|position| self.decoded_line_count + count_lines(&lines[..position]));
                Err(error)
            }
        }
    }

    fn parse_pending(&mut self, is_last: bool, out: &mut BatchBuilder) -> Result<()> {
        let lines = std::mem::take(&mut self.pending);
        self.parse(&lines, is_last, out)
    }
}

impl<P: RowParser> LineDecoder for MultilineDecoder<P> {
    fn decode_lines(&mut self, lines: &[u8], out: &mut BatchBuilder) -> Result<()> {
        if self.pending.is_empty() {
            return self.parse(lines, false, out);
        }
        self.pending.extend_from_slice(lines);
        if self.pending.len() < self.retry_length {
            return Ok(());
        }
        self.parse_pending(false, out)
    }

    fn decode_records(
        &mut self,
        data: &[u8],
        records: &[Span],
        out: &mut BatchBuilder,
    ) -> Result<()> {
        for record in records {
            self.pending
                .extend_from_slice(record.get(data).unwrap_or_default());
            if !self.pending.ends_with(b"\n") || record.start == record.end {
                self.pending.push(b'\n');
            }
        }
        self.parse_pending(true, out)
    }

    fn finish(&mut self, out: &mut BatchBuilder) -> Result<()> {
        self.parse_pending(true, out)
    }

    fn failed_line(&self) -> Option<u64> {
        self.failed_line
    }
}

/// The line endings in `data`, for messages. A lone CR counts only where there is no LF.
pub(crate) fn count_lines(data: &[u8]) -> u64 {
    match memchr::memchr_iter(b'\n', data).count() {
        0 => memchr::memchr_iter(b'\r', data).count() as u64,
        feeds => feeds as u64,
    }
}
