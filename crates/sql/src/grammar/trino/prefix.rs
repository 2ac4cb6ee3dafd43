//! Expressions that start with a word: names, calls, typed literals and special forms.

use sqlparser::ast::{
    DataType, DateTimeField, Expr, Function, FunctionArg, FunctionArgumentList, FunctionArguments,
    Ident, Interval, TypedString, Value,
};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::{consume_any, consume_phrase, is_word, sql_json};
use crate::grammar::expressions::ParsedExpr;

#[rustfmt::skip]
const LITERAL_TYPES: [&str; 17] = [
    "bigint", "boolean", "char", "date", "decimal", "double", "int", "integer", "ipaddress", "json", "real",
    "smallint", "time", "timestamp", "tinyint", "uuid", "varchar",
];
#[rustfmt::skip]
const FUNCTIONS_WITHOUT_PARENTHESES: [&str; 9] = [
    "current_catalog", "current_date", "current_path", "current_schema", "current_time", "current_timestamp",
    "current_user", "localtime", "localtimestamp",
];

pub(super) fn parse_word(parser: &mut Parser) -> ParsedExpr {
    use Keyword::*;
    let [first, next] = parser.peek_tokens_ref();
    let Token::Word(word) = &first.token else {
        return None;
    };
    match (word.keyword, &next.token) {
        (CASE | EXISTS | FALSE | NOT | NULL | TRUE, _)
        | (ARRAY, Token::LBracket)
        | (_, Token::Arrow) => None,
        (VALUES, _) => Some(parser.parse_query().map(Expr::Subquery)),
        (
            AND | AS | ELSE | END | FROM | GROUP | HAVING | JOIN | ON | OR | ORDER | SELECT | THEN
            | UNION | WHEN | WHERE,
            _,
        ) => Some(parser.expected_ref("an expression", first)),
        _ => {
            let name = word.clone().into_ident(first.span);
            parser.advance_token();
            Some(parse_after_name(parser, name))
        }
    }
}

fn parse_after_name(parser: &mut Parser, name: Ident) -> Result<Expr, ParserError> {
    let keyword = if name.quote_style.is_none() {
        name.value.to_lowercase()
    } else {
        String::new()
    };
    let [next, following] = parser.peek_tokens();
    let is_string = |token: &Token| matches!(token, Token::SingleQuotedString(_));
    let parse_arguments: fn(&mut Parser) -> Result<Expr, ParserError> =
        match (keyword.as_str(), &next) {
            ("interval", Token::SingleQuotedString(_)) => return parse_interval(parser),
            ("interval", Token::Plus | Token::Minus) if is_string(&following) => {
                return parse_interval(parser);
            }
            (type_name, _)
                if LITERAL_TYPES.contains(&type_name)
                    && (is_string(&next)
                        || type_name == "double"
                            && is_string(&following)
                            && consume_phrase(parser, "PRECISION")) =>
            {
                return Ok(Expr::TypedString(TypedString {
                    data_type: DataType::Custom(Ident::new(type_name).into(), Vec::new()),
                    value: parser.parse_value()?,
                    uses_odbc_syntax: false,
                }));
            }
            ("extract", Token::LParen) => parse_extract,
            ("json_array", Token::LParen) => sql_json::parse_json_array,
            ("json_exists", Token::LParen) => sql_json::parse_json_exists,
            ("json_object", Token::LParen) => sql_json::parse_json_object,
            ("json_query", Token::LParen) => sql_json::parse_json_query,
            ("json_value", Token::LParen) => sql_json::parse_json_value,
            ("normalize", Token::LParen) => parse_normalize,
            ("position", Token::LParen) => parse_position,
            ("substring", Token::LParen) => parse_substring,
            ("trim", Token::LParen) => parse_trim,
            (_, Token::LParen) => return parser.parse_function(name.into()),
            (function, _) if FUNCTIONS_WITHOUT_PARENTHESES.contains(&function) => {
                return Ok(create_call(function, []));
            }
            _ => return Ok(Expr::Identifier(name)),
        };
    parser.advance_token();
    let call = parse_arguments(parser)?;
    parser.expect_token(&Token::RParen)?;
    Ok(call)
}

