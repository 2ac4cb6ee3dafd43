//! Strings and names between quotes, as Hive and Trino read and write them.

use std::fmt::Write;

/// Decodes the text between the quotes of a HiveQL string, as Hive's `unescapeSQLString` does.
///
/// `\054` is octal, but only up to `\177`; `\u00fe` is a UTF-16 unit; `\%` and `\_` keep their
/// backslash for LIKE; and any other unknown escape loses it, so `\d` is `d`.
pub(crate) fn decode_hive_string(body: &str) -> String {
    decode_escapes(body, None)
}

/// The value of a token that starts and ends with a quote, which stands for itself when doubled.
pub(crate) fn unquote(token: &str, escapes: bool) -> String {
    let (quote, body) = (&token[..1], &token[1..token.len() - 1]);
    if escapes {
        decode_escapes(body, quote.chars().next())
    } else {
        body.replace(&quote.repeat(2), quote)
    }
}

fn decode_escapes(mut rest: &str, quote: Option<char>) -> String {
    let mut units = Vec::with_capacity(rest.len());
    while let Some(first) = rest.chars().next() {
        rest = &rest[first.len_utf8()..];
        let mut decoded = first;
        if Some(first) == quote {
            rest = rest.strip_prefix(first).unwrap_or(rest);
        } else if let ('\\', Some(escaped)) = (first, rest.chars().next()) {
            if let Some((unit, length)) = parse_numeric_escape(rest) {
                units.push(unit);
                rest = &rest[length..];
                continue;
            }
            rest = &rest[escaped.len_utf8()..];
            if matches!(escaped, '%' | '_') {
                units.push(u16::from(b'\\'));
            }
            decoded = match escaped {
                '0' => '\0',
                'b' => '\x08',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'Z' => '\x1a',
                other => other,
            };
        }
        units.extend_from_slice(decoded.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16_lossy(&units)
}

/// The value and length of the `uXXXX` or three octal digits that `text` starts with.
fn parse_numeric_escape(text: &str) -> Option<(u16, usize)> {
    let (digits, radix, length) = match text.as_bytes().first()? {
        b'u' => (text.get(1..5)?, 16, 5),
        b'0' | b'1' => (text.get(..3)?, 8, 3),
        _ => return None,
    };
    let unit = u16::from_str_radix(digits, radix).ok()?;
    (!digits.starts_with('+')).then_some((unit, length))
}

/// `text` as a HiveQL string.
pub(crate) fn quote_hive_string(text: &str) -> String {
    let mut quoted = String::from("'");
    for character in text.chars() {
        match character {
            '\\' | '\'' => quoted.extend(['\\', character]),
            '\t' => quoted.push_str("\\t"),
            '\n' => quoted.push_str("\\n"),
            _ if character.is_control() => _ = write!(quoted, "\\u{:04x}", u32::from(character)),
            _ => quoted.push(character),
        }
    }
    quoted + "'"
}

/// `name` between backticks, which HiveQL and DataFusion both read as a name.
pub fn quote_name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// `name` as Trino writes it: in double quotes if it is reserved or not a plain lower-case word.
pub(crate) fn quote_trino_name(name: &str) -> String {
    const RESERVED: &str = "alter and as between by case cast constraint create cross cube \
        current_catalog current_date current_path current_role current_schema current_time \
        current_timestamp current_user deallocate delete describe distinct drop else end escape \
        except exists extract false for from full group grouping having if in inner insert \
        intersect into is join left like listagg localtime localtimestamp natural normalize not \
        null on or order outer prepare recursive right rollup select skip table then trim true \
        uescape union unnest using values when where with";
    let plain = name.starts_with(|first: char| !first.is_ascii_digit())
        && (name.bytes()).all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    if plain && !RESERVED.split(' ').any(|word| word == name) {
        name.to_owned()
    } else {
        format!("\"{}\"", name.replace('"', "\"\""))
    }
}
