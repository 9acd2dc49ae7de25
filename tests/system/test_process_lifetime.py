"""However a process begins and ends, all that it recorded is judged."""

import pytest
from harness import LEAK, MIB, PROGRAMS, SIMULATED, mark_in, place

LIFETIME = PROGRAMS / "lifetime"


def whole_leak(outcome):
    error = outcome.only_error()
    assert error["live"] == {"objects": 60, "bytes": 60 * MIB}
    assert place(error["culprit"]) == mark_in("process/cuda_loop.c")
    assert outcome.report["gaps"] == []
    return error


@pytest.mark.parametrize(("ending", "status"), [("kill", 137), ("_exit", LEAK), ("exec", LEAK), ("fail", 7)])
def test_nothing_is_lost_at_the_end(gpuleak, ending, status):
    outcome = gpuleak.run(LIFETIME, "leak", ending, env=SIMULATED)
    assert outcome.status == status
    whole_leak(outcome)
    assert gpuleak.report(outcome.traces).status == LEAK


@pytest.mark.parametrize("ending", ["kill", "_exit", "exec"])
def test_an_abrupt_end_is_no_leak(gpuleak, ending):
    gpuleak.report(gpuleak.run(LIFETIME, "work", ending, env=SIMULATED).traces).assert_clean()


@pytest.mark.parametrize("start", ["fork", "fork exec", "fork fork"])
def test_a_descendant_is_followed(gpuleak, start):
    outcome = gpuleak.run(LIFETIME, *start.split(), "leak", "_exit", env=SIMULATED)
    first, *descendants = (process["pid"] for process in outcome.report["processes"])
    assert whole_leak(outcome)["pid"] in set(descendants) - {first}


def test_a_program_is_followed_across_exec(gpuleak):
    outcome = gpuleak.run(LIFETIME, "work", "exec", "leak", env=SIMULATED)
    assert {process["pid"] for process in outcome.report["processes"]} == {whole_leak(outcome)["pid"]}


def test_a_child_is_not_charged_with_what_its_parent_holds(gpuleak):
    outcome = gpuleak.run(LIFETIME, "leak", "fork", env=SIMULATED)
    assert whole_leak(outcome)["pid"] == outcome.report["processes"][0]["pid"]


@pytest.mark.parametrize("fold_after", ["8MiB", "4KiB"])
def test_a_running_process_is_judged_on_what_there_is(gpuleak, fold_after):
    with gpuleak.running(LIFETIME, "leak", "wait", env={**SIMULATED, "GPULEAK_FOLD_AFTER": fold_after}) as (
        job,
        traces,
    ):
        assert job.stdout.readline() == "waiting\n"
        outcome = gpuleak.report(traces)
    assert whole_leak(outcome)["pid"] == job.pid
    assert outcome.report["processes"][0]["state"] == "running"
