//! Hive tables get the encodings that Hive 2.3 reads, and Iceberg tables get the modern ones.

use bytes::Bytes;
use datafusion_hive_formats::{Compression, WriteOptions, read_parquet_footer};
use datafusion_hive_model::{Field, StorageFormat};
use parquet::basic::Type::{FIXED_LEN_BYTE_ARRAY, INT32, INT64, INT96};

use crate::tables::{assign_field_ids, create_format, parse_batch, parse_fields, write_batches};

const COLUMNS: &str = "t timestamp; d decimal(9,2); a array<timestamp>";

fn write_file(
    storage_format: StorageFormat,
    table: &[Field],
    parameters: &[(&str, &str)],
    compression: Option<Compression>,
) -> Bytes {
    let format = create_format(storage_format, parameters).unwrap();
    let rows = parse_batch(table, &["2024-03-01 10:00:00|1.5|2024-03-01 10:00:00"]);
    write_batches(&format, table, &WriteOptions { compression }, &[rows])
        .unwrap()
        .0
}

#[test]
fn parquet_physical_types_depend_on_the_table_format() {
    let get_physical_types = |table: Vec<Field>, parameters| {
        let footer = read_parquet_footer(&write_file(
            StorageFormat::Parquet,
            &table,
            parameters,
            None,
        ))
        .unwrap();
        Vec::from_iter(
            footer
                .row_group(0)
                .columns()
                .iter()
                .map(|chunk| chunk.column_type()),
        )
    };
    assert_eq!(
        get_physical_types(parse_fields(COLUMNS), &[]),
        [INT96, FIXED_LEN_BYTE_ARRAY, INT96]
    );
    assert_eq!(
        get_physical_types(
            parse_fields(COLUMNS),
            &[("hive.parquet.write.int64.timestamp", "true")]
        ),
        [INT64, FIXED_LEN_BYTE_ARRAY, INT64]
    );
    assert_eq!(
        get_physical_types(assign_field_ids(parse_fields(COLUMNS)), &[]),
        [INT64, INT32, INT64]
    );
}

#[test]
fn the_default_orc_codec_depends_on_the_table_format() {
    for (table, expected) in [
        (parse_fields(COLUMNS), Compression::Snappy),
        (assign_field_ids(parse_fields(COLUMNS)), Compression::Zstd),
    ] {
        let write_orc = |compression| write_file(StorageFormat::Orc, &table, &[], compression);
        assert_eq!(write_orc(None), write_orc(Some(expected)));
    }
}
