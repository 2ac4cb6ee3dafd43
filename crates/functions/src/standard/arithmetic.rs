//! Arithmetic that fails on overflow.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, Datum, PrimitiveArray, Scalar};
use arrow::buffer::NullBuffer;
use arrow::compute::kernels::numeric;
use arrow::datatypes::{DataType, Decimal128Type, Int32Type, Int64Type};
use datafusion_common::{Result, ScalarValue, exec_err};
use datafusion_expr::binary::BinaryTypeCoercer;
use datafusion_expr::{ColumnarValue, Operator};

pub(super) fn apply_checked(
    operator: Operator,
    left: &ColumnarValue,
    right: &ColumnarValue,
) -> Result<ColumnarValue> {
    let (left, right) = (to_datum(left)?, to_datum(right)?);
    let (left, right) = (&*left, &*right);
    let result = match (apply_vectorized(operator, left, right), operator) {
        (Some(result), _) => result,
        (None, Operator::Plus) => numeric::add(left, right)?,
        (None, Operator::Minus) => numeric::sub(left, right)?,
        (None, Operator::Multiply) => numeric::mul(left, right)?,
        (None, _) => numeric::div(left, right)?,
    };
    ensure_precision(&result)?;
    Ok(match left.get().1 && right.get().1 {
        true => ScalarValue::try_from_array(&result, 0)?.into(),
        false => result.into(),
    })
}

fn parse_operators(symbols: &ScalarValue) -> impl Iterator<Item = Operator> {
    let symbols = symbols.try_as_str().flatten().unwrap_or_default();
    symbols.bytes().map(|symbol| match symbol {
        b'+' => Operator::Plus,
        b'-' => Operator::Minus,
        b'*' => Operator::Multiply,
        _ => Operator::Divide,
    })
}

pub(super) fn resolve_chain_type(operators: &ScalarValue, types: &[DataType]) -> Result<DataType> {
    let mut types = types.iter();
    let first = types.next().cloned().unwrap_or(DataType::Null);
    (parse_operators(operators).zip(types)).try_fold(first, |left, (operator, right)| {
        BinaryTypeCoercer::new(&left, &operator, right).get_result_type()
    })
}

pub(super) fn apply_chain(
    operators: &ScalarValue,
    first: &ColumnarValue,
    rest: &[ColumnarValue],
) -> Result<ColumnarValue> {
    (parse_operators(operators).zip(rest)).try_fold(first.clone(), |left, (operator, right)| {
        let (left_type, right_type) =
            BinaryTypeCoercer::new(&left.data_type(), &operator, &right.data_type())
                .get_input_types()?;
        let left = left.cast_to(&left_type, None)?;
        apply_checked(operator, &left, &right.cast_to(&right_type, None)?)
    })
}

fn to_datum(value: &ColumnarValue) -> Result<Box<dyn Datum>> {
    Ok(match value {
        ColumnarValue::Array(array) => Box::new(Arc::clone(array)),
        ColumnarValue::Scalar(scalar) => Box::new(Scalar::new(scalar.to_array()?)),
    })
}

/// Arrow's checked kernels branch on every value. This returns `None` where they are needed: for
/// another type, or if any slot overflows, which may be a NULL's.
fn apply_vectorized(operator: Operator, left: &dyn Datum, right: &dyn Datum) -> Option<ArrayRef> {
    macro_rules! apply {
        ($type:ty, $native:ty) => {
            match operator {
                Operator::Plus => combine::<$type>(left, right, <$native>::overflowing_add),
                Operator::Minus => combine::<$type>(left, right, <$native>::overflowing_sub),
                Operator::Multiply => combine::<$type>(left, right, <$native>::overflowing_mul),
                _ => None,
            }
        };
    }
    match left.get().0.data_type() {
        DataType::Int32 => apply!(Int32Type, i32),
        DataType::Int64 => apply!(Int64Type, i64),
        DataType::Decimal128(..) if operator == Operator::Multiply => {
            set_decimal_type(multiply_short_decimals(left, right)?, left, operator, right)
        }
        DataType::Decimal128(_, scale) if matches!(right.get().0.data_type(), DataType::Decimal128(_, other) if other == scale) => {
            set_decimal_type(apply!(Decimal128Type, i128)?, left, operator, right)
        }
        _ => None,
    }
}

/// Gives `results` the type of the operation.
fn set_decimal_type(
    results: ArrayRef,
    left: &dyn Datum,
    operator: Operator,
    right: &dyn Datum,
) -> Option<ArrayRef> {
    let (left_type, right_type) = (left.get().0.data_type(), right.get().0.data_type());
    let result_type = BinaryTypeCoercer::new(left_type, &operator, right_type).get_result_type();
    let result_type = result_type
        .ok()
        .filter(|it| matches!(it, DataType::Decimal128(..)))?;
    Some(Arc::new(
        results
            .as_primitive::<Decimal128Type>()
            .clone()
            .with_data_type(result_type),
    ))
}

/// The product of two 64-bit values takes one instruction, and cannot overflow 128 bits.
fn multiply_short_decimals(left: &dyn Datum, right: &dyn Datum) -> Option<ArrayRef> {
    combine::<Decimal128Type>(left, right, |left, right| {
        let (short_left, short_right) = (i128::from(left as i64), i128::from(right as i64));
        (
            short_left * short_right,
            (short_left != left) | (short_right != right),
        )
    })
}

fn combine<T: ArrowPrimitiveType>(
    left: &dyn Datum,
    right: &dyn Datum,
    operation: impl Fn(T::Native, T::Native) -> (T::Native, bool),
) -> Option<ArrayRef> {
    let ((left, is_left_scalar), (right, is_right_scalar)) = (left.get(), right.get());
    let (left, right) = (
        left.as_primitive_opt::<T>()?,
        right.as_primitive_opt::<T>()?,
    );
    let mut has_overflow = false;
    let mut apply = |left, right| {
        let (result, overflows) = operation(left, right);
        has_overflow |= overflows;
        result
    };
    let result: PrimitiveArray<T> = match (is_left_scalar, is_right_scalar) {
        (true, false) => {
            let constant = left.iter().next()??;
            let values = right.values().iter().map(|&value| apply(constant, value));
            PrimitiveArray::new(values.collect(), right.nulls().cloned())
        }
        (false, true) => {
            let constant = right.iter().next()??;
            let values = left.values().iter().map(|&value| apply(value, constant));
            PrimitiveArray::new(values.collect(), left.nulls().cloned())
        }
        _ => {
            let pairs = left.values().iter().zip(right.values().iter());
            let values = pairs.map(|(&left, &right)| apply(left, right));
            PrimitiveArray::new(
                values.collect(),
                NullBuffer::union(left.nulls(), right.nulls()),
            )
        }
    };
    (!has_overflow).then(|| Arc::new(result) as ArrayRef)
}

/// Arrow checks a decimal against the range of 128 bits, which is wider than 38 digits.
pub(super) fn ensure_precision(array: &dyn Array) -> Result<()> {
    let Some(decimals) = array.as_primitive_opt::<Decimal128Type>() else {
        return Ok(());
    };
    let (precision, scale) = (decimals.precision(), decimals.scale());
    let limit = 10_u128.saturating_pow(precision.into());
    let is_too_large = |value: i128| value.unsigned_abs() >= limit;
    if decimals.values().iter().copied().any(is_too_large)
        && decimals.iter().flatten().any(is_too_large)
    {
        return exec_err!(
            "arithmetic overflow: the result does not fit decimal({precision},{scale})"
        );
    }
    Ok(())
}
