//! Turns a Hive table into an Iceberg table that lists the same files.
//!
//! Nothing that a Hive reader can see changes before the one update of the metastore entry, so a
//! failure at any point leaves a working table. The Hive partitions stay registered, which lets
//! files that arrive late be noticed and the migration be undone.

mod acid;
mod compatibility;
mod definition;
mod file_listing;
mod import;
mod inspect;
mod mapping_builder;
mod report;
mod rewrite;
mod scan;

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use datafusion_hive_model::{Error, ErrorKind, Result, Table, TupleDomain};
use datafusion_hive_warehouse::{TableLockGuard, Warehouse, get_table_location};
use iceberg::spec::Operation;

pub(crate) use definition::{
    IMPORT_SNAPSHOT_ID, SAVED_DEFINITION, read_saved_definition, restore_hive_table,
};
use file_listing::FileListing;
pub(crate) use import::ImportSource;
use mapping_builder::NameMappingBuilder;
pub(crate) use report::{Finding, FindingKind, Status};
pub use report::{Report, reports_to_batch};
use scan::MigrationScan;

use crate::IcebergTable;
use crate::catalog::{TableCommit, list_updates, stage_commit};
use crate::commit::{CommitFailure, UncommittedFiles};
use crate::ddl::ensure_location_is_free;
use crate::snapshot::{AddedManifests, FileTotals};
use crate::spec::PartitionData;
use crate::table::SnapshotScope;

/// The most attempts of a migration whose files change concurrently.
const MAX_ATTEMPTS: usize = 3;

/// The options of a migration.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Whether to report on the table and change nothing.
    pub dry_run: bool,
    /// Whether files that Iceberg cannot use as they are get copied to Parquet.
    pub rewrite: bool,
    /// Whether a rewrite may store a value that does not convert as NULL, or truncated.
    pub allow_invalid_values: bool,
    /// Whether the files of a projected table outside its range are included, if the user has said.
    pub include_outside: Option<bool>,
    /// The time that a projection's `NOW` represents.
    pub now: DateTime<Utc>,
}

/// Migrates a Hive table, given with its Avro schema resolved. Obstacles and late files are in the
/// report, not errors.
pub(crate) async fn migrate(
    warehouse: &Warehouse,
    table: &Table,
    options: Options,
) -> Result<Report> {
    table.ensure_readable_table()?;
    let location = get_table_location(table)?.join(definition::MIGRATION_DIRECTORY)?;
    ensure_location_is_free(warehouse, &location).await?;
    if options.dry_run {
        let listing = FileListing::load(warehouse, table, options).await?;
        let draft = definition::create_draft(warehouse, table, table)?;
        let names = NameMappingBuilder::new(&draft.schema);
        let mut scan = MigrationScan::run(&draft, table, &listing, names, options).await?;
        scan.check_rewrites(&warehouse.stores).await?;
        return Ok(scan.report);
    }
    let table_lock = warehouse.lock_table(table).await?;
    let report = Migration {
        warehouse,
        table,
        options,
        table_lock: &table_lock,
    }
    .run()
    .await;
    table_lock.release().await;
    report
}

struct Migration<'a> {
    warehouse: &'a Warehouse,
    table: &'a Table,
    options: Options,
    table_lock: &'a TableLockGuard,
}

