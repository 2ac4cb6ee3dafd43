//! The steps from a syntax tree to an analyzed plan.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion_common::config::ConfigOptions;
use datafusion_common::{DFSchema, Result, ScalarValue};
use datafusion_expr::planner::ContextProvider;
use datafusion_expr::{Expr, LogicalPlan};
use datafusion_hive_model::TimestampPrecision;
use datafusion_sql::parser::{CopyToSource, CopyToStatement, Statement};
use datafusion_sql::planner::{PlannerContext, SqlToRel};
use sqlparser::ast;

use crate::context::DialectContext;
use crate::dialect::suggest_dialects;
use crate::parameters::ParameterPlanner;
use crate::syntax::{MetadataColumnMap, restore_duplicate_names, rewrite_tree, validate_tree};
use crate::view::inline_views;
use crate::{Destination, Macros, SqlDialect, SyntaxTree, TableInspector, analyzer};

/// Plans statements in one dialect.
pub struct Planner<'a> {
    /// The dialect.
    pub dialect: &'static dyn SqlDialect,
    /// The session's functions, options and extensions, and the statement's resolved tables.
    pub session: &'a dyn ContextProvider,
    /// Looks inside the tables that `session` returns.
    pub inspector: Arc<dyn TableInspector>,
    /// The precision of a `TIMESTAMP` that declares none.
    pub timestamp_precision: TimestampPrecision,
    /// The values of the placeholders `$1`, `$2` and so on. Without any, placeholders stay unbound.
    pub parameters: &'a [ScalarValue],
    /// The macros that the statement can call.
    pub macros: Option<Arc<Macros>>,
    /// Whether a quoted name in a select list may be a regular expression, in a dialect that has those.
    pub has_column_patterns: bool,
}

impl Planner<'_> {
    /// Plans and analyzes a statement that DataFusion's SQL planner knows.
    ///
    /// # Errors
    /// If the statement is invalid, or has a clause that is not supported.
    pub fn plan_statement(&self, mut statement: Statement) -> Result<LogicalPlan> {
        let is_query = matches!(&statement, Statement::Statement(inner)
            if matches!(**inner, ast::Statement::Query(_)));
        let context = self.prepare_statement(&mut statement)?;
        let plan = SqlToRel::new_with_options(&context, context.get_parser_options())
            .statement_to_plan(statement)
            .map_err(suggest_dialects)?;
        match analyze_plan(plan, self.dialect, &self.inspector, self.session.options())? {
            plan @ LogicalPlan::Ddl(_) => Ok(plan),
            plan if is_query => self
                .dialect
                .name_result_columns(restore_duplicate_names(plan)?),
            plan => Ok(plan),
        }
    }

    /// Plans the query of an `INSERT` into columns of `target_types`. A fractional literal that
    /// reaches a decimal column is exact. The caller converts the result to those types. They
    /// repeat for a `VALUES` list whose rows were joined into one.
    ///
    /// # Errors
    /// If the query is invalid, or has a clause that is not supported.
    pub fn plan_insert_source(
        &self,
        query: Statement,
        target_types: &[DataType],
    ) -> Result<LogicalPlan> {
        let plan = self
            .dialect
            .export_columns(self.plan_statement(query)?, Destination::Table)?;
        analyzer::make_columns_exact(plan, target_types, &*self.inspector)
    }

    /// Plans a condition on rows of `schema`. A plan that is built with it needs [`analyze_plan`].
    ///
    /// # Errors
    /// If the condition is invalid, or has a clause that is not supported.
    pub fn plan_condition(&self, mut condition: ast::Expr, schema: &DFSchema) -> Result<Expr> {
        let context = self.prepare_tree(SyntaxTree::Expr(&mut condition))?;
        SqlToRel::new_with_options(&context, context.get_parser_options()).sql_to_expr(
            condition,
            schema,
            &mut PlannerContext::new(),
        )
    }

    /// Rewrites and validates `tree`. Returns the context in which to plan it.
    fn prepare_tree(&self, mut tree: SyntaxTree) -> Result<DialectContext<'_>> {
        if let Some(macros) = &self.macros {
            macros.expand_calls(&mut tree)?;
        }
        self.dialect.prepare_tree(&mut tree)?;
        let context = DialectContext::new(self, rewrite_tree(&mut tree, self)?);
        validate_tree(&tree, &context)?;
        let bindings = self.dialect.bind_tree(&mut tree, self.session.options())?;
        let parameters = (!self.parameters.is_empty())
            .then(|| Arc::new(ParameterPlanner::bind_tree(&mut tree, self.parameters)) as _);
        Ok(context
            .with_expr_planner(bindings)
            .with_expr_planner(parameters))
    }

    fn prepare_statement(&self, statement: &mut Statement) -> Result<DialectContext<'_>> {
        match statement {
            Statement::Statement(inner) => self.prepare_tree(SyntaxTree::Statement(inner)),
            Statement::Explain(explain) => self.prepare_statement(&mut explain.statement),
            Statement::CopyTo(CopyToStatement {
                source: CopyToSource::Query(query),
                ..
            }) => self.prepare_tree(SyntaxTree::Query(query)),
            Statement::CopyTo(_) | Statement::CreateExternalTable(_) | Statement::Reset(_) => {
                Ok(DialectContext::new(self, MetadataColumnMap::new()))
            }
        }
    }
}

/// Applies the analyzer rules of `dialect` to `plan`, and then inlines its views.
///
/// # Errors
/// If an expression has operands of the wrong type.
pub fn analyze_plan(
    plan: LogicalPlan,
    dialect: &dyn SqlDialect,
    inspector: &Arc<dyn TableInspector>,
    options: &ConfigOptions,
) -> Result<LogicalPlan> {
    let plan = dialect.resolve_types(plan, &**inspector)?;
    let plan = analyzer::rewrite_expressions(plan, datafusion_hive_functions::expand_call)?;
    let rules = dialect.create_analyzer_rules(inspector);
    let plan = (rules.iter()).try_fold(plan, |plan, rule| rule.analyze(plan, options))?;
    inline_views(analyzer::apply_final_rules(
        plan,
        dialect,
        &**inspector,
        options,
    )?)
}
