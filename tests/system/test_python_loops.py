"""The loop that a leak is reported against, and its count, on each CPython."""

import pytest
from harness import LEAK, SOURCES, mark_in, place
from pythons import FREE_THREADED, WITH_GIL, python_of

PROGRAM = "python/loops.py"
ROUNDS, BLOCK = 300, 256 << 10
MONITORED = ["3.12", "3.13", "3.14", "3.15"]
# Each case, and the planned length of its loop.
READ_FROM_ITERATORS = {
    "over_range": ROUNDS,
    "over_list": ROUNDS,
    "over_zip": ROUNDS,
    "over_slice": ROUNDS,
    "over_wrapper": ROUNDS,
    "over_loader": None,
    "in_epochs": ROUNDS,
    "around_inner_loop": ROUNDS,
    "broken_off": 10**6,
    "interrupted": 2 * ROUNDS,
    "in_coroutines": None,
    "in_thread": ROUNDS,
    "after_fork": 1000 + ROUNDS,
}
COUNTED_BY_MONITORING = ["over_filter", "while_test", "while_true", "handled"]


def loop_of(gpuleak, version, *arguments):
    outcome = gpuleak.run(python_of(version), SOURCES / PROGRAM, *arguments)
    assert (outcome.status, "Traceback" in outcome.stderr) == (LEAK, False), outcome.text
    return outcome.only_error()["loop"]


def assert_counted_by_calls(loop):
    assert (loop["observed"], loop["iterations"]) == (False, pytest.approx(ROUNDS, rel=0.02))


def assert_counted(loop, case):
    assert place(loop["frame"]) == mark_in(PROGRAM, case)
    assert loop["iterations"] == pytest.approx(ROUNDS, rel=0.02)
    assert loop["bytes_per_iteration"] == pytest.approx(BLOCK, rel=0.2)


@pytest.mark.parametrize("version", WITH_GIL)
@pytest.mark.parametrize("case", READ_FROM_ITERATORS)
def test_a_for_loop_is_counted_from_its_iterator(gpuleak, version, case):
    loop = loop_of(gpuleak, version, case)
    assert_counted(loop, case)
    assert loop["planned"] == READ_FROM_ITERATORS[case]


@pytest.mark.parametrize("version", MONITORED)
@pytest.mark.parametrize("case", COUNTED_BY_MONITORING)
def test_other_loops_and_handlers_are_counted_from_3_12(gpuleak, version, case):
    assert_counted(loop_of(gpuleak, version, case), case)


@pytest.mark.parametrize("case", COUNTED_BY_MONITORING)
def test_before_3_12_they_are_counted_by_their_calls(gpuleak, case):
    assert_counted_by_calls(loop_of(gpuleak, "3.11", case))


@pytest.mark.parametrize("tool", ["under_settrace", "under_profiler"])
@pytest.mark.parametrize(("version", "case"), [("3.11", "over_wrapper"), *((v, "while_test") for v in MONITORED)])
def test_a_loop_is_counted_beside_a_debugger_or_a_profiler(gpuleak, version, case, tool):
    assert_counted(loop_of(gpuleak, version, case, tool), case)


@pytest.mark.parametrize("version", MONITORED)
def test_the_program_can_take_every_id_of_sys_monitoring(gpuleak, version):
    assert_counted_by_calls(loop_of(gpuleak, version, "while_test", "under_late_tools"))
    assert_counted(loop_of(gpuleak, version, "over_range", "under_late_tools"), "over_range")


@pytest.mark.parametrize("version", WITH_GIL + FREE_THREADED)
def test_iterators_that_are_being_freed_do_no_harm(gpuleak, version):
    env = {"MALLOC_MMAP_THRESHOLD_": "65536", "PYTHONMALLOC": "debug"}
    outcome = gpuleak.run(python_of(version), SOURCES / "python/dying_iterators.py", env=env)
    assert (outcome.stdout.split()[0], outcome.status) == ("300", 0), outcome.text


@pytest.mark.parametrize("version", ["3.9", "3.11", "3.12", "3.14"])
@pytest.mark.parametrize("queue", ["queue Queue", "queue LifoQueue", "queue PriorityQueue", "asyncio Queue"])
def test_a_quick_loop_that_fills_a_queue_has_its_limit(gpuleak, version, queue):
    outcome = gpuleak.run(python_of(version), SOURCES / "python/filling_queue.py", *queue.split())
    outcome.assert_clean()
    assert [finding["holders"][0]["limit"] for finding in outcome.findings()] == [400]
