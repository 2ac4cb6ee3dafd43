//! Table definitions and changes, as DDL states them, and the metastore entries that they describe.

mod changes;
mod create;
mod definition;
mod literal;
mod names;
mod pattern;
mod properties;
mod validate;

pub use changes::{
    ColumnChange, ColumnPosition, KeyCondition, StorageChange, SyncMode, TableChange,
};
pub use create::{TableSources, build_table, get_column_definitions, get_defining_parameters};
pub use definition::{ColumnDefinition, FileFormat, HiveClauses, TableDefinition, TableElement};
pub use literal::{Literal, Property, quote_trino_string};
pub use names::{PartitionSpec, SchemaName, TableName};
pub use pattern::Pattern;
pub use properties::{set_properties, take_column_properties, take_table_properties};
pub use validate::{check_name, check_table, contains_type};
