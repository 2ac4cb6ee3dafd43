//! What a host program can and cannot do through plain `ctx.sql`.

use std::sync::Arc;

use datafusion::prelude::SQLOptions;
use datafusion_hive::{
    ErrorKind, HiveCatalog, HiveSessionExt, MetastoreConfig, Progress, TableType, hive_error,
};
use futures::TryStreamExt;
use object_store::ObjectStore;
use object_store::memory::InMemory;

use crate::fixture::{TestWarehouse, assert_fails, collect_rows};

#[cfg(feature = "iceberg")]
#[expect(dead_code, reason = "its `main` is not called")]
#[path = "../../examples/embed.rs"]
mod example;

async fn populate_warehouse(warehouse: TestWarehouse) -> TestWarehouse {
    warehouse
        .run_hive_sql("CREATE TABLE t (id int, k varchar) WITH (partitioned_by = ARRAY['k'])")
        .await;
    warehouse
        .run_plain_sql("INSERT INTO t VALUES (1, 'a'), (2, 'b')")
        .await
        .unwrap();
    warehouse
}

#[cfg(feature = "iceberg")]
#[tokio::test]
async fn embed_example_returns_the_row_count_of_one_day() {
    let directory = tempfile::tempdir().unwrap();
    assert_eq!(
        example::count_visits(directory.path().to_str().unwrap())
            .await
            .unwrap(),
        2
    );
}

