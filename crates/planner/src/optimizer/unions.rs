//! Qualifies the columns of the projections that `optimize_unions` moves into a nested union.
//!
//! They keep the union's unqualified names, by which `push_down_filter` does not find a column that
//! the new input computes.

use datafusion_common::Result;
use datafusion_common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion_expr::expr_rewriter::normalize_cols;
use datafusion_expr::{LogicalPlan, Projection};

/// `plan` is a result of that rule.
pub(super) fn qualify_inputs(plan: LogicalPlan) -> Result<LogicalPlan> {
    match plan {
        LogicalPlan::Distinct(_) => {
            plan.map_children(|it| qualify_inputs(it).map(Transformed::yes))
        }
        LogicalPlan::Union(_) => plan.map_children(qualify_columns),
        other => return Ok(other),
    }
    .data()
}

fn qualify_columns(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let LogicalPlan::Projection(Projection { expr, input, .. }) = &plan else {
        return Ok(Transformed::no(plan));
    };
    let mut columns = expr.iter().flat_map(|expr| expr.column_refs());
    let is_exact = |column: &datafusion_common::Column| {
        let found = input.schema().qualified_field_from_column(column);
        found.is_ok_and(|(relation, _)| relation == column.relation.as_ref())
    };
    if columns.all(is_exact) {
        return Ok(Transformed::no(plan));
    }
    let projection = Projection::try_new(normalize_cols(expr.clone(), input)?, input.clone())?;
    Ok(Transformed::yes(LogicalPlan::Projection(projection)))
}
