//! The conformance cases for schemas, tables and statistics.

use datafusion_hive_metastore::ColumnStatistics;
use datafusion_hive_model::ErrorKind::{AlreadyExists, Conflict, Invalid, NotFound};
use datafusion_hive_model::{
    Buckets, Database, SortColumn, StorageDescriptor, Table, TableKind, TupleDomain, Value,
};

use super::{Fixture, check_error, create_partition, parse_columns, to_strings, with_parameter};

pub(crate) async fn schemas_are_created_listed_and_dropped(f: &Fixture) {
    let name = format!("{}_two", f.schema);
    let mut schema = Database {
        name: name.clone(),
        location: Some(f.get_location("two")),
        comment: Some("it's new".into()),
        parameters: [("team".into(), "web".into())].into(),
    };
    assert_eq!(f.get_database(&name).await.unwrap(), None);
    assert_eq!(f.get_table(&name, "t").await.unwrap(), None);
    assert!(f.list_table_names(&name).await.unwrap().is_empty());
    assert!(f.list_tables(&name).await.unwrap().is_empty());
    let table = Table {
        schema: name.clone(),
        ..f.define_table("t", &[])
    };
    check_error(f.create_table(&table).await, NotFound, &name);

    check_error(f.alter_database(&schema).await, NotFound, &name);

    f.create_database(&schema).await.unwrap();
    check_error(f.create_database(&schema).await, AlreadyExists, &name);
    assert_eq!(f.get_database(&name).await.unwrap(), Some(schema.clone()));
    schema.parameters.insert("tier".into(), "gold".into());
    f.alter_database(&schema).await.unwrap();
    assert_eq!(f.get_database(&name).await.unwrap(), Some(schema.clone()));
    // Hive 2.3 cannot change a location, which must then be an error.
    let moved = Database {
        location: Some(f.get_location("moved")),
        ..schema.clone()
    };
    match f.alter_database(&moved).await {
        Ok(()) => schema = moved,
        Err(error) => assert!(error.to_string().contains("needs Hive 3"), "{error}"),
    }
    assert_eq!(f.get_database(&name).await.unwrap(), Some(schema));
    let names = f.list_database_names().await.unwrap();
    assert!(names.is_sorted() && names.contains(&name));

    f.create_table(&table).await.unwrap();
    check_error(f.drop_database(&name).await, Invalid, "not empty");
    check_error(f.drop_database("default").await, Invalid, "default");
    f.drop_table(&name, "t").await.unwrap();
    f.drop_database(&name).await.unwrap();
    check_error(f.drop_database(&name).await, NotFound, &name);
}

pub(crate) async fn a_table_reads_back_as_written(f: &Fixture) {
    let mut table = with_parameter(
        &f.define_table("b", &["dt date", "n int"]),
        "comment",
        "née \"x\"",
    );
    table.storage.columns = parse_columns(&["id bigint", "tags map<string,array<struct<a:int>>>"]);
    table.storage.columns[0].comment = Some("the key".into());
    table.storage.serde_parameters = [("field.delim".into(), "\u{1}".into())].into();
    table.storage.buckets = Some(Buckets {
        columns: to_strings(&["id"]),
        count: 4,
        sorted_by: vec![SortColumn {
            name: "id".into(),
            descending: true,
        }],
    });
    let mut stored = f.create_and_read_table(table.clone()).await;
    check_error(
        f.create_table(&table).await,
        AlreadyExists,
        &table.get_full_name(),
    );
    let first = f.create_and_read_table(f.define_table("a", &[])).await;
    assert_eq!(f.list_table_names(&f.schema).await.unwrap(), ["a", "b"]);
    assert_eq!(
        f.list_tables(&f.schema).await.unwrap(),
        [first, stored.clone()]
    );
    assert_eq!(f.get_table(&f.schema, "c").await.unwrap(), None);
    assert_eq!(f.get_table(&f.schema, "*").await.unwrap(), None);
    stored.parameters.retain(|key, _| key == "comment");
    assert_eq!(stored, table);
}

pub(crate) async fn views_and_managed_tables_keep_their_kind(f: &Fixture) {
    let managed = f
        .create_and_read_table(Table {
            kind: TableKind::Managed,
            ..f.define_table("m", &[])
        })
        .await;
    assert_eq!(managed.kind, TableKind::Managed);
    for kind in [TableKind::External, TableKind::Managed] {
        let old = f.read_table("m").await;
        f.alter_table(
            &old,
            &Table {
                kind: kind.clone(),
                ..old.clone()
            },
        )
        .await
        .unwrap();
        assert_eq!(f.read_table("m").await.kind, kind);
    }
    let view = Table {
        kind: TableKind::View,
        view_text: Some("SELECT 1 AS x".into()),
        storage: StorageDescriptor {
            columns: parse_columns(&["x int"]),
            ..StorageDescriptor::default()
        },
        ..f.define_table("v", &[])
    };
    let stored = f.create_and_read_table(view.clone()).await;
    assert_eq!(
        Table {
            parameters: view.parameters.clone(),
            ..stored
        },
        view
    );
}

