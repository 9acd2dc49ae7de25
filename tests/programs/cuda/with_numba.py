"""with_numba.py leak|fixed: device arrays of numba-cuda, kept in a list or dropped."""

import sys
import time

import numpy as np
from numba import cuda

history = []


def step(values, fixed):
    on_device = cuda.to_device(values)  # culprit
    assert (on_device.copy_to_host() == values).all()
    time.sleep(0.004)
    if not fixed:
        history.append(on_device)


for number in range(50):
    step(np.full(1 << 16, number, np.float32), sys.argv[1] == "fixed")
