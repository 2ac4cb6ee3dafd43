//! Which files a selection finds, and what finding them costs.

use std::ops::Bound::Included;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{BooleanArray, RecordBatch};
use datafusion_hive_model::{Domain, StorageFormat, Value};
use datafusion_hive_warehouse::ListingOptions;
use proptest::prelude::*;

use crate::faults::FaultInjector;
use crate::fixture::{
    BACKENDS, StorageBackend, TestWarehouse, assert_fails, create_column, select_values,
};

fn select_range(key: &str, low: i64, high: i64) -> ListingOptions {
    let range = (
        Included(Value::Integer(low)),
        Included(Value::Integer(high)),
    );
    ListingOptions {
        constraint: [(key.into(), Domain::new([range], false))].into(),
        ..ListingOptions::default()
    }
}

fn create_integer_projection(range: &str) -> [(&str, &str); 3] {
    [
        ("projection.enabled", "true"),
        ("projection.n.type", "integer"),
        ("projection.n.range", range),
    ]
}

pub(crate) async fn check_hidden_files(backend: &StorageBackend) {
    let fixture = TestWarehouse::new(backend);
    let table = fixture.create_table(&[], &[]).await;
    assert!(fixture.rows(&table).await.is_empty());
    for name in [
        "a",
        "sub/deeper/b",
        "base_2024/c",
        "_SUCCESS",
        ".a.crc",
        "_temporary/0/d",
        "sub/.e/f",
        "g_$folder$",
    ] {
        fixture.put(&format!("t/{name}"), name).await;
    }
    fixture.put("t/empty", "").await;
    fixture.put("t2/neighbour", "neighbour").await;
    let listing = fixture
        .warehouse
        .list_files(&table, &ListingOptions::default())
        .await
        .unwrap();
    assert_eq!(listing.partitions[0].files.len(), 3);
    assert_eq!(
        fixture.rows(&table).await,
        ["a", "base_2024/c", "sub/deeper/b"]
    );
}

#[tokio::test]
async fn listing_is_recursive_and_skips_hidden_and_empty_files() {
    for backend in &BACKENDS {
        check_hidden_files(backend).await;
    }
}

#[tokio::test]
async fn other_table_formats_are_rejected_by_name() {
    let directories = [
        (false, "_delta_log/0.json", "Delta"),
        (true, "_delta_log/0.json", "Delta"),
        (true, ".hoodie/hoodie.properties", "Hudi"),
        (false, "delta_0000001_0000001_0000/bucket_00000", "ACID"),
        (true, "k=a/base_0000005/bucket_00000", "ACID"),
        (false, "metadata/v1.metadata.json", "Iceberg"),
    ];
    for backend in &BACKENDS {
        for (partitioned, path, name) in directories {
            let fixture = TestWarehouse::new(backend);
            let table = fixture
                .create_table(&[("k", "string")][..partitioned.into()], &[])
                .await;
            if partitioned {
                fixture.add_partition(&table, "a", "t/k=a").await;
            }
            fixture.put(&format!("t/{path}"), "x").await;
            assert_fails(
                fixture
                    .select_rows(&table, &ListingOptions::default())
                    .await,
                name,
            );
        }
    }
    let fixture = TestWarehouse::new(&StorageBackend::Memory);
    for (key, value, name) in [
        ("transactional", "TRUE", "ACID"),
        ("spark.sql.sources.provider", "delta", "Delta"),
    ] {
        let table = fixture.define_table(&[], &[(key, value)]);
        assert_fails(
            fixture
                .select_rows(&table, &ListingOptions::default())
                .await,
            name,
        );
    }
}

