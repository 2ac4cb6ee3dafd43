//! Parquet as Hive and others write it, and as this crate does.

use std::sync::Arc;

use bytes::Bytes;
use datafusion_hive_formats::{
    ColumnMapping, ColumnMappingMode, ColumnStatistics, Compression, FileStatistics, Format,
    ReadOptions, WriteOptions, read_parquet_footer,
};
use datafusion_hive_model::{Field, HiveType, Result, StorageFormat, TimestampPrecision, Value};
use parquet::file::metadata::ParquetMetaDataWriter;
use parquet::file::statistics::Statistics;

use crate::tables::{
    ALL_ROWS, ALL_TYPES, assert_error_contains, create_format, format_rows, load_fixture,
    parse_batch, parse_fields, read_split, select_rows, write_batches,
};

fn create_parquet_format() -> Format {
    Format::from_storage_format(StorageFormat::Parquet).unwrap()
}

fn read_fixture(name: &str, table: &[Field]) -> Result<Vec<String>> {
    select_rows(
        &create_parquet_format(),
        &load_fixture(&format!("parquet/{name}")),
        table,
        ColumnMappingMode::Name,
    )
}

fn read_statistics(file: Bytes) -> FileStatistics {
    let reader = create_parquet_format()
        .open("file", Arc::new(file), &[])
        .unwrap();
    reader.statistics().unwrap().unwrap()
}

fn write_row_groups(columns: &str, groups: &[&[&str]]) -> (Bytes, FileStatistics) {
    let fields = parse_fields(columns);
    let groups: Vec<_> = groups
        .iter()
        .map(|rows| parse_batch(&fields, rows))
        .collect();
    write_batches(
        &create_parquet_format(),
        &fields,
        &WriteOptions::default(),
        &groups,
    )
    .unwrap()
}

#[test]
fn reads_the_types_that_hive_writes() {
    let table = parse_fields(
        "ti tinyint; d1 decimal(7,2); d2 decimal(38,10); s string; bin binary; ts timestamp",
    );
    assert_eq!(
        read_fixture("types", &table).unwrap()[1],
        "-128|-1.50|-0.0000000001|日本語 🐝|6279746573|1960-06-15T12:30:45.500"
    );
    let table =
        parse_fields("deep array<struct<k:string,vs:array<bigint>>>; ma map<string,array<double>>");
    assert_eq!(
        read_fixture("nested", &table).unwrap()[1..],
        [
            "[{k: r, vs: NULL}, {k: NULL, vs: [NULL, -1]}]|{k: NULL, j: [0.25]}",
            "NULL|NULL"
        ]
    );
}

#[test]
fn reads_every_list_and_map_layout() {
    let table =
        parse_fields("nums array<int>; pts array<struct<x:int,w:string>>; m map<string,int>");
    let first = |name| read_fixture(name, &table).unwrap().remove(0);
    assert_eq!(
        first("two_level"),
        "[1, 2, 3]|[{x: 1, w: a}, {x: 2, w: NULL}]|{a: 1, b: NULL}"
    );
    assert_eq!(first("three_level"), "[4, NULL]|[{x: 5, w: b}]|NULL");
    assert_eq!(first("bag_lists"), "[7, NULL]|[{x: 8, w: c}]|{c: 3}");
}

#[test]
fn columns_match_by_name() {
    let table = parse_fields("userid int; fullname string; score double");
    assert_eq!(read_fixture("other_names", &table).unwrap(), ["3|Bo|3.5"]);
}

#[test]
fn int96_supports_the_year_9999() {
    assert_eq!(
        read_fixture(
            "far_times",
            &parse_fields("dt date; ts timestamp; ch char(5)")
        )
        .unwrap()[..3],
        [
            "9999-12-31|9999-12-31T23:59:59|a    ",
            "1600-01-01|1600-01-01T00:00:00|ab   ",
            "2263-01-01|2263-01-01T01:02:03.000456|abcde",
        ]
    );
}

#[test]
fn int96_as_nanoseconds_is_exact_or_an_error() {
    let table = [Field::new(
        "ts",
        HiveType::Timestamp(TimestampPrecision::Nanos),
    )];
    assert_eq!(
        read_fixture("int96_nanos", &table).unwrap(),
        [
            "2020-09-13T12:26:40.123456789",
            "NULL",
            "1969-12-31T23:59:59.999999999"
        ]
    );
    assert_error_contains(
        read_fixture("far_times", &table),
        "9999-12-31 23:59:59 is out of range",
    );
}

#[test]
fn calendar_and_zone_follow_the_metadata_of_the_file() {
    let table = parse_fields("dt date; ts timestamp; tss array<timestamp>");
    assert_eq!(
        read_fixture("hive_new_york", &table).unwrap(),
        [
            "1000-01-01|1000-01-01T07:03:58|[1000-01-01T07:03:58, 2020-07-01T08:00:00]",
            "2020-07-01|2020-07-01T08:00:00|NULL",
        ]
    );
    let first = |name| read_fixture(name, &table[..2]).unwrap().remove(0);
    assert_eq!(first("spark_2"), "1000-01-01|1000-01-01T12:00:00");
    assert_eq!(first("spark_3"), "1000-01-06|1000-01-06T12:00:00");
}

#[test]
fn a_julian_writers_column_without_old_dates_keeps_its_bounds() {
    let file = load_fixture("parquet/hive_new_york");
    let reader = create_parquet_format()
        .open("file", Arc::new(file.clone()), &[])
        .unwrap();
    let table = parse_fields("dt date; recent date");
    let mapping = ColumnMapping::new(&table, &reader.schema(), ColumnMappingMode::Name).unwrap();
    let conversion = |index| mapping.map_column(index).unwrap().unwrap().conversion;
    assert!(conversion(0).rebases_times() && !conversion(0).is_lossless_cast());
    assert!(conversion(1).is_identity());
    let columns = read_statistics(file).columns;
    assert_eq!(columns[&0].min, None);
    assert_eq!(columns[&1].min, Some(Value::Date(18_444)));
}

