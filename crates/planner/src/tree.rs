//! The root of a syntax tree, in a form that a `dyn SqlDialect` can visit.

use std::ops::ControlFlow;

use sqlparser::ast::{Expr, Query, Statement, Visit, VisitMut, Visitor, VisitorMut};

/// What the planner is asked to plan.
#[derive(Debug)]
pub enum SyntaxTree<'a> {
    /// A whole statement.
    Statement(&'a mut Statement),
    /// The source of a `COPY`.
    Query(&'a mut Query),
    /// A condition.
    Expr(&'a mut Expr),
}

impl Visit for SyntaxTree<'_> {
    fn visit<V: Visitor>(&self, visitor: &mut V) -> ControlFlow<V::Break> {
        match self {
            Self::Statement(statement) => Visit::visit(&**statement, visitor),
            Self::Query(query) => Visit::visit(&**query, visitor),
            Self::Expr(expr) => Visit::visit(&**expr, visitor),
        }
    }
}

impl VisitMut for SyntaxTree<'_> {
    fn visit<V: VisitorMut>(&mut self, visitor: &mut V) -> ControlFlow<V::Break> {
        match self {
            Self::Statement(statement) => VisitMut::visit(&mut **statement, visitor),
            Self::Query(query) => VisitMut::visit(&mut **query, visitor),
            Self::Expr(expr) => VisitMut::visit(&mut **expr, visitor),
        }
    }
}
