//! Builds the query that finds what a `DELETE`, `UPDATE` or `MERGE` does to each row.
//!
//! It is an ordinary query, so its expressions have the meaning that their dialect gives them.

use std::ops::ControlFlow;

use datafusion_common::TableReference;
use datafusion_hive_model::{Field, MetadataColumn};
use datafusion_hive_sql::{MatchKind, RowChange};
use sqlparser::ast::helpers::attached_token::AttachedToken;
use sqlparser::ast::{
    CaseWhen, Expr, Ident, Join, JoinConstraint, JoinOperator, Query, SelectItem, SetExpr,
    TableAlias, TableFactor, TableWithJoins, Value, VisitMut, VisitorMut,
};
use sqlparser::tokenizer::Location;

use crate::syntax::builders::{create_derived_table, create_query, create_select};
use crate::syntax::relation_names::find_relation_name;

/// A column that is NULL exactly where the join has no source row.
const SOURCE_MARKER: &str = "$has_source";

/// Builds the change query of one statement.
#[derive(Debug)]
pub struct ChangeQueryBuilder<'a> {
    /// The statement.
    pub change: &'a RowChange,
    /// The qualified name of its target.
    pub table: &'a TableReference,
    /// The target's columns.
    pub columns: &'a [Field],
}

impl ChangeQueryBuilder<'_> {
    /// Returns a query of these columns: the index of the clause that applies to the row or NULL,
    /// the target's `metadata_columns`, and `values`, each from a clause of the given kind.
    pub fn build_query(
        &self,
        metadata_columns: &[MetadataColumn],
        values: Vec<(MatchKind, Expr)>,
    ) -> Query {
        let metadata = metadata_columns
            .iter()
            .map(|column| self.create_metadata_reference(*column));
        let values = values
            .into_iter()
            .map(|(kind, value)| self.qualify_columns(value, kind));
        let item = |(index, expr)| SelectItem::ExprWithAlias {
            expr,
            alias: quote_name(&format!("$change_{index}")),
        };
        let mut body = create_select(item((0, self.create_clause_index())), self.create_from());
        if let SetExpr::Select(select) = &mut body {
            select
                .projection
                .extend((1..).zip(metadata.chain(values)).map(item));
            if self.change.source.is_none() {
                select.selection = self.change.condition.as_deref().cloned();
            }
        }
        create_query(body)
    }

    fn has_clause(&self, kind: MatchKind) -> bool {
        self.change.clauses.iter().any(|clause| clause.kind == kind)
    }

    fn create_target_name(&self) -> Ident {
        quote_name(self.change.alias.as_deref().unwrap_or(self.table.table()))
    }

    fn create_metadata_reference(&self, column: MetadataColumn) -> Expr {
        Expr::CompoundIdentifier(vec![self.create_target_name(), quote_name(column.name())])
    }

    fn create_target(&self) -> TableFactor {
        let mut parts = Vec::from_iter(self.table.to_vec().iter().map(|part| quote_name(part)));
        // A use of a table is identified by its position, and the text has no line 0.
        parts
            .iter_mut()
            .for_each(|part| part.span.start = Location::new(0, 1));
        TableFactor::Table {
            name: parts.into(),
            alias: self.change.alias.as_deref().map(create_alias),
            args: None,
            with_hints: Vec::new(),
            version: None,
            with_ordinality: false,
            partitions: Vec::new(),
            json_path: None,
            sample: None,
            index_hints: Vec::new(),
        }
    }

    /// The source is the left side, from which a hash join builds its table by default.
    fn create_from(&self) -> TableWithJoins {
        let without_joins = |relation| TableWithJoins {
            relation,
            joins: Vec::new(),
        };
        let (Some(source), Some(condition)) = (&self.change.source, &self.change.condition) else {
            return without_joins(self.create_target());
        };
        let join = |relation, join_operator| Join {
            relation,
            global: false,
            join_operator,
        };
        let mut from = without_joins(source.clone());
        let keeps_target = self.has_clause(MatchKind::NotMatchedBySource);
        if keeps_target {
            let item = SelectItem::ExprWithAlias {
                expr: Expr::value(Value::Boolean(true)),
                alias: quote_name(SOURCE_MARKER),
            };
            let mut marker = create_select(item, from);
            if let SetExpr::Select(select) = &mut marker {
                select.from.clear();
            }
            from = create_derived_table(marker, Some(create_alias(SOURCE_MARKER)));
            from.joins.push(join(
                source.clone(),
                JoinOperator::CrossJoin(JoinConstraint::None),
            ));
        }
        let operator = match (self.has_clause(MatchKind::NotMatchedByTarget), keeps_target) {
            (false, false) => JoinOperator::Inner,
            (true, false) => JoinOperator::LeftOuter,
            (false, true) => JoinOperator::RightOuter,
            (true, true) => JoinOperator::FullOuter,
        };
        let constraint = JoinConstraint::On(Expr::clone(condition));
        from.joins
            .push(join(self.create_target(), operator(constraint)));
        from
    }

    /// The cases are nested, so that a clause's condition is evaluated only for rows of its kind.
    fn create_clause_index(&self) -> Expr {
        let select_clause = |kind| {
            let (mut conditions, mut otherwise) = (Vec::new(), None);
            let clauses = self.change.clauses.iter().enumerate();
            for (index, clause) in clauses.filter(|(_, clause)| clause.kind == kind) {
                let result = Expr::value(Value::Number(index.to_string(), false));
                let Some(condition) = clause.condition.clone() else {
                    otherwise = Some(result);
                    break;
                };
                let condition = self.qualify_columns(condition, kind);
                conditions.push(CaseWhen { condition, result });
            }
            create_case(conditions, otherwise)
        };
        let markers = [
            (
                MatchKind::NotMatchedByTarget,
                self.create_metadata_reference(MetadataColumn::RowPosition),
            ),
            (
                MatchKind::NotMatchedBySource,
                Expr::Identifier(quote_name(SOURCE_MARKER)),
            ),
        ];
        let unmatched = markers.into_iter().filter_map(|(kind, marker)| {
            Some(CaseWhen {
                condition: Expr::IsNull(Box::new(marker)),
                result: select_clause(kind)?,
            })
        });
        create_case(unmatched.collect(), select_clause(MatchKind::Matched))
            .unwrap_or_else(|| Expr::value(Value::Null))
    }

    /// Where only one side has a row, a name that both sides may have refers to that side.
    fn qualify_columns(&self, mut expr: Expr, kind: MatchKind) -> Expr {
        let relation = match (kind, &self.change.source) {
            (MatchKind::NotMatchedBySource, _) => Some(self.create_target_name()),
            (MatchKind::NotMatchedByTarget, Some(source)) => find_relation_name(source),
            _ => None,
        };
        if let Some(relation) = relation {
            let _ = expr.visit(&mut ColumnQualifier {
                relation,
                columns: self.columns,
                depth: 0,
            });
        }
        expr
    }
}

