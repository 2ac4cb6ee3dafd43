//! Plans each statement and runs it.
//!
//! Planning has no side effects. It produces a `LogicalPlan`: a query, a write, or an
//! [`Operation`].

mod analyze;
mod client_session;
mod create_table_as;
mod ddl;
mod define_macro;
mod describe_column;
mod describe_function;
mod explain;
mod insert;
mod insert_directory;
mod insert_rows;
mod multi_insert;
mod operation;
mod permission;
mod prepared;
mod rewrite;
#[cfg(feature = "iceberg")]
mod row_change;
mod settings;
mod show;
mod show_stats;
#[cfg(feature = "iceberg")]
mod spilling;
mod temporary_table;
mod unload;

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::TableReference;
use datafusion::common::config::Dialect as ConfiguredDialect;
use datafusion::datasource::{MemTable, provider_as_source};
use datafusion::error::Result;
use datafusion::logical_expr::{DdlStatement, LogicalPlan, LogicalPlanBuilder, UNNAMED_TABLE};
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion::sql::parser::{self, DFParserBuilder};
use datafusion_hive_planner::{Destination, ViewSource, get_dialect};
use datafusion_hive_sql::{
    Dialect, QueryTokens, Statement, bind_parameters, find_target_table, parse, tokenize,
};
use tracing::Instrument;

use self::operation::OperationNode;
use crate::error::{IntoDataFusion, reject_invalid, to_datafusion_error};
use crate::session::{StatementOptions, StatementResult, StatementScope};
use crate::table::HiveTable;

pub(crate) use self::operation::{Operation, OperationFuture};
pub(crate) use self::rewrite::optimize_table;
pub(crate) use self::show::{describe_entry, parse_column_type};

/// Runs one statement, as [`hive_execute`](crate::HiveSessionExt::hive_execute) describes.
pub(crate) async fn run_statement(
    context: &SessionContext,
    sql: &str,
    options: StatementOptions,
) -> Result<StatementResult> {
    if let Some(session) = &options.client_session {
        Box::pin(client_session::restore_session(context, session)).await?;
    }
    let mut scope = StatementScope::begin(context.state());
    let variables = crate::script::Variables::from_config(scope.state().config());
    let mut sql = variables.substitute(sql, scope.dialect).into_datafusion()?;
    if !options.parameters.is_empty() {
        let placeholders =
            Vec::from_iter((1..=options.parameters.len()).map(|it| format!("${it}")));
        sql = bind_parameters(&sql, &placeholders, scope.dialect)
            .into_datafusion()?
            .into();
        scope.parameters = options.parameters.as_slice().into();
    }
    let mut statement = parse_statement(&scope, &sql).await?;
    if let Statement::Execute(execute) = &statement {
        sql = prepared::expand_execute(&scope, execute)?.into();
        statement = parse_statement(&scope, &sql).await?;
    }
    crate::script::apply_default_format(&variables, &mut statement).into_datafusion()?;
    let scope = &create_table_as::apply_compression(&scope, &mut statement)?;
    permission::check_statement(&statement, &options)?;
    let update_type = statement.get_update_type();
    let session_change = client_session::get_session_change(scope, &statement);
    let (frame, column_types) = match (statement, &options.client_session) {
        (Statement::Query(query), Some(_)) => {
            let plan = Box::pin(scope.plan_query(query)).await?;
            permission::check_plan(&plan, &options)?;
            client_session::export_frame(scope.create_frame(plan))?
        }
        (statement, session) => {
            let frame = Box::pin(execute_statement(context, scope, statement, &sql, &options));
            match session {
                Some(_) => client_session::export_frame(frame.await?)?,
                None => (frame.await?, Vec::new()),
            }
        }
    };
    Ok(StatementResult {
        frame,
        update_type,
        column_types,
        session_change,
    })
}

