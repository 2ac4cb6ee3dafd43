//! Names the columns of a select list, and expands the fields of `row.*`.
//!
//! DataFusion's names are case-sensitive and come from expressions. So a column that has no name, or
//! whose name the result shows in another case, is planned under an internal one.

use std::collections::HashSet;
use std::ops::ControlFlow;

use datafusion_common::Result;
use datafusion_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion_hive_sql::ALIASED_WILDCARD;
use sqlparser::ast::{
    AccessExpr, Array, Expr, Ident, Join, JoinConstraint, JoinOperator, OrderByKind, Query, Select,
    SelectItem, SelectItemQualifiedWildcardKind, SetExpr, TableAliasColumnDef, TableFactor,
    TableWithJoins, VisitMut, VisitorMut,
};

use super::{create_alias, quote_name};
use crate::error::unsupported;
use crate::syntax::builders::{create_derived_table, create_select, create_wildcard};
use crate::syntax::calls::take_expr;
use crate::syntax::relation_names::list_relation_names;

const INTERNAL_NAME_SEPARATOR: &str = "$$";

/// Returns the internal name of a column that is shown as `name`, or by its position if that is empty.
pub(super) fn create_internal_name(name: &str, serial: usize) -> String {
    format!("{name}{INTERNAL_NAME_SEPARATOR}{serial}")
}

/// Gives the columns of a statement's result the names that Trino does.
pub(super) fn restore_names(plan: LogicalPlan) -> Result<LogicalPlan> {
    let (columns, mut names) = (plan.schema().columns(), Vec::<String>::new());
    for (index, column) in columns.iter().enumerate() {
        // A derived table adds `:1` to the second column of a name.
        let name = match column.name.rsplit_once(':') {
            Some((base, serial))
                if serial.parse::<usize>().is_ok()
                    && columns[..index].iter().any(|earlier| earlier.name == base) =>
            {
                base
            }
            _ => &column.name,
        };
        names.push(
            match name
                .rsplit_once(INTERNAL_NAME_SEPARATOR)
                .filter(|(_, serial)| serial.parse::<usize>().is_ok())
            {
                Some(("", _)) => format!("_col{index}"),
                Some((shown, _)) => shown.into(),
                None => name.into(),
            },
        );
    }
    if columns.iter().map(|column| &column.name).eq(&names) {
        return Ok(plan);
    }
    // DataFusion allows equal names if their qualifiers differ.
    let has_duplicates = HashSet::<&String>::from_iter(&names).len() < names.len();
    let renamed = columns
        .into_iter()
        .zip(names)
        .enumerate()
        .map(|(index, (column, name))| {
            datafusion_expr::Expr::Column(column)
                .alias_qualified(has_duplicates.then(|| format!("_{index}")), name)
        });
    LogicalPlanBuilder::from(plan).project(renamed)?.build()
}

/// Creates the internal names of one statement.
#[derive(Default)]
pub(super) struct ColumnNamer {
    serial: usize,
}

impl ColumnNamer {
    pub(super) fn create_name(&mut self, name: &str) -> Ident {
        self.serial += 1;
        quote_name(create_internal_name(name, self.serial))
    }

    /// Keeps the case of the names of the statement's result. Returns each name with its internal one.
    pub(super) fn preserve_case(&mut self, query: &mut Query) -> Vec<(String, Ident)> {
        let mut body = &mut *query.body;
        let is_single_select = matches!(body, SetExpr::Select(_));
        while let SetExpr::SetOperation { left, .. } = body {
            body = left;
        }
        let (mut renames, mut references) = (Vec::new(), Vec::new());
        match body {
            SetExpr::Query(inner) => renames = self.preserve_case(inner),
            SetExpr::Select(select) => {
                for item in &mut select.projection {
                    let (name, expr) = match item {
                        SelectItem::ExprWithAlias { expr, alias } => (alias.value.clone(), expr),
                        SelectItem::UnnamedExpr(expr)
                            if let Some(name) = find_implicit_name(expr) =>
                        {
                            (name, expr)
                        }
                        _ => continue,
                    };
                    if name != name.to_lowercase() {
                        let alias = self.create_name(&name);
                        // The sort key of a single SELECT can also be the input column of that name.
                        if is_single_select
                            && matches!(expr, Expr::Identifier(input) if input.value.eq_ignore_ascii_case(&name))
                        {
                            references.push(alias.clone());
                        }
                        renames.push((name, alias.clone()));
                        *item = SelectItem::ExprWithAlias {
                            expr: take_expr(expr),
                            alias,
                        };
                    }
                }
            }
            _ => {}
        }
        if let Some(OrderByKind::Expressions(keys)) =
            query.order_by.as_mut().map(|order_by| &mut order_by.kind)
        {
            for key in keys {
                let is_name = matches!(key.expr, Expr::Identifier(_));
                let applicable = renames
                    .iter()
                    .filter(|(_, alias)| is_name || !references.contains(alias));
                let _ = key.expr.visit(&mut NameReplacer {
                    renames: applicable.collect(),
                    hiding_depth: 0,
                });
            }
        }
        renames
    }

