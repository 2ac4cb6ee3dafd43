//! Where writes put their files, and what removals spare.

use chrono::Utc;
use datafusion_hive_model::{BucketFile, StorageFormat, TableKind, TupleDomain, Value};
use datafusion_hive_warehouse::{ListingOptions, LoadMode, WriteMode};

use crate::faults::FaultInjector;
use crate::fixture::{
    BACKENDS, StorageBackend, TestWarehouse, assert_fails, select_values, to_string_value,
};

const KEY: &[(&str, &str)] = &[("k", "string")];

async fn list_data_directories(fixture: &TestWarehouse) -> Vec<String> {
    let files = fixture
        .warehouse
        .stores
        .list(&fixture.warehouse.root)
        .await
        .unwrap();
    let directory = |file: datafusion_hive_warehouse::DataFile| {
        let parent = file.location.parent().unwrap();
        fixture
            .warehouse
            .root
            .get_relative_path(&parent)
            .unwrap()
            .to_owned()
    };
    files.into_iter().map(directory).collect()
}

pub(crate) async fn check_special_characters(backend: &StorageBackend) {
    let fixture = TestWarehouse::new(backend);
    let table = fixture.create_table(KEY, &[]).await;
    let rows = [
        "../../x:2",
        "..:1",
        "/:3",
        "50%25:4",
        "a b+c:5",
        "it's#1:6",
        "é\n:7",
    ];
    fixture.append(&table, &rows).await;
    assert_eq!(fixture.rows(&table).await, rows);
    let names = [
        "%2F",
        "..%2F..%2Fx",
        "..",
        "50%2525",
        "a b+c",
        "it%27s%231",
        "é%0A",
    ];
    assert_eq!(
        list_data_directories(&fixture).await,
        names.map(|name| format!("t/k={name}"))
    );
    fixture.warehouse.drop_table(&table, true).await.unwrap();
    assert!(
        !fixture
            .warehouse
            .stores
            .directory_exists(&fixture.at("t"))
            .await
            .unwrap()
    );
}

#[tokio::test]
async fn special_partition_values_stay_inside_table_directory() {
    for backend in &BACKENDS {
        check_special_characters(backend).await;
    }
}

#[tokio::test]
async fn location_template_rejects_path_traversal() {
    let fixture = TestWarehouse::new(&StorageBackend::Disk);
    let template = format!("{}/${{k}}", fixture.at("t"));
    let projection = [
        ("projection.enabled", "true"),
        ("projection.k.type", "injected"),
        ("storage.location.template", &template),
    ];
    let table = fixture.create_table(KEY, &projection).await;
    for row in ["..:1", "../x:1", "/:1", ".:1", "_dfhive:1"] {
        assert!(
            fixture
                .write(&table, WriteMode::Append, &[row])
                .await
                .is_err(),
            "{row}"
        );
    }
    assert!(fixture.list_all_files("t").await.is_empty());
}

#[tokio::test]
async fn overlong_partition_value_fails_and_leaves_table_usable() {
    let fixture = TestWarehouse::new(&StorageBackend::Disk);
    let table = fixture.create_table(KEY, &[]).await;
    let long = format!("{}:1", "x".repeat(300));
    assert_fails(
        fixture
            .write(&table, WriteMode::Append, &["a:1", &long])
            .await,
        "too long",
    );
    fixture.append(&table, &["b:2"]).await;
    assert_eq!(list_data_directories(&fixture).await, ["t/k=b"]);
}

#[tokio::test]
async fn existing_partition_keeps_stored_values_location_and_format() {
    for lookups in [0, 40] {
        let fixture = TestWarehouse::new(&StorageBackend::Memory);
        let table = fixture.create_table(&[("month", "int")], &[]).await;
        let mut old = table.clone();
        StorageFormat::Json.apply(&mut old.storage);
        fixture.add_partition(&old, "01", "elsewhere/jan").await;
        let (watched, faults) = FaultInjector::record(&fixture);
        let write = watched
            .stage_rows(&table, WriteMode::Append, &[])
            .await
            .unwrap();
        for month in 100..100 + lookups {
            write
                .get_destination(&[Some(Value::Integer(month))])
                .await
                .unwrap();
        }
        let found = write
            .get_destination(&[Some(Value::Integer(1))])
            .await
            .unwrap();
        assert_eq!(
            (found.name.as_str(), &found.location),
            ("month=01", &fixture.at("elsewhere/jan"))
        );
        assert_eq!(StorageFormat::of(&found.storage), Some(StorageFormat::Json));
        assert!(
            faults
                .calls()
                .iter()
                .filter(|call| *call == "list_partitions")
                .count()
                <= 17
        );
    }
}

