"""`pytest --gpuleak`: fails the tests that leak. A test marked `gpuleak` is repeated, so that its growth shows."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import pytest

from gpuleak import step
from gpuleak.__main__ import program

TRACES = "GPULEAK_PYTEST_TRACES"
SHORTEST_RUN_SECONDS = 0.3
OWN_FAILURE = 125


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--gpuleak", action="store_true", help="trace the tests with gpuleak, and fail those that leak")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "gpuleak(repeat=50, budget=None): under --gpuleak, repeat this test and fail it if memory grows"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    """Runs this same command again with the library preloaded. xdist's workers inherit that."""
    if not config.getoption("gpuleak") or TRACES in os.environ:
        return None
    capture = config.pluginmanager.getplugin("capturemanager")
    if capture is not None:
        capture.stop_global_capturing()
    library = subprocess.run([program(), "library"], stdout=subprocess.PIPE, text=True, check=True).stdout.strip()
    with tempfile.TemporaryDirectory(prefix="gpuleak-") as folder:
        variables = {
            TRACES: folder,
            "GPULEAK_OUTPUT": folder,
            "GPULEAK_FOLD_AFTER": "128MiB",  # a folded trace cannot be cut finely by time
            "LD_PRELOAD": f"{library}:{os.environ.get('LD_PRELOAD', '')}".rstrip(":"),
        }
        command = Path("/proc/self/cmdline").read_bytes().split(b"\0")[:-1]
        return subprocess.call(command, env={**os.environ, **variables}, cwd=config.invocation_params.dir)


def repeated(test: Callable[..., object], repeat: int) -> Callable[..., None]:
    def run(**arguments: object) -> None:
        for _ in range(repeat):
            began = time.monotonic()
            test(**arguments)
            step()
            time.sleep(max(0.0, SHORTEST_RUN_SECONDS / repeat - (time.monotonic() - began)))

    return run


def judge(since_ns: int, budget: str | None, is_marked: bool) -> None:
    traces = sorted(Path(os.environ[TRACES]).glob(f"*.{os.getpid()}.*.gpuleak"), key=lambda path: path.suffixes[-2])
    if not traces:
        pytest.fail("gpuleak: this process is not being traced", pytrace=False)
    started_ns = int(traces[-1].suffixes[-2][1:], 16)
    step()  # so that the trace reaches to now
    options = ["--from", f"{(since_ns - started_ns) / 1e9:.6f}", *(["--budget", budget] if budget is not None else [])]
    untraced = {name: value for name, value in os.environ.items() if name not in ("LD_PRELOAD", "GITHUB_ACTIONS")}
    done = subprocess.run(
        [program(), "report", traces[-1], "--json", "-", *options], env=untraced, capture_output=True, text=True
    )
    if done.returncode == OWN_FAILURE:
        pytest.fail(done.stderr, pytrace=False)
    findings: list[dict[str, Any]] = json.loads(done.stdout)["findings"]
    # A test that runs once may well build up host memory, and be too short to tell.
    leaks_gpu = any(finding["severity"] == "error" and finding["domain"] != "host" for finding in findings)
    if leaks_gpu or (is_marked and done.returncode != 0):
        pytest.fail(done.stderr, pytrace=False)


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> Generator[None, object, object]:
    if not pyfuncitem.config.getoption("gpuleak"):
        return (yield)
    marker = pyfuncitem.get_closest_marker("gpuleak")
    options = dict(marker.kwargs) if marker else {}
    repeat, budget = options.pop("repeat", 50), options.pop("budget", None)
    if options or (marker and marker.args) or not isinstance(repeat, int) or repeat < 10:
        pytest.fail('the gpuleak marker takes repeat= (10 or more) and budget= (such as "1MiB")', pytrace=False)
    test, began = pyfuncitem.obj, time.time_ns()
    if marker:
        pyfuncitem.obj = repeated(test, repeat)
    try:
        result = yield
    finally:
        pyfuncitem.obj = test
    judge(began, None if budget is None else str(budget), marker is not None)
    return result
