"""Each program of tests/programs/stress has the same status and output when traced, and its leak is found."""

import subprocess
import sys

import pytest
from harness import PROGRAMS, SOURCES, TIMEOUT, environment, mark_in, place

BUILT = PROGRAMS / "stress"
COMMANDS = {
    **{
        source.stem: [BUILT / source.stem]
        for source in (SOURCES / "stress").glob("*.c*")
        if source.stem != "other_allocator"
    },
    **{source.stem: [sys.executable, source] for source in (SOURCES / "stress").glob("py_*.py")},
    "with_jemalloc": [BUILT / "other_allocator", "libjemalloc.so.2"],
    "with_tcmalloc": [BUILT / "other_allocator", "libtcmalloc_minimal.so.4"],
}
# How many processes plant the leak, if not one.
PLANTERS = {"chdir_away": 3, "fork_threads": 2, "py_mp_fork": 2, "py_mp_spawn": 2}


@pytest.mark.parametrize("name", sorted(COMMANDS))
def test_tracing_changes_nothing_and_goes_on(gpuleak, name):
    command = COMMANDS[name]
    env = environment()
    alone = subprocess.run(command, env=env, cwd=gpuleak.folder, capture_output=True, text=True, timeout=TIMEOUT)
    assert alone.returncode == 0, alone.stderr
    # The folder is relative, because some of them change directory.
    traced = gpuleak.invoke("run", "-o", "traces", "--fail-on", "none", "--", *command)
    assert (traced.returncode, traced.stdout) == (0, alone.stdout), traced.stderr

    line = mark_in("stress/planted.py" if name.startswith("py_") else "stress/check.h")
    leaks = [
        found["live"]["objects"] for found in gpuleak.report("traces").findings() if place(found["culprit"]) == line
    ]
    assert leaks == [60] * PLANTERS.get(name, 1), traced.stderr
