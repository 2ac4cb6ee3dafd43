//! `CREATE TABLE AS`: a write whose commit also creates the table.

use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder};
use datafusion_hive_model::ddl::TableDefinition;
use datafusion_hive_model::{Error, Field, HiveType, TimestampPrecision};
use datafusion_hive_planner::{Destination, TableInspector, get_dialect};
use datafusion_hive_sql::{CreateTableAs, Statement};

use super::unload::plan_unload;
use super::{defer_to_datafusion, plan_empty_result, plan_write};
use crate::HiveCatalog;
use crate::error::IntoDataFusion;
use crate::session::{HiveTableInspector, StatementScope};
use crate::table::{HiveTable, get_format_for_definition};
use crate::write::assign;

/// Moves Athena's compression properties out of a `CREATE TABLE AS`. Returns the scope that writes with them.
pub(super) fn apply_compression(
    scope: &StatementScope,
    statement: &mut Statement,
) -> Result<StatementScope> {
    let mut scope = scope.clone();
    if let Statement::CreateTableAs(create) = statement {
        let is_codec = |name: &str| {
            matches!(
                name,
                "write_compression" | "parquet_compression" | "orc_compression"
            )
        };
        for (name, value) in create
            .definition
            .properties
            .extract_if(.., |(name, _)| is_codec(name))
        {
            let codec = value
                .require_string(&name)
                .into_datafusion()?
                .to_uppercase();
            scope = scope.with_property(
                "compression_codec",
                match codec.as_str() {
                    "ZLIB" => "GZIP",
                    "UNCOMPRESSED" => "NONE",
                    other => other,
                },
            )?;
        }
    }
    Ok(scope)
}

pub(super) async fn plan_create_table_as(
    scope: &StatementScope,
    create: CreateTableAs,
) -> Result<Option<LogicalPlan>> {
    let name = &create.definition.name;
    let Some(catalog) = scope.find_catalog(name.catalog.as_deref()).await else {
        return defer_to_datafusion(scope, name.catalog.as_deref());
    };
    if !create.is_registered {
        return plan_unload(scope, catalog, create).await.map(Some);
    }
    plan_create_in_catalog(scope, &catalog, create)
        .await
        .map(Some)
}

pub(super) async fn plan_create_in_catalog(
    scope: &StatementScope,
    catalog: &HiveCatalog,
    create: CreateTableAs,
) -> Result<LogicalPlan> {
    let query = scope.plan_typed_query(create.query).await?;
    let mut query = get_dialect(scope.dialect).export_columns(query, Destination::Table)?;
    if !create.with_data {
        query = LogicalPlanBuilder::from(query).limit(0, Some(0))?.build()?;
    }
    plan_create_from_rows(scope, catalog, &create.definition, query).await
}

pub(super) async fn plan_create_from_rows(
    scope: &StatementScope,
    catalog: &HiveCatalog,
    definition: &TableDefinition,
    query: LogicalPlan,
) -> Result<LogicalPlan> {
    let mut columns = infer_columns(&query)?;
    let context = scope.create_ddl_context(catalog);
    let format = get_format_for_definition(&context, definition)
        .await
        .into_datafusion()?;
    // Without a session time zone, DataFusion gives `now()` nanoseconds and no zone.
    for (index, column) in columns.iter_mut().enumerate() {
        if format.stores_instants()
            && column.hive_type == HiveType::Timestamp(TimestampPrecision::Nanos)
            && is_derived_from_now(&query, index)
        {
            column.hive_type = HiveType::TimestampTz;
        }
    }
    let Some(file_table) = format
        .prepare_for_write(&context, definition, &columns)
        .await?
    else {
        return plan_empty_result();
    };

    // HiveQL may name partition keys that are not the query's last columns; they are moved to the
    // end.
    let query_columns = query.schema().columns();
    let by_name = |field: &Field| {
        query_columns.iter().find(|column| {
            definition.column_aliases.is_empty() && column.name.eq_ignore_ascii_case(&field.name)
        })
    };
    let values = file_table
        .fields()
        .iter()
        .zip(&query_columns)
        .map(|(field, by_position)| {
            let column = Expr::Column(by_name(field).unwrap_or(by_position).clone());
            let source_type = column.get_type(query.schema())?;
            Ok(assign(column, &source_type, field)?.alias(&field.name))
        });
    let values = values.collect::<Result<Vec<_>>>()?;
    let rows = scope.analyze(LogicalPlanBuilder::from(query).project(values)?.build()?)?;
    plan_write(
        scope.qualify_name(&definition.name),
        HiveTable::new(file_table),
        rows,
    )
}

/// Returns the columns of `query`. A column that is selected directly from a table keeps its
/// declared type.
fn infer_columns(query: &LogicalPlan) -> Result<Vec<Field>> {
    let field = |(index, field): (usize, &datafusion::arrow::datatypes::FieldRef)| {
        let in_column = |error: Error| error.context(format!("column {}", field.name()));
        let hive_type = find_declared_type(query, index)
            .map_or_else(|| HiveType::from_arrow(field.data_type()), Ok)
            .map_err(in_column)
            .into_datafusion()?;
        Ok(Field::new(field.name().to_lowercase(), hive_type))
    };
    query
        .schema()
        .fields()
        .iter()
        .enumerate()
        .map(field)
        .collect()
}

/// The declared type, such as `varchar(10)`, of the table column that `plan` passes on unchanged.
fn find_declared_type(plan: &LogicalPlan, index: usize) -> Option<HiveType> {
    match plan {
        LogicalPlan::TableScan(scan) => HiveTableInspector
            .get_declared_type(&*scan.source, scan.projected_schema.field(index).name()),
        LogicalPlan::Projection(projection) => {
            let expr = projection.expr[index].clone().unalias();
            find_declared_type(
                &projection.input,
                projection
                    .input
                    .schema()
                    .maybe_index_of_column(expr.try_as_col()?)?,
            )
        }
        LogicalPlan::Filter(_)
        | LogicalPlan::Sort(_)
        | LogicalPlan::Limit(_)
        | LogicalPlan::SubqueryAlias(_) => find_declared_type(plan.inputs().first()?, index),
        _ => None,
    }
}

/// Whether the output column `index` of `plan` is computed from `now()`.
fn is_derived_from_now(plan: &LogicalPlan, index: usize) -> bool {
    let is_input_derived = |column: &datafusion::common::Column| {
        plan.inputs().into_iter().any(|input| {
            let index = input.schema().maybe_index_of_column(column);
            index.is_some_and(|index| is_derived_from_now(input, index))
        })
    };
    let uses_now = |expr: &Expr| {
        let found = expr.exists(|expr| {
            Ok(match expr {
                Expr::ScalarFunction(call) => call.name() == "now",
                Expr::Column(column) => is_input_derived(column),
                _ => false,
            })
        });
        found.unwrap_or(false)
    };
    match plan {
        LogicalPlan::Projection(projection) => uses_now(&projection.expr[index]),
        LogicalPlan::Values(values) => values.values.iter().any(|row| uses_now(&row[index])),
        LogicalPlan::Aggregate(_) => plan.expressions().get(index).is_some_and(uses_now),
        LogicalPlan::Union(_) | LogicalPlan::SubqueryAlias(_) => {
            (plan.inputs().into_iter()).any(|input| is_derived_from_now(input, index))
        }
        _ => is_input_derived(&plan.schema().qualified_field(index).into()),
    }
}
