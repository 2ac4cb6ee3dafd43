//! The warehouse in `tests/data/release-0.1`, which the first release wrote, must stay usable.
//!
//! Its locations start with `/proc/self/cwd`, so a copy works in any directory on Linux.

use std::process::Command;

use crate::fixture::{Shell, expect_success, get_repository_path, list_files};

fn copy_warehouse() -> Shell {
    let shell = Shell::new();
    let source = get_repository_path("crates/cli/tests/data/release-0.1/.");
    expect_success(Command::new("cp").arg("-R").arg(source).arg(shell.path("")));
    shell
}

fn run_test_file(shell: &Shell, file: &str) {
    let printed =
        expect_success(
            shell
                .create_command()
                .args(["--catalog", "hive.yaml", "test", file]),
        );
    assert_eq!(printed, "1 passed, 0 failed\n");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /proc")]
fn every_table_view_and_property_is_read() {
    let shell = copy_warehouse();
    run_test_file(&shell, "read.slt");
    for (object, clauses) in [
        ("SCHEMA sales", &["Orders and returns", "finance"][..]),
        ("TABLE sales.orders", &["Order number"]),
        (
            "TABLE bucketed",
            &["bucket_count = 4", "bucketing_version = 2"],
        ),
        ("TABLE migrated", &["ICEBERG"]),
    ] {
        let ddl = shell.query_rows(&format!("SHOW CREATE {object}")).concat();
        assert!(clauses.iter().all(|clause| ddl.contains(clause)), "{ddl}");
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /proc")]
fn tables_are_written_recovered_and_unmigrated() {
    let shell = copy_warehouse();
    run_test_file(&shell, "write.slt");
    let ddl = shell.query_rows("SHOW CREATE TABLE migrated").concat();
    assert!(ddl.contains("type = 'HIVE'"), "{ddl}");
    // Recovery deleted the uncommitted file of one table and the overwritten file of the other.
    for table in [
        "warehouse/killed_before_commit",
        "warehouse/killed_after_commit",
    ] {
        assert_eq!(
            list_files(&shell.path(table), "parquet").len(),
            2,
            "{table}"
        );
    }
}