fn quote_name(name: &str) -> Ident {
    Ident::with_quote('"', name)
}

fn create_alias(name: &str) -> TableAlias {
    TableAlias {
        explicit: true,
        name: quote_name(name),
        columns: Vec::new(),
        at: None,
    }
}

/// Returns `None` if there is no branch.
fn create_case(conditions: Vec<CaseWhen>, otherwise: Option<Expr>) -> Option<Expr> {
    if conditions.is_empty() {
        return otherwise;
    }
    Some(Expr::Case {
        case_token: AttachedToken::empty(),
        end_token: AttachedToken::empty(),
        operand: None,
        conditions,
        else_result: otherwise.map(Box::new),
    })
}

/// Qualifies the bare names of `columns` with `relation`.
struct ColumnQualifier<'a> {
    relation: Ident,
    columns: &'a [Field],
    /// The number of enclosing subqueries, lambdas and field accesses, whose names may be others.
    depth: usize,
}

impl ColumnQualifier<'_> {
    fn hides_names(expr: &Expr) -> bool {
        matches!(expr, Expr::Lambda(_) | Expr::CompoundFieldAccess { .. })
    }
}

impl VisitorMut for ColumnQualifier<'_> {
    type Break = ();

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        self.depth += usize::from(Self::hides_names(expr));
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        self.depth -= usize::from(Self::hides_names(expr));
        if let (0, Expr::Identifier(name)) = (self.depth, &*expr)
            && (self.columns.iter()).any(|column| column.name.eq_ignore_ascii_case(&name.value))
        {
            *expr = Expr::CompoundIdentifier(vec![self.relation.clone(), name.clone()]);
        }
        ControlFlow::Continue(())
    }
}
