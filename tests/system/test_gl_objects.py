"""Each kind of GL and EGL object through PyOpenGL: its count, its bytes, and when it really goes."""

import json
import re
import sys
from collections import Counter
from pathlib import Path

import pytest
from harness import SOURCES, mark_in, place

STEPS = 50
DISPLAY = {"display": 1}
CONTEXT = {**DISPLAY, "context": 1}
LEFT_ALIVE = {
    "deleted_in_a_sharing_context": {**DISPLAY, "context": 2},
    "deleted_in_an_unrelated_context": {**DISPLAY, "context": 2, "texture": 1},
    "context_destroyed_while_shared": {**CONTEXT, "texture": 1},
    "last_context_destroyed": DISPLAY,
    "context_destroyed_while_current": {**CONTEXT, "texture": 1},
    "context_destroyed_then_released": DISPLAY,
    "display_terminated": {},
    "surface_destroyed_while_current": {**CONTEXT, "surface": 1},
    "surface_destroyed_then_released": CONTEXT,
    "deleted_while_its_framebuffer_is_bound": {**CONTEXT, "framebuffer": 1},
    "deleted_while_attached": {**CONTEXT, "framebuffer": 1, "texture": 1},
    "deleted_then_its_framebuffer": CONTEXT,
    "buffer_deleted_while_in_a_vertex_array": {**CONTEXT, "vertex_array": 1, "buffer": 1},
    "shader_deleted_while_attached": {**CONTEXT, "program": 1, "shader": 1},
    "shader_deleted_then_its_program": CONTEXT,
}


def run_script(gpuleak, script, argument):
    outcome = gpuleak.run(sys.executable, SOURCES / "gl" / script, argument, env={"PYOPENGL_PLATFORM": "egl"})
    assert outcome.report["command_status"] == 0, outcome.stderr
    return outcome


def alive(outcome):
    counts = Counter()
    for process in outcome.report["processes"]:
        for row in process["held"]:
            if row["domain"] in ("gl", "egl"):
                counts[row["resource"]] += row["objects"]
    return dict(counts)


def test_each_storage_call_gives_exact_bytes(gpuleak):
    outcome = run_script(gpuleak, "storage.py", "leak")
    found = {
        Path(error["culprit"]["file"]).stem: [error["resource"], error["live"]["objects"], error["live"]["bytes"]]
        for error in outcome.gpu_findings(severity="error")
    }
    assert found == json.loads(outcome.stdout)


def test_each_kind_of_object_is_found_at_its_line(gpuleak):
    marks = re.findall(r"# (e?gl \w+)$", (SOURCES / "gl/objects.py").read_text(), re.MULTILINE)
    errors = run_script(gpuleak, "objects.py", "leak").gpu_findings(severity="error")
    found = {f"{e['domain']} {e['resource']}": (place(e["culprit"]), e["live"]["objects"]) for e in errors}
    assert found == {mark: (mark_in("gl/objects.py", mark), STEPS) for mark in marks}
    assert [error["live"]["bytes"] for error in errors if error["resource"] == "surface"] == [STEPS * 32 * 32 * 4]


@pytest.mark.parametrize("script", ["storage.py", "objects.py"])
def test_each_release_is_seen(gpuleak, script):
    outcome = run_script(gpuleak, script, "fixed")
    outcome.assert_clean()
    assert alive(outcome) == CONTEXT
    assert outcome.findings(kind="misuse") == []


@pytest.mark.parametrize("case", LEFT_ALIVE)
def test_deletion_follows_the_specification(gpuleak, case):
    assert alive(run_script(gpuleak, "deletion.py", case)) == LEFT_ALIVE[case]
