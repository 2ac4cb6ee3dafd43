//! Kernels for regular expressions.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, StringViewArray};
use arrow::datatypes::{DataType, Int64Type};
use datafusion_common::{Result, exec_datafusion_err, exec_err};
use datafusion_expr::ScalarUDF;
use regex::Regex;

use crate::arguments::map_with_patterns;
use crate::definition::define;
use crate::kernel::Parameter::{BigInt, Text};

pub(crate) fn compile_regex(pattern: &str) -> Result<Regex> {
    Regex::new(pattern)
        .map_err(|cause| exec_datafusion_err!("invalid regular expression '{pattern}': {cause}"))
}

pub(super) fn create_regexp_extract() -> ScalarUDF {
    define(
        "regexp_extract(text, pattern [, group])",
        "Returns the first match, or its capture group, or NULL if there is no match.",
    )
    .with_kernel(&[Text, Text, BigInt], DataType::Utf8View, |arguments| {
        extract_group(arguments, 0, None)
    })
}

/// Extracts a capture group from the first match. `no_match` is the result if there is none.
pub(crate) fn extract_group(
    arguments: &[ArrayRef],
    default_group: i64,
    no_match: Option<&'static str>,
) -> Result<ArrayRef> {
    let groups = match arguments.get(2) {
        Some(groups) => groups.as_primitive::<Int64Type>().clone(),
        None => Int64Array::from_value(default_group, arguments[0].len()),
    };
    let rows = arguments[0].as_string_view().iter().zip(&groups);
    let matches = map_with_patterns(
        rows.map(|(text, group)| text.zip(group)),
        &arguments[1],
        |pattern| compile_regex(pattern).map(|regex| (regex.capture_locations(), regex)),
        |(text, group), (locations, regex)| {
            let index = usize::try_from(group).unwrap_or(usize::MAX);
            if index >= regex.captures_len() {
                return exec_err!("regexp_extract: '{regex}' has no group {group}");
            }
            Ok(match regex.captures_read(locations, text) {
                Some(_) => locations.get(index).map(|(start, end)| &text[start..end]),
                None => no_match,
            })
        },
    )?;
    Ok(Arc::new(StringViewArray::from(matches)))
}
