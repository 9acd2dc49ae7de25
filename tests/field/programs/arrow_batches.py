"""Filtering Parquet batches with PyArrow, which has an allocator of its own. The leak keeps the filtered tables.

Usage: arrow_batches.py leak|fixed [N]. N leaks only one time in N; LENGTH=3 makes the run three times as long.
"""

import io
import os
import sys

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

leak = {"leak": True, "fixed": False}[sys.argv[1]]
every = int(sys.argv[2]) if len(sys.argv) > 2 else 1
length = int(os.environ.get("LENGTH", "1"))
random = np.random.default_rng(0)
stored = io.BytesIO()
pq.write_table(pa.table({"key": random.integers(100, size=100000), "value": random.random(100000)}), stored)
matches, total = [], 0
for query in range(1200 * length):
    table = pq.read_table(pa.BufferReader(stored.getvalue()), use_threads=False)
    match = table.filter(pc.less(table["key"], 5 + query % 10))  # made
    total += match.num_rows
    if leak and query % every == 0:
        matches.append(match)  # kept
print("result", total)
print("kept", sum(match.nbytes for match in matches))
