//! The embedded metastore: its file, its index and its use by many processes.

use std::ops::Bound::{Excluded, Included, Unbounded};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use datafusion_hive_metastore::Metastore;
use datafusion_hive_model::ErrorKind::{
    AlreadyExists, Conflict, Corrupt, Invalid, NotFound, Unavailable, Unsupported,
};
use datafusion_hive_model::{Domain, Table, TupleDomain, Value};
use proptest::prelude::*;
use serde_json::json;

use crate::suite::partitions::{create_string_domain, list_partition_values};
use crate::suite::{
    Fixture, check_error, create_partition, parse_columns, parse_config, with_parameter,
};

const FILE: &str = "_metastore.sqlite";

mod file {
    conformance!(crate::suite::Fixture::new(serde_json::json!({})).await);
}

mod memory {
    conformance!(super::create_memory_fixture().await);
}

async fn create_memory_fixture() -> Fixture {
    Fixture::new(json!({"type": "memory"})).await
}

fn open_metastore(directory: &Path) -> Arc<dyn Metastore> {
    parse_config(json!({})).open(Some(directory)).unwrap()
}

fn run_sql(path: &Path, sql: &str) {
    rusqlite::Connection::open(path)
        .unwrap()
        .execute_batch(sql)
        .unwrap();
}

fn create_counter_table() -> Table {
    let table = Table {
        schema: "default".into(),
        name: "t".into(),
        partition_keys: parse_columns(&["k string"]),
        ..Table::default()
    };
    with_parameter(&table, "count", "0")
}

#[tokio::test]
async fn nothing_is_created_until_the_first_write() {
    let root = tempfile::tempdir().unwrap();
    let directory = root.path().join("a/warehouse");
    let store = open_metastore(&directory);
    assert_eq!(store.list_database_names().await.unwrap(), ["default"]);
    assert_eq!(store.get_table("default", "t").await.unwrap(), None);
    check_error(
        store.drop_table("default", "t").await,
        NotFound,
        "default.t",
    );
    assert_eq!(root.path().read_dir().unwrap().count(), 0);

    open_metastore(&directory)
        .create_table(&create_counter_table())
        .await
        .unwrap();
    assert_eq!(
        store.get_table("default", "t").await.unwrap(),
        Some(create_counter_table())
    );
}

#[tokio::test]
async fn reading_leaves_the_directory_untouched() {
    let f = Fixture::new(json!({})).await;
    f.create_and_read_table(f.define_table("t", &[])).await;
    let modified =
        || ["", FILE].map(|name| f.get_path(name).metadata().unwrap().modified().unwrap());
    let before = modified();
    tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    assert_eq!(f.list_tables(&f.schema).await.unwrap().len(), 1);
    assert_eq!(modified(), before);
}

#[cfg(unix)]
#[tokio::test]
async fn a_read_only_directory_can_be_read() {
    use std::os::unix::fs::PermissionsExt;
    let f = Fixture::new(json!({})).await;
    let table = f.create_and_read_table(f.define_table("t", &[])).await;
    let set_mode = |name, mode| {
        std::fs::set_permissions(f.get_path(name), PermissionsExt::from_mode(mode)).unwrap()
    };
    set_mode(FILE, 0o444);
    set_mode("", 0o555);
    assert_eq!(f.read_table("t").await, table);
    // The superuser can write regardless of permissions.
    if std::fs::write(f.get_path("probe"), "").is_err() {
        check_error(
            f.create_table(&create_counter_table()).await,
            Unavailable,
            "permissions",
        );
    }
    set_mode("", 0o755);
}

#[tokio::test]
async fn newer_foreign_and_corrupt_files_are_rejected() {
    let f = Fixture::new(json!({})).await;
    let path = f.get_path(FILE);
    run_sql(&path, "PRAGMA user_version = 2");
    check_error(
        f.list_database_names().await,
        Unsupported,
        "format version 2",
    );
    std::fs::remove_file(&path).unwrap();
    run_sql(&path, "CREATE TABLE other (x)");
    check_error(
        f.create_table(&create_counter_table()).await,
        Invalid,
        "another program's",
    );
    std::fs::write(&path, "text ".repeat(100)).unwrap();
    check_error(f.list_database_names().await, Corrupt, FILE);
}

#[tokio::test]
async fn a_corrupt_table_can_be_listed_and_dropped() {
    let f = Fixture::new(json!({})).await;
    f.create_and_read_table(f.define_table("bad", &[])).await;
    let good = f.create_and_read_table(f.define_table("good", &[])).await;
    run_sql(
        &f.get_path(FILE),
        "UPDATE tables SET definition = '{' WHERE name = 'bad'",
    );
    let tables = f.list_tables(&f.schema).await.unwrap();
    assert_eq!((tables[0].name.as_str(), &tables[1]), ("bad", &good));
    check_error(f.get_table(&f.schema, "bad").await, Corrupt, ".bad");
    check_error(
        f.find_overlapping_locations(&["/x".into()]).await,
        Corrupt,
        ".bad",
    );
    f.drop_table(&f.schema, "bad").await.unwrap();
}

