"""A job that could not be seen never passes, and the report gives the cause and a remedy."""

import os
import shlex
import shutil

import pytest
from harness import INCONCLUSIVE, PROGRAMS, SIMULATED, TIMEOUT, mark_in, place

LIFETIME = PROGRAMS / "lifetime"
LOADER = [PROGRAMS / "loader", PROGRAMS / "libcuda_loop.so"]
NOBODY = 65534


def assert_blind(outcome, words):
    assert (outcome.verdict, outcome.status) == ("inconclusive", INCONCLUSIVE), outcome.stderr
    assert all(gap["cause"] and gap["remedy"] for gap in outcome.report["gaps"])
    assert words in outcome.text


def after_healthy_work(*command):
    """So that the verdict cannot rest on nothing having been seen."""
    return ["sh", "-c", f"{shlex.quote(str(LIFETIME))} work; {shlex.join(map(str, command))}; true"]


def test_a_program_that_acquires_nothing(gpuleak):
    assert_blind(gpuleak.run("true"), "Nothing was seen")


def test_a_run_too_short_to_tell(gpuleak):
    assert_blind(gpuleak.run(LIFETIME, "brief", env=SIMULATED), "too short")


def test_a_static_program(gpuleak):
    assert_blind(gpuleak.run(PROGRAMS / "statically_linked"), "statically linked")


def test_a_setuid_program(gpuleak, tmp_path):
    # The bit has no effect on the file's owner, and only root can give a file away.
    command = ["su", "--version"]
    if os.geteuid() == 0:
        command = [shutil.copy(PROGRAMS / "nothing", tmp_path)]
        os.chown(command[0], NOBODY, NOBODY)
        os.chmod(command[0], 0o4755)
    assert_blind(gpuleak.run(*command), "setuid")


@pytest.mark.parametrize(("way", "words"), [("deepbind", "RTLD_DEEPBIND"), ("dlmopen", "dlmopen")])
def test_a_library_loaded_past_the_hooks(gpuleak, way, words):
    assert_blind(gpuleak.run(*after_healthy_work(*LOADER, way), env=SIMULATED), words)


def test_the_same_library_loaded_plainly_is_seen(gpuleak):
    assert gpuleak.run(*LOADER, "plain", env=SIMULATED).only_error()["live"]["objects"] == 60


def test_a_child_whose_environment_was_cleared(gpuleak):
    # Long enough for the launcher, which looks at intervals, to meet it.
    outcome = gpuleak.run(*after_healthy_work("env", "-i", LIFETIME, *["leak"] * 8), env=SIMULATED)
    assert_blind(outcome, "LD_PRELOAD")


def test_a_launcher_that_merely_loads_a_driver_is_no_such_case(gpuleak):
    gpuleak.run(*after_healthy_work(*LOADER, "idle"), env=SIMULATED).assert_clean()


@pytest.mark.parametrize("who", [[], ["worker"]], ids=["main", "worker"])
@pytest.mark.parametrize("trouble", ["emfile", "setuid"])
def test_recording_outlasts_a_lack_of_descriptors_or_rights(gpuleak, who, trouble):
    command = [PROGRAMS / "recording_stops", *who, trouble]
    with gpuleak.running(*command, env=SIMULATED) as (job, traces):
        assert job.wait(TIMEOUT) == 0
    for outcome in (gpuleak.report(traces), gpuleak.run(*command, env=SIMULATED)):
        error = outcome.only_error()
        assert (place(error["culprit"]), error["live"]["objects"]) == (mark_in("faults/recording_stops.c"), 300)
    gpuleak.run(*command, "fixed", env=SIMULATED, options=["--require", "cuda"]).assert_clean()


@pytest.mark.parametrize("end", ["exit", "_exit", "kill"])
def test_vulkan_however_the_job_ends(gpuleak, end):
    def judge(what):
        traces = gpuleak.run(PROGRAMS / "uses_vulkan", PROGRAMS / "libGLX_nvidia.so", what, end, env=SIMULATED).traces
        return gpuleak.report(traces)

    assert_blind(judge("use"), "Vulkan")
    judge("list").assert_clean()
    judge("load").assert_clean()


def test_growth_inside_an_allocator_that_is_linked_into_the_program(gpuleak):
    assert_blind(gpuleak.run(PROGRAMS / "own_allocator", env=SIMULATED), "linked into the program")
    gpuleak.run(PROGRAMS / "own_allocator", "fixed", env=SIMULATED).assert_clean()


@pytest.mark.parametrize("program", ["forgets_buffers", "nothing"])
def test_a_program_that_cannot_make_its_trace(gpuleak, program):
    elsewhere = ["env", "GPULEAK_OUTPUT=/proc/no-such-folder", PROGRAMS / program]
    outcome = gpuleak.run(*after_healthy_work(*elsewhere), env=SIMULATED)
    if program == "nothing":
        outcome.assert_clean()
    else:
        assert_blind(outcome, "could not write to the trace folder")
