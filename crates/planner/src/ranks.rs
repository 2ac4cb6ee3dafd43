//! Makes ranks `bigint`. DataFusion's are unsigned, so a difference of two wraps around.

use arrow::datatypes::DataType;
use datafusion_common::Result;
use datafusion_expr::expr::{WindowFunction, WindowFunctionParams};
use datafusion_expr::planner::{ExprPlanner, PlannerResult, RawWindowExpr};
use datafusion_expr::{WindowFunctionDefinition, cast};

#[derive(Debug)]
pub(crate) struct SignedRankPlanner;

impl ExprPlanner for SignedRankPlanner {
    fn plan_window(&self, call: RawWindowExpr) -> Result<PlannerResult<RawWindowExpr>> {
        let is_rank = matches!(&call.func_def, WindowFunctionDefinition::WindowUDF(function)
            if ["dense_rank", "ntile", "rank", "row_number"].contains(&function.name()));
        if !is_rank {
            return Ok(PlannerResult::Original(call));
        }
        let rank = WindowFunction {
            fun: call.func_def,
            params: WindowFunctionParams {
                args: call.args,
                partition_by: call.partition_by,
                order_by: call.order_by,
                window_frame: call.window_frame,
                filter: call.filter,
                null_treatment: call.null_treatment,
                distinct: call.distinct,
            },
        };
        Ok(PlannerResult::Planned(cast(rank.into(), DataType::Int64)))
    }
}
