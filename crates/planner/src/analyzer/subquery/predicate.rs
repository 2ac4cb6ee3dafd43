//! Evaluates `EXISTS`, `IN`, `ANY` and `ALL` in three-valued logic.
//!
//! `x op ANY (rows)` is true if the comparison is true for a row, else NULL if it is NULL for a row,
//! else false. `IN` is `= ANY`, and `x op ALL` is the negation of `ANY` with the opposite operator.

use std::sync::Arc;

use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_common::{Column, Result, ScalarValue, internal_err};
use datafusion_expr::expr::SetQuantifier;
use datafusion_expr::utils::disjunction;
use datafusion_expr::{
    BinaryExpr, Distinct, Expr, ExprSchemable, FetchType, JoinType, LogicalPlan,
    LogicalPlanBuilder, Operator, binary_expr, case, lit, not, scalar_subquery, when,
};
use datafusion_functions_aggregate::expr_fn::{bool_or, count, max, min};

use super::correlation::{Decorrelated, to_exprs};
use super::{OuterQuery, add_filter};
use crate::error::unsupported;

/// A condition on the outer row that is never NULL.
enum Condition {
    Scalar(Expr),
    /// Whether the outer row selects any of these rows.
    Exists(Box<Decorrelated>),
}

/// A subquery predicate, before the negation that `is_negated` asks for.
struct Predicate {
    is_true: Condition,
    /// Whether the predicate is NULL unless it is true. `None` if it never is.
    is_unknown: Option<Condition>,
    is_negated: bool,
}

