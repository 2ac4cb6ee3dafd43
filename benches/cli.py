"""Runs dfhive on a temporary warehouse."""

import csv
import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

Rows = Sequence[Sequence[object]]


class Dfhive:
    def __init__(self, build: Path, temp_directory: Path, settings: str = "") -> None:
        self.build = build
        self.directory = Path(tempfile.mkdtemp(dir=temp_directory))
        self.warehouse = self.directory / "warehouse"
        self.catalog = self.directory / "hive.yaml"
        self.catalog.write_text(f"warehouse: warehouse\n{settings}")
        #: Further command-line options.
        self.options: list[str] = []
        #: The peak resident memory of the last process, in MB.
        self.peak_memory = 0.0

    def __enter__(self) -> "Dfhive":
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.directory)

    def run(self, sql: str, flag: str = "-c") -> Rows:
        """The rows that a whole process prints for `sql`."""
        command = [str(self.build / "dfhive"), "--catalog", str(self.catalog), *self.options]
        command += ["-q", "--format=csv", flag, sql]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        lines = list(process.stdout or [])
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        if status:
            raise RuntimeError(f"dfhive failed: {sql}")
        self.peak_memory = usage.ru_maxrss / 1024
        return list(csv.reader(lines[1:]))

    def run_file(self, sql: str) -> None:
        """For SQL that is too long for a command line."""
        (file := self.directory / "long.sql").write_text(sql)
        self.run(str(file), "-f")

    def time_embedded_query(self, sql: str) -> float:
        """The median time of `sql` through plain `ctx.sql` in a program that embeds the library."""
        command = [str(self.build / "examples/timed"), str(self.catalog), sql]
        return float(subprocess.run(command, check=True, capture_output=True).stdout)
