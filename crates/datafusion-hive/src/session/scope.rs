//! Resolves a statement's names and plans its queries, in the session as it was when the statement began.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use chrono::{SubsecRound, Utc};
use datafusion::arrow::datatypes::DataType;
use datafusion::catalog::TableProvider;
use datafusion::common::config::CatalogOptions;
use datafusion::common::{DFSchema, DFSchemaRef, ScalarValue, TableReference};
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::planner::TypePlanner;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Expr, LogicalPlan, TableSource};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::prelude::DataFrame;
use datafusion::sql::parser::Statement;
use datafusion::sql::planner::object_name_to_table_reference;
use datafusion::sql::sqlparser::ast;
use datafusion_hive_model::Error;
use datafusion_hive_model::ddl::TableName;
use datafusion_hive_planner::{Planner, TableInspector, ViewSource, analyze_plan, get_dialect};
use datafusion_hive_sql::Dialect;
use datafusion_hive_warehouse::ddl::StatementContext;

use super::HiveTableInspector;
use super::builder::is_our_type_planner;
use super::provider::SessionProvider;
use super::state::create_statement_state;
use super::tables::find_session_table;
use crate::error::{reject_invalid, to_datafusion_error};
use crate::options::{HiveOptions, get_query_time};
use crate::script::Variables;
use crate::table::{DdlContext, HiveTable, TableContext, split_metadata_name};
use crate::view::StoredView;
use crate::{HiveCatalog, Warnings};

/// The session of one statement, or of one view inside it. Cheap to clone.
#[derive(Clone, Debug)]
pub(crate) struct StatementScope {
    state: Arc<SessionState>,
    /// `SessionState` has no getter for it.
    pub(super) type_planner: Option<Arc<dyn TypePlanner>>,
    pub(crate) dialect: Dialect,
    /// The number of views between the user's statement and this scope.
    pub(crate) view_depth: usize,
    /// The name that the author of a view had for the current catalog.
    pub(crate) catalog_alias: Option<String>,
    /// The table that the statement changes, so that all its scans read one snapshot.
    pub(crate) target: Option<(TableReference, Arc<HiveTable>)>,
    /// The values of the statement's parameters.
    pub(crate) parameters: Arc<[ScalarValue]>,
}

impl StatementScope {
    /// Starts a statement: fixes its time, and gives it a collector of warnings.
    pub(crate) fn begin(state: SessionState) -> Self {
        let options = HiveOptions::from_config(state.config_options());
        // In whole microseconds, now() compares with a timestamp column without widening it.
        let start_time = options.now.unwrap_or_else(Utc::now).trunc_subsecs(6);
        let dialect = options.dialect;
        let mut state = state;
        state
            .config_mut()
            .set_extension(Arc::new(Warnings::default()));
        state.execution_props_mut().query_execution_start_time = Some(start_time);
        Self::new(create_statement_state(state), dialect)
    }

    pub(crate) fn new(state: SessionState, dialect: Dialect) -> Self {
        Self {
            type_planner: SessionStateBuilder::from(state.clone())
                .type_planner()
                .take()
                .filter(|planner| !is_our_type_planner(planner)),
            state: Arc::new(state),
            dialect,
            view_depth: 0,
            catalog_alias: None,
            target: None,
            parameters: Arc::default(),
        }
    }

    pub(crate) fn state(&self) -> &SessionState {
        &self.state
    }

    /// The current catalog and schema.
    pub(crate) fn defaults(&self) -> &CatalogOptions {
        &self.state.config_options().catalog
    }

    pub(crate) fn create_frame(&self, plan: LogicalPlan) -> DataFrame {
        DataFrame::new(self.state().clone(), plan)
    }

    pub(crate) fn create_ddl_context(&self, catalog: &HiveCatalog) -> DdlContext {
        let statement = StatementContext {
            catalog: catalog.name().into(),
            schema: self.defaults().default_schema.clone(),
            default_format: self.dialect.default_storage_format(),
            now: get_query_time(self.state()),
        };
        DdlContext {
            table: TableContext::new(catalog, Some(self.state())),
            statement,
        }
    }

    /// Returns this scope with the session property `name` set to `value`.
    pub(crate) fn with_property(mut self, name: &str, value: &str) -> Result<Self> {
        let config = Arc::make_mut(&mut self.state).config_mut().options_mut();
        let mut options = HiveOptions::from_config(config).clone();
        options
            .assign(name, Some(value))
            .map_err(to_datafusion_error)?;
        config.extensions.insert(options);
        Ok(self)
    }

    /// Returns the registered name for `name`. Athena's `awsdatacatalog` is the current catalog, unless
    /// another has that name.
    pub(crate) fn resolve_catalog_name<'a>(&'a self, name: Option<&'a str>) -> &'a str {
        let is_alias = |name: &str| {
            (name.eq_ignore_ascii_case("awsdatacatalog")
                || self.catalog_alias.as_deref() == Some(name))
                && self.state.catalog_list().catalog(name).is_none()
        };
        name.filter(|name| !is_alias(name))
            .unwrap_or(&self.defaults().default_catalog)
    }

