//! Makes an outer join an inner one if a join above it has a key from its padded input.
//!
//! That key is NULL in each padded row, so the row has no match. DataFusion does this only for filters.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, JoinType, NullEquality};
use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;

/// Simplifies the outer joins below `plan`, if it is an inner join.
pub(super) fn simplify_outer_joins(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let LogicalPlan::Join(join) = &plan else {
        return Ok(Transformed::no(plan));
    };
    if join.join_type != JoinType::Inner || join.null_equality != NullEquality::NullEqualsNothing {
        return Ok(Transformed::no(plan));
    }
    let (left_keys, right_keys): (Vec<_>, Vec<_>) = join
        .on
        .iter()
        .map(|(left, right)| (left.try_as_col().cloned(), right.try_as_col().cloned()))
        .unzip();
    let mut keys = [left_keys, right_keys].into_iter();
    plan.map_children(|input| {
        let mut keys = keys.next().into_iter().flatten().flatten();
        keys.try_fold(Transformed::no(input), |input, key| {
            input.transform_data(|it| reject_nulls(it, &key))
        })
    })
}

/// Simplifies the joins of `plan`, whose rows are not needed where `column` is NULL. The schemas keep
/// their nullability.
#[recursive::recursive]
fn reject_nulls(plan: LogicalPlan, column: &Column) -> Result<Transformed<LogicalPlan>> {
    match plan {
        LogicalPlan::Projection(ref projection)
            if let Some(index) = projection.schema.maybe_index_of_column(column)
                && let Some(source) = projection.expr[index].try_as_col().cloned() =>
        {
            plan.map_children(|input| reject_nulls(input, &source))
        }
        LogicalPlan::Join(mut join) => {
            let sides = [&join.left, &join.right].map(|it| it.schema().has_column(column));
            let (input, padding_type) = match sides {
                [true, false] => (&mut join.left, JoinType::Right),
                [false, true] => (&mut join.right, JoinType::Left),
                _ => return Ok(Transformed::no(LogicalPlan::Join(join))),
            };
            if join.join_type == padding_type {
                join.join_type = JoinType::Inner;
            }
            if matches!(
                join.join_type,
                JoinType::Inner | JoinType::Left | JoinType::Right
            ) {
                *input = Arc::new(reject_nulls(LogicalPlan::clone(input), column)?.data);
            }
            Ok(Transformed::yes(LogicalPlan::Join(join)))
        }
        _ => Ok(Transformed::no(plan)),
    }
}
