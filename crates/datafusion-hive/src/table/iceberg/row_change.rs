//! Executes `DELETE`, `UPDATE` and `MERGE`.
//!
//! One query yields the positions of the removed rows and the values of the new ones. The new rows
//! stream to the writers, and only the positions are kept, in bitmaps. When the query has ended, the
//! bitmaps either become delete files, or mask a scan that sends the other rows of their files to
//! the same writers.

use std::sync::{Arc, Mutex};

use datafusion::arrow::array::{Array, RecordBatch};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::cast::{as_boolean_array, as_int64_array, as_string_view_array};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, SessionState};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    ExecutionPlan, ExecutionPlanProperties, execute_stream_partitioned,
};
use datafusion_hive_iceberg::{RowChangeOptions, RowPositions, SnapshotOperation};
use datafusion_hive_model::{Error, Field, TupleDomain};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::{Barrier, OnceCell};

use super::IcebergFileTable;
use super::write::IcebergWriteTransaction;
use crate::error::{IntoDataFusion, to_datafusion_error};
use crate::scan::extract_constraint;
use crate::session::HiveTableInspector;
use crate::write::{WriteTransaction, lock_mutex, write_rows};

/// The number of columns of a [`ChangePlan`] that precede the new row.
const CONTROL_COLUMN_COUNT: usize = 4;

/// A planned `DELETE`, `UPDATE` or `MERGE`.
pub(crate) struct ChangePlan {
    /// The statement's keyword.
    pub(crate) keyword: &'static str,
    /// Its columns are the `$path` and `$row_position` of the target row, if there is one; whether
    /// that row is removed; whether a new row is written; and, if any may be, the new row with its
    /// lineage. A target row that appears twice is an error.
    pub(crate) query: LogicalPlan,
}

impl IcebergFileTable {
    /// Applies `plan` in one snapshot, and returns the number of changed rows.
    pub(crate) async fn change_rows(&self, state: &SessionState, plan: &ChangePlan) -> Result<u64> {
        let options = self
            .table
            .get_row_change_options(&plan.keyword.to_lowercase());
        let query = state.optimize(&plan.query)?;
        let (name, context) = (self.table.entry().get_full_name(), state.task_ctx());
        let fields = self.list_rewritten_fields();
        let planner = state.query_planner();
        let changes = planner.create_physical_plan(&query, state).await?;
        let task_count = (changes.output_partitioning().partition_count())
            .max(state.config().target_partitions());
        let execution = Arc::new(ChangeExecution {
            table: self.clone(),
            state: state.clone(),
            keyword: plan.keyword,
            options: options.into_datafusion()?,
            read_constraints: self.list_read_constraints(&query)?,
            schema: Arc::new(Schema::new(Vec::from_iter(
                fields.iter().map(Field::to_arrow),
            ))),
            write: self.begin_rewrite(state, SnapshotOperation::Append)?,
            changes: Mutex::default(),
            query_end: Barrier::new(task_count),
            copy: OnceCell::new(),
        });
        let mut changes = execute_stream_partitioned(changes, Arc::clone(&context))?.into_iter();
        let inputs =
            (0..task_count).map(|index| Arc::clone(&execution).create_input(index, changes.next()));
        let inputs = Vec::from_iter(inputs);
        let get_row_count =
            || Some(execution.copy.get()?.1? + lock_mutex(&execution.changes).new_row_count);
        write_rows(
            &name,
            Arc::clone(&execution.write) as _,
            inputs,
            context,
            get_row_count,
        )
        .await?;
        execution.write.commit().await.into_datafusion()?;
        Ok(lock_mutex(&execution.changes).changed_row_count)
    }

