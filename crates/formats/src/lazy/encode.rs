//! Writes values as delimited text, and rejects those that would not read back as they are.
//!
//! Hive writes such values silently: a delimiter in a string shifts the columns after it, and an
//! array that holds just one NULL comes back as NULL.

use std::sync::Arc;

use arrow_array::RecordBatch;
use datafusion_hive_model::{Error, Field, Result};

use super::DelimitedSyntax;
use crate::column::{Column, Values, get_union_member};
use crate::line_serde::LineEncoder;

/// A bit mask of the special roles of a byte. Bit n is the separator of level n.
type DelimiterMask = u32;
const LINE_BREAK: DelimiterMask = 1 << 30;
const ESCAPE: DelimiterMask = 1 << 31;

/// An `active` mask that disables checks. The caller searches for stray delimiters afterwards.
const UNCHECKED: DelimiterMask = 0;

/// Every byte that a number, date, boolean or base64 can hold.
fn may_be_in_scalar(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+-.: /=".contains(&byte)
}

pub(crate) struct Encoder {
    syntax: Arc<DelimitedSyntax>,
    fields: Vec<Field>,
    byte_masks: [DelimiterMask; 256],
    /// The combined mask of the bytes that can occur in a value other than a string.
    scalar_mask: DelimiterMask,
    /// Whether nothing nests or is escaped, and no value so far has held a special byte.
    is_plain: bool,
}

impl Encoder {
    pub(crate) fn new(
        syntax: Arc<DelimitedSyntax>,
        fields: &[Field],
        multiline: bool,
    ) -> Result<Self> {
        syntax.check_depth(fields)?;
        let is_line_break = |byte: &u8| matches!(byte, b'\n' | b'\r');
        if !multiline && syntax.field_delimiter().iter().any(is_line_break) && fields.len() > 1 {
            return Err(Error::invalid("field.delim must not be a line break"));
        }
        let mut meanings = [0; 256];
        for (level, &separator) in syntax.separators.iter().enumerate() {
            meanings[usize::from(separator)] |= 1 << level;
        }
        if let Some(escape) = syntax.escape {
            if syntax.separators.contains(&escape) {
                return Err(Error::invalid(
                    "escape.delim must differ from every delimiter",
                ));
            }
            meanings[usize::from(escape)] |= ESCAPE;
        }
        if !multiline {
            meanings[usize::from(b'\n')] |= LINE_BREAK;
            meanings[usize::from(b'\r')] |= LINE_BREAK;
        }
        let in_scalars = (0..=u8::MAX).filter(|&byte| may_be_in_scalar(byte));
        Ok(Self {
            scalar_mask: in_scalars.fold(0, |all, byte| all | meanings[usize::from(byte)]),
            is_plain: syntax.escape.is_none()
                && syntax.multibyte_delimiter.is_none()
                && !fields.is_empty()
                && fields.iter().all(|field| field.hive_type.is_scalar()),
            syntax,
            fields: fields.to_vec(),
            byte_masks: meanings,
        })
    }

    /// Appends a value as the cell of a columnar file, where no delimiter separates the columns.
    pub(crate) fn encode_cell(&self, column: &Column, row: usize, out: &mut Vec<u8>) -> Result<()> {
        self.encode_value(column, row, 1, LINE_BREAK, out)
    }

    #[inline]
    fn compute_mask(&self, text: &[u8]) -> DelimiterMask {
        let meaning = |all, &byte: &u8| all | self.byte_masks[usize::from(byte)];
        text.iter().fold(0, meaning)
    }

