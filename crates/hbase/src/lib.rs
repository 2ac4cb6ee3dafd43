//! Hive's HBase tables, read into Arrow over HBase's native RPC.
//!
//! [`HBaseTable`] applies the rules of Hive's `HBaseSerDe` to the rows that `client` fetches.
//! Nothing here writes to HBase or knows DataFusion.

mod client;
mod config;
mod decode;
mod key_range;
mod mapping;
mod pushdown;
mod table;

pub use client::Split;
pub use config::HBaseConfig;
pub use table::{HBaseTable, is_hbase};
