//! The plans of joins, on tables that were never analyzed.

use crate::fixture::TestWarehouse;

/// `sales` has 100 rows for each item and each store.
async fn create_star_schema(table_type: &str) -> TestWarehouse {
    let warehouse = TestWarehouse::new().await;
    for (name, query) in [
        (
            "sales",
            "SELECT value % 500 AS item, value % 499 AS store, value AS amount FROM range(50000)",
        ),
        (
            "items",
            "SELECT value AS item, value % 5 AS kind FROM range(500)",
        ),
        (
            "stores",
            "SELECT value AS store, value % 5 AS kind, value AS area FROM range(499)",
        ),
    ] {
        let create = format!("CREATE TABLE {name} WITH (type = '{table_type}') AS {query}");
        warehouse.run_hive_sql(&create).await;
    }
    warehouse
}

/// The tables in the physical plan of `query`. The build side of a join comes first.
async fn list_scanned_tables(warehouse: &TestWarehouse, query: &str) -> Vec<String> {
    let plan = warehouse
        .run_hive_sql(&format!("EXPLAIN FORMAT indent {query}"))
        .await
        .concat();
    let scans = plan.split("table=default.").skip(1);
    scans
        .map(|scan| scan.chars().take_while(char::is_ascii_lowercase).collect())
        .collect()
}

#[tokio::test]
async fn most_selective_table_is_joined_first() {
    for table_type in ["hive", "iceberg"] {
        let warehouse = create_star_schema(table_type).await;
        let query = "SELECT count(*) FROM sales s JOIN items i ON s.item = i.item JOIN stores t ON s.store = t.store WHERE t.area < 2";
        assert_eq!(warehouse.run_hive_sql(query).await, ["202"]);
        assert_eq!(
            list_scanned_tables(&warehouse, query).await,
            ["stores", "sales", "items"]
        );
    }
}

#[tokio::test]
async fn smaller_input_of_outer_join_is_build_side() {
    let warehouse = create_star_schema("hive").await;
    let query = "SELECT count(*), count(i.kind) FROM sales s LEFT JOIN items i ON s.item = i.item AND i.kind = 0";
    assert_eq!(warehouse.run_hive_sql(query).await, ["50000|10000"]);
    assert_eq!(
        list_scanned_tables(&warehouse, query).await,
        ["items", "sales"]
    );

    warehouse
        .run_hive_sql("SET datafusion.optimizer.join_reordering = false")
        .await;
    assert_eq!(
        list_scanned_tables(&warehouse, query).await,
        ["sales", "items"]
    );
}

#[tokio::test]
async fn outer_join_becomes_inner_only_if_its_padded_rows_cannot_match() {
    let warehouse = create_star_schema("hive").await;
    let counts = "(SELECT item, count(*) AS n FROM items WHERE item < 10 GROUP BY item)";
    let padded = format!("sales s LEFT JOIN {counts} c ON s.item = c.item");
    for (upper_join, expected, has_outer_join) in [
        ("JOIN stores t ON t.store = c.n", "1000|1000", false),
        ("JOIN stores t ON t.store = s.store", "50000|1000", true),
        (
            "JOIN stores t ON t.store = coalesce(c.n, 0)",
            "50000|1000",
            true,
        ),
        ("LEFT JOIN stores t ON t.store = c.n", "50000|1000", true),
        (
            "JOIN stores t ON nullif(t.store, 0) IS NOT DISTINCT FROM c.n",
            "50000|1000",
            true,
        ),
    ] {
        let query = format!("SELECT count(*), sum(c.n) FROM {padded} {upper_join}");
        assert_eq!(warehouse.run_hive_sql(&query).await, [expected], "{query}");
        let plan = warehouse
            .run_hive_sql(&format!("EXPLAIN FORMAT indent {query}"))
            .await
            .concat();
        let is_outer = plan.contains("join_type=Left,") || plan.contains("join_type=Right,");
        assert_eq!(is_outer, has_outer_join, "{plan}");
    }
}

#[tokio::test]
async fn two_foreign_keys_without_statistics_are_not_joined_first() {
    let warehouse = create_star_schema("hive").await;
    for (name, query) in [
        ("kinds", "SELECT value AS kind FROM range(2)"),
        (
            "brands",
            "SELECT value AS item, value % 2 AS kind FROM range(2000)",
        ),
        (
            "owners",
            "SELECT value AS store, value % 2 AS kind FROM range(2000)",
        ),
    ] {
        let create = format!("CREATE TABLE {name} WITH (format = 'TEXTFILE') AS {query}");
        warehouse.run_hive_sql(&create).await;
    }
    let query = "SELECT count(*) FROM sales s JOIN brands b ON s.item = b.item JOIN owners o ON s.store = o.store AND o.kind = b.kind JOIN kinds k ON k.kind = b.kind";
    let plan = warehouse
        .run_hive_sql(&format!("EXPLAIN FORMAT indent {query}"))
        .await
        .concat();
    // Were brands joined with owners first, one join would have both keys of sales.
    let mut joins = plan.split("HashJoinExec").skip(1).map(|rest| {
        rest.split("DataSourceExec")
            .next()
            .unwrap()
            .split("projection")
            .next()
            .unwrap()
    });
    assert!(
        !joins.any(|keys| keys.contains("(item@") && keys.contains("(store@")),
        "{plan}"
    );
}

