//! Decorrelates a subquery by moving its correlated filters to the top. The outer query is read once.

use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_common::{Column, DFSchema, Result};
use datafusion_expr::utils::split_conjunction_owned;
use datafusion_expr::{
    BinaryExpr, Distinct, Expr, ExprSchemable, Filter, LogicalPlan, LogicalPlanBuilder, Operator,
    binary_expr,
};

use super::add_filter;
use super::correlation::{
    Correlation, Decorrelated, aggregate_with_keys, alias_with_keys, is_driven_by_left,
    project_with_keys, rebuild_join, to_exprs,
};
use crate::analyzer::char_padding::get_char_length;
use crate::analyzer::has_plain_groups;
use crate::analyzer::lineage::Scope;

impl Correlation<'_> {
    /// Returns `None` if a correlated filter is below an operator that it does not commute with.
    #[recursive::recursive]
    pub(super) fn pull_up(&self, plan: &LogicalPlan) -> Result<Option<Decorrelated>> {
        if self.is_independent(plan) {
            return Ok(Some(Decorrelated::new(plan.clone())));
        }
        let is_filter = matches!(plan, LogicalPlan::Filter(_));
        if !is_filter && (plan.expressions().iter()).any(|expr| self.has_reference(expr)) {
            return Ok(None);
        }
        let input = plan.inputs().first().map(|input| self.pull_up(input));
        let Some(rows) = input.transpose()?.flatten() else {
            return Ok(None);
        };
        let rows = match plan {
            LogicalPlan::Filter(filter) => self.pull_up_filter(filter, rows),
            LogicalPlan::Projection(projection) => {
                rows.map_plan(|plan, keys| project_with_keys(plan, projection.expr.clone(), keys))
            }
            LogicalPlan::SubqueryAlias(alias) => {
                rows.map_plan(|plan, keys| alias_with_keys(plan, alias, keys))
            }
            LogicalPlan::Sort(sort) if sort.fetch.is_none() => Ok(rows),
            LogicalPlan::Subquery(_) => Ok(rows),
            LogicalPlan::Distinct(Distinct::All(_)) if rows.is_equijoin => {
                rows.map_plan(|plan, _| LogicalPlanBuilder::from(plan).distinct()?.build())
            }
            LogicalPlan::Aggregate(aggregate)
                if rows.is_equijoin && has_plain_groups(aggregate) =>
            {
                let (groups, aggregates) =
                    (aggregate.group_expr.clone(), aggregate.aggr_expr.clone());
                rows.map_plan(|plan, keys| aggregate_with_keys(plan, groups, aggregates, keys))
            }
            LogicalPlan::Join(join)
                if is_driven_by_left(join.join_type) && self.is_independent(&join.right) =>
            {
                let right = LogicalPlan::clone(&join.right);
                rows.map_plan(|left, _| rebuild_join(join, left, right, join.filter.clone()))
            }
            _ => return Ok(None),
        };
        rows.map(Some)
    }

    fn pull_up_filter(&self, filter: &Filter, mut rows: Decorrelated) -> Result<Decorrelated> {
        let (correlated, local): (Vec<_>, Vec<_>) =
            split_conjunction_owned(filter.predicate.clone())
                .into_iter()
                .partition(|conjunct| self.has_reference(conjunct));
        let mut exprs = to_exprs(&rows.plan.schema().columns());
        let mut add_key = |expr: Expr| {
            let (expr, key) = self.name_expr(expr);
            exprs.push(expr);
            rows.keys.push(key.clone());
            Expr::Column(key)
        };
        for conjunct in correlated {
            let predicate = match self.split_equality(&conjunct, filter.input.schema()) {
                Some((inner, operator, outer)) => {
                    binary_expr(add_key(inner.clone()), operator, outer.clone())
                }
                None => {
                    rows.is_equijoin &= !conjunct.any_column_refs();
                    let rename_column = |expr| match expr {
                        Expr::Column(_) => Ok(Transformed::yes(add_key(expr))),
                        other => Ok(Transformed::no(other)),
                    };
                    conjunct.transform_up(rename_column)?.data
                }
            };
            rows.predicates.push(predicate);
        }
        rows.map_plan(|plan, _| project_with_keys(add_filter(plan, local)?, exprs, &[]))
    }

    /// Matches `inner = outer` where no two values of `inner` equal the same value of `outer`.
    fn split_equality<'e>(
        &self,
        conjunct: &'e Expr,
        schema: &DFSchema,
    ) -> Option<(&'e Expr, Operator, &'e Expr)> {
        let Expr::BinaryExpr(BinaryExpr {
            left,
            op: operator @ (Operator::Eq | Operator::IsNotDistinctFrom),
            right,
        }) = conjunct
        else {
            return None;
        };
        let (inner, outer) = [(&**left, &**right), (&**right, &**left)]
            .into_iter()
            .find(|(inner, outer)| !inner.contains_outer() && !outer.any_column_refs())?;
        let types = [inner.get_type(schema).ok()?, outer.get_type(schema).ok()?];
        let is_injective = match &types {
            _ if types.iter().all(|data_type| data_type.is_string()) => !self.reads_char(outer),
            [inner, outer] if inner == outer => true,
            _ => (types.iter()).all(|data_type| data_type.is_integer() || data_type.is_decimal()),
        };
        is_injective.then_some((inner, *operator, outer))
    }

    /// A `char(n)` equals every text that differs from it in trailing spaces.
    fn reads_char(&self, expr: &Expr) -> bool {
        let scope = Scope::new(vec![self.outer], self.rewriter.inspector);
        let is_char =
            |column: &Column| get_char_length(&Expr::Column(column.clone()), &scope).is_some();
        let reads_char = expr.exists(|expr| {
            Ok(matches!(expr, Expr::OuterReferenceColumn(_, column) if is_char(column)))
        });
        matches!(reads_char, Ok(true))
    }
}
