"""Budgets, baselines, suppressions and diff."""

import json
import sys

import pytest
from harness import ROOT, SOURCES, Tracer

PROGRAM = SOURCES / "python/two_leaks.py"
STEP_BYTES = 64 * 64 * 4


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    tracer = Tracer(tmp_path_factory.mktemp("gate"))

    def run(*arguments, marks=True):
        env = {"PYTHONPATH": str(ROOT / "python"), **({"MARKS": "1"} if marks else {})}
        return tracer.run(sys.executable, PROGRAM, *arguments, env=env)

    return {
        "known": run(50, 64),
        "longer": run(100, 64),
        "faster": run(50, 96),
        "two": run(50, 64, "more"),
        "unmarked": run(50, 64, marks=False),
        "unmarked longer": run(100, 64, marks=False),
    }


def saved(gpuleak, outcome, prefix=b"", newline=b"\n"):
    path = gpuleak.folder / "baseline.json"
    path.write_bytes(prefix + json.dumps(outcome.report, indent=1).encode().replace(b"\n", newline))
    return path


@pytest.mark.parametrize(
    ("budget", "status"),
    [("800KiB", 0), ("1 mb", 0), ("799k", 23), (f"{STEP_BYTES}/step", 0), ("15 KiB / Step", 23), ("1MiB/hour", 23)],
)
def test_growth_within_the_budget_is_a_warning(gpuleak, runs, budget, status):
    outcome = gpuleak.report(runs["known"].traces, "--budget", budget)
    (leak,) = outcome.findings(kind="leak")
    assert (outcome.status, leak["severity"]) == (status, "error" if status else "warning")


def test_a_budget_is_for_all_of_a_process(gpuleak, runs):
    assert gpuleak.report(runs["two"].traces, "--budget", "900KiB").status == 23


def test_a_budget_per_step_needs_marks(gpuleak, runs):
    outcome = gpuleak.report(runs["unmarked"].traces, "--budget", "1GiB/step")
    assert outcome.status == 23
    assert "needs step marks" in outcome.stdout


@pytest.mark.parametrize(
    ("baseline", "run", "errors"),
    [
        ("known", "known", []),
        ("known", "longer", []),
        ("known", "faster", ["texture"]),
        ("known", "two", ["buffer"]),
        ("known", "unmarked", []),
        ("unmarked", "unmarked longer", []),
    ],
)
def test_a_baseline_fails_only_new_and_faster_leaks(gpuleak, runs, baseline, run, errors):
    outcome = gpuleak.report(runs[run].traces, "--baseline", saved(gpuleak, runs[baseline], b"\xef\xbb\xbf", b"\r\n"))
    assert [finding["resource"] for finding in outcome.findings(severity="error")] == errors
    assert outcome.status == (23 if errors else 0)


@pytest.mark.parametrize(
    "text",
    [
        b"leak:upload\nleak:nothing_here\n",
        b"\xef\xbb\xbf# known\r\n\r\n  LEAK : ^up*d$  \r\nleak:nothing_here",
        b"leak:glGenBuffers\rleak:nothing_here\r",
    ],
)
def test_suppressions_are_counted_and_unused_ones_listed(gpuleak, runs, text):
    (gpuleak.folder / "known.supp").write_bytes(text)
    outcome = gpuleak.report(runs["two"].traces, "--suppressions", "known.supp")
    assert outcome.only_error()["resource"] == "texture"
    assert [line["findings"] for line in outcome.report["suppressions"]] == [1, 0]
    assert "1 finding suppressed. Unused: leak:nothing_here" in outcome.stdout


@pytest.mark.parametrize(
    ("option", "contents", "message"),
    [
        ("--suppressions", b"leak:a\n\nrace:b\n", "given:3: expected leak:PATTERN"),
        ("--suppressions", b"leak:\n", "given:1"),
        ("--suppressions", "leak:a".encode("utf-16"), "UTF-16"),
        ("--baseline", b'{"schema": 1,', "line 1"),
        ("--baseline", b"[]", "not a gpuleak report"),
        ("--baseline", b"[" * 100_000, "nested too deeply"),
        ("--baseline", b'{"schema": 2, "verdict": "clean", "findings": []}', "newer gpuleak"),
        ("--baseline", b'{"schema": "1", "verdict": "clean", "findings": []}', "(/schema) type must be number"),
        ("--budget", b"", "SIZE/step"),
    ],
    ids=range(9),
)
def test_bad_input_is_refused_before_the_command_starts(gpuleak, option, contents, message):
    (gpuleak.folder / "given").write_bytes(contents)
    done = gpuleak.invoke("run", option, "given", "--", "touch", "started")
    assert done.returncode == 125
    assert message in done.stderr
    assert not (gpuleak.folder / "started").exists()


@pytest.mark.parametrize(
    ("old", "new", "words", "status"),
    [
        ("known", "two", ["new", "same"], 23),
        ("two", "known", ["same", "fixed"], 0),
        ("known", "faster", ["faster"], 23),
        ("faster", "known", ["slower"], 0),
    ],
)
def test_diff_takes_reports_and_traces(gpuleak, runs, old, new, words, status):
    done = gpuleak.invoke("diff", saved(gpuleak, runs[old]), runs[new].traces)
    assert ([line.split()[0] for line in done.stdout.splitlines()], done.returncode) == (words, status)
