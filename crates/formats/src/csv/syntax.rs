//! Where a CSV field ends, and what its quotes and escapes mean.
//!
//! This follows OpenCSV 2.3's `CSVParser`, except that only a field's first character can open a
//! quote. In OpenCSV, the quote in `5" nail` would consume the rest of the line. Also, unless
//! `escapeChar` is declared, a backslash is literal outside quotes, and inside them escapes only a
//! quote or a backslash. OpenCSV drops it everywhere, which corrupts Windows paths.

use datafusion_hive_model::{Error, Result};

use crate::byte_set::ByteSet;
use crate::cells::{Cell, CellKind};
use crate::settings::Settings;

#[derive(Clone)]
pub(super) struct CsvSyntax {
    /// One character, in UTF-8.
    pub(super) separator: Vec<u8>,
    pub(super) quote: u8,
    pub(super) escape: u8,
    is_escape_declared: bool,
    unquoted_stop_bytes: ByteSet<5>,
    quoted_stop_bytes: ByteSet<2>,
    line_stop_bytes: ByteSet<3>,
}

impl CsvSyntax {
    pub(super) fn new(settings: &Settings) -> Result<Self> {
        let character = |key, default| {
            settings
                .get(key)
                .and_then(|value| value.chars().next())
                .unwrap_or(default)
        };
        let ascii = |key, default| match character(key, default) {
            found if found.is_ascii() => Ok(found as u8),
            found => Err(Error::unsupported(format!(
                "{key} '{found}' is not supported: the character must be ASCII"
            ))),
        };
        let separator = character("separatorChar", ',').to_string().into_bytes();
        let quote = ascii("quoteChar", '"')?;
        // Hive takes `"` to mean OpenCSV's default, which is the backslash.
        let (escape, is_escape_declared) = match ascii("escapeChar", '"')? {
            b'"' => (b'\\', false),
            other => (other, true),
        };
        let stops = [separator[0], quote, escape, b'\n', b'\r'];
        if stops[1..].contains(&separator[0])
            || b"\r\n".contains(&quote)
            || b"\r\n".contains(&escape)
        {
            return Err(Error::invalid(
                "separatorChar must differ from quoteChar and escapeChar, and none may be a line break",
            ));
        }
        let unquoted_escape = if is_escape_declared { escape } else { quote };
        Ok(Self {
            unquoted_stop_bytes: ByteSet::from_bytes([
                separator[0],
                quote,
                unquoted_escape,
                b'\n',
                b'\r',
            ]),
            separator,
            quote,
            escape,
            is_escape_declared,
            quoted_stop_bytes: ByteSet::from_bytes([quote, escape]),
            line_stop_bytes: ByteSet::from_bytes([quote, b'\n', b'\r']),
        })
    }

    /// The field at `start` and the position after it, or `None` if its quote is still open.
    #[inline(always)]
    pub(super) fn scan_field(&self, data: &[u8], start: usize) -> Option<(Cell, usize)> {
        if data.get(start) == Some(&self.quote) {
            let stop = self.quoted_stop_bytes.find(data, start + 1, data.len());
            if *data.get(stop)? == self.quote && self.is_field_end(data, stop + 1) {
                return Some((Cell::new(CellKind::Plain, start + 1, stop), stop + 1));
            }
        } else {
            let stop = self.unquoted_stop_bytes.find(data, start, data.len());
            if self.is_field_end(data, stop) {
                return Some((Cell::new(CellKind::Plain, start, stop), stop));
            }
        }
        let end = self.unescape_field(data, start, false, |_| {})?;
        Some((Cell::new(CellKind::Escaped, start, end), end))
    }

    /// Where the next field starts, if a separator is at `end`.
    #[inline(always)]
    pub(super) fn find_next_field(&self, data: &[u8], end: usize) -> Option<usize> {
        let found = match self.separator[..] {
            [byte] => data.get(end) == Some(&byte),
            _ => data[end..].starts_with(&self.separator),
        };
        found.then(|| end + self.separator.len())
    }

    /// The end of the row that has a field at `start`, or `None` if a quote is still open.
    #[inline]
    pub(super) fn skip_fields(&self, data: &[u8], mut start: usize) -> Option<usize> {
        let stop = self.line_stop_bytes.find(data, start, data.len());
        if data.get(stop) != Some(&self.quote) {
            return Some(stop);
        }
        loop {
            let (_, end) = self.scan_field(data, start)?;
            match self.find_next_field(data, end) {
                Some(next) => start = next,
                None => return Some(end),
            }
        }
    }

    /// Whether a quote is open at the end of `line`, given whether one was at its start.
    pub(super) fn ends_in_quotes(&self, line: &[u8], in_quotes: bool) -> bool {
        if memchr::memchr(self.quote, line).is_none() {
            return in_quotes;
        }
        let Some(end) = self.unescape_field(line, 0, in_quotes, |_| {}) else {
            return true;
        };
        self.find_next_field(line, end)
            .is_some_and(|next| self.skip_fields(line, next).is_none())
    }

    /// Passes each unescaped byte of the field at `position` to `emit`, and returns the position
    /// after the field.
    ///
    /// Returns `None` if the quote is still open, or if an escaped quote was meant to close it, as
    /// in `"C:\dir\"`. Then the opening quote of a later field closes it, and text follows that
    /// quote.
    #[inline(never)]
    pub(super) fn unescape_field(
        &self,
        data: &[u8],
        mut position: usize,
        resumed: bool,
        mut emit: impl FnMut(u8),
    ) -> Option<usize> {
        let is_padding = |&position: &usize| {
            matches!(data[position], b' ' | b'\t') && !self.is_field_end(data, position)
        };
        let first = position + (position..data.len()).take_while(is_padding).count();
        let opens = !resumed && data.get(first) == Some(&self.quote);
        if opens {
            position = first + 1;
        }
        let was_quoted = resumed || opens;
        let mut in_quotes = was_quoted;
        let (start, mut has_escaped_quote, mut has_escaped_end) = (position, false, false);
        let mut has_trailing_text = false;
        while in_quotes || !self.is_field_end(data, position) {
            let (byte, next) = (*data.get(position)?, data.get(position + 1).copied());
            position += 1;
            let is_quote = byte == self.quote;
            let is_escape = byte == self.escape && (in_quotes || self.is_escape_declared);
            match next {
                _ if !is_quote && !is_escape => emit(byte),
                Some(next) if next == self.quote || (next == self.escape && !is_quote) => {
                    emit(next);
                    position += 1;
                    if in_quotes && !is_quote && next == self.quote {
                        has_escaped_quote = true;
                        has_escaped_end |= self.is_field_end(data, position);
                    }
                }
                // A declared escape before any other character is dropped.
                _ if !is_quote && self.is_escape_declared => {}
                _ if !is_quote => emit(byte),
                _ if was_quoted && self.is_field_end(data, position) => in_quotes = false,
                _ => {
                    emit(byte);
                    has_trailing_text |= in_quotes;
                    in_quotes = was_quoted && !in_quotes;
                }
            }
        }
        let spans_lines = || memchr::memchr2(b'\n', b'\r', &data[start..position]).is_some();
        let is_misquoted =
            has_trailing_text && (has_escaped_end || has_escaped_quote && spans_lines());
        (!is_misquoted).then_some(position)
    }

    #[inline(always)]
    fn is_field_end(&self, data: &[u8], position: usize) -> bool {
        self.find_next_field(data, position).is_some()
            || matches!(data.get(position), None | Some(b'\n' | b'\r'))
    }
}
