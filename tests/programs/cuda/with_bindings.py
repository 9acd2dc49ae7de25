"""with_bindings.py leak|fixed: device memory through NVIDIA's cuda-bindings."""

import sys
import time

from cuda.bindings import driver


def checked(answer):
    result, *values = answer
    assert result == driver.CUresult.CUDA_SUCCESS, result
    return values[0] if values else None


def step(fixed):
    memory = checked(driver.cuMemAlloc(1 << 20))  # culprit
    time.sleep(0.004)
    if fixed:
        checked(driver.cuMemFree(memory))


checked(driver.cuInit(0))
checked(driver.cuCtxSetCurrent(checked(driver.cuDevicePrimaryCtxRetain(0))))
for _ in range(50):
    step(sys.argv[1] == "fixed")
