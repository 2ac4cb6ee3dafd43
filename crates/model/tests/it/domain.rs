use std::ops::{Bound, RangeBounds};

use datafusion_hive_model::{Domain, Interval, Value};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Bounds are even, so that the odd numbers test the gaps between them.
fn generate_intervals() -> impl Strategy<Value = Vec<Interval>> {
    let bound = || {
        (0..5, 0..8_i64).prop_map(|(kind, half)| match kind {
            0 => Bound::Unbounded,
            1 | 2 => Bound::Included(Value::Integer(half * 2)),
            _ => Bound::Excluded(Value::Integer(half * 2)),
        })
    };
    prop::collection::vec((bound(), bound()), 0..4)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn set_operations_agree_with_membership(
        a in generate_intervals(), b in generate_intervals(), a_null: bool, b_null: bool
    ) {
        let (left, right) = (Domain::new(a.clone(), a_null), Domain::new(b.clone(), b_null));
        for value in (-1..16).map(|n| Some(Value::Integer(n))).chain([None]) {
            let value = value.as_ref();
            let in_a = value.map_or(a_null, |v| a.iter().any(|range| range.contains(v)));
            let in_b = value.map_or(b_null, |v| b.iter().any(|range| range.contains(v)));
            prop_assert_eq!(left.contains(value), in_a);
            prop_assert_eq!(left.complement().contains(value), !in_a);
            prop_assert_eq!(left.union(&right).contains(value), in_a || in_b);
            prop_assert_eq!(left.intersect(&right).contains(value), in_a && in_b);
        }
    }

    #[test]
    fn overlap_means_a_shared_value(a in generate_intervals(), min in -1..16_i64, length in 0..6_i64) {
        let domain = Domain::new(a, false);
        let shared = (min..=min + length).any(|n| domain.contains(Some(&Value::Integer(n))));
        let (min, max) = (Value::Integer(min), Value::Integer(min + length));
        prop_assert_eq!(domain.overlaps(&min, &max), shared);
    }
}

#[test]
fn points_are_sorted_and_distinct() {
    let [one, two] = [1, 2].map(Value::Integer);
    let domain = Domain::from_values([two.clone(), one.clone(), two.clone()]);
    assert_eq!(domain.get_discrete_values(), Some(vec![&one, &two]));
    assert_eq!(domain.complement().get_discrete_values(), None);
}
