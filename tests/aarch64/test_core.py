"""What depends on the processor: stacks, the three bindings, threads and Python's frames."""

import os

import pytest
import test_gl_leaks
from harness import PROGRAMS
from test_cuda_leaks import *  # noqa: F403
from test_cuda_roundabout import *  # noqa: F403
from test_python_frames import SOURCE, check_frames
from test_threads import *  # noqa: F403

# Those that pass untraced: qemu follows no exec and reuses no address, and aarch64 has no 16 KiB stacks.
HAZARDS = [
    "alloc_edges",
    "cancel_pending",
    "constructors",
    "deep_recursion",
    "dlerror_state",
    "dlopen_origin",
    "dlsym_absent",
    "dlsym_scope",
    "errno_preserved",
    "jit_frames",
    "phdr_callback",
    "signal_stack",
    "thread_unwind",
]


@pytest.mark.parametrize("name", HAZARDS)
def test_tracing_changes_nothing(gpuleak, name):
    alone = gpuleak.emulate(PROGRAMS / "stress" / name)
    assert alone.returncode == 0, alone.stderr
    traced, _ = gpuleak.record(PROGRAMS / "stress" / name)
    assert (traced.returncode, traced.stdout) == (0, alone.stdout), traced.stderr


@pytest.mark.parametrize("source", ["gl_fbo_pins_texture.c", "gl_fence_sync.c"])
def test_a_leak_on_mesa_and_its_fixed_twin(gpuleak, source):
    (case,) = (case for case in test_gl_leaks.CASES if case.source == source)
    test_gl_leaks.test_the_leak_is_one_error_at_the_marked_line(gpuleak, case)
    test_gl_leaks.test_the_fixed_twin_is_clean(gpuleak, case)


def test_python_frames(gpuleak):
    check_frames(gpuleak.run(f"{os.environ['QEMU_LD_PREFIX']}/usr/bin/python3", SOURCE), SOURCE)
