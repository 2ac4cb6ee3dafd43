-- A projected Hive table, and its migration to Iceberg. The files go in ./warehouse.
DROP SCHEMA IF EXISTS tour CASCADE;
CREATE SCHEMA tour;
USE tour;

-- The partitions follow from the column's properties; none is looked up in the metastore.
CREATE TABLE page_views (
  url varchar,
  day varchar WITH (
    partition_projection_type = 'date',
    partition_projection_format = 'yyyy-MM-dd',
    partition_projection_range = ARRAY['2024-03-01', '2024-03-04']
  )
) WITH (partitioned_by = ARRAY['day'], partition_projection_enabled = true);

INSERT INTO page_views VALUES ('/', '2024-03-01'), ('/cart', '2024-03-01'), ('/', '2024-03-03');
SELECT day, count(*) AS views FROM page_views GROUP BY day ORDER BY day;
SELECT * FROM "page_views$partitions";

-- No data file is copied or moved.
ALTER TABLE page_views SET PROPERTIES type = 'ICEBERG';
SHOW CREATE TABLE page_views;
SELECT day, count(*) AS views FROM page_views GROUP BY day ORDER BY day;
