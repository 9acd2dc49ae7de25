"""loops.py CASE [TOOL]: keeps a block in each of 300 iterations of one kind of loop, whose line is marked CASE."""

import asyncio
import concurrent.futures
import itertools
import os
import sys
import threading

ROUNDS, BLOCK = 300, 256 << 10
kept = []


def leak():
    kept.append(bytearray(BLOCK))


def with_progress(items):
    for item in items:
        yield item
        str(item)


def odd_only(items):
    for item in items:
        if item % 2:
            yield item


class _SingleProcessDataLoaderIter:
    """Keeps its count as PyTorch's does."""

    def __init__(self):
        self._num_yielded = 0

    def __iter__(self):
        return self

    def __next__(self):
        if self._num_yielded == ROUNDS:
            raise StopIteration
        self._num_yielded += 1


def over_range():
    for _ in range(50, 50 + ROUNDS):  # over_range
        leak()


def over_list():
    for _index, _item in enumerate([0] * ROUNDS, 1):  # over_list
        leak()


def over_zip():
    for _ in zip(dict.fromkeys(range(ROUNDS)), (0,) * (2 * ROUNDS)):  # over_zip
        leak()


def over_slice():
    for _ in itertools.islice(itertools.cycle("ab"), ROUNDS):  # over_slice
        leak()


def over_wrapper():
    for _ in with_progress(range(10, 10 + ROUNDS)):  # over_wrapper
        leak()


def over_loader():
    for _ in _SingleProcessDataLoaderIter():  # over_loader
        leak()


def in_epochs():
    for _epoch in range(4):
        for _batch in range(ROUNDS // 4):  # in_epochs
            leak()


def around_inner_loop():
    for _step in range(ROUNDS):  # around_inner_loop
        for _layer in range(2):
            kept.append(bytearray(BLOCK // 2))


def broken_off():
    for step in range(10**6):  # broken_off
        leak()
        if step + 1 == ROUNDS:
            break


def interrupted():
    def work(step):
        leak()
        if step + 1 == ROUNDS:
            raise KeyboardInterrupt

    try:
        for step in range(2 * ROUNDS):  # interrupted
            work(step)
    except KeyboardInterrupt:
        pass


def in_coroutines():
    async def task():
        for _ in range(ROUNDS // 2):  # in_coroutines
            leak()
            await asyncio.sleep(0)

    async def both():
        await asyncio.gather(task(), task())

    asyncio.run(both())


def in_thread():
    def work():
        for _ in range(ROUNDS):  # in_thread
            leak()

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


def after_fork():
    is_child = False
    for step in range(1000 + ROUNDS):  # after_fork
        if step == 999 and not (is_child := os.fork() == 0):
            os.wait()
            return
        if is_child and step > 999:
            leak()


def over_filter():
    for _ in odd_only(range(2 * ROUNDS)):  # over_filter
        leak()


def while_test():
    done = 0
    while done < ROUNDS:  # while_test
        done += 1
        leak()
        if done % 2:
            continue
        str(done)


def while_true():
    while True:  # while_true
        try:
            leak()
            {}[len(kept)]
        except KeyError:
            if len(kept) == ROUNDS:
                break


def handled():
    def handle(_request):  # handled
        leak()

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        list(pool.map(handle, range(ROUNDS)))


def under_settrace(case):
    lines = []

    def trace(frame, event, _argument):
        if event == "line" and frame.f_code is leak.__code__:
            lines.append(frame.f_lineno)
        return trace

    sys.settrace(trace)
    case()
    sys.settrace(None)
    assert len(lines) == ROUNDS


def under_profiler(case):
    import cProfile

    with cProfile.Profile() as profile:
        case()
    assert [entry.callcount for entry in profile.getstats() if entry.code is leak.__code__] == [ROUNDS]


def under_late_tools(case):
    """Half way through, other tools take every id. They must be told of just the events that they ask for."""
    monitoring, starts, strays, plain_leak = sys.monitoring, [], [], leak

    def leak_and_take_ids():
        plain_leak()
        for tool in range(6) if len(kept) == ROUNDS // 2 else ():
            monitoring.use_tool_id(tool, "other")
            monitoring.register_callback(tool, monitoring.events.PY_START, lambda code, _: starts.append(code))
            monitoring.register_callback(tool, monitoring.events.JUMP, lambda *event: strays.append(event))
            monitoring.set_local_events(tool, plain_leak.__code__, monitoring.events.PY_START)

    globals()["leak"] = leak_and_take_ids
    case()
    assert (starts, strays) == ([plain_leak.__code__] * 6 * (ROUNDS // 2), [])


chosen, *tools = (globals()[name] for name in sys.argv[1:])
tools[0](chosen) if tools else chosen()
