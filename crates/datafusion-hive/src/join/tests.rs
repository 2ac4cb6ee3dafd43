//! Compares the join with a nested loop, on random inputs.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType::{
    self, Date32, Decimal128, Int8, Int32, Int64, UInt64, Utf8, Utf8View,
};
use datafusion::arrow::datatypes::{Field, Schema};
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::common::JoinType::{self, *};
use datafusion::common::NullEquality;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::TaskContext;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, Column, DynamicFilterPhysicalExpr, lit};
use datafusion::physical_plan::joins::utils::JoinFilter;
use datafusion::physical_plan::joins::{HashJoinExecBuilder, PartitionMode};
use datafusion::physical_plan::{PhysicalExpr, collect_partitioned};
use datafusion::prelude::SessionConfig;

use super::{Plan, wrap_join};

/// The row's index, the operand of the filter, and then the keys.
type Row = Vec<Option<i64>>;

const JOIN_TYPES: [JoinType; 10] = [
    Inner, Left, Right, Full, LeftSemi, LeftAnti, LeftMark, RightSemi, RightAnti, RightMark,
];

#[derive(Debug)]
struct Case {
    join_type: JoinType,
    key_types: Vec<DataType>,
    matches_null: bool,
    has_filter: bool,
    left: Vec<Row>,
    right: Vec<Row>,
}

fn create_column(index: usize) -> Arc<dyn PhysicalExpr> {
    Arc::new(Column::new(&format!("c{index}"), index))
}

fn format_rows(batches: Vec<RecordBatch>) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    for batch in batches {
        let format_row = |row| {
            batch
                .columns()
                .iter()
                .map(move |it| array_value_to_string(it, row).unwrap())
        };
        rows.extend((0..batch.num_rows()).map(|row| Vec::from_iter(format_row(row))));
    }
    rows
}

impl Case {
    fn generate(random: &mut fastrand::Rng) -> Self {
        let types = [
            Int8,
            Int32,
            Int64,
            UInt64,
            Date32,
            Decimal128(20, 2),
            Utf8,
            Utf8View,
        ];
        let key_types = Vec::from_iter(
            (0..random.usize(1..3)).map(|_| types[random.usize(..types.len())].clone()),
        );
        let (value_count, null_percent) = (
            random.choice([2, 9, 120]).unwrap(),
            random.choice([0, 10, 100]).unwrap(),
        );
        let is_sparse = random.bool();
        let mut generate_rows = |row_count: i64| {
            let rows = (0..row_count).map(|index| {
                let operand = Some(random.i64(0..5)).filter(|it| *it != 2);
                let keys = key_types.iter().map(|key_type| {
                    let value = random.i64(0..value_count) - i64::from(*key_type != UInt64);
                    let is_scaled =
                        is_sparse && matches!(key_type, Int64 | UInt64 | Utf8 | Utf8View);
                    (random.u8(..100) >= null_percent).then_some(if is_scaled {
                        value << 56
                    } else {
                        value
                    })
                });
                [Some(index), operand].into_iter().chain(keys).collect()
            });
            rows.collect()
        };
        let (left, right) = (generate_rows(40), generate_rows(60));
        let mut case = Self {
            join_type: random.choice(JOIN_TYPES).unwrap(),
            matches_null: random.bool(),
            has_filter: random.bool(),
            key_types,
            left,
            right,
        };
        case.left
            .truncate(random.choice([0, 1, 5, 40, 40]).unwrap());
        case.right.truncate(random.choice([0, 7, 60, 60]).unwrap());
        case
    }

    fn create_batch(&self, rows: &[Row]) -> RecordBatch {
        let columns = [Int64, Int64]
            .iter()
            .chain(&self.key_types)
            .enumerate()
            .map(|(index, data_type)| {
                let values: ArrayRef =
                    Arc::new(Int64Array::from_iter(rows.iter().map(|row| row[index])));
                (format!("c{index}"), cast(&values, data_type).unwrap(), true)
            });
        RecordBatch::try_from_iter_with_nullable(columns).unwrap()
    }

