//! Trino's `optimize`, which is also Athena's `OPTIMIZE` and Hive's `CONCATENATE`.

use super::{Arguments, Invocation, Parameter, ParameterType, Procedure, SCHEMA_NAME, TABLE_NAME};
use crate::command::{OperationFuture, optimize_table};
use crate::error::reject_invalid;
use crate::options::parse_size;

/// Trino's default.
const DEFAULT_THRESHOLD: &str = "100MB";

/// Merges a table's small files.
pub(super) struct Optimize;

impl Procedure for Optimize {
    fn name(&self) -> &'static str {
        "optimize"
    }

    fn parameters(&self) -> &'static [Parameter] {
        const {
            &[
                SCHEMA_NAME,
                TABLE_NAME,
                Parameter::optional("file_size_threshold", ParameterType::String),
                Parameter::optional("dry_run", ParameterType::Boolean),
            ]
        }
    }

    fn supports_condition(&self) -> bool {
        true
    }

    fn is_read_only(&self, arguments: &Arguments) -> bool {
        arguments.get_boolean("dry_run") == Some(true)
    }

    fn call<'a>(&self, invocation: Invocation<'a>) -> OperationFuture<'a> {
        let Invocation {
            scope,
            context,
            arguments,
            call,
        } = invocation;
        let is_dry_run = self.is_read_only(arguments);
        Box::pin(async move {
            let threshold = arguments
                .get_string("file_size_threshold")
                .unwrap_or(DEFAULT_THRESHOLD);
            let Some(byte_count) = parse_size(threshold) else {
                return reject_invalid(format!(
                    "file_size_threshold must be a size such as '{DEFAULT_THRESHOLD}', not '{threshold}'"
                ));
            };
            optimize_table(
                scope,
                &arguments.get_table_name(context),
                call,
                byte_count,
                is_dry_run,
            )
            .await
        })
    }
}