#[tokio::test]
async fn plain_sql_queries_tables_and_their_metadata() {
    let warehouse = populate_warehouse(TestWarehouse::new().await).await;
    warehouse
        .run_hive_sql("COMMENT ON TABLE t IS 'two rows'")
        .await;
    warehouse
        .run_hive_sql("CREATE VIEW v AS SELECT id + 1 AS next FROM t")
        .await;
    for (sql, expected) in [
        ("SELECT * FROM hive.default.t WHERE k = 'b'", &["2|b"][..]),
        (r#"SELECT * FROM "t$partitions""#, &["a", "b"]),
        (
            r#"SELECT comment FROM "hive.default.t$properties""#,
            &["two rows"],
        ),
        ("SELECT * FROM v", &["2", "3"]),
        (
            "SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = 'default'",
            &["t|BASE TABLE", "v|VIEW"],
        ),
        (
            "SELECT column_name FROM information_schema.columns WHERE table_name = 't'",
            &["id", "k"],
        ),
    ] {
        assert_eq!(
            warehouse.run_plain_sql(sql).await.unwrap(),
            expected,
            "{sql}"
        );
    }
}

#[tokio::test]
async fn plain_sql_rejects_destructive_statements() {
    let warehouse = populate_warehouse(TestWarehouse::new().await).await;
    for sql in [
        "CREATE OR REPLACE TABLE t AS SELECT 1",
        "CREATE OR REPLACE TABLE t AS SELECT * FROM t",
        "CREATE OR REPLACE VIEW t AS SELECT 1",
        "DROP TABLE t",
        "DROP SCHEMA default CASCADE",
        "DELETE FROM t WHERE false",
        "TRUNCATE TABLE t",
        "UPDATE t SET id = 0",
    ] {
        assert!(warehouse.run_plain_sql(sql).await.is_err(), "{sql}");
        assert_eq!(
            warehouse.run_hive_sql("SELECT * FROM t").await,
            ["1|a", "2|b"],
            "{sql}"
        );
    }
}

#[tokio::test]
async fn plain_sql_rejects_create_table_as() {
    assert_fails(
        TestWarehouse::new()
            .await
            .run_plain_sql("CREATE TABLE u AS SELECT 1")
            .await,
        "hive_sql",
    );
}

#[tokio::test]
async fn a_table_that_cannot_be_read_does_not_break_a_listing() {
    let warehouse = populate_warehouse(TestWarehouse::new().await).await;
    warehouse.run_hive_sql("CREATE EXTERNAL TABLE d (id int) STORED AS PARQUET TBLPROPERTIES ('spark.sql.sources.provider' = 'delta')").await;
    let listed = warehouse
        .run_plain_sql("SELECT DISTINCT table_name FROM information_schema.columns")
        .await;
    assert_eq!(listed.unwrap(), ["t"]);
    assert_fails(warehouse.run_plain_sql("SELECT * FROM d").await, "Delta");
}

#[tokio::test]
async fn files_are_written_to_the_session_object_store() {
    let in_bucket =
        |_: &str| HiveCatalog::builder("s3://lake/w").metastore(MetastoreConfig::Memory {});
    let (warehouse, store) = (
        TestWarehouse::with_catalog(Arc::default(), in_bucket).await,
        Arc::new(InMemory::new()),
    );
    warehouse
        .session
        .register_object_store(&"s3://lake".parse().unwrap(), store.clone());
    let catalog = in_bucket("")
        .build()
        .await
        .unwrap()
        .with_stores_of(&warehouse.session.runtime_env());
    warehouse
        .session
        .register_catalog("hive", Arc::new(catalog));
    let warehouse = populate_warehouse(warehouse).await;
    assert_eq!(
        warehouse.run_plain_sql("SELECT * FROM t").await.unwrap(),
        ["1|a", "2|b"]
    );
    let files: Vec<_> = store
        .list(Some(&"w/t/k=a".into()))
        .try_collect()
        .await
        .unwrap();
    assert_eq!(files.len(), 1);

    if cfg!(feature = "iceberg") {
        warehouse
            .run_hive_sql("ALTER TABLE t SET PROPERTIES type = 'ICEBERG'")
            .await;
        warehouse
            .run_plain_sql("INSERT INTO t VALUES (3, 'a')")
            .await
            .unwrap();
        assert_eq!(
            warehouse
                .run_plain_sql("SELECT id FROM t WHERE k = 'a'")
                .await
                .unwrap(),
            ["1", "3"]
        );
    }
}

#[tokio::test]
async fn read_only_catalog_rejects_every_change() {
    let warehouse = populate_warehouse(TestWarehouse::new().await).await;
    let directory = warehouse.get_path("");
    let reader = TestWarehouse::with_catalog(Arc::default(), |_| {
        HiveCatalog::builder(directory.to_str().unwrap()).read_only(true)
    })
    .await;
    for sql in [
        "INSERT INTO t VALUES (3, 'c')",
        "DELETE FROM t WHERE k = 'a'",
        "DROP TABLE t",
        "ANALYZE t",
        "CREATE TABLE u AS SELECT 1 AS one",
        "ALTER TABLE t SET PROPERTIES type = 'ICEBERG'",
    ] {
        assert_fails(
            collect_rows(reader.session.hive_sql(sql).await).await,
            "read-only",
        );
    }
    assert_eq!(reader.run_hive_sql("SELECT * FROM t").await, ["1|a", "2|b"]);
}

#[tokio::test]
async fn hive_error_exposes_the_error_kind() {
    let warehouse = populate_warehouse(TestWarehouse::new().await).await;
    for (sql, kind) in [
        ("DROP TABLE u", ErrorKind::NotFound),
        ("CREATE TABLE t (id int)", ErrorKind::AlreadyExists),
    ] {
        let error = warehouse.session.hive_sql(sql).await.unwrap_err();
        assert_eq!(hive_error(&error).unwrap().kind(), kind);
    }
}

#[tokio::test]
async fn explain_analyze_reports_the_paths_listed_for_an_empty_result() {
    let warehouse = TestWarehouse::new().await;
    warehouse.run_hive_sql(
        "CREATE TABLE p (id int, n int WITH (partition_projection_type = 'integer', partition_projection_range = ARRAY['1', '90'],
         partition_projection_digits = 3)) WITH (partitioned_by = ARRAY['n'], partition_projection_enabled = true)",
    )
    .await;
    warehouse.run_hive_sql("INSERT INTO p VALUES (1, 9)").await;
    let plan = warehouse
        .run_hive_sql("EXPLAIN ANALYZE SELECT * FROM p WHERE n BETWEEN 4 AND 7 AND n % 2 = 0")
        .await
        .concat();
    for expected in [
        "partitions_considered=4",
        "partitions_kept=2",
        "listings=2",
        "files=0",
        "/p/n=004",
    ] {
        assert!(plan.contains(expected), "{expected} in {plan}");
    }
    let plan = warehouse
        .run_hive_sql("EXPLAIN ANALYZE SELECT * FROM p")
        .await
        .concat();
    assert!(
        plan.contains("files_read=1") && plan.contains("bytes_read="),
        "{plan}"
    );
}

