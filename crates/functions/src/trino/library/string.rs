//! Functions that measure, search, slice and change strings.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType::{self, Binary, Int64, Utf8View};
use datafusion_common::{Result, exec_err, plan_err};
use datafusion_expr::ScalarUDF;

use super::{array, get_first_type};
use crate::call::{Call, RowNumber, Variadic};
use crate::common::text::{
    check_text_length, count_characters, find_substring, get_substring, pad_items, resolve_range,
    translate_characters,
};
use crate::definition::{Definition, define};
use crate::kernel::Parameter::{self, Any, Integer, List, OneOf, Varbinary, Varchar};
use crate::parameter::find_common_type;

/// A string of characters or of bytes.
pub(super) const STRING: Parameter = OneOf(&[Varchar, Varbinary]);

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    vec![
        define("concat(first, second, ...)", "Concatenates strings, binary strings or arrays, or an array and an element. NULL gives NULL.")
            .with_generic_rows(&[Any], resolve_concat, concatenate),
        define("concat_ws(separator, text, ...)", "Joins the strings, or the elements of one array, that are not NULL.")
            .with_generic_rows(&[Varchar, OneOf(&[Varchar, List])], resolve_concat_ws, join_strings),
        define("length(string)", "Returns the number of characters, or of bytes in a binary string.")
            .with_rows(&[STRING], Int64, |call| match call.get_type(0) {
                Binary => call.map_rows(|bytes: &[u8]| Ok(bytes.len() as i64)),
                _ => call.map_rows(|text: &str| Ok(count_characters(text) as i64)),
            }),
        define("lower(text)", "Converts each character to lower case.")
            .with_rows(&[Varchar], Utf8View, |call| {
                convert_case(call, str::make_ascii_lowercase, |c| c.to_lowercase().next())
            }),
        define("upper(text)", "Converts each character that has a one-character upper case to it.")
            .with_rows(&[Varchar], Utf8View, |call| {
                convert_case(call, str::make_ascii_uppercase, |c| itertools::Itertools::exactly_one(c.to_uppercase()).ok())
            }),
        create_pad(define("lpad(string, length, padding)", "Pads the start of a string, or truncates it, to a length of at most 1,048,576."), true),
        create_pad(define("rpad(string, length, padding)", "Pads the end of a string, or truncates it, to a length of at most 1,048,576."), false),
        create_trim(define("ltrim(text [, characters])", "Removes leading whitespace, or the given characters."), true, false),
        create_trim(define("rtrim(text [, characters])", "Removes trailing whitespace, or the given characters."), false, true),
        // DataFusion plans the syntax `TRIM(...)` as a call of `btrim`.
        create_trim(define("trim(text [, characters])", "Removes leading and trailing whitespace, or the given characters.").with_alias("btrim"), true, true),
        define("replace(text, search [, replacement])", "Replaces or removes every occurrence of search.")
            .with_rows(&[Varchar], Utf8View, |call| call.write_text(replace_all)),
        define("reverse(value)", "Reverses a string, a binary string or an array.")
            .with_generic_rows(&[OneOf(&[Varchar, Varbinary, List])], get_first_type, reverse),
        define("starts_with(text, prefix)", "Returns whether text starts with prefix.")
            .with_rows(&[Varchar], DataType::Boolean, |call| {
                call.map_rows(|(text, prefix): (&str, &str)| Ok(text.starts_with(prefix)))
            }),
        define("strpos(text, substring [, occurrence])", "Returns the 1-based position of substring, or 0. A negative occurrence counts from the end.")
            .with_rows(&[Varchar, Varchar, Integer], Int64, |call| call.map_rows(find_position)),
        define("substr(string, start [, length])", "Returns part of a string from a 1-based position, which counts from the end if it is negative.")
            .with_alias("substring")
            .with_generic_rows(&[STRING, Integer], get_first_type, slice_string),
        define("translate(text, from, to)", "Replaces each character of from with the one at its position in to, or removes it.")
            .with_rows(&[Varchar], Utf8View, |call| {
                call.write_text(|(text, from, to), output| {
                    translate_characters(text, from, to, output);
                    Ok(())
                })
            }),
    ]
}

fn resolve_concat(types: &mut [DataType]) -> Result<DataType> {
    if types.iter().any(|argument| {
        matches!(List.coerce(argument), Some(DataType::List(_))) && !argument.is_null()
    }) {
        return array::resolve_concatenation(types);
    }
    let common = find_common_type(&*types)?;
    let Some(string_type) = STRING.coerce(&common) else {
        return plan_err!("concat takes strings or arrays, but an argument has type {common}");
    };
    types.fill(string_type.clone());
    Ok(string_type)
}

fn concatenate(call: &Call) -> Result<ArrayRef> {
    match call.return_type {
        Utf8View => {
            let parts = Variadic::<&str>::new(&call.arguments)?;
            call.write_text(|RowNumber(row), output| {
                Ok(parts
                    .read(row)
                    .all(|part| part.map(|part| output.push_str(part)).is_some()))
            })
        }
        Binary => {
            let parts = Variadic::<&[u8]>::new(&call.arguments)?;
            call.write_bytes(|RowNumber(row), output| {
                Ok(parts
                    .read(row)
                    .all(|part| part.map(|part| output.extend(part)).is_some()))
            })
        }
        _ => array::concatenate_arrays(call),
    }
}

