//! Pruning never changes a result: a random filter returns the same rows from a table as from an
//! in-memory copy of its rows.

use std::sync::Arc;

use datafusion::datasource::MemTable;
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::SessionContext;
use datafusion_hive::HiveSessionExt;
use fastrand::Rng;

use crate::fixture::{TestWarehouse, choose_random, collect_rows, get_iteration_count};

/// A column, with its stored values and with probe values in, around and between them.
struct TestColumn {
    name: &'static str,
    declaration: String,
    stored: Vec<String>,
    probes: Vec<String>,
}

fn quote_values(values: &[&str]) -> Vec<String> {
    values.iter().map(|value| format!("'{value}'")).collect()
}

fn format_numbers(values: impl Iterator<Item = i64>) -> Vec<String> {
    values.map(|value| value.to_string()).collect()
}

fn generate_column(random: &mut Rng, name: &'static str, projected: bool) -> TestColumn {
    let range = |kind: &str, low: &str, high: &str| {
        format!(
            "partition_projection_type = '{kind}', partition_projection_range = ARRAY['{low}', '{high}']"
        )
    };
    let days = [
        "2023-12-30",
        "2023-12-31",
        "2024-01-01",
        "2024-01-02",
        "2024-01-10",
        "2024-02-01",
    ];
    let (low, step) = (random.i64(-6..6), random.i64(1..4));
    let integers = || (0..6).map(|index| low + index * step);
    let integer_range = format!(
        "{}, partition_projection_interval = {step}",
        range("integer", &low.to_string(), &(low + 6 * step).to_string())
    );
    let (kind, projection, mut stored, probes) = match random.u8(..6) {
        0 => {
            let values = "partition_projection_type = 'enum', partition_projection_values = ARRAY['b', 'a/b', 'ab', 'A', 'é', '10', '9']";
            (
                "varchar",
                values.into(),
                quote_values(&["b", "a/b", "ab", "A", "é", "10", "9"]),
                quote_values(&["", "a", "a%", "z"]),
            )
        }
        1 => (
            "int",
            integer_range,
            format_numbers(integers()),
            format_numbers(-8..24),
        ),
        // Text compares as text, whatever it is projected from.
        2 => (
            "varchar",
            integer_range,
            integers().map(|value| format!("'{value}'")).collect(),
            quote_values(&["", "-", "05", "1", "99"]),
        ),
        3 => {
            let dates =
                |days: &[&str]| Vec::from_iter(days.iter().map(|day| format!("DATE '{day}'")));
            let projection =
                range("date", days[0], days[5]) + ", partition_projection_format = 'yyyy-MM-dd'";
            (
                "date",
                projection,
                dates(&days),
                dates(&["2020-01-01", "2024-01-05", "2030-01-01"]),
            )
        }
        4 => {
            let projection =
                range("date", days[0], days[5]) + ", partition_projection_format = 'yyyy-MM-dd'";
            (
                "varchar",
                projection,
                quote_values(&days),
                quote_values(&["2024", "2024-01", "2024-01-1", "2024-13-45", "x"]),
            )
        }
        _ => {
            let projection = range("date", "30.12.2023", "01.02.2024")
                + ", partition_projection_format = 'dd.MM.yyyy'";
            (
                "varchar",
                projection,
                quote_values(&["30.12.2023", "01.01.2024", "10.01.2024", "01.02.2024"]),
                quote_values(&["1", "15.01.2024", "31"]),
            )
        }
    };
    stored.extend((!projected).then(|| "NULL".into()));
    let declaration = if projected {
        format!("{name} {kind} WITH ({projection})")
    } else {
        format!("{name} {kind}")
    };
    TestColumn {
        name,
        declaration,
        probes: [probes, stored.clone()].concat(),
        stored,
    }
}

fn generate_filter(random: &mut Rng, keys: &[TestColumn], depth: u8) -> String {
    let key = &keys[random.usize(..keys.len())];
    let (name, not) = (key.name, choose_random(random, &["", "", "NOT "]));
    let [a, b, c] = [(); 3].map(|()| &key.probes[random.usize(..key.probes.len())]);
    match random.u8(..if depth == 0 { 7 } else { 12 }) {
        0 | 1 => format!(
            "{name} {} {a}",
            choose_random(random, &["=", "=", "<>", "<", "<=", ">", ">="])
        ),
        2 => format!(
            "({a} {} {name})",
            choose_random(random, &["=", "<", ">=", "IS DISTINCT FROM"])
        ),
        3 => format!("{name} {not}IN ({a}, {b}, {c})"),
        4 => format!("{name} {not}BETWEEN {a} AND {b}"),
        5 => format!("{name} IS {not}NULL"),
        6 => format!(
            "CAST({name} AS varchar) {not}LIKE '{}'",
            choose_random(random, &["a%", "1%", "2024-01%", "_", "%1", "a_b"])
        ),
        7 => format!("NOT ({})", generate_filter(random, keys, depth - 1)),
        _ => format!(
            "({} {} {})",
            generate_filter(random, keys, depth - 1),
            choose_random(random, &["AND", "OR"]),
            generate_filter(random, keys, depth - 1)
        ),
    }
}