    /// Returns the catalog called `name`, or the current one, if it is a Hive catalog.
    pub(crate) async fn find_catalog(&self, name: Option<&str>) -> Option<HiveCatalog> {
        HiveCatalog::find_registered(self.state(), self.resolve_catalog_name(name)).await
    }

    /// Returns the private catalog that has `schema.table`, if that is a temporary table.
    pub(crate) async fn find_temporary_catalog(
        &self,
        catalog: &HiveCatalog,
        schema: &str,
        table: &str,
    ) -> Result<Option<HiveCatalog>> {
        crate::script::TemporaryTables::find_catalog(self.state(), catalog, schema, table)
            .await
            .map_err(to_datafusion_error)
    }

    pub(crate) fn qualify_name(&self, name: &TableName) -> TableReference {
        let defaults = self.defaults();
        TableReference::full(
            self.resolve_catalog_name(name.catalog.as_deref()),
            name.schema.as_deref().unwrap_or(&defaults.default_schema),
            name.table.as_str(),
        )
    }

    /// Also splits a metadata table's name that is quoted whole, such as `"hive.web.visits$properties"`.
    pub(super) fn qualify_reference(&self, name: TableReference) -> TableReference {
        let parts = split_metadata_name(name.table()).filter(|_| name.schema().is_none());
        let name = match parts.as_deref() {
            Some(&[schema, table]) => TableReference::partial(schema, table),
            Some(&[catalog, schema, table]) => TableReference::full(catalog, schema, table),
            _ => name,
        };
        let schema = name.schema().unwrap_or(&self.defaults().default_schema);
        TableReference::full(
            self.resolve_catalog_name(name.catalog()),
            schema,
            name.table(),
        )
    }

    /// Returns the table, view or metadata table with the qualified `name`, in any catalog.
    pub(crate) async fn find_table(
        &self,
        name: &TableReference,
    ) -> Result<Option<Arc<dyn TableProvider>>> {
        if let Some((_, table)) = self.target.as_ref().filter(|(target, _)| target == name) {
            return Ok(Some(Arc::clone(table) as _));
        }
        if let Some(table) = crate::system::find_system_table(self, name).await {
            return Ok(Some(table));
        }
        if let Some(catalog) = self.find_catalog(name.catalog()).await
            && let Some(schema) = name
                .schema()
                .filter(|schema| *schema != "information_schema")
            && let Some(table) = self
                .find_temporary_catalog(&catalog, schema, name.table())
                .await?
                .unwrap_or(catalog)
                .load_table(schema, name.table(), Some(self.state()))
                .await?
        {
            return Ok(Some(table));
        }
        if let Some(table) = self.find_table_at_ref(name).await? {
            return Ok(Some(Arc::new(table)));
        }
        // The session may wrap a Hive catalog, as `enable_url_table` does for `FROM 'file'`.
        match self.state.schema_for_ref(name.clone()) {
            Ok(schema) => schema.table(name.table()).await,
            Err(_) => Ok(None),
        }
    }

    /// Returns the table for Hive's `schema.table.branch_name` or `schema.table.tag_name`.
    async fn find_table_at_ref(&self, name: &TableReference) -> Result<Option<HiveTable>> {
        if let TableReference::Full {
            catalog: schema,
            schema: table,
            table: suffix,
        } = name
            && let Some((kind @ ("branch" | "tag"), ref_name)) = suffix.split_once('_')
            && let Some(catalog) = self.find_catalog(None).await
            && let Some(table) = catalog
                .load_table(schema, table, Some(self.state()))
                .await?
            && let Some(table) = table.downcast_ref::<HiveTable>()
        {
            let at_ref = table.file_table().with_ref(ref_name, kind == "branch");
            return at_ref.map(|table| Some(HiveTable::new(table)));
        }
        Ok(None)
    }

    /// Returns the Hive or Iceberg table called `name`; `None` if it is another kind of table.
    pub(crate) async fn find_hive_table(&self, name: &TableName) -> Result<Option<HiveTable>> {
        let table = self.find_table(&self.qualify_name(name)).await?;
        Ok(table.and_then(|table| table.downcast_ref().cloned()))
    }

    /// Returns the Hive or Iceberg table that `statement` needs.
    pub(crate) async fn get_hive_table(
        &self,
        name: &TableName,
        statement: &str,
    ) -> Result<HiveTable> {
        let reference = self.qualify_name(name);
        let Some(table) = self.find_table(&reference).await? else {
            return Err(to_datafusion_error(Error::not_found(format!(
                "table {reference} does not exist"
            ))));
        };
        match table.downcast_ref::<HiveTable>() {
            Some(table) => Ok(table.clone()),
            None => reject_invalid(format!(
                "{statement} needs a Hive or Iceberg table, which {name} is not"
            )),
        }
    }

