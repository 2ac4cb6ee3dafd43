//! Puts HiveQL's clauses into the order and keywords in which sqlparser knows them.

use std::ops::Range;

use sqlparser::keywords::Keyword::{self, *};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::query_tokens::get_keyword;

pub(super) fn normalize_clauses(tokens: &mut Vec<TokenWithSpan>) {
    // From the end, so that a change moves no position that is still to be visited.
    for start in (0..tokens.len()).rev() {
        if tokens[start].token == Token::LParen {
            normalize_level(tokens, start + 1);
        }
    }
    normalize_level(tokens, 0);
    for index in (0..tokens.len()).rev() {
        match get_keyword(&tokens[index]) {
            WINDOW => parenthesize_window_aliases(tokens, index + 1),
            LATERAL => terminate_lateral_view(tokens, index + 1),
            _ => {}
        }
    }
}

/// In a lateral view without column aliases, sqlparser takes most keywords of the next clause for
/// an alias. `WHERE TRUE` separates them.
fn terminate_lateral_view(tokens: &mut Vec<TokenWithSpan>, start: usize) {
    if tokens
        .get(start)
        .is_none_or(|token| get_keyword(token) != VIEW)
    {
        return;
    }
    let Some(arguments) = (start..tokens.len()).find(|&at| tokens[at].token == Token::LParen)
    else {
        return;
    };
    // The view's name follows the closing parenthesis.
    let end = list_keywords(tokens, arguments + 1).1 + 2;
    if let Some(next) = tokens.get(end)
        && matches!(
            get_keyword(next),
            ORDER
                | SORT
                | DISTRIBUTE
                | WINDOW
                | QUALIFY
                | LIMIT
                | UNION
                | INTERSECT
                | EXCEPT
                | MINUS
        )
    {
        let filter =
            ["WHERE", "TRUE"].map(|word| TokenWithSpan::new(Token::make_keyword(word), next.span));
        tokens.splice(end..end, filter);
    }
}

/// In the definitions of a WINDOW clause from `start`, `a AS b` becomes `a AS (b)`.
fn parenthesize_window_aliases(tokens: &mut Vec<TokenWithSpan>, mut start: usize) {
    while let Some([_, keyword, definition, ..]) = tokens.get(start..)
        && get_keyword(keyword) == AS
    {
        if matches!(definition.token, Token::Word(_)) {
            let span = definition.span;
            tokens.insert(start + 3, TokenWithSpan::new(Token::RParen, span));
            tokens.insert(start + 2, TokenWithSpan::new(Token::LParen, span));
        }
        let (_, end) = list_keywords(tokens, start + 3);
        match tokens.get(end + 1) {
            Some(next) if next.token == Token::Comma => start = end + 2,
            _ => return,
        }
    }
}

/// Returns the positions of the keywords from `start` to the closing parenthesis, without those in
/// nested ones, and the position of the end.
fn list_keywords(tokens: &[TokenWithSpan], start: usize) -> (Vec<(usize, Keyword)>, usize) {
    let (mut keywords, mut depth) = (Vec::new(), 0);
    for (index, token) in tokens.iter().enumerate().skip(start) {
        match (&token.token, get_keyword(token)) {
            (Token::RParen, _) if depth == 0 => return (keywords, index),
            (Token::RParen, _) => depth -= 1,
            (Token::LParen, _) => depth += 1,
            (_, NoKeyword) => {}
            (_, keyword)
                if depth == 0 && (index == 0 || tokens[index - 1].token != Token::Period) =>
            {
                keywords.push((index, keyword))
            }
            _ => {}
        }
    }
    (keywords, tokens.len())
}

fn normalize_level(tokens: &mut Vec<TokenWithSpan>, start: usize) {
    let (keywords, end) = list_keywords(tokens, start);
    let is_clause = |tokens: &[TokenWithSpan], index: usize| {
        tokens
            .get(index + 1)
            .is_some_and(|next| get_keyword(next) == BY)
    };
    if !keywords.iter().any(|(_, keyword)| *keyword == SELECT) {
        let is_window = keywords
            .first()
            .is_some_and(|(index, _)| *index <= start + 1)
            && start > 1
            && matches!(get_keyword(&tokens[start - 2]), OVER | AS);
        for &(index, keyword) in keywords.iter().rev().filter(|_| is_window) {
            if is_clause(tokens, index) {
                let frame = keywords
                    .iter()
                    .find(|(later, keyword)| *later > index && matches!(keyword, ROWS | RANGE));
                normalize_window_clause(
                    tokens,
                    keyword,
                    index..frame.map_or(end, |(frame, _)| *frame),
                );
            }
        }
        return;
    }
    // `FROM source SELECT list` becomes `SELECT list FROM source`.
    let (mut from, mut select) = (None, None);
    for (index, keyword) in keywords.into_iter().chain([(end, UNION)]) {
        let is_set_operator = matches!(keyword, UNION | INTERSECT | EXCEPT | MINUS);
        let ends_list = match keyword {
            GROUP | ORDER | SORT | CLUSTER | DISTRIBUTE => is_clause(tokens, index),
            _ => {
                is_set_operator
                    || matches!(keyword, WHERE | HAVING | WINDOW | QUALIFY | LIMIT | LATERAL)
            }
        };
        match (from, select) {
            (None, None) if keyword == FROM => from = Some(index),
            (_, None) if keyword == SELECT => select = Some(index),
            (Some(source), Some(list)) if ends_list => {
                tokens[source..index].rotate_left(list - source);
                from = None;
            }
            _ => {}
        }
        if is_set_operator {
            (from, select) = (None, None);
        }
    }
}

/// In a window, DISTRIBUTE BY is PARTITION BY, SORT BY is ORDER BY, and CLUSTER BY is both.
fn normalize_window_clause(
    tokens: &mut Vec<TokenWithSpan>,
    keyword: Keyword,
    clause: Range<usize>,
) {
    if keyword == CLUSTER {
        let mut order = tokens[clause.clone()].to_vec();
        order[0].token = Token::make_keyword("ORDER");
        tokens.splice(clause.end..clause.end, order);
    }
    match keyword {
        DISTRIBUTE | CLUSTER => tokens[clause.start].token = Token::make_keyword("PARTITION"),
        SORT => tokens[clause.start].token = Token::make_keyword("ORDER"),
        _ => {}
    }
}
