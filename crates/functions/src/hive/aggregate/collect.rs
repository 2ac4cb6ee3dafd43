//! `collect_list` and `collect_set`, which skip NULL and give an empty array for no rows.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use datafusion_common::Result;
use datafusion_expr::AggregateUDF;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::aggregate::{GroupState, Groups};
use crate::call::{Call, Index};
use crate::collection::{Layout, create_list_type};
use crate::common::ordering::{decode_values, encode_values};
use crate::definition::define;
use crate::kernel::Parameter::Any;

pub(super) fn create_functions() -> Vec<AggregateUDF> {
    let resolve = |types: &mut [DataType]| Ok(create_list_type(types[0].clone()));
    vec![
        define(
            "collect_list(value)",
            "Returns an array of the values that are not NULL.",
        )
        .with_state(&[Any], resolve, finish_arrays::<false>),
        define(
            "collect_set(value)",
            "Returns an array of the distinct values that are not NULL.",
        )
        .with_state(&[Any], resolve, finish_arrays::<true>),
    ]
}

/// Encoded values, in the order of their arrival.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Collection<const IS_SET: bool> {
    values: Vec<Vec<u8>>,
    byte_count: usize,
    /// The number of values after duplicates were last removed.
    distinct_count: usize,
}

impl<const IS_SET: bool> Collection<IS_SET> {
    fn append(&mut self, value: Vec<u8>) {
        const MIN_BATCH_LENGTH: usize = 32;
        self.byte_count += value.len();
        self.values.push(value);
        if self.values.len() > 2 * self.distinct_count + MIN_BATCH_LENGTH {
            self.remove_duplicates();
        }
    }

    fn remove_duplicates(&mut self) {
        if IS_SET {
            self.values = self.values.iter().unique().cloned().collect();
            self.byte_count = self.values.iter().map(Vec::len).sum();
        }
        self.distinct_count = self.values.len();
    }
}

impl<const IS_SET: bool> GroupState for Collection<IS_SET> {
    fn update(call: &Call, groups: Groups<Self>) -> Result<()> {
        let encoded = encode_values(&call.arguments[0])?;
        groups.update_rows(call, |state, Index(index)| {
            state.append(encoded.row(index).data().to_vec());
            Ok(())
        })
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        other
            .values
            .into_iter()
            .for_each(|value| self.append(value));
        Ok(())
    }

    fn get_heap_size(&self) -> usize {
        self.byte_count + self.values.capacity() * size_of::<Vec<u8>>()
    }
}

fn finish_arrays<const IS_SET: bool>(
    call: &Call,
    states: &mut [Collection<IS_SET>],
) -> Result<ArrayRef> {
    states.iter_mut().for_each(Collection::remove_duplicates);
    let elements = decode_values(
        call.get_type(0),
        states.iter().flat_map(|state| &state.values),
    )?;
    Layout::from_lengths(states.iter().map(|state| Ok(Some(state.values.len()))))?
        .assemble(&call.return_type, &[elements])
}
