use datafusion_hive_sql::Dialect::{self, DataFusion, Hive};
use datafusion_hive_sql::{Statement, parse, split};

#[track_caller]
fn check_split(dialect: Dialect, statements: &[&str]) {
    let text = statements.join(";\n") + ";";
    let script = split(&text, dialect);
    assert_eq!(script.statements, statements);
    assert!(!script.unfinished);
}

#[test]
fn semicolons_in_quotes_and_comments_do_not_split() {
    for dialect in [DataFusion, Hive] {
        check_split(
            dialect,
            &[
                "SELECT ';', \"é;\", `;`",
                "SELECT 'it''s;' -- a; 'b\r\n + 1 /* ; */ + 2",
                "SELECT 3",
            ],
        );
    }
    check_split(
        DataFusion,
        &["SELECT $$;$$, E'\\';'", "SELECT 1 /* /* ; */ ; */ + $1"],
    );
}

#[test]
fn ddl_clauses_determine_whether_a_backslash_escapes() {
    for dialect in [DataFusion, Hive] {
        check_split(
            dialect,
            &[
                r"CREATE TABLE a (x varchar) WITH (format = 'CSV', csv_escape = '\')",
                r"CREATE TABLE b (x string COMMENT 'it\'s; so') ROW FORMAT DELIMITED FIELDS TERMINATED BY '\''",
                r"COMMENT ON TABLE a IS 'C:\'",
                r"ALTER TABLE b SET SERDEPROPERTIES ('quoteChar' = '\'', 'x' = ';')",
                "SELECT 1",
            ],
        );
    }
}

#[test]
fn queries_follow_the_dialect() {
    check_split(Hive, &[r"SELECT '\';'", "SELECT 2"]);
    check_split(
        DataFusion,
        &[
            r"SELECT '\'",
            r"CREATE TABLE t ROW FORMAT DELIMITED FIELDS TERMINATED BY '\'' AS SELECT '\' AS c",
            r"CREATE EXTERNAL TABLE t STORED AS CSV LOCATION 'x' OPTIONS ('format.escape' '\')",
            "SELECT ';'",
        ],
    );
}

#[test]
fn a_script_is_unfinished_until_the_semicolon() {
    for (text, unfinished, count) in [
        ("SELECT 1", true, 1),
        ("SELECT 1; SELECT ';", true, 2),
        ("SELECT 1; /* ;", true, 2),
        ("SELECT 1 -- ;", true, 1),
        ("\u{feff}SELECT 1;; -- done", false, 1),
        (" ", false, 0),
    ] {
        let script = split(text, DataFusion);
        assert_eq!(
            (script.unfinished, script.statements.len()),
            (unfinished, count),
            "{text}"
        );
    }
}

#[test]
fn long_scripts_and_many_quoted_semicolons_split_in_linear_time() {
    assert_eq!(
        split(&"SELECT ';';".repeat(10_000), Hive).statements.len(),
        10_000
    );
    let values = format!("VALUES {}(1);", "(';'),".repeat(20_000));
    assert_eq!(split(&values, DataFusion).statements.len(), 1);
}

#[test]
fn input_over_the_limits_is_rejected() {
    for (text, words) in [
        (format!("SELECT '{}'", "x".repeat(9 << 20)), "8 MiB"),
        (format!("SELECT {}", "(".repeat(5000)), "100 deep"),
        (
            format!("CREATE TABLE t (a {}", "array<".repeat(5000)),
            "100 deep",
        ),
    ] {
        let error = parse(&text, DataFusion).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn hive_escapes_decode_as_in_hive() {
    for (body, decoded) in [
        (r"\054\001\t\n\r\0\Z\b", ",\x01\t\n\r\0\x1a\x08"),
        (r#"\'\"\\"#, "'\"\\"),
        (r"\u00fe\ud83d\ude00é", "þ😀é"),
        (r"\d\%\_\é", r"d\%\_é"),
        (r"\376\u12", "376u12"),
    ] {
        let statement = parse(&format!("SET SESSION hive.x = '{body}'"), Hive).unwrap();
        std::assert_matches!(statement, Statement::SetSession { value, .. } if value == decoded);
    }
}
