//! The files that statements must not delete, move or take over.

use std::os::unix::fs::symlink;

use datafusion_hive::metastore::Database;
use datafusion_hive_metastore::LINK_TARGET;

use crate::script::{ScriptRunner, StorageBackend, check_script};

#[tokio::test]
async fn a_nested_table_keeps_its_files() {
    check_script(
        "CREATE TABLE t (a int) STORED AS TEXTFILE
        CREATE EXTERNAL TABLE nested (a int) LOCATION '@/t/x/../sub/'
        put t/f 1
        put t/sub/f 2
        put in/f 3
        LOAD DATA INPATH '@/in/f' OVERWRITE INTO TABLE t !! default.nested
        TRUNCATE TABLE t !! default.nested
        CREATE TABLE u (a int) STORED AS TEXTFILE
        LOAD DATA INPATH '@/t' INTO TABLE u !! default.nested
        rows t => 1 2
        LOAD DATA INPATH '@/in/f' OVERWRITE INTO TABLE nested
        DROP TABLE t => default.nested
        rows nested => 3
        files t => 1",
    )
    .await;
}

#[tokio::test]
async fn a_nested_partition_keeps_its_files() {
    check_script(
        "CREATE TABLE t (a int) PARTITIONED BY (k string) STORED AS TEXTFILE
        ALTER TABLE t ADD PARTITION (k = 'a') PARTITION (k = 'b') LOCATION 'k=a/b'
        put t/k=a/f 1
        put t/k=a/b/f 2
        put in/f 3
        LOAD DATA INPATH '@/in/f' OVERWRITE INTO TABLE t PARTITION (k = 'a') !! partition k=b
        LOAD DATA INPATH '@/in/f' INTO TABLE t PARTITION (k = 'b') !! belongs to partition k=a
        ALTER TABLE t PARTITION (k = 'a') RENAME TO PARTITION (k = 'c') !! partition k=b
        SHOW PARTITIONS t => [k=a; k=b]
        ALTER TABLE t DROP PARTITION (k = 'a') => partition k=b
        rows t => b:2
        files t => 1",
    )
    .await;
}

#[tokio::test]
async fn a_projected_table_at_the_same_location_keeps_its_partitions() {
    check_script(
        "CREATE EXTERNAL TABLE t (a int) LOCATION '@/lake'
        CREATE EXTERNAL TABLE p (a int) PARTITIONED BY (k int) LOCATION '@/p' TBLPROPERTIES ('projection.enabled' = 'true', 'projection.k.type' = 'integer', 'projection.k.range' = '0,5', 'storage.location.template' = '@/lake/day${k}')
        put lake/other/f 1
        put in/f 3
        LOAD DATA INPATH '@/in/f' OVERWRITE INTO TABLE t
        put lake/day1/f 2
        put in/f 4
        LOAD DATA INPATH '@/in/f' OVERWRITE INTO TABLE t !! partition k=1 of default.p
        rows t => 2 3",
    )
    .await;
}

#[tokio::test]
async fn files_in_another_format_are_not_deleted() {
    check_script(
        "CREATE TABLE t (a string) STORED AS TEXTFILE
        put in/README.md 1
        LOAD DATA INPATH '@/in/README.md' INTO TABLE t
        TRUNCATE TABLE t
        put t/f 1
        put t/src/main.rs fn
        put t/.git/HEAD ref
        put in/f 2
        LOAD DATA INPATH '@/in/f' OVERWRITE INTO TABLE t !! main.rs
        TRUNCATE TABLE t !! main.rs
        DROP TABLE t => not in the table's format
        files t => 1
        files t/.git => 1
        CREATE TABLE p (a int) STORED AS PARQUET
        put p/000000_0 PAR1
        put p/notes.txt text
        TRUNCATE TABLE p !! notes.txt
        DROP TABLE p => notes.txt
        files p => 1",
    )
    .await;
}