#[tokio::test]
async fn overwrite_replaces_all_partitions_with_equal_values() {
    let fixture = TestWarehouse::new(&StorageBackend::Disk);
    let table = fixture.create_table(&[("month", "int")], &[]).await;
    for month in ["01", "1", "2"] {
        fixture
            .add_partition(&table, month, &format!("t/month={month}"))
            .await;
        fixture.put(&format!("t/month={month}/old"), "old\n").await;
    }
    fixture
        .write(&table, WriteMode::Overwrite, &["1:new"])
        .await
        .unwrap();
    assert_eq!(fixture.rows(&table).await, ["1:new", "2:old"]);
}

#[tokio::test]
async fn projected_write_uses_projected_location_and_warns_if_out_of_range() {
    let fixture = TestWarehouse::new(&StorageBackend::Disk);
    let projection = [
        ("projection.enabled", "true"),
        ("projection.n.type", "integer"),
        ("projection.n.range", "1,9"),
        ("projection.n.digits", "3"),
    ];
    let table = fixture.create_table(&[("n", "int")], &projection).await;
    assert_eq!(fixture.append(&table, &["1:in"]).await.warnings, [""; 0]);
    assert!(fixture.append(&table, &["12:out"]).await.warnings[0].contains("n=012"));
    assert_eq!(
        list_data_directories(&fixture).await,
        ["t/n=001", "t/n=012"]
    );
    assert_eq!(fixture.rows(&table).await, ["001:in"]);
    let registered = fixture
        .warehouse
        .metastore
        .list_partitions(&table, &TupleDomain::new())
        .await;
    assert_eq!(registered.unwrap().len(), 2);
    fixture.put("t/_temporary/0/n=003/x", "never\n").await;
    let found = fixture
        .warehouse
        .list_projected_directories(&table, Utc::now())
        .await
        .unwrap();
    let found = found
        .iter()
        .map(|at| (at.partition.name.as_str(), at.in_range));
    assert_eq!(Vec::from_iter(found), [("n=001", true), ("n=012", false)]);
}

#[tokio::test]
async fn error_mode_rejects_existing_partitions_and_writes_nothing() {
    let fixture = TestWarehouse::new(&StorageBackend::Disk);
    let table = fixture.create_table(KEY, &[]).await;
    fixture
        .write(&table, WriteMode::ErrorIfExists, &["a:1"])
        .await
        .unwrap();
    assert_fails(
        fixture
            .write(&table, WriteMode::ErrorIfExists, &["b:2", "a:3"])
            .await,
        "k=a",
    );
    assert_eq!(list_data_directories(&fixture).await, ["t/k=a"]);
}

#[tokio::test]
async fn file_names_include_bucket_and_codec() {
    let fixture = TestWarehouse::new(&StorageBackend::Disk);
    let table = fixture.create_table(KEY, &[]).await;
    fixture.put("in/000001_0.gz", "loaded").await;
    let write = fixture
        .stage_rows(&table, WriteMode::Append, &[])
        .await
        .unwrap();
    let destination = write
        .get_destination(&[to_string_value("a")])
        .await
        .unwrap();
    let mut file = write.create_file(&destination, Some(7), ".zst").unwrap();
    file.write("row".into()).await.unwrap();
    file.finish(1).await.unwrap();
    let source = fixture
        .warehouse
        .stores
        .head(&fixture.at("in/000001_0.gz"))
        .await
        .unwrap();
    write
        .load_file(&destination, &source, LoadMode::Copy)
        .await
        .unwrap();
    write.commit().await.unwrap();
    let names = fixture.list_all_files("t/k=a").await;
    assert_eq!(
        BucketFile::from_file_name(&names[1]),
        Some(BucketFile {
            bucket: 7,
            trusted: true
        })
    );
    assert_eq!(names[0], "000001_0.gz");
    assert!(names[1].ends_with(".zst"));
    assert_eq!(fixture.list_all_files("in").await, ["000001_0.gz"]);
}

