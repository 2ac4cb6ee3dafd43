//! Tests of the formats through the public interface.
#![allow(
    clippy::unwrap_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod avro;
mod coercions;
mod defaults;
mod matching;
mod parquet;
mod rows;
mod tables;
