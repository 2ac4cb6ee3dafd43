//! `recover_table`.

use super::{Invocation, Parameter, Procedure, SCHEMA_NAME, TABLE_NAME};
use crate::command::OperationFuture;
use crate::error::IntoDataFusion;

/// Finishes or rolls back the writes to a Hive table that were interrupted.
pub(super) struct RecoverTable;

impl Procedure for RecoverTable {
    fn name(&self) -> &'static str {
        "recover_table"
    }

    fn parameters(&self) -> &'static [Parameter] {
        const { &[SCHEMA_NAME, TABLE_NAME] }
    }

    fn call<'a>(&self, invocation: Invocation<'a>) -> OperationFuture<'a> {
        let Invocation {
            context, arguments, ..
        } = invocation;
        Box::pin(async move {
            let table = arguments.load_entry(context).await.into_datafusion()?;
            let count = context
                .warehouse()
                .recover_table(&table)
                .await
                .into_datafusion()?;
            context.add_warnings(vec![format!("interrupted writes recovered: {count}")]);
            Ok(None)
        })
    }
}
