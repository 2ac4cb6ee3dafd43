//! `DESCRIBE FORMATTED table [PARTITION (...)] column`, in the layout of Hive 3: a row for each property.

use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;
use datafusion_hive_metastore::ColumnStatistics;
use datafusion_hive_model::ddl::{PartitionSpec, TableName};
use datafusion_hive_model::{Value, format_partition_value};
use datafusion_hive_warehouse::ddl::require_partition;

use super::plan_rows;
use super::show::create_text_result;
use crate::error::{IntoDataFusion, reject_invalid};
use crate::session::StatementScope;

pub(super) async fn plan_describe_column(
    scope: &StatementScope,
    name: &TableName,
    partition: &PartitionSpec,
    column: &str,
) -> Result<LogicalPlan> {
    let table = scope
        .get_hive_table(name, "DESCRIBE FORMATTED of a column")
        .await?;
    let Some(field) = table.find_field(column) else {
        return reject_invalid(format!("table {name} has no column {column}"));
    };
    let stored = if partition.is_empty() {
        let stored = table.file_table().read_statistics(scope.state()).await?;
        Vec::from_iter(stored.columns.into_iter().map(|(statistics, _)| statistics))
    } else {
        let Some(catalog) = scope.find_catalog(name.catalog.as_deref()).await else {
            return reject_invalid(format!("table {name} is not in a Hive catalog"));
        };
        let warehouse = catalog.get_warehouse(Some(scope.state()));
        let partition = require_partition(&warehouse, table.definition(), partition)
            .await
            .into_datafusion()?;
        let metastore = &warehouse.metastore;
        metastore
            .get_column_statistics(table.definition(), Some(&partition.values))
            .await
            .into_datafusion()?
    };
    let parts = || {
        stored
            .iter()
            .filter(|statistics| statistics.column == field.name)
    };
    let combine = |get: fn(&ColumnStatistics) -> Option<u64>, merge: fn(u64, u64) -> u64| {
        parts()
            .filter_map(get)
            .reduce(merge)
            .map(|count| count.to_string())
    };
    let format_value = |value: &Value| format_partition_value(Some(value), &field.hive_type);
    let definition = table.definition();
    let declared = definition
        .storage
        .columns
        .iter()
        .chain(&definition.partition_keys)
        .find(|declared| declared.name == field.name);
    let rows = [
        ("col_name", Some(field.name.clone())),
        ("data_type", Some(field.hive_type.to_string())),
        (
            "min",
            parts()
                .filter_map(|part| part.min.as_ref())
                .reduce(|least, next| if next < least { next } else { least })
                .map(format_value),
        ),
        (
            "max",
            parts()
                .filter_map(|part| part.max.as_ref())
                .reduce(|most, next| if next > most { next } else { most })
                .map(format_value),
        ),
        (
            "num_nulls",
            combine(|part| part.null_count, u64::saturating_add),
        ),
        (
            "distinct_count",
            combine(|part| part.distinct_count, u64::max),
        ),
        (
            "avg_col_len",
            parts()
                .filter_map(|part| part.average_length)
                .reduce(f64::max)
                .map(|length| length.to_string()),
        ),
        ("max_col_len", combine(|part| part.max_length, u64::max)),
        (
            "num_trues",
            combine(|part| part.true_count, u64::saturating_add),
        ),
        (
            "num_falses",
            combine(|part| part.false_count, u64::saturating_add),
        ),
        (
            "comment",
            declared.and_then(|declared| declared.comment.clone()),
        ),
    ];
    let rows = rows.map(|(property, value)| [property.to_owned(), value.unwrap_or_default()]);
    plan_rows(create_text_result(["column_property", "value"], rows).into_datafusion()?)
}
