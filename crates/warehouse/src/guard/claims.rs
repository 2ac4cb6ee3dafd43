//! The directories and files that other tables and partitions have in a statement's directories.

use std::collections::{BTreeMap, HashMap, HashSet};

use chrono::Utc;
use datafusion_hive_metastore::list_key_prefixes;
use datafusion_hive_model::{
    PartitionSelection, Projection, Result, Table, TupleDomain, format_partition_name,
};

use super::{DeletionGuard, DeletionMode, Protection, ResolvedPaths, resolve_keys};
use crate::Location;

/// A table or partition that has one directory as its location.
struct Claim {
    /// Its description, such as `table sales.orders`.
    owner: String,
    /// Whether its table is at or above this table's location, and so is not nested in it.
    is_peer: bool,
    /// The index in [`Claims::iceberg_tables`], if it is an Iceberg table.
    iceberg_index: Option<usize>,
}

/// A projected table, whose partitions the metastore need not list.
struct ProjectedTable {
    table: Table,
    root_key: String,
    partitions: PartitionSelection,
}

/// All keys here are [canonical](datafusion_hive_metastore::resolve_key).
pub(super) struct Claims {
    root_key: String,
    by_key: HashMap<String, Vec<Claim>>,
    /// Each table, and the keys that it refers to, once they have been read.
    iceberg_tables: Vec<(Table, Option<HashSet<String>>)>,
    projected_tables: Vec<ProjectedTable>,
}

fn describe_owner(table: &Table, partition: Option<&[String]>) -> String {
    match partition.filter(|_| !table.is_iceberg()) {
        Some(values) => format!(
            "partition {} of {}",
            format_partition_name(&table.partition_keys, values),
            table.get_full_name()
        ),
        None => format!("table {}", table.get_full_name()),
    }
}

impl Claims {
    /// Only the claims of the guarded table's own projection.
    pub(super) async fn new(guard: &DeletionGuard) -> Result<Self> {
        let mut claims = Self {
            root_key: resolve_keys(vec![guard.root.to_string()]).await?.concat(),
            by_key: HashMap::new(),
            iceberg_tables: Vec::new(),
            projected_tables: Vec::new(),
        };
        claims.add_projection(&guard.table).await?;
        Ok(claims)
    }

    /// Searches the catalog for `directories`. `is_affected` tells which partitions of the guarded
    /// table lose their files; these claim nothing.
    pub(super) async fn load(
        &mut self,
        guard: &DeletionGuard,
        directories: &[Location],
        is_affected: impl Fn(&[String]) -> bool,
    ) -> Result<()> {
        let (metastore, own) = (&guard.warehouse.metastore, &guard.table);
        // Queries ignore the registered partitions of a projected table.
        let is_projected = matches!(Projection::from_table(own), Ok(Some(_)));
        let directories: Vec<_> = directories.iter().map(Location::to_string).collect();
        let mut uses_by_table: BTreeMap<_, (Vec<_>, Vec<_>)> = BTreeMap::new();
        for found in metastore.find_overlapping_locations(&directories).await? {
            let is_own = (&found.schema, &found.table) == (&own.schema, &own.name);
            if !is_own || !(is_projected || found.partition.as_deref().is_none_or(&is_affected)) {
                let uses = uses_by_table.entry((found.schema, found.table));
                let (partitions, locations) = uses.or_default();
                partitions.push(found.partition);
                locations.push(found.location);
            }
        }
        for ((schema, name), (partitions, mut locations)) in uses_by_table {
            let Some(table) = metastore.get_table(&schema, &name).await? else {
                continue;
            };
            locations.push(table.storage.location.clone());
            let mut keys = resolve_keys(locations).await?;
            let is_peer = (keys.pop()).is_some_and(|key| self.root_key.starts_with(&key));
            let iceberg_index = table.is_iceberg().then_some(self.iceberg_tables.len());
            for (partition, key) in partitions.iter().zip(keys) {
                self.by_key.entry(key).or_default().push(Claim {
                    owner: describe_owner(&table, partition.as_deref()),
                    is_peer,
                    iceberg_index,
                });
            }
            match iceberg_index {
                Some(_) => self.iceberg_tables.push((table, None)),
                None => self.add_projection(&table).await?,
            }
        }
        let warehouse_key = resolve_keys(vec![guard.warehouse.root.to_string()]).await?;
        let warehouse_key = warehouse_key.concat();
        if warehouse_key.starts_with(&self.root_key) {
            self.add_peer(warehouse_key, "the warehouse".into());
        }
        Ok(())
    }

    pub(super) fn root_key(&self) -> &str {
        &self.root_key
    }

    /// Removes the claims of the guarded table's own projection, when the whole table is dropped.
    pub(super) fn clear_projections(&mut self) {
        self.projected_tables.clear();
    }

