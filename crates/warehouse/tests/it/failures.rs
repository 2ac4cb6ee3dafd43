//! Injects a fault at each call of each kind of write: the call fails, its response is lost, or the
//! process crashes. The table must hold all its old rows or all its new rows, and recover.
//!
//! A run tries a sample of the points. With `DFHIVE_TEST_LONG` set it tries them all.

use std::time::Duration;

use chrono::Utc;
use datafusion_hive_model::{Result, Table, Value};
use datafusion_hive_warehouse::{ListingOptions, LoadMode, WriteMode};

use crate::faults::{Fault, FaultInjector};
use crate::fixture::{BACKENDS, StorageBackend, TestWarehouse, select_values, to_string_value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum WriteKind {
    Append,
    AppendProjected,
    Overwrite,
    OverwriteWhole,
    Create,
    Load,
    Reload,
    Optimize,
    Delete,
    Truncate,
    Drop,
    Migrate,
}

pub(crate) const WRITE_KINDS: [WriteKind; 12] = [
    WriteKind::Append,
    WriteKind::AppendProjected,
    WriteKind::Overwrite,
    WriteKind::OverwriteWhole,
    WriteKind::Create,
    WriteKind::Load,
    WriteKind::Reload,
    WriteKind::Optimize,
    WriteKind::Delete,
    WriteKind::Truncate,
    WriteKind::Drop,
    WriteKind::Migrate,
];

/// The rows, and the names of the partitions, or `None` if there is no table.
type TableContent = Option<(Vec<String>, Vec<String>)>;

fn parse_content(rows: &str, partitions: &str) -> TableContent {
    let words = |text: &str| text.split_whitespace().map(Into::into).collect();
    Some((words(rows), words(partitions)))
}

impl WriteKind {
    pub(crate) async fn set_up(self, backend: &StorageBackend) -> (TestWarehouse, Table) {
        let mut fixture = TestWarehouse::new(backend);
        // A writer without heartbeats in these tests has crashed or stalled, so the timeout is
        // short.
        fixture.warehouse.writer_timeout = Duration::from_millis(match backend {
            StorageBackend::Service(..) => 1000,
            _ => 100,
        });
        let projection = [
            ("projection.enabled", "true"),
            ("projection.k.type", "enum"),
            ("projection.k.values", "a,b,c"),
        ];
        let table = match self {
            Self::Create => {
                return (
                    fixture.clone(),
                    fixture.define_table(&[("k", "string")], &[]),
                );
            }
            Self::OverwriteWhole => fixture.create_table(&[], &[]).await,
            Self::AppendProjected => fixture.create_table(&[("k", "string")], &projection).await,
            _ => fixture.create_table(&[("k", "string")], &[]).await,
        };
        fixture.append(&table, &["a:1", "a:2", "b:3"]).await;
        if self == Self::Reload {
            fixture.put("t/k=a/x", "0\n").await;
        }
        if matches!(self, Self::Load | Self::Reload) {
            fixture.put("in/x", "4\n").await;
            fixture.put("in/y", "5\n").await;
        }
        let table = fixture.get_table().await.unwrap();
        (fixture, table)
    }

    pub(crate) fn get_expected_states(self) -> (TableContent, TableContent) {
        let old = parse_content("a:1 a:2 b:3", "k=a k=b");
        let new = match self {
            Self::Append => parse_content("a:1 a:2 a:4 b:3 c:5", "k=a k=b k=c"),
            Self::AppendProjected => {
                let all = "k=a k=b k=c";
                return (
                    parse_content("a:1 a:2 b:3", all),
                    parse_content("a:1 a:2 a:4 b:3 c:5", all),
                );
            }
            Self::Overwrite => parse_content("a:4 c:5", "k=a k=b k=c"),
            Self::OverwriteWhole => {
                return (parse_content("a:1 a:2 b:3", ""), parse_content("4 5", ""));
            }
            Self::Create => return (None, parse_content("a:4 c:5", "k=a k=c")),
            Self::Load => parse_content("a:1 a:2 b:3 c:4 c:5", "k=a k=b k=c"),
            Self::Reload => {
                return (
                    parse_content("a:0 a:1 a:2 b:3", "k=a k=b"),
                    parse_content("a:4 a:5 b:3", "k=a k=b"),
                );
            }
            Self::Optimize => parse_content("a:12 b:3", "k=a k=b"),
            Self::Delete => parse_content("b:3", "k=b"),
            Self::Truncate => parse_content("", "k=a k=b"),
            Self::Drop => None,
            Self::Migrate => parse_content("a:1 a:2 b:3 migrated", "k=a k=b"),
        };
        (old, new)
    }

    pub(crate) async fn run(self, fixture: &TestWarehouse, table: &Table) -> Result<()> {
        let warehouse = &fixture.warehouse;
        let a = select_values("k", [Value::String("a".into())]);
        match self {
            Self::Append | Self::AppendProjected => {
                fixture
                    .write(table, WriteMode::Append, &["a:4", "c:5"])
                    .await
            }
            Self::Overwrite => {
                fixture
                    .write(table, WriteMode::Overwrite, &["a:4", "b:", "c:5"])
                    .await
            }
            Self::OverwriteWhole => {
                fixture
                    .write(table, WriteMode::Overwrite, &["4", "5"])
                    .await
            }
            Self::Create => {
                fixture
                    .write(table, WriteMode::Create, &["a:4", "c:5"])
                    .await
            }
            Self::Load | Self::Reload => {
                let (mode, key) = if self == Self::Load {
                    (WriteMode::Append, "c")
                } else {
                    (WriteMode::Overwrite, "a")
                };
                let write = warehouse.begin_transaction(table, mode, Utc::now()).await?;
                let destination = write.get_destination(&[to_string_value(key)]).await?;
                for file in warehouse.stores.list(&fixture.at("in")).await? {
                    write.load_file(&destination, &file, LoadMode::Move).await?;
                }
                write.commit().await
            }
            Self::Optimize => {
                let files = warehouse
                    .list_files(table, &a)
                    .await?
                    .partitions
                    .remove(0)
                    .files;
                fixture
                    .write(table, WriteMode::Replace(files), &["a:12"])
                    .await
            }
            Self::Delete => warehouse.delete_partitions(table, &a).await,
            Self::Truncate => warehouse.truncate(table, &ListingOptions::default()).await,
            Self::Drop => warehouse.drop_table(table, true).await,
            Self::Migrate => {
                let table_lock = warehouse.lock_table(table).await?;
                let mut new = table.clone();
                new.parameters.insert("migrated".into(), "true".into());
                let altered = table_lock.alter_table(&new).await;
                table_lock.release().await;
                return altered;
            }
        }
        .map(drop)
    }
}

pub(crate) async fn read_content(fixture: &TestWarehouse) -> TableContent {
    let table = fixture.get_table().await?;
    let mut rows = fixture.rows(&table).await;
    rows.extend(
        table
            .is_parameter_true("migrated")
            .then(|| "migrated".into()),
    );
    let listing = fixture
        .warehouse
        .list_partitions(&table, &ListingOptions::default())
        .await;
    let names = listing
        .unwrap()
        .partitions
        .into_iter()
        .map(|found| found.name);
    Some((rows, names.filter(|name| !name.is_empty()).collect()))
}

/// Writes one more row, which also recovers, and checks everything that is then on storage.
async fn check_recovery(fixture: &TestWarehouse, kind: WriteKind, seen: &TableContent, case: &str) {
    let table = match fixture.get_table().await {
        Some(table) => table,
        None => fixture.create_table(&[("k", "string")], &[]).await,
    };
    let mut expected = seen.clone().unwrap_or_default().0;
    expected.retain(|row| row != "migrated");
    assert_eq!(fixture.rows(&table).await, expected, "{case}");
    fixture.append(&table, &["b:9"]).await;
    expected.push("b:9".into());
    expected.sort();
    assert_eq!(fixture.rows(&table).await, expected, "{case}");
    assert_eq!(
        fixture.read_rows_without_log(&table).await,
        expected,
        "{case}"
    );

    let table = fixture.get_table().await.unwrap();
    let leftovers = || async {
        let mut files = fixture.list_all_files("t/_dfhive").await;
        files.retain(|file| !file.starts_with("log/"));
        files
    };
    for _ in 0..200 {
        if leftovers().await.is_empty() {
            break;
        }
        fixture.warehouse.recover_table(&table).await.unwrap();
        tokio::time::sleep(fixture.warehouse.writer_timeout / 10).await;
    }
    assert_eq!(leftovers().await, [""; 0], "{case}");
    let data = fixture
        .warehouse
        .stores
        .list(&fixture.at("t"))
        .await
        .unwrap();
    assert_eq!(data.len(), expected.len(), "{case}");
    assert_eq!(table.get_parameter("dfhive.commit"), None, "{case}");
    let listing = fixture
        .warehouse
        .list_files(&table, &ListingOptions::default())
        .await;
    for partition in listing.unwrap().partitions {
        let stored = partition
            .parameters
            .get("numRows")
            .or(table.parameters.get("numRows"));
        let counted = partition.files.len().to_string();
        // `Reload` starts with a file that the stored counts do not include.
        assert!(
            kind == WriteKind::Reload || stored.is_none_or(|stored| *stored == counted),
            "{case}"
        );
    }
    if matches!(kind, WriteKind::Load | WriteKind::Reload) && *seen == kind.get_expected_states().0
    {
        assert_eq!(fixture.list_all_files("in").await, ["x", "y"], "{case}");
    }
}

/// Returns the step between sampled fault points: `quick`, or 1 in a long run.
pub(crate) fn get_sampling_step(quick: usize) -> usize {
    std::env::var_os("DFHIVE_TEST_LONG").map_or(quick, |_| 1)
}

pub(crate) async fn record_calls(kind: WriteKind, backend: &StorageBackend) -> Vec<String> {
    let (fixture, table) = kind.set_up(backend).await;
    let (watched, faults) = FaultInjector::record(&fixture);
    kind.run(&watched, &table).await.unwrap();
    assert_eq!(
        read_content(&fixture).await,
        kind.get_expected_states().1,
        "{kind:?}"
    );
    faults.calls()
}

/// Runs `kind` with a fault at one call and, if given, its recovery with a fault at another.
/// Returns the number of calls that the recovery made.
pub(crate) async fn check_fault(
    kind: WriteKind,
    backend: &StorageBackend,
    first: (Fault, usize),
    second: Option<(Fault, usize)>,
) -> usize {
    let (fixture, table) = kind.set_up(backend).await;
    let (old, new) = kind.get_expected_states();
    let (faulty, faults) = FaultInjector::inject(&fixture, first.0, first.1);
    let result = kind.run(&faulty, &table).await;
    let call = faults.calls().into_iter().nth(first.1);
    let case = format!("{kind:?} {first:?} at {call:?}, then {second:?}: {result:?}");

    let seen = read_content(&fixture).await;
    match &result {
        Ok(()) => assert_eq!(seen, new, "{case}"),
        Err(_) if first.0 == Fault::Crash => {
            assert!(seen == old || seen == new, "{case}: {seen:?}")
        }
        Err(_) => assert_eq!(seen, old, "{case}"),
    }
    let mut calls = 0;
    if let Some((fault, at)) = second {
        let (faulty, faults) = FaultInjector::inject(&fixture, fault, at);
        let _ = faulty.warehouse.recover_table(&table).await;
        calls = faults.calls().len();
        assert_eq!(read_content(&fixture).await, seen, "{case}");
    }
    check_recovery(&fixture, kind, &seen, &case).await;
    calls
}

const FAULTS: [Fault; 3] = [Fault::Fail, Fault::LoseReply, Fault::Crash];

pub(crate) async fn run_all<F: Future<Output = usize>>(
    backend: &StorageBackend,
    cases: Vec<F>,
) -> Vec<usize> {
    use futures::StreamExt;
    // A case mostly waits for syncs and for `writer_timeout`, which is longer on a server.
    let concurrency = match backend {
        StorageBackend::Service(..) => 16,
        _ => 4,
    };
    let results = futures::stream::iter(cases).buffered(concurrency);
    results.collect().await
}

#[tokio::test]
async fn fault_at_any_call_leaves_all_old_or_all_new_rows() {
    for backend in &BACKENDS {
        let mut points = Vec::new();
        for kind in WRITE_KINDS {
            let calls = record_calls(kind, backend).await.len();
            points.extend((0..calls).flat_map(|at| FAULTS.map(|fault| (kind, (fault, at)))));
        }
        let points = points.into_iter().step_by(get_sampling_step(13));
        let cases = points.map(|(kind, first)| check_fault(kind, backend, first, None));
        println!(
            "{backend:?}: {} points",
            run_all(backend, cases.collect()).await.len()
        );
    }
}

#[tokio::test]
async fn fault_during_recovery_changes_no_rows() {
    for backend in &BACKENDS {
        let mut points = Vec::new();
        for kind in WRITE_KINDS {
            // Just before and just after the outcome, there is the most to undo or to finish.
            let calls = record_calls(kind, backend).await;
            let last = calls.iter().rposition(|call| call == "alter_table");
            let outcome = calls.iter().position(|call| call.ends_with(".outcome"));
            let outcome = outcome.or(last).unwrap();
            for first in [outcome - 1, outcome, outcome + 1].map(|at| (Fault::Crash, at)) {
                let second = |at| FAULTS.map(|fault| (kind, first, (fault, at)));
                let calls = match get_sampling_step(0) {
                    1 => check_fault(kind, backend, first, Some((Fault::Fail, usize::MAX))).await,
                    _ => 30,
                };
                points.extend((0..calls).flat_map(second));
            }
        }
        let points = points.into_iter().step_by(get_sampling_step(71));
        let cases =
            points.map(|(kind, first, second)| check_fault(kind, backend, first, Some(second)));
        println!(
            "{backend:?}: {} points in recovery",
            run_all(backend, cases.collect()).await.len()
        );
    }
}

#[tokio::test]
async fn crashed_writer_does_not_conflict_with_next_overwrite() {
    let backend = &BACKENDS[0];
    for at in 0..record_calls(WriteKind::Append, backend).await.len() {
        let (fixture, table) = WriteKind::Append.set_up(backend).await;
        let (faulty, _) = FaultInjector::inject(&fixture, Fault::Crash, at);
        let _ = WriteKind::Append.run(&faulty, &table).await;
        WriteKind::Overwrite.run(&fixture, &table).await.unwrap();
        assert_eq!(
            read_content(&fixture).await,
            WriteKind::Overwrite.get_expected_states().1
        );
    }
}
