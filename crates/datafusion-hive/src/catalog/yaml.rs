//! Checks the structure of a catalog file, with errors that never quote a value.
//!
//! A typo such as `password:x` or a wrong indent turns a secret into part of a key, a section or
//! another setting's value, and later errors would quote that. This check rejects such files first.

use datafusion_hive_model::{Error, Result};
use serde_yaml::Value;

const SECTIONS: [&str; 3] = ["metastore", "storage", "hbase"];
const SECRET_WORDS: [&str; 4] = ["secret", "password", "token", "key"];

pub(super) fn check_structure(text: &str) -> Result<()> {
    match serde_yaml::from_str(text).map_err(convert_syntax_error)? {
        Value::Null => Ok(()),
        document => check_mapping(&document, None, text),
    }
}

/// The scanner's messages are fixed text. The deserializer's may quote a value or a key.
fn convert_syntax_error(cause: serde_yaml::Error) -> Error {
    let message = cause.to_string();
    if !message.contains(['"', '`']) {
        return Error::invalid(message);
    }
    let problem = match message.split_once("duplicate entry with key \"") {
        Some((_, rest)) => match rest.split_once('"') {
            Some((key, _)) if is_key_name(key) => format!("duplicate key {key} in the mapping"),
            _ => "duplicate key in the mapping".into(),
        },
        None => "a value must be put in quotes".into(),
    };
    Error::invalid(match cause.location() {
        Some(at) => format!("{problem} at line {} column {}", at.line(), at.column()),
        None => problem,
    })
}

/// `section` is `None` for the top level.
fn check_mapping(mapping: &Value, section: Option<&str>, text: &str) -> Result<()> {
    let name = section.unwrap_or("the file");
    let create_error = |message: String| {
        Error::invalid(message).with_help(
            "put one `key: value` on each line, with a space after the colon and the same indent within a section",
        )
    };
    let Value::Mapping(entries) = mapping else {
        return Err(create_error(format!(
            "{name} must be a mapping of keys to values"
        )));
    };
    for (number, (key, value)) in (1..).zip(entries) {
        // In `{password: a,b}`, the rest of the password is a key without a value.
        let has_value = section.is_none() || *value != Value::Null;
        let Some(key) = key.as_str().filter(|key| is_key_name(key) && has_value) else {
            return Err(create_error(format!(
                "entry {number} of {name} is not of the form `key: value`"
            )));
        };
        let path = section.map_or(key.into(), |section| format!("{section}.{key}"));
        match value {
            Value::Null => {}
            _ if SECTIONS.contains(&path.as_str()) => check_mapping(value, Some(key), text)?,
            Value::String(value) if path != "define" && contains_secret_setting(value, text) => {
                return Err(create_error(format!(
                    "the value of {path} contains another setting"
                )));
            }
            Value::Tagged(_) => {
                return Err(Error::invalid(format!(
                    "the value of {path} starts with `!`, so it must be put in quotes"
                )));
            }
            _ => {}
        }
    }
    Ok(())
}

fn is_key_name(text: &str) -> bool {
    text.chars()
        .all(|character| character.is_alphanumeric() || "_-./".contains(character))
}

/// Whether YAML joined something like `password:x`, or a line `password x`, to `value`.
fn contains_secret_setting(value: &str, text: &str) -> bool {
    value.split_whitespace().skip(1).any(|word| {
        let (name, rest) = word.split_at(word.find([':', '=']).unwrap_or(word.len()));
        let is_secret_name =
            is_key_name(name) && SECRET_WORDS.iter().any(|secret| name.contains(secret));
        is_secret_name && (!rest.is_empty() || !text.contains(value))
    })
}
