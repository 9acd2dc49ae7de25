"""A suppression, a budget or a baseline excuses what it names, and nothing else."""

import json
import sys

import pytest
from harness import FIXED_SAMPLER, MIB, PROGRAMS, SIMULATED, SOURCES, mark_in, place
from pytest import approx
from scenarios import driver

KNOWN = ["--suppressions", SOURCES / "verdict/two_callers.supp"]
MAIN = """import sys, time
sys.path.insert(0, sys.argv[1])
from {module} import {function} as step
for number in range({steps}):
    step()
    time.sleep(0.005)
"""
LEAK = "kept = []\n{above}def {function}():\n    kept.append({made})\n"


def test_another_caller_of_the_same_helper_is_still_a_leak(gpuleak):
    outcome = gpuleak.run(PROGRAMS / "two_callers", options=KNOWN, env=SIMULATED)
    error = outcome.only_error()
    assert (error["live"]["bytes"], error["via"]["function"]) == (150 * MIB, "new_leak")
    assert outcome.report["suppressions"][0]["bytes"] == 300 * MIB
    gpuleak.run(PROGRAMS / "two_callers", "ok_known_only", options=KNOWN, env=SIMULATED).assert_clean()


def test_another_functions_small_objects_are_still_a_leak(gpuleak):
    (gpuleak.folder / "known.supp").write_text("leak:known\n")
    command = sys.executable, SOURCES / "verdict/two_object_leaks.py"
    options = {"options": ["--suppressions", "known.supp"], "env": FIXED_SAMPLER}
    assert place(gpuleak.run(*command, **options).only_error()["culprit"]) == mark_in("verdict/two_object_leaks.py")
    gpuleak.run(*command, "ok_known_only", **options).assert_clean()


@pytest.mark.parametrize("options", [KNOWN, ["--budget", "1MiB"]], ids=["suppression", "budget"])
def test_growth_in_the_driver_beside_an_excused_leak_is_still_a_leak(gpuleak, options):
    outcome = gpuleak.run(PROGRAMS / "small_beside_driver", options=options, env=driver(hidden_per_launch="1M"))
    (growth,) = outcome.findings(severity="error", domain="driver")
    assert growth["live"]["bytes"] == approx(150 * MIB, rel=0.15)
    gpuleak.run(PROGRAMS / "small_beside_driver", options=options, env=driver()).assert_clean()


def version(gpuleak, name, module="data.cache", function="load", made="bytes(1 << 19)", above="", steps=100):
    """Runs one version of a small project, from a checkout of its own."""
    checkout = gpuleak.folder / name
    source = checkout / (module.replace(".", "/") + ".py")
    source.parent.mkdir(parents=True)
    source.write_text(LEAK.format(above=above, function=function, made=made))
    (checkout / "main.py").write_text(MAIN.format(module=module, function=function, steps=steps))
    outcome = gpuleak.run(sys.executable, checkout / "main.py", checkout, env=FIXED_SAMPLER)
    (gpuleak.folder / f"{name}.json").write_text(json.dumps(outcome.report))
    return outcome


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"above": "\n\n\n"}, ["same"]),
        ({"steps": 300}, ["same"]),
        ({"function": "fetch"}, ["moved"]),
        ({"module": "data.store"}, ["moved"]),
        ({"made": "bytearray(1 << 19)"}, ["new", "fixed"]),
        ({"module": "models.cache"}, ["new", "fixed"]),
    ],
    ids=str,
)
def test_a_baseline_excuses_the_same_leak_and_no_other(gpuleak, change, words):
    version(gpuleak, "old")
    traces = version(gpuleak, "new", **change).traces
    done = gpuleak.invoke("diff", "old.json", "new.json")
    assert [line.split()[0] for line in done.stdout.splitlines()] == words
    assert gpuleak.report(traces, "--baseline", "old.json").status == done.returncode == (23 if "new" in words else 0)
