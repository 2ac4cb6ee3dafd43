//! Visits each `SELECT` together with the tables and common table expressions in its scope.

use std::ops::ControlFlow;

use datafusion_common::{DataFusionError, Result};
use datafusion_expr::planner::ContextProvider;
use sqlparser::ast::{Query, Select, SetExpr, VisitMut, VisitorMut, With};

use super::scope::Namespace;
use super::{run_visitor, to_control_flow};

/// A rewrite of a `SELECT` that needs to know the names in scope. Subqueries are rewritten first.
pub(crate) trait SelectRewrite {
    /// What `rewrite_select` passes on to the query whose body it is.
    type Output;

    fn rewrite_select(&mut self, select: &mut Select, names: &Namespace) -> Result<Self::Output>;

    fn finish_query(&mut self, _: &mut Query, _: Self::Output, _: &Namespace) {}
}

pub(crate) fn rewrite_selects(
    tree: &mut impl VisitMut,
    session: &dyn ContextProvider,
    rewrite: impl SelectRewrite,
) -> Result<()> {
    let mut visitor = ScopedVisitor {
        names: Namespace::new(session),
        rewrite,
        frames: Vec::new(),
    };
    run_visitor(tree, &mut visitor)
}

struct ScopedVisitor<'a, R: SelectRewrite> {
    names: Namespace<'a>,
    rewrite: R,
    frames: Vec<QueryFrame<R::Output>>,
}

struct QueryFrame<T> {
    /// Taken out of the query, since each of its members sees only the earlier ones.
    with: Option<With>,
    outer_cte_count: usize,
    output: Option<T>,
}

impl<R: SelectRewrite> VisitorMut for ScopedVisitor<'_, R> {
    type Break = DataFusionError;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Self::Break> {
        let (mut with, outer_cte_count) = (query.with.take(), self.names.ctes.len());
        if let Some(with) = &mut with {
            for cte in &mut with.cte_tables {
                if with.recursive {
                    self.names.add_cte(&cte.alias, &cte.query);
                }
                cte.query.visit(self)?;
                self.names.add_cte(&cte.alias, &cte.query);
            }
        }
        self.frames.push(QueryFrame {
            with,
            outer_cte_count,
            output: None,
        });
        ControlFlow::Continue(())
    }

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<Self::Break> {
        let output = self.rewrite.rewrite_select(select, &self.names);
        to_control_flow(output.map(|output| {
            if let Some(frame) = self.frames.last_mut() {
                frame.output = Some(output);
            }
        }))
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Self::Break> {
        if let Some(frame) = self.frames.pop() {
            if let (Some(output), SetExpr::Select(_)) = (frame.output, &*query.body) {
                self.rewrite.finish_query(query, output, &self.names);
            }
            query.with = frame.with;
            self.names.ctes.truncate(frame.outer_cte_count);
        }
        ControlFlow::Continue(())
    }
}
