//! Splits a script at the semicolons that are outside quotes and comments.

use crate::Dialect;
use crate::lexer::{StopReason, lex_first_statement};

/// The statements of a script.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Script<'a> {
    /// Each statement, without its semicolon or the space and comments around it.
    pub statements: Vec<&'a str>,
    /// Whether the last statement lacks its semicolon, so that a prompt should read more input.
    pub unfinished: bool,
}

/// Splits a whole script. If it may change the dialect on the way, use [`split_first`].
pub fn split(mut text: &str, dialect: Dialect) -> Script<'_> {
    let mut script = Script::default();
    while let Some((statement, rest, stop)) = split_next_statement(text, dialect) {
        script.statements.push(statement);
        script.unfinished = !matches!(stop, StopReason::Semicolon | StopReason::TooLong);
        text = rest;
    }
    script
}

/// The first statement of a script and the text after it; `None` if only comments are left.
pub fn split_first(text: &str, dialect: Dialect) -> Option<(&str, &str)> {
    split_next_statement(text, dialect).map(|(statement, rest, _)| (statement, rest))
}

fn split_next_statement(mut text: &str, dialect: Dialect) -> Option<(&str, &str, StopReason)> {
    loop {
        // Scripts joined with `cat` have a byte order mark before each part.
        text = text.trim_start().trim_start_matches('\u{feff}');
        let lexed = lex_first_statement(text, 0, dialect);
        let start = lexed.tokens.first().map(|token| token.start);
        let statement = match lexed.stop {
            StopReason::Unclosed(at) => &text[start.unwrap_or(at)..],
            StopReason::TooLong => text,
            StopReason::Semicolon | StopReason::EndOfText => {
                &text[start.unwrap_or(0)..lexed.tokens.last().map_or(0, |token| token.end())]
            }
        };
        text = &text[lexed.rest..];
        if !statement.is_empty() {
            return Some((statement, text, lexed.stop));
        }
        if text.is_empty() {
            return None;
        }
    }
}
