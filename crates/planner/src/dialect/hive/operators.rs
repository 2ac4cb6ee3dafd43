//! Plans HiveQL's binary operators, subscripts and numeric literals.

use arrow::datatypes::Field;
use datafusion_common::{Column, DFSchema, Result, TableReference};
use datafusion_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr, RawFieldAccessExpr};
use datafusion_expr::{Expr, GetFieldAccess, lit};
use datafusion_hive_functions::hive::{call_function, parse_number_literal};
use sqlparser::ast::BinaryOperator;

use crate::error::invalid;

/// The operator whose left operand is the text of a number. DataFusion has no hook for literals.
pub(super) const LITERAL_OPERATOR: &str = "AS NUMBER";

#[derive(Debug)]
pub(super) struct HiveOperatorPlanner;

impl ExprPlanner for HiveOperatorPlanner {
    fn plan_binary_op(
        &self,
        expr: RawBinaryExpr,
        _: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        use BinaryOperator::*;
        let name = match &expr.op {
            Custom(operator) if operator == LITERAL_OPERATOR => {
                let text = expr
                    .left
                    .as_literal()
                    .and_then(|text| text.try_as_str()?)
                    .unwrap_or_default();
                return match parse_number_literal(text) {
                    Some(number) => Ok(PlannerResult::Planned(lit(number))),
                    None => invalid(format!("the literal {text} is not a value of its type")),
                };
            }
            // DataFusion infers the type of a parameter from its own operators only.
            _ if [&expr.left, &expr.right]
                .iter()
                .any(|operand| matches!(operand, Expr::Placeholder(_))) =>
            {
                return Ok(PlannerResult::Original(expr));
            }
            Modulo => "mod".into(),
            StringConcat => "concat".into(),
            MyIntegerDivide => "$div".into(),
            Plus | Minus | Multiply | Divide | BitwiseAnd | BitwiseOr | BitwiseXor | Eq | NotEq
            | Lt | LtEq | Gt | GtEq | Spaceship => format!("${}", expr.op),
            _ => return Ok(PlannerResult::Original(expr)),
        };
        call_function(&name, [expr.left, expr.right]).map(PlannerResult::Planned)
    }

    fn plan_field_access(
        &self,
        access: RawFieldAccessExpr,
        _: &DFSchema,
    ) -> Result<PlannerResult<RawFieldAccessExpr>> {
        let key = match access.field_access {
            GetFieldAccess::ListIndex { key } => *key,
            GetFieldAccess::NamedStructField { name } => lit(name),
            GetFieldAccess::ListRange { .. } => return Ok(PlannerResult::Original(access)),
        };
        call_function("index", [access.expr, key]).map(PlannerResult::Planned)
    }

    fn plan_compound_identifier(
        &self,
        field: &Field,
        qualifier: Option<&TableReference>,
        names: &[String],
    ) -> Result<PlannerResult<Vec<Expr>>> {
        let column = Expr::Column(Column::new(qualifier.cloned(), field.name()));
        let access = |parent, name: &String| call_function("index", [parent, lit(name)]);
        names
            .iter()
            .try_fold(column, access)
            .map(PlannerResult::Planned)
    }
}
