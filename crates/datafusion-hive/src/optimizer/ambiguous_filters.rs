//! Keeps a filter from being pushed down to another column of the same name.
//!
//! DataFusion's `FilterPushdown` maps a filter to an operator's input by the names of its columns,
//! which have no qualifier in a physical plan. A scan would then skip the files of the wrong table.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::JoinType;
use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::HashJoinExec;

use super::barrier::BarrierExec;

pub(super) fn add_filter_barrier(
    plan: Arc<dyn ExecutionPlan>,
) -> Result<Transformed<Arc<dyn ExecutionPlan>>> {
    let is_safe = list_unambiguous_columns(&plan).len() == plan.schema().fields().len();
    Ok(match is_safe {
        true => Transformed::no(plan),
        false => Transformed::yes(Arc::new(BarrierExec::new(plan, false))),
    })
}

/// The indexes of the columns of `plan` whose name no other has. A semi join also pushes a filter on
/// its key into the input that it has no columns of, so the names there count too.
pub(super) fn list_unambiguous_columns(plan: &Arc<dyn ExecutionPlan>) -> HashSet<usize> {
    let join = plan.downcast_ref::<HashJoinExec>();
    let other_schema = join.and_then(|join| match join.join_type() {
        JoinType::LeftSemi => Some(join.right().schema()),
        JoinType::RightSemi => Some(join.left().schema()),
        _ => None,
    });
    let (schema, mut seen) = (plan.schema(), HashSet::new());
    let fields = schema
        .fields()
        .iter()
        .chain(other_schema.iter().flat_map(|schema| schema.fields()));
    let repeated: HashSet<_> = fields
        .map(|field| field.name())
        .filter(|name| !seen.insert(*name))
        .collect();
    (0..schema.fields().len())
        .filter(|index| !repeated.contains(schema.field(*index).name()))
        .collect()
}