/// Returns the call `name(arguments)`.
pub fn create_call(name: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    let to_argument = |argument: Expr| FunctionArg::Unnamed(argument.into());
    Expr::Function(Function {
        name: vec![Ident::new(name)].into(),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList {
            duplicate_treatment: None,
            args: arguments.into_iter().map(to_argument).collect(),
            clauses: Vec::new(),
        }),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

pub(super) fn create_string(text: &str) -> Expr {
    Expr::value(Value::SingleQuotedString(text.into()))
}

/// Parses `[+|-] 'text' field [TO field]`, and moves the sign into the text.
fn parse_interval(parser: &mut Parser) -> Result<Expr, ParserError> {
    let parse_field = |parser: &mut Parser| match consume_any(
        parser,
        &["YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"],
    ) {
        Some(field) => Ok(DateTimeField::Custom(Ident::new(field))),
        None => parser.expected_ref(
            "YEAR, MONTH, DAY, HOUR, MINUTE or SECOND",
            parser.peek_token_ref(),
        ),
    };
    let is_negated = !parser.consume_token(&Token::Plus) && parser.consume_token(&Token::Minus);
    let text = parser.parse_literal_string()?;
    let text = match text.strip_prefix('-') {
        _ if !is_negated => text,
        Some(unsigned) => unsigned.into(),
        None => format!("-{}", text.trim_start_matches('+')),
    };
    Ok(Expr::Interval(Interval {
        value: Box::new(create_string(&text)),
        leading_field: Some(parse_field(parser)?),
        leading_precision: None,
        last_field: consume_phrase(parser, "TO")
            .then(|| parse_field(parser))
            .transpose()?,
        fractional_seconds_precision: None,
    }))
}

/// Each field has a function of the same name.
fn parse_extract(parser: &mut Parser) -> Result<Expr, ParserError> {
    #[rustfmt::skip]
    const FIELDS: [&str; 17] = [
        "year", "quarter", "month", "week", "day", "day_of_month", "day_of_week", "dow", "day_of_year", "doy",
        "year_of_week", "yow", "hour", "minute", "second", "timezone_hour", "timezone_minute",
    ];
    let Some(field) = consume_any(parser, &FIELDS) else {
        return parser.expected_ref("a field of a date or time", parser.peek_token_ref());
    };
    parser.expect_keyword_is(Keyword::FROM)?;
    Ok(create_call(field, [parser.parse_expr()?]))
}

fn parse_normalize(parser: &mut Parser) -> Result<Expr, ParserError> {
    let text = parser.parse_expr()?;
    let form = parser
        .consume_token(&Token::Comma)
        .then(|| parser.parse_identifier())
        .transpose()?;
    let form = form.map(|form| create_string(&form.value.to_uppercase()));
    Ok(create_call("normalize", [text].into_iter().chain(form)))
}

fn parse_position(parser: &mut Parser) -> Result<Expr, ParserError> {
    use sqlparser::dialect::{Dialect, GenericDialect, Precedence};
    let substring = parser.parse_subexpr(GenericDialect.prec_value(Precedence::Between))?;
    parser.expect_keyword_is(Keyword::IN)?;
    Ok(create_call("strpos", [parser.parse_expr()?, substring]))
}

fn parse_substring(parser: &mut Parser) -> Result<Expr, ParserError> {
    let mut arguments = parser.parse_comma_separated(Parser::parse_expr)?;
    for (keyword, argument_count) in [(Keyword::FROM, 1), (Keyword::FOR, 2)] {
        if arguments.len() == argument_count && parser.parse_keyword(keyword) {
            arguments.push(parser.parse_expr()?);
        }
    }
    Ok(create_call("substr", arguments))
}

/// Parses `[[LEADING | TRAILING | BOTH] [characters] FROM] text` and `text, characters`.
fn parse_trim(parser: &mut Parser) -> Result<Expr, ParserError> {
    let function = match consume_any(parser, &["LEADING", "TRAILING", "BOTH"]) {
        Some("LEADING") => "ltrim",
        Some("TRAILING") => "rtrim",
        _ => "trim",
    };
    let mut arguments = match is_word(&parser.peek_token_ref().token, "FROM") {
        true => Vec::new(),
        false => parser.parse_comma_separated(Parser::parse_expr)?,
    };
    if parser.parse_keyword(Keyword::FROM) {
        arguments.insert(0, parser.parse_expr()?);
    }
    Ok(create_call(function, arguments))
}
