//! The conformance cases for partitions and their filters.

use std::ops::Bound::{Excluded, Included, Unbounded};

use datafusion_hive_model::ErrorKind::{Invalid, NotFound};
use datafusion_hive_model::{Domain, Partition, StorageFormat, Table, TupleDomain, Value};

use super::{Fixture, check_error, create_partition, to_strings};

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// The values of the partitions that the metastore gives for `domains`, joined by `|` and sorted.
pub(crate) async fn list_partition_values(
    f: &Fixture,
    table: &Table,
    domains: &[(&str, Domain)],
) -> Vec<String> {
    let constraint = domains
        .iter()
        .map(|(key, domain)| (key.to_string(), domain.clone()));
    join_partition_values(
        f.list_partitions(table, &constraint.collect())
            .await
            .unwrap(),
    )
}

fn join_partition_values(partitions: Vec<Partition>) -> Vec<String> {
    let mut names: Vec<_> = partitions.iter().map(|p| p.values.join("|")).collect();
    names.sort();
    names
}

pub(crate) fn create_string_domain(value: &str) -> Domain {
    Domain::from_values([Value::String(value.into())])
}

async fn create_partitioned_table(f: &Fixture, name: &str, key: &str, values: &[&str]) -> Table {
    let table = f.create_and_read_table(f.define_table(name, &[key])).await;
    let partitions: Vec<_> = values
        .iter()
        .map(|value| create_partition(&table, &[value]))
        .collect();
    assert_eq!(
        f.add_partitions(&table, &partitions).await.unwrap(),
        vec![true; values.len()]
    );
    table
}

pub(crate) async fn partitions_are_added_once_altered_and_dropped(f: &Fixture) {
    let table = f
        .create_and_read_table(f.define_table("t", &["k string", "n int"]))
        .await;
    let [a, b, mut c] =
        [["a", "1"], ["b", "2"], ["c", "3"]].map(|values| create_partition(&table, &values));
    assert_eq!(f.add_partitions(&table, &[]).await.unwrap(), [false; 0]);
    assert_eq!(
        f.add_partitions(&table, &[a.clone(), a.clone()])
            .await
            .unwrap(),
        [true, false]
    );
    assert_eq!(
        f.add_partitions(&table, &[c.clone(), a.clone()])
            .await
            .unwrap(),
        [true, false]
    );
    check_error(
        f.add_partitions(&table, &[create_partition(&table, &["a"])])
            .await,
        Invalid,
        "2 partition keys",
    );

    c.storage.location = f.get_location("elsewhere");
    StorageFormat::Orc.apply(&mut c.storage);
    c.parameters.insert("numRows".into(), "12".into());
    f.alter_partitions(&table, std::slice::from_ref(&c))
        .await
        .unwrap();
    check_error(
        f.alter_partitions(&table, std::slice::from_ref(&b)).await,
        NotFound,
        "\"b\"",
    );
    let requested = [b.values.clone(), c.values.clone(), c.values.clone()];
    let stored = f
        .get_partitions_by_values(&table, &requested)
        .await
        .unwrap();
    assert_eq!(
        Vec::from_iter(stored.iter().map(|p| &p.storage)),
        [&c.storage]
    );
    assert_eq!(stored[0].parameters["numRows"], "12");

    f.drop_partitions(&table, &requested).await.unwrap();
    let left = f
        .list_partitions(&table, &TupleDomain::new())
        .await
        .unwrap();
    assert_eq!(
        Vec::from_iter(left.into_iter().map(|p| p.storage)),
        [a.storage]
    );
}

pub(crate) async fn special_characters_in_values_are_preserved(f: &Fixture) {
    let values = [
        "a/b=c",
        "it's",
        "\"q\"",
        "'\" or k <> \"",
        "back\\slash",
        "100%",
        "%41",
        "v_",
        "a b",
        "é☃",
        "x.*",
        "2024-01-01",
    ];
    let table = create_partitioned_table(f, "t", "k string", &values).await;
    for value in values {
        assert!(
            list_partition_values(f, &table, &[("k", create_string_domain(value))])
                .await
                .contains(&value.into()),
            "{value}"
        );
        let exact = f
            .get_partitions_by_values(&table, &[to_strings(&[value])])
            .await
            .unwrap();
        assert_eq!(join_partition_values(exact), [value]);
    }
    f.drop_partitions(&table, &values.map(|value| to_strings(&[value])))
        .await
        .unwrap();
    assert_eq!(list_partition_values(f, &table, &[]).await, [""; 0]);
}

