//! `with_hive_semantics`, and what `hive_sql` does with a host's functions.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::{Volatility, create_udf};
use datafusion::prelude::SessionContext;
use datafusion_hive::{HiveSessionBuilderExt, HiveSessionExt};

use crate::fixture::{TestWarehouse, assert_fails, collect_rows};

async fn create_extended_session() -> TestWarehouse {
    let mut lake = TestWarehouse::new().await;
    let builder = SessionStateBuilder::from(lake.session.state()).with_hive_semantics();
    lake.session = SessionContext::new_with_state(builder.build());
    lake.run_hive_sql("CREATE TABLE t (i int, c char(3), price decimal(5,2))")
        .await;
    lake.run_hive_sql("INSERT INTO t VALUES (2147483647, 'US', 4.4), (NULL, 'US', 1.15)")
        .await;
    lake
}

#[tokio::test]
async fn plain_sql_gets_the_default_dialects_answers() {
    let lake = create_extended_session().await;
    for (sql, expected) in [
        ("SELECT count(*) FROM t WHERE c = 'US'", "2"),
        ("SELECT price FROM t WHERE price + 0.2 = 4.6", "4.40"),
        ("SELECT 1 NOT IN (SELECT i FROM t)", "NULL"),
        ("SELECT c FROM t EXCEPT ALL SELECT 'US'", "US "),
        ("SELECT TIMESTAMP '9999-12-31 00:00:00' > now()", "true"),
        ("SELECT to_json(row_number() OVER () - 2)", "-1"),
    ] {
        assert_eq!(lake.run_plain_sql(sql).await.unwrap(), [expected], "{sql}");
    }
    assert_fails(lake.run_plain_sql("SELECT i + i FROM t").await, "overflow");
}

#[tokio::test]
async fn the_default_dialects_rules_skip_a_hive_plan() {
    let lake = create_extended_session().await;
    lake.run_hive_sql("SET hive.dialect = 'hive'").await;
    lake.run_hive_sql("CREATE VIEW v AS SELECT i + i AS n FROM t WHERE i > 0")
        .await;
    assert_eq!(
        lake.run_hive_sql("SELECT i + i FROM t WHERE i > 0").await,
        ["-2"]
    );
    assert_eq!(lake.run_plain_sql("SELECT n FROM v").await.unwrap(), ["-2"]);
}

#[tokio::test]
async fn a_migrated_char_column_matches_values_that_were_stored_without_padding() {
    let lake = TestWarehouse::new().await;
    for sql in [
        "CREATE TABLE t (id int, c char(5), cc char(3)) WITH (partitioned_by = ARRAY['cc'])",
        "INSERT INTO t VALUES (1, 'US', 'US'), (2, 'DEU', 'DEU')",
        "CALL system.migrate(schema_name => 'default', table_name => 't', rewrite => true)",
    ] {
        lake.run_hive_sql(sql).await;
    }
    // Plain `ctx.sql` stores the text as it is, like any other Iceberg writer.
    let insert = "INSERT INTO t VALUES (3, 'US', 'US'), (4, 'USA', 'USA')";
    lake.run_plain_sql(insert).await.unwrap();
    let matches = "SELECT id FROM t WHERE c IN ('US', 'a', 'b', 'c') AND cc = 'US' ORDER BY id";
    assert_eq!(lake.run_hive_sql(matches).await, ["1", "3"]);
    lake.run_hive_sql("DELETE FROM t WHERE cc <> 'US'").await;
    let groups = "SELECT count(*) FROM t GROUP BY c, cc";
    assert_eq!(lake.run_hive_sql(groups).await, ["2"]);
}

#[tokio::test]
async fn a_panic_in_a_function_fails_only_its_query() {
    let lake = TestWarehouse::new().await;
    lake.session.register_udf(create_udf(
        "faulty",
        vec![DataType::Int64],
        DataType::Int64,
        Volatility::Immutable,
        Arc::new(|_| panic!("index out of range")),
    ));
    for sql in [
        "SELECT faulty(1)",
        "VALUES (faulty(1))",
        "SELECT faulty(value) FROM generate_series(1, 3)",
        "SELECT sum(faulty(value)) FROM generate_series(1, 100000)",
    ] {
        let result = collect_rows(lake.session.hive_sql(sql).await).await;
        assert_fails(result, "index out of range");
    }
    assert_eq!(lake.run_hive_sql("SELECT 1").await, ["1"]);
}
