"""dfhive and Trino read each other's tables through one Hive Metastore, on MinIO."""

import pytest

from samples import COLUMNS, format_columns, format_rows_query

FORMATS = "ORC PARQUET AVRO TEXTFILE JSON OPENX_JSON RCBINARY RCTEXT SEQUENCEFILE".split()


def list_supported_columns(format):
    unsupported = {"AVRO": ["tiny", "small"], "JSON": ["bytes"], "OPENX_JSON": []}.get(format, [])
    return [name for name in COLUMNS if name not in unsupported]


@pytest.mark.parametrize("format", FORMATS)
def test_every_type_round_trips(dfhive, trino, format):
    columns = list_supported_columns(format)
    expected = trino(format_rows_query(columns))
    for name, writer, reader in [("from_us", dfhive, trino), ("from_trino", trino, dfhive)]:
        writer(f"CREATE TABLE {name} ({format_columns(columns)}) WITH (format = '{format}')")
        writer(f"INSERT INTO {name} {format_rows_query(columns)}")
        assert reader(f"SELECT * FROM {name}") == expected, name


def test_csv_round_trips(dfhive, trino):
    values = "VALUES ('a,b', 'say \"hi\"'), ('', 'back\\slash')"
    for name, writer, reader in [("from_us", dfhive, trino), ("from_trino", trino, dfhive)]:
        writer(f"CREATE TABLE {name} (a varchar, b varchar) WITH (format = 'CSV')")
        writer(f"INSERT INTO {name} {values}")
        assert reader(f"SELECT * FROM {name}") == writer(f"SELECT * FROM {name}"), name
    # Trino loses the backslash when it writes.
    assert trino("SELECT * FROM from_us") == trino(values)


@pytest.mark.parametrize("format", [*FORMATS[:5], "RCBINARY", "SEQUENCEFILE"])
def test_trino_reads_every_codec_and_prunes_by_our_statistics(dfhive, trino, format):
    codecs = ["NONE", "SNAPPY", "ZSTD", "GZIP"] + ["LZ4"] * (format != "AVRO")
    bloom = ", orc_bloom_filter_columns = ARRAY['n', 'word']" * (format == "ORC")
    dfhive(
        f"CREATE TABLE t (n bigint, word varchar, d decimal(12,2)) "
        f"WITH (format = '{format}'{bloom})"
    )
    for codec in codecs:
        insert = "INSERT INTO t SELECT value, 'w' || value % 1000, value / 4.0 FROM range(30000)"
        dfhive(f"SET hive.compression_codec = '{codec}'; {insert}")
    trino("SET SESSION hive.orc_bloom_filters_enabled = true")
    assert trino("SELECT count(*), sum(n) FROM t") == [
        [30000 * len(codecs), 449985000 * len(codecs)]
    ]
    for condition, count in [("n = 25123", 1), ("word = 'w999'", 30), ("d > 7499.25", 2)]:
        assert trino(f"SELECT count(*) FROM t WHERE {condition}") == [[count * len(codecs)]]


