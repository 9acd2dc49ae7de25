"""Each program of tests/programs/stress has the same status and output when traced."""

import subprocess
import sys

import pytest
from harness import PROGRAMS, SOURCES, TIMEOUT, environment

BUILT = PROGRAMS / "stress"
COMMANDS = {
    **{
        source.stem: [BUILT / source.stem]
        for source in (SOURCES / "stress").glob("*.c*")
        if source.stem != "other_allocator"
    },
    **{source.stem: [sys.executable, source] for source in (SOURCES / "stress").glob("*.py")},
    "with_jemalloc": [BUILT / "other_allocator", "libjemalloc.so.2"],
    "with_tcmalloc": [BUILT / "other_allocator", "libtcmalloc_minimal.so.4"],
}


@pytest.mark.parametrize("name", sorted(COMMANDS))
def test_tracing_changes_nothing(gpuleak, name):
    command = COMMANDS[name]
    alone = subprocess.run(
        command, env=environment(), cwd=gpuleak.folder, capture_output=True, text=True, timeout=TIMEOUT
    )
    assert alone.returncode == 0, alone.stderr
    # The folder is relative, because some of them change directory.
    traced = gpuleak.invoke("run", "-o", "traces", "--fail-on", "none", "--", *command)
    assert (traced.returncode, traced.stdout) == (0, alone.stdout), traced.stderr
