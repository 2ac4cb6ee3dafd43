"""The other engines. Each is a function from SQL over `t` to rows, with its fastest settings.

They are timed warm, inside a running process. In text they read decimals as doubles, which is
faster for them.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from cli import Rows
from datasets import Columns
from files import Table, format_columns
from timing import Measurement, measure_time

Engine = Callable[[str], Rows]


def convert_decimals_to_doubles(table: Table) -> Columns:
    columns = table.dataset.columns.items()
    return {name: "double" if kind.startswith("decimal") else kind for name, kind in columns}


def connect_duckdb(setup: str) -> Engine:
    import duckdb

    connection = duckdb.connect()
    connection.sql(f"SET preserve_insertion_order = false; {setup}")
    return lambda sql: connection.execute(sql).fetchall()


def connect_duckdb_views(tables: dict[str, Table], *settings: str) -> Engine:
    views = (
        f"CREATE VIEW {name} AS FROM '{it.directory}/*.parquet'" for name, it in tables.items()
    )
    return connect_duckdb(";".join([*settings, *views]))


def create_duckdb_reader(table: Table) -> Engine:
    files, columns = f"'{table.directory}/*'", convert_decimals_to_doubles(table)
    csv = f"read_csv({files}, header = false, quote = '', escape = '', auto_detect = false"
    source = f"{csv}, delim = '|', nullstr = '\\N', columns = {columns})"
    if table.format == "json":
        declared = "" if table.dataset.is_nested else f", columns = {columns}"
        source = f"read_ndjson({files}{declared})"
    elif table.format == "parquet":
        source = f"read_parquet({files})"
    elif table.format == "regex":
        lines = f"{csv}, delim = '\t', columns = {{'line': 'varchar'}})"
        groups = f"regexp_extract(line, '^{table.dataset.regex}$', {list(columns)})"
        typed = ", ".join(f"g.{name}::{kind} AS {name}" for name, kind in columns.items())
        source = f"(SELECT {typed} FROM (SELECT {groups} AS g FROM {lines}))"
    return connect_duckdb(f"CREATE VIEW t AS FROM {source}")


def connect_polars(scan: Callable[[], Any]) -> Engine:
    import polars as pl

    return lambda sql: pl.SQLContext(t=scan()).execute(sql).collect(engine="streaming").rows()


def create_polars_reader(table: Table) -> Engine:
    import polars as pl

    kinds = {"bigint": pl.Int64, "int": pl.Int32, "double": pl.Float64, "varchar": pl.String}
    kinds |= {"date": pl.Date, "boolean": pl.Boolean}
    files = f"{table.directory}/*"
    if table.format == "parquet":
        return connect_polars(lambda: pl.scan_parquet(files))
    if table.dataset.is_nested:
        return connect_polars(lambda: pl.scan_ndjson(files))
    schema = {name: kinds[kind] for name, kind in convert_decimals_to_doubles(table).items()}
    if table.format == "json":
        return connect_polars(lambda: pl.scan_ndjson(files, schema=schema))
    null = "\\N" if table.dataset.rows else None
    return connect_polars(
        lambda: pl.scan_csv(
            files, separator="|", has_header=False, quote_char=None, schema=schema, null_values=null
        )
    )


def connect_clickhouse(source: str, settings: str = "max_threads = 0") -> Engine:
    from chdb import session

    connection = session.Session()
    connection.query(f"SET {settings}")

    def run(sql: str) -> Rows:
        result = connection.query(sql.replace(" FROM t", f" FROM {source}"), "TSVRaw")
        return [line.split("\t") for line in result.bytes().decode().splitlines()]

    return run


def create_clickhouse_reader(table: Table) -> Engine:
    kinds = {"bigint": "Int64", "int": "Int32", "double": "Float64", "varchar": "String"}
    kinds |= {"date": "Date32", "boolean": "Bool"}
    files = f"'{table.directory}/*'"
    if table.format in ("parquet", "orc", "avro") or table.dataset.is_nested:
        source = f"file({files}, {table.format.replace('json', 'JSONEachRow')})"
        # This cache remembers which row groups matched in the warm-up, which ran the same query.
        return connect_clickhouse(source, "use_query_condition_cache = 0")
    structure = ", ".join(
        f"{name} {kinds[kind]}" for name, kind in convert_decimals_to_doubles(table).items()
    )
    regex = table.dataset.regex.replace("\\", "\\\\")
    format, settings = {
        "json": ("JSONEachRow", "max_threads = 0"),
        "regex": ("Regexp", f"format_regexp = '{regex}', format_regexp_escaping_rule = 'Raw'"),
    }.get(table.format, ("CSV", "format_csv_delimiter = '|'"))
    return connect_clickhouse(f"file({files}, {format}, '{structure}')", settings)


def connect_datafusion(setup: str) -> Engine:
    from datafusion import SessionContext

    context = SessionContext()
    context.sql(setup)
    return lambda sql: [list(row.values()) for row in context.sql(sql).to_pylist()]


def create_datafusion_reader(table: Table) -> Engine:
    columns = f"({format_columns(convert_decimals_to_doubles(table))})"
    csv = "'format.delimiter' '|', 'format.has_header' 'false', 'format.truncated_rows' 'false'"
    declared, format, options = {
        "text": (columns, "CSV", f"OPTIONS ({csv})"),
        "gzip": (columns, "CSV", f"OPTIONS ({csv}, 'format.compression' 'gzip')"),
        "json": ("" if table.dataset.is_nested else columns, "JSON", ""),
    }.get(table.format, ("", table.format, ""))
    return connect_datafusion(
        f"CREATE EXTERNAL TABLE t {declared} STORED AS {format} "
        f"LOCATION '{table.directory}/' {options}"
    )


def connect_trino(address: str, setup: str) -> Engine:
    import trino

    cursor = trino.dbapi.connect(address, user="bench", catalog="hive", schema="default").cursor()

    def run(sql: str) -> Rows:
        return list(cursor.execute(sql).fetchall())

    run("DROP TABLE IF EXISTS t")
    run(setup)
    return run


def list_readers(table: Table) -> dict[str, Callable[[Table], Engine]]:
    """The engines from PyPI that read `table`, by name."""
    all_readers = {
        "Polars": create_polars_reader,
        "DuckDB": create_duckdb_reader,
        "ClickHouse": create_clickhouse_reader,
        "DataFusion": create_datafusion_reader,
    }
    supported = {
        "regex": ["DuckDB", "ClickHouse"],
        "avro": ["ClickHouse", "DataFusion"],
        "orc": ["ClickHouse"],
        "rcbinary": [],
    }.get(table.format, list(all_readers))
    # DataFusion's CSV reader has no way to take \N for NULL in a number.
    if table.format in ("text", "gzip") and table.dataset.rows:
        supported.remove("DataFusion")
    return {name: all_readers[name] for name in supported}


def list_writers(
    source: Table, rows: str, format: str, output_directory: Path, partitioned: bool
) -> dict[str, Callable[[], Callable[[], object]]]:
    """The engines that write `rows` in `format`. None of them syncs its files to disk."""

    def with_duckdb() -> Callable[[], object]:
        options = {"parquet": "parquet, COMPRESSION zstd", "textfile": "csv", "json": "json"}[
            format
        ]
        options += ", PARTITION_BY ym" if partitioned else ", PER_THREAD_OUTPUT"
        return partial(
            create_duckdb_reader(source),
            f"COPY ({rows}) TO '{output_directory}' (FORMAT {options}, OVERWRITE)",
        )

    def with_polars() -> Callable[[], object]:
        import polars as pl

        frame = pl.SQLContext(t=pl.scan_parquet(f"{source.directory}/*")).execute(rows)
        target = (
            pl.PartitionBy(output_directory, key="ym", include_key=False)
            if partitioned
            else output_directory / "0"
        )
        if format == "parquet":
            return partial(frame.sink_parquet, target, compression="zstd", mkdir=True)
        return partial(frame.sink_ndjson if format == "json" else frame.sink_csv, target)

    def with_clickhouse() -> Callable[[], object]:
        codecs = (
            "output_format_orc_compression_method = 'zstd', output_format_avro_codec = 'snappy'"
        )
        engine = connect_clickhouse(f"file('{source.directory}/*', Parquet)", codecs)
        return partial(
            engine, f"INSERT INTO FUNCTION file('{output_directory}/0', {format}) {rows}"
        )

    if format in ("parquet", "textfile", "json"):
        return {"Polars": with_polars, "DuckDB": with_duckdb}
    return {"ClickHouse": with_clickhouse} if format in ("orc", "avro") else {}


def list_directory_readers(
    location: str, s3: str = "", is_hourly: bool = True
) -> dict[str, Callable[[], Engine]]:
    """The engines that read Parquet on disk or at the address `s3`.

    With `is_hourly`, the files are in `day=.../hour=...` directories.
    """

    def with_polars() -> Engine:
        import polars as pl

        options = {"aws_endpoint_url": f"http://{s3}", "aws_allow_http": "true"}
        options |= {"aws_skip_signature": "true", "aws_region": "us-east-1"}
        scan = partial(
            pl.scan_parquet,
            f"{location}/",
            hive_partitioning=is_hourly,
            hive_schema={"day": pl.String, "hour": pl.String} if is_hourly else None,
            storage_options=options if s3 else None,
            credential_provider=None,
        )
        return connect_polars(scan)

    def with_clickhouse() -> Engine:
        files = f"{location}/{'*/*/' if is_hourly else ''}*.parquet"
        url = files.replace("s3://", f"http://{s3}/")
        source = f"s3('{url}', NOSIGN, Parquet)" if s3 else f"file('{files}', Parquet)"
        return connect_clickhouse(
            source, "use_hive_partitioning = 1, use_query_condition_cache = 0"
        )

    def with_duckdb() -> Engine:
        options = "hive_partitioning = true, hive_types_autocast = false"
        return connect_duckdb(f"CREATE VIEW t AS FROM read_parquet('{location}/*/*/*', {options})")

    # DuckDB's wheel has no S3 support.
    engines = {"Polars": with_polars, "ClickHouse": with_clickhouse}
    return engines if s3 else engines | {"DuckDB": with_duckdb}


def time_add_files(source: Path, temp_directory: Path) -> Measurement:
    """PyIceberg's `add_files`, into a table without partitions: it ignores directory names."""
    import pyarrow.compute as pc
    import pyarrow.parquet as pq
    from pyiceberg.catalog.sql import SqlCatalog

    catalog = SqlCatalog(
        "c", uri=f"sqlite:///{temp_directory}/c.db", warehouse=f"file://{temp_directory}/c"
    )
    catalog.create_namespace("n")
    files = [str(file) for file in source.glob("*/*")]
    tables: list[Any] = []

    def create() -> None:
        tables.append(
            catalog.create_table(f"n.t{len(tables)}", pq.ParquetFile(files[0]).schema_arrow)
        )

    def add() -> Rows:
        tables[-1].add_files(files, check_duplicate_files=False)
        return []

    seconds = measure_time(add, create).seconds
    rows = tables[-1].scan().to_arrow()
    return Measurement(seconds, [[rows.num_rows, pc.sum(rows["amount"]).as_py()]])
