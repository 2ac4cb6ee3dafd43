//! DDL, procedures and `SHOW`.

use crate::script::{ScriptRunner, StorageBackend, check_script};

#[tokio::test]
async fn schemas_are_created_listed_and_dropped() {
    check_script(
        "CREATE SCHEMA web WITH (location = '@/elsewhere')
        CREATE SCHEMA web !! web
        CREATE DATABASE IF NOT EXISTS web
        CREATE SCHEMA \"../up\" !! not a valid name
        CREATE TABLE web.\"..\" (a int) !! not a valid name
        CREATE TABLE nowhere.t (a int) !! nowhere
        SHOW DATABASES LIKE 'w*' => [web]
        SHOW CREATE SCHEMA web => /elsewhere'
        CREATE TABLE web.t (a int) STORED AS TEXTFILE
        CREATE EXTERNAL TABLE web.z (a int) LOCATION '@/kept'
        put elsewhere/t/f 1
        put kept/f 1
        SHOW TABLES IN web => [t; z]
        DROP SCHEMA web !! not empty
        DROP SCHEMA default CASCADE !! cannot be dropped
        DROP SCHEMA web CASCADE
        files elsewhere => 0
        files kept => 1
        SHOW TABLES IN web !! web
        DROP SCHEMA IF EXISTS web",
    )
    .await;
}

#[tokio::test]
async fn managed_table_never_adopts_existing_files() {
    check_script(
        "put t/left 1
        CREATE TABLE t (a int) => is in use
        rows t
        DROP TABLE t
        CREATE TABLE u (a int) LOCATION '@/t' => is external
        rows u => 1
        DROP TABLE u
        CREATE TABLE v (a int) STORED AS TEXTFILE
        ALTER TABLE v SET LOCATION '@/t' => is external
        DROP TABLE v
        files t => 1
        CREATE EXTERNAL TABLE t (a int)
        TRUNCATE TABLE t !! external
        ALTER TABLE t SET TBLPROPERTIES ('EXTERNAL' = 'FALSE')
        DROP TABLE t
        files t => 0",
    )
    .await;
}

#[tokio::test]
async fn renamed_table_keeps_its_directory_and_releases_its_name() {
    check_script(
        "CREATE TABLE t (a int) STORED AS TEXTFILE
        ALTER TABLE t RENAME TO u
        CREATE TABLE t (a int) STORED AS TEXTFILE
        put in/f 1
        LOAD DATA INPATH '@/in/f' INTO TABLE u
        rows t
        ALTER TABLE t RENAME TO u !! default.u
        ALTER TABLE t RENAME TO other.s.u !! across catalogs
        ALTER TABLE IF EXISTS missing RENAME TO u
        DROP TABLE t
        rows u => 1
        DROP TABLE u
        files t => 0",
    )
    .await;
}

#[tokio::test]
async fn partitions_are_added_renamed_and_dropped_by_typed_values() {
    check_script(
        "CREATE TABLE t (a int) PARTITIONED BY (n int, k string)
        put t/n=01/k=a%2Fb/f 1
        put t/n=2/k=../f 2
        put t/far/f 10
        ALTER TABLE t ADD PARTITION (k = 'a/b', n = '01') PARTITION (n = 2, k = '..') PARTITION (n = 10, k = '') LOCATION 'far'
        rows t => 01:a/b:1 10:__HIVE_DEFAULT_PARTITION__:10 2:..:2
        ALTER TABLE t ADD PARTITION (n = 3, k = 'x') PARTITION (n = '02', k = '..') !! already exists
        ALTER TABLE t ADD PARTITION (n = 'x', k = 'x') !! 'x' is not a value
        ALTER TABLE t ADD PARTITION (n = 1) !! k of default.t needs a value
        ALTER TABLE t ADD PARTITION (n = 4, k = 'x') LOCATION '../up' !! not a path under
        SHOW PARTITIONS t PARTITION (n = 1) => [n=01/k=a%2Fb]
        ALTER TABLE t PARTITION (n = 1, k = 'a/b') RENAME TO PARTITION (n = 7, k = 'c')
        files t/n=01 => 0
        files t/n=7/k=c => 1
        ALTER TABLE t DROP PARTITION (n < 7), PARTITION (n = 99) => no partition
        rows t => 10:__HIVE_DEFAULT_PARTITION__:10 7:c:1
        ALTER TABLE t PARTITION (n = 7, k = 'c') SET FILEFORMAT ORC !! unreadable
        TRUNCATE TABLE t PARTITION (n = 8) !! n=8
        TRUNCATE TABLE t PARTITION (n = 7)
        ALTER TABLE t PARTITION (n = 7, k = 'c') SET FILEFORMAT ORC
        DESCRIBE FORMATTED t PARTITION (n = 7, k = 'c') => OrcSerde
        ALTER TABLE t DROP PARTITION (k = NULL)
        files t => 0
        SHOW PARTITIONS t => [n=7/k=c]",
    )
    .await;
}

