//! Approximate counts of distinct values, with HyperLogLog.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryArray, StructArray};
use arrow::datatypes::{DataType, Field, Fields};
use datafusion_common::{Result, exec_datafusion_err, exec_err, plan_err};
use datafusion_expr::AggregateUDF;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

use super::finish_each;
use crate::aggregate::{GroupState, Groups};
use crate::call::{Call, Index};
use crate::common::ordering::{ASCENDING, encode_keys};
use crate::definition::define;
use crate::kernel::Parameter::{Any, Integer, Numeric, OneOf, Varchar};

const DEFAULT_STANDARD_ERROR: f64 = 0.01625;
const STANDARD_ERRORS: std::ops::RangeInclusive<f64> = 0.0040625..=0.26;

pub(super) fn create_functions() -> Vec<AggregateUDF> {
    let get_sketch_type = |_: &mut [DataType]| Ok(DataType::Struct(create_sketch_fields()));
    vec![
        define("approx_distinct(value [, standard_error])", "Estimates the number of distinct values, by default with a standard error of 1.6%.")
            .with_state(&[Any, Numeric], |_| Ok(DataType::Int64), |call, states: &mut [Sketch]| finish_each(call, states, |state| Some(state.estimate_count()))),
        define("approx_set(value)", "Returns a HyperLogLog sketch for merge and cardinality. It cannot be cast to Trino's serialized form.")
            .with_state(&[OneOf(&[Integer, Numeric, Varchar])], get_sketch_type, encode_sketches),
        define("merge(sketch)", "Returns the union of the results of approx_set.").with_state(
            &[Any],
            |types| match is_sketch_type(&types[0]) {
                true => Ok(types[0].clone()),
                false => plan_err!("merge takes a result of approx_set, but the argument has type {}", types[0]),
            },
            encode_sketches,
        ),
    ]
}

fn create_sketch_fields() -> Fields {
    [Arc::new(Field::new("$hyperloglog", DataType::Binary, true))].into()
}

pub(crate) fn is_sketch_type(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Struct(fields) if *fields == create_sketch_fields())
}

fn encode_sketches(_: &Call, states: &mut [Sketch]) -> Result<ArrayRef> {
    let encoded: BinaryArray = states
        .iter()
        .map(|state| {
            postcard::to_vec(state)
                .ok()
                .filter(|_| state.index_bits > 0)
        })
        .collect();
    let nulls = arrow::array::Array::nulls(&encoded).cloned();
    Ok(Arc::new(StructArray::try_new(
        create_sketch_fields(),
        vec![Arc::new(encoded)],
        nulls,
    )?))
}

fn decode_sketch(call: &Call, Index(row): Index) -> Result<Sketch> {
    let bytes = call.arguments[0]
        .as_struct()
        .column(0)
        .as_binary::<i32>()
        .value(row);
    let sketch = postcard::from_bytes(bytes).ok().filter(Sketch::is_valid);
    sketch.ok_or_else(|| exec_datafusion_err!("the argument is not a result of approx_set"))
}

/// Implements `cardinality` for sketches.
pub(crate) fn count_sketches(call: &Call) -> Result<ArrayRef> {
    call.map_rows(|row| Ok(decode_sketch(call, row)?.estimate_count()))
}

/// Exact while its hashes take less memory than its registers would.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Sketch {
    /// The base-2 logarithm of the number of registers, or 0 before the first value.
    index_bits: u32,
    hashes: BTreeSet<u64>,
    /// For each prefix of the hashes, the largest position of the first set bit after it.
    registers: Vec<u8>,
}

impl Sketch {
    fn is_valid(&self) -> bool {
        (4..=17).contains(&self.index_bits)
            && [0, 1 << self.index_bits].contains(&self.registers.len())
    }

    #[inline]
    fn insert(&mut self, hash: u64) {
        if let Some(register) = self
            .registers
            .get_mut((hash >> (64 - self.index_bits)) as usize)
        {
            let rank = (hash << self.index_bits)
                .leading_zeros()
                .min(64 - self.index_bits)
                + 1;
            *register = (*register).max(rank as u8);
        } else if self.hashes.insert(hash) && self.hashes.len() > (1 << self.index_bits) / 4 {
            self.allocate_registers();
        }
    }

    fn allocate_registers(&mut self) {
        self.registers.resize(1 << self.index_bits, 0);
        std::mem::take(&mut self.hashes)
            .into_iter()
            .for_each(|hash| self.insert(hash));
    }

    /// Ertl's estimator, which needs no bias correction for small counts.
    fn estimate_count(&self) -> i64 {
        if self.registers.is_empty() {
            return self.hashes.len() as i64;
        }
        let register_count = self.registers.len() as f64;
        let weights = self
            .registers
            .iter()
            .filter(|rank| **rank > 0)
            .map(|rank| 0.5_f64.powi((*rank).into()));
        let empty_share =
            self.registers.iter().filter(|rank| **rank == 0).count() as f64 / register_count;
        let powers =
            std::iter::successors(Some(empty_share * empty_share), |power| Some(power * power));
        let sigma = empty_share
            + powers
                .zip(0..64)
                .map(|(power, index)| power * 2_f64.powi(index))
                .sum::<f64>();
        let divisor =
            2.0 * std::f64::consts::LN_2 * (register_count * sigma + weights.sum::<f64>());
        (register_count * register_count / divisor).round() as i64
    }
}

impl GroupState for Sketch {
    fn update(call: &Call, groups: Groups<Self>) -> Result<()> {
        if is_sketch_type(call.get_type(0)) {
            return groups.update_rows(call, |state, row| state.merge(decode_sketch(call, row)?));
        }
        let keys = encode_keys(&call.arguments[0], ASCENDING)?;
        groups.update_rows(call, |state, (Index(row), error): (_, Option<f64>)| {
            if state.index_bits == 0 {
                let error = error.unwrap_or(DEFAULT_STANDARD_ERROR);
                if !STANDARD_ERRORS.contains(&error) {
                    return exec_err!(
                        "the standard error must be in {STANDARD_ERRORS:?}, but is {error}"
                    );
                }
                state.index_bits = (((1.04 / error).powi(2).round()) as u32)
                    .next_power_of_two()
                    .ilog2();
            }
            state.insert(XxHash64::oneshot(0, keys.row(row).data()));
            Ok(())
        })
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        if self.index_bits == 0 {
            *self = other;
            return Ok(());
        }
        if ![0, self.index_bits].contains(&other.index_bits) {
            return exec_err!("the standard error must be the same for all rows");
        }
        if !other.registers.is_empty() {
            self.allocate_registers();
        }
        other.hashes.into_iter().for_each(|hash| self.insert(hash));
        self.registers
            .iter_mut()
            .zip(other.registers)
            .for_each(|(register, rank)| *register = rank.max(*register));
        Ok(())
    }

    fn get_heap_size(&self) -> usize {
        self.registers.len() + self.hashes.len() * 2 * size_of::<u64>()
    }
}
