//! Replaces `IN`, `EXISTS`, `ANY`, `ALL`, correlated scalar subqueries and `LATERAL` with joins.
//!
//! DataFusion's own rules cover only some positions and shapes, treat NULL as false outside a
//! top-level conjunct, and move correlated filters past operators that they do not commute with.
//! Subqueries are replaced from the inside out, so each is flat by the time its parent is reached.
//! Only uncorrelated scalar subqueries remain, which DataFusion evaluates once, unless the session
//! disables that, as one on a cluster does.

mod correlation;
mod domain;
mod predicate;
mod pull_up;
mod scalar;

use std::cell::Cell;
use std::sync::Arc;

use datafusion_common::config::ConfigOptions;
use datafusion_common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion_common::{Column, Result};
use datafusion_expr::expr::{Exists, InSubquery, SetComparison};
use datafusion_expr::utils::{conjunction, split_conjunction_owned};
use datafusion_expr::{
    Distinct, Expr, Filter, Join, JoinType, LogicalPlan, LogicalPlanBuilder, Subquery,
    SubqueryAlias, lit,
};

use self::correlation::{Correlation, Decorrelated, rebuild_join};
use super::{map_node_expressions, select_columns};
use crate::TableInspector;
use crate::error::unsupported;

/// Replaces the subqueries of `plan`.
pub(super) fn replace_subqueries(
    plan: LogicalPlan,
    inspector: &dyn TableInspector,
    options: &ConfigOptions,
) -> Result<LogicalPlan> {
    let rewriter = SubqueryRewriter {
        inspector,
        keeps_scalars: (options.optimizer).enable_physical_uncorrelated_scalar_subquery,
        name_count: Cell::new(0),
    };
    let plan = plan
        .transform_up_with_subqueries(|node| {
            (node.map_children(unwrap_independent_lateral)?)
                .transform_data(|node| rewriter.rewrite_node(node))
        })
        .data()?;
    match list_outer_columns(&plan).first() {
        Some(column) => unsupported(format!(
            "a subquery in this position cannot refer to {column}"
        )),
        None => Ok(plan),
    }
}

struct SubqueryRewriter<'a> {
    inspector: &'a dyn TableInspector,
    /// Whether DataFusion evaluates the uncorrelated scalar subqueries.
    keeps_scalars: bool,
    name_count: Cell<usize>,
}

