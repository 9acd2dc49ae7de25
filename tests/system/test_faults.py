"""Real faults under the recorder: the job is unharmed, one line says what happened, and the trace is readable."""

import json
import random
import resource
import stat
import subprocess
import time

import pytest
from cuda_programs import DRIVER, held
from harness import LIBRARY, PROGRAMS, TIMEOUT, environment, wait_until

CHURN = PROGRAMS / "churn"
BOOKS_OF_HOARD = '{"context": [1, 0]}\n'
both_ways_of_writing = pytest.mark.parametrize("mapped", ["1", "0"], ids=["mapped", "pwrite"])


def preloaded(folder, mapped="1"):
    return {**DRIVER, "LD_PRELOAD": str(LIBRARY), "GPULEAK_OUTPUT": str(folder), "GPULEAK_MAP": mapped}


def run(command, env=None, **popen):
    return subprocess.run(command, env=environment(env), capture_output=True, text=True, timeout=TIMEOUT, **popen)


def hoard_on_tmpfs(folder, mount_options, mapped):
    """Traces onto a file system that only this job sees, and copies what was written to `folder`/copy."""
    disk = folder / "disk"
    disk.mkdir()
    script = 'mount -t tmpfs -o "$1" none disk && shift && env "$@" && cp -r disk copy'
    variables = [f"{name}={value}" for name, value in preloaded(disk, mapped).items()]
    return run(
        ["unshare", "-rm", "sh", "-c", script, "sh", mount_options, *variables, CHURN, "hoard", "exit"], cwd=folder
    )


def assert_unharmed(done, cause):
    assert (done.returncode, done.stdout) == (0, BOOKS_OF_HOARD), done.stderr
    (line,) = done.stderr.splitlines()
    assert line.startswith("gpuleak: stopped recording") and cause in line


def assert_stopped_early(outcome, cause):
    assert outcome.status != 0 and outcome.verdict != "clean"
    assert outcome.report["processes"][0]["events"] > 0
    assert any("stopped early" in gap["cause"] and cause in gap["cause"] for gap in outcome.report["gaps"])


@both_ways_of_writing
@pytest.mark.parametrize("size", ["24k", "300k"])
def test_a_full_disk(gpuleak, mapped, size):
    assert_unharmed(hoard_on_tmpfs(gpuleak.folder, f"size={size}", mapped), "No space left")
    assert_stopped_early(gpuleak.report(gpuleak.folder / "copy"), "No space left")


@both_ways_of_writing
def test_a_read_only_folder(gpuleak, mapped):
    assert_unharmed(hoard_on_tmpfs(gpuleak.folder, "ro", mapped), "Read-only")


@both_ways_of_writing
def test_a_limit_on_file_size(gpuleak, mapped):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    traces = gpuleak.folder / "traces"
    assert_unharmed(run([CHURN, "hoard", "exit"], preloaded(traces, mapped), preexec_fn=limit), "too large")
    assert_stopped_early(gpuleak.report(traces), "too large")


def hoard_after(meddle, traces, mapped):
    """Calls `meddle` with the trace of a running job, which then records much more."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [CHURN, "hoard_when_told", "exit"]
    env = environment({**preloaded(traces, mapped), "GPULEAK_FOLD_AFTER": "1MiB"})
    with subprocess.Popen(command, env=env, text=True, **pipes) as job:
        assert job.stdout.readline() == "ready\n"
        (trace,) = traces.glob("*.gpuleak")
        meddle(trace)
        stdout, stderr = job.communicate("\n", timeout=TIMEOUT)
    return subprocess.CompletedProcess(command, job.returncode, stdout, stderr)


@both_ways_of_writing
def test_a_vanished_folder(tmp_path, mapped):
    done = hoard_after(lambda trace: run(["rm", "-r", trace.parent], check=True), tmp_path / "traces", mapped)
    assert_unharmed(done, "No such file")


@pytest.mark.parametrize(
    ("mapped", "suffix", "cause"),
    [("1", "", "symbolic links"), ("0", "", "symbolic links"), ("1", ".new", "File exists")],
    ids=["mapped", "pwrite", "fold"],
)
def test_a_planted_symlink_is_not_followed(tmp_path, mapped, suffix, cause):
    target = tmp_path / "precious"
    target.write_text("untouched")

    def plant(trace):
        (tmp_path / "link").symlink_to(target)
        (tmp_path / "link").replace(f"{trace}{suffix}")

    assert_unharmed(hoard_after(plant, tmp_path / "traces", mapped), cause)
    assert target.read_text() == "untouched"


@both_ways_of_writing
def test_a_kill_at_any_instant(gpuleak, mapped):
    chance = random.Random(1)
    env = {**DRIVER, "GPULEAK_MAP": mapped, "GPULEAK_FOLD_AFTER": "16KiB"}  # so that many kills land in a fold
    for _ in range(12):
        with gpuleak.running(CHURN, "endless", "exit", env=env) as (job, traces):
            assert job.stdout.readline() == "ready\n"
            time.sleep(chance.uniform(0, 0.05))
        outcome = gpuleak.report(traces)
        assert not [gap for gap in outcome.report["gaps"] if "lost" in gap["cause"]]
        assert not outcome.findings(severity="error")
        assert held(outcome).get("device_memory", [0, 0]) in ([0, 0], [1, 256])


def test_a_kill_with_no_mapping_loses_nothing_that_is_old(gpuleak):
    with gpuleak.running(CHURN, "threads", "wait", env={**DRIVER, "GPULEAK_MAP": "0"}) as (job, traces):
        truth = json.loads(job.stdout.readline())
        wait_until(lambda: held(gpuleak.report(traces)) == truth)
    assert held(gpuleak.report(traces)) == truth


@pytest.mark.parametrize("options", [[], ["--no-map"]], ids=["mapped", "pwrite"])
def test_only_the_owner_can_read_a_trace(gpuleak, options):
    traces = gpuleak.run(CHURN, "survivors", "exit", options=options, env=DRIVER, umask=0).traces
    assert stat.S_IMODE(traces.stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in traces.iterdir()} == {0o600}


def test_an_earlier_run_is_neither_overwritten_nor_mixed_in(gpuleak):
    first = gpuleak.run(CHURN, "small_leak", "exit", env=DRIVER)
    assert first.verdict == "leak"
    before = {path: path.read_bytes() for path in first.traces.glob("*.gpuleak*")}
    second = gpuleak.invoke("run", "-o", first.traces, "--", CHURN, "balanced", "exit", env=DRIVER)
    assert second.returncode == 0, second.stderr
    assert {path: path.read_bytes() for path in before} == before
    gpuleak.report(first.traces).assert_clean()
