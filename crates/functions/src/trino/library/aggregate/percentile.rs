//! Approximate percentiles and histograms of numbers, with a t-digest.

use arrow::array::{ArrayRef, AsArray, Float64Array};
use arrow::datatypes::DataType::{self, Float64, Int64};
use arrow::datatypes::Float64Type;
use datafusion_common::{Result, exec_err, plan_err};
use datafusion_expr::AggregateUDF;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::finish_each;
use super::statistics::resolve_float;
use crate::aggregate::{GroupState, Groups};
use crate::call::{Call, RowNumber, Variadic};
use crate::collection::{Layout, create_list_type, create_map_type, get_element_type};
use crate::definition::define;
use crate::kernel::Parameter::{AnyNumber, Integer, List, Numeric, OneOf};

/// Bounds the weight of a centroid. The digest keeps about this many of them.
const COMPRESSION: f64 = 200.0;
/// Up to this many values are kept exactly.
const MAX_BUFFERED_COUNT: usize = 2048;

pub(super) fn create_functions() -> Vec<AggregateUDF> {
    vec![
        define("approx_percentile(number [, weight], fraction)", "Estimates the percentile at a fraction from 0 to 1, or at each of an array of fractions.")
            .with_state(&[AnyNumber, OneOf(&[Numeric, List])], resolve_percentile, Percentiles::finish),
        define("numeric_histogram(bucket_count, number [, weight])", "Returns a map from the approximate centers of at most bucket_count buckets to their weights.")
            .with_state(
                &[Integer, AnyNumber, Numeric],
                |types| resolve_float(&mut types[1..2]).map(|float| create_map_type(float.clone(), float)),
                Histogram::finish,
            ),
    ]
}