impl SubqueryRewriter<'_> {
    /// Returns a name for a generated column or relation, unique within the plan.
    fn create_name(&self) -> String {
        self.name_count.update(|count| count + 1);
        format!("__subquery_{}", self.name_count.get())
    }

    /// Returns the subquery of `expr` if it must be replaced.
    fn get_subquery<'e>(&self, expr: &'e Expr) -> Option<&'e Subquery> {
        match expr {
            Expr::Exists(Exists { subquery, .. })
            | Expr::InSubquery(InSubquery { subquery, .. })
            | Expr::SetComparison(SetComparison { subquery, .. }) => Some(subquery),
            Expr::ScalarSubquery(subquery)
                if !subquery.outer_ref_columns.is_empty()
                    || self.needs_join(&subquery.subquery) =>
            {
                Some(subquery)
            }
            _ => None,
        }
    }

    /// Whether DataFusion cannot evaluate `plan` as a scalar subquery.
    fn needs_join(&self, plan: &LogicalPlan) -> bool {
        !self.keeps_scalars || !list_outer_columns(plan).is_empty()
    }

    fn contains_subquery(&self, expr: &Expr) -> bool {
        let search = expr.exists(|expr| Ok(self.get_subquery(expr).is_some()));
        matches!(search, Ok(true))
    }

    /// Splits `predicate` into the conjuncts that have a subquery to replace, and the others.
    fn partition_conjuncts(&self, predicate: Option<Expr>) -> (Vec<Expr>, Vec<Expr>) {
        let conjuncts = predicate.into_iter().flat_map(split_conjunction_owned);
        conjuncts.partition(|conjunct| self.contains_subquery(conjunct))
    }

    fn rewrite_node(&self, node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
        let is_lateral = matches!(&node, LogicalPlan::Join(join) if get_lateral(join).is_some());
        let has_subquery = node.apply_expressions(|expr| {
            Ok(match self.contains_subquery(expr) {
                true => TreeNodeRecursion::Stop,
                false => TreeNodeRecursion::Continue,
            })
        })? == TreeNodeRecursion::Stop;
        if !is_lateral && !has_subquery {
            return Ok(Transformed::no(node));
        }
        let columns = node.schema().columns();
        let plan = match node {
            LogicalPlan::Filter(filter) => {
                self.rewrite_filter(Arc::unwrap_or_clone(filter.input), filter.predicate)?
            }
            LogicalPlan::Join(join) => self.rewrite_join(self.flatten_lateral(join)?)?,
            LogicalPlan::Projection(_)
            | LogicalPlan::Aggregate(_)
            | LogicalPlan::Window(_)
            | LogicalPlan::Sort(_)
            | LogicalPlan::Distinct(Distinct::On(_)) => {
                let mut input = OuterQuery::new(self, expose_outer_columns(&node)?);
                let node = map_node_expressions(node, |expr| input.replace_subqueries(expr))?;
                node.data
                    .map_children(|_| Ok(Transformed::yes(input.plan.clone())))?
                    .data
                    .recompute_schema()?
            }
            other => return Ok(Transformed::no(other)),
        };
        select_columns(plan, columns).map(Transformed::yes)
    }

    /// The conjuncts without a subquery go below the joins, where they can be pushed down.
    fn rewrite_filter(&self, input: LogicalPlan, predicate: Expr) -> Result<LogicalPlan> {
        let (subqueries, others) = self.partition_conjuncts(Some(predicate));
        let mut input = OuterQuery::new(self, add_filter(input, others)?);
        for conjunct in subqueries {
            input.filter_rows(conjunct)?;
        }
        Ok(input.plan)
    }

    fn rewrite_join(&self, mut join: Join) -> Result<LogicalPlan> {
        let (subqueries, mut others) = self.partition_conjuncts(join.filter.take());
        let [left, right] = [&join.left, &join.right].map(|side| LogicalPlan::clone(side));
        if join.join_type == JoinType::Inner {
            let joined = rebuild_join(&join, left, right, others)?;
            return match conjunction(subqueries) {
                Some(predicate) => self.rewrite_filter(joined, predicate),
                None => Ok(joined),
            };
        }
        let mut sides = [left, right].map(|side| OuterQuery::new(self, side));
        for conjunct in subqueries {
            let replaced = conjunct.transform_up(|expr| {
                let Some(subquery) = self.get_subquery(&expr) else {
                    return Ok(Transformed::no(expr));
                };
                let mut columns = list_outer_columns(&subquery.subquery);
                columns.extend(expr.column_refs().into_iter().cloned());
                let reads_side = |side: &OuterQuery| {
                    (columns.iter()).any(|column| side.plan.schema().has_column(column))
                };
                match (reads_side(&sides[0]), reads_side(&sides[1])) {
                    (true, true) => unsupported(
                        "a subquery in the ON condition of an outer join cannot refer to both sides of the join",
                    ),
                    (_, is_right) => sides[usize::from(is_right)].replace_subqueries(expr),
                }
            })?;
            others.push(replaced.data);
        }
        let [left, right] = sides.map(|side| side.plan);
        rebuild_join(&join, left, right, others)
    }

    /// Moves the correlation of a `LATERAL` subquery into the condition of its join.
    fn flatten_lateral(&self, mut join: Join) -> Result<Join> {
        let Some((subquery, alias)) = get_lateral(&join) else {
            return Ok(join);
        };
        let correlation = Correlation::new(self, &join.left);
        let mut rows = correlation.decorrelate(&subquery.subquery, false)?;
        if let Some(alias) = alias {
            rows.plan = correlation::alias_with_keys(rows.plan, alias, &rows.keys)?;
        }
        let predicates = rows.predicates.into_iter();
        let predicates = predicates.map(|predicate| correlation.bind_references(predicate));
        let predicates = predicates.collect::<Result<Vec<_>>>()?;
        join.filter = conjunction(predicates.into_iter().chain(join.filter.take()));
        join.right = Arc::new(rows.plan);
        Ok(join)
    }
}

