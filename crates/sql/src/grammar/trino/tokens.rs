//! Rewrites the clauses for which sqlparser's `Dialect` has no hook into forms that it parses.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::is_word;

/// The first key of `GROUP BY DISTINCT`, for which sqlparser's tree has no field.
pub const DISTINCT_GROUPING_KEY: &str = "$distinct";
/// The last part of the name in `name.* AS (aliases)`, which is parsed as an expression with aliases.
pub const ALIASED_WILDCARD: &str = "$all";

pub(super) fn rewrite_tokens(mut tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    fold_quoted_names(&mut tokens);
    let tokens = parenthesize_values(tokens);
    let mut output: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len());
    let mut rest = tokens.as_slice();
    while let [first, ..] = rest {
        let previous = output.last().map(|previous| &previous.token);
        let (length, replacement) =
            find_replacement(previous, rest).unwrap_or_else(|| (1, vec![first.token.clone()]));
        output.extend(
            replacement
                .into_iter()
                .map(|token| TokenWithSpan::new(token, first.span)),
        );
        rest = &rest[length..];
    }
    output
}

/// Returns whether `tokens` start with `phrase`, in which `_` is any word.
fn starts_with(tokens: &[TokenWithSpan], phrase: &str) -> bool {
    let mut tokens = tokens.iter().map(|token| &token.token);
    phrase.split(' ').all(|expected| match tokens.next() {
        Some(token @ Token::Word(_)) => expected == "_" || is_word(token, expected),
        Some(token) => !expected.starts_with(char::is_alphabetic) && token.to_string() == expected,
        None => false,
    })
}

/// Returns the number of leading `tokens` to replace, and their replacement.
fn find_replacement(
    previous: Option<&Token>,
    tokens: &[TokenWithSpan],
) -> Option<(usize, Vec<Token>)> {
    let is_after = |words: &[&str]| {
        previous.is_some_and(|previous| words.iter().any(|word| is_word(previous, word)))
    };
    let create_name = |name| Token::make_word(name, Some('"'));
    let first = tokens.first()?;
    Some(match &first.token {
        // `0xFF` is a number, and `X'FF'` a binary string.
        Token::HexStringLiteral(digits)
            if first.span.end.column == first.span.start.column + digits.len() as u64 + 2 =>
        {
            (
                1,
                vec![Token::Number(
                    i64::from_str_radix(digits, 16).ok()?.to_string(),
                    false,
                )],
            )
        }
        Token::HexStringLiteral(digits) => {
            (1, vec![Token::HexStringLiteral(digits.replace(' ', ""))])
        }
        Token::Word(word)
            if word.quote_style.is_none()
                && previous != Some(&Token::Period)
                && let Some(number) = parse_integer(&word.value) =>
        {
            (1, vec![Token::Number(number.to_string(), false)])
        }
        Token::Period if starts_with(tokens, ". * AS (") => {
            (2, vec![Token::Period, create_name(ALIASED_WILDCARD)])
        }
        Token::Word(_) if starts_with(tokens, "GROUP BY ALL") => {
            (3, vec![first.token.clone(), tokens[1].token.clone()])
        }
        Token::Word(_) if starts_with(tokens, "GROUP BY DISTINCT") => (
            3,
            vec![
                first.token.clone(),
                tokens[1].token.clone(),
                create_name(DISTINCT_GROUPING_KEY),
                Token::Comma,
            ],
        ),
        Token::Word(_)
            if starts_with(tokens, "TABLE _")
                && (matches!(previous, None | Some(Token::LParen | Token::RParen))
                    || is_after(&["UNION", "EXCEPT", "INTERSECT", "ALL", "DISTINCT"])) =>
        {
            (
                1,
                vec![
                    Token::make_keyword("SELECT"),
                    Token::Mul,
                    Token::make_keyword("FROM"),
                ],
            )
        }
        Token::Word(_) if starts_with(tokens, "TABLE ( exclude_columns (") => {
            convert_exclude_columns(tokens)?
        }
        _ => return None,
    })
}

/// Parses `1_000`, `0b101` or `0o17`, which the lexer takes for names.
fn parse_integer(word: &str) -> Option<i64> {
    let (digits, radix) = match word.as_bytes() {
        [b'0', b'b' | b'B', ..] => (&word[2..], 2),
        [b'0', b'o' | b'O', ..] => (&word[2..], 8),
        [b'0'..=b'9', .., b'0'..=b'9'] => (word, 10),
        _ => return None,
    };
    i64::from_str_radix(&digits.replace('_', ""), radix).ok()
}

