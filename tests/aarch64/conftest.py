"""Lets the system tests run on an aarch64 build, under qemu.

qemu cannot follow an exec without binfmt_misc, so the library records by itself, with no launcher.
"""

import subprocess
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "system"))
from harness import GPULEAK, LIBRARY, TIMEOUT, Tracer, environment, preloading  # noqa: E402


class EmulatedTracer(Tracer):
    def emulate(self, *command, env=None):
        # A quick signing algorithm: qemu's faithful one makes every call slow.
        qemu = ["qemu-aarch64", "-cpu", "max,pauth-impdef=on,sve=off"]
        # qemu keeps a record for every page that is mapped, touched or not.
        env = {"SIMULATED_CUDA_ADDRESS_SPACE": "64G", **(env or {})}
        variables = [word for name, value in env.items() for word in ("-E", f"{name}={value}")]
        return subprocess.run(
            [*qemu, *variables, *map(str, command)],
            env=environment(),
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )

    def record(self, *command, env=None):
        traces = self.folder / f"traces{next(self.numbers)}"
        return self.emulate(*command, env=preloading(LIBRARY, {**(env or {}), "GPULEAK_OUTPUT": traces})), traces

    def run(self, *command, options=(), env=None):
        job, traces = self.record(*command, env=env)
        assert job.returncode == 0, job.stderr
        outcome = self.report(traces, *options)
        outcome.stdout, outcome.stderr = job.stdout, job.stderr + outcome.stdout + outcome.stderr
        return outcome

    def invoke(self, *arguments, env=None):
        return self.emulate(GPULEAK, *arguments, env=env)


@pytest.fixture
def gpuleak(tmp_path):
    return EmulatedTracer(tmp_path)
