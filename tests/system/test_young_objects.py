"""Fast, small allocations wait in a table beside the trace. The counts must be as exact as if each had been logged."""

import json

import pytest
from cuda_programs import DRIVER, books, held
from harness import INCONCLUSIVE, PROGRAMS, mark_in, place

CHURN = PROGRAMS / "churn"
SLOT_BYTES, EVENT_OFFSET = 128, 16
SCENARIOS = ["survivors", "threads", "contexts", "failed_free", "closes_descriptors"]
# Each reading of a meter empties the table, so only without them does a kill reliably find it in use.
UNMETERED = {**DRIVER, "SIMULATED_CUDA_NVML_BROKEN": "1", "GPULEAK_HOST": "0"}


def churn(gpuleak, scenario, end="exit", options=()):
    return gpuleak.run(CHURN, scenario, end, options=options, env=UNMETERED if end == "kill" else DRIVER)


def occupied_slots(table):
    content = table.read_bytes()
    return [at for at in range(0, len(content), SLOT_BYTES) if any(content[at : at + 8])]


@pytest.mark.parametrize("options", [[], ["--fold-after", "16KiB"]], ids=["plain", "folded"])
@pytest.mark.parametrize("end", ["exit", "kill"])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_counts_are_exact(gpuleak, scenario, end, options):
    outcome = churn(gpuleak, scenario, end, options)
    assert list(outcome.traces.glob("*.young")), "the program was too slow to use the table"
    assert held(outcome) == books(outcome)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_counts_are_exact_with_no_mapping(gpuleak, scenario):
    outcome = churn(gpuleak, scenario, options=["--no-map", "--fold-after", "1MiB"])
    assert not list(outcome.traces.glob("*.young"))
    assert held(outcome) == books(outcome)


@pytest.mark.parametrize("end", ["exit", "kill"])
def test_a_forked_child_neither_takes_nor_repeats_them(gpuleak, end):
    outcome = churn(gpuleak, "forks", end)
    processes = outcome.report["processes"]
    holdings = [[row for row in each["held"] if row["resource"] == "device_memory"] for each in processes]
    assert [sum(row["objects"] for row in rows) for rows in holdings] == [120, 0, 0, 0, 0, 0]
    assert sum(row["bytes"] for row in holdings[0]) == books(outcome)["device_memory"][1]


def test_a_running_process_shows_them(gpuleak):
    with gpuleak.running(CHURN, "survivors", "wait", env=UNMETERED) as (job, traces):
        truth = json.loads(job.stdout.readline())
        assert held(gpuleak.report(traces))["device_memory"] == truth["device_memory"]


@pytest.mark.parametrize("end", ["exit", "kill"])
def test_a_small_leak_is_found_under_churn(gpuleak, end):
    finding = churn(gpuleak, "small_leak", end).only_error()
    assert place(finding["culprit"]) == mark_in("faults/churn.cpp")
    assert finding["live"] == {"objects": 100, "bytes": 51200}


def test_churn_alone_is_clean(gpuleak):
    churn(gpuleak, "balanced").assert_clean()


def flip_an_event(table):
    content = bytearray(table.read_bytes())
    content[occupied_slots(table)[0] + EVENT_OFFSET + 40] ^= 1
    table.write_bytes(content)


DAMAGE = {
    "missing": lambda table: table.unlink(),
    "cut": lambda table: table.write_bytes(table.read_bytes()[:-SLOT_BYTES]),
    "flipped": flip_an_event,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_killed_process_with_a_damaged_table_is_not_clean(gpuleak, damage):
    # A tick of the clock can empty the table just before the kill.
    for _ in range(10):
        traces = churn(gpuleak, "survivors", "kill").traces
        (table,) = traces.glob("*.young")
        if occupied_slots(table):
            break
    DAMAGE[damage](table)
    outcome = gpuleak.report(traces)
    assert outcome.status == INCONCLUSIVE
    assert any(table.name in gap["cause"] for gap in outcome.report["gaps"])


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