/// Returns the input of `node`. A subquery in `ORDER BY` may refer to columns that the select list
/// below lacks, which are added to it.
fn expose_outer_columns(node: &LogicalPlan) -> Result<LogicalPlan> {
    let input = node.inputs()[0];
    let (LogicalPlan::Sort(_), LogicalPlan::Projection(projection)) = (node, input) else {
        return Ok(input.clone());
    };
    let mut missing = Vec::new();
    node.apply_subqueries(|subquery| {
        missing.extend(list_outer_columns(subquery));
        Ok(TreeNodeRecursion::Continue)
    })?;
    missing.retain(|column| {
        !input.schema().has_column(column) && projection.input.schema().has_column(column)
    });
    missing.sort();
    missing.dedup();
    let rows = LogicalPlan::clone(&projection.input);
    correlation::project_with_keys(rows, projection.expr.clone(), &missing)
}

/// The rows on which subqueries are evaluated.
struct OuterQuery<'a> {
    rewriter: &'a SubqueryRewriter<'a>,
    /// The rows before any join with a subquery.
    input: LogicalPlan,
    plan: LogicalPlan,
}

impl<'a> OuterQuery<'a> {
    fn new(rewriter: &'a SubqueryRewriter<'a>, input: LogicalPlan) -> Self {
        Self {
            rewriter,
            plan: input.clone(),
            input,
        }
    }

    fn get_correlation(&self) -> Correlation<'_> {
        Correlation::new(self.rewriter, &self.input)
    }

    /// Returns `expr` over the columns that joins with its subqueries add.
    fn replace_subqueries(&mut self, expr: Expr) -> Result<Transformed<Expr>> {
        expr.transform_up(|expr| match expr {
            _ if self.rewriter.get_subquery(&expr).is_none() => Ok(Transformed::no(expr)),
            Expr::ScalarSubquery(subquery) => self.evaluate_scalar(subquery).map(Transformed::yes),
            _ => self.evaluate_predicate(expr).map(Transformed::yes),
        })
    }

    /// Joins `rows`, whose columns all have generated names. Returns their relation's name.
    fn join_rows(&mut self, rows: Decorrelated, join_type: JoinType) -> Result<String> {
        let relation = self.rewriter.create_name();
        let schema = Arc::clone(rows.plan.schema());
        let condition = conjunction(rows.predicates).unwrap_or(lit(true));
        let condition = condition.transform_up(|expr| match expr {
            Expr::Column(column) if schema.has_column(&column) => Ok(Transformed::yes(
                Expr::Column(Column::new(Some(relation.as_str()), column.name)),
            )),
            other => Ok(Transformed::no(other)),
        })?;
        let condition = self.get_correlation().bind_references(condition.data)?;
        let right = LogicalPlanBuilder::from(rows.plan).alias(relation.as_str())?;
        self.plan = LogicalPlanBuilder::from(std::mem::take(&mut self.plan))
            .join_on(right.build()?, join_type, [condition])?
            .build()?;
        Ok(relation)
    }
}

/// A `LATERAL` subquery that reads no outer column is an ordinary relation.
fn unwrap_independent_lateral(input: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    Ok(match input {
        LogicalPlan::Subquery(lateral) if list_outer_columns(&lateral.subquery).is_empty() => {
            Transformed::yes(Arc::unwrap_or_clone(lateral.subquery))
        }
        other => Transformed::no(other),
    })
}

fn get_lateral(join: &Join) -> Option<(&Subquery, Option<&SubqueryAlias>)> {
    match &*join.right {
        LogicalPlan::Subquery(subquery) => Some((subquery, None)),
        LogicalPlan::SubqueryAlias(alias) => match &*alias.input {
            LogicalPlan::Subquery(subquery) => Some((subquery, Some(alias))),
            _ => None,
        },
        _ => None,
    }
}

/// Returns the columns of enclosing queries that `plan` refers to.
fn list_outer_columns(plan: &LogicalPlan) -> Vec<Column> {
    let references = plan.all_out_ref_exprs().into_iter();
    references
        .filter_map(|reference| match reference {
            Expr::OuterReferenceColumn(_, column) => Some(column),
            _ => None,
        })
        .collect()
}

fn add_filter(
    input: LogicalPlan,
    conjuncts: impl IntoIterator<Item = Expr>,
) -> Result<LogicalPlan> {
    match conjunction(conjuncts) {
        Some(predicate) => Filter::try_new(predicate, Arc::new(input)).map(LogicalPlan::Filter),
        None => Ok(input),
    }
}