#[test]
fn every_type_round_trips_with_every_codec() {
    use Compression::{Gzip, Lz4, Snappy, Zstd};
    let table = parse_fields(ALL_TYPES);
    let rows = parse_batch(&table, &ALL_ROWS);
    for compression in [Compression::None, Snappy, Lz4, Zstd, Gzip].map(Some) {
        let options = WriteOptions { compression };
        let (file, _) = write_batches(
            &create_parquet_format(),
            &table,
            &options,
            std::slice::from_ref(&rows),
        )
        .unwrap();
        let read = select_rows(
            &create_parquet_format(),
            &file,
            &table,
            ColumnMappingMode::Name,
        );
        assert_eq!(read.unwrap(), format_rows(rows.columns()));
    }
}

#[test]
fn table_property_selects_the_codec() {
    let table = parse_fields("a array<int>");
    let with = |codec| {
        let format = create_format(StorageFormat::Parquet, &[("parquet.compression", codec)])?;
        write_batches(
            &format,
            &table,
            &WriteOptions::default(),
            &[parse_batch(&table, &["1"])],
        )
    };
    let footer = read_parquet_footer(&with("zstd").unwrap().0).unwrap();
    let chunk = footer.row_group(0).column(0);
    assert!(chunk.compression().to_string().starts_with("ZSTD"));
    assert_eq!(chunk.column_path().string(), "a.list.element");
    assert_error_contains(with("lzo"), "'LZO' is not supported");
}

#[test]
fn statistics_span_the_row_groups() {
    let columns = "i int; s string; d decimal(30,1); f double; a array<int>";
    let groups: [&[&str]; 3] = [&["5|é|-1.5|1|1", "\\N|b|2"], &["\\N"], &["-7|c|0"]];
    let (file, returned) = write_row_groups(columns, &groups);
    assert_eq!(read_statistics(file), returned);
    let column = |nulls, bounds: Option<(Value, Value)>| {
        let (nulls, (min, max)) = (Some(nulls), bounds.unzip());
        ColumnStatistics {
            null_count: nulls,
            min,
            max,
        }
    };
    let expected = [
        column(2, Some((Value::Integer(-7), Value::Integer(5)))),
        column(
            1,
            Some((Value::String("b".into()), Value::String("é".into()))),
        ),
        column(1, Some((Value::Decimal(-15), Value::Decimal(20)))),
        column(3, None),
    ];
    assert_eq!(returned.row_count, 4);
    assert_eq!(returned.columns, expected.into_iter().enumerate().collect());
}

#[test]
fn bounds_of_text_compared_as_signed_bytes_are_dropped() {
    let (file, _) = write_row_groups("s string", &[&["a", "é"]]);
    let mut builder = read_parquet_footer(&file).unwrap().into_builder();
    let mut groups = builder.take_row_groups();
    let chunk = &mut groups[0].columns_mut()[0];
    let old = Statistics::byte_array(Some("a".into()), Some("b".into()), None, Some(0), true);
    *chunk = chunk
        .clone()
        .into_builder()
        .set_statistics(old)
        .build()
        .unwrap();
    let (mut file, footer) = (file.to_vec(), builder.set_row_groups(groups).build());
    ParquetMetaDataWriter::new(&mut file, &footer)
        .finish()
        .unwrap();
    let column = &read_statistics(file.into()).columns[&0];
    assert_eq!((column.null_count, &column.max), (Some(0), &None));
}

#[test]
fn splits_return_each_row_once() {
    let (file, _) = write_row_groups("i int", &[&["1", "2"], &["3"], &["4"]]);
    let open = || {
        create_parquet_format()
            .open("file", Arc::new(file.clone()), &[])
            .unwrap()
    };
    for split_point in 0..file.len() as u64 {
        let rows = [0..split_point, split_point..u64::MAX]
            .map(|it| format_rows(read_split(open(), it).unwrap().columns()));
        assert_eq!(rows.concat(), ["1", "2", "3", "4"]);
    }
    let counted = open().read(ReadOptions::from_columns(Vec::new())).unwrap();
    assert_eq!(counted.map(|it| it.unwrap().num_rows()).sum::<usize>(), 4);
}

#[test]
fn a_footer_may_be_longer_than_the_first_read() {
    let columns: Vec<_> = (0..2000)
        .map(|index| format!("column_{index} int"))
        .collect();
    let (file, _) = write_row_groups(&columns.join(";"), &[&["1"]]);
    assert_eq!(read_statistics(file).columns.len(), 2000);
}

#[test]
fn corrupt_levels_are_an_error_and_not_a_panic() {
    let file = load_fixture("parquet/two_level");
    let pages = 4..read_parquet_footer(&file)
        .unwrap()
        .row_group(0)
        .compressed_size() as usize;
    let fails = |&position: &usize| {
        let mut corrupted = file.to_vec();
        corrupted[position] = 0x7f;
        let reader = create_parquet_format().open("file", Arc::new(Bytes::from(corrupted)), &[]);
        reader.and_then(|it| read_split(it, 0..u64::MAX)).is_err()
    };
    assert!(pages.filter(fails).count() > 0);
}

#[test]
fn a_truncated_file_is_an_error() {
    let file = load_fixture("parquet/far_times");
    for length in 0..file.len() {
        assert_error_contains(read_parquet_footer(&file.slice(..length)), "Parquet");
    }
}
