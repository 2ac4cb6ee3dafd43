//! Lists the column names that a FROM clause provides, without planning it.

use std::borrow::Cow;

use datafusion_expr::planner::ContextProvider;
use datafusion_sql::planner::{IdentNormalizer, object_name_to_table_reference};
use sqlparser::ast::{
    ExcludeSelectItem, Expr, Ident, JoinOperator, ObjectName, Query, Select, SelectItem,
    SelectItemQualifiedWildcardKind, SetExpr, TableAlias, TableFactor, TableWithJoins,
    WildcardAdditionalOptions,
};

/// A table, a subquery or a generator in a FROM clause.
#[derive(Clone, Default)]
pub(crate) struct Relation {
    /// The name that qualifies its columns.
    pub(super) name: Option<ObjectName>,
    pub(super) columns: Vec<String>,
    /// Whether `columns` are all of its columns, in order.
    pub(super) is_complete: bool,
}

/// A column of a select list, by its qualifier and name.
pub(crate) type OutputName = (Option<String>, String);

/// The tables and common table expressions that a query can name.
#[derive(Clone)]
pub(crate) struct Namespace<'a> {
    session: &'a dyn ContextProvider,
    pub(super) ctes: Vec<(String, Relation)>,
}

impl<'a> Namespace<'a> {
    pub(super) fn new(session: &'a dyn ContextProvider) -> Self {
        Self {
            session,
            ctes: Vec::new(),
        }
    }

    fn is_normalizing(&self) -> bool {
        self.session.options().sql_parser.enable_ident_normalization
    }

    pub(super) fn normalize(&self, name: &Ident) -> String {
        IdentNormalizer::new(self.is_normalizing()).normalize(name.clone())
    }

    pub(super) fn normalize_last(&self, name: &ObjectName) -> Option<String> {
        Some(self.normalize(name.0.last()?.as_ident()?))
    }

    /// Returns the relations whose columns the clauses of `select` can name.
    pub(crate) fn list_relations(&self, select: &Select) -> Vec<Relation> {
        let tables = (select.from.iter()).flat_map(|from| self.list_joined_relations(from));
        let views = select.lateral_views.iter().map(|view| Relation {
            name: Some(view.lateral_view_name.clone()),
            columns: Vec::from_iter(
                view.lateral_col_alias
                    .iter()
                    .map(|name| self.normalize(name)),
            ),
            is_complete: !view.lateral_col_alias.is_empty(),
        });
        tables.chain(views).collect()
    }

    fn list_joined_relations(&self, from: &TableWithJoins) -> Vec<Relation> {
        let mut relations = self.list_factor_relations(&from.relation);
        for join in &from.joins {
            let right = self.list_factor_relations(&join.relation);
            relations = keep_output_sides(relations, &join.join_operator, right);
        }
        relations
    }

    pub(super) fn list_factor_relations(&self, factor: &TableFactor) -> Vec<Relation> {
        let (relation, alias) = match factor {
            TableFactor::Table {
                name,
                alias,
                args: None,
                version,
                ..
            } => {
                let mut relation = self.describe_table(name).unwrap_or_default();
                relation.name = Some(name.clone());
                // An older snapshot may have other columns.
                relation.is_complete &= version.is_none();
                (relation, alias)
            }
            TableFactor::Derived {
                subquery, alias, ..
            } => (self.describe_query(subquery), alias),
            TableFactor::NestedJoin {
                table_with_joins,
                alias: None,
            } => return self.list_joined_relations(table_with_joins),
            TableFactor::Table { alias, .. }
            | TableFactor::NestedJoin { alias, .. }
            | TableFactor::Function { alias, .. }
            | TableFactor::TableFunction { alias, .. }
            | TableFactor::UNNEST { alias, .. } => (Relation::default(), alias),
            _ => return vec![Relation::default()],
        };
        let aliased = alias.iter().fold(relation, |relation, alias| {
            self.apply_alias(relation, alias)
        });
        vec![aliased]
    }

    fn apply_alias(&self, mut relation: Relation, alias: &TableAlias) -> Relation {
        relation.name = Some(alias.name.clone().into());
        if !alias.columns.is_empty() {
            let columns = alias.columns.iter();
            relation.columns = columns.map(|column| self.normalize(&column.name)).collect();
            relation.is_complete = true;
        }
        relation
    }

    fn describe_table(&self, name: &ObjectName) -> Option<Relation> {
        let name = object_name_to_table_reference(name.clone(), self.is_normalizing()).ok()?;
        let is_named = |cte: &&(String, Relation)| name.schema().is_none() && cte.0 == name.table();
        if let Some((_, relation)) = self.ctes.iter().rfind(is_named) {
            return Some(relation.clone());
        }
        let schema = self.session.get_table_source(name).ok()?.schema();
        Some(Relation {
            name: None,
            columns: Vec::from_iter(schema.fields().iter().map(|field| field.name().clone())),
            is_complete: true,
        })
    }

