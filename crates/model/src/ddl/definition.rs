//! A `CREATE TABLE` as it was written, in Trino's or Hive's clauses.

use crate::{
    Buckets, Column, Error, HiveType, Parameters, Result, StorageDescriptor, StorageFormat,
};

use super::{Literal, Property, TableName};

/// The clauses of a `CREATE TABLE`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TableDefinition {
    /// The table.
    pub name: TableName,
    /// Whether an existing table makes the statement do nothing.
    pub if_not_exists: bool,
    /// `OR REPLACE`, which Iceberg tables and DataFusion's own catalogs take.
    pub or_replace: bool,
    /// The column list.
    pub elements: Vec<TableElement>,
    /// New names for the columns of the query in `CREATE TABLE t (a, b) AS`.
    pub column_aliases: Vec<String>,
    /// The description.
    pub comment: Option<String>,
    /// Trino's `WITH (...)`.
    pub properties: Vec<Property>,
    /// HiveQL's clauses, if the statement has any.
    pub hive: Option<HiveClauses>,
}

/// One entry of a column list.
#[derive(Clone, Debug, PartialEq)]
pub enum TableElement {
    /// A column.
    Column(ColumnDefinition),
    /// The columns of another table.
    Like {
        /// The other table.
        source: TableName,
        /// Whether its partitioning, format and parameters are copied too, as they always do in
        /// Hive.
        including_properties: bool,
    },
}

/// `name type [DEFAULT constant] [NOT NULL] [COMMENT text] [WITH (...)]`.
#[derive(Clone, Debug, PartialEq)]
pub struct ColumnDefinition {
    /// The name, in lower case.
    pub name: String,
    /// The type.
    pub hive_type: HiveType,
    /// The description.
    pub comment: Option<String>,
    /// Trino's column properties.
    pub properties: Vec<Property>,
    /// `NOT NULL`.
    pub is_required: bool,
    /// `DEFAULT`.
    pub default: Option<Literal>,
}

impl ColumnDefinition {
    /// A column with no comment or properties.
    pub fn new(name: String, hive_type: HiveType) -> Self {
        Self {
            name,
            hive_type,
            comment: None,
            properties: Vec::new(),
            is_required: false,
            default: None,
        }
    }

    /// Rejects the clauses that only the column of an Iceberg table can have.
    pub fn ensure_no_constraints(&self) -> Result<()> {
        let clause = match (self.is_required, &self.default) {
            (true, _) => "NOT NULL",
            (_, Some(_)) => "DEFAULT",
            _ => return Ok(()),
        };
        Err(Error::unsupported(format!(
            "column {}: {clause} is not supported outside Iceberg tables",
            self.name
        )))
    }

    /// The column as a metastore holds it.
    pub fn to_column(&self) -> Column {
        Column {
            name: self.name.clone(),
            type_name: self.hive_type.to_string(),
            comment: self.comment.clone(),
        }
    }
}

/// The clauses that only HiveQL has.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HiveClauses {
    /// `EXTERNAL`.
    pub external: bool,
    /// `PARTITIONED BY (name type, ...)`.
    pub partition_columns: Vec<ColumnDefinition>,
    /// `PARTITIONED BY (name, ...)`, of columns that the list or the query gives. An Iceberg
    /// transform is kept as text, such as `day(ts)` or `bucket(16, id)`.
    pub partition_names: Vec<String>,
    /// `CLUSTERED BY ... INTO n BUCKETS`.
    pub buckets: Option<Buckets>,
    /// The class of `ROW FORMAT SERDE`.
    pub serde: Option<String>,
    /// `SERDEPROPERTIES`, and the settings of `ROW FORMAT DELIMITED` under Hive's keys.
    pub serde_parameters: Parameters,
    /// `STORED AS`.
    pub stored_as: Option<FileFormat>,
    /// The handler of `STORED BY`: a class, or a word such as `ICEBERG`.
    pub stored_by: Option<String>,
    /// `LOCATION`.
    pub location: Option<String>,
    /// `TBLPROPERTIES`.
    pub parameters: Parameters,
}

/// What follows `STORED AS` or `SET FILEFORMAT`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileFormat {
    /// A word such as `ORC`.
    Named(StorageFormat),
    /// `INPUTFORMAT class OUTPUTFORMAT class [SERDE class]`.
    Classes {
        /// The class that frames records.
        input: String,
        /// The class that Hive writes with.
        output: String,
        /// The class that encodes a row.
        serde: Option<String>,
    },
}

impl FileFormat {
    /// Sets the classes in `storage`. Its SerDe stays if this names none.
    pub fn apply(&self, storage: &mut StorageDescriptor) {
        match self {
            Self::Named(format) => format.apply(storage),
            Self::Classes {
                input,
                output,
                serde,
            } => {
                storage.input_format.clone_from(input);
                storage.output_format.clone_from(output);
                if let Some(serde) = serde {
                    storage.serde.clone_from(serde);
                }
            }
        }
    }
}

impl TableDefinition {
    /// Whether the table is stored by HBase's storage handler.
    pub fn is_hbase(&self) -> bool {
        self.hive.as_ref().is_some_and(super::create::is_hbase)
    }

    /// The tables named after `LIKE`, in order.
    pub fn list_like_sources(&self) -> impl Iterator<Item = &TableName> {
        self.elements.iter().filter_map(|element| match element {
            TableElement::Like { source, .. } => Some(source),
            TableElement::Column(_) => None,
        })
    }

    /// Whether the statement requests an Iceberg table or a Hive table; `None` if it specifies
    /// neither.
    ///
    /// Trino's syntax is `type = 'ICEBERG'`, Athena's `table_type` and Hive's `STORED BY ICEBERG`.
    /// Clauses that describe existing Hive files request a Hive table.
    pub fn requests_iceberg(&self) -> Option<bool> {
        let is_iceberg = |text: &str| text.to_ascii_lowercase().contains("iceberg");
        for (name, value) in &self.properties {
            if name == "type" || name == "table_type" {
                return Some(value.as_text().is_some_and(is_iceberg));
            }
        }
        let Some(hive) = &self.hive else {
            let external = |(name, _): &Property| name == "external_location";
            return self.properties.iter().any(external).then_some(false);
        };
        let table_type = hive.parameters.iter();
        let table_type = table_type.filter(|(key, _)| key.eq_ignore_ascii_case("table_type"));
        let mut named = table_type.map(|(_, value)| value).chain(&hive.stored_by);
        let describes_files =
            hive.external || hive.serde.is_some() || !hive.serde_parameters.is_empty();
        named
            .next()
            .map(|text| is_iceberg(text))
            .or(describes_files.then_some(false))
    }
}
