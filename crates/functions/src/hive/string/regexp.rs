//! Functions of regular expressions in Java's syntax.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType::{Boolean, Int64, Utf8View};
use datafusion_common::Result;
use datafusion_expr::ScalarUDF;

use crate::call::{Call, Nullable};
use crate::collection::{create_list_type, create_map_type};
use crate::common::java_regex::{MATCHERS, Matcher};
use crate::common::text::split_text;
use crate::definition::define;
use crate::hive::collection::assemble_map;
use crate::output::TextBuilder;
use crate::pattern_cache::PatternCache;

static DELIMITERS: PatternCache<Delimiter> = PatternCache::new(Delimiter::compile);

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    vec![
        define("rlike(text, pattern)", "Returns whether text contains a match. An empty pattern matches nothing.").with_alias("regexp").with_converted_rows([Utf8View], Boolean, |call| {
            let mut matchers = MATCHERS.acquire_patterns();
            call.map_rows(|(text, pattern): (&str, &str)| Ok(!pattern.is_empty() && matchers.compile(pattern)?.is_match(text)?))
        }),
        define("regexp_extract(text, pattern [, group])", "Returns a capture group of the first match, group 1 by default, or the empty string if there is no match.")
            .with_converted_rows([Utf8View, Utf8View, Int64], Utf8View, |call| {
                let mut matchers = MATCHERS.acquire_patterns();
                call.map_rows(|(text, pattern, group): (&str, &str, Option<i64>)| {
                    let matcher = matchers.compile(pattern)?;
                    let group = matcher.check_group(group.unwrap_or(1));
                    Ok(match matcher.find_next(text, &mut 0, *group.as_ref().unwrap_or(&0))? {
                        Some(_) => matcher.get_group(text, group?),
                        None => Some(""),
                    })
                })
            }),
        define("regexp_replace(text, pattern, replacement)", "Replaces every match. In replacement, `$1` or `${name}` is a group.").with_converted_rows([Utf8View], Utf8View, |call| {
            let mut matchers = MATCHERS.acquire_patterns();
            call.write_text(|(text, pattern, replacement), output| matchers.compile(pattern)?.replace_all(text, replacement, output))
        }),
        define("split(text, pattern)", "Splits text at each match of a regular expression.").with_converted_rows([Utf8View], create_list_type(Utf8View), |call| {
            let mut delimiters = DELIMITERS.acquire_patterns();
            call.write_text_lists(|(text, pattern), parts| delimiters.compile(pattern)?.split(text, usize::MAX, |part| parts.append(Some(part))))
        }),
        define("str_to_map(text [, entry_pattern [, key_pattern]])", "Splits text into entries, at commas by default, and each into a key and a value, at a colon by default.")
            .with_converted_rows([Utf8View], create_map_type(Utf8View, Utf8View), split_into_map),
    ]
}

/// The pattern of `split` or `str_to_map`. Most are plain text, which needs no automaton.
enum Delimiter {
    Literal(String),
    Pattern(Box<Matcher>),
}

impl Delimiter {
    fn compile(pattern: &str) -> Result<Self> {
        Ok(match to_literal(pattern) {
            Some(literal) => Self::Literal(literal),
            None => Self::Pattern(Box::new(Matcher::compile(pattern)?)),
        })
    }

    /// Follows Java's `Pattern.split`, where an empty match at the start gives no empty first part.
    fn split<'a>(
        &mut self,
        text: &'a str,
        mut limit: usize,
        mut append: impl FnMut(&'a str) -> Result<()>,
    ) -> Result<()> {
        let matcher = match self {
            Self::Literal(literal) => return split_text(text, literal, limit).try_for_each(append),
            Self::Pattern(matcher) => matcher,
        };
        let (mut position, mut start) = (0, 0);
        while limit > 1
            && let Some(found) = matcher.find_next(text, &mut position, 0)?
        {
            if found.end > 0 {
                append(&text[start..found.start])?;
                (start, limit) = (found.end, limit - 1);
            }
        }
        append(&text[start..])
    }
}

/// Returns the only text that `pattern` matches, if that is not empty and needs no operator.
fn to_literal(pattern: &str) -> Option<String> {
    let (mut literal, mut characters) = (String::new(), pattern.chars());
    while let Some(character) = characters.next() {
        literal.push(match character {
            '\\' => characters.next().filter(char::is_ascii_punctuation)?,
            _ if ".$|()[{^?*+".contains(character) => return None,
            _ => character,
        });
    }
    (!literal.is_empty()).then_some(literal)
}

/// NULL gives an empty map.
fn split_into_map(call: &Call) -> Result<ArrayRef> {
    type Pattern<'a> = Option<Nullable<&'a str>>;
    let (mut entry_delimiters, mut key_delimiters) =
        (DELIMITERS.acquire_patterns(), DELIMITERS.acquire_patterns());
    let (mut keys, mut values, mut entries) =
        (TextBuilder::new(call), TextBuilder::new(call), Vec::new());
    let layout = call.build_layout(
        |(Nullable(text), entry_pattern, key_pattern): (Nullable<&str>, Pattern, Pattern)| {
            let Some(text) = text else {
                return Ok(Some(keys.get_count()));
            };
            let entry_delimiter = entry_delimiters
                .compile(entry_pattern.and_then(|pattern| pattern.0).unwrap_or(","))?;
            entry_delimiter.split(text, usize::MAX, |entry| {
                entries.push(entry);
                Ok(())
            })?;
            while !text.is_empty() && entries.pop_if(|entry| entry.is_empty()).is_some() {}
            let key_delimiter =
                key_delimiters.compile(key_pattern.and_then(|pattern| pattern.0).unwrap_or(":"))?;
            for entry in entries.drain(..) {
                key_delimiter.split(entry, 2, |part| {
                    match keys.get_count() == values.get_count() {
                        true => keys.append(Some(part)),
                        false => values.append(Some(part)),
                    }
                })?;
                if values.get_count() < keys.get_count() {
                    values.append(None)?;
                }
            }
            Ok(Some(keys.get_count()))
        },
    )?;
    assemble_map(&layout, &call.return_type, [keys.finish(), values.finish()])
}