pub(crate) async fn check_missing_directory(backend: &StorageBackend) {
    let fixture = TestWarehouse::new(backend);
    let table = fixture.create_table(&[("k", "string")], &[]).await;
    fixture.append(&table, &["empty:"]).await;
    assert!(fixture.rows(&table).await.is_empty());
    fixture.add_partition(&table, "a", "t/k=a").await;
    assert_fails(
        fixture
            .select_rows(&table, &ListingOptions::default())
            .await,
        "k=a of default.t does not exist",
    );
    let ignoring = ListingOptions {
        ignore_absent_partitions: true,
        ..ListingOptions::default()
    };
    assert!(
        fixture
            .select_rows(&table, &ignoring)
            .await
            .unwrap()
            .is_empty()
    );
}

#[tokio::test]
async fn missing_partition_directory_is_an_error_unless_ignored() {
    check_missing_directory(&StorageBackend::Disk).await;
}

#[tokio::test]
async fn filter_runs_before_listing_and_limit_truncates() {
    let fixture = TestWarehouse::new(&StorageBackend::Disk);
    let table = fixture.create_table(&[("n", "int")], &[]).await;
    fixture
        .append(&table, &["1:a", "2:b", "4:c", "6:d", "null:e"])
        .await;
    fixture.add_partition(&table, "3", "missing").await;
    let even = |keys: &RecordBatch| {
        let keys = keys.column(0).as_primitive::<Int32Type>();
        Ok(BooleanArray::from_unary(keys, |n| n % 2 == 0))
    };
    let mut selection = ListingOptions {
        filter: Some(Arc::new(even)),
        ..ListingOptions::default()
    };
    for (limit, kept, cut) in [(None, 3, false), (Some(3), 3, false), (Some(2), 2, true)] {
        selection.limit = limit;
        let listing = fixture
            .warehouse
            .list_files(&table, &selection)
            .await
            .unwrap();
        let trace = &listing.trace;
        assert_eq!(
            (trace.partitions_considered, trace.partitions_kept),
            (6, kept)
        );
        assert_eq!((trace.listing_count, listing.is_truncated), (kept, cut));
        assert_eq!(trace.paths_tried[0], fixture.at("t/n=2").to_string());
    }
}

#[tokio::test]
async fn large_projection_lists_only_selected_or_existing_partitions() {
    for backend in &BACKENDS {
        let fixture = TestWarehouse::new(backend);
        let table = fixture
            .create_table(
                &[("n", "bigint")],
                &create_integer_projection("0,999999999999"),
            )
            .await;
        for name in ["5", "999999999998", "007", "-1", "x"] {
            fixture.put(&format!("t/n={name}/f"), "row").await;
        }
        assert_eq!(fixture.rows(&table).await, ["5:row", "999999999998:row"]);
        let few = fixture
            .warehouse
            .list_files(&table, &select_range("n", 0, 9))
            .await
            .unwrap();
        assert_eq!(
            (few.trace.partitions_considered, few.partitions.len()),
            (10, 1)
        );
        assert_fails(
            fixture
                .warehouse
                .list_partitions(&table, &ListingOptions::default())
                .await,
            "add a filter",
        );
    }
}

pub(crate) async fn check_shared_listings(backend: &StorageBackend) {
    let fixture = TestWarehouse::new(backend);
    let mut projection = create_integer_projection("0,26279").to_vec();
    projection.push(("projection.n.digits", "5"));
    let table = fixture.create_table(&[("n", "int")], &projection).await;
    for n in 1000..2500 {
        fixture.put(&format!("t/n={n:05}/f"), "row").await;
    }
    let scattered = select_values("n", [1000, 2200, 2499, 9000].map(Value::Integer));
    for (selection, partitions, listings) in [
        (select_range("n", 1200, 1319), 120, 1),
        (select_range("n", 1000, 2499), 1500, 2),
        (scattered, 3, 4),
    ] {
        let (watched, faults) = FaultInjector::record(&fixture);
        let listing = watched
            .warehouse
            .list_files(&table, &selection)
            .await
            .unwrap();
        assert_eq!(
            (listing.partitions.len(), listing.trace.listing_count),
            (partitions, listings)
        );
        assert!(faults.calls().iter().all(|call| call.starts_with("list ")));
        // Two reads of the log, and two checks for the Delta and Hudi directories.
        assert_eq!(faults.calls().len(), listings + 4);
    }
}

