//! Domains and filters prune stripes and row groups, and never drop a matching row.

use std::ops::{Bound, Range};
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{
    BooleanArray, Date32Array, Decimal128Array, Int32Array, Int64Array, StringViewArray,
    TimestampMicrosecondArray,
};
use datafusion_hive_model::{Domain, Value};

use super::random::{NESTED, Random};
use super::*;
use crate::{Input, RowFilter};

fn read_where(file: &Bytes, column: usize, domain: Domain) -> RecordBatch {
    read_with(open_file(file, &[]).unwrap(), |options| {
        options.domains = [(column, domain)].into()
    })
    .unwrap()
}

fn create_point_domain(value: Value) -> Domain {
    Domain::from_values([value])
}

#[test]
fn bounds_of_each_type_select_exactly_the_row_groups_that_overlap() {
    let fields = parse_fields(
        "n int; d decimal(9,2); s string; day date; at timestamp; b boolean; gaps int",
    );
    let rows = 0..300i32;
    let decimals =
        Decimal128Array::from_iter_values(rows.clone().map(|n| i128::from(n - 150) * 10));
    let times = rows
        .clone()
        .map(|n| 1_600_000_000_000_999 + i64::from(n) * 1000);
    let all = create_batch(
        &fields,
        vec![
            Arc::new(Int32Array::from_iter_values(rows.clone())),
            Arc::new(decimals.with_precision_and_scale(9, 2).unwrap()),
            Arc::new(StringViewArray::from_iter_values(
                rows.clone().map(|n| format!("é{n:03}")),
            )),
            Arc::new(Date32Array::from_iter_values(
                rows.clone().map(|n| n - 719_162),
            )),
            Arc::new(TimestampMicrosecondArray::from_iter_values(times)),
            Arc::new(BooleanArray::from_iter(rows.clone().map(|n| n == 245))),
            Arc::new(Int32Array::from_iter(rows.map(|n| (n != 249).then_some(0)))),
        ],
    );
    let file = write_file(
        &fields,
        &[all.slice(0, 100), all.slice(100, 200)],
        "orc.row.index.stride=10",
    )
    .unwrap();
    let domains = [
        create_point_domain(Value::Integer(249)),
        create_point_domain(Value::Decimal(990)),
        create_point_domain(Value::String("é240".into())),
        create_point_domain(Value::Date(249 - 719_162)),
        create_point_domain(Value::Timestamp(1_600_000_000_249_999_000)),
        create_point_domain(Value::Boolean(true)),
        Domain::new([], true),
    ];
    for (column, domain) in domains.into_iter().enumerate() {
        assert_eq!(
            read_where(&file, column, domain),
            all.slice(240, 10),
            "column {column}"
        );
    }
    let above = Domain::new(
        [(Bound::Excluded(Value::Integer(299)), Bound::Unbounded)],
        false,
    );
    assert_eq!(read_where(&file, 0, above).num_rows(), 0);
}

#[test]
fn stripes_of_hive_are_skipped_by_their_statistics() {
    let file = load_fixture("hive-stripes-0");
    let all = format_rows(&read_file(&file).unwrap());
    for id in (0..all.len()).step_by(997) {
        let part = format_rows(&read_where(
            &file,
            0,
            create_point_domain(Value::Integer(id as i64)),
        ));
        let start = all.iter().position(|row| *row == part[0]).unwrap();
        assert!(
            part.contains(&all[id]) && part.len() < all.len() / 2,
            "id {id}"
        );
        assert_eq!(part, all[start..start + part.len()]);
    }
}

