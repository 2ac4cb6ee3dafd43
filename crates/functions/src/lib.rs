//! The SQL functions of each dialect, as DataFusion functions.
//!
//! A function is either an array kernel or an expression over other functions; see `definition.rs`.
//! Dialects share a kernel and differ in the expression that calls it.

mod aggregate;
mod arguments;
mod call;
mod collection;
mod common;
mod definition;
mod dispatch;
mod expression;
pub mod hive;
mod internal;
mod kernel;
mod lambda;
mod output;
mod parameter;
mod pattern_cache;
mod random;
mod registry;
mod standard;
mod trino;

pub use common::{COMMON_FUNCTIONS, json_encoder_factory, to_json};
pub use expression::expand_call;
pub use hive::HIVE_FUNCTIONS;
pub use internal::InternalFunction;
pub use random::SeededRandom;
pub use registry::{FunctionSet, list_function_sets};
pub use standard::{StandardFunction, get_checked_sum, to_decimal_value};
pub use trino::{TRINO_FUNCTIONS, TrinoCast, TrinoType};

/// Wraps an error of this workspace so that `hive_error` finds it.
fn to_datafusion_error(error: datafusion_hive_model::Error) -> datafusion_common::DataFusionError {
    datafusion_common::DataFusionError::External(Box::new(error))
}
