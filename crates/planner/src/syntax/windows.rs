//! Replaces references to named windows with their definitions.
//!
//! DataFusion ignores the `w` of `OVER (w ORDER BY ...)`, and resolves `OVER w` only in the select list.

use std::ops::ControlFlow;

use datafusion_common::{DataFusionError, Result};
use sqlparser::ast::{
    Expr, Ident, NamedWindowDefinition, NamedWindowExpr, OrderBy, Query, Select, VisitMut,
    VisitorMut, WindowSpec, WindowType,
};

use super::{run_visitor, to_control_flow};
use crate::error::invalid;

pub(super) fn inline_named_windows(
    select: &mut Select,
    order_by: &mut Option<OrderBy>,
) -> Result<()> {
    if select.named_window.is_empty() {
        return Ok(());
    }
    let mut inliner = WindowInliner::default();
    for NamedWindowDefinition(name, definition) in std::mem::take(&mut select.named_window) {
        if inliner.find_window(&name).is_some() {
            return invalid(format!("window {name} is defined more than once"));
        }
        let window = inliner.resolve_window(match definition {
            NamedWindowExpr::NamedWindow(base) => WindowType::NamedWindow(base),
            NamedWindowExpr::WindowSpec(window) => WindowType::WindowSpec(window),
        })?;
        inliner.windows.push((name, window));
    }
    inliner.rewrite(select)?;
    inliner.rewrite(order_by)
}

#[derive(Default)]
struct WindowInliner {
    windows: Vec<(Ident, WindowSpec)>,
    /// A subquery has its own windows.
    subquery_depth: usize,
}

impl WindowInliner {
    fn rewrite(&mut self, tree: &mut impl VisitMut) -> Result<()> {
        run_visitor(tree, self)
    }

    fn find_window(&self, name: &Ident) -> Option<&WindowSpec> {
        let mut windows = self.windows.iter();
        let found = windows.find(|(other, _)| other.value.eq_ignore_ascii_case(&name.value));
        found.map(|(_, window)| window)
    }

    fn resolve_window(&self, window: WindowType) -> Result<WindowSpec> {
        let get_base = |name: &Ident| match self.find_window(name) {
            Some(base) => Ok(base.clone()),
            None => invalid(format!("window {name} is not defined")),
        };
        let (name, extension) = match window {
            WindowType::NamedWindow(name) => return get_base(&name),
            WindowType::WindowSpec(mut window) => match window.window_name.take() {
                Some(name) => (name, window),
                None => return Ok(window),
            },
        };
        let WindowSpec {
            window_name: _,
            partition_by,
            order_by,
            window_frame,
        } = extension;
        let mut base = get_base(&name)?;
        let adds_clause = !order_by.is_empty() || window_frame.is_some();
        let conflict = match () {
            _ if !partition_by.is_empty() => "PARTITION BY",
            _ if !order_by.is_empty() && !base.order_by.is_empty() => "ORDER BY",
            _ if adds_clause && base.window_frame.is_some() => "frame",
            _ => {
                base.order_by.extend(order_by);
                base.window_frame = base.window_frame.or(window_frame);
                return Ok(base);
            }
        };
        invalid(format!("cannot override the {conflict} of window {name}"))
    }
}

impl VisitorMut for WindowInliner {
    type Break = DataFusionError;

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<Self::Break> {
        self.subquery_depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Self::Break> {
        self.subquery_depth -= 1;
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Self::Break> {
        let (0, Expr::Function(function)) = (self.subquery_depth, expr) else {
            return ControlFlow::Continue(());
        };
        let window = function.over.take().map(|over| self.resolve_window(over));
        to_control_flow(
            (window.transpose()).map(|window| function.over = window.map(WindowType::WindowSpec)),
        )
    }
}
