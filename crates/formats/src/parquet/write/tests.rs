//! Our column chunks, as the `parquet` crate's reader sees them.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, Date32Array, Decimal128Array, Float64Array, Int64Array, RecordBatch, StringViewArray,
};
use datafusion_hive_model::{Field, Value};
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::file::metadata::PageIndexPolicy;
use proptest::prelude::*;

use super::{Codec, ParquetWriter, PhysicalTypes};
use crate::FileWriter;
use crate::batches::to_arrow_schema;

/// Row ranges, each as a row count, a distinct value count and the inverse of the NULL ratio.
fn generate_row_ranges() -> impl Strategy<Value = Vec<(usize, u64, u64)>> {
    let (distinct, nulls) = (
        prop::sample::select(vec![1, 2, 300, 50_000, u64::MAX]),
        prop::sample::select(vec![1, 3, u64::MAX]),
    );
    prop::collection::vec(
        (
            prop_oneof![0..20usize, 15_000..20_000usize],
            distinct,
            nulls,
        ),
        1..4,
    )
}

fn create_columns(numbers: &[Option<i64>]) -> Vec<ArrayRef> {
    let each = || numbers.iter().copied();
    let decimal = |precision: u8| {
        let digits: Decimal128Array = each()
            .map(|n| Some(i128::from(n?) % 10_i128.pow(precision.into())))
            .collect();
        Arc::new(digits.with_precision_and_scale(precision, 1).unwrap())
    };
    let text = |n: i64| {
        format!(
            "{}{n}",
            ["", "a", "é", "\u{7f}"][n as usize % 4].repeat(n as usize % 7 * 15)
        )
    };
    vec![
        Arc::new(each().collect::<Int64Array>()),
        Arc::new(each().map(|n| Some(n? as i32)).collect::<Date32Array>()),
        decimal(9),
        decimal(18),
        Arc::new(
            each()
                .map(|n| Some(if n? == 299 { f64::NAN } else { n? as f64 }))
                .collect::<Float64Array>(),
        ),
        Arc::new(each().map(|n| n.map(text)).collect::<StringViewArray>()),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 20, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn values_round_trip_and_are_within_page_bounds(stretches in generate_row_ranges(), codec in 0..5usize, binary_decimals: bool) {
        let random = |row: usize| (row as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29);
        let rows = stretches.iter().flat_map(|&(rows, distinct, nulls)| (0..rows).map(move |row| (random(row * 3) % nulls != 0).then(|| (random(row) % distinct) as i64)));
        let types = ["bigint", "date", "decimal(9,1)", "decimal(18,1)", "double", "string"];
        let fields = types.map(|name| Field::new(name, name.parse().unwrap()));
        let batch = RecordBatch::try_new(to_arrow_schema(&fields), create_columns(&Vec::from_iter(rows))).unwrap();
        let file = tempfile::tempfile().unwrap();
        let codec = [Codec::UNCOMPRESSED, Codec::SNAPPY, Codec::LZ4, Codec::LZ4_RAW, Codec::ZSTD(Default::default())][codec];
        let physical_types = PhysicalTypes { int96_timestamps: true, binary_decimals };
        let mut writer = Box::new(ParquetWriter::create(&fields, codec, physical_types, Box::new(file.try_clone().unwrap())).unwrap());
        let split_point = batch.num_rows() / 3;
        writer.write(&batch.slice(0, split_point)).unwrap();
        writer.write(&batch.slice(split_point, batch.num_rows() - split_point)).unwrap();
        let statistics = writer.finish().unwrap();

        let options = ArrowReaderOptions::new().with_schema(batch.schema()).with_page_index_policy(PageIndexPolicy::Optional);
        let reader = ParquetRecordBatchReaderBuilder::try_new_with_options(file, options).unwrap();
        let metadata = reader.metadata().clone();
        let read: Vec<_> = reader.build().unwrap().map(Result::unwrap).collect();
        prop_assert_eq!(&arrow_select::concat::concat_batches(&batch.schema(), &read).unwrap(), &batch);

        for (position, name) in types.into_iter().enumerate().filter(|_| batch.num_rows() > 0) {
            let (schema, column) = (batch.schema(), batch.column(position));
            let converter = StatisticsConverter::try_new(name, &schema, metadata.file_metadata().schema_descr()).unwrap();
            let (index, offsets) = (metadata.column_index().unwrap(), metadata.offset_index().unwrap());
            let lows = converter.data_page_mins(index, offsets, &[0]).unwrap();
            let highs = converter.data_page_maxes(index, offsets, &[0]).unwrap();
            let (pages, whole) = (offsets[0][position].page_locations(), &statistics.columns[&position]);
            prop_assert_eq!(whole.null_count, Some(column.null_count() as u64));
            for row in 0..column.len() {
                let Some(value) = Value::from_array(column, row).unwrap() else { continue };
                let page = pages.partition_point(|page| page.first_row_index <= row as i64) - 1;
                let of_page = (Value::from_array(&lows, page).unwrap(), Value::from_array(&highs, page).unwrap());
                for (low, high) in [(&of_page.0, &of_page.1), (&whole.min, &whole.max)] {
                    prop_assert!(name == "double" || low.is_some());
                    prop_assert!(low.as_ref().is_none_or(|low| *low <= value) && high.as_ref().is_none_or(|high| value <= *high), "{} {:?}", name, value);
                }
            }
        }
    }
}
