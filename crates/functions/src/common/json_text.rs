//! Reads JSON text in place, without building a tree, and writes it as Jackson does.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::{LowerExp, Write};

/// Jackson's default limit, which also bounds the recursion here.
const MAX_DEPTH: usize = 1000;

/// The text of one valid JSON value, without surrounding whitespace.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Json<'a>(pub(crate) &'a str);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum JsonKind {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

/// A position in JSON text. Every method returns `None` where the text is invalid.
pub(crate) struct JsonCursor<'a> {
    text: &'a str,
    position: usize,
}

impl<'a> JsonCursor<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self { text, position: 0 }
    }

    /// Skips whitespace, and returns the next byte.
    #[inline]
    pub(crate) fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.position)? {
                b' ' | b'\t' | b'\n' | b'\r' => self.position += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline]
    fn consume(&mut self, expected: u8) -> Option<()> {
        (self.peek()? == expected).then(|| self.position += 1)
    }

    /// Reads the next value, and does not look at what follows it.
    pub(crate) fn read_value(&mut self) -> Option<Json<'a>> {
        self.peek()?;
        let start = self.position;
        self.skip_value(0)?;
        Some(Json(&self.text[start..self.position]))
    }

    /// Moves to the value of the first member called `name` of the object that comes next.
    pub(crate) fn enter_member(&mut self, name: &str) -> Option<()> {
        self.consume(b'{')?;
        while !self.match_key(name)? {
            self.skip_value(0)?;
            self.consume(b',')?;
        }
        Some(())
    }

    /// Reads the whole object that comes next, and returns the value of its last member called `name`.
    pub(crate) fn read_last_member(&mut self, name: &str) -> Option<Json<'a>> {
        let mut found = None;
        self.consume(b'{')?;
        loop {
            let is_match = self.match_key(name)?;
            self.peek()?;
            let start = self.position;
            self.skip_value(1)?;
            if is_match {
                found = Some(Json(&self.text[start..self.position]));
            }
            if self.consume(b',').is_none() {
                return self.consume(b'}').and(found);
            }
        }
    }

    /// Reads a key and its colon, and returns whether the key is `name`.
    #[inline]
    fn match_key(&mut self, name: &str) -> Option<bool> {
        self.peek()?;
        let start = self.position;
        let is_match = match self.skip_string()? {
            true => Json(&self.text[start..self.position]).to_text() == name,
            false => &self.text.as_bytes()[start + 1..self.position - 1] == name.as_bytes(),
        };
        self.consume(b':').map(|()| is_match)
    }

    /// Moves to the element at `index` of the array that comes next.
    pub(crate) fn enter_element(&mut self, index: usize) -> Option<()> {
        self.consume(b'[')?;
        for _ in 0..index {
            self.skip_value(0)?;
            self.consume(b',')?;
        }
        Some(())
    }

    #[inline]
    fn skip_value(&mut self, depth: usize) -> Option<()> {
        match self.peek()? {
            b'"' => self.skip_string().map(drop),
            b'{' => self.skip_container(b'}', depth),
            b'[' => self.skip_container(b']', depth),
            b't' => self.skip_keyword("true"),
            b'f' => self.skip_keyword("false"),
            b'n' => self.skip_keyword("null"),
            _ => self.skip_number(),
        }
    }

    fn skip_container(&mut self, closing: u8, depth: usize) -> Option<()> {
        (depth < MAX_DEPTH).then(|| self.position += 1)?;
        if self.consume(closing).is_some() {
            return Some(());
        }
        loop {
            if closing == b'}' {
                self.skip_string()?;
                self.consume(b':')?;
            }
            self.skip_value(depth + 1)?;
            if self.consume(b',').is_none() {
                return self.consume(closing);
            }
        }
    }

    /// Returns whether the string has escape sequences.
    #[inline]
    fn skip_string(&mut self) -> Option<bool> {
        const ONES: u64 = u64::MAX / 255;
        self.consume(b'"')?;
        let (bytes, mut has_escapes) = (self.text.as_bytes(), false);
        loop {
            // Finds the first quote, backslash or control character, eight bytes at a time.
            while let Some(chunk) = bytes.get(self.position..)?.first_chunk() {
                let word = u64::from_le_bytes(*chunk);
                let find_below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word;
                let matches = (find_below(word ^ (ONES * 0x22), 1)
                    | find_below(word ^ (ONES * 0x5c), 1)
                    | find_below(word, 0x20))
                    & (ONES * 0x80);
                self.position += matches.trailing_zeros() as usize / 8;
                if matches != 0 {
                    break;
                }
            }
            self.position += 1;
            match bytes.get(self.position - 1)? {
                b'"' => return Some(has_escapes),
                b'\\' => {
                    has_escapes = true;
                    self.position += match &bytes[self.position..] {
                        [b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 1,
                        [b'u', code @ ..] if code.get(..4)?.iter().all(u8::is_ascii_hexdigit) => 5,
                        _ => return None,
                    };
                }
                ..0x20 => return None,
                _ => {}
            }
        }
    }

    fn skip_keyword(&mut self, keyword: &str) -> Option<()> {
        let rest = self.text[self.position..].strip_prefix(keyword)?;
        (!rest.starts_with(char::is_alphanumeric)).then(|| self.position += keyword.len())
    }

    fn skip_number(&mut self) -> Option<()> {
        let bytes = self.text.as_bytes();
        let skip_any = |position: &mut usize, expected: &[u8]| {
            let is_found = bytes
                .get(*position)
                .is_some_and(|byte| expected.contains(byte));
            *position += usize::from(is_found);
            is_found
        };
        let skip_digits = |position: &mut usize| {
            let count = bytes[*position..]
                .iter()
                .take_while(|byte| byte.is_ascii_digit())
                .count();
            *position += count;
            (count > 0).then_some(count)
        };
        let position = &mut self.position;
        skip_any(position, b"-");
        let has_leading_zero = bytes.get(*position) == Some(&b'0');
        skip_digits(position).filter(|count| *count == 1 || !has_leading_zero)?;
        if skip_any(position, b".") {
            skip_digits(position)?;
        }
        if skip_any(position, b"eE") {
            skip_any(position, b"+-");
            skip_digits(position)?;
        }
        Some(())
    }
}

