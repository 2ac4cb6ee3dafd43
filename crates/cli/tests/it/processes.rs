//! Several processes on one table, and processes that are killed.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use crate::fixture::{Shell, get_iteration_count, get_stderr};

pub(crate) const CREATE: &str =
    "CREATE TABLE t (statement int, n bigint, k bigint) WITH (partitioned_by = ARRAY['k'])";

const MISSING_FILE_ERRORS: [&str; 3] = ["does not exist", "not found", "No such file"];

/// Each statement inserts 60 rows in three partitions.
pub(crate) fn format_insert(statement: u64) -> String {
    format!("INSERT INTO t SELECT {statement}, value, value % 3 FROM range(60)")
}

/// The statements that have rows in the table, each of which must have all of them, once.
pub(crate) fn query_statement_ids(shell: &Shell) -> Result<BTreeSet<u64>, String> {
    let output = shell
        .create_sql_command("SELECT statement, count(*), count(DISTINCT n) FROM t GROUP BY 1")
        .output()
        .unwrap();
    let parse_line = |line: &str| {
        line.strip_suffix(",60,60")
            .unwrap_or_else(|| panic!("part of a statement: {line}"))
            .parse()
            .unwrap()
    };
    let found = String::from_utf8_lossy(&output.stdout)
        .lines()
        .skip(1)
        .map(parse_line)
        .collect();
    if output.status.success() {
        Ok(found)
    } else {
        Err(get_stderr(&output))
    }
}

fn run_eight_workers(work: impl Fn(u64) + Sync) {
    std::thread::scope(|scope| {
        for process in 0..8 {
            let work = &work;
            scope.spawn(move || work(process));
        }
    });
}

pub(crate) fn check_appends(shell: &Shell, table_type: &str) {
    let rounds = get_iteration_count(3, 25);
    shell.query_rows(&CREATE.replace("WITH (", &format!("WITH (type = '{table_type}', ")));
    run_eight_workers(|process| {
        for statement in process * rounds..(process + 1) * rounds {
            shell.query_rows(&format_insert(statement));
            assert!(query_statement_ids(shell).unwrap().contains(&statement));
        }
    });
    assert_eq!(
        query_statement_ids(shell).unwrap(),
        (0..8 * rounds).collect()
    );
    shell.query_rows("DROP TABLE t");
}

/// Checks that a read returns every acknowledged statement. Returns false if the read failed
/// because an overwrite deleted a file that it had listed, which is the only failure allowed.
fn check_concurrent_read(shell: &Shell, acknowledged: &Mutex<BTreeSet<u64>>) -> bool {
    let expected = acknowledged.lock().unwrap().clone();
    let result = query_statement_ids(shell);
    match &result {
        Ok(found) => assert!(
            found.is_superset(&expected),
            "{found:?} lacks some of {expected:?}"
        ),
        Err(message) => assert!(
            MISSING_FILE_ERRORS
                .iter()
                .any(|text| message.contains(text)),
            "{message}"
        ),
    }
    result.is_ok()
}

/// Appends race overwrites that keep every row, and a migration.
pub(crate) fn check_mixed_race(shell: &Shell) {
    let rounds = get_iteration_count(4, 25);
    shell.query_rows(CREATE);
    let acknowledged = Mutex::new(BTreeSet::new());
    let read_count = AtomicU64::new(0);
    // A statement may fail with a commit conflict, and its error must then say so.
    let attempt = |sql: &str| {
        let output = shell.create_sql_command(sql).output().unwrap();
        let message = get_stderr(&output);
        let is_conflict = [
            "run the statement again",
            "meanwhile",
            "does not exist",
            "No such file",
        ]
        .iter()
        .any(|words| message.contains(words));
        assert!(output.status.success() || is_conflict, "{sql}: {message}");
        output.status.success()
    };
    run_eight_workers(|process| {
        for round in 0..rounds {
            let statement = process * rounds + round;
            match process {
                0 if round == rounds / 2 => {
                    assert!(attempt("ALTER TABLE t SET PROPERTIES type = 'ICEBERG'"))
                }
                0 | 1 => _ = attempt("INSERT OVERWRITE TABLE t SELECT * FROM t"),
                2 => {
                    if check_concurrent_read(shell, &acknowledged) {
                        read_count.fetch_add(1, Ordering::Relaxed);
                    }
                }
                _ if attempt(&format_insert(statement)) => {
                    _ = acknowledged.lock().unwrap().insert(statement)
                }
                _ => {}
            }
        }
    });
    let acknowledged = acknowledged.into_inner().unwrap();
    assert!(!acknowledged.is_empty());
    assert!(read_count.into_inner() > 0, "every concurrent read failed");
    assert_eq!(query_statement_ids(shell).unwrap(), acknowledged);
    shell.query_rows("DROP TABLE t");
}

