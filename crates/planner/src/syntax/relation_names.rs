//! The names that qualify the columns of a FROM clause.

use sqlparser::ast::{Ident, TableFactor, TableWithJoins};

/// Returns the alias of `relation`, or else the last part of its table's name.
pub(crate) fn find_relation_name(relation: &TableFactor) -> Option<Ident> {
    match relation {
        TableFactor::Table {
            alias: Some(alias), ..
        }
        | TableFactor::Derived {
            alias: Some(alias), ..
        }
        | TableFactor::UNNEST {
            alias: Some(alias), ..
        }
        | TableFactor::NestedJoin {
            alias: Some(alias), ..
        } => Some(alias.name.clone()),
        TableFactor::Table { name, .. } => name.0.last()?.as_ident().cloned(),
        _ => None,
    }
}

/// Returns the name of each relation of `from`, in lower case.
#[recursive::recursive]
pub(crate) fn list_relation_names(from: &[TableWithJoins]) -> Vec<String> {
    let relations = from.iter().flat_map(|from| {
        [&from.relation]
            .into_iter()
            .chain(from.joins.iter().map(|join| &join.relation))
    });
    let list_names = |relation: &TableFactor| match relation {
        TableFactor::NestedJoin {
            table_with_joins,
            alias: None,
        } => list_relation_names(std::slice::from_ref(table_with_joins)),
        _ => Vec::from_iter(find_relation_name(relation).map(|name| name.value.to_lowercase())),
    };
    relations.flat_map(list_names).collect()
}
