//! Writers and readers at the same time, some of them stalled or killed.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use datafusion_hive_metastore::MetastoreConfig;
use datafusion_hive_model::{ErrorKind, Table};
use datafusion_hive_warehouse::{ListingOptions, Location, StorageRegistry, Warehouse, WriteMode};

use crate::failures::{
    WRITE_KINDS, WriteKind, get_sampling_step, read_content, record_calls, run_all,
};
use crate::faults::{Fault, FaultInjector};
use crate::fixture::{BACKENDS, StorageBackend, TestWarehouse, assert_fails, read_listing_rows};

/// Each statement writes one line to partitions `a` and `b`, so a whole one shows twice.
fn get_complete_statements(rows: &[String]) -> Vec<String> {
    let mut counts = BTreeMap::new();
    for row in rows {
        *counts.entry(row[2..].to_owned()).or_insert(0) += 1;
    }
    assert!(counts.values().all(|count| *count == 2), "{rows:?}");
    counts.into_keys().collect()
}

async fn write_pair(
    fixture: &TestWarehouse,
    table: &Table,
    mode: WriteMode,
    line: &str,
) -> datafusion_hive_model::Result<()> {
    let rows = [format!("a:{line}"), format!("b:{line}")];
    let written = fixture.write(table, mode, &[&rows[0], &rows[1]]).await;
    written.map(drop)
}

