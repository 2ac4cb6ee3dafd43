//! Hive's aggregate functions. Text counts as a double.

mod collect;
mod distribution;
mod ngrams;

use std::sync::Arc;

use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::i256;
use datafusion_common::Result;
use datafusion_expr::AggregateUDF;
use datafusion_functions_aggregate::{
    average, correlation, covariance, regr, stddev, sum, variance,
};
use serde::{Deserialize, Serialize};

use super::HIVE_FUNCTIONS;
use super::decimal::{Digits, create_range_filter, get_scale};
use super::operator::divide_half_up;
use crate::aggregate::{GroupState, Groups};
use crate::call::Call;
use crate::definition::{Definition, define};
use crate::dispatch::Target;
use crate::expression::Argument;
use crate::kernel::Parameter::Any;
use crate::output::Output;
use crate::standard::get_checked_sum;

/// The digits that the mean of decimals has beyond their scale.
const EXTRA_MEAN_DIGITS: i32 = 4;

pub(super) fn create_functions() -> impl Iterator<Item = AggregateUDF> {
    [
        create_statistics(),
        collect::create_functions(),
        distribution::create_functions(),
        ngrams::create_functions(),
    ]
    .into_iter()
    .flatten()
}

fn call_with_type(
    function: Arc<AggregateUDF>,
    arguments: Vec<Argument>,
    target: &DataType,
) -> Target<AggregateUDF> {
    let exprs = arguments
        .into_iter()
        .map(|argument| argument.convert(target));
    Ok((function, exprs.collect::<Result<_>>()?))
}

fn create_statistics() -> Vec<AggregateUDF> {
    let delegate = |definition: Definition, get_function: fn() -> Arc<AggregateUDF>| {
        definition.with_aggregate_builder(move |arguments| {
            call_with_type(get_function(), arguments, &Float64)
        })
    };
    let regression = |syntax, get_function| {
        delegate(
            define(
                syntax,
                "Returns a statistic of the linear regression of y on x.",
            ),
            get_function,
        )
    };
    vec![
        define(
            "sum(number)",
            "Returns the sum. That of integers wraps around.",
        )
        .with_aggregate_builder(|arguments| match arguments[0].data_type.clone() {
            // Ten more digits suffice unless the precision is capped.
            decimal @ Decimal128(29.., _) => call_with_type(get_checked_sum(), arguments, &decimal),
            decimal @ Decimal128(..) => call_with_type(sum::sum_udaf(), arguments, &decimal),
            other => call_with_type(
                sum::sum_udaf(),
                arguments,
                if other.is_integer() { &Int64 } else { &Float64 },
            ),
        }),
        define(
            "avg(number)",
            "Returns the mean. That of decimals has four more fractional digits.",
        )
        .with_aggregate_builder(|arguments| match arguments[0].data_type.clone() {
            decimal @ Decimal128(..) => call_with_type(
                HIVE_FUNCTIONS.get_aggregate("$decimal_mean")?,
                arguments,
                &decimal,
            ),
            _ => call_with_type(average::avg_udaf(), arguments, &Float64),
        }),
        define("$decimal_mean(number)", "Implements avg for decimals.").with_state(
            &[Any],
            |types| {
                Ok(Digits::from_type(&types[0]).map_or(Null, |digits| {
                    Digits {
                        scale: digits.scale + EXTRA_MEAN_DIGITS,
                        ..digits
                    }
                    .to_type(0)
                }))
            },
            |call, states: &mut [DecimalSum]| {
                let factor = i256::from_i128(
                    10_i128
                        .pow((get_scale(&call.return_type) - get_scale(call.get_type(0))) as u32),
                );
                let is_in_range = create_range_filter(&call.return_type);
                let compute_mean = |state: &DecimalSum| {
                    divide_half_up(
                        state.get_sum().checked_mul(factor)?,
                        i256::from_i128(state.count.into()),
                    )?
                    .to_i128()
                };
                Output::collect(
                    call,
                    states
                        .iter()
                        .map(|state| Ok(compute_mean(state).filter(is_in_range))),
                )
            },
        ),
        delegate(
            define("var_pop(number)", "Returns the population variance.").with_alias("variance"),
            variance::var_pop_udaf,
        ),
        delegate(
            define("var_samp(number)", "Returns the sample variance."),
            variance::var_samp_udaf,
        ),
        delegate(
            define(
                "stddev_pop(number)",
                "Returns the population standard deviation.",
            )
            .with_alias("stddev")
            .with_alias("std"),
            stddev::stddev_pop_udaf,
        ),
        delegate(
            define(
                "stddev_samp(number)",
                "Returns the sample standard deviation.",
            ),
            stddev::stddev_udaf,
        ),
        delegate(
            define("covar_pop(y, x)", "Returns the population covariance."),
            covariance::covar_pop_udaf,
        ),
        delegate(
            define("covar_samp(y, x)", "Returns the sample covariance."),
            covariance::covar_samp_udaf,
        ),
        delegate(
            define("corr(y, x)", "Returns Pearson's correlation coefficient."),
            correlation::corr_udaf,
        ),
        regression("regr_avgx(y, x)", regr::regr_avgx_udaf),
        regression("regr_avgy(y, x)", regr::regr_avgy_udaf),
        regression("regr_intercept(y, x)", regr::regr_intercept_udaf),
        regression("regr_r2(y, x)", regr::regr_r2_udaf),
        regression("regr_slope(y, x)", regr::regr_slope_udaf),
        regression("regr_sxx(y, x)", regr::regr_sxx_udaf),
        regression("regr_sxy(y, x)", regr::regr_sxy_udaf),
        regression("regr_syy(y, x)", regr::regr_syy_udaf),
        define(
            "regr_count(y, x)",
            "Returns the number of rows where neither is NULL.",
        )
        .with_aggregate_builder(|arguments| {
            Ok((
                datafusion_functions_aggregate::count::count_udaf(),
                arguments
                    .into_iter()
                    .map(|argument| argument.expr)
                    .collect(),
            ))
        }),
    ]
}

/// A sum of 256 bits, which cannot overflow.
#[derive(Debug, Default, Serialize, Deserialize)]
struct DecimalSum {
    parts: (u128, i128),
    count: u64,
}

impl DecimalSum {
    fn get_sum(&self) -> i256 {
        i256::from_parts(self.parts.0, self.parts.1)
    }
}

impl GroupState for DecimalSum {
    fn update(call: &Call, groups: Groups<Self>) -> Result<()> {
        groups.update_rows(call, |state, number| {
            state.merge(Self {
                parts: i256::from_i128(number).to_parts(),
                count: 1,
            })
        })
    }

    #[inline]
    fn merge(&mut self, other: Self) -> Result<()> {
        self.parts = self.get_sum().wrapping_add(other.get_sum()).to_parts();
        self.count += other.count;
        Ok(())
    }
}
