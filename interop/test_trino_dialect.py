"""The trino dialect gives Trino's column names, types, rows and errors, and they share views.

Each line of `trino_queries/*.sql` is a query over the tables of `sql-tests/trino/tables`.
"""

import base64
import datetime
import decimal
import math
import re
from pathlib import Path

import pyarrow as pa

from engines import sort_rows

DIRECTORY = Path(__file__).resolve().parent
QUERY_FILES = sorted(DIRECTORY.glob("trino_queries/*.sql"))
ARROW_TYPE_NAMES = {
    "null": "unknown",
    "bool": "boolean",
    "int8": "tinyint",
    "int16": "smallint",
    "int32": "integer",
    "int64": "bigint",
    "float": "real",
    "date32[day]": "date",
    "string": "varchar",
    "string_view": "varchar",
    "binary": "varbinary",
    "binary_view": "varbinary",
}
#: Trino's types that a result has as text.
TEXT_TYPES = r"(var)?char\(\d+\)|json|uuid|ipaddress|interval \w+ to \w+|timestamp with time zone"


def create_tables(trino):
    for file in sorted(DIRECTORY.parent.glob("sql-tests/trino/tables/*.part")):
        for statement in file.read_text().split("statement ok")[1:]:
            trino(statement)


def format_type(arrow_type):
    if pa.types.is_map(arrow_type):
        return f"map({format_type(arrow_type.key_type)},{format_type(arrow_type.item_type)})"
    if pa.types.is_list(arrow_type):
        return f"array({format_type(arrow_type.value_type)})"
    if pa.types.is_struct(arrow_type):
        fields = (f"{field.name} {format_type(field.type)}" for field in arrow_type)
        return re.sub(r"field\d+ ", "", f"row({','.join(fields)})")
    if pa.types.is_decimal(arrow_type):
        return f"decimal({arrow_type.precision},{arrow_type.scale})"
    if pa.types.is_timestamp(arrow_type):
        return "varchar" if arrow_type.tz else "timestamp"
    if pa.types.is_time(arrow_type):
        return "time"
    return ARROW_TYPE_NAMES.get(str(arrow_type), str(arrow_type))


def normalize_type(trino_type):
    name = re.sub(r"(time|timestamp)\(\d+\)", r"\1", trino_type.lower().replace(", ", ","))
    return re.sub(TEXT_TYPES, "varchar", name.replace('"', ""))


def encode_value(value):
    """An Arrow scalar as Trino's client protocol has it."""
    if not value.is_valid:
        return None
    if isinstance(value, pa.MapScalar):
        return {str(encode_value(entry[0])): encode_value(entry[1]) for entry in value.values}
    if isinstance(value, pa.ListScalar):
        return [encode_value(element) for element in value]
    if isinstance(value, pa.StructScalar):
        return [encode_value(field) for field in value.values()]
    if isinstance(value, pa.TimestampScalar) and value.type.unit == "ns":
        return value.cast(pa.string()).as_py().replace("Z", " UTC")
    match item := value.as_py():
        case bytes():
            return base64.b64encode(item).decode()
        case float() if not math.isfinite(item):
            return str(decimal.Decimal(item))
        case float() if isinstance(value, pa.FloatScalar):
            return float(value.cast(pa.string()).as_py())
        case decimal.Decimal():
            return f"{item:f}"
        case datetime.datetime():
            text = item.replace(tzinfo=None).isoformat(" ", get_timespec(value))
            return f"{text} {value.type.tz}" if value.type.tz else text
        case datetime.time():
            return item.isoformat(get_timespec(value))
        case datetime.date():
            return item.isoformat()
    return item


def get_timespec(value):
    return "seconds" if value.type.unit == "s" else "milliseconds"


def round_doubles(value):
    if isinstance(value, dict):
        return sorted((key, round_doubles(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return [round_doubles(item) for item in value]
    return float(f"{value:.12g}") if isinstance(value, float) else value


def describe_result(query, columns, rows):
    is_ordered = re.search(r"ORDER BY ([^()]|\([^()]*\))*$", query)
    return columns, round_doubles(rows) if is_ordered else sort_rows(round_doubles(rows))


def run_on_trino(trino, query):
    """The columns and rows of `query`, or None if it fails."""
    from trino.exceptions import TrinoQueryError

    cursor = trino.connection.cursor(legacy_primitive_types=True)
    try:
        rows = cursor.execute(query).fetchall()
    except TrinoQueryError:
        return None
    columns = [(column.name, normalize_type(column.type_code)) for column in cursor.description]
    return describe_result(query, columns, rows)


def describe_table(query, table):
    columns = [(field.name, format_type(field.type)) for field in table.schema]
    values = ([encode_value(value) for value in column] for column in table.columns)
    return describe_result(query, columns, list(zip(*values, strict=True)))


def find_differences(dfhive, expected):
    """Returns a report for each query whose result is not the one in `expected`."""
    reports = []
    for query, result in zip(expected, dfhive.run_queries(list(expected), "trino"), strict=True):
        if isinstance(result, str):
            is_same = expected[query] is None and not re.search("Internal error|panicked", result)
        else:
            is_same = (result := describe_table(query, result)) == expected[query]
        if not is_same:
            reports.append(f"{query}\n  Trino: {expected[query]}\n  dfhive: {result}")
    return reports


def test_queries_match_trino(dfhive, trino):
    create_tables(trino)
    queries = [line.rstrip(";") for file in QUERY_FILES for line in file.read_text().splitlines()]
    expected = {query: run_on_trino(trino, query) for query in queries}
    reports = find_differences(dfhive, expected)
    assert not reports, "\n".join(reports)
    assert sum(result is not None for result in expected.values()) > 0.8 * len(queries)


VIEWS = [
    "SELECT id, name AS \"full name\", salary / 3 AS third, 'x' AS tag FROM employees WHERE active",
    "SELECT verb, count(*) AS n, max_by(url, time) AS last_url FROM requests GROUP BY verb",
    "SELECT id, from_iso8601_timestamp(iso) AS zoned, CAST(ts AS timestamp(3)) AS ts, d, "
    "CAST(ts AS time) AS t FROM times WHERE id <> 4",
    "SELECT id, json_extract(body, '$.tags') AS tags, TIMESTAMP '2024-01-01 10:00:00' AS t "
    "FROM documents",
    "SELECT id, r, m, transform(items, item -> item.qty) AS quantities, x "
    "FROM collections CROSS JOIN UNNEST(b) AS t (x)",
    "WITH t AS (SELECT id, s FROM texts) SELECT *, rank() OVER (ORDER BY id) AS r FROM t",
    "SELECT v.*, title FROM {prefix}_0 v JOIN departments ON dept_id = id * 10",
]


def test_each_reads_the_others_views(dfhive, trino):
    create_tables(trino)
    creators = {
        "from_us": lambda sql: dfhive(f"SET hive.dialect = 'trino'; {sql}"),
        "from_trino": trino,
    }
    expected = {}
    for index, query in enumerate(VIEWS):
        for prefix, create in creators.items():
            create(f"CREATE VIEW {prefix}_{index} AS {query.format(prefix=prefix)}")
        result = run_on_trino(trino, f"SELECT * FROM from_trino_{index}")
        assert result[1], query
        assert run_on_trino(trino, f"SELECT * FROM from_us_{index}") == result, query
        expected |= {f"SELECT * FROM {prefix}_{index}": result for prefix in creators}
    reports = find_differences(dfhive, expected)
    assert not reports, "\n".join(reports)
