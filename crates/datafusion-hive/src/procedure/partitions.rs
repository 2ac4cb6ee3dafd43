//! Trino's procedures that register and unregister partitions.

use datafusion_hive_model::ddl::{Literal, PartitionSpec, SyncMode};
use datafusion_hive_model::{Error, Result, Table};
use datafusion_hive_warehouse::ddl::{self, DirectoryMode};

use super::Arguments;
use super::{Invocation, Parameter, ParameterType, Procedure, SCHEMA_NAME, TABLE_NAME};
use crate::command::OperationFuture;
use crate::error::IntoDataFusion;
use crate::table::get_table_format;

const PARTITION_COLUMNS: Parameter = Parameter::required("partition_columns", ParameterType::Array);
const PARTITION_VALUES: Parameter = Parameter::required("partition_values", ParameterType::Array);

/// Registers a partition and creates its directory.
pub(super) struct CreateEmptyPartition;

impl Procedure for CreateEmptyPartition {
    fn name(&self) -> &'static str {
        "create_empty_partition"
    }

    fn parameters(&self) -> &'static [Parameter] {
        const { &[SCHEMA_NAME, TABLE_NAME, PARTITION_COLUMNS, PARTITION_VALUES] }
    }

    fn call<'a>(&self, invocation: Invocation<'a>) -> OperationFuture<'a> {
        let Invocation {
            context, arguments, ..
        } = invocation;
        Box::pin(async move {
            let table = arguments.load_entry(context).await.into_datafusion()?;
            let new = [(
                get_partition_spec(&table, arguments).into_datafusion()?,
                None,
            )];
            let warnings = ddl::register_partitions(
                context.warehouse(),
                &table,
                &new,
                DirectoryMode::Create,
                false,
            );
            context.add_warnings(warnings.await.into_datafusion()?);
            Ok(None)
        })
    }
}

/// Registers a directory that exists as a partition.
pub(super) struct RegisterPartition;

impl Procedure for RegisterPartition {
    fn name(&self) -> &'static str {
        "register_partition"
    }

    fn parameters(&self) -> &'static [Parameter] {
        const {
            &[
                SCHEMA_NAME,
                TABLE_NAME,
                PARTITION_COLUMNS,
                PARTITION_VALUES,
                Parameter::optional("location", ParameterType::String),
            ]
        }
    }

    fn call<'a>(&self, invocation: Invocation<'a>) -> OperationFuture<'a> {
        let Invocation {
            context, arguments, ..
        } = invocation;
        Box::pin(async move {
            let table = arguments.load_entry(context).await.into_datafusion()?;
            let location = arguments
                .get_string("location")
                .map(ddl::to_absolute_location)
                .transpose()
                .into_datafusion()?;
            let new = [(
                get_partition_spec(&table, arguments).into_datafusion()?,
                location,
            )];
            let warnings = ddl::register_partitions(
                context.warehouse(),
                &table,
                &new,
                DirectoryMode::Require,
                false,
            );
            context.add_warnings(warnings.await.into_datafusion()?);
            Ok(None)
        })
    }
}

/// Removes a partition from the metastore, and keeps its files.
pub(super) struct UnregisterPartition;

impl Procedure for UnregisterPartition {
    fn name(&self) -> &'static str {
        "unregister_partition"
    }

    fn parameters(&self) -> &'static [Parameter] {
        const { &[SCHEMA_NAME, TABLE_NAME, PARTITION_COLUMNS, PARTITION_VALUES] }
    }

    fn call<'a>(&self, invocation: Invocation<'a>) -> OperationFuture<'a> {
        let Invocation {
            context, arguments, ..
        } = invocation;
        Box::pin(async move {
            let table = arguments.load_entry(context).await.into_datafusion()?;
            table.ensure_native_table().into_datafusion()?;
            let spec = get_partition_spec(&table, arguments).into_datafusion()?;
            context.add_warnings(
                ddl::unregister_partition(context.warehouse(), &table, &spec)
                    .await
                    .into_datafusion()?,
            );
            Ok(None)
        })
    }
}

/// Makes the registered partitions match the table's directories.
pub(super) struct SyncPartitionMetadata;

impl Procedure for SyncPartitionMetadata {
    fn name(&self) -> &'static str {
        "sync_partition_metadata"
    }

    fn parameters(&self) -> &'static [Parameter] {
        const {
            &[
                SCHEMA_NAME,
                TABLE_NAME,
                Parameter::required("mode", ParameterType::Choice(&["ADD", "DROP", "FULL"])),
                Parameter::optional("case_sensitive", ParameterType::Boolean),
            ]
        }
    }

    fn call<'a>(&self, invocation: Invocation<'a>) -> OperationFuture<'a> {
        let Invocation {
            context, arguments, ..
        } = invocation;
        Box::pin(async move {
            let table = arguments.load_entry(context).await.into_datafusion()?;
            let mode = match arguments.get_string("mode") {
                Some("ADD") => SyncMode::Add,
                Some("DROP") => SyncMode::Drop,
                _ => SyncMode::Full,
            };
            let is_case_sensitive = arguments.get_boolean("case_sensitive").unwrap_or(true);
            let warnings =
                get_table_format(&table).sync_partitions(context, table, mode, is_case_sensitive);
            context.add_warnings(warnings.await.into_datafusion()?);
            Ok(None)
        })
    }
}

fn get_partition_spec(table: &Table, arguments: &Arguments) -> Result<PartitionSpec> {
    let get_argument = |name| arguments.get(name).unwrap_or(&Literal::Null);
    let columns = get_argument("partition_columns").require_column_names("partition_columns")?;
    create_partition_spec(table, Some(&columns), get_argument("partition_values"))
}

/// Pairs `values` with the table's partition keys, which `columns` must list if it is given.
pub(super) fn create_partition_spec(
    table: &Table,
    columns: Option<&[String]>,
    values: &Literal,
) -> Result<PartitionSpec> {
    let keys: Vec<_> = table
        .partition_keys
        .iter()
        .map(|key| key.name.clone())
        .collect();
    let (name, values) = (
        table.get_full_name(),
        values.require_partition_values("partition_values")?,
    );
    if keys.is_empty() {
        return Err(Error::invalid(format!("table {name} is not partitioned")));
    }
    if columns.is_some_and(|columns| columns != keys) || values.len() != keys.len() {
        return Err(Error::invalid(format!(
            "the partition columns of {name} are ({}), in that order, and each needs one value",
            keys.join(", ")
        )));
    }
    Ok(keys.into_iter().zip(values).collect())
}
