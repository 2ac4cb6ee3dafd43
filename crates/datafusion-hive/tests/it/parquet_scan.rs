//! Filters inside the Parquet scan, on files of several batches.

use crate::fixture::TestWarehouse;

#[tokio::test]
async fn invalid_utf8_after_filtered_rows_is_replaced() {
    let warehouse = TestWarehouse::new().await;
    for sql in [
        "SET hive.compression_codec = 'NONE'",
        "SET datafusion.execution.target_partitions = 1",
        "CREATE TABLE t AS SELECT value AS id, 'text ' || value AS note FROM range(30000)",
    ] {
        warehouse.run_hive_sql(sql).await;
    }
    let mut files = std::fs::read_dir(warehouse.get_path("t")).unwrap();
    let file = files
        .find_map(|it| Some(it.unwrap().path()).filter(|it| it.is_file()))
        .unwrap();
    let mut bytes = std::fs::read(&file).unwrap();
    let offset = bytes
        .windows(10)
        .position(|it| it == b"text 25000")
        .unwrap();
    bytes[offset] = 0xff;
    std::fs::write(file, bytes).unwrap();
    assert_eq!(
        warehouse
            .run_hive_sql("SELECT id, note FROM t WHERE id % 12500 = 0 OR id = 29999")
            .await,
        [
            "0|text 0",
            "12500|text 12500",
            "25000|\u{fffd}ext 25000",
            "29999|text 29999"
        ]
    );
}

#[tokio::test]
async fn filters_on_dictionaries_and_struct_fields_keep_the_matching_rows() {
    let warehouse = TestWarehouse::new().await;
    let rows = "SELECT value AS id, nullif('k' || value % 7, 'k0') AS kind,
        CASE WHEN value % 5 > 0 THEN named_struct('os', 'os' || value % 3, 'size', value % 11, 'tags', [value]) END AS device
        FROM range(40000)";
    warehouse
        .run_hive_sql(&format!("CREATE TABLE t AS {rows}"))
        .await;
    for condition in [
        "kind = 'k3'",
        "kind IS NULL AND id % 100 = 0",
        "coalesce(kind, 'k1') = 'k1' AND device.os = 'os2'",
        "device.size IS NULL AND id > 39000",
        "id IN (5, 6, 39998)",
        "id % 11 = 4 AND 12 / (id % 11) = device.size - 1",
    ] {
        let run_query = async |source: &str| {
            let columns = "count(*), sum(id), max(kind), sum(device.size), sum(device.tags[1])";
            warehouse
                .run_hive_sql(&format!("SELECT {columns} FROM {source} WHERE {condition}"))
                .await
        };
        assert_eq!(
            run_query("t").await,
            run_query(&format!("({rows})")).await,
            "{condition}"
        );
    }
}

#[tokio::test]
async fn large_column_chunks_between_small_ones_are_read_by_page() {
    let warehouse = TestWarehouse::new().await;
    let rows = "SELECT value % 3 AS kind, value || repeat('x', 200) AS note, value % 5 AS size FROM range(30000)";
    for sql in [
        "SET hive.compression_codec = 'NONE'",
        &format!("CREATE TABLE t AS {rows}"),
    ] {
        warehouse.run_hive_sql(sql).await;
    }
    let run_query = async |source: &str| {
        let sql =
            format!("SELECT sum(kind), max(note), sum(length(note)), sum(size) FROM {source}");
        warehouse.run_hive_sql(&sql).await
    };
    assert_eq!(run_query("t").await, run_query(&format!("({rows})")).await);
}

#[tokio::test]
async fn top_n_with_a_pass_over_its_key_has_the_rows_of_a_full_sort() {
    let warehouse = TestWarehouse::new().await;
    let rows = "SELECT value AS id, value % 1000 AS tie, 'note ' || value * 7919 % 30011 AS note,
        CASE WHEN value % 9000 = 7 THEN value END AS rare,
        CASE WHEN value = 5 THEN CAST('NaN' AS double) WHEN value <> 6 THEN value / 7.0 END AS ratio,
        value % 3 AS part
        FROM range(30000)";
    for sql in [
        "SET datafusion.optimizer.repartition_file_min_size = 0",
        &format!("CREATE TABLE t WITH (partitioned_by = ARRAY['part']) AS {rows}"),
    ] {
        warehouse.run_hive_sql(sql).await;
    }
    for key in ["id", "tie", "note", "rare", "ratio", "part"] {
        for order in [
            "NULLS FIRST",
            "NULLS LAST",
            "DESC NULLS FIRST",
            "DESC NULLS LAST",
        ] {
            let tail = format!("ORDER BY {key} {order}, id LIMIT 6 OFFSET 2");
            let query = format!("SELECT * FROM t {tail}");
            let plan = warehouse
                .run_hive_sql(&format!("EXPLAIN ANALYZE {query}"))
                .await;
            assert!(plan.concat().contains("TopNScanExec"), "{plan:?}");
            let expected = warehouse.run_hive_sql(&format!("{rows} {tail}")).await;
            assert_eq!(warehouse.run_hive_sql(&query).await, expected, "{tail}");
        }
    }
}