#[tokio::test]
async fn files_behind_symbolic_links_are_not_deleted() {
    for (link, target) in [
        ("t/k=a/link", "outside"),
        ("t/k=a/link", "outside/f"),
        ("t/k=a", "outside"),
    ] {
        let runner = ScriptRunner::new(StorageBackend::Disk).await;
        let script = "CREATE TABLE t (a int) PARTITIONED BY (k string) STORED AS TEXTFILE
            put outside/f 1
            put in/f 2";
        runner.run_script(script).await;
        let get_path = |path| runner.get_location(path).local_path().unwrap();
        std::fs::create_dir_all(get_path(link).parent().unwrap()).unwrap();
        symlink(get_path(target), get_path(link)).unwrap();
        let script = "ALTER TABLE t ADD PARTITION (k = 'a')
            rows t => a:1
            TRUNCATE TABLE t !! symbolic link
            LOAD DATA INPATH '@/in/f' OVERWRITE INTO TABLE t PARTITION (k = 'a') !! symbolic link
            ALTER TABLE t PARTITION (k = 'a') RENAME TO PARTITION (k = 'b') !! symbolic link";
        runner.run_script(script).await;
        runner.run_script("DELETE FROM t !! symbolic link").await;
        let script = "ALTER TABLE t DROP PARTITION (k = 'a') => symbolic link
            DROP TABLE t => symbolic link
            files outside => 1";
        runner.run_script(script).await;
    }
}

#[tokio::test]
async fn new_partition_does_not_expose_existing_files() {
    check_script(
        "CREATE EXTERNAL TABLE t (a int) PARTITIONED BY (k string) LOCATION '@/t'
        put t/k=a/old 1
        put in/f 2
        LOAD DATA INPATH '@/in/f' INTO TABLE t PARTITION (k = 'a') !! ADD PARTITION
        LOAD DATA INPATH '@/in/f' OVERWRITE INTO TABLE t PARTITION (k = 'a')
        ALTER TABLE t PARTITION (k = 'a') RENAME TO PARTITION (k = 'b')
        put in/f 3
        LOAD DATA INPATH '@/in/f' OVERWRITE INTO TABLE t PARTITION (k = 'a') !! partition k=b
        LOAD DATA INPATH '@/in/f' INTO TABLE t PARTITION (k = 'b')
        rows t => b:2 b:3",
    )
    .await;
}

#[tokio::test]
async fn a_hive_4_managed_table_does_not_adopt_files() {
    check_script(
        "CREATE EXTERNAL TABLE t (a int) TBLPROPERTIES ('external.table.purge' = 'true')
        put theirs/f 1
        ALTER TABLE t SET LOCATION '@/theirs' => is external
        DROP TABLE t
        files theirs => 1
        CREATE EXTERNAL TABLE u (a int) TBLPROPERTIES ('external.table.purge' = 'true', 'TRANSLATED_TO_EXTERNAL' = 'TRUE')
        put u/f 1
        ALTER TABLE u SET TBLPROPERTIES ('EXTERNAL' = 'TRUE')
        DROP TABLE u
        files u => 1",
    )
    .await;
}

#[tokio::test]
async fn dropping_a_resource_link_keeps_its_target() {
    let runner = ScriptRunner::new(StorageBackend::Memory).await;
    let schema = Database {
        name: "linked".into(),
        parameters: [(LINK_TARGET.into(), "111122223333.sales".into())].into(),
        ..Database::default()
    };
    let metastore = &runner.warehouse.metastore;
    metastore.create_database(&schema).await.unwrap();
    runner
        .store_table(&[(LINK_TARGET, "111122223333.sales.t")])
        .await;
    // The embedded metastore has no links, so it rejects the schema that it finds non-empty.
    let script = "put t/f 1
        TRUNCATE TABLE t !! external
        DROP TABLE t
        files t => 1
        CREATE TABLE linked.u (a int) STORED AS TEXTFILE
        put linked.db/u/f 2
        DROP TABLE linked.u !! is a link to 111122223333.sales
        TRUNCATE TABLE linked.u !! is a link
        ALTER TABLE linked.u RENAME TO v !! is a link
        DROP SCHEMA linked CASCADE !! not empty
        files linked.db => 1";
    runner.run_script(script).await;
}
