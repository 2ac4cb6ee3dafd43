//! JSON functions. They read the text in place, and stop at the value that they look for.

mod path;
mod sql_json;
mod sql_path;
mod sql_path_parser;

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray};
use datafusion_common::{Result, ScalarValue, exec_datafusion_err};
use datafusion_expr::{Expr, ScalarUDF, lit};

use self::path::JsonPath;
use super::TrinoType::{self, BigInt, Boolean};
use super::signature::{
    Accepts, INTEGER, JSON_OR_TEXT, JsonText, Returns, TEXT, unwrap_struct, wrap_json,
};
use crate::call::Call;
use crate::common::json_text::{Json, JsonCursor, JsonKind};
use crate::definition::define;
use crate::pattern_cache::PatternCache;

const JSON: Accepts = Accepts(|found| *found == TrinoType::Json, TrinoType::Json);
const SCALAR: Accepts = Accepts(
    |found| found.is_numeric() || found.is_text() || *found == Boolean,
    TrinoType::VARCHAR,
);

static PATHS: PatternCache<JsonPath> = PatternCache::new(JsonPath::compile);

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    let (json, varchar) = (
        || Returns::Type(TrinoType::Json),
        || Returns::Type(TrinoType::VARCHAR),
    );
    let own = vec![
        define("is_json_scalar(json)", "Returns whether json is a number, string, boolean or null.")
            .with_trino_kernel([JSON_OR_TEXT], Returns::Type(Boolean), |call| call.map_rows(|JsonText(text)| Ok(parse_json(text)?.is_scalar()))),
        define("json_array_contains(json, value)", "Returns whether the JSON array holds value, or NULL if json is no array.")
            .with_trino_kernel([JSON_OR_TEXT, SCALAR], Returns::Type(Boolean), search_arrays),
        define("json_array_get(json, index)", "Returns the element at a 0-based index, counted from the end if negative. A string loses its quotes.")
            .with_trino_kernel([JSON_OR_TEXT, INTEGER], json(), get_elements),
        define("json_array_length(json)", "Returns the length of the JSON array, or NULL if json is no array.").with_trino_kernel(
            [JSON_OR_TEXT],
            Returns::Type(BigInt),
            |call| call.map_rows(|JsonText(text)| Ok(read_array(text).map(|array| array.children().count() as i64))),
        ),
        define("json_extract(json, path)", "Returns the JSON at path, or NULL if there is none.").with_trino_kernel([JSON_OR_TEXT, TEXT], json(), |call| {
            let mut paths = PATHS.acquire_patterns();
            wrap_json(call.write_text(|(JsonText(text), path): (JsonText, &str), output| {
                Ok(paths.compile(path)?.find_value(text).map(|value| value.write_compact(false, output)).is_some())
            })?)
        }),
        define("json_extract_scalar(json, path)", "Returns the number, string or boolean at path as text, or else NULL.")
            .with_trino_kernel([JSON_OR_TEXT, TEXT], varchar(), |call| {
                let mut paths = PATHS.acquire_patterns();
                call.map_rows(|(JsonText(text), path): (JsonText, &str)| {
                    let value = paths.compile(path)?.find_value(text);
                    Ok(value.filter(|value| value.is_scalar() && value.kind() != JsonKind::Null).map(Json::to_text))
                })
            }),
        define("json_format(json)", "Returns the text of a JSON value.")
            .with_trino_kernel([JSON], varchar(), |call| Ok(Arc::clone(&unwrap_struct(&call.arguments)[0]))),
        define("json_parse(text)", "Parses JSON text, and sorts the keys of its objects.").with_trino_kernel([TEXT], json(), |call| parse_texts(call, true)),
        define("$json_parse(text)", "Parses JSON text, and keeps the order of its keys.").with_trino_kernel([TEXT], json(), |call| parse_texts(call, false)),
        define("json_size(json, path)", "Returns the number of members or elements at path, which is 0 for a scalar.")
            .with_trino_kernel([JSON_OR_TEXT, TEXT], Returns::Type(BigInt), |call| {
                let mut paths = PATHS.acquire_patterns();
                call.map_rows(|(JsonText(text), path): (JsonText, &str)| {
                    let count_children = |value: Json| value.children().count() as i64 / if value.kind() == JsonKind::Object { 2 } else { 1 };
                    Ok(paths.compile(path)?.find_value(text).map(count_children))
                })
            }),
    ];
    [own, sql_json::create_functions()].concat()
}

/// Returns the literal `JSON 'text'`, or `None` if `text` is invalid.
pub(super) fn create_literal(text: &str) -> Option<Result<Expr>> {
    let mut canonical = String::new();
    Json::parse(text)?.write_compact(true, &mut canonical);
    let array = wrap_json(Arc::new(StringViewArray::from(vec![canonical])));
    Some(
        array
            .and_then(|array| ScalarValue::try_from_array(&array, 0))
            .map(lit),
    )
}

fn parse_json(text: &str) -> Result<Json<'_>> {
    Json::parse(text).ok_or_else(|| {
        exec_datafusion_err!(
            "Cannot convert '{}' to JSON",
            &text[..text.floor_char_boundary(200)]
        )
    })
}

fn parse_texts(call: &Call, sorts_keys: bool) -> Result<ArrayRef> {
    wrap_json(call.write_text(|text: &str, output| {
        parse_json(text).map(|value| value.write_compact(sorts_keys, output))
    })?)
}

fn read_array(text: &str) -> Option<Json<'_>> {
    JsonCursor::new(text)
        .read_value()
        .filter(|value| value.kind() == JsonKind::Array)
}

fn search_arrays(call: &Call) -> Result<ArrayRef> {
    let search = |text: &str, is_match: &dyn Fn(Json) -> bool| {
        Ok(read_array(text).map(|array| array.children().any(is_match)))
    };
    match call.get_trino_type(1)? {
        Boolean => call.map_rows(|(JsonText(text), expected): (JsonText, bool)| {
            search(text, &|element| element.0.parse() == Ok(expected))
        }),
        TrinoType::Varchar(_) => call.map_rows(|(JsonText(text), expected): (JsonText, &str)| {
            search(text, &|element| {
                element.kind() == JsonKind::String && element.to_text() == expected
            })
        }),
        found if found.is_integer() => {
            call.map_rows(|(JsonText(text), expected): (JsonText, i64)| {
                search(text, &|element| element.0.parse() == Ok(expected))
            })
        }
        _ => call.map_rows(|(JsonText(text), expected): (JsonText, f64)| {
            search(text, &|element| {
                !element.is_integer() && element.0.parse() == Ok(expected)
            })
        }),
    }
}

/// Trino documents that the result for a string element is not valid JSON.
fn get_elements(call: &Call) -> Result<ArrayRef> {
    wrap_json(call.map_rows(|(JsonText(text), index): (JsonText, i64)| {
        let element = read_array(text).and_then(|array| {
            let index = if index < 0 {
                index + array.children().count() as i64
            } else {
                index
            };
            array.children().nth(index.try_into().ok()?)
        });
        Ok(element
            .filter(|element| element.kind() != JsonKind::Null)
            .map(|element| {
                if element.is_scalar() {
                    return element.to_text();
                }
                let mut compact = String::new();
                element.write_compact(false, &mut compact);
                Cow::Owned(compact)
            }))
    })?)
}
