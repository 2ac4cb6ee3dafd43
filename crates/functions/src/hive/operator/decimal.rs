//! Decimal arithmetic with Hive's result types. A result is rounded half up, and is NULL on overflow.

use arrow::array::{ArrayRef, ArrowNativeTypeOp};
use arrow::datatypes::{DataType, i256};
use datafusion_common::{Result, plan_datafusion_err};
use datafusion_expr::Operator::{self, Divide, Minus, Modulo, Multiply, Plus};
use datafusion_expr::{Expr, ScalarUDF, binary_expr, cast};

use crate::call::Call;
use crate::definition::define;
use crate::expression::Argument;
use crate::hive::call_function;
use crate::hive::decimal::{Digits, MAX_PRECISION, create_range_filter, get_scale};
use crate::hive::literal::count_digits;
use crate::kernel::Parameter::Any;

/// The fewest fractional digits that a result keeps when its precision is capped.
const MIN_SCALE: i32 = 6;

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    let operators = [
        ("$decimal+(left, right)", Plus),
        ("$decimal-(left, right)", Minus),
        ("$decimal*(left, right)", Multiply),
        ("$decimal/(left, right)", Divide),
        ("$decimal%(left, right)", Modulo),
    ];
    Vec::from(operators.map(|(syntax, operator)| {
        define(syntax, "Applies an arithmetic operator to two decimals.").with_generic_rows(
            &[Any],
            move |types| {
                Ok(
                    derive_digits(operator, get_digits(&types[0])?, get_digits(&types[1])?)
                        .to_type(MIN_SCALE),
                )
            },
            move |call| compute_rows(operator, call),
        )
    }))
}

fn get_digits(data_type: &DataType) -> Result<Digits> {
    let data_type = if data_type.is_null() {
        &DataType::Decimal128(1, 0)
    } else {
        data_type
    };
    Digits::from_type(data_type)
        .ok_or_else(|| plan_datafusion_err!("expected a decimal, but found {data_type}"))
}

fn derive_digits(operator: Operator, left: Digits, right: Digits) -> Digits {
    let merged = left.merge(right);
    let (integer, scale) = match operator {
        Multiply => (left.integer + right.integer + 1, left.scale + right.scale),
        Divide => (
            left.integer + right.scale,
            (left.scale + right.get_precision() + 1).max(MIN_SCALE),
        ),
        Modulo => (left.integer.min(right.integer), merged.scale),
        _ => (merged.integer + 1, merged.scale),
    };
    Digits { integer, scale }
}

pub(super) fn build_arithmetic(operator: Operator, operands: [Argument; 2]) -> Result<Expr> {
    // An integer constant has only as many digits as it was written with.
    let [left, right] = operands.map(|operand| {
        let digits = match operand.get_integer_constant() {
            Some(number) => Digits {
                integer: count_digits(number.into()),
                scale: 0,
            },
            None => get_digits(&operand.data_type)?,
        };
        Ok::<_, datafusion_common::DataFusionError>(match operand.data_type {
            DataType::Decimal128(..) => (operand.expr, digits),
            _ => (cast(operand.expr, digits.to_type(0)), digits),
        })
    });
    let ((left, left_digits), (right, right_digits)) = (left?, right?);
    // Arrow derives the same type for these, and they cannot overflow it.
    if matches!(operator, Plus | Minus | Multiply)
        && derive_digits(operator, left_digits, right_digits).get_precision() <= MAX_PRECISION
    {
        return Ok(binary_expr(left, operator, right));
    }
    call_function(&format!("$decimal{operator}"), [left, right])
}

/// The powers of ten that multiply the operands and divide the result.
struct Factors<T>([T; 3]);

impl<T: ArrowNativeTypeOp> Factors<T> {
    fn new(exponents: [i32; 3]) -> Option<Self> {
        let [left, right, result] =
            exponents.map(|exponent| T::usize_as(10).pow_checked(exponent.max(0) as u32).ok());
        Some(Self([left?, right?, result?]))
    }

    #[inline]
    fn apply(&self, operator: Operator, left: T, right: T) -> Option<T> {
        let [left_factor, right_factor, divisor] = self.0;
        let (left, right) = (
            left.mul_checked(left_factor).ok()?,
            right.mul_checked(right_factor).ok()?,
        );
        match operator {
            Divide => divide_half_up(left, right),
            Plus => divide_half_up(left.add_checked(right).ok()?, divisor),
            Minus => divide_half_up(left.sub_checked(right).ok()?, divisor),
            Multiply => divide_half_up(left.mul_checked(right).ok()?, divisor),
            _ => divide_half_up(left.mod_checked(right).ok()?, divisor),
        }
    }
}

#[inline]
pub(in crate::hive) fn divide_half_up<T: ArrowNativeTypeOp>(dividend: T, divisor: T) -> Option<T> {
    if divisor.is_eq(T::ONE) {
        return Some(dividend);
    }
    let get_magnitude = |number: T| {
        if number.is_lt(T::ZERO) {
            number.neg_wrapping()
        } else {
            number
        }
    };
    let quotient = dividend.div_checked(divisor).ok()?;
    let remainder = get_magnitude(dividend.sub_wrapping(quotient.mul_wrapping(divisor)));
    Some(
        match remainder.is_ge(get_magnitude(divisor).sub_wrapping(remainder)) {
            false => quotient,
            true if dividend.is_lt(T::ZERO) == divisor.is_lt(T::ZERO) => {
                quotient.add_wrapping(T::ONE)
            }
            true => quotient.sub_wrapping(T::ONE),
        },
    )
}

fn compute_rows(operator: Operator, call: &Call) -> Result<ArrayRef> {
    let [left, right, result] =
        [call.get_type(0), call.get_type(1), &call.return_type].map(get_scale);
    let exponents = match operator {
        Multiply => [0, 0, left + right - result],
        Divide => [result + right - left, left - right - result, 0],
        _ => [right - left, left - right, left.max(right) - result],
    };
    let (narrow, wide) = (
        Factors::<i128>::new(exponents),
        Factors::<i256>::new(exponents),
    );
    let is_in_range = create_range_filter(&call.return_type);
    call.map_rows(|(left, right): (i128, i128)| {
        let compute_wide = || {
            wide.as_ref()?
                .apply(operator, i256::from_i128(left), i256::from_i128(right))?
                .to_i128()
        };
        let result = narrow
            .as_ref()
            .and_then(|factors| factors.apply(operator, left, right));
        Ok(result.or_else(compute_wide).filter(is_in_range))
    })
}
