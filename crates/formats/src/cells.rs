//! Locates the projected values of CSV and JSON rows, and converts their text to typed values.
//!
//! A first pass over a chunk only finds cells. They are converted column by column afterwards, so
//! that a filter can drop rows before most of that work is done.

use datafusion_hive_model::Result;

use crate::builder::{Builder, Span};
use crate::column::{Column, Values};
use crate::scalar::checked::{self, Parsed};
use crate::scalar::{Instant, LAST_DAY, TimestampFormats, parse, swar};

#[derive(Clone, Copy)]
pub(crate) struct Cell {
    pub(crate) span: Span,
    pub(crate) kind: CellKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CellKind {
    /// The bytes are the value's text, or the span is NULL.
    Plain,
    /// The bytes hold quotes or escapes.
    Escaped,
    /// A JSON object or array.
    Nested,
}

impl Cell {
    pub(crate) const NULL: Self = Self {
        span: Span::NULL,
        kind: CellKind::Plain,
    };

    #[inline]
    pub(crate) fn new(kind: CellKind, start: usize, end: usize) -> Self {
        Self {
            span: Span::new(start, end),
            kind,
        }
    }

    pub(crate) fn get_bytes(self, data: &[u8]) -> &[u8] {
        self.span.get(data).unwrap_or_default()
    }
}

/// Rows of cells. Each has one spare slot at its end, which receives the values that are not
/// projected.
pub(crate) struct CellGrid {
    cells: Vec<Cell>,
    width: usize,
}

impl CellGrid {
    pub(crate) fn new(slots: usize) -> Self {
        Self {
            cells: Vec::new(),
            width: slots + 1,
        }
    }

    pub(crate) fn row_count(&self) -> usize {
        self.cells.len() / self.width
    }

    /// Adds a row of NULLs.
    #[inline]
    pub(crate) fn push_row(&mut self) -> &mut [Cell] {
        let start = self.cells.len();
        self.cells.resize(start + self.width, Cell::NULL);
        &mut self.cells[start..]
    }

    pub(crate) fn truncate(&mut self, rows: usize) {
        self.cells.truncate(rows * self.width);
    }

    pub(crate) fn pop_row(&mut self) {
        self.truncate(self.row_count().saturating_sub(1));
    }

    pub(crate) fn get_column(&self, slot: usize, rows: impl Iterator<Item = u32>) -> Vec<Cell> {
        rows.map(|row| self.cells[row as usize * self.width + slot])
            .collect()
    }
}

/// Reads scalars as Hive's text does, and also the formats that exports and logs use: padding,
/// exponents in integers, zones in timestamps, and dates and times as numbers.
#[derive(Clone)]
pub(crate) struct ScalarConverter {
    pub(crate) timestamp_formats: TimestampFormats,
    /// Whether a numeric timestamp of up to 12 digits is in seconds. All others are in
    /// milliseconds.
    pub(crate) short_times_are_seconds: bool,
}

impl ScalarConverter {
    /// Pushes `cells`, with `unescape` giving the text of those that are not plain. Text that does
    /// not convert is NULL, and the first such cell that is not blank is returned.
    pub(crate) fn extend(
        &self,
        builder: &mut Builder,
        data: &[u8],
        cells: &[Cell],
        mut unescape: impl FnMut(Cell, &mut Vec<u8>),
    ) -> Option<Span> {
        let (mut spans, mut text, mut failed) = (Vec::with_capacity(cells.len()), Vec::new(), None);
        for run in cells.split_inclusive(|cell| cell.kind != CellKind::Plain) {
            let escaped = run.last().filter(|cell| cell.kind != CellKind::Plain);
            let plain = &run[..run.len() - usize::from(escaped.is_some())];
            spans.clear();
            spans.extend(plain.iter().map(|cell| cell.span));
            failed = failed.or(self.convert(builder, data, &spans));
            if let Some(&cell) = escaped {
                text.clear();
                unescape(cell, &mut text);
                let whole = [Span::new(0, text.len())];
                failed = failed.or(self.convert(builder, &text, &whole).and(Some(cell.span)));
            }
        }
        failed
    }

