//! Keeps DataFusion's simplifier from intersecting and subtracting `IN` lists.
//!
//! It turns `a IN (1, 2) AND a IN (3, 4)` into false even where `a` is NULL, and treats a NULL or
//! a column in a list as a value that equals no other.

use datafusion_common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion_common::{Column, Result};
use datafusion_expr::{BinaryExpr, Expr, Operator, lit};
use datafusion_hive_functions::StandardFunction::Opaque;
use datafusion_optimizer::simplify_expressions::ExprSimplifier;

/// Simplifies `expr` without combining its `IN` lists.
///
/// # Errors
/// If `simplifier` fails.
pub fn simplify_expr(simplifier: &ExprSimplifier, expr: Expr) -> Result<Expr> {
    reveal_lists(simplifier.simplify(hide_lists(expr)?.data)?).data()
}

/// Whether `expr` is an `IN` list, or a disjunction that the simplifier turns into one.
#[recursive::recursive]
fn is_list(expr: &Expr, is_disjunct: bool) -> bool {
    match expr {
        Expr::InList(list) => !(is_disjunct && list.negated),
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
            Operator::Or => is_list(right, true) && is_list(left, true),
            Operator::Eq => is_disjunct,
            _ => false,
        },
        _ => false,
    }
}

/// Wraps each list that shares a column with a different list. Its own operands are still simplified.
pub(super) fn hide_lists(expr: Expr) -> Result<Transformed<Expr>> {
    let mut lists: Vec<(&Expr, Vec<&Column>)> = Vec::new();
    expr.apply(|expr| {
        if !is_list(expr, false) {
            return Ok(TreeNodeRecursion::Continue);
        }
        lists.push((expr, expr.column_refs().into_iter().collect()));
        Ok(TreeNodeRecursion::Jump)
    })?;
    let overlapping = lists.iter().filter(|(list, columns)| {
        (lists.iter()).any(|(other, others)| {
            others.iter().any(|column| columns.contains(column)) && other != list
        })
    });
    let overlapping: Vec<Expr> = overlapping.map(|(list, _)| Expr::clone(list)).collect();
    if overlapping.is_empty() {
        return Ok(Transformed::no(expr));
    }
    expr.transform_down(|expr| {
        Ok(match overlapping.contains(&expr) {
            // The second argument tells this call from those that the analyzer inserts for good.
            true => Transformed::new(
                Opaque.call([expr, lit(true)]),
                true,
                TreeNodeRecursion::Jump,
            ),
            false => Transformed::no(expr),
        })
    })
}

pub(super) fn reveal_lists(expr: Expr) -> Result<Transformed<Expr>> {
    expr.transform_up(|expr| {
        Ok(match Opaque.get_arguments(&expr) {
            Some([list, _]) => Transformed::yes(list.clone()),
            _ => Transformed::no(expr),
        })
    })
}
