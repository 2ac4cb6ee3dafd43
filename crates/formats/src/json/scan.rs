//! Finds where JSON values end, without building them.
//!
//! Structure is checked in full, even in values that are not projected. The syntax of a number is
//! checked when it is converted.

use crate::byte_set::ByteSet;
use crate::cells::{Cell, CellKind};

/// Jackson, which Hive uses, has a limit too. This one keeps the recursion's stack small.
const MAX_DEPTH: usize = 256;

const STRING_STOPS: ByteSet<3> = ByteSet::new([(b'"', b'"'), (b'\\', b'\\'), (b'\n', b'\r')]);
const NUMBER_STOPS: ByteSet<1> = ByteSet::new([(b'-', b'9')]).inverted();

/// A syntax error and its position. At the end of the data it means that the value is incomplete.
#[derive(Clone, Copy)]
pub(super) struct SyntaxError {
    pub(super) position: usize,
    pub(super) reason: &'static &'static str,
}

pub(super) type ScanResult<T> = Result<T, SyntaxError>;

#[inline(always)]
pub(super) fn get_byte(data: &[u8], position: usize) -> u8 {
    data.get(position).copied().unwrap_or(0)
}

#[inline(always)]
pub(super) fn skip_whitespace(data: &[u8], mut position: usize) -> usize {
    while matches!(get_byte(data, position), b' ' | b'\n' | b'\r' | b'\t') {
        position += 1;
    }
    position
}

/// The value at or after `position`, and the position after it. A string's cell is inside its quotes.
#[inline(always)]
pub(super) fn scan_value(data: &[u8], position: usize, depth: usize) -> ScanResult<(Cell, usize)> {
    match get_byte(data, position) {
        b'"' => scan_string(data, position),
        b'0'..=b'9' | b'-' => {
            let end = NUMBER_STOPS.find(data, position + 1, data.len());
            if get_byte(data, end).is_ascii_alphabetic() {
                return scan_other_value(data, position, depth);
            }
            Ok((Cell::new(CellKind::Plain, position, end), end))
        }
        _ => scan_other_value(data, position, depth),
    }
}

#[inline(never)]
fn scan_other_value(data: &[u8], position: usize, depth: usize) -> ScanResult<(Cell, usize)> {
    let plain = |length| {
        Ok((
            Cell::new(CellKind::Plain, position, position + length),
            position + length,
        ))
    };
    let end = match data.get(position..).unwrap_or_default() {
        [b't', b'r', b'u', b'e', ..] => return plain(4),
        [b'f', b'a', b'l', b's', b'e', ..] => return plain(5),
        [b'n', b'u', b'l', b'l', ..] => return Ok((Cell::NULL, position + 4)),
        [b' ' | b'\n' | b'\r' | b'\t', ..] => {
            return scan_value(data, skip_whitespace(data, position), depth);
        }
        [b'{' | b'[', ..] if depth >= MAX_DEPTH => {
            return Err(SyntaxError {
                position,
                reason: &"values are nested deeper than the limit of 256",
            });
        }
        [b'{', ..] => visit_members(data, position, depth, |_, _| {})?,
        [b'[', ..] => visit_elements(data, position, depth, |_| {})?,
        rest => {
            // An exponent, or the NaN and Infinity that Python and Jackson write.
            let in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
            let word = &rest[..rest.iter().take_while(in_word).count()];
            return match crate::scalar::parse::parse_float::<f64>(word) {
                Some(_) => plain(word.len()),
                None => Err(SyntaxError {
                    position,
                    reason: &"expected a value",
                }),
            };
        }
    };
    Ok((Cell::new(CellKind::Nested, position, end), end))
}

#[inline(always)]
fn scan_string(data: &[u8], quote: usize) -> ScanResult<(Cell, usize)> {
    let (mut position, mut kind) = (quote + 1, CellKind::Plain);
    loop {
        position = STRING_STOPS.find(data, position, data.len());
        match get_byte(data, position) {
            b'"' => return Ok((Cell::new(kind, quote + 1, position), position + 1)),
            b'\\' => {
                kind = CellKind::Escaped;
                position += 1 + usize::from(matches!(get_byte(data, position + 1), b'"' | b'\\'));
            }
            0x0B | 0x0C => position += 1,
            _ => {
                return Err(SyntaxError {
                    position: quote,
                    reason: &"a string does not close on its line",
                });
            }
        }
    }
}

/// What follows an object's `{` or one of its values.
pub(super) enum ObjectToken {
    /// A key, and where its value starts.
    Member(Cell, usize),
    /// The position after the `}`.
    End(usize),
}

