//! Rejects the clauses that DataFusion's SQL planner would ignore.
//!
//! Nodes are destructured without `..`, so that a field that sqlparser adds fails the build. A field
//! that is bound to `_` is planned, is rejected by DataFusion, or does not affect the result.

use std::ops::ControlFlow;

use datafusion_common::{DataFusionError, Result};
use datafusion_expr::planner::ContextProvider;
use sqlparser::ast::{
    Cte, DuplicateTreatment, Expr, Function, FunctionArgumentList, FunctionArguments, Join,
    OrderBy, PipeOperator, Query, Select, SelectItem, SetExpr, TableAlias, TableFactor,
    TableWithJoins, Visitor, WildcardAdditionalOptions, WindowType, With,
};

use super::to_control_flow;
use crate::error::{invalid, reject_clauses};

/// Runs last, after the rewrites that implement some of these clauses.
pub(super) struct ClauseValidator<'a>(pub(super) &'a dyn ContextProvider);

impl Visitor for ClauseValidator<'_> {
    type Break = DataFusionError;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Self::Break> {
        to_control_flow(validate_query(query))
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Self::Break> {
        to_control_flow(validate_select(select))
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<Self::Break> {
        match factor {
            TableFactor::NestedJoin {
                table_with_joins,
                alias: _,
            } => to_control_flow(validate_joins(table_with_joins)),
            _ => ControlFlow::Continue(()),
        }
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<Self::Break> {
        to_control_flow(validate_expr(expr, self.0))
    }
}

fn validate_query(query: &Query) -> Result<()> {
    let Query {
        with,
        body,
        order_by,
        limit_clause: _,
        fetch: _,
        locks,
        for_clause,
        settings,
        format_clause,
        pipe_operators,
    } = query;
    if let Some(With {
        with_token: _,
        recursive: _,
        cte_tables,
    }) = with
    {
        cte_tables.iter().try_for_each(validate_cte)?;
    }
    let has_interpolate = order_by.as_ref().is_some_and(|order_by| {
        let OrderBy {
            kind: _,
            interpolate,
        } = order_by;
        interpolate.is_some()
    });
    let is_set_operation = matches!(**body, SetExpr::SetOperation { .. });
    reject_clauses([
        (!locks.is_empty(), "FOR UPDATE or FOR SHARE"),
        (for_clause.is_some(), "FOR XML, FOR JSON or FOR BROWSE"),
        (settings.is_some(), "SETTINGS"),
        (format_clause.is_some(), "FORMAT"),
        (has_interpolate, "INTERPOLATE"),
        (
            is_set_operation && has_into(body),
            "INTO in a set operation",
        ),
        (
            pipe_operators.iter().any(has_aggregate_order),
            "ASC or DESC in |> AGGREGATE",
        ),
    ])
}

fn validate_cte(cte: &Cte) -> Result<()> {
    let Cte {
        alias,
        query: _,
        from,
        materialized: _,
        closing_paren_token: _,
    } = cte;
    reject_clauses([(from.is_some(), "FROM after a common table expression")])?;
    validate_alias(alias)
}

pub(crate) fn validate_alias(alias: &TableAlias) -> Result<()> {
    let TableAlias {
        explicit: _,
        name: _,
        columns,
        at,
    } = alias;
    let has_types = columns.iter().any(|column| column.data_type.is_some());
    reject_clauses([
        (at.is_some(), "AT in a table alias"),
        (has_types, "a column type in a table alias"),
    ])
}

#[recursive::recursive]
fn has_into(body: &SetExpr) -> bool {
    match body {
        SetExpr::Select(select) => select.into.is_some(),
        SetExpr::SetOperation {
            left,
            op: _,
            set_quantifier: _,
            right,
        } => has_into(left) || has_into(right),
        _ => false,
    }
}

fn has_aggregate_order(operator: &PipeOperator) -> bool {
    let PipeOperator::Aggregate {
        full_table_exprs,
        group_by_expr,
    } = operator
    else {
        return false;
    };
    (full_table_exprs.iter().chain(group_by_expr)).any(|expr| expr.order_by != Default::default())
}

fn validate_select(select: &Select) -> Result<()> {
    let Select {
        select_token: _,
        optimizer_hints: _,
        distinct: _,
        select_modifiers,
        top: _,
        top_before_distinct: _,
        projection,
        exclude,
        into: _,
        from,
        lateral_views: _,
        prewhere,
        selection: _,
        connect_by,
        group_by: _,
        cluster_by: _,
        distribute_by: _,
        sort_by: _,
        having: _,
        named_window: _,
        qualify: _,
        window_before_qualify: _,
        value_table_mode,
        flavor: _,
    } = select;
    from.iter().try_for_each(validate_joins)?;
    reject_clauses([
        (select_modifiers.is_some(), "a MySQL modifier after SELECT"),
        (exclude.is_some(), "EXCLUDE after the select list"),
        (prewhere.is_some(), "PREWHERE"),
        (!connect_by.is_empty(), "CONNECT BY"),
        (value_table_mode.is_some(), "SELECT AS STRUCT or AS VALUE"),
        (projection.iter().any(has_name_pattern), "* ILIKE"),
    ])
}

fn has_name_pattern(item: &SelectItem) -> bool {
    let (SelectItem::Wildcard(options) | SelectItem::QualifiedWildcard(_, options)) = item else {
        return false;
    };
    let WildcardAdditionalOptions {
        wildcard_token: _,
        opt_ilike,
        opt_exclude: _,
        opt_except: _,
        opt_replace: _,
        opt_rename: _,
        opt_alias: _,
    } = options;
    opt_ilike.is_some()
}

fn validate_joins(from: &TableWithJoins) -> Result<()> {
    from.joins.iter().try_for_each(|join| {
        let Join {
            relation: _,
            global,
            join_operator: _,
        } = join;
        reject_clauses([(*global, "GLOBAL JOIN")])
    })
}

fn validate_expr(expr: &Expr, context: &dyn ContextProvider) -> Result<()> {
    match expr {
        Expr::Function(function) => validate_function(function, context),
        Expr::Trim {
            expr: _,
            trim_where: _,
            trim_what: _,
            trim_characters: Some(characters),
        } => reject_clauses([(characters.len() > 1, "TRIM with more than two arguments")]),
        Expr::Cast {
            kind: _,
            expr: _,
            data_type: _,
            array,
            format,
        } => reject_clauses([
            (*array, "CAST with ARRAY after the type"),
            (format.is_some(), "CAST with FORMAT"),
        ]),
        Expr::Like {
            negated: _,
            any,
            expr: _,
            pattern: _,
            escape_char: _,
        } => reject_clauses([(*any, "LIKE ANY")]),
        _ => Ok(()),
    }
}

fn validate_function(function: &Function, context: &dyn ContextProvider) -> Result<()> {
    let Function {
        name,
        uses_odbc_syntax: _,
        parameters,
        args,
        filter,
        null_treatment,
        over,
        within_group,
    } = function;
    if let Some(WindowType::WindowSpec(window)) = over
        && let Some(base) = &window.window_name
    {
        return invalid(format!("window {base} is not defined"));
    }
    let (is_distinct, clause) = match args {
        FunctionArguments::List(FunctionArgumentList {
            duplicate_treatment,
            args: _,
            clauses,
        }) => (
            *duplicate_treatment == Some(DuplicateTreatment::Distinct),
            clauses.first(),
        ),
        FunctionArguments::Subquery(_) => {
            return reject_clauses([(true, &*format!("a query as the argument list of {name}"))]);
        }
        FunctionArguments::None => (false, None),
    };
    let key = name.to_string().to_lowercase();
    let is_scalar = context.get_function_meta(&key).is_some()
        || context.get_higher_order_meta(&key).is_some()
        || ["unnest", "unnest_outer"].contains(&key.as_str());
    let is_window = over.is_some() && context.get_window_meta(&key).is_some();
    let clauses = [
        (*parameters != FunctionArguments::None, "a parameter list"),
        ((is_scalar || is_window) && is_distinct, "DISTINCT"),
        ((is_scalar || is_window) && filter.is_some(), "FILTER"),
        (is_scalar && over.is_some(), "OVER"),
        (
            is_scalar && null_treatment.is_some(),
            "IGNORE NULLS or RESPECT NULLS",
        ),
        (is_scalar && !within_group.is_empty(), "WITHIN GROUP"),
        (
            is_scalar && clause.is_some(),
            "a clause after its arguments",
        ),
    ];
    match clauses.into_iter().find(|(is_present, _)| *is_present) {
        Some((_, clause)) => invalid(format!("function {name} does not take {clause}")),
        None => Ok(()),
    }
}
