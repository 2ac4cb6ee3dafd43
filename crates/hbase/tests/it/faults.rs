//! Servers that are down or slow, or that send errors or malformed replies.

use std::time::{Duration, Instant};

use datafusion_hive_hbase::{HBaseConfig, HBaseTable};
use datafusion_hive_model::ErrorKind::{Corrupt, Unavailable};
use datafusion_hive_model::{Result, TimestampPrecision, TupleDomain};
use futures::TryStreamExt;
use tokio::net::{TcpListener, TcpSocket};

use crate::fake::FakeCluster;
use crate::fake::Reply::{self, Cursor, Disconnect, Exception, Last, More, NoResponse, Raw};
use crate::fixture::{check_error, create_definition, format_rows, read_rows};

fn create_table(quorum: &str) -> HBaseTable {
    let config = HBaseConfig {
        zookeeper_quorum: Some(quorum.into()),
        user: Some("ann".into()),
        timeout_seconds: Some(2),
        ..HBaseConfig::default()
    };
    let table = create_definition("t", "k string; a string; b string", "f:a,f:b", &[]);
    HBaseTable::new(&table, &config, TimestampPrecision::Micros).unwrap()
}

async fn read_with_timeout(quorum: &str) -> Result<Vec<String>> {
    let started = Instant::now();
    let rows = read_rows(&create_table(quorum), &[0, 1, 2]).await;
    assert!(started.elapsed() < Duration::from_secs(10));
    rows
}

async fn check_rows(script: &[Reply], rows: &[&str], starts: &[&str]) {
    let fake = FakeCluster::start(script).await;
    assert_eq!(read_with_timeout(&fake.quorum).await.unwrap(), rows);
    assert_eq!(fake.state.lock().unwrap().starts, starts);
}

async fn check_unavailable(script: &[Reply], cause: &str) {
    let fake = FakeCluster::start(script).await;
    let parts = ["HBase table t", &fake.server, cause];
    check_error(read_with_timeout(&fake.quorum).await, Unavailable, &parts);
}

#[tokio::test]
async fn heartbeats_end_neither_a_row_nor_the_scan() {
    let script = [
        More(""),
        More("1:a=x"),
        More(""),
        More("1:b=y 2:a=z"),
        Last(""),
    ];
    check_rows(&script, &["1|x|y", "2|z|NULL"], &[""]).await;
}

#[tokio::test]
async fn a_broken_scan_resumes_after_its_last_complete_row() {
    for fault in [
        Disconnect,
        Exception("UnknownScannerException", true),
        Exception("exceptions.OutOfOrderScannerNextException", true),
        Exception("exceptions.ScannerResetException", true),
        Exception("exceptions.RegionMovedException", false),
        Exception("CallQueueTooBigException", false),
    ] {
        let script = [More("1:a=x 2:a=old"), fault, Last("2:b=new")];
        check_rows(&script, &["1|x|NULL", "2|NULL|new"], &["", "1\0"]).await;
    }
}

#[tokio::test]
async fn a_scan_that_advances_may_exceed_the_timeout() {
    let mut script = ["1", "2", "3", "4", "5", "6", "7"].map(Cursor).to_vec();
    script.push(Last("8:a=x"));
    check_rows(&script, &["8|x|NULL"], &[""]).await;
}

#[tokio::test]
async fn a_server_that_makes_no_progress_is_an_error() {
    let moved = [Exception("NotServingRegionException", false)];
    tokio::join!(
        check_unavailable(&[NoResponse], "timed out"),
        check_unavailable(&[More("1:a=x 2:a=y"), NoResponse], "timed out"),
        check_unavailable(&[Disconnect], "closed the connection"),
        check_unavailable(&[More("")], "makes no progress"),
        check_unavailable(&[Cursor("1")], "no progress within 2 s"),
        check_unavailable(&moved, "does not serve the region"),
    );
}

#[tokio::test]
async fn a_permanent_failure_is_not_retried() {
    let denied = Exception("security.AccessDeniedException", true);
    check_unavailable(&[denied, Last("")], "rejected user ann").await;
    let other = Exception("RowTooBigException", true);
    check_unavailable(&[other, Last("")], "RowTooBigException").await;
}

#[tokio::test]
async fn bad_replies_are_errors() {
    for bytes in [
        &b"HTTP/1.1 400 Bad Request"[..],
        b"\0\0\0\0",
        b"\0\0\0\x02\xff\xff",
        // Another call's id; five cells announced and none sent; a cell of 4 GiB.
        b"\0\0\0\x04\x02\x08\x09\0",
        b"\0\0\0\x08\x02\x08\x01\x04\x08\x05\x40\0",
        b"\0\0\0\x08\x02\x08\x01\0\xff\xff\xff\xff",
    ] {
        check_unavailable(&[Raw(bytes)], "malformed reply").await;
    }
    let fake = FakeCluster::start(&[More("1:a=x 2:a=x"), Last("1:a=x")]).await;
    check_error(
        read_with_timeout(&fake.quorum).await,
        Corrupt,
        &["out of order"],
    );
}

#[tokio::test]
async fn a_gap_between_regions_is_an_error() {
    let fake = FakeCluster::start(&[Last("")]).await;
    fake.state.lock().unwrap().region_start = "m";
    check_error(
        read_with_timeout(&fake.quorum).await,
        Unavailable,
        &["no region for key"],
    );
}

#[tokio::test]
async fn one_working_zookeeper_is_necessary_and_sufficient() {
    // Bound, so that nothing else takes the port, but not listening.
    let down = TcpSocket::new_v4().unwrap();
    down.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let [down, silent] = [down.local_addr(), silent.local_addr()].map(|a| a.unwrap().to_string());
    check_error(
        read_with_timeout(&down).await,
        Unavailable,
        &["ZooKeeper", &down, "refused"],
    );
    check_error(
        read_with_timeout(&silent).await,
        Unavailable,
        &["ZooKeeper", &silent, "timed out"],
    );
    let fake = FakeCluster::start(&[Last("1:a=x")]).await;
    let quorum = format!("{down}, {silent},{}", fake.quorum);
    assert_eq!(read_with_timeout(&quorum).await.unwrap(), ["1|x|NULL"]);
}

#[tokio::test]
async fn a_limit_closes_the_scanner() {
    let fake = FakeCluster::start(&[More("1:a=x 2:a=y 3:a=z")]).await;
    let table = create_table(&fake.quorum);
    let splits = table.splits(&TupleDomain::new()).await.unwrap();
    let batches: Vec<_> = table
        .scan(&splits[0], &[1], Some(1))
        .try_collect()
        .await
        .unwrap();
    assert_eq!(format_rows(&batches), ["x"]);
    let closed = async {
        while fake.state.lock().unwrap().closed == 0 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(10), closed)
        .await
        .unwrap();
}
