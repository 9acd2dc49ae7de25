"""Leaks from public bug reports, their fixed twins, and healthy programs that look like leaks, on Mesa."""

import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import LEAK, PROGRAMS, SOURCES, mark_in, place
from pytest import approx


@dataclass(frozen=True)
class Case:
    source: str
    domain: str
    resource: str
    objects: int
    bytes: int | None = None
    says: str = ""
    prefix: tuple = ()


MUJOCO = ("env", "MUJOCO_GL=egl", "PYOPENGL_PLATFORM=egl")
CASES = [
    Case("moderngl_fbo_attachments.py", "gl", "renderbuffer", 120, 60 * 524288, "release()"),
    Case("mujoco_renderer_list.py", "egl", "context", 30, says="close()", prefix=MUJOCO),
    Case("gl_fence_sync.c", "gl", "sync", 60, says="glDeleteSync"),
    Case("gl_delete_no_context.cpp", "gl", "texture", 60, 60 * 262144, "no context current"),
    Case("gl_fbo_pins_texture.c", "gl", "framebuffer", 60, 60 * 524288, "deleted while attached"),
    Case("egl_thread_exit_current.c", "egl", "context", 60, says="eglReleaseThread"),
    Case("gl_through_epoxy.c", "gl", "buffer", 60, 60 * 65536),
    Case("glx_contexts.c", "gl", "context", 60, 60 * 16384, prefix=("xvfb-run", "--auto-servernum")),
    Case("osmesa_contexts.py", "gl", "context", 30, 30 * 16384, prefix=("env", "PYOPENGL_PLATFORM=osmesa")),
]
HEALTHY = {
    "ok_buffer_regrow.c": ["high_water"],
    "ok_context_handoff.c": ["thread_migration"],
    "ok_gc_sawtooth.py": [],
    "ok_lru_texture_cache.py": [],
}
every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.source)


def command_for(source):
    return [sys.executable, SOURCES / "gl" / source] if source.endswith(".py") else [PROGRAMS / Path(source).stem]


@every_case
def test_the_leak_is_one_error_at_the_marked_line(gpuleak, case):
    outcome = gpuleak.run(*case.prefix, *command_for(case.source), "leak")
    error = outcome.only_error()
    assert (outcome.status, error["kind"], error["domain"], error["resource"]) == (
        LEAK,
        "leak",
        case.domain,
        case.resource,
    )
    assert place(error["culprit"]) == mark_in(f"gl/{case.source}")
    assert error["live"]["objects"] == case.objects
    assert case.bytes is None or error["live"]["bytes"] == approx(case.bytes, rel=0.15)
    assert case.says in outcome.text


@every_case
def test_the_fixed_twin_is_clean(gpuleak, case):
    outcome = gpuleak.run(*case.prefix, *command_for(case.source), "fixed", options=["--require", case.domain])
    outcome.assert_clean()
    assert outcome.gpu_findings(severity="warning") == []


@pytest.mark.parametrize("source", HEALTHY)
def test_what_only_looks_like_a_leak_is_clean(gpuleak, source):
    outcome = gpuleak.run(*command_for(source), options=["--require", "gl"])
    outcome.assert_clean()
    assert [warning["kind"] for warning in outcome.gpu_findings(severity="warning")] == HEALTHY[source]


def test_a_repeated_misuse_is_one_row_that_points_to_its_leak(gpuleak):
    outcome = gpuleak.run(PROGRAMS / "gl_delete_no_context", "leak")
    (misuse,) = outcome.findings(kind="misuse")
    assert (misuse["live"]["objects"], misuse["leads_to"]) == (60, outcome.only_error()["id"])
