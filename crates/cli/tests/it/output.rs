//! What reaches standard output and standard error: formats, closed pipes and control characters.

use std::io::Read;

use crate::fixture::{Shell, expect_failure, expect_success, get_stderr};

fn print_result(format: &str, sql: &str) -> String {
    expect_success(
        Shell::new()
            .create_command()
            .args(["--format", format, "-c", sql]),
    )
}

fn create_closed_pipe() -> std::io::PipeWriter {
    std::io::pipe().unwrap().1
}

#[test]
fn an_empty_result_prints_its_header_or_brackets() {
    for (format, expected) in [
        ("csv", "n,tags\n"),
        ("tsv", "n\ttags\n"),
        ("json", "[]\n"),
        ("nd-json", ""),
        (
            "table",
            "+---+------+\n| n | tags |\n+---+------+\n+---+------+\n",
        ),
    ] {
        for source in ["WHERE false", "FROM range(5) WHERE value > 9"] {
            let sql = format!("SELECT 1 AS n, ['a'] AS tags {source}");
            assert_eq!(print_result(format, &sql), expected, "{sql}");
        }
    }
    assert_eq!(print_result("json", "CREATE TABLE t (n int)"), "");
}

#[test]
fn a_result_of_several_batches_is_one_document() {
    let sql = "SET datafusion.execution.batch_size = 2; SELECT value AS n FROM range(3)";
    assert_eq!(print_result("csv", sql), "n\n0\n1\n2\n");
    assert_eq!(
        print_result("json", sql),
        "[{\"n\":0},{\"n\":1},{\"n\":2}]\n"
    );
}

#[test]
fn json_keeps_nan_and_infinities_at_any_depth() {
    let sql = "SELECT 'NaN'::double AS a, 'inf'::real AS b, [1.5::double, '-inf'::double, NULL] AS c, MAP([1], ['NaN'::real]) AS d";
    let object = r#"{"a":"NaN","b":"Infinity","c":[1.5,"-Infinity",null],"d":{"1":"NaN"}}"#;
    assert_eq!(print_result("nd-json", sql), format!("{object}\n"));
    assert_eq!(print_result("json", sql), format!("[{object}]\n"));
    assert_eq!(
        print_result("csv", "SELECT ['NaN'::double] AS c"),
        "c\n\"[\"\"NaN\"\"]\"\n"
    );
}

#[test]
fn rows_are_streamed_and_a_closed_pipe_cancels_the_query() {
    for (format, expected) in [
        ("json", "[{\"value\":0},"),
        ("nd-json", "{\"value\":0}\n"),
        ("csv", "value\n0\n"),
        ("arrow", ""),
    ] {
        let shell = Shell::new();
        let arguments = [
            "-q",
            "--format",
            format,
            "-c",
            "SELECT * FROM range(1000000000000000)",
        ];
        let mut child = shell.create_command().args(arguments).spawn().unwrap();
        let mut start = [0; 32];
        child.stdout.take().unwrap().read_exact(&mut start).unwrap();
        assert!(
            start.starts_with(expected.as_bytes()),
            "{format}: {start:?}"
        );
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), &*get_stderr(&output)), (Some(0), ""));
    }
}

#[test]
fn a_script_continues_after_both_pipes_close() {
    let script = "SELECT * FROM range(100000); CREATE TABLE t AS SELECT 1 AS n; INSERT INTO t VALUES (2); INSERT INTO t VALUES (3)";
    for format in ["table", "csv", "json", "arrow"] {
        let shell = Shell::new();
        for (sql, exit_code) in [(script, 0), ("SELECT 1; SELECT * FROM absent", 1)] {
            let mut command = shell.create_command();
            command
                .stdout(create_closed_pipe())
                .stderr(create_closed_pipe());
            let status = command.args(["--format", format, "-c", sql]).status();
            assert_eq!(status.unwrap().code(), Some(exit_code), "{format}: {sql}");
        }
        assert_eq!(shell.query_rows("SELECT sum(n) FROM t"), ["6"]);
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /dev/full")]
fn any_other_output_error_fails_the_statement() {
    let (shell, full) = (Shell::new(), std::fs::File::create("/dev/full").unwrap());
    let message = expect_failure(shell.create_sql_command("SELECT 1").stdout(full));
    assert!(
        message.contains("cannot write to standard output"),
        "{message}"
    );
}

#[test]
fn a_table_escapes_control_characters_in_names_and_values() {
    let sql = "SELECT '\x1b[2J\r' AS \"a\x07\", ['\u{9b}\u{202e}'] AS b";
    let expected = r"
+-----------------+----------------+
| a\u0007         | b              |
+-----------------+----------------+
| \u001b[2J\u000d | [\u009b\u202e] |
+-----------------+----------------+
";
    assert_eq!(print_result("table", sql), expected.trim_start());
}

#[test]
fn redirected_csv_keeps_control_characters() {
    assert_eq!(print_result("csv", "SELECT '\x1b[2J' AS a"), "a\n\x1b[2J\n");
}

#[test]
fn errors_and_warnings_escape_control_characters() {
    let shell = Shell::new();
    let error = expect_failure(&mut shell.create_sql_command("SELECT CAST('\x1b[2J' AS int)"));
    shell.write("t/\u{202e}", "one\n");
    let sql = "CREATE EXTERNAL TABLE t (n int) LOCATION 't'; SELECT * FROM t";
    let warning = get_stderr(&shell.create_sql_command(sql).output().unwrap());
    assert!(
        error.contains(r"\u001b[2J") && !error.contains('\x1b'),
        "{error}"
    );
    assert!(
        warning.starts_with("warning: ") && !warning.contains('\u{202e}'),
        "{warning}"
    );
}

#[test]
fn maxrows_counts_rows_and_not_lines() {
    let sql = "SELECT 'a' || chr(10) || value AS v FROM range(3)";
    let printed = expect_success(Shell::new().create_command().args([
        "--format",
        "table",
        "--maxrows",
        "1",
        "-c",
        sql,
    ]));
    assert_eq!(
        printed,
        "+---+\n| v |\n+---+\n| a |\n| 0 |\n| . |\n| . |\n| . |\n+---+\n"
    );
}

#[test]
fn unload_leaves_only_data_files() {
    let shell = Shell::new();
    let directory = shell.path("unloaded");
    shell.query_rows(&format!(
        "SET hive.dialect = 'trino'; UNLOAD (SELECT 1 AS n) TO '{}' WITH (format = 'JSON')",
        directory.display()
    ));
    let entries = std::fs::read_dir(directory).unwrap();
    let paths = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    assert!(matches!(&paths[..], [file] if file.is_file()), "{paths:?}");
}
