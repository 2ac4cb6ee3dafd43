//! Failures and races of Iceberg commits and migrations. SQL behaviour is in `sql-tests/`.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod failures;
#[path = "../../../warehouse/tests/it/faults.rs"]
mod faults;
mod fixture;
mod foreign_metadata;
mod maintenance;
mod model;
mod races;
