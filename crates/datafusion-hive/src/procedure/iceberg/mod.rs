//! The procedures on Iceberg tables.

mod maintenance;
mod refs;
mod registration;

use datafusion::arrow::array::RecordBatch;
use datafusion_hive_iceberg::IcebergTable;
use datafusion_hive_model::{Error, Result, Table};
use futures::future::BoxFuture;

use super::{Arguments, Invocation, Parameter, Procedure};
use crate::command::OperationFuture;
use crate::error::IntoDataFusion;
use crate::table::DdlContext;

type ProcedureFuture<'a> = BoxFuture<'a, Result<Option<RecordBatch>>>;

/// A procedure that needs only the catalog and its arguments.
struct IcebergProcedure {
    name: &'static str,
    parameters: &'static [Parameter],
    run: for<'a> fn(&'a DdlContext, &'a Arguments) -> ProcedureFuture<'a>,
}

impl Procedure for IcebergProcedure {
    fn name(&self) -> &'static str {
        self.name
    }

    fn parameters(&self) -> &'static [Parameter] {
        self.parameters
    }

    fn is_read_only(&self, arguments: &Arguments) -> bool {
        is_dry_run(arguments)
    }

    fn call<'a>(&self, invocation: Invocation<'a>) -> OperationFuture<'a> {
        let result = (self.run)(invocation.context, invocation.arguments);
        Box::pin(async move { result.await.into_datafusion() })
    }
}

pub(super) fn list_procedures() -> impl Iterator<Item = &'static dyn Procedure> {
    let lists = [
        maintenance::PROCEDURES,
        refs::PROCEDURES,
        registration::PROCEDURES,
    ];
    (lists.into_iter().flatten()).map(|procedure| procedure as &dyn Procedure)
}

fn is_dry_run(arguments: &Arguments) -> bool {
    arguments.get_boolean("dry_run").unwrap_or(false)
}

/// Returns the metastore entry of the Iceberg table that `arguments` name.
async fn load_entry(context: &DdlContext, arguments: &Arguments) -> Result<Table> {
    let entry = arguments.load_entry(context).await?;
    match entry.is_iceberg() {
        true => Ok(entry),
        false => Err(Error::invalid(format!(
            "{} is not an Iceberg table",
            entry.get_full_name()
        ))),
    }
}

async fn load_table(context: &DdlContext, arguments: &Arguments) -> Result<IcebergTable> {
    IcebergTable::load(context.warehouse(), &load_entry(context, arguments).await?).await
}
