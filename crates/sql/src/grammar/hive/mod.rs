//! HiveQL: sqlparser's Spark dialect, with Hive's backslash escapes and `$` in identifiers.

mod clauses;
mod expressions;

use std::any::TypeId;

use sqlparser::ast::{BinaryOperator, Expr};
use sqlparser::dialect::{Dialect, Precedence, SparkSqlDialect};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use self::expressions::{XOR_PRECEDENCE, parse_interval, parse_signed};
use super::expressions::{ParsedExpr, parse_distinct_from, parse_shared_prefix};
use super::{Grammar, enable_features};
use crate::quoting::decode_hive_string;

#[derive(Debug)]
pub(super) struct HiveGrammar {
    pub(super) has_time_travel: bool,
}

impl Grammar for HiveGrammar {
    fn decode_token(&self, token: &mut Token) {
        match token {
            Token::SingleQuotedString(text) | Token::DoubleQuotedString(text) => {
                *token = Token::SingleQuotedString(decode_hive_string(text));
            }
            // Quoted identifiers are case-insensitive too.
            Token::Word(word) if word.quote_style.is_some() => {
                word.value = word.value.replace("``", "`").to_lowercase();
            }
            Token::Word(word) if is_parameter(&word.value) => {
                *token = Token::Placeholder(std::mem::take(&mut word.value));
            }
            Token::Word(word) if strip_type_suffix(&word.value).is_some() => {
                *token = Token::Number(std::mem::take(&mut word.value), false);
            }
            Token::ExclamationMark => *token = Token::make_keyword("NOT"),
            _ => {}
        }
    }

    fn rewrite_tokens(&self, mut tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
        clauses::normalize_clauses(&mut tokens);
        tokens
    }
}

/// Returns the digits of a number with a type suffix, such as `1Y` or `1.5BD`.
pub(crate) fn strip_type_suffix(word: &str) -> Option<&str> {
    let (digits, suffix) = word.split_at(word.trim_end_matches(char::is_alphabetic).len());
    let is_suffix = ["Y", "S", "L", "F", "D", "BD"]
        .iter()
        .any(|known| known.eq_ignore_ascii_case(suffix));
    (is_suffix && digits.parse::<f64>().is_ok()).then_some(digits)
}

fn is_parameter(word: &str) -> bool {
    word.strip_prefix('$')
        .is_some_and(|number| number.parse::<usize>().is_ok())
}

impl Dialect for HiveGrammar {
    fn dialect(&self) -> TypeId {
        TypeId::of::<SparkSqlDialect>()
    }

    fn is_delimited_identifier_start(&self, character: char) -> bool {
        character == '`'
    }

    fn is_identifier_start(&self, character: char) -> bool {
        character.is_alphabetic() || matches!(character, '_' | '$')
    }

    fn is_identifier_part(&self, character: char) -> bool {
        character.is_alphanumeric() || matches!(character, '_' | '$')
    }

    enable_features!(
        ignores_wildcard_escapes,
        supports_cross_join_constraint,
        supports_filter_during_aggregation,
        supports_group_by_expr,
        supports_group_by_with_modifier,
        supports_limit_comma,
        supports_long_type_as_bigint,
        supports_numeric_prefix,
        supports_select_item_multi_column_alias,
        supports_select_wildcard_except,
        supports_string_literal_backslash_escape,
        supports_string_literal_concatenation,
        supports_table_sample_before_alias,
        supports_unicode_string_literal,
        supports_values_as_table_factor,
    );

    fn parse_prefix(&self, parser: &mut Parser) -> ParsedExpr {
        parse_shared_prefix(parser)
            .or_else(|| parse_signed(parser))
            .or_else(|| parse_interval(parser))
    }

    fn prec_value(&self, precedence: Precedence) -> u8 {
        match precedence {
            Precedence::Caret => XOR_PRECEDENCE,
            // `a = b IN (c)` is `a = (b IN (c))`, and likewise for BETWEEN and LIKE.
            Precedence::Eq => SparkSqlDialect.prec_value(Precedence::Like) - 1,
            other => SparkSqlDialect.prec_value(other),
        }
    }

    fn parse_infix(&self, parser: &mut Parser, left: &Expr, precedence: u8) -> ParsedExpr {
        if !parser.parse_keyword(Keyword::DIV) {
            return parse_distinct_from(parser, left, precedence);
        }
        Some(
            parser
                .parse_subexpr(precedence)
                .map(|right| Expr::BinaryOp {
                    left: Box::new(left.clone()),
                    op: BinaryOperator::MyIntegerDivide,
                    right: Box::new(right),
                }),
        )
    }
}
