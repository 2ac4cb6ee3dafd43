//! Checks whether the header and footer lines of a file hold anything that a rewrite would discard.

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion_hive_model::{Field, Result};

use super::TextFile;
use super::lines::LineReader;
use crate::Input;
use crate::codec::Codec;
use crate::line_serde::split_lines;

impl TextFile {
    /// The first skipped line that is neither blank nor the column names, which the writer restores.
    pub(super) fn find_skipped_content(
        &self,
        input: &Arc<dyn Input>,
        codec: Option<Codec>,
        columns: &[Field],
    ) -> Result<Option<String>> {
        let column_names: String = columns.iter().map(|it| normalize_names(&it.name)).collect();
        let decode = |line: &[u8]| String::from_utf8_lossy(&self.charset.decode(line)).into_owned();
        let (mut header_left, mut footer) = (self.header_line_count, VecDeque::new());
        let mut chunks = LineReader::open_whole_file(Arc::clone(input), codec, 0, 0)?;
        while (header_left > 0 || self.footer_line_count > 0)
            && let Some(chunk) = chunks.next_chunk()?
        {
            let chunk_lines = Vec::from_iter(split_lines(chunk).filter_map(|line| line.get(chunk)));
            let (header, rest) = chunk_lines.split_at(header_left.min(chunk_lines.len()));
            header_left -= header.len();
            let has_content =
                |line: &String| !line.trim().is_empty() && normalize_names(line) != column_names;
            if let Some(line) = header.iter().map(|line| decode(line)).find(has_content) {
                return Ok(Some(line));
            }
            let last_lines = &rest[rest.len().saturating_sub(self.footer_line_count)..];
            footer.extend(last_lines.iter().map(|line| decode(line)));
            footer.drain(..footer.len().saturating_sub(self.footer_line_count));
        }
        Ok(footer.into_iter().find(|line| !line.trim().is_empty()))
    }
}

/// The letters and digits of `names` in lower case, without quotes and delimiters.
fn normalize_names(names: &str) -> String {
    let characters = names.chars().filter(|it| it.is_alphanumeric());
    characters.flat_map(char::to_lowercase).collect()
}