fn resolve_percentile(types: &mut [DataType]) -> Result<DataType> {
    types[0] = if types[0].is_integer() {
        Int64
    } else {
        resolve_float(&mut types[..1])?
    };
    match types {
        [number, Float64] | [number, Float64, Float64] => Ok(number.clone()),
        [number, fractions] | [number, Float64, fractions]
            if Numeric.coerce(&get_element_type(fractions)?).is_some() =>
        {
            *fractions = create_list_type(Float64);
            Ok(create_list_type(number.clone()))
        }
        _ => plan_err!(
            "approx_percentile cannot be called with arguments of types ({})",
            types.iter().join(", ")
        ),
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Centroid {
    mean: f64,
    weight: f64,
}

impl Centroid {
    fn new(mean: f64, weight: f64) -> Result<Self> {
        if !mean.is_finite() || !weight.is_finite() || weight <= 0.0 {
            return exec_err!("the number {mean} must be finite, and its weight {weight} positive");
        }
        Ok(Self { mean, weight })
    }

    fn absorb(&mut self, other: Self) {
        self.weight += other.weight;
        self.mean += (other.mean - self.mean) * other.weight / self.weight;
    }
}

fn sort_centroids(centroids: &mut [Centroid]) {
    centroids.sort_unstable_by(|left, right| left.mean.total_cmp(&right.mean));
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Percentiles {
    centroids: Vec<Centroid>,
    fractions: Vec<f64>,
}

impl Percentiles {
    fn insert(&mut self, centroid: Centroid) {
        if self.centroids.len() >= MAX_BUFFERED_COUNT {
            self.compress();
        }
        self.centroids.push(centroid);
    }

    /// Merges neighbours, and fewer of them toward the ends. The minimum and the maximum stay as they are.
    fn compress(&mut self) {
        sort_centroids(&mut self.centroids);
        let total: f64 = self.centroids.iter().map(|centroid| centroid.weight).sum();
        let (mut weight_before, mut index, last_index) = (0.0, 0, self.centroids.len() - 1);
        self.centroids.dedup_by(|next, current| {
            index += 1;
            let weight = current.weight + next.weight;
            let fraction = (weight_before + weight / 2.0) / total;
            let limit =
                std::f64::consts::PI * total * (fraction * (1.0 - fraction)).sqrt() / COMPRESSION;
            let is_merged = index > 1 && index < last_index && weight <= limit;
            match is_merged {
                true => current.absorb(*next),
                false => weight_before += current.weight,
            }
            is_merged
        });
    }

    /// Interpolates between the centers of sorted centroids. One of weight 1 is an exact value.
    fn estimate_percentile(&self, fraction: f64) -> Option<f64> {
        let (first, last) = (self.centroids.first()?, self.centroids.last()?);
        let total: f64 = self.centroids.iter().map(|centroid| centroid.weight).sum();
        let (rank, mut center) = (fraction * total, first.weight / 2.0);
        if rank < center.max(1.0) {
            return Some(first.mean);
        }
        let get_exact_width = |centroid: &Centroid| if centroid.weight == 1.0 { 0.5 } else { 0.0 };
        for [left, right] in self
            .centroids
            .array_windows()
            .take_while(|_| rank < total - 1.0)
        {
            let next_center = center + (left.weight + right.weight) / 2.0;
            let (start, end) = (
                center + get_exact_width(left),
                next_center - get_exact_width(right),
            );
            match rank {
                _ if rank < start => return Some(left.mean),
                _ if rank < end => {
                    return Some(
                        left.mean + (rank - start) / (end - start) * (right.mean - left.mean),
                    );
                }
                _ => center = next_center,
            }
        }
        Some(last.mean)
    }

    fn finish(call: &Call, states: &mut [Self]) -> Result<ArrayRef> {
        let round = |number: f64| {
            if *call.get_type(0) == Int64 {
                (number + 0.5).floor()
            } else {
                number
            }
        };
        states
            .iter_mut()
            .for_each(|state| sort_centroids(&mut state.centroids));
        if !call.return_type.is_nested() {
            return finish_each(call, states, |state| {
                state
                    .estimate_percentile(*state.fractions.first()?)
                    .map(round)
            });
        }
        let percentiles = states.iter().flat_map(|state| {
            state
                .fractions
                .iter()
                .map(|fraction| state.estimate_percentile(*fraction).map(round))
        });
        let lengths = states
            .iter()
            .map(|state| Ok((!state.centroids.is_empty()).then_some(state.fractions.len())));
        Layout::from_lengths(lengths)?.assemble(
            &call.return_type,
            &[std::sync::Arc::new(percentiles.collect::<Float64Array>())],
        )
    }
}

/// Reads the fraction or the array of fractions in the last argument.
fn read_fractions(call: &Call, row: usize) -> Result<Vec<f64>> {
    let last = call.arguments[call.arguments.len() - 1].slice(row, 1);
    let fractions = last
        .as_list_opt::<i32>()
        .map_or_else(|| last.clone(), |list| list.value(0));
    let check_fraction = |fraction: Option<f64>| match fraction {
        Some(fraction @ 0.0..=1.0) => Ok(fraction),
        _ => exec_err!("each fraction must be between 0 and 1"),
    };
    fractions
        .as_primitive::<Float64Type>()
        .iter()
        .map(check_fraction)
        .collect()
}

impl GroupState for Percentiles {
    fn update(call: &Call, groups: Groups<Self>) -> Result<()> {
        let weights = Variadic::<f64>::new(&call.arguments[1..call.arguments.len() - 1])?;
        let fractions = &call.arguments[call.arguments.len() - 1];
        groups.update_rows(call, |state, (number, RowNumber(row))| {
            if let Some(weight) = weights.read(row).next().unwrap_or(Some(1.0))
                && fractions.is_valid(row)
            {
                if weight < 1.0 {
                    return exec_err!("the weight must be at least 1, but is {weight}");
                }
                if state.centroids.is_empty() {
                    state.fractions = read_fractions(call, row)?;
                }
                state.insert(Centroid::new(number, weight)?);
            }
            Ok(())
        })
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        if self.centroids.is_empty() {
            self.fractions = other.fractions;
        }
        other
            .centroids
            .into_iter()
            .for_each(|centroid| self.insert(centroid));
        Ok(())
    }

    fn get_heap_size(&self) -> usize {
        self.centroids.capacity() * size_of::<Centroid>()
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Histogram {
    buckets: Vec<Centroid>,
    bucket_count: usize,
}

/// Merges the neighbours that add the least squared error, until `count` buckets are left.
fn merge_buckets(mut buckets: Vec<Centroid>, count: usize) -> Vec<Centroid> {
    sort_centroids(&mut buckets);
    buckets.dedup_by(|next, current| {
        (next.mean == current.mean)
            .then(|| current.absorb(*next))
            .is_some()
    });
    while buckets.len() > count {
        let compute_cost = |[left, right]: &[Centroid; 2]| {
            (right.mean - left.mean).powi(2) * left.weight * right.weight
                / (left.weight + right.weight)
        };
        let cheapest = buckets
            .array_windows()
            .map(compute_cost)
            .enumerate()
            .sorted_by(|left, right| left.1.total_cmp(&right.1));
        // Merging a share of the excess in each round keeps the number of rounds logarithmic.
        let merged: Vec<_> = cheapest
            .take((buckets.len() - count).div_ceil(8))
            .map(|(index, _)| index + 1)
            .sorted()
            .collect();
        let mut index = 0;
        buckets.dedup_by(|next, current| {
            index += 1;
            merged
                .binary_search(&index)
                .is_ok()
                .then(|| current.absorb(*next))
                .is_some()
        });
    }
    buckets
}

impl Histogram {
    fn insert(&mut self, bucket: Centroid) {
        if self.buckets.len() >= MAX_BUFFERED_COUNT.max(self.bucket_count.saturating_mul(4)) {
            self.buckets = merge_buckets(
                std::mem::take(&mut self.buckets),
                self.bucket_count.max(COMPRESSION as usize),
            );
        }
        self.buckets.push(bucket);
    }

    fn finish(call: &Call, states: &mut [Self]) -> Result<ArrayRef> {
        let histograms = states
            .iter()
            .map(|state| merge_buckets(state.buckets.clone(), state.bucket_count))
            .collect_vec();
        let collect = |get_number: fn(&Centroid) -> f64| -> ArrayRef {
            std::sync::Arc::new(Float64Array::from_iter_values(
                histograms.iter().flatten().map(get_number),
            ))
        };
        let lengths = histograms
            .iter()
            .map(|buckets| Ok(Some(buckets.len()).filter(|length| *length > 0)));
        Layout::from_lengths(lengths)?.assemble(
            &call.return_type,
            &[
                collect(|bucket| bucket.mean),
                collect(|bucket| bucket.weight),
            ],
        )
    }
}

impl GroupState for Histogram {
    fn update(call: &Call, groups: Groups<Self>) -> Result<()> {
        groups.update_rows(
            call,
            |state, (count, number, weight): (i64, f64, Option<f64>)| {
                state.bucket_count = match usize::try_from(count) {
                    Ok(count @ 2..) => count,
                    _ => return exec_err!("the bucket count must be at least 2, but is {count}"),
                };
                state.insert(Centroid::new(number, weight.unwrap_or(1.0))?);
                Ok(())
            },
        )
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        self.bucket_count = self.bucket_count.max(other.bucket_count);
        other
            .buckets
            .into_iter()
            .for_each(|bucket| self.insert(bucket));
        Ok(())
    }

    fn get_heap_size(&self) -> usize {
        self.buckets.capacity() * size_of::<Centroid>()
    }
}