async fn check_pruning(seed: u64) {
    let (warehouse, random) = (TestWarehouse::new().await, &mut Rng::with_seed(seed));
    let (projected, bucketed) = (random.bool(), random.bool());
    let keys = [
        generate_column(random, "a", false),
        generate_column(random, "b", false),
        generate_column(random, "p", projected),
        generate_column(random, "q", projected),
    ];
    let mut properties = format!(
        "format = '{}', partitioned_by = ARRAY['p', 'q']",
        choose_random(random, &["PARQUET", "ORC", "TEXTFILE", "AVRO"])
    );
    if projected {
        properties += ", partition_projection_enabled = true";
    }
    if bucketed {
        let (columns, version) = (
            choose_random(random, &["'a'", "'a', 'b'"]),
            random.u8(1..=2),
        );
        properties += &format!(
            ", bucketed_by = ARRAY[{columns}], bucket_count = {}, bucketing_version = {version}",
            random.u8(2..6)
        );
    }
    let columns = Vec::from_iter(keys.iter().map(|key| key.declaration.as_str())).join(", ");
    let create = format!("CREATE TABLE t ({columns}) WITH ({properties})");
    warehouse.run_hive_sql(&create).await;
    let row = |_| {
        format!(
            "({})",
            Vec::from_iter(
                keys.iter()
                    .map(|key| key.stored[random.usize(..key.stored.len())].as_str())
            )
            .join(", ")
        )
    };
    warehouse
        .run_hive_sql(&format!(
            "INSERT INTO t VALUES {}",
            Vec::from_iter((0..40).map(row)).join(", ")
        ))
        .await;

    let all = warehouse
        .session
        .hive_sql("SELECT * FROM t")
        .await
        .unwrap()
        .collect()
        .await
        .unwrap();
    assert_eq!(
        all.iter().map(|batch| batch.num_rows()).sum::<usize>(),
        40,
        "{create}"
    );
    // DataFusion's simplifier loses the NULL of one IN list when it merges it with another.
    let state = SessionStateBuilder::new().with_default_features();
    let plain = SessionContext::new_with_state(state.with_optimizer_rules(Vec::new()).build());
    plain
        .register_table(
            "t",
            Arc::new(MemTable::try_new(all[0].schema(), vec![all]).unwrap()),
        )
        .unwrap();
    if cfg!(feature = "iceberg") && random.u8(..3) == 0 {
        warehouse
            .run_hive_sql("ALTER TABLE t SET PROPERTIES type = 'ICEBERG', rewrite = true")
            .await;
    }
    for _ in 0..12 {
        let query = format!(
            "SELECT * FROM t WHERE {}",
            generate_filter(random, &keys, 2)
        );
        assert_eq!(
            warehouse.run_hive_sql(&query).await,
            collect_rows(plain.sql(&query).await).await.unwrap(),
            "seed {seed}: {create}; {query}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn pruned_scan_matches_a_filtered_full_scan() {
    for seed in 0..get_iteration_count(16, 1000) {
        check_pruning(seed).await;
    }
}

#[tokio::test]
async fn a_partition_value_that_does_not_convert_gets_a_warning() {
    use datafusion_hive::{HiveSessionExt, Warnings};
    let warehouse = TestWarehouse::new().await;
    warehouse
        .run_hive_sql(
            "CREATE TABLE s WITH (partitioned_by = ARRAY['d']) AS SELECT 1 AS n, 'yesterday' AS d",
        )
        .await;
    warehouse.run_hive_sql(&format!(
        "CREATE EXTERNAL TABLE t (n bigint) PARTITIONED BY (d date) STORED AS PARQUET LOCATION '{}'",
        warehouse.get_path("s").display()
    ))
    .await;
    warehouse.run_hive_sql("MSCK REPAIR TABLE t").await;
    let frame = warehouse.session.hive_sql("SELECT * FROM t").await.unwrap();
    let warnings = Warnings::from_dataframe(&frame);
    assert_eq!(
        crate::fixture::collect_rows(Ok(frame)).await.unwrap(),
        ["1|NULL"]
    );
    let messages = warnings.take().join("\n");
    assert!(
        messages.contains("not a valid date in 1 partition(s); the first, 'yesterday'"),
        "{messages}"
    );
}
