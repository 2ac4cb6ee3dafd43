//! One conformance suite for every back end, then what is particular to each.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[macro_use]
mod suite;
mod config;
mod embedded;
#[cfg(feature = "glue")]
mod glue;
#[cfg(feature = "thrift")]
mod hms;
