//! Functions that the planner inserts to give standard SQL's answers. Queries cannot name them.

mod arithmetic;
mod conversion;
mod sum;
mod sum_accumulators;

use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use datafusion_common::{Result, ScalarValue, internal_err};
use datafusion_expr::binary::{BinaryTypeCoercer, try_type_union_resolution};
use datafusion_expr::preimage::PreimageResult;
use datafusion_expr::simplify::SimplifyContext;
use datafusion_expr::{
    ColumnarValue, Expr, ExpressionPlacement, Operator, ReturnFieldArgs, ScalarFunctionArgs,
    ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use crate::FunctionSet;
use crate::collection::{get_element_type, take_elements};
use crate::kernel::invoke_kernel;

pub use conversion::to_decimal_value;
pub use sum::get_checked_sum;

pub(crate) static STANDARD_FUNCTIONS: LazyLock<FunctionSet> = LazyLock::new(|| {
    use Operator::{Divide, Minus, Multiply, Plus};
    use StandardFunction::*;
    let operators = [Plus, Minus, Multiply, Divide].map(CheckedArithmetic);
    let others = [
        CheckedChain,
        CheckedNegate,
        EagerCoalesce,
        ExactDecimal,
        IntervalNanos,
        ListElement,
        NormalizeFloat,
        Opaque,
        PadChar,
        SaturatingNanos,
        SingleRow,
    ];
    FunctionSet::default()
        .with_scalars(operators.into_iter().chain(others).map(ScalarUDF::from))
        .with_aggregates([get_checked_sum()])
});

/// A scalar function that an analyzer rule inserts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StandardFunction {
    /// `(left, right)`: `+`, `-`, `*` or `/`, with an error on overflow.
    CheckedArithmetic(Operator),
    /// `(operators, operand, ...)`: checked arithmetic from left to right. The constant `operators`
    /// has one symbol for each operand but the first.
    CheckedChain,
    /// `(integer)`: negation, with an error on overflow.
    CheckedNegate,
    /// `(value, ...)`: `coalesce` that evaluates each argument once, for every row.
    EagerCoalesce,
    /// `(double, decimal)`: the shortest decimal form of `double`, in the type of `decimal`.
    ExactDecimal,
    /// `(interval)`: the length in nanoseconds, with 30 days to a month.
    IntervalNanos,
    /// `(list, position)`: DataFusion's `array_element` for a constant `position` from 1. It is faster,
    /// and moves into the scan.
    ListElement,
    /// `(float)`: `float`, with one representation for zero and one for NaN.
    NormalizeFloat,
    /// `(value, ...)`: `value`, which the optimizer does not combine with the enclosing expression.
    Opaque,
    /// `(text, length)`: `text` with trailing spaces up to `length` characters, and none beyond.
    PadChar,
    /// `(timestamp)`: microseconds as nanoseconds, clamped to the range of the latter.
    SaturatingNanos,
    /// `(value, row_count)`: the `value` of a scalar subquery, or an error if `row_count` exceeds 1.
    SingleRow,
}

impl StandardFunction {
    /// Returns a call of this function.
    pub fn call(self, arguments: impl Into<Vec<Expr>>) -> Expr {
        ScalarUDF::from(self).call(arguments.into())
    }

    /// Returns the arguments of `expr` if it is a call of this function.
    pub fn get_arguments(self, expr: &Expr) -> Option<&[Expr]> {
        match expr {
            Expr::ScalarFunction(call) if call.func.inner().downcast_ref() == Some(&self) => {
                Some(&call.args)
            }
            _ => None,
        }
    }
}

impl ScalarUDFImpl for StandardFunction {
    fn name(&self) -> &str {
        match self {
            Self::CheckedArithmetic(Operator::Plus) => "checked_add",
            Self::CheckedArithmetic(Operator::Minus) => "checked_subtract",
            Self::CheckedArithmetic(Operator::Multiply) => "checked_multiply",
            Self::CheckedArithmetic(_) => "checked_divide",
            Self::CheckedChain => "checked_chain",
            Self::CheckedNegate => "checked_negate",
            Self::EagerCoalesce => "eager_coalesce",
            Self::ExactDecimal => "exact_decimal",
            Self::IntervalNanos => "interval_nanos",
            Self::ListElement => "list_element",
            Self::NormalizeFloat => "normalize_float",
            Self::Opaque => "opaque",
            Self::PadChar => "pad_char",
            Self::SaturatingNanos => "saturating_nanos",
            Self::SingleRow => "single_row",
        }
    }