#[tokio::test]
async fn procedures_register_and_synchronise_partitions() {
    check_script(
        "CREATE EXTERNAL TABLE t (a int) PARTITIONED BY (k string) LOCATION '@/t'
        put t/k=a/f 1
        put t/K=B/f 2
        put t/other/f 3
        put spare/f 4
        CALL system.sync_partition_metadata('default', 't', 'drop') => 0 added
        CALL system.sync_partition_metadata('default', 't', 'ADD') => 1 added
        CALL hive.system.sync_partition_metadata('default', 't', 'FULL', false) => 1 added, 0 dropped
        CALL system.register_partition('default', 't', ARRAY['k'], ARRAY['c'], '@/nowhere') !! nowhere
        CALL system.register_partition('default', 't', ARRAY['j'], ARRAY['c']) !! (k)
        CALL system.register_partition('default', 't', ARRAY['k'], ARRAY['c'], '@/spare')
        MSCK REPAIR TABLE t SYNC PARTITIONS => 0 added, 0 dropped
        rows t => B:2 a:1 c:4
        ALTER TABLE t PARTITION (k = 'a') RENAME TO PARTITION (k = 'z')
        ALTER TABLE t PARTITION (k = 'c') SET LOCATION '@/gone'
        MSCK REPAIR TABLE t SYNC PARTITIONS => 0 added, 1 dropped
        CALL system.unregister_partition('default', 't', ARRAY['k'], ARRAY['B'])
        CALL system.unregister_partition('default', 't', ARRAY['k'], ARRAY['B']) !! k=B
        CALL system.create_empty_partition('default', 't', ARRAY['k'], ARRAY['e'])
        CALL system.create_empty_partition('default', 't', ARRAY['k'], ARRAY['e']) !! k=e
        rows t => z:1
        files t => 3
        CALL system.sync_partition_metadata('default', 't', 'SOME') !! SOME
        CALL system.recover_table('default', 't') => 0
        CALL system.nothing() !! nothing",
    )
    .await;
}

#[tokio::test]
async fn drop_stats_clears_counts() {
    check_script(
        "CREATE TABLE flat (a int) TBLPROPERTIES ('numRows' = '3')
        CALL system.drop_stats('default', 'flat', ARRAY[ARRAY['a']]) !! not partitioned
        CALL system.drop_stats('default', 'flat')
        SHOW TBLPROPERTIES flat ('numRows') !! no property numRows
        CREATE TABLE t (a int) PARTITIONED BY (k string)
        put in/f 1
        LOAD DATA INPATH '@/in' INTO TABLE t PARTITION (k = 'a')
        DESCRIBE FORMATTED t PARTITION (k = 'a') => numFiles|1
        CALL system.drop_stats('default', 't', ARRAY[ARRAY['b']]) !! k=b
        CALL system.drop_stats('default', 't', ARRAY[ARRAY['a']])
        rows t => a:1",
    )
    .await;
}

#[tokio::test]
async fn load_data_moves_files_and_checks_their_format() {
    check_script(
        "CREATE TABLE t (a string) STORED AS TEXTFILE
        put in/a.txt ORCHID
        put in/b.txt 2
        put in/c.dat PAR1\x15\x04
        LOAD DATA INPATH '@/in' INTO TABLE t !! c.dat is not in the table's file format
        LOAD DATA INPATH '@/in/?.txt' INTO TABLE t
        files in => 1
        LOAD DATA INPATH '@/absent' OVERWRITE INTO TABLE t !! absent
        LOAD DATA INPATH '@/in' INTO TABLE t PARTITION (k = 1) !! not partitioned
        rows t => 2 ORCHID
        put in/d 3
        CREATE TABLE p (a int) STORED AS PARQUET
        LOAD DATA INPATH '@/in/d' INTO TABLE p !! Parquet
        LOAD DATA INPATH '@/in/d' OVERWRITE INTO TABLE t
        rows t => 3",
    )
    .await;
}