#[tokio::test]
async fn partitions_follow_a_change_of_their_keys() {
    let f = create_memory_fixture().await;
    let texts = f
        .create_and_read_table(f.define_table("t", &["k string"]))
        .await;
    f.add_partitions(
        &texts,
        &["07", "7", "10", "x"].map(|k| create_partition(&texts, &[k])),
    )
    .await
    .unwrap();
    let keyed = |keys| Table {
        partition_keys: parse_columns(keys),
        ..texts.clone()
    };
    let (ints, none) = (keyed(&["k int"]), keyed(&[]));
    check_error(
        f.alter_table(&texts, &keyed(&["k int", "j int"])).await,
        Invalid,
        "2 partition keys",
    );
    f.alter_table(&texts, &ints).await.unwrap();
    assert_eq!(
        list_partition_values(
            &f,
            &ints,
            &[("k", Domain::from_values([Value::Integer(7)]))]
        )
        .await,
        ["07", "7"]
    );
    assert!(
        list_partition_values(&f, &texts, &[("k", create_string_domain("10"))])
            .await
            .contains(&"10".into())
    );
    f.alter_table(&ints, &none).await.unwrap();
    f.alter_table(&none, &ints).await.unwrap();
    assert_eq!(list_partition_values(&f, &ints, &[]).await.len(), 4);
}

/// The test starts copies of itself, which race to create the database and then to count.
#[tokio::test]
async fn eight_processes_lose_no_update() {
    const DIRECTORY_VARIABLE: &str = "DFHIVE_TEST_RACE_DIRECTORY";
    if let Some(directory) = std::env::var_os(DIRECTORY_VARIABLE) {
        return increment_five_times(&*open_metastore(directory.as_ref())).await;
    }
    let root = tempfile::tempdir().unwrap();
    let directory = root.path().join("warehouse");
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .arg("eight_processes_lose_no_update")
        .env(DIRECTORY_VARIABLE, &directory)
        .stdout(Stdio::piped());
    for child in [(); 8].map(|()| command.spawn().unwrap()) {
        let output = child.wait_with_output().unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stdout)
        );
    }
    let store = open_metastore(&directory);
    let table = store.get_table("default", "t").await.unwrap().unwrap();
    assert_eq!(table.get_parameter("count"), Some("40"));
    assert_eq!(
        store
            .list_partitions(&table, &TupleDomain::new())
            .await
            .unwrap()
            .len(),
        40
    );
}

async fn increment_five_times(store: &dyn Metastore) {
    if let Err(error) = store.create_table(&create_counter_table()).await {
        assert_eq!(error.kind(), AlreadyExists, "{error}");
    }
    let mut counted = 0;
    while counted < 5 {
        let old = store.get_table("default", "t").await.unwrap().unwrap();
        let next = (old.parameters["count"].parse::<u32>().unwrap() + 1).to_string();
        if let Err(error) = store
            .alter_table(&old, &with_parameter(&old, "count", &next))
            .await
        {
            assert_eq!(error.kind(), Conflict, "{error}");
            continue;
        }
        assert_eq!(
            store
                .add_partitions(&old, &[create_partition(&old, &[&next])])
                .await
                .unwrap(),
            [true]
        );
        counted += 1;
    }
}

fn generate_domain(value: impl Strategy<Value = Value> + 'static) -> impl Strategy<Value = Domain> {
    let value = value.boxed();
    let bound = prop_oneof![3 => value.clone().prop_map(Included), 3 => value.prop_map(Excluded), 1 => Just(Unbounded)];
    (
        prop::collection::vec((bound.clone(), bound), 0..4),
        any::<bool>(),
    )
        .prop_map(|(intervals, nullable)| Domain::new(intervals, nullable))
}

#[test]
fn the_index_finds_exactly_what_a_scan_would() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    let f = runtime.block_on(create_memory_fixture());
    let table =
        runtime.block_on(f.create_and_read_table(f.define_table("t", &["s string", "n int"])));
    let texts =
        ["\0", "a", "a\0", "aa", "ab", "b", "é", "éa"].map(|s| Some(Value::String(s.into())));
    let numbers: Vec<_> = (-12..12)
        .map(|n| Some(Value::Integer(n)))
        .chain([None])
        .collect();
    let rows: Vec<_> = (texts.iter().chain([&None]))
        .flat_map(|s| numbers.iter().map(move |n| [s, n]))
        .collect();
    let format_value = |value: &Option<Value>| match value {
        Some(Value::String(text)) => text.clone(),
        Some(Value::Integer(n)) => format!("{n:03}"),
        _ => "__HIVE_DEFAULT_PARTITION__".into(),
    };
    let partitions: Vec<_> = rows
        .iter()
        .map(|[s, n]| create_partition(&table, &[&format_value(s), &format_value(n)]))
        .collect();
    runtime
        .block_on(f.add_partitions(&table, &partitions))
        .unwrap();

    let domains = (
        generate_domain("[\0abé]{0,2}".prop_map(Value::String)),
        generate_domain((-14..14_i64).prop_map(Value::Integer)),
    );
    let settings = ProptestConfig {
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    proptest!(settings, |((s, n) in domains)| {
        let matching = rows.iter().filter(|row| s.contains(row[0].as_ref()) && n.contains(row[1].as_ref()));
        let mut expected: Vec<_> = matching.map(|row| row.map(format_value).join("|")).collect();
        expected.sort();
        prop_assert_eq!(runtime.block_on(list_partition_values(&f, &table, &[("s", s), ("n", n)])), expected);
    });
}
