"""Threads that pile up, and the ways of starting them that do no harm."""

import pytest
from harness import PROGRAMS, mark_in, place

pytestmark = pytest.mark.virtual_clock


@pytest.mark.parametrize(
    ("way", "mark", "says"),
    [
        ("unjoined", "posix", "not joined"),
        ("c11_unjoined", "c11", "not joined"),
        ("never_ending", "posix", "still running"),
    ],
)
def test_a_thread_left_every_step_is_found(gpuleak, way, mark, says):
    outcome = gpuleak.run(PROGRAMS / "threads", way)
    error = outcome.only_error()
    assert (error["domain"], error["resource"], error["live"]["objects"]) == ("thread", "thread", 60)
    assert place(error["culprit"]) == mark_in("process/threads.c", mark)
    assert says in error["summary"]


@pytest.mark.parametrize(
    "way",
    [
        "joined",
        "tryjoined",
        "detached",
        "born_detached",
        "self_detached",
        "c11_joined",
        "c11_detached",
        "pool",
        "lazy_pool",
    ],
)
def test_threads_that_do_not_pile_up_are_clean(gpuleak, way):
    outcome = gpuleak.run(PROGRAMS / "threads", way)
    outcome.assert_clean()
    assert "no GPU activity" in outcome.stderr.splitlines()[0]
