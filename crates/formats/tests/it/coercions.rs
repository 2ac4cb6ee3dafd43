//! How the values of a file's column become those of a table's.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int8Type;
use arrow_array::{
    Array, ArrayRef, BinaryArray, DictionaryArray, FixedSizeBinaryArray, Int32Array,
    LargeStringArray, NullArray, RecordBatch, StructArray, TimestampMillisecondArray,
    TimestampNanosecondArray, UInt32Array, UInt64Array,
};
use arrow_schema::{DataType, Field as ArrowField, TimeUnit};
use datafusion_hive_formats::{ColumnMappingMode, Conversion};
use datafusion_hive_model::{Field, HiveType, Result, TimestampPrecision};

use crate::tables::{assert_error_contains, map_rows, parse_batch, parse_fields};

fn convert_array(array: ArrayRef, to: &str) -> Result<Vec<String>> {
    let batch = RecordBatch::try_from_iter([("c", array)])?;
    map_rows(
        &batch.schema(),
        &batch,
        &parse_fields(&format!("c {to}")),
        ColumnMappingMode::Name,
    )
}

/// Each case is a value in Hive's text and what it becomes.
#[track_caller]
fn assert_coercions(from: &str, to: &str, cases: &[(&str, &str)]) {
    let (mut values, mut expected): (Vec<_>, Vec<_>) = cases.iter().copied().unzip();
    values.push("\\N");
    expected.push("NULL");
    let batch = parse_batch(&parse_fields(&format!("c {from}")), &values);
    assert_eq!(
        convert_array(batch.column(0).clone(), to).unwrap(),
        expected
    );
    let rest = batch.column(0).slice(1, cases.len());
    assert_eq!(convert_array(rest, to).unwrap(), expected[1..]);
}

fn plan_conversion(from: DataType, to: &str) -> Conversion {
    let target = Field::new("c", to.parse().unwrap());
    Conversion::for_column(
        &ArrowField::new("c", from, true),
        &target,
        ColumnMappingMode::Name,
    )
    .unwrap()
}

#[test]
fn out_of_range_number_is_null() {
    assert_coercions("int", "bigint", &[("-2147483648", "-2147483648")]);
    assert_coercions("int", "tinyint", &[("-128", "-128"), ("128", "NULL")]);
    assert_coercions("bigint", "double", &[("3", "3.0")]);
    assert_coercions("int", "decimal(4,2)", &[("99", "99.00"), ("100", "NULL")]);
    assert_coercions(
        "decimal(20,1)",
        "int",
        &[("-1.9", "-1"), ("3000000000", "NULL")],
    );
    assert_coercions("float", "double", &[("0.1", "0.10000000149011612")]);
    assert_coercions("double", "float", &[("0.1", "0.1"), ("1e300", "inf")]);
    let unsigned = UInt64Array::from(vec![1, u64::MAX]);
    assert_eq!(
        convert_array(Arc::new(unsigned), "bigint").unwrap(),
        ["1", "NULL"]
    );
}

#[test]
fn decimals_round_half_away_from_zero() {
    let cases = [("1.25", "1.3"), ("-1.25", "-1.3"), ("99.95", "NULL")];
    assert_coercions("decimal(5,2)", "decimal(3,1)", &cases);
    assert_coercions("decimal(5,2)", "decimal(4,2)", &[("100", "NULL")]);
    assert_coercions("decimal(5,2)", "decimal(9,4)", &[("1.25", "1.2500")]);
    let cases = [("1.005", "1.01"), ("NaN", "NULL"), ("1e10", "NULL")];
    assert_coercions("double", "decimal(5,2)", &cases);
    assert_coercions("float", "decimal(12,10)", &[("0.1", "0.1000000000")]);
    assert_coercions("decimal(38,30)", "double", &[("0.3", "0.3")]);
}

#[test]
fn scalars_are_formatted_as_in_java() {
    assert_coercions("boolean", "string", &[("true", "TRUE"), ("false", "FALSE")]);
    assert_coercions("bigint", "varchar(3)", &[("-12345", "-12")]);
    assert_coercions("double", "string", &[("2", "2.0"), ("1e7", "1.0E7")]);
    assert_coercions("decimal(5,2)", "string", &[("-0.5", "-0.50")]);
    assert_coercions("date", "string", &[("0001-02-03", "0001-02-03")]);
    let cases = [("2020-01-02 03:04:05.120", "2020-01-02 03:04:05.12")];
    assert_coercions("timestamp", "string", &cases);
    assert_coercions("array<int>", "array<char(2)>", &[("1,234", "[1 , 23]")]);
}

#[test]
fn text_that_does_not_parse_is_null() {
    assert_coercions(
        "string",
        "smallint",
        &[("+7", "7"), ("x", "NULL"), ("40000", "NULL")],
    );
    assert_coercions("string", "double", &[("1e3", "1000.0"), ("", "NULL")]);
    assert_coercions(
        "string",
        "date",
        &[("2020-1-2", "2020-01-02"), ("soon", "NULL")],
    );
    assert_coercions(
        "string",
        "timestamp",
        &[("2020-01-02 03:04:05", "2020-01-02T03:04:05")],
    );
    assert_coercions("string", "binary", &[("YQ==", "59513d3d")]);
}

