//! A commit keeps the metadata that another engine wrote.

use datafusion_hive_iceberg::SnapshotSelector;
use datafusion_hive_warehouse::Location;
use serde_json::{Value as Json, json};

use crate::fixture::{CREATE, TestWarehouse};

async fn read_metadata(fixture: &TestWarehouse) -> (Location, Json) {
    let table = fixture.get_table().await.unwrap().unwrap();
    let location = Location::parse(table.get_parameter("metadata_location").unwrap()).unwrap();
    let bytes = fixture.warehouse.stores.read(&location).await.unwrap();
    (location, serde_json::from_slice(&bytes).unwrap())
}

#[tokio::test]
async fn commits_keep_references_and_unknown_fields() {
    const EXTENDED: [&str; 6] = [
        "",
        "/snapshots/0",
        "/schemas/0",
        "/schemas/0/fields/1",
        "/partition-specs/0/fields/0",
        "/snapshot-log/0",
    ];
    for version in 1..=3 {
        let fixture = TestWarehouse::new(false);
        fixture.run_sql(&format!(
            "CREATE TABLE t (n int, k varchar) WITH (type = 'ICEBERG', partitioning = ARRAY['k'], format_version = {version})"
        ))
        .await
        .unwrap();
        fixture.insert(1, "a").await.unwrap();
        let (location, mut original) = read_metadata(&fixture).await;
        let snapshot_id = original["current-snapshot-id"].clone();
        original["refs"] = json!({
            "main": {"snapshot-id": snapshot_id, "type": "branch", "min-snapshots-to-keep": 5},
            "audit": {"snapshot-id": snapshot_id, "type": "branch", "max-snapshot-age-ms": 7},
            "release": {"snapshot-id": snapshot_id, "type": "tag", "vendor": true},
        });
        for pointer in EXTENDED {
            original.pointer_mut(pointer).unwrap()["vendor"] = json!([pointer]);
        }
        let bytes = original.to_string().into();
        fixture
            .warehouse
            .stores
            .put(&location, bytes)
            .await
            .unwrap();

        for sql in [
            "ALTER TABLE t ADD COLUMN extra int",
            "ALTER TABLE t SET PROPERTIES format_version = 3",
        ] {
            fixture.insert(2, "b").await.unwrap();
            fixture.run_sql(sql).await.unwrap();

            let (_, committed) = read_metadata(&fixture).await;
            let mut expected_refs = original["refs"].clone();
            expected_refs["main"]["snapshot-id"] = committed["current-snapshot-id"].clone();
            assert_ne!(committed["current-snapshot-id"], snapshot_id);
            assert_eq!(committed["refs"], expected_refs, "version {version}");
            for pointer in EXTENDED {
                assert_eq!(
                    committed.pointer(pointer).unwrap()["vendor"],
                    json!([pointer])
                );
            }
            let table = fixture.load_iceberg_table().await.unwrap();
            for (name, column_count) in [("release", 2), ("audit", 3)] {
                let referenced = table
                    .at_snapshot(&SnapshotSelector::Reference(name.into()))
                    .unwrap();
                assert_eq!(referenced.snapshot_id(), snapshot_id.as_i64());
                assert_eq!(referenced.fields().len(), column_count);
            }
        }
    }
}

/// A table with the row 1, whose metadata file `edit` has changed.
async fn create_edited_table(
    version: u8,
    edit: impl FnOnce(&mut Json, Vec<String>),
) -> TestWarehouse {
    let fixture = TestWarehouse::new(false);
    let sql = CREATE.replace("WITH (", &format!("WITH (format_version = {version}, "));
    fixture.run_sql(&sql).await.unwrap();
    fixture.insert(1, "a").await.unwrap();
    let (location, mut metadata) = read_metadata(&fixture).await;
    let stores = &fixture.warehouse.stores;
    let files = stores.list(&location.parent().unwrap()).await.unwrap();
    let paths = files.iter().map(|file| file.location.to_string());
    edit(
        &mut metadata,
        paths.filter(|path| path.ends_with("-m0.avro")).collect(),
    );
    stores
        .put(&location, metadata.to_string().into())
        .await
        .unwrap();
    fixture
}

#[tokio::test]
async fn snapshot_without_a_manifest_list_is_read_upgraded_and_expired() {
    let fixture = create_edited_table(1, |metadata, manifests| {
        let snapshot = metadata["snapshots"][0].as_object_mut().unwrap();
        snapshot.shift_remove("manifest-list");
        snapshot.insert("manifests".into(), json!(manifests));
    })
    .await;
    assert_eq!(fixture.describe_state().await, "t iceberg n,k [1]");
    fixture.insert(2, "b").await.unwrap();
    (fixture
        .run_sql("ALTER TABLE t SET PROPERTIES format_version = 2")
        .await)
        .unwrap();
    fixture.insert(3, "b").await.unwrap();
    assert_eq!(
        read_metadata(&fixture).await.1["snapshots"][0].get("manifest-list"),
        None
    );
    (fixture
        .run_sql("ALTER TABLE t EXECUTE expire_snapshots")
        .await)
        .unwrap();
    assert_eq!(fixture.describe_state().await, "t iceberg n,k [1, 2, 3]");
}

#[tokio::test]
async fn void_partition_field_of_a_dropped_column_is_kept() {
    let void = json!({"name": "gone", "transform": "void", "source-id": 9, "field-id": 1001});
    let fixture = create_edited_table(1, |metadata, _| {
        let fields = json!([metadata["partition-spec"][0], void]);
        metadata["partition-specs"] =
            json!([metadata["partition-specs"][0], {"spec-id": 1, "fields": fields}]);
        metadata["partition-spec"] = fields;
        (metadata["default-spec-id"], metadata["last-partition-id"]) = (json!(1), json!(1001));
    })
    .await;
    fixture
        .run_sql("COMMENT ON TABLE t IS 'changed'")
        .await
        .unwrap();
    assert_eq!(fixture.describe_state().await, "t iceberg n,k [1]");
    assert_eq!(
        read_metadata(&fixture).await.1["partition-specs"][1]["fields"][1],
        void
    );
}

#[tokio::test]
async fn unsupported_type_fails_only_the_use_of_its_column() {
    for type_name in ["variant", "timestamptz_ns", "geometry(srid:4326)"] {
        let fixture = create_edited_table(3, |metadata, _| {
            let column = json!({"id": 3, "name": "odd", "required": false, "type": type_name});
            (metadata["schemas"][0]["fields"].as_array_mut().unwrap()).push(column);
            metadata["last-column-id"] = json!(3);
        })
        .await;
        fixture
            .run_sql("ALTER TABLE t CREATE TAG kept")
            .await
            .unwrap();
        assert_eq!(
            read_metadata(&fixture).await.1["schemas"][0]["fields"][2]["type"],
            type_name
        );
        let table = fixture.load_iceberg_table().await.unwrap();
        table.check_columns([0, 1]).unwrap();
        assert!((table.check_columns([2]).unwrap_err().to_string()).contains("column odd"));
        assert!(table.get_write_layout().is_err());
    }
}

#[tokio::test]
async fn error_names_the_invalid_field() {
    for pointer in [
        "/last-column-id",
        "/snapshots/0/timestamp-ms",
        "/schemas/0/fields/1",
    ] {
        let edit =
            |metadata: &mut Json, _| *metadata.pointer_mut(pointer).unwrap() = json!("wrong");
        let fixture = create_edited_table(2, edit).await;
        let message = fixture.load_iceberg_table().await.unwrap_err().to_string();
        assert!(message.contains(&pointer[1..]), "{message}");
    }
}
