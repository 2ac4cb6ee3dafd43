//! The counts of values that do not convert, and the check before a rewrite.

use arrow_array::BooleanArray;
use datafusion_hive_formats::{ColumnMapping, Loss};
use datafusion_hive_formats::{Input, LossCounter, RowFilter, RowPosition, read_mapped_columns};
use datafusion_hive_model::TimestampPrecision;

use super::*;
use StorageFormat::{Avro, Csv, Json, OpenxJson, Orc, Parquet, RcBinary, Regex, TextFile};

const COMMAS: Settings = &[
    ("field.delim", ","),
    ("collection.delim", "|"),
    ("mapkey.delim", ":"),
];

/// The count, row index and value of each loss when `table` reads all of `file`.
fn read_losses(table: &TestTable, file: &TestFile) -> Vec<(u64, u64, String)> {
    let (input, counter) = (Arc::new(file.bytes.clone()), LossCounter::default());
    let reader = table.format.open(&file.name, input, &table.fields).unwrap();
    let mapping = ColumnMapping::new(
        &table.fields,
        &reader.schema(),
        table.format.column_mapping_mode(),
    );
    let sources = mapping.unwrap().map_all_columns().unwrap();
    let batches = read_mapped_columns(reader, table.fields.clone(), sources, counter.clone());
    batches.unwrap().for_each(|batch| drop(batch.unwrap()));
    let to_tuple = |loss: Loss| match loss.row {
        RowPosition::InFile(row) | RowPosition::InRange(row) => (loss.count, row, loss.value),
        RowPosition::Unknown => panic!("{loss}"),
    };
    counter.take_losses().into_iter().map(to_tuple).collect()
}

fn find_rewrite_loss(table: &TestTable, file: &TestFile) -> Option<String> {
    let (input, fields): (Arc<dyn Input>, _) = (Arc::new(file.bytes.clone()), &table.fields);
    let format = &table.format;
    let loss = format.find_rewrite_loss(
        &file.name,
        &input,
        fields,
        fields,
        format.column_mapping_mode(),
    );
    loss.unwrap()
}

#[test]
fn text_that_becomes_null_or_is_truncated_is_counted() {
    for (hive_type, valid, invalid, value) in [
        ("int", "7.00", "n/a", "n/a"),
        ("int", r"\N", "1.5", "1.5"),
        ("tinyint", "", "300", "300"),
        ("boolean", "TRUE", "yes", "yes"),
        ("double", "1e3", "1.2.3", "1.2.3"),
        ("decimal(5,2)", "1.2300", "1.239", "1.239"),
        ("decimal(5,2)", "12e-2", "12e-3", "12e-3"),
        (
            "date",
            "2024-02-29 00:00:00",
            "2024-03-01 10:00:00",
            "2024-03-01 10:00:00",
        ),
        (
            "timestamp",
            "2024-03-01",
            "2024-03-01 10:00:00.000000001",
            "2024-03-01 10:00:00.000000001",
        ),
        ("timestamp", "", "soon", "soon"),
        ("varchar(2)", "äö", "abc", "abc"),
        ("char(2)", "a     ", "äöü", "äöü"),
        ("array<int>", "1|2|3", "4|x", "x"),
        ("struct<a:int,b:date>", "1|", "1|x", "x"),
        ("map<string,int>", "a:1|b:2", "a:1|a:2", "2"),
    ] {
        let text = format!("{valid}\n").repeat(20_000) + &format!("{invalid}\n").repeat(2);
        let losses = read_losses(
            &TestTable::new_text(COMMAS, &[hive_type]),
            &TestFile::from_bytes(text),
        );
        assert_eq!(losses, [(2, 20_000, value.into())], "{hive_type}");
    }
}

#[test]
fn every_line_serde_counts_its_losses() {
    let ignore: Settings = &[("ignore.malformed.json", "true")];
    let pattern: Settings = &[("input.regex", r"id=(\S+)")];
    for (format, settings, hive_type, text, value) in [
        (TextFile, &[][..], "string", &b"a\nb\xFF\n"[..], "b\u{fffd}"),
        (Csv, &[], "int", b" 1e2 \n\"1,200\"\n", "1,200"),
        (
            OpenxJson,
            &[],
            "int",
            b"{\"c0\":1}\n{\"c0\":\"two\"}\n",
            "two",
        ),
        (
            OpenxJson,
            &[],
            "int",
            b"{\"c0\":1}\n# comment\n",
            "# comment",
        ),
        (
            Json,
            ignore,
            "int",
            b"{\"c0\":1}\n{\"c0\" 2}\n",
            "{\"c0\" 2}",
        ),
        (
            Json,
            ignore,
            "array<int>",
            b"{\"c0\":[]}\n{\"c0\":5}\n",
            "5",
        ),
        (Regex, pattern, "int", b"id=1\nother\n", "other"),
        (Regex, pattern, "int", b"id=1\nid=1.5\n", "1.5"),
    ] {
        let table = TestTable::new(format, settings, &[hive_type]);
        assert_eq!(
            read_losses(&table, &TestFile::from_bytes(text)),
            [(1, 1, value.into())]
        );
    }
}

/// A file of `format` with one column, whose values are the lines of `text`. Timestamps keep their
/// nanoseconds.
fn convert_file(format: StorageFormat, hive_type: &str, text: &str) -> TestFile {
    let mut source = TestTable::new_text(COMMAS, &[hive_type]);
    source.fields[0].hive_type = source.fields[0]
        .hive_type
        .with_precision(TimestampPrecision::Nanos);
    let batches = source.read_batches(
        &TestFile::from_bytes(text.to_owned()),
        source.create_read_options(),
    );
    let target = TestTable {
        fields: source.fields,
        ..TestTable::new(format, &[], &[])
    };
    target.write(&batches.unwrap()).unwrap()
}

