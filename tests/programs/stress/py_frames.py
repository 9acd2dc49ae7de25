"""Calls malloc without the GIL from awkward Python frames, up to and during interpreter shutdown.

Breaks a frame reader that trusts shim frames, code object addresses or a finalised thread state.
"""

import ctypes
import threading

from planted import plant_leak

libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
libc.malloc.argtypes = [ctypes.c_size_t]
libc.free.argtypes = [ctypes.c_void_p]


def allocate(malloc=libc.malloc, free=libc.free):
    block = malloc(4 << 20)
    assert block
    free(block)
    return 1


class Allocating:
    def __init__(self):
        self.count = allocate()

    def __del__(self, allocate=allocate):
        allocate()


def generator(depth):
    yield allocate()
    if depth:
        yield from generator(depth - 1)


def recurse(depth):
    return recurse(depth - 1) if depth else allocate()


def forever():
    while True:
        recurse(5)


total = 0
for i in range(300):
    scope = {"allocate": allocate}
    exec(compile("\n" * i + "def f\u00e9\u65e5(): return allocate()", f"gen\U0001f600{i}.py", "exec"), scope)
    total += scope.pop("f\u00e9\u65e5")() + Allocating().count + sum(generator(3))
total += recurse(900)
assert total == 1801, total
plant_leak()
for _ in range(2):
    threading.Thread(target=forever, daemon=True).start()
freed_at_shutdown = Allocating()
print("python frames ok")
