//! Hive tables for DataFusion, without a JVM.
//!
//! [`HiveCatalog`] is a `CatalogProvider`. Once it is registered, plain `ctx.sql` can query its
//! tables, insert into them and read `$partitions` and `$properties`. DataFusion has no hook for
//! new statements, so everything else (DDL, `CALL`, `DELETE`, HiveQL, hidden columns, migration to
//! Iceberg) goes through [`HiveSessionExt::hive_sql`], which also takes DataFusion's own SQL.
//!
//! ```
//! use std::sync::Arc;
//!
//! use datafusion::prelude::SessionContext;
//! use datafusion_hive::{HiveCatalog, HiveSessionExt};
//!
//! # #[tokio::main]
//! # async fn main() -> datafusion::error::Result<()> {
//! # let directory = tempfile::tempdir()?;
//! # let warehouse = directory.path().to_string_lossy();
//! let catalog = HiveCatalog::builder(warehouse).build().await?;
//! let ctx = SessionContext::new();
//! ctx.register_catalog("hive", Arc::new(catalog));
//!
//! ctx.hive_sql("CREATE TABLE hive.default.visits (page varchar, day date)
//!               WITH (partitioned_by = ARRAY['day'])").await?;
//! ctx.sql("INSERT INTO hive.default.visits VALUES ('/', DATE '2024-03-01')").await?.collect().await?;
//! assert_eq!(ctx.sql("SELECT * FROM hive.default.visits").await?.count().await?, 1);
//! # Ok(())
//! # }
//! ```
//!
//! Failures are `DataFusionError`s. [`hive_error`] returns the underlying [`Error`], whose
//! [`ErrorKind`] distinguishes a missing table, a commit conflict and an unavailable service.
//! Warnings, such as for rows stored outside a projection's range, are logged through `log`.
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `iceberg` (default) | Iceberg tables and migration |
//! | `thrift`, `glue` | The Hive Metastore and AWS Glue |
//! | `s3`, `gcs`, `azure`, `hdfs` | Those stores |
//! | `hbase` | Tables in HBase |
//! | `ballista` | `on_cluster` and `HiveCodec`, to run queries on Ballista |
//! | `sqllogictest` | `run_sqllogictest` |

#![recursion_limit = "256"]

mod aggregate;
mod catalog;
#[cfg(feature = "ballista")]
mod cluster;
mod command;
mod coop;
mod counting_sort;
mod error;
mod join;
mod key_table;
mod memory_shares;
mod optimizer;
mod options;
mod procedure;
mod scan;
mod script;
mod session;
#[cfg(feature = "sqllogictest")]
mod slt;
mod spill;
mod system;
mod table;
mod view;
mod warnings;
mod write;

pub use catalog::{HiveCatalog, HiveCatalogBuilder};
#[cfg(feature = "ballista")]
pub use cluster::{HiveCodec, on_cluster};
pub use datafusion_hive_functions::{TrinoType, json_encoder_factory, to_json};
#[cfg(feature = "hbase")]
pub use datafusion_hive_hbase::HBaseConfig;
pub use datafusion_hive_metastore::{
    Authentication, EmbeddedConfig, GlueConfig, MetastoreConfig, RestConfig, Secret, ThriftConfig,
};
pub use datafusion_hive_model::{Error, ErrorKind, StorageFormat};
pub use datafusion_hive_sql::{
    Dialect, Script, split as split_statements, split_first as first_statement,
};
pub use datafusion_hive_warehouse::{Progress, TableType};
pub use error::{format_error, hive_error};
pub use options::HiveOptions;
pub use session::{
    ClientSession, HiveSessionBuilderExt, HiveSessionExt, SessionChange, StatementOptions,
    StatementResult, enable_file_tables,
};
#[cfg(feature = "sqllogictest")]
pub use slt::run_sqllogictest;
pub use warnings::Warnings;

/// The trait and the types that [`HiveCatalogBuilder::custom_metastore`] needs.
pub mod metastore {
    pub use datafusion_hive_metastore::{ColumnStatistics, LocationUse, Metastore};
    pub use datafusion_hive_model::{
        Buckets, Column, Database, Domain, Parameters, Partition, SortColumn, StorageDescriptor,
        Table, TableKind, TupleDomain, Value,
    };
}
