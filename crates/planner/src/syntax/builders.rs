//! Builds queries in a syntax tree.

use sqlparser::ast::helpers::attached_token::AttachedToken;
use sqlparser::ast::{
    BinaryOperator, Expr, GroupByExpr, Ident, Query, Select, SelectFlavor, SelectItem, SetExpr,
    TableAlias, TableAliasColumnDef, TableFactor, TableWithJoins, Values,
};

pub(crate) fn create_query(body: SetExpr) -> Query {
    Query {
        with: None,
        body: Box::new(body),
        order_by: None,
        limit_clause: None,
        fetch: None,
        locks: Vec::new(),
        for_clause: None,
        settings: None,
        format_clause: None,
        pipe_operators: Vec::new(),
    }
}

/// Returns `SELECT item FROM from`.
pub(crate) fn create_select(item: SelectItem, from: TableWithJoins) -> SetExpr {
    SetExpr::Select(Box::new(Select {
        select_token: AttachedToken::empty(),
        optimizer_hints: Vec::new(),
        distinct: None,
        select_modifiers: None,
        top: None,
        top_before_distinct: false,
        projection: vec![item],
        exclude: None,
        into: None,
        from: vec![from],
        lateral_views: Vec::new(),
        prewhere: None,
        selection: None,
        connect_by: Vec::new(),
        group_by: GroupByExpr::Expressions(Vec::new(), Vec::new()),
        cluster_by: Vec::new(),
        distribute_by: Vec::new(),
        sort_by: Vec::new(),
        having: None,
        named_window: Vec::new(),
        qualify: None,
        window_before_qualify: false,
        value_table_mode: None,
        flavor: SelectFlavor::Standard,
    }))
}

pub(crate) fn create_wildcard() -> SelectItem {
    SelectItem::Wildcard(Default::default())
}

/// Returns `(body) alias`, as a FROM clause.
pub(crate) fn create_derived_table(body: SetExpr, alias: Option<TableAlias>) -> TableWithJoins {
    let relation = TableFactor::Derived {
        lateral: false,
        subquery: Box::new(create_query(body)),
        alias,
        sample: None,
    };
    TableWithJoins {
        relation,
        joins: Vec::new(),
    }
}

pub(super) fn create_alias(name: &str, columns: &[Ident]) -> TableAlias {
    let to_column = |name: &Ident| TableAliasColumnDef {
        name: name.clone(),
        data_type: None,
    };
    TableAlias {
        explicit: true,
        name: Ident::new(name),
        columns: columns.iter().map(to_column).collect(),
        at: None,
    }
}

/// Moves the body out of `query`, and leaves an empty one there.
pub(super) fn take_body(query: &mut Query) -> SetExpr {
    let empty = SetExpr::Values(Values {
        explicit_row: false,
        value_keyword: false,
        rows: Vec::new(),
    });
    std::mem::replace(&mut query.body, empty)
}

/// Returns the expression of a select item that has exactly one.
pub(super) fn get_item_expr(item: &SelectItem) -> Option<&Expr> {
    match item {
        SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, alias: _ } => Some(expr),
        _ => None,
    }
}

/// Returns the item of `projection` whose position is the integer literal `expr`.
pub(super) fn resolve_ordinal(expr: &Expr, projection: &[SelectItem]) -> Option<Expr> {
    let Expr::Value(value) = expr else {
        return None;
    };
    let items = projection.get(..value.to_string().parse().ok()?)?;
    let exprs: Option<Vec<_>> = items.iter().map(get_item_expr).collect();
    exprs?.pop().cloned()
}

/// Joins `operands` with `operator` in a balanced tree, so that a long list does not nest deeply.
pub(super) fn combine_exprs(mut operands: Vec<Expr>, operator: &BinaryOperator) -> Option<Expr> {
    if operands.len() < 2 {
        return operands.pop();
    }
    let right = combine_exprs(operands.split_off(operands.len() / 2), operator)?;
    Some(create_binary(
        combine_exprs(operands, operator)?,
        operator,
        right,
    ))
}

pub(crate) fn create_binary(left: Expr, operator: &BinaryOperator, right: Expr) -> Expr {
    Expr::BinaryOp {
        left: Box::new(left),
        op: operator.clone(),
        right: Box::new(right),
    }
}
