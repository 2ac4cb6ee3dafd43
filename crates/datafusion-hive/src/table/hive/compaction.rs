//! Selects the files of a Hive table that `optimize` merges.
//!
//! The rows are rewritten through the table's columns and the originals are deleted. So each file is
//! checked first, in this process even if a cluster does the scan, and one that holds more than the
//! columns do is left as it is.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::runtime::SpawnedTask;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;
use datafusion_hive_model::{self as model, BucketFile, Error, ErrorKind};
use datafusion_hive_warehouse::{DataFile, Listing, Location, TablePartition};
use futures::{StreamExt, TryStreamExt, stream};

use super::TableState;
use crate::error::IntoDataFusion;
use crate::options::HiveOptions;
use crate::scan::FileReadSchema;
use crate::table::HiveFileTable;
use crate::warnings::Warnings;

/// How many of the skipped files the warning names.
const MAX_NAMED_FILES: usize = 5;

/// How many files are checked at once for each core. Small remote files mostly wait for requests.
const CHECKS_PER_CORE: usize = 4;

impl HiveFileTable {
    /// Returns a table of the files below `size_threshold` that lose nothing when they are merged, in
    /// the partitions that pass `filters` and would have fewer files afterwards. A write to it
    /// replaces them.
    pub(crate) async fn select_compactable_files(
        &self,
        session: &dyn Session,
        filters: &[Expr],
        size_threshold: u64,
    ) -> Result<Option<Self>> {
        let (warehouse, selection) = (
            self.get_warehouse(session),
            self.create_listing_options(session, filters)?,
        );
        warehouse.check_writable().into_datafusion()?;
        let mut listing = warehouse
            .list_files(&self.table, &selection)
            .await
            .into_datafusion()?;
        retain_files(&mut listing, |file| file.meta.size < size_threshold);

        let name = self.table.get_full_name();
        let skipped = (self.find_lossy_files(session, &listing).await)
            .map_err(|error| error.context(format!("cannot optimize {name}")))
            .into_datafusion()?;
        if !skipped.is_empty() {
            let named = skipped.iter().take(MAX_NAMED_FILES);
            let named: String = named
                .map(|(file, reason)| format!("\n  {file}: {reason}"))
                .collect();
            let (count, plural) = (skipped.len(), if skipped.len() == 1 { "" } else { "s" });
            Warnings::from_config(session.config()).add(format!(
                "optimize skipped {count} file{plural} of {name}:{named}"
            ));
        }
        let skipped: HashSet<_> = skipped.into_iter().map(|(file, _)| file).collect();
        retain_files(&mut listing, |file| !skipped.contains(&file.location));
        Ok((!listing.partitions.is_empty()).then(|| Self {
            state: TableState::Rewriting(Arc::new(listing)),
            ..self.clone()
        }))
    }

    /// The files of `listing` that cannot be rewritten without loss, each with the reason.
    async fn find_lossy_files(
        &self,
        session: &dyn Session,
        listing: &Listing,
    ) -> model::Result<Vec<(Location, String)>> {
        let mut checks = Vec::new();
        for partition in &listing.partitions {
            let options = HiveOptions::from_config(session.config_options());
            let layout = Arc::new(self.create_read_schema(&partition.storage, options)?);
            layout.format.check_writable(&layout.columns)?;
            let files = partition.files.iter();
            checks.extend(files.map(|file| check_file(file.clone(), Arc::clone(&layout))));
        }
        let concurrency = CHECKS_PER_CORE * session.config().target_partitions().max(1);
        let results: Vec<_> = stream::iter(checks)
            .buffered(concurrency)
            .try_collect()
            .await?;
        Ok(results.into_iter().flatten().collect())
    }
}

/// The location of `file` and the reason to skip it, if there is one.
async fn check_file(
    file: DataFile,
    layout: Arc<FileReadSchema>,
) -> model::Result<Option<(Location, String)>> {
    let (input, name) = (file.open().await?, file.location.name().to_owned());
    let check = SpawnedTask::spawn_blocking(move || {
        let FileReadSchema {
            format,
            columns,
            declared,
            matching,
            ..
        } = &*layout;
        format.find_rewrite_loss(&name, &input, declared, columns, *matching)
    });
    let cancelled = |cause| Error::unavailable("the read was cancelled").with_source(cause);
    let reason = match check.join_unwind().await.map_err(cancelled)? {
        Ok(loss) => loss.map(|loss| format!("a rewrite would lose {loss}")),
        Err(error) if error.kind() == ErrorKind::Unavailable => {
            return Err(error.context(&file.location));
        }
        Err(error) => Some(error.to_string()),
    };
    Ok(reason.map(|reason| (file.location, reason)))
}

/// Keeps the files that satisfy `predicate`, in the partitions where merging them leaves fewer.
fn retain_files(listing: &mut Listing, predicate: impl Fn(&DataFile) -> bool) {
    listing.partitions.retain_mut(|partition| {
        partition.files.retain(&predicate);
        partition.files.len() > count_merged_files(partition)
    });
}

fn count_merged_files(partition: &TablePartition) -> usize {
    let get_bucket =
        |file: &DataFile| BucketFile::from_file_name(file.location.name()).map(|name| name.bucket);
    let used_buckets = BTreeSet::from_iter(partition.files.iter().map(get_bucket));
    let buckets = partition.storage.buckets.as_ref();
    used_buckets
        .len()
        .min(buckets.map_or(1, |buckets| buckets.count as usize))
}
