"""Generates the files of each data set in each format, once."""

import datetime
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cli import Dfhive
from datasets import Columns, Dataset
from isolation import run_isolated

HOURS = 26_280
FIRST_DAY = datetime.date(2021, 1, 1)


@dataclass(frozen=True)
class Table:
    """A directory of files, with what an engine must know to read them."""

    directory: Path
    format: str
    dataset: Dataset

    def format_ddl(self, name: str = "t") -> str:
        properties = {
            "text": "format = 'TEXTFILE', textfile_field_separator = '|'",
            "gzip": "format = 'TEXTFILE', textfile_field_separator = '|'",
            "regex": f"format = 'REGEX', regex = '{self.dataset.regex}'",
        }.get(self.format, f"format = '{self.format.upper()}'")
        return (
            f"CREATE TABLE {name} ({format_columns(self.dataset.columns)}) "
            f"WITH ({properties}, external_location = 'file://{self.directory}')"
        )


def format_columns(columns: Columns) -> str:
    return ", ".join(f"{name} {kind}" for name, kind in columns.items())


def run_duckdb(sql: str) -> None:
    def run() -> None:
        import duckdb

        duckdb.sql(sql)

    run_isolated(run)


def generate_tpch_table(name: str, scale: int, output_directory: Path) -> None:
    command = ["tpchgen-cli", "parquet", "-s", str(scale), "-T", name, "-o", str(output_directory)]
    subprocess.run(command, check=True, capture_output=True)


class Files:
    def __init__(self, root: Path, build: Path) -> None:
        self.root = root
        self.build = build

    def get_or_create(self, name: str, make: Callable[[Path], object]) -> Path:
        directory, incomplete = self.root / name, self.root / "partial" / name
        if not directory.exists():
            shutil.rmtree(incomplete, ignore_errors=True)
            incomplete.mkdir(parents=True)
            make(incomplete)
            incomplete.rename(directory)
        return directory

    def get_table(self, dataset: Dataset, format: str) -> Table:
        directory = self.get_or_create(
            f"{dataset.name}-{format}",
            lambda output_directory: self.write(dataset, format, output_directory),
        )
        return Table(directory, format, dataset)

    def get_parquet_copy(self, dataset: Dataset, writer: str) -> Table:
        """The Parquet table as pyarrow or Polars writes it by default."""
        source = self.get_table(dataset, "parquet").directory

        def write(output_directory: Path) -> None:
            import polars as pl
            import pyarrow.parquet as pq

            if writer == "Polars":
                pl.scan_parquet(source).sink_parquet(output_directory / "0.parquet")
            else:
                pq.write_table(pq.read_table(source), output_directory / "0.parquet")

        name = f"{dataset.name}-{writer}"
        directory = self.get_or_create(name, lambda it: run_isolated(partial(write, it)))
        return Table(directory, "parquet", dataset)

    def write(self, dataset: Dataset, format: str, output_directory: Path) -> None:
        if format == "regex":
            options = "HEADER false, QUOTE '', DELIMITER '\t'"
            run_duckdb(f"COPY ({dataset.rows}) TO '{output_directory}/0.log' ({options})")
            return
        if format == "parquet" and not dataset.rows:
            generate_tpch_table(dataset.name, 1, output_directory)
            return
        if format == "parquet":
            run_duckdb(f"COPY ({dataset.rows}) TO '{output_directory}/0.parquet'")
            return
        parquet = self.get_table(dataset, "parquet")
        rows = f"FROM '{parquet.directory}/*.parquet'"
        text = r"HEADER false, QUOTE '', DELIMITER '|', NULLSTR '\N', FORMAT csv"
        if format == "text":
            run_duckdb(f"COPY ({rows}) TO '{output_directory}/0.csv' ({text})")
        elif format == "gzip":
            # A gzip file is not splittable, so write several, as a Hive job does.
            size = "FILE_SIZE_BYTES '32MB', COMPRESSION gzip, OVERWRITE"
            run_duckdb(f"COPY ({rows}) TO '{output_directory}' ({text}, {size})")
        elif format == "json":
            run_duckdb(f"COPY ({rows}) TO '{output_directory}/0.json' (FORMAT json)")
        elif format == "orc":
            run_isolated(lambda: write_orc(parquet.directory, output_directory / "0.orc"))
        else:
            self.write_with_dfhive(parquet, format, output_directory)

    def write_with_dfhive(self, source: Table, format: str, output_directory: Path) -> None:
        """For Avro and RCFile, which the other engines here do not write as Hive does."""
        codec = "SNAPPY" if format == "avro" else "NONE"
        with Dfhive(self.build, self.root) as dfhive:
            dfhive.run(
                f"{source.format_ddl()}; SET hive.compression_codec = '{codec}';"
                "SET datafusion.execution.target_partitions = 1;"
                f"CREATE TABLE copy WITH (format = '{format}') AS SELECT * FROM t"
            )
            (file,) = dfhive.warehouse.glob("copy/part-*")
            file.rename(output_directory / f"0.{format}")

    def get_hourly_files(self) -> Path:
        """Three years of `day=.../hour=...` directories, each with a small Parquet file."""

        def format_path(hour: int) -> str:
            return f"day={FIRST_DAY + datetime.timedelta(hour // 24)}/hour={hour % 24:02}/0.parquet"

        return self.get_small_files("hourly", HOURS, format_path)

    def get_migration_files(self) -> Path:
        return self.get_small_files("five-thousand", 5000, lambda n: f"k={n // 5}/{n % 5}.parquet")

    def get_small_files(self, name: str, count: int, format_path: Callable[[int], str]) -> Path:
        def write(output_directory: Path) -> None:
            import pyarrow as pa
            import pyarrow.parquet as pq

            for number in range(count):
                file = output_directory / format_path(number)
                file.parent.mkdir(parents=True, exist_ok=True)
                ids = range(number * 100, number * 100 + 100)
                rows = {"id": list(ids), "amount": [n % 977 / 4 for n in ids]}
                pq.write_table(pa.table(rows), file)

        return self.get_or_create(
            name, lambda output_directory: run_isolated(lambda: write(output_directory))
        )


def write_orc(source: Path, file: Path) -> None:
    import pyarrow as pa
    import pyarrow.orc
    import pyarrow.parquet as pq

    rows = pq.read_table(source)
    plain = [f.with_type(pa.string()) if f.type == pa.string_view() else f for f in rows.schema]
    pyarrow.orc.write_table(
        rows.cast(pa.schema(plain)),
        file,
        compression="zstd",
        dictionary_key_size_threshold=0.8,
        compression_block_size=256 << 10,
    )
