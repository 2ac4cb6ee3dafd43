"""The jobs that are timed. Each yields its results as they come."""

import datetime
import math
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import peers
from cli import Dfhive
from datasets import ORDERS, Dataset, Shape
from files import FIRST_DAY, Files, Table
from isolation import run_isolated
from slow_s3 import SlowS3
from timing import Measurement, Result, has_same_rows, measure_time


@dataclass
class Bench:
    files: Files
    #: Whether to run the workload of this name.
    is_selected: Callable[[str], bool]
    #: The address of a Trino server, if it takes part.
    trino: str | None

    @contextmanager
    def create_dfhive(self, setup: str, settings: str = "") -> Iterator[Dfhive]:
        with Dfhive(self.files.build, self.files.root, settings) as dfhive:
            dfhive.run(setup)
            yield dfhive


def time_peer(
    engine: Callable[[], peers.Engine], sql: str, warm_ups: int = 1, limit: float = math.inf
) -> Measurement:
    return run_isolated(
        lambda: measure_time(partial(engine(), sql), warm_ups=warm_ups, limit=limit)
    )


def time_query(name: str, dfhive: Dfhive, sql: str, target: float | None = None) -> Result:
    return Result(
        name, measure_time(lambda: dfhive.run(sql)), target, dfhive.time_embedded_query(sql)
    )


def compare_with_trino(bench: Bench, result: Result, table: Table, sql: str) -> None:
    """Adds Trino's time for a scan of `table`, if Trino takes part."""
    if bench.trino:
        trino = partial(peers.connect_trino, bench.trino, table.format_ddl())
        result.compare("Trino", time_peer(trino, sql, 4))


def time_scan(bench: Bench, name: str, table: Table, sql: str, target: float | None) -> Result:
    with bench.create_dfhive(table.format_ddl()) as dfhive:
        result = time_query(name, dfhive, sql, target)
    for peer, engine in peers.list_readers(table).items():
        result.compare(peer, time_peer(partial(engine, table), sql, limit=result.peer_limit))
    if table.format == "parquet":
        listing = f"CREATE EXTERNAL TABLE t STORED AS PARQUET LOCATION '{table.directory}/'"
        with bench.create_dfhive("SELECT 1") as dfhive:
            result.note = (
                f"ListingTable: {measure_time(lambda: dfhive.run(f'{listing}; {sql}')).seconds:.3f}"
            )
    # Trino fails on the nested query, whose subscripts may be out of range.
    is_flat = not table.dataset.is_nested
    if is_flat and table.format in ("regex", "rcbinary", "orc", "avro"):
        compare_with_trino(bench, result, table, sql)
    return result


def time_scans(bench: Bench, shape: Shape) -> Iterator[Result]:
    main = shape.main
    for name, dataset, format, sql, target in [
        ("Text, 3 columns", main, "text", main.narrow_query, 3),
        ("Text, all columns", main, "text", main.wide_query, 2),
        ("Gzipped text, 3 columns", main, "gzip", main.narrow_query, 2),
        ("JSON, 3 keys", shape.json, "json", shape.json.narrow_query, 2),
        ("Regex log, 3 groups", shape.log, "regex", shape.log.narrow_query, 4),
        ("Avro, 3 columns", shape.avro, "avro", shape.avro.narrow_query, 2),
        ("RCFile, all columns", main, "rcbinary", main.wide_query, 3),
        ("ORC, all columns", main, "orc", main.wide_query, 1.5),
        ("Parquet, all columns", main, "parquet", main.wide_query, 1.3),
    ]:
        if bench.is_selected(name := f"{name} ({dataset.name})"):
            yield time_scan(bench, name, bench.files.get_table(dataset, format), sql, target)


