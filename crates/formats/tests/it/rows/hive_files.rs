//! Each directory in `data/rows` is a table. The JSON file beside it has Hive's answers.

use std::fs;
use std::path::{Path, PathBuf};

use super::*;

fn get_data_directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/rows")
}

fn load_case(name: &str) -> (TestTable, Vec<TestFile>, Value) {
    let case = fs::read(get_data_directory().join(format!("{name}.json"))).unwrap();
    let case: Value = serde_json::from_slice(&case).unwrap();
    let settings = case["settings"].as_object().unwrap().iter();
    let mut settings: Vec<_> = settings.map(|(k, v)| (&**k, v.as_str().unwrap())).collect();
    settings.extend(case["serde"].as_str().map(|serde| ("serde", serde)));
    let types = case["types"].as_array().unwrap().iter();
    let types: Vec<_> = types.filter_map(Value::as_str).collect();
    let format = StorageFormat::from_name(case["format"].as_str().unwrap()).unwrap();
    let files = fs::read_dir(get_data_directory().join(name))
        .unwrap()
        .map(|entry| {
            let path = entry.unwrap().path();
            let (name, bytes) = (path.display().to_string(), fs::read(path).unwrap().into());
            TestFile { name, bytes }
        });
    (
        TestTable::new(format, &settings, &types),
        files.collect(),
        case,
    )
}

#[test]
fn tables_read_in_splits_as_hive_reads_them() {
    let entries = fs::read_dir(get_data_directory())
        .unwrap()
        .map(Result::unwrap);
    let names = entries.filter(|entry| entry.path().is_dir());
    let names: Vec<_> = names
        .map(|e| e.file_name().into_string().unwrap())
        .collect();
    assert!(names.len() > 30);
    for name in names {
        let (table, files, case) = load_case(&name);
        let read = |file: &TestFile| table.read_in_splits(file, file.bytes.len().div_ceil(7));
        let mut rows: Vec<_> = files.iter().flat_map(read).collect();
        assert_eq!(rows.len(), case["count"], "{name}");
        for (column, sum) in case["sums"].as_object().into_iter().flatten() {
            let column: usize = column.parse().unwrap();
            let found: i64 = rows.iter().filter_map(|row| row[column].as_i64()).sum();
            assert_eq!(found, *sum, "{name}");
        }
        for expected in case["rows"].as_array().unwrap() {
            let found = rows.iter().position(|row| row == expected);
            rows.swap_remove(found.unwrap_or_else(|| panic!("{name} lacks {expected}: {rows:?}")));
        }
    }
}

/// Binary RCFiles with decimals are left out: Hive 2 stores each at its own scale.
#[test]
fn written_files_have_the_bytes_that_hive_wrote() {
    for (name, header) in [
        ("text-types", 0),
        ("text-types-nested", 0),
        ("rcfile-text-types", 57),
        ("rcfile-text-types-nested", 56),
        ("rcfile-binary-types-nested", 56),
        ("sequencefile-types", 87),
        ("sequencefile-delimited", 87),
    ] {
        let (table, files, _) = load_case(name);
        let batches = table
            .read_batches(&files[0], table.create_read_options())
            .unwrap();
        let (written, expected) = (table.write(&batches).unwrap().bytes, &files[0].bytes);
        let before_sync = usize::saturating_sub(header, 16);
        assert_eq!(written[..before_sync], expected[..before_sync], "{name}");
        let marker = if name.starts_with("sequencefile") {
            20
        } else {
            0
        };
        assert_eq!(
            written.slice(header + marker..),
            expected.slice(header..),
            "{name}"
        );
    }
}

#[test]
fn an_rcfile_with_a_sequence_file_header_is_read() {
    let (table, files, case) = load_case("rcfile-binary-types");
    let header = b"SEQ\x06\x2dorg.apache.hadoop.hive.ql.io.RCFile$KeyBuffer\
                   \x2forg.apache.hadoop.hive.ql.io.RCFile$ValueBuffer\0\0";
    let old = TestFile::from_bytes([&header[..], &files[0].bytes[5..]].concat());
    assert_eq!(json!(table.read(&old).unwrap()), case["rows"]);
}
