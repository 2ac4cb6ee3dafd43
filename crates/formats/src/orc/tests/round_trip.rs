//! Written files round-trip through our reader and with orc-rust's.

use std::ops::Bound;

use arrow_array::{Int64Array, StringViewArray};
use datafusion_hive_model::{Domain, Value};

use super::random::{NESTED, Random, SCALARS, UNIONS};
use super::*;

const CODECS: [&str; 5] = ["NONE", "ZLIB", "SNAPPY", "LZ4", "ZSTD"];

/// Random rows with ascending ids, written in uneven batches with small chunks and row groups.
fn generate_file(seed: u64, columns: &str) -> (RecordBatch, Bytes) {
    let mut random = Random(seed);
    let (fields, rows) = (
        parse_fields(&format!("id bigint; {columns}")),
        200 + random.next_below(700),
    );
    let mut arrays = random.generate_batch(&fields, rows).columns().to_vec();
    arrays[0] = Arc::new(Int64Array::from_iter_values(0..rows as i64));
    let expected = create_batch(&fields, arrays);
    let settings = format!(
        "orc.compress={} orc.compress.size={} orc.row.index.stride={}",
        CODECS[seed as usize % CODECS.len()],
        [200, 1000, 100_000][random.next_below(3)],
        [37, 100, 600][random.next_below(3)],
    );
    let (mut writer, output) = create_writer(&fields, &settings).unwrap();
    let mut index = 0;
    while index < rows {
        let count = random.next_below(400).min(rows - index);
        writer.write(&expected.slice(index, count)).unwrap();
        if random.next_below(4) == 0 {
            writer.flush().unwrap();
        }
        index += count;
    }
    assert_eq!(writer.finish().unwrap().row_count, rows as u64);
    (expected, output.to_bytes())
}

#[test]
fn every_type_round_trips_from_any_row_group() {
    for seed in 0..15 {
        let (expected, file) = generate_file(seed, &format!("{SCALARS}; {NESTED}; {UNIONS}"));
        let mut random = Random(seed);
        let whole = read_with(open_file(&file, &[]).unwrap(), |options| {
            options.batch_size = 20 + random.next_below(300)
        });
        assert_eq!(whole.unwrap(), expected, "seed {seed}");

        let ids = Vec::from_iter((0..3).map(|_| random.next_below(expected.num_rows()) as i64));
        let domain = Domain::from_values(ids.iter().copied().map(Value::Integer));
        let part = read_with(open_file(&file, &[]).unwrap(), |options| {
            options.domains = [(0, domain)].into()
        });
        let part = part.unwrap();
        let found = part
            .column(0)
            .as_any()
            .downcast_ref::<Int64Array>()
            .unwrap();
        assert!(
            ids.iter().all(|id| found.values().contains(id)),
            "seed {seed}"
        );
        let rows = arrow_select::take::take_record_batch(&expected, found).unwrap();
        assert_eq!(part, rows, "seed {seed}");
    }
}

#[test]
fn orc_rust_reads_what_is_written() {
    for seed in 100..110 {
        let (expected, file) = generate_file(seed, &format!("{SCALARS}; {NESTED}"));
        let reader = orc_rust::ArrowReaderBuilder::try_new(file).unwrap().build();
        let rows = reader.flat_map(|batch| format_rows(&batch.unwrap()));
        assert_eq!(Vec::from_iter(rows), format_rows(&expected), "seed {seed}");
    }
}

#[test]
fn all_integer_run_types_round_trip_in_both_readers() {
    let fields = parse_fields("n bigint");
    let expected = create_batch(
        &fields,
        vec![Arc::new(Int64Array::from(
            Random(7).generate_integers(100_000, 64),
        ))],
    );
    let file = write_file(
        &fields,
        std::slice::from_ref(&expected),
        "orc.compress=NONE",
    )
    .unwrap();
    assert_eq!(read_file(&file).unwrap(), expected);
    let reference = orc_rust::ArrowReaderBuilder::try_new(file)
        .unwrap()
        .with_batch_size(100_000);
    assert_eq!(
        reference.build().next().unwrap().unwrap().column(0),
        expected.column(0)
    );
}

