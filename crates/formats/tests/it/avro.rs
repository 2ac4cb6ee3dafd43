//! Avro as Hive and others write it, and as this crate does.

use std::sync::Arc;

use arrow_array::BooleanArray;
use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use bytes::Bytes;
use datafusion_hive_formats::{
    ColumnMappingMode, Format, ReadOptions, RowFilter, WriteOptions, avro_columns,
};
use datafusion_hive_model::{Field, Result, StorageFormat};
use serde_json::{Value as Json, json};

use crate::tables::{
    ALL_ROWS, ALL_TYPES, assert_error_contains, assign_field_ids, create_format, format_rows,
    load_fixture, parse_batch, parse_fields, read_split, select_rows, write_batches,
};

fn create_avro_format() -> Format {
    Format::from_storage_format(StorageFormat::Avro).unwrap()
}

fn read_fixture(name: &str, columns: &str) -> Vec<String> {
    let file = load_fixture(&format!("avro/{name}"));
    select_rows(
        &create_avro_format(),
        &file,
        &parse_fields(columns),
        ColumnMappingMode::Name,
    )
    .unwrap()
}

fn create_record_schema(fields: Json) -> String {
    json!({"type": "record", "name": "row", "fields": fields}).to_string()
}

/// The table that has a schema of these fields as its literal.
fn create_table(fields: Json) -> (Format, Vec<Field>) {
    let literal = create_record_schema(fields);
    let columns = avro_columns(&literal).unwrap().into_iter();
    let fields = columns.map(|it| Field::new(it.name, it.type_name.parse().unwrap()));
    let format = create_format(StorageFormat::Avro, &[("avro.schema.literal", &literal)]);
    (format.unwrap(), fields.collect())
}

fn read_with_schema(file: &Bytes, reader_fields: Json) -> Result<Vec<String>> {
    let (format, fields) = create_table(reader_fields);
    select_rows(&format, file, &fields, ColumnMappingMode::Name)
}

fn write_rows(format: &Format, fields: &[Field], rows: &[&str]) -> Result<Bytes> {
    let blocks: Vec<_> = rows.iter().map(|row| parse_batch(fields, &[row])).collect();
    Ok(write_batches(format, fields, &WriteOptions::default(), &blocks)?.0)
}

#[test]
fn reads_the_types_that_hive_writes() {
    let columns =
        "ti tinyint; bi bigint; d2 decimal(38,10); s string; ch char(3); dt date; ts timestamp";
    assert_eq!(
        read_fixture("types", columns)[1],
        "-128|-9223372036854775808|-0.0000000001|日本語 🐝|åäö|1969-12-31|1960-06-15T12:30:45.500"
    );
    assert_eq!(
        read_fixture(
            "nested",
            "st struct<x:int,w:string>; ma map<string,array<double>>"
        )[1..],
        [
            "{x: NULL, w: }|{j: [0.25], k: NULL}",
            "NULL|NULL",
            "{x: 1, w: e}|{}"
        ]
    );
    assert_eq!(
        read_fixture(
            "logical_types",
            "username string; kind string; digest binary; price decimal(9,3)"
        ),
        ["ada|HIGH|00fe|-12.345", "NULL|LOW|6f6b|NULL"]
    );
}

#[test]
fn reads_every_codec() {
    let (mut counted, mut amount) = (0, 0);
    for codec in ["deflate", "snappy", "bzip2", "zstandard"] {
        let reader = create_avro_format()
            .open(
                "file",
                Arc::new(load_fixture(&format!("avro/{codec}"))),
                &[],
            )
            .unwrap();
        counted += reader.statistics().unwrap().unwrap().row_count;
        for batch in reader.read(ReadOptions::from_columns(vec![2])).unwrap() {
            let batch = batch.unwrap();
            amount += batch
                .column(0)
                .as_primitive::<Int64Type>()
                .iter()
                .flatten()
                .sum::<i64>();
        }
    }
    assert_eq!((counted, amount), (4400, -10_321_118_351));
}

#[test]
fn a_union_of_several_types_is_a_uniontype() {
    assert_eq!(
        read_fixture(
            "unions",
            "choice uniontype<int,string,struct<x:int,y:float>>"
        ),
        [
            "{tag: 0, field0: 7, field1: NULL, field2: NULL}",
            "{tag: 1, field0: NULL, field1: s, field2: NULL}",
            "NULL",
            "{tag: 2, field0: NULL, field1: NULL, field2: {x: 2, y: 1.5}}",
        ]
    );
}

#[test]
fn calendar_and_zone_follow_the_metadata_of_the_file() {
    let rows = read_fixture("unions", "born date; seen timestamp");
    assert_eq!(rows[0], "0001-01-01|1970-01-01T09:00:00.000001");
}