    /// `level` is the index of the next unused separator. `active` is the mask of the bytes that
    /// would end the value early.
    #[inline(always)]
    fn encode_value(
        &self,
        column: &Column,
        row: usize,
        level: usize,
        active: DelimiterMask,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let (start, null) = (out.len(), &self.syntax.null_marker);
        if column.is_null(row) {
            out.extend_from_slice(null);
            return self.check_verbatim(null, active);
        }
        match &column.values {
            Values::Text(texts) if active == UNCHECKED => {
                out.extend_from_slice(texts.get(row).as_bytes());
            }
            Values::Text(texts) => self.encode_text(texts.get(row).as_bytes(), active, out)?,
            Values::Array(..) | Values::Map(..) | Values::Struct(_) | Values::Union(_) => {
                self.encode_nested(&column.values, row, level, active, out)?;
            }
            _ => {
                column.format_value(row, out)?;
                if self.scalar_mask & (active | ESCAPE) != 0 {
                    self.check_verbatim(&out[start..], active)?;
                }
                if let Values::Timestamp(..) = column.values {
                    self.syntax
                        .timestamp_formats
                        .check_round_trip(&out[start..])?;
                }
            }
        }
        if out.len() - start == null.len() && out[start..].iter().eq(null) {
            return Err(create_null_marker_error(null));
        }
        Ok(())
    }

    /// Checks text that readers do not unescape.
    fn check_verbatim(&self, text: &[u8], active: DelimiterMask) -> Result<()> {
        let escapes = text.iter().rev();
        let escapes = escapes.take_while(|&&byte| Some(byte) == self.syntax.escape);
        if self.compute_mask(text) & active != 0 || escapes.count() % 2 == 1 {
            return Err(Error::invalid(format!(
                "the text '{}' contains a delimiter or escape character, which only strings can escape",
                text[..text.len().min(60)].escape_ascii()
            )));
        }
        Ok(())
    }

    #[inline]
    fn encode_text(&self, text: &[u8], active: DelimiterMask, out: &mut Vec<u8>) -> Result<()> {
        let found = self.compute_mask(text);
        match self.syntax.escape {
            Some(escape) if found != 0 => {
                for &byte in text {
                    match (self.byte_masks[usize::from(byte)], byte) {
                        (0, _) => out.push(byte),
                        (_, b'\n') => out.extend([escape, b'n']),
                        (_, b'\r') => out.extend([escape, b'r']),
                        (_, b'n' | b'r') => {
                            return Err(Error::invalid("the delimiters n and r cannot be escaped"));
                        }
                        _ => out.extend([escape, byte]),
                    }
                }
            }
            _ if found & active & LINE_BREAK != 0 => {
                return Err(create_unescaped_error("a line break"));
            }
            _ if found & active != 0 => return Err(create_unescaped_error("a delimiter")),
            _ => out.extend_from_slice(text),
        }
        Ok(())
    }

    fn write_separator(
        &self,
        level: usize,
        active: DelimiterMask,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let separator = self.syntax.separators[level];
        if self.byte_masks[usize::from(separator)] & active != 0 {
            return Err(Error::invalid(format!(
                "the delimiter '{}' is used at two levels of nesting",
                separator.escape_ascii()
            )));
        }
        out.push(separator);
        Ok(())
    }

