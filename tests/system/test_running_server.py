"""A server that never exits by itself, and whose library leaves memory behind for each thread."""

import pytest
from harness import LEAK, MIB, TIMEOUT, mark_in, place
from pytest import approx
from scenarios import driver, scenario, serve

SOURCE = "scenarios/server.cpp"
REQUESTS = 100


def thread_growth(outcome, bytes_each):
    error = outcome.only_error()
    assert (outcome.status, error["kind"]) == (LEAK, "thread_growth"), outcome.stdout
    assert error["threads"]["bytes_each"] == approx(bytes_each, rel=0.15)
    assert error["live"]["bytes"] == approx(REQUESTS * bytes_each, rel=0.15)
    starter = error["threads"]["started_by"]
    library = [frame["function"] for frame in starter].index("inference::run_task()")
    assert place(next(frame for frame in starter[library:] if frame["user"])) == mark_in(SOURCE, "calls the library")
    assert "inference::run_task in libinference.so" in error["advice"]
    return error


@pytest.mark.parametrize("own_pool", [0, 1])
def test_it_is_judged_while_it_runs_and_after_it_frees_everything(gpuleak, own_pool):
    with gpuleak.running(*scenario("server", own_pool=own_pool), env=driver()) as (server, traces):
        assert serve(server, REQUESTS) == 0
        live = gpuleak.report(traces)
        server.stdin.close()
        assert server.wait(TIMEOUT) == 0
    stopped = gpuleak.report(traces)
    for outcome, state in ((live, "running"), (stopped, "exited")):
        assert outcome.report["processes"][0]["state"] == state
        assert thread_growth(outcome, 2 * MIB)["threads"]["count"] == REQUESTS
        (buffers,) = outcome.gpu_findings(kind="high_water")
        assert place(buffers["culprit"]) == mark_in(SOURCE, "regrows the batch")
    assert live.only_error()["id"] == stopped.only_error()["id"]


def test_memory_that_the_driver_keeps_for_each_thread_is_measured(gpuleak):
    with gpuleak.running(*scenario("server", workspace_mib=0), env=driver(hidden_per_thread="1M")) as (server, traces):
        serve(server, REQUESTS)
        error = thread_growth(gpuleak.report(traces), MIB)
    assert (error["domain"], error["measured"]["bytes_kept"]) == ("driver", approx(MIB, rel=0.15))


def test_making_the_library_thread_last_cures_it(gpuleak):
    with gpuleak.running(*scenario("server", library_pool=1), env=driver(hidden_per_thread="1M")) as (server, traces):
        serve(server, REQUESTS)
        outcome = gpuleak.report(traces)
    outcome.assert_clean()
    assert [warning["kind"] for warning in outcome.gpu_findings(severity="warning")] == ["high_water"]


def test_running_out_of_memory_shows_who_held_what_at_that_moment(gpuleak):
    outcome = gpuleak.run(*scenario("server"), env=driver(memory_mib=300 + 16 + 2 * 80), input="90\n")
    assert (outcome.stdout, outcome.only_error()["kind"]) == ("10\n", "thread_growth")
    (failure,) = outcome.report["processes"][0]["failed_allocations"]
    assert (failure["count"], failure["bytes"]) == (10, 2 * MIB)
    assert [(holder["objects"], holder["bytes"]) for holder in failure["held"][:2]] == [(80, 160 * MIB), (1, 16 * MIB)]
    assert "out of memory" in outcome.text
