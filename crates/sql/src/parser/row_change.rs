//! `DELETE`, `UPDATE` and `MERGE`.

use datafusion_hive_model::Result;
use datafusion_hive_model::ddl::TableName;
use sqlparser::ast::{Expr, Ident};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{IsOptional, Parser as SqlParser, ParserError};
use sqlparser::tokenizer::Token;

use super::Parser;
use crate::{MatchKind, RowAction, RowChange, Statement, WhenClause};

/// The keywords that may follow the name of a target without an alias.
const AFTER_TARGET: [&str; 6] = ["WHERE", "USING", "SET", "ORDER", "LIMIT", "RETURNING"];

impl Parser<'_> {
    /// Parses what follows `DELETE`.
    pub(super) fn parse_delete(&mut self) -> Result<Statement> {
        self.eat("FROM");
        let target = self.parse_target()?;
        self.parse_single_action(target, RowAction::Delete)
    }

    /// Parses what follows `UPDATE`.
    pub(super) fn parse_update(&mut self) -> Result<Statement> {
        let target = self.parse_target()?;
        let end = self.find_top_level(&["WHERE", "ORDER BY", "LIMIT", "RETURNING"]);
        let range = self.advance_to(end.unwrap_or(self.tokens.len()));
        let action = self.parse_with_sqlparser(&[range], |parser| {
            let action = parse_set_clause(parser, target.1.as_ref().unwrap_or(&target.0.table))?;
            match parser.peek_keyword(Keyword::FROM) {
                true => parser.expected(
                    "WHERE (use MERGE to join another table)",
                    parser.peek_token(),
                ),
                false => Ok(action),
            }
        })?;
        self.parse_single_action(target, action)
    }

    /// Parses what follows `MERGE`.
    pub(super) fn parse_merge(&mut self) -> Result<Statement> {
        self.expect("INTO")?;
        let (table, alias) = self.parse_target()?;
        self.expect("USING")?;
        let range = self.advance_to(self.tokens.len());
        self.parse_with_sqlparser(&[range], |parser| {
            let source = parser.parse_table_factor()?;
            parser.expect_keyword_is(Keyword::ON)?;
            let condition = parser.parse_expr()?;
            let mut clauses = Vec::new();
            while clauses.is_empty() || parser.peek_keyword(Keyword::WHEN) {
                clauses.push(parse_when_clause(
                    parser,
                    alias.as_ref().unwrap_or(&table.table),
                )?);
            }
            Ok(Statement::RowChange(Box::new(RowChange {
                table,
                alias,
                source: Some(source),
                condition: Some(Box::new(condition)),
                clauses,
            })))
        })
    }

    /// Parses `name [[AS] alias]`.
    fn parse_target(&mut self) -> Result<(TableName, Option<String>)> {
        let table = self.parse_table_name()?;
        let has_alias = self.eat("AS") || self.at_name() && !self.at_any(&AFTER_TARGET);
        let alias = has_alias.then(|| self.parse_exact_name()).transpose()?;
        Ok((table, alias))
    }

    /// Parses the `WHERE` clause of a statement that applies `action` to the rows it selects.
    fn parse_single_action(
        &mut self,
        (table, alias): (TableName, Option<String>),
        action: RowAction,
    ) -> Result<Statement> {
        Ok(Statement::RowChange(Box::new(RowChange {
            table,
            alias,
            source: None,
            condition: self.parse_where_clause()?,
            clauses: vec![WhenClause {
                kind: MatchKind::Matched,
                condition: None,
                action,
            }],
        })))
    }
}

/// `target` is the name by which the statement refers to its table.
fn parse_when_clause(parser: &mut SqlParser, target: &str) -> Result<WhenClause, ParserError> {
    use Keyword::{AND, BY, DELETE, INSERT, MATCHED, NOT, SOURCE, TARGET, THEN, UPDATE, WHEN};
    parser.expect_keyword_is(WHEN)?;
    let is_negated = parser.parse_keyword(NOT);
    parser.expect_keyword_is(MATCHED)?;
    let kind = if !is_negated {
        MatchKind::Matched
    } else if parser.parse_keywords(&[BY, SOURCE]) {
        MatchKind::NotMatchedBySource
    } else {
        let _ = parser.parse_keywords(&[BY, TARGET]);
        MatchKind::NotMatchedByTarget
    };
    let condition = parser.parse_keyword(AND).then(|| parser.parse_expr());
    let condition = condition.transpose()?;
    parser.expect_keyword_is(THEN)?;
    let action = if kind == MatchKind::NotMatchedByTarget {
        parser.expect_keyword_is(INSERT)?;
        let columns = parser.parse_parenthesized_column_list(IsOptional::Optional, false)?;
        parser.expect_keyword_is(Keyword::VALUES)?;
        RowAction::Insert {
            columns: columns.iter().map(to_column_name).collect(),
            values: parse_expr_list(parser)?,
        }
    } else if parser.expect_one_of_keywords(&[UPDATE, DELETE])? == UPDATE {
        parse_set_clause(parser, target)?
    } else {
        RowAction::Delete
    };
    Ok(WhenClause {
        kind,
        condition,
        action,
    })
}

/// Parses `SET assignment, ...`, each of them `column = value` or `(columns) = (values)`.
fn parse_set_clause(parser: &mut SqlParser, target: &str) -> Result<RowAction, ParserError> {
    parser.expect_keyword_is(Keyword::SET)?;
    let mut assignments = Vec::new();
    while assignments.is_empty() || parser.consume_token(&Token::Comma) {
        let columns = parser.parse_parenthesized_column_list(IsOptional::Optional, false)?;
        if columns.is_empty() {
            let mut column = parser.parse_identifier()?;
            if column.value.eq_ignore_ascii_case(target) && parser.consume_token(&Token::Period) {
                column = parser.parse_identifier()?;
            }
            parser.expect_token(&Token::Eq)?;
            assignments.push((to_column_name(&column), parser.parse_expr()?));
            continue;
        }
        parser.expect_token(&Token::Eq)?;
        let start = parser.peek_token();
        let values = parse_expr_list(parser)?;
        if values.len() != columns.len() {
            return parser.expected(&format!("a list of {} values", columns.len()), start);
        }
        assignments.extend(columns.iter().map(to_column_name).zip(values));
    }
    Ok(RowAction::Update(assignments))
}

fn parse_expr_list(parser: &mut SqlParser) -> Result<Vec<Expr>, ParserError> {
    parser.expect_token(&Token::LParen)?;
    let values = parser.parse_comma_separated(SqlParser::parse_expr)?;
    parser.expect_token(&Token::RParen)?;
    Ok(values)
}

fn to_column_name(name: &Ident) -> String {
    name.value.to_lowercase()
}
