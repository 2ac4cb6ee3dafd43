//! Trino's functions, operators and types.

mod cast;
mod datetime;
mod json;
mod library;
mod literal;
mod operator;
mod signature;
mod time_values;
mod types;

use std::sync::LazyLock;

use crate::FunctionSet;

pub use cast::TrinoCast;
pub(crate) use cast::{coerce_values, needs_trino_cast, remove_zones};
pub use types::TrinoType;

/// The functions of Trino and Athena, which take precedence over the session's. Those whose names
/// start with `$` implement operators and other syntax.
pub static TRINO_FUNCTIONS: LazyLock<FunctionSet> = LazyLock::new(|| {
    library::add_functions(FunctionSet::default())
        .with_scalars(cast::create_functions())
        .with_scalars(datetime::create_functions())
        .with_scalars(json::create_functions())
        .with_scalars(operator::create_functions())
        .with_higher_order([operator::create_try_function()])
});