#[test]
fn narrowed_columns_of_binary_files_are_counted() {
    for format in [Parquet, Orc, Avro, RcBinary] {
        for (stored, declared, text) in [
            ("bigint", "int", "1\n\\N\n5000000000\n"),
            ("decimal(9,3)", "decimal(9,2)", "1.5\n\\N\n1.125\n"),
            ("array<string>", "array<varchar(2)>", "a|b|c\n\\N\nd|long\n"),
        ] {
            let file = convert_file(format, stored, text);
            let table = TestTable::new(format, &[], &[declared]);
            let losses = read_losses(&table, &file);
            assert!(
                matches!(losses[..], [(1, 2, _)]),
                "{format:?} {stored}: {losses:?}"
            );
            assert!(
                find_rewrite_loss(&table, &file)
                    .unwrap()
                    .contains("row 3 of column c0")
            );
            assert_eq!(
                find_rewrite_loss(&TestTable::new(format, &[], &[stored]), &file),
                None
            );
        }
    }
}

#[test]
fn nanoseconds_prevent_a_rewrite_at_microsecond_precision() {
    let text = "2024-03-01 10:00:00.123456\n2024-03-01 10:00:00.123456789\n";
    for format in [Parquet, Orc, RcBinary] {
        let file = convert_file(format, "timestamp", text);
        let loss = find_rewrite_loss(&TestTable::new(format, &[], &["timestamp"]), &file).unwrap();
        assert!(
            loss.contains("00.123456789\" in row 2"),
            "{format:?}: {loss}"
        );
    }
}

#[test]
fn a_value_that_fails_a_filter_by_becoming_null_is_counted_once() {
    let table = TestTable::new_text(COMMAS, &["int", "int"]);
    let keep = |batch: &RecordBatch| Ok(BooleanArray::from(vec![false; batch.num_rows()]));
    let options = ReadOptions {
        filter: Some(RowFilter {
            columns: vec![0],
            predicate: Arc::new(keep),
        }),
        ..table.create_read_options()
    };
    let counter = options.losses.clone();
    table
        .read_batches(
            &TestFile::from_bytes("1,1\n".repeat(100_000) + "x,1\n"),
            options,
        )
        .unwrap();
    let [loss] = &counter.take_losses()[..] else {
        panic!("expected one loss")
    };
    assert_eq!((loss.count, loss.row), (1, RowPosition::InRange(100_000)));
}

#[test]
fn rewrite_check_reports_data_that_no_column_reads() {
    let header: Settings = &[("skip.header.line.count", "1")];
    let footer: Settings = &[("skip.footer.line.count", "1")];
    let one = r#"{"c0":1}"#;
    for (format, settings, hive_type, lossless, lossy, expected) in [
        (TextFile, COMMAS, "int", "1,", "1,,x", ",x"),
        (TextFile, COMMAS, "struct<a:int>", "1", "1|2", "\"2\""),
        (TextFile, COMMAS, "int", "0", "01234", "01234"),
        (
            TextFile,
            COMMAS,
            "float",
            "1.50",
            "3.141592653589",
            "3.141592653589",
        ),
        (
            TextFile,
            COMMAS,
            "double",
            "100",
            "9007199254740993",
            "9007199254740993",
        ),
        (
            TextFile,
            footer,
            "int",
            "1\n\n",
            "1\ntotal: 1\n",
            "total: 1",
        ),
        (Csv, header, "int", "\"C0\"\n1", "Sales\n1", "Sales"),
        (Csv, &[], "int", "1,", "1,x", "\"x\""),
        (
            Csv,
            &[],
            "timestamp",
            "2024-03-01T10:00:00Z",
            "2024-03-01T10:00:00+01:00",
            "+01:00",
        ),
        (Json, &[], "int", one, r#"{"c0":1,"other":2}"#, "other"),
        (Json, &[], "int", one, r#"{"c0":1,"C0":2}"#, "C0"),
        (Json, &[], "int", one, r#"{"c0":1} // checked"#, "checked"),
        (Json, &[], "string", one, r#"{"c0":[1]}"#, "[1]"),
        (
            Json,
            &[],
            "array<struct<a:int>>",
            r#"{"c0":[{"a":1}]}"#,
            r#"{"c0":[{"b":1}]}"#,
            "\"b\"",
        ),
    ] {
        let table = TestTable::new(format, settings, &[hive_type]);
        assert_eq!(
            find_rewrite_loss(&table, &TestFile::from_bytes(lossless)),
            None,
            "{lossless}"
        );
        let loss = find_rewrite_loss(&table, &TestFile::from_bytes(lossy)).unwrap_or_default();
        assert!(loss.contains(expected), "{lossy}: {loss}");
    }
    // CSV would write the missing field as an empty string.
    let table = TestTable::new(Csv, &[], &["int", "string"]);
    let loss = find_rewrite_loss(&table, &TestFile::from_bytes("1,a\n2\n")).unwrap();
    assert!(loss.contains("column c1"), "{loss}");
    for format in [Parquet, Orc, Avro, RcBinary] {
        let file = convert_file(format, "struct<a:int,b:int>", "1|2\n");
        let table = TestTable::new(format, &[], &["struct<a:int>"]);
        assert!(find_rewrite_loss(&table, &file).is_some(), "{format:?}");
    }
}
