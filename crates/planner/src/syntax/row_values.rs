//! Compares row values such as `(a, b)` field by field. DataFusion treats a NULL field as a value.

use datafusion_common::Result;
use sqlparser::ast::BinaryOperator::{And, Eq, Gt, GtEq, Lt, LtEq, NotEq, Or};
use sqlparser::ast::{BinaryOperator, Expr, Ident, SelectItem, SetExpr, UnaryOperator};

use super::builders::{
    combine_exprs, create_alias, create_binary, create_derived_table, create_query, create_select,
};
use super::calls::create_call;
use crate::error::invalid;

pub(super) fn expand_row_comparison(expr: &mut Expr) -> Result<()> {
    let expanded = match expr {
        Expr::BinaryOp {
            left,
            op: operator @ (Eq | NotEq | Lt | LtEq | Gt | GtEq),
            right,
        } => match (&**left, &**right) {
            (Expr::Tuple(left), Expr::Tuple(right)) => compare_rows(left, operator, right)?,
            _ => None,
        },
        Expr::InList {
            expr: operand,
            list,
            negated,
        } if let Expr::Tuple(fields) = &**operand => {
            let compare = |row: &Expr| match row {
                Expr::Tuple(values) => compare_rows(fields, &Eq, values),
                _ => Ok(None),
            };
            let matches = list.iter().map(compare).collect::<Result<Option<_>>>()?;
            let is_member = matches.and_then(|matches| combine_exprs(matches, &Or));
            is_member.map(|is_member| match negated {
                false => is_member,
                true => Expr::UnaryOp {
                    op: UnaryOperator::Not,
                    expr: Box::new(is_member),
                },
            })
        }
        // DataFusion takes one column. The analyzer splits the two structs again.
        Expr::InSubquery {
            expr: operand,
            subquery,
            negated: _,
        } if let Expr::Tuple(fields) = &**operand => {
            let names = (0..fields.len()).map(|index| Ident::new(format!("__field_{index}")));
            let names: Vec<_> = names.collect();
            let alias = create_alias("__row", &names);
            let from = create_derived_table(SetExpr::Query(subquery.clone()), Some(alias));
            let row = create_call("struct", names.into_iter().map(Expr::Identifier));
            **subquery = create_query(create_select(SelectItem::UnnamedExpr(row), from));
            **operand = create_call("struct", fields.clone());
            None
        }
        _ => None,
    };
    if let Some(expanded) = expanded {
        *expr = Expr::Nested(Box::new(expanded));
    }
    Ok(())
}

fn compare_rows(left: &[Expr], operator: &BinaryOperator, right: &[Expr]) -> Result<Option<Expr>> {
    if left.len() != right.len() {
        return invalid(format!(
            "cannot compare a row of {} fields with a row of {}",
            left.len(),
            right.len()
        ));
    }
    let compare = |index: usize, operator: &BinaryOperator| {
        create_binary(left[index].clone(), operator, right[index].clone())
    };
    let comparisons = (0..left.len()).map(|index| compare(index, operator));
    let strict = match operator {
        Eq => return Ok(combine_exprs(comparisons.collect(), &And)),
        NotEq => return Ok(combine_exprs(comparisons.collect(), &Or)),
        Lt | LtEq => Lt,
        _ => Gt,
    };
    // The first pair that is not equal decides.
    Ok(left.len().checked_sub(1).map(|last| {
        (0..last).rfold(compare(last, operator), |rest, index| {
            let tie = create_binary(compare(index, &Eq), &And, rest);
            create_binary(compare(index, &strict), &Or, tie)
        })
    }))
}
