//! Decimal arithmetic with the result types and rounding of Trino's `DecimalOperators`.

use std::fmt::Write;

use arrow::array::ArrayRef;
use arrow::datatypes::i256;
use datafusion_common::{Result, exec_datafusion_err, exec_err, plan_err};
use datafusion_expr::{Operator, ScalarUDF};

use crate::call::Call;
use crate::definition::define;
use crate::trino::TrinoType;
use crate::trino::signature::{NUMBER, Returns};
use crate::trino::types::MAX_DECIMAL_PRECISION;

const POWERS_OF_TEN: [i128; MAX_DECIMAL_PRECISION as usize + 1] = {
    let (mut powers, mut index) = ([1; _], 1);
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    macro_rules! define_operator {
        ($syntax:literal, $operator:expr) => {
            define($syntax, "Applies an arithmetic operator to two decimals.").with_trino_kernel(
                [NUMBER],
                Returns::Computed(|types| resolve_type($operator, types)),
                |call| compute($operator, call),
            )
        };
    }
    vec![
        define_operator!("$decimal+(left, right)", Operator::Plus),
        define_operator!("$decimal-(left, right)", Operator::Minus),
        define_operator!("$decimal*(left, right)", Operator::Multiply),
        define_operator!("$decimal/(left, right)", Operator::Divide),
        define_operator!("$decimal%(left, right)", Operator::Modulo),
    ]
}

fn resolve_type(operator: Operator, types: &[TrinoType]) -> Result<TrinoType> {
    let [
        TrinoType::Decimal(left_precision, left_scale),
        TrinoType::Decimal(right_precision, right_scale),
    ] = *types
    else {
        return plan_err!("the operands of the decimal operator {operator} must be decimals");
    };
    let (left_digits, right_digits) = (
        left_precision.saturating_sub(left_scale),
        right_precision.saturating_sub(right_scale),
    );
    let scale = left_scale.max(right_scale);
    let (precision, scale) = match operator {
        Operator::Multiply => (left_precision + right_precision, left_scale + right_scale),
        Operator::Divide => (
            left_precision + right_scale + right_scale.saturating_sub(left_scale),
            scale,
        ),
        Operator::Modulo => (left_digits.min(right_digits) + scale, scale),
        _ => (left_digits.max(right_digits) + scale + 1, scale),
    };
    if scale > MAX_DECIMAL_PRECISION {
        return plan_err!(
            "the scale of {} {operator} {} exceeds {MAX_DECIMAL_PRECISION}",
            types[0],
            types[1]
        );
    }
    Ok(TrinoType::Decimal(
        precision.clamp(1, MAX_DECIMAL_PRECISION),
        scale,
    ))
}

fn compute(operator: Operator, call: &Call) -> Result<ArrayRef> {
    let get_size = |data_type| {
        Ok::<_, datafusion_common::DataFusionError>(
            TrinoType::from_arrow(data_type)?
                .to_decimal()
                .unwrap_or_default(),
        )
    };
    let ((_, left_scale), (_, right_scale)) =
        (get_size(call.get_type(0))?, get_size(call.get_type(1))?);
    let (precision, scale) = get_size(&call.return_type)?;
    let (left_shift, right_shift) = match operator {
        Operator::Multiply => (0, 0),
        Operator::Divide => (scale + right_scale - left_scale, 0),
        _ => (scale - left_scale, scale - right_scale),
    };
    // The result type has room for every result unless its precision was capped.
    if precision < MAX_DECIMAL_PRECISION && !matches!(operator, Operator::Divide | Operator::Modulo)
    {
        let left_factor = POWERS_OF_TEN[usize::from(left_shift)];
        let right_factor = POWERS_OF_TEN[usize::from(right_shift)]
            * if operator == Operator::Minus { -1 } else { 1 };
        return match operator {
            Operator::Multiply => {
                call.map_rows(|(left, right): (i128, i128)| Ok(left.wrapping_mul(right)))
            }
            _ => call.map_rows(|(left, right): (i128, i128)| {
                Ok(left
                    .wrapping_mul(left_factor)
                    .wrapping_add(right.wrapping_mul(right_factor)))
            }),
        };
    }
    let widen = |value: i128, shift: u8| {
        i256::from_i128(value).checked_mul(i256::from_i128(10).checked_pow(shift.into())?)
    };
    call.map_rows(|(left, right): (i128, i128)| {
        if right == 0 && matches!(operator, Operator::Divide | Operator::Modulo) {
            return exec_err!("Division by zero");
        }
        let compute_narrow = || {
            let (left, right) = (
                rescale(left, 0, left_shift)?,
                rescale(right, 0, right_shift)?,
            );
            match operator {
                Operator::Plus => left.checked_add(right),
                Operator::Minus => left.checked_sub(right),
                Operator::Multiply => left.checked_mul(right),
                Operator::Divide => Some(divide_half_up(left, right)),
                _ => left.checked_rem(right),
            }
        };
        let compute_wide = || {
            let (left, right) = (widen(left, left_shift)?, widen(right, right_shift)?);
            match operator {
                Operator::Plus => left.checked_add(right),
                Operator::Minus => left.checked_sub(right),
                Operator::Multiply => None,
                Operator::Divide => {
                    let half = right.wrapping_abs() / i256::from_i128(2) * left.signum();
                    left.checked_add(half)?.checked_div(right)
                }
                _ => left.checked_rem(right),
            }?
            .to_i128()
        };
        let result = compute_narrow()
            .or_else(compute_wide)
            .filter(|result| fits_precision(*result, precision));
        result.ok_or_else(|| {
            exec_datafusion_err!(
                "Decimal overflow: the result exceeds decimal({precision},{scale})"
            )
        })
    })
}

