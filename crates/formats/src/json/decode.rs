//! Finds the rows of a JSON file, and handles malformed text.

use datafusion_hive_model::{Error, Field, Result};

use super::keys::{KeyMatcher, ProjectedField};
use super::scan::{self, ScanResult, SyntaxError};
use super::values::{DecodePlan, ValueDecoder, create_mismatch_error};
use super::{Json, JsonDialect, relaxed};
use crate::batches::BatchBuilder;
use crate::cells::{CellGrid, CellKind};
use crate::line_serde::has_content;
use crate::multiline::{ParseError, RowParser};

pub(super) struct JsonParser {
    json: Json,
    /// Each projected column's position, definition and decode plan.
    columns: Vec<(usize, Field, DecodePlan)>,
    keys: KeyMatcher,
    grid: CellGrid,
}

impl JsonParser {
    pub(super) fn new(json: &Json, declared: &[Field], columns: &[usize]) -> Result<Self> {
        let fields = || {
            columns
                .iter()
                .filter_map(|&position| Some((position, declared.get(position)?)))
        };
        let projected = fields().map(|(position, field)| ProjectedField {
            name: &field.name,
            former_names: &field.identity.aliases,
            position,
        });
        let column = |(position, field): (usize, &Field)| {
            let shape = DecodePlan::new(json, &field.hive_type)
                .map_err(|error| error.context(format!("column {}", field.name)))?;
            Ok((position, field.clone(), shape))
        };
        Ok(Self {
            json: json.clone(),
            keys: KeyMatcher::new(json, &projected.collect::<Vec<_>>()),
            columns: fields().map(column).collect::<Result<_>>()?,
            grid: CellGrid::new(columns.len()),
        })
    }

    /// Adds rows from `start` on, until the data ends or a row at the position returned has a
    /// syntax error.
    fn parse_rows(
        &mut self,
        data: &[u8],
        mut start: usize,
        out: &mut BatchBuilder,
    ) -> Result<(), (usize, SyntaxError)> {
        let is_strict = out.is_strict();
        loop {
            start = scan::skip_whitespace(data, start);
            if start == data.len() {
                return Ok(());
            }
            let end = match data[start] {
                b'{' if self.json.is_cloudtrail => self.parse_cloudtrail_records(data, start),
                b'{' => {
                    let end = self.keys.read_object(data, start, self.grid.push_row());
                    end.inspect_err(|_| self.grid.pop_row())
                }
                b'[' => Err(SyntaxError {
                    position: start,
                    reason: &"expected an object for each row, but found an array",
                }),
                _ => Err(SyntaxError {
                    position: start,
                    reason: &"expected '{'",
                }),
            };
            let end = end.map_err(|fault| (start, fault))?;
            let next = skip_row_trailer(data, end);
            if is_strict {
                self.count_unread_text(&data[start..end], &data[end..next], out);
            }
            start = next;
        }
    }

    /// Counts the last row if its `object` has a member that no column receives, or text follows it.
    #[cold]
    fn count_unread_text(&self, object: &[u8], trailer: &[u8], out: &mut BatchBuilder) {
        let trailer = Some(trailer.trim_ascii()).filter(|text| has_content(text, b","));
        if let Some(text) = self.keys.find_unread_member(object, 0).or(trailer) {
            out.add_row_loss(self.grid.row_count().saturating_sub(1), text);
        }
    }

    /// Adds the elements of a CloudTrail file's `Records`. Digest files have none.
    #[inline(never)]
    fn parse_cloudtrail_records(&mut self, data: &[u8], start: usize) -> ScanResult<usize> {
        let (mut array, mut records) = (None, Vec::new());
        let end = scan::visit_members(data, start, 0, |key, value| {
            if key.get_bytes(data).eq_ignore_ascii_case(b"records")
                && !value.get_bytes(data).is_empty()
            {
                array = Some(value);
            }
        })?;
        let mismatch_error = SyntaxError {
            position: start,
            reason: &"expected an array of objects in Records",
        };
        if let Some(array) = array {
            if array.kind != CellKind::Nested || !array.get_bytes(data).starts_with(b"[") {
                return Err(mismatch_error);
            }
            scan::visit_elements(data, array.span.start as usize, 0, |record| {
                records.push(record)
            })?;
        }
        if records.iter().any(|record| {
            record.kind != CellKind::Nested || !record.get_bytes(data).starts_with(b"{")
        }) {
            return Err(mismatch_error);
        }
        for record in records {
            self.keys
                .read_object(data, record.span.start as usize, self.grid.push_row())?;
        }
        Ok(end)
    }

