"""What must hold for each framework's pool, with its real build and default settings."""

import sys

import pytest
from harness import MIB, ROOT, marked_line, place
from pytorch import simulated_environment

SCRIPT = ROOT / "tests/gpu/programs/frameworks.py"


def run(gpuleak, framework, twin, **variables):
    if framework == "arrow":
        return gpuleak.run(sys.executable, SCRIPT, framework, twin, 150, 1, env=variables)
    return gpuleak.run("python", SCRIPT, framework, twin, 150, 1, env={**simulated_environment(framework), **variables})


def pool_of(framework):
    return "xla" if framework == "jax" else framework


def check_leak(gpuleak, framework, **variables):
    outcome = run(gpuleak, framework, "leak", **variables)
    error = outcome.only_error()
    assert (error["kind"], error["domain"], error["pool"]) == ("leak", "pool", pool_of(framework)), outcome.stderr
    assert place(error["culprit"]) == (SCRIPT.name, marked_line(SCRIPT, framework))
    assert error["live"]["bytes"] == pytest.approx(150 * MIB, rel=0.15)
    assert [holder["path"] for holder in error["holders"]] == ["frameworks.main: kept"]
    assert error["device"] == (None if framework == "arrow" else 0)
    assert outcome.findings(severity="warning") == []
    (account,) = (one for one in outcome.report["accounts"] if one["device"] == error["device"])
    assert sum(account["parts"].values()) == account["meter_bytes"]
    assert account["parts"][f"{error['pool']}_blocks"] == pytest.approx(150 * MIB, rel=0.15)


def check_healthy(gpuleak, framework, twin):
    outcome = run(gpuleak, framework, twin)
    outcome.assert_clean()
    assert outcome.report["coverage"]["pool"]["seen"]


def check_counter(gpuleak, framework):
    outcome = run(gpuleak, framework, "window", NO_TEARDOWN="1")
    (process,) = (one for one in outcome.report["processes"] if one["role"] == "main")
    (blocks,) = (held for held in process["held"] if held["resource"] == "block" and held["bytes"] >= MIB)
    assert blocks["bytes"] == int(outcome.stdout.split()[-1]) >= 25 * MIB
