"""At each of the recorder's limits the job runs on, and the report says what was lost."""

from cuda_programs import DRIVER, books, held
from harness import MIB, PROGRAMS, mark_in, place


def assert_stopped_by(outcome, limit):
    assert outcome.report["command_status"] == 0
    # The process learns of it from the launcher's writer, and so only if it is still running by then.
    assert outcome.stderr.count("gpuleak: stopped recording") <= 1
    assert outcome.verdict != "clean"
    assert any(limit in gap["cause"] for gap in outcome.report["gaps"])


def test_trace_size(gpuleak):
    outcome = gpuleak.run(PROGRAMS / "churn", "hoard", "exit", options=["--max-trace-size", "256KiB"], env=DRIVER)
    assert_stopped_by(outcome, "--max-trace-size")
    (trace,) = outcome.traces.glob("*.gpuleak")
    assert trace.stat().st_size <= MIB / 2


def test_balanced_work_never_reaches_the_trace_size(gpuleak):
    options = ["--max-trace-size", "256KiB"]
    gpuleak.run(PROGRAMS / "churn", "balanced", "exit", options=options, env=DRIVER).assert_clean()


def test_sites(gpuleak):
    # The limit is checked at a fold, so the first one has to come after the last site. It comes in slices and may
    # outlast the program, unless the log reaches its largest size: there the writer finishes it.
    options = ["--fold-after", "64MiB", "--max-trace-size", "96MiB"]
    outcome = gpuleak.run(PROGRAMS / "crowd", 700_000, 250_001, options=options)
    assert_stopped_by(outcome, "250,000 sites")


def test_sites_that_hold_nothing_any_more_make_room(gpuleak):
    outcome = gpuleak.run(PROGRAMS / "many_stacks", 300_000, env=DRIVER)
    error = outcome.only_error()
    assert (place(error["culprit"]), error["live"]["objects"]) == (mark_in("faults/many_stacks.c"), 500)
    assert outcome.report["gaps"] == []


def test_stack_depth(gpuleak):
    outcome = gpuleak.run(PROGRAMS / "churn", "deep", "exit", env=DRIVER)
    assert held(outcome) == books(outcome)
    assert any("were cut" in note for note in outcome.report["coverage"]["thread"]["notes"])
