//! Trino's aggregate functions, where DataFusion lacks them or gives other results.

mod distinct;
mod entries;
mod extremum;
mod percentile;
mod simple;
mod statistics;
mod sum;

use arrow::array::ArrayRef;
use datafusion_common::Result;
use datafusion_expr::AggregateUDF;

pub(super) use self::distinct::{count_sketches, is_sketch_type};
use crate::TRINO_FUNCTIONS;
use crate::call::Call;
use crate::dispatch::Target;
use crate::expression::Argument;
use crate::output::Output;

pub(super) fn create_functions() -> impl Iterator<Item = AggregateUDF> {
    let families = [
        distinct::create_functions(),
        entries::create_functions(),
        extremum::create_functions(),
        percentile::create_functions(),
        simple::create_functions(),
        statistics::create_functions(),
        sum::create_functions(),
        sum::create_internal_functions(),
    ];
    families.into_iter().flatten()
}

/// Returns the result of `finish` for each state, with `None` for NULL.
fn finish_each<S, R: Output>(
    call: &Call,
    states: &mut [S],
    finish: impl FnMut(&mut S) -> Option<R>,
) -> Result<ArrayRef> {
    R::collect(call, states.iter_mut().map(finish).map(Ok))
}

/// Returns a call of the internal function `name`, or else of `otherwise`, with the same arguments.
fn call_either(
    name: Option<&str>,
    otherwise: std::sync::Arc<AggregateUDF>,
    arguments: Vec<Argument>,
) -> Target<AggregateUDF> {
    let function = name.map_or(Ok(otherwise), |name| TRINO_FUNCTIONS.get_aggregate(name))?;
    Ok((
        function,
        arguments
            .into_iter()
            .map(|argument| argument.expr)
            .collect(),
    ))
}
