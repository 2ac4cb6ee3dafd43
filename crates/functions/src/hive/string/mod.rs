//! Hive's string functions. Each converts an argument of another type to text.

mod encoding;
mod format;
mod mask;
mod regexp;
mod search;
mod url;
mod words;

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType::{self, *};
use datafusion_common::Result;
use datafusion_expr::{Expr, ScalarUDF};
use datafusion_functions::string::expr_fn::{btrim, lower, ltrim, rtrim, upper};

use super::cast::{UNCONVERTED, convert_array};
use super::types::is_binary;
use crate::call::{Call, Index, RowNumber, Variadic};
use crate::collection::{Layout, create_list_type};
use crate::common::text::{
    check_text_length, count_characters, get_substring, pad_items, resolve_range,
    translate_characters,
};
use crate::definition::{Definition, define};
use crate::expression::Argument;
use crate::kernel::Parameter::Any;

pub(super) fn create_functions() -> impl Iterator<Item = ScalarUDF> {
    [
        create_basic_functions(),
        encoding::create_functions(),
        format::create_functions(),
        mask::create_functions(),
        regexp::create_functions(),
        search::create_functions(),
        url::create_functions(),
        words::create_functions(),
    ]
    .into_iter()
    .flatten()
}

fn create_basic_functions() -> Vec<ScalarUDF> {
    let delegate = |definition: Definition, build: fn(Vec<Expr>) -> Expr| {
        definition.with_builder(move |arguments| {
            let convert = |argument: Argument| argument.convert(&Utf8View);
            arguments
                .into_iter()
                .map(convert)
                .collect::<Result<_>>()
                .map(build)
        })
    };
    let repeat = |text: &str, count: i64, output: &mut String| {
        let count = usize::try_from(count).unwrap_or(0) * usize::from(!text.is_empty());
        check_text_length(count.saturating_mul(text.len()))?;
        output.extend(std::iter::repeat_n(text, count));
        Ok(())
    };
    vec![
        delegate(
            define("lower(text)", "Converts text to lower case.").with_alias("lcase"),
            |mut texts| lower(texts.remove(0)),
        ),
        delegate(
            define("upper(text)", "Converts text to upper case.").with_alias("ucase"),
            |mut texts| upper(texts.remove(0)),
        ),
        delegate(
            define(
                "trim(text [, characters])",
                "Removes leading and trailing spaces, or characters.",
            )
            .with_alias("btrim"),
            btrim,
        ),
        delegate(
            define(
                "ltrim(text [, characters])",
                "Removes leading spaces, or characters.",
            ),
            ltrim,
        ),
        delegate(
            define(
                "rtrim(text [, characters])",
                "Removes trailing spaces, or characters.",
            ),
            rtrim,
        ),
        define(
            "ascii(text)",
            "Returns the first byte as a signed number, or 0 for the empty string.",
        )
        .with_converted_rows([Utf8View], Int32, |call| {
            call.map_rows(|text: &str| {
                Ok(text
                    .bytes()
                    .next()
                    .map_or(0, |byte| i32::from(byte.cast_signed())))
            })
        }),
        define(
            "chr(code)",
            "Returns the character whose code is code modulo 256.",
        )
        .with_converted_rows([Int64], Utf8View, |call| {
            call.write_text(|code: i64, output| {
                output.extend((code >= 0 && code as i16 >= 0).then_some(char::from(code as u8)));
                Ok(())
            })
        }),
        define(
            "length(value)",
            "Returns the number of characters, or of bytes in a binary value.",
        )
        .with_alias("char_length")
        .with_alias("character_length")
        .with_converted_rows([UNCONVERTED], Int32, |call| {
            match is_binary(call.get_type(0)) {
                true => count_bytes(call),
                false => call
                    .convert_arguments(&[Utf8View])?
                    .map_rows(|text| Ok(count_characters(text) as i32)),
            }
        }),
        define("octet_length(value)", "Returns the number of bytes.").with_converted_rows(
            [UNCONVERTED],
            Int32,
            count_bytes,
        ),
        define(
            "concat(value, ...)",
            "Joins the values, or returns NULL if any is NULL.",
        )
        .with_generic_rows(
            &[Any],
            |types| Ok(resolve_text_or_binary(types)),
            concatenate,
        ),
        define(
            "concat_ws(separator, value, ...)",
            "Joins the strings and arrays of strings that are not NULL.",
        )
        .with_converted_rows([Utf8View, UNCONVERTED], Utf8View, join_with_separator),
        define(
            "substr(value, start [, length])",
            "Returns a part from a 1-based position, which counts from the end if it is negative.",
        )
        .with_alias("substring")
        .with_generic_rows(
            &[Any],
            |types| Ok(resolve_text_or_binary(&types[..1])),
            extract_substring,
        ),
        create_padding(
            define(
                "lpad(text, length, padding)",
                "Pads text on the left, or truncates it, to length.",
            ),
            true,
        ),
        create_padding(
            define(
                "rpad(text, length, padding)",
                "Pads text on the right, or truncates it, to length.",
            ),
            false,
        ),
        define("repeat(text, count)", "Repeats text.").with_converted_rows(
            [Utf8View, Int64],
            Utf8View,
            move |call| call.write_text(|(text, count), output| repeat(text, count, output)),
        ),
        define("space(count)", "Returns count spaces.").with_converted_rows(
            [Int64],
            Utf8View,
            move |call| call.write_text(|count, output| repeat(" ", count, output)),
        ),
        define("reverse(text)", "Reverses the characters.").with_converted_rows(
            [Utf8View],
            Utf8View,
            |call| {
                call.write_text(|text: &str, output| {
                    output.extend(text.chars().rev());
                    Ok(())
                })
            },
        ),
        define(
            "translate(text, from, to)",
            "Replaces each character of from with the one at its position in to, or removes it.",
        )
        .with_converted_rows([Utf8View], Utf8View, |call| {
            call.write_text(|(text, from, to), output| {
                translate_characters(text, from, to, output);
                Ok(())
            })
        }),
        define(
            "elt(position, text, ...)",
            "Returns the text at a 1-based position among the arguments.",
        )
        .with_converted_rows([Int64, Utf8View], Utf8View, |call| {
            let texts = Variadic::<&str>::new(&call.arguments[1..])?;
            call.map_rows(|(position, RowNumber(row)): (i64, _)| {
                Ok(usize::try_from(position.saturating_sub(1))
                    .ok()
                    .and_then(|index| texts.read(row).nth(index))
                    .flatten())
            })
        }),
    ]
}