#[test]
fn text_is_truncated_and_padded_by_characters() {
    assert_coercions("string", "varchar(2)", &[("åäö", "åä"), ("a", "a")]);
    assert_coercions(
        "string",
        "char(3)",
        &[("å", "å  "), ("abcd", "abc"), ("", "   ")],
    );
    assert_coercions("string", "char(1)", &[("å", "å")]);
}

#[test]
fn invalid_utf8_reads_as_the_replacement_character() {
    let bytes = BinaryArray::from(vec![&b"a\xffb"[..], b"ok"]);
    assert_eq!(
        convert_array(Arc::new(bytes), "string").unwrap(),
        ["a\u{fffd}b", "ok"]
    );
    let fixed: ArrayRef = Arc::new(FixedSizeBinaryArray::try_from_iter([b"ok"].iter()).unwrap());
    assert_eq!(convert_array(fixed.clone(), "string").unwrap(), ["ok"]);
    assert_eq!(convert_array(fixed, "binary").unwrap(), ["6f6b"]);
}

#[test]
fn result_is_independent_of_the_arrow_layout() {
    let dictionary: DictionaryArray<Int8Type> = [Some("7"), None].into_iter().collect();
    let dictionary: ArrayRef = Arc::new(dictionary);
    assert_eq!(
        convert_array(dictionary.clone(), "string").unwrap(),
        ["7", "NULL"]
    );
    assert_eq!(convert_array(dictionary, "int").unwrap(), ["7", "NULL"]);
    let large = LargeStringArray::from(vec!["abc"]);
    assert_eq!(
        convert_array(Arc::new(large), "varchar(2)").unwrap(),
        ["ab"]
    );
    assert_eq!(
        convert_array(Arc::new(NullArray::new(1)), "array<int>").unwrap(),
        ["NULL"]
    );
    let unsigned = UInt32Array::from(vec![u32::MAX]);
    assert_eq!(
        convert_array(Arc::new(unsigned), "bigint").unwrap(),
        ["4294967295"]
    );
}

#[test]
fn times_round_down() {
    assert_coercions(
        "timestamp",
        "date",
        &[("1969-12-31 23:59:59", "1969-12-31")],
    );
    assert_coercions(
        "date",
        "timestamp",
        &[("9999-12-31", "9999-12-31T00:00:00")],
    );
    let nanos = Arc::new(TimestampNanosecondArray::from(vec![-1]));
    assert_eq!(
        convert_array(nanos, "timestamp").unwrap(),
        ["1969-12-31T23:59:59.999999"]
    );
    let zoned = TimestampMillisecondArray::from(vec![1]).with_timezone("+02:00");
    assert_eq!(
        convert_array(Arc::new(zoned), "timestamp").unwrap(),
        ["1970-01-01T00:00:00.001"]
    );
}

#[test]
fn a_timestamp_out_of_range_is_an_error() {
    let batch = parse_batch(&parse_fields("c timestamp"), &["9999-12-31 00:00:00"]);
    let table = [Field::new(
        "c",
        HiveType::Timestamp(TimestampPrecision::Nanos),
    )];
    let rows = map_rows(&batch.schema(), &batch, &table, ColumnMappingMode::Name);
    assert_error_contains(rows, "9999-12-31 00:00:00 is out of range");
}

#[test]
fn map_entry_whose_key_becomes_null_is_dropped() {
    let cases = [
        ("x:1,2:3", "{2: 3}"),
        ("4:5,y:6,7", "{4: 5, 7: NULL}"),
        ("z:1", "{}"),
    ];
    assert_coercions("map<string,int>", "map<int,bigint>", &cases);
}

#[test]
fn the_fields_of_a_null_struct_are_null() {
    let field = ArrowField::new("x", DataType::Int32, false);
    let values: ArrayRef = Arc::new(Int32Array::from(vec![1, 2]));
    let nulls = Some(vec![true, false].into());
    let array: ArrayRef = Arc::new(StructArray::new(vec![field].into(), vec![values], nulls));
    let conversion = plan_conversion(array.data_type().clone(), "struct<x:int>");
    assert!(!conversion.is_identity() && !conversion.is_lossless_cast());
    assert!(
        conversion
            .apply(&array)
            .unwrap()
            .as_struct()
            .column(0)
            .is_null(1)
    );
}

#[test]
fn only_value_preserving_casts_are_lossless() {
    let timestamp = |unit| DataType::Timestamp(unit, None);
    for (from, to, plain) in [
        (DataType::Int32, "bigint", true),
        (DataType::UInt32, "bigint", true),
        (DataType::UInt32, "int", false),
        (DataType::Int32, "smallint", false),
        (DataType::Int64, "double", false),
        (DataType::Decimal128(5, 2), "decimal(9,2)", true),
        (DataType::Decimal128(5, 2), "decimal(9,3)", false),
        (DataType::Utf8, "string", true),
        (DataType::Utf8View, "varchar(9)", false),
        (DataType::Binary, "string", false),
        (DataType::Date32, "timestamp", false),
        (timestamp(TimeUnit::Millisecond), "timestamp", true),
        (timestamp(TimeUnit::Nanosecond), "timestamp", false),
    ] {
        let conversion = plan_conversion(from, to);
        assert!(!conversion.is_identity(), "{conversion:?}");
        assert_eq!(conversion.is_lossless_cast(), plain, "{conversion:?}");
    }
    let nested = "map<string,array<struct<a:int>>>";
    assert!(plan_conversion(nested.parse::<HiveType>().unwrap().to_arrow(), nested).is_identity());
}
