//! Which files maintenance and commits delete, and which they keep.

use std::collections::BTreeSet;

use datafusion_hive_iceberg::{ExpiryOptions, SnapshotOperation};
use datafusion_hive_model::ErrorKind;
use datafusion_hive_warehouse::Location;

use crate::faults::{Fault, FaultInjector};
use crate::fixture::{CREATE, EXPIRE_ALL, ONE_DAY, TestWarehouse};

/// The names of the files in `directory` of the warehouse that end with `suffix`.
async fn list_files(fixture: &TestWarehouse, directory: &str, suffix: &str) -> BTreeSet<String> {
    let directory = fixture.warehouse.root.join(directory).unwrap();
    let files = fixture.warehouse.stores.list(&directory).await.unwrap();
    let names = files.iter().map(|file| file.location.name().to_owned());
    names.filter(|name| name.ends_with(suffix)).collect()
}

async fn is_stored(fixture: &TestWarehouse, location: &Location) -> bool {
    fixture.warehouse.stores.head(location).await.is_ok()
}

/// A table whose row 1 has been overwritten with 2.
async fn create_overwritten_table() -> TestWarehouse {
    let fixture = TestWarehouse::new(true);
    fixture.run_sql(CREATE).await.unwrap();
    fixture.insert(1, "a").await.unwrap();
    let table = fixture.load_iceberg_table().await.unwrap();
    (fixture
        .commit(&table, 2, "a", SnapshotOperation::Overwrite)
        .await)
        .unwrap();
    fixture
}

#[tokio::test]
async fn expiry_deletes_exactly_the_files_of_its_dry_run() {
    let fixture = create_overwritten_table().await;
    let table = fixture.load_iceberg_table().await.unwrap();
    let options = ExpiryOptions {
        dry_run: true,
        ..EXPIRE_ALL
    };
    let planned = table.expire_snapshots(options).await.unwrap();
    // The manifest list, the manifest and the data file of the first snapshot.
    assert_eq!((planned.snapshot_count, planned.files.len()), (1, 3));
    assert_eq!(planned.to_batch(true).unwrap().num_rows(), 4);
    for (file, size) in &planned.files {
        assert_eq!(
            fixture.warehouse.stores.head(file).await.unwrap().meta.size,
            *size
        );
    }
    assert_eq!(
        table.expire_snapshots(EXPIRE_ALL).await.unwrap().files,
        planned.files
    );
    for file in planned.files.keys() {
        assert!(!is_stored(&fixture, file).await, "{file}");
    }
    assert_eq!(fixture.describe_state().await, "t iceberg n,k [2]");
}

#[tokio::test]
async fn table_without_garbage_collection_loses_no_file() {
    let fixture = create_overwritten_table().await;
    let sql = "ALTER TABLE t SET TBLPROPERTIES ('gc.enabled' = 'false', 'write.metadata.previous-versions-max' = '1')";
    fixture.put_data_file("t/data/orphan.parquet", 7).await;
    let before = list_files(&fixture, "t", "").await;
    fixture.age_files();
    fixture.run_sql(sql).await.unwrap();
    for procedure in ["expire_snapshots", "remove_orphan_files"] {
        (fixture
            .run_sql(&format!("ALTER TABLE t EXECUTE {procedure}"))
            .await)
            .unwrap();
    }
    assert!(list_files(&fixture, "t", "").await.is_superset(&before));
}

#[tokio::test]
async fn original_files_are_deleted_only_if_the_hive_table_was_managed() {
    for is_managed in [true, false] {
        let fixture = TestWarehouse::new(true);
        let location = fixture.warehouse.root.join("t").unwrap();
        let columns = "TABLE t (n int) PARTITIONED BY (k string) STORED AS PARQUET";
        let sql = match is_managed {
            true => format!("CREATE {columns}"),
            false => format!("CREATE EXTERNAL {columns} LOCATION '{location}'"),
        };
        fixture.run_sql(&sql).await.unwrap();
        fixture.insert(1, "a").await.unwrap();
        (fixture
            .run_sql("ALTER TABLE t SET PROPERTIES type = 'ICEBERG'")
            .await)
            .unwrap();
        fixture.insert(2, "a").await.unwrap();
        fixture.run_sql("TRUNCATE t").await.unwrap();
        fixture.age_files();
        for procedure in ["expire_snapshots", "remove_orphan_files"] {
            (fixture
                .run_sql(&format!("ALTER TABLE t EXECUTE {procedure}"))
                .await)
                .unwrap();
        }
        assert_eq!(
            list_files(&fixture, "t/k=a", "").await.is_empty(),
            is_managed
        );
        assert!(list_files(&fixture, "t/_iceberg/data", "").await.is_empty());
        let names = list_files(&fixture, "t/_iceberg/metadata", ".json").await;
        assert!(names.iter().any(|name| name.starts_with("hive-table")));
    }
}