def time_write(bench: Bench, name: str, dataset: Dataset, format: str, day: str = "") -> Result:
    """Copies a Parquet table, into a partition for each month of `day` if that is given."""
    source, out = bench.files.get_table(dataset, "parquet"), bench.files.root / "written"
    key = f", extract(year FROM {day}) * 100 + extract(month FROM {day}) AS ym" if day else ""
    rows = f"SELECT *{key} FROM t"
    properties = f"format = '{format}'" + (", partitioned_by = ARRAY['ym']" if day else "")
    codec = "ZSTD" if format in ("parquet", "orc") else "DEFAULT"
    create = f"DROP TABLE IF EXISTS w; CREATE TABLE w WITH ({properties}) AS {rows} WITH NO DATA"
    with bench.create_dfhive(source.format_ddl()) as dfhive:
        insert = f"SET hive.compression_codec = '{codec}'; INSERT INTO w {rows}"
        result = Result(name, measure_time(lambda: dfhive.run(insert), lambda: dfhive.run(create)))
        size = sum(file.stat().st_size for file in dfhive.warehouse.glob("w/**/part-*"))
        result.note, result.target = f"{size / 1e6:.0f} MB", 2 if day else None
        if not has_same_rows(
            dfhive.run(dataset.narrow_query), dfhive.run(dataset.narrow_query.replace(" t ", " w "))
        ):
            raise RuntimeError(f"{name}: the copy differs")

    def clear() -> None:
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()

    def run(writer: Callable[[], Callable[[], object]]) -> float:
        job = writer()
        return measure_time(lambda: [[job()]], clear, limit=result.peer_limit).seconds

    for peer, writer in peers.list_writers(source, rows, format, out, bool(day)).items():
        result.peers[peer] = run_isolated(partial(run, writer))
    clear()
    return result


def time_writes(bench: Bench, shape: Shape) -> Iterator[Result]:
    if bench.is_selected(name := f"INSERT into monthly partitions ({shape.main.name})"):
        yield time_write(bench, name, shape.main, "parquet", shape.day)
    for format in ("parquet", "orc", "avro", "textfile", "json", "rcbinary", "sequencefile"):
        if bench.is_selected(name := f"Write {format} ({shape.main.name})"):
            yield time_write(bench, name, shape.main, format)


def time_nested(bench: Bench) -> Iterator[Result]:
    for format in ("parquet", "orc", "avro", "json"):
        if bench.is_selected(name := f"Nested {format}"):
            yield time_scan(
                bench, name, bench.files.get_table(ORDERS, format), ORDERS.narrow_query, 1.2
            )
    if bench.is_selected(name := "Write nested parquet"):
        yield time_write(bench, name, ORDERS, "parquet")


FIVE_DAYS = [str(FIRST_DAY + datetime.timedelta(days)) for days in range(500, 505)]
TOTAL = "SELECT count(*) AS a, sum(amount) AS b FROM t"
FIVE_DAYS_QUERY = f"{TOTAL} WHERE day >= '{FIVE_DAYS[0]}' AND day <= '{FIVE_DAYS[-1]}'"


def format_hourly_ddl(location: str) -> str:
    return f"""CREATE EXTERNAL TABLE t (id bigint, amount double)
        PARTITIONED BY (day string, hour string) STORED AS PARQUET LOCATION '{location}'
        TBLPROPERTIES ('projection.enabled' = 'true', 'projection.day.type' = 'date',
        'projection.day.format' = 'yyyy-MM-dd', 'projection.day.range' = '{FIRST_DAY},2023-12-31',
        'projection.hour.type' = 'integer', 'projection.hour.range' = '0,23',
        'projection.hour.digits' = '2')"""


def time_partitions(bench: Bench) -> Iterator[Result]:
    for name, sql, target in [
        ("5 days of 26,280 partitions, local", FIVE_DAYS_QUERY, 10),
        ("All of 26,280 small files", TOTAL, None),
        (
            "LIMIT 10 of 26,280 partitions",
            "SELECT count(*) FROM (SELECT * FROM t LIMIT 10) x",
            None,
        ),
    ]:
        if bench.is_selected(name):
            directory = bench.files.get_hourly_files()
            with bench.create_dfhive(format_hourly_ddl(str(directory))) as dfhive:
                result = time_query(name, dfhive, sql, target)
            for peer, engine in peers.list_directory_readers(str(directory)).items():
                result.compare(peer, time_peer(engine, sql, limit=result.peer_limit))
            yield result
    if bench.is_selected(name := "5 days of 26,280 partitions, S3"):
        with SlowS3(bench.files.get_hourly_files()) as s3:
            with bench.create_dfhive(format_hourly_ddl("s3://lake/t"), s3.setting) as dfhive:
                result = time_query(name, dfhive, FIVE_DAYS_QUERY, 6)
                s3.requests.value = 0
                dfhive.run(FIVE_DAYS_QUERY)
                result.note = f"{s3.requests.value} requests"
            for peer, engine in peers.list_directory_readers("s3://lake/t", s3.address).items():
                result.compare(peer, time_peer(engine, FIVE_DAYS_QUERY))
        yield result


