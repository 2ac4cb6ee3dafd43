"""Times the scan of a transactional table that Trino wrote. No other peer reads one."""

from collections.abc import Iterator
from functools import partial
from urllib.parse import urlsplit

import peers
from datasets import LINEITEM
from isolation import run_isolated
from servers import start_service
from timing import Result
from workloads import Bench, time_peer, time_query

CHANGES = [
    "CREATE TABLE changed WITH (format = 'ORC', transactional = true, "
    "bucketed_by = ARRAY['l_orderkey'], bucket_count = 2) AS SELECT * FROM t",
    "DELETE FROM changed WHERE l_partkey % 20 = 0",
    "UPDATE changed SET l_quantity = 1 WHERE l_partkey % 20 = 1",
]


def time_acid(bench: Bench) -> Iterator[Result]:
    """This needs a Hive Metastore, and so a Trino of its own."""
    if not bench.trino or not bench.is_selected(name := "ACID, all columns (lineitem)"):
        return
    port = (urlsplit(bench.trino).port or 0) + 1
    source = bench.files.get_table(LINEITEM, "parquet").format_ddl()
    sql = LINEITEM.wide_query.replace(" FROM t", " FROM changed")
    with (
        start_service("hive-metastore", port + 1) as metastore,
        start_service("trino", port, TRINO_METASTORE_URI=metastore) as address,
    ):
        connect = partial(peers.connect_trino, address, source)
        run_isolated(lambda: list(map(connect(), CHANGES)))
        settings = f"metastore: {{type: thrift, uri: '{metastore}'}}"
        with bench.create_dfhive("SHOW TABLES", settings) as dfhive:
            result = time_query(name, dfhive, sql)
        result.note = "5% of the rows deleted, and 5% updated"
        result.compare("Trino", time_peer(connect, sql, 4))
    yield result
