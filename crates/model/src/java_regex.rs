//! Rewrites a `java.util.regex` pattern so that Rust's engines give it the same meaning.

use std::ops::Range;

const POSIX_CLASSES: [&str; 13] = [
    "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank",
    "Cntrl", "XDigit", "Space",
];

/// A `java.util.regex` pattern in the syntax of the `regex` and `fancy-regex` crates.
#[derive(Debug)]
pub struct JavaRegex {
    /// The translated pattern.
    pub pattern: String,
    /// Whether there is a quantifier such as `*+`, which `regex_syntax` would take for two.
    pub is_possessive: bool,
    /// The positions of `$` and `\Z` in `pattern`.
    end_anchors: Vec<Range<usize>>,
}

impl JavaRegex {
    /// Translates `java`. An invalid pattern gives one that fails to compile.
    pub fn translate(java: &str) -> Self {
        let (mut pattern, mut is_possessive, mut end_anchors) = (String::new(), false, Vec::new());
        let (mut rest, mut class_depth) = (java, 0);
        while let Some(c) = take_char(&mut rest) {
            let start = pattern.len();
            let is_end_anchor = c == '$' || (c == '\\' && rest.starts_with('Z'));
            match c {
                '\\' => pattern += &translate_escape(&mut rest),
                '[' => {
                    class_depth += 1;
                    // A `]` that comes first is a member of the class, and `[:alpha:]` is no POSIX class.
                    let prefix = ["^]", "]", ":"]
                        .into_iter()
                        .find(|prefix| rest.starts_with(prefix))
                        .unwrap_or("");
                    pattern += &format!("[{}", prefix.replace(']', r"\]").replace(':', r"\x3A"));
                    rest = &rest[prefix.len()..];
                }
                ']' if class_depth > 0 => {
                    class_depth -= 1;
                    pattern.push(c);
                }
                // In Rust's classes, `~~` and `--` are operators.
                '~' if class_depth > 0 => pattern += r"\~",
                '-' if class_depth > 0 && pattern.ends_with('-') => pattern += r"\-",
                _ => {
                    is_possessive |=
                        class_depth == 0 && "*+?}".contains(c) && rest.starts_with('+');
                    pattern.push(c);
                }
            }
            if is_end_anchor && class_depth == 0 {
                end_anchors.push(start..pattern.len());
            }
        }
        Self {
            pattern,
            is_possessive,
            end_anchors,
        }
    }

    /// Returns the pattern for text that ends with a line feed, if it differs. In Java, `$` and `\Z`
    /// also match before that line feed, which takes a look-ahead.
    pub fn to_trailing_newline_pattern(&self) -> Option<String> {
        let mut pattern = self.pattern.clone();
        for anchor in self.end_anchors.iter().rev() {
            pattern.insert_str(anchor.end, r"|(?=\n\z))");
            pattern.insert_str(anchor.start, "(?:");
        }
        (!self.end_anchors.is_empty()).then_some(pattern)
    }
}

fn escape_literal(text: &str) -> String {
    let escape = |c: char| match c.is_alphanumeric() {
        true => c.to_string(),
        false => format!(r"\x{{{:X}}}", u32::from(c)),
    };
    text.chars().map(escape).collect()
}

/// Translates what follows a backslash. Java's shorthand classes are ASCII, and Rust's are not.
fn translate_escape(rest: &mut &str) -> String {
    let Some(c) = take_char(rest) else {
        return r"\".into();
    };
    let negation = if c.is_ascii_uppercase() { "^" } else { "" };
    let members = match c {
        'd' | 'D' => "0-9",
        'w' | 'W' => "0-9A-Za-z_",
        's' | 'S' => r"\t-\r ",
        'h' | 'H' => r" \t\xA0\x{1680}\x{180E}\x{2000}-\x{200A}\x{202F}\x{205F}\x{3000}",
        'v' | 'V' => r"\n-\r\x85\x{2028}\x{2029}",
        'p' | 'P' => {
            let name = rest.strip_prefix('{').and_then(|rest| rest.split_once('}'));
            let Some((name, after)) = name.filter(|(name, _)| POSIX_CLASSES.contains(name)) else {
                return format!(r"\{c}");
            };
            *rest = after;
            return format!("[{negation}[:{}:]]", name.to_ascii_lowercase());
        }
        'Q' => {
            let (literal, after) = rest.split_once(r"\E").unwrap_or((rest, ""));
            *rest = after;
            return escape_literal(literal);
        }
        '0' => {
            let max_length = if rest.starts_with(['0', '1', '2', '3']) {
                3
            } else {
                2
            };
            let (digits, after) = rest.split_at(
                rest.chars()
                    .take(max_length)
                    .take_while(|c| c.is_digit(8))
                    .count(),
            );
            *rest = after;
            return format!(r"\x{:02X}", u8::from_str_radix(digits, 8).unwrap_or(0));
        }
        'e' => return r"\x1B".into(),
        'Z' => return r"\z".into(),
        _ if c.is_ascii_alphanumeric() => return format!(r"\{c}"),
        // Rust would take `\<` and `\>` for word boundaries.
        _ => return escape_literal(&c.to_string()),
    };
    format!("[{negation}{members}]")
}

fn take_char(rest: &mut &str) -> Option<char> {
    let mut chars = rest.chars();
    let first = chars.next();
    *rest = chars.as_str();
    first
}
