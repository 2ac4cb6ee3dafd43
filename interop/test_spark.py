"""dfhive and Spark read each other's tables through one Hive Metastore, on local disk."""

import pytest

from conftest import get_service_address
from engines import sort_rows
from samples import COLUMNS, format_columns, format_rows_query


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    from pyspark.sql import SparkSession

    directory = tmp_path_factory.mktemp("spark")
    settings = {
        "spark.hadoop.hive.metastore.uris": get_service_address("HMS"),
        "spark.hadoop.hive.exec.dynamic.partition.mode": "nonstrict",
        "spark.sql.warehouse.dir": str(directory),
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -Duser.timezone=UTC",
        "spark.ui.enabled": "false",
    }
    builder = SparkSession.builder.master("local[1]").config(map=settings)
    with builder.enableHiveSupport().getOrCreate() as session:
        yield session


@pytest.fixture
def spark(session, on_disk, schema):
    session.sql(f"USE {schema}")
    return lambda sql: sort_rows(session.sql(sql).collect())


@pytest.mark.parametrize(
    "format", ["PARQUET", "ORC", "TEXTFILE", "AVRO", "RCBINARY", "SEQUENCEFILE"]
)
def test_hives_serdes_in_spark_read_our_files(on_disk, spark, format):
    columns = [name for name in COLUMNS if format != "AVRO" or name not in ("tiny", "small")]
    properties = f"format = '{format}', partitioned_by = ARRAY['k']"
    on_disk(f"CREATE TABLE t ({format_columns(columns)}, k varchar) WITH ({properties})")
    on_disk("INSERT INTO t " + format_rows_query(columns, (", 'a/b'", ", 'x y'", ", 'z'")))
    assert spark("SELECT * FROM t") == on_disk("SELECT * FROM t")


@pytest.mark.parametrize(
    "clauses",
    [
        "USING parquet",
        "USING parquet PARTITIONED BY (k)",
        "USING orc PARTITIONED BY (k)",
        "USING parquet CLUSTERED BY (Id) INTO 4 BUCKETS",
        "USING json",
        "USING json PARTITIONED BY (k)",
        "STORED AS PARQUET PARTITIONED BY (k)",
        "STORED AS RCFILE",
    ],
)
def test_we_read_sparks(on_disk, spark, clauses):
    columns = (
        "Id int, price decimal(9,2), born date, seen timestamp, tags array<string>, p struct<A:int>"
    )
    spark(f"CREATE TABLE t ({columns}, k string) {clauses}")
    spark(
        "INSERT INTO t VALUES (1, 1.50, DATE '1999-12-31', TIMESTAMP '2024-03-01 10:00:00.123', "
        "array('a', NULL), named_struct('A', 1), 'a/b'), (2, NULL, NULL, NULL, NULL, NULL, 'c')"
    )
    for query in ("SELECT * FROM t", "SELECT k FROM t WHERE id = 2"):
        assert on_disk(query) == spark(query)


def test_we_read_sparks_csv(on_disk, spark):
    spark("CREATE TABLE t (id int, note string) USING csv OPTIONS (header 'true', sep ';')")
    spark("""INSERT INTO t VALUES (1, 'a;"b"'), (NULL, 'c'), (3, NULL), (4, '')""")
    assert on_disk("SELECT * FROM t") == spark("SELECT * FROM t")


def test_path_based_readers_skip_our_hidden_directories(on_disk, spark, schema):
    import duckdb

    on_disk("CREATE TABLE t WITH (partitioned_by = ARRAY['k']) AS SELECT 1 AS n, 'a' AS k")
    on_disk("INSERT INTO t VALUES (2, 'b'); ALTER TABLE t SET PROPERTIES type = 'ICEBERG'")
    directory = on_disk.directory / "warehouse" / schema / "t"
    expected = [[1, "a"], [2, "b"]]
    assert spark(f"SELECT * FROM parquet.`{directory}`") == expected
    for glob in ("**/*.parquet", "*=*/*"):
        assert (
            sort_rows(duckdb.sql(f"FROM read_parquet('{directory}/{glob}')").fetchall()) == expected
        )
