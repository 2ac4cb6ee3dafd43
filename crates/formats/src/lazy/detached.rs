//! Decodes values that are stored one by one and not in lines, as the cells of HBase are.

use arrow_array::ArrayRef;
use datafusion_hive_model::{Error, Field, HiveType, Parameters, Result};

use super::DelimitedSyntax;
use crate::builder::{Builder, Span};
use crate::settings::Settings;

/// How the bytes of a cell hold its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CellEncoding {
    /// As a field of LazySimpleSerDe.
    Text,
    /// As Java's `DataOutput` writes it. A short cell is NULL, and extra bytes are ignored.
    Binary,
}

/// Turns cells into Arrow arrays, with a table's delimiters, escape and NULL marker.
pub struct CellDecoder(DelimitedSyntax);

impl CellDecoder {
    /// A decoder for `fields`, with the settings in a table's SerDe and table parameters.
    ///
    /// # Errors
    /// If a setting is invalid, or a field nests deeper than there are delimiters.
    pub fn new(serde: &Parameters, table: &Parameters, fields: &[Field]) -> Result<Self> {
        let syntax = DelimitedSyntax::new(&Settings::new(serde, table))?;
        syntax.check_depth(fields)?;
        Ok(Self(syntax))
    }

    /// A column with a value for each cell. A missing cell is NULL.
    ///
    /// # Errors
    /// If the type has no such encoding, or a timestamp is out of range.
    pub fn decode_values<'a>(
        &self,
        field: &Field,
        encoding: CellEncoding,
        cells: impl Iterator<Item = Option<&'a [u8]>>,
    ) -> Result<ArrayRef> {
        self.0.check_depth([field])?;
        let mut out = Builder::new(&field.hive_type);
        let (data, mut spans) = concat_cells(cells)?;
        self.0.mark_nulls(&data, &mut spans);
        self.decode(encoding, &data, &mut spans, 1, &mut out)?;
        out.finish(&field.hive_type.to_arrow())
    }

    /// A column of maps. Each takes as many of `entries` as its number in `lengths` says.
    ///
    /// # Errors
    /// As for `decode_values`, and if the field is not a map.
    pub fn decode_maps(
        &self,
        field: &Field,
        [key_encoding, value_encoding]: [CellEncoding; 2],
        lengths: &[usize],
        entries: &[(&[u8], &[u8])],
    ) -> Result<ArrayRef> {
        self.0.check_depth([field])?;
        let mut out = Builder::new(&field.hive_type);
        let fits = entries.len() == lengths.iter().sum::<usize>();
        let (Builder::Map(map), true) = (&mut out, fits) else {
            let name = &field.name;
            return Err(Error::invalid(format!(
                "column {name} is not a map, or the entry count differs from the sum of the lengths"
            )));
        };
        lengths.iter().for_each(|&n| map.rows.push(Some(n)));
        // Hive's `LazyHBaseCellMap` compares only the values with the NULL marker.
        let (data, mut spans) = concat_cells(entries.iter().map(|entry| Some(entry.0)))?;
        self.decode(key_encoding, &data, &mut spans, 3, &mut map.keys)?;
        let (data, mut spans) = concat_cells(entries.iter().map(|entry| Some(entry.1)))?;
        self.0.mark_nulls(&data, &mut spans);
        self.decode(value_encoding, &data, &mut spans, 3, &mut map.values)?;
        out.finish(&field.hive_type.to_arrow())
    }

    fn decode(
        &self,
        encoding: CellEncoding,
        data: &[u8],
        cells: &mut [Span],
        level: usize,
        out: &mut Builder,
    ) -> Result<()> {
        if encoding == CellEncoding::Text {
            self.0.decode_non_null(data, cells, level, out);
            return Ok(());
        }
        macro_rules! big_endian {
            ($out:ident, $number:ty) => {
                $out.extend(cells, |cell| {
                    Some(<$number>::from_be_bytes(*cell.get(data)?.first_chunk()?))
                })
            };
        }
        match out {
            Builder::Boolean(out) => big_endian!(out, u8),
            Builder::TinyInt(out) => big_endian!(out, i8),
            Builder::SmallInt(out) => big_endian!(out, i16),
            Builder::Int(out) => big_endian!(out, i32),
            Builder::BigInt(out) => big_endian!(out, i64),
            Builder::Float(out) => big_endian!(out, f32),
            Builder::Double(out) => big_endian!(out, f64),
            Builder::Binary(out) => cells.iter().for_each(|cell| match cell.get(data) {
                Some(bytes) => out.push(bytes),
                None => out.push_null(),
            }),
            _ => {
                return Err(Error::unsupported(
                    "the column type has no binary cell encoding",
                ));
            }
        }
        Ok(())
    }
}

impl CellEncoding {
    /// Whether Hive can read values of `hive_type` in this encoding.
    pub fn supports(self, hive_type: &HiveType) -> bool {
        use HiveType::{BigInt, Binary, Boolean, Double, Float, Int, SmallInt, TinyInt};
        self == Self::Text
            || matches!(
                hive_type,
                Boolean | TinyInt | SmallInt | Int | BigInt | Float | Double | Binary
            )
    }
}

/// Concatenates `cells` into one buffer, and returns it with their spans.
fn concat_cells<'a>(cells: impl Iterator<Item = Option<&'a [u8]>>) -> Result<(Vec<u8>, Vec<Span>)> {
    let mut data = Vec::new();
    let mut append = |cell: &[u8]| {
        data.extend_from_slice(cell);
        Span::new(data.len() - cell.len(), data.len())
    };
    let spans = cells.map(|cell| cell.map_or(Span::NULL, &mut append));
    let spans = spans.collect();
    match i32::try_from(data.len()) {
        Ok(_) => Ok((data, spans)),
        Err(_) => Err(Error::invalid("a batch of one column exceeds 2 GiB")),
    }
}
