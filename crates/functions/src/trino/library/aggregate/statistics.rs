//! Statistical aggregate functions, with numerically stable updates.

use arrow::datatypes::DataType::{self, Float32, Float64};
use datafusion_common::Result;
use datafusion_expr::AggregateUDF;
use serde::{Deserialize, Serialize};

use super::finish_each;
use crate::aggregate::{GroupState, Groups};
use crate::call::Call;
use crate::definition::define;
use crate::kernel::Parameter::{AnyNumber, Numeric};

pub(super) fn create_functions() -> Vec<AggregateUDF> {
    macro_rules! statistic {
        ($definition:expr, $state:ty, $finish:expr) => {
            statistic!($definition, &[Numeric], |_| Ok(Float64), $state, $finish)
        };
        ($definition:expr, $parameters:expr, $resolve:expr, $state:ty, $finish:expr) => {
            $definition.with_state($parameters, $resolve, |call, states: &mut [$state]| {
                finish_each(call, states, $finish)
            })
        };
    }
    macro_rules! pair_statistic {
        ($syntax:expr, $description:expr, $finish:expr) => {
            statistic!(
                define($syntax, $description),
                &[AnyNumber],
                resolve_float,
                Comoments,
                $finish
            )
        };
    }
    vec![
        statistic!(
            define("var_pop(number)", "Returns the population variance."),
            Moments<false>,
            |state| state.compute_variance(0.0)
        ),
        statistic!(
            define("var_samp(number)", "Returns the sample variance.").with_alias("variance"),
            Moments<false>,
            |state| state.compute_variance(1.0)
        ),
        statistic!(
            define(
                "stddev_pop(number)",
                "Returns the population standard deviation."
            ),
            Moments<false>,
            |state| state.compute_variance(0.0).map(f64::sqrt)
        ),
        statistic!(
            define(
                "stddev_samp(number)",
                "Returns the sample standard deviation."
            )
            .with_alias("stddev"),
            Moments<false>,
            |state| state.compute_variance(1.0).map(f64::sqrt)
        ),
        statistic!(
            define("skewness(number)", "Returns the skewness."),
            Moments<true>,
            |state| {
                (state.count >= 3.0).then(|| state.count.sqrt() * state.m3 / state.m2.powf(1.5))
            }
        ),
        statistic!(
            define(
                "kurtosis(number)",
                "Returns the excess kurtosis of a sample."
            ),
            Moments<true>,
            Moments::compute_kurtosis
        ),
        statistic!(
            define("geometric_mean(number)", "Returns the geometric mean."),
            &[AnyNumber],
            |types| {
                Ok(if types[0].is_integer() {
                    Float64
                } else {
                    resolve_float(types)?
                })
            },
            LogSum,
            |state| (state.count > 0.0).then(|| (state.sum / state.count).exp())
        ),
        pair_statistic!(
            "covar_pop(y, x)",
            "Returns the population covariance.",
            |state| (state.count > 0.0).then(|| state.xy / state.count)
        ),
        pair_statistic!(
            "covar_samp(y, x)",
            "Returns the sample covariance.",
            |state| (state.count > 1.0).then(|| state.xy / (state.count - 1.0))
        ),
        pair_statistic!(
            "corr(y, x)",
            "Returns the correlation coefficient.",
            |state| keep_finite(state.xy / state.xx.sqrt() / state.yy.sqrt())
        ),
        pair_statistic!(
            "regr_slope(y, x)",
            "Returns the slope of the least-squares line.",
            |state| keep_finite(state.xy / state.xx)
        ),
        pair_statistic!(
            "regr_intercept(y, x)",
            "Returns the intercept of the least-squares line.",
            |state| { keep_finite(state.mean_y - state.xy / state.xx * state.mean_x) }
        ),
    ]
}

/// Chooses between overloads for doubles and for reals as Trino does: real, unless an argument is a double.
pub(super) fn resolve_float(types: &mut [DataType]) -> Result<DataType> {
    let float = if types.contains(&Float64) {
        Float64
    } else {
        Float32
    };
    types.fill(float.clone());
    Ok(float)
}

