//! Rewrites a syntax tree where DataFusion's SQL planner has no hook.

pub(crate) mod builders;
pub(crate) mod calls;
mod duplicate_names;
mod grouping;
mod join_keys;
mod join_outputs;
mod key_references;
mod literals;
mod metadata_columns;
mod query_clauses;
pub(crate) mod relation_names;
mod row_values;
pub(crate) mod scope;
pub(crate) mod scoped_visitor;
mod shadowed_ctes;
mod sort_keys;
mod validation;
mod wildcard_qualifiers;
mod windows;

use std::collections::HashSet;
use std::ops::ControlFlow;

use datafusion_common::{DataFusionError, Result};
use datafusion_expr::planner::ContextProvider;
use sqlparser::ast::{
    AccessExpr, Expr, Query, Select, SetExpr, Value, Visit, VisitMut, VisitorMut,
};

use self::calls::{create_call, get_function_name, get_plain_arguments};
use self::metadata_columns::ColumnReference;
use crate::relation::nest_generators;
use crate::{Planner, SqlDialect, SyntaxTree};

pub(crate) use duplicate_names::restore_duplicate_names;
pub(crate) use metadata_columns::{MetadataColumnMap, get_table_position};
pub(crate) use validation::validate_alias;

/// Rewrites `tree` into the SQL that DataFusion plans as the dialect of `planner` means it.
pub(crate) fn rewrite_tree(tree: &mut SyntaxTree, planner: &Planner) -> Result<MetadataColumnMap> {
    let Planner {
        dialect, session, ..
    } = *planner;
    shadowed_ctes::rename_shadowing_ctes(tree);
    let resolver = join_keys::JoinKeyResolver {
        lists_keys_first: dialect.lists_join_keys_first(),
        alias_count: 0,
    };
    scoped_visitor::rewrite_selects(tree, session, resolver)?;
    scoped_visitor::rewrite_selects(tree, session, wildcard_qualifiers::WildcardQualifier)?;
    dialect.resolve_select_lists(tree, planner)?;
    let mut rewriter = SyntaxRewriter::new(dialect);
    run_visitor(tree, &mut rewriter)?;
    scoped_visitor::rewrite_selects(tree, session, duplicate_names::DuplicateRenamer::default())?;
    run_visitor(tree, &mut sort_keys::SortKeySelector)?;
    Ok(rewriter.metadata_columns)
}

/// Rejects the clauses of a rewritten `tree` that DataFusion would ignore.
pub(crate) fn validate_tree(tree: &impl Visit, context: &dyn ContextProvider) -> Result<()> {
    let outcome = tree.visit(&mut validation::ClauseValidator(context));
    outcome.break_value().map_or(Ok(()), Err)
}

fn run_visitor(
    tree: &mut impl VisitMut,
    visitor: &mut impl VisitorMut<Break = DataFusionError>,
) -> Result<()> {
    tree.visit(visitor).break_value().map_or(Ok(()), Err)
}

/// Applies the rewrites that all dialects share, and those of one dialect.
struct SyntaxRewriter {
    dialect: &'static dyn SqlDialect,
    cte_names: HashSet<String>,
    /// For each enclosing query, the metadata columns that its ORDER BY names.
    order_by_references: Vec<Vec<ColumnReference>>,
    metadata_columns: MetadataColumnMap,
}

impl SyntaxRewriter {
    fn new(dialect: &'static dyn SqlDialect) -> Self {
        Self {
            dialect,
            cte_names: HashSet::new(),
            order_by_references: Vec::new(),
            metadata_columns: MetadataColumnMap::new(),
        }
    }

    fn rewrite_query(&mut self, query: &mut Query) -> Result<()> {
        let ctes = query.with.iter().flat_map(|with| &with.cte_tables);
        self.cte_names
            .extend(ctes.map(|cte| cte.alias.name.value.to_lowercase()));
        self.dialect.rewrite_query(query)?;
        query_clauses::normalize_query(query)?;
        if let SetExpr::Select(select) = &mut *query.body {
            windows::inline_named_windows(select, &mut query.order_by)?;
        }
        self.order_by_references.push(match *query.body {
            SetExpr::Select(_) => metadata_columns::find_references(&query.order_by),
            _ => Vec::new(),
        });
        Ok(())
    }

    fn rewrite_select(&mut self, select: &mut Select) -> Result<()> {
        let references = self.order_by_references.last().cloned().unwrap_or_default();
        metadata_columns::expose_columns(
            select,
            references,
            &self.cte_names,
            &mut self.metadata_columns,
        );
        self.dialect.rewrite_select(select)?;
        nest_generators(select)
    }

    fn rewrite_expr(&self, expr: &mut Expr) -> Result<()> {
        literals::preserve_digits(expr);
        quote_field_names(expr);
        if get_function_name(expr).is_some_and(|name| name == "unix_timestamp")
            && get_plain_arguments(expr).is_some_and(|arguments| arguments.is_empty())
        {
            *expr = create_call("unix_timestamp", [create_call("now", [])]);
        }
        self.dialect.rewrite_expr(expr)?;
        literals::mark_approximate(expr);
        Ok(())
    }
}

fn normalize_select(select: &mut Select) -> Result<()> {
    windows::inline_named_windows(select, &mut None)?;
    grouping::normalize_group_by(select)
}

pub(crate) fn to_control_flow(result: Result<()>) -> ControlFlow<DataFusionError> {
    result.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

impl VisitorMut for SyntaxRewriter {
    type Break = DataFusionError;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Self::Break> {
        to_control_flow(self.rewrite_query(query))
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Self::Break> {
        self.order_by_references.pop();
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Self::Break> {
        to_control_flow(normalize_select(select))
    }

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<Self::Break> {
        to_control_flow(self.rewrite_select(select))
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Self::Break> {
        to_control_flow(row_values::expand_row_comparison(expr))
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Self::Break> {
        to_control_flow(self.rewrite_expr(expr))
    }
}

/// DataFusion takes the field in `people[1].name` only as a string.
pub(crate) fn quote_field_names(expr: &mut Expr) {
    let Expr::CompoundFieldAccess { root, access_chain } = expr else {
        return;
    };
    // Dots straight after a name are part of it.
    let mut in_name = matches!(**root, Expr::Identifier(_));
    for access in access_chain {
        match access {
            AccessExpr::Dot(Expr::Identifier(field)) if !in_name => {
                let name = if field.quote_style.is_some() {
                    field.value.clone()
                } else {
                    field.value.to_lowercase()
                };
                *access = AccessExpr::Dot(Expr::value(Value::SingleQuotedString(name)));
            }
            AccessExpr::Dot(_) => {}
            AccessExpr::Subscript(_) => in_name = false,
        }
    }
}
