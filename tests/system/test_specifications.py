"""Corners of the GL, EGL, GLX and CUDA specifications: valid programs are clean, and leaks are found at their line."""

import re
import subprocess

import pytest
from harness import LEAK, MIB, PROGRAMS, SIMULATED, SOURCES, environment, mark_in, place
from pytest import approx

STEPS = 150
IMAGE = 256 * 256 * 4
X_SERVER = ("xvfb-run", "--auto-servernum")
# (program, case): the resource, its objects and their bytes
LEAKS = {
    ("gl_spec", "dsa_element_growth"): ("buffer", 1, STEPS * 4096),
    ("gl_spec", "own_framebuffer_names"): ("framebuffer", STEPS, None),
    ("gl_spec", "own_list_names"): ("display_list", STEPS, None),
    ("gl_spec", "arb_programs"): ("assembly_program", STEPS, None),
    ("gl_spec", "arb_shaders"): ("shader", STEPS, None),
    ("gl_spec", "float_upload"): ("texture", STEPS, STEPS * IMAGE),
    ("gl_spec", "image_of_deleted_texture"): ("image", STEPS, STEPS * IMAGE),
    ("gl_deleted", "refilled_in_kept_array"): ("vertex_array", STEPS, STEPS * IMAGE),
    ("gl_deleted", "refilled_after_its_name_was_reused"): ("vertex_array", STEPS, STEPS * IMAGE),
    ("gl_deleted", "refilled_in_kept_framebuffer"): ("framebuffer", STEPS, STEPS * IMAGE),
    ("gl_deleted", "bound_again_after_deletion_elsewhere"): ("texture", STEPS, STEPS * IMAGE),
    ("egl_spec", "unseen_context"): ("texture", STEPS, 0),
    ("egl_spec", "streams"): ("stream", STEPS, None),
    ("egl_spec", "memory_objects"): ("memory_object", STEPS, STEPS * MIB),
    ("egl_spec", "buffers_in_deleted_memory"): ("buffer", STEPS, STEPS * MIB),
    ("glx_surfaces", "pbuffers"): ("surface", STEPS, STEPS * 64 * 32 * 4),
    ("cuda_spec", "graph_allocations"): ("device_memory", STEPS, STEPS * 2 * MIB),
    ("cuda_spec", "node_in_child_graph"): ("device_memory", STEPS, STEPS * 2 * MIB),
    ("cuda_spec", "node_by_newest_form"): ("device_memory", STEPS, STEPS * 2 * MIB),
    ("cuda_spec", "green_streams"): ("stream", STEPS, None),
    ("cuda_spec", "green_memory"): ("device_memory", STEPS, STEPS * 2 * MIB),
    ("cuda_spec", "backed_arrays"): ("array", STEPS, STEPS * 2 * MIB),
    ("cuda_spec", "multicast_objects"): ("multicast_object", STEPS, STEPS * 2 * MIB),
    ("cuda_spec", "user_objects"): ("user_object", STEPS, None),
    ("video", "decoders"): ("video_decoder", STEPS, None),
}
HEALTHY = [
    (program, case)
    for program in ("gl_spec", "gl_deleted", "egl_spec", "glx_surfaces", "cuda_spec", "video")
    for case in re.findall(r"CASE\((ok_\w+)\)", (SOURCES / f"specs/{program}.c").read_text())
]


def run(gpuleak, program, case, **switches):
    env = {**SIMULATED, "SIMULATED_CUDA_VERSION": "13040"}
    env.update({f"SIMULATED_CUDA_{name.upper()}": value for name, value in switches.items()})
    prefix = X_SERVER if program == "glx_surfaces" else ()
    outcome = gpuleak.run(*prefix, PROGRAMS / program, case, env=env, options=["--no-host"])
    assert outcome.report["command_status"] == 0, outcome.stderr
    return outcome


def notes(outcome, domain):
    return " ".join(outcome.report["coverage"][domain]["notes"])


