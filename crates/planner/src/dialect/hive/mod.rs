//! HiveQL.
//!
//! Operators, casts and `CASE` become calls of Hive's functions, which choose their conversions when
//! the plan is analyzed and the types of their operands are final.

mod analyzer;
mod default_partition;
mod expressions;
mod operators;
mod precedence;
mod select;
mod select_list;
mod unions;

use std::sync::Arc;

use arrow::datatypes::DataType::{self, Boolean, Decimal128, Float32, Float64, Timestamp};
use datafusion_common::tree_node::TransformedResult;
use datafusion_common::{DFSchema, Result};
use datafusion_expr::planner::ExprPlanner;
use datafusion_expr::{self as logical, ExprSchemable, LogicalPlan};
use datafusion_hive_functions::hive::{call_function, convert_expr};
use datafusion_hive_functions::{FunctionSet, HIVE_FUNCTIONS, expand_call};
use datafusion_optimizer::AnalyzerRule;
use datafusion_sql::planner::{NullOrdering, ParserOptions};
use sqlparser::ast::{Expr, Query, Select};

use crate::analyzer::create_standard_rules;
use crate::syntax::scoped_visitor::rewrite_selects;
use crate::{Planner, SqlDialect, SyntaxTree, TableInspector};

#[derive(Debug)]
pub(super) struct HiveDialect;

impl SqlDialect for HiveDialect {
    fn configure_planner(&self, options: ParserOptions) -> ParserOptions {
        options.with_default_null_ordering(NullOrdering::NullsMin)
    }

    fn resolve_select_lists(&self, tree: &mut SyntaxTree, planner: &Planner) -> Result<()> {
        let resolver = select_list::SelectListResolver {
            has_column_patterns: planner.has_column_patterns,
        };
        rewrite_selects(tree, planner.session, resolver)
    }

    fn rewrite_query(&self, query: &mut Query) -> Result<()> {
        select::rewrite_query(query)
    }

    fn rewrite_select(&self, select: &mut Select) -> Result<()> {
        select::type_literals(select);
        Ok(())
    }

    fn rewrite_expr(&self, expr: &mut Expr) -> Result<()> {
        expressions::rewrite_expr(expr)
    }

    fn wraps_on_overflow(&self) -> bool {
        true
    }

    fn get_functions(&self) -> &FunctionSet {
        &HIVE_FUNCTIONS
    }

    fn create_expr_planners(&self) -> Vec<Arc<dyn ExprPlanner>> {
        vec![Arc::new(operators::HiveOperatorPlanner)]
    }

    fn convert_inserted_value(
        &self,
        value: logical::Expr,
        schema: &DFSchema,
        target: &DataType,
    ) -> Result<logical::Expr> {
        let source = &value.get_type(schema)?;
        match source {
            // Arrow's text for these types differs from Hive's.
            Boolean | Float32 | Float64 | Timestamp(..) if target.is_string() => {
                convert_expr(value, source, target)
            }
            Float32 | Float64 | Decimal128(_, 1..) if target.is_integer() => {
                expand_call(call_function("trunc", [value])?, schema).data()
            }
            _ => Ok(value),
        }
    }

    fn resolve_types(&self, plan: LogicalPlan, _: &dyn TableInspector) -> Result<LogicalPlan> {
        unions::resolve_types(analyzer::expand_wildcards(plan)?)
    }

    fn create_analyzer_rules(
        &self,
        inspector: &Arc<dyn TableInspector>,
    ) -> Vec<Arc<dyn AnalyzerRule>> {
        let mut rules = create_standard_rules(inspector);
        rules.push(Arc::new(analyzer::ConversionRule(Arc::clone(inspector))));
        rules
    }
}