pub(crate) async fn alter_is_a_compare_and_swap(f: &Fixture) {
    let old = f.create_and_read_table(f.define_table("t", &[])).await;
    let mut new = with_parameter(&old, "step", "1");
    new.storage.columns.extend(parse_columns(&["extra date"]));
    f.alter_table(&with_parameter(&old, "transient_lastDdlTime", "1"), &new)
        .await
        .unwrap();
    check_error(
        f.alter_table(&old, &with_parameter(&old, "step", "2"))
            .await,
        Conflict,
        &old.get_full_name(),
    );
    let stored = f.read_table("t").await;
    assert_eq!(
        (stored.get_parameter("step"), &stored.storage),
        (Some("1"), &new.storage)
    );

    f.alter_table(&new, &with_parameter(&new, "step", "3"))
        .await
        .unwrap();
    f.drop_table(&f.schema, "t").await.unwrap();
    check_error(
        f.alter_table(&stored, &new).await,
        NotFound,
        &old.get_full_name(),
    );
}

pub(crate) async fn only_one_concurrent_alter_commits(f: &Fixture) {
    f.create_and_read_table(f.define_table("t", &[])).await;
    for round in 0..3 {
        let old = f.read_table("t").await;
        let updates: Vec<_> = (0..4)
            .map(|n| with_parameter(&old, "metadata_location", &format!("{round}-{n}")))
            .collect();
        let results =
            futures::future::join_all(updates.iter().map(|new| f.alter_table(&old, new))).await;
        let (committed, conflicts): (Vec<_>, Vec<_>) = updates
            .iter()
            .zip(results)
            .partition(|(_, result)| result.is_ok());
        assert_eq!(committed.len(), 1, "{conflicts:?}");
        conflicts
            .into_iter()
            .for_each(|(_, result)| check_error(result, Conflict, "another writer"));
        let pointer = |table: &Table| table.parameters["metadata_location"].clone();
        assert_eq!(pointer(&f.read_table("t").await), pointer(committed[0].0));
    }
}

/// Hive moves a managed table that is renamed while it lies in its schema's directory.
pub(crate) async fn rename_keeps_partitions_and_moves_no_file(f: &Fixture) {
    let mut table = Table {
        kind: TableKind::Managed,
        ..f.define_table("old", &["n int"])
    };
    table.storage.location = f.get_location("schema/old");
    let old = f.create_and_read_table(table).await;
    let part = create_partition(&old, &["1"]);
    f.add_partitions(&old, std::slice::from_ref(&part))
        .await
        .unwrap();
    let file = write_file(f, "schema/old/p1/data");
    f.create_and_read_table(f.define_table("taken", &[])).await;
    let named = |name: &str| Table {
        name: name.into(),
        ..old.clone()
    };
    check_error(
        f.alter_table(&old, &named("taken")).await,
        AlreadyExists,
        "taken",
    );
    let in_missing_schema = Table {
        schema: "missing".into(),
        ..old.clone()
    };
    check_error(
        f.alter_table(&old, &in_missing_schema).await,
        NotFound,
        "missing",
    );

    f.alter_table(&old, &named("new")).await.unwrap();
    assert_eq!(
        f.list_table_names(&f.schema).await.unwrap(),
        ["new", "taken"]
    );
    let new = f.read_table("new").await;
    assert_eq!((&new.kind, &new.storage), (&old.kind, &old.storage));
    let partitions = f.list_partitions(&new, &TupleDomain::new()).await.unwrap();
    assert_eq!(
        Vec::from_iter(partitions.into_iter().map(|p| p.storage)),
        [part.storage]
    );
    assert!(file.exists());
}

pub(crate) async fn drop_deletes_no_file(f: &Fixture) {
    let table = f
        .create_and_read_table(Table {
            kind: TableKind::Managed,
            ..f.define_table("t", &["n int"])
        })
        .await;
    f.add_partitions(
        &table,
        &[
            create_partition(&table, &["1"]),
            create_partition(&table, &["2"]),
        ],
    )
    .await
    .unwrap();
    let files = ["t/p1/data", "t/p2/data", "schema/stray"].map(|name| write_file(f, name));
    f.drop_partitions(&table, &[to_strings(&["1"])])
        .await
        .unwrap();
    f.drop_table(&f.schema, "t").await.unwrap();
    check_error(
        f.drop_table(&f.schema, "t").await,
        NotFound,
        &table.get_full_name(),
    );
    check_error(
        f.list_partitions(&table, &TupleDomain::new()).await,
        NotFound,
        &table.get_full_name(),
    );

    let again = f
        .create_and_read_table(f.define_table("t", &["n int"]))
        .await;
    assert_eq!(
        f.list_partitions(&again, &TupleDomain::new())
            .await
            .unwrap(),
        []
    );
    f.drop_table(&f.schema, "t").await.unwrap();
    f.drop_database(&f.schema).await.unwrap();
    assert!(files.iter().all(|file| file.exists()));
}

