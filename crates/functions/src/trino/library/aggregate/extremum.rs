//! `max`, `min`, `max_by` and `min_by`, of one value or several. NaN is chosen only if there is no number.

use std::collections::BinaryHeap;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use datafusion_common::Result;
use datafusion_expr::AggregateUDF;
use datafusion_functions_aggregate::min_max::{max_udaf, min_udaf};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::super::{ensure_orderable, get_first_type, to_count, to_positive};
use super::simple::decode_optional_values;
use super::{call_either, finish_each};
use crate::TRINO_FUNCTIONS;
use crate::aggregate::{GroupState, Groups};
use crate::call::{Call, Index, Nullable};
use crate::collection::{Layout, create_list_type};
use crate::common::ordering::{ASCENDING, DESCENDING, decode_values, encode_keys, encode_values};
use crate::definition::{Definition, define};
use crate::dispatch::Target;
use crate::expression::Argument;
use crate::kernel::Parameter::{Any, Integer};

const MAX_VALUE_COUNT: usize = 10_000;

pub(super) fn create_functions() -> Vec<AggregateUDF> {
    vec![
        define(
            "max(value [, count])",
            "Returns the largest value, or an array of the count largest.",
        )
        .with_aggregate_builder(|arguments| {
            select_extremum(arguments, max_udaf(), "$max_float", "$max_by_key")
        }),
        define(
            "min(value [, count])",
            "Returns the smallest value, or an array of the count smallest.",
        )
        .with_aggregate_builder(|arguments| {
            select_extremum(arguments, min_udaf(), "$min_float", "$min_by_key")
        }),
        create_top::<true>(define(
            "max_by(value, key [, count])",
            "Returns the value with the largest key, or an array of the values with the count largest.",
        )),
        create_top::<false>(define(
            "min_by(value, key [, count])",
            "Returns the value with the smallest key, or an array of the values with the count smallest.",
        )),
        create_top::<true>(define(
            "$max_by_key(value, key [, count])",
            "Implements max for a count or a nested type.",
        )),
        create_top::<false>(define(
            "$min_by_key(value, key [, count])",
            "Implements min for a count or a nested type.",
        )),
        create_float_extremum::<true>(define(
            "$max_float(value)",
            "Implements max for reals and doubles.",
        )),
        create_float_extremum::<false>(define(
            "$min_float(value)",
            "Implements min for reals and doubles.",
        )),
    ]
}

fn select_extremum(
    arguments: Vec<Argument>,
    builtin: Arc<AggregateUDF>,
    float_name: &str,
    keyed_name: &str,
) -> Target<AggregateUDF> {
    let data_type = &arguments[0].data_type;
    if arguments.len() == 1 && !data_type.is_nested() {
        return call_either(
            data_type.is_floating().then_some(float_name),
            builtin,
            arguments,
        );
    }
    let mut exprs = arguments
        .into_iter()
        .map(|argument| argument.expr)
        .collect_vec();
    exprs.insert(0, exprs[0].clone());
    Ok((TRINO_FUNCTIONS.get_aggregate(keyed_name)?, exprs))
}

fn create_float_extremum<const IS_MAX: bool>(definition: Definition) -> AggregateUDF {
    definition.with_state(
        &[Any],
        get_first_type,
        |call, states: &mut [FloatExtremum<IS_MAX>]| finish_each(call, states, |state| state.0),
    )
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct FloatExtremum<const IS_MAX: bool>(Option<f64>);

impl<const IS_MAX: bool> GroupState for FloatExtremum<IS_MAX> {
    fn update(call: &Call, groups: Groups<Self>) -> Result<()> {
        groups.update_rows(call, |state, value| state.merge(Self(Some(value))))
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        self.0 = self
            .0
            .into_iter()
            .chain(other.0)
            .reduce(if IS_MAX { f64::max } else { f64::min });
        Ok(())
    }
}

fn create_top<const IS_MAX: bool>(definition: Definition) -> AggregateUDF {
    let resolve = |types: &mut [DataType]| {
        ensure_orderable(types[1].clone())?;
        Ok(if types.len() > 2 {
            create_list_type(types[0].clone())
        } else {
            types[0].clone()
        })
    };
    definition.with_state(&[Any, Any, Integer], resolve, TopValues::<IS_MAX>::finish)
}

/// Encoded keys and values. The best key has the smallest bytes, so the heap's top is the worst.
#[derive(Debug, Default, Serialize, Deserialize)]
struct TopValues<const IS_MAX: bool> {
    entries: BinaryHeap<(Vec<u8>, Vec<u8>)>,
    limit: usize,
    byte_count: usize,
}

impl<const IS_MAX: bool> TopValues<IS_MAX> {
    fn insert(&mut self, key: &[u8], value: &[u8]) {
        if self.entries.len() >= self.limit {
            if self.entries.peek().is_none_or(|(worst, _)| **worst <= *key) {
                return;
            }
            self.byte_count -= self
                .entries
                .pop()
                .map_or(0, |(key, value)| key.len() + value.len());
        }
        self.byte_count += key.len() + value.len();
        self.entries.push((key.into(), value.into()));
    }

    fn finish(call: &Call, states: &mut [Self]) -> Result<ArrayRef> {
        if call.arguments.len() == 2 {
            return decode_optional_values(
                call,
                states.iter().map(|state| Some(&state.entries.peek()?.1)),
            );
        }
        let values = states
            .iter()
            .flat_map(|state| state.entries.iter().sorted().map(|(_, value)| value));
        let lengths = states
            .iter()
            .map(|state| Ok(Some(state.entries.len()).filter(|length| *length > 0)));
        Layout::from_lengths(lengths)?.assemble(
            &call.return_type,
            &[decode_values(call.get_type(0), values)?],
        )
    }
}

impl<const IS_MAX: bool> GroupState for TopValues<IS_MAX> {
    fn update(call: &Call, groups: Groups<Self>) -> Result<()> {
        let values = encode_values(&call.arguments[0])?;
        let keys = encode_keys(
            &call.arguments[1],
            if IS_MAX { DESCENDING } else { ASCENDING },
        )?;
        groups.update_rows(
            call,
            |state, (_, Index(row), count): (Nullable<Index>, _, Option<i64>)| {
                if state.limit == 0 {
                    to_count("count", count.unwrap_or(1), MAX_VALUE_COUNT)?;
                    state.limit = to_positive("count", count.unwrap_or(1))?;
                }
                state.insert(keys.row(row).data(), values.row(row).data());
                Ok(())
            },
        )
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        self.limit = self.limit.max(other.limit);
        other
            .entries
            .iter()
            .for_each(|(key, value)| self.insert(key, value));
        Ok(())
    }

    fn get_heap_size(&self) -> usize {
        self.byte_count + self.entries.capacity() * size_of::<(Vec<u8>, Vec<u8>)>()
    }
}
