//! The non-standard syntax that OpenX accepts: single quotes, no quotes and trailing commas.

use super::scan;

/// Converts `line` to standard JSON, if it contains only objects.
pub(super) fn to_strict_json(line: &[u8]) -> Option<Vec<u8>> {
    let mut json = Vec::with_capacity(line.len() * 2);
    let mut rest = line.trim_ascii();
    while let Some((&first, after)) = rest.split_first() {
        rest = match first {
            b'"' | b'\'' => copy_string(after, first, &mut json)?,
            b',' if matches!(after.trim_ascii_start(), [] | [b'}' | b']', ..]) => after,
            b'{' | b'}' | b'[' | b']' | b',' | b':' => {
                json.push(first);
                after
            }
            _ => {
                let length = rest
                    .iter()
                    .take_while(|byte| !b"{}[],:\"\\ \t".contains(byte))
                    .count();
                let (word, after) = rest.split_at(Some(length).filter(|&length| length > 0)?);
                let is_key = after.trim_ascii_start().starts_with(b":");
                if !is_key && word.eq_ignore_ascii_case(b"null") {
                    json.extend(b"null");
                } else if !is_key
                    && scan::scan_value(word, 0, 0).is_ok_and(|(_, end)| end == length)
                {
                    json.extend(word);
                } else {
                    json.extend([b"\"", word, b"\""].concat());
                }
                after
            }
        }
        .trim_ascii_start();
    }
    let mut position = 0;
    while scan::get_byte(&json, position) == b'{' {
        (_, position) = scan::scan_value(&json, position, 0).ok()?;
    }
    (position == json.len()).then_some(json)
}

/// Copies the string that `quote` ends, in double quotes, and returns what follows it.
fn copy_string<'a>(mut rest: &'a [u8], quote: u8, json: &mut Vec<u8>) -> Option<&'a [u8]> {
    json.push(b'"');
    loop {
        match *rest.split_off_first()? {
            byte if byte == quote => break,
            b'"' => json.extend(b"\\\""),
            b'\\' => json.extend([b'\\', *rest.split_off_first()?]),
            byte => json.push(byte),
        }
    }
    json.push(b'"');
    Some(rest)
}
