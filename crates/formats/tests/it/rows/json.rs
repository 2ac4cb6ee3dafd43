use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::random::{ALL_TYPES, Random};
use super::reading::assert_error_contains;
use super::*;

const HIVE: StorageFormat = StorageFormat::Json;
const OPENX: StorageFormat = StorageFormat::OpenxJson;
const IGNORE_MALFORMED: Settings = &[("ignore.malformed.json", "TRUE")];

#[track_caller]
fn assert_rows(table: &TestTable, text: &'static str, expected: Value) {
    let file = TestFile::from_bytes(text);
    assert_eq!(json!(table.read(&file).unwrap()), expected);
    assert_eq!(json!(table.read_in_splits(&file, 1)), expected);
}

#[test]
fn keys_match_in_any_case_and_order() {
    let mut table = TestTable::new(HIVE, &[], &["int", "string"]);
    table.fields[1].identity.aliases = vec!["old".into()];
    assert_rows(
        &table,
        r#"{"C1":"a","c0":1}
           {"c0":2,"more":{"c0":[9,{"a":null}]},"c1":null}
           {}
           { "_col0" : 3 , "\u00631" : "tab\t\u00e9 \"q\" \ud83d\udc1d \ud83d" }
           {"c0":0,"c0":4e0,"Old":"b"}
           {"c1":"new","old":"old"}"#,
        json!([
            [1, "a"],
            [2, null],
            [null, null],
            [3, "tab\té \"q\" 🐝 \u{fffd}"],
            [4, "b"],
            [null, "new"]
        ]),
    );
}

