//! The accumulators of the checked `sum`.

use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::{Array, ArrayRef, ArrowNativeTypeOp, ArrowPrimitiveType, AsArray, BooleanArray};
use arrow::datatypes::DataType;
use datafusion_common::{Result, ScalarValue, exec_err};
use datafusion_expr::{Accumulator, EmitTo, GroupsAccumulator};
use datafusion_functions_aggregate_common::aggregate::groups_accumulator::prim_op::PrimitiveGroupsAccumulator;

use super::arithmetic::ensure_precision;

/// An integer type in which sums are computed.
pub(super) trait Summand: ArrowNativeTypeOp {
    /// Whether `values` are so small that no sum of them overflows.
    fn are_small(values: &[Self]) -> bool;

    /// Adds `value` with wrapping. Returns 1 if the sum passed the maximum, and -1 the minimum.
    fn add_with_carry(&mut self, value: Self) -> i64 {
        let previous = *self;
        *self = previous.add_wrapping(value);
        i64::from(self.is_lt(previous)) - i64::from(value.is_lt(Self::ZERO))
    }
}

macro_rules! impl_summand {
    ($($native:ty),*) => {$(
        impl Summand for $native {
            fn are_small(values: &[Self]) -> bool {
                let magnitudes = values.iter().map(|value| value ^ (value >> (Self::BITS - 1)));
                let bits = magnitudes.fold(0, |bits, magnitude| bits | magnitude);
                bits.leading_zeros() > values.len().checked_ilog2().unwrap_or(0) + 1
            }
        }
    )*};
}
impl_summand!(i64, u64, i128);

fn report_overflow<T>(data_type: &DataType) -> Result<T> {
    exec_err!("arithmetic overflow: the sum does not fit {data_type}")
}

pub(super) fn create_accumulator<T: ArrowPrimitiveType<Native: Summand> + Debug>(
    data_type: &DataType,
    distinct: Option<Box<dyn Accumulator>>,
) -> Result<Box<dyn Accumulator>> {
    Ok(Box::new(SumAccumulator::<T> {
        data_type: data_type.clone(),
        sum: T::Native::ZERO,
        carry: 0,
        value_count: 0,
        distinct,
    }))
}

/// A window frame may overflow between two rows, so only the result is checked.
#[derive(Debug)]
struct SumAccumulator<T: ArrowPrimitiveType> {
    data_type: DataType,
    sum: T::Native,
    /// The multiple of the type's range by which `sum` is off.
    carry: i64,
    value_count: usize,
    /// For `sum(DISTINCT)`, DataFusion's accumulator, whose state is the list of distinct values.
    distinct: Option<Box<dyn Accumulator>>,
}

impl<T: ArrowPrimitiveType<Native: Summand>> SumAccumulator<T> {
    /// Returns the wrapped sum of `values`, and its carry.
    fn sum_array(values: &ArrayRef) -> (T::Native, i64) {
        let values = values.as_primitive::<T>();
        let mut sum = T::Native::ZERO;
        if T::Native::are_small(values.values()) {
            return (arrow::compute::sum(values).unwrap_or(sum), 0);
        }
        let carries = values.iter().flatten();
        let carry = carries.map(|value| sum.add_with_carry(value)).sum();
        (sum, carry)
    }

    fn add_array(&mut self, values: &ArrayRef) {
        let (sum, carry) = Self::sum_array(values);
        self.carry += carry + self.sum.add_with_carry(sum);
        self.value_count += values.len() - values.null_count();
    }

    fn get_sum(&self) -> Result<ScalarValue> {
        if self.carry != 0 {
            return report_overflow(&self.data_type);
        }
        let sum = (self.value_count > 0).then_some(self.sum);
        ScalarValue::new_primitive::<T>(sum, &self.data_type)
    }
}

impl<T: ArrowPrimitiveType<Native: Summand> + Debug> Accumulator for SumAccumulator<T> {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        if let Some(distinct) = &mut self.distinct {
            return distinct.update_batch(values);
        }
        self.add_array(&values[0]);
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        match &mut self.distinct {
            Some(distinct) => distinct.merge_batch(states),
            None => self.update_batch(states),
        }
    }

    fn supports_retract_batch(&self) -> bool {
        (self.distinct.as_ref()).is_none_or(|distinct| distinct.supports_retract_batch())
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        if let Some(distinct) = &mut self.distinct {
            return distinct.retract_batch(values);
        }
        let (sum, carry) = Self::sum_array(&values[0]);
        self.sum = self.sum.sub_wrapping(sum);
        let mut restored = self.sum;
        self.carry -= carry + restored.add_with_carry(sum);
        self.value_count -= values[0].len() - values[0].null_count();
        Ok(())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        match &mut self.distinct {
            Some(distinct) => distinct.state(),
            None => Ok(vec![self.get_sum()?]),
        }
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        if let Some(distinct) = &mut self.distinct
            && let Some(ScalarValue::List(list)) = distinct.state()?.first()
        {
            (self.sum, self.carry, self.value_count) = (T::Native::ZERO, 0, 0);
            self.add_array(list.values());
        }
        let sum = self.get_sum()?;
        if self.data_type.is_decimal() {
            ensure_precision(&sum.to_array()?)?;
        }
        Ok(sum)
    }

    fn size(&self) -> usize {
        size_of_val(self) + self.distinct.as_ref().map_or(0, |values| values.size())
    }
}

pub(super) fn create_groups_accumulator<T: ArrowPrimitiveType<Native: Summand> + Send>(
    data_type: &DataType,
) -> Result<Box<dyn GroupsAccumulator>> {
    let has_overflow = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&has_overflow);
    let sums = PrimitiveGroupsAccumulator::<T, _>::new(data_type, move |sum, value| {
        if sum.add_with_carry(value) != 0 {
            flag.store(true, Ordering::Relaxed);
        }
    });
    Ok(Box::new(GroupSums {
        sums: Box::new(sums),
        has_overflow,
    }))
}

struct GroupSums {
    sums: Box<dyn GroupsAccumulator>,
    has_overflow: Arc<AtomicBool>,
}

impl GroupSums {
    fn emit_sums(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let sums = self.sums.evaluate(emit_to)?;
        match self.has_overflow.load(Ordering::Relaxed) {
            true => report_overflow(sums.data_type()),
            false => Ok(sums),
        }
    }
}

impl GroupsAccumulator for GroupSums {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        group_indexes: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.sums
            .update_batch(values, group_indexes, filter, group_count)
    }

    fn merge_batch(
        &mut self,
        states: &[ArrayRef],
        group_indexes: &[usize],
        group_count: usize,
    ) -> Result<()> {
        self.sums.merge_batch(states, group_indexes, group_count)
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        self.sums.convert_to_state(values, filter)
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![self.emit_sums(emit_to)?])
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let sums = self.emit_sums(emit_to)?;
        ensure_precision(&sums)?;
        Ok(sums)
    }

    fn size(&self) -> usize {
        self.sums.size()
    }
}
