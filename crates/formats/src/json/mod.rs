//! Hive's and OpenX's JSON SerDes, and Athena's CloudTrail format.
//!
//! Hive reads one object from each line. Here a file is a stream of objects, so blank lines,
//! concatenated objects and multiline objects are all accepted.

mod decode;
mod encode;
mod keys;
mod relaxed;
mod scan;
mod values;

use std::collections::HashMap;
use std::sync::Arc;

use datafusion_hive_model::{Error, Field, Result};

use crate::cells::ScalarConverter;
use crate::line_serde::{LineDecoder, LineEncoder, LineSerDe, RowFinder};
use crate::multiline::MultilineDecoder;
use crate::scalar::TimestampFormats;
use crate::settings::Settings;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum JsonDialect {
    /// HCatalog's and Hive's own SerDe, which fail on a value that does not convert.
    Hive,
    /// OpenX's SerDe, which tolerates invalid values and relaxed syntax and has additional
    /// settings.
    OpenX,
}

impl JsonDialect {
    pub(crate) fn from_serde_class(serde_class: &str) -> Self {
        if serde_class.starts_with("org.openx.") {
            Self::OpenX
        } else {
            Self::Hive
        }
    }
}

#[derive(Clone)]
pub(crate) struct Json {
    dialect: JsonDialect,
    converter: ScalarConverter,
    /// The key of each column or struct field that has a `mapping.<name>`.
    mappings: Arc<HashMap<String, String>>,
    ignores_case: bool,
    dots_in_keys: bool,
    ignores_malformed: bool,
    writes_nulls: bool,
    /// Whether the rows are the elements of each object's `Records` array.
    is_cloudtrail: bool,
}

impl Json {
    pub(crate) fn new(flavor: JsonDialect, settings: &Settings) -> Result<Self> {
        let is_openx = flavor == JsonDialect::OpenX;
        let mappings = settings.iter_with_prefix("mapping.").filter(|_| is_openx);
        let mappings = mappings.map(|(name, key)| (name.to_lowercase(), key.to_owned()));
        Ok(Self {
            dialect: flavor,
            converter: ScalarConverter {
                timestamp_formats: TimestampFormats::new(settings)?,
                short_times_are_seconds: true,
            },
            mappings: Arc::new(mappings.collect()),
            ignores_case: !is_openx
                || settings.get("case.insensitive").is_none()
                || settings.get_bool("case.insensitive"),
            dots_in_keys: is_openx && settings.get_bool("dots.in.keys"),
            // Athena honours this for Hive's SerDe too.
            ignores_malformed: settings.get_bool("ignore.malformed.json"),
            writes_nulls: !is_openx || settings.get_bool("explicit.null"),
            is_cloudtrail: false,
        })
    }

    pub(crate) fn with_cloudtrail_records(self) -> Self {
        Self {
            is_cloudtrail: true,
            ..self
        }
    }

    /// The key that holds the column or struct field called `name`.
    fn get_mapped_key<'a>(&'a self, name: &'a str) -> &'a str {
        self.mappings.get(name).map_or(name, String::as_str)
    }

    /// Normalizes `key` for comparison.
    fn normalize_key(&self, key: &str) -> String {
        if self.ignores_case {
            key.to_lowercase()
        } else {
            key.into()
        }
    }
}

impl LineSerDe for Json {
    /// No string holds a line break, and inside a value a comma would separate `}` from `{`. So a
    /// line that starts with `{` after one that ends in `}` starts a row.
    fn create_row_finder(&self) -> Option<RowFinder> {
        let mut after_brace = false;
        Some(Box::new(move |position, line| {
            let line = line.trim_ascii();
            let starts_row = after_brace && line.starts_with(b"{");
            after_brace = line.last().map_or(after_brace, |&last| last == b'}');
            starts_row.then_some(position)
        }))
    }

    fn create_decoder(
        &self,
        declared: &[Field],
        columns: &[usize],
    ) -> Result<Box<dyn LineDecoder>> {
        Ok(Box::new(MultilineDecoder::new(decode::JsonParser::new(
            self, declared, columns,
        )?)))
    }

    fn create_encoder(&self, fields: &[Field], _multiline: bool) -> Result<Box<dyn LineEncoder>> {
        if self.is_cloudtrail {
            return Err(Error::unsupported(
                "writing to a table with CloudTrailInputFormat is not supported",
            ));
        }
        Ok(Box::new(encode::JsonEncoder::new(self, fields)?))
    }
}

fn create_union_error() -> Error {
    Error::unsupported("uniontype is not supported in JSON")
}
