//! Builds a commit plan from a transaction. It checks for conflicts while the commit version is
//! held.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion_hive_model::{Error, Partition, Result, StorageDescriptor};

use super::COMMIT_MARKER;
use super::destination::{Destination, DestinationSet};
use super::intent::{
    Intent, IntentAction, RegistrationChange, TargetPartition, VersionedFile, get_file_version,
    resolve_stored_path, to_stored_path,
};
use super::log::CommitDecision;
use super::statistics::BasicStatistics;
use super::transaction::{PendingChanges, WriteMode};
use super::writer::{CommitPlan, TableWriter, has_same_storage};
use crate::guard::{DeletionGuard, DeletionMode, FileGroup};
use crate::storage::{ignore_not_found, try_join_buffered};
use crate::{DataFile, Location};

impl TableWriter {
    pub(super) async fn plan_write(
        &self,
        number: u64,
        work: &PendingChanges,
        destinations: &DestinationSet,
    ) -> Result<CommitPlan> {
        let (mode, all) = (&work.mode, &destinations.all);
        let mut plan = CommitPlan {
            intent: Intent::new(
                &self.table,
                self.get_commit_tag(number),
                IntentAction::Write,
            ),
            ..CommitPlan::default()
        };
        plan.intent.storage = StorageDescriptor::clone(&destinations.storage);
        let registered = if matches!(mode, WriteMode::Create) {
            self.check_creatable().await?;
            plan.intent.action = IntentAction::Create;
            HashMap::new()
        } else {
            self.get_registered_partitions(all).await?
        };

        let (mut written, mut taken) = (vec![BasicStatistics::ZERO; all.len()], HashSet::new());
        for file in &work.files {
            let destination = (all.get(file.destination))
                .ok_or_else(|| Error::invalid("a destination belongs to another write"))?;
            let directory = &destination.location;
            if let Some(name) = file
                .original_name
                .as_ref()
                .filter(|_| directory.is_local() && self.root.contains(directory))
            {
                let linked = self
                    .plan_link(&mut plan, &mut taken, &file.location, directory, name)
                    .await?;
                if linked.location.name() != name && matches!(mode, WriteMode::Overwrite) {
                    plan.renamed_files.push((linked, directory.join(name)?));
                }
            } else {
                let target = directory.join(&file.generate_name(&plan.intent.tag))?;
                plan.intent.add.push(to_stored_path(&self.root, &target));
                plan.moves.push((file.location.clone(), target, file.size));
            }
            let counts = &mut written[file.destination];
            *counts = counts.merge(BasicStatistics::from_file(file.size, file.row_count));
        }
        let filled: HashSet<_> = work.files.iter().map(|file| file.destination).collect();
        let empty = all.iter().filter(|at| !filled.contains(&at.index));
        plan.empty_directories = empty.map(|at| at.location.clone()).collect();

        let projected = destinations.projected.is_some();
        if !projected && !self.table.partition_keys.is_empty() && !matches!(mode, WriteMode::Create)
        {
            self.ensure_directories_are_unshared(all).await?;
            if !matches!(mode, WriteMode::Overwrite) {
                let new = all
                    .iter()
                    .filter(|at| !registered.contains_key(&at.stored_values));
                let new: Vec<_> = new.map(AsRef::as_ref).collect();
                self.ensure_directories_are_empty(&new, &work.sources, &plan.intent.tag)
                    .await?;
            }
        }
        for (destination, written) in all.iter().zip(written) {
            let mut partition = Partition {
                values: destination.stored_values.clone(),
                storage: StorageDescriptor {
                    location: destination.location.to_string(),
                    ..StorageDescriptor::clone(&destination.storage)
                },
                ..Partition::default()
            };
            let existing = registered.get(&destination.stored_values);
            let is_new = existing.is_none() && !destination.stored_values.is_empty();
            let moved = match existing {
                _ if projected || destination.stored_values.is_empty() => false,
                Some(existing) => !has_same_storage(existing, &partition),
                None => destination.storage != destinations.storage,
            };
            if moved {
                return Err(self.create_conflict_error(destination, "was altered"));
            }
            if matches!(mode, WriteMode::ErrorIfExists) && existing.is_some() && !projected {
                return Err(self.create_already_exists_error(destination));
            }
            plan.intent.targets.push(TargetPartition {
                values: destination.stored_values.clone(),
                directory: to_stored_path(&self.root, &destination.location),
                change: if is_new {
                    RegistrationChange::Add
                } else {
                    RegistrationChange::Keep
                },
            });
            if is_new {
                written.write_to(&mut partition.parameters);
                (partition.parameters).insert(COMMIT_MARKER.into(), plan.intent.tag.clone());
                plan.new_partitions.push(partition);
                continue;
            }
            let mut before =
                existing.map(|existing| BasicStatistics::from_parameters(&existing.parameters));
            if number == 1
                && destination.stored_values.is_empty()
                && self.warehouse.stores.list(&self.root).await?.is_empty()
            {
                before = Some(BasicStatistics::ZERO);
            }
            let counts = match mode {
                WriteMode::Overwrite | WriteMode::Create => Some(written),
                WriteMode::Append | WriteMode::ErrorIfExists => before.map(|b| b.merge(written)),
                WriteMode::Replace(_) => None,
            };
            plan.counts
                .push((destination.stored_values.clone(), counts));
        }

        let removed = match mode {
            WriteMode::Overwrite => {
                self.list_overwritten_files(number, work, all, &registered, &mut plan)
                    .await?
            }
            WriteMode::Replace(files) => {
                self.ensure_files_are_unchanged(files).await?;
                if plan.intent.targets.is_empty() {
                    plan.intent.targets.push(TargetPartition::unknown());
                }
                group_by_destination(files, all)
            }
            WriteMode::ErrorIfExists if projected => {
                let (owners, directories) = list_directories(all);
                let files = self.list_files_in(&directories).await?;
                match owners
                    .iter()
                    .zip(files)
                    .find(|(_, files)| !files.is_empty())
                {
                    Some((destination, _)) => {
                        return Err(self.create_already_exists_error(destination));
                    }
                    None => Vec::new(),
                }
            }
            _ => Vec::new(),
        };
        let guard = DeletionGuard::new(&self.warehouse, &self.table, DeletionMode::Replace)?;
        let removed = guard.review_files(removed).await?.require_all()?;
        plan.intent.remove_files(&self.root, &removed);
        let sources = guard
            .review_files(group_sources(work))
            .await?
            .require_all()?;
        // A file that is moved within the table must not be visible at both locations.
        let (inside, outside): (Vec<_>, Vec<_>) =
            (sources.as_slice().iter()).partition(|file| self.root.contains(&file.location));
        if !inside.is_empty() {
            plan.intent.targets.push(TargetPartition::unknown());
        }
        let listed = |file| VersionedFile::new(&self.root, file);
        plan.intent.remove.extend(inside.into_iter().map(listed));
        plan.intent.sources = outside.into_iter().map(listed).collect();
        Ok(plan)
    }

