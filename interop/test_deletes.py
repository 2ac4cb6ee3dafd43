"""Equality deletes and deletion vectors, made by the specification: no engine here writes them."""

import json
import struct
import zlib
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
from pyroaring import BitMap


def to_local_path(location):
    return Path(location.removeprefix("file://"))


def read_avro(path):
    with path.open("rb") as file:
        reader = fastavro.reader(file)
        return json.loads(reader.metadata["avro.schema"]), list(reader)


def write_avro(path, schema, records):
    with path.open("wb") as file:
        fastavro.writer(file, schema, records)


def add_delete_file(engine, path, sequence, describe):
    """Lists `path` in the current snapshot. `describe` takes the oldest data file's entry."""
    snapshot = engine('SELECT manifest_list FROM "t$snapshots" ORDER BY committed_at DESC LIMIT 1')
    manifest_list = to_local_path(snapshot[0][0])
    list_schema, manifests = read_avro(manifest_list)
    oldest = min(manifests, key=lambda manifest: manifest["sequence_number"])
    schema, [entry] = read_avro(to_local_path(oldest["manifest_path"]))
    data = entry["data_file"]
    own = {"file_path": str(path), "file_size_in_bytes": path.stat().st_size}
    unknown = dict.fromkeys(["lower_bounds", "upper_bounds", "value_counts", "null_value_counts"])
    manifest = path.with_suffix(".avro")
    write_avro(manifest, schema, [entry | {"data_file": data | own | unknown | describe(data)}])
    numbers = {"sequence_number": sequence, "min_sequence_number": sequence}
    deletes = oldest | numbers | {"manifest_path": str(manifest), "content": 1}
    write_avro(manifest_list, list_schema, [*manifests, deletes])


def test_equality_deletes_apply_to_older_files_only(embedded, tmp_path):
    embedded("CREATE TABLE t (n bigint, word varchar, rest bigint) WITH (type = 'iceberg')")
    embedded("INSERT INTO t VALUES (1, 'a', 0), (1, 'b', 0), (2, NULL, 0), (3, 'c', 0)")
    embedded("INSERT INTO t VALUES (1, 'a', 9)")
    fields = [("n", pa.int64(), "1"), ("word", pa.string(), "2")]
    schema = pa.schema(pa.field(n, t, metadata={"PARQUET:field_id": id}) for n, t, id in fields)
    pq.write_table(pa.table([[1, 2], ["a", None]], schema), file := tmp_path / "equal.parquet")
    add_delete_file(embedded, file, 2, lambda _: {"content": 2, "equality_ids": [1, 2]})
    assert embedded("SELECT * FROM t") == [[1, "a", 9], [1, "b", 0], [3, "c", 0]]
    assert embedded("SELECT count(*) FROM t") == [[3]]
    embedded("ALTER TABLE t DROP COLUMN word")
    assert embedded("SELECT * FROM t") == [[1, 0], [1, 9], [3, 0]]


def test_a_deletion_vector_removes_rows_by_position(embedded, tmp_path):
    embedded(
        "SET datafusion.execution.target_partitions = 1; CREATE TABLE t "
        "WITH (type = 'iceberg', format_version = 3) AS SELECT value AS n FROM range(20000)"
    )
    positions = [0, 8191, 8192, 19999]
    body = (
        bytes([0xD1, 0xD3, 0x39, 0x64]) + struct.pack("<qi", 1, 0) + BitMap(positions).serialize()
    )
    blob = struct.pack(">i", len(body)) + body + struct.pack(">I", zlib.crc32(body))
    (file := tmp_path / "vector.puffin").write_bytes(b"PFA1" + blob)

    def describe(data):
        blob_range = {"content_offset": 4, "content_size_in_bytes": len(blob)}
        kind = {"content": 1, "file_format": "PUFFIN", "record_count": len(positions)}
        return blob_range | kind | {"referenced_data_file": data["file_path"]}

    add_delete_file(embedded, file, 1, describe)
    expected = [[19996, sum(range(20000)) - sum(positions)]]
    assert embedded("SELECT count(*), sum(n) FROM t") == expected
    embedded("ALTER TABLE t EXECUTE optimize")
    assert embedded("SELECT count(*), sum(n) FROM t") == expected
    assert embedded('SELECT content FROM "t$files"') == [[0]]
