//! Functions that find a string in another.

use arrow::datatypes::DataType::{Int32, Int64, Utf8View};
use datafusion_expr::{ScalarUDF, lit};

use crate::call::Nullable;
use crate::common::text::{
    check_text_length, count_characters, find_character_offset, find_substring, split_text,
};
use crate::definition::define;

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    vec![
        define(
            "instr(text, substring)",
            "Returns the 1-based position of substring, or 0.",
        )
        .with_converted_rows([Utf8View], Int32, |call| {
            call.map_rows(|(text, substring)| Ok(find_position(text, substring, 1)))
        }),
        define(
            "locate(substring, text [, start])",
            "Returns the 1-based position of substring at or after start, or 0.",
        )
        .with_converted_rows([Utf8View, Utf8View, Int64], Int32, |call| {
            call.map_rows(|(substring, text, start): (_, _, Option<Nullable<i64>>)| {
                Ok(find_position(
                    text,
                    substring,
                    start.map_or(1, |Nullable(start)| start.unwrap_or(0)),
                ))
            })
        }),
        define(
            "find_in_set(text, list)",
            "Returns the 1-based position of text in a comma-separated list, or 0.",
        )
        .with_converted_rows([Utf8View], Int32, |call| {
            call.map_rows(|(text, list): (&str, &str)| {
                Ok(list
                    .split(',')
                    .position(|item| item == text)
                    .map_or(0, |index| index as i32 + 1))
            })
        }),
        define(
            "field(value, candidate, ...)",
            "Returns the 1-based position of value among the candidates of its type, or 0.",
        )
        .with_builder(|mut arguments| {
            // Hive converts no candidate, so one of another type never matches.
            let value = arguments.remove(0);
            let mut candidates = arguments.into_iter().zip(1_i32..).filter(|(candidate, _)| {
                candidate.data_type == value.data_type
                    || candidate.data_type.is_string() && value.data_type.is_string()
            });
            let Some((first, position)) = candidates.next() else {
                return Ok(lit(0));
            };
            let mut case = datafusion_expr::case(value.expr).when(first.expr, lit(position));
            for (candidate, position) in candidates {
                case = case.when(candidate.expr, lit(position));
            }
            case.otherwise(lit(0))
        }),
        define(
            "replace(text, search, replacement)",
            "Replaces each occurrence of search.",
        )
        .with_converted_rows([Utf8View], Utf8View, |call| {
            call.write_text(|(text, search, replacement): (&str, &str, &str), output| {
                let limit = if search.is_empty() { 1 } else { usize::MAX };
                for (index, part) in split_text(text, search, limit).enumerate() {
                    output.extend([if index > 0 { replacement } else { "" }, part]);
                    check_text_length(output.len())?;
                }
                Ok(())
            })
        }),
        define(
            "substring_index(text, delimiter, count)",
            "Returns what precedes the delimiter number count, or follows it if count is negative.",
        )
        .with_converted_rows([Utf8View, Utf8View, Int64], Utf8View, |call| {
            call.map_rows(|(text, delimiter, count): (&str, &str, i64)| {
                let skipped_count = (count.unsigned_abs() as usize).saturating_sub(1);
                Ok(match count {
                    _ if count == 0 || delimiter.is_empty() => "",
                    1.. => text
                        .match_indices(delimiter)
                        .nth(skipped_count)
                        .map_or(text, |(end, _)| &text[..end]),
                    _ => text
                        .rmatch_indices(delimiter)
                        .nth(skipped_count)
                        .map_or(text, |(start, _)| &text[start + delimiter.len()..]),
                })
            })
        }),
    ]
}

fn find_position(text: &str, substring: &str, start: i64) -> i32 {
    let find = || {
        let skipped_count = usize::try_from(start.checked_sub(1)?).ok()?;
        let offset = find_character_offset(text, skipped_count);
        let found = offset + find_substring(&text[offset..], substring)?;
        Some(count_characters(&text[..found])).filter(|index| *index >= skipped_count)
    };
    find().map_or(0, |index| index as i32 + 1)
}