impl OuterQuery<'_> {
    /// Keeps the rows for which `conjunct` is true.
    pub(super) fn filter_rows(&mut self, mut conjunct: Expr) -> Result<()> {
        let mut is_expected = true;
        while let Expr::Not(operand) = conjunct {
            (conjunct, is_expected) = (*operand, !is_expected);
        }
        if !is_predicate(&conjunct) {
            let conjunct = if is_expected { conjunct } else { not(conjunct) };
            let condition = self.replace_in_filter(conjunct)?;
            return self.require(Condition::Scalar(condition), true);
        }
        let predicate = self.plan_predicate(conjunct)?;
        is_expected ^= predicate.is_negated;
        self.require(predicate.is_true, is_expected)?;
        match predicate.is_unknown {
            Some(is_unknown) if !is_expected => self.require(is_unknown, false),
            _ => Ok(()),
        }
    }

    /// Below `AND` and `OR` in a filter, NULL is as good as false, which saves a join.
    #[recursive::recursive]
    fn replace_in_filter(&mut self, expr: Expr) -> Result<Expr> {
        match expr {
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: operator @ (Operator::And | Operator::Or),
                right,
            }) => {
                let left = self.replace_in_filter(*left)?;
                Ok(binary_expr(left, operator, self.replace_in_filter(*right)?))
            }
            Expr::InSubquery(ref call) if !call.negated => {
                let predicate = self.plan_predicate(expr)?;
                self.evaluate_condition(predicate.is_true)
            }
            other => Ok(self.replace_subqueries(other)?.data),
        }
    }

    pub(super) fn evaluate_predicate(&mut self, expr: Expr) -> Result<Expr> {
        let predicate = self.plan_predicate(expr)?;
        let mut value = self.evaluate_condition(predicate.is_true)?;
        if let Some(is_unknown) = predicate.is_unknown {
            value = when(value, lit(true))
                .when(
                    self.evaluate_condition(is_unknown)?,
                    lit(ScalarValue::Boolean(None)),
                )
                .otherwise(lit(false))?;
        }
        Ok(if predicate.is_negated {
            not(value)
        } else {
            value
        })
    }

    fn require(&mut self, condition: Condition, is_expected: bool) -> Result<()> {
        match (condition, is_expected) {
            (Condition::Scalar(condition), _) => {
                let condition = if is_expected {
                    condition
                } else {
                    not(condition)
                };
                self.plan = add_filter(std::mem::take(&mut self.plan), [condition])?;
            }
            (Condition::Exists(rows), true) => drop(self.join_rows(*rows, JoinType::LeftSemi)?),
            (Condition::Exists(rows), false) => drop(self.join_rows(*rows, JoinType::LeftAnti)?),
        }
        Ok(())
    }

    fn evaluate_condition(&mut self, condition: Condition) -> Result<Expr> {
        match condition {
            Condition::Scalar(condition) => Ok(condition),
            Condition::Exists(rows) => {
                let relation = self.join_rows(*rows, JoinType::LeftMark)?;
                Ok(Expr::Column(Column::new(Some(relation), "mark")))
            }
        }
    }

    fn plan_predicate(&mut self, expr: Expr) -> Result<Predicate> {
        let expr = expr.map_children(|operand| -> Result<Transformed<Expr>> {
            self.replace_subqueries(operand)
        })?;
        let (operand, operator, subquery, is_negated) = match expr.data {
            Expr::Exists(exists) => {
                return Ok(Predicate {
                    is_true: self.plan_exists(&exists.subquery.subquery)?,
                    is_unknown: None,
                    is_negated: exists.negated,
                });
            }
            Expr::InSubquery(call) => (call.expr, Operator::Eq, call.subquery, call.negated),
            Expr::SetComparison(call) => match (call.quantifier, call.op.negate()) {
                (SetQuantifier::Any, _) => (call.expr, call.op, call.subquery, false),
                (SetQuantifier::All, Some(opposite)) => (call.expr, opposite, call.subquery, true),
                _ => return unsupported(format!("{} ALL (subquery) is not supported", call.op)),
            },
            other => return internal_err!("{other} is not a subquery predicate"),
        };
        let subquery = Arc::unwrap_or_clone(subquery.subquery);
        let (is_true, is_unknown) = self.plan_any(*operand, operator, subquery)?;
        Ok(Predicate {
            is_true,
            is_unknown: Some(is_unknown),
            is_negated,
        })
    }

    fn plan_exists(&self, mut subquery: &LogicalPlan) -> Result<Condition> {
        while preserves_emptiness(subquery)? {
            subquery = subquery.inputs()[0];
        }
        let correlation = self.get_correlation();
        if !self.rewriter.needs_join(subquery) {
            let first_row = LogicalPlanBuilder::from(subquery.clone()).limit(0, Some(1))?;
            let rows = Decorrelated::new(first_row.build()?);
            return self.summarize(rows, vec![count(lit(1))], |row_count| {
                Ok(row_count.gt(lit(0_i64)))
            });
        }
        let (rows, _) = correlation.decorrelate_values(subquery.clone(), vec![lit(true)], false)?;
        Ok(Condition::Exists(Box::new(rows)))
    }

    fn plan_any(
        &self,
        operand: Expr,
        operator: Operator,
        subquery: LogicalPlan,
    ) -> Result<(Condition, Condition)> {
        let (operands, subquery, values) = split_row_values(operand, operator, subquery);
        let correlation = self.get_correlation();
        let (rows, values) = correlation.decorrelate_values(subquery, values, false)?;
        let comparisons: Vec<_> = (operands.iter().zip(to_exprs(&values)))
            .map(|(operand, value)| binary_expr(operand.clone(), operator, value))
            .collect();
        let find_rows = |predicates: Vec<Expr>| {
            let mut rows = rows.clone();
            rows.predicates.extend(predicates);
            Condition::Exists(Box::new(rows))
        };
        let ([operand], [value]) = (&*operands, &*to_exprs(&values)) else {
            let may_match = comparisons.iter().cloned().map(Expr::is_not_false);
            let is_unknown = find_rows(may_match.collect());
            return Ok((find_rows(comparisons), is_unknown));
        };
        let types = [
            operand.get_type(self.plan.schema())?,
            value.get_type(rows.plan.schema())?,
        ];
        let has_same_order = types.iter().all(|data_type| data_type.is_numeric())
            || types.iter().all(|data_type| data_type.is_string())
            || types[0] == types[1] && types[0].is_primitive();
        // Comparing with the extreme values takes linear time, unlike a join on an inequality.
        let extremes = match operator {
            Operator::Gt | Operator::GtEq if has_same_order => vec![min(value.clone())],
            Operator::Lt | Operator::LtEq if has_same_order => vec![max(value.clone())],
            Operator::NotEq if has_same_order => vec![min(value.clone()), max(value.clone())],
            _ => Vec::new(),
        };
        let is_true = match extremes.is_empty() {
            true => find_rows(comparisons),
            false => self.summarize(rows.clone(), extremes, |extreme| {
                Ok(binary_expr(operand.clone(), operator, extreme).is_true())
            })?,
        };
        let is_unknown =
            self.summarize(rows, vec![bool_or(value.clone().is_null())], |has_null| {
                case(has_null)
                    .when(lit(true), lit(true))
                    .when(lit(false), operand.clone().is_null())
                    .otherwise(lit(false))
            })?;
        Ok((is_true, is_unknown))
    }

    /// Returns whether `test` holds for one of the `aggregates` of the `rows` with some key.
    fn summarize(
        &self,
        rows: Decorrelated,
        aggregates: Vec<Expr>,
        test: impl Fn(Expr) -> Result<Expr>,
    ) -> Result<Condition> {
        let test_any = |results: Vec<Expr>| {
            let tests = results.into_iter().map(&test).collect::<Result<Vec<_>>>();
            tests.map(|tests| disjunction(tests).unwrap_or(lit(false)))
        };
        let correlation = self.get_correlation();
        let (aggregates, results): (Vec<_>, Vec<_>) = (aggregates.into_iter())
            .map(|aggregate| correlation.name_expr(aggregate))
            .unzip();
        if rows.predicates.is_empty() && !self.rewriter.needs_join(&rows.plan) {
            let to_subquery = |aggregate| {
                let summary = rows.clone().aggregate(vec![aggregate]);
                summary.map(|summary| scalar_subquery(Arc::new(summary.plan)))
            };
            let results = aggregates.into_iter().map(to_subquery);
            return test_any(results.collect::<Result<_>>()?).map(Condition::Scalar);
        }
        let mut summary = rows.aggregate(aggregates)?;
        summary.predicates.push(test_any(to_exprs(&results))?);
        Ok(Condition::Exists(Box::new(summary)))
    }
}

