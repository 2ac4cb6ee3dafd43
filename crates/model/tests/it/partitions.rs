use datafusion_hive_model::{
    DEFAULT_PARTITION, HiveType, TimestampPrecision, Value, format_partition_name,
    format_partition_value, parse_partition_name, unescape_path_name,
};

use crate::create_columns;

#[test]
fn names_escape_as_in_hive() {
    let keys = create_columns(&[("a", "string"), ("b", "string")]);
    let values = ["x/y:z=1 +é}", "100%{\n"];
    let name = "a=x%2Fy%3Az%3D1 +é}/b=100%25%7B%0A";
    assert_eq!(format_partition_name(&keys, &values), name);
    assert_eq!(parse_partition_name(&keys, name).unwrap(), values);
    assert_eq!(parse_partition_name(&keys, "A=X/b=1/").unwrap(), ["X", "1"]);
    for other in ["a=1", "b=1/a=1", "a=1/b=2/c=3", "a=/b=1", "a/b=1"] {
        assert_eq!(parse_partition_name(&keys, other), None, "{other}");
    }
}

#[test]
fn percent_without_two_hex_digits_stays_literal() {
    for text in ["100%", "5%zz", "%+1", "%%", "%é"] {
        assert_eq!(unescape_path_name(text), text);
    }
}

#[test]
fn text_is_read_by_type_and_written_in_canonical_form() {
    for (type_name, text, canonical) in [
        ("int", "007", "7"),
        ("int", "x", DEFAULT_PARTITION),
        ("tinyint", "128", DEFAULT_PARTITION),
        ("boolean", "TRUE", "true"),
        ("double", "2", "2.0"),
        ("double", "10000000", "1.0E7"),
        ("double", "0.00012", "1.2E-4"),
        ("double", "inf", DEFAULT_PARTITION),
        ("float", "0.1", "0.1"),
        ("decimal(5,2)", "1.50", "1.5"),
        ("decimal(5,2)", "1e1", "10"),
        ("decimal(5,2)", "-.005", "-0.01"),
        ("decimal(5,2)", "0", "0"),
        ("decimal(5,2)", "999.995", DEFAULT_PARTITION),
        ("date", "2020-1-2", "2020-01-02"),
        (
            "timestamp",
            "2020-01-01 00:00:00.120",
            "2020-01-01 00:00:00.12",
        ),
        ("timestamp", "9999-12-31 00:00:00.0", "9999-12-31 00:00:00"),
        ("date", "2021-03-04 00:00:00", "2021-03-04"),
        ("date", "2021-03-04T00:00:00.000Z", "2021-03-04"),
        ("date", "2021-03-04 05:00:00", DEFAULT_PARTITION),
        (
            "timestamp",
            "2023-05-06 07:00:00.000000Z",
            "2023-05-06 07:00:00",
        ),
        (
            "timestamp",
            "2023-05-06T00:30:00+0100",
            "2023-05-05 23:30:00",
        ),
        ("timestamp", "2023-05-06 07:00:00-03", "2023-05-06 10:00:00"),
        ("timestamp", "2023-05-06 07:00:00Zulu", DEFAULT_PARTITION),
        ("string", "", DEFAULT_PARTITION),
        ("varchar(2)", "éab", "éa"),
        ("char(3)", "a", "a  "),
    ] {
        let hive_type: HiveType = type_name.parse().unwrap();
        let value = Value::from_partition_text(text, &hive_type);
        assert_eq!(
            format_partition_value(value.as_ref(), &hive_type),
            canonical,
            "{text}"
        );

        let array = Value::to_array([None, value.as_ref()].into_iter(), &hive_type).unwrap();
        assert_eq!(array.data_type(), &hive_type.to_arrow());
        assert_eq!(Value::from_array(&array, 0).unwrap(), None);
        assert_eq!(Value::from_array(&array, 1).unwrap(), value);
    }
}

#[test]
fn a_distant_timestamp_does_not_fit_nanoseconds() {
    let hive_type = HiveType::Timestamp(TimestampPrecision::Nanos);
    let value = Value::from_partition_text("9999-12-31 00:00:00", &hive_type);
    let error = Value::to_array([value.as_ref()].into_iter(), &hive_type).unwrap_err();
    assert!(error.to_string().contains("out of range"));
}

#[test]
fn equal_values_are_one_hash_key() {
    let doubles = [f64::NAN, -f64::NAN, 0.0, -0.0, 0.0].map(Value::Double);
    let values = doubles
        .into_iter()
        .chain([Value::Integer(0), Value::Date(0)]);
    assert_eq!(
        std::collections::HashSet::<Value>::from_iter(values).len(),
        5
    );
}
