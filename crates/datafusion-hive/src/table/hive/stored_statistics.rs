//! Reads the statistics that the metastore has for a Hive table.

use datafusion::catalog::Session;
use datafusion::error::Result;
use datafusion_hive_metastore::ColumnStatistics;
use futures::{StreamExt, TryStreamExt, stream};

use super::HiveFileTable;
use crate::error::IntoDataFusion;
use crate::table::{FileTable, StoredStatistics};

/// The maximum number of partitions to sample. Column statistics take one request for each
/// partition.
const MAX_SAMPLED_PARTITIONS: usize = 100;

/// Returns the row count, if every partition has one, and the known column statistics.
pub(super) async fn read_stored_statistics(
    session: &dyn Session,
    hive: &HiveFileTable,
) -> Result<StoredStatistics> {
    let (warehouse, table) = (hive.get_warehouse(session), hive.definition());
    let partitions = warehouse
        .list_partitions(table, &hive.create_listing_options(session, &[])?)
        .await
        .into_datafusion()?
        .partitions;
    let counts: Vec<_> = partitions
        .iter()
        .map(|partition| hive.get_stored_row_count(partition))
        .collect();
    let counted: Vec<_> = partitions
        .iter()
        .zip(&counts)
        .filter_map(|(partition, rows)| Some((partition, (*rows)?)))
        .collect();

    let fetches = counted
        .iter()
        .step_by(counted.len().div_ceil(MAX_SAMPLED_PARTITIONS).max(1))
        .map(|(partition, rows)| {
            let values =
                Some(partition.stored_values.as_slice()).filter(|values| !values.is_empty());
            let columns = warehouse.metastore.get_column_statistics(table, values);
            futures::TryFutureExt::map_ok(columns, |columns| {
                Vec::from_iter(columns.into_iter().map(|column| (column, *rows)))
            })
        });
    let mut parts = stream::iter(fetches.collect::<Vec<_>>())
        .buffered(8)
        .try_concat()
        .await
        .into_datafusion()?;
    for (index, key) in hive.key_fields().iter().enumerate() {
        let distinct: std::collections::HashSet<_> = counted
            .iter()
            .filter(|(partition, _)| partition.values[index].is_some())
            .map(|(partition, _)| &partition.stored_values[index])
            .collect();
        parts.extend(counted.iter().map(|(partition, rows)| {
            let value = &partition.values[index];
            let column = ColumnStatistics {
                column: key.name.clone(),
                null_count: Some(if value.is_none() { *rows } else { 0 }),
                distinct_count: Some(distinct.len() as u64),
                min: value.clone().filter(|_| !key.hive_type.is_text()),
                max: value.clone().filter(|_| !key.hive_type.is_text()),
                average_length: key
                    .hive_type
                    .is_text()
                    .then(|| partition.stored_values[index].len() as f64),
                ..ColumnStatistics::default()
            };
            (column, *rows)
        }));
    }
    Ok(StoredStatistics {
        row_count: counts.into_iter().sum(),
        columns: parts,
    })
}
