"""use_pool.py LIBRARY FIRST_MIB MIB_A_STEP: makes a stand-in pool grow at the start, and in each of 50 steps."""

import ctypes
import sys
import time

pool = ctypes.CDLL(sys.argv[1])
first, each = (ctypes.c_size_t(int(argument) << 20) for argument in sys.argv[2:])
assert pool.pool_grow(first) == 0
for _ in range(50):
    bytes(1 << 16)  # the step's own work
    if each:
        assert pool.pool_grow(each) == 0  # culprit
    time.sleep(0.005)