    fn create_input(&self, rows: &[Row], partition_count: usize, batch_size: usize) -> Plan {
        let (batch, mut partitions) = (self.create_batch(rows), vec![Vec::new(); partition_count]);
        for (index, chunk) in rows.chunks(batch_size).enumerate() {
            partitions[index % partition_count].push(match rows.len() > 100 {
                // A slice counts as the memory of its whole batch.
                true => self.create_batch(chunk),
                false => batch.slice(index * batch_size, chunk.len()),
            });
        }
        MemorySourceConfig::try_new_exec(&partitions, batch.schema(), None).unwrap()
    }

    fn has_equal_keys(&self, left: &Row, right: &Row) -> bool {
        left[2..] == right[2..] && (self.matches_null || !left[2..].contains(&None))
    }

    /// Returns the left index and the right index or mark of each result row, by a nested loop.
    fn list_expected_rows(&self) -> Vec<Vec<String>> {
        let is_match = |left: &Row, right: &Row| {
            self.has_equal_keys(left, right)
                && (!self.has_filter || left[1].zip(right[1]).is_some_and(|(a, b)| a < b))
        };
        let format_index = |row: &Row| row[0].unwrap().to_string();
        let mut rows = Vec::new();
        for right in &self.right {
            let matches = Vec::from_iter(self.left.iter().filter(|left| is_match(left, right)));
            if matches!(self.join_type, Inner | Left | Right | Full) {
                rows.extend(
                    matches
                        .iter()
                        .map(|left| vec![format_index(left), format_index(right)]),
                );
            }
            match (self.join_type, !matches.is_empty()) {
                (Right | Full, false) => rows.push(vec![String::new(), format_index(right)]),
                (RightSemi, true) | (RightAnti, false) => rows.push(vec![format_index(right)]),
                (RightMark, mark) => rows.push(vec![format_index(right), mark.to_string()]),
                _ => {}
            }
        }
        for left in &self.left {
            match (
                self.join_type,
                self.right.iter().any(|right| is_match(left, right)),
            ) {
                (Left | Full, false) => rows.push(vec![format_index(left), String::new()]),
                (LeftSemi, true) | (LeftAnti, false) => rows.push(vec![format_index(left)]),
                (LeftMark, mark) => rows.push(vec![format_index(left), mark.to_string()]),
                _ => {}
            }
        }
        rows
    }

    fn create_join(&self, right: Plan, dynamic_filter: Arc<DynamicFilterPhysicalExpr>) -> Plan {
        let width = 2 + self.key_types.len();
        let keys = (2..width).map(|index| (create_column(index), create_column(index)));
        let filter = JoinFilter::new(
            Arc::new(BinaryExpr::new(
                create_column(0),
                Operator::Lt,
                create_column(1),
            )),
            JoinFilter::build_column_indices(vec![1], vec![1]),
            Arc::new(Schema::new(
                ["c0", "c1"]
                    .map(|name| Field::new(name, Int64, true))
                    .to_vec(),
            )),
        );
        let is_one_sided = matches!(self.join_type, LeftSemi | LeftAnti | RightSemi | RightAnti);
        let join = HashJoinExecBuilder::new(
            self.create_input(&self.left, 1, 7),
            right,
            keys.collect(),
            self.join_type,
        )
        .with_partition_mode(PartitionMode::CollectLeft)
        .with_filter(self.has_filter.then_some(filter))
        .with_projection(Some(if is_one_sided {
            vec![0]
        } else {
            vec![0, width]
        }))
        .with_null_equality(match self.matches_null {
            true => NullEquality::NullEqualsNull,
            false => NullEquality::NullEqualsNothing,
        });
        let join = join
            .build()
            .unwrap()
            .with_dynamic_filter_expr(dynamic_filter)
            .unwrap();
        let wrapped = wrap_join(Arc::new(join), true).unwrap();
        assert!(wrapped.transformed);
        wrapped.data
    }
}

