//! `sum` and `avg` for the types whose result type differs from DataFusion's.

use arrow::array::{ArrayRef, AsArray, IntervalMonthDayNanoArray};
use arrow::datatypes::DataType::{Decimal128, Duration, Float32, Interval};
use arrow::datatypes::{IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit, i256};
use datafusion_common::{Result, exec_datafusion_err, plan_err};
use datafusion_expr::{AggregateUDF, cast};
use datafusion_functions_aggregate::average::avg_udaf;
use datafusion_functions_aggregate::sum::sum_udaf;
use serde::{Deserialize, Serialize};

use super::super::get_first_type;
use super::{call_either, finish_each};
use crate::aggregate::{GroupState, Groups};
use crate::call::{Call, Index};
use crate::definition::define;
use crate::kernel::Parameter::{Any, Cast};
use crate::output::cast_exactly;

const NANOS_PER_DAY: i128 = 86_400_000_000_000;

pub(super) fn create_functions() -> Vec<AggregateUDF> {
    vec![
        define(
            "avg(value)",
            "Returns the mean. That of decimals, reals or intervals has their type.",
        )
        .with_aggregate_builder(|arguments| {
            let name = match &arguments[0].data_type {
                Float32 => Some("$avg_real"),
                Decimal128(..) => Some("$avg_decimal"),
                Interval(_) | Duration(_) => Some("$avg_interval"),
                other if other.is_numeric() || other.is_null() => None,
                other => {
                    return plan_err!(
                        "avg takes numbers or intervals, but the argument has type {other}"
                    );
                }
            };
            call_either(name, avg_udaf(), arguments)
        }),
        define(
            "sum(value)",
            "Returns the sum, or an error if it overflows.",
        )
        .with_aggregate_builder(|mut arguments| {
            let name = match &arguments[0].data_type {
                Float32 => Some("$sum_real"),
                // The planner makes DataFusion's `sum` a checked one.
                Decimal128(_, scale) => {
                    let widest = Decimal128(38, *scale);
                    return Ok((sum_udaf(), vec![cast(arguments.remove(0).expr, widest)]));
                }
                Interval(_) | Duration(_) => Some("$sum_interval"),
                other if other.is_numeric() => None,
                other => {
                    return plan_err!(
                        "sum takes numbers or intervals, but the argument has type {other}"
                    );
                }
            };
            call_either(name, sum_udaf(), arguments)
        }),
    ]
}

pub(super) fn create_internal_functions() -> Vec<AggregateUDF> {
    vec![
        define("$avg_real(value)", "Implements avg for reals.").with_state(
            &[Cast(&Float32)],
            get_first_type,
            |call, states: &mut [FloatSum]| {
                finish_each(call, states, |state| {
                    (state.count > 0).then(|| state.sum / state.count as f64)
                })
            },
        ),
        define("$sum_real(value)", "Implements sum for reals.").with_state(
            &[Cast(&Float32)],
            get_first_type,
            |call, states: &mut [FloatSum]| {
                finish_each(call, states, |state| (state.count > 0).then_some(state.sum))
            },
        ),
        define("$avg_decimal(value)", "Implements avg for decimals.").with_state(
            &[Any],
            get_first_type,
            |call, states| finish_each(call, states, DecimalSum::compute_mean),
        ),
        define("$avg_interval(value)", "Implements avg for intervals.").with_state(
            &[Any],
            get_first_type,
            |call, states| finish_intervals(call, states, |state| state.count),
        ),
        define("$sum_interval(value)", "Implements sum for intervals.").with_state(
            &[Any],
            get_first_type,
            |call, states| finish_intervals(call, states, |_| 1),
        ),
    ]
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct FloatSum {
    sum: f64,
    count: u64,
}

impl GroupState for FloatSum {
    fn update(call: &Call, groups: Groups<Self>) -> Result<()> {
        groups.update_rows(call, |state, sum| state.merge(Self { sum, count: 1 }))
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        self.sum += other.sum;
        self.count += other.count;
        Ok(())
    }
}

/// A sum of 256 bits, which cannot overflow.
#[derive(Debug, Default, Serialize, Deserialize)]
struct DecimalSum {
    low: u128,
    high: i128,
    count: u64,
}

impl GroupState for DecimalSum {
    fn update(call: &Call, groups: Groups<Self>) -> Result<()> {
        groups.update_rows(call, |state, value: i128| {
            let (low, high) = i256::from_i128(value).to_parts();
            state.merge(Self {
                low,
                high,
                count: 1,
            })
        })
    }

    #[inline]
    fn merge(&mut self, other: Self) -> Result<()> {
        (self.low, self.high) = self.get_sum().wrapping_add(other.get_sum()).to_parts();
        self.count += other.count;
        Ok(())
    }
}

impl DecimalSum {
    fn get_sum(&self) -> i256 {
        i256::from_parts(self.low, self.high)
    }

    /// Rounds a tie away from zero.
    fn compute_mean(&mut self) -> Option<i128> {
        let (sum, count) = (self.get_sum(), i256::from_i128(self.count.into()));
        let half = i256::from_i128((self.count / 2).into());
        let rounded = if sum.is_negative() {
            sum - half
        } else {
            sum + half
        };
        rounded.checked_div(count)?.to_i128()
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct IntervalSum {
    months: i128,
    nanos: i128,
    count: u64,
}

impl GroupState for IntervalSum {
    fn update(call: &Call, groups: Groups<Self>) -> Result<()> {
        let intervals = cast_exactly(&call.arguments[0], &Interval(IntervalUnit::MonthDayNano))?;
        let intervals = intervals.as_primitive::<IntervalMonthDayNanoType>();
        groups.update_rows(call, |state, Index(index)| {
            let interval = intervals.value(index);
            let nanos =
                i128::from(interval.days) * NANOS_PER_DAY + i128::from(interval.nanoseconds);
            state.merge(Self {
                months: interval.months.into(),
                nanos,
                count: 1,
            })
        })
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        self.months += other.months;
        self.nanos += other.nanos;
        self.count += other.count;
        Ok(())
    }
}

/// Divides each sum, and rounds to whole months and milliseconds.
fn finish_intervals(
    call: &Call,
    states: &mut [IntervalSum],
    get_divisor: fn(&IntervalSum) -> u64,
) -> Result<ArrayRef> {
    let to_interval = |state: &IntervalSum| {
        let divide = |sum: i128, unit: i128| {
            let divisor = i128::from(get_divisor(state)) * unit;
            (2 * sum + divisor).div_euclid(2 * divisor) * unit
        };
        let (months, nanos) = (divide(state.months, 1), divide(state.nanos, 1_000_000));
        let (days, nanos) = match call.return_type {
            Duration(_) => (0, nanos),
            _ => (nanos / NANOS_PER_DAY, nanos % NANOS_PER_DAY),
        };
        Some(IntervalMonthDayNano::new(
            months.try_into().ok()?,
            days.try_into().ok()?,
            nanos.try_into().ok()?,
        ))
    };
    let intervals = states.iter().map(|state| {
        (state.count > 0)
            .then(|| {
                to_interval(state)
                    .ok_or_else(|| exec_datafusion_err!("the sum overflows an interval"))
            })
            .transpose()
    });
    let intervals: ArrayRef =
        std::sync::Arc::new(intervals.collect::<Result<IntervalMonthDayNanoArray>>()?);
    cast_exactly(&intervals, &call.return_type)
}
