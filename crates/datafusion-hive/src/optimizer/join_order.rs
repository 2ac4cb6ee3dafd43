//! Finds the order of joins with the fewest intermediate rows.

use super::estimate::{ColumnEstimate, estimate_key_domain};
use super::join_graph::{JoinGraph, RelationSet};
use super::selectivity::DEFAULT_SELECTIVITY;

/// Every order of this many inputs is tried, in 3^n steps. Further inputs are first joined greedily.
const MAX_EXHAUSTIVE_INPUTS: usize = 10;
/// The cost of a row of a hash table, relative to that of a probe or of an output row.
const BUILD_COST: f64 = 3.0;
/// The cost of a probe with several keys, which a bitmap cannot serve.
const COMPOSITE_PROBE_COST: f64 = 3.0;

/// A relation, or the join of two trees.
#[derive(Clone)]
pub(super) struct JoinTree {
    pub(super) relations: RelationSet,
    pub(super) inputs: Option<Box<(Self, Self)>>,
}

impl JoinTree {
    fn new_join(left: Self, right: Self) -> Self {
        Self {
            relations: left.relations | right.relations,
            inputs: Some(Box::new((left, right))),
        }
    }
}

/// The rows of the join of the relations `set`, which do not depend on its order.
pub(super) fn estimate_row_count(graph: &JoinGraph, set: RelationSet) -> f64 {
    let contains = |index: usize| set & 1 << index != 0;
    let get_row_count = |index: usize| graph.relations[index].estimate.row_count;
    // Each key is matched with the first of its class. The keys that two relations share are taken
    // to be correlated, with no more combinations than the smaller table has rows.
    let mut pairs = Vec::<((usize, usize), f64)>::new();
    for class in &graph.key_classes {
        let mut keys = class.iter().filter(|key| contains(key.relation));
        let Some(first) = keys.next() else {
            continue;
        };
        // A key without statistics is taken for a foreign key of the smallest table in its class.
        let table_sizes = class.iter().map(|key| key.estimate.table_row_count);
        let smallest_size = table_sizes.reduce(f64::min);
        for key in keys.filter(|key| key.relation != first.relation) {
            let domain_size = estimate_key_domain([first, key].map(|key| {
                let estimate = ColumnEstimate {
                    distinct_count: key.estimate.distinct_count.or(smallest_size),
                    ..key.estimate
                };
                (estimate, get_row_count(key.relation))
            }));
            match pairs
                .iter_mut()
                .find(|(pair, _)| *pair == (first.relation, key.relation))
            {
                Some((_, combined)) => {
                    *combined = (*combined * domain_size)
                        .min(key.estimate.table_row_count)
                        .max(*combined)
                }
                None => pairs.push(((first.relation, key.relation), domain_size)),
            }
        }
    }
    // The sums of logarithms cannot overflow.
    let rows = (0..graph.relations.len())
        .filter(|index| contains(*index))
        .map(|index| get_row_count(index).ln());
    let filters = graph
        .filters
        .iter()
        .filter(|(_, relations)| relations & !set == 0);
    let factors = rows
        .chain(pairs.iter().map(|(_, size)| -size.ln()))
        .chain(filters.map(|_| DEFAULT_SELECTIVITY.ln()));
    factors.sum::<f64>().exp().clamp(1.0, 1e100)
}

/// The relations that have a key in each class.
fn list_class_members(graph: &JoinGraph) -> Vec<RelationSet> {
    let classes = graph.key_classes.iter();
    Vec::from_iter(classes.map(|class| {
        class
            .iter()
            .fold(0, |members, key| members | 1 << key.relation)
    }))
}

/// The number of keys that a join of the two `sets` compares.
fn count_keys(class_members: &[RelationSet], sets: [RelationSet; 2]) -> usize {
    let is_shared = |members: &&RelationSet| sets.iter().all(|set| *members & set != 0);
    class_members.iter().filter(is_shared).count()
}

/// The cost of joining inputs with these row counts. Without a key, every pair of rows is compared.
fn estimate_join_cost([left, right]: [f64; 2], output: f64, key_count: usize) -> f64 {
    let comparisons = match key_count {
        0 => BUILD_COST * left * right,
        1 => left.max(right),
        _ => COMPOSITE_PROBE_COST * left.max(right),
    };
    BUILD_COST * left.min(right) + comparisons + output
}

pub(super) fn find_best_tree(graph: &JoinGraph) -> JoinTree {
    let mut inputs = Vec::from_iter((0..graph.relations.len()).map(|index| JoinTree {
        relations: 1 << index,
        inputs: None,
    }));
    let class_members = list_class_members(graph);
    while inputs.len() > MAX_EXHAUSTIVE_INPUTS {
        let pairs = (0..inputs.len()).flat_map(|right| (0..right).map(move |left| (left, right)));
        let ranked = pairs.map(|(left, right)| {
            let sets = [inputs[left].relations, inputs[right].relations];
            let lacks_key = count_keys(&class_members, sets) == 0;
            // The bits of positive numbers are ordered as the numbers are.
            (
                lacks_key,
                estimate_row_count(graph, sets[0] | sets[1]).to_bits(),
                left,
                right,
            )
        });
        let (.., left, right) = ranked.min().unwrap_or_default();
        let right = inputs.remove(right);
        inputs[left] = JoinTree::new_join(inputs[left].clone(), right);
    }
    build_tree(
        &inputs,
        &find_best_splits(graph, &inputs),
        (1 << inputs.len()) - 1,
    )
}

/// For each subset of `inputs`, as bits, the part that its cheapest last join has on one side.
fn find_best_splits(graph: &JoinGraph, inputs: &[JoinTree]) -> Vec<usize> {
    let subset_count = 1_usize << inputs.len();
    let to_relations = |subset: usize| {
        let members = inputs
            .iter()
            .enumerate()
            .filter(|(index, _)| subset & 1 << index != 0);
        members.fold(0, |set, (_, input)| set | input.relations)
    };
    let sets = Vec::from_iter((0..subset_count).map(to_relations));
    let class_members = list_class_members(graph);
    let row_counts = Vec::from_iter(sets.iter().map(|set| estimate_row_count(graph, *set)));
    let (mut costs, mut splits) = (vec![0.0; subset_count], vec![0; subset_count]);
    for subset in 1..subset_count {
        let mut left = (subset - 1) & subset;
        while left > subset ^ left {
            let right = subset ^ left;
            let key_count = count_keys(&class_members, [sets[left], sets[right]]);
            let cost = costs[left]
                + costs[right]
                + estimate_join_cost(
                    [row_counts[left], row_counts[right]],
                    row_counts[subset],
                    key_count,
                );
            if splits[subset] == 0 || cost < costs[subset] {
                (costs[subset], splits[subset]) = (cost, left);
            }
            left = (left - 1) & subset;
        }
    }
    splits
}

fn build_tree(inputs: &[JoinTree], splits: &[usize], subset: usize) -> JoinTree {
    match splits[subset] {
        0 => inputs[subset.trailing_zeros() as usize].clone(),
        part => JoinTree::new_join(
            build_tree(inputs, splits, part),
            build_tree(inputs, splits, subset ^ part),
        ),
    }
}
