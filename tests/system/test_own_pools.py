"""The calls with which an allocator names its own blocks."""

import subprocess

import pytest
from harness import INCONCLUSIVE, MIB, PROGRAMS, ROOT, SIMULATED, environment, mark_in, place
from pytorch import run_script

OWN_POOL, SOURCE = PROGRAMS / "own_pool", "pools/own_pool.c"
MEMORIES = ["device", "heap", "mmap", "static"]
WITH_PACKAGE = {"PYTHONPATH": str(ROOT / "python")}


def run(gpuleak, *arguments):
    outcome = gpuleak.run(OWN_POOL, *arguments, env=SIMULATED)
    assert outcome.stdout == "done\n"
    return outcome


@pytest.mark.parametrize("memory", MEMORIES)
def test_kept_blocks_are_one_leak_in_the_memory_that_they_lie_in(gpuleak, memory):
    error = run(gpuleak, memory, "leak").only_error()
    assert (error["domain"], error["pool"], error["resource"]) == ("pool", "my pool", "block")
    assert error["device"] == (0 if memory == "device" else None)
    assert error["live"] == {"objects": 100, "bytes": 25 * MIB}
    assert place(error["culprit"]) == mark_in(SOURCE)


@pytest.mark.parametrize("case", ["fixed", "reset", "threads"])
@pytest.mark.parametrize("memory", ["device", "heap"])
def test_blocks_that_come_back_are_clean(gpuleak, memory, case):
    outcome = run(gpuleak, memory, case)
    outcome.assert_clean()
    assert outcome.findings(kind="misuse") == []
    assert [held for held in outcome.report["processes"][0]["held"] if held["resource"] == "block"] == []


@pytest.mark.parametrize("case", ["reset_another", "nested"])
def test_another_pool_does_not_release_them(gpuleak, case):
    error = run(gpuleak, "device", case).only_error()
    assert (error["pool"], error["device"], error["live"]["bytes"]) == ("my pool", 0, 25 * MIB)


def test_the_account_splits_the_segment_and_adds_up(gpuleak):
    account = run(gpuleak, "device", "leak").report["accounts"][0]
    parts = account["parts"]
    assert (parts["my_pool_blocks"], parts["my_pool_pool"], parts["cuda"]) == (25 * MIB, 39 * MIB, 0)
    assert sum(parts.values()) == account["meter_bytes"]


def test_a_pool_that_grows_while_its_blocks_do_not_is_fragmentation(gpuleak):
    error = run(gpuleak, "device", "holes").only_error()
    assert (error["kind"], error["pool"], error["resource"]) == ("fragmentation", "my pool", "segment")


def test_wrong_calls_are_misuses(gpuleak):
    outcome = run(gpuleak, "device", "misuse")
    outcome.assert_clean()
    misuses = {place(one["culprit"]): one for one in outcome.findings(kind="misuse")}
    assert len(misuses) == 5
    assert "does not hold (100 times)" in misuses[mark_in(SOURCE, "second release")]["summary"]


def test_a_forked_child_may_release_what_it_inherited(gpuleak):
    assert run(gpuleak, "heap", "fork").findings(kind="misuse") == []


def test_too_many_names_are_a_stated_limit(gpuleak):
    outcome = run(gpuleak, "heap", "names")
    assert outcome.status == INCONCLUSIVE
    assert "more than 256 pools" in outcome.text


def test_a_name_stays_text(gpuleak, tmp_path):
    name = "<b>\x1b[2J{}%n"
    outcome = gpuleak.run(OWN_POOL, "device", "leak", name, options=["--html", "page.html"], env=SIMULATED)
    assert outcome.only_error()["pool"] == name
    assert "\x1b" not in outcome.stderr
    assert "<b>\x1b" not in (tmp_path / "page.html").read_text()


def test_without_the_tracer_the_calls_do_nothing():
    done = subprocess.run([OWN_POOL, "heap", "misuse"], env=environment(SIMULATED), capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "done\n", "")


def test_python_names_pages_inside_one_tensor(gpuleak):
    outcome = run_script(gpuleak, "pools/pages.py", "leak", **WITH_PACKAGE)
    error = outcome.only_error()
    assert (error["pool"], error["device"], error["live"]["bytes"]) == ("kv", 0, 100 * MIB)
    assert place(error["culprit"]) == mark_in("pools/pages.py")
    assert "not seen into" not in outcome.text
    run_script(gpuleak, "pools/pages.py", "fixed", **WITH_PACKAGE).assert_clean()


def test_one_large_tensor_is_said_not_to_have_been_seen_into(gpuleak):
    outcome = run_script(gpuleak, "pools/pages.py", "unnamed", **WITH_PACKAGE)
    outcome.assert_clean()
    assert "20 GiB in 1 tensor from {}:{} was not seen into".format(*mark_in("pools/pages.py", "cache")) in outcome.text
