//! Finds the projected fields of CSV rows and converts them.

use datafusion_hive_model::{Error, Result};

use super::Csv;
use crate::batches::BatchBuilder;
use crate::cells::{Cell, CellGrid};
use crate::line_serde::has_content;
use crate::multiline::{ParseError, RowParser};

pub(super) struct CsvParser {
    csv: Csv,
    /// The slot of each column up to the last one projected.
    slots: Vec<usize>,
    grid: CellGrid,
}

impl CsvParser {
    pub(super) fn new(csv: Csv, columns: &[usize]) -> Self {
        let slot = |column| columns.binary_search(&column).unwrap_or(columns.len());
        Self {
            csv,
            slots: (0..columns.last().map_or(0, |last| last + 1))
                .map(slot)
                .collect(),
            grid: CellGrid::new(columns.len()),
        }
    }

    /// Adds the row at `start` and returns where its line ending is, unless a quote is still open.
    #[inline(always)]
    fn parse_row(
        &mut self,
        data: &[u8],
        mut start: usize,
        out: &mut BatchBuilder,
    ) -> Option<usize> {
        let (syntax, row) = (&self.csv.syntax, self.grid.push_row());
        // In Hive, too, a blank line is a row of NULLs and not of one empty string.
        if matches!(data[start], b'\n' | b'\r') {
            return Some(start);
        }
        for &slot in &self.slots {
            let end;
            (row[slot], end) = syntax.scan_field(data, start)?;
            if self.csv.empty_is_null && matches!(data[start..end], [] | [b'"', b'"']) {
                row[slot] = Cell::NULL;
            }
            match syntax.find_next_field(data, end) {
                Some(next) => start = next,
                None => return Some(end),
            }
        }
        let end = syntax.skip_fields(data, start)?;
        if out.is_strict() && has_content(&data[start..end], &syntax.separator) {
            out.add_row_loss(self.grid.row_count() - 1, &data[start..end]);
        }
        Some(end)
    }
}

impl RowParser for CsvParser {
    fn parse(
        &mut self,
        data: &[u8],
        is_last: bool,
        out: &mut BatchBuilder,
    ) -> Result<usize, ParseError> {
        self.grid.truncate(0);
        let mut start = 0;
        while start < data.len() {
            let end = self.parse_row(data, start, out);
            if (is_last && end.is_none())
                || self
                    .csv
                    .is_too_long(&data[start..end.unwrap_or(data.len())])
            {
                return Err(ParseError(
                    Some(start),
                    self.csv.create_unclosed_quote_error(),
                ));
            }
            let Some(end) = end else {
                self.grid.pop_row();
                break;
            };
            start = data
                .len()
                .min(end + 1 + usize::from(data[end..].starts_with(b"\r\n")));
        }
        let Csv {
            syntax,
            converter: scalars,
            ..
        } = &self.csv;
        out.append(self.grid.row_count(), |column, rows, builder| {
            let cells = self
                .grid
                .get_column(self.slots[column], rows.iter().copied());
            scalars.extend(builder, data, &cells, |cell: Cell, text| {
                syntax.unescape_field(cell.get_bytes(data), 0, false, |byte| text.push(byte));
            });
            Ok(())
        })?;
        Ok(start)
    }
}

impl Csv {
    #[inline]
    pub(super) fn is_too_long(&self, row: &[u8]) -> bool {
        row.len() > self.max_multiline_row_bytes && memchr::memchr2(b'\n', b'\r', row).is_some()
    }

    fn create_unclosed_quote_error(&self) -> Error {
        Error::corrupt(format!(
            "a quote never closes, or a row with line breaks exceeds the limit of {} MiB",
            self.max_multiline_row_bytes >> 20
        ))
        .with_help(format!(
            "a quote after the escapeChar, {0}, does not close its field; if {0} is literal in this file, set escapeChar to a character that the file does not contain",
            char::from(self.syntax.escape)
        ))
    }
}
