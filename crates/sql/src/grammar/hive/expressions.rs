//! HiveQL's expression syntax that sqlparser lacks or groups differently.

use sqlparser::ast::{DateTimeField, Expr, Interval, UnaryOperator};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use crate::grammar::expressions::ParsedExpr;

/// `^` binds more tightly than `*`, and a sign more tightly still.
pub(super) const XOR_PRECEDENCE: u8 = 42;

pub(super) fn parse_signed(parser: &mut Parser) -> ParsedExpr {
    let operator = match parser.peek_token_ref().token {
        Token::Minus => UnaryOperator::Minus,
        Token::Plus => UnaryOperator::Plus,
        Token::Tilde => UnaryOperator::BitwiseNot,
        _ => return None,
    };
    parser.advance_token();
    let operand = parser.parse_subexpr(XOR_PRECEDENCE);
    Some(operand.map(|operand| Expr::UnaryOp {
        op: operator,
        expr: Box::new(operand),
    }))
}

fn to_unit(token: &Token) -> Option<DateTimeField> {
    let Token::Word(word) = token else {
        return None;
    };
    Some(match word.keyword {
        Keyword::YEAR | Keyword::YEARS => DateTimeField::Year,
        Keyword::MONTH | Keyword::MONTHS => DateTimeField::Month,
        Keyword::DAY | Keyword::DAYS => DateTimeField::Day,
        Keyword::HOUR | Keyword::HOURS => DateTimeField::Hour,
        Keyword::MINUTE | Keyword::MINUTES => DateTimeField::Minute,
        Keyword::SECOND | Keyword::SECONDS => DateTimeField::Second,
        _ => return None,
    })
}

/// Parses `[INTERVAL] literal unit [TO unit]`, where the literal may be in parentheses, and
/// `INTERVAL (expression) unit`.
pub(super) fn parse_interval(parser: &mut Parser) -> ParsedExpr {
    let is_literal =
        |token: &Token| matches!(token, Token::Number(..) | Token::SingleQuotedString(_));
    let tokens = parser.peek_tokens_ref::<4>().map(|token| &token.token);
    let has_keyword = matches!(tokens[0], Token::Word(word) if word.keyword == Keyword::INTERVAL);
    let is_interval = match tokens {
        [_, Token::LParen, ..] if has_keyword => true,
        [_, Token::Minus, value, unit] if has_keyword => {
            is_literal(value) && to_unit(unit).is_some()
        }
        [_, value, unit, _] if has_keyword => is_literal(value) && to_unit(unit).is_some(),
        [Token::LParen, value, Token::RParen, unit] | [value, unit, ..] => {
            is_literal(value) && to_unit(unit).is_some()
        }
    };
    if !is_interval {
        return None;
    }
    if has_keyword {
        parser.advance_token();
    }
    Some(parse_interval_operands(parser))
}

fn parse_interval_operands(parser: &mut Parser) -> Result<Expr, ParserError> {
    let value = if parser.consume_token(&Token::LParen) {
        let value = parser.parse_expr()?;
        parser.expect_token(&Token::RParen)?;
        value
    } else if parser.consume_token(&Token::Minus) {
        Expr::UnaryOp {
            op: UnaryOperator::Minus,
            expr: Box::new(Expr::Value(parser.parse_value()?)),
        }
    } else {
        Expr::Value(parser.parse_value()?)
    };
    let parse_unit = |parser: &mut Parser| {
        let next = parser.next_token();
        to_unit(&next.token).map_or_else(|| parser.expected("a unit such as DAY", next), Ok)
    };
    Ok(Expr::Interval(Interval {
        value: Box::new(value),
        leading_field: Some(parse_unit(parser)?),
        leading_precision: None,
        last_field: parser
            .parse_keyword(Keyword::TO)
            .then(|| parse_unit(parser))
            .transpose()?,
        fractional_seconds_precision: None,
    }))
}
