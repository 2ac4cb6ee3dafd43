//! The columns and names that a wildcard gives in Trino.

use std::collections::HashSet;

use sqlparser::ast::{
    Cte, ExceptSelectItem, Expr, Ident, Join, JoinConstraint, JoinOperator, ObjectName, Query,
    Select, SelectItem, SelectItemQualifiedWildcardKind, SetExpr, TableAlias, TableFactor,
    WildcardAdditionalOptions,
};

use super::columns::find_implicit_name;
use super::quote_name;

/// Leaves the keys of a `USING` join out of `relation.*`: they belong to the join and to neither input.
pub(super) fn hide_join_keys(select: &mut Select) {
    for item in &mut select.projection {
        let SelectItem::QualifiedWildcard(
            SelectItemQualifiedWildcardKind::ObjectName(name),
            options,
        ) = item
        else {
            continue;
        };
        let Some(name) = name.0.last().and_then(|part| part.as_ident()) else {
            continue;
        };
        let is_named = |factor| get_relation_name(factor).is_some_and(|own| is_same(own, name));
        let joins = select.from.iter().flat_map(|from| {
            let joins = from.joins.iter().enumerate();
            joins.filter(|(index, join)| {
                is_named(&join.relation) || *index == 0 && is_named(&from.relation)
            })
        });
        let mut keys = joins
            .flat_map(|(_, join)| get_join_keys(join))
            .filter_map(|key| key.0.last()?.as_ident().cloned());
        if let Some(first_element) = keys.next() {
            options.opt_except.get_or_insert(ExceptSelectItem {
                first_element,
                additional_elements: keys.collect(),
            });
        }
    }
}

fn get_join_keys(join: &Join) -> &[ObjectName] {
    use JoinOperator::{FullOuter, Inner, Left, LeftOuter, Right, RightOuter};
    match &join.join_operator {
        JoinOperator::Join(JoinConstraint::Using(keys))
        | Inner(JoinConstraint::Using(keys))
        | Left(JoinConstraint::Using(keys))
        | LeftOuter(JoinConstraint::Using(keys))
        | Right(JoinConstraint::Using(keys))
        | RightOuter(JoinConstraint::Using(keys))
        | FullOuter(JoinConstraint::Using(keys)) => keys,
        _ => &[],
    }
}

/// Expands each wildcard of a statement's select list whose columns have names in mixed case. A
/// subquery's names are planned in lower case, but the result shows them as they were written.
pub(super) fn expand_wildcards(query: &mut Query) {
    let ctes = query.with.as_ref().map_or(&[][..], |with| &with.cte_tables);
    let SetExpr::Select(select) = &mut *query.body else {
        return;
    };
    let mut items = Vec::new();
    for item in &select.projection {
        let has_upper_case = |name: &String| *name != name.to_lowercase();
        let Some((relation, names)) = resolve_wildcard(item, select, ctes)
            .filter(|(_, names)| names.iter().any(has_upper_case))
        else {
            items.push(item.clone());
            continue;
        };
        items.extend(names.into_iter().map(|name| {
            SelectItem::UnnamedExpr(match &relation {
                Some(relation) => {
                    Expr::CompoundIdentifier(vec![relation.clone(), quote_name(name)])
                }
                None => Expr::Identifier(quote_name(name)),
            })
        }));
    }
    select.projection = items;
}

/// Returns the relation that a wildcard reads and its columns, if the statement itself names each.
fn resolve_wildcard(
    item: &SelectItem,
    select: &Select,
    ctes: &[Cte],
) -> Option<(Option<Ident>, Vec<String>)> {
    let mut joins = select.from.iter().flat_map(|from| &from.joins);
    joins
        .all(|join| get_join_keys(join).is_empty())
        .then_some(())?;
    let is_plain = |options: &WildcardAdditionalOptions| options.to_string().is_empty();
    let mut factors = select.from.iter().flat_map(|from| {
        std::iter::once(&from.relation).chain(from.joins.iter().map(|join| &join.relation))
    });
    let factor = match item {
        SelectItem::Wildcard(options) if is_plain(options) => {
            factors.next().filter(|_| factors.next().is_none())?
        }
        SelectItem::QualifiedWildcard(
            SelectItemQualifiedWildcardKind::ObjectName(name),
            options,
        ) if is_plain(options)
            && let [part] = name.0.as_slice() =>
        {
            let name = part.as_ident()?;
            factors
                .find(|factor| get_relation_name(factor).is_some_and(|own| is_same(own, name)))?
        }
        _ => return None,
    };
    let names = match factor {
        TableFactor::Derived {
            subquery, alias, ..
        } => list_names(subquery, alias.as_ref(), ctes)?,
        TableFactor::Table { name, alias, .. }
            if let [part] = name.0.as_slice()
                && alias.as_ref().is_none_or(|alias| alias.columns.is_empty()) =>
        {
            let name = part.as_ident()?;
            let index = ctes.iter().position(|cte| is_same(&cte.alias.name, name))?;
            list_names(&ctes[index].query, Some(&ctes[index].alias), &ctes[..index])?
        }
        _ => return None,
    };
    let distinct = HashSet::<_>::from_iter(names.iter().map(|name| name.to_lowercase()));
    (distinct.len() == names.len()).then(|| (get_relation_name(factor).cloned(), names))
}

fn is_same(left: &Ident, right: &Ident) -> bool {
    left.value.to_lowercase() == right.value.to_lowercase()
}

fn get_relation_name(factor: &TableFactor) -> Option<&Ident> {
    match factor {
        TableFactor::Table {
            alias: Some(alias), ..
        }
        | TableFactor::Derived {
            alias: Some(alias), ..
        } => Some(&alias.name),
        TableFactor::Table { name, .. } => name.0.last()?.as_ident(),
        _ => None,
    }
}

#[recursive::recursive]
fn list_names(query: &Query, alias: Option<&TableAlias>, ctes: &[Cte]) -> Option<Vec<String>> {
    if let Some(alias) = alias.filter(|alias| !alias.columns.is_empty()) {
        return Some(Vec::from_iter(
            alias.columns.iter().map(|column| column.name.value.clone()),
        ));
    }
    let mut body = &*query.body;
    while let SetExpr::SetOperation { left, .. } = body {
        body = left;
    }
    let SetExpr::Select(select) = body else {
        return None;
    };
    let ctes = query.with.as_ref().map_or(ctes, |with| &with.cte_tables);
    let mut names = Vec::new();
    for item in &select.projection {
        match item {
            SelectItem::ExprWithAlias { alias, .. } => names.push(alias.value.clone()),
            SelectItem::UnnamedExpr(expr) => names.push(find_implicit_name(expr)?),
            _ => names.extend(resolve_wildcard(item, select, ctes)?.1),
        }
    }
    Some(names)
}
