//! The statements and clauses that only HiveQL scripts have.

use datafusion_hive_model::Result;
use datafusion_hive_model::ddl::{HiveClauses, TableDefinition, TableElement};
use sqlparser::ast::{Expr, Ident, UtilityOption};
use sqlparser::tokenizer::Token;

use super::Parser;
use crate::grammar::parse_data_type;
use crate::lexer::{TokenKind, starts_with};
use crate::{Command, Macro, Statement};

impl Parser<'_> {
    /// Rejects `TRANSFORM`, `MAP` and `REDUCE`, and the creation of a function from a Java class.
    pub(super) fn reject_external_code(&mut self) -> Result<()> {
        let find_before_string = |keyword| {
            let is_match = |pair: &[_]| {
                starts_with(pair, keyword)
                    && matches!(
                        pair[1].kind,
                        TokenKind::SingleQuoted | TokenKind::DoubleQuoted
                    )
            };
            self.tokens.windows(2).position(is_match)
        };
        let creates_function = self.at_any(&["CREATE FUNCTION", "CREATE TEMPORARY FUNCTION"])
            && self.find_top_level(&["("]).is_none();
        let (position, feature) = match (find_before_string("AS"), find_before_string("USING")) {
            (Some(position), _) if creates_function => (position, "a function in Java"),
            (_, Some(position)) if self.hive => (position, "TRANSFORM, which runs a script,"),
            _ => return Ok(()),
        };
        self.position = position;
        Err(self.create_unsupported_error(feature))
    }

    /// Parses the keywords with which Hive selects a kind of plan, as DataFusion's nearest option.
    pub(super) fn parse_hive_explain_mode(&mut self) -> Result<Option<UtilityOption>> {
        if self.at_any(&[
            "DEPENDENCY",
            "AUTHORIZATION",
            "REWRITE",
            "LOCKS",
            "AST",
            "CBO",
        ]) {
            return Err(self.create_unsupported_object_error("EXPLAIN"));
        }
        let (name, argument) = if self.eat("EXTENDED") {
            ("VERBOSE", None)
        } else if self.eat("FORMATTED") {
            ("FORMAT", Some("pgjson"))
        } else if self.eat("VECTORIZATION") {
            // Every operator is vectorized, so each level of detail shows the whole plan.
            self.eat("ONLY");
            self.eat_any(&["SUMMARY", "OPERATOR", "EXPRESSION", "DETAIL"]);
            ("FORMAT", Some("indent"))
        } else if self.eat("LOGICAL") {
            ("FORMAT", Some("indent"))
        } else {
            return Ok(None);
        };
        Ok(Some(UtilityOption {
            name: Ident::new(name),
            arg: argument.map(|format| Expr::Identifier(Ident::new(format))),
        }))
    }

    /// Parses what follows `DESCRIBE FUNCTION`, where the name may be an operator.
    pub(super) fn parse_describe_function(&mut self) -> Result<Statement> {
        self.eat("EXTENDED");
        let name = self.consume_remaining_text("a function name")?;
        let name = name.trim_matches(['`', '\'', '"']).to_lowercase();
        Ok(Statement::DescribeFunction(name))
    }

    /// Parses what follows `CREATE TEMPORARY`.
    pub(super) fn parse_temporary_table(&mut self) -> Result<Statement> {
        match self.parse_create_table(false)? {
            Statement::Command(Command::CreateTable(definition)) => {
                Ok(Statement::CreateTemporaryTable(definition, None))
            }
            Statement::CreateTableAs(create) if create.with_data => Ok(
                Statement::CreateTemporaryTable(Box::new(create.definition), Some(create.query)),
            ),
            _ => Err(self.create_unsupported_error("this form of CREATE TEMPORARY TABLE")),
        }
    }

    /// Parses what follows `CREATE TEMPORARY MACRO`.
    pub(super) fn parse_create_macro(&mut self) -> Result<Statement> {
        if !self.dialect.has_macros() {
            let error = self.create_unsupported_error("CREATE TEMPORARY MACRO outside HiveQL");
            return Err(error.with_help("SET hive.dialect = 'hive'"));
        }
        let name = self.parse_name()?;
        let range = self.advance_to(self.tokens.len());
        let definition = self.parse_with_sqlparser(&[range], |parser| {
            parser.expect_token(&Token::LParen)?;
            let parameters = parser.parse_comma_separated0(
                |parser| {
                    Ok((
                        parser.parse_identifier()?.value.to_lowercase(),
                        parse_data_type(parser)?,
                    ))
                },
                Token::RParen,
            )?;
            parser.expect_token(&Token::RParen)?;
            Ok(Box::new(Macro {
                parameters,
                body: parser.parse_expr()?,
            }))
        })?;
        Ok(Statement::DefineMacro {
            name,
            definition: Some(definition),
        })
    }

    /// Parses what follows `SKEWED BY`. It is a hint for Hive's joins, which no file or result shows.
    pub(super) fn parse_skew(&mut self, definition: &TableDefinition) -> Result<()> {
        for name in self.parse_parenthesized(Self::parse_name)? {
            let is_other = |element: &TableElement| matches!(element, TableElement::Column(column) if column.name != name);
            if !definition.elements.is_empty() && definition.elements.iter().all(is_other) {
                return Err(self.create_invalid_error(&format!(
                    "SKEWED BY names {name}, which is not a column"
                )));
            }
        }
        self.expect("ON")?;
        self.parse_parenthesized(|parser| match parser.at("(") {
            true => parser.parse_parenthesized(Self::parse_literal).map(drop),
            false => parser.parse_literal().map(drop),
        })?;
        match self.at("STORED AS DIRECTORIES") {
            true => Err(self.create_unsupported_error("STORED AS DIRECTORIES")),
            false => Ok(()),
        }
    }

    /// Parses `[ROW FORMAT ...] [STORED AS ...]` after the path of `INSERT OVERWRITE DIRECTORY`.
    pub(super) fn parse_directory_format(&mut self) -> Result<HiveClauses> {
        let (mut definition, mut format) = (TableDefinition::default(), HiveClauses::default());
        for clause in ["ROW FORMAT", "WITH SERDEPROPERTIES", "STORED AS"] {
            if self.eat(clause) {
                self.parse_table_clause(clause, &mut definition, &mut format)?;
            }
        }
        Ok(format)
    }

    /// Parses what follows `ALTER DATABASE`.
    pub(super) fn parse_alter_schema(&mut self) -> Result<Command> {
        let name = self.parse_schema_name()?;
        let parameters = self.parse_after("SET DBPROPERTIES", Self::parse_parameters)?;
        let location = self.parse_after("SET LOCATION", Self::parse_string)?;
        if parameters.is_none() && location.is_none() {
            return Err(match self.at("RENAME") {
                true => self.create_unsupported_error("ALTER SCHEMA with RENAME"),
                false => self.create_expected_error("SET DBPROPERTIES or SET LOCATION"),
            });
        }
        Ok(Command::AlterSchema {
            name,
            location,
            parameters: parameters.unwrap_or_default(),
        })
    }

    /// Parses what follows `SET` if it is `hivevar:name`, `hiveconf:name` or, in HiveQL, any name.
    pub(super) fn parse_set_variable(&mut self) -> Result<Option<Statement>> {
        let has_namespace = self.at_any(&["hivevar :", "hiveconf :"]);
        let is_variable = has_namespace
            || self.hive && !self.at_any(&["SESSION", "env :", "system :", "metaconf :"]);
        let Some(equals) = self.find_top_level(&["="]).filter(|_| is_variable) else {
            let name = has_namespace
                .then(|| self.consume_remaining_text("a name"))
                .transpose()?;
            return Ok(name.map(|name| {
                Statement::ShowSession(Some(datafusion_hive_model::ddl::Pattern::from_exact_name(
                    name.trim_start_matches("hiveconf:"),
                )))
            }));
        };
        let name = self.consume_text_until(equals, "a name")?;
        self.position += 1;
        Ok(Some(Statement::SetVariable {
            name: if has_namespace {
                name.into()
            } else {
                format!("hiveconf:{name}")
            },
            value: if self.at_end() {
                String::new()
            } else {
                self.consume_remaining_text("a value")?
            },
        }))
    }
}