/// Plans `statement`, which has the text `sql`, and runs it unless it is a query or an `INSERT`.
async fn execute_statement(
    context: &SessionContext,
    scope: &StatementScope,
    statement: Statement,
    sql: &str,
    options: &StatementOptions,
) -> Result<DataFrame> {
    let is_create_table_as = matches!(
        statement,
        Statement::CreateTableAs(_) | Statement::CreateTemporaryTable(..)
    );
    let plan = async {
        match plan_statement(context, scope, statement).await? {
            Some(plan) => Ok(plan),
            None => {
                scope
                    .plan_statement(parse_with_datafusion(scope, sql)?)
                    .await
            }
        }
    };
    let plan = plan.instrument(tracing::debug_span!("hive.plan")).await?;
    permission::check_plan(&plan, options)?;
    let rows = match plan {
        _ if let Some(node) = OperationNode::from_plan(&plan) => node.execute().await?,
        LogicalPlan::Dml(write)
            if write.target.is::<ViewSource>() || write.target.get_logical_plan().is_some() =>
        {
            return reject_invalid(format!(
                "{} is a view, which cannot be written",
                write.table_name
            ));
        }
        LogicalPlan::Dml(_) if is_create_table_as => {
            scope.create_frame(plan).collect().await?.pop()
        }
        // This one runs a query, which needs the statement's rules. The catalogs are shared.
        LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(_)) => {
            let context = SessionContext::new_with_state(scope.state().clone());
            return context.execute_logical_plan(plan).await;
        }
        LogicalPlan::Ddl(_) | LogicalPlan::Statement(_) => {
            return context.execute_logical_plan(plan).await;
        }
        plan => return Ok(explain::create_frame(scope, plan)),
    };
    Ok(scope.create_frame(rows.map_or_else(plan_empty_result, plan_rows)?))
}

async fn parse_statement(scope: &StatementScope, sql: &str) -> Result<Statement> {
    match parse(sql, scope.dialect) {
        Ok(Statement::Query(_)) | Err(_) if get_configured_dialect(scope).is_some() => {
            Ok(Statement::DataFusion)
        }
        Ok(statement) => Ok(statement),
        Err(error) => match find_target_table(sql, scope.dialect) {
            Some(name) if scope.find_catalog(name.catalog.as_deref()).await.is_none() => {
                Ok(Statement::DataFusion)
            }
            _ => Err(to_datafusion_error(error)),
        },
    }
}

/// Returns the grammar that `datafusion.sql_parser.dialect` sets for queries, if it is not the default.
fn get_configured_dialect(scope: &StatementScope) -> Option<ConfiguredDialect> {
    let dialect = scope.state().config_options().sql_parser.dialect;
    (scope.dialect == Dialect::DataFusion && dialect != ConfiguredDialect::Generic)
        .then_some(dialect)
}

fn parse_with_datafusion(scope: &StatementScope, sql: &str) -> Result<parser::Statement> {
    let QueryTokens { tokens, grammar } = tokenize(sql, scope.dialect).into_datafusion()?;
    if let Some(dialect) = get_configured_dialect(scope) {
        return scope.state().sql_to_statement(sql, &dialect);
    }
    let mut statements = DFParserBuilder::new(tokens)
        .with_dialect(&*grammar)
        .with_recursion_limit(QueryTokens::RECURSION_LIMIT)
        .build()?
        .parse_statements()?;
    statements
        .pop_front()
        .map_or_else(|| reject_invalid("expected a statement"), Ok)
}

