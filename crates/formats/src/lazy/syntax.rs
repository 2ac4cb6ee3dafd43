//! The delimiters and markers of a table, as Hive's `LazySerDeParameters` finds them.

use datafusion_hive_model::{Error, Field, HiveType, Result};
use memchr::memmem::Finder;

use crate::scalar::TimestampFormats;
use crate::settings::Settings;

/// The separator of each level of nesting. The gaps are tab, line feed, form feed, return, escape.
const SEPARATORS: [u8; 24] = [
    1, 2, 3, 4, 5, 6, 7, 8, 11, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 28, 29,
];
const DEFAULT_NESTING_LEVELS: usize = 8;
const EXTEND_LEVELS: &str = "hive.serialization.extend.nesting.levels";
pub(super) const DEFAULT_NULL_MARKER: &[u8] = br"\N";

pub(crate) struct DelimitedSyntax {
    /// Level 0 separates the columns, unless there is a `multibyte_delimiter`.
    pub(super) separators: Vec<u8>,
    pub(super) multibyte_delimiter: Option<Finder<'static>>,
    pub(super) escape: Option<u8>,
    pub(super) null_marker: Vec<u8>,
    pub(super) last_takes_rest: bool,
    pub(super) timestamp_formats: TimestampFormats,
}

impl DelimitedSyntax {
    pub(crate) fn new(settings: &Settings) -> Result<Self> {
        let extended = settings.get_bool(EXTEND_LEVELS)
            || settings.get_bool("hive.serialization.extend.additional.nesting.levels");
        let mut separators = SEPARATORS.to_vec();
        if !extended {
            separators.truncate(DEFAULT_NESTING_LEVELS);
        }
        let keys: [&[&str]; 3] = [
            &["field.delim", "serialization.format"],
            // Hive 2 stores the misspelt key.
            &["collection.delim", "colelction.delim"],
            &["mapkey.delim"],
        ];
        for (separator, keys) in separators.iter_mut().zip(keys) {
            let value = keys.iter().find_map(|key| settings.get(key));
            *separator = value.and_then(parse_delimiter_byte).unwrap_or(*separator);
        }
        let null = settings.get("serialization.null.format");
        Ok(Self {
            separators,
            multibyte_delimiter: None,
            escape: (settings.get("escape.delim"))
                .map(|value| parse_delimiter_byte(value).unwrap_or(b'\\')),
            null_marker: null.map_or(DEFAULT_NULL_MARKER, str::as_bytes).to_vec(),
            last_takes_rest: settings.get_bool("serialization.last.column.takes.rest"),
            timestamp_formats: TimestampFormats::new(settings)?,
        })
    }

    pub(super) fn with_field_delimiter(mut self, delimiter: &[u8]) -> Self {
        self.separators[0] = delimiter[0];
        self.multibyte_delimiter =
            (delimiter.len() > 1).then(|| Finder::new(delimiter).into_owned());
        self
    }

    /// The bytes between columns.
    pub(super) fn field_delimiter(&self) -> &[u8] {
        (self.multibyte_delimiter.as_ref()).map_or(&self.separators[..1], Finder::needle)
    }

    /// Rejects columns that nest deeper than there are separators.
    pub(crate) fn check_depth<'a>(
        &self,
        fields: impl IntoIterator<Item = &'a Field>,
    ) -> Result<()> {
        let count = self.separators.len();
        let mut fields = fields.into_iter();
        let Some(field) = fields.find(|field| 1 + count_nesting_levels(&field.hive_type) > count)
        else {
            return Ok(());
        };
        let error = Error::unsupported(format!(
            "column {} nests deeper than the {count} levels of delimiters",
            field.name
        ));
        Err(match count {
            DEFAULT_NESTING_LEVELS => error.with_help(format!("set {EXTEND_LEVELS} to true")),
            _ => error,
        })
    }

    /// The first separator of `level` in `text` that is not escaped.
    #[inline]
    pub(super) fn find_separator(&self, text: &[u8], level: usize) -> Option<usize> {
        let separator = self.separators[level];
        let mut position = 0;
        while let Some(&byte) = text.get(position) {
            if byte == separator {
                return Some(position);
            }
            position += 1 + usize::from(Some(byte) == self.escape);
        }
        None
    }

    /// The first field delimiter in `text` that is not escaped.
    pub(super) fn find_field_delimiter(&self, text: &[u8]) -> Option<usize> {
        let Some(finder) = &self.multibyte_delimiter else {
            return self.find_separator(text, 0);
        };
        let mut from = 0;
        loop {
            let position = from + finder.find(&text[from..])?;
            let before = text[from..position].iter().rev();
            if before.take_while(|&&b| Some(b) == self.escape).count() % 2 == 0 {
                return Some(position);
            }
            from = position + 1;
        }
    }
}

/// A number from -128 to 127 is that byte. Other text gives its first character, truncated to a
/// byte.
fn parse_delimiter_byte(value: &str) -> Option<u8> {
    match value.parse::<i8>() {
        Ok(number) => Some(number as u8),
        Err(_) => value.encode_utf16().next().map(|unit| unit as u8),
    }
}

/// The number of separator levels that a value of `hive_type` needs.
fn count_nesting_levels(hive_type: &HiveType) -> usize {
    match hive_type {
        HiveType::Array(element) => 1 + count_nesting_levels(element),
        HiveType::Map(key, value) => 2 + count_nesting_levels(key).max(count_nesting_levels(value)),
        HiveType::Struct(fields) => {
            1 + fields
                .iter()
                .map(|f| count_nesting_levels(&f.1))
                .max()
                .unwrap_or(0)
        }
        HiveType::Union(members) => 1 + members.iter().map(count_nesting_levels).max().unwrap_or(0),
        _ => 0,
    }
}
