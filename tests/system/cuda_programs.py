"""Runs tests/programs/cuda on the simulated driver, whose own books are the truth that reports are held against."""

import json
import re
from collections import defaultdict
from pathlib import Path

from harness import PROGRAMS, SIMULATED, SOURCES, marked_line

STEPS = 50
MIB = 1 << 20
LOADED_BINDINGS = ["dlsym", "resolver", "resolver_v2", "resolved_resolver"]
BINDINGS = ["linked", *LOADED_BINDINGS]
# Small contexts, so that hundreds of leaked ones fit on a device.
DRIVER = {**SIMULATED, "SIMULATED_CUDA_CONTEXT_MIB": "1"}


def cases_in(source):
    return re.findall(r"^CASE\((\w+)\)", (SOURCES / "cuda" / source).read_text(), re.MULTILINE)


def run_cases(gpuleak, mode, *cases, binding="linked", stream="legacy", options=(), **env):
    program = PROGRAMS / ("cuda_cases_linked" if binding == "linked" else "cuda_cases_loaded")
    # Contexts that cost nothing, so that no figure depends on when the meter was read.
    env = {**DRIVER, "SIMULATED_CUDA_CONTEXT_MIB": "0", **env}
    return gpuleak.run(program, binding, stream, mode, *cases, options=options, env=env)


def marked(source, mark="culprit"):
    return source, marked_line(SOURCES / "cuda" / source, mark)


def place(item):
    """Where a finding or a failed allocation points, in the form that `marked` gives."""
    culprit = item["culprit"]
    return (Path(culprit["file"] or "").name, culprit["line"]) if culprit else None


def process(outcome):
    (only,) = outcome.report["processes"]
    return only


def books(outcome):
    """{resource: [objects, bytes]} as the driver counted them when the program ended."""
    assert outcome.stdout, outcome.stderr
    return json.loads(outcome.stdout)


def held(outcome):
    """The same, as gpuleak counted them."""
    totals = defaultdict(lambda: [0, 0])
    for row in process(outcome)["held"]:
        if row["domain"] == "cuda":
            totals[row["resource"]][0] += row["objects"]
            totals[row["resource"]][1] += row["bytes"] or 0
    return dict(totals)
