"""The rows that the workloads read, as DuckDB queries, in two shapes."""

from dataclasses import dataclass

Columns = dict[str, str]


def parse_columns(declared: str) -> Columns:
    return {name: kind for name, kind in (column.split() for column in declared.split(", "))}


@dataclass(frozen=True)
class Dataset:
    name: str
    columns: Columns
    #: A query for the rows; empty for a TPC-H table.
    rows: str = ""
    #: A query of three columns of `t`, with a filter.
    narrow_query: str = ""
    #: The regular expression of a log, whose rows are one column of lines.
    regex: str = ""

    @property
    def is_nested(self) -> bool:
        return any(kind.startswith(("array", "row")) for kind in self.columns.values())

    @property
    def wide_query(self) -> str:
        """A query that decodes every value and costs little else."""
        summed = ("int", "double", "decimal")
        parts = (
            f"sum({name})" if kind.startswith(summed) else f"max({name})"
            for name, kind in self.columns.items()
        )
        named = (f"{part} AS c{index}" for index, part in enumerate(parts))
        return f"SELECT {', '.join(named)} FROM t"


@dataclass(frozen=True)
class Shape:
    main: Dataset
    json: Dataset
    avro: Dataset
    log: Dataset
    #: The date column of `main`, whose months are its partitions.
    day: str


def pick_value(seed: int, *values: str) -> str:
    return f"{list(values)}[1 + (hash(i, {seed}) % {len(values)})::int]"


def pick_integer(seed: int, limit: int) -> str:
    return f"(hash(i, {seed}) % {limit})::bigint"


MONEY = "decimal(15,2)"
TPCH = {
    name: Dataset(name, parse_columns(declared))
    for name, declared in {
        "region": "r_regionkey bigint, r_name varchar, r_comment varchar",
        "nation": "n_nationkey bigint, n_name varchar, n_regionkey bigint, n_comment varchar",
        "part": "p_partkey bigint, p_name varchar, p_mfgr varchar, p_brand varchar, "
        f"p_type varchar, p_size int, p_container varchar, p_retailprice {MONEY}, "
        "p_comment varchar",
        "supplier": "s_suppkey bigint, s_name varchar, s_address varchar, s_nationkey bigint, "
        f"s_phone varchar, s_acctbal {MONEY}, s_comment varchar",
        "partsupp": "ps_partkey bigint, ps_suppkey bigint, ps_availqty int, "
        f"ps_supplycost {MONEY}, ps_comment varchar",
        "customer": "c_custkey bigint, c_name varchar, c_address varchar, c_nationkey bigint, "
        f"c_phone varchar, c_acctbal {MONEY}, c_mktsegment varchar, c_comment varchar",
        "orders": "o_orderkey bigint, o_custkey bigint, o_orderstatus varchar, "
        f"o_totalprice {MONEY}, o_orderdate date, o_orderpriority varchar, o_clerk varchar, "
        "o_shippriority int, o_comment varchar",
        "lineitem": "l_orderkey bigint, l_partkey bigint, l_suppkey bigint, l_linenumber int, "
        f"l_quantity {MONEY}, l_extendedprice {MONEY}, l_discount {MONEY}, l_tax {MONEY}, "
        "l_returnflag varchar, l_linestatus varchar, l_shipdate date, l_commitdate date, "
        "l_receiptdate date, l_shipinstruct varchar, l_shipmode varchar, l_comment varchar",
    }.items()
}

LINEITEM = Dataset(
    "lineitem",
    TPCH["lineitem"].columns,
    narrow_query="SELECT sum(l_extendedprice) AS a, sum(l_quantity) AS b FROM t "
    "WHERE l_shipdate >= DATE '1994-01-01' AND l_shipdate < DATE '1995-01-01'",
)

AGENT = pick_value(
    7,
    "Mozilla/5.0 (X11; Linux x86_64; rv:120.0) Gecko/20100101 Firefox/120.0",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_1 like Mac OS X) Mobile/15E148",
    "curl/8.4.0",
)
ADDRESS = " || '.' || ".join(["'10'", *(pick_integer(seed, 256) for seed in (1, 2, 3))])
STATUS = pick_value(4, "200", "200", "200", "200", "304", "404", "500")
EVENT = f"""i AS id, {pick_integer(5, 100000)} AS user_id, {STATUS}::int AS status,
    {pick_integer(6, 100000)} / 100 AS amount,
        {pick_value(8, "click", "view", "cart", "buy")} AS kind,
    '/items/' || {pick_integer(9, 1000000)} AS page"""
EVENT_COLUMNS = "id bigint, user_id bigint, status int, amount double, kind varchar, page varchar"
EVENT_QUERY = "SELECT kind, sum(amount) AS a FROM t WHERE status = 200 GROUP BY kind"

