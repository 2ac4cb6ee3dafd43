//! Rewrites the clauses of a query that DataFusion rejects or ignores into ones that it plans.

use std::ops::ControlFlow;

use datafusion_common::Result;
use sqlparser::ast::{
    BinaryOperator, Cte, Expr, Fetch, LimitClause, Offset, OffsetRows, OrderBy, OrderByExpr,
    OrderByKind, Query, Select, SelectItem, SetExpr, SetOperator, Value, WindowSpec, WindowType,
    visit_relations,
};

use super::builders::{
    create_binary, create_derived_table, create_query, create_select, create_wildcard,
    resolve_ordinal, take_body,
};
use super::calls::create_call;
use crate::error::{invalid, unsupported};

pub(super) fn normalize_query(query: &mut Query) -> Result<()> {
    let recursive = query.with.iter_mut().filter(|with| with.recursive);
    (recursive.flat_map(|with| &mut with.cte_tables)).try_for_each(protect_cte_clauses)?;
    rename_minus(&mut query.body);
    // DataFusion ignores ORDER BY ALL unless it has a select list.
    let kind = query.order_by.as_ref().map(|order_by| &order_by.kind);
    if matches!(kind, Some(OrderByKind::All(_))) && !matches!(*query.body, SetExpr::Select(_)) {
        wrap_body(query);
    }
    query
        .fetch
        .take()
        .map_or(Ok(()), |fetch| convert_fetch(query, fetch))
}

fn wrap_body(query: &mut Query) {
    let from = create_derived_table(take_body(query), None);
    *query.body = create_select(create_wildcard(), from);
}

#[recursive::recursive]
fn rename_minus(body: &mut SetExpr) {
    if let SetExpr::SetOperation {
        left,
        op: operator,
        set_quantifier: _,
        right,
    } = body
    {
        if *operator == SetOperator::Minus {
            *operator = SetOperator::Except;
        }
        rename_minus(left);
        rename_minus(right);
    }
}

/// Under `WITH RECURSIVE`, DataFusion plans only the body of a union, and drops its other clauses.
fn protect_cte_clauses(cte: &mut Cte) -> Result<()> {
    let query = &*cte.query;
    let has_clause = query.with.is_some()
        || query.order_by.is_some()
        || query.limit_clause.is_some()
        || query.fetch.is_some()
        || !query.pipe_operators.is_empty();
    if !has_clause || !matches!(*query.body, SetExpr::SetOperation { .. }) {
        return Ok(());
    }
    let name = &cte.alias.name;
    let search = visit_relations(query, |table| match table.0.as_slice() {
        [part]
            if (part.as_ident())
                .is_some_and(|part| part.value.eq_ignore_ascii_case(&name.value)) =>
        {
            ControlFlow::Break(())
        }
        _ => ControlFlow::Continue(()),
    });
    if search.is_break() {
        return unsupported(format!(
            "the recursive query {name} cannot have WITH, ORDER BY, LIMIT or FETCH"
        ));
    }
    *cte.query = create_query(SetExpr::Query(cte.query.clone()));
    Ok(())
}

fn convert_fetch(query: &mut Query, fetch: Fetch) -> Result<()> {
    let Fetch {
        with_ties,
        percent,
        quantity,
    } = fetch;
    if percent {
        return unsupported("FETCH FIRST with PERCENT is not supported");
    }
    let offset = match query.limit_clause.take() {
        None => None,
        Some(LimitClause::LimitOffset {
            limit: None,
            offset,
            limit_by,
        }) if limit_by.is_empty() => offset.map(|offset| offset.value),
        Some(_) => return invalid("a query cannot have both LIMIT and FETCH"),
    };
    let mut limit = Some(quantity.unwrap_or(Expr::value(Value::Number("1".into(), false))));
    if let Some(row_count) = limit.take_if(|_| with_ties) {
        let add = |sum, offset| create_binary(sum, &BinaryOperator::Plus, offset);
        keep_ties(query, offset.iter().cloned().fold(row_count, add))?;
    }
    query.limit_clause = Some(LimitClause::LimitOffset {
        limit,
        offset: offset.map(|value| Offset {
            value,
            rows: OffsetRows::None,
        }),
        limit_by: Vec::new(),
    });
    Ok(())
}

/// Keeps the rows whose rank in the query's order is at most `max_rank`.
fn keep_ties(query: &mut Query, max_rank: Expr) -> Result<()> {
    let Some(OrderBy {
        kind: OrderByKind::Expressions(mut order_by),
        interpolate: _,
    }) = query.order_by.clone()
    else {
        return invalid("FETCH FIRST WITH TIES needs ORDER BY with a list of expressions");
    };
    if !matches!(&*query.body, SetExpr::Select(select) if select.distinct.is_none() && select.qualify.is_none())
    {
        wrap_body(query);
    }
    if let SetExpr::Select(select) = &mut *query.body {
        (order_by.iter_mut()).try_for_each(|key| resolve_sort_key(key, select))?;
        let mut rank = create_call("rank", []);
        if let Expr::Function(function) = &mut rank {
            function.over = Some(WindowType::WindowSpec(WindowSpec {
                window_name: None,
                partition_by: Vec::new(),
                order_by,
                window_frame: None,
            }));
        }
        select.qualify = Some(create_binary(rank, &BinaryOperator::LtEq, max_rank));
    }
    Ok(())
}

/// Replaces a position or an alias, which a window's ORDER BY does not take, with its expression.
fn resolve_sort_key(key: &mut OrderByExpr, select: &Select) -> Result<()> {
    let resolved = match &key.expr {
        Expr::Value(_) => match resolve_ordinal(&key.expr, &select.projection) {
            None => {
                return unsupported(format!(
                    "FETCH FIRST WITH TIES needs the name of column {key} in ORDER BY"
                ));
            }
            item => item,
        },
        Expr::Identifier(name) => select.projection.iter().find_map(|item| match item {
            SelectItem::ExprWithAlias { expr, alias }
                if alias.value.eq_ignore_ascii_case(&name.value) =>
            {
                Some(expr.clone())
            }
            _ => None,
        }),
        _ => None,
    };
    if let Some(expr) = resolved {
        key.expr = expr;
    }
    Ok(())
}
