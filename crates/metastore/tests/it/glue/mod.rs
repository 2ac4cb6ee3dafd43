//! The Glue client against a strict fake, and against moto for the filters that the fake ignores.

mod fake;
mod links;
mod server;

use datafusion_hive_metastore::ColumnStatistics;
use datafusion_hive_model::ErrorKind::{Conflict, Unavailable};
use datafusion_hive_model::{Column, Domain, Table, TableKind, Value};
use serde_json::json;

use self::server::Fault::{ConcurrentUpdate, DropReply, Hang, Reject};
use self::server::Server;
use crate::suite::partitions::{create_string_domain, list_partition_values};
use crate::suite::{Fixture, check_error, create_partition, parse_config, with_parameter};

fn create_settings(endpoint: &str) -> serde_json::Value {
    json!({"type": "glue", "endpoint": endpoint, "region": "us-east-1", "access_key_id": "testing", "secret_access_key": "testing-secret"})
}

async fn start_fixture() -> (Server, Fixture) {
    let server = Server::start();
    let fixture = Fixture::new(create_settings(&server.endpoint)).await;
    (server, fixture)
}

conformance!(start_fixture().await.1);

#[tokio::test]
#[ignore = "needs services/glue"]
async fn moto_evaluates_our_expressions() {
    use crate::suite::{partitions, tables};
    let endpoint = std::env::var("DFHIVE_TEST_GLUE")
        .expect("DFHIVE_TEST_GLUE is not set; run just test-services");
    let fixture = async || Fixture::new(create_settings(&endpoint)).await;
    tables::a_table_reads_back_as_written(&fixture().await).await;
    tables::rename_keeps_partitions_and_moves_no_file(&fixture().await).await;
    partitions::partitions_are_added_once_altered_and_dropped(&fixture().await).await;
    partitions::special_characters_in_values_are_preserved(&fixture().await).await;
    partitions::a_filter_fetches_only_matching_partitions(&fixture().await).await;
    partitions::filters_compare_by_type(&fixture().await).await;
}

#[tokio::test]
async fn large_sets_keep_within_every_limit() {
    let (server, f) = start_fixture().await;
    let mut table = f.define_table("t", &["n int"]);
    table.storage.columns.clear();
    let table = f.create_and_read_table(table).await;
    let partitions: Vec<_> = (0..1010)
        .map(|n| create_partition(&table, &[&n.to_string()]))
        .collect();
    let values: Vec<_> = partitions
        .iter()
        .map(|partition| partition.values.clone())
        .collect();
    assert_eq!(
        f.add_partitions(&table, &partitions).await.unwrap(),
        [true; 1010]
    );
    assert_eq!(
        f.get_partitions_by_values(&table, &values)
            .await
            .unwrap()
            .len(),
        1010
    );
    f.alter_partitions(&table, &partitions[..110])
        .await
        .unwrap();
    f.drop_partitions(&table, &values[..60]).await.unwrap();
    let mut names = list_partition_values(&f, &table, &[]).await;
    assert_eq!(names.len(), 950);
    names.dedup();
    assert_eq!(names.len(), 950);
    assert!(
        server
            .take_requests("GetPartitions")
            .iter()
            .any(|request| request["Segment"]["SegmentNumber"] == 7)
    );

    for n in 0..45 {
        f.create_table(&f.define_table(&format!("u{n}"), &[]))
            .await
            .unwrap();
    }
    server.take_requests("GetTable");
    assert_eq!(f.list_tables(&f.schema).await.unwrap().len(), 46);
    assert!(server.take_requests("GetTable").is_empty());

    let mut wide = f.define_table("wide", &[]);
    let column = |n| Column {
        name: format!("c{n}"),
        type_name: "int".into(),
        comment: None,
    };
    wide.storage.columns = (0..110).map(column).collect();
    let statistics: Vec<_> = (0..110)
        .map(|n| ColumnStatistics {
            column: column(n).name,
            ..Default::default()
        })
        .collect();
    let wide = f.create_and_read_table(wide).await;
    f.set_column_statistics(&wide, None, &statistics)
        .await
        .unwrap();
    assert_eq!(
        f.get_column_statistics(&wide, None).await.unwrap().len(),
        110
    );
}

