//! Resolves the column patterns of a HiveQL select list, and names its columns.

use datafusion_common::Result;
use datafusion_hive_functions::hive::create_name_matcher;
use sqlparser::ast::{
    AccessExpr, Expr, Ident, Select, SelectItem, SelectItemQualifiedWildcardKind,
};

use super::select::{GENERATORS, GROUPING_ID};
use crate::error::{invalid, unsupported};
use crate::syntax::builders::create_wildcard;
use crate::syntax::calls::{get_function_name, take_expr};
use crate::syntax::relation_names::list_relation_names;
use crate::syntax::scope::Namespace;
use crate::syntax::scoped_visitor::SelectRewrite;

pub(super) struct SelectListResolver {
    pub(super) has_column_patterns: bool,
}

impl SelectRewrite for SelectListResolver {
    type Output = ();

    fn rewrite_select(&mut self, select: &mut Select, names: &Namespace) -> Result<()> {
        if self.has_column_patterns {
            expand_patterns(select, names)?;
        }
        name_columns(select, names);
        Ok(())
    }
}

/// Replaces each item such as `` t.`(day|hour)?+.+` `` with the columns whose whole name matches it.
fn expand_patterns(select: &mut Select, names: &Namespace) -> Result<()> {
    let relations = names.list_relations(select);
    for item in std::mem::take(&mut select.projection) {
        let Some((wildcard, pattern)) = split_pattern(&item) else {
            select.projection.push(item);
            continue;
        };
        let (columns, is_complete) = names.list_outputs(&wildcard, &relations);
        if !is_complete {
            return unsupported(format!(
                "the column pattern {item} needs a FROM clause whose columns all have distinct, explicit names"
            ));
        }
        let (mut is_match, item_count) = (create_name_matcher(pattern)?, select.projection.len());
        for (qualifier, name) in columns {
            if is_match(&name)? {
                let mut parts = Vec::from_iter(
                    qualifier
                        .into_iter()
                        .chain([name])
                        .map(|part| Ident::with_quote('`', part)),
                );
                select
                    .projection
                    .push(SelectItem::UnnamedExpr(match parts.len() {
                        1 => Expr::Identifier(parts.remove(0)),
                        _ => Expr::CompoundIdentifier(parts),
                    }));
            }
        }
        if select.projection.len() == item_count {
            return invalid(format!("the column pattern {item} matches no column"));
        }
    }
    Ok(())
}

/// Returns the wildcard for the candidate columns, and the regular expression, if `item` is a pattern.
fn split_pattern(item: &SelectItem) -> Option<(SelectItem, &str)> {
    let (wildcard, name) = match item {
        SelectItem::UnnamedExpr(Expr::Identifier(name)) => (create_wildcard(), name),
        SelectItem::UnnamedExpr(Expr::CompoundIdentifier(parts))
            if let [relation, name] = &parts[..] =>
        {
            let relation = SelectItemQualifiedWildcardKind::ObjectName(relation.clone().into());
            (
                SelectItem::QualifiedWildcard(relation, Default::default()),
                name,
            )
        }
        _ => return None,
    };
    let is_plain = name
        .value
        .chars()
        .all(|character| character.is_alphanumeric() || character == '_');
    (name.quote_style.is_some() && !is_plain).then_some((wildcard, &name.value))
}

/// Hive names a column after the column or struct field that it is, and else `_c` with its index in the result.
fn name_columns(select: &mut Select, names: &Namespace) {
    if let [SelectItem::UnnamedExpr(call)] = &select.projection[..]
        && get_function_name(call).is_some_and(|name| GENERATORS.contains(&name.as_str()))
    {
        return;
    }
    let is_wildcard = |item: &SelectItem| {
        matches!(
            item,
            SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..)
        )
    };
    let scope = match select.projection.iter().any(is_wildcard) {
        true => names.list_relations(select),
        false => Vec::new(),
    };
    let mut relations = list_relation_names(&select.from);
    relations.extend(
        select
            .lateral_views
            .iter()
            .map(|view| view.lateral_view_name.to_string()),
    );
    let is_relation = |name: &Ident| {
        relations
            .iter()
            .any(|relation| relation.eq_ignore_ascii_case(&name.value))
    };
    let mut column_count = 0;
    for item in &mut select.projection {
        let index = column_count;
        column_count += match is_wildcard(item) {
            true => names.list_outputs(item, &scope).0.len().max(1),
            false => 1,
        };
        let SelectItem::UnnamedExpr(expr) = item else {
            continue;
        };
        let mut inner = &*expr;
        while let Expr::Nested(nested) = inner {
            inner = nested;
        }
        let alias = match inner {
            Expr::Identifier(name) if name.value.eq_ignore_ascii_case(GROUPING_ID) => {
                Ident::new(GROUPING_ID)
            }
            Expr::Identifier(_) => continue,
            Expr::CompoundIdentifier(parts) => match &parts[..] {
                [.., parent, field] if !is_relation(parent) => field.clone(),
                _ => continue,
            },
            Expr::CompoundFieldAccess {
                root: _,
                access_chain,
            } if let Some(AccessExpr::Dot(Expr::Identifier(field))) = access_chain.last() => {
                field.clone()
            }
            _ if get_function_name(inner).is_some_and(|name| name == "explode") => {
                Ident::new("col")
            }
            _ => Ident::new(format!("_c{index}")),
        };
        *item = SelectItem::ExprWithAlias {
            expr: take_expr(expr),
            alias,
        };
    }
}
