//! INSERT into many partitions in little memory, and through DataFusion's own planner.

use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion_hive::HiveCatalog;

use crate::fixture::{TestWarehouse, assert_fails, get_iteration_count};

async fn check_partitioned_insert(format: &str, partitions: u64, rows: u64, pool: usize) {
    let runtime = RuntimeEnvBuilder::new()
        .with_memory_limit(pool, 1.0)
        .build_arc()
        .unwrap();
    let warehouse =
        TestWarehouse::with_catalog(runtime, |directory| HiveCatalog::builder(directory)).await;
    warehouse.run_hive_sql(&format!("CREATE TABLE t (id bigint, note varchar, k bigint) WITH (format = '{format}', partitioned_by = ARRAY['k'])")).await;
    warehouse.run_hive_sql(&format!("INSERT INTO t SELECT value, repeat('x', 100) || value, value * 7919 % {partitions} FROM range({rows})")).await;

    let query = format!(
        "SELECT count(*), sum(id), count(*) FILTER (WHERE id * 7919 % {partitions} = k AND note = repeat('x', 100) || id) FROM t"
    );
    assert_eq!(
        warehouse.run_hive_sql(&query).await,
        [format!("{rows}|{}|{rows}", rows * (rows - 1) / 2)]
    );
    for k in 0..partitions {
        let files = warehouse
            .get_path(&format!("t/k={k}"))
            .read_dir()
            .unwrap()
            .count();
        assert!((1..=2).contains(&files), "{files} files in partition {k}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn unsorted_rows_for_ten_thousand_partitions_fit_in_a_gigabyte() {
    check_partitioned_insert(
        "PARQUET",
        10_000,
        get_iteration_count(50_000, 20_000_000),
        1 << 30,
    )
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn rows_that_exceed_the_memory_pool_spill_to_disk() {
    for format in ["PARQUET", "ORC", "TEXTFILE"] {
        check_partitioned_insert(format, 100, 150_000, 12 << 20).await;
    }
}

#[tokio::test]
async fn plain_sql_applies_the_assignment_rules_to_a_query() {
    let warehouse = TestWarehouse::new().await;
    warehouse.run_hive_sql("CREATE TABLE s AS SELECT DATE '2024-01-01' AS d, 1e300 AS x, TIMESTAMP '2024-01-01 00:00:00.1236' AS ts").await;
    warehouse
        .run_hive_sql("CREATE TABLE t (i int, r real, ts timestamp) WITH (format = 'AVRO')")
        .await;
    assert_fails(
        warehouse
            .run_plain_sql("INSERT INTO t (i) SELECT d FROM s")
            .await,
        "type date cannot be stored as int",
    );
    assert_fails(
        warehouse
            .run_plain_sql("INSERT INTO t (r) SELECT x FROM s")
            .await,
        "out of range",
    );
    warehouse
        .run_plain_sql("INSERT INTO t (ts) SELECT ts FROM s")
        .await
        .unwrap();
    assert_eq!(
        warehouse.run_hive_sql("SELECT * FROM t").await,
        ["NULL|NULL|2024-01-01T00:00:00.124"]
    );
}
