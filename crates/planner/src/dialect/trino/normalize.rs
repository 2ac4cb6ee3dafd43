//! Rewrites Trino's own syntax into forms that the shared rewrites and DataFusion know.

use std::ops::ControlFlow;

use datafusion_common::{DataFusionError, Result};
use datafusion_hive_sql::DISTINCT_GROUPING_KEY;
use sqlparser::ast::{
    Expr, GroupByExpr, Ident, JoinConstraint, JoinOperator, OrderByKind, Query, Select, SelectItem,
    SetExpr, Statement, TableFactor, TableWithJoins, Value, VisitMut, VisitorMut,
};

use super::calls::normalize_listagg;
use super::columns::{ColumnNamer, create_cross_join};
use super::relations::create_empty_row;
use super::{SyntaxTree, create_alias};
use crate::error::unsupported;
use crate::syntax::builders::{create_derived_table, create_query, create_select, create_wildcard};
use crate::syntax::calls::{get_function_name, get_plain_arguments};
use crate::syntax::to_control_flow;

/// Trino's default limit.
const MAX_GROUPING_SET_COUNT: usize = 2048;

pub(super) fn normalize_tree(tree: &mut SyntaxTree) -> Result<()> {
    let mut normalizer = Normalizer::default();
    if let SyntaxTree::Statement(Statement::Query(query)) = tree {
        super::wildcards::expand_wildcards(query);
        if let SetExpr::Select(select) = &mut *query.body {
            normalizer.namer.expand_rows(select)?;
        }
        normalizer.namer.preserve_case(query);
    }
    tree.visit(&mut normalizer)
        .break_value()
        .map_or(Ok(()), Err)
}

#[derive(Default)]
struct Normalizer {
    namer: ColumnNamer,
}

