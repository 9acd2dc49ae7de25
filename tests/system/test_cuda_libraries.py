"""NVIDIA's own libraries between the program and the simulated driver."""

import subprocess
import sys

import pytest
from cuda_programs import DRIVER, MIB, STEPS, marked, place, process
from harness import PROGRAMS, SOURCES, environment

both_linkages = pytest.mark.parametrize("linkage", ["static", "shared"])


def run_script(gpuleak, script, twin):
    return gpuleak.run(sys.executable, SOURCES / "cuda" / script, twin, options=["--require", "cuda"], env=DRIVER)


@pytest.mark.parametrize(("script", "size"), [("with_bindings.py", MIB), ("with_numba.py", MIB // 4)])
def test_a_leak_through_a_python_library_is_found_at_the_users_line(gpuleak, script, size):
    outcome = run_script(gpuleak, script, "leak")
    leak = outcome.only_error()
    assert outcome.status == 23, outcome.stderr
    assert (leak["resource"], leak["live"]) == ("device_memory", {"objects": STEPS, "bytes": STEPS * size})
    assert (place(leak), leak["culprit"]["function"]) == (marked(script), "step")


@pytest.mark.parametrize("script", ["with_bindings.py", "with_numba.py"])
def test_the_fixed_python_twin_is_clean(gpuleak, script):
    run_script(gpuleak, script, "fixed").assert_clean()


# Real cudart stops at an interface that is private to NVIDIA, but only after it has looked up every function.
@both_linkages
def test_real_cudart_receives_the_hooks(gpuleak, linkage):
    program = PROGRAMS / f"cuda_real_runtime_{linkage}"
    untraced = subprocess.run([program], env=environment(DRIVER), capture_output=True, text=True, check=True)
    outcome = gpuleak.run(program, env=DRIVER)
    assert outcome.stdout == untraced.stdout
    lookups = process(outcome)["hooked_lookups"]
    assert lookups["dlsym"] >= 1
    assert lookups["resolver"] >= 50
    assert not any("cuMem" in gap["cause"] for gap in outcome.report["gaps"])


@both_linkages
def test_a_leak_is_shown_under_the_runtime_call_that_the_user_wrote(gpuleak, linkage):
    leak = gpuleak.run(PROGRAMS / f"cuda_stand_in_{linkage}", env=DRIVER).only_error()
    assert (leak["call"], leak["live"]) == ("cudaMalloc", {"objects": STEPS, "bytes": STEPS * MIB})
    assert place(leak) == marked("stand_in_user.cpp")


@both_linkages
def test_memory_freed_through_the_runtime_is_clean(gpuleak, linkage):
    gpuleak.run(PROGRAMS / f"cuda_stand_in_{linkage}", "fixed", env=DRIVER).assert_clean()
