use std::ops::Bound::{Included, Unbounded};

use datafusion_hive_model::{Domain, PartitionSelection, Projection, Table, TupleDomain, Value};

/// A table whose keys are written `name type; property=value; ...`.
pub(crate) fn create_projected_table(keys: &[&str], template: Option<&str>) -> Table {
    let mut table = crate::create_table(&[], &[("projection.enabled", "true")]);
    for key in keys {
        let mut parts = key.split("; ");
        let (name, type_name) = parts.next().unwrap().split_once(' ').unwrap();
        table
            .partition_keys
            .extend(crate::create_columns(&[(name, type_name)]));
        for (property, value) in parts.map(|part| part.split_once('=').unwrap()) {
            table
                .parameters
                .insert(format!("projection.{name}.{property}"), value.into());
        }
    }
    if let Some(template) = template {
        table.parameters.insert(
            "storage.location.template".into(),
            format!("s3://lake/t/{template}"),
        );
    }
    table
}

pub(crate) fn select_partitions(table: &Table, constraint: &TupleDomain) -> PartitionSelection {
    let now = "2024-03-02T10:30:00Z".parse().unwrap();
    Projection::from_table(table)
        .unwrap()
        .unwrap()
        .select_partitions(now, constraint)
        .unwrap()
}

pub(crate) fn get_relative_path(location: &str) -> &str {
    location.strip_prefix("s3://lake/t/").unwrap()
}

fn list_directories(table: &Table, domain: Domain) -> String {
    let partitions = select_partitions(table, &[("k".into(), domain)].into())
        .list_partitions()
        .unwrap();
    let directories: Vec<_> = partitions
        .map(|found| get_relative_path(&found.location).to_owned())
        .collect();
    directories.join(" ")
}

fn create_string_value(text: &str) -> Value {
    Value::String(text.into())
}

#[test]
fn each_type_gives_its_values_in_order() {
    for (definition, expected) in [
        ("type=ENUM; values=POL,CZE,POL", "POL CZE"),
        ("type=integer; range=0,10; interval=3", "0 3 6 9"),
        ("type=integer; range=-1, 1; digits=3", "-01 000 001"),
        ("type=integer; range=2,1", ""),
        (
            "type=date; format=yyyy/MM/dd; range=NOW - 2 DAYS,NOW",
            "2024/02/29 2024/03/01 2024/03/02",
        ),
        (
            "type=date; format=yyyy-MM; range=2023-12,NOW-1MONTH",
            "2023-12 2024-01 2024-02",
        ),
        (
            "type=date; format=yyyy; range=2015,2020; interval=2; interval.unit=years",
            "2015 2017 2019",
        ),
        (
            "type=date; format=yyyyMMddHH; range=NOW,NOW+1HOUR; interval.unit=HOURS",
            "2024030210 2024030211",
        ),
        (
            "type=date; format=yyyy-MM-dd; range=2024-03-01,NOW; interval.unit=SECONDS",
            "2024-03-01 2024-03-02",
        ),
        (
            "type=date; format=yyyy-MM; range=2024-01,2024-03; interval=30; interval.unit=DAYS",
            "2024-01 2024-03",
        ),
    ] {
        let table = create_projected_table(&[&format!("k string; {definition}")], Some("${k}/"));
        Projection::validate(&table).unwrap();
        assert_eq!(list_directories(&table, Domain::all()), expected);
    }
}

#[test]
fn hives_layout_escapes_values_and_varies_the_last_key_fastest() {
    let table = create_projected_table(
        &[
            "k string; type=enum; values=a/b,c",
            "n int; type=integer; range=1,2",
        ],
        None,
    );
    assert_eq!(
        list_directories(&table, Domain::all()),
        "k=a%2Fb/n=1 k=a%2Fb/n=2 k=c/n=1 k=c/n=2"
    );
}

#[test]
fn a_huge_key_costs_only_its_matches() {
    let from = |low| Domain::new([(Included(low), Unbounded)], false);
    let numbers = "type=integer; range=0,999999999999";
    let millis = "type=date; interval.unit=MILLIS; format=";
    for (key, domain, expected) in [
        (
            format!("k bigint; {numbers}"),
            from(Value::Integer(999_999_999_999)),
            "999999999999",
        ),
        (
            format!("k string; {numbers}"),
            from(create_string_value("99999999999")),
            "99999999999 999999999990",
        ),
        (
            format!("k string; {millis}yyyyMMddHHmmssSSS; range=19900101000000000,NOW"),
            from(create_string_value("20240302103000000")),
            "20240302103000000",
        ),
        (
            format!("k string; {millis}SSS.ss.mm.H.d.M.yyyy; range=NOW-30YEARS,NOW"),
            Domain::from_values([create_string_value("001.02.03.4.5.6.2007")]),
            "001.02.03.4.5.6.2007",
        ),
    ] {
        let table = create_projected_table(&[&key], Some("${k}"));
        assert!(
            select_partitions(&table, &TupleDomain::new())
                .count_partitions()
                .unwrap()
                > 900_000_000_000
        );
        assert!(
            list_directories(&table, domain).starts_with(expected),
            "{key}"
        );
    }
}

#[test]
fn an_injected_key_needs_values_that_are_directory_names() {
    let table = create_projected_table(&["k string; type=injected"], Some("${k}"));
    assert_eq!(
        list_directories(
            &table,
            Domain::from_values([
                create_string_value("b"),
                create_string_value(""),
                create_string_value("a")
            ])
        ),
        "a b"
    );
    let unfiltered = select_partitions(&table, &TupleDomain::new());
    assert!(
        unfiltered
            .count_partitions()
            .unwrap_err()
            .to_string()
            .contains("column k")
    );
    assert_eq!(
        unfiltered.find_partitions("x")[0].values,
        [Some(create_string_value("x"))]
    );
    assert_eq!(unfiltered.find_partitions("x/y"), []);

    let upwards = [(
        "k".into(),
        Domain::from_values([create_string_value("../other")]),
    )]
    .into();
    let projection = Projection::from_table(&table).unwrap().unwrap();
    assert!(
        projection
            .select_partitions(Default::default(), &upwards)
            .is_err()
    );
}

