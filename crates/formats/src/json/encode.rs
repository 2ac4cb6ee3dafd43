//! Writes each row as one JSON object on one line.

use std::collections::HashSet;

use arrow_array::RecordBatch;
use datafusion_hive_model::{Error, Field, HiveType, Result};

use super::{Json, create_union_error};
use crate::byte_set::ByteSet;
use crate::column::{Column, Values};
use crate::line_serde::LineEncoder;

pub(super) struct JsonEncoder {
    json: Json,
    fields: Vec<Field>,
    row_keys: EncodedKeys,
}

/// The keys to write in a value and in those nested in it.
#[derive(Default)]
struct EncodedKeys {
    /// For a struct, each field's key with its quotes and colon.
    keys: Vec<Vec<u8>>,
    /// For each field of a struct, or for the elements of an array or the values of a map.
    children: Vec<EncodedKeys>,
}

impl EncodedKeys {
    fn new(json: &Json, hive_type: &HiveType) -> Result<Self> {
        let mut names = Self::default();
        match hive_type {
            HiveType::Map(key, _) if !key.is_scalar() => {
                return Err(Error::unsupported(format!(
                    "a map key of type {key} is not supported in JSON"
                )));
            }
            HiveType::Array(inner) | HiveType::Map(_, inner) => {
                names.children.push(Self::new(json, inner)?)
            }
            HiveType::Struct(fields) => {
                let mut seen = HashSet::new();
                for (name, inner) in fields {
                    let key = json.get_mapped_key(name);
                    if !seen.insert(json.normalize_key(key)) {
                        return Err(Error::invalid(format!(
                            "two columns or fields share the JSON key '{key}'"
                        )));
                    }
                    let mut bytes = Vec::new();
                    encode_string(key, &mut bytes)?;
                    bytes.push(b':');
                    names.keys.push(bytes);
                    names
                        .children
                        .push(Self::new(json, inner).map_err(|error| error.context(name))?);
                }
            }
            HiveType::Union(_) => return Err(create_union_error()),
            _ => {}
        }
        Ok(names)
    }
}

impl JsonEncoder {
    pub(super) fn new(json: &Json, fields: &[Field]) -> Result<Self> {
        let named = fields
            .iter()
            .map(|field| (field.name.clone(), field.hive_type.clone()));
        Ok(Self {
            json: json.clone(),
            fields: fields.to_vec(),
            row_keys: EncodedKeys::new(json, &HiveType::Struct(named.collect()))?,
        })
    }

    fn encode_object(
        &self,
        fields: &[Column],
        names: &EncodedKeys,
        row: usize,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        out.push(b'{');
        for ((field, key), names) in fields.iter().zip(&names.keys).zip(&names.children) {
            if self.json.writes_nulls || !field.is_null(row) {
                out.extend_from_slice(key);
                self.encode_value(field, names, row, out)?;
                out.push(b',');
            }
        }
        write_closing_bracket(b'}', out);
        Ok(())
    }

    #[inline(always)]
    fn encode_value(
        &self,
        column: &Column,
        names: &EncodedKeys,
        row: usize,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        match &column.values {
            _ if column.is_null(row) => out.extend_from_slice(b"null"),
            Values::Array(..) | Values::Map(..) | Values::Struct(_) => {
                self.encode_nested(&column.values, names, row, out)?
            }
            Values::Text(texts) => encode_string(texts.get(row), out)?,
            Values::Float(values) if !values[row].is_finite() => {
                self.encode_quoted(column, row, out)?
            }
            Values::Double(values) if !values[row].is_finite() => {
                self.encode_quoted(column, row, out)?
            }
            Values::Binary(_)
            | Values::Date(_)
            | Values::Timestamp(..)
            | Values::TimestampTz(_) => self.encode_quoted(column, row, out)?,
            _ => column.format_value(row, out)?,
        }
        Ok(())
    }

    #[inline(never)]
    fn encode_nested(
        &self,
        values: &Values,
        names: &EncodedKeys,
        row: usize,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        match values {
            Values::Array(entries, elements) => {
                out.push(b'[');
                for element in entries.get(row) {
                    self.encode_value(elements, &names.children[0], element, out)?;
                    out.push(b',');
                }
                write_closing_bracket(b']', out);
            }
            Values::Map(entries, pair) => {
                out.push(b'{');
                for entry in entries.get(row) {
                    self.encode_quoted(&pair[0], entry, out)?;
                    out.push(b':');
                    self.encode_value(&pair[1], &names.children[0], entry, out)?;
                    out.push(b',');
                }
                write_closing_bracket(b'}', out);
            }
            Values::Struct(fields) => self.encode_object(fields, names, row, out)?,
            _ => {}
        }
        Ok(())
    }

    fn encode_quoted(&self, column: &Column, row: usize, out: &mut Vec<u8>) -> Result<()> {
        if let Values::Text(texts) = &column.values {
            return encode_string(texts.get(row), out);
        }
        out.push(b'"');
        self.json.converter.format_value(column, row, out)?;
        out.push(b'"');
        Ok(())
    }
}

#[inline]
fn encode_string(text: &str, out: &mut Vec<u8>) -> Result<()> {
    const ESCAPED: ByteSet<3> = ByteSet::new([(0, 0x1F), (b'"', b'"'), (b'\\', b'\\')]);
    // Most text needs no escape. The padding lets the search use whole SIMD blocks.
    let (start, end) = (out.len() + 1, out.len() + 1 + text.len());
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.extend_from_slice(&[b'"'; 16]);
    if ESCAPED.find(out, start, end) == end {
        out.truncate(end + 1);
        return Ok(());
    }
    out.truncate(start - 1);
    serde_json::to_writer(out, text).map_err(|error| Error::invalid(error.to_string()))
}

/// Ends an object or array, in place of the comma after its last value.
fn write_closing_bracket(bracket: u8, out: &mut Vec<u8>) {
    out.pop_if(|last| *last == b',');
    out.push(bracket);
}

impl LineEncoder for JsonEncoder {
    fn encode(
        &mut self,
        batch: &RecordBatch,
        out: &mut Vec<u8>,
        ends: &mut Vec<usize>,
    ) -> Result<()> {
        let columns = Column::from_batch(batch, &self.fields)?;
        for row in 0..batch.num_rows() {
            self.encode_object(&columns, &self.row_keys, row, out)?;
            out.push(b'\n');
            ends.push(out.len());
        }
        Ok(())
    }
}
