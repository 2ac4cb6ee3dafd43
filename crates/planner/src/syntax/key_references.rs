//! Replaces the unqualified names of merged join keys with their values.

use std::collections::HashMap;
use std::ops::ControlFlow;

use sqlparser::ast::{AccessExpr, Expr, Query, Select, VisitMut, VisitorMut};
use sqlparser::tokenizer::Span;

use super::scope::Namespace;

/// The value of each key, by name.
pub(super) type JoinKeys = HashMap<String, Expr>;

/// `tree` is the `SELECT` that has the keys, without its FROM clause, or a part of it.
pub(super) fn replace_key_references(tree: &mut impl VisitMut, keys: &JoinKeys, names: &Namespace) {
    if !keys.is_empty() {
        let _ = tree.visit(&mut KeyReplacer {
            keys,
            names,
            frames: Vec::new(),
            field_names: Vec::new(),
        });
    }
}

enum Frame {
    /// A subquery outside its `SELECT`, where a name is one of its own result.
    Query,
    /// A `SELECT` or a lambda, with the names that it defines.
    Names(Vec<String>),
}

struct KeyReplacer<'a> {
    keys: &'a JoinKeys,
    names: &'a Namespace<'a>,
    frames: Vec<Frame>,
    /// The identifiers that follow a dot.
    field_names: Vec<Span>,
}

impl KeyReplacer<'_> {
    fn is_shadowed(&self, name: &String) -> bool {
        let defines_name =
            |frame: &Frame| matches!(frame, Frame::Names(names) if names.contains(name));
        matches!(self.frames.last(), Some(Frame::Query)) || self.frames.iter().any(defines_name)
    }

    fn pop_frame(&mut self) -> ControlFlow<()> {
        self.frames.pop();
        ControlFlow::Continue(())
    }
}

impl VisitorMut for KeyReplacer<'_> {
    type Break = ();

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.frames.push(Frame::Query);
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.pop_frame()
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        let relations = self.names.list_relations(select).into_iter();
        // A relation with unknown columns may have any name.
        let columns = relations.flat_map(|relation| match relation.is_complete {
            true => relation.columns,
            false => self.keys.keys().cloned().collect(),
        });
        self.frames.push(Frame::Names(columns.collect()));
        ControlFlow::Continue(())
    }

    fn post_visit_select(&mut self, _: &mut Select) -> ControlFlow<()> {
        self.pop_frame()
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        match expr {
            Expr::Lambda(lambda) => {
                let names =
                    (lambda.params.iter()).map(|parameter| self.names.normalize(&parameter.name));
                self.frames.push(Frame::Names(names.collect()));
            }
            Expr::CompoundFieldAccess { access_chain, .. } => {
                for access in access_chain {
                    if let AccessExpr::Dot(Expr::Identifier(name)) = access {
                        self.field_names.push(name.span);
                    }
                }
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        match expr {
            Expr::Lambda(_) => return self.pop_frame(),
            Expr::Identifier(identifier) if !self.field_names.contains(&identifier.span) => {
                let name = self.names.normalize(identifier);
                if let Some(value) = self.keys.get(&name).filter(|_| !self.is_shadowed(&name)) {
                    *expr = value.clone();
                }
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}
