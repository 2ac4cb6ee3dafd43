//! Trino matches with Joni, whose Java mode differs from `java.util.regex` in a few constructs.

use crate::common::java_regex::Matcher;
use crate::pattern_cache::PatternCache;

pub(super) static MATCHERS: PatternCache<Matcher> =
    PatternCache::new(|pattern| Matcher::compile(&convert_to_java(pattern)));

/// The members of Joni's POSIX classes, which are not limited to ASCII.
const POSIX_CLASSES: [(&str, &str); 14] = [
    ("alnum", r"\p{Alphabetic}\p{Nd}"),
    ("alpha", r"\p{Alphabetic}"),
    ("ascii", r"\x00-\x7F"),
    ("blank", r"\t\p{Zs}"),
    ("cntrl", r"\p{Cc}"),
    ("digit", r"\p{Nd}"),
    ("graph", r"[^\p{White_Space}\p{Cc}\p{Cn}]"),
    ("lower", r"\p{Lowercase}"),
    ("print", r"[^\p{Zl}\p{Zp}\p{Cc}\p{Cn}]"),
    ("punct", r"\p{P}"),
    ("space", r"\p{White_Space}"),
    ("upper", r"\p{Uppercase}"),
    ("word", r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}"),
    ("xdigit", "0-9A-Fa-f"),
];

/// Parses the name of a POSIX class up to `terminator`, and returns the class and the text after it.
fn convert_posix_class<'a>(
    text: &'a str,
    terminator: &str,
    is_negated: bool,
) -> Option<(String, &'a str)> {
    let (name, rest) = text.split_once(terminator)?;
    let negation = if name.starts_with('^') == is_negated {
        ""
    } else {
        "^"
    };
    let name = name.trim_start_matches('^');
    let (_, members) = POSIX_CLASSES
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(name))?;
    Some((format!("[{negation}{members}]"), rest))
}

fn convert_to_java(mut rest: &str) -> String {
    let (mut java, mut class_depth) = (String::new(), 0_usize);
    loop {
        let mut characters = rest.chars();
        let (first, second) = (characters.next(), characters.next());
        let after_pair = characters.as_str();
        let replacement = match (first, second) {
            (None, _) => return java,
            (Some('['), Some(':')) if class_depth > 0 => {
                convert_posix_class(after_pair, ":]", false)
            }
            (Some('{'), Some(',')) => Some((r"\{,".into(), after_pair)),
            (Some('\\'), Some(letter @ ('p' | 'P'))) => after_pair
                .strip_prefix('{')
                .and_then(|name| convert_posix_class(name, "}", letter == 'P')),
            (Some('\\'), Some(letter @ ('h' | 'H' | 'R' | 'V'))) => {
                Some((letter.into(), after_pair))
            }
            (Some('\\'), Some('v')) => Some((r"\x0B".into(), after_pair)),
            _ => None,
        };
        if let Some((text, after)) = replacement {
            java += &text;
            rest = after;
            continue;
        }
        let length = match (first, second) {
            (Some('\\'), Some('Q')) => rest.find(r"\E").map_or(rest.len(), |end| end + 2),
            (Some('\\'), _) => rest.len() - after_pair.len(),
            _ => first.map_or(0, char::len_utf8),
        };
        class_depth = (class_depth + usize::from(first == Some('[')))
            .saturating_sub(usize::from(first == Some(']')));
        java += &rest[..length];
        rest = &rest[length..];
    }
}
