//! Corrects the functional dependencies of aggregates.
//!
//! If one of an aggregate's keys is a key of some input relation, DataFusion takes it to determine
//! all the others. Its optimizer then drops those from a `GROUP BY` or `ORDER BY` above, or drops a
//! `DISTINCT`.

use std::sync::Arc;

use datafusion_common::tree_node::{Transformed, TransformedResult, TreeNodeRecursion};
use datafusion_common::{
    DFSchema, Dependency, FunctionalDependence, FunctionalDependencies, Result,
};
use datafusion_expr::{Aggregate, LogicalPlan};

/// A repeated key has one column.
fn count_keys(aggregate: &Aggregate) -> usize {
    let column_count = aggregate.schema.fields().len() - aggregate.aggr_expr.len();
    column_count.min(aggregate.group_expr.len())
}

fn has_partial_key(aggregate: &Aggregate) -> bool {
    let mut dependencies = aggregate.schema.functional_dependencies().iter();
    dependencies.any(|dependency| dependency.source_indices.len() < count_keys(aggregate))
}

/// Leaves each aggregate in `plan` with the dependency on all its keys.
pub(super) fn correct_dependencies(plan: LogicalPlan) -> Result<LogicalPlan> {
    let search = plan.apply_with_subqueries(|node| {
        Ok(match node {
            LogicalPlan::Aggregate(aggregate) if has_partial_key(aggregate) => {
                TreeNodeRecursion::Stop
            }
            _ => TreeNodeRecursion::Continue,
        })
    })?;
    if search != TreeNodeRecursion::Stop {
        return Ok(plan);
    }
    let corrected = plan.transform_up_with_subqueries(|node| {
        let mut node = node.recompute_schema()?;
        if let LogicalPlan::Aggregate(aggregate) = &mut node
            && has_partial_key(aggregate)
        {
            let [keys, columns] = [count_keys(aggregate), aggregate.schema.fields().len()]
                .map(|count| Vec::from_iter(0..count));
            let dependency =
                FunctionalDependence::new(keys, columns, true).with_mode(Dependency::Single);
            let schema = DFSchema::clone(&aggregate.schema)
                .with_functional_dependencies(FunctionalDependencies::new(vec![dependency]))?;
            aggregate.schema = Arc::new(schema);
        }
        Ok(Transformed::yes(node))
    });
    corrected.data()
}
