//! What the guard knows about Iceberg tables, whose metadata this crate does not parse.

use std::collections::HashSet;
use std::fmt::Debug;
use std::iter::successors;
use std::path::Path;

use async_trait::async_trait;
use bytes::Bytes;
use datafusion_hive_metastore::DATA_LOCATIONS;
use datafusion_hive_model::{ErrorKind, Parameters, Result, Table};

use super::{DeletionGuard, resolve_keys};
use crate::commit::STATE_DIRECTORY;
use crate::storage::try_join_buffered;
use crate::warehouse::get_table_location;
use crate::{Location, Warehouse};

/// The directory of a migrated table's metadata. It also marks an Iceberg table's data directory
/// outside the table's location.
pub(super) const MIGRATION_DIRECTORY: &str = "_iceberg";
pub(super) const METADATA_DIRECTORY: &str = "metadata";

/// More directories than this are recorded by their ancestors, to keep the parameter short.
const MAX_DIRECTORY_COUNT: usize = 16;
/// The number of local paths that one blocking task resolves.
const FILES_PER_TASK: usize = 1024;

/// Reads Iceberg metadata. Without one, no file in an Iceberg table's locations is ever deleted.
#[async_trait]
pub trait IcebergReader: Debug + Send + Sync {
    /// The properties in the metadata of `table`.
    async fn read_properties(&self, warehouse: &Warehouse, table: &Table) -> Result<Parameters>;

    /// The Hive table that `table` was, if it was migrated and the definition was saved.
    async fn read_original_table(
        &self,
        warehouse: &Warehouse,
        table: &Table,
    ) -> Result<Option<Table>>;

    /// The files that any snapshot of `table` refers to, and its metadata directory.
    async fn list_references(&self, warehouse: &Warehouse, table: &Table) -> Result<Vec<String>>;
}

impl Warehouse {
    /// The canonical keys of what the Iceberg `table` refers to; `None` if its metadata is unreadable.
    pub(super) async fn read_referenced_keys(
        &self,
        table: &Table,
    ) -> Result<Option<HashSet<String>>> {
        let Some(reader) = &self.iceberg_reader else {
            return Ok(None);
        };
        match reader.list_references(self, table).await {
            Ok(references) => Ok(Some(resolve_keys(references).await?.into_iter().collect())),
            Err(error) if error.kind() == ErrorKind::Unavailable => Err(error),
            Err(_) => Ok(None),
        }
    }

    /// Records the directories of `files`, with symbolic links resolved, as
    /// [`record_data_directories`](Self::record_data_directories) does.
    ///
    /// # Errors
    /// If the location of `entry` is invalid.
    pub async fn record_data_files(&self, entry: &mut Table, files: Vec<Location>) -> Result<()> {
        let (local, remote): (Vec<_>, Vec<_>) = files.into_iter().partition(Location::is_local);
        let resolve_parents = async |files: &[Location]| {
            let keys = resolve_keys(files.iter().map(Location::to_string).collect()).await?;
            let parents = keys
                .iter()
                .filter_map(|key| Path::new(key).parent()?.to_str());
            let parents = HashSet::<_>::from_iter(parents).into_iter();
            Ok(Vec::from_iter(parents.flat_map(Location::parse)))
        };
        let batches = Vec::from_iter(local.chunks(FILES_PER_TASK).map(resolve_parents));
        let local = try_join_buffered(batches).await?.into_iter().flatten();
        let directories = local.chain(remote.iter().filter_map(Location::parent));
        (self.record_data_directories(entry, directories.collect())).await
    }

    /// Adds to the metastore `entry` of an Iceberg table those `directories` that lie outside its
    /// location, so that statements on other tables keep its files there.
    ///
    /// # Errors
    /// If the location of `entry` is invalid.
    pub async fn record_data_directories(
        &self,
        entry: &mut Table,
        mut directories: HashSet<Location>,
    ) -> Result<()> {
        if directories.is_empty() {
            return Ok(());
        }
        let recorded = entry
            .get_parameter(DATA_LOCATIONS)
            .unwrap_or_default()
            .lines();
        let mut lines: Vec<_> = recorded.map(str::to_owned).collect();
        let mut known = vec![get_table_location(entry)?];
        known.extend(lines.iter().flat_map(|line| Location::parse(line)));
        directories.retain(|directory| !known.iter().any(|known| known.contains(directory)));
        let get_depth = |directory: &Location| directory.path().parts().count();
        while directories.len() > MAX_DIRECTORY_COUNT
            && let Some(depth @ 1..) = directories.iter().map(get_depth).max()
        {
            let shorten = |directory: Location| {
                let parent = directory.parent();
                (parent.filter(|_| get_depth(&directory) == depth)).unwrap_or(directory)
            };
            directories = directories.into_iter().map(shorten).collect();
        }
        for directory in &directories {
            lines.push(directory.to_string());
            if !self.metastore.has_location_index() {
                // The directory may be read-only, in which case no overwrite can delete from it.
                let marker = directory.join(&format!("{MIGRATION_DIRECTORY}/_referenced"))?;
                if let Err(error) = self.stores.put(&marker, Bytes::new()).await {
                    log::warn!("cannot mark {directory} as used by an Iceberg table: {error}");
                }
            }
        }
        if !directories.is_empty() {
            lines.sort_unstable();
            (entry.parameters).insert(DATA_LOCATIONS.into(), lines.join("\n"));
        }
        Ok(())
    }
}

impl DeletionGuard {
    /// Whether one of `directories`, or an ancestor, holds Iceberg metadata or the commit log of a
    /// table below this one.
    pub(super) async fn has_table_markers(&self, mut directories: Vec<Location>) -> Result<bool> {
        let stores = &self.warehouse.stores;
        if directories.iter().all(Location::is_local) {
            let texts = directories.iter().map(Location::to_string).collect();
            let keys = resolve_keys(texts).await?;
            directories.extend(keys.iter().flat_map(|key| Location::parse(key)));
        }
        let list_markers = |directory: &Location| {
            let is_below_root = self.root.contains(directory) && self.root != *directory;
            [MIGRATION_DIRECTORY, METADATA_DIRECTORY]
                .into_iter()
                .chain(is_below_root.then_some(STATE_DIRECTORY))
        };
        let subdirectories = stores.list_subdirectories(&directories).await?;
        if (directories.iter().zip(subdirectories)).any(|(directory, names)| {
            list_markers(directory).any(|marker| names.iter().any(|name| name == marker))
        }) {
            return Ok(true);
        }
        let ancestors =
            (directories.iter()).flat_map(|at| successors(at.parent(), Location::parent));
        let mut markers = Vec::new();
        for ancestor in ancestors.collect::<HashSet<_>>() {
            markers.extend(list_markers(&ancestor).flat_map(|name| ancestor.join(name)));
        }
        let probes = markers.iter().map(|marker| async move {
            match stores.directory_exists(marker).await {
                // The credentials need not reach above the table's location.
                Err(_) if !self.root.contains(marker) => Ok(false),
                exists => exists,
            }
        });
        Ok(try_join_buffered(probes).await?.contains(&true))
    }
}
