"""Python frames, on this interpreter and on each that GPULEAK_TEST_PYTHONS names, separated by colons."""

import os
import shutil
import subprocess
import sys

import pytest
from harness import SOURCES, marked_line

SOURCE = SOURCES / "python/frames.py"
PYTHONS = [sys.executable, *filter(None, os.environ.get("GPULEAK_TEST_PYTHONS", "").split(os.pathsep))]
FUNCTIONS = {
    "plain": "plain",
    "generator": "generator",
    "coroutine": "coroutine",
    "callback": "callback",
    "non-ASCII": "dibujá_描画",
    "constructor": "__init__",
    "deep": "deep",
}


def is_supported(python):
    return (
        subprocess.run([python, "-c", "import sys; sys.exit(not (3, 9) <= sys.version_info < (3, 16))"]).returncode == 0
    )


def python_lines(finding):
    return [frame["line"] for frame in finding["stack"] if frame["language"] == "python"]


def check_frames(outcome, script):
    errors = {error["culprit"]["line"]: error for error in outcome.findings(severity="error", domain="thread")}
    line = {mark: marked_line(SOURCE, mark) for mark in [*FUNCTIONS, "calls plain", "delegates", "sorts"]}
    assert set(errors) == {line[mark] for mark in FUNCTIONS}, outcome.stderr
    for mark, function in FUNCTIONS.items():
        error = errors[line[mark]]
        assert (error["culprit"]["file"], error["live"]["objects"]) == (str(script), 50)
        assert error["culprit"]["function"].rpartition(".")[2] == function
        assert error["culprit"]["source"].endswith(f"# {mark}")
    assert python_lines(errors[line["plain"]])[:2] == [line["plain"], line["calls plain"]]
    assert python_lines(errors[line["generator"]])[:2] == [line["generator"], line["delegates"]]

    stack = errors[line["callback"]]["stack"]
    inner, outer, *_ = (index for index, frame in enumerate(stack) if frame["language"] == "python")
    assert (stack[inner]["line"], stack[outer]["line"]) == (line["callback"], line["sorts"])
    assert any("qsort" in (frame["function"] or "") for frame in stack[inner:outer])


def check_native_only(outcome):
    errors = outcome.findings(severity="error", domain="thread")
    assert sum(error["live"]["objects"] for error in errors) == 50 * len(FUNCTIONS)
    assert not any(map(python_lines, errors))
    assert "native frames only" in " ".join(outcome.report["coverage"]["thread"]["notes"])


@pytest.mark.parametrize("python", PYTHONS)
def test_each_kind_of_frame_has_its_line_or_the_coverage_says_why_not(gpuleak, tmp_path, python):
    script = shutil.copy(SOURCE, tmp_path / "ré 😀.py")
    outcome = gpuleak.run(python, script)
    if is_supported(python):
        check_frames(outcome, script)
    else:
        check_native_only(outcome)
