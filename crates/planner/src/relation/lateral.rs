//! Marks a `LATERAL` subquery as correlated where DataFusion overlooks its references.

use std::sync::Arc;

use datafusion_common::tree_node::TreeNodeRecursion;
use datafusion_common::{Result, Spans};
use datafusion_expr::{LogicalPlan, Subquery};

/// DataFusion wraps `plan` in a `Subquery` only if it has outer references outside the subqueries
/// of its expressions.
pub(super) fn mark_nested_correlation(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut outer_ref_columns = Vec::new();
    if plan.all_out_ref_exprs().is_empty() {
        plan.apply_with_subqueries(|node| {
            if let LogicalPlan::Subquery(subquery) = node {
                outer_ref_columns.extend_from_slice(&subquery.outer_ref_columns);
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
    }
    Ok(match outer_ref_columns.is_empty() {
        true => plan,
        false => LogicalPlan::Subquery(Subquery {
            subquery: Arc::new(plan),
            outer_ref_columns,
            spans: Spans::new(),
        }),
    })
}
