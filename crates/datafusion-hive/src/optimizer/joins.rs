//! Orders joins by their estimated cost, just before a plan becomes physical.
//!
//! This is not an `OptimizerRule`, because the estimates come from listing files and reading their
//! footers, which is asynchronous.

use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::common::{DFSchema, JoinType};
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, Join, LogicalPlan, Projection};

use super::distinct_counts::merge_distinct_counts;
use super::estimate::estimate_plan;
use super::join_graph::JoinGraph;
use super::outer_joins::simplify_outer_joins;
use super::shared_aggregates::{Planner, share_aggregates};
use super::{CLUSTER_RULE, join_order, planned_scan};
use crate::memory_shares::has_memory_limit;
use crate::options::HiveOptions;
use crate::table::PlanFuture;

/// A hash table that all cores share is built by one. It is preferred to repartitioning both inputs
/// while its rows times the number of cores stay below this,
const MAX_SHARED_BUILD_WORK: f64 = 8e6;
/// or below this many times the rows of the other input, which would have to be repartitioned.
const MAX_SHARED_BUILD_RATIO: f64 = 2.0;

/// Makes `plan` physical with `planner`, after ordering its joins and sharing its repeated aggregations.
pub(crate) fn create_physical_plan<'a>(
    planner: &'a Planner,
    plan: &'a LogicalPlan,
    session: &'a dyn Session,
) -> PlanFuture<'a> {
    Box::pin(async move {
        let is_limited = has_memory_limit(&session.runtime_env().memory_pool);
        // The set of one group cannot spill.
        let merged = match is_local(session) && !is_limited {
            true => merge_distinct_counts(plan, session.config().target_partitions())?,
            false => None,
        };
        let plan = merged.as_ref().unwrap_or(plan);
        match plan_joins(plan, session).await? {
            Some((mut plan, state)) => {
                if is_local(session) {
                    plan = share_aggregates(plan, planner, &state)?;
                }
                planner.create_physical_plan(&plan, &state).await
            }
            None => planner.create_physical_plan(plan, session).await,
        }
    })
}

/// Returns `plan` with its joins ordered, and the session to make it physical in. Returns `None` if
/// the plan has no join, or the session has disabled statistics or reordering.
async fn plan_joins(
    plan: &LogicalPlan,
    session: &dyn Session,
) -> Result<Option<(LogicalPlan, SessionState)>> {
    let options = session.config_options();
    let Some(state) = session.as_any().downcast_ref::<SessionState>() else {
        return Ok(None);
    };
    if !options.optimizer.join_reordering
        || !HiveOptions::from_config(options).statistics_enabled
        || list_join_inputs(plan)?.is_empty()
    {
        return Ok(None);
    }
    let plan = planned_scan::plan_scans(plan.clone(), session).await?;
    let plan = plan
        .transform_down_with_subqueries(simplify_outer_joins)?
        .data;
    let plan = plan.transform_down_with_subqueries(order_joins)?.data;
    let plan = plan.transform_up_with_subqueries(select_build_side)?.data;

    let mut state = state.clone();
    let row_counts = list_join_inputs(&plan)?.into_iter().map(|[build, probe]| {
        Some([
            estimate_plan(&build)?.row_count,
            estimate_plan(&probe)?.row_count,
        ])
    });
    if let Some(row_counts) = row_counts.collect::<Option<Vec<_>>>() {
        let can_share_table = |[build_count, probe_count]: &[f64; 2]| {
            build_count * options.execution.target_partitions as f64
                <= MAX_SHARED_BUILD_WORK.max(probe_count * MAX_SHARED_BUILD_RATIO)
        };
        let optimizer = &mut state.config_mut().options_mut().optimizer;
        optimizer.join_reordering = false;
        // A cluster cannot share a hash table, and a sort-merge join needs partitioned inputs.
        if is_local(&state)
            && options.optimizer.prefer_hash_join
            && row_counts.iter().all(can_share_table)
        {
            state.config_mut().options_mut().optimizer.repartition_joins = false;
        }
    }
    Ok(Some((plan, state)))
}

fn is_local(session: &dyn Session) -> bool {
    let mut rules = session.physical_optimizers().iter();
    !rules.any(|rule| rule.name() == CLUSTER_RULE)
}

fn list_join_inputs(plan: &LogicalPlan) -> Result<Vec<[Arc<LogicalPlan>; 2]>> {
    let mut sides = Vec::new();
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::Join(join) = node {
            sides.push([&join.left, &join.right].map(Arc::clone));
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(sides)
}

/// Orders the tree of inner joins whose root is `plan`.
fn order_joins(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let Some(mut graph) = JoinGraph::extract(&plan) else {
        return Ok(Transformed::no(plan));
    };
    for relation in &mut graph.relations {
        relation.plan = relation
            .plan
            .clone()
            .transform_down_with_subqueries(order_joins)?
            .data;
    }
    let ordered = graph.build_plan(&join_order::find_best_tree(&graph), plan.schema())?;
    Ok(Transformed::new(ordered, true, TreeNodeRecursion::Jump))
}

/// Makes the smaller input of a join its left one, from which DataFusion builds the hash table.
fn select_build_side(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let LogicalPlan::Join(join) = &plan else {
        return Ok(Transformed::no(plan));
    };
    let is_left_larger =
        || Some(estimate_plan(&join.left)?.row_count > estimate_plan(&join.right)?.row_count);
    if join.null_aware || is_left_larger() != Some(true) {
        return Ok(Transformed::no(plan));
    }
    let swapped = Join::try_new(
        Arc::clone(&join.right),
        Arc::clone(&join.left),
        join.on
            .iter()
            .map(|(left, right)| (right.clone(), left.clone()))
            .collect(),
        join.filter.clone(),
        join.join_type.swap(),
        join.join_constraint,
        join.null_equality,
        false,
    )?;
    let is_mark_join = matches!(join.join_type, JoinType::LeftMark | JoinType::RightMark);
    Ok(
        match is_mark_join && swapped.schema.columns() != join.schema.columns() {
            true => Transformed::no(plan),
            false => Transformed::yes(project_to_schema(LogicalPlan::Join(swapped), &join.schema)?),
        },
    )
}

/// Returns `plan` with the columns of `schema`, in its order.
pub(super) fn project_to_schema(plan: LogicalPlan, schema: &DFSchema) -> Result<LogicalPlan> {
    let columns = schema.columns();
    if plan.schema().columns() == columns {
        return Ok(plan);
    }
    let exprs = columns.into_iter().map(Expr::Column).collect();
    Projection::try_new(exprs, Arc::new(plan)).map(LogicalPlan::Projection)
}
