//! Lets a comparison select the default partition by its name.
//!
//! In Hive, a string key of that partition has the value `__HIVE_DEFAULT_PARTITION__`, which scripts
//! compare it with. Here it reads as NULL.

use datafusion_common::tree_node::Transformed;
use datafusion_expr::{BinaryExpr, Expr, lit};
use datafusion_functions::core::expr_fn::coalesce;
use datafusion_hive_model::DEFAULT_PARTITION;

use crate::analyzer::lineage::{Origin, Scope, find_literal};

/// Replaces NULL with the default partition's name in a partition key that `expr` compares with that name.
pub(super) fn name_default_partition(mut expr: Expr, scope: &Scope) -> Transformed<Expr> {
    let is_name = |operand: &Expr| {
        find_literal(operand).and_then(|it| it.try_as_str()?) == Some(DEFAULT_PARTITION)
    };
    let key = match &mut expr {
        Expr::BinaryExpr(BinaryExpr { left, op: _, right }) => match is_name(left) {
            true => Some(right),
            false => is_name(right).then_some(left),
        },
        Expr::InList(test) => test.list.iter().any(is_name).then_some(&mut test.expr),
        _ => None,
    };
    match key.filter(|key| scope.get_type(key).is_string() && is_partition_key(key, scope)) {
        Some(key) => {
            **key = coalesce(vec![std::mem::take(key), lit(DEFAULT_PARTITION)]);
            Transformed::yes(expr)
        }
        None => Transformed::no(expr),
    }
}

fn is_partition_key(expr: &Expr, scope: &Scope) -> bool {
    let is_key = |origin: &Origin| match origin {
        Origin::Expr(expr, scope) | Origin::Cell(expr, scope) => is_partition_key(expr, scope),
        Origin::Table(source, column) => (scope.inspector.get_definition(*source))
            .is_some_and(|table| table.partition_keys.iter().any(|key| key.name == *column)),
    };
    scope
        .find_origins(expr)
        .is_some_and(|origins| origins.iter().all(is_key))
}
