//! Expression syntax that sqlparser lacks, or groups differently from Hive and Trino.

use sqlparser::ast::{CastKind, Expr};
use sqlparser::dialect::{Dialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::types::parse_data_type;

pub(super) type ParsedExpr = Option<Result<Expr, ParserError>>;

/// `||` binds less tightly than `+`. sqlparser gives it the precedence of `*`.
pub(super) fn get_precedence(dialect: &dyn Dialect, parser: &Parser) -> Option<u8> {
    (parser.peek_token_ref().token == Token::StringConcat)
        .then(|| dialect.prec_value(Precedence::PlusMinus) - 1)
}

/// Parses the expressions that all grammars add.
pub(super) fn parse_shared_prefix(parser: &mut Parser) -> ParsedExpr {
    parse_cast(parser).or_else(|| parse_set_operation(parser))
}

/// Parses the inside of `((query) UNION ...)`, which sqlparser ends after its first operand.
fn parse_set_operation(parser: &mut Parser) -> ParsedExpr {
    use Keyword::{EXCEPT, INTERSECT, SELECT, UNION, VALUES, WITH};
    if parser.peek_token_ref().token != Token::LParen
        || parser.get_current_token().token != Token::LParen
    {
        return None;
    }
    let mut tokens = (parser.index()..)
        .map(|index| &parser.token_at(index).token)
        .take_while(|token| **token != Token::EOF)
        .filter(|token| !matches!(token, Token::Whitespace(_)));
    let is_keyword = |token: Option<&Token>, keywords: [Keyword; 3]| matches!(token, Some(Token::Word(word)) if keywords.contains(&word.keyword));
    let first = tokens.clone().find(|token| **token != Token::LParen);
    if !is_keyword(first, [SELECT, VALUES, WITH]) {
        return None;
    }
    let mut depth = 0;
    tokens.find(|token| {
        depth += i32::from(**token == Token::LParen) - i32::from(**token == Token::RParen);
        depth == 0
    })?;
    is_keyword(tokens.next(), [EXCEPT, INTERSECT, UNION])
        .then(|| parser.parse_query().map(Expr::Subquery))
}

/// Parses `CAST` and `TRY_CAST`, whose target may be a nested type in Hive's or Trino's syntax.
fn parse_cast(parser: &mut Parser) -> ParsedExpr {
    let kind = match parser.peek_tokens_ref().map(|token| &token.token) {
        [Token::Word(word), Token::LParen] if word.keyword == Keyword::CAST => CastKind::Cast,
        [Token::Word(word), Token::LParen] if word.keyword == Keyword::TRY_CAST => {
            CastKind::TryCast
        }
        _ => return None,
    };
    parser.advance_token();
    parser.advance_token();
    Some(parse_cast_operands(parser, kind))
}

fn parse_cast_operands(parser: &mut Parser, kind: CastKind) -> Result<Expr, ParserError> {
    let expr = Box::new(parser.parse_expr()?);
    parser.expect_keyword_is(Keyword::AS)?;
    let data_type = parse_data_type(parser)?;
    parser.expect_token(&Token::RParen)?;
    Ok(Expr::Cast {
        kind,
        expr,
        data_type,
        array: false,
        format: None,
    })
}

/// Parses `IS [NOT] DISTINCT FROM`. sqlparser includes a following `AND` or `OR` in the right operand.
pub(super) fn parse_distinct_from(parser: &mut Parser, left: &Expr, precedence: u8) -> ParsedExpr {
    use Keyword::{DISTINCT, FROM, IS, NOT};
    let operator = if parser.parse_keywords(&[IS, DISTINCT, FROM]) {
        Expr::IsDistinctFrom
    } else if parser.parse_keywords(&[IS, NOT, DISTINCT, FROM]) {
        Expr::IsNotDistinctFrom
    } else {
        return None;
    };
    let right = parser.parse_subexpr(precedence);
    Some(right.map(|right| operator(Box::new(left.clone()), Box::new(right))))
}
