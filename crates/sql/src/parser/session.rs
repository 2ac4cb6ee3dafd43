//! `SET` and `RESET`.

use datafusion_hive_model::Result;

use super::Parser;
use crate::Statement;
use datafusion_hive_model::ddl::Pattern;

const DATAFUSION_SETTINGS: [&str; 4] = ["datafusion .", "TIME ZONE", "TIMEZONE", "time . zone"];

impl Parser<'_> {
    pub(super) fn parse_set(&mut self) -> Result<Statement> {
        if self.at_any(&DATAFUSION_SETTINGS) {
            return Ok(Statement::DataFusion);
        }
        if self.at_end() || self.eat("- v") {
            return Ok(Statement::ShowSession(None));
        }
        if let Some(statement) = self.parse_set_variable()? {
            return Ok(statement);
        }
        let name = self.parse_setting_name()?;
        if self.at_end() {
            return Ok(Statement::ShowSession(Some(Pattern::from_exact_name(
                &name,
            ))));
        }
        if !self.eat("TO") {
            self.expect("=")?;
        }
        // Hive takes the rest of the line verbatim, such as `org.apache.Codec` or `128MB`.
        let value = match self.at_string() {
            true => self.parse_string()?,
            false => self.consume_remaining_text("a value")?,
        };
        Ok(Statement::SetSession { name, value })
    }

    pub(super) fn parse_reset(&mut self) -> Result<Statement> {
        if self.at_any(&DATAFUSION_SETTINGS) {
            return Ok(Statement::DataFusion);
        }
        let name = self.parse_setting_name()?;
        Ok(Statement::ResetSession { name })
    }

    fn parse_setting_name(&mut self) -> Result<String> {
        self.eat_any(&["SESSION", "hiveconf :"]);
        let mut name = self.parse_name()?;
        while let Some(separator) = [".", "-"].into_iter().find(|separator| self.eat(separator)) {
            name = name + separator + &self.parse_name()?;
        }
        if self.at(":") {
            return Err(self.create_unsupported_error(&format!("setting a {name}: variable")));
        }
        Ok(name)
    }
}
