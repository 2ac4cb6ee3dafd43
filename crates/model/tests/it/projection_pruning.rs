//! Pruning, and finding directories by listing, must agree with filtering every partition.

use std::ops::Bound;

use datafusion_hive_model::{Domain, TupleDomain, Value};
use proptest::prelude::*;
use proptest::sample::{Index, select as one_of};
use proptest::test_runner::RngSeed;

use crate::projection::{create_projected_table, get_relative_path, select_partitions};

fn generate_key() -> impl Strategy<Value = String> {
    let integers = (
        one_of(&["int", "string", "varchar(2)", "char(4)"][..]),
        -120..120,
        1..30,
        1..4,
    );
    let integers = integers.prop_map(|(type_name, low, step, digits)| {
        let high = low + step * 9 + 1;
        format!("{type_name}; type=integer; range={low},{high}; interval={step}; digits={digits}")
    });
    let formats = &[
        "yyyy/MM/dd",
        "d/M/yyyy",
        "yyyy-MM",
        "yy-MMM-dd",
        "yyyyMMddHH",
        "yyyy-DDD",
        "yyyy/M",
    ];
    let dates = (
        one_of(&["string", "date", "timestamp"][..]),
        one_of(&formats[..]),
        1..900,
    );
    let dates = dates.prop_map(|(type_name, format, hours)| {
        let range = format!("NOW-{}HOURS,NOW", hours * 9);
        format!("{type_name}; type=date; format={format}; range={range}; interval={hours}; interval.unit=HOURS")
    });
    let listed = "string; type=enum; values=b,x/y,a:1,__HIVE_DEFAULT_PARTITION__".to_owned();
    prop_oneof![3 => integers, 3 => dates, 1 => Just(listed)]
}

type DomainSpec = (Vec<[(u8, Index); 2]>, bool);

fn generate_domain_spec() -> impl Strategy<Value = DomainSpec> {
    let bound = || (0..5_u8, any::<Index>());
    (
        prop::collection::vec([bound(), bound()], 0..4),
        any::<bool>(),
    )
}

/// A domain whose bounds are values of the key, or lie just beside them.
fn build_domain((intervals, nullable): &DomainSpec, values: &[Value]) -> Domain {
    let bound = |(kind, index): &(u8, Index)| match (kind, index.get(values).clone()) {
        (0, _) => Bound::Unbounded,
        (1, value) => Bound::Excluded(value),
        (2, Value::String(text)) => Bound::Included(Value::String(text + "0")),
        (2, Value::Integer(number)) => Bound::Included(Value::Integer(number + 1)),
        (_, value) => Bound::Included(value),
    };
    let interval =
        |[low, high]: &[(u8, Index); 2]| (bound(low), bound(if low.0 == 4 { low } else { high }));
    Domain::new(intervals.iter().map(interval), *nullable)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 300, ..Default::default() })]

    #[test]
    fn pruning_equals_filtering(
        keys in [generate_key(), generate_key()],
        picks in [generate_domain_spec(), generate_domain_spec()],
        template in one_of(&[None, Some("${a}/${b}"), Some("x${b}_${a}/y/${b}/z")][..]),
    ) {
        let table = create_projected_table(&[&format!("a {}", keys[0]), &format!("b {}", keys[1])], template);
        let all: Vec<_> = select_partitions(&table, &TupleDomain::new()).list_partitions().unwrap().collect();
        let domains = [0, 1].map(|key| {
            let values: Vec<_> = all.iter().filter_map(|found| found.values[key].clone()).collect();
            build_domain(&picks[key], &values)
        });
        let constraint = ["a".into(), "b".into()].into_iter().zip(domains.clone()).collect();
        let selection = select_partitions(&table, &constraint);

        let mut expected = Vec::new();
        for partition in &all {
            let path = get_relative_path(&partition.location);
            let is_selected = [0, 1].iter().all(|&key| domains[key].contains(partition.values[key].as_ref()));
            prop_assert_eq!(selection.find_partitions(path), Vec::from_iter(is_selected.then(|| partition.clone())));
            if is_selected {
                let mut parents = path.match_indices('/').map(|(end, _)| &path[..end]).chain([""]);
                prop_assert!(parents.all(|parent| selection.may_contain_partitions(parent)), "{}", path);
                expected.push(partition.clone());
            }
        }
        prop_assert!(selection.count_partitions().unwrap() >= expected.len() as u128);
        prop_assert_eq!(selection.list_partitions().unwrap().collect::<Vec<_>>(), expected);
    }
}