impl Migration<'_> {
    async fn run(&self) -> Result<Report> {
        let mut attempts = 1;
        loop {
            let mut files = UncommittedFiles::default();
            let result = self.try_migrate(&mut files).await;
            files.clean_up_uncommitted(self.warehouse, &result).await;
            match result {
                Err(CommitFailure::Conflict(_)) if attempts < MAX_ATTEMPTS => attempts += 1,
                result => return result.map_err(CommitFailure::into_error),
            }
        }
    }

    async fn try_migrate(&self, files: &mut UncommittedFiles) -> Result<Report, CommitFailure> {
        let Self {
            warehouse,
            table,
            options,
            ..
        } = *self;
        let stored = warehouse
            .metastore
            .get_table(&table.schema, &table.name)
            .await?;
        let stored = stored.ok_or_else(|| Error::conflict("the table was dropped meanwhile"))?;
        let listing = FileListing::load(warehouse, table, options).await?;
        let draft = definition::create_draft(warehouse, table, &stored)?;
        let names = NameMappingBuilder::new(&draft.schema);
        let mut scan = MigrationScan::run(&draft, table, &listing, names, options).await?;
        if scan.report.status == Status::Rejected {
            return Ok(scan.report);
        }
        scan.rewrite_files(&draft, files).await?;

        let MigrationScan {
            mut report,
            writer,
            names,
            rows_by_partition,
            snapshot_id,
            totals,
            ..
        } = scan;
        let manifests = files.put_manifests(warehouse, writer).await?;
        let additions = AddedManifests {
            snapshot_id,
            manifests,
            totals,
        };
        let draft = definition::complete_draft(&draft, &stored, names, snapshot_id, files).await?;
        let builder = draft
            .stage_snapshot(
                Operation::Append,
                &additions,
                Vec::new(),
                &FileTotals::default(),
                files,
            )
            .await?;
        let originals = listing.partitions.iter().flat_map(|found| &found.files);
        let commit = TableCommit {
            imported_files: originals.map(|file| file.location.clone()).collect(),
            ..TableCommit::new(&draft, list_updates(builder)?)
        };
        let entry = stage_commit(&draft, commit, files).await?.entry;
        verify_row_counts(warehouse, &entry, &rows_by_partition).await?;

        if table.is_transactional() {
            acid::check_no_open_writes(warehouse, table).await?;
        }
        if let Some(file) = listing
            .list_changed_files(warehouse, table, options)
            .await?
            .first()
        {
            let error = Error::conflict(format!(
                "the table's files keep changing, {file} among them"
            ));
            return Err(CommitFailure::Conflict(error.with_help(
                "stop whatever writes to the table; nothing was changed",
            )));
        }
        if table.is_transactional() {
            acid::replace_entry(warehouse, &stored, &entry).await?;
            report.status = Status::Migrated;
            return Ok(report);
        }
        self.table_lock
            .alter_table(&entry)
            .await
            .map_err(|error| match error.kind() {
                ErrorKind::Unavailable => CommitFailure::unknown(error),
                _ => CommitFailure::Failed(error),
            })?;

        report.status = Status::Migrated;
        match listing.list_changed_files(warehouse, table, options).await {
            Ok(late) => report.findings.extend(late.into_iter().map(|file| Finding {
                kind: FindingKind::Late,
                file,
                reason: "another writer added, changed or removed it during the migration".into(),
            })),
            Err(error) => report.findings.push(Finding {
                kind: FindingKind::Late,
                file: table.storage.location.clone(),
                reason: format!("it could not be checked for late files: {error}"),
            }),
        }
        Ok(report)
    }
}

/// Reads the new table as a query would, and compares the rows in each partition.
async fn verify_row_counts(
    warehouse: &Warehouse,
    entry: &Table,
    expected: &HashMap<PartitionData, u64>,
) -> Result<()> {
    let mut found = HashMap::new();
    for file in IcebergTable::read(warehouse, entry, SnapshotScope::All)
        .await?
        .plan_scan(&TupleDomain::new())
        .await?
        .files
    {
        *found.entry(file.partition.clone()).or_default() += file.row_count;
    }
    match expected
        .keys()
        .chain(found.keys())
        .find(|key| expected.get(*key) != found.get(*key))
    {
        Some(key) => Err(Error::corrupt(format!(
            "partition {key:?} has {} rows, but the new metadata gives it {}",
            expected.get(key).unwrap_or(&0),
            found.get(key).unwrap_or(&0),
        ))),
        None => Ok(()),
    }
}
