"""Times the queries of TPC-H."""

import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import peers
from datasets import TPCH
from files import Table, format_columns, generate_tpch_table
from isolation import run_isolated
from timing import Measurement, Result, has_same_rows, measure_time
from workloads import Bench, time_peer

QUERIES = Path(__file__).with_name("tpch.sql").read_text().split(";")[:-1]


def time_tpch(bench: Bench) -> Iterator[Result]:
    """The 22 queries, with lineitem and orders partitioned by year. DuckDB reads the Parquet."""
    formats = [f for f in ("parquet", "orc", "textfile") if bench.is_selected(f"TPC-H on {f}")]
    if not formats:
        return
    sources = {name: bench.files.get_table(dataset, "parquet") for name, dataset in TPCH.items()}
    engine = partial(peers.connect_duckdb_views, sources)
    answers = [time_peer(engine, sql) for sql in QUERIES]
    for format in formats:
        setup = []
        for name, table in sources.items():
            day = {"lineitem": "l_shipdate", "orders": "o_orderdate"}.get(name)
            key = f", {name}_year int" if day else ""
            partitioned = f", partitioned_by = ARRAY['{name}_year']" if day else ""
            setup += [
                table.format_ddl(f"{name}_source"),
                f"CREATE TABLE {name} ({format_columns(table.dataset.columns)}{key}) "
                f"WITH (format = '{format}'{partitioned})",
                f"INSERT INTO {name} SELECT *{f', extract(year FROM {day})' if day else ''} "
                f"FROM {name}_source",
            ]
        with bench.create_dfhive(";".join(setup)) as dfhive:
            results = [measure_time(partial(dfhive.run, sql)) for sql in QUERIES]
        pairs = dict(enumerate(zip(results, answers, strict=True), 1))
        for number, (result, answer) in pairs.items():
            if not has_same_rows(result.rows, answer.rows, ordered=True):
                raise RuntimeError(f"query {number} on {format}: {result.rows}, not {answer.rows}")
        worst = max(pairs, key=lambda number: pairs[number][0].seconds - pairs[number][1].seconds)
        ratio = statistics.geometric_mean(b.seconds / a.seconds for a, b in pairs.values())
        yield Result(
            f"TPC-H on {format}",
            Measurement(sum(result.seconds for result in results), []),
            1 if format == "parquet" else None,
            peers={"DuckDB": sum(answer.seconds for answer in answers)},
            note=f"geometric mean {ratio:.2f}x; "
            f"furthest behind on Q{worst}: {pairs[worst][0].seconds:.2f} s",
        )


def time_memory_limit(bench: Bench) -> Iterator[Result]:
    """Each query once, on tables that are larger than the limit."""
    if not bench.is_selected(name := "TPC-H at scale 10 with 2 GB"):
        return
    tables = {
        key: Table(
            bench.files.get_or_create(f"{key}-scale-10", partial(generate_tpch_table, key, 10)),
            "parquet",
            dataset,
        )
        for key, dataset in TPCH.items()
    }

    def run_duckdb() -> list[Measurement]:
        engine = peers.connect_duckdb_views(tables, "SET memory_limit = '2GiB'")
        return [measure_time(partial(engine, sql), limit=0) for sql in QUERIES]

    answers, seconds, peak_memory = run_isolated(run_duckdb), 0.0, 0.0
    with bench.create_dfhive(";".join(it.format_ddl(key) for key, it in tables.items())) as dfhive:
        dfhive.options = ["--memory-limit", "2g"]
        for sql, answer in zip(QUERIES, answers, strict=True):
            result = measure_time(partial(dfhive.run, sql), limit=0)
            if not has_same_rows(result.rows, answer.rows, ordered=True):
                raise RuntimeError(f"{name}: the rows of {sql} differ from DuckDB's")
            seconds, peak_memory = seconds + result.seconds, max(peak_memory, dfhive.peak_memory)
    peer_seconds = {"DuckDB": sum(answer.seconds for answer in answers)}
    yield Result(name, Measurement(seconds, []), peers=peer_seconds, note=f"{peak_memory:.0f} MB")
