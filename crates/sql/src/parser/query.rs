//! Queries, conditions and `EXPLAIN`, whose trees embed sqlparser's nodes.

use std::ops::Range;

use datafusion_hive_model::{Error, Result};
use sqlparser::ast::{Expr, Ident, Query, UtilityOption};
use sqlparser::parser::ParserError;

use super::Parser;
use super::cursor::create_syntax_error;
use crate::{QueryTokens, Statement};

pub(super) const QUERY_KEYWORDS: [&str; 5] = ["SELECT", "WITH", "VALUES", "FROM", "("];

impl Parser<'_> {
    /// Parses the tokens of `ranges`, in that order, as one query.
    pub(super) fn parse_query_in(&self, ranges: &[Range<usize>]) -> Result<Box<Query>> {
        self.parse_with_sqlparser(ranges, |parser| parser.parse_query())
    }

    /// Parses the tokens up to `end` as a query.
    pub(super) fn parse_query_until(&mut self, end: usize) -> Result<Box<Query>> {
        let range = self.advance_to(end);
        self.parse_query_in(&[range])
    }

    pub(super) fn parse_remaining_query(&mut self) -> Result<Box<Query>> {
        self.parse_query_until(self.tokens.len())
    }

    /// Parses `WHERE` and the rest of the statement, if that comes next.
    pub(super) fn parse_where_clause(&mut self) -> Result<Option<Box<Expr>>> {
        self.parse_after("WHERE", |parser| {
            let end = parser.find_top_level(&["ORDER BY", "LIMIT", "RETURNING"]);
            let range = parser.advance_to(end.unwrap_or(parser.tokens.len()));
            parser.parse_with_sqlparser(&[range], |parser| parser.parse_expr().map(Box::new))
        })
    }

    /// Parses what follows `EXPLAIN`.
    pub(super) fn parse_explain(&mut self) -> Result<Statement> {
        let mut options = Vec::new();
        if self.at("(")
            && !QUERY_KEYWORDS
                .iter()
                .any(|word| self.at(&format!("( {word}")))
        {
            let end = self
                .find_top_level(&[")"])
                .map_or(self.tokens.len(), |end| end + 1);
            let range = self.advance_to(end);
            options =
                self.parse_with_sqlparser(&[range], |parser| parser.parse_utility_options())?;
        }
        let modes = std::iter::from_fn(|| self.parse_hive_explain_mode().transpose());
        options.extend(modes.collect::<Result<Vec<_>>>()?.pop());
        for name in ["ANALYZE", "VERBOSE", "FORMAT"] {
            if !self.at("ANALYZE TABLE") && self.eat(name) {
                let format = (name == "FORMAT").then(|| self.parse_name_or_string());
                options.push(UtilityOption {
                    name: Ident::new(name),
                    arg: format
                        .transpose()?
                        .map(|format| Expr::Identifier(Ident::new(format))),
                });
            }
        }
        if self.at("EXPLAIN") {
            return Err(self.create_unsupported_error("EXPLAIN of an EXPLAIN"));
        }
        Ok(match self.parse_statement()? {
            Statement::DataFusion => Statement::DataFusion,
            statement => Statement::Explain {
                options,
                statement: Box::new(statement),
            },
        })
    }

    fn parse_name_or_string(&mut self) -> Result<String> {
        if self.at_string() {
            self.parse_string()
        } else {
            self.parse_name()
        }
    }

    /// Moves to the token at `end`, and returns the range passed over.
    pub(super) fn advance_to(&mut self, end: usize) -> Range<usize> {
        let end = end.max(self.position);
        std::mem::replace(&mut self.position, end)..end
    }

    pub(super) fn get_query_tokens(&self, ranges: &[Range<usize>]) -> Result<QueryTokens> {
        let tokens = ranges.iter().flat_map(|range| &self.tokens[range.clone()]);
        let tokens = tokens.filter_map(|token| token.original.clone());
        QueryTokens::new(tokens.collect(), self.dialect)
    }

    pub(super) fn parse_with_sqlparser<T>(
        &self,
        ranges: &[Range<usize>],
        parse: impl FnOnce(&mut sqlparser::parser::Parser) -> Result<T, ParserError>,
    ) -> Result<T> {
        let parsed = self.get_query_tokens(ranges)?.parse_all(parse);
        parsed.map_err(|error| self.convert_parser_error(error))
    }

    /// sqlparser reports a position only as a suffix of the message, and none at the end of input.
    fn convert_parser_error(&self, error: ParserError) -> Error {
        let (ParserError::ParserError(message) | ParserError::TokenizerError(message)) = error
        else {
            return Error::invalid("the statement is nested too deeply");
        };
        let located = self.tokens.iter().find_map(|token| {
            let position = token.original.as_ref()?.span.start.to_string();
            Some((message.strip_suffix(&position)?, token.start))
        });
        let end = self.tokens.last().map_or(0, |token| token.end());
        let (problem, offset) = located.unwrap_or((&message, end));
        let problem = problem
            .replacen("Expected: ", "expected ", 1)
            .replacen("found: EOF", "found the end of the statement", 1)
            .replacen("found: ", "found ", 1);
        create_syntax_error(self.text, offset, &problem)
    }
}
