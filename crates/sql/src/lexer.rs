//! Tokenizes the first statement of a text.
//!
//! Where a string ends depends on the statement's syntax: `'\''` is a quote in HiveQL,
//! and `'\'` a backslash in Trino. DDL shows which by its clauses; queries follow the dialect.

use std::ops::Range;

use sqlparser::tokenizer::{self, Location, Span, TokenWithSpan, Tokenizer};

use crate::Dialect;
use crate::grammar::create_grammar;

/// The longest statement, in bytes. Its tokens take up to a hundred times as much memory.
pub(crate) const MAX_STATEMENT_BYTES: usize = 8 << 20;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum TokenKind {
    Word,
    Number,
    SingleQuoted,
    /// A name to Trino and a string to Hive. In DDL its position decides.
    DoubleQuoted,
    Backticked,
    /// `E'...'` or `U&'...'`.
    Decoded(String),
    /// One character, so that `>>` closes two types.
    Symbol,
    Other,
}

#[derive(Clone, Debug)]
pub(crate) struct Token<'a> {
    pub(crate) kind: TokenKind,
    pub(crate) text: &'a str,
    pub(crate) start: usize,
    /// The token as sqlparser parses it. Only the first character of a split operator has it.
    pub(crate) original: Option<TokenWithSpan>,
}

impl Token<'_> {
    pub(crate) fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

/// The reason that tokenization stopped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum StopReason {
    Semicolon,
    EndOfText,
    /// A quote or comment that starts at this byte is never closed.
    Unclosed(usize),
    TooLong,
}

pub(crate) struct LexedStatement<'a> {
    pub(crate) tokens: Vec<Token<'a>>,
    pub(crate) stop: StopReason,
    /// Where the next statement starts.
    pub(crate) rest: usize,
    /// Whether the statement, apart from its query, is HiveQL.
    pub(crate) hive: bool,
}

/// Whether `tokens` start with `phrase`: keywords and symbols with spaces between them.
pub(crate) fn starts_with(tokens: &[Token], phrase: &str) -> bool {
    let mut tokens = tokens.iter();
    (phrase.split(' '))
        .all(|word| (tokens.next()).is_some_and(|t| t.text.eq_ignore_ascii_case(word)))
}

/// The positions of the tokens that are outside all brackets, the outermost brackets included.
pub(crate) fn list_top_level_indices(tokens: &[Token]) -> impl Iterator<Item = usize> {
    let mut depth = 0_usize;
    (0..tokens.len()).filter(move |&index| match tokens[index].text {
        "(" | "[" => {
            depth += 1;
            depth == 1
        }
        ")" | "]" => {
            depth = depth.saturating_sub(1);
            depth == 0
        }
        _ => depth == 0,
    })
}

/// The position of the `AS` that introduces a query in DDL.
pub(crate) fn find_query_keyword(tokens: &[Token]) -> Option<usize> {
    list_top_level_indices(tokens).skip(1).find(|&index| {
        let from_previous = &tokens[index - 1..];
        starts_with(&tokens[index..], "AS")
            && !starts_with(from_previous, "STORED")
            && !starts_with(from_previous, "DEFINED")
    })
}

/// The tokens of the statement that starts at byte `start`.
pub(crate) fn lex_first_statement(
    text: &str,
    start: usize,
    dialect: Dialect,
) -> LexedStatement<'_> {
    let in_hive = dialect == Dialect::Hive;
    let mut lexed = lex(text, start, in_hive);
    let native = is_hiveql(&lexed.tokens, in_hive);
    if !is_ddl(&lexed.tokens) || !text[start..lexed.rest].contains('\\') {
        lexed.hive = native.unwrap_or(in_hive);
        return lexed;
    }
    if native == Some(false) && !in_hive {
        return lexed;
    }
    let mut other = lex(text, start, !in_hive);
    // Under the wrong escape rule, a string can hide the clause that identifies the syntax.
    let detected = [native, is_hiveql(&other.tokens, in_hive)];
    let hive = (detected.into_iter().flatten().min()).unwrap_or(in_hive);
    if hive == in_hive {
        return lexed;
    }
    if let Some(keyword) = find_query_keyword(&other.tokens) {
        let query = lex(text, other.tokens[keyword].end(), in_hive);
        other.tokens.truncate(keyword + 1);
        other.tokens.extend(query.tokens);
        (other.stop, other.rest) = (query.stop, query.rest);
    }
    other
}

fn is_ddl(tokens: &[Token]) -> bool {
    let verbs = ["CREATE", "ALTER", "LOAD", "CALL", "COMMENT", "TRUNCATE"];
    if !starts_with(tokens, "EXPLAIN") {
        return verbs.iter().any(|verb| starts_with(tokens, verb));
    }
    // The explained statement follows at most `EXPLAIN ANALYZE VERBOSE FORMAT name`.
    let mut candidates = list_top_level_indices(tokens).take(6);
    candidates.any(|index| verbs.iter().any(|verb| starts_with(&tokens[index..], verb)))
}

