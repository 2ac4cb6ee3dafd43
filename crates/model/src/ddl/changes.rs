//! The changes that `ALTER TABLE` makes.

use std::cmp::Ordering;

use super::{ColumnDefinition, FileFormat, PartitionSpec, Property, TableName};
use crate::{HiveType, Parameters};

/// What an `ALTER TABLE` or `COMMENT ON` does.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "the fields are the statement's own clauses")]
pub enum TableChange {
    /// `RENAME TO`.
    Rename(TableName),
    /// `COMMENT ON {TABLE | VIEW}`. NULL removes the comment.
    Comment(Option<String>),
    /// Trino's `SET PROPERTIES`. `DEFAULT` is [`Literal::Null`](super::Literal::Null).
    SetProperties(Vec<Property>),
    /// `SET TBLPROPERTIES`.
    SetParameters(Parameters),
    /// `UNSET TBLPROPERTIES`.
    UnsetParameters { keys: Vec<String>, if_exists: bool },
    /// `ADD PARTITION`, each with its location if it has one.
    AddPartitions {
        partitions: Vec<(PartitionSpec, Option<String>)>,
        if_not_exists: bool,
    },
    /// `DROP PARTITION`. A partition is dropped if it meets every condition of one list.
    DropPartitions {
        partitions: Vec<Vec<KeyCondition>>,
        if_exists: bool,
    },
    /// `PARTITION (...) RENAME TO PARTITION (...)`.
    RenamePartition {
        from: PartitionSpec,
        to: PartitionSpec,
    },
    /// A change to the storage of one partition or, with an empty spec, of the table.
    Storage {
        partition: PartitionSpec,
        change: StorageChange,
    },
    /// A change to columns. Hive's `CASCADE` applies it to existing partitions.
    Columns { change: ColumnChange, cascade: bool },
    /// `ALTER COLUMN ... DROP NOT NULL`.
    DropNotNull(String),
}

/// A change to where or how files are stored.
#[derive(Clone, Debug, PartialEq)]
pub enum StorageChange {
    /// `SET LOCATION`.
    Location(String),
    /// `SET FILEFORMAT`.
    FileFormat(FileFormat),
    /// `SET SERDE class [WITH SERDEPROPERTIES]`, or without a class `SET SERDEPROPERTIES`.
    Serde(Option<String>, Parameters),
    /// `UNSET SERDEPROPERTIES`.
    UnsetSerdeParameters(Vec<String>),
}

/// A change to a table's columns. A name with dots is the path of a nested field.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "the fields are the statement's own clauses")]
pub enum ColumnChange {
    /// `ADD COLUMN` and `ADD COLUMNS`.
    Add {
        columns: Vec<ColumnDefinition>,
        if_not_exists: bool,
    },
    /// `DROP COLUMN`.
    Drop { name: String, if_exists: bool },
    /// `RENAME COLUMN`, `CHANGE COLUMN`, `ALTER COLUMN ... SET DATA TYPE` and
    /// `COMMENT ON COLUMN`. A field that is `None` is unchanged.
    Alter {
        name: String,
        if_exists: bool,
        new_name: Option<String>,
        new_type: Option<HiveType>,
        comment: Option<Option<String>>,
        position: Option<ColumnPosition>,
    },
    /// `REPLACE COLUMNS`.
    Replace(Vec<ColumnDefinition>),
}

/// Where `CHANGE COLUMN` puts a column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ColumnPosition {
    /// `FIRST`.
    First,
    /// `AFTER column`.
    After(String),
}

/// A comparison in `DROP PARTITION`, such as `ds < '2020-01-01'`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyCondition {
    /// The partition key.
    pub key: String,
    /// How a partition's value may compare with `value`: `<=` is `Less` and `Equal`.
    pub accepts: &'static [Ordering],
    /// The value, as in a [`PartitionSpec`].
    pub value: String,
}

/// Which differences between directories and registered partitions are repaired.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SyncMode {
    /// Register directories that have no partition.
    Add,
    /// Unregister partitions that have no directory.
    Drop,
    /// Both.
    Full,
}
