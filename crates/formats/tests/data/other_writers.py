"""Makes the Parquet and Avro test files that Hive did not write. Needs pyarrow and fastavro."""

from datetime import date, datetime
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq

HERE = Path(__file__).parent

# What a Julian writer in New York stores for 1000-01-01 07:03:58 and 2020-07-01 08:00:00.
stored = [datetime(1000, 1, 6, 12), datetime(2020, 7, 1, 12)]
times = pa.table(
    {
        "dt": [date(1000, 1, 6), date(2020, 7, 1)],
        "recent": [date(2020, 7, 1), None],
        "ts": stored,
        "tss": [stored, None],
    }
)
for name, metadata in {
    "hive_new_york": {"writer.time.zone": "America/New_York", "writer.date.proleptic": "false"},
    "spark_2": {"org.apache.spark.version": "2.4.8"},
    "spark_3": {"org.apache.spark.version": "3.5.1"},
}.items():
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    with pq.ParquetWriter(HERE / "parquet" / name, times.schema, **options) as writer:
        writer.write_table(times)
        writer.add_key_value_metadata(metadata)

nanos = pa.table({"ts": pa.array([1_600_000_000_123_456_789, None, -1], pa.timestamp("ns"))})
pq.write_table(
    nanos,
    HERE / "parquet" / "int96_nanos",
    use_deprecated_int96_timestamps=True,
    store_schema=False,
)

point = {
    "type": "record",
    "name": "point",
    "fields": [{"name": "x", "type": "int"}, {"name": "y", "type": "float"}],
}
schema = {
    "type": "record",
    "name": "row",
    "fields": [
        {"name": "Id", "type": "int"},
        {"name": "choice", "type": ["int", "null", "string", point]},
        {"name": "points", "type": {"type": "array", "items": "point"}},
        {
            "name": "level",
            "type": {"type": "enum", "name": "level", "symbols": ["LOW", "HIGH", "RARE"]},
        },
        {"name": "born", "type": {"type": "int", "logicalType": "date"}},
        {"name": "seen", "type": {"type": "long", "logicalType": "timestamp-micros"}},
    ],
}
rows = [
    {
        "Id": 1,
        "choice": 7,
        "points": [{"x": 1, "y": 0.5}],
        "level": "HIGH",
        "born": -719164,
        "seen": 1,
    },
    {"Id": 2, "choice": "s", "points": [], "level": "RARE", "born": 0, "seen": 0},
    {"Id": 3, "choice": None, "points": [], "level": "LOW", "born": 0, "seen": 0},
    {"Id": 4, "choice": {"x": 2, "y": 1.5}, "points": [], "level": "LOW", "born": 0, "seen": 0},
]
with open(HERE / "avro" / "unions", "wb") as file:
    metadata = {"writer.time.zone": "Asia/Tokyo", "writer.proleptic": "false"}
    fastavro.writer(
        file, schema, rows, sync_interval=20, metadata=metadata, sync_marker=b"0123456789abcdef"
    )