    /// Returns the registered partitions of the destinations `all` and of their equivalent
    /// partitions. For an unpartitioned table, the single entry is built from the table.
    async fn get_registered_partitions(
        &self,
        all: &[Arc<Destination>],
    ) -> Result<HashMap<Vec<String>, Partition>> {
        let table = self.get_unchanged_table().await?;
        let found = if table.partition_keys.is_empty() {
            vec![Partition {
                parameters: table.parameters,
                ..Partition::default()
            }]
        } else {
            let values = all
                .iter()
                .flat_map(|at| at.equivalent_partitions.iter().chain([&at.stored_values]));
            let values: Vec<_> = values.cloned().collect();
            (self
                .warehouse
                .metastore
                .get_partitions_by_values(&table, &values))
            .await?
        };
        Ok((found.into_iter().map(|found| (found.values.clone(), found))).collect())
    }

    async fn check_creatable(&self) -> Result<()> {
        let name = self.table.get_full_name();
        if self.get_stored_table().await?.is_some() {
            return Err(Error::already_exists(format!(
                "table {name} already exists"
            )));
        }
        match self.warehouse.stores.list(&self.root).await?.first() {
            Some(file) => Err(Error::already_exists(format!(
                "cannot create {name}: the table directory already holds {}",
                file.location
            ))
            .with_help("choose another location, or remove the files")),
            None => Ok(()),
        }
    }

    pub(super) async fn list_files_in(
        &self,
        directories: &[Location],
    ) -> Result<Vec<Vec<DataFile>>> {
        let listed = self
            .warehouse
            .list_native_trees(&self.table, &self.root, directories);
        Ok(listed.await?.0.into_iter().map(|tree| tree.files).collect())
    }

