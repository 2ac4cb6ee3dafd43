//! The steps between an optimized logical plan and its execution: the order of joins, and guards
//! around DataFusion's physical optimizer rules.

mod ambiguous_filters;
mod barrier;
mod distinct_counts;
mod estimate;
mod filtered_aggregates;
mod join_graph;
mod join_order;
mod joins;
mod merge_join_filters;
mod operators;
mod outer_join_constants;
mod outer_joins;
mod planned_scan;
mod projection_pushdown;
mod selectivity;
mod shared_aggregates;
mod shared_result;
mod sorts;

use std::sync::Arc;

use datafusion::execution::SessionStateBuilder;

use self::ambiguous_filters::add_filter_barrier;
use self::barrier::GuardedRule;
use self::filtered_aggregates::GuardedAggregateStatistics;
use self::merge_join_filters::CorrectMergeJoinFilters;
use self::outer_join_constants::HideOuterJoinConstants;
use self::projection_pushdown::GuardedProjectionPushdown;
use self::sorts::{CorrectSorts, add_sort_barrier};

pub(crate) use joins::create_physical_plan;
pub(crate) use operators::replace_operators;

/// The name of the physical optimizer rule that sends a plan to a cluster.
pub(crate) const CLUSTER_RULE: &str = "hive_cluster";

/// Wraps the physical optimizer rules that would fail a query or change its answer.
pub(crate) fn correct_physical_rules(builder: &mut SessionStateBuilder) {
    let rules = &mut builder.physical_optimizers().get_or_insert_default().rules;
    rules.insert(0, Arc::new(HideOuterJoinConstants));
    rules.insert(1, Arc::new(CorrectMergeJoinFilters));
    for rule in rules {
        let guard_rule = |add_barrier| {
            let rule = Arc::clone(rule);
            Arc::new(GuardedRule { rule, add_barrier })
        };
        match rule.name() {
            "aggregate_statistics" => *rule = Arc::new(GuardedAggregateStatistics),
            "SanityCheckPlan" => *rule = Arc::new(CorrectSorts),
            "ProjectionPushdown" => *rule = Arc::new(GuardedProjectionPushdown),
            "FilterPushdown" | "FilterPushdown(Post)" => *rule = guard_rule(add_filter_barrier),
            "EnsureRequirements" => *rule = guard_rule(add_sort_barrier),
            _ => {}
        }
    }
}
