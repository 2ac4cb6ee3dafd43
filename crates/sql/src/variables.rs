//! Substitutes the variables of a HiveQL script, such as `${hivevar:day}`, in a statement's text.

use std::borrow::Cow;
use std::ops::Range;

use datafusion_hive_model::{Error, Result};

use crate::lexer::MAX_STATEMENT_BYTES;

/// Hive's `hive.variable.substitute.depth`.
const MAX_DEPTH: usize = 40;
/// The properties in whose value `${key}` is a partition key.
const TEMPLATE_PROPERTIES: [&str; 2] = [
    "storage.location.template",
    "partition_projection_location_template",
];

/// Replaces each variable of `text` with the value that `get_value` gives for its full name, such as
/// `hivevar:day`. A name without a namespace is in `hivevar`.
///
/// # Errors
/// If a variable is not defined, or refers to itself.
pub fn substitute_variables<'a, 'v>(
    text: &'a str,
    get_value: impl Fn(&str) -> Option<&'v str>,
) -> Result<Cow<'a, str>> {
    let mut text = Cow::Borrowed(text);
    for _ in 0..MAX_DEPTH {
        match substitute_once(&text, &get_value)? {
            Some(substituted) => text = Cow::Owned(substituted),
            None => return Ok(text),
        }
    }
    Err(Error::invalid(format!(
        "variables are nested more than {MAX_DEPTH} deep; one may refer to itself"
    )))
}

/// Replaces the innermost variables. Returns `None` if there are none.
fn substitute_once<'v>(
    text: &str,
    get_value: &impl Fn(&str) -> Option<&'v str>,
) -> Result<Option<String>> {
    if !text.contains("${") {
        return Ok(None);
    }
    let (comments, templates) = (find_comments(text), find_templates(text));
    let is_within = |ranges: &[Range<usize>], offset| {
        ranges
            .get(ranges.partition_point(|range| range.end <= offset))
            .is_some_and(|range| range.contains(&offset))
    };
    let (mut output, mut copied_length) = (String::new(), 0);
    for (start, _) in text.match_indices("${") {
        let rest = &text[start + 2..];
        let Some(length) = rest
            .find(['}', '$', ' ', '\n'])
            .filter(|length| *length > 0 && rest[*length..].starts_with('}'))
        else {
            continue;
        };
        let name = &rest[..length];
        let namespace = name.split_once(':').map(|(namespace, _)| namespace);
        if is_within(&comments, start) || namespace.is_none() && is_within(&templates, start) {
            continue;
        }
        let value = match namespace {
            None => get_value(&format!("hivevar:{name}")),
            Some("env" | "system") => {
                return Err(Error::unsupported(format!(
                    "the variable ${{{name}}} is not supported"
                ))
                .with_help("pass its value with --hivevar"));
            }
            Some(_) => get_value(name),
        };
        let Some(value) = value else {
            // In the replacement of a regular expression, `${name}` is a named group.
            if text.contains(&format!("(?<{name}>")) {
                continue;
            }
            return Err(Error::invalid(format!("the variable ${{{name}}} is not defined"))
                .with_help("define it with --hivevar, --hiveconf or SET; SET hive.variable.substitute=false keeps such text"));
        };
        output.extend([&text[copied_length..start], value]);
        copied_length = start + length + "${}".len();
        if output.len() > MAX_STATEMENT_BYTES {
            return Err(Error::invalid(format!(
                "the statement is longer than {MAX_STATEMENT_BYTES} bytes with its variables substituted"
            )));
        }
    }
    Ok((copied_length > 0).then(|| output + &text[copied_length..]))
}

fn find_comments(text: &str) -> Vec<Range<usize>> {
    let (bytes, mut comments, mut quote, mut offset) = (text.as_bytes(), Vec::new(), None, 0);
    while let Some(&byte) = bytes.get(offset) {
        let terminator = match (quote, &bytes[offset..]) {
            (None, [b'-', b'-', ..]) => Some("\n"),
            (None, [b'/', b'*', ..]) => Some("*/"),
            _ => None,
        };
        match (terminator, quote, byte) {
            (Some(terminator), ..) => {
                let end = text[offset..]
                    .find(terminator)
                    .map_or(text.len(), |length| offset + length);
                comments.push(offset..end);
                offset = end;
            }
            (_, None, b'\'' | b'"' | b'`') => quote = Some(byte),
            (_, Some(b'\'' | b'"'), b'\\') => offset += 1,
            _ if quote == Some(byte) => quote = None,
            _ => {}
        }
        offset += 1;
    }
    comments
}

/// Returns the ranges of the quoted values of [`TEMPLATE_PROPERTIES`], in order.
fn find_templates(text: &str) -> Vec<Range<usize>> {
    let find_value = |(key_start, _): (usize, &str)| {
        let equals = key_start + text[key_start..].find('=')?;
        let start = equals + text[equals..].find(['\'', '"'])? + 1;
        Some(start..start + text[start..].find(&text[start - 1..start])?)
    };
    let keys = TEMPLATE_PROPERTIES
        .iter()
        .flat_map(|property| text.match_indices(property));
    let mut ranges: Vec<_> = keys.filter_map(find_value).collect();
    ranges.sort_by_key(|range| range.start);
    ranges
}