    fn add_peer(&mut self, key: String, owner: String) {
        self.by_key.entry(key).or_default().push(Claim {
            owner,
            is_peer: true,
            iceberg_index: None,
        });
    }

    async fn add_projection(&mut self, table: &Table) -> Result<()> {
        // No query reads a table whose projection is invalid.
        if let Ok(Some(projection)) = Projection::from_table(table)
            && let Some(root) = projection.get_root_location()
            && let Ok(partitions) = projection.select_partitions(Utc::now(), &TupleDomain::new())
        {
            self.projected_tables.push(ProjectedTable {
                table: table.clone(),
                root_key: resolve_keys(vec![root.into()]).await?.concat(),
                partitions,
            });
        }
        Ok(())
    }

    /// Claims each subdirectory of `groups` that is a projected partition and not itself a group.
    pub(super) fn add_projected_partitions(&mut self, groups: &[ResolvedPaths]) {
        if self.projected_tables.is_empty() {
            return;
        }
        let mut subdirectories = HashSet::new();
        for group in groups {
            for (key, _) in &group.files {
                let lengths = group.directory_key.len() + 1..key.len();
                subdirectories
                    .extend(list_key_prefixes(key).filter(|k| lengths.contains(&k.len())));
            }
        }
        for group in groups {
            subdirectories.remove(group.directory_key.as_str());
        }
        for projected in std::mem::take(&mut self.projected_tables) {
            for &key in &subdirectories {
                if let Some(path) = key.strip_prefix(&projected.root_key)
                    && let Some(partition) = projected.partitions.identify_partition(path)
                {
                    let owner = describe_owner(&projected.table, Some(&partition.texts));
                    self.add_peer(key.into(), owner);
                }
            }
        }
    }

    /// Reads the manifests of the Iceberg tables whose locations contain a file of `groups`.
    pub(super) async fn load_references(
        &mut self,
        guard: &DeletionGuard,
        groups: &[ResolvedPaths],
    ) -> Result<()> {
        let mut indexes = HashSet::new();
        for group in groups.iter().filter(|_| !self.iceberg_tables.is_empty()) {
            let claims = self.list_claims(&group.directory_key);
            indexes.extend(claims.filter_map(|(_, claim)| claim.iceberg_index));
        }
        for index in indexes {
            let (table, references) = &mut self.iceberg_tables[index];
            *references = guard.warehouse.read_referenced_keys(table).await?;
        }
        Ok(())
    }

    /// The claims at or above `key`, each with the length of its own key.
    fn list_claims<'a>(&'a self, key: &'a str) -> impl Iterator<Item = (usize, &'a Claim)> {
        list_key_prefixes(key).flat_map(|prefix| {
            let claims = self.by_key.get(prefix).into_iter().flatten();
            claims.map(|claim| (prefix.len(), claim))
        })
    }

    /// The Hive table or partition, if any, that reads the guarded table's whole location.
    pub(super) fn find_root_owner(&self) -> Option<&str> {
        (self.list_claims(&self.root_key))
            .find(|(_, claim)| claim.iceberg_index.is_none())
            .map(|(_, claim)| claim.owner.as_str())
    }

    /// A table or partition at or above the directory `key`. Hive tables count if `includes_hive`.
    pub(super) fn find_owner<'a>(&'a self, key: &'a str, includes_hive: bool) -> Option<&'a str> {
        (self.list_claims(key))
            .find(|(_, claim)| includes_hive || claim.iceberg_index.is_some())
            .map(|(_, claim)| claim.owner.as_str())
    }

    /// Why the file `key`, which is removed from the directory `directory_key`, must stay.
    pub(super) fn find_protection(
        &self,
        directory_key: &str,
        key: &str,
        mode: DeletionMode,
    ) -> Option<Protection> {
        let mut shared = None;
        for (length, claim) in self.list_claims(key) {
            let is_below_root = length > self.root_key.len() && key.starts_with(&self.root_key);
            if length > directory_key.len() || is_below_root && !claim.is_peer {
                return Some(Protection::Nested(claim.owner.clone()));
            }
            // A table whose manifests cannot be read may refer to any file in its location.
            let is_referenced = |index: usize| {
                (self.iceberg_tables[index].1.as_ref())
                    .is_none_or(|keys| list_key_prefixes(key).any(|prefix| keys.contains(prefix)))
            };
            match claim.iceberg_index {
                Some(index) if is_referenced(index) => {
                    return Some(Protection::Referenced(claim.owner.clone()));
                }
                None if mode == DeletionMode::Exclusive => shared = shared.or(Some(claim)),
                _ => {}
            }
        }
        shared.map(|claim| Protection::Shared(claim.owner.clone()))
    }
}
