//! Keeps `numFiles`, `numRows` and `totalSize` either accurate or unset.
//!
//! Hive answers `count(*)` from them, so they are cleared before a commit, where a failure still
//! aborts, and set again after it, where a failure costs only an estimate.

use std::collections::HashMap;

use datafusion_hive_model::{Parameters, Result};

use super::writer::TableWriter;

const COUNT_KEYS: [&str; 3] = ["numFiles", "numRows", "totalSize"];

/// Whether a parameter holds statistics, which a write makes stale.
pub(crate) fn is_statistic(key: &str) -> bool {
    COUNT_KEYS.contains(&key)
        || matches!(
            key,
            "rawDataSize" | "numFilesErasureCoded" | "COLUMN_STATS_ACCURATE"
        )
        || key.starts_with("spark.sql.statistics.")
}

/// Whether a parameter changes without the table's definition changing.
pub(super) fn is_volatile(key: &str) -> bool {
    is_statistic(key)
        || key.starts_with("last_modified_")
        || key.starts_with("STATS_GENERATED")
        || key == "transient_lastDdlTime"
}

/// The files, rows and bytes of a partition, each of which may be unknown.
#[derive(Clone, Copy, Debug)]
pub(super) struct BasicStatistics([Option<u64>; 3]);

impl BasicStatistics {
    pub(super) const ZERO: Self = Self([Some(0); 3]);

    pub(super) fn from_file(size: u64, rows: Option<u64>) -> Self {
        Self([Some(1), rows, Some(size)])
    }

    pub(super) fn from_parameters(parameters: &Parameters) -> Self {
        Self(COUNT_KEYS.map(|key| parameters.get(key)?.parse().ok()))
    }

    pub(super) fn merge(self, other: Self) -> Self {
        Self([0, 1, 2].map(|at| self.0[at]?.checked_add(other.0[at]?)))
    }

    pub(super) fn write_to(self, parameters: &mut Parameters) {
        let known =
            (COUNT_KEYS.into_iter().zip(self.0)).filter_map(|(key, count)| Some((key, count?)));
        parameters.extend(known.map(|(key, count)| (key.into(), count.to_string())));
    }
}

impl TableWriter {
    pub(super) async fn clear_counts(
        &self,
        counts: &[(Vec<String>, Option<BasicStatistics>)],
    ) -> Result<()> {
        let cleared = counts.iter().map(|(values, _)| (values, None));
        // Also clear the table-level totals of a partitioned table.
        let table = Vec::new();
        (self.replace_counts(cleared.chain([(&table, None)]).collect())).await
    }

    pub(super) async fn set_counts(
        &self,
        counts: &[(Vec<String>, Option<BasicStatistics>)],
    ) -> Result<()> {
        let known = counts.iter().filter(|(_, counts)| counts.is_some());
        let known = known.map(|(values, counts)| (values, *counts));
        self.replace_counts(known.collect()).await
    }

    async fn replace_counts(
        &self,
        mut counts: HashMap<&Vec<String>, Option<BasicStatistics>>,
    ) -> Result<()> {
        let metastore = &self.warehouse.metastore;
        let replace = |parameters: &mut Parameters, counts: Option<BasicStatistics>| {
            let old = parameters.clone();
            parameters.retain(|key, _| !is_statistic(key));
            counts.inspect(|counts| counts.write_to(parameters));
            *parameters != old
        };
        if let Some(counts) = counts.remove(&Vec::new())
            && let Some(old) = self.get_stored_table().await?
            && !old.is_iceberg()
        {
            let mut new = old.clone();
            if replace(&mut new.parameters, counts) {
                metastore.alter_table(&old, &new).await?;
            }
        }
        if counts.is_empty() {
            return Ok(());
        }
        let values: Vec<_> = counts.keys().map(|values| (*values).clone()).collect();
        let mut partitions = metastore
            .get_partitions_by_values(&self.table, &values)
            .await?;
        partitions.retain_mut(|partition| {
            let counts = counts.get(&partition.values).copied().flatten();
            replace(&mut partition.parameters, counts)
        });
        if partitions.is_empty() {
            return Ok(());
        }
        metastore.alter_partitions(&self.table, &partitions).await
    }
}
