//! Hive's statements on partitions, for an Iceberg table with identity partitioning.
//!
//! A partition exists while the current snapshot has a file in it. A migrated table also keeps its
//! partitions in the metastore. They record which directories have been imported, so that a row
//! that was deleted or rewritten does not come back from its original file.

use std::collections::{BTreeSet, HashSet};

use datafusion_hive_model::ddl::{KeyCondition, PartitionSpec, SyncMode};
use datafusion_hive_model::{
    Domain, Error, Field, Partition, Result, Table, TimestampPrecision, TupleDomain, Value,
    escape_path_name, format_partition_name, format_partition_value,
};
use datafusion_hive_warehouse::ddl::{
    WarningList, conditions_to_constraint, list_matching_partitions, resolve_partition,
    spec_to_constraint,
};
use datafusion_hive_warehouse::{Location, owns_files};
use iceberg::spec::Transform;

use crate::commit::CommitFailure;
use crate::migration::ImportSource;
use crate::transform::format_ordinal;
use crate::{FileScanTask, IcebergTable, PartitionData, RowDelta, SnapshotOperation};

impl IcebergTable {
    /// The sorted names, such as `ds=1`, of the partitions that have files and the values of `spec`.
    ///
    /// # Errors
    /// If the table is not partitioned or `spec` does not fit it, or a manifest cannot be read.
    pub async fn list_partition_names(&self, spec: &PartitionSpec) -> Result<Vec<String>> {
        let constraint =
            match spec.is_empty() && !self.get_default_spec()?.stored.is_unpartitioned() {
                true => TupleDomain::new(),
                false => spec_to_constraint(&self.as_hive(), spec)?,
            };
        let format_name = |file: &FileScanTask| {
            let parts = (file.spec.fields().zip(&file.partition))
                .filter(|((part, _), _)| part.transform != Transform::Void)
                .map(|((part, hive_type), value)| {
                    let text = format_ordinal(part.transform, value.as_ref())
                        .unwrap_or_else(|| format_partition_value(value.as_ref(), hive_type));
                    format!(
                        "{}={}",
                        escape_path_name(&part.name),
                        escape_path_name(&text)
                    )
                });
            Vec::from_iter(parts).join("/")
        };
        let files = self.plan_scan(&constraint).await?.files;
        let names: BTreeSet<_> = files.iter().map(format_name).collect();
        Ok(names.into_iter().filter(|name| !name.is_empty()).collect())
    }

    /// `ADD PARTITION`: adds the files in the directory of each partition that does not exist.
    ///
    /// # Errors
    /// If a partition exists and `if_not_exists` is false, or a file cannot be imported.
    pub async fn add_partitions(
        &self,
        specs: &[(PartitionSpec, Option<String>)],
        if_not_exists: bool,
    ) -> Result<WarningList> {
        let attempt = |table: Self| async move {
            let hive = table.to_hive_table(None).await?;
            let mut existing = table.list_existing_partitions(&hive).await?;
            let mut partitions = Vec::new();
            for (spec, location) in specs {
                let partition = resolve_partition(&hive, spec, location.as_deref())?;
                if existing.insert(parse_values(&hive, &partition)?) {
                    partitions.push(partition);
                } else if !if_not_exists {
                    let name = format_partition_name(&hive.partition_keys, &partition.values);
                    return Err(
                        Error::already_exists(format!("partition {name} already exists")).into(),
                    );
                }
            }
            table.import_partitions(&hive, partitions).await
        };
        self.retry_commit("add a partition to", attempt).await
    }

    /// `DROP PARTITION`: removes the partitions that meet all the conditions of one alternative.
    ///
    /// # Errors
    /// If a file is not partitioned by a key that a condition names, or the commit fails.
    pub async fn drop_partitions(
        &self,
        alternatives: &[Vec<KeyCondition>],
        if_exists: bool,
    ) -> Result<WarningList> {
        let (hive, mut files, mut registered) = (self.as_hive(), Vec::new(), HashSet::new());
        for conditions in alternatives {
            let constraint = conditions_to_constraint(&hive, conditions)?;
            for file in self.plan_scan(&constraint).await?.files {
                if self.is_within(&file, &constraint)? {
                    files.push(file);
                }
            }
            let keys = &self.entry.partition_keys;
            if constraint
                .keys()
                .all(|name| keys.iter().any(|key| key.name == *name))
            {
                let found =
                    list_matching_partitions(&self.warehouse, &self.entry, &constraint).await?;
                registered.extend(found.into_iter().map(|partition| partition.values));
            }
        }
        let is_missing = files.is_empty() && registered.is_empty() && !if_exists;
        self.remove_partitions(files, Vec::from_iter(registered))
            .await?;
        let name = self.entry.get_full_name();
        Ok(Vec::from_iter(
            is_missing.then(|| format!("no partition of {name} matches")),
        ))
    }

    /// `MSCK REPAIR TABLE`: imports the new partition directories of a migrated table, or removes
    /// the files of those that are gone.
    ///
    /// # Errors
    /// If a file cannot be imported, or the commit fails.
    pub async fn sync_partitions(
        &self,
        mode: SyncMode,
        case_sensitive: bool,
    ) -> Result<WarningList> {
        let hive = &match self.entry.partition_keys.is_empty() {
            true => Table::default(),
            false => self.to_hive_table(None).await?,
        };
        if !self.registers_partitions(hive) || self.was_projected().await? {
            return Ok(vec![format!(
                "Iceberg table {} has no registered partition directories to repair; add_files adds files to it",
                self.entry.get_full_name()
            )]);
        }
        if mode != SyncMode::Add {
            self.remove_missing_partitions(hive).await?;
        }
        if mode == SyncMode::Drop {
            return Ok(Vec::new());
        }
        let attempt = |table: Self| async move {
            let registered = table.list_registered_partitions(hive).await?;
            let get_directory =
                |partition: &Partition| Location::parse(&partition.storage.location).ok();
            let directories: HashSet<_> = registered.iter().map(get_directory).collect();
            let mut existing = table.list_existing_partitions(hive).await?;
            let mut partitions = Vec::new();
            for partition in table
                .warehouse
                .discover_partitions(hive, case_sensitive)
                .await?
            {
                if !directories.contains(&get_directory(&partition))
                    && existing.insert(parse_values(hive, &partition)?)
                {
                    partitions.push(partition);
                }
            }
            table.import_partitions(hive, partitions).await
        };
        self.retry_commit("repair", attempt).await
    }

