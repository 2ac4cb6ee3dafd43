use super::random::{ALL_TYPES, Random};
use super::reading::assert_error_contains;
use super::*;

fn create_table(settings: Settings, types: &[&str]) -> TestTable {
    TestTable::new(StorageFormat::Csv, settings, types)
}

#[track_caller]
fn assert_rows(settings: Settings, types: &[&str], text: &'static str, expected: Value) {
    let (table, file) = (create_table(settings, types), TestFile::from_bytes(text));
    assert_eq!(json!(table.read(&file).unwrap()), expected);
    assert_eq!(json!(table.read_in_splits(&file, 1)), expected);
}

/// The answers are those of Hive 2.3.10.
#[test]
fn quotes_and_escapes_read_as_in_hive() {
    for (line, row) in [
        (r#""a,b","say ""hi""","#, json!(["a,b", "say \"hi\"", ""])),
        (
            r#""esc \" q","back\\slash","""#,
            json!(["esc \" q", "back\\slash", ""]),
        ),
        ("short", json!(["short", null, null])),
        ("1,2,3,4", json!(["1", "2", "3"])),
        (r#""é",mid"dle"x,end"#, json!(["é", "mid\"dle\"x", "end"])),
    ] {
        assert_rows(&[], &["string"; 3], line, json!([row]));
    }
    assert_rows(
        &[
            ("separatorChar", "\t"),
            ("quoteChar", "'"),
            ("escapeChar", "!"),
            ("skip.header.line.count", "1"),
        ],
        &["string"; 3],
        "a\tb\tc\n'x\ty'\t'it!'s'\t\"plain\"\n'o''k'\tc:\\dir\t1,2\n",
        json!([["x\ty", "it's", "\"plain\""], ["o'k", "c:\\dir", "1,2"]]),
    );
}

#[test]
fn a_backslash_is_literal_unless_it_is_the_declared_escape() {
    let line = r#"C:\temp\new\,\\host\a,"D:\a, \\ \"b\"""#;
    let expected = json!([[r"C:\temp\new\", r"\\host\a", r#"D:\a, \ "b""#]]);
    assert_rows(&[], &["string"; 3], line, expected);
    // The answer is that of Hive 2.3.10.
    let declared = [("escapeChar", r"\")];
    assert_rows(
        &declared,
        &["string"; 2],
        r"\N, pad ",
        json!([["N", " pad "]]),
    );
}

#[test]
fn a_backslash_before_a_closing_quote_is_an_error_that_names_escape_char() {
    for text in [
        "1,\"C:\\dir\\\"\n2,\"D:\\a\"\n",
        "1,\"C:\\dir\\\"\n2,plain\n",
        "\"1\",\"C:\\dir\\\",\"x\"\n",
    ] {
        let (table, file) = (
            create_table(&[], &["int", "string"]),
            TestFile::from_bytes(text),
        );
        assert_error_contains(table.read(&file), "escapeChar");
        assert_error_contains(
            table.read_batches(&file, ReadOptions::from_columns(vec![])),
            "line 1",
        );
    }
}

#[test]
fn reads_boms_multiline_fields_and_ragged_rows() {
    assert_rows(
        &[],
        &["int", "string", "decimal(6,2)", "boolean"],
        "\u{feff}\"1\",\"one\r\ntwo\",2.5,true\r\n 2 ,5\" nail,x, FALSE\r\n\r\n3, \"a,\n\nb\",,,\"x\n4,y\"",
        json!([
            [1, "one\r\ntwo", "2.50", true],
            [2, "5\" nail", null, false],
            [null, null, null, null],
            [3, "a,\n\nb", null, null]
        ]),
    );
    assert_rows(
        &[("separatorChar", "§")],
        &["string"; 2],
        "£§\"§\"",
        json!([["£", "§"]]),
    );
}

#[test]
fn dates_and_times_may_be_numbers_as_in_athena() {
    assert_rows(
        &[],
        &["date", "timestamp"],
        "18276,1579059880000\n2020-01-15,2020-01-15T04:44:40+01:00\n20200115,soon",
        json!([
            ["2020-01-15", "2020-01-15 03:44:40"],
            ["2020-01-15", "2020-01-15 03:44:40"],
            [null, null]
        ]),
    );
}

#[test]
fn unclosed_quote_error_names_the_line_in_any_split() {
    let table = create_table(&[("skip.header.line.count", "1")], &["int", "string"]);
    let file = TestFile::from_bytes(format!(
        "head\n{}2,\"open\n3,x\n",
        "1,\"a\r\nb\"\r\n".repeat(20_000)
    ));
    assert_error_contains(table.read(&file), "line 40002: a quote never closes");
    assert_error_contains(
        table.read_range(&file, 150_000..u64::MAX),
        "line 40002: a quote never closes",
    );
}

#[test]
fn a_row_may_span_chunks_up_to_a_limit() {
    let table = create_table(&[], &["string", "int"]);
    let lines = "some text\n".repeat(40_000);
    let file = TestFile::from_bytes(format!("\"{lines}\",1\n").repeat(2));
    assert_eq!(
        table.read_in_splits(&file, 300_000),
        vec![json!([lines, 1]); 2]
    );
    let file = TestFile::from_bytes(format!("\"{}\",1\n", lines.repeat(11)));
    assert_error_contains(table.read(&file), "4 MiB");
}

#[test]
fn scalars_round_trip_with_null_text_as_the_empty_string() {
    let choices: [Settings; 3] = [
        &[],
        &[
            ("separatorChar", "1"),
            ("quoteChar", "a"),
            ("escapeChar", "a"),
        ],
        &[("quoteChar", ","), ("separatorChar", "é")],
    ];
    for settings in choices {
        let table = create_table(settings, &ALL_TYPES[..14]);
        let batches = [Random::new(1).generate_batch(&table, 40)];
        let mut expected = to_json_rows(&batches);
        for (row, column) in (0..40).flat_map(|row| (9..12).map(move |column| (row, column))) {
            if expected[row][column].is_null() {
                expected[row][column] = json!("");
            }
        }
        assert_eq!(
            table.read_in_splits(&table.write(&batches).unwrap(), 97),
            expected
        );
    }
}

#[test]
fn nested_columns_and_conflicting_characters_are_rejected() {
    assert_error_contains(create_table(&[], &["array<int>"]).write(&[]), "column c0");
    assert_error_contains(
        TestTable::try_new(StorageFormat::Csv, &[("separatorChar", "\"")], &[]),
        "separatorChar",
    );
}