#[test]
fn the_literal_is_the_reader_schema() {
    let point = json!({"type": "record", "name": "point", "fields": [
        {"name": "z", "type": {"type": "map", "values": "bytes"}, "default": {"k": "\u{ff}"}},
        {"name": "height", "aliases": ["y"], "type": "double"},
    ]});
    let level =
        json!({"type": "enum", "name": "level", "symbols": ["HIGH", "LOW"], "default": "LOW"});
    let reader_fields = json!([
        {"name": "region", "type": ["null", "string"], "default": "unknown"},
        {"name": "id", "type": ["null", "long"]},
        {"name": "points", "type": {"type": "array", "items": point}},
        {"name": "level", "type": level},
    ]);
    assert_eq!(
        read_with_schema(&load_fixture("avro/unions"), reader_fields).unwrap()[..2],
        [
            "unknown|1|[{z: {k: ff}, height: 0.5}]|HIGH",
            "unknown|2|[]|LOW"
        ]
    );
}

#[test]
fn decimals_and_timestamps_keep_their_value_under_another_scale_or_unit() {
    let reader_fields = json!([
        {"name": "price", "type": ["null", {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}]},
        {"name": "seen", "type": {"type": "long", "logicalType": "timestamp-micros"}},
    ]);
    let rows = read_with_schema(&load_fixture("avro/logical_types"), reader_fields).unwrap();
    assert_eq!(rows[0], "-12.35|2020-01-02T03:04:05.123");
}

#[test]
fn unresolvable_type_is_an_error() {
    let file = load_fixture("avro/unions");
    let with = |field| read_with_schema(&file, json!([{"name": "id", "type": "int"}, field]));
    assert_error_contains(
        with(json!({"name": "new", "type": "int"})),
        "new has no default",
    );
    assert_error_contains(
        with(json!({"name": "seen", "type": "int"})),
        "column seen: the file has timestamp",
    );
    assert_error_contains(
        with(json!({"name": "choice", "type": "long"})),
        "the file has string",
    );
    let unrelated = json!([{"name": "other", "type": "int", "default": 0}]);
    assert_error_contains(read_with_schema(&file, unrelated), "shares no column");
}

#[test]
fn schema_column_names_are_lowercased() {
    let columns = avro_columns(&create_record_schema(json!([
        {"name": "userName", "doc": "who", "type": ["string", "null"]},
        {"name": "code", "type": {"type": "string", "logicalType": "char", "maxLength": 2}},
        {"name": "p", "type": {"type": "record", "name": "a.p", "fields": [
            {"name": "Hash", "type": {"type": "fixed", "name": "h", "size": 2}},
            {"name": "again", "type": "h"},
        ]}},
        {"name": "either", "type": ["null", "int", "a.h"]},
    ])));
    let columns = columns.unwrap();
    let formatted: Vec<_> = columns
        .iter()
        .map(|it| format!("{} {}", it.name, it.type_name))
        .collect();
    let expected = [
        "username string",
        "code char(2)",
        "p struct<hash:binary,again:binary>",
        "either uniontype<int,binary>",
    ];
    assert_eq!(formatted, expected);
    assert_eq!(columns[0].comment.as_deref(), Some("who"));
}

#[test]
fn recursive_oversized_or_invalid_schema_is_rejected() {
    let recursive = create_record_schema(json!([{"name": "next", "type": ["null", "row"]}]));
    assert_error_contains(avro_columns(&recursive), "recursive type");
    let doubling = (1..60).map(|level| {
        let half = if level == 1 { "int".into() } else { format!("r{}", level - 1) };
        let fields = json!([{"name": "a", "type": half}, {"name": "b", "type": half}]);
        json!({"name": format!("f{level}"), "type": {"type": "record", "name": format!("r{level}"), "fields": fields}})
    });
    assert_error_contains(
        avro_columns(&create_record_schema(doubling.collect())),
        "200000 types",
    );
    assert_error_contains(avro_columns("{"), "not valid JSON");
    assert_error_contains(avro_columns("\"int\""), "must be a record");
}

#[test]
fn every_type_round_trips_with_every_codec() {
    let expected = format_rows(parse_batch(&parse_fields(ALL_TYPES), &ALL_ROWS).columns());
    for codec in ["null", "deflate", "snappy", "zstandard", "bzip2"] {
        let format = create_format(StorageFormat::Avro, &[("avro.output.codec", codec)]).unwrap();
        for table in [
            parse_fields(ALL_TYPES),
            assign_field_ids(parse_fields(ALL_TYPES)),
        ] {
            let file = write_rows(&format, &table, &ALL_ROWS).unwrap();
            assert_eq!(
                select_rows(
                    &create_avro_format(),
                    &file,
                    &table,
                    ColumnMappingMode::Name
                )
                .unwrap(),
                expected
            );
        }
    }
}

