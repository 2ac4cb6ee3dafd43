//! Key ranges, and scans of a real HBase whose regions change under them.

use std::ops::Bound::{Excluded, Included, Unbounded};
use std::time::Duration;

use datafusion_hive_hbase::{HBaseConfig, HBaseTable, Split};
use datafusion_hive_model::ErrorKind::{Invalid, NotFound, Unavailable};
use datafusion_hive_model::{Domain, TimestampPrecision, TupleDomain, Value};
use futures::{StreamExt, TryStreamExt};

use crate::fixture::{
    check_error, create_definition, format_rows, get_quorum, open_table, put_cells, read_rows,
    read_where, run_control_command,
};

fn key_in(domain: Domain) -> TupleDomain {
    TupleDomain::from([("k".into(), domain)])
}

async fn check_keys(table: &HBaseTable, domain: Domain, splits: usize, keys: &[&str]) {
    let constraint = key_in(domain);
    assert_eq!(table.splits(&constraint).await.unwrap().len(), splits);
    assert_eq!(read_where(table, &[0], &constraint).await.unwrap(), keys);
}

/// A table of the keys 000 to 299, read ten at a time.
async fn create_numbered_table(name: &str, splits: &[&str]) -> (HBaseTable, Vec<String>) {
    run_control_command(&[&["create", name, "f"], splits].concat()).await;
    put_cells(name, (0..300).map(|n| format!("{n:03} f v 1 {n}"))).await;
    let table = open_table(
        name,
        "k string; v int",
        "f:v",
        &[("hbase.scan.cache", "10")],
    );
    (table, (0..300).map(|n| format!("{n:03}|{n}")).collect())
}

/// Reads the table, and lets `change` happen after the first batch.
async fn read_during_change(table: &HBaseTable, change: impl Future<Output = ()>) -> Vec<String> {
    let splits = table.splits(&TupleDomain::new()).await.unwrap();
    let scans = futures::stream::iter(&splits).map(|split| table.scan(split, &[0, 1], None));
    let mut stream = scans.flatten();
    let mut batches = vec![stream.try_next().await.unwrap().unwrap()];
    assert!(batches[0].num_rows() <= 10);
    change.await;
    batches.extend(stream.try_collect::<Vec<_>>().await.unwrap());
    format_rows(&batches)
}

#[tokio::test]
#[ignore = "needs services/hbase"]
async fn string_keys_select_regions_and_ranges() {
    let (table, _) = create_numbered_table("ranges", &["100", "200"]).await;
    let text = |text: &str| Value::String(text.into());
    let range = |low, high| Domain::new([(low, high)], false);
    let points = Domain::from_values(["005", "007", "nope", "299"].map(text));
    check_keys(&table, points, 2, &["005", "007", "299"]).await;
    let across = range(Excluded(text("098")), Included(text("100")));
    check_keys(&table, across, 2, &["099", "100"]).await;
    check_keys(
        &table,
        range(Included(text("099")), Excluded(text("100"))),
        1,
        &["099"],
    )
    .await;
    check_keys(&table, range(Unbounded, Excluded(text(""))), 0, &[]).await;
    check_keys(
        &table,
        Domain::from_values([text(&"9".repeat(40_000))]),
        1,
        &[],
    )
    .await;

    let splits = table.splits(&TupleDomain::new()).await.unwrap();
    let sent: Split = serde_json::from_str(&serde_json::to_string(&splits[1]).unwrap()).unwrap();
    for limit in [0, 1, 25, 1000] {
        let batches: Vec<_> = table
            .scan(&sent, &[1], Some(limit))
            .try_collect()
            .await
            .unwrap();
        let expected: Vec<_> = (100..200).take(limit).map(|n| n.to_string()).collect();
        assert_eq!(format_rows(&batches), expected);
    }
}

#[tokio::test]
#[ignore = "needs services/hbase"]
async fn numeric_keys_are_narrowed_only_in_binary() {
    run_control_command(&["create", "signed", "f", "int=10", "int=-10"]).await;
    let keys = [i32::MIN, -11, -1, 0, 1, 10, i32::MAX];
    put_cells("signed", keys.map(|key| format!("int={key} f b 1 x"))).await;
    put_cells("signed", ["07 f t 1 x", "+7 f t 1 x", "10 f t 1 x"]).await;
    let between = |low, high| {
        Domain::new(
            [(
                Included(Value::Integer(low)),
                Included(Value::Integer(high)),
            )],
            false,
        )
    };
    let binary = open_table("signed", "k int; v string", ":key#b,f:b", &[]);
    check_keys(&binary, between(-1, 1), 2, &["0", "1", "-1"]).await;
    check_keys(&binary, between(i64::MIN, -11), 1, &["-2147483648", "-11"]).await;
    check_keys(&binary, between(2, i64::MAX), 2, &["10", "2147483647"]).await;
    let text = open_table("signed", "k int; v string", ":key,f:t", &[]);
    check_keys(&text, between(7, 7), 3, &["7", "7", "10"]).await;
}

