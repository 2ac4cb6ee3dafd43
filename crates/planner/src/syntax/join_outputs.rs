//! The columns of a FROM clause in which `USING` or `NATURAL` merges some.

use datafusion_common::Result;
use sqlparser::ast::{
    ExceptSelectItem, Expr, Ident, JoinConstraint, ObjectName, SelectItem,
    SelectItemQualifiedWildcardKind, WildcardAdditionalOptions,
};

use super::key_references::JoinKeys;
use super::scope::{Namespace, Relation};
use crate::error::{invalid, unsupported};

/// What `*` expands to.
#[derive(Clone)]
#[expect(
    clippy::large_enum_variant,
    reason = "most outputs are columns, the large variant"
)]
pub(super) enum Output {
    Column {
        name: String,
        value: Expr,
        is_key: bool,
    },
    /// A relation whose columns are not all known, without the `keys` that were merged.
    Wildcard {
        relation: Relation,
        keys: Vec<String>,
    },
}

impl Output {
    fn has_column(&self, column: &str) -> bool {
        match self {
            Self::Column { name, .. } => name == column,
            Self::Wildcard { relation, keys } => {
                let is_named = |name: &String| name == column;
                relation.columns.iter().any(is_named) && !keys.iter().any(is_named)
            }
        }
    }
}

fn qualify_column(relation: &Relation, column: &str) -> Expr {
    let parts = relation.name.iter().flat_map(|name| &name.0);
    let parts = parts.filter_map(|part| part.as_ident().cloned());
    Expr::CompoundIdentifier(parts.chain([Ident::with_quote('"', column)]).collect())
}

pub(super) fn list_outputs(relation: Relation) -> Vec<Output> {
    if !relation.is_complete {
        let keys = Vec::new();
        return vec![Output::Wildcard { relation, keys }];
    }
    let to_output = |name: &String| Output::Column {
        name: name.clone(),
        value: qualify_column(&relation, name),
        is_key: false,
    };
    relation.columns.iter().map(to_output).collect()
}

/// Returns the keys that an unqualified name refers to without ambiguity.
pub(super) fn find_keys(outputs: &[Output]) -> JoinKeys {
    let count_columns = |name| {
        outputs
            .iter()
            .filter(|other| other.has_column(name))
            .count()
    };
    let keys = outputs.iter().filter_map(|output| match output {
        Output::Column {
            name,
            value,
            is_key: true,
        } if count_columns(name) == 1 => Some((name.clone(), value.clone())),
        _ => None,
    });
    keys.collect()
}

pub(super) fn list_key_names(
    constraint: &JoinConstraint,
    left: &[Output],
    right: &[Output],
    names: &Namespace,
) -> Result<Option<Vec<String>>> {
    match constraint {
        JoinConstraint::Using(keys) => {
            let normalize = |key: &ObjectName| match names.normalize_last(key) {
                Some(name) if key.0.len() == 1 => Ok(name),
                _ => invalid(format!("USING takes unqualified column names, not {key}")),
            };
            keys.iter().map(normalize).collect::<Result<_>>().map(Some)
        }
        JoinConstraint::Natural => {
            let is_unknown = |output: &Output| matches!(output, Output::Wildcard { relation, .. } if relation.columns.is_empty());
            if left.iter().chain(right).any(is_unknown) {
                return unsupported(
                    "NATURAL JOIN needs the column names of both sides; add an alias such as t(a, b), or use USING",
                );
            }
            let columns = left.iter().flat_map(|output| match output {
                Output::Column { name, .. } => std::slice::from_ref(name),
                Output::Wildcard { relation, .. } => &relation.columns,
            });
            let mut keys = Vec::new();
            for name in columns {
                if !keys.contains(name) && right.iter().any(|output| output.has_column(name)) {
                    keys.push(name.clone());
                }
            }
            Ok(Some(keys))
        }
        JoinConstraint::On(_) | JoinConstraint::None => Ok(None),
    }
}

/// Removes the column `name` from one `side` of a join. Returns its value and its index.
pub(super) fn remove_column(
    outputs: &mut Vec<Output>,
    name: &str,
    side: &str,
) -> Result<(Expr, usize)> {
    let find = |test: &dyn Fn(&Output) -> bool| {
        Vec::from_iter((0..outputs.len()).filter(|index| test(&outputs[*index])))
    };
    let mut indexes = find(&|output| output.has_column(name));
    if indexes.is_empty() {
        indexes = find(&|output| matches!(output, Output::Wildcard { .. }));
    }
    let [index] = indexes[..] else {
        let problem = if indexes.is_empty() {
            "missing"
        } else {
            "ambiguous"
        };
        return invalid(format!(
            "join key {name} is {problem} on the {side} side of the join"
        ));
    };
    let value = match &mut outputs[index] {
        Output::Wildcard { relation, keys } => {
            keys.push(name.into());
            return Ok((qualify_column(relation, name), index));
        }
        Output::Column { value, .. } => value.clone(),
    };
    outputs.remove(index);
    Ok((value, index))
}

pub(super) fn expand_wildcard(
    outputs: &[Output],
    options: WildcardAdditionalOptions,
    names: &Namespace,
) -> Result<Vec<SelectItem>> {
    let excluded = names.list_excluded_columns(&options);
    let is_missing = |name: &&String| !outputs.iter().any(|output| output.has_column(name));
    if let Some(name) = excluded.iter().find(is_missing) {
        return invalid(format!(
            "* cannot exclude {name}, which is not one of its columns"
        ));
    }
    if options.opt_ilike.is_some() || options.opt_rename.is_some() || options.opt_alias.is_some() {
        return unsupported(format!("*{options} is not supported"));
    }
    let to_item = |output: &Output| match output {
        Output::Column { name, .. } if excluded.contains(name) => None,
        Output::Column { name, value, .. } => {
            let mut replacements = options
                .opt_replace
                .iter()
                .flat_map(|replace| &replace.items);
            let replacement = replacements.find(|item| names.normalize(&item.column_name) == *name);
            Some(match replacement.map_or(value, |item| &item.expr).clone() {
                column @ Expr::CompoundIdentifier(_) if replacement.is_none() => {
                    SelectItem::UnnamedExpr(column)
                }
                expr => SelectItem::ExprWithAlias {
                    expr,
                    alias: Ident::with_quote('"', name),
                },
            })
        }
        Output::Wildcard { relation, keys } => {
            let hidden = excluded.iter().filter(|name| output.has_column(name));
            let mut hidden = hidden.chain(keys).map(|name| Ident::with_quote('"', name));
            let options = WildcardAdditionalOptions {
                opt_except: hidden.next().map(|first_element| ExceptSelectItem {
                    first_element,
                    additional_elements: hidden.collect(),
                }),
                opt_exclude: None,
                ..options.clone()
            };
            let qualifier = SelectItemQualifiedWildcardKind::ObjectName(relation.name.clone()?);
            Some(SelectItem::QualifiedWildcard(qualifier, options))
        }
    };
    Ok(outputs.iter().filter_map(to_item).collect())
}
