//! Nested types in a cast: Hive's `map<string, array<int>>` and Trino's `row(a array(integer))`.
//!
//! sqlparser's `Dialect` has no hook for types. Scalar types are left to sqlparser.

use sqlparser::ast::{ArrayElemTypeDef, DataType, StructBracketKind, StructField};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

const MAX_TYPE_DEPTH: usize = 64;

pub(crate) fn parse_data_type(parser: &mut Parser) -> Result<DataType, ParserError> {
    let mut type_parser = TypeParser {
        parser,
        has_pending_bracket: false,
    };
    let data_type = type_parser.parse_type(0)?;
    if type_parser.has_pending_bracket {
        return Err(ParserError::ParserError(format!(
            "unmatched > after type {data_type}"
        )));
    }
    Ok(data_type)
}

struct TypeParser<'a, 'b> {
    parser: &'a mut Parser<'b>,
    /// Whether the second half of a `>>` token has yet to close a type.
    has_pending_bracket: bool,
}

impl TypeParser<'_, '_> {
    fn parse_type(&mut self, depth: usize) -> Result<DataType, ParserError> {
        use Keyword::{ARRAY, MAP, ROW, STRUCT};
        if depth > MAX_TYPE_DEPTH {
            return Err(ParserError::RecursionLimitExceeded);
        }
        let (keyword, closing) = match self.parser.peek_tokens_ref().map(|token| &token.token) {
            [Token::Word(word), Token::LParen] => (word.keyword, Token::RParen),
            [Token::Word(word), Token::Lt] => (word.keyword, Token::Gt),
            _ => (Keyword::NoKeyword, Token::EOF),
        };
        if !matches!(keyword, ARRAY | MAP | ROW | STRUCT) {
            return self.parser.parse_data_type();
        }
        self.parser.advance_token();
        self.parser.advance_token();
        let data_type = match keyword {
            ARRAY => DataType::Array(ArrayElemTypeDef::AngleBracket(Box::new(
                self.parse_type(depth + 1)?,
            ))),
            MAP => {
                let key = self.parse_type(depth + 1)?;
                self.parser.expect_token(&Token::Comma)?;
                DataType::Map(Box::new(key), Box::new(self.parse_type(depth + 1)?))
            }
            _ => {
                let mut fields = vec![self.parse_field(depth + 1)?];
                while !self.has_pending_bracket && self.parser.consume_token(&Token::Comma) {
                    fields.push(self.parse_field(depth + 1)?);
                }
                DataType::Struct(fields, StructBracketKind::AngleBrackets)
            }
        };
        self.expect_closing(&closing)?;
        Ok(data_type)
    }

    /// Parses `[name [:]] type`.
    fn parse_field(&mut self, depth: usize) -> Result<StructField, ParserError> {
        let has_name = matches!(
            self.parser.peek_nth_token_ref(1).token,
            Token::Word(_) | Token::Colon
        );
        let field_name = has_name
            .then(|| self.parser.parse_identifier())
            .transpose()?;
        let _ = self.parser.consume_token(&Token::Colon);
        Ok(StructField {
            field_name,
            field_type: self.parse_type(depth)?,
            options: None,
        })
    }

    fn expect_closing(&mut self, closing: &Token) -> Result<(), ParserError> {
        if *closing == Token::Gt {
            if std::mem::take(&mut self.has_pending_bracket) {
                return Ok(());
            }
            if self.parser.consume_token(&Token::ShiftRight) {
                self.has_pending_bracket = true;
                return Ok(());
            }
        }
        self.parser.expect_token(closing).map(drop)
    }
}
