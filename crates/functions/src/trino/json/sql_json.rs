//! The SQL/JSON functions. The grammar turns their clauses into further arguments:
//!
//! - `json_exists(json, path, on_error)`
//! - `json_query(json, path, output, on_empty, on_error)`
//! - `json_value(json, path, fails_on_empty, fails_on_error, default_on_empty, default_on_error)`
//! - `json_array(omits_nulls, value, ...)` and `json_object(omits_nulls, key, value, ...)`

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StringViewArray};
use arrow::compute::interleave;
use datafusion_common::{Result, exec_err};
use datafusion_expr::{Expr, ScalarUDF};
use itertools::Itertools;

use super::sql_path::{Item, SqlPath};
use crate::call::{Call, Variadic};
use crate::common::json_text::{Json, JsonKind, push_delimited, push_json_string};
use crate::definition::define;
use crate::expression::Argument;
use crate::pattern_cache::PatternCache;
use crate::trino::TrinoType;
use crate::trino::cast::cast_or_null;
use crate::trino::signature::{
    ANY, BOOLEAN, JSON_OR_TEXT, JsonText, Returns, TEXT, call_function, wrap_json,
};

static PATHS: PatternCache<SqlPath> = PatternCache::new(SqlPath::compile);

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    let varchar = || Returns::Type(TrinoType::VARCHAR);
    vec![
        define("$read_json(text)", "Applies FORMAT JSON, which keeps the order of keys.").with_trino_kernel([TEXT], Returns::Type(TrinoType::Json), |call| {
            wrap_json(call.write_text(|text: &str, output| super::parse_json(text).map(|value| value.write_compact(false, output)))?)
        }),
        define("json_exists(json, path, ...)", "Returns whether the SQL/JSON path selects anything. It takes ON ERROR.").with_trino_kernel(
            [TEXT],
            Returns::Type(TrinoType::Boolean),
            |call| {
                let mut paths = PATHS.acquire_patterns();
                call.map_rows(|(text, path, on_error): (&str, &str, &str)| match evaluate_path(paths.compile(path)?, text) {
                    Some(items) => Ok(Some(!items.is_empty())),
                    None if on_error == "error" => report_failure(false, path),
                    None => Ok(on_error.parse().ok()),
                })
            },
        ),
        define("json_query(json, path, ...)", "Returns the JSON text that the SQL/JSON path selects. It takes WRAPPER, QUOTES, ON EMPTY and ON ERROR.")
            .with_trino_kernel([TEXT], varchar(), query_json),
        define(
            "json_value(json, path, ...)",
            "Returns the scalar that the SQL/JSON path selects. It takes RETURNING, ON EMPTY and ON ERROR.",
        )
        .with_trino_kernel([TEXT, TEXT, BOOLEAN, BOOLEAN, ANY], Returns::Computed(|types| match types {
            [_, _, _, _, result_type, _] => Ok(result_type.clone()),
            _ => datafusion_common::plan_err!("the name of json_value cannot be quoted"),
        }), extract_values),
        define("json_array(value, ...)", "Returns the text of a JSON array of the values.")
            .with_builder(|arguments| build_constructor("$json_array", arguments)),
        define("json_object(key : value, ...)", "Returns the text of a JSON object of the members.")
            .with_builder(|arguments| build_constructor("$json_object", arguments)),
        define("$json_array(omits_nulls [, value, ...])", "Joins JSON values to an array.")
            .with_trino_kernel([BOOLEAN, JSON_OR_TEXT], varchar(), create_arrays),
        define("$json_object(omits_nulls [, key, value, ...])", "Joins JSON strings and values to an object.")
            .with_trino_kernel([BOOLEAN, JSON_OR_TEXT], varchar(), create_objects),
    ]
}

fn evaluate_path<'a>(path: &'a SqlPath, text: &'a str) -> Option<Vec<Item<'a>>> {
    path.evaluate(Json::parse(text)?)
}

fn report_failure<T>(is_empty: bool, path: &str) -> Result<T> {
    match is_empty {
        true => exec_err!("the JSON path '{path}' found no items"),
        false => exec_err!(
            "the input is not valid JSON, or the JSON path '{path}' does not give a valid result for it"
        ),
    }
}

fn query_json(call: &Call) -> Result<ArrayRef> {
    let mut paths = PATHS.acquire_patterns();
    call.write_text(
        |(input, path, output, on_empty, on_error): (&str, &str, &str, &str, &str), text| {
            let items = evaluate_path(paths.compile(path)?, input);
            match (items.as_deref(), output) {
                (Some([Item::Value(value)]), "omit quotes") if value.kind() == JsonKind::String => {
                    text.push_str(&value.to_text())
                }
                (Some([Item::Value(value)]), "conditional wrapper") if !value.is_scalar() => {
                    value.write_compact(false, text)
                }
                (Some(items @ [_, ..]), "conditional wrapper" | "wrapper") => {
                    push_delimited(text, ['[', ']'], items.iter().copied(), Item::write_compact);
                }
                (Some([item]), _) => item.write_compact(text),
                (items, _) => {
                    let is_empty = items.is_some_and(<[_]>::is_empty);
                    match if is_empty { on_empty } else { on_error } {
                        "null" => return Ok(false),
                        "error" => return report_failure(is_empty, path),
                        "empty array" => text.push_str("[]"),
                        _ => text.push_str("{}"),
                    }
                }
            }
            Ok(true)
        },
    )
}