#[test]
fn eight_processes_append_to_a_hive_table() {
    check_appends(&Shell::new(), "HIVE");
}

#[test]
fn eight_processes_append_to_an_iceberg_table() {
    check_appends(&Shell::new(), "ICEBERG");
}

#[test]
fn eight_processes_insert_overwrite_read_and_migrate() {
    check_mixed_race(&Shell::new());
}

/// Kills each statement of `sql` after a random fraction of its expected duration.
fn check_kills(create: &str, sql: fn(u64) -> String) {
    let (shell, mut random) = (Shell::new(), fastrand::Rng::with_seed(1));
    shell.query_rows(create);
    let started = Instant::now();
    shell.query_rows(&format_insert(0));
    let mut duration = started.elapsed();
    let (mut present, mut killed) = (BTreeSet::from([0]), 0);
    for statement in 1..get_iteration_count(25, 500) {
        let mut child = shell.create_sql_command(&sql(statement)).spawn().unwrap();
        std::thread::sleep(duration.mul_f64(0.3 + random.f64()));
        child.kill().unwrap();
        let output = child.wait_with_output().unwrap();
        assert_ne!(output.status.code(), Some(1), "{}", get_stderr(&output));
        let mut seen = query_statement_ids(&shell).unwrap();
        let is_committed = seen.contains(&statement);
        assert!(is_committed || !output.status.success());
        killed += u64::from(!output.status.success());
        // This keeps the kills around the moment of the commit, however busy the machine is.
        duration = duration.mul_f64(if is_committed { 0.9 } else { 1.1 });
        seen.remove(&statement);
        assert_eq!(seen, present);
        present.extend(is_committed.then_some(statement));
    }
    assert!(killed > 0);
    shell.query_rows(&format_insert(1000));
    present.insert(1000);
    assert_eq!(query_statement_ids(&shell).unwrap(), present);
}

#[test]
fn a_killed_insert_leaves_all_of_its_rows_or_none() {
    check_kills(CREATE, format_insert);
}

#[test]
fn a_killed_overwrite_leaves_the_old_rows_or_the_new() {
    check_kills(CREATE, |statement| {
        format_insert(statement).replace("INTO t", "OVERWRITE TABLE t SELECT * FROM t UNION ALL")
    });
}

#[test]
fn a_killed_iceberg_insert_leaves_all_of_its_rows_or_none() {
    check_kills(
        &CREATE.replace("WITH (", "WITH (type = 'ICEBERG', "),
        format_insert,
    );
}

/// A limit on the size of files makes writes fail as they do on a full disk.
#[test]
fn a_write_that_runs_out_of_space_changes_nothing() {
    for table_type in ["HIVE", "ICEBERG"] {
        let shell = Shell::new();
        shell.query_rows(&CREATE.replace("WITH (", &format!("WITH (type = '{table_type}', ")));
        shell.query_rows(&format_insert(0));
        let script = "trap '' XFSZ; ulimit -f 1024; exec \"$0\" --catalog hive.yaml -c \"$1\"";
        let large = "INSERT OVERWRITE TABLE t SELECT 1, CAST(random() * 1e18 AS bigint), 0 FROM range(400000)";
        let mut limited = std::process::Command::new("bash");
        limited.current_dir(shell.path("")).args([
            "-c",
            script,
            env!("CARGO_BIN_EXE_dfhive"),
            large,
        ]);
        assert!(crate::fixture::expect_failure(&mut limited).contains("File too large"));
        shell.query_rows(&format_insert(2));
        assert_eq!(query_statement_ids(&shell).unwrap(), [0, 2].into());
    }
}