#[test]
fn listed_directories_are_classified_by_range() {
    let keys = [
        "d date; type=date; format=yyyy/MM/dd; range=2020/02/27,2020/03/02",
        "n int; type=integer; range=1,12; digits=2",
    ];
    let table = create_projected_table(&keys, Some("day-${d}/${n}/data"));
    assert_eq!(
        Projection::from_table(&table)
            .unwrap()
            .unwrap()
            .get_root_location(),
        Some("s3://lake/t")
    );
    let selection = select_partitions(&table, &TupleDomain::new());
    for (directory, expected) in [
        ("day-2020/02/29/07/data", Some(("2020-02-29 07", true))),
        ("day-2020/02/29/7/data", Some(("2020-02-29 7", false))),
        ("day-2021/02/28/07/data", Some(("2021-02-28 07", false))),
        ("day-2020/02/29/07", None),
        ("day-2020/02/29/x/data", None),
    ] {
        let found = selection
            .identify_partition(directory)
            .map(|found| (found.texts.join(" "), found.in_range));
        assert_eq!(
            found,
            expected.map(|(texts, in_range)| (texts.into(), in_range))
        );
    }
    for directory in [
        "day-2019",
        "day-2020/04",
        "day-2020/02/29/13",
        "day-2020/02/29/07/data",
        "x",
    ] {
        assert!(!selection.may_contain_partitions(directory), "{directory}");
    }
}

#[test]
fn writes_use_the_read_location_or_are_rejected() {
    let resolve_location = |key: &str, value| {
        let selection = select_partitions(
            &create_projected_table(&[key], Some("${k}")),
            &TupleDomain::new(),
        );
        let found = selection.resolve_write_partition(&[Some(value)]).ok()?;
        Some(format!(
            "{} {}",
            get_relative_path(&found.location),
            found.in_range
        ))
    };
    let padded = "type=integer; range=1,12; digits=3";
    let days = "type=date; format=yyyy/MM/dd; range=1970/01/01,NOW";
    for (key, value, expected) in [
        (
            format!("k int; {padded}"),
            Value::Integer(7),
            Some("007 true"),
        ),
        (
            format!("k int; {padded}"),
            Value::Integer(18),
            Some("018 false"),
        ),
        (
            format!("k string; {padded}"),
            create_string_value("7"),
            None,
        ),
        (
            format!("k date; {days}"),
            Value::Date(1),
            Some("1970/01/02 true"),
        ),
        (format!("k timestamp; {days}"), Value::Timestamp(1000), None),
        (
            "k string; type=injected".into(),
            create_string_value("a"),
            Some("a true"),
        ),
        (
            "k string; type=injected".into(),
            create_string_value(".."),
            None,
        ),
        (
            "k string; type=injected".into(),
            create_string_value("a/b"),
            None,
        ),
    ] {
        assert_eq!(resolve_location(&key, value).as_deref(), expected, "{key}");
    }

    let keys = [
        "a int; type=integer; range=1,12",
        "b int; type=integer; range=1,12",
    ];
    let ambiguous = select_partitions(
        &create_projected_table(&keys, Some("${a}${b}")),
        &TupleDomain::new(),
    );
    let error = ambiguous
        .resolve_write_partition(&[1, 11].map(|n| Some(Value::Integer(n))))
        .unwrap_err();
    assert!(error.to_string().contains("same directory as (11, 1)"));
}

#[test]
fn an_invalid_definition_names_the_column_and_the_property() {
    for (key, template, cause) in [
        (
            "k string",
            None,
            "column k: partition_projection_type ('projection.k.type') is missing",
        ),
        ("k string; type=colour", None, "colour"),
        ("k string; type=enum", None, "projection.k.values"),
        ("k boolean; type=integer; range=0,1", None, "type boolean"),
        ("k int; type=integer; range=1,2,3", None, "two bounds"),
        ("k int; type=integer; range=1,ten", None, "'ten'"),
        (
            "k int; type=integer; range=1,9999999999",
            None,
            "does not fit",
        ),
        (
            "k int; type=integer; range=1,2; interval=0",
            None,
            "projection.k.interval",
        ),
        (
            "k date; type=date; format=yyyy; range=2021,2020",
            None,
            "start before",
        ),
        (
            "k date; type=date; format=yyyy; range=yesterday,NOW",
            None,
            "'yesterday'",
        ),
        (
            "k string; type=date; format=HH; range=01,02",
            None,
            "interval_unit",
        ),
        (
            "k string; type=injected",
            Some("fixed"),
            "must contain ${k}",
        ),
        ("k string; type=injected", Some("${k}/${j}"), "${j}"),
    ] {
        let error = Projection::validate(&create_projected_table(&[key], template)).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn properties_need_projection_enabled_and_a_partition_column() {
    let mut table = create_projected_table(&["k string; type=injected"], None);
    table
        .parameters
        .insert("projection.a.type".into(), "enum".into());
    let error = |table: &Table| Projection::validate(table).unwrap_err().to_string();
    assert!(error(&table).contains("a is not a partition column"));
    table.parameters.remove("projection.enabled");
    assert!(error(&table).contains("partition_projection_enabled"));
    assert!(Projection::from_table(&table).unwrap().is_none());
    assert!(error(&create_projected_table(&[], None)).contains("partitioned table"));
}
