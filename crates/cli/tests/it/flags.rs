//! Flags, streams and exit codes.

use std::io::Write;
use std::process::Stdio;

use crate::fixture::{Shell, expect_failure, expect_success, get_stderr};

#[test]
fn the_default_warehouse_appears_at_the_first_write() {
    let shell = Shell::new();
    expect_success(shell.create_command().args(["-c", "SHOW TABLES"]));
    assert!(!shell.path("warehouse").exists());
    expect_success(
        shell
            .create_command()
            .args(["-c", "CREATE TABLE t AS SELECT 1 AS n"]),
    );
    assert!(shell.path("warehouse/t").is_dir());
}

#[test]
fn results_go_to_standard_output_and_timings_to_standard_error() {
    let output = Shell::new()
        .create_command()
        .args(["--format", "csv", "-c", "SELECT 1 AS n"])
        .output()
        .unwrap();
    assert_eq!(output.stdout, b"n\n1\n");
    assert!(get_stderr(&output).starts_with("1 row in "));
}

#[test]
fn a_command_may_start_with_a_comment() {
    let rows = expect_success(Shell::new().create_command().args([
        "-c",
        "-- one\nSELECT 1 AS n",
        "--format=csv",
    ]));
    assert_eq!(rows, "n\n1\n");
}

#[test]
fn each_format_prints_the_rows() {
    for (format, expected) in [
        ("csv", "n,tags\n1,\"[\"\"a\"\"]\"\n"),
        ("json", "[{\"n\":1,\"tags\":[\"a\"]}]\n"),
        ("nd-json", "{\"n\":1,\"tags\":[\"a\"]}\n"),
        (
            "table",
            "+---+------+\n| n | tags |\n+---+------+\n| 1 | [a]  |\n+---+------+\n",
        ),
    ] {
        assert_eq!(
            expect_success(Shell::new().create_command().args([
                "--format",
                format,
                "-c",
                "SELECT 1 AS n, ['a'] AS tags"
            ])),
            expected
        );
    }
}

#[test]
fn the_hive_dialect_prints_collections_as_json() {
    let query = r#"SELECT map("k", array(1, 2)) AS m, 7 / 2 AS half"#;
    let printed = expect_success(Shell::new().create_command().args([
        "--dialect",
        "hive",
        "--format",
        "table",
        "-c",
        query,
    ]));
    assert!(printed.contains(r#"| {"k":[1,2]} | 3.5  |"#), "{printed}");
}

#[test]
fn the_first_failing_statement_ends_a_file() {
    let shell = Shell::new();
    shell.write("script.sql", "\u{feff}-- it's a comment;\r\nCREATE TABLE a (n int);\r\nSELECT * FROM absent;\r\nCREATE TABLE b (n int);");
    assert!(expect_failure(shell.create_command().args(["-f", "script.sql"])).contains("absent"));
    assert_eq!(shell.query_rows("SHOW TABLES"), ["a"]);
    assert!(
        expect_failure(shell.create_command().args(["-f", "missing.sql"])).contains("missing.sql")
    );
}

#[test]
fn statements_come_from_a_pipe() {
    let shell = Shell::new();
    let mut child = shell
        .create_command()
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(b"SELECT ';' AS a;\nSELECT 2 AS b")
        .unwrap();
    assert_eq!(child.wait_with_output().unwrap().stdout, b"a\n;\nb\n2\n");
}

#[test]
fn datafusions_own_files_and_tables_still_work() {
    let shell = Shell::new();
    shell.query_rows("COPY (SELECT 7 AS n) TO 'x.parquet'");
    assert_eq!(shell.query_rows("SELECT * FROM 'x.parquet'"), ["7"]);
    assert_eq!(
        shell.query_rows(
            "CREATE EXTERNAL TABLE x STORED AS PARQUET LOCATION 'x.parquet'; SELECT * FROM x"
        ),
        ["7"]
    );
    assert_eq!(shell.query_rows("SHOW TABLES"), [""; 0]);
}

#[test]
fn a_statement_nested_too_deeply_is_rejected() {
    let shell = Shell::new();
    for script in [
        format!("SELECT {}1{}", "(".repeat(50_000), ")".repeat(50_000)),
        format!("SELECT 1{}", " + 1".repeat(200_000)),
    ] {
        shell.write("deep.sql", script);
        assert!(expect_failure(shell.create_command().args(["-f", "deep.sql"])).contains("more "));
    }
}
