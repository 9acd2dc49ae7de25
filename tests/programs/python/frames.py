"""Leaks a thread a step from each kind of Python frame. It needs only the standard library."""

import asyncio
import ctypes
import threading
import time

libc = ctypes.CDLL(None)
UNJOINED = (ctypes.byref(ctypes.c_ulong()), None, libc.getpid, None)


def plain():
    libc.pthread_create(*UNJOINED)  # plain


def generator():
    while True:
        yield libc.pthread_create(*UNJOINED)  # generator


def delegating():
    yield from generator()  # delegates


async def coroutine():
    libc.pthread_create(*UNJOINED)  # coroutine


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
def callback(_left, _right):
    return libc.pthread_create(*UNJOINED)  # callback


def sort():
    libc.qsort(ctypes.create_string_buffer(2), 2, 1, callback)  # sorts


def dibujá_描画():
    libc.pthread_create(*UNJOINED)  # non-ASCII


class Widget:
    def __init__(self):
        libc.pthread_create(*UNJOINED)  # constructor


def deep(depth):
    if depth:
        return deep(depth - 1)
    return libc.pthread_create(*UNJOINED)  # deep


def loop():
    steps, events = delegating(), asyncio.new_event_loop()
    for _ in range(50):
        plain()  # calls plain
        next(steps)
        events.run_until_complete(coroutine())
        sort()
        dibujá_描画()
        Widget()
        deep(300)
        time.sleep(0.004)
    events.close()


worker = threading.Thread(target=loop)
worker.start()
worker.join()