/// `TABLE(exclude_columns(input => TABLE(t), columns => DESCRIPTOR(a)))` is `(SELECT * EXCEPT (a) FROM t)`.
fn convert_exclude_columns(tokens: &[TokenWithSpan]) -> Option<(usize, Vec<Token>)> {
    let mut index = 4;
    let mut take_argument = |name: &str, keyword: &str, terminator: &str| {
        index += if starts_with(&tokens[index..], &format!("{name} =>")) {
            2
        } else {
            0
        };
        starts_with(&tokens[index..], &format!("{keyword} (")).then_some(())?;
        let content = tokens[index + 2..].iter().map(|token| token.token.clone());
        let content = Vec::from_iter(content.take_while(|token| *token != Token::RParen));
        index += 2 + content.len();
        starts_with(&tokens[index..], terminator)
            .then(|| index += terminator.split(' ').count())?;
        Some(content)
    };
    let (table, columns) = (
        take_argument("input", "TABLE", ") ,")?,
        take_argument("columns", "DESCRIPTOR", ") ) )")?,
    );
    let opening = vec![
        Token::LParen,
        Token::make_keyword("SELECT"),
        Token::Mul,
        Token::make_keyword("EXCEPT"),
        Token::LParen,
    ];
    let parts = [
        opening,
        columns,
        vec![Token::RParen, Token::make_keyword("FROM")],
        table,
        vec![Token::RParen],
    ];
    Some((index, parts.concat()))
}

fn get_keyword(token: &Token) -> Keyword {
    match token {
        Token::Word(word) => word.keyword,
        _ => Keyword::NoKeyword,
    }
}

/// Returns whether `token` ends an item of a select list or a row of `VALUES`.
fn ends_item(token: Option<&TokenWithSpan>) -> bool {
    use Keyword::{EXCEPT, FETCH, FROM, INTERSECT, LIMIT, OFFSET, ORDER, UNION, WHERE};
    token.is_none_or(|token| {
        matches!(token.token, Token::Comma | Token::RParen)
            || matches!(
                get_keyword(&token.token),
                EXCEPT | FETCH | FROM | INTERSECT | LIMIT | OFFSET | ORDER | UNION | WHERE
            )
    })
}

/// Quoted names are case-insensitive. One that ends an item of a select list keeps its case, which
/// the result's column shows.
fn fold_quoted_names(tokens: &mut [TokenWithSpan]) {
    let (mut is_in_select_list, mut enclosing) = (false, Vec::new());
    for index in 0..tokens.len() {
        let keeps_case = is_in_select_list && ends_item(tokens.get(index + 1));
        match &mut tokens[index].token {
            Token::LParen | Token::LBracket => {
                enclosing.push(std::mem::take(&mut is_in_select_list))
            }
            Token::RParen | Token::RBracket => {
                is_in_select_list = enclosing.pop().unwrap_or_default()
            }
            Token::Word(word) if word.quote_style.is_some() && !keeps_case => {
                word.value = word.value.to_lowercase()
            }
            Token::Word(word)
                if matches!(
                    word.keyword,
                    Keyword::SELECT | Keyword::FROM | Keyword::ORDER
                ) =>
            {
                is_in_select_list = word.keyword == Keyword::SELECT;
            }
            _ => {}
        }
    }
}

/// Puts parentheses around each row of `VALUES 1, 2` that has none.
fn parenthesize_values(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    // The index after each token, or after the group that it opens.
    let (mut ends, mut open) = (Vec::from_iter(1..=tokens.len()), Vec::new());
    for (index, token) in tokens.iter().enumerate() {
        match token.token {
            Token::LParen | Token::LBracket => open.push(index),
            Token::RParen | Token::RBracket if let Some(start) = open.pop() => {
                ends[start] = index + 1
            }
            _ => {}
        }
    }
    let mut insertions = Vec::new();
    for keyword in
        (0..tokens.len()).filter(|index| get_keyword(&tokens[*index].token) == Keyword::VALUES)
    {
        let mut end = keyword;
        while end == keyword || starts_with(&tokens[end..], ",") {
            let start = end + 1;
            end = start;
            // In MERGE, the next clause follows the parenthesized row.
            while !(ends_item(tokens.get(end))
                || end > start
                    && end == ends[start]
                    && tokens[start].token == Token::LParen
                    && starts_with(&tokens[end..], "WHEN"))
            {
                end = ends[end];
            }
            if start == end {
                break;
            }
            let group = start + usize::from(starts_with(&tokens[start..end], "ROW ("));
            let is_subquery = ["( SELECT", "( WITH"]
                .iter()
                .any(|phrase| starts_with(&tokens[start..], phrase));
            if tokens[group].token != Token::LParen || ends[group] != end || is_subquery {
                insertions.extend([(start, Token::LParen), (end, Token::RParen)]);
            }
        }
    }
    insertions.sort_by_key(|(index, _)| *index);
    let (mut insertions, mut output) = (
        insertions.into_iter().peekable(),
        Vec::with_capacity(tokens.len()),
    );
    for (index, token) in tokens.into_iter().enumerate() {
        let span = token.span;
        output.push(token);
        while let Some((_, inserted)) = insertions.next_if(|(position, _)| *position == index + 1) {
            output.push(TokenWithSpan::new(inserted, span));
        }
    }
    output
}