    #[inline(never)]
    fn encode_nested(
        &self,
        values: &Values,
        row: usize,
        level: usize,
        active: DelimiterMask,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let (start, inner) = (out.len(), active | 1 << level);
        let part = |position: usize, out: &mut Vec<u8>| match position {
            0 => Ok(()),
            _ => self.write_separator(level, active, out),
        };
        match values {
            Values::Array(entries, elements) => {
                for (position, element) in entries.get(row).enumerate() {
                    part(position, out)?;
                    self.encode_value(elements, element, level + 1, inner, out)?;
                }
                if out.len() == start && !entries.get(row).is_empty() {
                    return Err(Error::invalid(
                        "an array of one empty value has the same text as an empty array",
                    ));
                }
            }
            Values::Map(entries, pair) => {
                let in_entry = inner | 1 << (level + 1);
                for (position, entry) in entries.get(row).enumerate() {
                    part(position, out)?;
                    self.encode_value(&pair[0], entry, level + 2, in_entry, out)?;
                    self.write_separator(level + 1, inner, out)?;
                    // Only an entry's first key delimiter counts.
                    self.encode_value(&pair[1], entry, level + 2, inner, out)?;
                }
            }
            Values::Struct(fields) => {
                for (position, field) in fields.iter().enumerate() {
                    part(position, out)?;
                    self.encode_value(field, row, level + 1, inner, out)?;
                }
            }
            Values::Union(fields) => {
                let (_, member) = get_union_member(fields, row)?;
                self.encode_value(&fields[0], row, level + 1, inner, out)?;
                part(1, out)?;
                self.encode_value(member, row, level + 1, inner, out)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Writes plain scalars without inspecting them, and then counts the delimiters and line ends
    /// in one fast pass. Returns whether the counts show that no value contained one.
    fn try_encode_unchecked(
        &self,
        columns: &[Column],
        rows: usize,
        out: &mut Vec<u8>,
        ends: &mut Vec<usize>,
    ) -> bool {
        let (start, delimiter) = (out.len(), self.syntax.separators[0]);
        for row in 0..rows {
            for column in columns {
                if self.encode_value(column, row, 1, UNCHECKED, out).is_err() {
                    return false;
                }
                out.push(delimiter);
            }
            out.pop();
            out.push(b'\n');
            ends.push(out.len());
        }
        let count = |byte| memchr::memchr_iter(byte, &out[start..]).count();
        [delimiter, b'\n', b'\r'].map(count) == [rows * (columns.len() - 1), rows, 0]
    }

    fn encode_field(
        &self,
        column: &Column,
        row: usize,
        is_last: bool,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let syntax = &*self.syntax;
        let takes_rest = is_last && syntax.last_takes_rest;
        let (start, is_long) = (out.len(), syntax.multibyte_delimiter.is_some());
        let active = LINE_BREAK | DelimiterMask::from(!takes_rest && !is_long);
        self.encode_value(column, row, 1, active, out)?;
        let length = out.len() - start;
        match (is_last, is_long) {
            (true, _) => {}
            (false, true) => out.extend_from_slice(syntax.field_delimiter()),
            (false, false) => out.push(syntax.separators[0]),
        }
        // A long delimiter can also arise from a value's end and the delimiter after it.
        if is_long
            && !takes_rest
            && syntax.find_field_delimiter(&out[start..]) != (!is_last).then_some(length)
        {
            return Err(create_unescaped_error("a delimiter"));
        }
        Ok(())
    }
}

#[cold]
fn create_null_marker_error(null: &[u8]) -> Error {
    let null = null.escape_ascii();
    Error::invalid(format!("a value has the same text as NULL, '{null}'"))
}

#[cold]
fn create_unescaped_error(what: &str) -> Error {
    Error::invalid(format!(
        "a value contains {what} and would not read back unchanged"
    ))
    .with_help(
        "give the table an escape character (ESCAPED BY or textfile_field_separator_escape), \
         or use another format",
    )
}

impl LineEncoder for Encoder {
    fn encode(
        &mut self,
        batch: &RecordBatch,
        out: &mut Vec<u8>,
        ends: &mut Vec<usize>,
    ) -> Result<()> {
        let columns = Column::from_batch(batch, &self.fields)?;
        if self.is_plain {
            let before = (out.len(), ends.len());
            if self.try_encode_unchecked(&columns, batch.num_rows(), out, ends) {
                return Ok(());
            }
            self.is_plain = false;
            out.truncate(before.0);
            ends.truncate(before.1);
        }
        for row in 0..batch.num_rows() {
            for (position, column) in columns.iter().enumerate() {
                self.encode_field(column, row, position + 1 == columns.len(), out)
                    .map_err(|e| e.context(format!("column {}", self.fields[position].name)))?;
            }
            out.push(b'\n');
            ends.push(out.len());
        }
        Ok(())
    }
}
