"""Runs a case three times: without gpuleak, to learn whether this machine can, then each twin traced."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

from cases import NVIDIA_EGL, SOURCES
from compare import FAIL, NOT_RUN, PASS, STATUS_OF_VERDICT, Row, compare, expectation

TWINS = ("leak", "fixed")
MOST_SECONDS_A_RUN = 90
DOCTOR = SimpleNamespace(name="doctor", environment=NVIDIA_EGL)
OVERHEAD = SimpleNamespace(name="pytorch/overhead", environment={}, script=SOURCES / "training_step.py")


class Stopped(Exception):
    """A run gave no verdict."""

    def __init__(self, result, reason):
        super().__init__(reason)
        self.result = result


def last_words(status, output):
    lines = output.strip().splitlines()
    return lines[-1].strip() if lines else f"exit status {status}"


class Runner:
    def __init__(self, kit, log, seconds):
        self.kit = kit
        self.log = log
        self.deadline = time.monotonic() + seconds

    def check(self, case):
        try:
            self._try_untraced(case)
        except Stopped as stop:
            return [Row(case.name, twin, NOT_RUN, expectation(case, twin), str(stop)) for twin in TWINS]
        return [self._check_twin(case, twin) for twin in TWINS]

    def check_doctor(self):
        try:
            status, output = self._run(DOCTOR, self.kit.reporter("doctor"))
            unseen = [
                " ".join(line.split())
                for line in output.splitlines()
                if line.startswith(("MISSED", "partly", "absent"))
            ]
            result = FAIL if status != 0 else NOT_RUN if "No NVIDIA GPU" in output else PASS
            found = "; ".join(unseen) or ("all seen" if status == 0 else last_words(status, output))
        except Stopped as stop:
            result, found = stop.result, str(stop)
        return Row(DOCTOR.name, "", result, "nothing missed", found)

    def check_overhead(self):
        """Records the cost, and sets no limit on it. The two kinds of run alternate, and the best of each counts."""
        command = [sys.executable, OVERHEAD.script]
        plain, traced = [], []
        try:
            for _ in range(2):
                plain.append(self._time_step(command, NOT_RUN))
                with tempfile.TemporaryDirectory(prefix="gpu-check-") as folder:
                    traced.append(self._time_step(self.kit.traced(command, ["--output", folder]), FAIL))
            before, after = min(plain), min(traced)
            result, found = PASS, f"{before * 1e3:.2f} ms a step, {after * 1e3:.2f} traced: {after / before - 1:+.1%}"
        except Stopped as stop:
            result, found = stop.result, str(stop)
        return Row(OVERHEAD.name, "", result, "clean, and its cost", found)

    def _time_step(self, command, result_if_failed):
        status, output = self._run(OVERHEAD, command)
        if status != 0:
            raise Stopped(result_if_failed, last_words(status, output))
        return float(re.search(r"seconds a step: (\S+)", output)[1])

    def _try_untraced(self, case):
        if reason := self.kit.why_missing(case.program):
            raise Stopped(NOT_RUN, reason)
        status, output = self._run(case, self._command(case, "fixed"))
        if status != 0:
            raise Stopped(NOT_RUN, last_words(status, output))

    def _check_twin(self, case, twin):
        try:
            return compare(case, twin, self._trace(case, twin))
        except Stopped as stop:
            return Row(case.name, twin, stop.result, expectation(case, twin), str(stop))

    def _trace(self, case, twin):
        with tempfile.TemporaryDirectory(prefix="gpu-check-") as folder:
            path = Path(folder, "report.json")
            options = ["-v", "--output", Path(folder, "traces"), "--json", path, "--require", case.domain]
            options += case.options
            status, output = self._run(case, self.kit.traced(self._command(case, twin), options))
            text = path.read_text() if path.exists() else ""
        print(text, file=self.log, flush=True)
        try:
            report = json.loads(text)
        except ValueError:
            raise Stopped(FAIL, f"no report: {last_words(status, output)}") from None
        if status != STATUS_OF_VERDICT[report["verdict"]]:
            raise Stopped(FAIL, f"exit status {status}, only when traced")
        return report

    def _command(self, case, twin):
        return [*self.kit.command(case.program), case.mark, twin]

    def _run(self, case, command):
        seconds = min(MOST_SECONDS_A_RUN, self.deadline - time.monotonic())
        if seconds <= 0:
            raise Stopped(NOT_RUN, "the check ran out of time")
        print(f"=== {case.name}: {shlex.join(map(str, command))}", file=self.log, flush=True)
        # A file, not a pipe: a child that outlives the job must not keep the check waiting.
        with tempfile.TemporaryFile("w+", errors="replace") as capture:
            environment = {**os.environ, **case.environment}
            job = subprocess.Popen(command, env=environment, stdout=capture, stderr=capture, start_new_session=True)
            try:
                status = job.wait(seconds)
            except subprocess.TimeoutExpired:
                status = None
            finally:
                if job.poll() is None:
                    os.killpg(job.pid, signal.SIGKILL)
                    job.wait()
            capture.seek(0)
            output = capture.read()
        print(output, file=self.log, flush=True)
        if status is None:
            raise Stopped(FAIL, f"still running after {seconds:.3g} s")
        return status, output
