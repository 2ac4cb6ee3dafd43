//! Plans the scans of a query early, for their estimates. Their files are not listed again.

use std::sync::{Arc, Mutex};

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::unnormalize_cols;
use datafusion::logical_expr::{Expr, LogicalPlan, TableScan, TableType};
use datafusion::physical_plan::ExecutionPlan;
use futures::future::{BoxFuture, try_join_all};

use super::estimate::Estimate;
use crate::scan::estimate_scan;
use crate::table::{HiveTable, PlanFuture, forward_scan};
use crate::write::lock_mutex;

/// The source of one `TableScan` node.
#[derive(Debug)]
pub(super) struct PlannedScan {
    table: Arc<dyn TableProvider>,
    /// Taken by its first use, since the partitions of an execution plan share a queue of files.
    exec: Mutex<Option<Arc<dyn ExecutionPlan>>>,
    pub(super) estimate: Option<Estimate>,
}

fn get_hive_table(scan: &TableScan) -> Option<Arc<dyn TableProvider>> {
    let provider = source_as_provider(&scan.source).ok();
    provider.filter(|provider| provider.downcast_ref::<HiveTable>().is_some())
}

/// Returns a number that identifies the table of a planned `scan`, at its version.
pub(super) fn get_table_address(scan: &TableScan) -> Option<usize> {
    let provider = source_as_provider(&scan.source).ok()?;
    Some(Arc::as_ptr(&provider.downcast_ref::<PlannedScan>()?.table).addr())
}

/// Gives each scan of a Hive or Iceberg table in `plan` a [`PlannedScan`] as its source.
pub(super) fn plan_scans(
    plan: LogicalPlan,
    session: &dyn Session,
) -> BoxFuture<'_, Result<LogicalPlan>> {
    Box::pin(async move {
        let mut scans = Vec::new();
        plan.apply_with_subqueries(|node| {
            if let LogicalPlan::TableScan(scan) = node {
                scans.extend(
                    get_hive_table(scan)
                        .map(|table| PlannedScan::create(table, scan.clone(), session)),
                );
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        let mut planned_scans = try_join_all(scans).await?.into_iter();
        let replaced = plan.transform_down_with_subqueries(|node| match node {
            LogicalPlan::TableScan(mut scan) if get_hive_table(&scan).is_some() => {
                scan.source = planned_scans
                    .next()
                    .map_or(scan.source, |planned| provider_as_source(Arc::new(planned)));
                Ok(Transformed::yes(LogicalPlan::TableScan(scan)))
            }
            other => Ok(Transformed::no(other)),
        });
        Ok(replaced?.data)
    })
}

impl PlannedScan {
    fn create(
        table: Arc<dyn TableProvider>,
        scan: TableScan,
        session: &dyn Session,
    ) -> BoxFuture<'_, Result<Self>> {
        Box::pin(async move {
            let filters = unnormalize_cols(scan.filters);
            let exec = table
                .scan(session, scan.projection.as_ref(), &filters, scan.fetch)
                .await?;
            let statistics = estimate_scan(&exec).await;
            Ok(Self {
                estimate: statistics.and_then(|it| {
                    Estimate::from_statistics(&it.project(scan.projection.as_ref()))
                }),
                exec: Mutex::new(Some(exec)),
                table,
            })
        })
    }

    fn plan_scan<'a>(
        &'a self,
        session: &'a dyn Session,
        projection: Option<&'a Vec<usize>>,
        filters: &'a [Expr],
        limit: Option<usize>,
    ) -> PlanFuture<'a> {
        match lock_mutex(&self.exec).take() {
            Some(exec) => Box::pin(std::future::ready(Ok(exec))),
            None => self.table.scan(session, projection, filters, limit),
        }
    }
}

impl TableProvider for PlannedScan {
    fn schema(&self) -> SchemaRef {
        self.table.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    forward_scan!();
}
