//! `CREATE` and `DROP`, and the clauses of schemas and views.

use datafusion_hive_model::{Parameters, Result};

use super::Parser;
use crate::{Command, CreateView, Statement};

impl Parser<'_> {
    pub(super) fn parse_create(&mut self) -> Result<Statement> {
        let or_replace = self.eat("OR REPLACE");
        if self.at_any(&["TABLE", "EXTERNAL", "MANAGED", "READABLE"]) {
            self.parse_create_table(or_replace)
        } else if !or_replace && self.at_any(&["TEMPORARY TABLE", "TEMPORARY EXTERNAL"]) {
            self.position += 1;
            self.parse_temporary_table()
        } else if !or_replace && self.eat("TEMPORARY MACRO") {
            self.parse_create_macro()
        } else if self.eat("VIEW") {
            self.parse_create_view(or_replace)
        } else if !or_replace && self.eat_any(&["SCHEMA", "DATABASE"]) {
            self.parse_create_schema().map(Statement::Command)
        } else if self.at_any(&["FUNCTION", "TEMPORARY FUNCTION", "UNBOUNDED"]) {
            Ok(Statement::DataFusion)
        } else {
            Err(self.create_unsupported_object_error("CREATE"))
        }
    }

    fn parse_create_schema(&mut self) -> Result<Command> {
        let if_not_exists = self.eat("IF NOT EXISTS");
        let name = self.parse_schema_name()?;
        let comment = self.parse_after("COMMENT", Self::parse_string)?;
        let mut location = self.parse_after("LOCATION", Self::parse_string)?;
        let parameters = self.parse_after("WITH DBPROPERTIES", Self::parse_parameters)?;
        for (property, value) in self.parse_with_properties()? {
            if property != "location" || location.is_some() {
                return Err(self.create_unsupported_error(&format!("schema property {property}")));
            }
            location = Some(value.require_string(&property)?.to_owned());
        }
        Ok(Command::CreateSchema {
            name,
            if_not_exists,
            location,
            comment,
            parameters: parameters.unwrap_or_default(),
        })
    }

    pub(super) fn parse_create_view(&mut self, or_replace: bool) -> Result<Statement> {
        let if_not_exists = self.eat("IF NOT EXISTS");
        let name = self.parse_table_name()?;
        let column = |parser: &mut Self| {
            Ok((
                parser.parse_name()?,
                parser.parse_after("COMMENT", Self::parse_string)?,
            ))
        };
        let columns = self
            .at("(")
            .then(|| self.parse_parenthesized(column))
            .transpose()?;
        let comment = self.parse_after("COMMENT", Self::parse_string)?;
        // A catalog has one set of credentials, so the two modes are the same.
        self.eat_any(&["SECURITY INVOKER", "SECURITY DEFINER"]);
        let parameters = self.parse_after("TBLPROPERTIES", Self::parse_parameters)?;
        self.expect("AS")?;
        let start = self.position;
        let view = CreateView {
            name,
            or_replace,
            if_not_exists,
            columns: columns.unwrap_or_default(),
            comment,
            parameters: parameters.unwrap_or_else(Parameters::new),
            query: self.consume_remaining_text("a query")?,
        };
        self.position = start;
        Ok(Statement::CreateView(view, self.parse_remaining_query()?))
    }

    pub(super) fn parse_drop(&mut self) -> Result<Statement> {
        let command = if self.eat_any(&["SCHEMA", "DATABASE"]) {
            Command::DropSchema {
                if_exists: self.eat("IF EXISTS"),
                name: self.parse_schema_name()?,
                cascade: !self.eat("RESTRICT") && self.eat("CASCADE"),
            }
        } else if self.eat_any(&["TABLE", "EXTERNAL TABLE"]) {
            let if_exists = self.eat("IF EXISTS") || self.dialect.implies_if_exists();
            let name = self.parse_table_name()?;
            // There is no trash to bypass: every DROP purges.
            self.eat("PURGE");
            Command::DropTable { name, if_exists }
        } else if self.eat("VIEW") {
            Command::DropView {
                if_exists: self.eat("IF EXISTS") || self.dialect.implies_if_exists(),
                name: self.parse_table_name()?,
            }
        } else if self.eat("TEMPORARY MACRO") {
            // Hive ignores a missing macro either way.
            self.eat("IF EXISTS");
            return Ok(Statement::DefineMacro {
                name: self.parse_name()?,
                definition: None,
            });
        } else if self.at("FUNCTION") {
            return Ok(Statement::DataFusion);
        } else {
            return Err(self.create_unsupported_object_error("DROP"));
        };
        Ok(Statement::Command(command))
    }
}
