"""Runs the built product as a user would. Every JSON report is checked against the published schema."""

import itertools
import json
import os
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jsonschema

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPULEAK_BUILD", ROOT / "build")).resolve()
GPULEAK = BUILD / "bin/gpuleak"
LIBRARY = BUILD / "lib/libgpuleak.so"
SOURCES = ROOT / "tests/programs"
PROGRAMS = BUILD / "tests/programs"
SIMULATED = {"LD_LIBRARY_PATH": str(BUILD / "tests/simulator")}
# The same estimates each time, for tests that bound sampled bytes.
FIXED_SAMPLER = {"GPULEAK_SAMPLE_SEED": "1", "GPULEAK_SAMPLE_EVERY": "16KiB"}
TIMEOUT = 180
MIB = 1 << 20
LEAK, INCONCLUSIVE, OWN_FAILURE = 23, 24, 125


@cache
def validator():
    return jsonschema.Draft202012Validator(json.loads((ROOT / "docs/report.schema.json").read_text()))


def marked_line(source, mark="culprit"):
    """The number of the one line of `source` that ends in a comment holding `mark`."""
    lines = Path(source).read_text().splitlines()
    (number,) = (n for n, text in enumerate(lines, 1) if text.endswith((f"// {mark}", f"# {mark}")))
    return number


def mark_in(source, mark="culprit"):
    """A marked line of a file under tests/programs, in the form that `place` gives."""
    return Path(source).name, marked_line(SOURCES / source, mark)


def place(frame):
    return (Path(frame["file"] or "").name, frame["line"]) if frame else None


def wait_until(attempt, seconds=TIMEOUT / 3):
    """The first true result of `attempt`."""
    deadline = time.monotonic() + seconds
    while not (result := attempt()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result


def environment(extra=None):
    return {**os.environ, "EGL_PLATFORM": "surfaceless", "LIBGL_ALWAYS_SOFTWARE": "1", **(extra or {})}


def preloading(library, env):
    return {**env, "LD_PRELOAD": f"{library}:{env.get('LD_PRELOAD', '')}".rstrip(":")}


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    report: dict
    traces: Path

    @property
    def verdict(self):
        return self.report["verdict"]

    @property
    def text(self):
        """All output, with the report's line wrapping undone."""
        return " ".join((self.stdout + self.stderr).split())

    def gpu_findings(self, **wanted):
        return [f for f in self.findings(**wanted) if f["domain"] != "host"]

    def findings(self, **wanted):
        return [f for f in self.report["findings"] if all(f[key] == value for key, value in wanted.items())]

    def only_error(self):
        errors = self.findings(severity="error")
        assert len(errors) == 1, self.stdout + self.stderr
        return errors[0]

    def assert_clean(self):
        assert (self.verdict, self.status) == ("clean", 0), self.stdout + self.stderr


class Tracer:
    def __init__(self, folder):
        self.folder = folder
        self.numbers = itertools.count()

    def run(self, *command, options=(), env=None, **popen):
        traces = self.folder / f"traces{next(self.numbers)}"
        return self._judge("run", ["-o", traces, *options, "--", *command], traces, env, **popen)

    @contextmanager
    def running(self, *command, env=None):
        """Gives a job, traced with no launcher, and its trace folder. The job has pipes for stdin and stdout."""
        traces = self.folder / f"traces{next(self.numbers)}"
        env = environment(preloading(LIBRARY, {"GPULEAK_OUTPUT": str(traces), **(env or {})}))
        with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as job:
            try:
                yield job, traces
            finally:
                job.kill()

    @contextmanager
    def started(self, *arguments, env=None, **popen):
        """Gives a gpuleak command that is under way, with pipes for stdin and stdout."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, **popen}
        with subprocess.Popen([GPULEAK, *arguments], env=environment(env), cwd=self.folder, **pipes) as process:
            try:
                yield process
            finally:
                process.kill()

    def report(self, traces, *options):
        return self._judge("report", [traces, *options], traces, None)

    def invoke(self, *arguments, env=None, **popen):
        return subprocess.run(
            [GPULEAK, *map(str, arguments)],
            env=environment(env),
            cwd=self.folder,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT,
            **popen,
        )

    def shell(self, script, env=None, path=BUILD / "bin"):
        """Runs lines as a user would type them, with gpuleak and `path` on PATH."""
        env = environment({"PATH": f"{BUILD / 'bin'}:{path}:{os.environ['PATH']}", **(env or {})})
        return subprocess.run(
            ["bash", "-c", script], env=env, cwd=self.folder, capture_output=True, text=True, timeout=TIMEOUT
        )

    def _judge(self, verb, arguments, traces, env, **popen):
        path = self.folder / f"report{next(self.numbers)}.json"
        done = self.invoke(verb, "--json", path, *arguments, env=env, **popen)
        report = None
        if path.exists() and path.stat().st_size:
            report = json.loads(path.read_text())
            validator().validate(report)
        return Outcome(done.returncode, done.stdout, done.stderr, report, traces)
