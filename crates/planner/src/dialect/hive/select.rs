//! Rewrites the clauses of a HiveQL `SELECT` into those that DataFusion plans.

use std::collections::{BTreeSet, HashSet};
use std::ops::ControlFlow;

use datafusion_common::Result;
use sqlparser::ast::{
    BinaryOperator, Expr, GroupByExpr, GroupByWithModifier, Ident, JoinConstraint, JoinOperator,
    LateralView, OrderBy, OrderByExpr, OrderByKind, Query, Select, SelectItem,
    SelectItemQualifiedWildcardKind, SetExpr, Value, VisitMut, visit_expressions_mut,
};

use super::expressions::{get_number, type_literal};
use super::precedence::{regroup_joins, regroup_set_operations};
use crate::error::unsupported;
use crate::syntax::builders::{create_binary, create_derived_table, create_select};
use crate::syntax::calls::{create_call, get_function_name, get_plain_arguments};

pub(super) const GENERATORS: [&str; 6] = [
    "explode",
    "inline",
    "json_tuple",
    "parse_url_tuple",
    "posexplode",
    "stack",
];
pub(super) const GROUPING_ID: &str = "grouping__id";

/// Rewrites `query` before its children.
pub(super) fn rewrite_query(query: &mut Query) -> Result<()> {
    regroup_set_operations(&mut query.body);
    convert_sort_by(query);
    if let SetExpr::Select(select) = &mut *query.body {
        replace_grouping_id(&mut query.order_by, &list_grouping_keys(select));
    }
    let mut bodies = vec![&mut *query.body];
    while let Some(body) = bodies.pop() {
        match body {
            SetExpr::SetOperation { left, right, .. } => bodies.extend([&mut **left, &mut **right]),
            SetExpr::Select(select) => rewrite_select(select)?,
            _ => {}
        }
    }
    Ok(())
}

fn rewrite_select(select: &mut Select) -> Result<()> {
    regroup_joins(select);
    remove_repeated_sets(select);
    convert_generator(select)?;
    let keys = list_grouping_keys(select);
    replace_grouping_id(&mut select.projection, &keys);
    replace_grouping_id(&mut select.having, &keys);
    add_unused_keys(select);
    for join in select.from.iter_mut().flat_map(|from| &mut from.joins) {
        use JoinOperator::{CrossJoin, FullOuter, Inner, Left, LeftOuter, Right, RightOuter};
        match &mut join.join_operator {
            CrossJoin(constraint @ (JoinConstraint::On(_) | JoinConstraint::Using(_))) => {
                join.join_operator = Inner(constraint.clone());
            }
            Left(constraint)
            | LeftOuter(constraint)
            | Right(constraint)
            | RightOuter(constraint)
            | FullOuter(constraint)
                if *constraint == JoinConstraint::None =>
            {
                *constraint = JoinConstraint::On(Expr::value(Value::Boolean(true)));
            }
            _ => {}
        }
    }
    Ok(())
}

/// A grouping set that is listed twice gives its rows once.
fn remove_repeated_sets(select: &mut Select) {
    let GroupByExpr::Expressions(keys, modifiers) = &mut select.group_by else {
        return;
    };
    let listed = modifiers.iter_mut().filter_map(|modifier| match modifier {
        GroupByWithModifier::GroupingSets(sets) => Some(sets),
        _ => None,
    });
    for key in listed.chain(keys) {
        if let Expr::GroupingSets(sets) = key {
            let mut seen = HashSet::new();
            sets.retain(|set| seen.insert(BTreeSet::from_iter(set.iter().cloned())));
        }
    }
}

/// In `GROUP BY a, b GROUPING SETS ((a))`, `b` is NULL. DataFusion needs each key in a set, so this
/// adds a set of the unused keys and filters out its rows.
fn add_unused_keys(select: &mut Select) {
    if let GroupByExpr::Expressions(keys, modifiers) = &mut select.group_by
        && let [GroupByWithModifier::GroupingSets(Expr::GroupingSets(sets))] = &mut modifiers[..]
        && let unused = Vec::from_iter(
            keys.iter()
                .filter(|key| !sets.iter().any(|set| set.contains(key)))
                .cloned(),
        )
        && let Some(key) = unused.first()
    {
        let one = Expr::value(Value::Number("1".into(), false));
        let is_listed = create_binary(
            create_call("grouping", [key.clone()]),
            &BinaryOperator::Eq,
            one,
        );
        select.having = Some(match select.having.take() {
            Some(condition) => create_binary(is_listed, &BinaryOperator::And, condition),
            None => is_listed,
        });
        sets.push(unused);
    }
}

/// Types the literals that are whole columns, after the children of `select` are rewritten.
pub(super) fn type_literals(select: &mut Select) {
    for item in &mut select.projection {
        if let SelectItem::ExprWithAlias { expr, alias: _ } = item {
            type_literal(expr);
        }
    }
}