    /// The constraint of each scan of this table in the optimized `query`.
    fn list_read_constraints(&self, query: &LogicalPlan) -> Result<Vec<TupleDomain>> {
        let (name, mut constraints) = (self.table.entry().get_full_name(), Vec::new());
        query.apply_with_subqueries(|node| {
            if let LogicalPlan::TableScan(scan) = node
                && let Some(table) = HiveTableInspector::get_table(&*scan.source)
                && table.definition().get_full_name() == name
            {
                let filters = table.pad_filters(&scan.filters)?;
                constraints.push(extract_constraint(&filters, &scan.source.schema()));
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(constraints)
    }
}

/// What the query has yielded so far.
#[derive(Default)]
struct CollectedChanges {
    seen: RowPositions,
    removed: RowPositions,
    changed_row_count: u64,
    new_row_count: u64,
}

/// The state that the writer's tasks share.
struct ChangeExecution {
    table: IcebergFileTable,
    state: SessionState,
    keyword: &'static str,
    options: RowChangeOptions,
    read_constraints: Vec<TupleDomain>,
    /// Of the written rows.
    schema: SchemaRef,
    write: Arc<IcebergWriteTransaction>,
    changes: Mutex<CollectedChanges>,
    query_end: Barrier,
    /// The scan of the rows to copy, and their count.
    copy: OnceCell<(Arc<dyn ExecutionPlan>, Option<u64>)>,
}

impl ChangeExecution {
    /// The rows for one task: the new ones in `changes`, and then partition `index` of the copy.
    fn create_input(
        self: Arc<Self>,
        index: usize,
        changes: Option<SendableRecordBatchStream>,
    ) -> SendableRecordBatchStream {
        let (schema, execution) = (Arc::clone(&self.schema), Arc::clone(&self));
        let new_rows = stream::iter(changes)
            .flatten()
            .map(move |batch| execution.collect_changes(&batch?));
        let copied_rows = stream::once(async move {
            self.query_end.wait().await;
            let (scan, _) = self.copy.get_or_try_init(|| self.plan_copy()).await?;
            let has_partition = index < scan.output_partitioning().partition_count();
            let rows = has_partition.then(|| scan.execute(index, self.state.task_ctx()));
            rows.transpose().map(|rows| stream::iter(rows).flatten())
        });
        let rows = new_rows.chain(copied_rows.try_flatten());
        let rows = rows.try_filter(|batch| std::future::ready(batch.num_rows() > 0));
        Box::pin(RecordBatchStreamAdapter::new(schema, rows))
    }

    /// Records the positions in `batch`, and returns its new rows.
    fn collect_changes(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let paths = as_string_view_array(batch.column(0))?;
        let positions = as_int64_array(batch.column(1))?;
        let is_removed = as_boolean_array(batch.column(2))?;
        let is_written = as_boolean_array(batch.column(3))?;
        let target_rows =
            Vec::from_iter((0..batch.num_rows()).filter(|row| positions.is_valid(*row)));
        let get_position = |row: &usize| positions.value(*row).cast_unsigned();

        let mut changes = lock_mutex(&self.changes);
        for rows in target_rows.chunk_by(|a, b| paths.value(*a) == paths.value(*b)) {
            let path = paths.value(rows[0]);
            if let Some(position) = changes.seen.insert_all(path, rows.iter().map(get_position)) {
                let error = Error::invalid(format!(
                    "{} matched one row of {} with more than one source row: position {position} of {path}",
                    self.keyword,
                    self.table.table.entry().get_full_name()
                ));
                return Err(to_datafusion_error(error.with_help(
                    "nothing was changed; keep one source row for each key",
                )));
            }
            let removed = rows.iter().filter(|row| is_removed.value(**row));
            changes.removed.insert_all(path, removed.map(get_position));
        }
        changes.changed_row_count +=
            (is_removed.values() | is_written.values()).count_set_bits() as u64;
        changes.new_row_count += is_written.true_count() as u64;
        drop(changes);

        Ok(match &batch.columns()[CONTROL_COLUMN_COUNT..] {
            [] => RecordBatch::new_empty(Arc::clone(&self.schema)),
            columns => filter_record_batch(
                &RecordBatch::try_new(Arc::clone(&self.schema), columns.into())?,
                is_written,
            )?,
        })
    }

    async fn plan_copy(&self) -> Result<(Arc<dyn ExecutionPlan>, Option<u64>)> {
        let removed = std::mem::take(&mut lock_mutex(&self.changes).removed);
        let delta =
            (self.table.table).plan_row_delta(removed, self.read_constraints.clone(), self.options);
        let delta = delta.await.into_datafusion()?;
        let copy = self
            .table
            .plan_copy(&self.state, delta.rewritten_files())
            .await?;
        self.write.set_operation(SnapshotOperation::RowDelta(delta));
        Ok(copy)
    }
}
