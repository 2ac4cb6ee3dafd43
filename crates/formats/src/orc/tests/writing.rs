//! The writer's statistics, memory use and errors.

use arrow_array::{
    Decimal128Array, Float64Array, Int8Array, Int32Array, StringViewArray, StructArray,
    TimestampMicrosecondArray, TimestampNanosecondArray,
};
use arrow_schema::DataType;
use datafusion_hive_model::{FieldIdMapping, HiveType, TimestampPrecision, Value};

use super::random::{Random, SCALARS};
use super::*;
use crate::ColumnStatistics;

fn write_and_get_statistics(column: &str, array: ArrayRef) -> ColumnStatistics {
    let fields = parse_fields(column);
    let (mut writer, output) = create_writer(&fields, "orc.row.index.stride=2").unwrap();
    writer.write(&create_batch(&fields, vec![array])).unwrap();
    let mut returned = writer.finish().unwrap();
    assert_eq!(
        open_file(&output.to_bytes(), &[])
            .unwrap()
            .statistics()
            .unwrap()
            .unwrap(),
        returned
    );
    returned.columns.remove(&0).unwrap()
}

fn get_write_error(column: &str, array: ArrayRef) -> String {
    let rows = RecordBatch::try_from_iter([("c", array)]).unwrap();
    write_file(&parse_fields(column), &[rows], "")
        .unwrap_err()
        .to_string()
}

#[test]
fn bounds_and_null_counts_cover_all_row_groups() {
    let found = write_and_get_statistics(
        "n int",
        Arc::new(Int32Array::from(vec![Some(5), None, None, None, Some(-2)])),
    );
    let (min, max) = (Some(Value::Integer(-2)), Some(Value::Integer(5)));
    assert_eq!(
        found,
        ColumnStatistics {
            null_count: Some(3),
            min,
            max
        }
    );
}

#[test]
fn nan_suppresses_bounds() {
    let found = write_and_get_statistics(
        "d double",
        Arc::new(Float64Array::from(vec![1.0, 2.0, f64::NAN])),
    );
    assert_eq!(
        (found.null_count, found.min, found.max),
        (Some(0), None, None)
    );
}

#[test]
fn long_string_bounds_are_truncated() {
    let (low, high) = ("a".repeat(5000), "é".repeat(5000));
    let found = write_and_get_statistics(
        "s string",
        Arc::new(StringViewArray::from_iter_values([&high, &low])),
    );
    assert_eq!(found.min, Some(Value::String("a".repeat(1024))));
    assert_eq!(found.max, Some(Value::String("é".repeat(511) + "ê")));
}

#[test]
fn nanoseconds_are_kept_or_truncated_as_declared() {
    let fields = [Field::new(
        "at",
        HiveType::Timestamp(TimestampPrecision::Nanos),
    )];
    let times = TimestampNanosecondArray::from(vec![
        i64::MIN,
        -1_000_000_001,
        -999_999_999,
        1999,
        i64::MAX,
    ]);
    let rows = create_batch(&fields, vec![Arc::new(times)]);
    let file = write_file(&fields, std::slice::from_ref(&rows), "").unwrap();
    assert_eq!(
        read_with(open_file(&file, &fields).unwrap(), |_| {}).unwrap(),
        rows
    );
    let micros = format_rows(&read_file(&file).unwrap());
    assert_eq!(
        micros[1..4],
        [
            "1969-12-31T23:59:58.999999",
            "1969-12-31T23:59:59",
            "1970-01-01T00:00:00.000001"
        ]
    );
}

#[test]
fn iceberg_ids_round_trip_at_every_depth() {
    let identity = |id, children| FieldIdMapping {
        id: Some(id),
        aliases: Vec::new(),
        children,
    };
    let mut fields = parse_fields("tags array<string>");
    fields[0].identity = identity(7, vec![identity(9, Vec::new())]);
    let schema = open_file(&write_file(&fields, &[], "").unwrap(), &[])
        .unwrap()
        .schema();
    let DataType::List(element) = schema.field(0).data_type() else {
        panic!("{schema} has no list");
    };
    assert_eq!(schema.field(0).metadata()["PARQUET:field_id"], "7");
    assert_eq!(element.metadata()["PARQUET:field_id"], "9");
}

#[test]
fn values_that_would_not_round_trip_are_rejected() {
    let error = get_write_error(
        "at timestamp",
        Arc::new(TimestampMicrosecondArray::from(vec![-500_000])),
    );
    assert!(
        error.starts_with("column at: ORC cannot represent a timestamp from 1969-12-31"),
        "{error}"
    );
    let wide = Decimal128Array::from(vec![-1000])
        .with_precision_and_scale(3, 0)
        .unwrap();
    assert_eq!(
        get_write_error("d decimal(3,0)", Arc::new(wide)),
        "column d: a decimal has more than 3 digits"
    );
    let numbers: ArrayRef = Arc::new(Int32Array::from(vec![1]));
    assert_eq!(
        get_write_error("s string", numbers.clone()),
        "column s: values of type Int32 do not match the column type"
    );
    let union = StructArray::try_from(vec![
        ("tag", Arc::new(Int8Array::from(vec![1])) as ArrayRef),
        ("field0", numbers),
    ]);
    assert!(
        get_write_error("u uniontype<int>", Arc::new(union.unwrap()))
            .contains("NULL or out of range")
    );
}

#[test]
fn invalid_setting_error_names_the_key() {
    for setting in [
        "orc.compress=LZO",
        "orc.bloom.filter.fpp=0",
        "orc.row.index.stride=many",
    ] {
        let error = write_file(&parse_fields("n int"), &[], setting)
            .unwrap_err()
            .to_string();
        assert!(
            error.contains(setting.split('=').next().unwrap()),
            "{error}"
        );
    }
}

#[test]
fn memory_tracks_buffered_rows_up_to_the_stripe_size() {
    let fields = parse_fields(SCALARS);
    let (mut writer, output) =
        create_writer(&fields, "orc.stripe.size=400000 orc.bloom.filter.columns=*").unwrap();
    writer
        .write(&Random(1).generate_batch(&fields, 10))
        .unwrap();
    assert!(
        writer.memory_size() < 40 << 10,
        "{} bytes",
        writer.memory_size()
    );
    let rows = Random(2).generate_batch(&fields, 1000);
    writer.write(&rows).unwrap();
    assert!(writer.memory_size() > 64 << 10);
    for _ in 0..10 {
        writer.write(&rows).unwrap();
        assert!(writer.memory_size() < 420_000);
    }
    assert!(output.to_bytes().len() > 10_000);
    writer.flush().unwrap();
    assert!(
        writer.memory_size() < 16 << 10,
        "{} bytes",
        writer.memory_size()
    );
}
