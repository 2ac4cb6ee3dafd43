//! Makes the overflow of an integer or a decimal an error. DataFusion wraps around.

use std::sync::Arc;

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType};
use datafusion_common::tree_node::Transformed;
use datafusion_common::{DFSchema, Result, ScalarValue};
use datafusion_expr::Operator::{Divide, Minus, Multiply, Plus};
use datafusion_expr::{
    AggregateUDF, BinaryExpr, Expr, ExprSchemable, Operator, WindowFunctionDefinition, cast, lit,
};
use datafusion_functions_aggregate::sum::Sum;
use datafusion_hive_functions::StandardFunction::{CheckedArithmetic, CheckedChain, CheckedNegate};
use datafusion_hive_functions::get_checked_sum;

/// DataFusion's planning time is cubic in the depth of nested calls, so the operations beyond this
/// depth share one call. Those below it remain visible to common subexpression elimination.
const MAX_CALL_DEPTH: usize = 4;

pub(super) fn check_overflow(mut expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    if let Some(function) = get_aggregate_function(&mut expr)
        && function.inner().is::<Sum>()
    {
        *function = get_checked_sum();
        return Ok(Transformed::yes(expr));
    }
    if !can_overflow(&expr, schema) {
        return Ok(align_constant_scale(expr, schema));
    }
    Ok(Transformed::yes(match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => append_operation(*left, op, *right),
        Expr::Negative(operand) => CheckedNegate.call([*operand]),
        other => other,
    }))
}

/// Gives the constant in `1 - discount` the scale of the other operand, and calls our kernel for equal
/// scales. Arrow's rescales both for every row. The type of the result stays the same.
fn align_constant_scale(mut expr: Expr, schema: &DFSchema) -> Transformed<Expr> {
    if let Expr::BinaryExpr(BinaryExpr {
        left,
        op: operator @ (Plus | Minus),
        right,
    }) = &mut expr
        && let Some((constant, other)) = match (is_constant(left), is_constant(right)) {
            (true, false) => Some((&mut *left, &*right)),
            (false, true) => Some((&mut *right, &*left)),
            _ => None,
        }
        && let Ok(DataType::Decimal128(precision, scale @ 0..)) = constant.get_type(schema)
        && let Ok(DataType::Decimal128(_, other_scale)) = other.get_type(schema)
        && scale < other_scale
    {
        let aligned = DataType::Decimal128(precision + other_scale.abs_diff(scale), other_scale);
        **constant = cast(std::mem::take(&mut **constant), aligned);
        let (left, right) = (std::mem::take(&mut **left), std::mem::take(&mut **right));
        return Transformed::yes(append_operation(left, *operator, right));
    }
    Transformed::no(expr)
}

fn is_constant(expr: &Expr) -> bool {
    match expr {
        Expr::Cast(cast) => is_constant(&cast.expr),
        other => matches!(other, Expr::Literal(..)),
    }
}

fn append_operation(left: Expr, operator: Operator, right: Expr) -> Expr {
    if let Some(
        [
            Expr::Literal(ScalarValue::Utf8(Some(operators)), _),
            operands @ ..,
        ],
    ) = CheckedChain.get_arguments(&left)
    {
        let operators = lit(format!("{operators}{operator}"));
        return CheckedChain.call([&[operators], operands, &[right]].concat());
    }
    let left_operands = std::iter::successors(Some(&left), |expr| match expr {
        Expr::ScalarFunction(call) => call.args.first(),
        _ => None,
    });
    match left_operands.count() > MAX_CALL_DEPTH {
        true => CheckedChain.call([lit(operator.to_string()), left, right]),
        false => CheckedArithmetic(operator).call([left, right]),
    }
}

fn get_aggregate_function(expr: &mut Expr) -> Option<&mut Arc<AggregateUDF>> {
    match expr {
        Expr::AggregateFunction(call) => Some(&mut call.func),
        Expr::WindowFunction(call) => match &mut call.fun {
            WindowFunctionDefinition::AggregateUDF(function) => Some(function),
            WindowFunctionDefinition::WindowUDF(_) => None,
        },
        _ => None,
    }
}

/// An operation that cannot overflow stays an operator, which the optimizer knows more about.
fn can_overflow(expr: &Expr, schema: &DFSchema) -> bool {
    let operator = match expr {
        Expr::BinaryExpr(operation) if matches!(operation.op, Plus | Minus | Multiply | Divide) => {
            Some(operation.op)
        }
        Expr::Negative(_) => None,
        _ => return false,
    };
    match expr.get_type(schema) {
        Ok(DataType::Decimal128(DECIMAL128_MAX_PRECISION, _)) => operator.is_some(),
        // Arrow checks the division of integers.
        Ok(data_type) if data_type.is_integer() && operator != Some(Divide) => {
            count_result_bits(expr, schema) > count_type_bits(&data_type)
                || data_type.is_unsigned_integer()
                // The simplifier mistakes negation for bitwise NOT.
                || operator.is_none()
        }
        _ => false,
    }
}

/// Returns the width of a signed integer that holds every value of `data_type`.
fn count_type_bits(data_type: &DataType) -> u32 {
    let byte_count = (data_type.primitive_width()).filter(|_| data_type.is_integer());
    byte_count.unwrap_or(16) as u32 * 8 + u32::from(data_type.is_unsigned_integer())
}

/// Returns the width of a signed integer that holds the mathematical result of an operation.
#[recursive::recursive]
fn count_result_bits(expr: &Expr, schema: &DFSchema) -> u32 {
    let count = |operand: &Expr| count_value_bits(operand, schema);
    match expr {
        Expr::Negative(operand) => count(operand) + 1,
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
            Plus | Minus => count(left).max(count(right)) + 1,
            Multiply => count(left) + count(right),
            _ => u32::from(u8::MAX),
        },
        _ => u32::from(u8::MAX),
    }
}

fn count_value_bits(expr: &Expr, schema: &DFSchema) -> u32 {
    let bit_count = match expr {
        Expr::Literal(ScalarValue::Int64(Some(value)), _) => {
            i64::BITS + 1 - value.unsigned_abs().leading_zeros()
        }
        Expr::Cast(cast) => count_value_bits(&cast.expr, schema),
        _ => count_result_bits(expr, schema),
    };
    let data_type = expr.get_type(schema).unwrap_or(DataType::Null);
    match data_type.is_integer() {
        true => bit_count.min(count_type_bits(&data_type)),
        false => count_type_bits(&data_type),
    }
}