    fn signature(&self) -> &Signature {
        static SIGNATURE: LazyLock<Signature> =
            LazyLock::new(|| Signature::user_defined(Volatility::Immutable));
        &SIGNATURE
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        Ok(match (self, types) {
            (Self::CheckedArithmetic(operator), [left, right]) => {
                let (left, right) =
                    BinaryTypeCoercer::new(left, operator, right).get_input_types()?;
                vec![left, right]
            }
            (Self::EagerCoalesce, _) => try_type_union_resolution(types)?,
            (Self::PadChar, _) => vec![DataType::Utf8View, DataType::Int64],
            _ => types.to_vec(),
        })
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        Ok(match (self, types) {
            (Self::CheckedArithmetic(operator), [left, right]) => {
                BinaryTypeCoercer::new(left, operator, right).get_result_type()?
            }
            (
                Self::CheckedNegate
                | Self::EagerCoalesce
                | Self::NormalizeFloat
                | Self::Opaque
                | Self::SingleRow,
                [result, ..],
            )
            | (Self::ExactDecimal, [_, result]) => result.clone(),
            (Self::IntervalNanos, _) => conversion::INTERVAL_NANOS_TYPE,
            (Self::ListElement, [list, _]) => get_element_type(list)?,
            (Self::PadChar, _) => DataType::Utf8View,
            (Self::SaturatingNanos, [DataType::Timestamp(_, zone)]) => {
                DataType::Timestamp(TimeUnit::Nanosecond, zone.clone())
            }
            _ => return internal_err!("{} cannot take the types {types:?}", self.name()),
        })
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        let fields = call.arg_fields;
        let types = Vec::from_iter(fields.iter().map(|field| field.data_type().clone()));
        let is_nullable =
            *self == Self::ListElement || fields.iter().any(|field| field.is_nullable());
        let data_type = match (self, call.scalar_arguments.first()) {
            (Self::CheckedChain, Some(Some(operators))) => {
                arithmetic::resolve_chain_type(operators, &types[1..])?
            }
            _ => self.return_type(&types)?,
        };
        Ok(Arc::new(Field::new(self.name(), data_type, is_nullable)))
    }

    fn is_strict(&self) -> bool {
        !matches!(
            self,
            Self::EagerCoalesce | Self::ExactDecimal | Self::SingleRow
        )
    }

    fn placement(&self, arguments: &[ExpressionPlacement]) -> ExpressionPlacement {
        use ExpressionPlacement::{Column, KeepInPlace, Literal, MoveTowardsLeafNodes};
        match (self, arguments) {
            (Self::ListElement, [Column | MoveTowardsLeafNodes, Literal]) => MoveTowardsLeafNodes,
            _ => KeepInPlace,
        }
    }

    fn preimage(
        &self,
        arguments: &[Expr],
        value: &Expr,
        _: &SimplifyContext,
    ) -> Result<PreimageResult> {
        match (self, arguments, value) {
            (Self::SaturatingNanos, [timestamp], Expr::Literal(value, _)) => {
                conversion::find_micros_preimage(timestamp, value)
            }
            _ => Ok(PreimageResult::None),
        }
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        if let (Self::CheckedArithmetic(operator), [left, right]) = (self, call.args.as_slice()) {
            return arithmetic::apply_checked(*operator, left, right);
        }
        if let (Self::CheckedChain, [ColumnarValue::Scalar(operators), first, rest @ ..]) =
            (self, call.args.as_slice())
        {
            return arithmetic::apply_chain(operators, first, rest);
        }
        if let (Self::Opaque, [value, ..]) = (self, call.args.as_slice()) {
            return match call.number_rows {
                0 => value.to_array(0).map(ColumnarValue::Array),
                _ => Ok(value.clone()),
            };
        }
        if let (
            Self::ListElement,
            [
                lists,
                ColumnarValue::Scalar(ScalarValue::Int64(Some(position @ 1..))),
            ],
        ) = (self, call.args.as_slice())
        {
            return take_elements(&lists.to_array(call.number_rows)?, *position as usize - 1)
                .map(ColumnarValue::Array);
        }
        invoke_kernel(&call, |arguments| match (self, arguments) {
            (Self::CheckedNegate, [integers]) => {
                Ok(arrow::compute::kernels::numeric::neg(integers)?)
            }
            (Self::EagerCoalesce, [first, rest @ ..]) => conversion::coalesce_arrays(first, rest),
            (Self::ExactDecimal, [doubles, decimals]) => {
                conversion::convert_to_decimals(doubles, decimals.data_type())
            }
            (Self::IntervalNanos, [intervals]) => conversion::measure_intervals(intervals),
            (Self::NormalizeFloat, [floats]) => Ok(conversion::normalize_floats(floats)),
            (Self::PadChar, [texts, lengths]) => Ok(conversion::pad_texts(texts, lengths)),
            (Self::SaturatingNanos, [timestamps]) => Ok(conversion::widen_to_nanos(timestamps)),
            (Self::SingleRow, [values, row_counts]) => {
                conversion::ensure_single_rows(row_counts).map(|()| Arc::clone(values))
            }
            _ => internal_err!("{} cannot take {} arguments", self.name(), arguments.len()),
        })
    }
}