#[test]
fn late_dictionary_fallback_preserves_rows_and_positions() {
    let fields = parse_fields("s string");
    let texts = (0..30_000).map(|n| format!("{:05}", if n < 3000 { 0 } else { n }));
    let expected = create_batch(
        &fields,
        vec![Arc::new(StringViewArray::from_iter_values(texts))],
    );
    let file = write_file(
        &fields,
        std::slice::from_ref(&expected),
        "orc.row.index.stride=1000",
    )
    .unwrap();
    assert_eq!(read_file(&file).unwrap(), expected);
    let later = Domain::new(
        [(
            Bound::Included(Value::String("05000".into())),
            Bound::Unbounded,
        )],
        false,
    );
    let part = read_with(open_file(&file, &[]).unwrap(), |options| {
        options.domains = [(0, later)].into()
    });
    assert_eq!(part.unwrap(), expected.slice(5000, 25_000));
}

#[test]
fn split_at_any_byte_returns_each_row_once() {
    let fields = parse_fields("n bigint; s string");
    let stripes = [3, 1, 5].map(|rows| Random(rows).generate_batch(&fields, rows as usize));
    let file = write_file(&fields, &stripes, "").unwrap();
    let expected = Vec::from_iter(stripes.iter().flat_map(format_rows));
    for split_point in 0..=file.len() as u64 {
        let rows = [0..split_point, split_point..file.len() as u64]
            .into_iter()
            .flat_map(|range| {
                format_rows(
                    &read_with(open_file(&file, &[]).unwrap(), |options| {
                        options.range = range
                    })
                    .unwrap(),
                )
            });
        assert_eq!(Vec::from_iter(rows), expected, "split at {split_point}");
    }
}

#[test]
fn splits_divide_a_large_stripe_and_return_each_row_once() {
    let fields = parse_fields("n bigint; s string; a array<int>");
    let stripe = Random(7).generate_batch(&fields, 40_000);
    let file = write_file(
        &fields,
        std::slice::from_ref(&stripe),
        "orc.row.index.stride=1000",
    )
    .unwrap();
    let edge = |fifth: u64| file.len() as u64 * fifth / 5;
    let splits = Vec::from_iter((0..5).map(|fifth| {
        let range = edge(fifth)..edge(fifth + 1);
        format_rows(
            &read_with(open_file(&file, &[]).unwrap(), |options| {
                options.range = range
            })
            .unwrap(),
        )
    }));
    assert_eq!(splits.iter().filter(|rows| !rows.is_empty()).count(), 3);
    assert_eq!(splits.concat(), format_rows(&stripe));
}

#[test]
fn files_without_rows_keep_their_columns() {
    let fields = parse_fields(&format!("{SCALARS}; {NESTED}"));
    let expected = Random(0).generate_batch(&fields, 0);
    assert_eq!(
        read_file(&write_file(&fields, &[], "").unwrap()).unwrap(),
        expected
    );
    assert_eq!(
        read_with(open_file(&Bytes::new(), &fields).unwrap(), |_| {}).unwrap(),
        expected
    );
}

#[test]
fn batches_of_very_wide_rows_are_shorter() {
    let (fields, megabyte) = (parse_fields("s string"), "x".repeat(1 << 20));
    let row = create_batch(
        &fields,
        vec![Arc::new(StringViewArray::from(vec![megabyte]))],
    );
    let rows = concat_batches(&row.schema(), [&row; 100]).unwrap();
    let file = write_file(&fields, &[rows], "").unwrap();
    let batches = open_file(&file, &[])
        .unwrap()
        .read(ReadOptions::from_columns(vec![0]))
        .unwrap();
    assert_eq!(
        Vec::from_iter(batches.map(|batch| batch.unwrap().num_rows())),
        [63, 37]
    );
}
