//! `SHOW` and `DESCRIBE`.

use datafusion_hive_model::Result;

use super::Parser;
use crate::{Command, Statement};
use datafusion_hive_model::ddl::{Pattern, TableName};

const FROM: [&str; 2] = ["FROM", "IN"];

/// DataFusion would take each of these for the name of a setting.
const UNSUPPORTED_LISTINGS: [&str; 12] = [
    "TABLE",
    "CREATE",
    "MATERIALIZED",
    "GRANT",
    "GRANTS",
    "ROLE",
    "ROLES",
    "CURRENT",
    "LOCKS",
    "INDEXES",
    "COMPACTIONS",
    "TRANSACTIONS",
];

impl Parser<'_> {
    pub(super) fn parse_show(&mut self) -> Result<Statement> {
        let command = if self.eat("SESSION") {
            return self.parse_like_pattern().map(Statement::ShowSession);
        } else if self.eat("CATALOGS") {
            return self.parse_like_pattern().map(Statement::ShowCatalogs);
        } else if self.eat("STATS FOR") {
            if self.at("(") {
                return Err(self.create_unsupported_error("SHOW STATS for a query"));
            }
            return self.parse_table_name().map(Statement::ShowStats);
        } else if self.eat_any(&["SCHEMAS", "DATABASES"]) {
            Command::ShowSchemas {
                catalog: self
                    .eat_any(&FROM)
                    .then(|| self.parse_exact_name())
                    .transpose()?,
                like: self.parse_like_pattern()?,
            }
        } else if self.at_any(&["TABLES", "VIEWS"]) {
            Command::ShowTables {
                views_only: !self.eat("TABLES") && self.eat("VIEWS"),
                schema: self
                    .eat_any(&FROM)
                    .then(|| self.parse_schema_name())
                    .transpose()?,
                like: self.parse_like_pattern()?,
            }
        } else if self.eat("COLUMNS") {
            self.eat_any(&FROM);
            let mut name = self.parse_table_name()?;
            if name.schema.is_none() && self.eat_any(&FROM) {
                let schema = self.parse_schema_name()?;
                (name.catalog, name.schema) = (schema.catalog, Some(schema.schema));
            }
            let like = self.parse_like_pattern()?;
            return Ok(create_show_columns(name, like));
        } else if self.eat("PARTITIONS") {
            self.eat_any(&FROM);
            Command::ShowPartitions {
                name: self.parse_table_name()?,
                partition: self.parse_partition_clause()?.0,
            }
        } else if self.eat("TBLPROPERTIES") {
            let (name, key) = (
                self.parse_table_name()?,
                self.parse_after("(", Self::parse_string)?,
            );
            if key.is_some() {
                self.expect(")")?;
            }
            Command::ShowProperties { name, key }
        } else if self.eat_any(&["CREATE TABLE", "CREATE VIEW"]) {
            Command::ShowCreateTable(self.parse_table_name()?)
        } else if self.eat_any(&["CREATE SCHEMA", "CREATE DATABASE"]) {
            Command::ShowCreateSchema(self.parse_schema_name()?)
        } else if self.at_any(&UNSUPPORTED_LISTINGS) {
            let verb = if self.eat("CREATE") {
                "SHOW CREATE"
            } else {
                "SHOW"
            };
            return Err(self.create_unsupported_object_error(verb));
        } else {
            return Ok(Statement::DataFusion);
        };
        Ok(Statement::Command(command))
    }

    pub(super) fn parse_describe(&mut self) -> Result<Statement> {
        let is_path = self
            .peek()
            .is_some_and(|token| token.text.starts_with('\''));
        if is_path || self.at_any(&["SELECT", "WITH", "VALUES", "("]) {
            return Ok(Statement::DataFusion);
        }
        // Alone, any of these words is the name of a table.
        let qualified = self
            .get_remaining_tokens()
            .get(1)
            .is_some_and(|token| token.text != ".");
        if qualified && self.eat_any(&["SCHEMA", "DATABASE"]) {
            self.eat("EXTENDED");
            return Ok(Statement::Command(Command::ShowCreateSchema(
                self.parse_schema_name()?,
            )));
        }
        if qualified && self.eat("FUNCTION") {
            return self.parse_describe_function();
        }
        if qualified && self.at_any(&["INPUT", "OUTPUT"]) {
            return Err(self.create_unsupported_object_error("DESCRIBE"));
        }
        self.eat("TABLE");
        let formatted = qualified && self.eat_any(&["FORMATTED", "EXTENDED"]);
        let name = self.parse_table_name()?;
        let partition = self.parse_partition_spec()?;
        if formatted || !partition.is_empty() {
            if self.at_name() {
                return Ok(Statement::DescribeColumn(
                    name,
                    partition,
                    self.parse_name()?,
                ));
            }
            return Ok(Statement::Command(Command::DescribeFormatted {
                name,
                partition,
            }));
        }
        let column = self.at_name().then(|| self.parse_name()).transpose()?;
        Ok(create_show_columns(
            name,
            column.as_deref().map(Pattern::from_exact_name),
        ))
    }
}

/// Only DataFusion knows the columns of `t$partitions` and of `information_schema`.
fn create_show_columns(name: TableName, like: Option<Pattern>) -> Statement {
    let is_virtual =
        name.table.contains('$') || name.schema.as_deref() == Some("information_schema");
    if is_virtual && like.is_none() {
        return Statement::DataFusion;
    }
    Statement::Command(Command::ShowColumns { name, like })
}
