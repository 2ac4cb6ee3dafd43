//! Statements that need a metastore and storage but no query engine.

use datafusion_hive_model::Parameters;

use datafusion_hive_model::ddl::{
    ColumnDefinition, PartitionSpec, Pattern, SchemaName, SyncMode, TableChange, TableDefinition,
    TableName,
};

/// DDL, `LOAD DATA`, `SHOW` or `DESCRIBE`.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "the fields are the statement's own clauses")]
pub enum Command {
    /// `CREATE {SCHEMA | DATABASE}`.
    CreateSchema {
        name: SchemaName,
        if_not_exists: bool,
        location: Option<String>,
        comment: Option<String>,
        parameters: Parameters,
    },
    /// `ALTER {SCHEMA | DATABASE}`, which adds or replaces `parameters`.
    AlterSchema {
        name: SchemaName,
        location: Option<String>,
        parameters: Parameters,
    },
    /// `DROP {SCHEMA | DATABASE}`.
    DropSchema {
        name: SchemaName,
        if_exists: bool,
        cascade: bool,
    },
    /// `CREATE TABLE` without a query.
    CreateTable(Box<TableDefinition>),
    /// HAWQ's and Greenplum's `CREATE EXTERNAL TABLE ... LOCATION ('pxf://...')`.
    CreatePxfTable {
        name: TableName,
        if_not_exists: bool,
        columns: Vec<ColumnDefinition>,
        source: TableName,
    },
    /// `DROP TABLE`.
    DropTable { name: TableName, if_exists: bool },
    /// `DROP VIEW`.
    DropView { name: TableName, if_exists: bool },
    /// `ALTER {TABLE | VIEW}` and `COMMENT ON`.
    AlterTable {
        name: TableName,
        if_exists: bool,
        change: TableChange,
    },
    /// `TRUNCATE [TABLE]`. An empty spec is the whole table.
    Truncate {
        name: TableName,
        partition: PartitionSpec,
    },
    /// `MSCK REPAIR TABLE` and `ALTER TABLE ... RECOVER PARTITIONS`.
    Repair { name: TableName, mode: SyncMode },
    /// `LOAD DATA [LOCAL] INPATH`.
    Load {
        name: TableName,
        path: String,
        local: bool,
        overwrite: bool,
        partition: PartitionSpec,
    },
    /// `SHOW {SCHEMAS | DATABASES}`.
    ShowSchemas {
        catalog: Option<String>,
        like: Option<Pattern>,
    },
    /// `SHOW {TABLES | VIEWS}`.
    ShowTables {
        schema: Option<SchemaName>,
        like: Option<Pattern>,
        views_only: bool,
    },
    /// `SHOW CREATE SCHEMA` and `DESCRIBE {SCHEMA | DATABASE}`.
    ShowCreateSchema(SchemaName),
    /// `SHOW CREATE {TABLE | VIEW}`.
    ShowCreateTable(TableName),
    /// `SHOW COLUMNS`, `DESCRIBE table` and `DESCRIBE table column`.
    ShowColumns {
        name: TableName,
        like: Option<Pattern>,
    },
    /// `DESCRIBE {FORMATTED | EXTENDED}`. An empty spec is the table itself.
    DescribeFormatted {
        name: TableName,
        partition: PartitionSpec,
    },
    /// `SHOW PARTITIONS`.
    ShowPartitions {
        name: TableName,
        partition: PartitionSpec,
    },
    /// `SHOW TBLPROPERTIES`.
    ShowProperties {
        name: TableName,
        key: Option<String>,
    },
}

impl Command {
    /// The keywords that identify the statement.
    pub fn get_keywords(&self) -> &'static str {
        match self {
            Self::CreateSchema { .. } => "CREATE SCHEMA",
            Self::AlterSchema { .. } => "ALTER SCHEMA",
            Self::DropSchema { .. } => "DROP SCHEMA",
            Self::CreateTable(_) | Self::CreatePxfTable { .. } => "CREATE TABLE",
            Self::DropTable { .. } => "DROP TABLE",
            Self::DropView { .. } => "DROP VIEW",
            Self::AlterTable { .. } => "ALTER TABLE",
            Self::Truncate { .. } => "TRUNCATE",
            Self::Repair { .. } => "MSCK REPAIR TABLE",
            Self::Load { .. } => "LOAD DATA",
            Self::ShowColumns { .. } | Self::DescribeFormatted { .. } => "DESCRIBE",
            Self::ShowSchemas { .. }
            | Self::ShowTables { .. }
            | Self::ShowCreateSchema(_)
            | Self::ShowCreateTable(_)
            | Self::ShowPartitions { .. }
            | Self::ShowProperties { .. } => "SHOW",
        }
    }

    /// The table or view that the command targets.
    pub fn get_table_name(&self) -> Option<&TableName> {
        match self {
            Self::CreateTable(definition) => Some(&definition.name),
            Self::CreatePxfTable { name, .. }
            | Self::DropTable { name, .. }
            | Self::DropView { name, .. }
            | Self::AlterTable { name, .. }
            | Self::Truncate { name, .. }
            | Self::Repair { name, .. }
            | Self::Load { name, .. }
            | Self::ShowCreateTable(name)
            | Self::ShowColumns { name, .. }
            | Self::DescribeFormatted { name, .. }
            | Self::ShowPartitions { name, .. }
            | Self::ShowProperties { name, .. } => Some(name),
            Self::CreateSchema { .. }
            | Self::AlterSchema { .. }
            | Self::DropSchema { .. }
            | Self::ShowSchemas { .. }
            | Self::ShowTables { .. }
            | Self::ShowCreateSchema(_) => None,
        }
    }

    /// The catalog that the command names, if it names one.
    pub fn get_catalog_name(&self) -> Option<&str> {
        match self {
            Self::CreateSchema { name, .. }
            | Self::AlterSchema { name, .. }
            | Self::DropSchema { name, .. }
            | Self::ShowCreateSchema(name) => name.catalog.as_deref(),
            Self::ShowSchemas { catalog, .. } => catalog.as_deref(),
            Self::ShowTables { schema, .. } => schema.as_ref()?.catalog.as_deref(),
            _ => self.get_table_name()?.catalog.as_deref(),
        }
    }

    /// Whether the command only shows something, so that a read-only catalog may run it.
    pub fn is_read_only(&self) -> bool {
        matches!(
            self,
            Self::ShowSchemas { .. }
                | Self::ShowTables { .. }
                | Self::ShowCreateSchema(_)
                | Self::ShowCreateTable(_)
                | Self::ShowColumns { .. }
                | Self::DescribeFormatted { .. }
                | Self::ShowPartitions { .. }
                | Self::ShowProperties { .. }
        )
    }
}