fn extract_values(call: &Call) -> Result<ArrayRef> {
    // The index of the array that each row's result comes from.
    const VALUE: usize = 0;
    const EMPTY: usize = 1;
    const ERROR: usize = 2;
    let mut paths = PATHS.acquire_patterns();
    let (mut texts, mut sources) = (vec![None; call.row_count], vec![VALUE; call.row_count]);
    let rows = Vec::from_iter(call.read_rows::<(&str, &str, bool, bool)>()?);
    for (row, arguments) in rows.iter().enumerate() {
        let Some((input, path, ..)) = arguments else {
            continue;
        };
        match evaluate_path(paths.compile(path)?, input).as_deref() {
            Some([]) => sources[row] = EMPTY,
            Some([Item::Value(value)]) if !value.is_scalar() => sources[row] = ERROR,
            Some([item]) => item.write_compact(texts[row].insert(String::new())),
            _ => sources[row] = ERROR,
        }
    }
    let target = TrinoType::from_arrow(&call.return_type)?;
    let (mut values, mut failed_rows) = (
        wrap_json(Arc::new(StringViewArray::from(texts)))?,
        Vec::new(),
    );
    // JSON has no dates, so they come from its strings.
    for step in target
        .is_datetime()
        .then_some(&TrinoType::VARCHAR)
        .into_iter()
        .chain([&target])
    {
        (values, failed_rows) = cast_or_null(&values, step, Default::default())?;
    }
    failed_rows.into_iter().for_each(|row| sources[row] = ERROR);
    for (source, arguments) in sources.iter().zip(rows) {
        if let (&EMPTY, Some((_, path, true, _))) | (&ERROR, Some((_, path, _, true))) =
            (source, arguments)
        {
            return report_failure(*source == EMPTY, path);
        }
    }
    let arrays: [&dyn Array; 3] = [
        &values,
        &call.expand_argument(4)?,
        &call.expand_argument(5)?,
    ];
    Ok(interleave(
        &arrays,
        &sources.into_iter().zip(0..).collect_vec(),
    )?)
}

fn build_constructor(name: &str, arguments: Vec<Argument>) -> Result<Expr> {
    let convert = |(index, Argument { expr, data_type }): (usize, Argument)| match index {
        0 => Ok(expr),
        _ => TrinoType::Json.coerce(expr, &data_type),
    };
    call_function(
        name,
        arguments
            .into_iter()
            .enumerate()
            .map(convert)
            .collect::<Result<_>>()?,
    )
}

fn create_arrays(call: &Call) -> Result<ArrayRef> {
    let values = Variadic::<JsonText>::new(&call.arguments[1..])?;
    call.write_text(
        |(omits_nulls, crate::call::RowNumber(row)): (bool, _), text| {
            let elements = values
                .read(row)
                .filter(|value| value.is_some() || !omits_nulls);
            push_delimited(text, ['[', ']'], elements, |value, text| {
                text.push_str(value.map_or("null", |value| value.0))
            });
            Ok(())
        },
    )
}

fn create_objects(call: &Call) -> Result<ArrayRef> {
    let values = Variadic::<JsonText>::new(&call.arguments[1..])?;
    call.write_text(
        |(omits_nulls, crate::call::RowNumber(row)): (bool, _), text| {
            let mut members = Vec::new();
            for (key, value) in values.read(row).tuples() {
                let Some(key) = key.map(|key| Json(key.0).to_text()) else {
                    return exec_err!("a key of JSON_OBJECT is NULL");
                };
                if members.iter().any(|(other, _)| *other == key) {
                    return exec_err!("JSON_OBJECT has the key '{key}' twice");
                }
                if value.is_some() || !omits_nulls {
                    members.push((key, value.map_or("null", |value| value.0)));
                }
            }
            // Trino writes the members in the order of a Java `HashMap`.
            let bucket_count = (members.len() * 4).div_ceil(3).next_power_of_two().max(16);
            members.sort_by_key(|(key, _)| {
                let hash = key.encode_utf16().fold(0_u32, |hash, unit| {
                    hash.wrapping_mul(31).wrapping_add(unit.into())
                });
                (hash ^ (hash >> 16)) as usize % bucket_count
            });
            push_delimited(text, ['{', '}'], members, |(key, value), text| {
                push_json_string(text, &key);
                text.extend([":", value]);
            });
            Ok(())
        },
    )
}
