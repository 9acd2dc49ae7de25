"""NVML's figure for a process: the account that adds up to it, and growth that only it shows."""

import subprocess

import pytest
from harness import INCONCLUSIVE, LEAK, MIB, TIMEOUT, environment, mark_in, place
from pytest import approx
from scenarios import CONTAINER_MODES, CONTEXT_BYTES, STARTING, account_of, driver, gpu_accounts, notes_on, scenario

SOURCE = "scenarios/loop.cpp"
STEPS = 80
WEIGHTS, TEMPORARY, GROWTH = 64 * MIB, 8 * MIB, STEPS * 2 * MIB


def test_a_healthy_account_names_every_byte(gpuleak):
    outcome = gpuleak.run(*scenario("loop"), env=driver())
    outcome.assert_clean()
    account = account_of(outcome)
    assert (account["meter"], account["meter_bytes"]) == ("process", int(outcome.stdout))
    assert {name: size for name, size in account["parts"].items() if size} == {
        "context": CONTEXT_BYTES,
        "cuda": WEIGHTS,
    }
    assert account["seconds_until_full"] is None


def test_the_meter_needs_no_launcher(gpuleak):
    with gpuleak.running(*scenario("loop", extra="private"), env=driver()) as (job, traces):
        assert job.wait(TIMEOUT) == 0
    assert gpuleak.report(traces).only_error()["kind"] == "unexplained"


@pytest.mark.parametrize(
    "switches", [{}, {"nvml_step": "2M"}, {"nvml_graphics": 1}, {"nvml_processes": "zero"}], ids=str
)
def test_a_traced_leak_is_reported_once(gpuleak, switches):
    outcome = gpuleak.run(*scenario("loop", extra="leak"), env=driver(**switches))
    error = outcome.only_error()
    assert (error["kind"], place(error["culprit"])) == ("leak", mark_in(SOURCE, "leaks"))
    assert outcome.gpu_findings(domain="driver") == []
    parts = account_of(outcome)["parts"]
    assert parts["cuda"] == approx(WEIGHTS + GROWTH, abs=TEMPORARY)
    assert parts["unexplained"] <= 2 * MIB


@pytest.mark.parametrize("extra", ["leak", "private"])
def test_the_time_until_full_follows_from_the_rate(gpuleak, extra):
    outcome = gpuleak.run(*scenario("loop", extra=extra), env=driver(memory_mib=4096))
    account = account_of(outcome)
    assert account["free_bytes"] == approx(4096 * MIB - int(outcome.stdout), abs=TEMPORARY)
    assert account["seconds_until_full"] == approx(
        account["free_bytes"] / outcome.only_error()["rate"]["bytes_per_second"], rel=0.01
    )
    assert "Full in" in outcome.text


@pytest.mark.parametrize("new_threads", [0, 1])
def test_growth_past_the_hooks_is_unexplained(gpuleak, new_threads):
    outcome = gpuleak.run(*scenario("loop", extra="private", new_threads=new_threads), env=driver())
    error = outcome.only_error()
    assert (outcome.status, error["kind"], error["domain"]) == (LEAK, "unexplained", "driver"), outcome.stderr
    assert error["live"]["bytes"] == approx(GROWTH, rel=0.15)
    assert error["rate"]["bytes_per_step"] == approx(2 * MIB, rel=0.15)
    assert account_of(outcome)["parts"]["unexplained"] == approx(GROWTH, rel=0.15)


@pytest.mark.parametrize("new_threads", [0, 1])
def test_a_call_that_keeps_memory_is_named(gpuleak, new_threads):
    command = scenario("loop", extra="module", new_threads=new_threads)
    error = gpuleak.run(*command, env=driver(hidden_per_module="1M")).only_error()
    assert (error["kind"], error["measured"]["call"]) == ("unexplained", "cuModuleLoadData")
    assert error["measured"]["bytes_kept"] == approx(MIB, rel=0.15)
    assert place(error["culprit"]) == mark_in(SOURCE, "loads a module")


