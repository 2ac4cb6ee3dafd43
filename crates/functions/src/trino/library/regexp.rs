//! Functions of regular expressions in Java's syntax.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType::{Boolean, Int32, Int64, Utf8View};
use datafusion_common::{Result, plan_err};
use datafusion_expr::{HigherOrderUDF, ScalarUDF};

use super::joni::MATCHERS;
use super::to_positive;
use crate::call::{Call, RowNumber};
use crate::collection::{Layout, create_list_type};

use crate::common::text::{count_characters, find_character_offset};
use crate::definition::define;
use crate::kernel::Parameter::{Integer, Varchar};
use crate::lambda::{Lambda, LambdaKernel};
use crate::output::{TextBuilder, cast_exactly};

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    vec![
        define("regexp_count(text, pattern)", "Returns the number of matches.").with_rows(&[Varchar], Int64, count_matches),
        define("regexp_extract(text, pattern [, group])", "Returns the first match, or its capture group, or NULL if there is no match.")
            .with_rows(&[Varchar, Varchar, Integer], Utf8View, extract_first),
        define("regexp_extract_all(text, pattern [, group])", "Returns an array of every match, or of its capture group.")
            .with_rows(&[Varchar, Varchar, Integer], create_list_type(Utf8View), extract_all),
        define("regexp_like(text, pattern)", "Returns whether text contains a match.").with_rows(&[Varchar], Boolean, |call| {
            let mut matchers = MATCHERS.acquire_patterns();
            call.map_rows(|(text, pattern)| matchers.compile(pattern)?.is_match(text))
        }),
        define("regexp_position(text, pattern [, start [, occurrence]])", "Returns the 1-based position of a match at or after start, or -1.")
            .with_rows(&[Varchar, Varchar, Integer], Int32, find_position),
        define("regexp_replace(text, pattern [, replacement])", "Removes or replaces every match. The replacement is text, where `$1` or `${name}` is a group, or a lambda of the array of groups.")
            .with_rows(&[Varchar], Utf8View, |call| {
                let mut matchers = MATCHERS.acquire_patterns();
                call.write_text(|(text, pattern, replacement): (_, _, Option<&str>), output| {
                    matchers.compile(pattern)?.replace_all(text, replacement.unwrap_or_default(), output)
                })
            }),
        define("regexp_split(text, pattern)", "Splits text at each match. Empty parts are kept.")
            .with_rows(&[Varchar], create_list_type(Utf8View), split_at_matches),
    ]
}

pub(super) fn create_lambda_overload() -> HigherOrderUDF {
    define(
        "$regexp_replace(text, pattern, function)",
        "Implements regexp_replace with a lambda.",
    )
    .with_lambdas(LambdaKernel {
        parameters: &[Varchar, Varchar],
        list_lambda_types: |_| Ok(vec![vec![create_list_type(Utf8View)]]),
        resolve: |types| match Varchar.coerce(&types[2]) {
            Some(text) => Ok(text),
            None => plan_err!(
                "the lambda of regexp_replace must return a string, but returns {}",
                types[2]
            ),
        },
        compute: replace_with_lambda,
    })
}

fn count_matches(call: &Call) -> Result<ArrayRef> {
    let mut matchers = MATCHERS.acquire_patterns();
    call.map_rows(|(text, pattern)| {
        let (matcher, mut position, mut count) = (matchers.compile(pattern)?, 0, 0_i64);
        while matcher.find_next(text, &mut position, 0)?.is_some() {
            count += 1;
        }
        Ok(count)
    })
}

fn extract_first(call: &Call) -> Result<ArrayRef> {
    let mut matchers = MATCHERS.acquire_patterns();
    call.map_rows(|(text, pattern, group): (&str, &str, Option<i64>)| {
        let matcher = matchers.compile(pattern)?;
        let group = matcher.check_group(group.unwrap_or(0))?;
        Ok(matcher
            .find_next(text, &mut 0, group)?
            .and_then(|_| matcher.get_group(text, group)))
    })
}

fn extract_all(call: &Call) -> Result<ArrayRef> {
    let mut matchers = MATCHERS.acquire_patterns();
    call.write_text_lists(
        |(text, pattern, group): (&str, &str, Option<i64>), matches| {
            let (matcher, mut position) = (matchers.compile(pattern)?, 0);
            let group = matcher.check_group(group.unwrap_or(0))?;
            while matcher.find_next(text, &mut position, group)?.is_some() {
                matches.append(matcher.get_group(text, group))?;
            }
            Ok(())
        },
    )
}

fn find_position(call: &Call) -> Result<ArrayRef> {
    let mut matchers = MATCHERS.acquire_patterns();
    call.map_rows(
        |(text, pattern, start, occurrence): (&str, &str, Option<i64>, Option<i64>)| {
            let matcher = matchers.compile(pattern)?;
            let mut position =
                find_character_offset(text, to_positive("start", start.unwrap_or(1))? - 1);
            let mut remaining_count = to_positive("occurrence", occurrence.unwrap_or(1))?;
            if position == text.len() {
                return Ok(-1);
            }
            while let Some(found) = matcher.find_next(text, &mut position, 0)? {
                remaining_count -= 1;
                if remaining_count == 0 {
                    return Ok(count_characters(&text[..found.start]) as i64 + 1);
                }
            }
            Ok(-1)
        },
    )
}

fn split_at_matches(call: &Call) -> Result<ArrayRef> {
    let mut matchers = MATCHERS.acquire_patterns();
    call.write_text_lists(|(text, pattern): (&str, &str), parts| {
        let (matcher, mut position, mut start) = (matchers.compile(pattern)?, 0, 0);
        while let Some(found) = matcher.find_next(text, &mut position, 0)? {
            parts.append(Some(&text[start..found.start]))?;
            start = found.end;
        }
        parts.append(Some(&text[start..]))
    })
}

fn replace_with_lambda(call: &Call, lambdas: &[Lambda]) -> Result<ArrayRef> {
    let mut matchers = MATCHERS.acquire_patterns();
    let (mut groups, mut group_counts, mut matches) = (
        TextBuilder::new(call),
        Vec::new(),
        Vec::<Range<usize>>::new(),
    );
    let layout = call.build_layout(|(text, pattern): (&str, &str)| {
        let (matcher, mut position) = (matchers.compile(pattern)?, 0);
        let last_group = matcher.get_last_group();
        while let Some(found) = matcher.find_next(text, &mut position, last_group)? {
            (1..=last_group).try_for_each(|group| groups.append(matcher.get_group(text, group)))?;
            group_counts.push(Ok(Some(last_group)));
            matches.push(found);
        }
        Ok(Some(matches.len()))
    })?;
    let groups = Layout::from_lengths(group_counts.into_iter())?
        .assemble(&create_list_type(Utf8View), &[groups.finish()])?;
    let replacements = lambdas[0].evaluate(&[groups], || layout.to_row_numbers())?;
    let replacements = cast_exactly(&replacements, &Utf8View)?;
    let replacements = replacements.as_string_view();
    call.write_text(|(text, _, RowNumber(row)): (&str, &str, _), output| {
        let mut start = 0;
        for index in layout.get_range(row) {
            if replacements.is_null(index) {
                return Ok(false);
            }
            output.extend([
                &text[start..matches[index].start],
                replacements.value(index),
            ]);
            start = matches[index].end;
        }
        output.push_str(&text[start..]);
        Ok(true)
    })
}
