//! The constants that properties and procedure arguments take.

use std::fmt;

use crate::{DEFAULT_PARTITION, Error, Result};

/// A constant. `Display` gives Trino's syntax.
#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    /// `NULL` or `DEFAULT`.
    Null,
    /// `true` or `false`.
    Boolean(bool),
    /// A number as written, with its sign.
    Number(String),
    /// A string, or the string of a typed constant such as `DATE '2020-01-01'`.
    String(String),
    /// `ARRAY[...]`.
    Array(Vec<Literal>),
    /// `MAP(ARRAY[...], ARRAY[...])`.
    Map(Vec<(Literal, Literal)>),
}

impl Literal {
    /// An array of strings.
    pub fn from_strings(items: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let items = items.into_iter().map(|item| Self::String(item.into()));
        Self::Array(items.collect())
    }

    /// The text of a string, number or boolean.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Boolean(true) => Some("true"),
            Self::Boolean(false) => Some("false"),
            Self::Number(text) | Self::String(text) => Some(text),
            Self::Null | Self::Array(_) | Self::Map(_) => None,
        }
    }

    /// The string, or an error about the property or argument `name`.
    pub fn require_string(&self, name: &str) -> Result<&str> {
        match self {
            Self::String(text) => Ok(text),
            _ => Err(self.create_mismatch_error(name, "a string")),
        }
    }

    /// The boolean, or an error about the property or argument `name`.
    pub fn require_boolean(&self, name: &str) -> Result<bool> {
        let value = self.as_text().map(str::to_ascii_lowercase);
        let value = value.and_then(|text| text.parse().ok());
        value.ok_or_else(|| self.create_mismatch_error(name, "true or false"))
    }

    /// The number, or an error about the property or argument `name`.
    pub fn require_count(&self, name: &str) -> Result<u32> {
        let value = self.as_text().and_then(|text| text.parse::<i32>().ok());
        let value = value.and_then(|value| u32::try_from(value).ok());
        value.ok_or_else(|| self.create_mismatch_error(name, "an integer from 0 to 2147483647"))
    }

    /// The items of an array, or an error about the property or argument `name`.
    pub fn require_array(&self, name: &str) -> Result<&[Literal]> {
        match self {
            Self::Array(items) => Ok(items),
            _ => Err(self.create_mismatch_error(name, "an ARRAY[...]")),
        }
    }

    /// The texts in an array, or an error about the property or argument `name`.
    pub fn require_strings(&self, name: &str) -> Result<Vec<String>> {
        let texts = self.require_array(name)?.iter();
        let texts = texts.map(|item| item.as_text().map(String::from));
        let texts: Option<_> = texts.collect();
        texts.ok_or_else(|| self.create_mismatch_error(name, "an array of strings"))
    }

    /// The column names in an array, in lower case.
    pub fn require_column_names(&self, name: &str) -> Result<Vec<String>> {
        Ok(self
            .require_strings(name)?
            .iter()
            .map(|text| text.to_lowercase())
            .collect())
    }

    /// The partition values in an array, where NULL stands for the default partition.
    pub fn require_partition_values(&self, name: &str) -> Result<Vec<String>> {
        let value = |item: &Self| match item {
            Self::Null => Some(DEFAULT_PARTITION.to_owned()),
            other => other.as_text().map(String::from),
        };
        let values: Option<_> = self.require_array(name)?.iter().map(value).collect();
        values.ok_or_else(|| self.create_mismatch_error(name, "an array of partition values"))
    }

    pub(crate) fn create_mismatch_error(&self, name: &str, expected: &str) -> Error {
        Error::invalid(format!("{name} must be {expected}, not {self}"))
    }
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Boolean(value) => write!(f, "{value}"),
            Self::Number(text) => f.write_str(text),
            Self::String(text) => f.write_str(&quote_trino_string(text)),
            Self::Array(items) => {
                let items: Vec<_> = items.iter().map(Self::to_string).collect();
                write!(f, "ARRAY[{}]", items.join(", "))
            }
            Self::Map(entries) => {
                let (keys, values) = entries.iter().cloned().unzip();
                write!(f, "MAP({}, {})", Self::Array(keys), Self::Array(values))
            }
        }
    }
}

/// `name = value` in Trino's `WITH (...)` and `SET PROPERTIES`. The name is in lower case.
pub type Property = (String, Literal);

/// `text` as a Trino string. Control characters would not survive a terminal, so they are escaped.
pub fn quote_trino_string(text: &str) -> String {
    let text = text.replace('\'', "''");
    if !text.contains(char::is_control) {
        return format!("'{text}'");
    }
    let escape = |character: char| match character {
        '\\' => String::from("\\\\"),
        _ if character.is_control() => format!("\\{:04X}", u32::from(character)),
        _ => character.to_string(),
    };
    format!("U&'{}'", text.chars().map(escape).collect::<String>())
}
