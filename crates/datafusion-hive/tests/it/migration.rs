//! A migration never changes what SELECT returns, whatever the table and its history.

use fastrand::Rng;

use datafusion_hive::HiveSessionExt;

use crate::fixture::{TestWarehouse, choose_random, collect_rows, get_iteration_count};

/// Each type, with its boundary values.
const SCALARS: &[(&str, &[&str])] = &[
    ("boolean", &["true", "false"]),
    ("smallint", &["-32768", "0", "32767"]),
    ("int", &["-2147483648", "7", "2147483647"]),
    (
        "bigint",
        &["-9223372036854775807", "7", "9223372036854775807"],
    ),
    ("double", &["-1.5", "0.0", "1e300"]),
    ("decimal(9,2)", &["-9999999.99", "0.10", "3"]),
    ("decimal(30,4)", &["-1.5", "12345678901234567890.1234"]),
    (
        "varchar",
        &[
            "'a/b'",
            "'100%'",
            "'a%2Fb'",
            "'é ='",
            "'..'",
            "'it''s'",
            "'a long text that is cut in the bounds'",
        ],
    ),
    ("varchar(5)", &["'abcde'", "'a'"]),
    (
        "date",
        &[
            "DATE '0001-01-01'",
            "DATE '1969-12-31'",
            "DATE '9999-12-31'",
        ],
    ),
    (
        "timestamp",
        &[
            "TIMESTAMP '1969-12-31 23:59:59'",
            "TIMESTAMP '2024-03-01 10:00:00.123'",
            "TIMESTAMP '9999-12-31 00:00:00'",
        ],
    ),
];

const NESTED: &[(&str, &[&str])] = &[
    ("array(int)", &["[1, NULL]", "[3]"]),
    ("map(varchar, bigint)", &["MAP {'a': 1, 'b': 2}"]),
    (
        "row(x int, y array(varchar))",
        &["named_struct('x', 1, 'y', ['p', 'q'])"],
    ),
    (
        "array(row(x smallint))",
        &["[named_struct('x', 1), named_struct('x', 2)]"],
    ),
    ("varbinary", &["X'00ff'", "X'41'"]),
];