pub(crate) async fn overlapping_locations_are_found(f: &Fixture) {
    for (name, directory) in [
        ("above", "a"),
        ("at", "a/b"),
        ("under", "a/b/c"),
        ("beside", "a/bb"),
    ] {
        let mut table = f.define_table(name, &[]);
        table.storage.location = f.get_location(directory);
        f.create_and_read_table(table).await;
    }
    let template = f.get_location("a/b/x${n}/y");
    f.create_and_read_table(with_parameter(
        &f.define_table("projected", &[]),
        "storage.location.template",
        &template,
    ))
    .await;
    let table = f
        .create_and_read_table(f.define_table("partitioned", &["n string"]))
        .await;
    let partitions =
        [("1", "a"), ("2", "a/b"), ("3", "a/b/c"), ("4", "a/bb")].map(|(n, directory)| {
            let mut partition = create_partition(&table, &[n]);
            partition.storage.location = f.get_location(directory);
            partition
        });
    f.add_partitions(&table, &partitions).await.unwrap();

    let directories = [f.get_path("a/b/").to_str().unwrap().to_owned()];
    let partition_uses = f.find_overlapping_partitions(&table, &directories).await;
    let values = partition_uses.unwrap().into_iter();
    let mut values: Vec<_> = values.flat_map(|found| found.partition.unwrap()).collect();
    values.sort();
    assert_eq!(values, ["1", "2", "3"]);

    let uses = f.find_overlapping_locations(&directories).await.unwrap();
    let label = |u: datafusion_hive_metastore::LocationUse| {
        u.table + &u.partition.unwrap_or_default().concat()
    };
    let mut found: Vec<_> = uses.into_iter().map(label).collect();
    found.sort();
    assert_eq!(
        found,
        [
            "above",
            "at",
            "partitioned1",
            "partitioned2",
            "partitioned3",
            "projected",
            "under"
        ]
    );
}

pub(crate) async fn column_statistics_are_kept_by_table_and_partition(f: &Fixture) {
    let base = |column: &str| ColumnStatistics {
        column: column.into(),
        null_count: Some(2),
        ..ColumnStatistics::default()
    };
    let range = |column, min, max| ColumnStatistics {
        distinct_count: Some(9),
        min: Some(min),
        max: Some(max),
        ..base(column)
    };
    let sized = |column| ColumnStatistics {
        average_length: Some(2.5),
        max_length: Some(7),
        ..base(column)
    };
    let all = vec![
        range("a", Value::Integer(-5), Value::Integer(i64::MAX)),
        range("b", Value::Double(-0.5), Value::Double(1e10)),
        range("c", Value::Decimal(-12_850), Value::Decimal(12_800)),
        range("d", Value::Date(-1), Value::Date(19_000)),
        ColumnStatistics {
            distinct_count: Some(3),
            ..sized("e")
        },
        sized("f"),
        ColumnStatistics {
            true_count: Some(4),
            false_count: Some(5),
            ..base("g")
        },
    ];
    let values = to_strings(&["a/b"]);
    for (name, keys, target) in [
        ("t", &[][..], None),
        ("p", &["k string"], Some(&values[..])),
    ] {
        let mut table = f.define_table(name, keys);
        table.storage.columns = parse_columns(&[
            "a bigint",
            "b double",
            "c decimal(9,2)",
            "d date",
            "e string",
            "f binary",
            "g boolean",
        ]);
        let table = f.create_and_read_table(table).await;
        if target.is_some() {
            check_error(
                f.set_column_statistics(&table, target, &all).await,
                NotFound,
                "a/b",
            );
            f.add_partitions(&table, &[create_partition(&table, &["a/b"])])
                .await
                .unwrap();
        }
        assert_eq!(f.get_column_statistics(&table, target).await.unwrap(), []);
        f.delete_column_statistics(&table, target).await.unwrap();
        f.set_column_statistics(&table, target, &all[..3])
            .await
            .unwrap();
        f.set_column_statistics(&table, target, &all[2..])
            .await
            .unwrap();
        check_error(
            f.set_column_statistics(&table, target, &[base("z")]).await,
            Invalid,
            "column z",
        );
        assert_eq!(f.get_column_statistics(&table, target).await.unwrap(), all);
        f.delete_column_statistics(&table, target).await.unwrap();
        assert_eq!(f.get_column_statistics(&table, target).await.unwrap(), []);
    }
}

fn write_file(f: &Fixture, name: &str) -> std::path::PathBuf {
    let path = f.get_path(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, "1").unwrap();
    path
}
