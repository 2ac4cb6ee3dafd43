//! A recursive-descent parser for statements. It hands queries and expressions to sqlparser.
//!
//! sqlparser's own grammars reject or misread much of this DDL, and its `Parser` knows only its own
//! keywords.

mod alter;
mod create;
mod create_table;
mod cursor;
mod query;
mod references;
mod row_change;
mod script;
mod session;
mod show;
mod terms;
mod trino;
mod types;
mod write;

use datafusion_hive_model::{Error, HiveType, Result};

use self::cursor::{Parser, format_position};
use crate::lexer::{MAX_STATEMENT_BYTES, StopReason, lex_first_statement};
use crate::{Call, Dialect, QueryTokens, Statement, split_first};
use datafusion_hive_model::ddl::{Literal, TableName};

pub use trino::bind_parameters;

/// The deepest nesting of brackets in a statement, and of types.
const MAX_NESTING: usize = 100;

/// Statements of Hive, Trino and Athena that are reported as unsupported.
const UNSUPPORTED_STATEMENTS: &[&str] = &[
    "GRANT",
    "REVOKE",
    "DENY",
    "IMPORT",
    "EXPORT",
    "LOCK",
    "UNLOCK",
    "REFRESH",
    "ADD JAR",
    "ADD JARS",
    "ADD FILE",
    "ADD FILES",
    "ADD ARCHIVE",
    "DFS",
    "SOURCE",
    "SET ROLE",
    "SET PATH",
    "SET SESSION AUTHORIZATION",
];

/// Parses one statement, with or without its semicolon.
///
/// # Errors
///
/// `Invalid` with the line and column for a syntax error or for text that exceeds the limits (8
/// MiB, brackets 100 deep), and `Unsupported` with the name of a clause that is not supported.
pub fn parse(text: &str, dialect: Dialect) -> Result<Statement> {
    let mut parser = Parser::new(text, dialect)?;
    let statement = parser.parse_statement()?;
    if statement != Statement::DataFusion && !parser.at_end() {
        return Err(parser.create_expected_error("the end of the statement"));
    }
    Ok(statement)
}

/// Parses the text of a stored view.
///
/// # Errors
///
/// If the text is not one query.
pub fn parse_query(text: &str, dialect: Dialect) -> Result<Box<sqlparser::ast::Query>> {
    Parser::new(text, dialect)?.parse_remaining_query()
}

/// Returns the tokens of one statement, for DataFusion's parser.
///
/// # Errors
///
/// If a quote is never closed, or the text exceeds the limits of [`parse`].
pub fn tokenize(text: &str, dialect: Dialect) -> Result<QueryTokens> {
    let mut parser = Parser::new(text, dialect)?;
    let range = parser.advance_to(parser.tokens.len());
    parser.get_query_tokens(&[range])
}

/// Parses a type in Hive's or Trino's syntax, such as `map<string,int>` or `row(a integer)`.
///
/// # Errors
///
/// If the text is not a type that a Hive table can hold.
pub fn parse_type(text: &str) -> Result<HiveType> {
    let mut parser = Parser::new(text, Dialect::DataFusion)?;
    let parsed = parser.parse_data_type()?;
    let whole = parser.at_end().then_some(parsed);
    whole.ok_or_else(|| parser.create_expected_error("the end of the type"))
}

/// Parses the name of a type as a cast in `dialect` has it.
///
/// # Errors
///
/// If the text is not one type.
pub fn parse_cast_type(text: &str, dialect: Dialect) -> Result<sqlparser::ast::DataType> {
    let mut parser = Parser::new(text, dialect)?;
    let range = parser.advance_to(parser.tokens.len());
    parser.parse_with_sqlparser(&[range], crate::grammar::parse_data_type)
}

