//! Hive 2.3 reads the files that are written by default.

use std::process::Command;

use crate::fixture::{Shell, expect_success, get_repository_path};

const TEXT_INPUT: &str = "org.apache.hadoop.mapred.TextInputFormat";
const RCFILE_INPUT: &str = "org.apache.hadoop.hive.ql.io.RCFileInputFormat";
const SIMPLE_SERDE: &str = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe";

/// Each format with its input format and SerDe.
const FORMATS: [[&str; 3]; 7] = [
    [
        "PARQUET",
        "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat",
        "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe",
    ],
    [
        "ORC",
        "org.apache.hadoop.hive.ql.io.orc.OrcInputFormat",
        "org.apache.hadoop.hive.ql.io.orc.OrcSerde",
    ],
    [
        "AVRO",
        "org.apache.hadoop.hive.ql.io.avro.AvroContainerInputFormat",
        "org.apache.hadoop.hive.serde2.avro.AvroSerDe",
    ],
    ["TEXTFILE", TEXT_INPUT, SIMPLE_SERDE],
    [
        "SEQUENCEFILE",
        "org.apache.hadoop.mapred.SequenceFileInputFormat",
        SIMPLE_SERDE,
    ],
    [
        "RCTEXT",
        RCFILE_INPUT,
        "org.apache.hadoop.hive.serde2.columnar.ColumnarSerDe",
    ],
    [
        "RCBINARY",
        RCFILE_INPUT,
        "org.apache.hadoop.hive.serde2.columnar.LazyBinaryColumnarSerDe",
    ],
];

/// A column's type, a value in SQL, and that value in Hive's JSON text.
const COLUMNS: [[&str; 3]; 19] = [
    ["boolean", "true", "true"],
    ["smallint", "-300", "-300"],
    ["int", "7", "7"],
    ["bigint", "9007199254740993", "9007199254740993"],
    ["float", "1.5", "1.5"],
    ["double", "-2.25", "-2.25"],
    ["decimal(5,2)", "-123.45", "-123.45"],
    [
        "decimal(18,4)",
        "'99999999999999.9999'",
        "99999999999999.9999",
    ],
    [
        "decimal(30,2)",
        "'-1234567890123456789012345.67'",
        "-1234567890123456789012345.67",
    ],
    ["string", "'été'", r#""été""#],
    ["varchar(5)", "'abc'", r#""abc""#],
    ["char(3)", "'abc'", r#""abc""#],
    ["date", "DATE '2024-02-29'", r#""2024-02-29""#],
    [
        "timestamp",
        "TIMESTAMP '2024-03-01 10:00:00.123'",
        r#""2024-03-01 10:00:00.123""#,
    ],
    [
        "timestamp",
        "TIMESTAMP '9999-12-31 23:59:59.5'",
        r#""9999-12-31 23:59:59.5""#,
    ],
    [
        "timestamp",
        "TIMESTAMP '1950-01-01 00:00:01'",
        r#""1950-01-01 00:00:01""#,
    ],
    [
        "array<timestamp>",
        "[TIMESTAMP '2001-02-03 04:05:06.7', NULL]",
        r#"["2001-02-03 04:05:06.7",null]"#,
    ],
    [
        "map<string,decimal(9,1)>",
        "MAP {'k': -0.5}",
        r#"{"k":-0.5}"#,
    ],
    [
        "struct<a:int,b:timestamp>",
        "struct(1, TIMESTAMP '2001-02-03 04:05:06.7')",
        r#"{"a":1,"b":"2001-02-03 04:05:06.7"}"#,
    ],
];

/// The rows that Hive reads from the table of each of `formats`, which is named after it.
fn read_with_hive(shell: &Shell, types: &[&str], formats: &[[&str; 3]]) -> Vec<Vec<String>> {
    let names = Vec::from_iter((0..types.len()).map(|index| format!("c{index}")));
    let mut command = Command::new(get_repository_path("services/hive-reader"));
    command.args([names.join(","), types.join(":")]);
    for [name, input_format, serde] in formats {
        let directory = shell
            .path("warehouse")
            .join(format!("t_{name}").to_lowercase());
        command.args([input_format, serde]).arg(directory);
    }
    let output = expect_success(&mut command);
    let get_rows = |index| {
        let prefix = format!("ROW {index} ");
        let rows = output.lines().filter_map(|line| line.strip_prefix(&prefix));
        rows.map(str::to_owned).collect()
    };
    (0..formats.len()).map(get_rows).collect()
}

fn format_row(values: [&str; COLUMNS.len()]) -> String {
    let members = values
        .iter()
        .enumerate()
        .map(|(index, value)| format!(r#""c{index}":{value}"#));
    format!("{{{}}}", Vec::from_iter(members).join(","))
}

#[test]
#[ignore = "needs Hive's jars"]
fn hive_reads_every_type_in_every_format() {
    let shell = Shell::new();
    let types = COLUMNS.map(|[type_name, ..]| type_name);
    let columns = types
        .iter()
        .enumerate()
        .map(|(index, name)| format!("c{index} {name}"));
    let columns = Vec::from_iter(columns).join(", ");
    let values = COLUMNS.map(|[_, value, _]| value).join(", ");
    let nulls = ["NULL"; COLUMNS.len()].join(", ");
    for [name, ..] in FORMATS {
        shell.query_rows(&format!(
            "CREATE TABLE t_{name} ({columns}) WITH (format = '{name}'); INSERT INTO t_{name} VALUES ({values}), ({nulls})"
        ));
    }
    let expected = [COLUMNS.map(|[.., json]| json), ["null"; COLUMNS.len()]].map(format_row);
    for (rows, [name, ..]) in read_with_hive(&shell, &types, &FORMATS).iter().zip(FORMATS) {
        assert_eq!(*rows, expected, "{name}");
    }
}

#[test]
#[ignore = "needs Hive's jars"]
fn hive_reads_parquet_pages_without_a_dictionary() {
    let shell = Shell::new();
    shell.query_rows(
        "CREATE TABLE t_parquet (c0 decimal(12,0), c1 timestamp) WITH (format = 'PARQUET');
         INSERT INTO t_parquet SELECT -value, to_timestamp_micros(value * 1000000 + 1) FROM range(3000)",
    );
    let rows = &read_with_hive(&shell, &["decimal(12,0)", "timestamp"], &FORMATS[..1])[0];
    let format_row = |second: i32| {
        let (negated, minute, second) = (-second, second / 60, second % 60);
        format!(r#"{{"c0":{negated},"c1":"1970-01-01 00:{minute:02}:{second:02}.000001"}}"#)
    };
    assert_eq!(*rows, Vec::from_iter((0..3000).map(format_row)));
}

#[test]
#[ignore = "needs Hive's jars"]
fn hive_reads_csv() {
    let shell = Shell::new();
    shell.query_rows(
        r#"CREATE TABLE t_csv WITH (format = 'CSV') AS SELECT 'a,"b"' AS c0, 'C:\dir' AS c1"#,
    );
    let csv = [
        "CSV",
        TEXT_INPUT,
        "org.apache.hadoop.hive.serde2.OpenCSVSerde",
    ];
    let rows = read_with_hive(&shell, &["string", "string"], &[csv]);
    assert_eq!(rows, [[r#"{"c0":"a,\"b\"","c1":"C:\\dir"}"#]]);
}