    /// Gives an alias to each item whose name DataFusion would take from its expression.
    pub(super) fn name_items(&mut self, select: &mut Select) {
        let relations = list_relation_names(&select.from);
        for item in &mut select.projection {
            let alias = match item {
                SelectItem::ExprWithAlias { alias, .. } => {
                    if !alias.value.contains(INTERNAL_NAME_SEPARATOR) {
                        alias.value = alias.value.to_lowercase();
                    }
                    continue;
                }
                SelectItem::UnnamedExpr(Expr::Identifier(_)) => continue,
                SelectItem::UnnamedExpr(Expr::CompoundIdentifier(parts))
                    if relations.contains(&parts[parts.len() - 2].value.to_lowercase()) =>
                {
                    continue;
                }
                SelectItem::UnnamedExpr(expr) => match find_implicit_name(expr) {
                    Some(name) => quote_name(name.to_lowercase()),
                    None => self.create_name(""),
                },
                _ => continue,
            };
            if let SelectItem::UnnamedExpr(expr) = item {
                *item = SelectItem::ExprWithAlias {
                    expr: take_expr(expr),
                    alias,
                };
            }
        }
    }

    /// Replaces each `row.*` with the columns of `CROSS JOIN UNNEST(ARRAY[row])`.
    pub(super) fn expand_rows(&mut self, select: &mut Select) -> Result<()> {
        let relations = list_relation_names(&select.from);
        let has_wildcard = select
            .projection
            .iter()
            .any(|item| matches!(item, SelectItem::Wildcard(_)));
        for item in std::mem::take(&mut select.projection) {
            let (row, aliases) = match item {
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::Expr(row), _) => {
                    (row, Vec::new())
                }
                SelectItem::QualifiedWildcard(
                    SelectItemQualifiedWildcardKind::ObjectName(name),
                    _,
                ) if let parts =
                    Vec::from_iter(name.0.iter().filter_map(|part| part.as_ident().cloned()))
                    && parts
                        .last()
                        .is_some_and(|last| !relations.contains(&last.value.to_lowercase())) =>
                {
                    (create_reference(parts), Vec::new())
                }
                SelectItem::ExprWithAliases { expr, aliases } => match strip_wildcard(expr) {
                    Some(row) if aliases.len() > 1 => (row, aliases),
                    _ => {
                        return unsupported(
                            "a list of aliases is supported only after .* and for two or more columns",
                        );
                    }
                },
                other => {
                    select.projection.push(other);
                    continue;
                }
            };
            if has_wildcard {
                return unsupported(
                    "the fields of a row cannot be selected with .* beside a plain *",
                );
            }
            let mut alias = create_alias(self.create_name("row"));
            alias
                .columns
                .extend(aliases.iter().map(|name| TableAliasColumnDef {
                    name: name.clone(),
                    data_type: None,
                }));
            // Trino shows these aliases in their canonical form, which is upper case.
            select
                .projection
                .extend(aliases.iter().map(|name| SelectItem::ExprWithAlias {
                    expr: Expr::CompoundIdentifier(vec![alias.name.clone(), name.clone()]),
                    alias: quote_name(if name.quote_style.is_some() {
                        name.value.clone()
                    } else {
                        name.value.to_uppercase()
                    }),
                }));
            if aliases.is_empty() {
                let qualifier =
                    SelectItemQualifiedWildcardKind::ObjectName(alias.name.clone().into());
                select
                    .projection
                    .push(SelectItem::QualifiedWildcard(qualifier, Default::default()));
            }
            let relation = match row {
                Expr::Identifier(table) if relations.contains(&table.value.to_lowercase()) => {
                    rename_relation(select, alias)?;
                    continue;
                }
                row => TableFactor::UNNEST {
                    alias: Some(alias),
                    array_exprs: vec![Expr::Array(Array {
                        elem: vec![row],
                        named: true,
                    })],
                    with_offset: false,
                    with_offset_alias: None,
                    with_ordinality: false,
                },
            };
            match select.from.last_mut() {
                Some(from) => from.joins.push(create_cross_join(relation)),
                None => select.from.push(TableWithJoins {
                    relation,
                    joins: Vec::new(),
                }),
            }
        }
        Ok(())
    }
}

