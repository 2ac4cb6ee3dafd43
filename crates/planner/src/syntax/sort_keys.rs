//! Lets `ORDER BY` read `t.a` where the select list has an alias `a`. DataFusion would add `t.a` to
//! the select list, and then reject the two names as ambiguous.

use std::ops::ControlFlow;

use datafusion_common::DataFusionError;
use sqlparser::ast::{
    ExcludeSelectItem, Expr, Ident, ObjectName, OrderByKind, PipeOperator, Query, SelectItem,
    SetExpr, VisitorMut, WildcardAdditionalOptions, visit_expressions,
};

use super::builders::get_item_expr;

pub(super) struct SortKeySelector;

impl VisitorMut for SortKeySelector {
    type Break = DataFusionError;

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Self::Break> {
        select_shadowed_keys(query);
        ControlFlow::Continue(())
    }
}

/// Selects each such key under a generated name, which a final projection removes.
fn select_shadowed_keys(query: &mut Query) {
    let (SetExpr::Select(select), Some(OrderByKind::Expressions(keys))) = (
        &mut *query.body,
        query.order_by.as_mut().map(|order_by| &mut order_by.kind),
    ) else {
        return;
    };
    if select.distinct.is_some() || select.into.is_some() {
        return;
    }
    let mut generated = Vec::new();
    for key in keys {
        if is_shadowed(&key.expr, &select.projection) {
            let alias = Ident::with_quote('"', format!("sort_key:{}", generated.len()));
            let expr = std::mem::replace(&mut key.expr, Expr::Identifier(alias.clone()));
            generated.push(ObjectName::from(alias.clone()));
            (select.projection).push(SelectItem::ExprWithAlias { expr, alias });
        }
    }
    if !generated.is_empty() {
        let exprs = vec![SelectItem::Wildcard(WildcardAdditionalOptions {
            opt_exclude: Some(ExcludeSelectItem::Multiple(generated)),
            ..Default::default()
        })];
        (query.pipe_operators).insert(0, PipeOperator::Select { exprs });
    }
}

/// A key that also reads an alias would mean something else in the select list.
fn is_shadowed(key: &Expr, projection: &[SelectItem]) -> bool {
    let is_alias = |name: &Ident| {
        projection.iter().any(|item| {
            matches!(item, SelectItem::ExprWithAlias { alias, .. }
                if alias.value.eq_ignore_ascii_case(&name.value))
        })
    };
    let mut has_conflict = false;
    let search = visit_expressions(key, |expr| {
        match expr {
            Expr::Identifier(name) if is_alias(name) => return ControlFlow::Break(()),
            Expr::CompoundIdentifier(parts) => has_conflict |= parts[1..].iter().any(is_alias),
            _ => {}
        }
        ControlFlow::Continue(())
    });
    let is_selected = || (projection.iter()).any(|item| get_item_expr(item) == Some(key));
    has_conflict && search.is_continue() && !is_selected()
}
