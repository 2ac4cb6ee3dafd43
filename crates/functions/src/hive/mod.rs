//! Hive's functions and operators. A name that starts with `$` is one that only the planner calls.

mod aggregate;
mod cast;
mod collection;
pub(crate) mod datetime;
mod decimal;
mod generator;
mod hash;
pub(crate) mod json;
mod literal;
mod math;
mod operator;
mod rounding;
mod session;
mod string;
mod types;
mod xpath;

use std::sync::LazyLock;

use datafusion_common::Result;
use datafusion_expr::Expr;

use crate::common::java_regex::Matcher;
use crate::expression::Argument;
use crate::{FunctionSet, TRINO_FUNCTIONS};

pub use cast::convert_expr;
pub use generator::create_generator_rows;
pub use literal::parse_number_literal;
pub use operator::find_comparison_target;
pub use types::find_common_type;

pub(crate) static SPARK_FUNCTIONS: LazyLock<FunctionSet> = LazyLock::new(|| {
    FunctionSet::default()
        .with_scalars(datafusion_spark::all_default_scalar_functions())
        .with_aggregates(datafusion_spark::all_default_aggregate_functions())
});

/// The functions of HiveQL, which take precedence over the session's. Spark's remain under the names
/// that Hive lacks, which stored views may call.
pub static HIVE_FUNCTIONS: LazyLock<FunctionSet> = LazyLock::new(|| {
    // Unlike DataFusion's, these take a default that is not a constant.
    let windows = ["lag", "lead"]
        .into_iter()
        .filter_map(|name| TRINO_FUNCTIONS.window.get(name).cloned());
    SPARK_FUNCTIONS
        .clone()
        .with_scalars(cast::create_functions())
        .with_scalars(collection::create_functions())
        .with_scalars(datetime::create_functions())
        .with_scalars(generator::create_functions())
        .with_scalars(hash::create_functions())
        .with_scalars(json::create_functions())
        .with_scalars(math::create_functions())
        .with_scalars(operator::create_functions())
        .with_scalars(rounding::create_functions())
        .with_scalars(session::create_functions())
        .with_scalars(string::create_functions())
        .with_scalars(xpath::create_functions())
        .with_aggregates(aggregate::create_functions())
        .with_windows(windows)
});

/// Returns a call of the function `name` of [`HIVE_FUNCTIONS`].
///
/// # Errors
/// If there is no such function.
pub fn call_function(name: &str, arguments: impl IntoIterator<Item = Expr>) -> Result<Expr> {
    Ok(HIVE_FUNCTIONS
        .get_scalar(name)?
        .call(arguments.into_iter().collect()))
}

/// Returns a test of whether a whole name matches the Java regular expression `pattern`, ignoring case.
///
/// # Errors
/// If `pattern` is invalid.
pub fn create_name_matcher(pattern: &str) -> Result<impl FnMut(&str) -> Result<bool>> {
    let mut matcher = Matcher::compile(&format!(r"(?i)\A(?:{pattern})\z"))?;
    Ok(move |name: &str| matcher.is_match(name))
}

fn convert_to_common_type(arguments: Vec<Argument>) -> Result<Vec<Expr>> {
    let target = find_common_type(arguments.iter().map(|argument| &argument.data_type))?;
    arguments
        .into_iter()
        .map(|argument| argument.convert(&target))
        .collect()
}
