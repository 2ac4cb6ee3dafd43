"""Writes arrow-*.orc with the ORC C++ library inside pyarrow."""

import pyarrow as pa
import pyarrow.orc as orc

rows = range(3000)
table = pa.table(
    {
        "id": pa.array(rows, pa.int32()),
        "key": pa.array([(i * 7919) % 3001 - 1500 for i in rows], pa.int64()),
        "name": pa.array([None if i % 7 == 0 else f"name-é-{(i * 7919) % 3001}" for i in rows]),
        "at": pa.array([(i - 1500) * 250_001 for i in rows], pa.timestamp("us")),
    }
)
common = dict(row_index_stride=500, compression_strategy="compression")
orc.write_table(table, "arrow-0.11.orc", file_version="0.11", compression="zlib", **common)
orc.write_table(
    table,
    "arrow-bloom.orc",
    compression="lz4",
    bloom_filter_columns=[2, 3],
    bloom_filter_fpp=0.001,
    **common,
)
