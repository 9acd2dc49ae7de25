"""Runs pytest again with the library preloaded."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from gpuleak._library import program

STARTED = "GPULEAK_PYTEST_STARTED"


def _command(invocation: pytest.Config.InvocationParams) -> list[bytes] | list[str]:
    script = Path(sys.argv[0])
    if script.name in ("pytest", "py.test") or script.parts[-2:] == ("pytest", "__main__.py"):
        return Path("/proc/self/cmdline").read_bytes().split(b"\0")[:-1]
    # A script called pytest.main(), and only that call may be made again.
    plugins = list(invocation.plugins or ())
    if not all(isinstance(plugin, str) for plugin in plugins):
        raise pytest.UsageError(
            "--gpuleak runs the tests in a new process, which plugin objects cannot reach. "
            "Pass plugins by name, or start this script with `gpuleak run --`."
        )
    call = f"pytest.main({list(map(str, invocation.args))!a}, {plugins!a})"
    return [sys.executable, "-c", f"import sys; sys.path[:] = {sys.path!a}; import pytest; sys.exit({call})"]


def run_traced(invocation: pytest.Config.InvocationParams) -> int:
    try:
        library = subprocess.run([program(), "library"], stdout=subprocess.PIPE, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError) as error:
        raise pytest.UsageError(f"--gpuleak: {error}") from error
    with tempfile.TemporaryDirectory(prefix="gpuleak-") as folder:
        variables = {
            STARTED: "1",
            "GPULEAK_OUTPUT": folder,
            "GPULEAK_FOLD_AFTER": "128MiB",  # a test that spans two folds is cut out only roughly
            "LD_PRELOAD": f"{os.fsdecode(library)}:{os.environ.get('LD_PRELOAD', '')}".rstrip(":"),
        }
        with subprocess.Popen(_command(invocation), env={**os.environ, **variables}, cwd=invocation.dir) as tests:
            while tests.returncode is None:
                try:
                    tests.wait()
                except KeyboardInterrupt:
                    continue  # they got it too, and are writing their summary
    return tests.returncode if tests.returncode >= 0 else 128 - tests.returncode