#[tokio::test]
async fn load_data_local_copies_the_source_files() {
    let script = "CREATE TABLE t (a int) PARTITIONED BY (k int)
        put in/f 1
        LOAD DATA LOCAL INPATH '@/in/f' INTO TABLE t !! needs a value
        LOAD DATA LOCAL INPATH '@/in/f' INTO TABLE t PARTITION (k = 5)
        LOAD DATA LOCAL INPATH '@/in/f' INTO TABLE t PARTITION (k = '05')
        rows t => 5:1 5:1
        files t/k=5 => 2
        files in => 1";
    let runner = ScriptRunner::new(StorageBackend::Disk).await;
    runner.run_script(script).await;
    assert_eq!(runner.list_files("t/k=5").await, ["f", "f_copy_1"]);
    runner
        .run_script("LOAD DATA LOCAL INPATH '@/in/f' OVERWRITE INTO TABLE t PARTITION (k = 5)")
        .await;
    assert_eq!(runner.list_files("t/k=5").await, ["f"]);
}

#[tokio::test]
async fn columns_of_positional_files_cannot_be_reordered() {
    check_script(
        "CREATE TABLE t (a int, b string, c string) STORED AS TEXTFILE
        ALTER TABLE t CHANGE c c string FIRST
        put t/f x,1,y
        ALTER TABLE t DROP COLUMN a !! by position
        ALTER TABLE t CHANGE b b string AFTER c !! by position
        ALTER TABLE t REPLACE COLUMNS (c string, b string) !! by position
        ALTER TABLE t CHANGE a a tinyint !! may not read as tinyint
        ALTER TABLE t REPLACE COLUMNS (c string, n bigint, b string, d date)
        ALTER TABLE t RENAME COLUMN b TO a
        ALTER TABLE t DROP COLUMN d
        ALTER TABLE t ADD COLUMN e date !! by position
        DESCRIBE t => [c|varchar||; n|bigint||; a|varchar||]
        TRUNCATE t
        ALTER TABLE t ADD COLUMN d date",
    )
    .await;
}