PROJECTED = (
    "k varchar WITH (partition_projection_type = 'enum', "
    "partition_projection_values = ARRAY['a', 'b', 'c'])"
)
LAYOUTS = {
    "partitioned": ("k varchar", "partitioned_by = ARRAY['k']"),
    "projected": (PROJECTED, "partitioned_by = ARRAY['k'], partition_projection_enabled = true"),
    "bucketed": ("k varchar", "bucketed_by = ARRAY['n', 'k'], bucket_count = 4"),
    "sorted": (
        "k varchar",
        "partitioned_by = ARRAY['k'], bucketed_by = ARRAY['n'], bucket_count = 3, "
        "bucketing_version = 2, sorted_by = ARRAY['n DESC']",
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_writes_to_the_others_table(dfhive, trino, layout):
    key, properties = LAYOUTS[layout]
    for name, creator, other in [("from_us", dfhive, trino), ("from_trino", trino, dfhive)]:
        creator(f"CREATE TABLE {name} (n integer, {key}) WITH ({properties})")
        creator(f"INSERT INTO {name} VALUES (1, 'a'), (2, 'a'), (3, 'b')")
        other(f"INSERT INTO {name} VALUES (5, 'c')")
        # On S3, Trino 434 fails to add to a projected partition that exists, even its own.
        (dfhive if layout == "projected" else other)(
            f"INSERT INTO {name} VALUES (4, 'a'), (1, 'a')"
        )
        for engine in (dfhive, trino):
            assert engine(f"SELECT count(*), sum(n) FROM {name}") == [[6, 16]]
            assert engine(f"SELECT n FROM {name} WHERE n IN (1, 4) AND k = 'a'") == [[1], [1], [4]]


@pytest.mark.parametrize("writer", ["dfhive", "trino"])
@pytest.mark.parametrize("format", FORMATS[:3])
def test_trino_reads_a_migrated_table_as_we_read_it_before(dfhive, trino, format, writer):
    columns, write = list_supported_columns(format), {"dfhive": dfhive, "trino": trino}[writer]
    if format == "AVRO":
        columns.remove("seen")  # Trino 434's Iceberg library cannot read Hive's timestamp-millis.
    keys = "partitioned_by = ARRAY['k', 'm']"
    write(
        f"CREATE TABLE t ({format_columns(columns)}, k varchar, m integer) "
        f"WITH (format = '{format}', {keys})"
    )
    write(
        "INSERT INTO t "
        + format_rows_query(columns, (", 'a/b%2F', 1", ", 'x y', NULL", ", NULL, -3"))
    )
    dfhive("ALTER TABLE t RENAME COLUMN whole TO renamed")
    conditions = [
        "true",
        "k = 'a/b%2F'",
        "k IS NULL",
        "m IS NULL",
        "renamed < 0",
        "renamed IS NULL",
    ]
    for name in ("big", "price", "huge", "words", "born", "seen"):
        conditions += [f"{name} = {value}" for value in COLUMNS[name][1] if name in columns]
    # Trino 434 gives NULL for the keys of migrated Avro files (issue 26863) but filters by them.
    shown = ", ".join(columns).replace("whole", "renamed") if format == "AVRO" else "*"
    queries = [f"SELECT {shown} FROM t WHERE {condition}" for condition in conditions]
    before = list(map(dfhive, queries))
    assert all(before)

    dfhive("ALTER TABLE t SET PROPERTIES type = 'ICEBERG'")
    assert list(map(trino, queries)) == before


def test_trino_registers_a_table_migrated_in_another_metastore(embedded, trino, schema):
    embedded("CREATE TABLE t WITH (partitioned_by = ARRAY['k']) AS SELECT 1 AS n, 'a/b' AS k")
    embedded("ALTER TABLE t SET PROPERTIES type = 'ICEBERG'")
    directory, file = embedded.get_metadata_file("t").split("/metadata/")
    trino(f"CALL iceberg.system.register_table('default', '{schema}', '{directory}', '{file}')")
    assert trino(f"SELECT * FROM iceberg.default.{schema}") == [[1, "a/b"]]


@pytest.mark.parametrize("format", FORMATS[:3])
def test_we_follow_trinos_changes_to_a_migrated_table(dfhive, trino, format):
    properties = f"format = '{format}'" + ", partitioned_by = ARRAY['k']" * (format != "AVRO")
    dfhive(
        f"CREATE TABLE t WITH ({properties}) AS SELECT value AS n, value % 2 AS k FROM range(20000)"
    )
    dfhive("ALTER TABLE t SET PROPERTIES type = 'ICEBERG'")
    for engine, change in [
        (trino, "INSERT INTO t VALUES (-1, 0), (-2, 5)"),
        (trino, "DELETE FROM t WHERE n % 7 = 3"),
        (dfhive, "INSERT INTO t VALUES (3, 1)"),
        (trino, "UPDATE t SET n = n + 100000 WHERE n % 1000 = 0"),
        (dfhive, "DELETE FROM t WHERE n = 11"),
        (dfhive, "ALTER TABLE t EXECUTE optimize"),
    ]:
        engine(change)
        assert dfhive("SELECT * FROM t") == trino("SELECT * FROM t"), change
    assert trino("SELECT count(*) FROM t") == [[20000 + 2 - 2857 + 1 - 1]]


@pytest.mark.parametrize("format", FORMATS[:3])
def test_each_reads_the_others_iceberg_table(dfhive, trino, schema, format):
    columns = [name for name in COLUMNS if name not in ("tiny", "small", "short", "padded")]
    parts = (
        "ARRAY['day(seen)', 'bucket(words, 4)', 'truncate(huge, 100)', 'born', 'bucket(big, 3)']"
    )
    definition = f"({format_columns(columns)}) WITH (format = '{format}', partitioning = {parts}"
    trino(f"CREATE TABLE iceberg.{schema}.from_trino {definition})")
    dfhive(f"CREATE TABLE from_us {definition}, type = 'iceberg')")
    for name in ("from_trino", "from_us"):
        for engine in (trino, dfhive):
            engine(f"INSERT INTO {name} {format_rows_query(columns)}")
        for engine in (trino, dfhive):
            assert engine(f"SELECT * FROM {name}") == trino(
                f"{format_rows_query(columns)} UNION ALL {format_rows_query(columns)}"
            )
            for column in ("seen", "words", "price", "big"):
                condition = f"{column} = {COLUMNS[column][1][0]}"
                assert engine(f"SELECT count(*) FROM {name} WHERE {condition}") == [[2]], condition
