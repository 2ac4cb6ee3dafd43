//! What differs between SQL dialects. Nothing outside this directory asks which one is in use.

mod datafusion;
mod hive;
mod trino;

use std::fmt::Debug;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion_common::config::ConfigOptions;
use datafusion_common::{DFSchema, DataFusionError, Result};
use datafusion_expr::planner::{ExprPlanner, RelationPlanner};
use datafusion_expr::{self as logical, LogicalPlan};
use datafusion_hive_functions::FunctionSet;
use datafusion_hive_sql::Dialect;
use datafusion_optimizer::AnalyzerRule;
use datafusion_sql::planner::ParserOptions;
use sqlparser::ast::{Expr, Query, Select};

use crate::tree::SyntaxTree;
use crate::{Planner, TableInspector};

pub use trino::export_to_trino_client;

/// Where the rows of a query go.
#[derive(Clone, Copy, Debug)]
pub enum Destination {
    /// The caller, or a query in another dialect.
    Client,
    /// The files of a table.
    Table,
}

/// The meaning of queries in one dialect. Its grammar is in the `sql` crate.
pub trait SqlDialect: Debug + Send + Sync {
    /// Adjusts the session's settings for DataFusion's SQL planner.
    fn configure_planner(&self, options: ParserOptions) -> ParserOptions {
        options
    }

    /// Rewrites a whole tree before the rewrites that all dialects share.
    ///
    /// # Errors
    /// If the dialect rejects it.
    fn prepare_tree(&self, _tree: &mut SyntaxTree) -> Result<()> {
        Ok(())
    }

    /// Rewrites the select items that depend on the columns in scope, before any query is rewritten.
    ///
    /// # Errors
    /// If the dialect rejects one.
    fn resolve_select_lists(&self, _tree: &mut SyntaxTree, _planner: &Planner) -> Result<()> {
        Ok(())
    }

    /// Rewrites a whole tree last of all. Returns the planner of the nodes that it has put there.
    ///
    /// # Errors
    /// If the dialect rejects it.
    fn bind_tree(
        &self,
        _tree: &mut SyntaxTree,
        _options: &ConfigOptions,
    ) -> Result<Option<Arc<dyn ExprPlanner>>> {
        Ok(None)
    }

    /// Returns the relation planners that run before the shared ones.
    fn create_relation_planners(&self) -> Vec<Arc<dyn RelationPlanner>> {
        Vec::new()
    }

    /// Gives the columns of a query's result their final names.
    ///
    /// # Errors
    /// If two names conflict.
    fn name_result_columns(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        Ok(plan)
    }

    /// Converts the columns of a result whose types only this dialect has to ordinary Arrow types.
    ///
    /// # Errors
    /// If a column cannot be converted.
    fn export_columns(&self, plan: LogicalPlan, _destination: Destination) -> Result<LogicalPlan> {
        Ok(plan)
    }

    /// Rewrites a query before its children.
    ///
    /// # Errors
    /// If the dialect rejects it.
    fn rewrite_query(&self, _query: &mut Query) -> Result<()> {
        Ok(())
    }

    /// Rewrites a `SELECT` after its children.
    ///
    /// # Errors
    /// If the dialect rejects it.
    fn rewrite_select(&self, _select: &mut Select) -> Result<()> {
        Ok(())
    }

    /// Rewrites an expression after its operands.
    ///
    /// # Errors
    /// If the dialect rejects it.
    fn rewrite_expr(&self, _expr: &mut Expr) -> Result<()> {
        Ok(())
    }

    /// Whether `*` lists the keys of a `USING` join first, as standard SQL does, or each in the
    /// position of its left column.
    fn lists_join_keys_first(&self) -> bool {
        true
    }

    /// Whether `+`, `-`, `*` and `sum` are left unchecked, so that integers wrap around.
    fn wraps_on_overflow(&self) -> bool {
        false
    }

    /// Returns the functions that take precedence over the session's.
    fn get_functions(&self) -> &FunctionSet;

    /// Returns the expression planners that run before the session's.
    fn create_expr_planners(&self) -> Vec<Arc<dyn ExprPlanner>>;

    /// Converts `value`, which reads `schema`, for an inserted column of the type `target`, before
    /// the assignment rules that all dialects share.
    ///
    /// # Errors
    /// If the dialect has no such conversion.
    fn convert_inserted_value(
        &self,
        value: logical::Expr,
        _schema: &DFSchema,
        _target: &DataType,
    ) -> Result<logical::Expr> {
        Ok(value)
    }

    /// Settles the types of a plan's columns, before the functions that depend on them are expanded.
    ///
    /// # Errors
    /// If the inputs of a union have no common type.
    fn resolve_types(&self, plan: LogicalPlan, _: &dyn TableInspector) -> Result<LogicalPlan> {
        Ok(plan)
    }

    /// Returns the rules that run, in order, on a plan in this dialect. They do not see inside views.
    /// The rules of `apply_final_rules` follow them.
    fn create_analyzer_rules(
        &self,
        inspector: &Arc<dyn TableInspector>,
    ) -> Vec<Arc<dyn AnalyzerRule>>;
}

/// Adds the dialects that have the function to DataFusion's error for an unknown one.
pub(crate) fn suggest_dialects(error: DataFusionError) -> DataFusionError {
    let message = error.to_string();
    let Some(name) = message
        .split_once("Invalid function '")
        .and_then(|(_, rest)| rest.split('\'').next())
    else {
        return error;
    };
    let has_function = |dialect: &Dialect| {
        let set = get_dialect(*dialect).get_functions();
        set.scalar.contains_key(name)
            || set.aggregate.contains_key(name)
            || set.higher_order.contains_key(name)
    };
    let dialects = [Dialect::Trino, Dialect::Hive]
        .into_iter()
        .filter(has_function);
    match Vec::from_iter(dialects.map(|dialect| format!("SET hive.dialect = '{dialect}'")))
        .join(" or ")
    {
        settings if settings.is_empty() => error,
        settings => DataFusionError::Plan(format!(
            "Invalid function '{name}'. It belongs to another dialect: {settings}"
        )),
    }
}

/// Returns the implementation of `dialect`.
pub fn get_dialect(dialect: Dialect) -> &'static dyn SqlDialect {
    match dialect {
        Dialect::DataFusion => &datafusion::DataFusionDialect,
        Dialect::Hive => &hive::HiveDialect,
        Dialect::Trino => &trino::TrinoDialect,
    }
}