#[tokio::test]
async fn former_column_names_cannot_be_reused() {
    check_script(
        "CREATE TABLE t (id int, v varchar, w varchar, k varchar) WITH (partitioned_by = ARRAY['k'], bucketed_by = ARRAY['id'], bucket_count = 2)
        ALTER TABLE t ADD PARTITION (k = 'x')
        ALTER TABLE t RENAME COLUMN v TO label
        ALTER TABLE t RENAME COLUMN label TO title
        SHOW TBLPROPERTIES t ('dfhive.former_names.title') => label/v
        ALTER TABLE t ADD COLUMN v varchar !! earlier column
        ALTER TABLE t RENAME COLUMN w TO label !! earlier column
        ALTER TABLE t RENAME COLUMN title TO v
        ALTER TABLE t DROP COLUMN v
        ALTER TABLE t ADD COLUMN title int !! earlier column
        ALTER TABLE t ADD COLUMN w int !! w already exists
        ALTER TABLE t ADD COLUMN IF NOT EXISTS w int
        ALTER TABLE t RENAME COLUMN w TO k !! more than once
        ALTER TABLE t DROP COLUMN k !! partition column
        ALTER TABLE t DROP COLUMN id !! bucket
        ALTER TABLE t DROP COLUMN missing !! missing
        ALTER TABLE t CHANGE id key bigint
        ALTER TABLE t ADD COLUMN extra double
        DESCRIBE t PARTITION (k = 'x') => [key|int|; w|string|; extra|double|; # Partition
        DESCRIBE t PARTITION (k = 'x') => Bucket Columns:|[key]
        COMMENT ON COLUMN t.k IS 'the shard'
        SHOW COLUMNS FROM t LIKE 'k' => [k|varchar|partition key|the shard]",
    )
    .await;
}

#[tokio::test]
async fn a_partition_keeps_the_types_that_its_files_need() {
    check_script(
        "CREATE EXTERNAL TABLE t (id int, n int) PARTITIONED BY (k string) STORED AS RCFILE LOCATION '@/t'
        ALTER TABLE t ADD PARTITION (k = 'x')
        ALTER TABLE t CHANGE id id bigint
        ALTER TABLE t ADD COLUMNS (score double)
        DESCRIBE t PARTITION (k = 'x') => [id|int|; n|int|; # Partition
        ALTER TABLE t CHANGE n n string CASCADE
        DESCRIBE t PARTITION (k = 'x') => [id|bigint|; n|int|; score|double|;
        ALTER TABLE t DROP COLUMN id !! by position
        CREATE EXTERNAL TABLE flat (n int) STORED AS RCFILE LOCATION '@/flat'
        put flat/f x
        ALTER TABLE flat CHANGE n n string !! may not read",
    )
    .await;
}

#[tokio::test]
async fn properties_can_change_unless_they_determine_the_data_files() {
    check_script(
        "CREATE TABLE t (a int, k int) WITH (format = 'TEXTFILE', textfile_field_separator = ',', partitioned_by = ARRAY['k'])
        ALTER TABLE t SET PROPERTIES skip_header_line_count = 2, null_format = ''
        SHOW CREATE TABLE t => skip_header_line_count = 2
        ALTER TABLE t SET PROPERTIES skip_header_line_count = DEFAULT
        ALTER TABLE t UNSET TBLPROPERTIES ('skip.header.line.count') !! no property
        ALTER TABLE t SET PROPERTIES csv_quote = '!' !! TEXTFILE
        ALTER TABLE t SET PROPERTIES partitioned_by = ARRAY['a'] !! partitioned_by
        ALTER TABLE t SET SERDEPROPERTIES ('field.delim' = '|') !! overrides
        ALTER TABLE t SET TBLPROPERTIES ('table_type' = 'ICEBERG') !! table_type
        ALTER TABLE t SET TBLPROPERTIES ('projection.enabled' = 'true') !! column k
        ALTER TABLE t SET TBLPROPERTIES ('projection.enabled' = 'true', 'projection.k.type' = 'integer', 'projection.k.range' = '1,2')
        SHOW PARTITIONS t => [k=1; k=2]
        ALTER TABLE t ADD PARTITION (k = 9) => ignore its registered",
    )
    .await;
}

#[tokio::test]
async fn avro_schema_defines_the_columns() {
    check_script(
        r#"put s.avsc {"type": "record", "name": "r", "fields": [{"name": "Id", "type": "long"}]}
        CREATE EXTERNAL TABLE t STORED AS AVRO LOCATION '@/t' TBLPROPERTIES ('avro.schema.url' = '@/s.avsc')
        SHOW TBLPROPERTIES t ('avro.schema.literal') !! no property
        ALTER TABLE t ADD COLUMN x int !! Avro schema
        CREATE TABLE u LIKE t
        put s.avsc {"type": "record", "name": "r", "fields": [{"name": "later", "type": "int"}]}
        DESCRIBE u => [later|integer||]
        CREATE TABLE v (k int) WITH (format = 'AVRO', avro_schema_url = '@/none') !! none"#,
    )
    .await;
}

#[tokio::test]
async fn views_and_pxf_tables_are_stored_queries() {
    let runner = ScriptRunner::new(StorageBackend::Memory).await;
    let script = "CREATE TABLE t (id int, tags array<int>, n int) PARTITIONED BY (k string)
        CREATE VIEW v AS SELECT 0
        CREATE VIEW v AS SELECT 0 !! default.v
        CREATE OR REPLACE VIEW t AS SELECT 0 !! is a table
        CREATE OR REPLACE VIEW v (a, b) AS SELECT 0 !! lists 2
        CREATE OR REPLACE VIEW v (m) AS SELECT /* one */ 1
        SHOW CREATE VIEW v => CREATE VIEW hive.default.v (m) AS
        DROP TABLE v !! is a view
        DROP VIEW t !! is a table
        ALTER TABLE v ADD COLUMN x int !! a view
        CREATE EXTERNAL TABLE p (a int, b text, c float8, d text) LOCATION ('pxf://h:1/t?PROFILE=Hive') FORMAT 'TEXT'
        SHOW CREATE VIEW p => SELECT `id` AS `a`, to_json(`tags`) AS `b`, CAST(`n` AS double) AS `c`, `k` AS `d` FROM `default`.`t`
        SHOW VIEWS => [p; v]
        DROP TABLE p
        SHOW TABLES => [t; v]";
    runner.run_script(script).await;
    let entry = runner.get_table("v").await;
    let text = entry.view_text.as_deref().unwrap();
    assert_eq!(
        text.find("*/"),
        Some(text.len() - 2),
        "other engines must find only a comment"
    );
    runner.run_script("SELECT m FROM v => [1]").await;
}

#[cfg(feature = "iceberg")]
#[tokio::test]
async fn an_iceberg_table_is_renamed_and_loads_only_its_format() {
    let runner = ScriptRunner::new(StorageBackend::Memory).await;
    let script = "CREATE TABLE t (a int) WITH (type = 'ICEBERG')
        put t/f 1
        LOAD DATA INPATH '@/t/f' INTO TABLE t !! not in the table's file format
        ALTER TABLE t RENAME TO u
        SHOW TABLES => [u]
        DROP TABLE u";
    runner.run_script(script).await;
}

#[tokio::test]
async fn read_only_catalog_allows_only_show_statements() {
    let runner = ScriptRunner::new(StorageBackend::Memory).await;
    runner
        .run_script("CREATE TABLE t (a int) PARTITIONED BY (k int)")
        .await;
    runner.register_catalog(true).await;
    let script = "SHOW TABLES => [t]
        DROP TABLE t !! read-only
        CREATE SCHEMA s !! read-only
        CREATE VIEW v AS SELECT 1 !! read-only
        COMMENT ON TABLE t IS 'x' !! read-only
        MSCK REPAIR TABLE t !! read-only
        CALL system.drop_stats('default', 't') !! read-only";
    runner.run_script(script).await;
}

#[tokio::test]
async fn procedure_arguments_bind_by_position_or_name() {
    check_script(
        "CREATE TABLE t (a int) PARTITIONED BY (k string)
        CALL system.sync_partition_metadata('default', mode => 'add', TABLE_NAME => 't') => 0 added
        ALTER TABLE t EXECUTE sync_partition_metadata('full') => 0 added
        CALL system.recover_table('default') !! table_name is missing
        CALL system.recover_table('default', schema_name => 's') !! schema_name is given twice
        CALL system.recover_table('default', other => 't') !! unknown argument other
        CALL system.recover_table(schema_name => 'default', 't') !! follows a named
        CALL system.recover_table('default', 't', 1) !! too many arguments
        CALL system.recover_table('default', 1) !! table_name must be a string
        ALTER TABLE t EXECUTE drop_stats WHERE k = 'a' !! WHERE is not supported",
    )
    .await;
}

#[cfg(feature = "iceberg")]
#[tokio::test]
async fn explain_changes_nothing_unless_it_analyzes() {
    check_script(
        "CREATE TABLE t (a int) PARTITIONED BY (k string) STORED AS TEXTFILE
        INSERT INTO t VALUES (1, 'a')
        INSERT INTO t VALUES (2, 'a'), (3, 'b')
        CREATE TABLE i WITH (type = 'ICEBERG') AS SELECT * FROM t
        put in/f 4
        EXPLAIN INSERT OVERWRITE TABLE t PARTITION (k = 'a') SELECT 5 => HiveWriteExec
        EXPLAIN CREATE TABLE u AS SELECT * FROM t => HiveWriteExec
        EXPLAIN DELETE FROM t WHERE k = 'a' => statement=DELETE
        EXPLAIN DELETE FROM t WHERE a = 1 !! whole partitions
        EXPLAIN DELETE FROM i WHERE a IN (SELECT a FROM t) => table=default.i
        EXPLAIN TRUNCATE TABLE t => statement=TRUNCATE
        EXPLAIN LOAD DATA INPATH '@/in/f' INTO TABLE t PARTITION (k = 'c') => statement=LOAD DATA
        EXPLAIN ALTER TABLE t EXECUTE optimize => procedure=optimize
        EXPLAIN DROP TABLE t => statement=DROP TABLE
        SHOW TABLES => [i; t]
        SELECT count(*) FROM i => [3]
        rows t => a:1 a:2 b:3
        files t => 3
        files in => 1
        EXPLAIN ANALYZE DELETE FROM t WHERE k = 'a' => HiveOperationExec
        rows t => b:3",
    )
    .await;
}
