//! Builders of fixed-width values.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, make_array, new_empty_array};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, BooleanBufferBuilder, Buffer, NullBuffer};
use arrow_schema::DataType;
use datafusion_hive_model::{Error, HiveType, Result, TimestampPrecision};

use super::Span;
use crate::loss::Losses;
use crate::scalar::checked::Parsed;
use crate::scalar::{Instant, parse, swar};

/// The positions of NULLs, so that other values cost nothing.
#[derive(Default)]
pub(super) struct NullIndices(Vec<usize>);

impl NullIndices {
    pub(super) fn push(&mut self, position: usize) {
        self.0.push(position);
    }

    pub(super) fn finish(&mut self, len: usize) -> Option<NullBuffer> {
        if self.0.is_empty() {
            return None;
        }
        let mut valid = BooleanBufferBuilder::new(len);
        valid.append_n(len, true);
        self.0
            .drain(..)
            .for_each(|index| valid.set_bit(index, false));
        Some(valid.finish().into())
    }
}

/// Takes `values` and leaves an empty vector with capacity for a similar batch.
pub(super) fn take_values<T>(values: &mut Vec<T>) -> Vec<T> {
    let buffer = Vec::with_capacity(values.len() + values.len() / 8);
    std::mem::replace(values, buffer)
}

#[derive(Default)]
pub(crate) struct PrimitiveBuilder<T> {
    values: Vec<T>,
    nulls: NullIndices,
    pub(crate) losses: Losses,
}

/// Whether `text` stands for NULL in a column that is not text, so that no value is lost.
#[inline]
fn is_null_text(text: &[u8]) -> bool {
    matches!(text.trim_ascii(), b"" | br"\N")
}

impl<T: ArrowNativeType> PrimitiveBuilder<T> {
    pub(crate) fn len(&self) -> usize {
        self.values.len()
    }

    #[inline]
    pub(crate) fn push(&mut self, value: Option<T>) {
        if value.is_none() {
            self.nulls.push(self.values.len());
        }
        self.values.push(value.unwrap_or_default());
    }

    pub(crate) fn push_null(&mut self) {
        self.push(None);
    }

    /// Pushes the result of `decode` for each of `cells`.
    pub(crate) fn extend(&mut self, cells: &[Span], decode: impl FnMut(Span) -> Option<T>) {
        self.extend_with_fallback(cells, decode, |_, _, _| None);
    }

    /// Like [`Self::extend`], but a cell that `decode` rejects goes to `fallback`, with its index.
    #[inline(never)]
    pub(crate) fn extend_with_fallback(
        &mut self,
        cells: &[Span],
        mut decode: impl FnMut(Span) -> Option<T>,
        mut fallback: impl FnMut(Span, usize, &mut Losses) -> Option<T>,
    ) {
        let first = self.values.len();
        self.values.resize(first + cells.len(), T::default());
        for (row, (slot, &cell)) in self.values[first..].iter_mut().zip(cells).enumerate() {
            if let Some(value) = decode(cell) {
                *slot = value;
                continue;
            }
            std::hint::cold_path();
            match fallback(cell, first + row, &mut self.losses) {
                Some(value) => *slot = value,
                None => self.nulls.push(first + row),
            }
        }
    }

    /// Parses each cell with `parse_fast`, which accepts only exact values, or else with
    /// `parse_checked`. Returns the first cell that is invalid.
    #[inline]
    pub(crate) fn extend_parsed(
        &mut self,
        data: &[u8],
        cells: &[Span],
        parse_fast: impl Fn(Span) -> Option<T>,
        parse_checked: impl Fn(&[u8]) -> Option<Parsed<T>>,
    ) -> Option<Span> {
        let mut first_invalid = None;
        self.extend_with_fallback(cells, parse_fast, |cell, index, losses| {
            let text = cell.get(data).filter(|text| !is_null_text(text))?;
            let parsed = parse_checked(text);
            if !parsed.as_ref().is_some_and(|parsed| parsed.is_exact) {
                losses.add_text(index, text);
            }
            first_invalid = first_invalid.or(parsed.is_none().then_some(cell));
            Some(parsed?.value)
        });
        first_invalid
    }