@pytest.mark.parametrize("program, case", LEAKS)
def test_the_leak_is_one_error_at_its_line(gpuleak, program, case):
    outcome = run(gpuleak, program, case)
    error = outcome.only_error()
    assert (outcome.status, error["kind"]) == (LEAK, "leak")
    assert place(error["culprit"]) == mark_in(f"specs/{program}.c", case)
    assert (error["resource"], error["live"]["objects"], error["live"]["bytes"]) == LEAKS[program, case]
    assert bool(outcome.report["gaps"]) == (case == "unseen_context")


@pytest.mark.parametrize("program, case", HEALTHY)
def test_a_valid_program_is_clean(gpuleak, program, case):
    outcome = run(gpuleak, program, case)
    outcome.assert_clean()
    warnings = [warning["kind"] for warning in outcome.findings(severity="warning")]
    assert warnings == (
        ["misuse"] if case == "ok_error_with_no_context" else ["accumulation"] if "queue_drained" in case else []
    )


def test_a_registration_shows_the_deleted_buffers_that_it_keeps(gpuleak):
    error = run(gpuleak, "interop_resize", "leak").only_error()
    assert (error["resource"], place(error["culprit"])) == ("graphics_resource", mark_in("specs/interop_resize.c"))
    assert error["live"] == {"objects": 40, "bytes": approx(156 * MIB, rel=0.03)}
    run(gpuleak, "interop_resize", "fixed").assert_clean()


def test_a_leaked_context_shows_what_the_meter_saw_it_take(gpuleak):
    error = run(gpuleak, "cuda_spec", "contexts", context_mib="100").only_error()
    assert (error["resource"], place(error["culprit"])) == ("context", mark_in("specs/cuda_spec.c", "contexts"))
    assert error["live"] == {"objects": STEPS, "bytes": approx(STEPS * 100 * MIB, rel=0.3)}


@pytest.mark.parametrize("step", ["1", "32M"])
@pytest.mark.parametrize("case", ["drained", "drained_without_waiting", "drained_in_own_pool"])
def test_what_a_pool_keeps_is_in_the_account_and_no_leak(gpuleak, case, step):
    outcome = run(gpuleak, "cuda_spec", f"ok_queue_{case}", pool_step=step)
    outcome.assert_clean()
    (account,) = outcome.report["accounts"]
    assert account["parts"]["unexplained"] == 0
    assert account["parts"]["pool_cache"] > 250 * MIB


def test_a_pool_does_not_hide_what_the_driver_keeps(gpuleak):
    error = run(gpuleak, "cuda_spec", "hidden_beside_pool").only_error()
    assert (error["kind"], error["live"]["bytes"]) == ("unexplained", approx(STEPS * MIB, rel=0.3))


def test_an_unknown_form_that_is_only_looked_up_is_clean(gpuleak):
    outcome = run(gpuleak, "cuda_spec", "ok_newest_form_looked_up", future="1")
    outcome.assert_clean()
    assert "cuMemAlloc" not in notes(outcome, "cuda")


def test_an_untraced_function_shows_in_coverage_only_if_it_is_called(gpuleak):
    called = notes(run(gpuleak, "gl_spec", "ok_untraced_called"), "gl")
    assert "glGenFragmentShadersATI was called, and is not traced: the objects of" in called
    assert "ATI" not in notes(run(gpuleak, "gl_spec", "ok_untraced_looked_up"), "gl")
    called = notes(run(gpuleak, "video", "ok_encoder_and_optix"), "cuda")
    assert "NvEncodeAPICreateInstance was called" in called
    assert "optixQueryFunctionTable was called" in called


@pytest.mark.parametrize("context", ["compatibility", "core", "es"])
def test_refused_storage_is_not_counted_and_errors_are_as_untraced(gpuleak, context):
    untraced = subprocess.run([PROGRAMS / "gl_refusals", context], env=environment(), capture_output=True, text=True)
    assert untraced.returncode == 0, untraced.stderr
    assert "message: " in untraced.stdout
    outcome = run(gpuleak, "gl_refusals", context)
    assert outcome.stdout == untraced.stdout
    (process,) = outcome.report["processes"]
    assert sum(row["bytes"] or 0 for row in process["held"]) == int(untraced.stdout.split()[-1])