#[tokio::test]
async fn orphan_removal_deletes_only_old_data_files_in_its_own_directories() {
    let fixture = create_overwritten_table().await;
    let orphan = fixture.put_data_file("t/data/k=a/orphan.parquet", 7).await;
    fixture.put_data_file("t/exports/report.parquet", 7).await;
    let nested = fixture.put_data_file("t/data/nested/rows.parquet", 7).await;
    let directory = nested.parent().unwrap();
    let sql =
        format!("CREATE EXTERNAL TABLE nested (n int) STORED AS PARQUET LOCATION '{directory}'");
    fixture.run_sql(&sql).await.unwrap();
    let notes = fixture.warehouse.root.join("t/data/notes.txt").unwrap();
    (fixture.warehouse.stores.put(&notes, "text".into()).await).unwrap();
    fixture.age_files();
    fixture
        .put_data_file("t/data/k=a/uncommitted.parquet", 7)
        .await;

    let mut expected = list_files(&fixture, "t", "").await;
    expected.remove(orphan.name());
    let table = fixture.load_iceberg_table().await.unwrap();
    for dry_run in [true, false] {
        let report = table
            .remove_orphan_files(Some(ONE_DAY), dry_run)
            .await
            .unwrap();
        assert_eq!(Vec::from_iter(report.files.keys()), [&orphan]);
    }
    assert_eq!(list_files(&fixture, "t", "").await, expected);
}

#[tokio::test]
async fn orphan_removal_spares_an_unregistered_table_at_the_same_location() {
    let fixture = create_overwritten_table().await;
    (fixture.warehouse.metastore.drop_table("default", "t").await).unwrap();
    let location = fixture.warehouse.root.join("t").unwrap();
    let sql = format!("CREATE TABLE t (n int) WITH (type = 'iceberg', location = '{location}')");
    fixture.run_sql(&sql).await.unwrap();
    fixture.age_files();
    let table = fixture.load_iceberg_table().await.unwrap();
    let report = table
        .remove_orphan_files(Some(ONE_DAY), false)
        .await
        .unwrap();
    assert!(report.files.is_empty() && report.warnings[0].contains("another table"));
}

#[tokio::test]
async fn commits_keep_eleven_metadata_files_and_a_stale_writer_still_commits() {
    let fixture = create_overwritten_table().await;
    let stale = fixture.load_iceberg_table().await.unwrap();
    for n in 3..=16 {
        fixture.insert(n, "a").await.unwrap();
    }
    (fixture
        .run_sql("ALTER TABLE t EXECUTE expire_snapshots")
        .await)
        .unwrap();
    (fixture
        .commit(&stale, 17, "a", SnapshotOperation::Append)
        .await)
        .unwrap();
    assert_eq!(list_files(&fixture, "t", ".metadata.json").await.len(), 11);
    let entry = fixture.get_table().await.unwrap().unwrap();
    for (key, expected) in [
        ("numRows", "16"),
        ("numFiles", "16"),
        ("snapshot-count", "2"),
    ] {
        assert_eq!(entry.get_parameter(key), Some(expected), "{key}");
    }
}

#[tokio::test]
async fn commit_without_retries_fails_at_a_conflict_and_leaves_no_file() {
    let fixture = create_overwritten_table().await;
    let sql = "ALTER TABLE t SET TBLPROPERTIES ('commit.retry.num-retries' = '0')";
    fixture.run_sql(sql).await.unwrap();
    let stale = fixture.load_iceberg_table().await.unwrap();
    fixture.insert(3, "a").await.unwrap();
    let before = list_files(&fixture, "t", "").await;
    let result = fixture
        .commit(&stale, 4, "a", SnapshotOperation::Append)
        .await;
    assert_eq!(result.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(list_files(&fixture, "t", "").await, before);
}

#[tokio::test]
async fn commit_that_the_metastore_rejects_is_a_failure_and_leaves_no_file() {
    let (watched, faults) = FaultInjector::record(&create_overwritten_table().await);
    watched.insert(3, "a").await.unwrap();
    let at = faults.calls().iter().position(|call| call == "alter_table");
    let fixture = create_overwritten_table().await;
    let before = list_files(&fixture, "t", "").await;
    let (denied, _) = FaultInjector::inject(&fixture, Fault::Reject, at.unwrap());
    let message = denied.insert(3, "a").await.unwrap_err().to_string();
    assert!(
        message.contains("access denied") && !message.contains("unknown"),
        "{message}"
    );
    assert_eq!(list_files(&fixture, "t", "").await, before);
}