impl VisitorMut for Normalizer {
    type Break = DataFusionError;

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Self::Break> {
        sort_by_distinct_items(query);
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Self::Break> {
        to_control_flow(self.namer.expand_rows(select).and_then(|()| {
            super::wildcards::hide_join_keys(select);
            self.namer.name_items(select);
            normalize_unnests(select);
            deduplicate_grouping_sets(select)
        }))
    }

    /// DataFusion leaves the columns of a derived table without an alias under their inner qualifiers.
    fn post_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Self::Break> {
        if let TableFactor::Derived {
            alias: alias @ None,
            ..
        }
        | TableFactor::UNNEST {
            alias: alias @ None,
            ..
        } = factor
        {
            *alias = Some(create_alias(self.namer.create_name("derived")));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Self::Break> {
        // The grammar keeps the case of a quoted name that ends an item of a select list.
        let fold_case = |name: &mut Ident| {
            if !name.value.contains("$$") {
                name.value = name.value.to_lowercase();
            }
        };
        let function_name = get_function_name(expr);
        match (&mut *expr, function_name.as_deref()) {
            (Expr::Identifier(name), _) => fold_case(name),
            (Expr::CompoundIdentifier(parts), _) => parts.iter_mut().for_each(fold_case),
            (Expr::Function(function), Some("listagg")) => normalize_listagg(function),
            (_, Some("row")) => {
                if let Some(fields) = get_plain_arguments(expr) {
                    *expr = Expr::Tuple(fields.into_iter().cloned().collect());
                }
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

/// Makes each `UNNEST` the right side of a join without a condition, where the shared planner has it.
fn normalize_unnests(select: &mut Select) {
    let is_unnest = |factor: &TableFactor| matches!(factor, TableFactor::UNNEST { .. });
    let take_factor = |factor: &mut TableFactor| {
        std::mem::replace(
            factor,
            create_derived_table(create_empty_row(), None).relation,
        )
    };
    if let Some(first) = select
        .from
        .first_mut()
        .filter(|first| is_unnest(&first.relation))
    {
        first
            .joins
            .insert(0, create_cross_join(take_factor(&mut first.relation)));
    }
    let is_true = |condition: &Expr| matches!(condition, Expr::Value(value) if value.value == Value::Boolean(true));
    for join in select
        .from
        .iter_mut()
        .flat_map(|from| &mut from.joins)
        .filter(|join| is_unnest(&join.relation))
    {
        use JoinOperator::{CrossJoin, FullOuter, Inner, Join, Left, LeftOuter, Right, RightOuter};
        match &join.join_operator {
            Join(JoinConstraint::On(on)) | Inner(JoinConstraint::On(on)) if is_true(on) => {
                join.join_operator = CrossJoin(JoinConstraint::None)
            }
            Left(JoinConstraint::On(on)) | LeftOuter(JoinConstraint::On(on)) if is_true(on) => {}
            CrossJoin(_) => {}
            operator => {
                let relation = take_factor(&mut join.relation);
                let alias = match &relation {
                    TableFactor::UNNEST { alias, .. } => {
                        alias.as_ref().map(|alias| create_alias(alias.name.clone()))
                    }
                    _ => None,
                };
                let rows = create_select(
                    create_wildcard(),
                    TableWithJoins {
                        relation,
                        joins: Vec::new(),
                    },
                );
                let lateral = !matches!(operator, FullOuter(_) | Right(_) | RightOuter(_));
                join.relation = TableFactor::Derived {
                    lateral,
                    subquery: Box::new(create_query(rows)),
                    alias,
                    sample: None,
                };
            }
        }
    }
}

/// Replaces the keys of `GROUP BY DISTINCT` with their distinct grouping sets.
fn deduplicate_grouping_sets(select: &mut Select) -> Result<()> {
    let GroupByExpr::Expressions(keys, _) = &mut select.group_by else {
        return Ok(());
    };
    if !matches!(keys.first(), Some(Expr::Identifier(marker)) if marker.value == DISTINCT_GROUPING_KEY)
    {
        return Ok(());
    }
    let mut sets = vec![Vec::new()];
    let mut multiply = |choices: Vec<Vec<Expr>>| {
        let mut product: Vec<Vec<Expr>> = Vec::new();
        for (set, choice) in sets
            .iter()
            .flat_map(|set| choices.iter().map(move |choice| (set, choice)))
        {
            let mut members = [Vec::as_slice(set), choice].concat();
            members.sort_by_cached_key(|member| member.to_string().to_lowercase());
            members.dedup_by_key(|member| member.to_string().to_lowercase());
            if !product.contains(&members) {
                product.push(members);
            }
            if product.len() > MAX_GROUPING_SET_COUNT {
                return unsupported(format!(
                    "GROUP BY has more than {MAX_GROUPING_SET_COUNT} grouping sets"
                ));
            }
        }
        sets = product;
        Ok(())
    };
    for key in keys.drain(..).skip(1) {
        match key {
            Expr::GroupingSets(choices) => multiply(choices)?,
            Expr::Rollup(elements) => multiply(
                (0..=elements.len())
                    .map(|length| elements[..length].concat())
                    .collect(),
            )?,
            Expr::Cube(elements) => elements
                .into_iter()
                .try_for_each(|element| multiply(vec![element, Vec::new()]))?,
            Expr::Tuple(members) => multiply(vec![members])?,
            other => multiply(vec![vec![other]])?,
        }
    }
    *keys = match sets.as_slice() {
        [only] if !only.is_empty() => only.clone(),
        _ => vec![Expr::GroupingSets(sets)],
    };
    Ok(())
}

/// After `SELECT DISTINCT`, DataFusion sorts only by the names of the select list.
fn sort_by_distinct_items(query: &mut Query) {
    let keys = query.order_by.as_mut().map(|order_by| &mut order_by.kind);
    let (SetExpr::Select(select), Some(OrderByKind::Expressions(keys))) = (&*query.body, keys)
    else {
        return;
    };
    let is_computed = |key: &Expr| !matches!(key, Expr::Identifier(_) | Expr::Value(_));
    for key in keys
        .iter_mut()
        .filter(|key| select.distinct.is_some() && is_computed(&key.expr))
    {
        let alias = select.projection.iter().find_map(|item| match item {
            SelectItem::ExprWithAlias { expr, alias } if *expr == key.expr => Some(alias.clone()),
            _ => None,
        });
        if let Some(alias) = alias {
            key.expr = Expr::Identifier(alias);
        }
    }
}