#[tokio::test]
async fn join_prunes_partitions_with_a_dynamic_filter() {
    let warehouse = TestWarehouse::new().await;
    warehouse
        .run_hive_sql(
            "CREATE TABLE days AS SELECT value AS day, value IN (3, 90) AS holiday FROM range(100)",
        )
        .await;
    for format in ["PARQUET", "ORC", "TEXTFILE"] {
        let properties = format!("format = '{format}', partitioned_by = ARRAY['day']");
        warehouse.run_hive_sql(&format!("CREATE TABLE {format} WITH ({properties}) AS SELECT value AS id, value % 100 AS day FROM range(20000)")).await;
        let join = format!("SELECT count(id) FROM {format} JOIN days USING (day) WHERE holiday");
        assert_eq!(warehouse.run_hive_sql(&join).await, ["400"]);
        let plan = warehouse
            .run_hive_sql(&format!("EXPLAIN ANALYZE {join}"))
            .await
            .concat();
        assert!(plan.contains("files_skipped=98"), "{plan}");
    }
}

#[tokio::test]
async fn sql_options_block_each_kind_of_change() {
    let warehouse = populate_warehouse(TestWarehouse::new().await).await;
    let all = SQLOptions::new();
    let (no_ddl, no_dml) = (all.with_allow_ddl(false), all.with_allow_dml(false));
    for (options, sql) in [
        (no_dml, "INSERT INTO t VALUES (3, 'c')"),
        (
            no_dml,
            "INSERT OVERWRITE TABLE t PARTITION (k = 'a') SELECT 3",
        ),
        (no_dml, "EXPLAIN ANALYZE INSERT INTO t VALUES (3, 'c')"),
        (no_dml, "DELETE FROM t WHERE k = 'a'"),
        (no_dml, "TRUNCATE TABLE t"),
        (
            no_dml,
            "LOAD DATA INPATH 'in' INTO TABLE t PARTITION (k = 'a')",
        ),
        (no_dml, "ALTER TABLE t EXECUTE optimize"),
        (no_dml, "CALL system.drop_stats('default', 't')"),
        (no_ddl, "CALL system.migrate('default', 't')"),
        (no_ddl, "CREATE TABLE u AS SELECT 1 AS one"),
        (no_ddl, "CREATE VIEW u AS SELECT 1 AS one"),
        (no_ddl, "DROP TABLE t"),
        (no_ddl, "ANALYZE t"),
        (
            all.with_allow_statements(false),
            "SET SESSION hive.compression_codec = 'NONE'",
        ),
    ] {
        assert_fails(
            warehouse.session.hive_sql_with_options(sql, options).await,
            " not supported: ",
        );
    }
    let none = no_ddl.with_allow_dml(false).with_allow_statements(false);
    assert_fails(
        warehouse
            .session
            .sql_with_options("INSERT INTO t VALUES (3, 'c')", none)
            .await,
        "DML",
    );
    for (sql, expected) in [
        ("SELECT * FROM t", &["1|a", "2|b"][..]),
        ("SHOW TABLES", &["t"]),
    ] {
        assert_eq!(
            collect_rows(warehouse.session.hive_sql_with_options(sql, none).await)
                .await
                .unwrap(),
            expected
        );
    }
}

#[tokio::test]
async fn progress_reaches_the_size_of_the_files_that_are_read() {
    let (warehouse, progress) = (
        populate_warehouse(TestWarehouse::new().await).await,
        Arc::new(Progress::default()),
    );
    let size = warehouse
        .run_hive_sql(r#"SELECT sum("$file_size") FROM t"#)
        .await[0]
        .parse()
        .unwrap();
    warehouse
        .session
        .state_ref()
        .write()
        .config_mut()
        .set_extension(Arc::clone(&progress));
    for sql in [
        "SELECT * FROM t",
        "ALTER TABLE t SET PROPERTIES type = 'ICEBERG'",
    ] {
        progress.reset();
        warehouse.run_hive_sql(sql).await;
        assert_eq!(progress.bytes(), (size, size), "{sql}");
    }
}

#[tokio::test]
async fn default_table_type_applies_unless_a_table_specifies_one() {
    let warehouse = TestWarehouse::with_catalog(Arc::default(), |directory| {
        HiveCatalog::builder(directory).default_table_type(TableType::Iceberg)
    })
    .await;
    for (name, properties, is_iceberg) in [("a", "", true), ("b", "WITH (type = 'hive')", false)] {
        warehouse
            .run_hive_sql(&format!(
                "CREATE TABLE {name} {properties} AS SELECT 1 AS id"
            ))
            .await;
        let shown = warehouse
            .run_hive_sql(&format!("SHOW CREATE TABLE {name}"))
            .await
            .concat();
        assert_eq!(shown.contains("'ICEBERG'"), is_iceberg, "{shown}");
        assert_eq!(
            warehouse
                .run_hive_sql(&format!("SELECT * FROM {name}"))
                .await,
            ["1"]
        );
    }
}
