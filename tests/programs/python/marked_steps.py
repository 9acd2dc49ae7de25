"""Leaks two threads in each marked step."""

import ctypes
import time

import gpuleak

libc = ctypes.CDLL(None)
for _ in range(60):
    for _ in range(2):
        libc.pthread_create(ctypes.byref(ctypes.c_ulong()), None, libc.getpid, None)
    gpuleak.step()
    time.sleep(0.004)