/// `position` is the object's `{` if `is_first`, and else the position after a value.
#[inline(always)]
pub(super) fn next_member(data: &[u8], position: usize, is_first: bool) -> ScanResult<ObjectToken> {
    let mark = skip_whitespace(data, position);
    match get_byte(data, mark) {
        b'}' => return Ok(ObjectToken::End(mark + 1)),
        found if found == b',' || is_first => {}
        _ => {
            return Err(SyntaxError {
                position: mark,
                reason: &"expected ',' or '}'",
            });
        }
    }
    let position = skip_whitespace(data, mark + 1);
    match get_byte(data, position) {
        b'"' => {}
        b'}' if is_first => return Ok(ObjectToken::End(position + 1)),
        _ => {
            return Err(SyntaxError {
                position,
                reason: &"expected a key in double quotes",
            });
        }
    }
    let (key, position) = scan_string(data, position)?;
    let position = skip_whitespace(data, position);
    if get_byte(data, position) != b':' {
        return Err(SyntaxError {
            position,
            reason: &"expected ':'",
        });
    }
    Ok(ObjectToken::Member(
        key,
        skip_whitespace(data, position + 1),
    ))
}

/// Visits the keys and values of the object at `start`, and returns the position after it.
#[inline]
pub(super) fn visit_members(
    data: &[u8],
    start: usize,
    depth: usize,
    mut visit: impl FnMut(Cell, Cell),
) -> ScanResult<usize> {
    let mut position = start;
    loop {
        match next_member(data, position, position == start)? {
            ObjectToken::End(end) => return Ok(end),
            ObjectToken::Member(key, value_at) => {
                let cell;
                (cell, position) = scan_value(data, value_at, depth + 1)?;
                visit(key, cell);
            }
        }
    }
}

/// Visits the elements of the array at `start`, and returns the position after it.
#[inline]
pub(super) fn visit_elements(
    data: &[u8],
    start: usize,
    depth: usize,
    mut visit: impl FnMut(Cell),
) -> ScanResult<usize> {
    let mut position = skip_whitespace(data, start + 1);
    if get_byte(data, position) == b']' {
        return Ok(position + 1);
    }
    loop {
        let (cell, end) = scan_value(data, position, depth + 1)?;
        visit(cell);
        position = skip_whitespace(data, end);
        match get_byte(data, position) {
            b',' => position = skip_whitespace(data, position + 1),
            b']' => return Ok(position + 1),
            _ => {
                return Err(SyntaxError {
                    position,
                    reason: &"expected ',' or ']'",
                });
            }
        }
    }
}

/// Appends a cell's text: a string after unescaping, or else JSON with no white space.
pub(super) fn append_text(cell: Cell, data: &[u8], out: &mut Vec<u8>) {
    let bytes = cell.get_bytes(data);
    match cell.kind {
        CellKind::Plain => out.extend_from_slice(bytes),
        CellKind::Escaped => unescape(bytes, out),
        CellKind::Nested => {
            let mut position = 0;
            while position < bytes.len() {
                let end = match bytes[position] {
                    b'"' => scan_string(bytes, position).map_or(bytes.len(), |(_, end)| end),
                    _ => position + 1,
                };
                out.extend_from_slice(&bytes[position..end]);
                position = skip_whitespace(bytes, end);
            }
        }
    }
}

/// An unpaired surrogate gives a byte that is invalid UTF-8, which the text builder counts and
/// replaces with U+FFFD. An escape that JSON lacks gives the character after it.
fn unescape(mut rest: &[u8], out: &mut Vec<u8>) {
    while let Some(position) = memchr::memchr(b'\\', rest) {
        out.extend_from_slice(&rest[..position]);
        rest = &rest[position..];
        let before = rest.len();
        for decoded in char::decode_utf16(std::iter::from_fn(|| take_code_unit(&mut rest))) {
            match decoded {
                Ok(decoded) => out.extend_from_slice(decoded.encode_utf8(&mut [0; 4]).as_bytes()),
                Err(_) => out.push(0xFF),
            }
        }
        if rest.len() == before {
            out.push(match get_byte(rest, 1) {
                b'b' => 0x08,
                b'f' => 0x0C,
                b'n' => b'\n',
                b'r' => b'\r',
                b't' => b'\t',
                other => other,
            });
            rest = rest.get(2..).unwrap_or_default();
        }
    }
    out.extend_from_slice(rest);
}

fn take_code_unit(rest: &mut &[u8]) -> Option<u16> {
    let (digits, after) = rest.strip_prefix(b"\\u")?.split_first_chunk::<4>()?;
    let add = |unit: u16, &digit: &u8| Some(unit << 4 | char::from(digit).to_digit(16)? as u16);
    let unit = digits.iter().try_fold(0, add)?;
    *rest = after;
    Some(unit)
}