    fn convert(&self, builder: &mut Builder, data: &[u8], spans: &[Span]) -> Option<Span> {
        let first_invalid = match builder {
            Builder::Boolean(out) => {
                let parse = |text: &[u8]| parse::parse_boolean(text).map(u8::from);
                out.extend_parsed(
                    data,
                    spans,
                    |span| parse(span.get(data)?),
                    |text| parse(text.trim_ascii()).map(Parsed::exact),
                )
            }
            Builder::TinyInt(out) => out.extend_integers(data, spans, parse_integer),
            Builder::SmallInt(out) => out.extend_integers(data, spans, parse_integer),
            Builder::Int(out) => out.extend_integers(data, spans, parse_integer),
            Builder::BigInt(out) => out.extend_integers(data, spans, parse_integer),
            Builder::Float(out) => out.extend_parsed(
                data,
                spans,
                |span| parse::parse_float(span.get(data)?),
                |_| None,
            ),
            Builder::Double(out) => {
                out.extend_parsed(data, spans, |span| swar::parse_double(data, span), |_| None)
            }
            Builder::Decimal(out, precision, scale) => out.extend_parsed(
                data,
                spans,
                |span| swar::parse_decimal(data, span, *precision, *scale),
                |text| checked::parse_decimal(text.trim_ascii(), *precision, *scale),
            ),
            Builder::Date(out) => {
                let parse_fast = |span: Span| parse::parse_iso_date(span.get(data)?);
                out.extend_parsed(data, spans, parse_fast, parse_date)
            }
            Builder::Timestamp(out) => out.extend_parsed(data, spans, |_, text| {
                self.parse_timestamp(Some(text.trim_ascii()).filter(|text| !text.is_empty())?)
            }),
            other => {
                other.extend_text(data, spans);
                return None;
            }
        };
        builder.count_reformatted_text(data, spans);
        first_invalid
    }

    /// Appends a scalar that is not NULL, or fails if it would not read back.
    #[inline]
    pub(crate) fn format_value(
        &self,
        column: &Column,
        row: usize,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let start = out.len();
        column.format_value(row, out)?;
        match column.values {
            Values::Timestamp(..) => self.timestamp_formats.check_round_trip(&out[start..]),
            _ => Ok(()),
        }
    }

    fn parse_timestamp(&self, text: &[u8]) -> Option<Instant> {
        let written = self
            .timestamp_formats
            .parse(text)
            .or_else(|| parse::parse_timestamp(text));
        written
            .or_else(|| parse::parse_zoned_timestamp(text))
            .or_else(|| {
                let digits = text.iter().take_while(|&&byte| byte != b'.').count();
                let in_seconds = self.short_times_are_seconds && digits <= 12;
                // 21 digits of nanoseconds cover about 30,000 years.
                let nanos = parse::parse_decimal(text, 21, if in_seconds { 9 } else { 6 })?;
                Some(Instant {
                    seconds: nanos.div_euclid(1_000_000_000) as i64,
                    nanos: nanos.rem_euclid(1_000_000_000) as u32,
                })
            })
    }
}

/// Also accepts the day of a time with a zone, as written, and a count of days since 1970.
fn parse_date(text: &[u8]) -> Option<Parsed<i32>> {
    let text = text.trim_ascii();
    checked::parse_date(text).or_else(|| match parse::parse_zoned_timestamp(text) {
        Some(_) => {
            let (date, time) = text.split_at_checked(10)?;
            Some(Parsed {
                is_exact: !time.iter().any(checked::is_nonzero_digit),
                ..checked::parse_date(date)?
            })
        }
        None => lexical_core::parse(text)
            .ok()
            .filter(|days| (-LAST_DAY..=LAST_DAY).contains(days))
            .map(Parsed::exact),
    })
}

/// Also accepts padding and an exponent.
fn parse_integer<T: TryFrom<i64>>(text: &[u8]) -> Option<Parsed<T>> {
    let text = text.trim_ascii();
    checked::parse_integer(text).or_else(|| {
        let whole = parse::parse_decimal(text, 38, 18)? / 10_i128.pow(18);
        let value = i64::try_from(whole).ok()?.try_into().ok()?;
        Some(Parsed::with_scale(value, text, 0))
    })
}