#[tokio::test]
async fn every_join_type_gives_the_rows_of_a_nested_loop() {
    let (mut random, mut dropped_row_count) = (fastrand::Rng::with_seed(11), 0);
    for _ in 0..3000 {
        let case = Case::generate(&mut random);
        let partition_count = random.usize(1..4);
        let right = case.create_input(&case.right, partition_count, random.usize(1..30));
        let keys = (2..2 + case.key_types.len()).map(create_column).collect();
        let dynamic_filter = Arc::new(DynamicFilterPhysicalExpr::new(keys, lit(true)));
        let config = SessionConfig::new().with_batch_size(random.choice([1, 3, 16, 8192]).unwrap());
        let context = Arc::new(TaskContext::default().with_session_config(config));
        let partitions = collect_partitioned(
            case.create_join(right, Arc::clone(&dynamic_filter)),
            context,
        )
        .await;

        let mut actual = format_rows(partitions.unwrap().concat());
        let mut expected = case.list_expected_rows();
        if partition_count > 1 {
            actual.sort();
            expected.sort();
        }
        assert_eq!(actual, expected, "{case:?}");

        let kept = dynamic_filter
            .evaluate(&case.create_batch(&case.right))
            .unwrap();
        let kept = kept.into_array(case.right.len()).unwrap();
        for (right, is_kept) in case.right.iter().zip(kept.as_boolean()) {
            if is_kept != Some(true) {
                assert!(
                    !case
                        .left
                        .iter()
                        .any(|left| case.has_equal_keys(left, right)),
                    "{case:?}"
                );
                assert!(
                    !matches!(case.join_type, Right | Full | RightAnti | RightMark),
                    "{case:?}"
                );
                dropped_row_count += 1;
            }
        }
    }
    assert!(dropped_row_count > 0);
}

#[tokio::test]
async fn a_join_that_exceeds_its_memory_spills_and_keeps_its_rows() {
    let mut random = fastrand::Rng::with_seed(12);
    for (index, join_type) in JOIN_TYPES.repeat(2).into_iter().enumerate() {
        let mut generate_rows = |key_count| {
            let rows = (0..1000).map(|row| {
                let key = Some(random.i64(..).rem_euclid(key_count)).filter(|key| key % 100 != 0);
                vec![Some(row), Some(random.i64(0..5)), key]
            });
            rows.collect()
        };
        let case = Case {
            left: generate_rows(700),
            right: generate_rows(900),
            key_types: vec![random.choice([Int64, Utf8View]).unwrap()],
            matches_null: random.bool(),
            has_filter: random.bool(),
            join_type,
        };
        // With the smaller limit, the fragments are split again.
        let limit = if index < JOIN_TYPES.len() {
            150_000
        } else {
            40_000
        };
        let runtime = RuntimeEnvBuilder::new()
            .with_memory_limit(limit, 1.0)
            .build_arc()
            .unwrap();
        let config = SessionConfig::new().with_batch_size(64);
        let context = TaskContext::default()
            .with_session_config(config)
            .with_runtime(runtime);
        let dynamic_filter = Arc::new(DynamicFilterPhysicalExpr::new(
            vec![create_column(2)],
            lit(true),
        ));
        let join = case.create_join(case.create_input(&case.right, 3, 50), dynamic_filter);
        let partitions = collect_partitioned(Arc::clone(&join), Arc::new(context)).await;
        let (mut actual, mut expected) = (
            format_rows(partitions.unwrap().concat()),
            case.list_expected_rows(),
        );
        actual.sort();
        expected.sort();
        assert!(actual == expected, "{join_type} with {limit} bytes");
        assert!(join.metrics().unwrap().spill_count() > Some(0));
    }
}
