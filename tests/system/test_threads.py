"""Threads that pile up, and the ways of starting them that do no harm."""

import sys

import pytest
from harness import FIXED_SAMPLER, PROGRAMS, mark_in, place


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


@pytest.mark.parametrize("way", ["each_request", "each_tick"])
@pytest.mark.parametrize("idle_seconds", ["0", "2"])
def test_idling_does_not_hide_a_leak_of_threads(gpuleak, way, idle_seconds):
    error = gpuleak.run(PROGRAMS / "threads_then_quiet", way, idle_seconds).only_error()
    assert (error["resource"], error["live"]["objects"]) == ("thread", 40)
    assert place(error["culprit"]) == mark_in("process/threads_then_quiet.c", "culprit")


def test_a_pool_that_works_unseen_and_is_joined_is_clean(gpuleak):
    gpuleak.run(PROGRAMS / "threads_then_quiet", "joined_pool", "1").assert_clean()


def test_what_leaked_threads_hold_is_part_of_their_finding(gpuleak):
    job = gpuleak.folder / "job.py"
    job.write_text(
        "import socket, threading, time\n"
        "near, far = socket.socketpair()\n"
        "for request in range(60):\n"
        "    threading.Thread(target=near.recv, args=(1 << 20,), daemon=True).start()\n"
        "    time.sleep(0.01)\n"
    )
    error = gpuleak.run(sys.executable, job, env=FIXED_SAMPLER).only_error()
    assert (error["resource"], place(error["culprit"])) == ("thread", ("job.py", 4))


def test_the_first_object_of_a_python_thread_is_sampled_like_any_other(gpuleak):
    text = (
        "import _thread, time\n"
        "kept = []\n"
        "def keep_one(): kept.append(bytes(100))\n"
        "for request in range(1000):\n"
        "    _thread.start_new_thread(keep_one, ())\n"
        "    while len(kept) <= request: time.sleep(0.001)\n"
    )
    outcome = gpuleak.run(sys.executable, "-c", text, env=FIXED_SAMPLER)
    outcome.assert_clean()
