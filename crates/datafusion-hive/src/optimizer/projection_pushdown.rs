//! Keeps DataFusion's `ProjectionPushdown` from breaking the condition of a join or filter.
//!
//! The rule computes each part of a nested loop join's condition that reads only one input below the
//! join. That fails for a part of a lambda, which includes the operand of `try`. It also moves a
//! projection below a sort-merge join without renumbering the filter's columns, and takes a mark
//! column for one of the right input. Below a filter that has a projection of its own, it takes the
//! indexes of the filter's output for those of its input.

use std::sync::Arc;

use datafusion::common::JoinType::{LeftMark, RightMark};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::physical_expr::expressions::LambdaExpr;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::projection_pushdown::ProjectionPushdown;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::filter::{FilterExec, FilterExecBuilder};
use datafusion::physical_plan::joins::{NestedLoopJoinExec, SortMergeJoinExec};
use datafusion::physical_plan::projection::{ProjectionExec, remove_unnecessary_projections};

#[derive(Debug)]
pub(super) struct GuardedProjectionPushdown;

impl PhysicalOptimizerRule for GuardedProjectionPushdown {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        config: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let has_unsafe_merge_join = plan.exists(|node| {
            let join = node.downcast_ref::<SortMergeJoinExec>();
            Ok(join.is_some_and(|join| {
                join.filter.is_some() || matches!(join.join_type, LeftMark | RightMark)
            }))
        })?;
        if has_unsafe_merge_join {
            return Ok(plan);
        }
        let plan = plan.transform_up(extract_filter_projection)?.data;
        let has_lambda = plan.exists(|node| {
            let filter = (node.downcast_ref::<NestedLoopJoinExec>()).and_then(|join| join.filter());
            filter.map_or(Ok(false), |filter| {
                (filter.expression()).exists(|expr| Ok(expr.downcast_ref::<LambdaExpr>().is_some()))
            })
        })?;
        match has_lambda {
            true => plan.transform_down(remove_unnecessary_projections).data(),
            false => ProjectionPushdown::new().optimize(plan, config),
        }
    }

    fn name(&self) -> &str {
        "ProjectionPushdown"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// Moves the projection of a filter into a node above it. The rule merges the two again.
fn extract_filter_projection(
    plan: Arc<dyn ExecutionPlan>,
) -> Result<Transformed<Arc<dyn ExecutionPlan>>> {
    let filter = plan.downcast_ref::<FilterExec>();
    let Some((filter, indexes)) = filter.and_then(|it| Some((it, it.projection().as_ref()?)))
    else {
        return Ok(Transformed::no(plan));
    };
    let columns = ProjectionExprs::from_indices(indexes, &filter.input().schema());
    let unprojected = FilterExecBuilder::from(filter).apply_projection(None)?;
    let projection =
        ProjectionExec::try_new(columns.iter().cloned(), Arc::new(unprojected.build()?))?;
    Ok(Transformed::yes(Arc::new(projection)))
}