impl<'a> Json<'a> {
    /// Returns `None` unless `text` is exactly one value.
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        let mut cursor = JsonCursor::new(text);
        cursor.read_value().filter(|_| cursor.peek().is_none())
    }

    pub(crate) fn kind(self) -> JsonKind {
        match self.0.as_bytes().first() {
            Some(b'"') => JsonKind::String,
            Some(b'[') => JsonKind::Array,
            Some(b'{') => JsonKind::Object,
            Some(b't' | b'f') => JsonKind::Boolean,
            Some(b'n') | None => JsonKind::Null,
            Some(_) => JsonKind::Number,
        }
    }

    pub(crate) fn is_scalar(self) -> bool {
        !matches!(self.kind(), JsonKind::Array | JsonKind::Object)
    }

    pub(crate) fn is_integer(self) -> bool {
        self.kind() == JsonKind::Number && !self.0.contains(['.', 'e', 'E'])
    }

    /// Returns the elements of an array, or the keys and values of an object in turn.
    pub(crate) fn children(self) -> impl Iterator<Item = Json<'a>> {
        let mut cursor = JsonCursor::new(if self.is_scalar() { "" } else { self.0 });
        std::iter::from_fn(move || {
            cursor.peek()?;
            cursor.position += 1;
            cursor.read_value()
        })
    }

    /// Returns the members of an object.
    pub(crate) fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Json<'a>)> {
        let mut children = self.children();
        std::iter::from_fn(move || Some((children.next()?.to_text(), children.next()?)))
    }

    /// Returns the value of a string, or the source text of anything else.
    pub(crate) fn to_text(self) -> Cow<'a, str> {
        let quoted = self
            .0
            .strip_prefix('"')
            .and_then(|rest| rest.strip_suffix('"'));
        match quoted {
            Some(content) if content.contains('\\') => {
                // Only an unpaired surrogate fails to decode.
                serde_json::from_str(self.0).map_or(content.into(), Cow::Owned)
            }
            content => content.unwrap_or(self.0).into(),
        }
    }

    /// Appends the value without whitespace, and with normalized strings and fractions.
    pub(crate) fn write_compact(self, sorts_keys: bool, text: &mut String) {
        let write_member = |(key, value): (Cow<str>, Json), text: &mut String| {
            push_json_string(text, &key);
            text.push(':');
            value.write_compact(sorts_keys, text);
        };
        match self.kind() {
            JsonKind::String => push_json_string(text, &self.to_text()),
            JsonKind::Number if !self.is_integer() => {
                push_json_float(text, self.0.parse().unwrap_or(f64::NAN));
            }
            JsonKind::Array => {
                push_delimited(text, ['[', ']'], self.children(), |element, text| {
                    element.write_compact(sorts_keys, text);
                })
            }
            JsonKind::Object if sorts_keys => {
                push_delimited(
                    text,
                    ['{', '}'],
                    BTreeMap::from_iter(self.members()),
                    write_member,
                );
            }
            JsonKind::Object => push_delimited(text, ['{', '}'], self.members(), write_member),
            _ => text.push_str(self.0),
        }
    }
}