    #[recursive::recursive]
    pub(super) fn describe_query(&self, query: &Query) -> Relation {
        if !query.pipe_operators.is_empty() {
            return Relation::default();
        }
        let mut inner = Cow::Borrowed(self);
        for cte in query.with.iter().flat_map(|with| &with.cte_tables) {
            inner.to_mut().add_cte(&cte.alias, &cte.query);
        }
        let (mut body, mut is_complete) = (&*query.body, true);
        while let SetExpr::SetOperation {
            left,
            set_quantifier,
            ..
        } = body
        {
            is_complete &= !set_quantifier.to_string().contains("BY NAME");
            body = left;
        }
        let mut relation = match body {
            SetExpr::Query(query) => inner.describe_query(query),
            SetExpr::Select(select) => inner.describe_select(select),
            _ => Relation::default(),
        };
        relation.is_complete &= is_complete;
        relation
    }

    fn describe_select(&self, select: &Select) -> Relation {
        let relations = self.list_relations(select);
        let (mut columns, mut is_complete) = (Vec::new(), true);
        for item in &select.projection {
            let (outputs, are_all_named) = self.list_outputs(item, &relations);
            for (_, name) in outputs {
                match columns.contains(&name) {
                    true => is_complete = false,
                    false => columns.push(name),
                }
            }
            is_complete &= are_all_named;
        }
        Relation {
            name: None,
            columns,
            is_complete,
        }
    }

    /// Returns the known columns of a select item, and whether it has no others.
    pub(crate) fn list_outputs(
        &self,
        item: &SelectItem,
        relations: &[Relation],
    ) -> (Vec<OutputName>, bool) {
        let (qualifier, options) = match item {
            SelectItem::UnnamedExpr(Expr::Identifier(name))
            | SelectItem::ExprWithAlias { alias: name, .. } => {
                return (vec![(None, self.normalize(name))], true);
            }
            SelectItem::UnnamedExpr(Expr::CompoundIdentifier(parts))
                if let [.., qualifier, name] = parts.as_slice()
                    && let qualifier = Some(self.normalize(qualifier))
                    // Otherwise it is a field of a struct.
                    && relations.iter().any(|relation| self.get_qualifier(relation) == qualifier) =>
            {
                return (vec![(qualifier, self.normalize(name))], true);
            }
            SelectItem::Wildcard(options) => (None, options),
            SelectItem::QualifiedWildcard(
                SelectItemQualifiedWildcardKind::ObjectName(name),
                options,
            ) => (self.normalize_last(name), options),
            _ => return (Vec::new(), false),
        };
        let excluded = self.list_excluded_columns(options);
        let (mut outputs, mut is_complete) = (Vec::new(), true);
        for relation in relations {
            let own_qualifier = self.get_qualifier(relation);
            if qualifier.is_none() || qualifier == own_qualifier {
                let columns = relation
                    .columns
                    .iter()
                    .filter(|name| !excluded.contains(name));
                outputs.extend(columns.map(|name| (own_qualifier.clone(), name.clone())));
                is_complete &= relation.is_complete;
            }
        }
        (outputs, is_complete)
    }

    fn get_qualifier(&self, relation: &Relation) -> Option<String> {
        self.normalize_last(relation.name.as_ref()?)
    }

    pub(super) fn list_excluded_columns(&self, options: &WildcardAdditionalOptions) -> Vec<String> {
        let excluded = match &options.opt_exclude {
            Some(ExcludeSelectItem::Single(name)) => std::slice::from_ref(name),
            Some(ExcludeSelectItem::Multiple(names)) => names,
            None => &[],
        };
        let excepted = options.opt_except.iter().flat_map(|except| {
            std::iter::once(&except.first_element).chain(&except.additional_elements)
        });
        let excluded = excluded.iter().filter_map(|name| self.normalize_last(name));
        excluded
            .chain(excepted.map(|name| self.normalize(name)))
            .collect()
    }

    pub(super) fn add_cte(&mut self, alias: &TableAlias, query: &Query) {
        let relation = self.apply_alias(self.describe_query(query), alias);
        self.ctes.push((self.normalize(&alias.name), relation));
    }
}

/// A semi or anti join returns the columns of only one side.
pub(super) fn keep_output_sides<T>(
    mut left: Vec<T>,
    operator: &JoinOperator,
    right: Vec<T>,
) -> Vec<T> {
    use JoinOperator::{Anti, LeftAnti, LeftSemi, RightAnti, RightSemi, Semi};
    match operator {
        Anti(_) | Semi(_) | LeftAnti(_) | LeftSemi(_) => {}
        RightAnti(_) | RightSemi(_) => left = right,
        _ => left.extend(right),
    }
    left
}