def time_migration(bench: Bench) -> Iterator[Result]:
    undo = "CALL system.undo_migration('default', 't')"
    migrate = "ALTER TABLE t SET PROPERTIES type = 'ICEBERG'"
    for name, copies in [("Migrate 5,000 files", 1), ("Migrate 100,000 files", 20)]:
        if not bench.is_selected(name):
            continue
        source = bench.files.get_migration_files()
        create = (
            "CREATE TABLE t (id bigint, amount double) PARTITIONED BY (k int) STORED AS PARQUET"
        )
        with bench.create_dfhive(create) as dfhive:
            for file in source.glob("*/*"):
                (directory := dfhive.warehouse / "t" / file.parent.name).mkdir(exist_ok=True)
                for copy in range(copies):
                    (directory / f"{copy}-{file.name}").hardlink_to(file)
            dfhive.run(f"MSCK REPAIR TABLE t; {migrate}")
            result = Result(
                name, measure_time(lambda: dfhive.run(migrate), lambda: dfhive.run(undo))
            )
            result.note, result.dfhive.rows = f"{dfhive.peak_memory:.0f} MB", dfhive.run(TOTAL)
            if copies == 1:
                result.target = 10
                result.compare(
                    "PyIceberg",
                    run_isolated(partial(peers.time_add_files, source, dfhive.directory)),
                )
        yield result


def time_metadata(bench: Bench) -> Iterator[Result]:
    create = "CREATE TABLE t (id int) PARTITIONED BY (a int, b int) STORED AS PARQUET"
    if bench.is_selected(name := "Start to first result"):
        with bench.create_dfhive(f"{create}; INSERT INTO t VALUES (1, 1, 1)") as dfhive:
            yield time_query(name, dfhive, "SELECT * FROM t")
    if bench.is_selected(name := "MSCK of 100,000 partitions"):

        def make(output_directory: Path) -> None:
            for number in range(100_000):
                (output_directory / f"a={number // 100}/b={number % 100}").mkdir(parents=True)

        external = f"{create} LOCATION '{bench.files.get_or_create('empty-partitions', make)}'"
        recreate = f"DROP TABLE IF EXISTS t; {external.replace('TABLE', 'EXTERNAL TABLE')}"
        with bench.create_dfhive(recreate) as dfhive:
            yield Result(
                name,
                measure_time(
                    lambda: dfhive.run("MSCK REPAIR TABLE t"), lambda: dfhive.run(recreate)
                ),
            )
    if bench.is_selected(name := "One partition of a million"):
        with bench.create_dfhive(f"{create}; INSERT INTO t VALUES (1, 500, 500)") as dfhive:
            for first in range(0, 1000, 100):
                pairs = ((a, b) for a in range(first, first + 100) for b in range(1000))
                specs = " ".join(f"PARTITION (a={a}, b={b}) LOCATION 'none'" for a, b in pairs)
                dfhive.run_file(f"ALTER TABLE t ADD IF NOT EXISTS {specs}")
            yield time_query(name, dfhive, "SELECT * FROM t WHERE a = 500 AND b = 500")


def time_growth(bench: Bench, shape: Shape) -> Iterator[Result]:
    """The same scan over one copy of a file and over ten."""
    for format in ("text", "orc", "parquet"):
        if not bench.is_selected(name := f"Ten times the {format} ({shape.main.name})"):
            continue
        table = bench.files.get_table(shape.main, format)
        with bench.create_dfhive(table.format_ddl()) as dfhive:
            one = measure_time(partial(dfhive.run, shape.main.wide_query))
            note = f"once: {one.seconds:.3f} s, {dfhive.peak_memory:.0f} MB"
            (directory := dfhive.directory / "ten").mkdir()
            for copy in range(10):
                for file in table.directory.iterdir():
                    (directory / f"{copy}-{file.name}").hardlink_to(file)
            dfhive.run(f"DROP TABLE t; {Table(directory, format, shape.main).format_ddl()}")
            ten = measure_time(partial(dfhive.run, shape.main.wide_query))
            yield Result(name, ten, note=f"{dfhive.peak_memory:.0f} MB; {note}")