pub(crate) async fn filters_compare_by_type(f: &Fixture) {
    let check = async |table: &Table, domain: Domain, expected: &[&str]| {
        let found = list_partition_values(
            f,
            table,
            &[("k", domain), ("note", create_string_domain("no key"))],
        )
        .await;
        let missed: Vec<_> = expected
            .iter()
            .filter(|value| !found.contains(&value.to_string()))
            .collect();
        assert!(
            missed.is_empty(),
            "{} lost {missed:?}, found {found:?}",
            table.name
        );
    };
    let above = |value| Domain::new([(Excluded(value), Unbounded)], false);
    let up_to = |value| Domain::new([(Unbounded, Included(value))], false);

    let ints = create_partitioned_table(
        f,
        "ints",
        "k int",
        &["-3", "7", "007", "10", "9", "x", NULL],
    )
    .await;
    check(
        &ints,
        Domain::from_values([Value::Integer(7)]),
        &["7", "007"],
    )
    .await;
    check(&ints, above(Value::Integer(7)), &["9", "10"]).await;
    check(&ints, up_to(Value::Integer(7)), &["-3", "7", "007"]).await;
    check(&ints, Domain::new([], true), &["x", NULL]).await;
    check(
        &ints,
        Domain::from_values([Value::Integer(7)]).complement(),
        &["-3", "9", "10", NULL],
    )
    .await;
    check(
        &ints,
        Domain::from_values((0..5000).map(|n| Value::Integer(n * 2))),
        &["10"],
    )
    .await;

    let texts =
        create_partitioned_table(f, "texts", "k string", &["B", "a", "ab", "b", "é", NULL]).await;
    check(
        &texts,
        above(Value::String("B".into())),
        &["a", "ab", "b", "é"],
    )
    .await;
    check(&texts, up_to(Value::String("a".into())), &["B", "a"]).await;
    check(
        &texts,
        create_string_domain("a").union(&Domain::new([], true)),
        &["a", NULL],
    )
    .await;

    let dates = create_partitioned_table(
        f,
        "dates",
        "k date",
        &["1969-12-31", "1970-01-02", "1970-01-10", NULL],
    )
    .await;
    check(&dates, up_to(Value::Date(1)), &["1969-12-31", "1970-01-02"]).await;
    check(&dates, above(Value::Date(1)), &["1970-01-10"]).await;

    let decimals =
        create_partitioned_table(f, "decimals", "k decimal(5,2)", &["1.5", "1.50", "10"]).await;
    check(
        &decimals,
        Domain::from_values([Value::Decimal(150)]),
        &["1.5", "1.50"],
    )
    .await;
    check(&decimals, above(Value::Decimal(200)), &["10"]).await;

    let times = ["1970-01-01 00:00:01", "1970-01-01 00:00:01.5"];
    let table = create_partitioned_table(f, "times", "k timestamp", &times).await;
    check(&table, above(Value::Timestamp(1_000_000_000)), &times[1..]).await;
    check(&table, up_to(Value::Timestamp(1_000_000_000)), &times[..1]).await;

    let flags = create_partitioned_table(f, "flags", "k boolean", &["true", "TRUE", "false"]).await;
    check(
        &flags,
        Domain::from_values([Value::Boolean(true)]),
        &["true", "TRUE"],
    )
    .await;
}

pub(crate) async fn a_filter_fetches_only_matching_partitions(f: &Fixture) {
    let table = f
        .create_and_read_table(f.define_table("t", &["dt string", "hour int"]))
        .await;
    let values = (1..=5)
        .flat_map(|day| (0..24).map(move |hour| [format!("2024-03-0{day}"), format!("{hour:02}")]));
    let partitions: Vec<_> = values
        .map(|[dt, hour]| create_partition(&table, &[&dt, &hour]))
        .collect();
    f.add_partitions(&table, &partitions).await.unwrap();
    let seven = ("hour", Domain::from_values([Value::Integer(7)]));
    let day = ("dt", create_string_domain("2024-03-02"));
    assert_eq!(list_partition_values(f, &table, &[]).await.len(), 120);
    assert_eq!(
        list_partition_values(f, &table, std::slice::from_ref(&day))
            .await
            .len(),
        24
    );
    assert_eq!(
        list_partition_values(f, &table, std::slice::from_ref(&seven))
            .await
            .len(),
        5
    );
    assert_eq!(
        list_partition_values(f, &table, &[day, seven]).await,
        ["2024-03-02|07"]
    );
    assert_eq!(
        list_partition_values(f, &table, &[("dt", Domain::from_values([]))]).await,
        [""; 0]
    );
    let all: Vec<_> = partitions
        .into_iter()
        .map(|partition| partition.values)
        .collect();
    f.drop_partitions(&table, &all[1..]).await.unwrap();
    assert_eq!(
        list_partition_values(f, &table, &[]).await,
        ["2024-03-01|00"]
    );
}
