"""Times dfhive beside other engines on the same files, checks the answers and prints a table."""

import argparse
import itertools
import os
import re
from contextlib import nullcontext
from pathlib import Path

import workloads
from acid import time_acid
from chart import draw_chart
from datasets import SHAPES
from files import Files
from functions import time_functions
from interfaces import time_interfaces
from logs import time_log_queries
from maintenance import time_maintenance
from merge import time_merges
from readers import time_readers
from servers import start_service
from timing import TABLE_HEADER
from tpcds import time_tpcds
from tpch import time_memory_limit, time_tpch


def main() -> None:
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "datafusion-hive"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regex for the workloads' names")
    parser.add_argument("--build", type=Path, required=True, help="cargo's release directory")
    parser.add_argument("--data", type=Path, default=cache / "bench-data", help="about 13 GB")
    parser.add_argument(
        "--trino", type=int, metavar="PORT", help="start Trino here; uses the next 10 too"
    )
    parser.add_argument("--tpcds", type=Path, help="a directory with the TPC-DS queries")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the ratios in")
    options = parser.parse_args()
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    options.data.mkdir(parents=True, exist_ok=True)

    with start_service("trino", options.trino) if options.trino else nullcontext() as address:
        files = Files(options.data.resolve(), options.build.resolve())
        name_pattern = re.compile(options.pattern, re.IGNORECASE)
        bench = workloads.Bench(files, lambda name: bool(name_pattern.search(name)), address)
        groups = [
            *(workloads.time_scans(bench, shape) for shape in SHAPES.values()),
            time_readers(bench),
            time_acid(bench),
            workloads.time_partitions(bench),
            *(workloads.time_writes(bench, shape) for shape in SHAPES.values()),
            workloads.time_migration(bench),
            time_merges(bench),
            time_maintenance(bench),
            workloads.time_nested(bench),
            workloads.time_metadata(bench),
            workloads.time_growth(bench, SHAPES["first"]),
            time_log_queries(bench),
            time_tpch(bench),
            time_memory_limit(bench),
            time_tpcds(bench, options.tpcds),
            time_functions(bench),
            time_interfaces(bench),
        ]
        print(TABLE_HEADER)
        results = []
        for result in itertools.chain(*groups):
            print(result.format_row(), flush=True)
            results.append(result)
    if options.chart:
        draw_chart(results, options.chart)


if __name__ == "__main__":
    main()
