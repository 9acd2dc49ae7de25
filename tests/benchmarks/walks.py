"""walks.py OBJECTS list|lost|flat SECONDS: a loop beside a large heap. Prints what its pauses and gc.collect() took.

The flat case climbs and falls back in each step. A lost reference is the dearest case,
since no walk ever finds what keeps it.
"""

import ctypes
import gc
import json
import sys
import time

count, case, seconds = int(sys.argv[1]), sys.argv[2], float(sys.argv[3])
PAUSE = 0.002


class Record:
    def __init__(self, number):
        self.number = number
        self.tags = [number]


def collect():
    began = time.thread_time()
    gc.collect()
    return time.thread_time() - began


gc.disable()
heap, kept, pauses = [Record(number) for number in range(count // 2)], [], [0.0]
collection = min(collect() for _ in range(3))
time.sleep(1)
end = time.monotonic() + seconds
while time.monotonic() < end:
    began = time.thread_time()
    buffer = bytearray(128 << 10)
    if case == "list":
        kept.append(buffer)
    elif case == "lost":
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(buffer))
    elif len(kept) < 20:
        kept.append(buffer)
    else:
        kept.clear()
    time.sleep(0.02)
    is_first_climb = case == "flat" and end - time.monotonic() > seconds - 1
    if (pause := time.thread_time() - began) > PAUSE and not is_first_climb:
        pauses.append(pause)
print(json.dumps({"collection": collection, "longest": max(pauses), "all": sum(pauses), "count": len(pauses) - 1}))