type Column = (String, &'static str, &'static [&'static str]);

async fn insert_random_rows(warehouse: &TestWarehouse, random: &mut Rng, columns: &[Column]) {
    let rows = random.u8(1..6);
    let mut value = |(_, kind, values): &Column| {
        format!(
            "CAST({} AS {kind})",
            if random.u8(..5) == 0 {
                "NULL"
            } else {
                choose_random(random, values)
            }
        )
    };
    let rows = (0..rows).map(|_| {
        format!(
            "SELECT {}",
            Vec::from_iter(columns.iter().map(|column| format!(
                "{} AS {}",
                value(column),
                column.0
            )))
            .join(", ")
        )
    });
    let sql = format!("INSERT INTO t {}", Vec::from_iter(rows).join(" UNION ALL "));
    warehouse.run_hive_sql(&sql).await;
}

async fn check_migration(seed: u64) {
    let (warehouse, random) = (TestWarehouse::new().await, &mut Rng::with_seed(seed));
    let formats = ["PARQUET", "PARQUET", "ORC", "ORC", "AVRO", "JSON"];
    let (data, keys) = (random.usize(1..5), random.usize(..3));
    let mut columns: Vec<Column> = Vec::from_iter((0..data + keys).map(|index| {
        let kinds = if index < data && random.u8(..3) == 0 {
            NESTED
        } else {
            SCALARS
        };
        let (kind, values) = choose_random(random, kinds);
        (format!("c{index}"), kind, values)
    }));
    let declared = Vec::from_iter(
        columns
            .iter()
            .map(|(name, kind, _)| format!("{name} {kind}")),
    )
    .join(", ");
    let names =
        Vec::from_iter(columns[data..].iter().map(|(name, ..)| format!("'{name}'"))).join(", ");
    let mut used = vec![choose_random(random, &formats)];
    warehouse
        .run_hive_sql(&format!(
            "CREATE TABLE t ({declared}) WITH (format = '{}', partitioned_by = ARRAY[{names}])",
            used[0]
        ))
        .await;
    for step in 0..random.u8(..5) {
        insert_random_rows(&warehouse, random, &columns).await;
        let data = columns.len() - keys;
        let change = match random.u8(..5) {
            0 => {
                let (kind, values) = choose_random(random, SCALARS);
                columns.insert(data, (format!("added{step}"), kind, values));
                format!("ADD COLUMN added{step} {kind}")
            }
            1 => format!(
                "RENAME COLUMN {} TO renamed{step}",
                std::mem::replace(
                    &mut columns[random.usize(..data)].0,
                    format!("renamed{step}")
                )
            ),
            2 if data > 1 => {
                let index = random.usize(..data);
                let sql = format!("ALTER TABLE t DROP COLUMN {}", columns[index].0);
                match collect_rows(warehouse.session.hive_sql(&sql).await).await {
                    Ok(_) => drop(columns.remove(index)),
                    // An old file may have no other column.
                    Err(error) => {
                        assert!(error.to_string().contains("none of its columns"), "{error}")
                    }
                }
                continue;
            }
            3 if keys > 0 => {
                used.push(choose_random(random, &formats[..5]));
                format!("SET FILEFORMAT {}", used[used.len() - 1])
            }
            _ => continue,
        };
        warehouse
            .run_hive_sql(&format!("ALTER TABLE t {change}"))
            .await;
    }

    let mut queries = vec!["SELECT * FROM t".to_owned()];
    for (name, kind, values) in columns
        .iter()
        .filter(|(_, kind, _)| SCALARS.iter().any(|(scalar, _)| scalar == kind))
    {
        let (operator, value) = (
            choose_random(random, &["=", "<", ">="]),
            choose_random(random, values),
        );
        queries.push(format!(
            "SELECT * FROM t WHERE {name} {operator} CAST({value} AS {kind})"
        ));
        queries.push(format!("SELECT count(*) FROM t WHERE {name} IS NULL"));
    }
    let run_queries = async || {
        futures::future::join_all(queries.iter().map(|query| warehouse.run_hive_sql(query))).await
    };
    let before = run_queries().await;
    // Only JSON has to be rewritten.
    warehouse
        .run_hive_sql(&format!(
            "CALL system.migrate('default', 't', rewrite => {})",
            used.contains(&"JSON")
        ))
        .await;
    assert_eq!(
        run_queries().await,
        before,
        "seed {seed}: {declared} in {used:?}"
    );
    warehouse
        .run_hive_sql("CALL system.undo_migration('default', 't')")
        .await;
    assert_eq!(run_queries().await, before, "seed {seed}, undone");
}

#[tokio::test(flavor = "multi_thread")]
async fn migration_and_undo_migration_preserve_query_results() {
    for seed in 0..get_iteration_count(30, 1000) {
        check_migration(seed).await;
    }
}

#[tokio::test]
async fn a_migrated_table_has_a_name_mapping_optional_columns_and_no_backup_table() {
    let warehouse = TestWarehouse::new().await;
    warehouse.run_hive_sql(
        "CREATE TABLE t WITH (partitioned_by = ARRAY['k']) AS SELECT 1 AS n, [2] AS list, 3 AS k",
    )
    .await;
    let files = warehouse.run_hive_sql("SELECT \"$path\" FROM t").await;
    warehouse
        .run_hive_sql("ALTER TABLE t SET PROPERTIES type = 'ICEBERG'")
        .await;
    assert_eq!(warehouse.run_hive_sql("SHOW TABLES").await, ["t"]);
    assert_eq!(
        warehouse.run_hive_sql("SELECT \"$path\" FROM t").await,
        files
    );

    let stored = warehouse
        .get_path("t/_iceberg/metadata")
        .read_dir()
        .unwrap();
    let mut stored = stored.map(|entry| entry.unwrap().path());
    let metadata = stored.find(|file| file.to_string_lossy().ends_with(".metadata.json"));
    let metadata: serde_json::Value =
        serde_json::from_slice(&std::fs::read(metadata.unwrap()).unwrap()).unwrap();
    let mapping = metadata["properties"]["schema.name-mapping.default"]
        .as_str()
        .unwrap();
    assert!(
        ["\"n\"", "\"list\"", "\"element\""]
            .iter()
            .all(|name| mapping.contains(name)),
        "{mapping}"
    );
    let schemas = metadata["schemas"].to_string();
    assert!(
        schemas.contains("required\":false") && !schemas.contains("required\":true"),
        "{schemas}"
    );
}
