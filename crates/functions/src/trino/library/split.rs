//! Functions that split a string at a delimiter.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType::{self, Utf8View};
use datafusion_common::{Result, exec_err};
use datafusion_expr::ScalarUDF;

use super::map::{build_map, build_multimap};
use super::to_positive;
use crate::call::Call;
use crate::collection::{Layout, create_list_type, create_map_type};
use crate::common::text::{get_substring, split_text};
use crate::definition::define;
use crate::kernel::Parameter::{Integer, Varchar};
use crate::output::TextBuilder;

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    let text_list = || create_list_type(Utf8View);
    vec![
        define(
            "split(text, delimiter [, limit])",
            "Splits text into an array of at most limit parts.",
        )
        .with_rows(&[Varchar, Varchar, Integer], text_list(), split),
        define(
            "split_part(text, delimiter, position)",
            "Returns the part at a 1-based position, or NULL if there are fewer parts.",
        )
        .with_rows(&[Varchar, Varchar, Integer], Utf8View, |call| {
            call.map_rows(find_part)
        }),
        define(
            "split_to_map(text, entry_delimiter, key_delimiter)",
            "Splits text into entries, and each into a key and a value.",
        )
        .with_rows(&[Varchar], create_map_type(Utf8View, Utf8View), |call| {
            split_entries(call, build_map)
        }),
        define(
            "split_to_multimap(text, entry_delimiter, key_delimiter)",
            "Like split_to_map, with an array of the values of each key.",
        )
        .with_rows(&[Varchar], create_map_type(Utf8View, text_list()), |call| {
            split_entries(call, build_multimap)
        }),
    ]
}

fn split(call: &Call) -> Result<ArrayRef> {
    call.write_text_lists(
        |(text, delimiter, limit): (&str, &str, Option<i64>), parts| {
            let limit = to_positive("limit", limit.unwrap_or(i64::MAX))?;
            if delimiter.is_empty() {
                return exec_err!("the delimiter must not be empty");
            }
            split_text(text, delimiter, limit).try_for_each(|part| parts.append(Some(part)))
        },
    )
}

fn find_part<'a>((text, delimiter, position): (&'a str, &str, i64)) -> Result<Option<&'a str>> {
    let index = to_positive("position", position)? - 1;
    Ok(match delimiter {
        "" => Some(get_substring(text, position, 1)).filter(|character| !character.is_empty()),
        _ => split_text(text, delimiter, usize::MAX).nth(index),
    })
}

fn split_entries(
    call: &Call,
    build: fn(Layout, &DataType, &[ArrayRef]) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let (mut keys, mut values) = (TextBuilder::new(call), TextBuilder::new(call));
    let layout = call.build_layout(|(text, entry_delimiter, key_delimiter): (&str, &str, &str)| {
        if entry_delimiter.is_empty() || key_delimiter.is_empty() || entry_delimiter == key_delimiter {
            return exec_err!("the delimiters '{entry_delimiter}' and '{key_delimiter}' must differ and not be empty");
        }
        for entry in text.split_terminator(entry_delimiter) {
            let parts = itertools::Itertools::collect_tuple(split_text(entry, key_delimiter, 3));
            let Some((key, value)) = parts else {
                return exec_err!("the entry '{entry:.200}' must contain '{key_delimiter}' exactly once");
            };
            keys.append(Some(key))?;
            values.append(Some(value))?;
        }
        Ok(Some(keys.get_count()))
    })?;
    build(layout, &call.return_type, &[keys.finish(), values.finish()])
}
