//! DELETE, TRUNCATE and DROP PARTITION: removing rows without writing any.
//!
//! Files are deleted only if their table owns them, they lie under its location, and the
//! [`DeletionGuard`] approves them.

use std::sync::Arc;

use datafusion_hive_model::{Error, Partition, Result, Table};

use super::intent::{Intent, IntentAction, RegistrationChange, TargetPartition, to_stored_path};
use super::statistics::BasicStatistics;
use super::writer::{CommitPlan, TableWriter, create_lease_expired_error};
use super::{CommitSummary, STATE_DIRECTORY, spawn_uncancellable};
use crate::guard::{DeletionGuard, DeletionMode, FileGroup};
use crate::listing::PartitionSelector;
use crate::warehouse::get_table_location;
use crate::{ListingOptions, Location, Warehouse, owns_files};

/// How many partitions outside the table's location a statement's warnings name.
const MAX_WARNING_COUNT: usize = 10;

enum Removal {
    Delete(ListingOptions),
    Truncate(ListingOptions),
    Partitions(Vec<Vec<String>>),
}

impl Warehouse {
    /// DELETE: drops the selected partitions, or empties an unpartitioned table.
    ///
    /// # Errors
    /// If a file is protected, or if the rows would stay because no registration hides them.
    pub async fn delete_partitions(
        &self,
        table: &Table,
        selection: &ListingOptions,
    ) -> Result<CommitSummary> {
        self.execute_removal(table, Removal::Delete(selection.clone()))
            .await
    }

    /// TRUNCATE: deletes the files of the selected partitions, which stay registered.
    ///
    /// # Errors
    /// If the table is external, or some of the files must be kept.
    pub async fn truncate(
        &self,
        table: &Table,
        selection: &ListingOptions,
    ) -> Result<CommitSummary> {
        self.execute_removal(table, Removal::Truncate(selection.clone()))
            .await
    }

    /// DROP PARTITION: drops the registered partitions with exactly these stored values.
    ///
    /// # Errors
    /// If the catalog is read-only, or a service fails.
    pub async fn drop_partitions(
        &self,
        table: &Table,
        values: Vec<Vec<String>>,
    ) -> Result<CommitSummary> {
        self.execute_removal(table, Removal::Partitions(values))
            .await
    }

    async fn execute_removal(&self, table: &Table, removal: Removal) -> Result<CommitSummary> {
        table.ensure_native_table()?;
        if owns_files(table) {
            self.ensure_schema_is_not_link(table).await?;
        }
        if let Removal::Partitions(values) = &removal
            && !owns_files(table)
            && !(self
                .stores
                .directory_exists(&get_table_location(table)?.join(STATE_DIRECTORY)?))
            .await?
        {
            // The table has no commit log, and its location may be read-only.
            self.check_writable()?;
            self.metastore.drop_partitions(table, values).await?;
            let partitions = values.len();
            return Ok(CommitSummary {
                partition_count: partitions,
                warnings: Vec::new(),
            });
        }
        let mut writer = TableWriter::start(self, table).await?;
        spawn_uncancellable(async move {
            let result = writer.execute_removal(&removal).await;
            writer.close(false).await;
            result
        })
        .await
    }
}

impl TableWriter {
    async fn execute_removal(&self, removal: &Removal) -> Result<CommitSummary> {
        let number = self.claim_version().await?;
        let mut committed = CommitSummary::default();
        let plan = self.plan_removal(number, removal, &mut committed).await;
        let warnings = self.execute_commit(number, plan).await?;
        (committed.warnings)
            .extend(warnings.ok_or_else(|| create_lease_expired_error(&self.table))?);
        Ok(committed)
    }

    /// The partitions that lose their rows, and whether queries would still read files left there.
    async fn list_removed_partitions(&self, removal: &Removal) -> Result<(Vec<FileGroup>, bool)> {
        let (warehouse, table) = (&self.warehouse, &self.table);
        let selection = match removal {
            Removal::Delete(selection) | Removal::Truncate(selection) => selection,
            Removal::Partitions(values) => {
                let found = (warehouse.metastore.get_partitions_by_values(table, values)).await?;
                let locate = |found: &Partition| Location::parse(&found.storage.location);
                let directories = found.iter().map(locate).collect::<Result<Vec<_>>>()?;
                let files = self.list_files_in(&directories).await?;
                let groups = found.into_iter().zip(directories).zip(files);
                let groups = groups.map(|((found, directory), files)| FileGroup {
                    directory,
                    partition: Some(found.values),
                    formats: vec![Arc::new(found.storage)],
                    files,
                });
                return Ok((groups.collect(), false));
            }
        };
        let selector = PartitionSelector::new(table, selection)?;
        let is_truncate = matches!(removal, Removal::Truncate(_));
        let partitions = match selector.projection {
            Some(_) => warehouse.list_stored_projected(&selector).await?,
            None => {
                warehouse
                    .list_without_log(&selector, Vec::new(), true)
                    .await?
                    .partitions
            }
        };
        let groups = partitions.into_iter().map(|found| FileGroup {
            directory: found.location,
            partition: Some(found.stored_values),
            formats: vec![found.storage],
            files: found.files,
        });
        let stays_readable =
            selector.projection.is_some() || table.partition_keys.is_empty() || is_truncate;
        Ok((groups.collect(), stays_readable))
    }

    async fn plan_removal(
        &self,
        number: u64,
        removal: &Removal,
        committed: &mut CommitSummary,
    ) -> Result<CommitPlan> {
        let (table, name) = (&self.table, self.table.get_full_name());
        self.get_unchanged_table().await?;
        let (mut groups, stays_readable) = self.list_removed_partitions(removal).await?;
        if stays_readable && !owns_files(table) {
            return Err(Error::unsupported(format!(
                "{name} is an external table, and deleting its files is not supported"
            )));
        }
        let mut plan = CommitPlan {
            intent: Intent::new(table, self.get_commit_tag(number), IntentAction::Write),
            ..CommitPlan::default()
        };
        let unregisters =
            !matches!(removal, Removal::Truncate(_)) && !table.partition_keys.is_empty();
        committed.partition_count = groups.len();
        for group in &mut groups {
            let (directory, values) = (&group.directory, group.partition.clone());
            let values = values.unwrap_or_default();
            if !owns_files(table) {
                group.files.clear();
            } else if !group.files.is_empty() && !self.root.contains(directory) {
                let cause = "the directory is outside the table's location";
                if stays_readable {
                    let message = format!("cannot delete the files in {directory}: {cause}");
                    return Err(Error::invalid(message));
                }
                if committed.warnings.len() < MAX_WARNING_COUNT {
                    let warning = format!("the files in {directory} were kept: {cause}");
                    committed.warnings.push(warning);
                }
                group.files.clear();
            }
            if !unregisters {
                plan.counts
                    .push((values.clone(), Some(BasicStatistics::ZERO)));
            }
            plan.intent.targets.push(TargetPartition {
                values,
                directory: to_stored_path(&self.root, directory),
                change: if unregisters {
                    RegistrationChange::Drop
                } else {
                    RegistrationChange::Keep
                },
            });
        }
        let guard = DeletionGuard::new(&self.warehouse, table, DeletionMode::Exclusive)?;
        let review = guard.review_files(groups).await?;
        let files = if stays_readable {
            review.require_all()?
        } else {
            if matches!(removal, Removal::Delete(_)) {
                review.require_all_but_shared()?;
            }
            let (files, warnings) = review.skip_protected();
            committed.warnings.extend(warnings);
            files
        };
        plan.intent.remove_files(&self.root, &files);
        Ok(plan)
    }
}