fn is_predicate(expr: &Expr) -> bool {
    matches!(
        expr,
        Expr::Exists(_) | Expr::InSubquery(_) | Expr::SetComparison(_)
    )
}

/// Whether `plan` has rows exactly if its input has.
fn preserves_emptiness(plan: &LogicalPlan) -> Result<bool> {
    Ok(match plan {
        LogicalPlan::Projection(_) | LogicalPlan::Distinct(Distinct::All(_)) => true,
        LogicalPlan::Sort(sort) => sort.fetch.is_none(),
        LogicalPlan::Limit(limit) => {
            limit.skip.is_none() && matches!(limit.get_fetch_type()?, FetchType::Literal(Some(1..)))
        }
        _ => false,
    })
}

/// Returns the operands, and a plan with the values that they are compared to. `(a, b) IN (...)`
/// arrives as a `struct` on each side, whose fields are compared one by one.
fn split_row_values(
    operand: Expr,
    operator: Operator,
    subquery: LogicalPlan,
) -> (Vec<Expr>, LogicalPlan, Vec<Expr>) {
    let get_fields = |expr: &Expr| match expr.clone().unalias() {
        Expr::ScalarFunction(call) if call.name() == "struct" => Some(call.args),
        _ => None,
    };
    if let (Operator::Eq, LogicalPlan::Projection(projection)) = (operator, &subquery)
        && let Some(operands) = get_fields(&operand)
        && let Some(values) = projection.expr.first().and_then(get_fields)
        && operands.len() == values.len()
    {
        return (operands, LogicalPlan::clone(&projection.input), values);
    }
    let values = to_exprs(&subquery.schema().columns());
    (vec![operand], subquery, values)
}
