//! Splits a text file into chunks of whole lines, in one buffer that stays in the CPU cache.
//!
//! LF, CRLF and a lone CR end a line. A line belongs to the split that holds its first byte.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use datafusion_hive_model::{Error, Result};
use memchr::{memchr2, memrchr2};

use crate::Input;
use crate::codec::Codec;
use crate::codec::file::open_compressed_file;
use crate::line_serde::MAX_ROW_BYTES;
use crate::stream::{InputStream, convert_read_error};

pub(super) const BOM: &[u8] = b"\xEF\xBB\xBF";

const CHUNK_BYTES: usize = 128 << 10;

/// How far to read past a split's end at first, to finish its last line.
const SPLIT_OVERRUN_BYTES: usize = 4 << 10;

pub(super) struct LineReader {
    source: Box<dyn Read + Send>,
    buffer: Vec<u8>,
    /// The bytes of `buffer` that were read and not yet returned.
    pending: Range<usize>,
    /// The position in the file of the buffer's first byte.
    offset: u64,
    /// LineReader that start here or later belong to another split.
    end: u64,
    /// The lines still to drop at the start.
    lines_to_skip: usize,
    footer_line_count: usize,
    is_at_eof: bool,
    is_finished: bool,
}

impl LineReader {
    /// The lines that start in `range` of an uncompressed file.
    pub(super) fn open_split(input: Arc<dyn Input>, range: Range<u64>, header: usize) -> Self {
        // Reading starts one byte early, so the first line always belongs to the previous split.
        let position = range.start.saturating_sub(1);
        let skip = if range.start == 0 { header } else { 1 };
        let capacity = input.size().saturating_add(1).min(CHUNK_BYTES as u64) as usize;
        Self {
            offset: position,
            end: range.end,
            ..Self::new(Box::new(InputStream { input, position }), capacity, skip, 0)
        }
    }

    pub(super) fn open_whole_file(
        input: Arc<dyn Input>,
        codec: Option<Codec>,
        header: usize,
        footer: usize,
    ) -> Result<Self> {
        let size = input.size().min(CHUNK_BYTES as u64) as usize;
        let (source, capacity): (Box<dyn Read + Send>, _) = match codec {
            Some(codec) => (open_compressed_file(input, codec)?, CHUNK_BYTES),
            None => (Box::new(InputStream { input, position: 0 }), size + 1),
        };
        Ok(Self::new(source, capacity, header, footer))
    }

    fn new(source: Box<dyn Read + Send>, capacity: usize, skip: usize, footer: usize) -> Self {
        Self {
            source,
            buffer: vec![0; capacity],
            pending: 0..0,
            offset: 0,
            end: u64::MAX,
            lines_to_skip: skip,
            footer_line_count: footer,
            is_at_eof: false,
            is_finished: false,
        }
    }

    /// The next lines, each with its ending. A last line without one gets a line feed.
    pub(super) fn next_chunk(&mut self) -> Result<Option<&[u8]>> {
        while !self.is_finished {
            self.fill_buffer()?;
            let lines = self.take_lines();
            let mut chunk = &self.buffer[lines.clone()];
            let mut skipped = 0;
            if self.offset == 0 {
                if matches!(self.buffer[..], [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]) {
                    return Err(Error::unsupported("UTF-16 text is not supported")
                        .with_help("save the file as UTF-8"));
                }
                if lines.start == 0 && chunk.starts_with(BOM) {
                    skipped = BOM.len();
                    chunk = &chunk[skipped..];
                }
            }
            if !chunk.is_empty() {
                return Ok(Some(&self.buffer[lines.start + skipped..lines.end]));
            }
        }
        Ok(None)
    }

    /// The position in the file just after the lines last returned.
    pub(super) fn position(&self) -> u64 {
        self.offset + self.pending.start as u64
    }

