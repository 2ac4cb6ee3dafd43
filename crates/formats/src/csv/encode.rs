//! Writes CSV with every value quoted, as Hive does.
//!
//! Hive and Trino leave a backslash as it is and then drop it when they read. Here it is doubled,
//! which reads back the same inside quotes whether or not `escapeChar` is declared.

use arrow_array::RecordBatch;
use datafusion_hive_model::{Error, Field, Result};

use super::Csv;
use crate::column::Column;
use crate::line_serde::LineEncoder;

pub(super) struct CsvEncoder {
    pub(super) csv: Csv,
    pub(super) fields: Vec<Field>,
}

impl CsvEncoder {
    fn encode_value(&self, column: &Column, row: usize, out: &mut Vec<u8>) -> Result<()> {
        let (quote, escape) = (self.csv.syntax.quote, self.csv.syntax.escape);
        out.push(quote);
        let start = out.len();
        self.csv.converter.format_value(column, row, out)?;
        if let Some(first) = memchr::memchr2(quote, escape, &out[start..]) {
            for byte in out.split_off(start + first) {
                let is_special = byte == quote || byte == escape;
                out.extend(std::iter::repeat_n(byte, 1 + usize::from(is_special)));
            }
        }
        out.push(quote);
        Ok(())
    }
}

impl LineEncoder for CsvEncoder {
    fn encode(
        &mut self,
        batch: &RecordBatch,
        out: &mut Vec<u8>,
        ends: &mut Vec<usize>,
    ) -> Result<()> {
        let columns = Column::from_batch(batch, &self.fields)?;
        for row in 0..batch.num_rows() {
            let start = out.len();
            for (position, (column, field)) in columns.iter().zip(&self.fields).enumerate() {
                if position > 0 {
                    out.extend_from_slice(&self.csv.syntax.separator);
                }
                if !column.is_null(row) {
                    self.encode_value(column, row, out)
                        .map_err(|error| error.context(format!("column {}", field.name)))?;
                }
            }
            if self.csv.is_too_long(&out[start..]) {
                return Err(Error::invalid(format!(
                    "a CSV row with line breaks is longer than the limit of {} MiB",
                    self.csv.max_multiline_row_bytes >> 20
                )));
            }
            out.push(b'\n');
            ends.push(out.len());
        }
        Ok(())
    }
}
