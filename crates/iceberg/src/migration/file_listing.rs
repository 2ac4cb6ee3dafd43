//! Lists the files to migrate, and detects concurrent changes to them.

use std::collections::{HashMap, HashSet};

use datafusion_hive_model::{Projection, Result, Table};
use datafusion_hive_warehouse::{
    DataFile, ListingOptions, Location, TablePartition, Warehouse, get_table_location,
};

use super::Options;

/// A Hive table's files at one point in time.
pub(super) struct FileListing {
    /// The partitions to migrate.
    pub(super) partitions: Vec<TablePartition>,
    /// Those outside a projection's range, unless the user has asked to include them.
    pub(super) out_of_range: Vec<TablePartition>,
    /// Whether the files are all those of the partitions that the metastore has.
    is_from_metastore: bool,
}

impl FileListing {
    pub(super) async fn load(
        warehouse: &Warehouse,
        table: &Table,
        options: Options,
    ) -> Result<Self> {
        let is_projected = Projection::from_table(table)?.is_some();
        let mut listing = Self {
            partitions: Vec::new(),
            out_of_range: Vec::new(),
            is_from_metastore: !is_projected && !table.is_transactional(),
        };
        if is_projected {
            for directory in warehouse
                .list_projected_directories(table, options.now)
                .await?
            {
                match directory.in_range || options.include_outside == Some(true) {
                    true => listing.partitions.push(directory.partition),
                    false => listing.out_of_range.push(directory.partition),
                }
            }
        } else {
            listing.partitions = warehouse
                .list_readable_files(table, &ListingOptions::default())
                .await?
                .partitions;
        }
        // Adjacent partitions then share a manifest, which a filter on their keys can prune.
        listing
            .partitions
            .sort_by_cached_key(|partition| partition.name.clone());
        Ok(listing)
    }

    /// A listing of just `partitions`.
    pub(super) fn from_partitions(partitions: Vec<TablePartition>) -> Self {
        Self {
            partitions,
            out_of_range: Vec::new(),
            is_from_metastore: false,
        }
    }

    fn iter_files(&self) -> impl Iterator<Item = (&TablePartition, &DataFile)> {
        let partitions = self.partitions.iter().chain(&self.out_of_range);
        partitions.flat_map(|partition| {
            let deletes = partition
                .acid
                .iter()
                .flat_map(|acid| acid.list_delete_files());
            partition
                .files
                .iter()
                .chain(deletes)
                .map(move |file| (partition, file))
        })
    }

    /// Each file's partition name and location, with what shows a change to it.
    fn iter_versions(&self) -> impl Iterator<Item = ((&str, &Location), impl PartialEq)> {
        self.iter_files().map(|(partition, file)| {
            let key = (partition.name.as_str(), &file.location);
            (key, (&partition.storage, &file.meta))
        })
    }

    /// Lists the table again, and returns the files that were added, removed or changed since this
    /// listing.
    pub(super) async fn list_changed_files(
        &self,
        warehouse: &Warehouse,
        table: &Table,
        options: Options,
    ) -> Result<Vec<String>> {
        let now = Self::load(warehouse, table, options).await?;
        // Two listings usually have one order, and this is faster than hashing every file.
        if self.iter_versions().eq(now.iter_versions()) {
            return Ok(Vec::new());
        }
        let mut before: HashMap<_, _> = self.iter_versions().collect();
        let mut changed = Vec::new();
        for (key @ (_, location), version) in now.iter_versions() {
            if before.remove(&key) != Some(version) {
                changed.push(location.to_string());
            }
        }
        changed.extend(before.keys().map(|(_, location)| location.to_string()));
        Ok(changed)
    }

    /// The files in the table's directory that no registered partition has. Queries do not read
    /// them, but an Iceberg engine's removal of orphan files would delete them.
    pub(super) async fn list_unregistered_files(
        &self,
        warehouse: &Warehouse,
        table: &Table,
    ) -> Result<Vec<DataFile>> {
        if !self.is_from_metastore || table.partition_keys.is_empty() {
            return Ok(Vec::new());
        }
        let known: HashSet<_> = self.iter_files().map(|(_, file)| &file.location).collect();
        let mut files = warehouse.stores.list(&get_table_location(table)?).await?;
        files.retain(|file| !known.contains(&file.location));
        Ok(files)
    }
}
