"""Times queries that people run on logs, over a wide and nested Parquet table."""

import statistics
from collections.abc import Callable, Iterator
from functools import partial

import peers
from cli import Dfhive
from datasets import ADDRESS, AGENT, STATUS, Dataset, parse_columns, pick_integer, pick_value
from files import Table
from slow_s3 import SlowS3
from timing import Measurement, Result, measure_time
from workloads import Bench, time_peer

EVENTS = Dataset(
    "log_events",
    parse_columns(
        "id bigint, request varchar, method varchar, region varchar, status bigint, size bigint, "
        "millis bigint, account bigint, client varchar, url varchar, agent varchar, message varchar"
    )
    | {
        "device": "row(os varchar, brand varchar)",
        "spans": "array(row(name varchar, cost bigint))",
    },
    f"""SELECT i AS id, md5(i::varchar) AS request,
    {pick_value(21, "GET", "GET", "GET", "POST", "PUT")} AS method,
    'region-' || {pick_integer(22, 20)} AS region, ({STATUS})::bigint AS status,
    {pick_integer(23, 10**12)} AS size, {pick_integer(24, 5000)} AS millis,
    {pick_integer(25, 200000)} AS account, {ADDRESS} AS client,
    'https://shop.example.com/items/' || {pick_integer(26, 400000)} AS url, {AGENT} AS agent,
    {pick_value(27, "served", "cached", "retried", "upstream timeout")} || ' after '
        || {pick_integer(28, 100000)} || ' ms on worker ' || {pick_integer(29, 500)} AS message,
    {{'os': {pick_value(30, "android", "ios", "linux", "windows")},
        'brand': 'brand-' || {pick_integer(31, 30)}}} AS device,
    list_transform(range({pick_integer(32, 4)}),
        lambda n: {{'name': 'step-' || n, 'cost': (hash(i + n) % 1000)::bigint}}) AS spans
    FROM range(4000000) rows(i)""",
)
WIDE = "id, request, client, url, agent, message"
QUERIES = {
    "lookup": f"SELECT {WIDE} FROM t WHERE request = 'e10adc3949ba59abbe56e057f20f883e'",
    "top 10": f"SELECT {WIDE} FROM t ORDER BY size DESC LIMIT 10",
    "selective numbers": "SELECT count(*) AS n, max(url) FROM t WHERE millis < 5",
    "string equality": "SELECT count(*) AS n, sum(millis) FROM t WHERE region = 'region-7'",
    "LIKE": "SELECT count(*) FROM t WHERE message LIKE '%timeout after 12%'",
    "two small keys": "SELECT min(id), sum(millis) FROM t GROUP BY region, method",
    "400,000 URLs": "SELECT url, sum(size) AS n FROM t GROUP BY url ORDER BY n DESC LIMIT 10",
    "distinct count": "SELECT region, count(DISTINCT account) FROM t GROUP BY region",
    "struct fields": "SELECT min(id), count(*) AS n FROM t WHERE device.os = 'ios' "
    "GROUP BY device.brand",
}

