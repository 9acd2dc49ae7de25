"""Files written by format version 1. Every later release must open them, so they are never recorded again."""

import json

from harness import ROOT

STORED = ROOT / "tests/fixtures/format1"


def essentials(report):
    return [
        (f["id"], f["kind"], f["resource"], f["live"], f["culprit"]["line"], f["culprit"]["function"])
        for f in report["findings"]
        if f["severity"] == "error"
    ]


def stored_report():
    return json.loads((STORED / "report.json").read_text())


def test_the_trace_gives_the_report_that_it_gave(gpuleak):
    outcome = gpuleak.report(STORED / "traces")
    assert (outcome.status, outcome.report["gaps"]) == (23, [])
    assert essentials(outcome.report) == essentials(stored_report())


def test_the_report_opens_whole(gpuleak):
    again = gpuleak.report(STORED / "report.json").report
    assert len(again["findings"]) == len(stored_report()["findings"])
    for old, new in zip(stored_report()["findings"], again["findings"]):
        assert old.items() <= new.items()


def test_the_report_is_still_a_baseline(gpuleak):
    gpuleak.report(STORED / "traces", "--baseline", STORED / "report.json").assert_clean()
