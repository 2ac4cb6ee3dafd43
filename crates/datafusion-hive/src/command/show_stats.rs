//! SHOW STATS, in Trino's layout: a row for each column, then one for the table.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Float64Array, RecordBatch, StringArray};
use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;
use datafusion_hive_metastore::ColumnStatistics;
use datafusion_hive_model::ddl::TableName;
use datafusion_hive_model::{Field, Value, format_partition_value};

use super::plan_rows;
use crate::session::StatementScope;
use crate::table::StoredStatistics;

/// A column's statistics in one partition, with the partition's number of rows.
type PartitionColumnStatistics = (ColumnStatistics, u64);

#[derive(Default)]
struct StatisticsRow {
    name: Option<String>,
    data_size: Option<f64>,
    distinct_count: Option<f64>,
    null_fraction: Option<f64>,
    row_count: Option<f64>,
    low_value: Option<String>,
    high_value: Option<String>,
}

pub(super) async fn plan_show_stats(
    scope: &StatementScope,
    name: &TableName,
) -> Result<LogicalPlan> {
    let table = scope.get_hive_table(name, "SHOW STATS").await?;
    let StoredStatistics {
        row_count: total,
        columns: parts,
    } = table.file_table().read_statistics(scope.state()).await?;
    let mut rows: Vec<_> = table
        .file_table()
        .fields()
        .iter()
        .map(|field| aggregate_statistics(field, &parts, total))
        .collect();
    rows.push(StatisticsRow {
        row_count: total.map(|rows| rows as f64),
        ..StatisticsRow::default()
    });

    let text = |get: fn(&StatisticsRow) -> &Option<String>| {
        Arc::new(rows.iter().map(get).collect::<StringArray>()) as ArrayRef
    };
    let number = |get: fn(&StatisticsRow) -> Option<f64>| {
        Arc::new(rows.iter().map(get).collect::<Float64Array>()) as ArrayRef
    };
    plan_rows(RecordBatch::try_from_iter([
        ("column_name", text(|row| &row.name)),
        ("data_size", number(|row| row.data_size)),
        ("distinct_values_count", number(|row| row.distinct_count)),
        ("nulls_fraction", number(|row| row.null_fraction)),
        ("row_count", number(|row| row.row_count)),
        ("low_value", text(|row| &row.low_value)),
        ("high_value", text(|row| &row.high_value)),
    ])?)
}

/// Aggregates the per-partition statistics of `field`. As in Trino, the distinct count is the
/// maximum over the partitions.
fn aggregate_statistics(
    field: &Field,
    parts: &[PartitionColumnStatistics],
    total: Option<u64>,
) -> StatisticsRow {
    let column_parts = || {
        parts
            .iter()
            .filter(|(column, _)| column.column == field.name)
    };
    let per_row = |amount: fn(&ColumnStatistics, u64) -> Option<f64>| {
        let known = column_parts()
            .filter_map(|(column, rows)| Some((amount(column, *rows)?, *rows as f64)));
        known
            .reduce(|sum, part| (sum.0 + part.0, sum.1 + part.1))
            .map(|(amount, rows)| amount / rows.max(1.0))
    };
    let bytes = per_row(|column, rows| {
        Some(column.average_length? * rows.saturating_sub(column.null_count?) as f64)
    });
    let booleans =
        |column: &ColumnStatistics| Some(column.true_count?.min(1) + column.false_count?.min(1));
    let text = |value: &Value| format_partition_value(Some(value), &field.hive_type);
    StatisticsRow {
        name: Some(field.name.clone()),
        data_size: bytes
            .zip(total)
            .map(|(bytes, rows)| (bytes * rows as f64).round()),
        distinct_count: column_parts()
            .filter_map(|(column, _)| column.distinct_count.or_else(|| booleans(column)))
            .max()
            .map(|count| count as f64),
        null_fraction: per_row(|column, _| Some(column.null_count? as f64)),
        row_count: None,
        low_value: column_parts()
            .filter_map(|(column, _)| column.min.as_ref())
            .reduce(|a, b| if b < a { b } else { a })
            .map(text),
        high_value: column_parts()
            .filter_map(|(column, _)| column.max.as_ref())
            .reduce(|a, b| if b > a { b } else { a })
            .map(text),
    }
}