    /// Moves the pending bytes to the start of the buffer and reads more after them.
    fn fill_buffer(&mut self) -> Result<()> {
        let mut filled = self.pending.len();
        self.buffer.copy_within(self.pending.clone(), 0);
        self.offset += self.pending.start as u64;
        if filled > MAX_ROW_BYTES {
            let what = if self.footer_line_count > 0 {
                " with the footer"
            } else {
                ""
            };
            return Err(Error::invalid(format!(
                "the line at byte {}{what} is longer than the limit of {} MiB",
                self.offset,
                MAX_ROW_BYTES >> 20
            )));
        }
        if filled > self.buffer.len() / 2 {
            self.buffer.resize((filled * 2).min(MAX_ROW_BYTES + 2), 0);
        }
        let in_split = self.end.saturating_sub(self.offset).min(1 << 30) as usize;
        let read_length = (in_split.max(filled * 2) + SPLIT_OVERRUN_BYTES).min(self.buffer.len());
        while filled < read_length && !self.is_at_eof {
            let buffer = &mut self.buffer[filled..read_length];
            let length = self.source.read(buffer).map_err(convert_read_error)?;
            self.is_at_eof = length == 0;
            filled += length;
        }
        let rest = &self.buffer[..filled];
        let is_only_bom = self.offset == 0 && rest == BOM;
        if self.is_at_eof && !is_only_bom && !matches!(rest, [] | [.., b'\n' | b'\r']) {
            // The read that reached the end of the file left capacity for this byte.
            self.buffer[filled] = b'\n';
            filled += 1;
        }
        self.pending = 0..filled;
        Ok(())
    }

    /// Takes the whole lines that are pending, except header lines, footer lines and lines of other
    /// splits.
    fn take_lines(&mut self) -> Range<usize> {
        let mut data = &self.buffer[..self.pending.end];
        if !self.is_at_eof {
            // The LF of a CRLF may not have been read yet.
            data = data.strip_suffix(b"\r").unwrap_or(data);
        }
        let (mut start, mut chunk_end) = (0, find_last_line_end(data));
        while self.lines_to_skip > 0 && start < chunk_end {
            start = find_next_line_end(data, start);
            self.lines_to_skip -= 1;
        }
        for _ in 0..self.footer_line_count {
            if chunk_end <= start {
                break;
            }
            let ending = if data[..chunk_end].ends_with(b"\r\n") {
                2
            } else {
                1
            };
            chunk_end = find_last_line_end(&data[..chunk_end - ending]);
        }
        self.is_finished = self.is_at_eof;
        let end = self.end.saturating_sub(self.offset);
        if chunk_end as u64 >= end {
            self.is_finished = true;
            chunk_end = if start as u64 >= end {
                start
            } else {
                find_next_line_end(data, end as usize - 1)
            };
        }
        self.pending.start = chunk_end;
        start..chunk_end
    }
}

fn find_last_line_end(data: &[u8]) -> usize {
    memrchr2(b'\n', b'\r', data).map_or(0, |position| position + 1)
}

fn find_next_line_end(data: &[u8], from: usize) -> usize {
    match memchr2(b'\n', b'\r', &data[from..]).map(|position| from + position) {
        Some(position) if data[position..].starts_with(b"\r\n") => position + 2,
        Some(position) => position + 1,
        None => data.len(),
    }
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;
    use proptest::prelude::*;

    use super::*;

    fn split_naively(text: &str) -> Vec<String> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        text.lines().map(String::from).collect()
    }

    fn read_all_lines(mut lines: LineReader, capacity: usize) -> Vec<String> {
        lines.buffer = vec![0; capacity];
        let mut all = Vec::new();
        while let Some(chunk) = lines.next_chunk().unwrap() {
            assert!(matches!(chunk, [.., b'\n' | b'\r']));
            all.extend(split_naively(std::str::from_utf8(chunk).unwrap()));
        }
        all
    }

    proptest! {
        #[test]
        fn every_buffer_size_and_split_returns_each_line_once(
            bom in "\u{feff}?",
            text in "[ab\r\n]{0,24}",
            header in 0..3_usize,
            footer in 0..3_usize,
        ) {
            let input = Arc::new(Bytes::from(bom + &text));
            let expected = |header: usize, footer: usize| {
                let mut lines = split_naively(&text);
                lines.truncate(lines.len().saturating_sub(footer));
                lines.split_off(header.min(lines.len()))
            };
            for capacity in 1..input.len() + 2 {
                let lines = LineReader::open_whole_file(input.clone(), None, header, footer).unwrap();
                prop_assert_eq!(read_all_lines(lines, capacity), expected(header, footer));
                for width in [1, capacity] {
                    let splits = (0..input.size()).step_by(width).flat_map(|start| {
                        let range = start..start + width as u64;
                        read_all_lines(LineReader::open_split(input.clone(), range, header % 2), capacity % 7 + 1)
                    });
                    prop_assert_eq!(splits.collect::<Vec<_>>(), expected(header % 2, 0));
                }
            }
        }
    }
}
