//! Expands the calls of HiveQL's macros in a syntax tree.

use std::collections::HashMap;
use std::ops::ControlFlow::{self, Break, Continue};

use datafusion_common::Result;
use datafusion_hive_sql::Macro;
use sqlparser::ast::{
    AccessExpr, CastKind, Expr, VisitMut, visit_expressions, visit_expressions_mut,
};

use crate::error::{invalid, unsupported};
use crate::syntax::calls::{get_function_name, get_plain_arguments};
use crate::syntax::{quote_field_names, to_control_flow};

/// The most expression nodes that the calls in one statement may copy. Nested calls grow exponentially.
const MAX_COPIED_NODES: usize = 100_000;

/// The macros of a session. No stored body calls another macro, so none is recursive.
#[derive(Clone, Debug, Default)]
pub struct Macros(HashMap<String, Macro>);

impl Macros {
    /// Adds or replaces the macro `name`. The macros that it calls are expanded now, as in Hive.
    ///
    /// # Errors
    /// If a parameter is repeated, or the body has a subquery or a name that is no parameter.
    pub fn define(&mut self, name: &str, mut definition: Macro) -> Result<()> {
        // The field in `people[0].name` is otherwise an identifier, like a parameter.
        let _ = visit_expressions_mut(&mut definition.body, |expr| {
            quote_field_names(expr);
            ControlFlow::<()>::Continue(())
        });
        let names = Vec::from_iter(definition.parameters.iter().map(|(name, _)| name));
        if let Some(index) = (1..names.len()).find(|&index| names[..index].contains(&names[index]))
        {
            return invalid(format!(
                "macro {name} declares the parameter {} twice",
                names[index]
            ));
        }
        let outcome = visit_expressions(&definition.body, |expr| {
            to_control_flow(match expr {
                Expr::Subquery(_) | Expr::InSubquery { .. } | Expr::Exists { .. } => unsupported(
                    format!("macro {name} has a subquery, which is not supported"),
                ),
                _ if get_root_name(expr).is_some_and(|root| !names.contains(&&root)) => invalid(
                    format!("macro {name} refers to {expr}, which is not a parameter"),
                ),
                _ => Ok(()),
            })
        });
        outcome.break_value().map_or(Ok(()), Err)?;
        self.expand_calls(&mut definition.body)?;
        self.0.insert(name.into(), definition);
        Ok(())
    }

    /// Removes the macro `name`, if it exists.
    pub fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    pub(crate) fn expand_calls(&self, tree: &mut impl VisitMut) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let mut copied_nodes = 0;
        let outcome = visit_expressions_mut(tree, |expr| {
            match get_function_name(expr).and_then(|name| self.0.get_key_value(&name)) {
                Some((name, definition)) => {
                    to_control_flow(expand_call(expr, name, definition, &mut copied_nodes))
                }
                None => Continue(()),
            }
        });
        outcome.break_value().map_or(Ok(()), Err)
    }
}

/// Replaces `call` with the body of `definition`, in which each argument is cast to its parameter's type.
fn expand_call(
    call: &mut Expr,
    name: &str,
    definition: &Macro,
    copied_nodes: &mut usize,
) -> Result<()> {
    let Macro { parameters, body } = definition;
    let Some(arguments) = get_plain_arguments(call).filter(|list| list.len() == parameters.len())
    else {
        return invalid(format!(
            "macro {name} takes {} positional arguments and no other clause",
            parameters.len()
        ));
    };
    let mut add_copy = |expr: &Expr| {
        *copied_nodes += count_nodes(expr);
        match *copied_nodes > MAX_COPIED_NODES {
            true => invalid(format!(
                "the calls of macro {name} expand to more than {MAX_COPIED_NODES} expressions"
            )),
            false => Ok(expr.clone()),
        }
    };
    let (mut result, mut is_used) = (add_copy(body)?, vec![false; parameters.len()]);
    let mut substitute = |expr: &mut Expr| {
        let root = get_root_name(expr);
        let Some(index) = parameters
            .iter()
            .position(|(name, _)| Some(name) == root.as_ref())
        else {
            return Ok(());
        };
        // Hive evaluates an argument once.
        if std::mem::replace(&mut is_used[index], true) && is_random(arguments[index]) {
            return unsupported(format!(
                "macro {name} uses the random argument {} more than once; compute it in a subquery",
                arguments[index]
            ));
        }
        let value = Expr::Nested(Box::new(Expr::Cast {
            kind: CastKind::Cast,
            expr: Box::new(add_copy(arguments[index])?),
            data_type: parameters[index].1.clone(),
            array: false,
            format: None,
        }));
        *expr = match &*expr {
            Expr::CompoundIdentifier(parts) => Expr::CompoundFieldAccess {
                root: Box::new(value),
                access_chain: (parts[1..].iter())
                    .map(|field| AccessExpr::Dot(Expr::Identifier(field.clone())))
                    .collect(),
            },
            _ => value,
        };
        quote_field_names(expr);
        Ok(())
    };
    let outcome = visit_expressions_mut(&mut result, |expr| to_control_flow(substitute(expr)));
    outcome.break_value().map_or(Ok(()), Err)?;
    *call = Expr::Nested(Box::new(result));
    Ok(())
}

/// Returns `a` for `a` and for `a.b`, in lower case.
fn get_root_name(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Identifier(name) => Some(name.value.to_lowercase()),
        Expr::CompoundIdentifier(parts) => Some(parts.first()?.value.to_lowercase()),
        _ => None,
    }
}

fn count_nodes(expr: &Expr) -> usize {
    let mut count = 0;
    let _ = visit_expressions(expr, |_| {
        count += 1;
        ControlFlow::<()>::Continue(())
    });
    count
}

fn is_random(expr: &Expr) -> bool {
    let outcome = visit_expressions(expr, |expr| match get_function_name(expr).as_deref() {
        Some("rand" | "random" | "uuid") => Break(()),
        _ => Continue(()),
    });
    outcome.is_break()
}