#[test]
fn nested_values_follow_their_types() {
    let types = [
        "array<string>",
        "map<string,int>",
        "struct<x:int,label:string>",
        "decimal(20,2)",
        "string",
    ];
    assert_rows(
        &TestTable::new(HIVE, &[], &types),
        r#"{"c0":["a",null,1.50],"c1":{"Key":1,"nil":null},"c2":{"LABEL":"p","x":2,"more":0},"c3":123456789012345678.25}
           {"c0":[ ],"c1":{ },"c2":{},"c3":"1.5","c4":{ "a b" : [1, "\" x"] }}"#,
        json!([
            [
                ["a", null, "1.50"],
                [["Key", 1], ["nil", null]],
                [2, "p"],
                "123456789012345678.25",
                null
            ],
            [[], [], [null, null], "1.50", r#"{"a b":[1,"\" x"]}"#]
        ]),
    );
}

#[test]
fn objects_may_be_concatenated_or_span_lines() {
    for format in [HIVE, OPENX] {
        assert_rows(
            &TestTable::new(format, &[], &["string"]),
            "\n{\"c0\":\"}{\"}{\"c0\":2} {\"c0\":3},\r\n\n{\n\"x\": [\n{}\n,\n{}\n],\n\"c0\": 4\n}\n{\"c0\":5}",
            json!([["}{"], ["2"], ["3"], ["4"], ["5"]]),
        );
    }
}

#[test]
fn malformed_row_reports_its_line_or_is_null() {
    for (line, cause) in [
        (
            r#"{"c0":2,"#,
            "line 2: the row is not valid JSON: expected a key",
        ),
        (
            r#"{"c0":"2}"#,
            "line 2: the row is not valid JSON: a string does not close",
        ),
        (r#"{"x":[1 2]}"#, "expected ',' or ']'"),
        (r#"{"x":nope}"#, "expected a value at 'nope}'"),
        (r#"[{"c0":2}]"#, "found an array"),
        (
            r#"{"c0":"two"}"#,
            "line 2: the value 'two' cannot be converted to column c0",
        ),
        (r#"{"c0":3000000000}"#, "cannot be converted to column c0"),
        (&format!("{{\"x\":{}", "[".repeat(100_000)), "limit of 256"),
    ] {
        let file = TestFile::from_bytes(format!("{{\"c0\":1}}\n{line}\n{{\"c0\":3}}"));
        assert_error_contains(TestTable::new(HIVE, &[], &["int"]).read(&file), cause);
        let rows = TestTable::new(HIVE, IGNORE_MALFORMED, &["int"])
            .read(&file)
            .unwrap();
        assert_eq!(json!(rows), json!([[1], [null], [3]]));
    }
    assert_error_contains(
        TestTable::new(OPENX, &[], &["int"]).read(&TestFile::from_bytes("{\"c0\":\n1")),
        "is truncated",
    );
}

#[test]
fn openx_accepts_invalid_values_and_relaxed_syntax() {
    assert_rows(
        &TestTable::new(OPENX, &[], &["int", "array<string>", "timestamp"]),
        r#"{"c0":"two","c1":"lone","c2":1579059880}
           {'c0': 7, c1: ['it\'s "x"', bare, NULL,], c2: 1579059880500,}
           not json
           {"c1":"","c2":"2020-01-15T05:44:40.25+0200"}"#,
        json!([
            [null, ["lone"], "2020-01-15 03:44:40"],
            [7, ["it's \"x\"", "bare", null], "2020-01-15 03:44:40.5"],
            [null, null, null],
            [null, null, "2020-01-15 03:44:40.25"]
        ]),
    );
}

#[test]
fn openx_settings_control_key_matching() {
    let line = r#"{"Time":1,"time":2,"c1":{"a.b":3,"x":4}}"#;
    let types = ["int", "struct<a_b:int,c:int>", "int"];
    let exact = [
        ("mapping.c0", "Time"),
        ("mapping.c2", "time"),
        ("case.insensitive", "false"),
    ];
    assert_rows(
        &TestTable::new(OPENX, &exact, &types),
        line,
        json!([[1, [null, null], 2]]),
    );
    let folded = [
        exact[0],
        exact[1],
        ("dots.in.keys", "true"),
        ("mapping.c", "X"),
    ];
    assert_rows(
        &TestTable::new(OPENX, &folded, &types),
        line,
        json!([[2, [3, 4], 2]]),
    );
    assert_error_contains(
        TestTable::new(OPENX, &folded, &types).write(&[]),
        "share the JSON key",
    );
}

#[test]
fn cloudtrail_rows_are_the_records() {
    let storage = StorageDescriptor {
        input_format: "com.amazon.emr.cloudtrail.CloudTrailInputFormat".into(),
        serde: "com.amazon.emr.hive.serde.CloudTrailSerde".into(),
        ..StorageDescriptor::default()
    };
    let format = Format::new(&storage, &Parameters::new()).unwrap();
    let table = TestTable {
        format,
        ..TestTable::new(HIVE, &[], &["string"])
    };
    assert_rows(
        &table,
        r#"{"Records":[{"C0":true},{"c0":{"k":"v"}}]}"#,
        json!([["true"], [r#"{"k":"v"}"#]]),
    );
    assert_rows(&table, r#"{"digestEndTime":"x"}"#, json!([]));
    assert_error_contains(
        table.read(&TestFile::from_bytes(r#"{"Records":[1]}"#)),
        "array of objects",
    );
    assert_error_contains(table.write(&[]), "CloudTrailInputFormat");
}

#[test]
fn objects_may_have_many_keys_and_span_chunks() {
    let keys: String = (0..20_000)
        .map(|key| format!("\"key {key}\": {key},\n"))
        .collect();
    let file = TestFile::from_bytes(format!("{{{keys}\"c0\": 1}}\n").repeat(2));
    let rows = TestTable::new(HIVE, &[], &["int"]).read_in_splits(&file, 200_000);
    assert_eq!(json!(rows), json!([[1], [1]]));
}

#[test]
fn every_type_round_trips_and_is_valid_json() {
    for (format, serde) in [
        (HIVE, None),
        (OPENX, None),
        (
            StorageFormat::SequenceFile,
            Some(("serde", "org.openx.data.jsonserde.JsonSerDe")),
        ),
    ] {
        let table = TestTable::new(format, serde.as_slice(), &ALL_TYPES[..17]);
        let batches = [Random::new(1), Random::with_edge_cases(2)]
            .map(|mut random| random.generate_batch(&table, 15));
        let file = table.write(&batches).unwrap();
        assert_eq!(table.read_in_splits(&file, 1000), to_json_rows(&batches));
        let objects = serde_json::Deserializer::from_slice(&file.bytes).into_iter::<Value>();
        assert!(serde.is_some() || objects.map(Result::unwrap).count() == 30);
    }
}

fn generate_json() -> impl Strategy<Value = Value> {
    let text = "[a\"\\\\\n\u{1}é🐝{}]{0,20}";
    let leaf = prop_oneof![
        Just(json!(null)),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        text.prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 12, 3, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((text, inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 150, ..Default::default() })]

    #[test]
    fn value_read_as_text_matches_serde_json(
        objects in prop::collection::vec((generate_json(), generate_json(), any::<bool>()), 0..5),
        width in 20..200_usize,
    ) {
        let (mut text, mut expected) = (String::new(), Vec::new());
        for (skipped, value, is_pretty) in objects {
            let object = json!({"x": skipped, "c0": value});
            text += &if is_pretty { format!("{object:#}\n") } else { object.to_string() };
            expected.push(json!([if value.is_string() || value.is_null() { value } else { json!(value.to_string()) }]));
        }
        let table = TestTable::new(HIVE, &[], &["string"]);
        prop_assert_eq!(table.read_in_splits(&TestFile::from_bytes(text), width), expected);
    }

    #[test]
    fn splits_of_malformed_files_return_the_same_rows(
        text in r#"(\{"c0":1\}\n?|\{"c0":|\{"c1":\[|[{}\[\],'"\\\r\n2]|\n){0,25}"#,
        width in 1..12_usize,
    ) {
        let (table, file) = (TestTable::new(OPENX, IGNORE_MALFORMED, &["string", "array<struct<c0:int>>"]), TestFile::from_bytes(text));
        prop_assert_eq!(table.read_in_splits(&file, width), table.read(&file).unwrap());
    }
}
