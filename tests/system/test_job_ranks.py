"""Jobs of several ranks, under the launchers that people use."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import FIXED_SAMPLER, GPULEAK, LEAK, MIB, PROGRAMS, SOURCES, TIMEOUT, mark_in, place
from pytest import approx
from pytorch import simulated_environment

RANK = PROGRAMS / "rank"
LOST = 1 << 18
LOOPBACK = ["--mca", "oob_tcp_if_include", "lo", "--mca", "btl", "self"]
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", *LOOPBACK, "-n", "4"]


@pytest.fixture(autouse=True)
def fixed_sampler(monkeypatch):
    for name, value in FIXED_SAMPLER.items():
        monkeypatch.setenv(name, value)


def assert_rank_2_alone(outcome, source):
    error = outcome.only_error()
    assert (error["rank"], place(error["culprit"])) == (2, mark_in(source))
    assert error["live"]["bytes"] == approx(25 * MIB, rel=0.35)
    assert "rank 2 alone, of 4" in outcome.text


def run_launchers(gpuleak, variable, *losses, program=RANK):
    """One launcher for each rank, all at once and into one folder, as under srun."""
    traces = gpuleak.folder / "shared"

    def launch(rank):
        return gpuleak.invoke("run", "-o", traces, "--", program, variable, *losses, env={variable: str(rank)})

    with ThreadPoolExecutor(len(losses)) as pool:
        return [done.returncode for done in pool.map(launch, range(len(losses)))], traces


def test_torchrun(gpuleak):
    # A static rendezvous on port 0 would give the ranks no port to connect to.
    rendezvous = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    env = {**simulated_environment(), "GLOO_SOCKET_IFNAME": "lo"}
    outcome = gpuleak.run("torchrun", *rendezvous, "--nproc-per-node=4", SOURCES / "jobs/distributed.py", env=env)
    assert outcome.status == LEAK, outcome.stderr
    assert_rank_2_alone(outcome, "jobs/distributed.py")


def test_around_mpirun(gpuleak):
    assert_rank_2_alone(gpuleak.run(*MPIRUN, RANK, "OMPI_COMM_WORLD_RANK", 0, 0, LOST, 0), "jobs/rank.c")


def test_under_mpirun(gpuleak, tmp_path):
    # mpirun ends the other ranks when one fails.
    traced = [GPULEAK, "run", "--fail-on", "none", "-o", tmp_path / "shared", "--", RANK, "OMPI_COMM_WORLD_RANK"]
    subprocess.run([*MPIRUN, *traced, "0", "0", str(LOST), "0"], check=True, timeout=TIMEOUT)
    assert_rank_2_alone(gpuleak.report(tmp_path / "shared"), "jobs/rank.c")


@pytest.mark.parametrize("variable", ["SLURM_PROCID", "PMI_RANK"])
def test_launchers_that_share_a_folder_each_judge_their_own_rank(gpuleak, variable):
    statuses, traces = run_launchers(gpuleak, variable, 0, 0, LOST, 0)
    assert statuses == [0, 0, LEAK, 0]
    assert_rank_2_alone(gpuleak.report(traces), "jobs/rank.c")


def test_one_cause_in_every_rank_is_shown_once_and_the_worst_is_named(gpuleak):
    _, traces = run_launchers(gpuleak, "RANK", LOST, 4 * LOST, LOST, LOST)
    outcome = gpuleak.report(traces)
    assert sorted(error["rank"] for error in outcome.findings(severity="error")) == [0, 1, 2, 3]
    assert outcome.text.count("leak: host heap (ranks 0-3)") == outcome.text.count("leak: host heap") == 1
    assert "Rank 1 stands out" in outcome.text


def test_the_report_needs_none_of_the_jobs_binaries(gpuleak, tmp_path):
    program = shutil.copy(RANK, tmp_path)
    _, traces = run_launchers(gpuleak, "RANK", 0, 0, LOST, 0, program=program)
    (tmp_path / "rank").unlink()
    assert_rank_2_alone(gpuleak.report(traces.rename(tmp_path / "carried")), "jobs/rank.c")


@pytest.mark.parametrize("outer", ["SLURM_PROCID", "RANK"])
def test_the_rank_is_the_innermost_launchers(gpuleak, outer):
    outcome = gpuleak.run(*MPIRUN, RANK, "OMPI_COMM_WORLD_RANK", 0, 0, LOST, 0, env={outer: "0"})
    assert_rank_2_alone(outcome, "jobs/rank.c")


@pytest.mark.parametrize("variable", ["OMPI_COMM_WORLD_RANK", "UNKNOWN_LAUNCHERS_RANK"])
def test_ranks_that_ran_in_turn_are_not_taken_for_earlier_runs(gpuleak, variable):
    for rank in range(3):
        env = {"SLURM_PROCID": "0", variable: str(rank)}
        gpuleak.invoke("run", "-o", "shared", "--", RANK, variable, LOST, 0, 0, env=env)
    outcome = gpuleak.report("shared")
    assert (outcome.status, len(outcome.report["processes"])) == (LEAK, 3)
