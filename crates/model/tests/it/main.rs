//! Tests of the crate through its public API.
#![cfg(test)]

mod buckets;
mod date_pattern;
mod domain;
mod errors;
mod partitions;
mod projection;
mod projection_pruning;
mod types;

use datafusion_hive_model::{Column, Table};

fn create_columns(declared: &[(&str, &str)]) -> Vec<Column> {
    let column = |(name, type_name): &(&str, &str)| Column {
        name: name.to_string(),
        type_name: type_name.to_string(),
        comment: None,
    };
    declared.iter().map(column).collect()
}

fn create_table(keys: &[(&str, &str)], parameters: &[(&str, &str)]) -> Table {
    let mut table = Table {
        schema: "s".into(),
        name: "t".into(),
        partition_keys: create_columns(keys),
        ..Table::default()
    };
    table.storage.location = "s3://lake/t".into();
    table.storage.columns = create_columns(&[("a", "int"), ("at", "array<timestamp>")]);
    for (key, value) in parameters {
        table.parameters.insert(key.to_string(), value.to_string());
    }
    table
}
