//! The names of schemas, tables and partitions in a statement.

use std::fmt;

/// `[catalog.]schema`. The schema is in lower case, and so is a catalog that was not quoted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SchemaName {
    /// The catalog, if named.
    pub catalog: Option<String>,
    /// The schema.
    pub schema: String,
}

/// `[[catalog.]schema.]table`, in lower case except for a quoted catalog.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct TableName {
    /// The catalog, if named.
    pub catalog: Option<String>,
    /// The schema, if named.
    pub schema: Option<String>,
    /// The table or view.
    pub table: String,
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for part in [&self.catalog, &self.schema].into_iter().flatten() {
            write!(f, "{part}.")?;
        }
        f.write_str(&self.table)
    }
}

/// Hive's `PARTITION (key = value, ...)` in the order written. Values are unescaped text, and NULL
/// is `__HIVE_DEFAULT_PARTITION__`.
pub type PartitionSpec = Vec<(String, String)>;