#[tokio::test]
async fn dropped_aborted_or_unfinished_write_leaves_no_files() {
    for backend in &BACKENDS {
        let fixture = TestWarehouse::new(backend);
        let table = fixture.define_table(KEY, &[]);
        fixture
            .stage_rows(&table, WriteMode::Create, &["a:1"])
            .await
            .unwrap()
            .abort()
            .await;
        assert!(
            !fixture
                .warehouse
                .stores
                .directory_exists(&fixture.at("t"))
                .await
                .unwrap()
        );

        let table = fixture.register_table(table).await;
        let write = fixture
            .stage_rows(&table, WriteMode::Append, &["a:1"])
            .await
            .unwrap();
        let destination = write
            .get_destination(&[to_string_value("a")])
            .await
            .unwrap();
        drop(write.create_file(&destination, None, "").unwrap());
        assert_fails(write.commit().await, "not finished");

        drop(
            fixture
                .stage_rows(&table, WriteMode::Append, &["a:1"])
                .await
                .unwrap(),
        );
        let cleaned = async {
            while !fixture.list_all_files("t").await.is_empty() {
                tokio::time::sleep(std::time::Duration::from_millis(5)).await;
            }
        };
        tokio::time::timeout(std::time::Duration::from_secs(20), cleaned)
            .await
            .unwrap();
    }
}

#[tokio::test]
async fn writes_update_counts_and_remove_stale_statistics() {
    let fixture = TestWarehouse::new(&StorageBackend::Memory);
    let table = fixture
        .create_table(
            &[],
            &[("rawDataSize", "9"), ("COLUMN_STATS_ACCURATE", "{}")],
        )
        .await;
    let counts = || async {
        let table = fixture.get_table().await.unwrap();
        let keys = [
            "numFiles",
            "numRows",
            "totalSize",
            "rawDataSize",
            "COLUMN_STATS_ACCURATE",
        ];
        keys.map(|key| table.get_parameter(key).unwrap_or("-"))
            .join(" ")
    };
    fixture.append(&table, &["1", "22"]).await;
    fixture.append(&table, &["333"]).await;
    assert_eq!(counts().await, "3 3 9 - -");
    fixture
        .write(&table, WriteMode::Overwrite, &["1"])
        .await
        .unwrap();
    assert_eq!(counts().await, "1 1 2 - -");
    fixture
        .warehouse
        .truncate(&table, &ListingOptions::default())
        .await
        .unwrap();
    assert_eq!(counts().await, "0 0 0 - -");
}

#[tokio::test]
async fn removals_keep_shared_outside_and_external_files() {
    for backend in &BACKENDS {
        let fixture = TestWarehouse::new(backend);
        let (warehouse, all) = (&fixture.warehouse, &ListingOptions::default());
        let table = fixture.create_table(KEY, &[]).await;
        fixture.add_partition(&table, "out", "elsewhere").await;
        fixture
            .append(&table, &["own:1", "shared:2", "out:3"])
            .await;
        let mut other = fixture.define_table(&[], &[]);
        (other.name, other.kind) = ("other".into(), TableKind::External);
        other.storage.location = fixture.at("t/k=shared").to_string();
        let other = fixture.register_table(other).await;

        assert_fails(warehouse.truncate(&other, all).await, "external");
        assert_fails(warehouse.delete_partitions(&other, all).await, "external");
        let shared = select_values("k", to_string_value("shared"));
        assert_fails(warehouse.truncate(&table, &shared).await, "default.other");
        assert_fails(
            warehouse.delete_partitions(&table, all).await,
            "default.other",
        );
        let values = ["own", "shared", "out"].map(|value| vec![value.to_owned()]);
        let dropped = warehouse
            .drop_partitions(&table, values.into())
            .await
            .unwrap();
        assert_eq!((dropped.partition_count, dropped.warnings.len()), (3, 2));
        assert!(fixture.rows(&table).await.is_empty());
        assert_eq!(
            list_data_directories(&fixture).await,
            ["elsewhere", "t/k=shared"]
        );
        assert!(
            !warehouse
                .stores
                .directory_exists(&fixture.at("t/k=own"))
                .await
                .unwrap()
        );

        assert!(
            warehouse.drop_table(&table, true).await.unwrap().warnings[0].contains("default.other")
        );
        assert_eq!(fixture.rows(&other).await, ["2"]);
    }
}

