//! Trino's procedures that bring existing tables and files into a catalog, and take a table out.

use datafusion_hive_model::StorageFormat;
use datafusion_hive_warehouse::ddl::require_schema;

use super::{IcebergProcedure, ProcedureFuture, load_entry, load_table};
use crate::procedure::{Arguments, Parameter, ParameterType, SCHEMA_NAME, TABLE_NAME};
use crate::table::DdlContext;

pub(super) const PROCEDURES: &[IcebergProcedure] = &[
    IcebergProcedure {
        name: "add_files",
        parameters: &[
            SCHEMA_NAME,
            TABLE_NAME,
            Parameter::required("location", ParameterType::String),
            Parameter::optional("format", ParameterType::Choice(&["PARQUET", "ORC", "AVRO"])),
            Parameter::optional("rewrite", ParameterType::Boolean),
        ],
        run: add_files,
    },
    IcebergProcedure {
        name: "register_table",
        parameters: &[
            SCHEMA_NAME,
            TABLE_NAME,
            Parameter::required("table_location", ParameterType::String),
            Parameter::optional("metadata_file_name", ParameterType::String),
        ],
        run: register_table,
    },
    IcebergProcedure {
        name: "unregister_table",
        parameters: &[SCHEMA_NAME, TABLE_NAME],
        run: unregister_table,
    },
];

fn add_files<'a>(context: &'a DdlContext, arguments: &'a Arguments) -> ProcedureFuture<'a> {
    Box::pin(async move {
        let location = arguments.get_string("location").unwrap_or_default();
        let format = arguments
            .get_string("format")
            .and_then(StorageFormat::from_name);
        let rewrite = arguments.get_boolean("rewrite").unwrap_or(false);
        let table = load_table(context, arguments).await?;
        table
            .add_files(location, format, rewrite)
            .await
            .map(|()| None)
    })
}

fn register_table<'a>(context: &'a DdlContext, arguments: &'a Arguments) -> ProcedureFuture<'a> {
    Box::pin(async move {
        let (warehouse, name) = (context.warehouse(), arguments.get_table_name(context));
        let schema = context.statement.schema_of(&name)?;
        require_schema(warehouse, schema).await?;
        let location = arguments.get_string("table_location").unwrap_or_default();
        let file_name = arguments.get_string("metadata_file_name");
        datafusion_hive_iceberg::register_table(
            warehouse,
            (schema, &name.table),
            location,
            file_name,
        )
        .await?;
        Ok(None)
    })
}

fn unregister_table<'a>(context: &'a DdlContext, arguments: &'a Arguments) -> ProcedureFuture<'a> {
    Box::pin(async move {
        let entry = load_entry(context, arguments).await?;
        context.add_warnings(
            context
                .warehouse()
                .drop_table(&entry, false)
                .await?
                .warnings,
        );
        Ok(None)
    })
}
