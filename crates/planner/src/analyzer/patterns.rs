//! Translates the patterns of `SIMILAR TO`, which DataFusion takes for plain regular expressions,
//! and of `LIKE ... ESCAPE`, which it rejects.

use datafusion_common::tree_node::Transformed;
use datafusion_common::{Result, ScalarValue};
use datafusion_expr::{Expr, Like, Operator, binary_expr, lit};

use crate::error::{invalid, unsupported};

pub(super) fn translate_pattern(expr: Expr) -> Result<Transformed<Expr>> {
    match expr {
        Expr::Like(mut like)
            if let Some(escape) = like.escape_char.filter(|escape| *escape != '\\')
                && let Some(pattern) = get_constant_pattern(&like) =>
        {
            let mut translated = String::new();
            for (character, is_escaped) in resolve_escapes(&pattern, escape)? {
                if is_escaped || character == '\\' {
                    translated.push('\\');
                }
                translated.push(character);
            }
            (*like.pattern, like.escape_char) = (lit(translated), None);
            Ok(Transformed::yes(Expr::Like(like)))
        }
        Expr::SimilarTo(like) => {
            let Some(pattern) = get_constant_pattern(&like) else {
                return unsupported("SIMILAR TO needs a string literal as its pattern");
            };
            let regex = to_regex(&pattern, like.escape_char.unwrap_or('\\'))?;
            let operator = match like.negated {
                true => Operator::RegexNotMatch,
                false => Operator::RegexMatch,
            };
            Ok(Transformed::yes(binary_expr(
                *like.expr,
                operator,
                lit(regex),
            )))
        }
        other => Ok(Transformed::no(other)),
    }
}

fn get_constant_pattern(like: &Like) -> Option<String> {
    let text = like
        .pattern
        .as_literal()
        .and_then(ScalarValue::try_as_str)??;
    Some(text.into())
}

/// Returns the characters of `pattern`, each with whether `escape` precedes it.
fn resolve_escapes(pattern: &str, escape: char) -> Result<Vec<(char, bool)>> {
    let (mut characters, mut resolved) = (pattern.chars(), Vec::new());
    while let Some(character) = characters.next() {
        if character != escape {
            resolved.push((character, false));
        } else if let Some(escaped) = characters.next() {
            resolved.push((escaped, true));
        } else {
            return invalid(format!(
                "pattern '{pattern}' ends with its escape character"
            ));
        }
    }
    Ok(resolved)
}

fn to_regex(pattern: &str, escape: char) -> Result<String> {
    let (mut regex, mut is_in_class) = (String::new(), false);
    for (character, is_escaped) in resolve_escapes(pattern, escape)? {
        let is_literal =
            is_escaped || character == '\\' || !is_in_class && matches!(character, '.' | '^' | '$');
        match character {
            _ if is_literal => regex += &format!("\\x{{{:x}}}", u32::from(character)),
            '%' if !is_in_class => regex += ".*",
            '_' if !is_in_class => regex.push('.'),
            _ => {
                is_in_class = character == '[' || is_in_class && character != ']';
                regex.push(character);
            }
        }
    }
    Ok(format!("(?s)^(?:{regex})$"))
}
