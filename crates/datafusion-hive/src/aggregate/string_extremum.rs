//! `min` and `max` of all strings, which compares only those that have the extreme prefix.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::functions_aggregate::min_max::{Max, Min};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, Signature};
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use datafusion::physical_plan::aggregates::AggregateExec;

/// Returns `aggregate`, which has no keys, with these functions. Returns `None` if it needs none.
pub(super) fn replace_extrema(aggregate: &AggregateExec) -> Result<Option<AggregateExec>> {
    let is_replaced = |call: &Arc<AggregateFunctionExpr>| {
        let function = call.fun().inner();
        (function.is::<Min>() || function.is::<Max>())
            && *call.field().data_type() == DataType::Utf8View
    };
    if !aggregate.aggr_expr().iter().any(is_replaced) {
        return Ok(None);
    }
    let calls = aggregate
        .aggr_expr()
        .iter()
        .map(|call| match is_replaced(call) {
            true => AggregateExprBuilder::new(
                Arc::new(StringExtremum(call.fun().clone()).into()),
                call.expressions(),
            )
            .schema(aggregate.input().schema())
            .alias(call.name())
            .build()
            .map(Arc::new),
            false => Ok(Arc::clone(call)),
        });
    Ok(Some(
        aggregate.with_new_aggr_exprs(calls.collect::<Result<Vec<_>>>()?),
    ))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct StringExtremum(AggregateUDF);

impl AggregateUDFImpl for StringExtremum {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.0.return_type(types)
    }

    fn state_fields(&self, call: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        self.0.state_fields(call)
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let is_max = self.0.inner().is::<Max>();
        Ok(Box::new(ExtremumAccumulator {
            inner: self.0.accumulator(call)?,
            is_max,
        }))
    }
}

/// Gives `inner` one value of each batch.
#[derive(Debug)]
struct ExtremumAccumulator {
    inner: Box<dyn Accumulator>,
    is_max: bool,
}

fn find_extreme_row(values: &StringViewArray, is_max: bool) -> Option<usize> {
    let (views, inversion) = (values.views(), if is_max { 0 } else { u32::MAX });
    // A short value's prefix is padded with zeros, which keeps its order.
    let get_rank = |view: u128| ((view >> 32) as u32).swap_bytes() ^ inversion;
    let mut best_row = (0..values.len()).find(|row| values.is_valid(*row))?;
    let (mut best_view, mut best_rank) = (views[best_row], get_rank(views[best_row]));
    for (row, &view) in views.iter().enumerate() {
        // Both are rarely true, whereas each may be unpredictable.
        if (get_rank(view) >= best_rank) & (view != best_view)
            && values.is_valid(row)
            && (values.value(row) > values.value(best_row)) == is_max
        {
            (best_row, best_view, best_rank) = (row, view, get_rank(view));
        }
    }
    Some(best_row)
}

impl Accumulator for ExtremumAccumulator {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        match find_extreme_row(values[0].as_string_view(), self.is_max) {
            Some(row) => self.inner.update_batch(&[values[0].slice(row, 1)]),
            None => Ok(()),
        }
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.inner.merge_batch(states)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.inner.state()
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        self.inner.evaluate()
    }

    fn size(&self) -> usize {
        self.inner.size()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_extreme_row_has_the_least_or_greatest_string() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..2000 {
            let values = StringViewArray::from_iter((0..random.usize(..12)).map(|_| {
                let characters = (0..random.usize(..16))
                    .map(|_| random.choice(['\0', 'a', 'a', 'a', 'é']).unwrap());
                Some(String::from_iter(characters)).filter(|text| text.len() != 7)
            }));
            let find_value =
                |is_max| find_extreme_row(&values, is_max).map(|row| values.value(row));
            assert_eq!(find_value(false), values.iter().flatten().min());
            assert_eq!(find_value(true), values.iter().flatten().max());
        }
    }
}