fn resolve_text_or_binary(types: &[DataType]) -> DataType {
    if types.iter().all(is_binary) {
        Binary
    } else {
        Utf8View
    }
}

fn count_bytes(call: &Call) -> Result<ArrayRef> {
    match is_binary(call.get_type(0)) {
        true => call
            .convert_arguments(&[Binary])?
            .map_rows(|bytes: &[u8]| Ok(bytes.len() as i32)),
        false => call
            .convert_arguments(&[Utf8View])?
            .map_rows(|text: &str| Ok(text.len() as i32)),
    }
}

fn concatenate(call: &Call) -> Result<ArrayRef> {
    if let Some(nested) = call
        .arguments
        .iter()
        .find(|argument| argument.data_type().is_nested())
    {
        return datafusion_common::exec_err!(
            "cannot concatenate a value of type {}",
            nested.data_type()
        );
    }
    let call = call.convert_arguments(std::slice::from_ref(&call.return_type))?;
    if call.return_type == Binary {
        let parts = Variadic::<&[u8]>::new(&call.arguments)?;
        return call.write_bytes(|RowNumber(row), output| {
            Ok(parts
                .read(row)
                .all(|part| part.map(|part| output.extend_from_slice(part)).is_some()))
        });
    }
    let parts = Variadic::<&str>::new(&call.arguments)?;
    call.write_text(|RowNumber(row), output| {
        Ok(parts
            .read(row)
            .all(|part| part.map(|part| output.push_str(part)).is_some()))
    })
}

/// Hive writes a NULL element of an array as `null`.
fn join_with_separator(call: &Call) -> Result<ArrayRef> {
    let (arguments, mut parts) = (&call.arguments[1..], Vec::new());
    for argument in arguments {
        parts.push(match argument.data_type() {
            List(_) => {
                let lists = convert_array(argument, &create_list_type(Utf8View))?;
                (
                    lists.as_list::<i32>().values().as_string_view().clone(),
                    Some(Layout::from_collection(&lists)?),
                )
            }
            _ => (
                convert_array(argument, &Utf8View)?.as_string_view().clone(),
                None,
            ),
        });
    }
    let indexes = Variadic::<Index>::new(arguments)?;
    call.write_text(|(separator, RowNumber(row)): (&str, _), output| {
        let present = indexes
            .read(row)
            .zip(&parts)
            .filter_map(|(index, part)| Some((index?.0, part)));
        for (position, (index, (texts, layout))) in present.enumerate() {
            output.push_str(if position > 0 { separator } else { "" });
            let range: Range<usize> = layout
                .as_ref()
                .map_or(index..index + 1, |layout| layout.get_range(index));
            for element in range.clone() {
                output.push_str(if element > range.start { separator } else { "" });
                output.push_str(if texts.is_null(element) {
                    "null"
                } else {
                    texts.value(element)
                });
            }
        }
        Ok(())
    })
}

/// The position 0 is the same as 1.
fn extract_substring(call: &Call) -> Result<ArrayRef> {
    let call = call.convert_arguments(&[call.return_type.clone(), Int64])?;
    let resolve = |start: i64, length: Option<i64>| {
        (
            if start == 0 { 1 } else { start },
            length.unwrap_or(i64::MAX),
        )
    };
    if call.return_type == Binary {
        return call.write_bytes(|(bytes, start, length): (&[u8], _, _), output| {
            let (start, length) = resolve(start, length);
            output.extend_from_slice(&bytes[resolve_range(bytes.len(), start, length)]);
            Ok(())
        });
    }
    call.map_rows(|(text, start, length)| {
        let (start, length) = resolve(start, length);
        Ok(get_substring(text, start, length))
    })
}

/// An empty padding gives NULL.
fn create_padding(definition: Definition, pads_start: bool) -> ScalarUDF {
    definition.with_converted_rows([Utf8View, Int64, Utf8View], Utf8View, move |call| {
        call.write_text(|(text, length, padding): (&str, i64, &str), output| {
            let is_valid = !padding.is_empty() && length >= 0;
            if is_valid {
                pad_items((text.chars(), padding.chars()), length, pads_start, output)?;
            }
            Ok(is_valid)
        })
    })
}
