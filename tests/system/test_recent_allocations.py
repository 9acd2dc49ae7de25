"""Fast, small allocations may never reach the trace. The counts must be as exact as if each had."""

import json

import pytest
from cuda_programs import DRIVER, books, held
from harness import PROGRAMS, mark_in, place

CHURN = PROGRAMS / "churn"
SCENARIOS = ["survivors", "threads", "contexts", "failed_free", "closes_descriptors"]


def churn(gpuleak, scenario, end="exit", options=()):
    return gpuleak.run(CHURN, scenario, end, options=options, env=DRIVER)


@pytest.mark.parametrize("options", [[], ["--fold-after", "16KiB"]], ids=["plain", "folded"])
@pytest.mark.parametrize("end", ["exit", "kill"])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_counts_are_exact(gpuleak, scenario, end, options):
    outcome = churn(gpuleak, scenario, end, options)
    assert held(outcome) == books(outcome)


@pytest.mark.parametrize("end", ["exit", "kill"])
def test_a_forked_child_neither_takes_nor_repeats_them(gpuleak, end):
    outcome = churn(gpuleak, "forks", end)
    processes = outcome.report["processes"]
    holdings = [[row for row in each["held"] if row["resource"] == "device_memory"] for each in processes]
    assert [sum(row["objects"] for row in rows) for rows in holdings] == [120, 0, 0, 0, 0, 0]
    assert sum(row["bytes"] for row in holdings[0]) == books(outcome)["device_memory"][1]


def test_a_running_process_shows_them(gpuleak):
    with gpuleak.running(CHURN, "survivors", "wait", env=DRIVER) as (job, traces):
        truth = json.loads(job.stdout.readline())
        assert held(gpuleak.report(traces))["device_memory"] == truth["device_memory"]


@pytest.mark.parametrize("end", ["exit", "kill"])
def test_a_small_leak_is_found_under_churn(gpuleak, end):
    finding = churn(gpuleak, "small_leak", end).only_error()
    assert place(finding["culprit"]) == mark_in("faults/churn.cpp")
    assert finding["live"] == {"objects": 100, "bytes": 51200}


def test_churn_alone_is_clean(gpuleak):
    churn(gpuleak, "balanced").assert_clean()


def test_a_library_loaded_where_another_was_gets_its_own_stacks(gpuleak):
    twins = [PROGRAMS / f"libtwin_{name}.so" for name in ("first", "second")]
    outcome = gpuleak.run(PROGRAMS / "reload", *twins, env=DRIVER)
    assert int(outcome.stdout) > 50, "the loader did not reuse the address"
    leaked = {
        frame["module"].rpartition("/")[2]: finding["live"]["bytes"]
        for finding in outcome.findings(resource="device_memory")
        for frame in finding["stack"]
        if frame["function"] == "leak"
    }
    assert leaked == {twins[0].name: 50_000, twins[1].name: 100_000}
