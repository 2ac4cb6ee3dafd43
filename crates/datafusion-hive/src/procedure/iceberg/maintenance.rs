//! Trino's maintenance procedures and Athena's `VACUUM`. Each takes `dry_run` and returns a report.

use datafusion::arrow::array::RecordBatch;
use datafusion_hive_iceberg::{ExpiryOptions, MaintenanceReport};
use datafusion_hive_model::{Error, Result};

use super::{IcebergProcedure, ProcedureFuture, is_dry_run, load_table};
use crate::procedure::{Arguments, Parameter, ParameterType, SCHEMA_NAME, TABLE_NAME};
use crate::table::DdlContext;

const DRY_RUN: Parameter = Parameter::optional("dry_run", ParameterType::Boolean);
const RETENTION_THRESHOLD: Parameter =
    Parameter::optional("retention_threshold", ParameterType::Duration);
const RETAIN_LAST: Parameter = Parameter::optional("retain_last", ParameterType::Integer);
const SNAPSHOT_ID: Parameter = Parameter::required("snapshot_id", ParameterType::Integer);

pub(super) const PROCEDURES: &[IcebergProcedure] = &[
    IcebergProcedure {
        name: "expire_snapshots",
        parameters: &[
            SCHEMA_NAME,
            TABLE_NAME,
            RETENTION_THRESHOLD,
            RETAIN_LAST,
            DRY_RUN,
        ],
        run: expire_snapshots,
    },
    IcebergProcedure {
        name: "optimize_manifests",
        parameters: &[SCHEMA_NAME, TABLE_NAME, DRY_RUN],
        run: optimize_manifests,
    },
    IcebergProcedure {
        name: "remove_orphan_files",
        parameters: &[SCHEMA_NAME, TABLE_NAME, RETENTION_THRESHOLD, DRY_RUN],
        run: remove_orphan_files,
    },
    IcebergProcedure {
        name: "rollback_to_snapshot",
        parameters: &[SCHEMA_NAME, TABLE_NAME, SNAPSHOT_ID, DRY_RUN],
        run: roll_back_to_snapshot,
    },
    IcebergProcedure {
        name: "vacuum",
        parameters: &[SCHEMA_NAME, TABLE_NAME, DRY_RUN],
        run: vacuum_table,
    },
];

fn expire_snapshots<'a>(context: &'a DdlContext, arguments: &'a Arguments) -> ProcedureFuture<'a> {
    Box::pin(async move {
        let retain_last = arguments.get_integer("retain_last");
        if let Some(count @ ..=0) = retain_last {
            return Err(Error::invalid(format!(
                "retain_last must be at least 1, not {count}"
            )));
        }
        let options = ExpiryOptions {
            retention_threshold: arguments.get_duration("retention_threshold"),
            retain_last: retain_last.map(i64::unsigned_abs),
            dry_run: is_dry_run(arguments),
        };
        let table = load_table(context, arguments).await?;
        return_report(context, arguments, table.expire_snapshots(options).await?)
    })
}

fn optimize_manifests<'a>(
    context: &'a DdlContext,
    arguments: &'a Arguments,
) -> ProcedureFuture<'a> {
    Box::pin(async move {
        let table = load_table(context, arguments).await?;
        return_report(
            context,
            arguments,
            table.optimize_manifests(is_dry_run(arguments)).await?,
        )
    })
}

fn remove_orphan_files<'a>(
    context: &'a DdlContext,
    arguments: &'a Arguments,
) -> ProcedureFuture<'a> {
    Box::pin(async move {
        let table = load_table(context, arguments).await?;
        let retention = arguments.get_duration("retention_threshold");
        let report = table
            .remove_orphan_files(retention, is_dry_run(arguments))
            .await?;
        return_report(context, arguments, report)
    })
}

fn roll_back_to_snapshot<'a>(
    context: &'a DdlContext,
    arguments: &'a Arguments,
) -> ProcedureFuture<'a> {
    Box::pin(async move {
        let table = load_table(context, arguments).await?;
        let snapshot_id = arguments.get_integer("snapshot_id").unwrap_or_default();
        let report = table
            .rollback_to_snapshot(snapshot_id, is_dry_run(arguments))
            .await?;
        return_report(context, arguments, report)
    })
}

fn vacuum_table<'a>(context: &'a DdlContext, arguments: &'a Arguments) -> ProcedureFuture<'a> {
    Box::pin(async move {
        let table = load_table(context, arguments).await?;
        return_report(
            context,
            arguments,
            table.vacuum(is_dry_run(arguments)).await?,
        )
    })
}

fn return_report(
    context: &DdlContext,
    arguments: &Arguments,
    report: MaintenanceReport,
) -> Result<Option<RecordBatch>> {
    let batch = report.to_batch(is_dry_run(arguments))?;
    context.add_warnings(report.warnings);
    Ok(Some(batch))
}
