"""Compares the answers of generated queries with DuckDB's.

DFHIVE_QUERY_COUNT sets the number of queries, and DFHIVE_FIRST_SEED the seed of the first one.
"""

import os
from collections import Counter
from itertools import groupby

import duckdb
import pytest

from query_generator import COLUMNS, ROW_COUNTS, SQL_TYPES, QueryGenerator, generate_rows

FIRST_SEED = int(os.environ.get("DFHIVE_FIRST_SEED", 0))
QUERY_COUNT = int(os.environ.get("DFHIVE_QUERY_COUNT", 300))
QUERIES_PER_DATASET = 500
TABLE_PROPERTIES = {
    "t1": "partitioned_by = ARRAY['k']",
    "t2": "partitioned_by = ARRAY['s', 'k'], format = 'ORC'",
    "t3": "type = 'iceberg', partitioning = ARRAY['s']",
    "t4": "partitioned_by = ARRAY['k']",
}


def create_tables(dfhive, reference, seed):
    columns = ", ".join(f"{name} {SQL_TYPES[kind]}" for name, kind in COLUMNS.items())
    statements = []
    for index, (table, row_count) in enumerate(ROW_COUNTS.items()):
        create = f"CREATE TABLE {table} ({columns})"
        reference.execute(create)
        statements.append(f"{create} WITH ({TABLE_PROPERTIES[table]})")
        if row_count:
            statements.append(
                f"INSERT INTO {table} VALUES {generate_rows(seed + index, row_count)}"
            )
            reference.execute(statements[-1])
    dfhive("; ".join(statements))


def count_rows(table):
    return Counter(zip(*(column.to_pylist() for column in table.columns), strict=True))


def query_without_optimizer(reference, query):
    """DuckDB's optimizer changes the answer of about one query in 50,000."""
    cursor = reference.cursor().execute("PRAGMA disable_optimizer")
    return Counter(cursor.execute(query).fetchall())


def find_differences(dfhive, seeds):
    """Returns a report of each query on which the engines differ, and the number compared."""
    # DuckDB's join elimination fails an internal assertion on a few of the queries.
    reference = duckdb.connect(config={"threads": 1, "disabled_optimizers": "join_elimination"})
    create_tables(dfhive, reference, seeds[0] // QUERIES_PER_DATASET)
    expected = {}
    for seed in seeds:
        query = QueryGenerator(seed).generate_statement()
        try:
            expected[seed, query] = Counter(reference.execute(query).fetchall())
        except (duckdb.BinderException, duckdb.NotImplementedException, duckdb.OutOfRangeException):
            continue
    results = dfhive.run_queries([query for _, query in expected])
    results = (result if isinstance(result, str) else count_rows(result) for result in results)
    reports = [
        f"seed {seed}: {query}\n  expected: {rows}\n  actual: {actual}"
        for ((seed, query), rows), actual in zip(expected.items(), results, strict=True)
        if actual != rows and actual != query_without_optimizer(reference, query)
    ]
    return reports, len(expected)


def split_seeds():
    seeds = range(FIRST_SEED, FIRST_SEED + QUERY_COUNT)
    return [list(group) for _, group in groupby(seeds, lambda seed: seed // QUERIES_PER_DATASET)]


@pytest.mark.parametrize("seeds", split_seeds(), ids=lambda seeds: f"{seeds[0]}-{seeds[-1]}")
@pytest.mark.parametrize("join", ["hash", "sort_merge"])
def test_generated_queries_match_duckdb(embedded, monkeypatch, seeds, join):
    """A cluster uses sort-merge joins, and so does a MERGE that exceeds the memory limit."""
    monkeypatch.setenv("DATAFUSION_OPTIMIZER_PREFER_HASH_JOIN", str(join == "hash").lower())
    reports, compared_count = find_differences(embedded, seeds)
    assert not reports, "\n".join(sorted(reports, key=len))
    assert compared_count >= 0.9 * len(seeds)
