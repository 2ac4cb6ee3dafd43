//! Percentiles and histograms.
//!
//! Both are computed from the count of each distinct value. The approximate ones merge the nearest
//! values into at most a given number of bins, as Hive's `NumericHistogram` does.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{Field, Fields, Float64Type};
use datafusion_common::{Result, exec_err};
use datafusion_expr::AggregateUDF;
use serde::{Deserialize, Serialize};

use crate::aggregate::{GroupState, Groups};
use crate::call::{Call, Index};
use crate::collection::{Layout, create_list_type, create_struct};
use crate::definition::define;
use crate::hive::cast::UNCONVERTED;
use crate::kernel::Parameter::Any;

const DEFAULT_BIN_COUNT: i64 = 10_000;

pub(super) fn create_functions() -> Vec<AggregateUDF> {
    let resolve = |types: &mut [DataType]| {
        Ok(if types[1].is_nested() {
            create_list_type(Float64)
        } else {
            Float64
        })
    };
    vec![
        define(
            "percentile(number, fractions)",
            "Returns the exact percentile for a fraction from 0 to 1, or for each in an array.",
        )
        .with_state(&[Any], resolve, |call, states: &mut [Histogram<EXACT>]| {
            finish_percentiles(call, states, interpolate_ranks)
        }),
        define(
            "percentile_approx(number, fractions [, bin_count])",
            "Like percentile, from a histogram of 10,000 bins by default.",
        )
        .with_state(
            &[Any],
            resolve,
            |call, states: &mut [Histogram<APPROXIMATE>]| {
                finish_percentiles(call, states, interpolate_bins)
            },
        ),
        define(
            "histogram_numeric(number, bin_count)",
            "Returns an array of the center x and the height y of each bin.",
        )
        .with_state(
            &[Any],
            |_| Ok(create_list_type(Struct(create_bin_fields()))),
            finish_histograms,
        ),
    ]
}

fn create_bin_fields() -> Fields {
    ["x", "y"]
        .map(|name| Arc::new(Field::new(name, Float64, true)))
        .into()
}

/// A value and its count.
type Bin = (f64, f64);

const EXACT: u8 = 0;
const APPROXIMATE: u8 = 1;
const BINS: u8 = 2;

/// `KIND` says which function the arguments belong to.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Histogram<const KIND: u8> {
    bins: Vec<Bin>,
    /// The number of bins after they were last compacted.
    compacted_count: usize,
    max_bin_count: usize,
    fractions: Vec<f64>,
}

impl<const KIND: u8> Histogram<KIND> {
    fn append(&mut self, bin: Bin) {
        const MIN_BATCH_LENGTH: usize = 1024;
        self.bins.push(bin);
        if self.bins.len() > 2 * self.compacted_count + MIN_BATCH_LENGTH {
            self.compact();
        }
    }

    fn compact(&mut self) {
        self.bins.sort_by(|left, right| left.0.total_cmp(&right.0));
        self.bins
            .dedup_by(|next, first| (next.0 == first.0).then(|| first.1 += next.1).is_some());
        if self.bins.len() > self.max_bin_count {
            merge_nearest_bins(&mut self.bins, self.max_bin_count);
        }
        self.compacted_count = self.bins.len();
    }
}

/// Replaces the two nearest of the sorted `bins` with their weighted mean until `max_count` remain.
fn merge_nearest_bins(bins: &mut Vec<Bin>, max_count: usize) {
    // The bits of a gap, which is not negative, sort as its value does.
    let measure_gap = |bins: &[Bin], left: usize, right: usize| {
        Reverse(((bins[right].0 - bins[left].0).to_bits(), left, right))
    };
    let mut gaps: BinaryHeap<_> = (1..bins.len())
        .map(|right| measure_gap(bins, right - 1, right))
        .collect();
    let mut previous: Vec<_> = (0..bins.len()).map(|index| index.checked_sub(1)).collect();
    let mut next: Vec<_> = (1..=bins.len())
        .map(|index| (index < bins.len()).then_some(index))
        .collect();
    let mut count = bins.len();
    while count > max_count
        && let Some(gap @ Reverse((_, left, right))) = gaps.pop()
    {
        if next[left] != Some(right) || gap != measure_gap(bins, left, right) {
            continue;
        }
        let height = bins[left].1 + bins[right].1;
        bins[left] = (
            bins[left].0 * (bins[left].1 / height) + bins[right].0 / height * bins[right].1,
            height,
        );
        (bins[right].1, next[left], count) = (0.0, next[right].take(), count - 1);
        if let Some(after) = next[left] {
            previous[after] = Some(left);
            gaps.push(measure_gap(bins, left, after));
        }
        gaps.extend(previous[left].map(|before| measure_gap(bins, before, left)));
    }
    bins.retain(|(_, height)| *height > 0.0);
}

