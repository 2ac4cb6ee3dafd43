//! Removes stored statistics.

use datafusion_hive_model::ddl::PartitionSpec;
use datafusion_hive_model::{Result, Table, TupleDomain};

use super::partition_spec::require_partition;
use crate::Warehouse;
use crate::storage::try_join_buffered;

/// Removes the statistics of the `listed` partitions, or else of the table and all its partitions.
pub async fn drop_statistics(
    warehouse: &Warehouse,
    table: &Table,
    listed: Option<&[PartitionSpec]>,
) -> Result<()> {
    table.ensure_native_table()?;
    let mut partitions = Vec::new();
    if let Some(listed) = listed {
        for spec in listed {
            partitions.push(require_partition(warehouse, table, spec).await?);
        }
    } else {
        let mut cleared = table.clone();
        if clear_counts(&mut cleared.parameters) {
            warehouse.metastore.alter_table(table, &cleared).await?;
        }
        warehouse
            .metastore
            .delete_column_statistics(table, None)
            .await?;
        if !table.partition_keys.is_empty() {
            partitions = warehouse
                .metastore
                .list_partitions(table, &TupleDomain::new())
                .await?;
        }
    }
    let deletions = partitions.iter().map(|partition| {
        warehouse
            .metastore
            .delete_column_statistics(table, Some(&partition.values))
    });
    try_join_buffered(deletions).await?;
    partitions.retain_mut(|partition| clear_counts(&mut partition.parameters));
    if !partitions.is_empty() {
        warehouse
            .metastore
            .alter_partitions(table, &partitions)
            .await?;
    }
    Ok(())
}

/// Removes the counts of files, rows and bytes, and returns whether there were any.
pub(super) fn clear_counts(parameters: &mut datafusion_hive_model::Parameters) -> bool {
    let before = parameters.len();
    parameters.retain(|key, _| !crate::commit::is_statistic(key));
    parameters.len() < before
}
