//! `DESCRIBE FUNCTION`, which shows a function's line of the reference.

use datafusion::error::Result;
use datafusion::logical_expr::{Documentation, LogicalPlan};
use datafusion_hive_functions::{COMMON_FUNCTIONS, FunctionSet};
use datafusion_hive_planner::get_dialect;

use super::plan_rows;
use super::show::create_text_result;
use crate::error::{IntoDataFusion, reject_invalid};
use crate::session::StatementScope;

pub(super) fn plan_describe_function(scope: &StatementScope, name: &str) -> Result<LogicalPlan> {
    let session_functions = FunctionSet {
        scalar: scope.state().scalar_functions().clone(),
        aggregate: scope.state().aggregate_functions().clone(),
        window: scope.state().window_functions().clone(),
        ..FunctionSet::default()
    };
    // The order in which a query resolves a name.
    let sets = [
        get_dialect(scope.dialect).get_functions(),
        &session_functions,
        &*COMMON_FUNCTIONS,
    ];
    let Some(found) = sets
        .into_iter()
        .find_map(|set| find_documentation(set, name))
    else {
        return reject_invalid(format!(
            "the {} dialect has no description of a function {name}",
            scope.dialect
        ));
    };
    let row = [format!("{} - {}", found.syntax_example, found.description)];
    plan_rows(create_text_result(["description"], [row]).into_datafusion()?)
}

fn find_documentation<'a>(set: &'a FunctionSet, name: &str) -> Option<&'a Documentation> {
    (set.scalar.get(name).map(|udf| udf.documentation()))
        .or_else(|| set.aggregate.get(name).map(|udf| udf.documentation()))
        .or_else(|| set.window.get(name).map(|udf| udf.documentation()))
        .or_else(|| set.higher_order.get(name).map(|udf| udf.documentation()))?
}
