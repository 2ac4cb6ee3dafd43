//! `get_json_object`, which follows Hive's `UDFJson`, and the kernel of `json_tuple`.

use std::borrow::Cow;
use std::sync::LazyLock;

use arrow::datatypes::DataType::Utf8View;
use datafusion_expr::ScalarUDF;

use crate::common::json_text::{Json, JsonCursor, JsonKind, push_delimited};
use crate::definition::define;
use crate::pattern_cache::PatternCache;

static PATHS: PatternCache<Option<Vec<Step>>> = PatternCache::new(|path| Ok(parse_path(path)));

pub(crate) static GET_JSON_OBJECT: LazyLock<ScalarUDF> = LazyLock::new(|| {
    define(
        "get_json_object(json, path)",
        "Returns the value at path, or NULL if there is none or the JSON or path is invalid.",
    )
    .with_converted_rows([Utf8View], Utf8View, |call| {
        let mut paths = PATHS.acquire_patterns();
        call.map_rows(|(json, path)| {
            Ok(paths
                .compile(path)?
                .as_deref()
                .and_then(|steps| read_leniently(json, |json| extract_path(json, steps))))
        })
    })
});

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    vec![
        GET_JSON_OBJECT.clone(),
        define("$json_member(json, key)", "Implements json_tuple.").with_converted_rows(
            [Utf8View],
            Utf8View,
            |call| {
                call.map_rows(|(json, key)| {
                    Ok(read_leniently(json, |json| {
                        Node::Single(find_member(json, key)?).to_text()
                    }))
                })
            },
        ),
    ]
}

/// Calls `read` again if it finds nothing and a string has a control character, which Hive allows.
fn read_leniently(json: &str, read: impl Fn(&str) -> Option<Cow<str>>) -> Option<Cow<'_, str>> {
    read(json).or_else(|| Some(read(&escape_control_characters(json)?)?.into_owned().into()))
}

/// Returns `None` if there is none in a string.
fn escape_control_characters(json: &str) -> Option<String> {
    json.bytes().min().filter(|byte| *byte < b' ')?;
    let (mut escaped, mut is_in_string, mut is_escaped) = (String::new(), false, false);
    for character in json.chars() {
        is_in_string ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        match character {
            ..' ' if is_in_string => escaped.push_str(&format!("\\u{:04x}", character as u32)),
            other => escaped.push(other),
        }
    }
    (escaped.len() > json.len()).then_some(escaped)
}

enum Step {
    Key(String),
    /// Consecutive subscripts. `None` is `[*]`.
    Indexes(Vec<Option<usize>>),
}

/// Parses a path such as `$.store.fruit[0].type` or `$[*].id`.
fn parse_path(path: &str) -> Option<Vec<Step>> {
    let rest = path.strip_prefix('$')?;
    if rest.is_empty() {
        return Some(Vec::new());
    }
    let rest = if rest.starts_with('[') {
        rest
    } else {
        rest.strip_prefix('.')?
    };
    let mut steps = Vec::new();
    for (position, segment) in rest.split('.').enumerate() {
        let is_key = |character: char| {
            character.is_ascii_alphanumeric()
                || character.is_ascii_whitespace()
                || "_-:".contains(character)
        };
        let (key, subscripts) = segment.split_at(
            segment
                .find(|character| !is_key(character))
                .unwrap_or(segment.len()),
        );
        if position > 0 || !segment.starts_with('[') {
            steps.push(Step::Key(Some(key).filter(|key| !key.is_empty())?.into()));
        }
        if subscripts.contains('[') {
            let indexes =
                subscripts
                    .split('[')
                    .skip(1)
                    .map(|subscript| match subscript.split_once(']')?.0 {
                        "*" => Some(None),
                        digits => digits.parse().ok().map(Some),
                    });
            steps.push(Step::Indexes(indexes.collect::<Option<_>>()?));
        }
    }
    Some(steps)
}

/// The last of equal keys counts. As in Jackson, what follows the first value of `object` is ignored.
fn find_member<'a>(object: &'a str, key: &str) -> Option<Json<'a>> {
    JsonCursor::new(object).read_last_member(key)
}

/// A value of the document, or an array of the values that a step has collected.
enum Node<'a> {
    Single(Json<'a>),
    Collected(Vec<Json<'a>>),
}

impl<'a> Node<'a> {
    fn into_elements(self) -> Vec<Json<'a>> {
        match self {
            Self::Single(array) if array.kind() == JsonKind::Array => array.children().collect(),
            Self::Single(_) => Vec::new(),
            Self::Collected(elements) => elements,
        }
    }

    /// In an array, collects the key's values from every object, and flattens those that are arrays.
    fn select_key(self, key: &str) -> Option<Self> {
        if let Self::Single(object) = self
            && object.kind() != JsonKind::Array
        {
            return find_member(object.0, key).map(Self::Single);
        }
        let mut found = Vec::new();
        for value in self
            .into_elements()
            .into_iter()
            .filter_map(|element| find_member(element.0, key))
        {
            match value.kind() {
                JsonKind::Array => found.extend(value.children()),
                JsonKind::Null => {}
                _ => found.push(value),
            }
        }
        (!found.is_empty()).then_some(Self::Collected(found))
    }

    fn select_indexes(self, indexes: &[Option<usize>]) -> Option<Self> {
        if let (Self::Single(array), [Some(index)]) = (&self, indexes) {
            let mut cursor = JsonCursor::new(array.0);
            cursor.enter_element(*index)?;
            return cursor.read_value().map(Self::Single);
        }
        let select = |node: Self, index: Option<usize>| {
            node.into_elements()
                .into_iter()
                .skip(index.unwrap_or(0))
                .take(index.map_or(usize::MAX, |_| 1))
        };
        let (first, rest) = indexes.split_first()?;
        let mut found: Vec<_> = select(self, *first).collect();
        for index in rest {
            found = found
                .into_iter()
                .flat_map(|array| select(Self::Single(array), *index))
                .collect();
        }
        if found.len() > 1 {
            Some(Self::Collected(found))
        } else {
            found.pop().map(Self::Single)
        }
    }

    fn to_text(&self) -> Option<Cow<'a, str>> {
        let mut text = String::new();
        match self {
            Self::Single(value) if value.kind() == JsonKind::Null => return None,
            Self::Single(value) if value.kind() == JsonKind::String || value.is_integer() => {
                return Some(value.to_text());
            }
            Self::Single(value) => value.write_compact(false, &mut text),
            Self::Collected(values) => {
                push_delimited(&mut text, ['[', ']'], values, |value, text| {
                    value.write_compact(false, text)
                })
            }
        }
        Some(text.into())
    }
}

fn extract_path<'a>(json: &'a str, steps: &[Step]) -> Option<Cow<'a, str>> {
    // A first key is found in the same pass that validates the document.
    let (start, steps) = match steps {
        [Step::Key(key), rest @ ..] => (find_member(json, key)?, rest),
        _ => {
            let root = JsonCursor::new(json).read_value();
            (root.filter(|root| !root.is_scalar())?, steps)
        }
    };
    let found = steps
        .iter()
        .try_fold(Node::Single(start), |node, step| match step {
            Step::Key(key) => node.select_key(key),
            Step::Indexes(indexes) => node.select_indexes(indexes),
        });
    found?.to_text()
}