/// Returns the rows of `query`, and how many of its scans read a file.
async fn count_executed_scans(warehouse: &TestWarehouse, query: &str) -> (Vec<String>, usize) {
    let plan = warehouse
        .run_hive_sql(&format!("EXPLAIN ANALYZE {query}"))
        .await
        .concat();
    let scan_count = plan
        .split("files_read=")
        .skip(1)
        .filter(|it| !it.starts_with('0'))
        .count();
    (warehouse.run_hive_sql(query).await, scan_count)
}

#[tokio::test]
async fn repeated_aggregation_runs_once() {
    for table_type in ["hive", "iceberg"] {
        let warehouse = create_star_schema(table_type).await;
        let totals = "WITH totals AS (SELECT item, sum(amount) AS total FROM sales GROUP BY item)";
        for (query, expected) in [
            // Each item's total is 100 more than that of the one before.
            (
                "SELECT count(*) FROM totals a JOIN totals b ON a.total + 100 = b.total",
                "499",
            ),
            (
                "SELECT item FROM totals WHERE total = (SELECT max(total) FROM totals) AND total IN (SELECT total FROM totals)",
                "499",
            ),
        ] {
            let actual = count_executed_scans(&warehouse, &format!("{totals} {query}")).await;
            assert_eq!(actual, (vec![expected.into()], 1), "{query}");
        }
    }
}

#[tokio::test]
async fn aggregations_of_other_rows_or_random_values_are_not_shared() {
    let warehouse = create_star_schema("iceberg").await;
    warehouse
        .run_hive_sql("ALTER TABLE items CREATE TAG before")
        .await;
    warehouse
        .run_hive_sql("INSERT INTO items VALUES (500, 0)")
        .await;
    let count = "SELECT kind, count(*) AS n FROM items";
    let sum = "SELECT kind, sum(random()) AS n FROM items";
    for (left, right, expected) in [
        (
            count,
            &format!("{count} FOR VERSION AS OF 'before'")[..],
            "1",
        ),
        (count, &format!("{count} WHERE item > 1"), "2"),
        (sum, sum, "5"),
    ] {
        let query = format!(
            "SELECT count(*) FROM ({left} GROUP BY kind) a JOIN ({right} GROUP BY kind) b USING (kind) WHERE a.n <> b.n"
        );
        assert_eq!(
            count_executed_scans(&warehouse, &query).await,
            (vec![expected.into()], 2),
            "{query}"
        );
    }
}

#[tokio::test]
async fn shared_aggregation_may_contain_a_sort_merge_join() {
    let warehouse = create_star_schema("hive").await;
    warehouse
        .run_hive_sql("SET datafusion.optimizer.prefer_hash_join = false")
        .await;
    let query = "WITH counts AS (SELECT kind, count(*) AS n FROM sales JOIN items USING (item) GROUP BY kind) \
                 SELECT count(*) FROM counts a JOIN counts b ON a.n = b.n";
    assert_eq!(
        count_executed_scans(&warehouse, query).await,
        (vec!["25".into()], 2)
    );
}

/// In the order of the window, `b` falls only where `a` changes: from 6 to 1.
#[tokio::test]
async fn window_above_sort_merge_joins_sees_sorted_rows() {
    let warehouse = TestWarehouse::new().await;
    for statement in [
        "SET datafusion.optimizer.prefer_hash_join = false",
        "CREATE TABLE l AS SELECT value % 2 AS a, value AS b FROM range(8)",
        "CREATE TABLE r AS SELECT value % 2 AS a FROM range(10)",
    ] {
        warehouse.run_hive_sql(statement).await;
    }
    let query = "SELECT count(*) FILTER (WHERE falls) FROM ( \
                 SELECT b < lag(b) OVER (ORDER BY a NULLS FIRST, b NULLS FIRST) AS falls FROM ( \
                 SELECT a, b FROM l JOIN r r1 USING (a) JOIN r r2 USING (a)))";
    assert_eq!(warehouse.run_hive_sql(query).await, ["1"]);
}
