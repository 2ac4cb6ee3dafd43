//! What the planner needs to know about a Hive or Iceberg table beyond its Arrow schema.

use std::fmt::Debug;
use std::sync::Arc;

use datafusion_common::Result;
use datafusion_expr::TableSource;
use datafusion_hive_model::{HiveType, MetadataColumn, Table};

/// A state in an Iceberg table's history.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TableVersion {
    /// A snapshot id.
    Snapshot(i64),
    /// A branch or tag.
    Reference(String),
    /// Milliseconds since 1970.
    Time(i64),
}

/// Looks inside the sources of Hive and Iceberg tables. Every method returns `None` for other sources.
pub trait TableInspector: Debug + Send + Sync {
    /// Returns the metastore entry of `source`.
    fn get_definition<'a>(&self, source: &'a dyn TableSource) -> Option<&'a Table>;

    /// Returns the declared type of `column`, which tells `char(n)` and `varchar(n)` from `string`.
    fn get_declared_type(&self, source: &dyn TableSource, column: &str) -> Option<HiveType>;

    /// Returns `source` at `version`, with `metadata_columns` as its last columns.
    ///
    /// # Errors
    /// If the table lacks the version or one of the columns.
    fn create_variant(
        &self,
        source: &dyn TableSource,
        version: Option<&TableVersion>,
        metadata_columns: &[MetadataColumn],
    ) -> Result<Option<Arc<dyn TableSource>>>;
}