/// SORT BY and CLUSTER BY promise an order within each reducer, and DISTRIBUTE BY that equal keys
/// meet in one. A single sorted result keeps all three promises.
fn convert_sort_by(query: &mut Query) {
    // After a set operation, they are parsed as part of its last operand.
    let last = match &mut *query.body {
        SetExpr::SetOperation { right, .. } => right,
        other => other,
    };
    let SetExpr::Select(select) = last else {
        return;
    };
    if query.order_by.is_some() {
        return;
    }
    let keys = select
        .distribute_by
        .drain(..)
        .chain(select.cluster_by.drain(..));
    let keys = keys.flat_map(|key| match key {
        Expr::Tuple(members) => members,
        other => vec![other],
    });
    let keys = keys.filter(|key| get_function_name(key).is_none_or(|name| name != "rand"));
    let keys = keys.map(|expr| OrderByExpr {
        expr,
        options: Default::default(),
        with_fill: None,
    });
    let mut order: Vec<_> = keys.collect();
    // With a limit, Hive sorts the rows of all reducers once more, by the SORT BY keys alone.
    if query.limit_clause.is_some() && !select.sort_by.is_empty() {
        order.clear();
    }
    order.append(&mut select.sort_by);
    if !order.is_empty() {
        query.order_by = Some(OrderBy {
            kind: OrderByKind::Expressions(order),
            interpolate: None,
        });
    }
}

/// Returns the keys of a GROUP BY with grouping sets, in the order of their bits in `GROUPING__ID`.
fn list_grouping_keys(select: &Select) -> Vec<Expr> {
    let GroupByExpr::Expressions(exprs, modifiers) = &select.group_by else {
        return Vec::new();
    };
    let (mut keys, mut has_sets) = (Vec::new(), !modifiers.is_empty());
    let listed_sets = modifiers.iter().filter_map(|modifier| match modifier {
        GroupByWithModifier::GroupingSets(sets) => Some(sets),
        _ => None,
    });
    for expr in exprs.iter().chain(listed_sets) {
        let members = match expr {
            Expr::Rollup(sets) | Expr::Cube(sets) | Expr::GroupingSets(sets) => {
                has_sets = true;
                sets.concat()
            }
            key => vec![key.clone()],
        };
        for member in members {
            if !keys.contains(&member) {
                keys.push(member);
            }
        }
    }
    if has_sets { keys } else { Vec::new() }
}

fn replace_grouping_id(tree: &mut impl VisitMut, keys: &[Expr]) {
    if keys.is_empty() {
        return;
    }
    let _ = visit_expressions_mut(tree, |expr| {
        if matches!(expr, Expr::Identifier(name) if name.value.eq_ignore_ascii_case(GROUPING_ID)) {
            *expr = create_call("bigint", [create_call("grouping", keys.to_vec())]);
        }
        ControlFlow::<()>::Continue(())
    });
}

/// `SELECT f(a) AS (x, y) FROM ...` becomes `SELECT g.* FROM (SELECT a FROM ...) LATERAL VIEW f(a) g AS x, y`.
fn convert_generator(select: &mut Select) -> Result<()> {
    let (call, aliases) = match &select.projection[..] {
        [SelectItem::UnnamedExpr(call)] => (call, Vec::new()),
        [SelectItem::ExprWithAlias { expr, alias }] => (expr, vec![alias.clone()]),
        [SelectItem::ExprWithAliases { expr, aliases }] => (expr, aliases.clone()),
        items
            if items
                .iter()
                .any(|item| matches!(item, SelectItem::ExprWithAliases { .. })) =>
        {
            return unsupported(
                "a table function beside other columns is not supported; use LATERAL VIEW",
            );
        }
        _ => return Ok(()),
    };
    let name = get_function_name(call).filter(|name| GENERATORS.contains(&name.as_str()));
    let Some((name, arguments)) = name.zip(get_plain_arguments(call)) else {
        return Ok(());
    };
    // The first item keeps the list from being empty. Literals stay outside, where `stack` needs one.
    let mut items = vec![SelectItem::UnnamedExpr(Expr::value(Value::Boolean(true)))];
    let arguments = arguments.into_iter().cloned().map(|argument| {
        if matches!(argument, Expr::Value(_)) || get_number(&argument).is_some() {
            return argument;
        }
        let alias = Ident::new(format!("$argument{}", items.len()));
        items.push(SelectItem::ExprWithAlias {
            expr: argument,
            alias: alias.clone(),
        });
        Expr::Identifier(alias)
    });
    let generator = Ident::new("$generator");
    let view = LateralView {
        lateral_view: create_call(&name, arguments),
        lateral_view_name: generator.clone().into(),
        lateral_col_alias: aliases,
        outer: false,
    };
    let mut input = select.clone();
    input.projection = items;
    let distinct = input.distinct.take();
    let columns = SelectItem::QualifiedWildcard(
        SelectItemQualifiedWildcardKind::ObjectName(generator.into()),
        Default::default(),
    );
    if let SetExpr::Select(outer) = create_select(
        columns,
        create_derived_table(SetExpr::Select(Box::new(input)), None),
    ) {
        *select = Select {
            distinct,
            lateral_views: vec![view],
            ..*outer
        };
    }
    Ok(())
}
