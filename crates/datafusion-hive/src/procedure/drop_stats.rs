//! Trino's `drop_stats`.

use datafusion_hive_warehouse::ddl::drop_statistics;

use super::partitions::create_partition_spec;
use super::{Invocation, Parameter, ParameterType, Procedure, SCHEMA_NAME, TABLE_NAME};
use crate::command::OperationFuture;
use crate::error::IntoDataFusion;

/// Removes the statistics of a table, or of some of its partitions.
pub(super) struct DropStats;

impl Procedure for DropStats {
    fn name(&self) -> &'static str {
        "drop_stats"
    }

    fn parameters(&self) -> &'static [Parameter] {
        const {
            &[
                SCHEMA_NAME,
                TABLE_NAME,
                Parameter::optional("partition_values", ParameterType::Array),
            ]
        }
    }

    fn call<'a>(&self, invocation: Invocation<'a>) -> OperationFuture<'a> {
        let Invocation {
            context, arguments, ..
        } = invocation;
        Box::pin(async move {
            let table = arguments.load_entry(context).await.into_datafusion()?;
            let partitions = arguments.get("partition_values").map(|partitions| {
                let partitions = partitions.require_array("partition_values")?.iter();
                partitions
                    .map(|values| create_partition_spec(&table, None, values))
                    .collect()
            });
            let partitions: Option<Vec<_>> = partitions.transpose().into_datafusion()?;
            drop_statistics(context.warehouse(), &table, partitions.as_deref())
                .await
                .into_datafusion()?;
            Ok(None)
        })
    }
}