#[tokio::test]
async fn failed_items_of_a_batch_are_sent_again_or_reported() {
    let (server, f) = start_fixture().await;
    let table = f
        .create_and_read_table(f.define_table("t", &["n int"]))
        .await;
    let partitions = ["1", "2", "3"].map(|n| create_partition(&table, &[n]));
    let fail = |codes: &[&'static str]| server.lock_state().catalog.item_failures = codes.into();
    fail(&["ThrottlingException", "InternalServiceException"]);
    assert_eq!(
        f.add_partitions(&table, &partitions).await.unwrap(),
        [true; 3]
    );
    fail(&["AccessDeniedException"]);
    check_error(
        f.alter_partitions(&table, &partitions).await,
        Unavailable,
        "partition [\"1\"]",
    );
    fail(&["ThrottlingException"; 2]);
    f.drop_partitions(&table, &[partitions[0].values.clone()])
        .await
        .unwrap();
    assert_eq!(list_partition_values(&f, &table, &[]).await, ["2", "3"]);
}

#[tokio::test]
async fn a_rejected_expression_falls_back_to_a_weaker_one() {
    let (server, f) = start_fixture().await;
    let table = f
        .create_and_read_table(f.define_table("t", &["c string", "n int"]))
        .await;
    f.add_partitions(
        &table,
        &[["x", "1"], ["x", "2"]].map(|values| create_partition(&table, &values)),
    )
    .await
    .unwrap();
    server.inject_fault("GetPartitions", Reject(400, "InvalidInputException"), 2);
    assert_eq!(
        list_partition_values(
            &f,
            &table,
            &[
                ("c", create_string_domain("x")),
                ("n", Domain::from_values([Value::Integer(2)]))
            ]
        )
        .await,
        ["x|2"]
    );
    let sent: Vec<_> = server
        .take_requests("GetPartitions")
        .iter()
        .map(|request| request["Expression"].clone())
        .collect();
    assert_eq!(
        json!(sent),
        json!(["(c = 'x') AND (n = 2)", "(c = 'x')", null])
    );
}

#[tokio::test]
async fn a_commit_is_sent_again_only_when_throttled() {
    let (server, f) = start_fixture().await;
    let old = f.create_and_read_table(f.define_table("t", &[])).await;
    let (first, second) = (
        with_parameter(&old, "v", "1"),
        with_parameter(&old, "v", "2"),
    );
    server.inject_fault("UpdateTable", Reject(400, "ThrottlingException"), 4);
    f.alter_table(&old, &first).await.unwrap();
    assert_eq!(server.take_requests("UpdateTable").len(), 5);
    for (fault, kind) in [
        (ConcurrentUpdate, Conflict),
        (Reject(500, "InternalServiceException"), Unavailable),
        (DropReply, Unavailable),
    ] {
        server.inject_fault("UpdateTable", fault, 1);
        assert_eq!(
            f.alter_table(&first, &second).await.unwrap_err().kind(),
            kind
        );
        assert_eq!(server.take_requests("UpdateTable").len(), 1);
    }
    server.inject_fault("GetTable", DropReply, 2);
    assert_eq!(f.read_table("t").await, second);
}

#[tokio::test]
async fn a_rename_with_a_commit_conflict_is_rolled_back() {
    let (server, f) = start_fixture().await;
    let old = f.create_and_read_table(f.define_table("old", &[])).await;
    server.inject_fault("UpdateTable", ConcurrentUpdate, 1);
    check_error(
        f.alter_table(
            &old,
            &Table {
                name: "new".into(),
                ..old.clone()
            },
        )
        .await,
        Conflict,
        "old",
    );
    assert_eq!(f.list_tables(&f.schema).await.unwrap(), [old]);
}

#[tokio::test]
async fn an_update_preserves_fields_that_the_model_lacks() {
    let (server, f) = start_fixture().await;
    f.create_and_read_table(f.define_table("t", &[])).await;
    let crawled = json!({"Name": "t", "VersionId": "0", "Owner": "crawler", "Description": "d", "Retention": 3,
        "StorageDescriptor": {"Compressed": true, "Parameters": {"a": "b"}, "SerdeInfo": {"Name": "n"},
            "Columns": [{"Name": "ID", "Type": "int", "Parameters": {"iceberg.field.id": "1"}}]}});
    server
        .lock_state()
        .catalog
        .tables
        .values_mut()
        .next()
        .unwrap()
        .table = crawled.clone();
    let old = f.read_table("t").await;
    assert_eq!(
        (&old.kind, old.storage.columns[0].name.as_str()),
        (&TableKind::External, "id")
    );
    f.alter_table(&old, &with_parameter(&old, "k", "v"))
        .await
        .unwrap();
    let sent = &server.take_requests("UpdateTable")[0]["TableInput"];
    let storage = [
        "Compressed",
        "Parameters",
        "SerdeInfo/Name",
        "Columns/0/Parameters",
    ]
    .map(|path| format!("/StorageDescriptor/{path}"));
    for path in ["/Owner", "/Description", "/Retention"]
        .map(String::from)
        .iter()
        .chain(&storage)
    {
        assert_eq!(sent.pointer(path), crawled.pointer(path), "{path}");
    }
}

#[tokio::test]
async fn a_failing_service_is_never_a_missing_table() {
    for (fault, expected) in [
        (Reject(400, "AccessDeniedException"), "glue:GetTable"),
        (Reject(400, "InvalidSignatureException"), "credentials"),
        (Reject(400, "ThrottlingException"), "request rate"),
        (Reject(404, ""), "HTTP status 404"),
        (Reject(503, ""), "HTTP status 503"),
        (Hang, "timeout_seconds"),
    ] {
        let server = Server::start();
        server.inject_fault("GetTable", fault, 100);
        let mut settings = create_settings(&server.endpoint);
        settings["timeout_seconds"] = 3.into();
        let error = parse_config(settings)
            .open(None)
            .unwrap()
            .get_table("s", "t")
            .await
            .unwrap_err();
        let message = error.to_string();
        assert_eq!(error.kind(), Unavailable, "{message}");
        assert!(
            message.contains(expected)
                && message.contains(&server.endpoint)
                && !message.contains("hunter2"),
            "{message}"
        );
    }
}
