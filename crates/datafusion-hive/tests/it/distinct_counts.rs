//! `count(DISTINCT)` of integers by group.

use std::collections::{BTreeMap, BTreeSet};

use crate::fixture::TestWarehouse;

const ROW_COUNT: i64 = 250_000;

#[tokio::test]
async fn each_group_counts_its_distinct_values_that_are_not_null() {
    let warehouse = TestWarehouse::new().await;
    warehouse
        .run_hive_sql("SET datafusion.execution.target_partitions = 2")
        .await;
    // With the last modulus nearly every row is a group, so the partial aggregation passes rows on.
    for (modulus, spread, data_type) in [
        (3, 1, "smallint"),
        (40, 1_i64 << 40, "bigint"),
        (3000, 70, "int"),
        (249_000, -9, "int"),
    ] {
        let mut sets = BTreeMap::<_, BTreeSet<_>>::new();
        for row in 0..ROW_COUNT {
            let value = Some(row * row % 9973).filter(|it| it % 5 > 0);
            sets.entry(row % modulus).or_default().extend(value);
        }
        let checksum: i64 = sets
            .iter()
            .map(|(key, set)| (key + 1) * set.len() as i64)
            .sum();
        let rows = format!(
            "SELECT key, CASE WHEN x % 5 > 0 THEN CAST(x * {spread} AS {data_type}) END AS x
            FROM (SELECT value % {modulus} AS key, value * value % 9973 AS x FROM range({ROW_COUNT}))"
        );
        for count in [
            "count(DISTINCT x)",
            "count(DISTINCT x) + 0 * count(*)",
            "count(DISTINCT coalesce(x, 0)) FILTER (WHERE x IS NOT NULL)",
        ] {
            let sql = format!(
                "SELECT count(*), sum((key + 1) * n) FROM (SELECT key, {count} AS n FROM ({rows}) GROUP BY key)"
            );
            assert_eq!(
                warehouse.run_hive_sql(&sql).await,
                [format!("{modulus}|{checksum}")],
                "{sql}"
            );
        }
    }
}

#[tokio::test]
async fn distinct_count_is_one_aggregation() {
    let warehouse = TestWarehouse::new().await;
    warehouse
        .run_hive_sql("SET datafusion.execution.target_partitions = 1")
        .await;
    let sql = "EXPLAIN ANALYZE SELECT count(DISTINCT value % 5) FROM range(9) GROUP BY value % 2";
    let plan = warehouse.run_hive_sql(sql).await.concat();
    assert_eq!(plan.matches("AggregateExec").count(), 1, "{plan}");
}