#[test]
fn cpp_and_own_bloom_filters_select_one_row_group() {
    let reference = load_fixture("arrow-bloom");
    let all = read_file(&reference).unwrap().project(&[0, 1, 2]).unwrap();
    let settings =
        "orc.row.index.stride=500 orc.bloom.filter.columns=KEY,name orc.bloom.filter.fpp=0.001";
    let written = write_file(
        &parse_fields("id int; key bigint; name string"),
        std::slice::from_ref(&all),
        settings,
    )
    .unwrap();
    for (file, row) in [&reference, &written]
        .into_iter()
        .flat_map(|file| [1, 1234, 2999].map(|row| (file, row)))
    {
        let key = row as i64 * 7919 % 3001;
        for (column, value) in [
            (1, Value::Integer(key - 1500)),
            (2, Value::String(format!("name-é-{key}"))),
        ] {
            let found = read_where(file, column, create_point_domain(value))
                .project(&[0, 1, 2])
                .unwrap();
            assert_eq!(
                found,
                all.slice(row / 500 * 500, 500),
                "row {row}, column {column}"
            );
        }
    }
    let or_null =
        Domain::new([], true).union(&create_point_domain(Value::String("name-é-5x".into())));
    assert_eq!(read_where(&written, 2, or_null), all);
}

#[test]
fn a_filter_keeps_its_rows_while_other_columns_skip_ahead() {
    let fields = parse_fields(&format!("{NESTED}; s string; id bigint"));
    let mut arrays = Random(3).generate_batch(&fields, 1000).columns().to_vec();
    arrays[4] = Arc::new(Int64Array::from_iter_values(0..1000));
    let all = create_batch(&fields, arrays);
    let file = write_file(
        &fields,
        std::slice::from_ref(&all),
        "orc.row.index.stride=100",
    )
    .unwrap();
    let ids = Int64Array::from(vec![75, 420, 421, 499, 999]);
    let expected = arrow_select::take::take_record_batch(&all, &ids).unwrap();
    let keep = move |batch: &RecordBatch| {
        let found = batch.column(0).as_primitive::<Int64Type>();
        Ok(BooleanArray::from_unary(found, |id| {
            ids.values().contains(&id)
        }))
    };
    let found = read_with(open_file(&file, &[]).unwrap(), |options| {
        options.batch_size = 30;
        options.filter = Some(RowFilter {
            columns: vec![4],
            predicate: Arc::new(keep),
        });
    });
    assert_eq!(found.unwrap(), expected);
}

struct CountingInput(Bytes, AtomicU64);

impl Input for CountingInput {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.1.fetch_add(buffer.len() as u64, Ordering::Relaxed);
        self.0.read_at(offset, buffer)
    }
}

#[test]
fn only_projected_columns_and_selected_row_groups_are_fetched() {
    let fields = parse_fields("id bigint; text string");
    let all = create_batch(
        &fields,
        vec![
            Arc::new(Int64Array::from_iter_values(0..10_000)),
            Arc::new(StringViewArray::from_iter_values(
                (0..10_000).map(|n| format!("{n:100}")),
            )),
        ],
    );
    let file = write_file(
        &fields,
        &[all],
        "orc.compress=NONE orc.row.index.stride=100",
    )
    .unwrap();
    let check = |columns: Vec<usize>, id: Option<i64>, rows: usize, bytes: Range<u64>| {
        let input = Arc::new(CountingInput(file.clone(), AtomicU64::new(0)));
        let reader = Orc(Settings::default())
            .open("", input.clone(), &[])
            .unwrap();
        let mut options = ReadOptions::from_columns(columns);
        options
            .domains
            .extend(id.map(|id| (0, create_point_domain(Value::Integer(id)))));
        let batches = reader
            .read(options)
            .unwrap()
            .map(|batch| batch.unwrap().num_rows());
        assert_eq!(batches.sum::<usize>(), rows);
        let fetched = input.1.load(Ordering::Relaxed);
        assert!(bytes.contains(&fetched), "{fetched} bytes");
    };
    check(vec![0, 1], None, 10_000, 1_000_000..1_100_000);
    check(vec![0], None, 10_000, 0..70_000);
    check(vec![], None, 10_000, 0..70_000);
    check(vec![1], Some(5000), 100, 0..120_000);
}
