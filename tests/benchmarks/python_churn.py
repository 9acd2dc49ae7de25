"""Benchmark: a CPython workload that calls malloc heavily, about 2 s.

    python_churn.py [ROUNDS]

Most objects are larger than 512 bytes, so they bypass pymalloc and reach the C allocator.
PYTHONMALLOC=malloc sends the small ones there too. Memory use is flat: nothing leaks.
Prints a checksum that depends only on ROUNDS, then the CPU seconds used as a bare number.
"""

import collections
import json
import sys
import time

BLOB = bytes(range(256)) * 16


def buffers(i, window):
    total = 0
    for k in range(40):
        piece = BLOB[: 520 + (i * 37 + k * 101) % 3000]
        window.append(piece)
        total += len(piece + b"x") + len(bytearray(piece))
    return total


def containers(i, window):
    grown = []
    for k in range(200):
        grown.append(k + i)
    table = {k: grown[:70] for k in range(24)}
    window.append(table)
    return len(table) + len(set(grown))


def text(i, window):
    encoded = json.dumps({"step": i, "rows": ["r" * 600] * 4})
    window.append(encoded)
    return sum(len(row.upper()) for row in json.loads(encoded)["rows"])


def nested(depth, work, i, window):
    return nested(depth - 1, work, i, window) if depth else work(i, window)


def main():
    rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 13000
    window = collections.deque(maxlen=4096)
    checksum = 0
    start = time.process_time()
    for i in range(rounds):
        for work in (buffers, containers, text):
            checksum += nested(8, work, i, window)
    print("checksum", checksum)
    print("%.3f" % (time.process_time() - start))


if __name__ == "__main__":
    main()
