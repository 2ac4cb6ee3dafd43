//! Statements about a table's rows and files: INSERT, LOAD, TRUNCATE, MSCK, ANALYZE and optimize.

use std::ops::Range;

use datafusion_hive_model::Result;
use sqlparser::ast::Query;

use super::Parser;
use crate::{Analyze, Call, Command, Insert, InsertDirectory, Statement};
use datafusion_hive_model::ddl::{PartitionSpec, SyncMode, TableName};

const INSERT: [&str; 2] = ["INSERT INTO", "INSERT OVERWRITE"];

/// What may follow the `FROM` clause of a `SELECT`.
const AFTER_FROM: [&str; 10] = [
    "LATERAL VIEW",
    "WHERE",
    "GROUP BY",
    "HAVING",
    "WINDOW",
    "ORDER BY",
    "CLUSTER BY",
    "DISTRIBUTE BY",
    "SORT BY",
    "LIMIT",
];

impl Parser<'_> {
    /// Parses `[WITH ...] [FROM ...] INSERT ...`, or else a query.
    pub(super) fn parse_insert_or_query(&mut self) -> Result<Statement> {
        let Some(keyword) = self.find_top_level(&INSERT) else {
            if self.at("INSERT") {
                return Ok(Statement::DataFusion);
            }
            return self.parse_remaining_query().map(Statement::Query);
        };
        let from_start = self
            .find_top_level(&["FROM"])
            .map_or(keyword, |index| index.min(keyword));
        let with = self.advance_to(from_start);
        let from = self.advance_to(keyword);
        let mut inserts = vec![self.parse_insert(&with, &from)?];
        while !from.is_empty() && self.at_any(&INSERT) {
            inserts.push(self.parse_insert(&with, &from)?);
        }
        Ok(match inserts.len() {
            1 => inserts.remove(0),
            _ => Statement::MultiInsert(inserts),
        })
    }

    /// Parses one `INSERT` clause. `with` and `from` are the tokens that precede the first one.
    fn parse_insert(&mut self, with: &Range<usize>, from: &Range<usize>) -> Result<Statement> {
        let overwrite = self.at("INSERT OVERWRITE");
        self.eat_any(&INSERT);
        let is_local = self.at("LOCAL DIRECTORY");
        if overwrite && self.eat_any(&["DIRECTORY", "LOCAL DIRECTORY"]) {
            return Ok(Statement::InsertDirectory(Box::new(InsertDirectory {
                is_local,
                path: self.parse_string()?,
                format: self.parse_directory_format()?,
                query: self.parse_insert_query(with, from)?,
            })));
        }
        self.eat("TABLE");
        let table = self.parse_table_name()?;
        let (static_values, dynamic_keys) = self.parse_partition_clause()?;
        let if_not_exists = overwrite && self.eat("IF NOT EXISTS");
        let lists_columns =
            self.at("(") && !self.at_any(&["( SELECT", "( WITH", "( VALUES", "( ("]);
        let columns = lists_columns
            .then(|| self.parse_parenthesized(Self::parse_name))
            .transpose()?;
        Ok(Statement::Insert(Insert {
            table,
            overwrite,
            static_values,
            dynamic_keys,
            if_not_exists,
            columns: columns.unwrap_or_default(),
            query: self.parse_insert_query(with, from)?,
        }))
    }

    fn parse_insert_query(
        &mut self,
        with: &Range<usize>,
        from: &Range<usize>,
    ) -> Result<Box<Query>> {
        let end = self.find_top_level(&INSERT).unwrap_or(self.tokens.len());
        let select_end = self
            .find_top_level(&AFTER_FROM)
            .filter(|_| !from.is_empty());
        let select = self.advance_to(select_end.map_or(end, |index| index.min(end)));
        let tail = self.advance_to(end);
        self.parse_query_in(&[with.clone(), select, from.clone(), tail])
    }

    pub(super) fn parse_load(&mut self) -> Result<Command> {
        self.expect("DATA")?;
        let local = self.eat("LOCAL");
        self.expect("INPATH")?;
        let path = self.parse_string()?;
        let overwrite = self.eat("OVERWRITE");
        self.expect("INTO TABLE")?;
        Ok(Command::Load {
            name: self.parse_table_name()?,
            partition: self.parse_partition_spec()?,
            path,
            local,
            overwrite,
        })
    }

    pub(super) fn parse_truncate(&mut self) -> Result<Command> {
        self.eat("TABLE");
        Ok(Command::Truncate {
            name: self.parse_table_name()?,
            partition: self.parse_partition_clause()?.0,
        })
    }

    pub(super) fn parse_repair(&mut self) -> Result<Command> {
        if self.at("TABLE") {
            return Err(self.create_unsupported_error("MSCK without REPAIR"));
        }
        self.expect("REPAIR TABLE")?;
        let name = self.parse_table_name()?;
        let modes = [
            ("ADD PARTITIONS", SyncMode::Add),
            ("DROP PARTITIONS", SyncMode::Drop),
            ("SYNC PARTITIONS", SyncMode::Full),
        ];
        let mode = modes.into_iter().find(|(phrase, _)| self.eat(phrase));
        let mode = mode.map_or(SyncMode::Add, |(_, mode)| mode);
        Ok(Command::Repair { name, mode })
    }

    pub(super) fn parse_analyze(&mut self) -> Result<Analyze> {
        self.eat("TABLE");
        let mut analyze = Analyze {
            table: self.parse_table_name()?,
            partition_spec: self.parse_partition_clause()?.0,
            ..Analyze::default()
        };
        if self.eat("COMPUTE STATISTICS") {
            analyze.columns = if !self.eat_any(&["FOR COLUMNS", "FOR ALL COLUMNS"]) {
                analyze.no_scan = self.eat("NOSCAN");
                Some(Vec::new())
            } else {
                self.at_name()
                    .then(|| self.parse_comma_separated(Self::parse_name))
                    .transpose()?
            };
            return Ok(analyze);
        }
        for (name, value) in self.parse_with_properties()? {
            match name.as_str() {
                "partitions" => {
                    let partitions = value
                        .require_array(&name)?
                        .iter()
                        .map(|values| values.require_partition_values(&name));
                    analyze.partitions = Some(partitions.collect::<Result<_>>()?);
                }
                "columns" => analyze.columns = Some(value.require_column_names(&name)?),
                _ => return Err(self.create_unsupported_error(&format!("ANALYZE property {name}"))),
            }
        }
        Ok(analyze)
    }

    /// What follows `ALTER TABLE name EXECUTE`.
    pub(super) fn parse_table_execute(&mut self, table: TableName) -> Result<Statement> {
        if self.eat("FAST - FORWARD") {
            return self.parse_fast_forward(table).map(Statement::Call);
        }
        let procedure = self.parse_name()?;
        let arguments = self.at("(").then(|| self.parse_arguments()).transpose()?;
        Ok(Statement::Call(Call {
            arguments: arguments.unwrap_or_default(),
            condition: self.parse_where_clause()?,
            ..create_table_call(table, procedure)
        }))
    }

    pub(super) fn parse_vacuum(&mut self) -> Result<Statement> {
        let table = self.parse_table_name()?;
        Ok(Statement::Call(create_table_call(table, "vacuum".into())))
    }

    pub(super) fn parse_athena_optimize(&mut self) -> Result<Statement> {
        let table = self.parse_table_name()?;
        self.expect("REWRITE DATA USING BIN_PACK")?;
        Ok(Statement::Call(Call {
            condition: self.parse_where_clause()?,
            ..create_table_call(table, "optimize".into())
        }))
    }
}

pub(super) fn create_concatenate_call(table: TableName, partition: PartitionSpec) -> Statement {
    Statement::Call(Call {
        partition,
        ..create_table_call(table, "optimize".into())
    })
}

pub(super) fn create_table_call(table: TableName, procedure: String) -> Call {
    Call {
        catalog: table.catalog.clone(),
        procedure,
        table: Some(table),
        ..Call::default()
    }
}
