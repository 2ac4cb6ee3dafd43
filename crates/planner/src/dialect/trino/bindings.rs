//! Carries what the binder has resolved through DataFusion's SQL planner.
//!
//! That planner has no hook for literals, casts or names, but it offers every binary operator to an
//! `ExprPlanner`. So a bound node is a custom operator, whose name is an index into these bindings.

use datafusion_common::{DFSchema, Result};
use datafusion_expr::Expr;
use datafusion_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion_hive_functions::{TrinoCast, TrinoType};
use sqlparser::ast::{self, BinaryOperator, Value};

use crate::error::invalid;

#[derive(Debug)]
pub(super) enum Binding {
    /// A literal's value and its syntax.
    Literal(Box<(Expr, ast::Expr)>),
    Cast {
        target: TrinoType,
        is_safe: bool,
    },
    /// A name that refers to a column of the FROM clause even if the select list has it as an alias.
    InputColumn,
}

#[derive(Debug, Default)]
pub(super) struct Bindings(Vec<Binding>);

impl Bindings {
    /// Returns the node that applies `binding` to `operand`.
    pub(super) fn bind(&mut self, binding: Binding, operand: ast::Expr) -> ast::Expr {
        let op = BinaryOperator::Custom(self.0.len().to_string());
        self.0.push(binding);
        ast::Expr::BinaryOp {
            left: Box::new(operand),
            op,
            right: Box::new(ast::Expr::value(Value::Null)),
        }
    }

    /// Restores a literal where DataFusion reads its syntax: a position, a row count or a frame bound.
    pub(super) fn unbind_literal(&self, expr: &mut ast::Expr) {
        if let ast::Expr::BinaryOp { op, .. } = expr
            && let Some(Binding::Literal(literal)) = self.find(op)
        {
            *expr = literal.1.clone();
        }
    }

    fn find(&self, operator: &BinaryOperator) -> Option<&Binding> {
        match operator {
            BinaryOperator::Custom(index) => self.0.get(index.parse::<usize>().ok()?),
            _ => None,
        }
    }
}

impl ExprPlanner for Bindings {
    fn plan_binary_op(
        &self,
        node: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        let Some(binding) = self.find(&node.op) else {
            return Ok(PlannerResult::Original(node));
        };
        Ok(PlannerResult::Planned(match (binding, node.left) {
            (Binding::Literal(literal), _) => literal.0.clone(),
            (Binding::Cast { target, is_safe }, operand) => {
                TrinoCast::create_call(operand, target.clone(), *is_safe)
            }
            (Binding::InputColumn, Expr::Column(column)) => {
                let input = schema
                    .iter()
                    .find(|(qualifier, field)| qualifier.is_some() && *field.name() == column.name);
                let Some(input) = input else {
                    return invalid(format!(
                        "the column {column} cannot be resolved: GROUP BY and HAVING cannot use an alias of the select list"
                    ));
                };
                Expr::from(input)
            }
            (Binding::InputColumn, other) => other,
        }))
    }
}
