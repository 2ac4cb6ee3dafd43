//! `ALTER TABLE`, `ALTER VIEW` and `COMMENT ON`.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use datafusion_hive_model::{Parameters, Result};

use super::Parser;
use super::terms::build_table_name;
use crate::{Command, Statement};
use datafusion_hive_model::ddl::{
    ColumnChange, ColumnPosition, KeyCondition, PartitionSpec, StorageChange, SyncMode, TableChange,
};

const COMPARISONS: [(&str, &[Ordering]); 7] = [
    ("< =", &[Less, Equal]),
    ("> =", &[Greater, Equal]),
    ("< >", &[Less, Greater]),
    ("! =", &[Less, Greater]),
    ("<", &[Less]),
    (">", &[Greater]),
    ("=", &[Equal]),
];

impl Parser<'_> {
    pub(super) fn parse_alter(&mut self) -> Result<Statement> {
        if self.at("VIEW") && self.find_top_level(&["AS"]).is_some() {
            self.position += 1;
            return self.parse_create_view(true);
        }
        if self.eat_any(&["DATABASE", "SCHEMA"]) {
            return self.parse_alter_schema().map(Statement::Command);
        }
        if !self.eat_any(&["TABLE", "VIEW"]) {
            return Err(self.create_unsupported_object_error("ALTER"));
        }
        let if_exists = self.eat("IF EXISTS");
        let name = self.parse_table_name()?;
        if self.eat("EXECUTE") {
            return self.parse_table_execute(name);
        }
        if let Some(call) = self.parse_reference_change(&name)? {
            return Ok(Statement::Call(call));
        }
        if self.eat("RECOVER PARTITIONS") {
            let mode = SyncMode::Add;
            return Ok(Statement::Command(Command::Repair { name, mode }));
        }
        let partition = self.parse_partition_spec()?;
        if self.eat("CONCATENATE") {
            return Ok(super::write::create_concatenate_call(name, partition));
        }
        let change = match self.parse_storage_change()? {
            Some(change) => TableChange::Storage { partition, change },
            None if partition.is_empty() => self.parse_table_change()?,
            None => self.parse_partition_change(partition)?,
        };
        Ok(Statement::Command(Command::AlterTable {
            name,
            if_exists,
            change,
        }))
    }

    fn parse_storage_change(&mut self) -> Result<Option<StorageChange>> {
        Ok(Some(if self.eat("SET LOCATION") {
            StorageChange::Location(self.parse_string()?)
        } else if self.eat("SET FILEFORMAT") {
            StorageChange::FileFormat(self.parse_file_format()?)
        } else if self.eat("SET SERDEPROPERTIES") {
            StorageChange::Serde(None, self.parse_parameters()?)
        } else if self.eat("SET SERDE") {
            let class = self.parse_string()?;
            let parameters = self.parse_after("WITH SERDEPROPERTIES", Self::parse_parameters)?;
            StorageChange::Serde(Some(class), parameters.unwrap_or_else(Parameters::new))
        } else if self.eat("UNSET SERDEPROPERTIES") {
            StorageChange::UnsetSerdeParameters(self.parse_parenthesized(Self::parse_string)?)
        } else {
            return Ok(None);
        }))
    }

    fn parse_partition_change(&mut self, from: PartitionSpec) -> Result<TableChange> {
        if self.at_any(&["ADD", "CHANGE", "REPLACE"]) {
            let error = self.create_unsupported_error("changing the columns of one partition");
            return Err(error.with_help("change the table's columns with CASCADE"));
        }
        if !self.at("RENAME TO PARTITION") {
            return Err(self.create_expected_error("SET or RENAME TO PARTITION"));
        }
        self.eat("RENAME TO");
        let to = self.parse_partition_spec()?;
        Ok(TableChange::RenamePartition { from, to })
    }

    fn parse_table_change(&mut self) -> Result<TableChange> {
        Ok(if self.eat("RENAME TO") {
            TableChange::Rename(self.parse_table_name()?)
        } else if self.eat("SET PROPERTIES") {
            let enclosed = self.eat("(");
            let properties = self.parse_properties()?;
            if enclosed {
                self.expect(")")?;
            }
            TableChange::SetProperties(properties)
        } else if self.eat("SET TBLPROPERTIES") {
            TableChange::SetParameters(self.parse_parameters()?)
        } else if self.eat("UNSET TBLPROPERTIES") {
            TableChange::UnsetParameters {
                if_exists: self.eat("IF EXISTS"),
                keys: self.parse_parenthesized(Self::parse_string)?,
            }
        } else if self.at_any(&["ADD PARTITION", "ADD IF NOT EXISTS PARTITION"]) {
            self.parse_add_partitions()?
        } else if self.at_any(&["DROP PARTITION", "DROP IF EXISTS PARTITION"]) {
            self.parse_drop_partitions()?
        } else if self.find_top_level(&["DROP NOT NULL"]).is_some() {
            self.expect("ALTER")?;
            self.eat("COLUMN");
            let name = self.parse_column_name()?;
            self.expect("DROP NOT NULL")?;
            TableChange::DropNotNull(name)
        } else {
            TableChange::Columns {
                change: self.parse_column_change()?,
                cascade: !self.eat("RESTRICT") && self.eat("CASCADE"),
            }
        })
    }

    fn parse_add_partitions(&mut self) -> Result<TableChange> {
        self.eat("ADD");
        let if_not_exists = self.eat("IF NOT EXISTS");
        let mut partitions = Vec::new();
        while self.at("PARTITION") || (self.at(", PARTITION") && self.eat(",")) {
            partitions.push((
                self.parse_partition_spec()?,
                self.parse_after("LOCATION", Self::parse_string)?,
            ));
        }
        Ok(TableChange::AddPartitions {
            partitions,
            if_not_exists,
        })
    }

    fn parse_drop_partitions(&mut self) -> Result<TableChange> {
        self.eat("DROP");
        let if_exists = self.eat("IF EXISTS");
        let partitions = self.parse_comma_separated(|parser| {
            parser.expect("PARTITION")?;
            parser.parse_parenthesized(Self::parse_key_condition)
        })?;
        self.eat("PURGE");
        Ok(TableChange::DropPartitions {
            partitions,
            if_exists,
        })
    }

    fn parse_key_condition(&mut self) -> Result<KeyCondition> {
        let key = self.parse_name()?;
        let comparison = COMPARISONS.iter().find(|(symbol, _)| self.eat(symbol));
        let (_, accepts) = comparison
            .ok_or_else(|| self.create_expected_error("a comparison operator such as =, < or >"))?;
        Ok(KeyCondition {
            key,
            accepts,
            value: self.parse_partition_value()?,
        })
    }

    fn parse_column_change(&mut self) -> Result<ColumnChange> {
        let column = |parser: &mut Self| parser.parse_column_named(Self::parse_column_name);
        let columns = |parser: &mut Self| match parser.at("(") {
            true => parser.parse_parenthesized(column),
            false => parser.parse_comma_separated(column),
        };
        Ok(if self.eat_any(&["ADD COLUMN", "ADD COLUMNS"]) {
            ColumnChange::Add {
                if_not_exists: self.eat("IF NOT EXISTS"),
                columns: columns(self)?,
            }
        } else if self.eat("REPLACE COLUMNS") {
            ColumnChange::Replace(columns(self)?)
        } else if self.eat("DROP COLUMN") {
            ColumnChange::Drop {
                if_exists: self.eat("IF EXISTS"),
                name: self.parse_column_name()?,
            }
        } else {
            self.parse_alter_column()?
        })
    }

    fn parse_alter_column(&mut self) -> Result<ColumnChange> {
        let (mut new_name, mut new_type, mut comment, mut position) = (None, None, None, None);
        let mut if_exists = false;
        let name;
        if self.eat("RENAME COLUMN") {
            if_exists = self.eat("IF EXISTS");
            name = self.parse_column_name()?;
            self.expect("TO")?;
            new_name = Some(self.parse_name()?);
        } else if self.eat_any(&["ALTER COLUMN", "ALTER"]) {
            name = self.parse_column_name()?;
            if !self.eat_any(&["SET DATA TYPE", "TYPE"]) {
                return Err(self.create_unsupported_error(
                    "ALTER COLUMN other than SET DATA TYPE and DROP NOT NULL",
                ));
            }
            new_type = Some(self.parse_data_type()?);
        } else if self.eat_any(&["CHANGE COLUMN", "CHANGE"]) {
            name = self.parse_column_name()?;
            new_name = Some(self.parse_name()?);
            new_type = Some(self.parse_data_type()?);
            comment = self.parse_after("COMMENT", Self::parse_string)?.map(Some);
            position = match self.eat("FIRST") {
                true => Some(ColumnPosition::First),
                false => self
                    .parse_after("AFTER", Self::parse_name)?
                    .map(ColumnPosition::After),
            };
        } else {
            return Err(
                self.create_expected_error("ADD, DROP, RENAME, CHANGE, SET or another change")
            );
        }
        Ok(ColumnChange::Alter {
            name,
            if_exists,
            new_name,
            new_type,
            comment,
            position,
        })
    }

    pub(super) fn parse_comment_on(&mut self) -> Result<Command> {
        self.expect("ON")?;
        let (name, column) = if self.eat_any(&["TABLE", "VIEW"]) {
            (self.parse_table_name()?, None)
        } else if self.eat("COLUMN") {
            let mut parts = self.parse_dotted_name(4)?;
            let column = parts.pop().filter(|_| !parts.is_empty());
            let column = column.ok_or_else(|| self.create_expected_error("table.column"))?;
            (build_table_name(parts), Some(column.to_lowercase()))
        } else {
            return Err(self.create_unsupported_object_error("COMMENT ON"));
        };
        self.expect("IS")?;
        let comment = (!self.eat("NULL"))
            .then(|| self.parse_string())
            .transpose()?;
        let change = match column {
            None => TableChange::Comment(comment),
            Some(name) => TableChange::Columns {
                change: ColumnChange::Alter {
                    name,
                    if_exists: false,
                    new_name: None,
                    new_type: None,
                    comment: Some(comment),
                    position: None,
                },
                cascade: false,
            },
        };
        Ok(Command::AlterTable {
            name,
            if_exists: false,
            change,
        })
    }
}
