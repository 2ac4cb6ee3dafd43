//! Replaces literals, casts and operators with the typed functions that implement them.

use std::ops::ControlFlow;

use datafusion_common::config::ConfigOptions;
use datafusion_common::{DataFusionError, Result};
use datafusion_hive_functions::TrinoType;
use sqlparser::ast::{
    AccessExpr, BinaryOperator, CastKind, Expr, GroupByExpr, Ident, Interval, LimitClause,
    OrderByKind, Query, Select, SelectItem, Subscript, UnaryOperator, Value, VisitMut, VisitorMut,
    visit_expressions_mut,
};

use super::bindings::{Binding, Bindings};
use super::types::convert_type;
use super::{SyntaxTree, relations};
use crate::error::unsupported;
use crate::syntax::calls::{create_call, get_function_name, take_expr};
use crate::syntax::to_control_flow;

pub(super) fn bind_tree(tree: &mut SyntaxTree, options: &ConfigOptions) -> Result<Bindings> {
    if let Some(zone) = options
        .execution
        .time_zone
        .as_deref()
        .filter(|zone| !matches!(*zone, "UTC" | "+00:00" | "Z"))
    {
        return unsupported(format!(
            "the session time zone {zone} is not supported in the trino dialect; use UTC and AT TIME ZONE"
        ));
    }
    let mut binder = Binder {
        options,
        bindings: Bindings::default(),
        lambda_parameters: Vec::new(),
    };
    tree.visit(&mut binder)
        .break_value()
        .map_or(Ok(binder.bindings), Err)
}

pub(super) struct Binder<'a> {
    pub(super) options: &'a ConfigOptions,
    pub(super) bindings: Bindings,
    /// The parameters of each enclosing lambda.
    lambda_parameters: Vec<Vec<Ident>>,
}