fn keep_finite(number: f64) -> Option<f64> {
    number.is_finite().then_some(number)
}

/// The sums of powers of deviations from the mean. The third and fourth are kept only if `HAS_HIGHER`.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Moments<const HAS_HIGHER: bool> {
    count: f64,
    mean: f64,
    m2: f64,
    m3: f64,
    m4: f64,
}

impl<const HAS_HIGHER: bool> Moments<HAS_HIGHER> {
    fn compute_variance(&self, lost_degrees: f64) -> Option<f64> {
        (self.count > lost_degrees).then(|| self.m2 / (self.count - lost_degrees))
    }

    fn compute_kurtosis(&mut self) -> Option<f64> {
        let (n, divisor) = (self.count, (self.count - 2.0) * (self.count - 3.0));
        (n >= 4.0).then(|| {
            (n - 1.0) * n * (n + 1.0) / divisor * self.m4 / (self.m2 * self.m2)
                - 3.0 * (n - 1.0) * (n - 1.0) / divisor
        })
    }
}

impl<const HAS_HIGHER: bool> GroupState for Moments<HAS_HIGHER> {
    fn update(call: &Call, groups: Groups<Self>) -> Result<()> {
        groups.update_rows(call, |state, mean: f64| {
            let m2 = if mean.is_finite() { 0.0 } else { f64::NAN };
            state.merge(Self {
                count: 1.0,
                mean,
                m2,
                m3: 0.0,
                m4: 0.0,
            })
        })
    }

    /// Pébay's pairwise formulas.
    #[inline]
    fn merge(&mut self, other: Self) -> Result<()> {
        let (a, b) = (self.count, other.count);
        if a == 0.0 {
            *self = other;
        } else if b > 0.0 {
            let delta = other.mean - self.mean;
            let step = delta / (a + b);
            let spread = delta * step * a * b;
            if HAS_HIGHER {
                self.m4 += other.m4
                    + spread * step * step * (a * a - a * b + b * b)
                    + 6.0 * step * step * (a * a * other.m2 + b * b * self.m2)
                    + 4.0 * step * (a * other.m3 - b * self.m3);
                self.m3 +=
                    other.m3 + spread * step * (a - b) + 3.0 * step * (a * other.m2 - b * self.m2);
            }
            self.m2 += other.m2 + spread;
            self.mean += step * b;
            self.count += b;
        }
        Ok(())
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct LogSum {
    sum: f64,
    count: f64,
}

impl GroupState for LogSum {
    fn update(call: &Call, groups: Groups<Self>) -> Result<()> {
        groups.update_rows(call, |state, value: f64| {
            state.merge(Self {
                sum: value.ln(),
                count: 1.0,
            })
        })
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        (self.sum, self.count) = (self.sum + other.sum, self.count + other.count);
        Ok(())
    }
}

/// The sums of products of deviations from the means.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Comoments {
    count: f64,
    mean_x: f64,
    mean_y: f64,
    xx: f64,
    xy: f64,
    yy: f64,
}

impl GroupState for Comoments {
    fn update(call: &Call, groups: Groups<Self>) -> Result<()> {
        groups.update_rows(call, |state, (mean_y, mean_x)| {
            state.merge(Self {
                count: 1.0,
                mean_x,
                mean_y,
                ..Self::default()
            })
        })
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        if other.count > 0.0 {
            let (delta_x, delta_y) = (other.mean_x - self.mean_x, other.mean_y - self.mean_y);
            let share = other.count / (self.count + other.count);
            let weight = self.count * share;
            self.xx += other.xx + weight * delta_x * delta_x;
            self.xy += other.xy + weight * delta_x * delta_y;
            self.yy += other.yy + weight * delta_y * delta_y;
            self.mean_x += delta_x * share;
            self.mean_y += delta_y * share;
            self.count += other.count;
        }
        Ok(())
    }
}