#[tokio::test]
#[ignore = "needs services/hbase"]
async fn a_scan_follows_a_move() {
    let (table, rows) = create_numbered_table("moving", &["150"]).await;
    let before = table.splits(&TupleDomain::new()).await.unwrap();
    assert_eq!(
        read_during_change(&table, run_control_command(&["move", "moving"])).await,
        rows
    );
    assert_ne!(table.splits(&TupleDomain::new()).await.unwrap(), before);
}

#[tokio::test]
#[ignore = "needs services/hbase"]
async fn a_scan_follows_a_split() {
    let (table, rows) = create_numbered_table("splitting", &[]).await;
    assert_eq!(
        read_during_change(&table, run_control_command(&["split", "splitting", "150"])).await,
        rows
    );
    assert_eq!(table.splits(&TupleDomain::new()).await.unwrap().len(), 2);
    assert_eq!(read_rows(&table, &[0, 1]).await.unwrap(), rows);
}

#[tokio::test]
#[ignore = "needs services/hbase"]
async fn a_scan_stays_in_its_range_after_a_merge() {
    let (table, rows) = create_numbered_table("merging", &["150"]).await;
    assert_eq!(
        read_during_change(&table, run_control_command(&["merge", "merging"])).await,
        rows
    );
    assert_eq!(table.splits(&TupleDomain::new()).await.unwrap().len(), 1);
}

#[tokio::test]
#[ignore = "needs services/hbase"]
async fn a_scan_outlives_its_scanner() {
    let (table, mut rows) = create_numbered_table("expiring", &[]).await;
    // Only a new scanner can see this row, so it proves that the first one expired.
    let wait = async {
        put_cells("expiring", ["300 f v 1 300"]).await;
        tokio::time::sleep(Duration::from_secs(7)).await;
    };
    rows.push("300|300".into());
    assert_eq!(read_during_change(&table, wait).await, rows);
}

#[tokio::test]
#[ignore = "needs services/hbase"]
async fn rows_larger_than_a_reply_arrive_complete() {
    run_control_command(&["create", "wide", "f,g"]).await;
    let value = "7".repeat(100_000);
    for key in ["a", "b", "c"] {
        put_cells("wide", (10..60).map(|n| format!("{key} f {n} 1 {value}"))).await;
        put_cells("wide", [format!("{key} g last 1 {key}")]).await;
    }
    let columns = "k string; m map<int,varchar(1)>; v string; w string";
    let table = open_table("wide", columns, "f:,g:last,g:none", &[]);
    let map = Vec::from_iter((10..60).map(|n| format!("{n}: 7"))).join(", ");
    let rows = ["a", "b", "c"].map(|key| format!("{{{map}}}|{key}"));
    assert_eq!(read_rows(&table, &[1, 2]).await.unwrap(), rows);
    assert_eq!(
        read_during_change(&table, run_control_command(&["move", "wide"]))
            .await
            .len(),
        3
    );
    // One batch means one reply, so the large cells stayed on the server.
    let splits = table.splits(&TupleDomain::new()).await.unwrap();
    for projection in [&[][..], &[2]] {
        let batch = table.scan(&splits[0], projection, None).try_next().await;
        assert_eq!(batch.unwrap().unwrap().num_rows(), 3);
    }
}

#[tokio::test]
#[ignore = "needs services/hbase"]
async fn empty_missing_and_disabled_tables_differ() {
    for name in ["db.states", "db.states-2", "db.states2"] {
        run_control_command(&["create", name, "f"]).await;
    }
    put_cells("db.states-2", ["a f v 1 x"]).await;
    let new = |name, mapping, parent| {
        let quorum = get_quorum();
        let properties = [
            ("hbase.zookeeper.quorum", &*quorum),
            ("zookeeper.znode.parent", parent),
        ];
        let mut table = create_definition(name, "k string; v string", mapping, &properties);
        table.schema = "db".into();
        HBaseTable::new(&table, &HBaseConfig::default(), TimestampPrecision::Micros).unwrap()
    };
    let table = new("states", "f:v", "/hbase");
    assert!(read_rows(&table, &[0]).await.unwrap().is_empty());
    check_error(
        read_rows(&new("state", "f:v", "/hbase"), &[0]).await,
        NotFound,
        &["db.state"],
    );
    check_error(
        read_rows(&new("states", "x:v", "/hbase"), &[0]).await,
        Invalid,
        &["family x"],
    );
    let wrong_parent = read_rows(&new("states", "f:v", "/other"), &[0]).await;
    check_error(
        wrong_parent,
        Unavailable,
        &["/other/meta-region-server", "znode_parent"],
    );

    let splits = table.splits(&TupleDomain::new()).await.unwrap();
    run_control_command(&["disable", "db.states"]).await;
    check_error(read_rows(&table, &[0]).await, Unavailable, &["disabled"]);
    check_error(
        table.scan(&splits[0], &[0], None).try_next().await,
        Unavailable,
        &["disabled"],
    );
}