def test_a_traced_leak_does_not_hide_a_driver_leak(gpuleak):
    outcome = gpuleak.run(*scenario("loop", extra="leak", new_threads=1), env=driver(hidden_per_thread="3M"))
    sizes = {error["domain"]: error["live"]["bytes"] for error in outcome.findings(severity="error")}
    assert sizes == approx({"cuda": GROWTH, "driver": STEPS * 3 * MIB}, rel=0.15), outcome.stderr


def test_what_the_driver_loads_early_on_is_no_leak(gpuleak):
    gpuleak.run(*scenario("loop", extra="private", to=8, kib=16384), env=driver()).assert_clean()


@pytest.mark.parametrize("mode", ["", "host_pids"])
def test_a_neighbour_that_fills_the_device_does_not_fail_this_job(gpuleak, mode):
    env = driver(nvml_processes=mode, neighbour_rate="200M", neighbours="1G", **STARTING)
    outcome = gpuleak.run(*scenario("loop"), env=env)
    outcome.assert_clean()
    assert account_of(outcome)["meter"] == "process"


@pytest.mark.parametrize(
    "neighbours",
    [{}, {"neighbours": "1G,300M"}, {"neighbours": "1G", "nvml_list_ms": 25}],
    ids=["alone", "shared", "slow"],
)
def test_our_entry_is_found_among_the_hosts_pids(gpuleak, neighbours):
    env = driver(nvml_processes="host_pids", **neighbours, **STARTING)
    outcome = gpuleak.run(*scenario("loop", extra="private"), env=env)
    assert outcome.only_error()["live"]["bytes"] == approx(GROWTH, rel=0.15)
    assert account_of(outcome)["meter"] == "process"


# With a slow NVML, nobody was seen on the device before this process came, and any entry could be ours.
@pytest.mark.parametrize(
    "switches",
    [*({"nvml_processes": mode} for mode in CONTAINER_MODES), {"nvml_processes": "host_pids", "nvml_delay_ms": 50}],
    ids=str,
)
def test_growth_that_may_be_ours_is_inconclusive(gpuleak, switches):
    env = driver(neighbours="1G", **switches)
    outcome = gpuleak.run(*scenario("loop", extra="private", steps=200), env=env)
    assert (outcome.status, account_of(outcome)["meter"]) == (INCONCLUSIVE, "device"), outcome.stderr
    assert "does not say whose" in outcome.text
    healthy = gpuleak.run(*scenario("loop"), env=env)
    healthy.assert_clean()
    assert "device-wide" in notes_on(healthy, "driver")


@pytest.mark.parametrize("neighbours", [0, 1, 13, 200])
def test_the_wide_entries_of_the_535_series(gpuleak, neighbours):
    crowd = {"neighbours": ",".join(["10M"] * neighbours)} if neighbours else {}
    outcome = gpuleak.run(*scenario("loop", extra="private"), env=driver(nvml_wide_entries=1, **crowd))
    assert outcome.only_error()["live"]["bytes"] == approx(GROWTH, rel=0.15)
    assert account_of(outcome)["meter"] == "process"


def test_without_nvml_the_report_says_so_and_still_finds_traced_leaks(gpuleak):
    outcome = gpuleak.run(*scenario("loop", extra="leak"), env=driver(nvml_broken=1))
    assert outcome.only_error()["kind"] == "leak"
    assert gpu_accounts(outcome) == []
    assert "No meter" in outcome.text


@pytest.mark.parametrize("delay_ms", [0, 30])
@pytest.mark.parametrize("hazard", ["fork", "closefrom", "exit", "pthread_exit", "sigwait"])
def test_the_meter_thread_does_not_disturb_the_program(gpuleak, hazard, delay_ms):
    command, env = scenario("meter_hazards", hazard=hazard), driver(nvml_delay_ms=delay_ms)
    assert subprocess.run(command, env=environment(env), cwd=gpuleak.folder, timeout=TIMEOUT).returncode == 0
    outcome = gpuleak.run(*command, env=env)
    outcome.assert_clean()
    assert outcome.report["versions"]["driver"] == "580.00-simulated"
