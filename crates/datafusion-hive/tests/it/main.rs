//! The library as a host program uses it. `sql_tests` runs the SQL cases in `sql-tests/`.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod aggregates;
mod counting_store;
mod ddl;
#[cfg(feature = "iceberg")]
mod deletion;
mod deletion_guard;
mod distinct_counts;
mod embedding;
mod fixture;
mod joins;
#[cfg(feature = "iceberg")]
mod migration;
mod parquet_scan;
mod pruning;
mod remote_scan;
mod requests;
#[cfg(feature = "iceberg")]
mod row_changes;
mod script;
mod semantics;
mod service;
mod sorts;
mod sql_tests;
mod views;
mod writing;
