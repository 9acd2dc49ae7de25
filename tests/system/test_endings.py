"""How a job ended is said in every form, and `diff` trusts only a run that was seen and ended well."""

import json
import os
import signal
import sys
from xml.etree import ElementTree

import pytest
from harness import INCONCLUSIVE, LEAK, PROGRAMS, SIMULATED, Tracer

LIFETIME = PROGRAMS / "lifetime"
UNSEEN = "the driver's own memory was not seen"


def first_line(outcome):
    return (outcome.stdout + outcome.stderr).partition("\n")[0]


def assert_every_form_says(gpuleak, traces, words):
    for form in ("markdown", "html", "junit", "folded"):
        done = gpuleak.invoke("report", traces, f"--{form}", "-", env={"GITHUB_ACTIONS": "true"})
        assert words in done.stdout, form
    lines = done.stderr.splitlines()
    assert words in lines[0]
    assert any(line.startswith("::") and words in line for line in lines)


@pytest.mark.parametrize(
    ("ending", "status", "words"),
    [("fail", 7, "the command failed with status 7"), ("kill", 137, "the command was killed by SIGKILL")],
)
def test_a_healthy_command_that_fails_is_clean_and_every_form_says_so(gpuleak, ending, status, words):
    outcome = gpuleak.run(LIFETIME, "work", ending, env=SIMULATED)
    assert (outcome.verdict, outcome.status, outcome.report["command_status"]) == ("clean", status, status)
    assert_every_form_says(gpuleak, outcome.traces, words)
    suite = ElementTree.fromstring(gpuleak.invoke("report", outcome.traces, "--junit", "-").stdout).find("testsuite")
    assert (suite.get("errors"), suite.find("testcase/skipped").get("message")) == ("0", words)


@pytest.mark.parametrize(("ending", "number"), [("kill", signal.SIGKILL), ("_exit", None)])
def test_a_child_that_is_killed_is_named(gpuleak, ending, number):
    gpuleak.invoke("run", "-o", "traces", "--", LIFETIME, "fork", "work", ending, env=SIMULATED)
    outcome = gpuleak.report("traces")
    outcome.assert_clean()
    parent, child = outcome.report["processes"]
    assert (parent["signal"], child["signal"], "killed" in outcome.text) == (None, number, number is not None)
    if number:
        assert_every_form_says(gpuleak, "traces", f"{child['pid']}) was killed by SIGKILL")


def test_without_the_launcher_an_abrupt_end_is_mentioned(gpuleak):
    with gpuleak.running(LIFETIME, "work", "kill", env=SIMULATED) as (job, traces):
        assert job.wait() == -signal.SIGKILL
    outcome = gpuleak.report(traces)
    outcome.assert_clean()
    assert "killed" in first_line(outcome)


@pytest.mark.parametrize(
    ("daemon", "verdict"), [("leak", "leak"), ("brief", "inconclusive"), ("work", "clean"), ("idle", "clean")]
)
def test_a_daemon_is_judged_so_far_and_never_waited_for(gpuleak, tmp_path, daemon, verdict):
    os.mkfifo(tmp_path / "ready")
    script = '"$0" work; setsid "$0" "$1" wait <&3 >ready 2>&1 & read line <ready'
    theirs, ours = os.pipe()
    with open(theirs) as stdin, open(ours, "w"):  # the daemon ends with its input
        outcome = gpuleak.run("sh", "-c", f"exec 3<&0; {script}", LIFETIME, daemon, env=SIMULATED, stdin=stdin)
    (running,) = (process for process in outcome.report["processes"] if process["state"] == "running")
    assert outcome.verdict == verdict, outcome.stderr
    assert f"lifetime (pid {running['pid']}) is still running" in first_line(outcome)


def test_a_daemon_is_not_cleared_by_idling_until_its_trace_is_read(gpuleak, tmp_path):
    os.mkfifo(tmp_path / "ready")
    script = 'exec 3<&0; "$0" work; setsid "$0" brief wait nap wait <&3 >ready 2>&1 & read line <ready'
    theirs, ours = os.pipe()
    with open(theirs) as stdin, open(ours, "w") as daemon_input:
        outcome = gpuleak.run("sh", "-c", script, LIFETIME, env=SIMULATED, stdin=stdin)
        with open(tmp_path / "ready") as daemon_output:
            print(file=daemon_input, flush=True)
            assert daemon_output.readline() == "waiting\n"
        assert gpuleak.report(outcome.traces).verdict == outcome.verdict == "inconclusive"


@pytest.mark.parametrize(("environment", "verdict"), [("-i", "inconclusive"), ("--", "clean")])
def test_an_orphan_that_is_not_traced_is_noticed(gpuleak, environment, verdict):
    script = '(setsid env "$1" LD_LIBRARY_PATH="$LD_LIBRARY_PATH" "$0" work work work work &) | cat; "$0" work'
    outcome = gpuleak.run("sh", "-c", script, LIFETIME, environment, env=SIMULATED)
    assert (outcome.verdict, "was not traced" in outcome.text) == (verdict, verdict != "clean"), outcome.stderr


def test_the_first_line_says_when_there_was_no_nvml(gpuleak):
    without = gpuleak.run(PROGRAMS / "gl_fence_sync", "fixed")
    without.assert_clean()
    assert UNSEEN in first_line(without)
    with_it = gpuleak.run(LIFETIME, "work", env=SIMULATED)
    assert first_line(with_it) == "gpuleak: CLEAN: no leak found"


@pytest.fixture(scope="module")
def leaking(tmp_path_factory):
    return Tracer(tmp_path_factory.mktemp("old")).run(LIFETIME, "leak", env=SIMULATED).traces


@pytest.mark.parametrize(
    ("command", "word", "status", "cause"),
    [
        ([LIFETIME, "work"], "fixed", 0, ""),
        ([LIFETIME, "work", "_exit"], "fixed", 0, ""),
        ([LIFETIME, "leak"], "same", 0, ""),
        ([LIFETIME, "work", "fail"], "unknown", INCONCLUSIVE, "failed with status 7"),
        ([LIFETIME, "work", "kill"], "unknown", INCONCLUSIVE, "killed"),
        ([LIFETIME, "brief"], "unknown", INCONCLUSIVE, "too short"),
        ([sys.executable, "no_such_script.py"], "unknown", INCONCLUSIVE, "failed with status 2"),
        ([sys.executable, "-c", "pass"], "unknown", INCONCLUSIVE, "no cuda activity was seen"),
    ],
)
def test_diff_calls_a_leak_fixed_only_on_proof(gpuleak, leaking, command, word, status, cause):
    new = gpuleak.run(*command, env=SIMULATED)
    (gpuleak.folder / "new.json").write_text(json.dumps(new.report))
    for given in (new.traces, "new.json"):
        done = gpuleak.invoke("diff", leaking, given)
        assert (done.stdout.split()[0], done.returncode) == (word, status), done.stdout
        assert cause in " ".join(done.stdout.split())


def test_diff_does_not_trust_a_job_that_is_still_running(gpuleak, leaking):
    with gpuleak.running(LIFETIME, "work", "wait", env=SIMULATED) as (job, traces):
        assert job.stdout.readline() == "waiting\n"
        gpuleak.report(traces).assert_clean()
        assert gpuleak.invoke("diff", leaking, traces).returncode == INCONCLUSIVE
        assert gpuleak.invoke("diff", traces, leaking).returncode == LEAK
