"""Times the TPC-DS queries at scale 1. Their licence keeps them out of the repository."""

import re
import statistics
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import peers
from cli import Rows
from datasets import Dataset
from files import Table
from isolation import run_isolated
from timing import Measurement, Result, has_same_rows, measure_time
from workloads import Bench, time_peer


def generate_tables(output_directory: Path) -> None:
    command = ["tpcgen-cli", "tpcds", "parquet", "-s", "1", "-o", str(output_directory)]
    subprocess.run(command, check=True, capture_output=True)
    for file in list(output_directory.glob("*.parquet")):
        (directory := file.with_suffix("")).mkdir()
        file.rename(directory / "0.parquet")


def describe_table(directory: Path) -> Table:
    import duckdb

    columns = duckdb.sql(f"DESCRIBE FROM '{directory}/0.parquet'").fetchall()
    return Table(directory, "parquet", Dataset(directory.name, {it[0]: it[1] for it in columns}))


def list_statements(file: Path) -> list[str]:
    """Rewrites the two forms that DuckDB rejects: `30 days`, and the alias `at`."""
    text = re.sub(r"--.*", "", file.read_text())
    text = re.sub(r"(?<=[-+]) *(\d+) days", r" INTERVAL '\1' DAY", text).replace(") at,", ") am,")
    return [sql for sql in text.split(";") if sql.strip()]


def normalize_rows(rows: Rows) -> Rows:
    """Sorts the rows, since some queries leave ties, and writes NULL as CSV does."""
    return sorted([["" if value == "None" else str(value) for value in row] for row in rows])


def time_tpcds(bench: Bench, query_directory: Path | None) -> Iterator[Result]:
    if query_directory is None or not bench.is_selected(name := "TPC-DS on parquet"):
        return
    root = bench.files.get_or_create("tpcds", generate_tables)
    tables = run_isolated(lambda: [describe_table(it) for it in root.iterdir()])
    named = {it.dataset.name: it for it in tables}
    engine = partial(peers.connect_duckdb_views, named, "SET integer_division = true")
    times: dict[str, tuple[float, float]] = {}
    differing = []
    with bench.create_dfhive(";".join(it.format_ddl(it.dataset.name) for it in tables)) as dfhive:
        for file in sorted(query_directory.glob("*.sql")):
            for label, sql in zip(
                [file.stem, f"{file.stem}b"], list_statements(file), strict=False
            ):
                actual, expected = measure_time(partial(dfhive.run, sql)), time_peer(engine, sql)
                times[label] = actual.seconds, expected.seconds
                if not has_same_rows(normalize_rows(actual.rows), normalize_rows(expected.rows)):
                    differing.append(label)
    if differing:
        raise RuntimeError(f"TPC-DS: the rows of {differing} differ from DuckDB's")
    ratios = {label: theirs / ours for label, (ours, theirs) in times.items()}
    worst = min(ratios, key=ratios.__getitem__)
    yield Result(
        name,
        Measurement(sum(ours for ours, _ in times.values()), []),
        1,
        peers={"DuckDB": sum(theirs for _, theirs in times.values())},
        note=f"geometric mean {statistics.geometric_mean(ratios.values()):.2f}x; "
        f"lowest on {worst}: {ratios[worst]:.2f}x",
    )