#: A second table, which was generated after the tuning.
JOBS = Dataset(
    "log_jobs",
    parse_columns(
        "job bigint, revision varchar, pool varchar, verdict varchar, output_size bigint, "
        "exit_code int, author bigint, target varchar, last_line varchar, load double"
    )
    | {"runner": "row(arch varchar, image varchar)", "steps": "array(bigint)"},
    f"""SELECT i AS job, upper(md5(i::varchar))[:20] AS revision,
    'pool-' || {pick_integer(61, 25)} AS pool,
    {pick_value(62, "passed", "passed", "passed", "failed", "flaky", "cancelled")} AS verdict,
    {pick_integer(63, 10**13)} AS output_size, {pick_integer(64, 256)}::int AS exit_code,
    {pick_integer(65, 120000)} * 7919 AS author,
    '//services/module' || {pick_integer(66, 250000)} || ':tests' AS target,
    CASE WHEN i % 10 > 0 THEN {pick_value(67, "assertion failed", "linking", "killed by signal")}
        || ' at line ' || {pick_integer(68, 70000)} END AS last_line,
    {pick_integer(69, 6400)} / 100 AS load,
    {{'arch': {pick_value(70, "x86_64", "aarch64", "riscv64")},
        'image': 'image-' || {pick_integer(71, 45)}}} AS runner,
    list_transform(range({pick_integer(72, 5)}), lambda n: (hash(i + n) % 900)::bigint) AS steps
    FROM range(4500000) rows(i)""",
)
JOB_COLUMNS = "job, revision, pool, target"
JOB_QUERIES = {
    "lookup": f"SELECT {JOB_COLUMNS} FROM t WHERE revision = 'C33367701511B4F6020E'",
    "top 10": f"SELECT {JOB_COLUMNS} FROM t ORDER BY output_size DESC LIMIT 10",
    "selective numbers": "SELECT count(*) AS n, max(target) FROM t WHERE exit_code = 137",
    "string equality": "SELECT count(*) AS n, sum(load) FROM t WHERE verdict = 'flaky'",
    "LIKE": "SELECT count(*) FROM t WHERE last_line LIKE '%signal at line 41%'",
    "two small keys": "SELECT min(job), sum(exit_code) FROM t GROUP BY pool, verdict",
    "many keys": "SELECT target, sum(output_size) AS n FROM t GROUP BY target "
    "ORDER BY n DESC LIMIT 10",
    "distinct count": "SELECT pool, count(DISTINCT author) FROM t GROUP BY pool",
    "struct fields": "SELECT min(job), count(*) AS n FROM t WHERE runner.arch = 'aarch64' "
    "GROUP BY runner.image",
}
Readers = dict[str, Callable[[], peers.Engine]]


def compare_query(name: str, dfhive: Dfhive, readers: Readers, sql: str) -> Result:
    result = Result(name, measure_time(partial(dfhive.run, sql)))
    for peer, engine in readers.items():
        result.compare(peer, time_peer(engine, sql, 1, result.peer_limit))
    return result


def compare_local_query(bench: Bench, name: str, table: Table, sql: str) -> Result:
    readers: Readers = {
        peer: partial(engine, table)
        for peer, engine in peers.list_readers(table).items()
        if peer != "DataFusion"
    }
    with bench.create_dfhive(table.format_ddl()) as dfhive:
        return compare_query(name, dfhive, readers, sql)


def summarize_results(name: str, results: list[Result]) -> Result:
    """The geometric means of the times."""
    seconds = statistics.geometric_mean(result.dfhive.seconds for result in results)
    fastest = statistics.geometric_mean(min(result.peers.values()) for result in results)
    worst = min(results, key=lambda result: result.ratio or 0)
    note = f"lowest on {worst.name.removeprefix('Log query, ')}: {worst.ratio:.1f}x"
    return Result(name, Measurement(seconds, []), 1.5, None, {"the fastest on each": fastest}, note)


def time_log_queries(bench: Bench) -> Iterator[Result]:
    results = []
    for name, sql in QUERIES.items():
        if bench.is_selected(name := f"Log query, {name}"):
            table = bench.files.get_table(EVENTS, "parquet")
            results.append(compare_local_query(bench, name, table, sql))
            yield results[-1]
    if len(results) == len(QUERIES):
        yield summarize_results("Log queries, geometric mean", results)
    for writer in ("DuckDB", "pyarrow", "Polars"):
        if bench.is_selected(name := f"Second log table, written by {writer}"):
            table = bench.files.get_table(JOBS, "parquet")
            if writer != "DuckDB":
                table = bench.files.get_parquet_copy(JOBS, writer)
            queries = JOB_QUERIES.items()
            results = [compare_local_query(bench, label, table, sql) for label, sql in queries]
            yield summarize_results(name, results)
    if bench.is_selected(name := "First log table on S3"):
        yield time_on_s3(bench, name, bench.files.get_table(EVENTS, "parquet"))


def time_on_s3(bench: Bench, name: str, table: Table) -> Result:
    ddl = table.format_ddl().replace(f"file://{table.directory}", "s3://lake/t")
    with SlowS3(table.directory) as s3, bench.create_dfhive(ddl, s3.setting) as dfhive:
        readers = peers.list_directory_readers("s3://lake/t", s3.address, is_hourly=False)
        results = [compare_query(label, dfhive, readers, sql) for label, sql in QUERIES.items()]
        s3.requests.value = s3.sent_bytes.value = 0
        dfhive.run(";".join(QUERIES.values()))
        result = summarize_results(name, results)
        result.note += f"; {s3.requests.value:,} requests, {s3.sent_bytes.value / 1e6:.0f} MB"
        return result
