//! The syntax tree of a statement. Queries and conditions are sqlparser's nodes.

use std::fmt;

use sqlparser::ast::{DataType, Expr, Query, UtilityOption};

use crate::{Call, Command, RowChange};
use datafusion_hive_model::ddl::{
    HiveClauses, PartitionSpec, Pattern, SchemaName, TableDefinition, TableName,
};

/// The language of queries. DDL is accepted in every syntax under both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// DataFusion's SQL: `"x"` is a name and a backslash is an ordinary character.
    #[default]
    DataFusion,
    /// HiveQL: `"x"` is a string and a backslash starts an escape.
    Hive,
    /// The SQL of Trino and Athena: `"x"` is a case-insensitive name.
    Trino,
}

impl Dialect {
    /// The format of a new table that names none, if the dialect and not the catalog decides it.
    pub fn default_storage_format(self) -> Option<datafusion_hive_model::StorageFormat> {
        (self == Self::Hive).then_some(datafusion_hive_model::StorageFormat::TextFile)
    }

    /// Whether `${name}` is a variable even if none is defined.
    pub fn has_variables(self) -> bool {
        self == Self::Hive
    }

    /// Whether a statement can define and call a [`Macro`].
    pub fn has_macros(self) -> bool {
        self == Self::Hive
    }

    /// Whether the catalog `system` and each `information_schema` have Trino's tables.
    pub fn has_system_tables(self) -> bool {
        self == Self::Trino
    }

    /// Whether `DROP TABLE` and `DROP VIEW` imply `IF EXISTS`.
    pub(crate) fn implies_if_exists(self) -> bool {
        self == Self::Hive
    }

    /// Formats a type as `SHOW COLUMNS` does.
    pub fn format_type(self, hive_type: &datafusion_hive_model::HiveType) -> String {
        match self {
            Self::Hive => hive_type.to_string(),
            Self::DataFusion | Self::Trino => crate::format_trino_type(hive_type),
        }
    }

    /// The dialect called `name`, ignoring case.
    pub fn from_name(name: &str) -> Option<Self> {
        [Self::DataFusion, Self::Hive, Self::Trino]
            .into_iter()
            .find(|dialect| dialect.to_string().eq_ignore_ascii_case(name))
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::DataFusion => "datafusion",
            Self::Hive => "hive",
            Self::Trino => "trino",
        })
    }
}

/// One parsed statement.
#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    /// A statement that only DataFusion has, such as `COPY`. Its parser takes [`tokenize`](crate::tokenize)'s result.
    DataFusion,
    /// `SELECT`, `VALUES` or `WITH`.
    Query(Box<Query>),
    /// `EXPLAIN`.
    Explain {
        /// The options, whether they were written as keywords or in parentheses.
        options: Vec<UtilityOption>,
        /// The explained statement.
        statement: Box<Statement>,
    },
    /// `DELETE`, `UPDATE` or `MERGE`.
    RowChange(Box<RowChange>),
    /// `INSERT`.
    Insert(Insert),
    /// `INSERT OVERWRITE [LOCAL] DIRECTORY`.
    InsertDirectory(Box<InsertDirectory>),
    /// `FROM source` with several `INSERT` clauses, each as a statement that has the source.
    MultiInsert(Vec<Statement>),
    /// `CREATE TEMPORARY TABLE`, with the query after `AS` if it has one.
    CreateTemporaryTable(Box<TableDefinition>, Option<Box<Query>>),
    /// `DESCRIBE FORMATTED table [PARTITION (...)] column`. An empty spec is the whole table.
    DescribeColumn(TableName, PartitionSpec, String),
    /// `DESCRIBE FUNCTION [EXTENDED] name`, with the name in lower case.
    DescribeFunction(String),
    /// `SET hivevar:name=value`, or `SET name=value` in HiveQL.
    SetVariable {
        /// The name with its namespace, which is `hivevar:` or `hiveconf:`.
        name: String,
        /// The value as written, with any quotes.
        value: String,
    },
    /// `CREATE TEMPORARY MACRO` or, without a definition, `DROP TEMPORARY MACRO`.
    DefineMacro {
        /// The name, in lower case.
        name: String,
        /// The parameters and the body.
        definition: Option<Box<Macro>>,
    },
    /// `CREATE TABLE ... AS query`.
    CreateTableAs(Box<CreateTableAs>),
    /// `CREATE [OR REPLACE] VIEW` or `ALTER VIEW ... AS`.
    CreateView(CreateView, Box<Query>),
    /// Trino's `PREPARE name FROM text` or, without a text, `DEALLOCATE PREPARE name`.
    Prepare {
        /// The name, in lower case.
        name: String,
        /// The statement, with `?` for each parameter.
        text: Option<String>,
    },
    /// Trino's `EXECUTE`.
    Execute(Execute),
    /// `USE [catalog.]schema`.
    Use(SchemaName),
    /// `SET SESSION name = value`, or `SET name = value` of anything but `datafusion.*`.
    SetSession {
        /// The dotted name, in lower case, such as `hive.compression_codec`.
        name: String,
        /// The value without its quotes.
        value: String,
    },
    /// `RESET [SESSION] name`.
    ResetSession {
        /// The dotted name, in lower case.
        name: String,
    },
    /// `SHOW SESSION [LIKE pattern]`, or Hive's `SET` and `SET name`.
    ShowSession(Option<Pattern>),
    /// `SHOW CATALOGS [LIKE pattern]`.
    ShowCatalogs(Option<Pattern>),
    /// Trino's `ANALYZE` or Hive's `ANALYZE TABLE ... COMPUTE STATISTICS`.
    Analyze(Analyze),
    /// `SHOW STATS FOR table`.
    ShowStats(TableName),
    /// A procedure call.
    Call(Call),
    /// A statement that needs only a metastore and storage.
    Command(Command),
}

