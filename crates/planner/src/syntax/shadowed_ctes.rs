//! Renames a common table expression that has the name of an enclosing query's, which DataFusion
//! rejects.

use std::ops::ControlFlow;

use datafusion_sql::planner::IdentNormalizer;
use sqlparser::ast::{Ident, Query, TableAlias, TableFactor, VisitMut, VisitorMut};

use super::builders::create_alias;

pub(super) fn rename_shadowing_ctes(tree: &mut impl VisitMut) {
    let _ = tree.visit(&mut ShadowResolver::default());
}

fn normalize(name: &Ident) -> String {
    IdentNormalizer::new(true).normalize(name.clone())
}

#[derive(Default)]
struct ShadowResolver {
    /// The names that each enclosing query defines.
    scopes: Vec<Vec<String>>,
    rename_count: usize,
}

impl VisitorMut for ShadowResolver {
    type Break = ();

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
        let mut names = Vec::new();
        if let Some(mut with) = query.with.take() {
            for index in 0..with.cte_tables.len() {
                let name = normalize(&with.cte_tables[index].alias.name);
                if self.scopes.iter().flatten().any(|outer| *outer == name) {
                    self.rename_count += 1;
                    let replacement = format!("{name}:{}", self.rename_count);
                    let replacement = Ident::with_quote('"', replacement);
                    with.cte_tables[index].alias.name = replacement.clone();
                    let mut renamer = CteRenamer { name, replacement };
                    for cte in &mut with.cte_tables[index + usize::from(!with.recursive)..] {
                        cte.query.visit(&mut renamer)?;
                    }
                    query.visit(&mut renamer)?;
                }
                names.push(normalize(&with.cte_tables[index].alias.name));
            }
            query.with = Some(with);
        }
        self.scopes.push(names);
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.scopes.pop();
        ControlFlow::Continue(())
    }
}

/// Renames the references to a common table expression, and any inner definitions of its name.
struct CteRenamer {
    name: String,
    replacement: Ident,
}

impl VisitorMut for CteRenamer {
    type Break = ();

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
        for cte in query.with.iter_mut().flat_map(|with| &mut with.cte_tables) {
            if normalize(&cte.alias.name) == self.name {
                cte.alias.name.clone_from(&self.replacement);
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { name, alias, .. } = factor
            && let [part] = name.0.as_slice()
            && let Some(own) = part.as_ident().filter(|own| normalize(own) == self.name)
        {
            alias.get_or_insert(TableAlias {
                name: own.clone(),
                ..create_alias("", &[])
            });
            *name = self.replacement.clone().into();
        }
        ControlFlow::Continue(())
    }
}
