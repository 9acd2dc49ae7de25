"""A thread can be parked in a hook, jump or throw out of it, or vanish from it in a fork. Nothing waits for it, and
it is traced again afterwards."""

import pytest
from harness import MIB, PROGRAMS, mark_in, place

ANY_LIBRARY = PROGRAMS / "libGLX_nvidia.so"


def assert_ends_well(outcome):
    assert outcome.report["command_status"] == 0, outcome.stdout + outcome.stderr
    assert outcome.report["gaps"] == []
    assert outcome.report["coverage"]["host"]["seen"]


@pytest.mark.parametrize("way", ["exit", "_exit", "siglongjmp"])
def test_leaving_from_a_signal_handler(gpuleak, way):
    # Where the signal lands differs each time.
    assert_ends_well(gpuleak.run("sh", "-ec", f"for _ in $(seq 40); do '{PROGRAMS}/exit_in_handler' {way}; done"))


def test_a_collector_that_stops_the_world(gpuleak):
    assert_ends_well(gpuleak.run(PROGRAMS / "stop_the_world"))


@pytest.mark.parametrize("call", ["dlsym", "dlopen"])
def test_the_loader_in_a_child_that_was_forked_during_dlsym(gpuleak, call):
    assert_ends_well(gpuleak.run(PROGRAMS / "fork_then_load", call, ANY_LIBRARY))


@pytest.mark.parametrize("other_thread", ["parked", "reopening"])
def test_no_hook_needs_the_loaders_list(gpuleak, other_thread):
    assert_ends_well(gpuleak.run(PROGRAMS / "loader_is_busy", other_thread, ANY_LIBRARY))


def test_a_thousand_jumps_leave_the_thread_traced(gpuleak):
    outcome = gpuleak.run(PROGRAMS / "jumps_often")
    assert_ends_well(outcome)
    (mapped,) = (row for row in outcome.report["processes"][0]["held"] if row["resource"] == "mmap")
    assert (mapped["objects"], mapped["bytes"]) == (101, 300 * MIB + 4096)


@pytest.mark.parametrize("way", ["throw", "longjmp", "return"])
def test_leaving_a_drivers_callback(gpuleak, way):
    error = gpuleak.run(PROGRAMS / "thrown_through", way).only_error()
    assert (place(error["culprit"]), error["live"]["objects"]) == (mark_in("faults/thrown_through.cpp"), 400)
    gpuleak.run(PROGRAMS / "thrown_through", way, "fixed").assert_clean()
