"""Other engines read our tables after UPDATE, MERGE, DELETE and optimize, and we read Trino's."""

import pytest
from pyiceberg.table import StaticTable

from engines import convert_arrow_rows, sort_rows

PROPERTIES = "partitioning = ARRAY['k']"
INSERT = "INSERT INTO {t} VALUES (1, 10, 'a'), (2, 20, 'a'), (3, 30, 'a'), (4, 40, NULL)"

# Each statement, with the table's rows after it.
STEPS = [
    ("DELETE FROM {t} WHERE n = 2", [[1, 10, "a"], [3, 30, "a"], [4, 40, None]]),
    ("UPDATE {t} SET v = v + 1, k = 'b' WHERE n = 1", [[1, 11, "b"], [3, 30, "a"], [4, 40, None]]),
    (
        "MERGE INTO {t} t USING (VALUES (1), (4), (5)) s (n) ON t.n = s.n "
        "WHEN MATCHED AND t.k IS NULL THEN DELETE WHEN MATCHED THEN UPDATE SET v = 0 "
        "WHEN NOT MATCHED THEN INSERT VALUES (s.n, 50, 'a')",
        [[1, 0, "b"], [3, 30, "a"], [5, 50, "a"]],
    ),
    ("ALTER TABLE {t} EXECUTE optimize", [[1, 0, "b"], [3, 30, "a"], [5, 50, "a"]]),
]


def create_table(engine, mode, version):
    modes = ", ".join(f"'write.{name}.mode' = '{mode}'" for name in ("delete", "update", "merge"))
    engine(
        "CREATE TABLE t (n int, v int, k varchar) "
        f"WITH (type = 'iceberg', format_version = {version}, {PROPERTIES}); "
        f"ALTER TABLE t SET TBLPROPERTIES ({modes}); {INSERT.format(t='t')}"
    )


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("mode", ["copy-on-write", "merge-on-read"])
def test_pyiceberg_reads_each_change(embedded, mode, version):
    create_table(embedded, mode, version)
    for statement, expected in STEPS:
        embedded(statement.format(t="t"))
        table = StaticTable.from_metadata(embedded.get_metadata_file("t"))
        assert convert_arrow_rows(table.scan().to_arrow()) == sort_rows(expected), statement


@pytest.mark.parametrize("mode", ["copy-on-write", "merge-on-read"])
@pytest.mark.parametrize("trino_parity", [0, 1])
def test_trino_and_dfhive_alternate_changes(dfhive, trino, schema, mode, trino_parity):
    create_table(dfhive, mode, 2)
    name = f"iceberg.{schema}.t"
    for index, (statement, expected) in enumerate(STEPS):
        if index % 2 == trino_parity:
            trino(statement.format(t=name))
        else:
            dfhive(statement.format(t="t"))
        assert trino(f"SELECT * FROM {name}") == sort_rows(expected), statement
        assert dfhive("SELECT * FROM t") == sort_rows(expected), statement