#[tokio::test]
async fn dropping_a_table_at_the_warehouse_root_deletes_nothing() {
    let fixture = TestWarehouse::new(&StorageBackend::Disk);
    let mut table = fixture.define_table(&[], &[]);
    table.storage.location = fixture.warehouse.root.to_string();
    let table = fixture.register_table(table).await;
    fixture.put("precious/file", "x").await;
    fixture.warehouse.drop_table(&table, true).await.unwrap();
    assert_eq!(list_data_directories(&fixture).await, ["precious"]);
}

#[tokio::test]
async fn table_renamed_after_interrupted_drop_keeps_rows() {
    use crate::failures::{WriteKind, record_calls};
    let calls = record_calls(WriteKind::Drop, &StorageBackend::Disk).await;
    let at = calls.iter().position(|call| call == "drop_table").unwrap();
    let (fixture, table) = WriteKind::Drop.set_up(&StorageBackend::Disk).await;
    let dying = FaultInjector::inject(&fixture, crate::faults::Fault::Crash, at).0;
    assert_fails(WriteKind::Drop.run(&dying, &table).await, "injected");
    let old = fixture.get_table().await.unwrap();
    let mut renamed = old.clone();
    renamed.name = "u".into();
    fixture
        .warehouse
        .metastore
        .alter_table(&old, &renamed)
        .await
        .unwrap();
    fixture.append(&renamed, &["b:4"]).await;
    assert_eq!(fixture.rows(&renamed).await, ["a:1", "a:2", "b:3", "b:4"]);
}

#[tokio::test]
async fn writes_fail_if_read_only_altered_or_log_format_is_newer() {
    let mut fixture = TestWarehouse::new(&StorageBackend::Disk);
    let table = fixture.create_table(&[], &[]).await;
    let write = fixture
        .stage_rows(&table, WriteMode::Append, &["1"])
        .await
        .unwrap();
    let mut altered = table.clone();
    altered
        .storage
        .serde_parameters
        .insert("field.delim".into(), "|".into());
    fixture
        .warehouse
        .metastore
        .alter_table(&table, &altered)
        .await
        .unwrap();
    assert_fails(write.commit().await, "altered");

    fixture
        .put(
            "t/_dfhive/log/0000000002.claim",
            r#"{"version":2,"content":{}}"#,
        )
        .await;
    assert_fails(
        fixture.write(&altered, WriteMode::Append, &["1"]).await,
        "version 2",
    );

    fixture.warehouse.read_only = true;
    assert_fails(
        fixture.write(&altered, WriteMode::Append, &["1"]).await,
        "read-only",
    );
    assert_fails(
        fixture.warehouse.drop_table(&altered, true).await,
        "read-only",
    );
}

#[tokio::test]
async fn local_files_and_directories_are_synced_before_commit() {
    let fixture = TestWarehouse::new(&StorageBackend::Disk);
    let table = fixture.create_table(KEY, &[]).await;
    let (watched, faults) = FaultInjector::record(&fixture);
    watched.append(&table, &["a:1"]).await;
    let calls = faults.calls();
    let synced = calls.iter().take_while(|call| !call.ends_with(".outcome"));
    let synced = synced.filter(|call| call.starts_with("sync "));
    let mut synced: Vec<_> = synced.filter_map(|call| call.rsplit('/').next()).collect();
    synced.sort_unstable();
    assert_eq!(synced, ["_0", "k=a", "t"]);
}
