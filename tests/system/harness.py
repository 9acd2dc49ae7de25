"""Runs the built product as a user would. Every JSON report is checked against the published schema."""

import itertools
import json
import os
import subprocess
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
TIMEOUT = 180


@cache
def validator():
    return jsonschema.Draft202012Validator(json.loads((ROOT / "docs/report.schema.json").read_text()))


def marked_line(source, mark="culprit"):
    """The number of the one line of `source` that ends in a comment holding `mark`."""
    lines = Path(source).read_text().splitlines()
    (number,) = (n for n, text in enumerate(lines, 1) if text.endswith((f"// {mark}", f"# {mark}")))
    return number


def environment(extra=None):
    return {**os.environ, "EGL_PLATFORM": "surfaceless", "LIBGL_ALWAYS_SOFTWARE": "1", **(extra or {})}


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

    def _judge(self, verb, arguments, traces, env, **popen):
        path = self.folder / f"report{next(self.numbers)}.json"
        done = self.invoke(verb, "--json", path, *arguments, env=env, **popen)
        report = None
        if path.exists() and path.stat().st_size:
            report = json.loads(path.read_text())
            validator().validate(report)
        return Outcome(done.returncode, done.stdout, done.stderr, report, traces)
