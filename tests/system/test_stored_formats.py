"""Files written by released versions. Every later release must open them, so they are never recorded again."""

import json
import shutil
import sys

import pytest
from harness import FIXED_SAMPLER, ROOT, SOURCES

STORED = ROOT / "tests/fixtures/format1"
RUNS_OF_FORMAT_2 = sorted((ROOT / "tests/fixtures/format2").iterdir())


def essentials(report):
    return [
        (f["id"], f["kind"], f["resource"], f["live"], f["culprit"]["line"], f["culprit"]["function"])
        for f in report["findings"]
        if f["severity"] == "error"
    ]


def is_within(old, new):
    """Whether all of `old` is in `new`, which may have more keys."""
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


def about(live):
    """A later model may end the judged stretch an iteration later, or add a small part to a finding."""
    return {unit: live[unit] and pytest.approx(live[unit], rel=0.08) for unit in ("objects", "bytes")}


def stored_report():
    return json.loads((STORED / "report.json").read_text())


def test_the_trace_gives_the_report_that_it_gave(gpuleak):
    outcome = gpuleak.report(STORED / "traces")
    assert (outcome.status, outcome.report["gaps"]) == (23, [])
    assert essentials(outcome.report) == essentials(stored_report())


def test_the_report_opens_whole(gpuleak):
    again = gpuleak.report(STORED / "report.json").report
    assert is_within(stored_report()["findings"], again["findings"])


def test_the_report_is_still_a_baseline(gpuleak):
    gpuleak.report(STORED / "traces", "--baseline", STORED / "report.json").assert_clean()


def test_a_baseline_still_excuses_a_leak_that_now_has_better_lines(gpuleak):
    options = ["--baseline", STORED / "baselines/arenas.json"]
    outcome = gpuleak.run(sys.executable, SOURCES / "verdict/two_object_leaks.py", options=options, env=FIXED_SAMPLER)
    outcome.assert_clean()
    assert {finding["culprit"]["function"] for finding in outcome.findings(excused_by="baseline")} == {"known", "new"}


def test_a_suppression_file_still_takes_what_it_took(gpuleak):
    outcome = gpuleak.report(STORED / "traces", "--suppressions", STORED / "baselines/known.supp")
    outcome.assert_clean()
    assert all(line["findings"] for line in outcome.report["suppressions"])


@pytest.mark.parametrize("folder", sorted((STORED / "no_launcher").iterdir()), ids=lambda path: path.name)
def test_a_folded_or_killed_trace_gives_what_it_gave(gpuleak, folder):
    expected, outcome = json.loads((folder / "expected.json").read_text()), gpuleak.report(folder)
    assert (outcome.verdict, outcome.report["gaps"]) == (expected["verdict"], [])
    assert is_within(expected["held"], outcome.report["processes"][0]["held"])
    errors = outcome.findings(severity="error")
    assert [error["kind"] for error in errors] == [error.pop("kind") for error in expected["errors"]]
    for error, live in zip(errors, expected["errors"]):
        assert error["live"] == about(live)


def test_a_killed_trace_is_not_clean_without_the_file_beside_it(gpuleak):
    (trace,) = (STORED / "no_launcher/killed").glob("*.gpuleak")
    assert gpuleak.report(shutil.copy(trace, gpuleak.folder)).verdict == "inconclusive"


def errors_in(report, figures=dict):
    return [
        (f["kind"], f["resource"], figures(f["live"]), [holder["path"] for holder in f["holders"] or []])
        for f in report["findings"]
        if f["severity"] == "error"
    ]


@pytest.mark.parametrize("run", RUNS_OF_FORMAT_2, ids=lambda path: path.name)
def test_a_run_of_format_2_gives_what_it_gave(gpuleak, run):
    stored, outcome = json.loads((run / "report.json").read_text()), gpuleak.report(run / "traces")
    assert (outcome.verdict, outcome.report["gaps"]) == (stored["verdict"], [])
    assert errors_in(outcome.report) == errors_in(stored, about)
    assert [process["events"] for process in outcome.report["processes"]] == [
        process["events"] for process in stored["processes"]
    ]
    assert is_within(stored["findings"], gpuleak.report(run / "report.json").report["findings"])
    # Only a launcher saves the names of native code, and a baseline needs those.
    if list((run / "traces").glob("*.symbols.json")):
        gpuleak.report(run / "traces", "--baseline", run / "report.json").assert_clean()
