//! Turns the rows that a `DELETE`, `UPDATE` or `MERGE` removes into changes of files.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion_hive_model::{Error, Result, TupleDomain};
use futures::{StreamExt, TryStreamExt, stream};
use iceberg::spec::FormatVersion;
use roaring::RoaringTreemap;

use crate::plan::CONCURRENCY;
use crate::{DeleteFile, Deletes, FileScanTask, IcebergTable};

/// A set of rows, each identified by its data file's location and its position there.
#[derive(Debug, Default)]
pub struct RowPositions(HashMap<String, RoaringTreemap>);

impl RowPositions {
    /// Adds `positions` of the file at `location`. Returns the first that was present already.
    pub fn insert_all(
        &mut self,
        location: &str,
        positions: impl IntoIterator<Item = u64>,
    ) -> Option<u64> {
        let mut positions = positions.into_iter().peekable();
        positions.peek()?;
        let present = self.0.entry(location.to_owned()).or_default();
        positions.find(|position| !present.insert(*position))
    }
}

/// The table properties for one kind of statement.
#[derive(Clone, Copy, Debug)]
pub struct RowChangeOptions {
    is_merge_on_read: bool,
    is_serializable: bool,
}

/// All the deleted positions of a data file that stays in the table.
#[derive(Clone, Debug)]
pub(crate) struct DeletedPositions {
    pub(crate) task: FileScanTask,
    pub(crate) positions: Arc<RoaringTreemap>,
}

/// What a statement does to the existing files, and what it read to decide that.
#[derive(Clone, Debug, Default)]
pub struct RowDelta {
    /// The files that leave the table. Their remaining rows must be copied to new files.
    pub(crate) rewritten: Vec<FileScanTask>,
    /// The files that leave the table and have no remaining row.
    pub(crate) emptied: Vec<FileScanTask>,
    pub(crate) deletes: Vec<DeletedPositions>,
    /// A concurrent change to rows within one of these is a conflict.
    pub(crate) read_constraints: Vec<TupleDomain>,
}

impl RowDelta {
    /// The files whose rows the commit's new files must hold. A scan of them skips the removed rows.
    pub fn rewritten_files(&self) -> &[FileScanTask] {
        &self.rewritten
    }
}

impl IcebergTable {
    /// Reads the properties `write.<statement>.*`, for `delete`, `update` or `merge`.
    ///
    /// # Errors
    /// If one has an unknown value, or asks for delete files in format 1.
    pub fn get_row_change_options(&self, statement: &str) -> Result<RowChangeOptions> {
        let name = self.entry.get_full_name();
        let is_default = |property: &str, [default, other]: [&str; 2]| {
            let key = format!("write.{statement}.{property}");
            match self.get_property(&key).unwrap_or(default) {
                value if value.eq_ignore_ascii_case(default) => Ok(true),
                value if value.eq_ignore_ascii_case(other) => Ok(false),
                value => Err(Error::invalid(format!(
                    "{key} of {name} must be '{default}' or '{other}', not '{value}'"
                ))),
            }
        };
        let is_merge_on_read = !is_default("mode", ["copy-on-write", "merge-on-read"])?;
        if is_merge_on_read && self.metadata.format_version() == FormatVersion::V1 {
            return Err(Error::invalid(format!(
                "write.{statement}.mode of {name} is 'merge-on-read', but format version 1 has no delete files"
            ))
            .with_help("set format_version = 2, or the mode to 'copy-on-write'"));
        }
        Ok(RowChangeOptions {
            is_merge_on_read,
            is_serializable: is_default("isolation-level", ["serializable", "snapshot"])?,
        })
    }

    /// Plans the removal of `rows`, by a statement whose scans of this table had `read_constraints`.
    ///
    /// # Errors
    /// If a manifest or delete file cannot be read, or a row's file is not in this snapshot.
    pub async fn plan_row_delta(
        &self,
        RowPositions(mut rows): RowPositions,
        read_constraints: Vec<TupleDomain>,
        options: RowChangeOptions,
    ) -> Result<RowDelta> {
        let tasks = match read_constraints.as_slice() {
            _ if rows.is_empty() => Vec::new(),
            [constraint] => self.plan_scan(constraint).await?.files,
            _ => self.plan_scan(&TupleDomain::new()).await?.files,
        };
        let (tasks, removed): (Vec<_>, Vec<_>) = (tasks.into_iter())
            .filter_map(|task| {
                rows.remove(&task.file.location.to_string())
                    .map(|rows| (task, rows))
            })
            .unzip();
        if let Some(location) = rows.keys().next() {
            return Err(Error::corrupt(format!(
                "{location} is not a data file of {}; nothing was changed",
                self.entry.get_full_name()
            )));
        }
        let earlier = self.load_deletes(&tasks).await?;
        let mut delta = RowDelta::default();
        for ((mut task, mut positions), earlier) in tasks.into_iter().zip(removed).zip(earlier) {
            positions |= earlier.positions;
            positions.optimize();
            if positions.contains_range(..task.row_count) {
                delta.emptied.push(task);
            } else if options.is_merge_on_read {
                let positions = Arc::new(positions);
                delta.deletes.push(DeletedPositions { task, positions });
            } else {
                let removed = DeleteFile::from_positions(&task, &positions)?;
                task.deletes.push(Arc::new(removed));
                delta.rewritten.push(task);
            }
        }
        if options.is_serializable {
            delta.read_constraints = read_constraints;
        }
        Ok(delta)
    }

    /// The number of rows that a scan of `tasks` returns, or `None` if equality deletes decide it.
    ///
    /// # Errors
    /// If a delete file is missing or corrupt.
    pub async fn count_remaining_rows(&self, tasks: &[FileScanTask]) -> Result<Option<u64>> {
        let deletes = self.load_deletes(tasks).await?;
        let counts = tasks.iter().zip(deletes);
        Ok(counts
            .map(|(task, deletes)| deletes.count_remaining_rows(task.row_count))
            .sum())
    }

    async fn load_deletes(&self, tasks: &[FileScanTask]) -> Result<Vec<Deletes>> {
        let loads = tasks
            .iter()
            .map(FileScanTask::deletes)
            .map(|files| async move {
                match files {
                    Some(files) => files.load(&self.warehouse.stores).await,
                    None => Ok(Deletes::default()),
                }
            });
        stream::iter(Vec::from_iter(loads))
            .buffered(CONCURRENCY)
            .try_collect()
            .await
    }
}