/// The target of a `CREATE TABLE`, `DELETE`, `UPDATE` or `MERGE`, even one that [`parse`] rejects.
/// DataFusion may still run the statement in a catalog that is not a Hive catalog.
pub fn find_target_table(text: &str, dialect: Dialect) -> Option<TableName> {
    let mut parser = Parser::new(text, dialect).ok()?;
    parser
        .eat_any(&[
            "CREATE TABLE",
            "CREATE OR REPLACE TABLE",
            "DELETE FROM",
            "UPDATE",
            "MERGE INTO",
        ])
        .then_some(())?;
    parser.eat("IF NOT EXISTS");
    parser.parse_table_name().ok()
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, dialect: Dialect) -> Result<Self> {
        if text.len() > MAX_STATEMENT_BYTES {
            let limit = MAX_STATEMENT_BYTES >> 20;
            return Err(Error::invalid(format!(
                "the statement is longer than {limit} MiB"
            )));
        }
        let text = text.trim_start_matches('\u{feff}');
        let lexed = lex_first_statement(text, 0, dialect);
        if let StopReason::Unclosed(start) = lexed.stop {
            let position = format_position(text, start);
            return Err(Error::invalid(format!(
                "syntax error at {position}: the quote or comment that starts here is malformed or never closed"
            )));
        }
        if split_first(&text[lexed.rest..], dialect).is_some() {
            let position = format_position(text, lexed.rest - 1);
            return Err(Error::invalid(format!(
                "expected one statement, but another follows the semicolon at {position}"
            )));
        }
        let mut depth = 0_usize;
        for token in &lexed.tokens {
            depth += usize::from(matches!(token.text, "(" | "["));
            depth = depth.saturating_sub(usize::from(matches!(token.text, ")" | "]")));
            if depth > MAX_NESTING {
                let position = format_position(text, token.start);
                return Err(Error::invalid(format!(
                    "brackets are nested more than {MAX_NESTING} deep ({position})"
                )));
            }
        }
        Ok(Self {
            text,
            tokens: lexed.tokens,
            position: 0,
            dialect,
            hive: lexed.hive,
        })
    }

    fn parse_statement(&mut self) -> Result<Statement> {
        if let Some(name) = UNSUPPORTED_STATEMENTS.iter().find(|name| self.at(name)) {
            return Err(self.create_unsupported_error(name));
        }
        self.reject_external_code()?;
        if self.at("INSERT") || self.at_any(&query::QUERY_KEYWORDS) {
            return self.parse_insert_or_query();
        }
        let verb = self
            .peek()
            .ok_or_else(|| self.create_expected_error("a statement"))?;
        let verb = verb.text.to_ascii_uppercase();
        self.position += 1;
        match verb.as_str() {
            "CREATE" => self.parse_create(),
            "PREPARE" if self.dialect == Dialect::Trino => self.parse_prepare(),
            "EXECUTE" if self.dialect == Dialect::Trino => self.parse_execute(),
            "DEALLOCATE" if self.dialect == Dialect::Trino => self.parse_deallocate(),
            "UNLOAD" => self.parse_unload(),
            "TABLE" if self.dialect == Dialect::Trino => {
                self.position -= 1;
                self.parse_remaining_query().map(Statement::Query)
            }
            "DELETE" => self.parse_delete(),
            "UPDATE" => self.parse_update(),
            "MERGE" => self.parse_merge(),
            "EXPLAIN" => self.parse_explain(),
            "DROP" => self.parse_drop(),
            "ALTER" => self.parse_alter(),
            "COMMENT" => self.parse_comment_on().map(Statement::Command),
            "TRUNCATE" => self.parse_truncate().map(Statement::Command),
            "MSCK" => self.parse_repair().map(Statement::Command),
            "LOAD" => self.parse_load().map(Statement::Command),
            "CALL" => self.parse_call().map(Statement::Call),
            "OPTIMIZE" => self.parse_athena_optimize(),
            "VACUUM" => self.parse_vacuum(),
            "ANALYZE" => self.parse_analyze().map(Statement::Analyze),
            "SHOW" => self.parse_show(),
            "DESCRIBE" | "DESC" => self.parse_describe(),
            "USE" => self.parse_schema_name().map(Statement::Use),
            "SET" => self.parse_set(),
            "RESET" => self.parse_reset(),
            _ => Ok(Statement::DataFusion),
        }
    }

    /// Rejects `verb` with the kind of object that comes next, such as `CREATE ROLE`.
    fn create_unsupported_object_error(&self, verb: &str) -> Error {
        match self.peek().filter(|_| self.at_name()) {
            _ if self.at("MATERIALIZED VIEW") => {
                self.create_unsupported_error(&format!("{verb} MATERIALIZED VIEW"))
            }
            Some(token) => {
                self.create_unsupported_error(&format!("{verb} {}", token.text.to_uppercase()))
            }
            None => self.create_expected_error("TABLE, VIEW or SCHEMA"),
        }
    }

    fn parse_call(&mut self) -> Result<Call> {
        let name = self.parse_table_name()?;
        if name
            .schema
            .as_ref()
            .is_some_and(|schema| schema != "system")
        {
            return Err(Error::not_found(format!("procedure {name} does not exist"))
                .with_help("procedures are in the schema called system"));
        }
        Ok(Call {
            catalog: name.catalog,
            procedure: name.table,
            arguments: self.parse_arguments()?,
            ..Call::default()
        })
    }

    /// Parses `([name =>] constant, ...)`.
    fn parse_arguments(&mut self) -> Result<Vec<(Option<String>, Literal)>> {
        let argument = |parser: &mut Self| {
            let named = crate::lexer::starts_with(
                parser.get_remaining_tokens().get(1..).unwrap_or(&[]),
                "= >",
            );
            let name = named.then(|| parser.parse_name()).transpose()?;
            parser.eat("= >");
            Ok((name, parser.parse_literal()?))
        };
        match self.eat("( )") {
            true => Ok(Vec::new()),
            false => self.parse_parenthesized(argument),
        }
    }
}