    /// Handles the line at `start`, whose row has the syntax error `fault`, and returns where the
    /// line ends.
    fn recover_line(
        &mut self,
        data: &[u8],
        start: usize,
        fault: SyntaxError,
        out: &mut BatchBuilder,
    ) -> Result<usize, ParseError> {
        let line = get_rest_of_line(data, start);
        let is_openx = self.json.dialect == JsonDialect::OpenX;
        if is_openx && let Some(json) = relaxed::to_strict_json(line) {
            self.flush(data, out)?;
            if self.parse_rows(&json, 0, out).is_ok() {
                self.flush(&json, out)
                    .map_err(|ParseError(_, error)| ParseError(Some(start), error))?;
                return Ok(start + line.len());
            }
            self.grid.truncate(0);
        }
        // OpenX gives NULLs for a line that contains no JSON object.
        if self.json.ignores_malformed || (is_openx && !line.contains(&b'{') && data[start] != b'[')
        {
            out.add_row_loss(self.grid.row_count(), line);
            self.grid.push_row();
            return Ok(start + line.len());
        }
        let found = String::from_utf8_lossy(get_rest_of_line(data, fault.position));
        let message = match found.trim() {
            "" => "the JSON object that starts on this line is truncated".to_owned(),
            found => format!(
                "the row is not valid JSON: {} at '{found:.40}'",
                fault.reason
            ),
        };
        let help = "set the SerDe property ignore.malformed.json to read such lines as NULLs";
        Err(ParseError(
            Some(start),
            Error::corrupt(message).with_help(help),
        ))
    }

    /// Converts the rows found so far.
    fn flush(&mut self, data: &[u8], out: &mut BatchBuilder) -> Result<(), ParseError> {
        let mut failed_at = None;
        let appended = out.append(self.grid.row_count(), |position, rows, builder| {
            let index = self.columns.partition_point(|column| column.0 < position);
            let (_, field, shape) = &mut self.columns[index];
            let cells = self
                .grid
                .get_column(self.keys.slots[index], rows.iter().copied());
            let mut values = ValueDecoder {
                json: &self.json,
                data,
                first_mismatch: None,
            };
            values.extend(shape, &cells, builder);
            match values.first_mismatch {
                Some(span) if !self.json.ignores_malformed => {
                    failed_at = Some(span.start as usize);
                    Err(create_mismatch_error(
                        span.get(data).unwrap_or_default(),
                        &field.name,
                        &field.hive_type,
                    ))
                }
                _ => Ok(()),
            }
        });
        self.grid.truncate(0);
        appended.map_err(|error| ParseError(failed_at, error))
    }
}

impl RowParser for JsonParser {
    fn parse(
        &mut self,
        data: &[u8],
        is_last: bool,
        out: &mut BatchBuilder,
    ) -> Result<usize, ParseError> {
        let mut position = 0;
        let used = loop {
            match self.parse_rows(data, position, out) {
                Ok(()) => break data.len(),
                Err((start, fault)) if fault.position >= data.len() && !is_last => break start,
                Err((start, fault)) => position = self.recover_line(data, start, fault, out)?,
            }
        };
        self.flush(data, out)?;
        Ok(used)
    }
}

/// Hive ignores what follows an object on its line. This function skips that text too, unless it
/// may contain another object.
#[inline]
fn skip_row_trailer(data: &[u8], end: usize) -> usize {
    if matches!(scan::get_byte(data, end), b'\n' | b'\r' | b'{') {
        return end;
    }
    let tail = &data[end..];
    let stop = memchr::memchr3(b'\n', b'\r', b'{', tail).unwrap_or(tail.len());
    if scan::get_byte(tail, stop) != b'{' || matches!(tail[..stop].trim_ascii(), b"" | b",") {
        return end + stop;
    }
    end
}

fn get_rest_of_line(data: &[u8], start: usize) -> &[u8] {
    let rest = data.get(start..).unwrap_or_default();
    &rest[..memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())]
}
