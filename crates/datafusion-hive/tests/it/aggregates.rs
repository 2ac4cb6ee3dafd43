//! Aggregations with grouping sets, and with more groups than their memory holds.

use std::collections::{BTreeMap, BTreeSet};

use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion_hive::{HiveCatalog, HiveSessionExt};

use crate::fixture::{TestWarehouse, assert_fails, collect_rows};

const ROW_COUNT: i64 = 120_000;
const MEMORY_LIMIT: usize = 8 << 20;
/// The table of [`compute_keys`]. Most pairs of `b` and `c` occur twice.
const ROWS: &str = "SELECT nullif(value % 3, 0) AS a, value % 70001 % 290 AS b, \
                    'a key with the number ' || value % 70001 / 290 AS c, value AS x FROM range(120000)";

/// The columns `a`, `b` and `c` of the row `x`, as text.
fn compute_keys(x: i64) -> [String; 3] {
    [
        ["NULL", "1", "2"][x as usize % 3].to_owned(),
        (x % 70001 % 290).to_string(),
        format!("a key with the number {}", x % 70001 / 290),
    ]
}

async fn create_warehouse(runtime: RuntimeEnvBuilder, partition_count: usize) -> TestWarehouse {
    let runtime = runtime.build_arc().unwrap();
    let warehouse = TestWarehouse::with_catalog(runtime, |path| HiveCatalog::builder(path)).await;
    for statement in [
        format!("SET datafusion.execution.target_partitions = {partition_count}"),
        "SET datafusion.execution.batch_size = 1000".into(),
        format!("CREATE TABLE t AS {ROWS}"),
    ] {
        warehouse.run_hive_sql(&statement).await;
    }
    warehouse
}

fn limit_memory() -> RuntimeEnvBuilder {
    RuntimeEnvBuilder::new().with_memory_limit(MEMORY_LIMIT, 1.0)
}

/// Checks `GROUP BY clause`, whose grouping `sets` each name some of `a`, `b` and `c`.
async fn check_groups(warehouse: &TestWarehouse, clause: &str, sets: &[&str]) -> String {
    let names = ['a', 'b', 'c'].map(|name| sets.concat().contains(name).then_some(name));
    let mut expected = Vec::new();
    for set in sets {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for x in 0..ROW_COUNT {
            let keys = names.into_iter().zip(compute_keys(x));
            let keys = keys.filter_map(|(name, key)| {
                Some(if set.contains(name?) {
                    key
                } else {
                    "NULL".into()
                })
            });
            groups
                .entry(Vec::from_iter(keys).join("|"))
                .or_default()
                .push(x);
        }
        expected.extend(groups.into_iter().map(|(keys, values)| {
            let sum: i64 = values.iter().sum();
            let even_count = values.iter().filter(|x| *x % 2 == 0).count();
            let distinct_count = BTreeSet::from_iter(values.iter().map(|x| x % 50)).len();
            let average = sum / values.len() as i64;
            format!("{keys}|{sum}|{even_count}|{distinct_count}|{average}")
        }));
    }
    expected.sort();
    let keys = Vec::from_iter(names.into_iter().flatten().map(String::from)).join(", ");
    let query = format!(
        "SELECT {keys}, sum(x), count(*) FILTER (WHERE x % 2 = 0), count(DISTINCT x % 50), \
         CAST(floor(avg(x)) AS bigint) FROM t GROUP BY {clause}"
    );
    assert!(warehouse.run_hive_sql(&query).await == expected, "{query}");
    query
}

#[tokio::test]
async fn each_grouping_set_has_its_own_groups() {
    let warehouse = create_warehouse(RuntimeEnvBuilder::new(), 2).await;
    check_groups(&warehouse, "ROLLUP (a, b, c)", &["abc", "ab", "a", ""]).await;
    check_groups(&warehouse, "CUBE (a, c)", &["ac", "a", "c", ""]).await;
    let clause = "GROUPING SETS ((c), (a, b), (), (b), (c))";
    check_groups(&warehouse, clause, &["c", "ab", "", "b", "c"]).await;
}

#[tokio::test]
async fn groups_that_exceed_the_memory_limit_spill() {
    for partition_count in [1, 2] {
        let warehouse = create_warehouse(limit_memory(), partition_count).await;
        check_groups(&warehouse, "ROLLUP (b, c)", &["bc", "b", ""]).await;
        let query = check_groups(&warehouse, "b, c", &["bc"]).await;
        let plan = warehouse
            .run_hive_sql(&format!("EXPLAIN ANALYZE {query}"))
            .await
            .concat();
        let mut aggregates = plan.lines().filter(|line| line.contains("AggregateExec"));
        assert!(
            aggregates.any(|line| line.contains("spill_count=") && !line.contains("spill_count=0")),
            "{plan}"
        );
    }
}

#[tokio::test]
async fn groups_that_cannot_spill_are_an_error() {
    let disk = DiskManagerBuilder::default().with_mode(DiskManagerMode::Disabled);
    let runtime = limit_memory()
        .with_disk_manager_builder(disk)
        .build_arc()
        .unwrap();
    let warehouse = TestWarehouse::with_catalog(runtime, |path| HiveCatalog::builder(path)).await;
    let query = "SELECT value * 2, count(*) FROM range(1000000) GROUP BY 1";
    assert_fails(
        collect_rows(warehouse.session.hive_sql(query).await).await,
        "Resources exhausted",
    );
}

#[tokio::test]
async fn shared_aggregation_that_exceeds_the_memory_limit_spills() {
    let warehouse = create_warehouse(limit_memory(), 2).await;
    let query = "WITH totals AS (SELECT x, max(c) AS c FROM t GROUP BY x) \
                 SELECT count(*) FROM totals l JOIN totals r ON l.x + 70001 = r.x AND l.c = r.c";
    let plan = warehouse
        .run_hive_sql(&format!("EXPLAIN FORMAT indent {query}"))
        .await
        .concat();
    assert!(plan.contains("SharedResultExec"), "{plan}");
    assert_eq!(warehouse.run_hive_sql(query).await, ["49999"]);
}
