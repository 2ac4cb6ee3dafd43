//! Stored statistics as estimates for DataFusion's join planning.
//!
//! Other engines add files without updating the statistics, so they are never marked exact:
//! DataFusion would answer `count(*)` or `max(x)` from exact statistics.

use datafusion::arrow::datatypes::Schema;
use datafusion::common::Statistics;
use datafusion::common::stats::Precision::{self, Absent, Inexact};
use datafusion_hive_model::Value;
use datafusion_hive_warehouse::{Listing, Warehouse};

use super::HiveFileTable;
use crate::options::HiveOptions;
use crate::scan::to_scalar_value;

pub(super) fn create_file_statistics(schema: &Schema, rows: Option<u64>, bytes: u64) -> Statistics {
    Statistics {
        num_rows: to_inexact(rows),
        total_byte_size: to_inexact(Some(bytes)),
        ..Statistics::new_unknown(schema)
    }
}

pub(super) async fn estimate_statistics(
    hive: &HiveFileTable,
    warehouse: &Warehouse,
    listing: &Listing,
    schema: &Schema,
    options: &HiveOptions,
) -> Statistics {
    if !options.statistics_enabled {
        return Statistics::new_unknown(schema);
    }
    let table = &hive.table;
    let non_empty_partitions = || {
        listing
            .partitions
            .iter()
            .filter(|partition| !partition.files.is_empty())
    };
    let rows = non_empty_partitions().try_fold(0u64, |rows, partition| {
        rows.checked_add(hive.get_stored_row_count(partition)?)
    });
    let mut statistics = create_file_statistics(
        schema,
        rows,
        non_empty_partitions()
            .flat_map(|partition| &partition.files)
            .map(|file| file.meta.size)
            .sum(),
    );
    if rows.is_none() || !table.partition_keys.is_empty() {
        return statistics;
    }
    // A failure to fetch the estimates does not fail the query.
    for column in warehouse
        .metastore
        .get_column_statistics(table, None)
        .await
        .unwrap_or_default()
    {
        let Some(index) = hive
            .fields
            .iter()
            .position(|field| field.name == column.column)
        else {
            continue;
        };
        let bound = |value: Option<Value>| {
            value
                .and_then(|value| to_scalar_value(Some(&value), &hive.fields[index].hive_type).ok())
                .map_or(Absent, Inexact)
        };
        let estimates = &mut statistics.column_statistics[index];
        estimates.null_count = to_inexact(column.null_count.min(rows));
        estimates.distinct_count = to_inexact(column.distinct_count.min(rows));
        estimates.min_value = bound(column.min);
        estimates.max_value = bound(column.max);
    }
    statistics
}

fn to_inexact(count: Option<u64>) -> Precision<usize> {
    count
        .and_then(|count| count.try_into().ok())
        .map_or(Absent, Inexact)
}