fn resolve_concat_ws(types: &mut [DataType]) -> Result<DataType> {
    match types {
        [_, DataType::List(element)] if Varchar.coerce(element.data_type()).is_some() => {
            types[1] = crate::collection::create_list_type(Utf8View);
        }
        _ if types.iter().all(DataType::is_string) => {}
        _ => return plan_err!("concat_ws takes strings, or one array of strings"),
    }
    Ok(Utf8View)
}

fn join_strings(call: &Call) -> Result<ArrayRef> {
    if let [separator, list] = &call.arguments[..]
        && list.data_type().is_nested()
    {
        let arguments = [list.clone(), separator.clone()];
        return array::join_elements(&Call::new(&arguments, call.row_count, &Utf8View)?);
    }
    let parts = Variadic::<&str>::new(&call.arguments[1..])?;
    call.write_text(|(separator, RowNumber(row)): (&str, _), output| {
        output.extend(itertools::intersperse(parts.read(row).flatten(), separator));
        Ok(())
    })
}

/// Converts one character to one, as Java's `Character` does. `convert` returns `None` to keep it.
fn convert_case(
    call: &Call,
    convert_ascii: fn(&mut str),
    convert: fn(char) -> Option<char>,
) -> Result<ArrayRef> {
    call.write_text(|text: &str, output| {
        if text.is_ascii() {
            output.push_str(text);
            convert_ascii(output);
        } else {
            output.extend(
                text.chars()
                    .map(|character| convert(character).unwrap_or(character)),
            );
        }
        Ok(())
    })
}

fn create_pad(definition: Definition, pads_start: bool) -> ScalarUDF {
    let resolve = |types: &mut [DataType]| find_common_type([&types[0], &types[2]]);
    definition.with_generic_rows(&[STRING, Integer, STRING], resolve, move |call| match call
        .return_type
    {
        Binary => call.write_bytes(|(bytes, length, padding): (&[u8], i64, &[u8]), output| {
            pad_items((bytes.iter(), padding.iter()), length, pads_start, output)
        }),
        _ => call.write_text(|(text, length, padding): (&str, i64, &str), output| {
            pad_items((text.chars(), padding.chars()), length, pads_start, output)
        }),
    })
}

fn create_trim(definition: Definition, trims_start: bool, trims_end: bool) -> ScalarUDF {
    definition.with_rows(&[Varchar], Utf8View, move |call| {
        call.map_rows(|(text, characters): (&str, Option<&str>)| {
            let is_trimmed =
                |c| characters.map_or_else(|| is_java_whitespace(c), |set| set.contains(c));
            let text = if trims_start {
                text.trim_start_matches(is_trimmed)
            } else {
                text
            };
            Ok(if trims_end {
                text.trim_end_matches(is_trimmed)
            } else {
                text
            })
        })
    })
}

/// Java's `Character.isWhitespace`, which has the ASCII separators and lacks the non-breaking spaces.
fn is_java_whitespace(character: char) -> bool {
    match character {
        '\u{1c}'..='\u{1f}' => true,
        '\u{85}' | '\u{a0}' | '\u{2007}' | '\u{202f}' => false,
        _ => character.is_whitespace(),
    }
}

fn replace_all(
    (text, search, replacement): (&str, &str, Option<&str>),
    output: &mut String,
) -> Result<()> {
    let mut append = |part| {
        output.push_str(part);
        check_text_length(output.len())
    };
    let replacement = replacement.unwrap_or_default();
    if search.is_empty() {
        return itertools::intersperse(text.split(""), replacement).try_for_each(&mut append);
    }
    let parts = crate::common::text::split_text(text, search, usize::MAX);
    itertools::intersperse(parts, replacement).try_for_each(append)
}

fn reverse(call: &Call) -> Result<ArrayRef> {
    match call.return_type {
        Utf8View => call.write_text(|text: &str, output| {
            output.extend(text.chars().rev());
            Ok(())
        }),
        Binary => call.write_bytes(|bytes: &[u8], output| {
            output.extend(bytes.iter().rev());
            Ok(())
        }),
        _ => array::select_elements(call, |elements: std::ops::Range<usize>| Ok(elements.rev())),
    }
}

/// Occurrences may overlap.
fn find_position((text, substring, occurrence): (&str, &str, Option<i64>)) -> Result<i64> {
    let occurrence = occurrence.unwrap_or(1);
    let offset = match occurrence {
        0 => return exec_err!("the occurrence must not be 0"),
        _ if substring.is_empty() => Some(0),
        1 => find_substring(text, substring),
        _ => {
            let offsets = text.char_indices().map(|(offset, _)| offset);
            let mut offsets = offsets.filter(|offset| text[*offset..].starts_with(substring));
            let skipped_count =
                usize::try_from(occurrence.unsigned_abs() - 1).unwrap_or(usize::MAX);
            if occurrence > 0 {
                offsets.nth(skipped_count)
            } else {
                offsets.nth_back(skipped_count)
            }
        }
    };
    Ok(offset.map_or(0, |offset| count_characters(&text[..offset]) as i64 + 1))
}

fn slice_string(call: &Call) -> Result<ArrayRef> {
    match call.return_type {
        Binary => call.write_bytes(
            |(bytes, start, length): (&[u8], i64, Option<i64>), output| {
                output
                    .extend(&bytes[resolve_range(bytes.len(), start, length.unwrap_or(i64::MAX))]);
                Ok(())
            },
        ),
        _ => call.map_rows(|(text, start, length): (&str, i64, Option<i64>)| {
            Ok(get_substring(text, start, length.unwrap_or(i64::MAX)))
        }),
    }
}