/// Makes the only relation of `select`, with its WHERE clause, a derived table called `alias`.
fn rename_relation(select: &mut Select, alias: sqlparser::ast::TableAlias) -> Result<()> {
    let (Some(from), true) = (
        select.from.pop().filter(|from| from.joins.is_empty()),
        select.from.is_empty(),
    ) else {
        return unsupported("table.* with a list of aliases is not supported in a join");
    };
    let mut inner = create_select(create_wildcard(), from);
    if let SetExpr::Select(inner) = &mut inner {
        inner.selection = select.selection.take();
    }
    select.from.push(create_derived_table(inner, Some(alias)));
    Ok(())
}

pub(super) fn create_cross_join(relation: TableFactor) -> Join {
    Join {
        relation,
        global: false,
        join_operator: JoinOperator::CrossJoin(JoinConstraint::None),
    }
}

fn create_reference(mut parts: Vec<Ident>) -> Expr {
    match parts.len() {
        1 => Expr::Identifier(parts.remove(0)),
        _ => Expr::CompoundIdentifier(parts),
    }
}

/// Returns what precedes the `.*` of an item that has a list of aliases.
fn strip_wildcard(expr: Expr) -> Option<Expr> {
    let is_wildcard = |name: &Ident| name.value == ALIASED_WILDCARD;
    match expr {
        Expr::CompoundIdentifier(mut parts) => {
            (parts.pop_if(|last| is_wildcard(last))).map(|_| create_reference(parts))
        }
        Expr::CompoundFieldAccess {
            root,
            mut access_chain,
        } => access_chain
            .pop_if(
                |last| matches!(last, AccessExpr::Dot(Expr::Identifier(name)) if is_wildcard(name)),
            )
            .map(|_| Expr::CompoundFieldAccess { root, access_chain }),
        _ => None,
    }
}

/// A column, or a field of one, gives its name to an item without an alias. `items[1].name` has none.
pub(super) fn find_implicit_name(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Nested(inner) => find_implicit_name(inner),
        Expr::Identifier(name) => Some(name.value.clone()),
        Expr::CompoundIdentifier(parts) => Some(parts.last()?.value.clone()),
        Expr::CompoundFieldAccess { root, access_chain } => {
            let first = find_implicit_name(root)?;
            access_chain
                .iter()
                .try_fold(first, |_, access| match access {
                    AccessExpr::Dot(field) => find_implicit_name(field),
                    AccessExpr::Subscript(_) => None,
                })
        }
        _ => None,
    }
}

/// Replaces references to result columns in a sort key.
struct NameReplacer<'a> {
    renames: Vec<&'a (String, Ident)>,
    /// The number of enclosing subqueries, aggregate calls and field accesses, whose names are others.
    hiding_depth: usize,
}

impl NameReplacer<'_> {
    fn hides_names(expr: &Expr) -> bool {
        let is_aggregate = crate::syntax::calls::get_function_name(expr).is_some_and(|name| {
            ["count", "sum", "avg", "min", "max"].contains(&&*name)
                || datafusion_hive_functions::TRINO_FUNCTIONS
                    .aggregate
                    .contains_key(&name)
        });
        is_aggregate
            || matches!(
                expr,
                Expr::Subquery(_)
                    | Expr::Exists { .. }
                    | Expr::InSubquery { .. }
                    | Expr::CompoundFieldAccess { .. }
            )
    }
}

impl VisitorMut for NameReplacer<'_> {
    type Break = ();

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        self.hiding_depth += usize::from(Self::hides_names(expr));
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        self.hiding_depth -= usize::from(Self::hides_names(expr));
        if let (0, Expr::Identifier(name)) = (self.hiding_depth, expr)
            && let Some((_, internal)) = self
                .renames
                .iter()
                .find(|(shown, _)| shown.to_lowercase() == name.value.to_lowercase())
        {
            name.clone_from(internal);
        }
        ControlFlow::Continue(())
    }
}
