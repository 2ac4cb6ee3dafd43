//! Probability distributions and confidence intervals.

use std::f64::consts::SQRT_2;

use arrow::datatypes::DataType::Float64;
use datafusion_common::{Result, exec_err};
use datafusion_expr::ScalarUDF;
// The `erf` of statrs has only 10 correct digits.
use libm::erf;
use statrs::function::beta::{checked_beta_reg, inv_beta_reg};
use statrs::function::erf::erf_inv;

use crate::definition::{Definition, define};
use crate::kernel::Parameter::{Integer, Numeric};

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    vec![
        create_distribution(
            define(
                "normal_cdf(mean, deviation, value)",
                "Returns the probability that a normal variable is less than value.",
            ),
            "deviation must be positive",
            |mean, deviation, value| {
                (deviation > 0.0).then(|| 0.5 * (1.0 + erf((value - mean) / (deviation * SQRT_2))))
            },
        ),
        create_distribution(
            define(
                "inverse_normal_cdf(mean, deviation, probability)",
                "Returns a quantile of a normal distribution.",
            ),
            "deviation must be positive, and probability between 0 and 1, both excluded",
            |mean, deviation, probability| {
                (deviation > 0.0 && probability > 0.0 && probability < 1.0)
                    .then(|| mean + deviation * SQRT_2 * erf_inv(2.0 * probability - 1.0))
            },
        ),
        create_distribution(
            define(
                "beta_cdf(a, b, value)",
                "Returns the probability that a beta variable is less than value.",
            ),
            "a and b must be positive, and value between 0 and 1",
            |a, b, value| {
                is_beta_domain(a, b, value).then(|| checked_beta_reg(a, b, value).ok())?
            },
        ),
        create_distribution(
            define(
                "inverse_beta_cdf(a, b, probability)",
                "Returns a quantile of a beta distribution.",
            ),
            "a and b must be positive, and probability between 0 and 1",
            |a, b, probability| {
                is_beta_domain(a, b, probability).then(|| inv_beta_reg(a, b, probability))
            },
        ),
        create_wilson_bound(
            define(
                "wilson_interval_lower(successes, trials, z)",
                "Returns the lower bound of the Wilson score interval.",
            ),
            -1.0,
        ),
        create_wilson_bound(
            define(
                "wilson_interval_upper(successes, trials, z)",
                "Returns the upper bound of the Wilson score interval.",
            ),
            1.0,
        ),
    ]
}

/// `compute` returns `None` if the arguments violate `requirement`.
fn create_distribution(
    definition: Definition,
    requirement: &'static str,
    compute: fn(f64, f64, f64) -> Option<f64>,
) -> ScalarUDF {
    definition.with_rows(&[Numeric], Float64, move |call| {
        call.map_rows(
            |(first, second, third)| match compute(first, second, third) {
                Some(result) => Ok(result),
                None => {
                    exec_err!("{requirement}, but the arguments are {first}, {second} and {third}")
                }
            },
        )
    })
}

fn is_beta_domain(a: f64, b: f64, fraction: f64) -> bool {
    a > 0.0 && b > 0.0 && (a + b).is_finite() && (0.0..=1.0).contains(&fraction)
}

fn create_wilson_bound(definition: Definition, sign: f64) -> ScalarUDF {
    definition.with_rows(&[Integer, Integer, Numeric], Float64, move |call| {
        call.map_rows(|(successes, trials, z)| compute_wilson_bound(successes, trials, z, sign))
    })
}

fn compute_wilson_bound(successes: i64, trials: i64, z: f64, sign: f64) -> Result<f64> {
    if trials <= 0 || !(0..=trials).contains(&successes) || z < 0.0 || z.is_nan() {
        return exec_err!(
            "there is no interval for {successes} successes in {trials} trials with z = {z}"
        );
    }
    let n = trials as f64;
    let p = successes as f64 / n;
    let margin = z * ((p * (1.0 - p)) / n + z * z / (4.0 * n * n)).sqrt();
    Ok((p + z * z / (2.0 * n) + sign * margin) / (1.0 + z * z / n))
}
