-- The statements that wrote warehouse/. `create` runs them.
CREATE SCHEMA sales COMMENT 'Orders and returns' WITH DBPROPERTIES ('team' = 'finance');

-- One table for each file format.
CREATE TABLE in_parquet (id int, word varchar, price decimal(9,2), day date, seen timestamp, tags array(varchar));
INSERT INTO in_parquet VALUES
  (1, 'né', 4.40, DATE '2024-03-01', TIMESTAMP '2024-03-01 10:00:00.123', ARRAY['a', 'b']),
  (2, NULL, NULL, NULL, NULL, NULL);
CREATE TABLE in_orc WITH (format = 'orc') AS SELECT * FROM in_parquet;
CREATE TABLE in_avro WITH (format = 'avro') AS SELECT * FROM in_parquet;
CREATE TABLE in_textfile WITH (format = 'textfile') AS SELECT * FROM in_parquet;
CREATE TABLE in_json WITH (format = 'json') AS SELECT * FROM in_parquet;
CREATE TABLE in_openx_json WITH (format = 'openx_json') AS SELECT * FROM in_parquet;
CREATE TABLE in_rcbinary WITH (format = 'rcbinary') AS SELECT * FROM in_parquet;
CREATE TABLE in_rctext WITH (format = 'rctext') AS SELECT * FROM in_parquet;
CREATE TABLE in_sequencefile WITH (format = 'sequencefile') AS SELECT * FROM in_parquet;
CREATE TABLE in_csv WITH (format = 'csv') AS SELECT 'a,"b"' AS word, 'C:\temp' AS path;
CREATE TABLE in_regex (word varchar, n int) WITH (format = 'regex', regex = '(\w+) (\d+)');
LOAD DATA LOCAL INPATH 'regex.log' INTO TABLE in_regex;

-- Partitions with escaped and NULL values, comments, properties and statistics.
CREATE TABLE sales.orders (id int COMMENT 'Order number', amount double, region varchar) COMMENT 'All orders'
WITH (format = 'orc', partitioned_by = ARRAY['region'], extra_properties = MAP(ARRAY['tier'], ARRAY['gold']));
INSERT INTO sales.orders VALUES (1, 1.5, 'eu'), (2, 2.5, 'a/b:c'), (3, NULL, NULL), (9, 9, 'deleted');
INSERT OVERWRITE TABLE sales.orders PARTITION (region = 'eu') VALUES (4, 4.5), (5, 5.5);
DELETE FROM sales.orders WHERE region = 'deleted';
ANALYZE sales.orders;

-- Files from before and after column changes.
CREATE TABLE evolved (id int, old_name varchar, dropped int);
INSERT INTO evolved VALUES (1, 'before', 7);
ALTER TABLE evolved RENAME COLUMN old_name TO new_name;
ALTER TABLE evolved DROP COLUMN dropped;
ALTER TABLE evolved ALTER COLUMN id SET DATA TYPE bigint;
ALTER TABLE evolved ADD COLUMN added int;
INSERT INTO evolved VALUES (2, 'after', 8);

CREATE EXTERNAL TABLE projected (id int) PARTITIONED BY (slot int, kind string) STORED AS PARQUET
LOCATION '/proc/self/cwd/warehouse/_external/projected'
TBLPROPERTIES ('projection.enabled' = 'true',
  'projection.slot.type' = 'integer', 'projection.slot.range' = '0,9', 'projection.slot.digits' = '2',
  'projection.kind.type' = 'enum', 'projection.kind.values' = 'a:b,c',
  'storage.location.template' = '/proc/self/cwd/warehouse/_external/projected/${slot}/kind=${kind}');
INSERT INTO projected VALUES (1, 3, 'a:b'), (2, 7, 'c');

CREATE TABLE bucketed WITH (format = 'textfile', bucketed_by = ARRAY['id'], bucket_count = 4, bucketing_version = 2)
AS SELECT CAST(value AS int) AS id FROM range(8);

-- Array indexes start at 1 in the default dialect and at 0 in HiveQL.
CREATE VIEW first_tag (id, tag) AS SELECT id, tags[1] FROM in_parquet;
SET hive.dialect = 'hive';
CREATE VIEW second_tag AS SELECT id, tags[1] AS tag, id / 2 AS half, "x" AS literal FROM in_parquet;
RESET SESSION hive.dialect;

CREATE TABLE migrated WITH (partitioned_by = ARRAY['k']) AS SELECT * FROM (VALUES (1, 'a'), (2, 'b/c')) AS v (id, k);
ALTER TABLE migrated SET PROPERTIES type = 'ICEBERG';

CREATE TABLE native_iceberg (id int, day date) WITH (type = 'iceberg', partitioning = ARRAY['month(day)']);
INSERT INTO native_iceberg VALUES (1, DATE '2024-03-01'), (2, DATE '2024-04-01');

-- `create` kills a second write to each of these.
CREATE TABLE killed_before_commit AS SELECT 1 AS id;
CREATE TABLE killed_after_commit AS SELECT 1 AS id;
