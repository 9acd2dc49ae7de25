"""Allocates while the iterators of the loops around the allocation are being freed, or changed by another thread."""

import contextlib
import ctypes
import sys
import threading

libc = ctypes.CDLL(None)  # its calls let go of the GIL
libc.malloc.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
finalised = 0


def allocate():
    libc.free(libc.malloc(2 << 20))


def allocates_when_closed():
    global finalised
    try:
        while True:
            yield
    finally:
        allocate()
        finalised += 1


def raises_in_nested_loops():
    for _outer in allocates_when_closed():
        # Each of these is large enough to have a mapping of its own, which is gone when the outer one is closed.
        for _middle in enumerate(tuple(range(200)) * 500):
            for _inner in zip([None] * 100_000, dict.fromkeys(range(3))):
                allocate()
                raise KeyError


def shares_an_iterator():
    items = (item for item in zip(tuple(range(200)) * 500, range(2000)))
    lock = threading.Lock()

    def take():
        while True:
            with lock:
                if next(items, None) is None:
                    return
            for _ in shared:
                allocate()
                break

    shared = iter([0] * 1000)
    threads = [threading.Thread(target=take) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


for _ in range(300):
    with contextlib.suppress(KeyError):
        raises_in_nested_loops()
sys.setswitchinterval(1e-5)
shares_an_iterator()
print(finalised)
