# No stored metastore: the tables are declared at every start, so this file is the whole catalog.
warehouse: ../warehouse
metastore:
  type: memory
read_only: true
define: |
  CREATE EXTERNAL TABLE access_log (client string, request string, status int, bytes bigint)
  ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.RegexSerDe'
  WITH SERDEPROPERTIES ('input.regex' = '([^ ]*) [^"]*"([^"]*)" ([0-9]*) ([0-9]*)')
  LOCATION '../examples/access-log';
