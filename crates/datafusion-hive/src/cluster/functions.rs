//! Resolves the function names in a serialized plan.
//!
//! A plan refers to functions by name, but DataFusion, datafusion-spark and our two dialects use
//! the same names for different functions. So each function is serialized with its origin.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use datafusion::common::{internal_datafusion_err, not_impl_err};
use datafusion::error::Result;
use datafusion::execution::SessionStateDefaults;
use datafusion::logical_expr::{AggregateUDF, HigherOrderUDF, ScalarUDF, WindowUDF};
use datafusion_hive_functions::{FunctionSet, InternalFunction, list_function_sets};
use serde::{Deserialize, Serialize};

use super::windows::{FlaggedWindowFunction, WindowFlags};
use crate::error::wrap_external_error;
use crate::write::Assignment;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
enum FunctionOrigin {
    DataFusion,
    /// The label of one of our function sets.
    Set(String),
    Internal(InternalFunction),
    Assignment(Assignment),
    /// A window function with flags, and the serialized origin of the function itself.
    Flagged(WindowFlags, Vec<u8>),
}

/// The functions of one kind that every process has, by name.
pub(super) struct FunctionIndex<F>(HashMap<String, Vec<(FunctionOrigin, Arc<F>)>>);

static SCALARS: LazyLock<FunctionIndex<ScalarUDF>> = LazyLock::new(|| {
    FunctionIndex::new(
        ScalarUDF::name,
        SessionStateDefaults::default_scalar_functions(),
        |set| &set.scalar,
    )
});

pub(super) static AGGREGATES: LazyLock<FunctionIndex<AggregateUDF>> = LazyLock::new(|| {
    FunctionIndex::new(
        AggregateUDF::name,
        SessionStateDefaults::default_aggregate_functions(),
        |set| &set.aggregate,
    )
});

static WINDOWS: LazyLock<FunctionIndex<WindowUDF>> = LazyLock::new(|| {
    FunctionIndex::new(
        WindowUDF::name,
        SessionStateDefaults::default_window_functions(),
        |set| &set.window,
    )
});

pub(super) static HIGHER_ORDER: LazyLock<FunctionIndex<HigherOrderUDF>> = LazyLock::new(|| {
    FunctionIndex::new(
        HigherOrderUDF::name,
        SessionStateDefaults::default_higher_order_functions(),
        |set| &set.higher_order,
    )
});

impl<F> FunctionIndex<F> {
    fn new(
        name: fn(&F) -> &str,
        defaults: Vec<Arc<F>>,
        select: fn(&FunctionSet) -> &HashMap<String, Arc<F>>,
    ) -> Self {
        let sets = list_function_sets().into_iter().map(|(label, set)| {
            // An alias of another set's function would hide this set's function of that name.
            let functions = select(set)
                .iter()
                .filter(|(key, function)| *key == name(function));
            (
                FunctionOrigin::Set(label.into()),
                functions
                    .map(|(_, function)| Arc::clone(function))
                    .collect(),
            )
        });
        let mut known = HashMap::<_, Vec<_>>::new();
        for (origin, functions) in
            std::iter::once((FunctionOrigin::DataFusion, defaults)).chain(sets)
        {
            for function in functions {
                known
                    .entry(name(&function).into())
                    .or_default()
                    .push((origin.clone(), function));
            }
        }
        Self(known)
    }

    /// Writes nothing for a `name` that only the host registered; executors look it up in their own
    /// registry.
    pub(super) fn encode(
        &self,
        name: &str,
        is_match: impl Fn(&F) -> bool,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let Some(candidates) = self.0.get(name) else {
            return Ok(());
        };
        match candidates.iter().find(|(_, known)| is_match(known)) {
            Some((origin, _)) => serde_json::to_writer(out, origin).map_err(wrap_external_error),
            None => not_impl_err!(
                "the session's function {name} differs from the built-in function of that name"
            ),
        }
    }

    pub(super) fn decode(&self, name: &str, bytes: &[u8]) -> Result<Arc<F>> {
        let origin = serde_json::from_slice(bytes).ok();
        let found = self
            .0
            .get(name)
            .into_iter()
            .flatten()
            .find(|(known, _)| Some(known) == origin.as_ref());
        found
            .map(|(_, function)| Arc::clone(function))
            .ok_or_else(|| internal_datafusion_err!("function {name} is not registered"))
    }
}

pub(super) fn encode_scalar(function: &ScalarUDF, out: &mut Vec<u8>) -> Result<()> {
    if let Some(assignment) = function.inner().downcast_ref::<Assignment>() {
        return serde_json::to_writer(out, &FunctionOrigin::Assignment(assignment.clone()))
            .map_err(wrap_external_error);
    }
    match function.inner().downcast_ref::<InternalFunction>() {
        Some(internal) => serde_json::to_writer(out, &FunctionOrigin::Internal(internal.clone()))
            .map_err(wrap_external_error),
        None => SCALARS.encode(function.name(), |known| known == function, out),
    }
}

/// Whether the name of `function` alone would resolve to a different function, or to none, in
/// another process.
pub(super) fn needs_origin(function: &ScalarUDF) -> bool {
    let mut candidates = SCALARS
        .0
        .get(function.name())
        .into_iter()
        .flatten()
        .peekable();
    let is_other = candidates.peek().is_some()
        && !candidates
            .any(|(origin, known)| *origin == FunctionOrigin::DataFusion && **known == *function);
    is_other || function.inner().is::<InternalFunction>() || function.inner().is::<Assignment>()
}

/// Compares only the implementation types, because the optimizer adds optional hints to aggregates.
pub(super) fn encode_aggregate(function: &AggregateUDF, out: &mut Vec<u8>) -> Result<()> {
    let kind = |function: &AggregateUDF| (&**function.inner() as &dyn Any).type_id();
    AGGREGATES.encode(function.name(), |known| kind(known) == kind(function), out)
}

pub(super) fn decode_scalar(name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
    match serde_json::from_slice(bytes) {
        Ok(FunctionOrigin::Internal(internal)) => Ok(Arc::new(internal.into())),
        Ok(FunctionOrigin::Assignment(assignment)) => Ok(Arc::new(assignment.into())),
        _ => SCALARS.decode(name, bytes),
    }
}

pub(super) fn encode_window(function: &WindowUDF, out: &mut Vec<u8>) -> Result<()> {
    let Some(flagged) = function.inner().downcast_ref::<FlaggedWindowFunction>() else {
        return WINDOWS.encode(function.name(), |known| known == function, out);
    };
    let mut origin = Vec::new();
    encode_window(&flagged.function, &mut origin)?;
    serde_json::to_writer(out, &FunctionOrigin::Flagged(flagged.flags, origin))
        .map_err(wrap_external_error)
}

pub(super) fn decode_window(name: &str, bytes: &[u8]) -> Result<Arc<WindowUDF>> {
    let Ok(FunctionOrigin::Flagged(flags, origin)) = serde_json::from_slice(bytes) else {
        return WINDOWS.decode(name, bytes);
    };
    let function = WINDOWS.decode(name, &origin)?;
    Ok(Arc::new(FlaggedWindowFunction { function, flags }.into()))
}