EVENTS = Dataset(
    "events",
    parse_columns(EVENT_COLUMNS + ", client varchar, agent varchar, seen varchar, fresh boolean"),
    f"""SELECT {EVENT}, {ADDRESS} AS client, {AGENT} AS agent,
        strftime(make_timestamp((1700000000 + i) * 1000000), '%Y-%m-%dT%H:%M:%SZ') AS seen,
        i % 3 = 0 AS fresh FROM range(2050000) rows(i)""",
    EVENT_QUERY,
)
CLICKS = Dataset(
    "clicks",
    parse_columns(EVENT_COLUMNS),
    f"SELECT {EVENT} FROM range(6000000) rows(i)",
    EVENT_QUERY,
)
ACCESS_LOG = Dataset(
    "access_log",
    parse_columns(
        "client varchar, ident varchar, who varchar, seen varchar, verb varchar, page varchar, "
        "protocol varchar, status int, size bigint, referrer varchar, agent varchar"
    ),
    f"""SELECT {ADDRESS} || ' - - ['
        || strftime(make_timestamp((1700000000 + i) * 1000000), '%d/%b/%Y:%H:%M:%S +0000')
        || '] "' || {pick_value(5, "GET", "GET", "GET", "POST", "PUT")} || ' /items/'
        || {pick_integer(9, 1000000)} || ' HTTP/1.1" ' || {STATUS} || ' '
        || {pick_integer(6, 50000)}
        || ' "https://example.com/' || {pick_integer(8, 1000)} || '" "' || {AGENT} || '"' AS line
        FROM range(1550000) rows(i)""",
    "SELECT verb, sum(size) AS a FROM t WHERE status = 200 GROUP BY verb",
    r'([^ ]*) ([^ ]*) ([^ ]*) \[([^\]]*)\] "([^ ]*) ([^ ]*) ([^"]*)" ([0-9]*) ([0-9]*) '
    r'"([^"]*)" "([^"]*)"',
)

WORDS = (
    "très bon",
    "works",
    "nicht schlecht",
    "as described",
    "とても良い",
    "broke",
    "again",
    "ok",
)
REVIEWS = Dataset(
    "reviews",
    parse_columns(
        "title varchar, review bigint, body varchar, author varchar, helpful int, price double, "
        "verified boolean, country varchar, posted date, stars int"
    ),
    f"""SELECT {pick_value(1, *WORDS)} || ' ' || {pick_value(2, *WORDS)} AS title,
        {pick_integer(3, 10**15)} AS review,
        array_to_string(list_transform(range(2 + {pick_integer(4, 24)}),
            lambda w: {list(WORDS)}[1 + (hash(i * 31 + w) % 8)::int] || (hash(i + w) % 97)), ' ')
            AS body,
        'user-' || md5({pick_integer(5, 300000)}::varchar)[:12] AS author,
        CASE WHEN i % 3 > 0 THEN {pick_integer(6, 500)}::int END AS helpful,
        {pick_integer(7, 10**7)} / 997 AS price, i % 5 > 0 AS verified,
        {pick_value(8, "DE", "JP", "FR", "US", "BR", "IN")} AS country,
        DATE '2020-01-01' + {pick_integer(9, 1461)}::int AS posted,
        1 + {pick_integer(10, 5)}::int AS stars
        FROM range(2000000) rows(i)""",
    "SELECT country, sum(price) AS a FROM t WHERE stars >= 4 GROUP BY country",
)
APP_LOG = Dataset(
    "app_log",
    parse_columns(
        "seen varchar, level varchar, thread varchar, took int, source varchar, said varchar"
    ),
    f"""SELECT strftime(make_timestamp((1700000000 + i) * 1000000), '%Y-%m-%d %H:%M:%S') || '  '
        || {pick_value(1, "INFO", "INFO", "WARN", "ERROR", "DEBUG")} || ' [worker-'
        || {pick_integer(2, 64)}
        || '] ' || {pick_integer(3, 9000)} || 'ms com.example.'
        || {pick_value(4, "Cart", "Search", "Pay")}
        || ': ' || {pick_value(5, *WORDS)} || ' ' || md5(i::varchar) AS line
        FROM range(2000000) rows(i)""",
    "SELECT source, sum(took) AS a FROM t WHERE level = 'WARN' GROUP BY source",
    r"(\d{4}-\d{2}-\d{2} \d{2}:\d{2}:\d{2})\s+(\w+) \[(.*?)\] (\d+)ms (\S+): (.*)",
)

SHAPES = {
    "first": Shape(LINEITEM, EVENTS, CLICKS, ACCESS_LOG, "l_shipdate"),
    "second": Shape(REVIEWS, REVIEWS, REVIEWS, APP_LOG, "posted"),
}

ORDERS = Dataset(
    "nested_orders",
    {
        "id": "bigint",
        "tags": "array(varchar)",
        "buyer": "row(city varchar, age int)",
        "amounts": "array(double)",
    },
    f"""SELECT i AS id,
        list_transform(range({pick_integer(1, 6)}), lambda w: 'tag' || hash(i + w) % 50) AS tags,
        {{'city': 'city' || {pick_integer(2, 900)}, 'age': {pick_integer(3, 80)}::int}} AS buyer,
        list_transform(range({pick_integer(4, 8)}), lambda w: hash(i * 7 + w) % 10000 / 100)
        AS amounts
        FROM range(2000000) rows(i)""",
    "SELECT max(tags[1]) AS a, sum(amounts[1]) AS b, sum(buyer.age) AS c FROM t WHERE id % 2 = 0",
)