/// Appends `items` between two brackets, separated by commas.
pub(crate) fn push_delimited<T>(
    text: &mut String,
    [opening, closing]: [char; 2],
    items: impl IntoIterator<Item = T>,
    mut push_item: impl FnMut(T, &mut String),
) {
    text.push(opening);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            text.push(',');
        }
        push_item(item, text);
    }
    text.push(closing);
}

/// Jackson's UTF-8 generator escapes the characters outside the Basic Multilingual Plane.
pub(crate) fn push_json_string(text: &mut String, value: &str) {
    text.push('"');
    for character in value.chars() {
        match character {
            '"' | '\\' => text.extend(['\\', character]),
            '\n' => text.push_str("\\n"),
            '\r' => text.push_str("\\r"),
            '\t' => text.push_str("\\t"),
            '\u{8}' => text.push_str("\\b"),
            '\u{c}' => text.push_str("\\f"),
            ' '..='\u{ffff}' => text.push(character),
            _ => {
                for unit in character.encode_utf16(&mut [0; 2]) {
                    let _ = write!(text, "\\u{unit:04X}");
                }
            }
        }
    }
    text.push('"');
}

/// Appends a number as Java's `Double.toString` does. NaN and the infinities become strings.
pub(crate) fn push_json_float<F>(text: &mut String, value: F)
where
    F: Copy + Into<f64> + LowerExp + std::fmt::Debug,
{
    match value.into() {
        f64::INFINITY => text.push_str("\"Infinity\""),
        f64::NEG_INFINITY => text.push_str("\"-Infinity\""),
        double if double.is_nan() => text.push_str("\"NaN\""),
        double if double == 0.0 || (1e-3..1e7).contains(&double.abs()) => {
            let _ = write!(text, "{value:?}");
        }
        _ => push_scientific(text, format_args!("{value:e}")),
    }
}

/// Appends a number that is formatted with `{:e}` in Java's notation, such as `1.0E7`.
pub(crate) fn push_scientific(text: &mut String, number: std::fmt::Arguments) {
    let start = text.len();
    let _ = text.write_fmt(number);
    let Some(exponent) = text[start..].find('e').map(|index| start + index) else {
        return;
    };
    let mantissa = text[start..exponent].trim_end_matches('0');
    let suffix = match mantissa.find('.') {
        None => ".0E",
        Some(index) if index + 1 == mantissa.len() => "0E",
        Some(_) => "E",
    };
    let mantissa_end = start + mantissa.len();
    text.replace_range(mantissa_end..=exponent, suffix);
}
