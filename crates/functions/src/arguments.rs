//! Helpers that kernels use to read their arguments.

use std::collections::HashMap;

use arrow::array::{ArrayRef, AsArray, StringViewArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use datafusion_common::Result;

pub(crate) fn cast_to_text(argument: &ArrayRef) -> Result<StringViewArray> {
    Ok(cast(argument, &DataType::Utf8View)?
        .as_string_view()
        .clone())
}

/// Calls `apply` on each row where `values` and `patterns` are not NULL, compiling each distinct
/// pattern once.
pub(crate) fn map_with_patterns<V, P, R>(
    values: impl IntoIterator<Item = Option<V>>,
    patterns: &ArrayRef,
    compile: impl Fn(&str) -> Result<P>,
    mut apply: impl FnMut(V, &mut P) -> Result<Option<R>>,
) -> Result<Vec<Option<R>>> {
    let patterns = cast_to_text(patterns)?;
    let mut indexes = HashMap::new();
    let mut compiled = Vec::new();
    let mut previous = None;
    let mut results = Vec::with_capacity(patterns.views().len());
    for (value, pattern) in values.into_iter().zip(&patterns) {
        let (Some(value), Some(pattern)) = (value, pattern) else {
            results.push(None);
            continue;
        };
        let index = match previous {
            Some((text, index)) if text == pattern => index,
            _ => *indexes.entry(pattern).or_insert(compiled.len()),
        };
        if index == compiled.len() {
            compiled.push(compile(pattern)?);
        }
        previous = Some((pattern, index));
        results.push(apply(value, &mut compiled[index])?);
    }
    Ok(results)
}
