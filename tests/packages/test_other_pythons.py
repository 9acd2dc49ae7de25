"""Interpreters from conda-forge: each supported release, one without the GIL, and one that is too old to be read."""

import subprocess
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))

from harness import SOURCES, Tracer, mark_in, place  # noqa: E402
from test_holders import CASES, HOSTILE_CASES, check_case, check_hostile  # noqa: E402
from test_python_frames import SOURCE, check_frames  # noqa: E402

SCRIPT = "host/kept_batches.py"


def install(folder, package):
    subprocess.run(["micromamba", "create", "-qy", "-p", folder / "python", "-c", "conda-forge", package], check=True)
    return folder / "python/bin/python"


def test_the_newest_python_has_its_lines(tmp_path):
    python, gpuleak = install(tmp_path, "python=3.15"), Tracer(tmp_path)
    check_frames(gpuleak.run(python, SOURCE), SOURCE)
    assert place(gpuleak.run(python, SOURCES / SCRIPT, "leak").only_error()["culprit"]) == mark_in(SCRIPT)
    gpuleak.run(python, SOURCES / SCRIPT, "fixed").assert_clean()


@pytest.mark.parametrize("version", ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15"])
def test_each_release_has_its_holders(tmp_path, version):
    python, gpuleak = install(tmp_path, f"python={version}"), Tracer(tmp_path)
    for case in CASES:
        check_case(gpuleak, case, python)
    for case, path in HOSTILE_CASES.items():
        check_hostile(gpuleak, case, path, python)


def test_without_the_gil_holders_are_said_not_to_be_sought(tmp_path):
    python, gpuleak = install(tmp_path, "python-freethreading=3.14"), Tracer(tmp_path)
    outcome = gpuleak.run(
        python, "-c", "import mmap, time\nk = [(mmap.mmap(-1, 1 << 20), time.sleep(0.01)) for _ in range(99)]"
    )
    assert outcome.only_error()["holders"] is None and "Holders were not sought" in outcome.text


# An old Python still takes objects of this size from malloc.
@pytest.mark.parametrize(
    ("package", "verdict"), [("python-freethreading=3.14", "inconclusive"), ("python=3.8", "leak")]
)
def test_a_host_leak_that_cannot_be_seen_into_is_not_clean(tmp_path, package, verdict):
    python, gpuleak = install(tmp_path, package), Tracer(tmp_path)
    outcome = gpuleak.run(python, SOURCES / SCRIPT, "leak")
    assert outcome.verdict == verdict and "Python" in outcome.text
    gpuleak.run(python, SOURCES / SCRIPT, "fixed").assert_clean()