    /// The files that an overwrite replaces, if nobody has changed its partitions since planning.
    async fn list_overwritten_files(
        &self,
        number: u64,
        work: &PendingChanges,
        all: &[Arc<Destination>],
        registered: &HashMap<Vec<String>, Partition>,
        plan: &mut CommitPlan,
    ) -> Result<Vec<FileGroup>> {
        let (mut owners, mut directories) = list_directories(all);
        let mut partitions: Vec<_> = (owners.iter())
            .map(|owner| (owner.stored_values.clone(), Arc::clone(&owner.storage)))
            .collect();
        for destination in all {
            for equivalent in destination
                .equivalent_partitions
                .iter()
                .filter_map(|equivalent| registered.get(equivalent))
            {
                let directory = Location::parse(&equivalent.storage.location)?;
                plan.counts
                    .push((equivalent.values.clone(), Some(BasicStatistics::ZERO)));
                plan.intent.targets.push(TargetPartition {
                    values: equivalent.values.clone(),
                    directory: to_stored_path(&self.root, &directory),
                    change: RegistrationChange::Keep,
                });
                owners.push(destination);
                partitions.push((
                    equivalent.values.clone(),
                    Arc::new(equivalent.storage.clone()),
                ));
                directories.push(directory);
            }
        }
        let owners_by_directory: HashMap<_, _> = directories.iter().zip(&owners).collect();
        let state = self.log.read_state().await?;
        for (&later, entries) in state.0.range(work.read_version.min(number - 1) + 1..number) {
            if entries.has_intent
                && state.get_final_decision(later) != Some(CommitDecision::Aborted)
                && let Some(intent) = self.log.read_intent(later).await?
            {
                for target in &intent.targets {
                    if let Some(owner) = owners_by_directory
                        .get(&resolve_stored_path(&self.root, &target.directory)?)
                    {
                        return Err(self.create_conflict_error(owner, "was written to"));
                    }
                }
            }
        }
        let files = self.list_files_in(&directories).await?;
        for ((directory, owner), files) in directories.iter().zip(&owners).zip(&files) {
            let now = files
                .iter()
                .map(|file| (file.location.clone(), get_file_version(file)));
            let unchanged = match work.read_files.get(directory) {
                Some(read) => now.eq(read.iter().cloned()),
                // Commits that were pruned from the log are still visible in the names of their
                // files.
                None => !(files.iter()).any(|file| {
                    let commit_version = super::log::parse_commit_version(file.location.name());
                    commit_version.is_some_and(|commit_version| {
                        work.read_version < commit_version && commit_version < number
                    }) && !state.retains_versions_after(work.read_version)
                }),
            };
            if !unchanged {
                return Err(self.create_conflict_error(owner, "was written to"));
            }
        }
        let groups = directories.iter().zip(partitions).zip(files);
        let groups = groups.map(|((directory, (values, storage)), files)| FileGroup {
            directory: directory.clone(),
            partition: Some(values),
            formats: vec![storage],
            files,
        });
        Ok(groups.collect())
    }

    async fn ensure_files_are_unchanged(&self, files: &[DataFile]) -> Result<()> {
        let stores = &self.warehouse.stores;
        let check = |file| async move {
            let file: &DataFile = file;
            match ignore_not_found(stores.head(&file.location).await)? {
                Some(now) if get_file_version(&now) == get_file_version(file) => Ok(()),
                _ => Err(
                    Error::conflict(format!("{} changed meanwhile", file.location))
                        .with_help("nothing was changed; run the statement again"),
                ),
            }
        };
        try_join_buffered(files.iter().map(check)).await.map(drop)
    }

    fn describe_destination(&self, destination: &Destination) -> String {
        match destination.name.as_str() {
            "" => self.table.get_full_name(),
            name => format!("partition {name} of {}", self.table.get_full_name()),
        }
    }

    fn create_conflict_error(&self, destination: &Destination, how: &str) -> Error {
        let what = self.describe_destination(destination);
        Error::conflict(format!("{what} {how} while the statement ran"))
            .with_help("nothing was changed; run the statement again")
    }

    fn create_already_exists_error(&self, destination: &Destination) -> Error {
        Error::already_exists(format!(
            "cannot insert into the existing {}, because insert_existing_partitions_behavior is ERROR",
            self.describe_destination(destination)
        ))
    }
}

/// Every directory that `destinations` are read from, and the destination of each.
fn list_directories(destinations: &[Arc<Destination>]) -> (Vec<&Destination>, Vec<Location>) {
    (destinations.iter().map(AsRef::as_ref))
        .flat_map(|destination: &Destination| {
            let directories = [&destination.location].into_iter();
            (directories.chain(&destination.escaped_location))
                .map(move |directory| (destination, directory.clone()))
        })
        .unzip()
}

/// Groups `files` by the innermost destination that contains each, or else by their directories.
fn group_by_destination(files: &[DataFile], destinations: &[Arc<Destination>]) -> Vec<FileGroup> {
    let (owners, directories) = list_directories(destinations);
    let owners: HashMap<_, _> = directories.into_iter().zip(owners).collect();
    let mut groups = HashMap::new();
    for file in files {
        let mut ancestors = std::iter::successors(file.location.parent(), Location::parent);
        let directory = (ancestors.find(|directory| owners.contains_key(directory)))
            .or_else(|| file.location.parent())
            .unwrap_or_else(|| file.location.clone());
        let owner = owners.get(&directory);
        let group = groups
            .entry(directory.clone())
            .or_insert_with(|| FileGroup {
                directory,
                partition: owner.map(|owner| owner.stored_values.clone()),
                formats: Vec::from_iter(owner.map(|owner| Arc::clone(&owner.storage))),
                files: Vec::new(),
            });
        group.files.push(file.clone());
    }
    groups.into_values().collect()
}

/// The files that LOAD DATA moves. It has checked their format already.
fn group_sources(work: &PendingChanges) -> Vec<FileGroup> {
    match &work.source_location {
        Some(location) => vec![FileGroup {
            directory: location.clone(),
            partition: None,
            formats: Vec::new(),
            files: work.sources.clone(),
        }],
        None => group_by_destination(&work.sources, &[]),
    }
}