impl VisitorMut for Binder<'_> {
    type Break = DataFusionError;

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Self::Break> {
        match expr {
            Expr::Lambda(lambda) => self.lambda_parameters.push(
                lambda
                    .params
                    .iter()
                    .map(|parameter| parameter.name.clone())
                    .collect(),
            ),
            // The sign decides the type of -2147483648.
            Expr::UnaryOp {
                op: UnaryOperator::Minus,
                expr: operand,
            } if let Expr::Value(value) = &**operand
                && let Value::Number(digits, false) = &value.value =>
            {
                *expr = Expr::value(Value::Number(format!("-{digits}"), false));
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Self::Break> {
        to_control_flow(self.bind_expr(take_expr(expr)).map(|bound| *expr = bound))
    }

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<Self::Break> {
        if let GroupByExpr::Expressions(keys, _) = &mut select.group_by {
            keys.iter_mut().for_each(|key| self.unbind_position(key));
        }
        let is_alias = |name: &Ident| {
            let mut items = select.projection.iter();
            items.any(|item| matches!(item, SelectItem::ExprWithAlias { alias, .. } if alias.value.eq_ignore_ascii_case(&name.value)))
        };
        let mut bind_name = |expr: &mut Expr| {
            if matches!(expr, Expr::Identifier(name) if is_alias(name)) {
                *expr = self.bindings.bind(Binding::InputColumn, take_expr(expr));
            }
            ControlFlow::<()>::Continue(())
        };
        let _ = visit_expressions_mut(&mut select.group_by, &mut bind_name);
        let _ = visit_expressions_mut(&mut select.having, &mut bind_name);
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Self::Break> {
        if let Some(OrderByKind::Expressions(keys)) =
            query.order_by.as_mut().map(|order_by| &mut order_by.kind)
        {
            keys.iter_mut()
                .for_each(|key| self.unbind_position(&mut key.expr));
        }
        if let Some(LimitClause::LimitOffset {
            limit,
            offset,
            limit_by: _,
        }) = &mut query.limit_clause
        {
            let counts = limit
                .iter_mut()
                .chain(offset.iter_mut().map(|offset| &mut offset.value));
            counts.for_each(|count| self.bindings.unbind_literal(count));
        }
        relations::isolate_typed_relations(query);
        ControlFlow::Continue(())
    }
}

impl Binder<'_> {
    fn unbind_position(&self, key: &mut Expr) {
        if matches!(
            key,
            Expr::BinaryOp {
                op: BinaryOperator::Custom(_),
                ..
            }
        ) {
            let mut literal = key.clone();
            self.bindings.unbind_literal(&mut literal);
            if matches!(literal, Expr::Value(_)) {
                *key = literal;
            }
        }
    }

    pub(super) fn bind_cast(&mut self, operand: Expr, target: TrinoType, is_safe: bool) -> Expr {
        self.bindings
            .bind(Binding::Cast { target, is_safe }, operand)
    }

    fn bind_expr(&mut self, expr: Expr) -> Result<Expr> {
        use BinaryOperator::*;
        if let Some(value) = evaluate_literal(&expr)? {
            return Ok(self.bindings.bind(
                Binding::Literal(Box::new((value, expr))),
                Expr::value(Value::Null),
            ));
        }
        let negate_if = |is_negated, condition| match is_negated {
            true => Expr::UnaryOp {
                op: UnaryOperator::Not,
                expr: Box::new(condition),
            },
            false => condition,
        };
        Ok(match expr {
            Expr::Cast {
                kind,
                expr,
                data_type,
                array: false,
                format: None,
            } => {
                let (mut operand, target) = (*expr, convert_type(&data_type)?);
                let is_safe = matches!(kind, CastKind::TryCast | CastKind::SafeCast);
                // Trino casts the text itself then, so its objects keep the order of their keys.
                if !is_safe
                    && matches!(
                        target,
                        TrinoType::Array(_) | TrinoType::Map(..) | TrinoType::Row(_)
                    )
                    && get_function_name(&operand).is_some_and(|name| name == "json_parse")
                    && let Expr::Function(call) = &mut operand
                {
                    call.name = Ident::new("$json_parse").into();
                }
                self.bind_cast(operand, target, is_safe)
            }
            Expr::BinaryOp { left, op, right } => match op {
                And | Or => Expr::BinaryOp { left, op, right },
                NotEq => create_call("$!=", [*left, *right]),
                StringConcat => create_call("concat", [*left, *right]),
                Plus | Minus | Multiply | Divide | Modulo | Eq | Lt | LtEq | Gt | GtEq => {
                    create_call(&format!("${op}"), [*left, *right])
                }
                _ => {
                    return unsupported(format!(
                        "the operator {op} is not supported in the trino dialect"
                    ));
                }
            },
            Expr::UnaryOp {
                op: UnaryOperator::Minus,
                expr,
            } => create_call("$negate", [*expr]),
            Expr::IsDistinctFrom(left, right) => create_call("$is_distinct", [*left, *right]),
            Expr::IsNotDistinctFrom(left, right) => {
                create_call("$is_not_distinct", [*left, *right])
            }
            Expr::Between {
                expr,
                negated,
                low,
                high,
            } => negate_if(negated, create_call("$between", [*expr, *low, *high])),
            Expr::InList {
                expr,
                list,
                negated,
            } => negate_if(negated, create_call("$in", [*expr].into_iter().chain(list))),
            Expr::Like {
                negated,
                any: false,
                expr,
                pattern,
                escape_char,
            } => negate_if(
                negated,
                create_call(
                    "$like",
                    [*expr, *pattern]
                        .into_iter()
                        .chain(escape_char.map(Expr::Value)),
                ),
            ),
            Expr::Case {
                operand,
                conditions,
                else_result,
                case_token: _,
                end_token: _,
            } => {
                let name = if operand.is_some() {
                    "$switch"
                } else {
                    "$case"
                };
                let branches = conditions
                    .into_iter()
                    .flat_map(|branch| [branch.condition, branch.result]);
                let operands = operand.map(|operand| *operand).into_iter().chain(branches);
                create_call(name, operands.chain(else_result.map(|result| *result)))
            }
            Expr::AtTimeZone {
                timestamp,
                time_zone,
            } => create_call("$at_timezone", [*timestamp, *time_zone]),
            Expr::Array(array) => create_call("$array", array.elem),
            Expr::Tuple(fields) if !fields.is_empty() => create_call("$row", fields),
            Expr::CompoundIdentifier(parts) => self.bind_name(parts),
            Expr::CompoundFieldAccess { root, access_chain } => {
                self.bind_accesses(*root, access_chain)?
            }
            Expr::Function(function) => self.bind_call(function)?,
            Expr::Lambda(_) => {
                self.lambda_parameters.pop();
                expr
            }
            other => other,
        })
    }

    /// DataFusion resolves the fields of a column, but not those of a lambda's parameter.
    fn bind_name(&self, mut parts: Vec<Ident>) -> Expr {
        let mut parameters = self.lambda_parameters.iter().flatten();
        if parts.len() > 1
            && !parameters.any(|parameter| parameter.value.eq_ignore_ascii_case(&parts[0].value))
        {
            return Expr::CompoundIdentifier(parts);
        }
        let root = Expr::Identifier(parts.remove(0));
        parts.into_iter().fold(root, |row, field| {
            create_call(
                "$field",
                [row, Expr::value(Value::SingleQuotedString(field.value))],
            )
        })
    }

    fn bind_accesses(&self, root: Expr, accesses: Vec<AccessExpr>) -> Result<Expr> {
        let mut accesses = accesses.into_iter().peekable();
        let root = match root {
            Expr::Identifier(first) => {
                let mut parts = vec![first];
                while let Some(AccessExpr::Dot(Expr::Identifier(part))) = accesses
                    .next_if(|access| matches!(access, AccessExpr::Dot(Expr::Identifier(_))))
                {
                    parts.push(part);
                }
                self.bind_name(parts)
            }
            other => other,
        };
        accesses.try_fold(root, |base, access| match access {
            AccessExpr::Dot(name @ Expr::Value(_)) => Ok(create_call("$field", [base, name])),
            AccessExpr::Subscript(Subscript::Index { index }) => {
                Ok(create_call("$subscript", [base, index]))
            }
            _ => unsupported(
                "a slice or a qualified function name is not supported in the trino dialect",
            ),
        })
    }
}

/// Returns `None` unless `expr` is a literal whose type is not DataFusion's.
fn evaluate_literal(expr: &Expr) -> Result<Option<datafusion_expr::Expr>> {
    match expr {
        Expr::Value(value) if let Value::Number(digits, _) = &value.value => {
            TrinoType::parse_number(digits)
        }
        Expr::TypedString(literal)
            if let Value::SingleQuotedString(text) = &literal.value.value =>
        {
            convert_type(&literal.data_type)?.parse_literal(text)
        }
        Expr::Interval(Interval {
            value,
            leading_field: Some(first),
            last_field,
            ..
        }) if let Expr::Value(value) = &**value
            && let Value::SingleQuotedString(text) = &value.value =>
        {
            let [first, last] = [first, last_field.as_ref().unwrap_or(first)]
                .map(|field| field.to_string().to_lowercase());
            TrinoType::parse_interval(text, &first, &last)
        }
        _ => return Ok(None),
    }
    .map(Some)
}