#[test]
fn only_iceberg_tables_default_to_microseconds_and_allow_any_name_or_key() {
    let time = ["1969-12-31 23:59:59.123456"];
    let read_back = |table: Vec<Field>, rows: &[&str]| {
        select_rows(
            &create_avro_format(),
            &write_rows(&create_avro_format(), &table, rows)?,
            &table,
            ColumnMappingMode::FieldId,
        )
    };
    assert_error_contains(
        read_back(parse_fields("t timestamp"), &time),
        "timestamp-millis",
    );
    let micros = read_back(assign_field_ids(parse_fields("t timestamp")), &time);
    assert_eq!(micros.unwrap(), ["1969-12-31T23:59:59.123456"]);
    assert_eq!(
        read_back(assign_field_ids(parse_fields("a-b map<int,int>")), &["1:2"]).unwrap(),
        ["{1: 2}"]
    );
    assert_error_contains(
        read_back(parse_fields("a-b int"), &["1"]),
        "does not allow the name",
    );
    assert_error_contains(
        read_back(parse_fields("m map<int,int>"), &["1:2"]),
        "must be text",
    );
    assert_error_contains(
        read_back(parse_fields("u uniontype<int,date>"), &["0,1"]),
        "distinct types",
    );
}

#[test]
fn literal_is_the_writer_schema_and_rejects_invalid_values() {
    let (format, table) = create_table(json!([
        {"name": "Id", "type": "int"},
        {"name": "level", "type": [{"type": "enum", "name": "level", "symbols": ["LOW", "HIGH"]}, "null"]},
        {"name": "hash", "type": ["null", {"type": "fixed", "name": "h", "size": 1}], "default": null},
    ]));
    let file = write_rows(&format, &table, &["1|HIGH|YQ==", "2"]).unwrap();
    assert_eq!(
        select_rows(
            &create_avro_format(),
            &file,
            &table,
            ColumnMappingMode::Name
        )
        .unwrap(),
        ["1|HIGH|61", "2|NULL|NULL"]
    );
    let file = write_rows(&format, &table[..2], &["1|LOW"]).unwrap();
    assert_eq!(
        select_rows(
            &create_avro_format(),
            &file,
            &table,
            ColumnMappingMode::Name
        )
        .unwrap(),
        ["1|LOW|NULL"]
    );
    assert_error_contains(
        write_rows(&format, &table, &["\\N"]),
        "column Id: the Avro schema allows no NULL",
    );
    assert_error_contains(write_rows(&format, &table, &["1|MID"]), "not a symbol");
    assert_error_contains(write_rows(&format, &table, &["1|LOW|YWI="]), "fixed(1)");
    assert_error_contains(
        format.check_writable(&parse_fields("id int; level string; more int")),
        "column more",
    );
}

#[test]
fn splits_return_each_row_once() {
    let file = write_rows(
        &create_avro_format(),
        &parse_fields("i int"),
        &["1", "2", "3", "4"],
    )
    .unwrap();
    let open = || {
        create_avro_format()
            .open("file", Arc::new(file.clone()), &[])
            .unwrap()
    };
    for split_point in 0..file.len() as u64 {
        let splits = [
            0..split_point,
            split_point..split_point + 7,
            split_point + 7..u64::MAX,
        ];
        let rows = splits.map(|it| format_rows(read_split(open(), it).unwrap().columns()));
        assert_eq!(
            rows.concat(),
            ["1", "2", "3", "4"],
            "split at {split_point}"
        );
    }
}

#[test]
fn a_filter_drops_rows_before_the_other_columns_are_decoded() {
    let reader = create_avro_format()
        .open("file", Arc::new(load_fixture("avro/deflate")), &[])
        .unwrap();
    let mut options = ReadOptions::from_columns(vec![0, 1, 3]);
    options.filter = Some(RowFilter {
        columns: vec![0],
        predicate: Arc::new(|batch| {
            let ids = batch.column(0).as_primitive::<Int32Type>();
            Ok(BooleanArray::from_unary(ids, |id| id == 171 || id == 3499))
        }),
    });
    let batches = reader.read(options).unwrap();
    let rows: Vec<_> = batches
        .flat_map(|it| format_rows(it.unwrap().columns()))
        .collect();
    assert_eq!(rows, ["171|e|n81b79b93e570661", "3499|e|n160904"]);
}

#[test]
fn file_truncated_inside_a_block_is_an_error() {
    let file = load_fixture("avro/unions");
    for length in (0..file.len()).filter(|&it| !file[..it].ends_with(b"0123456789abcdef")) {
        let reader = create_avro_format().open("file", Arc::new(file.slice(..length)), &[]);
        assert_error_contains(reader.and_then(|it| read_split(it, 0..u64::MAX)), "Avro");
    }
}

#[test]
fn corruption_never_panics_or_changes_the_row_count() {
    let file = load_fixture("avro/unions");
    for (position, byte) in
        (0..file.len()).flat_map(|position| [(position, 0x7f), (position, 0xfe), (position, 2)])
    {
        let mut corrupted = file.to_vec();
        corrupted[position] = byte;
        let reader = create_avro_format().open("file", Arc::new(Bytes::from(corrupted)), &[]);
        if let Ok(rows) = reader.and_then(|it| read_split(it, 0..u64::MAX)) {
            assert_eq!(rows.num_rows(), 4);
        }
    }
}
