//! The paths of `json_extract`, as Trino's `JsonPathTokenizer` reads them: `$.a["b"][0]`.

use datafusion_common::{Result, exec_datafusion_err};

use crate::common::json_text::{Json, JsonCursor};

/// Each step is a member name, which is also an array index if it is a number.
pub(super) struct JsonPath(Vec<(String, Option<usize>)>);

impl JsonPath {
    pub(super) fn compile(path: &str) -> Result<Self> {
        let names =
            split_path(path).ok_or_else(|| exec_datafusion_err!("Invalid JSON path: '{path}'"))?;
        let to_step = |name: String| {
            let index = name.parse().ok();
            (name, index)
        };
        Ok(Self(names.into_iter().map(to_step).collect()))
    }

    /// Returns `None` if the value is missing, or the text up to its end is invalid.
    pub(super) fn find_value<'a>(&self, text: &'a str) -> Option<Json<'a>> {
        let mut cursor = JsonCursor::new(text);
        for (name, index) in &self.0 {
            match cursor.peek()? {
                b'[' => cursor.enter_element((*index)?)?,
                _ => cursor.enter_member(name)?,
            }
        }
        cursor.read_value()
    }
}

fn split_path(path: &str) -> Option<Vec<String>> {
    let (mut rest, mut names) = (path.strip_prefix('$')?, Vec::new());
    while !rest.is_empty() {
        if let Some(quoted) = rest.strip_prefix("[\"") {
            let (mut name, mut characters) = (String::new(), quoted.chars());
            loop {
                match characters.next()? {
                    '"' => break,
                    '\\' => name.push(
                        characters
                            .next()
                            .filter(|next| matches!(next, '"' | '\\'))?,
                    ),
                    other => name.push(other),
                }
            }
            names.push(name);
            rest = characters.as_str().strip_prefix(']')?;
            continue;
        }
        let is_bracketed = rest.starts_with('[');
        let unquoted = rest.strip_prefix(['.', '['])?;
        let length =
            unquoted.find(|next: char| !next.is_alphanumeric() && !matches!(next, '_' | ':'));
        let (name, after) = unquoted.split_at(length.unwrap_or(unquoted.len()));
        names.push((!name.is_empty()).then(|| name.to_owned())?);
        rest = if is_bracketed {
            after.strip_prefix(']')?
        } else {
            after
        };
    }
    Some(names)
}