impl Statement {
    /// Returns the keywords of a statement that changes something, which Trino calls its update type.
    pub fn get_update_type(&self) -> Option<&'static str> {
        Some(match self {
            Self::RowChange(change) => change.keyword(),
            Self::Insert(_) | Self::InsertDirectory(_) | Self::MultiInsert(_) => "INSERT",
            Self::CreateTemporaryTable(..) | Self::CreateTableAs(_) => "CREATE TABLE",
            Self::CreateView(..) => "CREATE VIEW",
            Self::Prepare { text: Some(_), .. } => "PREPARE",
            Self::Prepare { text: None, .. } => "DEALLOCATE",
            Self::DefineMacro { definition, .. } if definition.is_some() => "CREATE MACRO",
            Self::DefineMacro { .. } => "DROP MACRO",
            Self::Use(_) => "USE",
            Self::SetVariable { .. } | Self::SetSession { .. } => "SET SESSION",
            Self::ResetSession { .. } => "RESET SESSION",
            Self::Analyze(_) => "ANALYZE",
            Self::Call(_) => "CALL",
            Self::Command(command) if !command.is_read_only() => command.get_keywords(),
            Self::Command(_)
            | Self::DataFusion
            | Self::Query(_)
            | Self::Explain { .. }
            | Self::DescribeColumn(..)
            | Self::DescribeFunction(_)
            | Self::Execute(_)
            | Self::ShowSession(_)
            | Self::ShowCatalogs(_)
            | Self::ShowStats(_) => return None,
        })
    }
}

/// `INSERT {INTO | OVERWRITE} [TABLE] name [PARTITION (...)] [(columns)] query`.
#[derive(Clone, Debug, PartialEq)]
pub struct Insert {
    /// The target.
    pub table: TableName,
    /// Whether the rows replace those of the partitions written.
    pub overwrite: bool,
    /// The keys of the `PARTITION` clause that have a value.
    pub static_values: PartitionSpec,
    /// The keys of the `PARTITION` clause that take their values from the query.
    pub dynamic_keys: Vec<String>,
    /// Hive's `IF NOT EXISTS`: do nothing if the static partition is there.
    pub if_not_exists: bool,
    /// The column list, or nothing if there is none.
    pub columns: Vec<String>,
    /// The query or `VALUES` list, with any `WITH` or `FROM` that Hive lets precede the `INSERT`.
    pub query: Box<Query>,
}

/// `INSERT OVERWRITE [LOCAL] DIRECTORY path [ROW FORMAT ...] [STORED AS ...] query`.
#[derive(Clone, Debug, PartialEq)]
pub struct InsertDirectory {
    /// The directory, as a path or URL.
    pub path: String,
    /// Whether `path` must be on this machine.
    pub is_local: bool,
    /// The format of the files.
    pub format: HiveClauses,
    /// The query.
    pub query: Box<Query>,
}

/// `CREATE TABLE ... AS query [WITH [NO] DATA]`.
#[derive(Clone, Debug, PartialEq)]
pub struct CreateTableAs {
    /// Everything before `AS`.
    pub definition: TableDefinition,
    /// The query.
    pub query: Box<Query>,
    /// False after `WITH NO DATA`.
    pub with_data: bool,
    /// False for Athena's `UNLOAD`, which writes the files of a table that no metastore lists.
    pub is_registered: bool,
}

/// `CREATE [OR REPLACE] VIEW [IF NOT EXISTS] name [(columns)] [COMMENT text] AS query`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CreateView {
    /// The view.
    pub name: TableName,
    /// Whether a view of this name is replaced.
    pub or_replace: bool,
    /// Whether anything of this name makes the statement do nothing.
    pub if_not_exists: bool,
    /// Names and comments for the query's columns, or nothing to keep the query's names.
    pub columns: Vec<(String, Option<String>)>,
    /// The description.
    pub comment: Option<String>,
    /// Hive's `TBLPROPERTIES`.
    pub parameters: datafusion_hive_model::Parameters,
    /// The query as written, which is what a metastore stores.
    pub query: String,
}

/// A function that HiveQL defines by an expression.
#[derive(Clone, Debug, PartialEq)]
pub struct Macro {
    /// The name, in lower case, and the type of each parameter.
    pub parameters: Vec<(String, DataType)>,
    /// The result, in terms of the parameters.
    pub body: Expr,
}

/// A request to compute statistics.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Analyze {
    /// The table.
    pub table: TableName,
    /// Trino's `partitions`: the values of each partition to analyze.
    pub partitions: Option<Vec<Vec<String>>>,
    /// Hive's `PARTITION` clause, except the keys without a value.
    pub partition_spec: PartitionSpec,
    /// The columns that get statistics. `None` is all of them; Hive's plain form asks for none.
    pub columns: Option<Vec<String>>,
    /// Hive's `NOSCAN`: count files and bytes only.
    pub no_scan: bool,
}

/// `EXECUTE name [USING arguments]` or `EXECUTE IMMEDIATE 'text' [USING arguments]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Execute {
    /// The name of a prepared statement, or the text of an immediate one.
    pub name_or_text: String,
    /// Whether `name_or_text` is the text.
    pub is_immediate: bool,
    /// The text of each expression of `USING`.
    pub arguments: Vec<String>,
}
