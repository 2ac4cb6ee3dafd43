//! Changes to schemas, Hive tables and partitions, in the metastore and on storage.
//!
//! A function that returns an error has changed nothing, unless the error says otherwise. The caller
//! checks that the warehouse is writable.

mod alter;
mod column_edit;
mod columns;
mod create;
mod drop;
mod load;
mod lookup;
mod partition_spec;
mod partitions;
mod readability;
mod statistics;

use chrono::{DateTime, Utc};
use datafusion_hive_model::ddl::TableName;
use datafusion_hive_model::{Error, Result, StorageFormat};

pub use alter::alter_table;
pub use create::{
    NewTable, create_schema, create_table, ignore_already_exists, prepare_table,
    to_absolute_location,
};
pub use drop::{PXF_SOURCE, drop_schema, drop_table_or_view, truncate_table};
pub use load::{check_signature, find_load_source, load_data};
pub use lookup::{find_entry, require_entry, require_schema, require_table};
pub use partition_spec::{
    conditions_to_constraint, list_matching_partitions, parse_partition_spec, require_partition,
    spec_to_constraint,
};
pub use partitions::{
    DirectoryMode, register_partitions, repair_table, resolve_partition, sync_partitions,
    unregister_partition,
};
pub use statistics::drop_statistics;

/// The warnings of a change, for example about files that were not deleted.
pub type WarningList = Vec<String>;

/// What a statement takes from its session.
#[derive(Clone, Debug)]
pub struct StatementContext {
    /// The name that the warehouse has in the session.
    pub catalog: String,
    /// The schema of names that have none.
    pub schema: String,
    /// The format of a table that names none, if it is not the catalog's default.
    pub default_format: Option<StorageFormat>,
    /// When the statement started.
    pub now: DateTime<Utc>,
}

impl StatementContext {
    /// The schema that `name` is in.
    ///
    /// # Errors
    /// If it is in another catalog.
    pub fn schema_of<'a>(&'a self, name: &'a TableName) -> Result<&'a str> {
        if name
            .catalog
            .as_ref()
            .is_some_and(|catalog| *catalog != self.catalog)
        {
            return Err(Error::unsupported(format!(
                "{name} is outside catalog {}, and this statement is not supported across catalogs",
                self.catalog
            )));
        }
        Ok(name.schema.as_deref().unwrap_or(&self.schema))
    }
}
