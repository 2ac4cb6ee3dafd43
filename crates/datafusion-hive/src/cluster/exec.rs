//! The plan node that runs a plan on the cluster and streams its rows.

use std::fmt;
use std::sync::Arc;

use ballista_core::execution_plans::execute_physical_plan;
use ballista_core::extension::SessionConfigExt;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, displayable,
};
use datafusion_hive_model::Error;
use datafusion_proto::protobuf::PhysicalPlanNode;
use futures::TryStreamExt;

use super::HiveCodec;
use super::remote_error::extract_error_message;
use crate::error::to_datafusion_error;
use crate::write::create_single_partition_properties;

#[derive(Clone, Debug)]
pub(super) struct ClusterExec {
    scheduler: Arc<str>,
    plan: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
}

impl ClusterExec {
    pub(super) fn new(scheduler: Arc<str>, plan: Arc<dyn ExecutionPlan>) -> Self {
        Self {
            scheduler,
            properties: create_single_partition_properties(plan.schema()),
            plan,
        }
    }

    async fn submit_plan(self, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (config, url) = (
            context.session_config().clone(),
            format!("http://{}", self.scheduler),
        );
        execute_physical_plan::<PhysicalPlanNode>(
            url,
            &config.ballista_config(),
            self.plan,
            &HiveCodec::default(),
            context.session_id(),
            config,
        )
        .await
    }
}

impl DisplayAs for ClusterExec {
    fn fmt_as(&self, style: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        if style == DisplayFormatType::TreeRender {
            return write!(f, "scheduler={}", self.scheduler);
        }
        write!(
            f,
            "{}: scheduler={}, plan=\n{}",
            self.name(),
            self.scheduler,
            displayable(&*self.plan).indent(false)
        )
    }
}

impl ExecutionPlan for ClusterExec {
    fn name(&self) -> &str {
        "HiveClusterExec"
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

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let scheduler = Arc::clone(&self.scheduler);
        let convert_error = move |cause: DataFusionError| {
            to_datafusion_error(Error::unavailable(format!(
                "the query failed on the cluster at {scheduler}: {}",
                extract_error_message(&cause.message())
            )))
        };
        let rows = futures::stream::once(self.clone().submit_plan(context)).try_flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            rows.map_err(convert_error),
        )))
    }
}
