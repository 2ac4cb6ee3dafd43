//! The SQL of Trino and Athena. Few of its keywords are reserved, so this grammar reads every word
//! that starts an expression itself, and leaves operators and clauses to sqlparser.

mod prefix;
mod sql_json;
mod tokens;

use std::any::TypeId;

use sqlparser::ast::Expr;
use sqlparser::dialect::{Dialect, GenericDialect};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::datafusion::DataFusionGrammar;
use super::expressions::{ParsedExpr, parse_distinct_from, parse_shared_prefix};
use super::{Grammar, enable_features};

pub use prefix::create_call;
pub use tokens::{ALIASED_WILDCARD, DISTINCT_GROUPING_KEY};

#[derive(Debug)]
pub(super) struct TrinoGrammar {
    pub(super) has_time_travel: bool,
}

impl Grammar for TrinoGrammar {
    fn decode_token(&self, token: &mut Token) {
        match token {
            Token::UnicodeStringLiteral(text) => {
                *token = Token::SingleQuotedString(std::mem::take(text))
            }
            Token::Word(word)
                if matches!(
                    word.keyword,
                    Keyword::TOP | Keyword::PIVOT | Keyword::UNPIVOT
                ) =>
            {
                word.keyword = Keyword::NoKeyword;
            }
            _ => DataFusionGrammar {
                has_time_travel: false,
            }
            .decode_token(token),
        }
    }

    fn rewrite_tokens(&self, tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
        tokens::rewrite_tokens(tokens)
    }
}

impl Dialect for TrinoGrammar {
    fn dialect(&self) -> TypeId {
        TypeId::of::<GenericDialect>()
    }

    fn is_identifier_start(&self, character: char) -> bool {
        GenericDialect.is_identifier_start(character)
    }

    fn is_identifier_part(&self, character: char) -> bool {
        GenericDialect.is_identifier_part(character)
    }

    enable_features!(
        supports_filter_during_aggregation,
        supports_group_by_expr,
        supports_interval_options,
        supports_lambda_functions,
        supports_left_associative_joins_without_parens,
        supports_match_recognize,
        supports_parens_around_table_factor,
        supports_select_expr_star,
        supports_select_item_multi_column_alias,
        supports_select_wildcard_except,
        supports_window_clause_named_window_reference,
    );

    fn is_column_alias(&self, keyword: &Keyword, parser: &mut Parser) -> bool {
        !starts_clause(*keyword, parser)
    }

    fn is_table_alias(&self, keyword: &Keyword, parser: &mut Parser) -> bool {
        use Keyword::*;
        let continues_relation = matches!(
            keyword,
            CROSS
                | FOR
                | FULL
                | INNER
                | JOIN
                | LEFT
                | MATCH_RECOGNIZE
                | NATURAL
                | ON
                | RIGHT
                | TABLESAMPLE
                | USING
        );
        !continues_relation && !starts_clause(*keyword, parser)
    }

    fn parse_prefix(&self, parser: &mut Parser) -> ParsedExpr {
        parse_shared_prefix(parser).or_else(|| prefix::parse_word(parser))
    }

    fn parse_infix(&self, parser: &mut Parser, left: &Expr, precedence: u8) -> ParsedExpr {
        parse_distinct_from(parser, left, precedence)
    }
}

/// Returns whether `keyword`, which `parser` has just read, starts a clause and so is no alias.
fn starts_clause(keyword: Keyword, parser: &Parser) -> bool {
    use Keyword::*;
    let [next, following] = parser.peek_tokens_ref().map(|token| &token.token);
    match keyword {
        EXCEPT | FETCH | FROM | GROUP | HAVING | INTERSECT | INTO | ORDER | SELECT | UNION
        | WHERE | WITH => true,
        LIMIT | OFFSET => {
            matches!(
                next,
                Token::Number(..) | Token::Placeholder(_) | Token::LParen
            ) || is_word(next, "ALL")
        }
        WINDOW => is_word(following, "AS"),
        _ => false,
    }
}

fn is_word(token: &Token, expected: &str) -> bool {
    matches!(token, Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(expected))
}

/// Steps over `phrase`, whose words need not be keywords of sqlparser, if it comes next.
fn consume_phrase(parser: &mut Parser, phrase: &str) -> bool {
    let is_next = (phrase.split(' ').enumerate())
        .all(|(index, word)| is_word(&parser.peek_nth_token_ref(index).token, word));
    if is_next {
        phrase.split(' ').for_each(|_| parser.advance_token());
    }
    is_next
}

/// Steps over the first of `phrases` that comes next, and returns it.
fn consume_any<'a>(parser: &mut Parser, phrases: &[&'a str]) -> Option<&'a str> {
    phrases
        .iter()
        .copied()
        .find(|phrase| consume_phrase(parser, phrase))
}
