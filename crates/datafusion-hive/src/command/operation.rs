//! Statements that are more than one query or write, as a plan node that runs when it is executed.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::catalog::Session;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DFSchema, DFSchemaRef};
use datafusion::error::Result;
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{
    Expr, Extension, LogicalPlan, UserDefinedLogicalNode, UserDefinedLogicalNodeCore,
};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use datafusion::physical_planner::{DefaultPhysicalPlanner, ExtensionPlanner, PhysicalPlanner};
use futures::TryStreamExt;
use futures::future::BoxFuture;

use crate::session::StatementScope;
use crate::write::create_single_partition_properties;

pub(crate) type OperationFuture<'a> = BoxFuture<'a, Result<Option<RecordBatch>>>;

/// The work of a planned statement.
pub(crate) trait Operation: Send + Sync {
    /// Returns what `EXPLAIN` shows.
    fn describe(&self) -> String;

    /// Does the work, and returns the statement's rows if it has any.
    fn execute<'a>(&'a self, scope: &'a StatementScope) -> OperationFuture<'a>;
}

/// An [`Operation`] in a logical plan. It is always the root, or directly under `EXPLAIN`.
#[derive(Clone)]
pub(super) struct OperationNode {
    scope: StatementScope,
    operation: Arc<dyn Operation>,
    /// Empty: `EXPLAIN` needs no rows, and otherwise they come from [`execute`](Self::execute).
    schema: DFSchemaRef,
}

impl OperationNode {
    pub(super) fn create_plan(scope: StatementScope, operation: Arc<dyn Operation>) -> LogicalPlan {
        let schema = Arc::new(DFSchema::empty());
        LogicalPlan::Extension(Extension {
            node: Arc::new(Self {
                scope,
                operation,
                schema,
            }),
        })
    }

    pub(super) fn from_plan(plan: &LogicalPlan) -> Option<&Self> {
        match plan {
            LogicalPlan::Extension(extension) => extension.node.as_any().downcast_ref(),
            _ => None,
        }
    }

    pub(super) async fn execute(&self) -> Result<Option<RecordBatch>> {
        self.operation.execute(&self.scope).await
    }
}

impl UserDefinedLogicalNodeCore for OperationNode {
    fn name(&self) -> &str {
        "HiveOperation"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        Vec::new()
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn fmt_for_explain(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "HiveOperation: {self:?}")
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, _: Vec<LogicalPlan>) -> Result<Self> {
        Ok(self.clone())
    }
}

impl fmt::Debug for OperationNode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.operation.describe())
    }
}

impl PartialEq for OperationNode {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.operation, &other.operation)
    }
}

impl Eq for OperationNode {}

impl PartialOrd for OperationNode {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self == other).then_some(Ordering::Equal)
    }
}

impl Hash for OperationNode {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.operation).addr().hash(state);
    }
}

/// Plans an [`OperationNode`]. The queries that it runs use the session's own planner.
#[derive(Debug)]
pub(super) struct OperationPlanner;

#[async_trait]
impl QueryPlanner for OperationPlanner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        DefaultPhysicalPlanner::with_extension_planners(vec![Arc::new(Self)])
            .create_physical_plan(plan, session)
            .await
    }
}

#[async_trait]
impl ExtensionPlanner for OperationPlanner {
    async fn plan_extension(
        &self,
        _: &dyn PhysicalPlanner,
        node: &dyn UserDefinedLogicalNode,
        _: &[&LogicalPlan],
        _: &[Arc<dyn ExecutionPlan>],
        _: &dyn Session,
        _: &PhysicalPlanningContext,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        Ok(node.as_any().downcast_ref::<OperationNode>().map(|node| {
            Arc::new(OperationExec {
                properties: create_single_partition_properties(Arc::clone(node.schema.inner())),
                node: node.clone(),
            }) as _
        }))
    }
}

#[derive(Debug)]
struct OperationExec {
    node: OperationNode,
    properties: Arc<PlanProperties>,
}

impl DisplayAs for OperationExec {
    fn fmt_as(&self, style: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        match style {
            DisplayFormatType::TreeRender => write!(
                formatter,
                "{}",
                self.node.operation.describe().replace(", ", "\n")
            ),
            _ => write!(formatter, "{}: {:?}", self.name(), self.node),
        }
    }
}

impl ExecutionPlan for OperationExec {
    fn name(&self) -> &str {
        "HiveOperationExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let node = self.node.clone();
        let result = futures::stream::once(async move { node.execute().await });
        let no_rows = result.try_filter_map(|_| std::future::ready(Ok(None)));
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            no_rows,
        )))
    }
}
