//! Makes a literal such as `4.4` exact where it meets a decimal.
//!
//! DataFusion reads a double, and widens that to 4.400000000000001 beside a decimal. It also
//! converts a true double to a decimal, which fails for a large one; here the decimal is converted.

use arrow::datatypes::DataType;
use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_common::{Result, ScalarValue};
use datafusion_expr::binary::{BinaryTypeCoercer, decimal_coercion};
use datafusion_expr::{
    BinaryExpr, Cast, Expr, LogicalPlan, LogicalPlanBuilder, Operator, TryCast, binary_expr, cast,
    lit,
};
use datafusion_hive_functions::{StandardFunction, to_decimal_value};
use datafusion_optimizer::analyzer::type_coercion::TypeCoercionRewriter;

use super::alignment::{Operand, Usage, replace_projection, split_projection};
use super::lineage::{Origin, Scope, find_literal, list_branches};
use crate::TableInspector;

pub(super) fn align_numbers(operands: &mut [Operand], usage: Usage) {
    let has_type =
        |test: fn(&DataType) -> bool| (operands.iter()).any(|operand| test(&operand.data_type));
    let has_decimal = has_type(DataType::is_decimal);
    let has_real = usage == Usage::Comparison && has_type(|other| *other == DataType::Float32);
    if !has_type(DataType::is_floating) || !has_decimal && !has_real {
        return;
    }
    let doubles = (operands.iter()).filter(|operand| operand.data_type == DataType::Float64);
    let decimals: Option<Vec<_>> = doubles
        .map(|operand| to_exact(operand.expr, operand.scope))
        .collect();
    let is_exact = !has_type(|other| matches!(other, DataType::Float16 | DataType::Float32));
    match decimals {
        Some(decimals) if is_exact && has_result_type(operands, &decimals, usage) => {
            let doubles = (operands.iter_mut()).filter(|operand| operand.data_type.is_floating());
            for (operand, decimal) in doubles.zip(decimals) {
                operand.replace(|_| decimal);
            }
        }
        // A real holds 4.4 with another error than a double does.
        Some(_) if !has_decimal => convert(
            operands,
            |other| *other == DataType::Float64,
            DataType::Float32,
        ),
        _ if matches!(usage, Usage::Arithmetic(_)) => {}
        _ => convert(operands, DataType::is_decimal, DataType::Float64),
    }
}

fn convert(operands: &mut [Operand], is_source: fn(&DataType) -> bool, target: DataType) {
    for operand in operands {
        if is_source(&operand.data_type) {
            operand.replace(|expr| cast(expr, target.clone()));
        }
    }
}

/// A product of decimals has no type if its scale would exceed 38.
fn has_result_type(operands: &[Operand], decimals: &[Expr], usage: Usage) -> bool {
    let (Usage::Arithmetic(operator), [left, right], [decimal]) = (usage, operands, decimals)
    else {
        return true;
    };
    let [left, right] = [left, right].map(|operand| match operand.data_type.is_floating() {
        true => operand.scope.get_type(decimal),
        false => operand.data_type.clone(),
    });
    let coercer = BinaryTypeCoercer::new(&left, &operator, &right);
    coercer.get_result_type().is_ok()
}

/// Scaling the double 0.1 to many decimal places would show its binary error.
pub(super) fn refine_decimal_cast(mut expr: Expr, scope: &Scope) -> Transformed<Expr> {
    if let Expr::Cast(Cast { expr: inner, field }) | Expr::TryCast(TryCast { expr: inner, field }) =
        &mut expr
        && field.data_type().is_decimal()
        && scope.get_type(inner) == DataType::Float64
        && let Some(decimal) = to_exact(inner, scope)
    {
        **inner = decimal;
        return Transformed::yes(expr);
    }
    Transformed::no(expr)
}

/// Makes the columns of `plan` exact whose `target_types` are decimals.
pub(crate) fn make_columns_exact(
    plan: LogicalPlan,
    target_types: &[DataType],
    inspector: &dyn TableInspector,
) -> Result<LogicalPlan> {
    let convert_row = |row: &mut [Expr], scope: &Scope| {
        for (expr, target_type) in row.iter_mut().zip(target_types.iter().cycle()) {
            if target_type.is_decimal()
                && scope.get_type(expr) == DataType::Float64
                && let Some(decimal) = to_exact(expr, scope)
            {
                *expr = decimal;
            }
        }
    };
    match plan {
        _ if !target_types.iter().any(DataType::is_decimal) => Ok(plan),
        LogicalPlan::Values(mut values) if values.values.len() == 1 => {
            convert_row(&mut values.values[0], &Scope::new(Vec::new(), inspector));
            LogicalPlanBuilder::values(values.values)?.build()
        }
        _ => {
            let (mut exprs, input) = split_projection(&plan);
            convert_row(&mut exprs, &Scope::new(vec![input], inspector));
            replace_projection(&plan, exprs)
        }
    }
}

/// Returns `expr` as an exact number, if every double that it is computed from is a literal.
#[recursive::recursive]
fn to_exact(expr: &Expr, scope: &Scope) -> Option<Expr> {
    use Operator::{Minus, Modulo, Multiply, Plus};
    let data_type = scope.get_type(expr);
    if data_type.is_integer() || data_type.is_decimal() {
        return Some(expr.clone());
    }
    if find_literal(expr).is_some_and(ScalarValue::is_null) {
        return Some(lit(ScalarValue::Decimal128(None, 1, 0)));
    }
    if data_type != DataType::Float64 {
        return None;
    }
    let exact = match expr {
        Expr::Literal(ScalarValue::Float64(number), _) => lit(to_decimal_value((*number)?)?),
        Expr::Alias(alias) => to_exact(&alias.expr, scope)?,
        Expr::Negative(operand) => -to_exact(operand, scope)?,
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: operator @ (Plus | Minus | Multiply | Modulo),
            right,
        }) => binary_expr(to_exact(left, scope)?, *operator, to_exact(right, scope)?),
        _ if let Some(origins) = scope.find_origins(expr) => {
            let data_type = merge_exact_types(origins)?;
            let template = lit(ScalarValue::try_from(data_type).ok()?);
            StandardFunction::ExactDecimal.call([expr.clone(), template])
        }
        _ => {
            let mut exact = expr.clone();
            let branches = list_branches(&mut exact);
            if branches.is_empty() {
                return None;
            }
            for branch in branches {
                *branch = to_exact(strip_widening(branch), scope)?;
            }
            let coerced = exact.rewrite(&mut TypeCoercionRewriter::new(&scope.schema));
            coerced.ok()?.data
        }
    };
    scope.get_type(&exact).is_decimal().then_some(exact)
}

/// Removes the cast that an integer literal gets when it shares a result with doubles.
fn strip_widening(expr: &Expr) -> &Expr {
    match expr {
        Expr::Cast(cast) if matches!(*cast.expr, Expr::Literal(ScalarValue::Int64(_), _)) => {
            &cast.expr
        }
        other => other,
    }
}

/// Returns the decimal type that holds the exact values of all `origins`.
fn merge_exact_types(origins: Vec<Origin>) -> Option<DataType> {
    let start = DataType::Decimal128(1, 0);
    origins.into_iter().try_fold(start, |merged, origin| {
        let (expr, scope) = match origin {
            Origin::Expr(expr, scope) => (expr, scope),
            Origin::Cell(expr, scope) => (strip_widening(expr), scope),
            Origin::Table(..) => return None,
        };
        decimal_coercion(&merged, &scope.get_type(&to_exact(expr, &scope)?))
    })
}
