//! `EXPLAIN` of any statement. Only `EXPLAIN ANALYZE` runs it.

use std::sync::Arc;

use datafusion::common::format::{ExplainFormat, ExplainStatementOptions};
use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::{ExplainOption, LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::DataFrame;
use datafusion::sql::sqlparser::ast::UtilityOption;

use super::operation::{OperationNode, OperationPlanner};
use crate::error::reject_unsupported;
use crate::session::StatementScope;

pub(super) fn plan_explain(
    scope: &StatementScope,
    options: &[UtilityOption],
    plan: LogicalPlan,
) -> Result<LogicalPlan> {
    use ExplainFormat::{Graphviz, Indent, Tree};
    let ExplainStatementOptions {
        analyze,
        verbose,
        format,
        analyze_level,
        analyze_categories,
        show_statistics,
    } = ExplainStatementOptions::from_utility_options(options)?;
    let conflicts = [
        (verbose && format.is_some(), "VERBOSE with FORMAT"),
        (
            analyze && matches!(format, Some(Tree | Graphviz)),
            "ANALYZE with FORMAT tree or graphviz",
        ),
        (analyze && show_statistics.is_some(), "ANALYZE with COSTS"),
        (
            !analyze && (analyze_level.is_some() || analyze_categories.is_some()),
            "with LEVEL or METRICS but without ANALYZE",
        ),
    ];
    if let Some((_, conflict)) = conflicts.iter().find(|(applies, _)| *applies) {
        return reject_unsupported(format!("EXPLAIN {conflict} is not supported"));
    }
    let default_format = match analyze || verbose {
        true => Indent,
        false => scope.state().config_options().explain.format.clone(),
    };
    let format = format.unwrap_or(default_format);
    let option = ExplainOption {
        verbose,
        analyze,
        format,
        show_statistics,
        analyze_level,
        analyze_categories,
    };
    LogicalPlanBuilder::from(plan)
        .explain_option_format(option)?
        .build()
}

/// Returns a frame that can run `plan`, which may explain an operation.
pub(super) fn create_frame(scope: &StatementScope, plan: LogicalPlan) -> DataFrame {
    if !plan
        .inputs()
        .into_iter()
        .any(|input| OperationNode::from_plan(input).is_some())
    {
        return scope.create_frame(plan);
    }
    let state = SessionStateBuilder::from(scope.state().clone());
    DataFrame::new(
        state.with_query_planner(Arc::new(OperationPlanner)).build(),
        plan,
    )
}
