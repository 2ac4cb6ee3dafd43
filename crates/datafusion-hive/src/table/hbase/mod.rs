//! The `TableProvider` of an HBase table, which is scanned by region instead of by file.

mod format;

use std::sync::Arc;

use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion_hive_hbase::{HBaseTable, Split};
use datafusion_hive_model::{Field, Table, TimestampPrecision};
use futures::{StreamExt, TryStreamExt, stream};

use super::forwarding::reject_statements;
use crate::HiveCatalog;
use crate::error::{IntoDataFusion, reject_unsupported, to_datafusion_error};
use crate::scan::extract_constraint;
use crate::table::{PlanFuture, forward_scan};

pub(super) use format::HBaseFormat;

#[derive(Debug)]
pub(crate) struct HBaseTableProvider {
    name: String,
    table: HBaseTable,
    schema: SchemaRef,
}

impl HBaseTableProvider {
    pub(crate) fn new(
        catalog: &HiveCatalog,
        entry: &Table,
        precision: TimestampPrecision,
    ) -> Result<Self> {
        let table = HBaseTable::new(entry, catalog.hbase(), precision).into_datafusion()?;
        let schema = Schema::new(Vec::from_iter(table.fields().iter().map(Field::to_arrow)));
        Ok(Self {
            name: entry.get_full_name(),
            table,
            schema: Arc::new(schema),
        })
    }
}

impl HBaseTableProvider {
    fn reject<T>(&self, action: &str) -> Result<T> {
        reject_unsupported(format!(
            "{} is an HBase table, and {action} is not supported",
            self.name
        ))
    }

    fn plan_scan<'a>(
        &'a self,
        session: &'a dyn Session,
        projection: Option<&'a Vec<usize>>,
        filters: &'a [Expr],
        limit: Option<usize>,
    ) -> PlanFuture<'a> {
        Box::pin(async move {
            let columns = projection
                .cloned()
                .unwrap_or_else(|| (0..self.schema.fields().len()).collect());
            let schema = Arc::new(self.schema.project(&columns)?);
            let splits = self
                .table
                .splits(&extract_constraint(filters, &self.schema))
                .await
                .into_datafusion()?;
            // The servers do most of the work, so more regions are read at once than there are cores.
            let count = splits
                .len()
                .clamp(1, 4 * session.config().target_partitions());
            let create_partition = |first| {
                Arc::new(RegionStream {
                    table: self.table.clone(),
                    splits: splits.iter().skip(first).step_by(count).cloned().collect(),
                    columns: columns.clone(),
                    schema: Arc::clone(&schema),
                    limit,
                }) as _
            };
            let partitions = (0..count).map(create_partition).collect();
            Ok(Arc::new(StreamingTableExec::try_new(
                schema,
                partitions,
                None,
                [],
                false,
                limit,
            )?) as _)
        })
    }
}

impl TableProvider for HBaseTableProvider {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    forward_scan!();

    reject_statements! {
        "writing" => insert_into(Arc<dyn ExecutionPlan>, InsertOp);
        "deleting" => delete_from(Vec<Expr>);
    }
}

/// The regions that one partition of the plan reads, one after another.
#[derive(Clone, Debug)]
struct RegionStream {
    table: HBaseTable,
    splits: Vec<Split>,
    columns: Vec<usize>,
    schema: SchemaRef,
    limit: Option<usize>,
}

impl PartitionStream for RegionStream {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let Self {
            table,
            splits,
            columns,
            schema,
            limit,
        } = self.clone();
        let batches =
            stream::iter(splits).flat_map(move |split| table.scan(&split, &columns, limit));
        Box::pin(RecordBatchStreamAdapter::new(
            schema,
            batches.map_err(to_datafusion_error),
        ))
    }
}
