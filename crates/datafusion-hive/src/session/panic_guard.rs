//! Turns a panic, such as one in a function, into an error of the query that caused it.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::utils::take_function_args;
use datafusion::error::Result;
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PhysicalExpr, PlanProperties,
};
use datafusion_hive_planner::describe_panic;
use futures::{FutureExt, StreamExt};

use crate::memory_shares::limit_sort_memory;
use crate::optimizer::{create_physical_plan, replace_operators};
use crate::scan::add_key_passes;
use crate::table::PlanFuture;

pub(crate) fn guard_future<T>(
    future: impl Future<Output = Result<T>>,
) -> impl Future<Output = Result<T>> {
    let outcome = AssertUnwindSafe(future).catch_unwind();
    outcome.map(|outcome| outcome.map_err(describe_panic)?)
}

/// Orders the joins for another planner and replaces some of its operators, and guards it and its plans.
#[derive(Debug)]
pub(super) struct PanicGuardPlanner(pub(super) Arc<dyn QueryPlanner + Send + Sync>);

impl QueryPlanner for PanicGuardPlanner {
    fn create_physical_plan<'planner, 'plan, 'session, 'future>(
        &'planner self,
        plan: &'plan LogicalPlan,
        session: &'session dyn Session,
    ) -> PlanFuture<'future>
    where
        'planner: 'future,
        'plan: 'future,
        'session: 'future,
        Self: 'future,
    {
        let planned = guard_future(create_physical_plan(&self.0, plan, session));
        Box::pin(planned.map(|plan| {
            let plan = replace_operators(plan?, session)?;
            let plan = add_key_passes(plan, session.config_options())?;
            Ok(Arc::new(PanicGuardExec(plan)) as _)
        }))
    }
}

/// The root of a plan. DataFusion's operators pass the panic of a task on to their consumer.
#[derive(Debug)]
struct PanicGuardExec(Arc<dyn ExecutionPlan>);

impl DisplayAs for PanicGuardExec {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl ExecutionPlan for PanicGuardExec {
    fn name(&self) -> &str {
        "PanicGuardExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.0.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.0]
    }

    fn with_new_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let [input] = take_function_args(self.name(), children)?;
        Ok(Arc::new(Self(input)))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let context = limit_sort_memory(&self.0, context)?;
        let batches = AssertUnwindSafe(self.0.execute(partition, context)?).catch_unwind();
        let batches = batches.map(|batch| batch.map_err(describe_panic)?);
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches,
        )))
    }
}
