//! A subquery's references to the query that directly encloses it, and the form without them.

use std::sync::Arc;

use datafusion_common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion_common::{Column, Result};
use datafusion_expr::utils::conjunction;
use datafusion_expr::{
    Aggregate, Expr, Join, JoinConstraint, JoinType, LogicalPlan, LogicalPlanBuilder, Projection,
    SubqueryAlias, lit,
};

use super::{SubqueryRewriter, list_outer_columns};

/// A subquery as rows that do not depend on the outer row, and a condition that selects among them.
#[derive(Clone)]
pub(super) struct Decorrelated {
    /// Has the subquery's columns and `keys`.
    pub(super) plan: LogicalPlan,
    /// The generated columns that `predicates` read.
    pub(super) keys: Vec<Column>,
    pub(super) predicates: Vec<Expr>,
    /// Whether the rows that an outer row selects all have the same `keys`.
    pub(super) is_equijoin: bool,
}

impl Decorrelated {
    pub(super) fn new(plan: LogicalPlan) -> Self {
        Self {
            plan,
            keys: Vec::new(),
            predicates: Vec::new(),
            is_equijoin: true,
        }
    }

    pub(super) fn map_plan(
        mut self,
        rewrite: impl FnOnce(LogicalPlan, &[Column]) -> Result<LogicalPlan>,
    ) -> Result<Self> {
        self.plan = rewrite(self.plan, &self.keys)?;
        Ok(self)
    }

    /// Computes `aggregates` for each value of the keys.
    pub(super) fn aggregate(self, aggregates: Vec<Expr>) -> Result<Self> {
        self.map_plan(|plan, keys| aggregate_with_keys(plan, Vec::new(), aggregates, keys))
    }
}

pub(super) struct Correlation<'a> {
    pub(super) rewriter: &'a SubqueryRewriter<'a>,
    pub(super) outer: &'a LogicalPlan,
}

impl<'a> Correlation<'a> {
    pub(super) fn new(rewriter: &'a SubqueryRewriter<'a>, outer: &'a LogicalPlan) -> Self {
        Self { rewriter, outer }
    }

    /// Removes the references to the outer query from `subquery`. Those to queries further out stay.
    pub(super) fn decorrelate(
        &self,
        subquery: &LogicalPlan,
        needs_equijoin: bool,
    ) -> Result<Decorrelated> {
        match self.pull_up(subquery)? {
            Some(rows) if rows.is_equijoin || !needs_equijoin => Ok(rows),
            _ => self.join_domain(subquery),
        }
    }

    /// Like [`decorrelate`](Self::decorrelate), for `values` of each row. Returns their columns too.
    pub(super) fn decorrelate_values(
        &self,
        subquery: LogicalPlan,
        values: Vec<Expr>,
        needs_equijoin: bool,
    ) -> Result<(Decorrelated, Vec<Column>)> {
        let (values, columns): (_, Vec<_>) = (values.into_iter())
            .map(|value| self.name_expr(value))
            .unzip();
        let plan = project_with_keys(subquery, values, &[])?;
        Ok((self.decorrelate(&plan, needs_equijoin)?, columns))
    }

    /// Returns `expr` with a generated name, and the column that it gives.
    pub(super) fn name_expr(&self, expr: Expr) -> (Expr, Column) {
        let name = self.rewriter.create_name();
        let expr = expr.unalias_nested().data;
        (expr.alias(&name), Column::new_unqualified(name))
    }

    /// Returns the columns of the outer query that `plan` refers to.
    pub(super) fn list_columns(&self, plan: &LogicalPlan) -> Vec<Column> {
        let mut columns = list_outer_columns(plan);
        columns.retain(|column| self.outer.schema().has_column(column));
        columns
    }

    pub(super) fn is_independent(&self, plan: &LogicalPlan) -> bool {
        self.list_columns(plan).is_empty()
    }

    pub(super) fn has_reference(&self, expr: &Expr) -> bool {
        let is_reference = |expr: &Expr| {
            Ok(matches!(expr, Expr::OuterReferenceColumn(_, column)
                if self.outer.schema().has_column(column)))
        };
        matches!(expr.exists(is_reference), Ok(true))
    }

    /// Turns the references of `expr` into plain columns, for use above the outer query.
    pub(super) fn bind_references(&self, expr: Expr) -> Result<Expr> {
        expr.transform_up(|expr| match expr {
            Expr::OuterReferenceColumn(_, column) if self.outer.schema().has_column(&column) => {
                Ok(Transformed::yes(Expr::Column(column)))
            }
            other => Ok(Transformed::no(other)),
        })
        .data()
    }
}

pub(super) fn to_exprs(columns: &[Column]) -> Vec<Expr> {
    columns.iter().cloned().map(Expr::Column).collect()
}

pub(super) fn project_with_keys(
    input: LogicalPlan,
    mut exprs: Vec<Expr>,
    keys: &[Column],
) -> Result<LogicalPlan> {
    exprs.extend(to_exprs(keys));
    Projection::try_new(exprs, Arc::new(input)).map(LogicalPlan::Projection)
}

pub(super) fn aggregate_with_keys(
    input: LogicalPlan,
    mut groups: Vec<Expr>,
    aggregates: Vec<Expr>,
    keys: &[Column],
) -> Result<LogicalPlan> {
    groups.extend(to_exprs(keys));
    Aggregate::try_new(Arc::new(input), groups, aggregates).map(LogicalPlan::Aggregate)
}

/// Gives `input` the name that `alias` has. The `keys` stay unqualified.
pub(super) fn alias_with_keys(
    input: LogicalPlan,
    alias: &SubqueryAlias,
    keys: &[Column],
) -> Result<LogicalPlan> {
    let aliased = LogicalPlanBuilder::from(input).alias(alias.alias.clone())?;
    let exprs = aliased.schema().columns().into_iter().map(|column| {
        match keys.iter().find(|key| key.name == column.name) {
            Some(key) => Expr::Column(column).alias(&key.name),
            None => Expr::Column(column),
        }
    });
    project_with_keys(aliased.build()?, exprs.collect(), &[])
}

/// Returns `join` with other inputs, and `conditions` as its filter.
pub(super) fn rebuild_join(
    join: &Join,
    left: LogicalPlan,
    right: LogicalPlan,
    conditions: impl IntoIterator<Item = Expr>,
) -> Result<LogicalPlan> {
    let needs_condition = join.on.is_empty() && join.join_type != JoinType::Inner;
    Join::try_new(
        Arc::new(left),
        Arc::new(right),
        join.on.clone(),
        conjunction(conditions).or(needs_condition.then(|| lit(true))),
        join.join_type,
        JoinConstraint::On,
        join.null_equality,
        join.null_aware,
    )
    .map(LogicalPlan::Join)
}

/// Whether each output row of a join of this type comes from a row of its left input.
pub(super) fn is_driven_by_left(join_type: JoinType) -> bool {
    use JoinType::{Inner, Left, LeftAnti, LeftMark, LeftSemi};
    matches!(join_type, Inner | Left | LeftSemi | LeftAnti | LeftMark)
}
