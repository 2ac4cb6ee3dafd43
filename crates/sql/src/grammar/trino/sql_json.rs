//! The SQL/JSON functions. Each clause becomes an argument, with its default if it is omitted.

use sqlparser::ast::{CastKind, DataType, Expr, Value};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::prefix::{create_call, create_string};
use super::{consume_any, consume_phrase};
use crate::grammar::types::parse_data_type;

type Parsed<T> = Result<T, ParserError>;

fn parse_input_and_path(parser: &mut Parser) -> Parsed<Vec<Expr>> {
    let input = parser.parse_expr()?;
    consume_phrase(parser, "FORMAT JSON");
    parser.expect_token(&Token::Comma)?;
    let path = create_string(&parser.parse_literal_string()?);
    if consume_phrase(parser, "PASSING") {
        return Err(ParserError::ParserError(
            "PASSING in a JSON function is not supported".into(),
        ));
    }
    Ok(vec![input, path])
}

/// Parses `behavior ON event`, where `behavior` is one of `behaviors`. The first is the default.
fn parse_behavior<'a>(parser: &mut Parser, behaviors: &[&'a str], event: &str) -> &'a str {
    let is_next = |behavior: &&str| consume_phrase(parser, &format!("{behavior} ON {event}"));
    behaviors
        .iter()
        .copied()
        .find(is_next)
        .unwrap_or(behaviors[0])
}

fn skip_returning_varchar(parser: &mut Parser) {
    consume_any(
        parser,
        &["RETURNING VARCHAR FORMAT JSON", "RETURNING VARCHAR"],
    );
}

pub(super) fn parse_json_exists(parser: &mut Parser) -> Parsed<Expr> {
    let mut arguments = parse_input_and_path(parser)?;
    arguments.push(create_string(parse_behavior(
        parser,
        &["false", "true", "unknown", "error"],
        "ERROR",
    )));
    Ok(create_call("json_exists", arguments))
}

pub(super) fn parse_json_query(parser: &mut Parser) -> Parsed<Expr> {
    let mut arguments = parse_input_and_path(parser)?;
    skip_returning_varchar(parser);
    let wrapper = consume_any(
        parser,
        &["WITHOUT", "WITH CONDITIONAL", "WITH UNCONDITIONAL", "WITH"],
    );
    if wrapper.is_some() && consume_any(parser, &["ARRAY WRAPPER", "WRAPPER"]).is_none() {
        return parser.expected_ref("WRAPPER", parser.peek_token_ref());
    }
    let output = match wrapper {
        Some("WITH CONDITIONAL") => "conditional wrapper",
        Some("WITH" | "WITH UNCONDITIONAL") => "wrapper",
        _ => {
            let quotes = consume_any(parser, &["keep quotes", "omit quotes"]);
            consume_phrase(parser, "ON SCALAR STRING");
            quotes.unwrap_or("keep quotes")
        }
    };
    let behaviors = ["EMPTY", "ERROR"].map(|event| {
        parse_behavior(
            parser,
            &["null", "error", "empty array", "empty object"],
            event,
        )
    });
    arguments.extend([output].into_iter().chain(behaviors).map(create_string));
    Ok(create_call("json_query", arguments))
}

pub(super) fn parse_json_value(parser: &mut Parser) -> Parsed<Expr> {
    let mut arguments = parse_input_and_path(parser)?;
    let data_type = match consume_phrase(parser, "RETURNING") {
        true => parse_data_type(parser)?,
        false => DataType::Varchar(None),
    };
    let mut defaults = Vec::new();
    for event in ["EMPTY", "ERROR"] {
        let default = parser.maybe_parse(|parser| {
            let value = consume_phrase(parser, "DEFAULT")
                .then(|| parser.parse_expr())
                .transpose()?;
            match value.filter(|_| consume_phrase(parser, &format!("ON {event}"))) {
                Some(value) => Ok(value),
                None => parser.expected_ref("DEFAULT", parser.peek_token_ref()),
            }
        })?;
        let fails =
            default.is_none() && parse_behavior(parser, &["null", "error"], event) == "error";
        arguments.push(Expr::value(Value::Boolean(fails)));
        defaults.push(Expr::Cast {
            kind: CastKind::Cast,
            expr: Box::new(default.unwrap_or(Expr::value(Value::Null))),
            data_type: data_type.clone(),
            array: false,
            format: None,
        });
    }
    Ok(create_call("json_value", [arguments, defaults].concat()))
}

pub(super) fn parse_json_array(parser: &mut Parser) -> Parsed<Expr> {
    parse_constructor(parser, "json_array", |parser| {
        Ok(vec![parse_member_value(parser)?])
    })
}

pub(super) fn parse_json_object(parser: &mut Parser) -> Parsed<Expr> {
    parse_constructor(parser, "json_object", |parser| {
        // `key` may also be the name of a column.
        let following = &parser.peek_nth_token_ref(1).token;
        if *following != Token::Colon && !super::is_word(following, "VALUE") {
            consume_phrase(parser, "KEY");
        }
        // A colon would otherwise start one of sqlparser's JSON paths.
        let key = match parser.peek_nth_token_ref(1).token {
            Token::Colon => parser.parse_prefix()?,
            _ => parser.parse_expr()?,
        };
        if !consume_phrase(parser, "VALUE") {
            parser.expect_token(&Token::Colon)?;
        }
        Ok(vec![key, parse_member_value(parser)?])
    })
}

fn parse_constructor(
    parser: &mut Parser,
    name: &str,
    parse_member: fn(&mut Parser) -> Parsed<Vec<Expr>>,
) -> Parsed<Expr> {
    let members = match parser.peek_token_ref().token {
        Token::RParen => Vec::new(),
        _ => parser.parse_comma_separated(parse_member)?.concat(),
    };
    let behaviors = if name == "json_array" {
        ["absent", "null"]
    } else {
        ["null", "absent"]
    };
    let omits_nulls = parse_behavior(parser, &behaviors, "NULL") == "absent";
    consume_any(
        parser,
        &[
            "WITH UNIQUE KEYS",
            "WITH UNIQUE",
            "WITHOUT UNIQUE KEYS",
            "WITHOUT UNIQUE",
        ],
    );
    skip_returning_varchar(parser);
    Ok(create_call(
        name,
        [Expr::value(Value::Boolean(omits_nulls))]
            .into_iter()
            .chain(members),
    ))
}

/// Text is a JSON string, unless it has `FORMAT JSON` or comes from a function that returns JSON text.
fn parse_member_value(parser: &mut Parser) -> Parsed<Expr> {
    let value = parser.parse_expr()?;
    let returns_json = matches!(&value, Expr::Function(function)
        if ["json_array", "json_object", "json_query"].contains(&function.name.to_string().as_str()));
    Ok(
        match consume_phrase(parser, "FORMAT JSON") || returns_json {
            true => create_call("$read_json", [value]),
            false => value,
        },
    )
}
