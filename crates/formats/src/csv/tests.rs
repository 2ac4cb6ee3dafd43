use std::sync::Arc;

use arrow_array::RecordBatch;
use bytes::Bytes;
use datafusion_hive_model::HiveType;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::ReadOptions;
use crate::format::FileFormat;
use crate::text::TextFile;

/// The rows of `text`, read in splits of `width` bytes with a small limit on rows that span lines.
fn read_in_splits(text: &str, width: usize, max_spanning_row: usize) -> Result<Vec<RecordBatch>> {
    let settings = Settings::default();
    let csv = Csv {
        max_multiline_row_bytes: max_spanning_row,
        ..Csv::new(&settings)?
    };
    let file = TextFile::new(Arc::new(csv), &settings)?;
    let fields = ["a", "b"].map(|name| Field::new(name, HiveType::String));
    let (input, mut rows) = (Arc::new(Bytes::from(text.to_owned())), Vec::new());
    for start in (0..text.len() as u64).step_by(width) {
        let options = ReadOptions {
            range: start..start + width as u64,
            ..ReadOptions::from_columns(vec![0, 1])
        };
        for batch in file.open("f", input.clone(), &fields)?.read(options)? {
            let batch = batch?;
            rows.extend((0..batch.num_rows()).map(|row| batch.slice(row, 1)));
        }
    }
    Ok(rows)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 400, ..Default::default() })]

    #[test]
    fn split_reads_match_the_whole_file_read(
        text in r#"([ab]{0,3}\n|"[ab\n,]{0,6}"[,\n]|[a", \\\r\n]){0,20}"#,
        width in 1..12_usize,
        limit in 4..40_usize,
    ) {
        let whole = read_in_splits(&text, 1000, limit).ok();
        prop_assert_eq!(read_in_splits(&text, width, limit).ok(), whole);
    }
}

#[test]
fn file_without_quotes_splits_at_the_requested_offset() {
    let csv = Csv {
        max_multiline_row_bytes: 10,
        ..Csv::new(&Settings::default()).unwrap()
    };
    let mut finder = csv.create_row_finder().unwrap();
    let mut lines = (100..200).step_by(4);
    assert_eq!(
        lines.find_map(|position| finder(position, b"a,b")),
        Some(100)
    );
}
