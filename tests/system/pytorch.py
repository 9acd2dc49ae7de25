"""Runs real PyTorch on the simulated GPU."""

import json
import subprocess
from functools import cache

from harness import ROOT, SOURCES

ALLOCATORS = {"native": "", "expandable": "expandable_segments:True", "async": "backend:cudaMallocAsync"}


@cache
def simulated_environment():
    """What scripts/simulate-gpu sets, so that its own work stays out of the trace. The first call may install."""
    command = [ROOT / "scripts/simulate-gpu", "python", "-c", "import json, os; print(json.dumps(dict(os.environ)))"]
    variables = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return {name: variables[name] for name in ("PATH", "LD_LIBRARY_PATH")}


def run_script(gpuleak, script, *arguments, allocator="native", **variables):
    env = {**simulated_environment(), "PYTORCH_CUDA_ALLOC_CONF": ALLOCATORS[allocator], **variables}
    return gpuleak.run("python", SOURCES / script, *arguments, env=env)