/// Runs eight writers and a reader, and returns the acknowledged statements.
async fn run_concurrent_writers(
    fixture: &TestWarehouse,
    table: &Table,
    mode: WriteMode,
    each: usize,
) -> Vec<String> {
    let done = Arc::new(AtomicBool::new(false));
    let overwrites = matches!(mode, WriteMode::Overwrite);
    let (reader, read, stop) = (fixture.clone(), table.clone(), done.clone());
    let reader = tokio::spawn(async move {
        while !stop.load(SeqCst) {
            let listing = reader
                .warehouse
                .list_files(&read, &ListingOptions::default())
                .await;
            match read_listing_rows(&listing.unwrap()).await {
                Ok(rows) => assert!(get_complete_statements(&rows).len() == 1 || !overwrites),
                // A scan may outlive the files that it listed.
                Err(error) => assert!(
                    overwrites && error.kind() == ErrorKind::NotFound,
                    "{error:?}"
                ),
            }
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    });
    let writers = (0..8).map(|writer| {
        let (fixture, table, mode) = (fixture.clone(), table.clone(), mode.clone());
        tokio::spawn(async move {
            let mut acknowledged = Vec::new();
            for line in (0..each).map(|n| format!("{writer}-{n}")) {
                match write_pair(&fixture, &table, mode.clone(), &line).await {
                    Ok(()) => acknowledged.push(line),
                    Err(error) => assert!(
                        overwrites && error.kind() == ErrorKind::Conflict,
                        "{error:?}"
                    ),
                }
            }
            acknowledged
        })
    });
    let mut acknowledged = futures::future::try_join_all(writers)
        .await
        .unwrap()
        .concat();
    done.store(true, SeqCst);
    reader.await.unwrap();
    acknowledged.sort();
    acknowledged
}

pub(crate) async fn check_races(backend: &StorageBackend) {
    let each = 40 / get_sampling_step(10);
    let fixture = TestWarehouse::new(backend);
    let table = fixture.create_table(&[("k", "string")], &[]).await;
    let acknowledged = run_concurrent_writers(&fixture, &table, WriteMode::Append, each).await;
    assert_eq!(acknowledged.len(), 8 * each);
    assert_eq!(
        get_complete_statements(&fixture.rows(&table).await),
        acknowledged
    );

    (write_pair(&fixture, &table, WriteMode::Overwrite, "first").await).unwrap();
    let acknowledged = run_concurrent_writers(&fixture, &table, WriteMode::Overwrite, each).await;
    let last = get_complete_statements(&fixture.read_rows_without_log(&table).await);
    assert!(last.len() == 1 && acknowledged.contains(&last[0]));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn concurrent_appends_succeed_and_are_atomic_for_readers() {
    for backend in &BACKENDS {
        check_races(backend).await;
    }
}

#[tokio::test]
async fn stalled_reader_sees_statements_atomically() {
    let mut cases = Vec::new();
    let kinds = WRITE_KINDS.into_iter().filter(|kind| {
        !matches!(
            kind,
            WriteKind::Create | WriteKind::Drop | WriteKind::Migrate
        )
    });
    for kind in kinds {
        let calls = record_calls(kind, &StorageBackend::Memory).await.len();
        let points = (0..calls).flat_map(|writer| (0..7).map(move |reader| (writer, reader)));
        cases.extend(points.map(|(writer, reader)| async move {
            let (fixture, table) = kind.set_up(&StorageBackend::Memory).await;
            let (reading, faults) = FaultInjector::inject(&fixture, Fault::Stall, reader);
            let all = ListingOptions::default();
            let read = async {
                let listing = reading.warehouse.list_files(&table, &all).await;
                faults.resume();
                listing
            };
            let write = async {
                faults.wait_until_stalled().await;
                let _ = kind
                    .run(
                        &FaultInjector::inject(&fixture, Fault::Crash, writer).0,
                        &table,
                    )
                    .await;
                faults.resume();
            };
            let rows = read_listing_rows(&tokio::join!(read, write).0.unwrap()).await;
            let (old, new) = kind.get_expected_states();
            match rows {
                Ok(rows) => assert!(
                    rows == old.unwrap().0 || rows == new.unwrap().0,
                    "{kind:?} {writer} {reader}: {rows:?}"
                ),
                Err(error) => assert_eq!(error.kind(), ErrorKind::NotFound),
            }
            1
        }));
    }
    let cases = cases.into_iter().step_by(get_sampling_step(29)).collect();
    println!(
        "{} pairs of a stalled reader and a dying writer",
        run_all(&StorageBackend::Memory, cases).await.len()
    );
}

#[tokio::test]
async fn writer_with_expired_lease_preserves_rows_of_other_writers() {
    let mut cases = Vec::new();
    for kind in [
        WriteKind::Append,
        WriteKind::Overwrite,
        WriteKind::Delete,
        WriteKind::Migrate,
    ] {
        let calls = record_calls(kind, &StorageBackend::Memory).await;
        let claim = calls
            .iter()
            .position(|call| call.ends_with(".claim"))
            .unwrap();
        cases.extend((claim + 1..calls.len()).map(|at| async move {
            let (fixture, table) = kind.set_up(&StorageBackend::Memory).await;
            let (stalling, faults) = FaultInjector::inject(&fixture, Fault::Stall, at);
            let meanwhile = async {
                faults.wait_until_stalled().await;
                let table = fixture.get_table().await.unwrap();
                // Enough commits to prune the stalled writer's outcome.
                for _ in 0..4 {
                    fixture.append(&table, &["a:9", "c:9"]).await;
                    fixture.append(&table, &["b:9"]).await;
                }
                faults.resume();
            };
            let (result, ()) = tokio::join!(kind.run(&stalling, &table), meanwhile);
            let (old, new) = kind.get_expected_states();
            let mut expected = if result.is_ok() { new } else { old }.unwrap().0;
            expected.extend(
                ["a:9", "b:9", "c:9"]
                    .repeat(4)
                    .into_iter()
                    .map(String::from),
            );
            // A writer that stalls while it verifies its claim makes a new one, and so runs last.
            expected.retain(|row| !(kind == WriteKind::Delete && at == claim + 1 && row == "a:9"));
            expected.sort();
            let case = format!("{kind:?} at {:?}: {result:?}", faults.calls()[at]);
            assert_eq!(read_content(&fixture).await.unwrap().0, expected, "{case}");
            expected.retain(|row| row != "migrated");
            assert_eq!(
                fixture.read_rows_without_log(&table).await,
                expected,
                "{case}"
            );
            assert!(result.is_ok() || kind != WriteKind::Append, "{case}");
            1
        }));
    }
    let cases = cases.into_iter().step_by(get_sampling_step(5)).collect();
    println!(
        "{} stalled writers",
        run_all(&StorageBackend::Memory, cases).await.len()
    );
}

#[tokio::test]
async fn overwrite_fails_if_partitions_changed_after_read() {
    for backend in &BACKENDS {
        let fixture = TestWarehouse::new(backend);
        let table = fixture.create_table(&[("k", "string")], &[]).await;
        fixture.append(&table, &["a:1"]).await;

        let write = fixture
            .stage_rows(&table, WriteMode::Overwrite, &["a:2"])
            .await
            .unwrap();
        fixture.append(&table, &["b:3"]).await;
        write.commit().await.unwrap();

        let write = fixture
            .stage_rows(&table, WriteMode::Overwrite, &["a:4"])
            .await
            .unwrap();
        fixture.append(&table, &["a:5"]).await;
        assert_fails(
            write.commit().await,
            "partition k=a of default.t was written to",
        );

        let read = fixture
            .warehouse
            .list_files(&table, &ListingOptions::default())
            .await
            .unwrap();
        fixture.put("t/k=a/from-hive", "6\n").await;
        let write = fixture
            .stage_rows(&table, WriteMode::Overwrite, &["a:7"])
            .await
            .unwrap();
        write.record_read(&read);
        assert_fails(write.commit().await, "was written to");
        assert_eq!(fixture.rows(&table).await, ["a:2", "a:5", "a:6", "b:3"]);
    }
}

#[tokio::test]
async fn log_is_pruned_and_overwrite_detects_pruned_commit() {
    let fixture = TestWarehouse::new(&StorageBackend::Memory);
    let table = fixture.create_table(&[("k", "string")], &[]).await;
    let reads = || async {
        let (watched, faults) = FaultInjector::record(&fixture);
        watched
            .warehouse
            .list_partitions(&table, &ListingOptions::default())
            .await
            .unwrap();
        faults
            .calls()
            .iter()
            .filter(|call| call.contains("_dfhive"))
            .count()
    };
    let clashing = fixture
        .stage_rows(&table, WriteMode::Overwrite, &["a:0"])
        .await
        .unwrap();
    let apart = fixture
        .stage_rows(&table, WriteMode::Overwrite, &["c:0"])
        .await
        .unwrap();
    fixture.append(&table, &["a:1"]).await;
    assert_eq!(reads().await, 2);
    for _ in 0..10_000 / get_sampling_step(80) {
        fixture.append(&table, &["b:"]).await;
    }
    assert_eq!(reads().await, 2);
    assert!(fixture.list_all_files("t/_dfhive/log").await.len() < 240);
    assert_fails(clashing.commit().await, "was written to");
    apart.commit().await.unwrap();
}

#[tokio::test]
async fn write_waits_for_migration_and_then_fails() {
    for backend in &BACKENDS {
        let fixture = TestWarehouse::new(backend);
        let table = fixture.create_table(&[], &[]).await;
        let write = fixture
            .stage_rows(&table, WriteMode::Append, &["1"])
            .await
            .unwrap();
        let table_lock = fixture.warehouse.lock_table(&table).await.unwrap();
        let commit = tokio::spawn(async move { write.commit().await });
        tokio::time::sleep(Duration::from_millis(50)).await;
        assert!(!commit.is_finished());
        let mut iceberg = table.clone();
        iceberg
            .parameters
            .insert("table_type".into(), "ICEBERG".into());
        table_lock.alter_table(&iceberg).await.unwrap();
        table_lock.release().await;
        assert_fails(commit.await.unwrap(), "migrated");
        assert!(fixture.read_rows_without_log(&table).await.is_empty());
    }
}

const SHARED_DIRECTORY_VARIABLE: &str = "DFHIVE_TEST_KILL_DIRECTORY";

fn open_warehouse(directory: &str) -> TestWarehouse {
    let metastore = MetastoreConfig::default()
        .open(Some(directory.as_ref()))
        .unwrap();
    let mut fixture = TestWarehouse::new(&StorageBackend::Memory);
    fixture.warehouse = Warehouse::new(
        metastore,
        StorageRegistry::default(),
        Location::parse(directory).unwrap(),
    );
    fixture
}

/// Runs again in child processes, each of which appends until it is killed.
#[tokio::test]
async fn killed_processes_lose_no_acknowledged_row_and_cause_no_wait() {
    if let Ok(directory) = std::env::var(SHARED_DIRECTORY_VARIABLE) {
        let fixture = open_warehouse(&directory);
        let table = fixture.get_table().await.unwrap();
        for line in (0..1000).map(|n| format!("{}-{n}", std::process::id())) {
            write_pair(&fixture, &table, WriteMode::Append, &line)
                .await
                .unwrap();
            println!("\nacknowledged {line}");
        }
        return;
    }
    let directory = tempfile::tempdir().unwrap();
    let fixture = open_warehouse(directory.path().to_str().unwrap());
    let table = fixture.create_table(&[("k", "string")], &[]).await;
    let mut acknowledged = Vec::new();
    for _ in 0..25 / get_sampling_step(25) {
        let spawn = |_| {
            Command::new(std::env::current_exe().unwrap())
                .args(["killed_processes", "--nocapture"])
                .env(SHARED_DIRECTORY_VARIABLE, directory.path())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap()
        };
        for mut child in Vec::from_iter((0..8).map(spawn)) {
            let lines = BufReader::new(child.stdout.take().unwrap()).lines();
            let mut lines =
                lines.filter_map(|line| Some(line.ok()?.strip_prefix("acknowledged ")?.to_owned()));
            acknowledged.push(lines.next().unwrap());
            std::thread::sleep(Duration::from_micros(u64::from(child.id()) * 7919 % 20_000));
            child.kill().unwrap();
            child.wait().unwrap();
            acknowledged.extend(lines);
        }
        let seen = get_complete_statements(&fixture.rows(&table).await);
        assert!(acknowledged.iter().all(|line| seen.contains(line)));
    }
    let mut long_timeout = fixture.clone();
    long_timeout.warehouse.writer_timeout = Duration::from_secs(3600);
    let rows = fixture.rows(&table).await;
    long_timeout.append(&table, &["a:"]).await;
    assert_eq!(fixture.read_rows_without_log(&table).await, rows);
    assert!(fixture.list_all_files("t/_dfhive/stage").await.is_empty());
}
