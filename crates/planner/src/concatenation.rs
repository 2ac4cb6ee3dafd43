//! `||` between two numbers, for which DataFusion finds no common string type.

use arrow::datatypes::DataType;
use datafusion_common::{DFSchema, Result};
use datafusion_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion_expr::{Expr, ExprSchemable, cast};
use sqlparser::ast::BinaryOperator;

/// Converts the left operand to text if both are numbers, as in `1 || 2 || 'x'`.
#[derive(Debug)]
pub(crate) struct ConcatenationPlanner;

impl ExprPlanner for ConcatenationPlanner {
    fn plan_binary_op(
        &self,
        mut expr: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        let is_number = |operand: &Expr| {
            operand
                .get_type(schema)
                .is_ok_and(|found| found.is_numeric())
        };
        if expr.op == BinaryOperator::StringConcat
            && is_number(&expr.right)
            && is_number(&expr.left)
        {
            expr.left = cast(expr.left, DataType::Utf8);
        }
        Ok(PlannerResult::Original(expr))
    }
}
