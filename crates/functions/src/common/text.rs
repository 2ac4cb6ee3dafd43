//! Operations on one string, whose positions count code points.

use std::ops::Range;

use datafusion_common::{Result, exec_err};

/// The most bytes in a string that a function makes longer than its arguments.
const MAX_TEXT_LENGTH: usize = 1 << 28;
/// The longest result of padding, in characters or bytes.
const MAX_PADDED_LENGTH: i64 = 1 << 20;

pub(crate) fn check_text_length(byte_count: usize) -> Result<()> {
    if byte_count > MAX_TEXT_LENGTH {
        return exec_err!("the result exceeds {MAX_TEXT_LENGTH} bytes");
    }
    Ok(())
}

pub(crate) fn count_characters(text: &str) -> usize {
    if text.is_ascii() {
        text.len()
    } else {
        text.chars().count()
    }
}

/// Returns the byte offset of the character at `index`, or the length of `text` if it has no such character.
pub(crate) fn find_character_offset(text: &str, index: usize) -> usize {
    let prefix = &text.as_bytes()[..index.min(text.len())];
    if prefix.is_ascii() {
        return prefix.len();
    }
    text.char_indices()
        .nth(index)
        .map_or(text.len(), |(offset, _)| offset)
}

/// Returns the indexes of at most `length` of `count` items, from the 1-based position `start`, which
/// counts from the end if it is negative. The range is empty if `start` is 0 or out of bounds.
pub(crate) fn resolve_range(count: usize, start: i64, length: i64) -> Range<usize> {
    let Some(first) = resolve_position(count, start) else {
        return 0..0;
    };
    first..first + usize::try_from(length).unwrap_or(0).min(count - first)
}

/// Returns the index among `count` items of a 1-based position, which counts from the end if it is negative.
pub(crate) fn resolve_position(count: usize, position: i64) -> Option<usize> {
    let distance = usize::try_from(position.unsigned_abs()).ok()?;
    (1..=count).contains(&distance).then(|| {
        if position > 0 {
            distance - 1
        } else {
            count - distance
        }
    })
}

/// Returns the characters that [`resolve_range`] selects.
pub(crate) fn get_substring(text: &str, start: i64, length: i64) -> &str {
    let count = if start < 0 {
        count_characters(text)
    } else {
        text.len()
    };
    let range = resolve_range(count, start, length);
    let rest = &text[find_character_offset(text, range.start)..];
    &rest[..find_character_offset(rest, range.len())]
}

/// Returns the byte offset of the first `needle` in `text`.
#[inline]
pub(crate) fn find_substring(text: &str, needle: &str) -> Option<usize> {
    let (haystack, needle) = (text.as_bytes(), needle.as_bytes());
    match needle {
        [] => Some(0),
        [byte] => memchr::memchr(*byte, haystack),
        _ => memchr::memmem::find(haystack, needle),
    }
}

/// Splits `text` at each `delimiter`, which is not empty, into at most `limit` parts.
pub(crate) fn split_text<'a>(
    text: &'a str,
    delimiter: &str,
    mut limit: usize,
) -> impl Iterator<Item = &'a str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        limit = limit.saturating_sub(1);
        let end = if limit == 0 {
            None
        } else {
            find_substring(text, delimiter)
        };
        rest = end.map(|end| &text[end + delimiter.len()..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}

/// Appends `items` to `output`, truncated or filled with `padding` to `length`.
pub(crate) fn pad_items<T, I: Iterator<Item = T> + Clone>(
    (items, padding): (I, I),
    length: i64,
    pads_start: bool,
    output: &mut impl Extend<T>,
) -> Result<()> {
    if !(0..=MAX_PADDED_LENGTH).contains(&length) {
        return exec_err!("the length must be between 0 and {MAX_PADDED_LENGTH}, but is {length}");
    }
    if padding.clone().next().is_none() {
        return exec_err!("the padding must not be empty");
    }
    let items = items.take(length as usize);
    let padding = padding
        .cycle()
        .take(length as usize - items.clone().count());
    match pads_start {
        true => output.extend(padding.chain(items)),
        false => output.extend(items.chain(padding)),
    }
    Ok(())
}

/// Appends `text` with each character of `from` replaced by the one at the same position in `to`, or
/// removed if `to` is shorter.
pub(crate) fn translate_characters(text: &str, from: &str, to: &str, output: &mut String) {
    output.extend(text.chars().filter_map(|character| {
        match from.chars().position(|known| known == character) {
            Some(index) => to.chars().nth(index),
            None => Some(character),
        }
    }));
}

/// Returns the American Soundex code of the letters of `text`, or `None` if one is not ASCII.
pub(crate) fn compute_soundex(text: &str) -> Option<String> {
    const DIGITS: &[u8; 26] = b"01230120022455012623010202";
    let (mut code, mut previous) = (String::new(), b'0');
    let letters = text.chars().filter(|character| character.is_alphabetic());
    for letter in letters.flat_map(char::to_uppercase) {
        if code.len() == 4 {
            break;
        }
        let digit = *DIGITS.get((letter as usize).checked_sub('A' as usize)?)?;
        match letter {
            _ if code.is_empty() => code.push(letter),
            'H' | 'W' => continue,
            _ if digit != b'0' && digit != previous => code.push(digit.into()),
            _ => {}
        }
        previous = digit;
    }
    Some(if code.is_empty() {
        code
    } else {
        format!("{code:0<4}")
    })
}