    pub(super) fn finish(&mut self, data_type: &DataType) -> Result<ArrayRef> {
        let len = self.len();
        let nulls = self.nulls.finish(len);
        let values = Buffer::from_vec(take_values(&mut self.values));
        if *data_type == DataType::Boolean {
            let bits = BooleanBuffer::collect_bool(len, |row| values[row] != 0);
            return Ok(Arc::new(BooleanArray::new(bits, nulls)));
        }
        let data = new_empty_array(data_type).to_data().into_builder();
        let data = data.len(len).nulls(nulls).buffers(vec![values]);
        Ok(make_array(data.build()?))
    }
}

impl<T: ArrowNativeType + TryFrom<i64>> PrimitiveBuilder<T> {
    /// [`Self::extend_parsed`] with the fast parser for integers.
    #[inline]
    pub(crate) fn extend_integers(
        &mut self,
        data: &[u8],
        cells: &[Span],
        parse_checked: impl Fn(&[u8]) -> Option<Parsed<T>>,
    ) -> Option<Span> {
        self.extend_parsed(
            data,
            cells,
            #[inline(always)]
            move |cell| swar::parse_integer(data, cell)?.try_into().ok(),
            parse_checked,
        )
    }
}

/// Timestamps of either precision, with or without a zone. Digits beyond the precision are
/// truncated.
pub(crate) struct TimestampBuilder {
    values: PrimitiveBuilder<i64>,
    precision: TimestampPrecision,
    has_time_zone: bool,
    has_overflowed: bool,
    pub(crate) losses: Losses,
}

impl TimestampBuilder {
    pub(super) fn new(hive_type: &HiveType) -> Self {
        Self {
            values: PrimitiveBuilder::default(),
            precision: match hive_type {
                HiveType::Timestamp(precision) => *precision,
                _ => TimestampPrecision::Micros,
            },
            has_time_zone: *hive_type == HiveType::TimestampTz,
            has_overflowed: false,
            losses: Losses::default(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.values.len()
    }

    /// Parses `text` in the default format of this builder's type.
    #[inline]
    pub(crate) fn parse(&self, text: &[u8]) -> Option<Instant> {
        if self.has_time_zone {
            parse::parse_zoned_timestamp(text)
        } else {
            parse::parse_timestamp(text)
        }
    }

    #[inline]
    pub(crate) fn push(&mut self, value: Option<Instant>) {
        let units = value.and_then(|value| value.to_units(self.precision));
        self.has_overflowed |= value.is_some() && units.is_none();
        if let Some(value) = value
            && self.precision != TimestampPrecision::Nanos
            && !value.nanos.is_multiple_of(1000)
        {
            self.losses.add(self.values.len(), || value.to_string());
        }
        self.values.push(units);
    }

    /// Pushes the result of `parse` for each cell's text, and returns the first cell that is
    /// invalid.
    #[inline]
    pub(crate) fn extend_parsed(
        &mut self,
        data: &[u8],
        cells: &[Span],
        parse: impl Fn(&Self, &[u8]) -> Option<Instant>,
    ) -> Option<Span> {
        let mut first_invalid = None;
        for &cell in cells {
            let text = cell.get(data);
            let value = text.and_then(|text| parse(self, text));
            if value.is_none()
                && let Some(text) = text.filter(|text| !is_null_text(text))
            {
                self.losses.add_text(self.values.len(), text);
                first_invalid = first_invalid.or(Some(cell));
            }
            self.push(value);
        }
        first_invalid
    }

    pub(crate) fn push_null(&mut self) {
        self.values.push_null();
    }

    pub(super) fn finish(&mut self, data_type: &DataType) -> Result<ArrayRef> {
        let array = self.values.finish(data_type)?;
        match (std::mem::take(&mut self.has_overflowed), self.precision) {
            (false, _) => Ok(array),
            (true, TimestampPrecision::Micros | TimestampPrecision::Declared(_)) => {
                Err(Error::invalid("a timestamp is out of range"))
            }
            (true, TimestampPrecision::Nanos) => Err(Error::invalid(
                "a timestamp is out of range: nanosecond precision covers the years 1677 to 2262",
            )
            .with_help("read the column with microsecond precision")),
        }
    }
}