#[tokio::test]
async fn adjacent_partitions_share_a_list_request() {
    check_shared_listings(&StorageBackend::Memory).await;
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(6))]

    #[test]
    fn batched_listings_match_individual_listings(
        directories in prop::collection::btree_map("[ab]([-0 ]|/[ab])?", (0..700_usize, any::<bool>()), 1..7),
    ) {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let fixture = TestWarehouse::new(&StorageBackend::Memory);
            let table = fixture.create_table(&[("k", "string")], &[]).await;
            for (directory, (files, registered)) in &directories {
                for n in 0..*files {
                    fixture.put(&format!("t/{directory}/f{n}"), "row").await;
                }
                if *registered {
                    fixture.add_partition(&table, directory, &format!("t/{directory}")).await;
                }
            }
            assert_eq!(fixture.rows(&table).await, fixture.read_rows_without_log(&table).await);
        });
    }
}

#[tokio::test]
async fn symlink_manifests_resolve_to_their_target_files() {
    for backend in &BACKENDS {
        let fixture = TestWarehouse::new(backend);
        let mut table = fixture.define_table(&[], &[]);
        table.storage.input_format = "org.apache.hadoop.hive.ql.io.SymlinkTextInputFormat".into();
        for name in ["a", "more/b", "unnamed"] {
            fixture.put(&format!("data/{name}"), name).await;
        }
        let manifest = format!(
            "\u{feff}{}\r\n\r\n{}/",
            fixture.at("data/a"),
            fixture.at("data/more")
        );
        fixture.put("t/symlink.txt", &manifest).await;
        assert_eq!(fixture.rows(&table).await, ["a", "more/b"]);
        fixture
            .put("t/symlink.txt", &fixture.at("data/gone").to_string())
            .await;
        assert_fails(
            fixture
                .select_rows(&table, &ListingOptions::default())
                .await,
            "data/gone does not exist",
        );
    }
}

pub(crate) async fn check_discovery(backend: &StorageBackend) {
    let fixture = TestWarehouse::new(backend);
    let table = fixture
        .create_table(&[("a", "string"), ("b", "int")], &[])
        .await;
    for directory in [
        "a=x%2Fy/b=01",
        "A=Up/b=2",
        "a=shallow",
        "b=1/a=swapped",
        "_temporary/a=z/b=3",
    ] {
        fixture.put(&format!("t/{directory}/f"), "row").await;
    }
    for (case_sensitive, expected) in [(true, &["x/y 01"][..]), (false, &["Up 2", "x/y 01"])] {
        let found = fixture
            .warehouse
            .discover_partitions(&table, case_sensitive)
            .await
            .unwrap();
        assert_eq!(
            Vec::from_iter(found.iter().map(|found| found.values.join(" "))),
            expected
        );
        assert_eq!(
            found[found.len() - 1].storage.location,
            fixture.at("t/a=x%2Fy/b=01").to_string()
        );
    }
}

#[tokio::test]
async fn discovery_reads_one_directory_level_per_key() {
    for backend in &BACKENDS {
        check_discovery(backend).await;
    }
}

#[tokio::test]
async fn avro_schema_url_defines_columns() {
    let fixture = TestWarehouse::new(&StorageBackend::Disk);
    let schema = r#"{"type":"record","name":"r","fields":[{"name":"id","type":"long"}]}"#;
    fixture.put("r.avsc", schema).await;
    let mut table = fixture.define_table(
        &[],
        &[("avro.schema.url", &fixture.at("r.avsc").to_string())],
    );
    StorageFormat::Avro.apply(&mut table.storage);
    let table = fixture.register_table(table).await;
    assert_eq!(table.storage.columns, [create_column("id", "bigint")]);
    assert_eq!(table.get_parameter("avro.schema.literal"), Some(schema));
    fixture.append(&table, &["1"]).await;
    assert_eq!(fixture.rows(&table).await, ["1"]);
}
