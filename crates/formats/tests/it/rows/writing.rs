use super::random::{ALL_TYPES, Random};
use super::*;

const ESCAPED: (&str, &str) = ("escape.delim", "\\");

#[test]
fn every_type_round_trips_in_every_format_and_codec() {
    let codecs = ["none", "gzip", "bzip2", "deflate", "zstd", "snappy", "lz4"];
    let mut random = Random::new(1);
    for format in FORMATS {
        for codec in codecs {
            let table =
                TestTable::new(format, &[ESCAPED, ("write.compression", codec)], &ALL_TYPES);
            let batches = [12, 0, 1].map(|rows| random.generate_batch(&table, rows));
            let file = table.write(&batches).unwrap();
            assert_eq!(
                table.read(&file).unwrap(),
                to_json_rows(&batches),
                "{format} {codec}"
            );
            let empty = table.write(&[]).unwrap();
            assert!(table.read(&empty).unwrap().is_empty());
        }
    }
}

#[test]
fn splits_at_every_byte_return_each_row_once() {
    let mut random = Random::new(2);
    for format in FORMATS {
        for codec in ["none", "snappy"] {
            let settings = [ESCAPED, ("write.compression", codec)];
            let table = TestTable::new(format, &settings, &["int", "string"]);
            let batches = [3, 1, 5, 2].map(|rows| random.generate_batch(&table, rows));
            let file = table.write(&batches).unwrap();
            for width in [1, 2, 19, 20, 21, 64] {
                assert_eq!(
                    table.read_in_splits(&file, width),
                    to_json_rows(&batches),
                    "{format}"
                );
            }
        }
    }
}

#[test]
fn value_round_trips_or_is_rejected() {
    let choices: [Settings; 9] = [
        &[ESCAPED, ("escape.delim", "N"), ("escape.delim", "1")],
        &[
            ("field.delim", "|"),
            ("field.delim", ":"),
            ("field.delim", "n"),
        ],
        &[
            ("field.delim", "||"),
            ("field.delim", "|1|"),
            ("field.delim", "-2"),
        ],
        &[
            ("collection.delim", "|"),
            ("collection.delim", "-"),
            ("mapkey.delim", ":"),
        ],
        &[
            ("serialization.null.format", ""),
            ("serialization.null.format", "1"),
        ],
        &[
            ("serialization.null.format", "n|"),
            ("serialization.null.format", "\\"),
        ],
        &[("serialization.last.column.takes.rest", "true")],
        &[
            ("serialization.encoding", "ISO-8859-1"),
            ("timestamp.formats", "yyyy-dd-MM HH:mm:ss"),
        ],
        &[("serde", MULTI_DELIMIT)],
    ];
    let types = [
        "string",
        "string",
        "tinyint",
        "timestamp",
        "binary",
        "array<string>",
        "array<array<tinyint>>",
        "map<string,string>",
        "struct<a:string>",
        "struct<a:string,b:array<string>>",
        "uniontype<string,tinyint>",
    ];
    let mut written = 0;
    for seed in 0..6000 {
        let mut random = Random::with_edge_cases(seed);
        let pick =
            |choice: &Settings<'static>| choice.get(random.next_below(choice.len() * 3)).copied();
        let settings: Vec<_> = choices.iter().filter_map(pick).collect();
        let types = [(); 2].map(|()| types[random.next_below(types.len())]);
        let Ok(table) = TestTable::try_new(FORMATS[random.next_below(4)], &settings, &types) else {
            continue;
        };
        let batch = [random.generate_batch(&table, 1)];
        if let Ok(file) = table.write(&batch) {
            let read = table.read(&file).unwrap();
            assert_eq!(
                read,
                to_json_rows(&batch),
                "{settings:?} {types:?} {:?}",
                file.bytes
            );
            written += 1;
        }
    }
    assert!(written > 2000, "only {written} rows were written");
}

#[test]
fn write_error_names_the_column_and_the_cause() {
    let source = TestTable::new_text(&[ESCAPED], &["string"]);
    let settings = [("field.delim", ","), ("serialization.null.format", "nil")];
    let table = TestTable::new_text(&settings, &["string"]);
    for (text, cause) in [
        ("a,b", "delimiter"),
        (r"a\nb", "line break"),
        ("nil", "NULL"),
    ] {
        let batches = source
            .read_batches(&TestFile::from_bytes(text), source.create_read_options())
            .unwrap();
        let error = table.write(&batches).err().unwrap().to_string();
        assert!(
            error.contains("column c0") && error.contains(cause),
            "{error}"
        );
    }
}

#[test]
fn skipped_lines_are_written() {
    let settings = [
        ("field.delim", ","),
        ("skip.header.line.count", "2"),
        ("skip.footer.line.count", "1"),
    ];
    let source = TestTable::new_text(&settings[..1], &["int", "string"]);
    let batches = source.read_batches(
        &TestFile::from_bytes("1,a\n2,b"),
        source.create_read_options(),
    );
    let batches = batches.unwrap();
    let write = |format| {
        let table = TestTable::new(format, &settings, &["int", "string"]);
        let file = table.write(&batches).unwrap();
        assert_eq!(table.read_in_splits(&file, 5), to_json_rows(&batches));
        file.bytes
    };
    assert_eq!(write(StorageFormat::TextFile), "c0,c1\n\n1,a\n2,b\n\n");
    write(StorageFormat::SequenceFile);
}
