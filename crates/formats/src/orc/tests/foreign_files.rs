//! Files of Hive 2.3 and of the C++ library, and encodings that only other writers produce.

use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, TimestampMicrosecondType};
use arrow_array::{Int64Array, MapArray, StringViewArray, StructArray, TimestampMicrosecondArray};
use arrow_buffer::OffsetBuffer;
use datafusion_hive_model::{ErrorKind, HiveType, TimestampPrecision, Value};

use super::*;
use crate::codec::lzo;

fn read_rows(name: &str) -> Vec<String> {
    format_rows(&read_file(&load_fixture(name)).unwrap())
}

#[test]
fn reads_hive_scalars() {
    let expected = [
        "1|true|127|32767|9223372036854775807|1.5|2.718281828459045|99999.99|\
         1234567890123456789012345678.0123456789|plain|short|abc|00ff10|2020-01-02|2020-01-02T03:04:05.123456",
        "-2147483648|false|-128|-32768|-9223372036854775808|-0.25|-1.5e300|-1.50|-0.0000000001|\
         日本語 🐝|été|åäö|6279746573|1969-12-31|1960-06-15T12:30:45.500",
        "2147483647|true|0|0|0|0.0|0.0|0.00|0.0000000000|||zzz|01|1970-01-01|1970-01-01T00:00:00",
        &format!("4{}", "|NULL".repeat(14)),
    ];
    assert_eq!(read_rows("hive-scalars"), expected);
}

#[test]
fn reads_hive_collections() {
    let expected = [
        "1|[1, 2, 3]|{a: x, b: y}|{x: 7, w: seven}|[{k: p, vs: [10, 20]}, {k: q, vs: [30]}]|{k: [1.5, 2.5]}",
        "2|[NULL, 5]|{nil: NULL, blank: }|{x: NULL, w: }|[{k: r, vs: NULL}, {k: NULL, vs: [NULL, -1]}]|\
         {k: NULL, j: [0.25]}",
        "3|NULL|NULL|NULL|NULL|NULL",
        "4|[]|{}|{x: 1, w: e}|[]|{}",
    ];
    assert_eq!(read_rows("hive-nested"), expected);
}

#[test]
fn hive_times_keep_their_julian_dates() {
    let times = read_with(
        open_file(&load_fixture("hive-far-times"), &[]).unwrap(),
        |options| options.columns = vec![1, 2],
    );
    let expected = [
        "9999-12-31|9999-12-31T23:59:59",
        "1600-01-01|1600-01-01T00:00:00",
        "2263-01-01|2263-01-01T01:02:03.000456",
        "1969-12-31|1969-12-31T23:59:58.750",
        "1901-01-01|1901-01-01T00:00:00.001",
        "0001-01-01|0001-01-01T00:00:00",
    ];
    assert_eq!(format_rows(&times.unwrap()), expected);
}

#[test]
fn nanoseconds_out_of_range_are_an_error() {
    let declared = [Field::new(
        "ts",
        HiveType::Timestamp(TimestampPrecision::Nanos),
    )];
    let error = read_with(
        open_file(&load_fixture("hive-far-times"), &declared).unwrap(),
        |_| {},
    )
    .unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with("column ts: a timestamp near the year"),
        "{error}"
    );
}

#[test]
fn reads_hive_codecs_and_stripes() {
    let files = [0, 1, 2]
        .map(|number| read_file(&load_fixture(&format!("hive-stripes-{number}"))).unwrap());
    let amounts = files
        .iter()
        .flat_map(|file| file.column(2).as_primitive::<Int64Type>().iter().flatten());
    assert_eq!(amounts.sum::<i64>(), 26_853_379_547);
    let rows = Vec::from_iter(files.iter().flat_map(format_rows));
    assert_eq!(rows.len(), 11_800);
    for row in [
        "0|a|-393433984|NULL",
        "10999|c|-972270139|n41f460",
        "11799|d|-94981439|n427817c4b35c305",
    ] {
        assert!(rows.iter().any(|found| found == row), "{row}");
    }
}

#[test]
fn placeholder_names_are_preserved() {
    let file = read_file(&load_fixture("hive-positional")).unwrap();
    assert_eq!(file.schema().field(1).name(), "_col1");
    assert!(format_rows(&file)[0].starts_with("1|one|1.5"));
}

#[test]
fn acid_files_are_rejected() {
    let error = read_file(&load_fixture("acid")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.to_string().contains("ACID"));
}

#[test]
fn unreliable_hive_bounds_are_omitted() {
    let statistics = open_file(&load_fixture("hive-far-times"), &[])
        .unwrap()
        .statistics()
        .unwrap()
        .unwrap();
    let bounds = |column| {
        (
            statistics.columns[&column].min.clone(),
            statistics.columns[&column].max.clone(),
        )
    };
    assert_eq!(
        bounds(0),
        (Some(Value::Integer(1)), Some(Value::Integer(6)))
    );
    assert_eq!(
        bounds(1),
        (None, Some(Value::Date(2_932_896))),
        "the minimum date is Julian"
    );
    let day_after = Value::Timestamp(253_402_387_199_000_999_000);
    assert_eq!(
        bounds(2),
        (None, Some(day_after)),
        "the footer does not give the zone"
    );
    assert_eq!(bounds(3), (None, None), "a char may be padded");
}