/// Whether a statement's clauses are Hive's or Trino's; `None` if they could be either.
fn is_hiveql(tokens: &[Token], in_hive: bool) -> Option<bool> {
    const TRINO: [&str; 5] = [
        "WITH (",
        "SET PROPERTIES",
        "LOCATION (",
        "COMMENT ON",
        "CALL",
    ];
    const HIVE: [&str; 15] = [
        "EXTERNAL TABLE",
        "ROW FORMAT",
        "STORED AS",
        "STORED BY",
        "PARTITIONED BY",
        "CLUSTERED BY",
        "LOCATION",
        "TBLPROPERTIES",
        "SERDEPROPERTIES",
        "DBPROPERTIES",
        "PARTITION (",
        "ADD COLUMNS",
        "REPLACE COLUMNS",
        "CHANGE",
        "LOAD DATA",
    ];
    if !is_ddl(tokens) {
        return None;
    }
    let head = &tokens[..find_query_keyword(tokens).unwrap_or(tokens.len())];
    let has = |phrases: &[&str]| {
        list_top_level_indices(head).any(|at| {
            phrases
                .iter()
                .any(|phrase| starts_with(&head[at..], phrase))
        })
    };
    if has(&["OPTIONS ("]) {
        Some(in_hive)
    } else if has(&TRINO) {
        Some(false)
    } else {
        has(&HIVE).then_some(true)
    }
}

/// Reads up to the first semicolon outside quotes. The tokenizer cannot be stopped early, so it
/// gets a window that doubles, which keeps the cost of a script linear in its length.
fn lex(text: &str, start: usize, hive: bool) -> LexedStatement<'_> {
    let limit = text.floor_char_boundary(start + MAX_STATEMENT_BYTES);
    let mut search_start = start;
    loop {
        let semicolon = text.as_bytes()[search_start..limit]
            .iter()
            .position(|&byte| byte == b';');
        let end = semicolon.map_or(limit, |offset| search_start + offset + 1);
        let mut lexed = lex_window(text, start..end, hive);
        if lexed.stop == StopReason::Semicolon || end == text.len() {
            return lexed;
        }
        if end == limit {
            (lexed.stop, lexed.rest) = (StopReason::TooLong, text.len());
            return lexed;
        }
        search_start = limit.min(end + (end - start));
    }
}

fn lex_window(text: &str, window: Range<usize>, hive: bool) -> LexedStatement<'_> {
    let lexical_dialect = if hive {
        Dialect::Hive
    } else {
        Dialect::DataFusion
    };
    let mut originals = Vec::new();
    let result = Tokenizer::new(
        &*create_grammar(lexical_dialect, false),
        &text[window.clone()],
    )
    .with_unescape(false)
    .tokenize_with_location_into_buf(&mut originals);
    let mut lexed = LexedStatement {
        tokens: Vec::new(),
        stop: StopReason::EndOfText,
        rest: window.end,
        hive,
    };
    let mut window_position = Location::new(1, 1);
    let mut text_position = text[..window.start]
        .chars()
        .fold(window_position, advance_position);
    let mut end = window.start;
    for TokenWithSpan { token, span } in originals {
        // The tokenizer counts lines and characters of the window; slicing the text needs bytes.
        let (start, start_position) = (end, text_position);
        for character in text[start..window.end].chars() {
            if window_position >= span.end {
                break;
            }
            end += character.len_utf8();
            window_position = advance_position(window_position, character);
            text_position = advance_position(text_position, character);
        }
        let kind = match &token {
            tokenizer::Token::Whitespace(_) => continue,
            tokenizer::Token::SemiColon => {
                (lexed.stop, lexed.rest) = (StopReason::Semicolon, end);
                return lexed;
            }
            other => classify_token(other, &text[start..end]),
        };
        let mut original = Some(TokenWithSpan::new(
            token,
            Span::new(start_position, text_position),
        ));
        let length = if kind == TokenKind::Symbol {
            1
        } else {
            (end - start).max(1)
        };
        lexed
            .tokens
            .extend((start..end).step_by(length).map(|start| Token {
                kind: kind.clone(),
                text: &text[start..start + length],
                start,
                original: original.take(),
            }));
    }
    if result.is_err() {
        lexed.stop = StopReason::Unclosed(end);
    }
    lexed
}

fn advance_position(position: Location, character: char) -> Location {
    match character {
        '\n' => Location::new(position.line + 1, 1),
        _ => Location::new(position.line, position.column + 1),
    }
}

fn classify_token(token: &tokenizer::Token, text: &str) -> TokenKind {
    match token {
        tokenizer::Token::Word(word) => match word.quote_style {
            None => TokenKind::Word,
            Some('"') => TokenKind::DoubleQuoted,
            Some(_) => TokenKind::Backticked,
        },
        tokenizer::Token::Number(..) => TokenKind::Number,
        tokenizer::Token::SingleQuotedString(_) => TokenKind::SingleQuoted,
        tokenizer::Token::DoubleQuotedString(_) => TokenKind::DoubleQuoted,
        tokenizer::Token::EscapedStringLiteral(value)
        | tokenizer::Token::UnicodeStringLiteral(value) => TokenKind::Decoded(value.clone()),
        _ if text.bytes().all(|byte| byte.is_ascii_punctuation()) && !text.starts_with('$') => {
            TokenKind::Symbol
        }
        _ => TokenKind::Other,
    }
}