    async fn remove_missing_partitions(&self, hive: &Table) -> Result<()> {
        let (mut directories, mut values) = (Vec::new(), Vec::new());
        for partition in self.list_registered_partitions(hive).await? {
            let directory = Location::parse(&partition.storage.location)?;
            if !self.warehouse.stores.directory_exists(&directory).await? {
                directories.push(directory);
                values.push(partition.values);
            }
        }
        let mut files = self.plan_scan(&TupleDomain::new()).await?.files;
        files.retain(|task| {
            directories
                .iter()
                .any(|directory| directory.contains(&task.file.location))
        });
        self.remove_partitions(files, values).await
    }

    /// Removes `files` from the current snapshot, and then unregisters the partitions `registered`.
    async fn remove_partitions(
        &self,
        files: Vec<FileScanTask>,
        registered: Vec<Vec<String>>,
    ) -> Result<()> {
        if !files.is_empty() {
            let delta = RowDelta {
                emptied: files,
                ..RowDelta::default()
            };
            self.commit(Vec::new(), SnapshotOperation::RowDelta(delta))
                .await?;
        }
        match registered.is_empty() {
            true => Ok(()),
            false => {
                (self
                    .warehouse
                    .metastore
                    .drop_partitions(&self.entry, &registered))
                .await
            }
        }
    }

    /// Imports the files of `partitions`, and then registers those that had any.
    async fn import_partitions(
        &self,
        hive: &Table,
        partitions: Vec<Partition>,
    ) -> Result<WarningList, CommitFailure> {
        if partitions.is_empty() {
            return Ok(Vec::new());
        }
        // A managed table's dropped files stay in their directories until their snapshots expire.
        let known = match owns_files(&self.entry) {
            true => self.list_referenced_files().await?,
            false => self.list_live_files().await?,
        };
        let (mut sources, mut imported, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        for partition in partitions {
            let directory = Location::parse(&partition.storage.location)?;
            let mut files = self.warehouse.stores.list(&directory).await?;
            files.retain(|file| !known.contains_key(&file.location));
            if files.is_empty() {
                warnings.push(format!(
                    "{directory} has no new files, and an Iceberg table has no empty partitions; add the partition again when it has some"
                ));
                continue;
            }
            sources.push(ImportSource {
                partition: parse_values(hive, &partition)?,
                directory,
                files,
            });
            imported.push(partition);
        }
        self.import_files(hive, sources, true).await?;
        if self.registers_partitions(hive) && !imported.is_empty() {
            (self
                .warehouse
                .metastore
                .add_partitions(&self.entry, &imported)
                .await)
                .map_err(|error| {
                    error
                        .with_help("the files were added, but their partitions were not registered")
                })?;
        }
        Ok(warnings)
    }

    /// Whether the metastore entry has the partition keys of `hive`, as that of a migrated table does.
    fn registers_partitions(&self, hive: &Table) -> bool {
        let [stored, current] =
            [&*self.entry, hive].map(|table| table.partition_keys.iter().map(|key| &key.name));
        !hive.partition_keys.is_empty() && stored.eq(current)
    }

    async fn list_registered_partitions(&self, hive: &Table) -> Result<Vec<Partition>> {
        match self.registers_partitions(hive) {
            true => {
                (self
                    .warehouse
                    .metastore
                    .list_partitions(&self.entry, &TupleDomain::new()))
                .await
            }
            false => Ok(Vec::new()),
        }
    }

    /// The partitions that have files under the current spec, or are registered.
    async fn list_existing_partitions(&self, hive: &Table) -> Result<HashSet<PartitionData>> {
        let spec_id = self.get_default_spec()?.id();
        let files = self.plan_scan(&TupleDomain::new()).await?.files.into_iter();
        let files = files.filter(|file| file.spec.id() == spec_id);
        let registered = self.list_registered_partitions(hive).await?;
        let registered = registered
            .iter()
            .map(|partition| parse_values(hive, partition));
        files
            .map(|file| Ok(file.partition))
            .chain(registered)
            .collect()
    }

    fn is_within(&self, file: &FileScanTask, constraint: &TupleDomain) -> Result<bool> {
        let contains = |(name, domain): (&String, &Domain)| {
            let field = self.fields().iter().find(|field| field.name == *name);
            let value = field.and_then(|field| file.get_partition_constant(field));
            value.map(|value| domain.contains(value)).ok_or_else(|| {
                Error::unsupported(format!(
                    "{} is not partitioned by {name}",
                    file.file.location
                ))
                .with_help("use DELETE")
            })
        };
        let matches = constraint
            .iter()
            .map(contains)
            .collect::<Result<Vec<_>>>()?;
        Ok(!matches.contains(&false))
    }
}

fn parse_values(hive: &Table, partition: &Partition) -> Result<PartitionData> {
    let fields = hive.get_partition_fields(TimestampPrecision::Micros)?;
    let parse =
        |(text, field): (&String, &Field)| Value::from_partition_text(text, &field.hive_type);
    Ok(partition.values.iter().zip(&fields).map(parse).collect())
}