#[test]
fn reads_cpp_files_of_both_versions_with_negative_fractions() {
    for name in ["arrow-0.11", "arrow-bloom"] {
        let file = read_file(&load_fixture(name)).unwrap();
        let keys = (0..3000).map(|row| row * 7919 % 3001);
        let names = keys
            .clone()
            .zip(0..)
            .map(|(key, row)| (row % 7 != 0).then(|| format!("name-é-{key}")));
        let times = TimestampMicrosecondArray::from_iter_values((-1500..1500).map(|n| n * 250_001));
        assert_eq!(
            file.column(1).as_primitive(),
            &Int64Array::from_iter_values(keys.map(|key| key - 1500))
        );
        assert_eq!(
            file.column(2).as_string_view(),
            &StringViewArray::from_iter(names)
        );
        assert_eq!(
            file.column(3).as_primitive::<TimestampMicrosecondType>(),
            &times
        );
    }
}

#[test]
fn timestamps_are_the_wall_clock_of_the_writers_zone() {
    // Stored seconds count from midnight of 1 January, so summer time adds an hour to them.
    let fields = parse_fields("at timestamp");
    let times = TimestampMicrosecondArray::from(vec![1_421_280_000_000_000, 1_436_918_400_000_000]);
    let file = write_file(
        &fields,
        &[create_batch(&fields, vec![Arc::new(times)])],
        "orc.compress=NONE",
    )
    .unwrap();
    assert_eq!(
        format_rows(&read_file(&file).unwrap()),
        ["2015-01-15T00:00:00", "2015-07-15T00:00:00"]
    );
    let pacific = read_file(&replace_bytes(&file, b"UTC", b"PST")).unwrap();
    assert_eq!(
        format_rows(&pacific),
        ["2015-01-15T00:00:00", "2015-07-15T01:00:00"]
    );
    assert!(
        read_file(&replace_bytes(&file, b"UTC", b"XYZ"))
            .unwrap_err()
            .to_string()
            .contains("XYZ")
    );
}

#[test]
fn invalid_utf8_is_replaced_and_its_bounds_are_omitted() {
    let fields = parse_fields("s string");
    let texts = StringViewArray::from(vec!["cafe", "tea"]);
    let file = write_file(
        &fields,
        &[create_batch(&fields, vec![Arc::new(texts)])],
        "orc.compress=NONE",
    )
    .unwrap();
    let file = replace_bytes(&file, b"cafe", b"caf\xe9");
    assert_eq!(
        format_rows(&read_file(&file).unwrap()),
        ["caf\u{fffd}", "tea"]
    );
    assert_eq!(
        open_file(&file, &[])
            .unwrap()
            .statistics()
            .unwrap()
            .unwrap()
            .columns[&0]
            .min,
        None
    );
}

#[test]
fn lzo_copies_literals_and_overlapping_matches_within_its_limit() {
    // Four literals; nine bytes from two back and one literal; two bytes from one back; the end.
    let input = [
        21,
        b'a',
        b'b',
        b'c',
        b'd',
        39,
        1 << 2 | 1,
        0,
        b'!',
        0,
        0,
        17,
        0,
        0,
    ];
    let mut out = Vec::new();
    assert_eq!(lzo::decompress(&input, &mut out, 16), Some(()));
    assert_eq!(out, b"abcdcdcdcdcdc!!!");
    assert_eq!(lzo::decompress(&input, &mut Vec::new(), 15), None);
    assert_eq!(
        lzo::decompress(&[18, b'a', 39, 8, 0, 17, 0, 0], &mut out, 99),
        None
    );
    assert!(
        (0..input.len()).all(|end| lzo::decompress(&input[..end], &mut Vec::new(), 99).is_none())
    );
}

#[test]
fn a_map_entry_with_a_null_key_is_dropped() {
    let values = Int64Array::from(vec![None, Some(1), None, Some(2)]);
    let keys = Int64Array::from(vec![10, 11, 12, 13]);
    let pairs = StructArray::try_from(vec![
        ("key", Arc::new(keys) as ArrayRef),
        ("value", Arc::new(values)),
    ]);
    let pairs = pairs.unwrap();
    let entries = arrow_schema::Field::new_struct("entries", pairs.fields().clone(), false);
    let map = MapArray::new(
        entries.into(),
        OffsetBuffer::from_lengths([2, 1, 1]),
        pairs,
        None,
        false,
    );
    let rows = RecordBatch::try_from_iter([("m", Arc::new(map) as ArrayRef)]).unwrap();
    let mut file = write_file(
        &parse_fields("m map<bigint,bigint>"),
        &[rows],
        "orc.compress=NONE",
    )
    .unwrap();
    // Arrow holds no NULL key, so keys (column 2) and values (3) swap streams in the stripe footer.
    for (from, to) in [(2, 99), (3, 2), (99, 3)] {
        file = replace_bytes(&file, &[0x10, from, 0x18], &[0x10, to, 0x18]);
    }
    assert_eq!(
        format_rows(&read_file(&file).unwrap()),
        ["{1: 11}", "{}", "{2: 13}"]
    );
}
