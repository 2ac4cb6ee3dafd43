//! Corrects the sorts that DataFusion shortens, removes or limits.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::physical_expr::AcrossPartitions;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::sanity_checker::SanityCheckPlan;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::joins::SortMergeJoinExec;
use datafusion::physical_plan::limit::LocalLimitExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use super::barrier::BarrierExec;

type Plan = Arc<dyn ExecutionPlan>;

/// Replaces `SanityCheckPlan`, which it runs last.
#[derive(Debug)]
pub(super) struct CorrectSorts;

impl PhysicalOptimizerRule for CorrectSorts {
    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        let corrected = plan.transform_up(|node| {
            separate_top_k(node)?
                .transform_data(add_missing_sorts)?
                .transform_data(remove_distinct_limit)
        });
        SanityCheckPlan::new().optimize(corrected.data()?, config)
    }

    fn name(&self) -> &str {
        "SanityCheckPlan"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// If the input of a top-N is sorted already, `EnsureRequirements` gives its limit to the sorts that
/// a merge join, a window or an aggregate below it needs. It also takes the output of a merge join for
/// sorted by more columns than it is.
pub(super) fn add_sort_barrier(plan: Plan) -> Result<Transformed<Plan>> {
    if plan.is::<SortMergeJoinExec>() {
        return Ok(Transformed::yes(Arc::new(BarrierExec::new(plan, true))));
    }
    let needs_sort = |node: &Plan| Ok(node.required_input_ordering().iter().any(Option::is_some));
    if !plan.is::<SortExec>() || plan.fetch().is_none() || !plan.exists(needs_sort)? {
        return Ok(Transformed::no(plan));
    }
    plan.map_children(|input| {
        Ok(Transformed::yes(
            Arc::new(BarrierExec::new(input, true)) as _
        ))
    })
}

/// The partitions of a top-N share one threshold. That is wrong if its keys lack one of the merge's
/// that is constant only within each partition, as a literal in each input of a union is.
fn separate_top_k(plan: Plan) -> Result<Transformed<Plan>> {
    let Some(merge) = plan.downcast_ref::<SortPreservingMergeExec>() else {
        return Ok(Transformed::no(plan));
    };
    let key_count = merge.expr().len();
    plan.transform_down(|node| {
        let Some(sort) = node.downcast_ref::<SortExec>() else {
            return Ok(Transformed::no(node));
        };
        let constants = sort.input().equivalence_properties().constants();
        let varies = constants
            .iter()
            .any(|it| it.across_partitions == AcrossPartitions::Heterogeneous);
        Ok(match sort.fetch() {
            Some(fetch)
                if varies && sort.preserve_partitioning() && sort.expr().len() < key_count =>
            {
                let full = SortExec::new(sort.expr().clone(), Arc::clone(sort.input()));
                let limit =
                    LocalLimitExec::new(Arc::new(full.with_preserve_partitioning(true)), fetch);
                Transformed::new(Arc::new(limit) as _, true, TreeNodeRecursion::Jump)
            }
            _ => Transformed::new(node, false, TreeNodeRecursion::Jump),
        })
    })
}

/// A later rule, such as one that moves a projection, can lose the fact that a key is constant.
fn add_missing_sorts(plan: Plan) -> Result<Transformed<Plan>> {
    let mut requirements = plan.required_input_ordering().into_iter();
    plan.map_children(|input| {
        if let Some(required) = requirements.next().flatten().map(|it| it.into_single())
            && !input
                .equivalence_properties()
                .ordering_satisfy_requirement(required.clone())?
        {
            let sort = SortExec::new(required.into(), input).with_preserve_partitioning(true);
            return Ok(Transformed::yes(Arc::new(sort) as _));
        }
        Ok(Transformed::no(input))
    })
}

/// A `DISTINCT` that may stop at a limit fails if a later rule has sorted its input.
fn remove_distinct_limit(plan: Plan) -> Result<Transformed<Plan>> {
    Ok(match plan.downcast_ref::<AggregateExec>() {
        Some(distinct)
            if distinct.aggr_expr().is_empty()
                && distinct
                    .limit_options()
                    .is_some_and(|it| it.descending.is_none())
                && !distinct.is_unordered_unfiltered_group_by_distinct() =>
        {
            Transformed::yes(Arc::new(distinct.with_new_limit_options(None)) as _)
        }
        _ => Transformed::no(plan),
    })
}
