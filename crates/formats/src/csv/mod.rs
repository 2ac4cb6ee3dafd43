//! Reads and writes `OpenCSVSerde` tables, with support for common CSV exports.
//!
//! Hive splits lines before it looks at quotes, and makes every column a string. Here a quoted line
//! break stays in its field, and declared types are converted, as in Athena.

mod decode;
mod encode;
mod syntax;
#[cfg(test)]
mod tests;

use datafusion_hive_model::{Field, Result};

use self::syntax::CsvSyntax;
use crate::cells::ScalarConverter;
use crate::line_serde::{LineDecoder, LineEncoder, LineSerDe, RowFinder, check_scalar};
use crate::multiline::MultilineDecoder;
use crate::scalar::TimestampFormats;
use crate::settings::Settings;

/// The maximum size in bytes of a row that contains a line break. A split that starts where there
/// are no quotes must read this far to know that it is not inside a field.
const MAX_MULTILINE_ROW_BYTES: usize = 4 << 20;

#[derive(Clone)]
pub(crate) struct Csv {
    syntax: CsvSyntax,
    converter: ScalarConverter,
    max_multiline_row_bytes: usize,
    /// Whether an empty field is NULL in a text column too, as in Spark.
    empty_is_null: bool,
}

impl Csv {
    pub(crate) fn new(settings: &Settings) -> Result<Self> {
        Ok(Self {
            syntax: CsvSyntax::new(settings)?,
            max_multiline_row_bytes: MAX_MULTILINE_ROW_BYTES,
            empty_is_null: settings.get_bool("dfhive.csv.empty_is_null"),
            converter: ScalarConverter {
                timestamp_formats: TimestampFormats::new(settings)?,
                short_times_are_seconds: false,
            },
        })
    }
}

impl LineSerDe for Csv {
    /// A line starts either a row or the rest of a quoted field. This tracks both interpretations
    /// until they agree, or until one produces a row longer than the decoder accepts.
    fn create_row_finder(&self) -> Option<RowFinder> {
        let (syntax, limit) = (self.syntax.clone(), self.max_multiline_row_bytes);
        // For each interpretation, the length of its unfinished row.
        let mut readings = vec![None, Some(0)];
        let mut unchanged_since = None;
        Some(Box::new(move |position, line| {
            if readings == [None, None] || readings == [None] {
                return Some(position);
            }
            let since = *unchanged_since.get_or_insert(position);
            for open in &mut readings {
                let stays_open = syntax.ends_in_quotes(line, open.is_some());
                if stays_open != open.is_some() {
                    unchanged_since = None;
                }
                *open = stays_open.then(|| open.unwrap_or(0) + line.len() + 1);
            }
            readings.retain(|open| open.is_none_or(|length| length <= limit));
            (readings == [None] && unchanged_since.is_some()).then_some(since)
        }))
    }

    fn create_decoder(
        &self,
        declared: &[Field],
        columns: &[usize],
    ) -> Result<Box<dyn LineDecoder>> {
        check_scalar(
            columns.iter().filter_map(|&column| declared.get(column)),
            "CSV",
        )?;
        Ok(Box::new(MultilineDecoder::new(decode::CsvParser::new(
            self.clone(),
            columns,
        ))))
    }

    fn create_encoder(&self, fields: &[Field], _multiline: bool) -> Result<Box<dyn LineEncoder>> {
        check_scalar(fields.iter(), "CSV")?;
        Ok(Box::new(encode::CsvEncoder {
            csv: self.clone(),
            fields: fields.to_vec(),
        }))
    }
}
