//! The expected buckets, out of 29 and for versions 1 and 2, are those of Trino 434.

use std::sync::Arc;

use arrow_array::builder::{Int32Builder, MapBuilder, StringBuilder};
use arrow_array::types::Int32Type;
use arrow_array::{ArrayRef, ListArray};
use datafusion_hive_model::BucketingVersion::{V1, V2};
use datafusion_hive_model::{BucketFile, Domain, Field, HiveType, TupleDomain, Value};

fn check_buckets(array: ArrayRef, type_name: &str, expected: [u32; 2]) {
    let hive_type = type_name.parse().unwrap();
    let found = [V1, V2].map(|version| {
        version
            .compute_buckets(&[(&array, &hive_type)], 29)
            .unwrap()[0]
    });
    assert_eq!(found, expected, "{array:?}");
}

#[test]
fn scalars_hash_as_in_trino() {
    for (type_name, text, expected) in [
        ("boolean", "true", [1, 1]),
        ("tinyint", "-60", [6, 6]),
        ("smallint", "-24497", [16, 20]),
        ("smallint", "8838", [22, 24]),
        ("int", "-1051970500", [13, 15]),
        ("int", "__HIVE_DEFAULT_PARTITION__", [0, 0]),
        ("bigint", "-4465658886327975", [12, 6]),
        ("float", "-36.5", [1, 28]),
        ("double", "-616.859375", [21, 17]),
        ("string", "", [0, 16]),
        ("string", "aé", [5, 0]),
        ("string", "日本語", [26, 24]),
        ("varchar(20)", "é", [6, 1]),
        ("varchar(20)", "xyzzy12", [25, 25]),
        ("date", "1983-01-12", [3, 13]),
    ] {
        let hive_type: HiveType = type_name.parse().unwrap();
        let value = Value::from_partition_text(text, &hive_type);
        let array = Value::to_array([value.as_ref()].into_iter(), &hive_type).unwrap();
        check_buckets(array, type_name, expected);
    }
}

#[test]
fn collections_hash_as_in_trino() {
    let lists = [
        Some(vec![Some(1)]),
        Some(vec![Some(47), Some(8), Some(-13)]),
    ];
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>(lists);
    check_buckets(Arc::new(lists.slice(1, 1)), "array<int>", [17, 22]);

    let mut maps = MapBuilder::new(None, StringBuilder::new(), Int32Builder::new());
    maps.keys().append_value("hello");
    maps.values().append_value(-94);
    maps.append(true).unwrap();
    check_buckets(Arc::new(maps.finish()), "map<string,int>", [4, 17]);
}

#[test]
fn a_filter_prunes_only_when_it_fixes_every_key() {
    let keys = [
        Field::new("i", HiveType::Int),
        Field::new("s", HiveType::String),
    ];
    let mut constraint = TupleDomain::from([(
        "i".into(),
        Domain::from_values([Value::Integer(1_886_207_983)]),
    )]);
    assert_eq!(V1.find_matching_buckets(&keys, 29, &constraint), None);
    constraint.insert(
        "s".into(),
        Domain::from_values([Value::String("hello".into())]),
    );
    assert_eq!(
        V1.find_matching_buckets(&keys, 29, &constraint),
        Some([4].into())
    );
    assert_eq!(
        V2.find_matching_buckets(&keys, 29, &constraint),
        Some([27].into())
    );

    let null = TupleDomain::from([("i".into(), Domain::new([], true))]);
    assert_eq!(
        V2.find_matching_buckets(&keys[..1], 29, &null),
        Some([0].into())
    );
}

#[test]
fn only_our_names_and_trinos_are_trusted() {
    for (name, expected) in [
        (&*BucketFile::format_file_name(7, 1, "w"), Some((7, true))),
        ("000012_0_20240301_101500_00042_x7k2p.gz", Some((12, true))),
        ("20240301_101500_00042_x7k2p_bucket-00003", Some((3, true))),
        ("20240301_101500_00042_x7k2p_0b1c", None),
        ("000002_0", Some((2, false))),
        ("000002_0_copy_1", Some((2, false))),
        ("bucket_00005", Some((5, false))),
        ("part-00000-c000.parquet", None),
        ("2024.csv", None),
    ] {
        let found = BucketFile::from_file_name(name).map(|file| (file.bucket, file.trusted));
        assert_eq!(found, expected, "{name}");
    }
}
