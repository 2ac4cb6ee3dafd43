//! The procedures of `CALL system.name(...)` and `ALTER TABLE ... EXECUTE name(...)`.

mod arguments;
mod drop_stats;
#[cfg(feature = "iceberg")]
mod iceberg;
#[cfg(feature = "iceberg")]
mod migration;
mod optimize;
mod partitions;
mod recover_table;

use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;
use datafusion_hive_model::Error;
use datafusion_hive_sql::Call;

use self::arguments::{Arguments, Parameter, ParameterType};
use crate::HiveCatalog;
use crate::command::{Operation, OperationFuture, defer_to_datafusion, plan_operation};
use crate::error::{IntoDataFusion, reject_unsupported, to_datafusion_error};
use crate::session::StatementScope;
use crate::table::DdlContext;

#[cfg(feature = "iceberg")]
pub(crate) use migration::{get_migration_properties, migrate_with_properties};

const PROCEDURES: &[&dyn Procedure] = &[
    &partitions::CreateEmptyPartition,
    &drop_stats::DropStats,
    #[cfg(feature = "iceberg")]
    &migration::Migrate,
    &optimize::Optimize,
    &recover_table::RecoverTable,
    &partitions::RegisterPartition,
    &partitions::SyncPartitionMetadata,
    #[cfg(feature = "iceberg")]
    &migration::UndoMigration,
    &partitions::UnregisterPartition,
];

fn list_procedures() -> impl Iterator<Item = &'static dyn Procedure> {
    let procedures = PROCEDURES.iter().copied();
    #[cfg(feature = "iceberg")]
    let procedures = procedures.chain(iceberg::list_procedures());
    procedures
}

const SCHEMA_NAME: Parameter = Parameter::required("schema_name", ParameterType::String);
const TABLE_NAME: Parameter = Parameter::required("table_name", ParameterType::String);

trait Procedure: Sync {
    fn name(&self) -> &'static str;

    /// The parameters in positional order, starting with `schema_name` and `table_name`.
    fn parameters(&self) -> &'static [Parameter];

    /// Whether the procedure takes a `WHERE` clause.
    fn supports_condition(&self) -> bool {
        false
    }

    /// Whether a call with `arguments` changes nothing, so that a read-only catalog may run it.
    fn is_read_only(&self, _arguments: &Arguments) -> bool {
        false
    }

    fn call<'a>(&self, invocation: Invocation<'a>) -> OperationFuture<'a>;
}

/// One call of a procedure.
struct Invocation<'a> {
    scope: &'a StatementScope,
    context: &'a DdlContext,
    arguments: &'a Arguments,
    call: &'a Call,
}

pub(crate) async fn plan_call(scope: &StatementScope, call: Call) -> Result<Option<LogicalPlan>> {
    let Some(catalog) = scope.find_catalog(call.catalog.as_deref()).await else {
        return defer_to_datafusion(scope, call.catalog.as_deref());
    };
    let Some(procedure) = list_procedures().find(|known| known.name() == call.procedure) else {
        let mut names = Vec::from_iter(list_procedures().map(|known| known.name()));
        names.sort_unstable();
        let names = names.join(", ");
        let error = Error::not_found(format!("procedure {} does not exist", call.procedure));
        return Err(to_datafusion_error(
            error.with_help(format!("the procedures are {names}")),
        ));
    };
    if call.condition.is_some() && !procedure.supports_condition() {
        return reject_unsupported(format!(
            "WHERE is not supported with procedure {}",
            call.procedure
        ));
    }
    let arguments = Arguments::bind(
        &call,
        procedure.parameters(),
        &scope.defaults().default_schema,
    )
    .into_datafusion()?;
    Ok(Some(plan_operation(
        scope,
        CallOperation {
            catalog,
            procedure,
            arguments,
            call,
        },
    )))
}

struct CallOperation {
    catalog: HiveCatalog,
    procedure: &'static dyn Procedure,
    arguments: Arguments,
    call: Call,
}

impl Operation for CallOperation {
    fn describe(&self) -> String {
        let condition = self
            .call
            .condition
            .as_ref()
            .map(|condition| format!(", condition={condition}"));
        format!(
            "procedure={}, {}{}",
            self.procedure.name(),
            self.arguments,
            condition.unwrap_or_default()
        )
    }

    fn execute<'a>(&'a self, scope: &'a StatementScope) -> OperationFuture<'a> {
        Box::pin(async move {
            let Self {
                catalog,
                procedure,
                arguments,
                call,
            } = self;
            let context = &scope.create_ddl_context(catalog);
            if !procedure.is_read_only(arguments) {
                context.warehouse().check_writable().into_datafusion()?;
            }
            procedure
                .call(Invocation {
                    scope,
                    context,
                    arguments,
                    call,
                })
                .await
        })
    }
}
