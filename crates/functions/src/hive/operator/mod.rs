//! Hive's operators and conditional expressions, which depend on the types of their operands.

mod arithmetic;
mod comparison;
mod conditional;
mod decimal;
mod temporal;

use datafusion_expr::ScalarUDF;

pub use comparison::find_comparison_target;
pub(super) use decimal::divide_half_up;

pub(super) fn create_functions() -> impl Iterator<Item = ScalarUDF> {
    [
        arithmetic::create_functions(),
        comparison::create_functions(),
        conditional::create_functions(),
        decimal::create_functions(),
        temporal::create_functions(),
    ]
    .into_iter()
    .flatten()
}
