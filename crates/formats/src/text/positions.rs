//! Positions in an uncompressed text file: where a split's rows start, and which line that is.

use std::sync::Arc;

use datafusion_hive_model::Result;

use super::TextFile;
use super::lines::LineReader;
use crate::Input;
use crate::line_serde::split_lines;
use crate::multiline::count_lines;

impl TextFile {
    /// Advances the split boundary `edge` to the start of a row. Both splits compute the same
    /// offset.
    pub(super) fn find_row_start(&self, input: &Arc<dyn Input>, edge: u64) -> Result<u64> {
        let finder = self.serde.create_row_finder();
        let Some(mut finder) = finder.filter(|_| (1..input.size()).contains(&edge)) else {
            return Ok(edge);
        };
        let mut chunks = LineReader::open_split(input.clone(), edge..u64::MAX, 0);
        while let Some(chunk) = chunks.next_chunk()?.map(<[u8]>::to_vec) {
            let start = chunks.position() - chunk.len() as u64;
            let found = split_lines(&chunk).find_map(|line| {
                let text = self.charset.decode(line.get(&chunk).unwrap_or_default());
                finder(start + u64::from(line.start), &text)
            });
            if let Some(position) = found {
                return Ok(position);
            }
        }
        Ok(input.size())
    }

    /// The number, from 1, of the first line that a split which starts at `start` decodes.
    pub(super) fn get_first_line_number(&self, input: &Arc<dyn Input>, start: u64) -> Result<u64> {
        if start == 0 {
            return Ok(self.header_line_count as u64 + 1);
        }
        let (mut chunks, mut number) = (LineReader::open_split(input.clone(), 0..start, 0), 1);
        while let Some(chunk) = chunks.next_chunk()? {
            number += count_lines(chunk);
        }
        Ok(number)
    }
}
