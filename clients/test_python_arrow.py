"""Exchanges data with PyArrow, pandas, Polars, DuckDB and DataFusion."""

from datetime import date

import datafusion
import duckdb
import pandas
import polars
import pyarrow as pa
import pytest

import dfhive

EXPECTED = {"id": [1, 2], "page": ["/", "/a"], "day": [date(2024, 3, 1), date(2024, 3, 2)]}


def test_result_is_an_arrow_stream(connection):
    result = connection.sql("SELECT * FROM visits ORDER BY id")
    assert pa.table(result).to_pydict() == EXPECTED
    assert polars.DataFrame(result).to_dict(as_series=False) == EXPECTED
    assert duckdb.sql("SELECT sum(id), max(page) FROM result").fetchall() == [(3, "/a")]
    assert result.to_pandas().to_dict("list") == EXPECTED
    assert pa.table(connection.sql("SELECT * FROM visits WHERE false")).shape == (0, 3)


def test_stream_is_read_on_demand(connection):
    endless = connection.sql("SELECT * FROM range(1000000000000000)")
    assert pa.RecordBatchReader.from_stream(endless).read_next_batch().num_rows > 0
    assert repr(endless).endswith("19\n…")


def test_failure_reaches_the_consumer_of_a_stream(connection):
    with pytest.raises(Exception, match="zero"):
        pa.table(connection.sql("SELECT id / 0 FROM visits"))


def test_integers_with_nulls_keep_their_digits_in_pandas(connection):
    frame = connection.sql("SELECT * FROM (VALUES (9007199254740993), (NULL)) t (n)").to_pandas()
    assert frame["n"].tolist() == [9007199254740993, pandas.NA]


def test_display_escapes_values(connection):
    result = connection.sql('SELECT ? AS "<b>"', ["<script>\x1b[2J"])
    assert "<th>&lt;b&gt;</th>" in result._repr_html_()
    assert "<td>&lt;script&gt;\\x1b[2J</td>" in result._repr_html_()
    assert repr(result) == "<b>\n<script>\\x1b[2J"


@pytest.mark.parametrize("dialect", ["datafusion", "trino", "hive"])
@pytest.mark.parametrize(
    "create_frame",
    [pa.table, polars.DataFrame, lambda columns: pandas.DataFrame(columns, index=[7, 3])],
)
def test_registered_frame_is_inserted_and_merged(connection, create_frame, dialect):
    connection.sql(f"SET hive.dialect = '{dialect}'")
    connection.register("Changes", create_frame({"id": [2, 3], "page": ["/b", "/c"]}))
    connection.sql("CREATE TABLE pages (id bigint, page varchar) WITH (type = 'ICEBERG')")
    connection.sql("INSERT INTO pages SELECT * FROM changes WHERE id = 3")
    connection.sql("INSERT INTO pages VALUES (2, '/old')")
    merged = connection.sql(
        "MERGE INTO pages USING changes ON pages.id = changes.id AND changes.page <> '/c'"
        " WHEN MATCHED THEN UPDATE SET page = changes.page"
    )
    assert merged.update_count == 1
    assert sorted(connection.sql("SELECT * FROM pages")) == [(2, "/b"), (3, "/c")]
    with pytest.raises(dfhive.NotFoundError):
        connection.sql("CREATE VIEW stored AS SELECT * FROM changes")
    connection.unregister("changes")
    with pytest.raises(dfhive.NotFoundError):
        connection.sql("SELECT * FROM changes")


def test_datafusion_registers_the_catalog(connection):
    context = datafusion.SessionContext()
    context.register_catalog_provider("hive", connection)
    context.sql("INSERT INTO hive.default.visits VALUES (3, '/b', DATE '2024-03-02')").collect()
    query = "SELECT id FROM hive.default.visits WHERE day = '2024-03-02' AND upper(page) = '/B'"
    assert context.sql(query).to_pydict() == {"id": [3]}


@pytest.mark.parametrize("name", ["is_odd", "isnan"])
def test_filter_calls_the_udf_of_the_datafusion_context(connection, name):
    context = datafusion.SessionContext()
    context.register_catalog_provider("hive", connection)
    is_odd = datafusion.udf(
        lambda ids: pa.array([it % 2 == 1 for it in ids.to_pylist()]),
        [pa.int64()],
        pa.bool_(),
        "immutable",
        name,
    )
    context.register_udf(is_odd)
    query = f"SELECT id FROM hive.default.visits WHERE {name}(id)"
    assert context.sql(query).to_pydict() == {"id": [1]}


def test_other_major_version_of_datafusion_is_rejected(connection, monkeypatch):
    monkeypatch.setattr(datafusion, "__version__", "54.1.0")
    with pytest.raises(dfhive.InterfaceError, match="needs version 55 .* 54.1.0 is installed"):
        datafusion.SessionContext().register_catalog_provider("hive", connection)