fn divide_half_up(dividend: i128, divisor: i128) -> i128 {
    let rounds_up = (dividend % divisor).unsigned_abs() * 2 >= divisor.unsigned_abs();
    dividend / divisor + i128::from(rounds_up) * dividend.signum() * divisor.signum()
}

#[inline]
pub(in crate::trino) fn fits_precision(unscaled: i128, precision: u8) -> bool {
    POWERS_OF_TEN
        .get(usize::from(precision))
        .is_some_and(|limit| unscaled.unsigned_abs() < limit.unsigned_abs())
}

/// Changes the scale of a value, rounding half up. Returns `None` on overflow.
#[inline]
pub(in crate::trino) fn rescale(
    unscaled: i128,
    source_scale: u8,
    target_scale: u8,
) -> Option<i128> {
    let factor = *POWERS_OF_TEN.get(usize::from(source_scale.abs_diff(target_scale)))?;
    match source_scale.cmp(&target_scale) {
        std::cmp::Ordering::Equal => Some(unscaled),
        std::cmp::Ordering::Less => unscaled.checked_mul(factor),
        std::cmp::Ordering::Greater => Some(divide_half_up(unscaled, factor)),
    }
}

/// Parses what Java's `BigDecimal` does, rounding half up to `scale`.
pub(in crate::trino) fn parse_decimal(text: &str, scale: u8) -> Option<i128> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = mantissa.strip_prefix(['+', '-']).unwrap_or(mantissa);
    let (integer, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digit_count = i64::try_from(integer.len() + fraction.len())
        .ok()
        .filter(|count| *count > 0)?;
    let kept_count =
        integer.len() as i64 + i64::from(exponent.parse::<i32>().ok()?) + i64::from(scale);
    let mut unscaled = 0_i128;
    for (byte, index) in integer.bytes().chain(fraction.bytes()).zip(0..) {
        let digit = i128::from(char::from(byte).to_digit(10)?);
        if index < kept_count {
            unscaled = unscaled.checked_mul(10)?.checked_add(digit)?;
        } else if index == kept_count && digit >= 5 {
            unscaled = unscaled.checked_add(1)?;
        }
    }
    if unscaled != 0 && kept_count > digit_count {
        unscaled = rescale(unscaled, 0, u8::try_from(kept_count - digit_count).ok()?)?;
    }
    Some(if mantissa.starts_with('-') {
        -unscaled
    } else {
        unscaled
    })
}

pub(in crate::trino) fn push_decimal(text: &mut String, unscaled: i128, scale: u8) {
    let (sign, scale) = (if unscaled < 0 { "-" } else { "" }, usize::from(scale));
    let _ = write!(
        text,
        "{sign}{:0width$}",
        unscaled.unsigned_abs(),
        width = scale + 1
    );
    if scale > 0 {
        text.insert(text.len() - scale, '.');
    }
}
