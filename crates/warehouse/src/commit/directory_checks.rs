//! Rejects a write to a directory that belongs to another partition or holds unregistered files.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion_hive_metastore::list_key_prefixes;
use datafusion_hive_model::{Error, Result, format_partition_name};

use super::destination::Destination;
use super::log::{format_commit_tag, parse_commit_version};
use super::writer::TableWriter;
use crate::DataFile;
use crate::guard::resolve_keys;

impl TableWriter {
    /// Fails if another registered partition would read the rows written to one of `destinations`.
    pub(super) async fn ensure_directories_are_unshared(
        &self,
        destinations: &[Arc<Destination>],
    ) -> Result<()> {
        let (metastore, table) = (&self.warehouse.metastore, &self.table);
        let directories: Vec<_> = destinations
            .iter()
            .map(|d| d.location.to_string())
            .collect();
        let uses = (metastore.find_overlapping_partitions(table, &directories)).await?;
        if uses.is_empty() {
            return Ok(());
        }
        let locations = uses.iter().map(|found| found.location.clone()).collect();
        let mut partitions_by_key: HashMap<_, Vec<_>> = HashMap::new();
        for (key, found) in resolve_keys(locations).await?.into_iter().zip(uses) {
            (partitions_by_key.entry(key).or_default()).extend(found.partition);
        }
        for (destination, key) in destinations.iter().zip(resolve_keys(directories).await?) {
            let owners = list_key_prefixes(&key).filter_map(|prefix| partitions_by_key.get(prefix));
            if let Some(owner) = owners
                .flatten()
                .find(|values| **values != destination.stored_values)
            {
                return Err(Error::invalid(format!(
                    "cannot write to partition {} of {}: the directory {} belongs to partition {}",
                    destination.name,
                    table.get_full_name(),
                    destination.location,
                    format_partition_name(&table.partition_keys, owner)
                ))
                .with_help("give one of them another directory with ADD PARTITION ... LOCATION or SET LOCATION"));
            }
        }
        Ok(())
    }

    /// Fails if registering one of the new `destinations` would make existing files visible.
    /// `moved_files` are loaded by the statement itself, whose commit tag is `tag`.
    pub(super) async fn ensure_directories_are_empty(
        &self,
        destinations: &[&Destination],
        moved_files: &[DataFile],
        tag: &str,
    ) -> Result<()> {
        let directories: Vec<_> = destinations.iter().map(|d| d.location.clone()).collect();
        let listings = self.list_files_in(&directories).await?;
        if listings.iter().all(Vec::is_empty) {
            return Ok(());
        }
        let state = self.log.read_state().await?;
        // After the lease has expired, the files may be a later commit's. This attempt can no
        // longer commit, and the retry repeats the check.
        if parse_commit_version(tag).is_some_and(|version| version < state.get_latest_version()) {
            return Ok(());
        }
        // Readers hide the files that a stalled writer published after its abort.
        let aborted_tags: Vec<_> = state
            .list_aborted()
            .map(|(number, id)| format_commit_tag(id, number))
            .collect();
        let moved_files: HashSet<_> = moved_files.iter().map(|file| &file.location).collect();
        let would_appear = |file: &&DataFile| {
            !moved_files.contains(&file.location)
                && !(aborted_tags.iter()).any(|tag| file.location.name().contains(tag))
        };
        for (destination, files) in destinations.iter().zip(&listings) {
            if let Some(file) = files.iter().find(would_appear) {
                return Err(Error::already_exists(format!(
                    "cannot add partition {} to {}: the partition directory already holds {}",
                    destination.name,
                    self.table.get_full_name(),
                    file.location
                ))
                .with_help(
                    "register the existing files with ALTER TABLE ... ADD PARTITION or MSCK REPAIR \
                     TABLE, or replace them with INSERT OVERWRITE",
                ));
            }
        }
        Ok(())
    }
}
