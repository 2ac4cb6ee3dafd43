use arrow_array::BooleanArray;
use arrow_array::types::Int32Type;
use datafusion_hive_formats::RowFilter;

use super::*;

#[track_caller]
fn assert_rows(settings: Settings, types: &[&str], bytes: &'static [u8], expected: Value) {
    let read = TestTable::new_text(settings, types).read(&TestFile::from_bytes(bytes));
    assert_eq!(json!(read.unwrap()), expected);
}

#[track_caller]
pub(super) fn assert_error_contains<T>(result: Result<T>, words: &str) {
    let error = result.err().unwrap().to_string();
    assert!(error.contains(words), "{error}");
}

#[test]
fn a_delimiter_is_a_byte_number_or_a_first_character() {
    let types = ["int", "string"];
    assert_rows(&[("field.delim", "9")], &types, b"1\ta", json!([[1, "a"]]));
    assert_rows(
        &[("field.delim", "-2")],
        &types,
        b"1\xFEa",
        json!([[1, "a"]]),
    );
    assert_rows(&[("field.delim", "||")], &types, b"1||a", json!([[1, ""]]));
    assert_rows(
        &[("serialization.format", ",")],
        &types,
        b"1,a",
        json!([[1, "a"]]),
    );
}

#[test]
fn a_union_is_its_tag_and_one_member() {
    assert_rows(
        &[],
        &["uniontype<int,string>"],
        b"0\x0242\n1\x02word\n\\N\n2\x02x",
        json!([[[0, 42, null]], [[1, null, "word"]], [null], [null]]),
    );
}

#[test]
fn map_keys_are_compared_after_parsing() {
    assert_rows(
        &[("collection.delim", ","), ("mapkey.delim", ":")],
        &["map<int,string>"],
        b"1:a,01:b,x:c,2:d:e",
        json!([[[[1, "a"], [2, "d:e"]]]]),
    );
}

#[test]
fn charset_names_resolve_as_in_java() {
    let key = "serialization.encoding";
    assert_rows(
        &[(key, "ISO-8859-1")],
        &["string"],
        b"\x80",
        json!([["\u{80}"]]),
    );
    assert_rows(
        &[(key, "windows-1252")],
        &["string"],
        b"\x80",
        json!([["€"]]),
    );
    // The second byte of this character is the delimiter's.
    let settings = [(key, "Shift_JIS"), ("field.delim", "|")];
    assert_rows(
        &settings,
        &["string", "int"],
        b"\x83\x7C|1",
        json!([["ポ", 1]]),
    );
}

#[test]
fn errors_name_the_unsupported_setting() {
    let new = |settings| TestTable::try_new(StorageFormat::TextFile, settings, &[]);
    assert_error_contains(new(&[("serde", "com.example.Mine")]), "com.example.Mine");
    assert_error_contains(new(&[("skip.header.line.count", "x")]), "skip.header");
    assert_error_contains(new(&[("serialization.encoding", "UTF-16")]), "UTF-16");
    let table = TestTable::new_text(&[], &["string"]);
    assert_error_contains(
        table.read(&TestFile::from_bytes(&b"\xFF\xFEa\0\n\0"[..])),
        "UTF-16",
    );
    let deep = format!("{}int{}", "array<".repeat(8), ">".repeat(8));
    assert_error_contains(
        TestTable::new_text(&[], &[&deep]).read(&TestFile::from_bytes("1")),
        "nesting.levels",
    );
}

#[test]
fn line_past_the_limit_is_rejected() {
    let table = TestTable::new_text(&[], &["string"]);
    let long = "x".repeat(1 << 20);
    let file = TestFile::from_bytes(format!("a\n{long}\nb"));
    assert!(json!(table.read_in_splits(&file, 300_000)) == json!([["a"], [long], ["b"]]));
    assert_error_contains(
        table.read(&TestFile::from_bytes(vec![0; 101 << 20])),
        "100 MiB",
    );
}

#[test]
fn a_filter_drops_rows_while_it_is_selective() {
    const ROWS: i32 = 12_000;
    let types = ["string", "int", "string"];
    let source = TestTable::new_text(&[], &types);
    let lines: String = (0..ROWS)
        .map(|n| format!("row {n}\x01{n}\x01unread\n"))
        .collect();
    let batches = source
        .read_batches(&TestFile::from_bytes(lines), source.create_read_options())
        .unwrap();
    for format in FORMATS {
        let table = TestTable::new(format, &[], &types);
        let file = table.write(&batches).unwrap();
        let read = |keep: fn(i32) -> Option<bool>| {
            let keep = Arc::new(move |batch: &RecordBatch| {
                let numbers = batch.column(0).as_primitive::<Int32Type>().iter();
                Ok(numbers.map(|n| keep(n?)).collect::<BooleanArray>())
            });
            let mut options = ReadOptions::from_columns(vec![0, 1]);
            options.filter = Some(RowFilter {
                columns: vec![1],
                predicate: keep,
            });
            options.batch_size = 100;
            table.read_batches(&file, options).unwrap()
        };
        let few = to_json_rows(&read(|n| (n % 5000 == 1).then_some(true)));
        let expected = json!([["row 1", 1], ["row 5001", 5001], ["row 10001", 10001]]);
        assert_eq!(json!(few), expected, "{format}");
        let most = read(|n| Some(n != ROWS - 1));
        assert!(most.iter().all(|batch| batch.num_rows() < 200));
        let counted = table
            .read_batches(&file, ReadOptions::from_columns(vec![]))
            .unwrap();
        for batches in [most, counted] {
            let count: usize = batches.iter().map(RecordBatch::num_rows).sum();
            assert_eq!(count, ROWS as usize, "{format}");
        }
    }
}
