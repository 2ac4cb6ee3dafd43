//! Hive's statements on the branches and tags of an Iceberg table. Each is a call of a procedure.

use datafusion_hive_model::Result;
use datafusion_hive_model::ddl::{Literal, TableName};

use super::Parser;
use super::write::create_table_call;
use crate::Call;

const TIME_UNITS: [(&[&str], &str); 3] = [
    (&["DAYS", "DAY"], "d"),
    (&["HOURS", "HOUR"], "h"),
    (&["MINUTES", "MINUTE"], "m"),
];

type NamedArguments = Vec<(&'static str, Literal)>;

impl Parser<'_> {
    /// `{CREATE [OR REPLACE] | REPLACE | DROP} {BRANCH | TAG} ...`, if it comes next.
    pub(super) fn parse_reference_change(&mut self, table: &TableName) -> Result<Option<Call>> {
        let mut forms = ["CREATE OR REPLACE", "CREATE", "REPLACE", "DROP"]
            .into_iter()
            .flat_map(|verb| [(verb, "branch"), (verb, "tag")]);
        let Some((verb, kind)) =
            forms.find(|(verb, kind)| self.eat(&format!("{verb} {}", kind.to_uppercase())))
        else {
            return Ok(None);
        };
        let mut arguments = vec![match verb {
            "DROP" => ("if_exists", Literal::Boolean(self.eat("IF EXISTS"))),
            "CREATE" if self.eat("IF NOT EXISTS") => ("mode", create_string("if_not_exists")),
            _ => ("mode", create_string(&verb.replace(' ', "_"))),
        }];
        arguments.push(("name", Literal::String(self.parse_exact_name()?)));
        let procedure = if verb == "DROP" {
            format!("drop_{kind}")
        } else {
            self.parse_reference_options(&mut arguments)?;
            format!("create_{kind}")
        };
        Ok(Some(create_call(table.clone(), procedure, arguments)))
    }

    fn parse_reference_options(&mut self, arguments: &mut NamedArguments) -> Result<()> {
        if self.eat_any(&["FOR SYSTEM_VERSION AS OF", "AS OF SYSTEM_VERSION"]) {
            arguments.push(("snapshot_id", self.parse_literal()?));
        } else if self.eat("FOR SYSTEM_TIME AS OF") {
            arguments.push(("snapshot_time", self.parse_literal()?));
        } else if self.eat("FOR TAG AS OF") {
            arguments.push(("source", Literal::String(self.parse_exact_name()?)));
        }
        if self.eat("RETAIN") {
            arguments.push(("max_reference_age", self.parse_duration()?));
        }
        if self.eat("WITH SNAPSHOT RETENTION") {
            let count = self.parse_count()?;
            self.expect("SNAPSHOTS")?;
            arguments.push(("min_snapshots_to_keep", Literal::Number(count.to_string())));
            if !self.at_end() {
                arguments.push(("max_snapshot_age", self.parse_duration()?));
            }
        }
        Ok(())
    }

    /// `n {DAYS | HOURS | MINUTES}`, as a duration such as `'7d'`.
    fn parse_duration(&mut self) -> Result<Literal> {
        let count = self.parse_count()?;
        let unit = TIME_UNITS.iter().find(|(names, _)| self.eat_any(names));
        let (_, unit) = unit.ok_or_else(|| self.create_expected_error("DAYS, HOURS or MINUTES"))?;
        Ok(Literal::String(format!("{count}{unit}")))
    }

    /// What follows `EXECUTE FAST-FORWARD`: `['branch'] 'to'`. The default branch is `main`.
    pub(super) fn parse_fast_forward(&mut self, table: TableName) -> Result<Call> {
        let first = self.parse_string()?;
        let (branch, to) = match self.at_string() {
            true => (first, self.parse_string()?),
            false => ("main".into(), first),
        };
        let arguments = vec![
            ("branch", Literal::String(branch)),
            ("to", Literal::String(to)),
        ];
        Ok(create_call(table, "fast_forward".into(), arguments))
    }
}

fn create_string(text: &str) -> Literal {
    Literal::String(text.to_lowercase())
}

fn create_call(table: TableName, procedure: String, arguments: NamedArguments) -> Call {
    let arguments = (arguments.into_iter()).map(|(name, value)| (Some(name.into()), value));
    Call {
        arguments: arguments.collect(),
        ..create_table_call(table, procedure)
    }
}