impl<const KIND: u8> GroupState for Histogram<KIND> {
    fn update(call: &Call, groups: Groups<Self>) -> Result<()> {
        let is_array = call.get_type(1).is_nested();
        let fraction_type = if is_array {
            create_list_type(Float64)
        } else {
            Float64
        };
        let call = call.convert_arguments(&[Float64, fraction_type, UNCONVERTED])?;
        let parameters = if is_array {
            call.get_elements(1)?
        } else {
            Arc::clone(&call.arguments[1])
        };
        let layout = is_array
            .then(|| Layout::from_collection(&call.arguments[1]))
            .transpose()?;
        groups.update_rows(
            &call,
            |state, (number, Index(index), bin_count): (f64, _, Option<i64>)| {
                if state.max_bin_count == 0 {
                    let range: Range<usize> = layout
                        .as_ref()
                        .map_or(index..index + 1, |layout| layout.get_range(index));
                    let parameters = &parameters.as_primitive::<Float64Type>().values()[range];
                    let bin_count = match KIND {
                        EXACT => i64::MAX,
                        APPROXIMATE => bin_count.unwrap_or(DEFAULT_BIN_COUNT),
                        _ => parameters.first().map_or(0, |count| *count as i64),
                    };
                    let is_valid = |fraction: &f64| KIND == BINS || (0.0..=1.0).contains(fraction);
                    if let Some(fraction) = parameters.iter().find(|fraction| !is_valid(fraction)) {
                        return exec_err!(
                            "the fraction must be between 0 and 1, but is {fraction}"
                        );
                    }
                    if bin_count < 2 {
                        return exec_err!(
                            "the number of bins must be at least 2, but is {bin_count}"
                        );
                    }
                    (state.max_bin_count, state.fractions) =
                        (bin_count as usize, parameters.to_vec());
                }
                state.append((number, 1.0));
                Ok(())
            },
        )
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        if self.max_bin_count == 0 {
            (self.max_bin_count, self.fractions) = (other.max_bin_count, other.fractions);
        }
        other.bins.into_iter().for_each(|bin| self.append(bin));
        Ok(())
    }

    fn get_heap_size(&self) -> usize {
        self.bins.capacity() * size_of::<Bin>()
    }
}

/// Returns the index of the first bin at which the running count reaches `is_reached`, and the count before it.
fn find_bin(bins: &[Bin], is_reached: impl Fn(f64) -> bool) -> (usize, f64) {
    let mut count = 0.0;
    for (index, (_, height)) in bins.iter().enumerate() {
        if is_reached(count + height) || index + 1 == bins.len() {
            return (index, count);
        }
        count += height;
    }
    (0, count)
}

fn interpolate_ranks(bins: &[Bin], total: f64, fraction: f64) -> f64 {
    let position = (total - 1.0) * fraction;
    let (low, high) = (position.floor(), position.ceil());
    let [lower, higher] = [low, high].map(|rank| bins[find_bin(bins, |count| count > rank).0].0);
    if lower == higher {
        lower
    } else {
        (high - position) * lower + (position - low) * higher
    }
}

fn interpolate_bins(bins: &[Bin], total: f64, fraction: f64) -> f64 {
    match find_bin(bins, |count| count / total >= fraction) {
        (0, _) => bins[0].0,
        (index, count) => {
            bins[index - 1].0
                + (fraction * total - count) * (bins[index].0 - bins[index - 1].0) / bins[index].1
        }
    }
}

fn finish_percentiles<const KIND: u8>(
    call: &Call,
    states: &mut [Histogram<KIND>],
    interpolate: fn(&[Bin], f64, f64) -> f64,
) -> Result<ArrayRef> {
    let results = states.iter_mut().map(|state| {
        state.compact();
        let total = state.bins.iter().map(|(_, height)| height).sum();
        (total > 0.0).then(|| {
            state
                .fractions
                .iter()
                .map(|fraction| interpolate(&state.bins, total, *fraction))
                .collect::<Vec<_>>()
        })
    });
    let results: Vec<_> = results.collect();
    if call.return_type == Float64 {
        return Ok(Arc::new(Float64Array::from_iter(
            results.into_iter().map(|result| result?.pop()),
        )));
    }
    let layout = Layout::from_lengths(
        results
            .iter()
            .map(|result| Ok(result.as_ref().map(Vec::len))),
    )?;
    layout.assemble(
        &call.return_type,
        &[Arc::new(Float64Array::from_iter_values(
            results.into_iter().flatten().flatten(),
        ))],
    )
}

fn finish_histograms(call: &Call, states: &mut [Histogram<BINS>]) -> Result<ArrayRef> {
    states.iter_mut().for_each(Histogram::compact);
    let (centers, heights): (Vec<_>, Vec<_>) =
        states.iter().flat_map(|state| &state.bins).copied().unzip();
    let bins = create_struct(
        &create_bin_fields(),
        &[centers, heights].map(|column| Arc::new(Float64Array::from(column)) as ArrayRef),
    )?;
    let lengths = states
        .iter()
        .map(|state| Ok(Some(state.bins.len()).filter(|count| *count > 0)));
    Layout::from_lengths(lengths)?.assemble(&call.return_type, &[Arc::new(bins)])
}