    fn find_session_table(&self, name: &TableReference) -> Option<Arc<dyn TableProvider>> {
        let is_target =
            (self.target.iter()).any(|(target, _)| *target == self.qualify_reference(name.clone()));
        let is_visible = name.schema().is_none() && self.view_depth == 0 && !is_target;
        find_session_table(self.state.config(), name.table()).filter(|_| is_visible)
    }

    /// Loads each table once and plans each view.
    async fn resolve_tables(&self, names: Vec<TableReference>) -> Result<SessionProvider<'_>> {
        let mut tables = HashMap::new();
        for name in names {
            if let Some(table) = self.find_session_table(&name) {
                tables.insert(name, provider_as_source(table));
                continue;
            }
            let name = self.qualify_reference(name);
            if !tables.contains_key(&name)
                && let Some(table) = self.find_table(&name).await?
            {
                let source: Arc<dyn TableSource> = match table.downcast_ref::<StoredView>() {
                    Some(view) => Arc::new(ViewSource::new(view.plan_view(self).await?)),
                    None => provider_as_source(table),
                };
                tables.insert(name, source);
            }
        }
        Ok(SessionProvider {
            scope: self,
            tables,
        })
    }

    fn create_planner<'a>(&'a self, provider: &'a SessionProvider<'_>) -> Planner<'a> {
        // A stored view must mean the same in every session.
        let (config, is_outside_views) = (self.state.config(), self.view_depth == 0);
        Planner {
            dialect: get_dialect(self.dialect),
            session: provider,
            inspector: Arc::new(HiveTableInspector),
            timestamp_precision: HiveOptions::from_config(self.state.config_options())
                .timestamp_precision,
            parameters: &self.parameters,
            macros: config
                .get_extension()
                .filter(|_| is_outside_views && self.dialect.has_macros()),
            has_column_patterns: is_outside_views
                && Variables::from_config(config).has_column_patterns(),
        }
    }

    /// Plans a statement that DataFusion's SQL planner knows.
    pub(crate) async fn plan_statement(&self, statement: Statement) -> Result<LogicalPlan> {
        let names = self.state.resolve_table_references(&statement)?;
        let provider = self.resolve_tables(names).await?;
        self.create_planner(&provider).plan_statement(statement)
    }

    pub(crate) async fn plan_query(&self, query: Box<ast::Query>) -> Result<LogicalPlan> {
        let statement = Statement::Statement(Box::new(ast::Statement::Query(query)));
        self.plan_statement(statement).await
    }

    /// Plans the query of an `INSERT` into columns of `target_types`.
    pub(crate) async fn plan_insert_source(
        &self,
        query: Box<ast::Query>,
        target_types: &[DataType],
    ) -> Result<LogicalPlan> {
        let statement = Statement::Statement(Box::new(ast::Statement::Query(query)));
        let names = self.state.resolve_table_references(&statement)?;
        let provider = self.resolve_tables(names).await?;
        self.create_planner(&provider)
            .plan_insert_source(statement, target_types)
    }

    /// Plans a query whose column types are needed before it runs. `SELECT INTO` is rejected.
    pub(crate) async fn plan_typed_query(&self, query: Box<ast::Query>) -> Result<LogicalPlan> {
        match self.plan_query(query).await? {
            LogicalPlan::Ddl(_) | LogicalPlan::Dml(_) => {
                reject_invalid("expected a query after AS")
            }
            plan => TypeCoercion::new().analyze(plan, self.state.config_options()),
        }
    }

    /// Plans a condition on rows of `schema`. A plan that is built with it needs [`analyze`](Self::analyze).
    pub(crate) async fn plan_condition(
        &self,
        condition: ast::Expr,
        schema: &DFSchema,
    ) -> Result<Expr> {
        let normalizes = self
            .state
            .config_options()
            .sql_parser
            .enable_ident_normalization;
        let mut names = Vec::new();
        let _ = ast::visit_relations(&condition, |name| {
            names.extend(object_name_to_table_reference(name.clone(), normalizes).ok());
            ControlFlow::<()>::Continue(())
        });
        let provider = self.resolve_tables(names).await?;
        self.create_planner(&provider)
            .plan_condition(condition, schema)
    }

    /// Applies the dialect's analyzer rules to a plan that was not built from a syntax tree.
    pub(crate) fn analyze(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let inspector: Arc<dyn TableInspector> = Arc::new(HiveTableInspector);
        analyze_plan(
            plan,
            get_dialect(self.dialect),
            &inspector,
            self.state.config_options(),
        )
    }

    /// Coerces `expr` and folds its constants.
    pub(crate) fn simplify_expr(&self, expr: Expr, schema: &DFSchemaRef) -> Result<Expr> {
        let context = SimplifyContext::builder()
            .with_schema(Arc::clone(schema))
            .with_config_options(Arc::clone(self.state.config_options()))
            .with_query_execution_start_time(Some(get_query_time(self.state())));
        let simplifier = ExprSimplifier::new(context.build());
        datafusion_hive_planner::simplify_expr(&simplifier, simplifier.coerce(expr, schema)?)
    }
}
