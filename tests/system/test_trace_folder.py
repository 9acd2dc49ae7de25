"""A folder that lacks a file is never clean, and another run's files are told from this one's."""

import os

import pytest
from harness import INCONCLUSIVE, LEAK, PROGRAMS, SIMULATED, wait_until

LIFETIME = PROGRAMS / "lifetime"


def assert_lacks(outcome, path):
    assert (outcome.verdict, outcome.status) == ("inconclusive", INCONCLUSIVE)
    (gap,) = outcome.report["gaps"]
    assert f"{path.name} is missing" in gap["cause"]


def run_into_shared_folder(gpuleak, *command, env=None):
    """In real time, which is what orders the runs."""
    return gpuleak.invoke("run", "-o", "shared", "--", *command, env=SIMULATED | (env or {})).returncode


def test_each_file_that_was_recorded_is_needed(gpuleak, tmp_path):
    whole = gpuleak.run(LIFETIME, "work", "fork", "exec", "work", env=SIMULATED)
    whole.assert_clean()
    needed = [path for suffix in ("gpuleak", "launch.json", "memory") for path in whole.traces.glob(f"*.{suffix}")]
    assert len(needed) == 4
    for path in needed:
        path.rename(tmp_path / "aside")
        assert_lacks(gpuleak.report(whole.traces), path)
        (tmp_path / "aside").rename(path)
    gpuleak.report(whole.traces).assert_clean()


def test_a_trace_that_is_named_needs_nothing_beside_it(gpuleak):
    (trace,) = gpuleak.run(LIFETIME, "work", env=SIMULATED).traces.glob("*.gpuleak")
    gpuleak.report(trace).assert_clean()


def test_a_folder_that_had_no_launcher_needs_no_record(gpuleak):
    with gpuleak.running(LIFETIME, "work", env=SIMULATED) as (job, traces):
        assert job.wait() == 0
    gpuleak.report(traces).assert_clean()


def test_a_trace_that_is_deleted_while_the_job_runs_is_missed(gpuleak, tmp_path):
    script = '"$0" work; echo; read line; "$0" work'
    with gpuleak.started("run", "-o", "traces", "--", "sh", "-c", script, LIFETIME, env=SIMULATED) as launcher:
        launcher.stdout.readline()
        (trace,), (record,) = tmp_path.glob("traces/lifetime.*.gpuleak"), tmp_path.glob("traces/*.launch.json")
        wait_until(lambda: trace.name in record.read_text())
        trace.unlink()
        launcher.communicate("\n")
    assert launcher.returncode == INCONCLUSIVE
    assert_lacks(gpuleak.report("traces"), trace)


def test_an_earlier_leak_of_another_command_counts(gpuleak):
    assert [run_into_shared_folder(gpuleak, LIFETIME, action) for action in ("leak", "work")] == [LEAK, 0]
    outcome = gpuleak.report("shared")
    assert (outcome.status, "2 different commands" in outcome.text) == (LEAK, True)


def test_two_healthy_commands_are_clean(gpuleak):
    assert [run_into_shared_folder(gpuleak, LIFETIME, "work", *end) for end in ([], ["_exit"])] == [0, 0]
    gpuleak.report("shared").assert_clean()


def test_a_command_that_is_run_again_replaces_its_earlier_run_damage_and_all(gpuleak, tmp_path):
    command = ["sh", "-c", 'exec "$0" "$ACTION"', LIFETIME]
    assert run_into_shared_folder(gpuleak, *command, env={"ACTION": "leak"}) == LEAK
    next(tmp_path.glob("shared/sh.*.gpuleak")).write_bytes(b"")
    assert run_into_shared_folder(gpuleak, *command, env={"ACTION": "work"}) == 0
    outcome = gpuleak.report("shared")
    outcome.assert_clean()
    assert "1 earlier run" in outcome.text


@pytest.mark.parametrize("name", ["stray.gpuleak", "0123456789abcdef.launch.json"])
def test_a_damaged_file_of_no_known_run_counts_only_if_it_is_not_older(gpuleak, tmp_path, name):
    stray = tmp_path / "shared" / name
    stray.parent.mkdir()
    stray.write_text("rubbish")
    assert run_into_shared_folder(gpuleak, LIFETIME, "work") == 0
    gpuleak.report("shared").assert_clean()
    os.utime(stray)
    assert gpuleak.report("shared").status == INCONCLUSIVE
