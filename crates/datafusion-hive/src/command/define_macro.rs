//! `CREATE TEMPORARY MACRO` and `DROP TEMPORARY MACRO`.

use std::sync::Arc;

use datafusion::prelude::SessionContext;
use datafusion_hive_planner::Macros;
use datafusion_hive_sql::Macro;

use super::{Operation, OperationFuture};
use crate::session::StatementScope;

pub(super) struct DefineMacro {
    pub(super) context: SessionContext,
    pub(super) name: String,
    /// `None` drops the macro.
    pub(super) definition: Option<Box<Macro>>,
}

impl Operation for DefineMacro {
    fn describe(&self) -> String {
        let verb = if self.definition.is_some() {
            "CREATE"
        } else {
            "DROP"
        };
        format!("statement={verb} MACRO, macro={}", self.name)
    }

    fn execute<'a>(&'a self, _: &'a StatementScope) -> OperationFuture<'a> {
        Box::pin(async move {
            let state = self.context.state_ref();
            let mut state = state.write();
            let config = state.config_mut();
            let mut macros: Macros =
                Arc::unwrap_or_clone(config.get_extension().unwrap_or_default());
            match &self.definition {
                Some(definition) => macros.define(&self.name, Macro::clone(definition))?,
                None => macros.remove(&self.name),
            }
            config.set_extension(Arc::new(macros));
            Ok(None)
        })
    }
}
