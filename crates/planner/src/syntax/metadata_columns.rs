//! Lets a SELECT name `$path` and the other metadata columns while `*` omits them.
//!
//! DataFusion has no metadata columns. So the relation planner adds a column to the tables of a SELECT
//! that names it, and each `*` of that SELECT excludes it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::ControlFlow;

use datafusion_hive_model::MetadataColumn;
use sqlparser::ast::{
    ExceptSelectItem, Expr, Ident, ObjectName, Query, Select, SelectItem,
    SelectItemQualifiedWildcardKind, TableFactor, TableWithJoins, Visit, Visitor,
    WildcardAdditionalOptions,
};
use sqlparser::tokenizer::Location;

/// The metadata columns to add to each use of a table; see [`get_table_position`].
pub(crate) type MetadataColumnMap = HashMap<Location, Vec<MetadataColumn>>;

/// A reference to a metadata column, with the table or alias in front of it.
pub(super) type ColumnReference = (Option<String>, MetadataColumn);

/// The metadata columns that `node` names outside its subqueries.
pub(super) fn find_references(node: &impl Visit) -> Vec<ColumnReference> {
    let mut finder = ReferenceFinder::default();
    let _ = node.visit(&mut finder);
    finder.found
}

#[derive(Default)]
struct ReferenceFinder {
    depth: usize,
    found: Vec<ColumnReference>,
}

impl Visitor for ReferenceFinder {
    type Break = ();

    fn pre_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        let parts = match expr {
            Expr::Identifier(name) => std::slice::from_ref(name),
            Expr::CompoundIdentifier(parts) => parts,
            _ => &[],
        };
        if let (0, Some((name, qualifiers))) = (self.depth, parts.split_last())
            && let Some(column) = MetadataColumn::from_name(&name.value)
        {
            self.found.push((
                qualifiers.last().map(|table| table.value.to_lowercase()),
                column,
            ));
        }
        ControlFlow::Continue(())
    }
}

/// Records the tables whose metadata columns `select`, or its query's ORDER BY, names.
pub(super) fn expose_columns(
    select: &mut Select,
    mut references: Vec<ColumnReference>,
    cte_names: &HashSet<String>,
    table_columns: &mut MetadataColumnMap,
) {
    references.extend(find_references(select));
    if references.is_empty() {
        return;
    }
    let mut relations = Vec::new();
    for from in &mut select.from {
        assign_columns(from, &references, cte_names, table_columns, &mut relations);
    }
    let exposing_count = relations
        .iter()
        .filter(|(_, columns)| !columns.is_empty())
        .count();
    for item in std::mem::take(&mut select.projection) {
        match item {
            // An exclusion that two tables share would be ambiguous.
            SelectItem::Wildcard(options) if exposing_count > 1 => {
                select
                    .projection
                    .extend(relations.iter().map(|(name, columns)| {
                        let table =
                            SelectItemQualifiedWildcardKind::ObjectName(vec![name.clone()].into());
                        SelectItem::QualifiedWildcard(
                            table,
                            exclude_columns(options.clone(), columns),
                        )
                    }));
            }
            SelectItem::Wildcard(options) => {
                let columns = relations.iter().flat_map(|(_, columns)| columns);
                select
                    .projection
                    .push(SelectItem::Wildcard(exclude_columns(options, columns)));
            }
            SelectItem::QualifiedWildcard(
                SelectItemQualifiedWildcardKind::ObjectName(table),
                options,
            ) => {
                let last = table.0.last().and_then(|part| part.as_ident());
                let named = relations.iter().filter(|(name, _)| {
                    last.is_some_and(|last| last.value.eq_ignore_ascii_case(&name.value))
                });
                let options = exclude_columns(options, named.flat_map(|(_, columns)| columns));
                select.projection.push(SelectItem::QualifiedWildcard(
                    SelectItemQualifiedWildcardKind::ObjectName(table),
                    options,
                ));
            }
            other => select.projection.push(other),
        }
    }
}

/// Records the tables in `from`, and lists each relation's name with the columns that it gains.
fn assign_columns(
    from: &mut TableWithJoins,
    references: &[ColumnReference],
    cte_names: &HashSet<String>,
    table_columns: &mut MetadataColumnMap,
    relations: &mut Vec<(Ident, BTreeSet<MetadataColumn>)>,
) {
    for factor in std::iter::once(&mut from.relation)
        .chain(from.joins.iter_mut().map(|join| &mut join.relation))
    {
        match factor {
            TableFactor::Table { name, alias, .. } => {
                let Some(table) = name.0.last().and_then(|part| part.as_ident()) else {
                    continue;
                };
                let is_cte = name.0.len() == 1 && cte_names.contains(&table.value.to_lowercase());
                let alias_or_name = alias.as_ref().map_or(table, |alias| &alias.name).clone();
                let is_own = |owner: &Option<String>| {
                    !is_cte
                        && owner
                            .as_ref()
                            .is_none_or(|owner| owner.eq_ignore_ascii_case(&alias_or_name.value))
                };
                let columns: BTreeSet<_> = references
                    .iter()
                    .filter(|(owner, _)| is_own(owner))
                    .map(|(_, column)| *column)
                    .collect();
                if let Some(position) = get_table_position(name).filter(|_| !columns.is_empty()) {
                    table_columns.insert(position, columns.iter().copied().collect());
                }
                relations.push((alias_or_name, columns));
            }
            TableFactor::NestedJoin {
                table_with_joins,
                alias: None,
            } => assign_columns(
                table_with_joins,
                references,
                cte_names,
                table_columns,
                relations,
            ),
            TableFactor::Derived {
                alias: Some(alias), ..
            }
            | TableFactor::UNNEST {
                alias: Some(alias), ..
            } => {
                relations.push((alias.name.clone(), BTreeSet::new()));
            }
            _ => {}
        }
    }
}

/// Returns the position of a table's name in the statement, which identifies one use of the table.
pub(crate) fn get_table_position(name: &ObjectName) -> Option<Location> {
    Some(name.0.last()?.as_ident()?.span.start)
}

fn to_identifier(column: &MetadataColumn) -> Ident {
    Ident::with_quote('"', column.name())
}

fn exclude_columns<'a>(
    mut options: WildcardAdditionalOptions,
    columns: impl IntoIterator<Item = &'a MetadataColumn>,
) -> WildcardAdditionalOptions {
    for column in columns.into_iter().map(to_identifier) {
        match &mut options.opt_except {
            Some(except) => except.additional_elements.push(column),
            None => {
                options.opt_except = Some(ExceptSelectItem {
                    first_element: column,
                    additional_elements: Vec::new(),
                })
            }
        }
    }
    options
}