/// Returns `None` for a statement that is DataFusion's: one that only it has, or one about a
/// table, catalog or setting of its own.
async fn plan_statement(
    context: &SessionContext,
    scope: &StatementScope,
    statement: Statement,
) -> Result<Option<LogicalPlan>> {
    // Boxed, or the future of each statement would be as large as all of them together.
    Ok(Some(match statement {
        Statement::DataFusion => return Ok(None),
        Statement::Query(query) => {
            let plan = Box::pin(scope.plan_query(query)).await?;
            get_dialect(scope.dialect).export_columns(plan, Destination::Client)?
        }
        Statement::Explain { options, statement } => {
            let plan = Box::pin(plan_statement(context, scope, *statement)).await?;
            return plan
                .map(|plan| explain::plan_explain(scope, &options, plan))
                .transpose();
        }
        Statement::Insert(insert) => return Box::pin(insert::plan_insert(scope, insert)).await,
        Statement::InsertDirectory(insert) => {
            Box::pin(insert_directory::plan_insert_directory(scope, *insert)).await?
        }
        Statement::MultiInsert(inserts) => {
            Box::pin(multi_insert::plan_multi_insert(scope, inserts)).await?
        }
        Statement::CreateTemporaryTable(definition, query) => {
            Box::pin(temporary_table::plan_create(
                context,
                scope,
                *definition,
                query,
            ))
            .await?
        }
        Statement::DescribeColumn(name, partition, column) => {
            Box::pin(describe_column::plan_describe_column(
                scope, &name, &partition, &column,
            ))
            .await?
        }
        Statement::DescribeFunction(name) => {
            describe_function::plan_describe_function(scope, &name)?
        }
        Statement::SetVariable { name, value } => {
            return Box::pin(settings::plan_set_variable(context, scope, name, value)).await;
        }
        Statement::DefineMacro { name, definition } => {
            let context = context.clone();
            plan_operation(
                scope,
                define_macro::DefineMacro {
                    context,
                    name,
                    definition,
                },
            )
        }
        Statement::RowChange(change) => {
            return Box::pin(rewrite::plan_row_change(scope, *change)).await;
        }
        Statement::CreateTableAs(create) => {
            return Box::pin(create_table_as::plan_create_table_as(scope, *create)).await;
        }
        Statement::CreateView(view, query) => {
            return Box::pin(ddl::plan_create_view(scope, view, query)).await;
        }
        Statement::Command(command) => return Box::pin(ddl::plan_command(scope, command)).await,
        Statement::Call(call) => return Box::pin(crate::procedure::plan_call(scope, call)).await,
        Statement::Analyze(analyze) => Box::pin(analyze::plan_analyze(scope, analyze)).await?,
        Statement::ShowStats(name) => Box::pin(show_stats::plan_show_stats(scope, &name)).await?,
        Statement::Prepare { name, text } => prepared::plan_prepare(context, scope, name, text)?,
        Statement::Execute(_) => return reject_invalid("EXECUTE cannot be explained or prepared"),
        Statement::Use(name) => Box::pin(settings::plan_use(context, scope, name)).await?,
        Statement::SetSession { name, value } => {
            return Box::pin(settings::plan_set(context, scope, &name, Some(value))).await;
        }
        Statement::ResetSession { name } => {
            return Box::pin(settings::plan_set(context, scope, &name, None)).await;
        }
        Statement::ShowSession(pattern) => settings::plan_show_session(scope, pattern.as_ref())?,
        Statement::ShowCatalogs(pattern) => settings::plan_show_catalogs(scope, pattern.as_ref())?,
    }))
}

/// Leaves a statement about `catalog`, which is not a Hive catalog, to DataFusion.
pub(crate) fn defer_to_datafusion(
    scope: &StatementScope,
    catalog: Option<&str>,
) -> Result<Option<LogicalPlan>> {
    match catalog.filter(|name| scope.state().catalog_list().catalog(name).is_none()) {
        Some(name) => reject_invalid(format!("catalog {name} does not exist")),
        None => Ok(None),
    }
}

pub(crate) fn plan_operation(
    scope: &StatementScope,
    operation: impl Operation + 'static,
) -> LogicalPlan {
    OperationNode::create_plan(scope.clone(), Arc::new(operation))
}

fn plan_empty_result() -> Result<LogicalPlan> {
    LogicalPlanBuilder::empty(false).build()
}

fn plan_rows(rows: RecordBatch) -> Result<LogicalPlan> {
    let table = MemTable::try_new(rows.schema(), vec![vec![rows]])?;
    LogicalPlanBuilder::scan(UNNAMED_TABLE, provider_as_source(Arc::new(table)), None)?.build()
}

/// Plans a scan of every column of `table`.
fn plan_scan(name: TableReference, table: HiveTable) -> Result<LogicalPlanBuilder> {
    LogicalPlanBuilder::scan(name, provider_as_source(Arc::new(table)), None)
}

/// Plans a write of `rows`, which have every column of `table`.
fn plan_write(name: TableReference, table: HiveTable, rows: LogicalPlan) -> Result<LogicalPlan> {
    use datafusion::logical_expr::dml::InsertOp::Append;
    LogicalPlanBuilder::insert_into(
        rows,
        name,
        provider_as_source(Arc::new(table.with_assigned_input())),
        Append,
    )?
    .build()
}
