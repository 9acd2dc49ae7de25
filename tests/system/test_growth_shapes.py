"""Leaks in the shapes that real jobs have, and what is said when memory runs out."""

import re
import sys

import pytest
from harness import FIXED_SAMPLER, MIB, PROGRAMS, SIMULATED, SOURCES, mark_in, place
from pytest import approx
from pytorch import run_script
from scenarios import account_of, driver


def assert_leak(outcome, source, size, tolerance=0.02):
    error = outcome.only_error()
    assert (error["kind"], place(error["culprit"])) == ("leak", mark_in(f"verdict/{source}"))
    assert error["live"]["bytes"] == approx(size, rel=tolerance)
    return error


def script(gpuleak, text):
    (gpuleak.folder / "job.py").write_text(text)
    return gpuleak.run(sys.executable, gpuleak.folder / "job.py", env=FIXED_SAMPLER)


@pytest.mark.parametrize(("way", "mib"), [("larger", sum(16 * 1.5**n for n in range(10))), ("same", 160)])
def test_ten_buffers_at_even_gaps(gpuleak, way, mib):
    assert_leak(gpuleak.run(PROGRAMS / "ever_larger", way, env=SIMULATED), "ever_larger.c", mib * MIB)


@pytest.mark.parametrize("idle_seconds", [0, 3])
def test_idling_after_a_leak_changes_nothing(gpuleak, idle_seconds):
    assert_leak(gpuleak.run(PROGRAMS / "host_leak", idle_seconds, env=FIXED_SAMPLER), "host_leak.c", 150 * MIB)


@pytest.mark.parametrize("way", ["plain", "sync"])
def test_a_teardown_is_no_work(gpuleak, way):
    assert_leak(gpuleak.run(PROGRAMS / "careful_teardown", way, env=SIMULATED), "careful_teardown.c", 300 * MIB)


@pytest.mark.parametrize("style", ["loop", "map", "recursion", "loop_over_list", "loop_with_text"])
def test_how_the_loop_is_written_does_not_matter(gpuleak, style):
    outcome = gpuleak.run(sys.executable, SOURCES / "verdict/loop_styles.py", style, env=FIXED_SAMPLER)
    assert_leak(outcome, "loop_styles.py", 150 * MIB, 0.05)


def test_three_reloads_are_enough(gpuleak):
    error = assert_leak(gpuleak.run(PROGRAMS / "model_reload", "leak", env=SIMULATED), "model_reload.c", 6144 * MIB)
    assert (error["loop"]["iterations"], error["loop"]["bytes_per_iteration"]) == (3, 2048 * MIB)
    gpuleak.run(PROGRAMS / "model_reload", "fixed", env=SIMULATED).assert_clean()


def test_a_leak_spread_over_a_hundred_lines_is_one_finding(gpuleak):
    lines = "    kept.append(b'x' * size)\n" * 100
    text = f"import time\nkept, size = [], 4000\nfor step in range(200):\n{lines}    time.sleep(0.01)\n"
    error = script(gpuleak, text).only_error()
    assert error["live"]["bytes"] == approx(80e6, rel=0.35)


LOG = """import sys
model, log = bytes(64 << 20), []
for step in range(int(sys.argv[1])):
    log.append(f"{step:4000}")
    batch = bytes(1 << 20)
    if step == 999 and len(sys.argv) > 2:
        break
"""


def test_a_creep_is_a_warning_that_a_budget_or_more_steps_make_an_error(gpuleak):
    (gpuleak.folder / "job.py").write_text(LOG)
    outcome = gpuleak.run(sys.executable, "job.py", 1000)
    outcome.assert_clean()
    (warning,) = outcome.findings(severity="warning")
    assert (warning["kind"], warning["culprit"]["line"]) == ("creep", 4)
    assert "creeps by" in outcome.stderr.splitlines()[0]
    assert gpuleak.report(outcome.traces, "--budget", "1MiB").only_error()["kind"] == "creep"
    gpuleak.report(outcome.traces, "--budget", "10MiB").assert_clean()
    assert gpuleak.run(sys.executable, "job.py", 4000).only_error()["kind"] == "leak"


def test_a_creep_says_where_it_will_end_up(gpuleak):
    (gpuleak.folder / "job.py").write_text(LOG)
    (warning,) = gpuleak.run(sys.executable, "job.py", 100_000, "interrupted").findings(kind="creep")
    mib = re.search(r"It will be about (\d+) MiB after all 100000 iterations", warning["summary"])
    assert int(mib[1]) * MIB == approx(100_000 * 4049, rel=0.25)


def test_a_large_pile_that_stopped_is_on_the_first_screen(gpuleak):
    text = """import time
kept = []
for request in range(900):
    reply = b"x" * (1 << 19)
    if request < 200:
        kept.append(b"y" * (1 << 19))
    time.sleep(0.004)
"""
    outcome = script(gpuleak, text)
    outcome.assert_clean()
    (warning,) = outcome.findings(severity="warning")
    assert (warning["kind"], warning["reason"], warning["culprit"]["line"]) == ("accumulation", "stopped", 6)
    assert "100 MiB piled up at job.py:6" in outcome.stderr.splitlines()[0]
    assert gpuleak.report(outcome.traces, "--fail-on", "accumulation").status == 23


def assert_leads_with_the_request(outcome, holder):
    first = next(line for line in outcome.stderr.splitlines() if line.startswith("gpuleak:"))
    assert first.startswith("gpuleak: OUT OF MEMORY: a request for")
    assert "held from {}:{}".format(*holder) in first
    (finding,) = outcome.findings(kind="out_of_memory")
    assert place(finding["includes"][0]["culprit"]) == holder
    assert sum(part["bytes"] for part in finding["includes"]) == finding["live"]["bytes"]
    return finding


def test_running_out_of_memory_leads_and_adds_up_to_the_meter(gpuleak):
    outcome = gpuleak.run(PROGRAMS / "model_reload", "leak", 2, "oom", env=driver(memory_mib=4096))
    finding = assert_leads_with_the_request(outcome, mark_in("verdict/model_reload.c"))
    assert finding["live"]["bytes"] == approx(account_of(outcome)["meter_bytes"], abs=2 * MIB)


def test_pytorch_running_out_of_memory_names_the_tensors_line(gpuleak):
    outcome = run_script(gpuleak, "verdict/oom_retry.py", "leak")
    assert_leads_with_the_request(outcome, mark_in("verdict/oom_retry.py", "holds"))
