//! Evaluates a correlated scalar subquery with a left join.

use std::sync::Arc;

use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_common::{Column, Result};
use datafusion_expr::{Aggregate, Expr, JoinType, LogicalPlan, Subquery, lit, scalar_subquery};
use datafusion_functions::core::expr_fn::coalesce;
use datafusion_functions_aggregate::expr_fn::{count, first_value};
use datafusion_hive_functions::StandardFunction;

use super::OuterQuery;
use super::correlation::to_exprs;

impl OuterQuery<'_> {
    pub(super) fn evaluate_scalar(&mut self, subquery: Subquery) -> Result<Expr> {
        if !self.rewriter.needs_join(&subquery.subquery) {
            return Ok(scalar_subquery(subquery.subquery));
        }
        let plan = Arc::unwrap_or_clone(subquery.subquery);
        if let Some(value) = self.evaluate_aggregate(&plan)? {
            return Ok(value);
        }
        let (is_single, values) = (has_single_row(&plan), to_exprs(&plan.schema().columns()));
        let correlation = self.get_correlation();
        let (mut rows, mut columns) = correlation.decorrelate_values(plan, values, !is_single)?;
        if !is_single {
            let value = first_value(Expr::Column(columns[0].clone()), Vec::new());
            let aggregates = [value, count(lit(1))].map(|expr| correlation.name_expr(expr));
            let (aggregates, results) = aggregates.into_iter().unzip();
            (rows, columns) = (rows.aggregate(aggregates)?, results);
        }
        let relation = self.join_rows(rows, JoinType::Left)?;
        let qualify = |column: Column| Expr::Column(Column::new(Some(&*relation), column.name));
        let mut results: Vec<_> = columns.into_iter().map(qualify).collect();
        Ok(match is_single {
            true => results.swap_remove(0),
            false => StandardFunction::SingleRow.call(results),
        })
    }

    /// Evaluates the usual form, an expression over aggregates of the rows with equal keys, without
    /// a domain. Returns `None` for any other.
    fn evaluate_aggregate(&mut self, plan: &LogicalPlan) -> Result<Option<Expr>> {
        let LogicalPlan::Projection(projection) = plan else {
            return Ok(None);
        };
        let (LogicalPlan::Aggregate(aggregate), [value]) = (&*projection.input, &*projection.expr)
        else {
            return Ok(None);
        };
        if !aggregate.group_expr.is_empty() || aggregate.aggr_expr.iter().any(Expr::contains_outer)
        {
            return Ok(None);
        }
        let correlation = self.get_correlation();
        let rows = correlation.pull_up(&aggregate.input)?;
        let Some(rows) = rows.filter(|rows| rows.is_equijoin) else {
            return Ok(None);
        };
        let (aggregates, results): (_, Vec<_>) = (aggregate.aggr_expr.iter())
            .map(|expr| correlation.name_expr(expr.clone()))
            .unzip();
        let relation = self.join_rows(rows.aggregate(aggregates)?, JoinType::Left)?;
        let value = value.clone().unalias().transform_up(|expr| {
            let Expr::Column(column) = &expr else {
                return Ok(Transformed::no(expr));
            };
            let index = aggregate.schema.index_of_column(column)?;
            let result = Column::new(Some(&*relation), &results[index].name);
            replace_missing_aggregate(aggregate, index, result).map(Transformed::yes)
        })?;
        self.get_correlation().bind_references(value.data).map(Some)
    }
}

/// Whether `plan` has at most one row. `LogicalPlan::max_rows` is wrong for outer joins and for a
/// `SELECT` without `FROM`.
fn has_single_row(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Aggregate(aggregate) => aggregate.group_expr.is_empty(),
        LogicalPlan::Limit(_) => matches!(plan.max_rows(), Some(0 | 1)),
        LogicalPlan::EmptyRelation(_) => true,
        LogicalPlan::Projection(_) | LogicalPlan::Filter(_) | LogicalPlan::SubqueryAlias(_) => {
            plan.inputs().into_iter().all(has_single_row)
        }
        _ => false,
    }
}

/// Returns `result`, which is NULL where a left join found no group, as the value that the
/// aggregate at `index` has for no rows: 0 for `count`.
pub(super) fn replace_missing_aggregate(
    aggregate: &Aggregate,
    index: usize,
    result: Column,
) -> Result<Expr> {
    let result = Expr::Column(result);
    let call = aggregate.aggr_expr[index].clone().unalias_nested().data;
    let Expr::AggregateFunction(call) = call else {
        return Ok(result);
    };
    let default = (call.func).default_value(aggregate.schema.field(index).data_type())?;
    Ok(match default.is_null() {
        true => result,
        false => coalesce(vec![result, lit(default)]),
    })
}
