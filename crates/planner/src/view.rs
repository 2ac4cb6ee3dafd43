//! Keeps a view's plan out of a query until the query's analyzer rules have run.
//!
//! A view is planned in the dialect that it was written in, which may not be the query's.

use arrow::datatypes::SchemaRef;
use datafusion_common::Result;
use datafusion_common::tree_node::{Transformed, TransformedResult};
use datafusion_expr::{LogicalPlan, LogicalPlanBuilder, TableSource, TableType};

/// A planned view, as a table that the [`Planner`](crate::Planner) can be given.
#[derive(Debug)]
pub struct ViewSource {
    plan: LogicalPlan,
}

impl ViewSource {
    /// Wraps a plan that is already analyzed.
    pub fn new(plan: LogicalPlan) -> Self {
        Self { plan }
    }

    pub(crate) fn get_plan(source: &dyn TableSource) -> Option<&LogicalPlan> {
        Some(&source.downcast_ref::<Self>()?.plan)
    }
}

impl TableSource for ViewSource {
    fn schema(&self) -> SchemaRef {
        self.plan.schema().inner().clone()
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }
}

/// Replaces each scan of a [`ViewSource`] with the view's plan.
pub(crate) fn inline_views(plan: LogicalPlan) -> Result<LogicalPlan> {
    plan.transform_up_with_subqueries(|node| {
        let LogicalPlan::TableScan(scan) = &node else {
            return Ok(Transformed::no(node));
        };
        let Some(view) = ViewSource::get_plan(&*scan.source) else {
            return Ok(Transformed::no(node));
        };
        let aliased = LogicalPlanBuilder::from(view.clone()).alias(scan.table_name.clone())?;
        aliased.build().map(Transformed::yes)
    })
    .data()
}
