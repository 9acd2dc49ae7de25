"""NVIDIA's DALI on the simulator: a pool that steps up at size records, and batches that are kept."""

import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from harness import MIB, SOURCES, Tracer, mark_in, place
from pytorch import simulated_environment
from scenarios import account_of

SCRIPT = "scenarios/dali_loader.py"
BATCH_BYTES, BATCHES = 3 * MIB, 1500
PREFETCHED = 4  # batches that the pipeline may hold besides
SEGMENT_BYTES = 64 * MIB
POOLS = {"mapped": {}, "allocated": {"DALI_USE_VMM": "0"}}


@pytest.fixture
def gpuleak(tmp_path):
    return Tracer(tmp_path)


def load(gpuleak, *arguments, **variables):
    return gpuleak.run("python", SOURCES / SCRIPT, *arguments, env={**simulated_environment("dali"), **variables})


@pytest.mark.parametrize(("pool", "source"), [("mapped", "arrays"), ("allocated", "arrays"), ("mapped", "jpeg")])
def test_kept_batches_are_one_leak_with_their_list(gpuleak, pool, source):
    outcome = load(gpuleak, "kept", BATCHES, source, **POOLS[pool])
    error = outcome.only_error()
    assert (error["kind"], error["domain"], error["pool"], error["device"]) == ("leak", "pool", "dali", 0)
    # DALI's own thread allocates, so the line is the one that Python was last seen running: run(), or its source.
    assert error["culprit"]["function"] in ("<module>", "pictures", "<lambda>")
    assert error["live"]["bytes"] == pytest.approx(BATCHES * BATCH_BYTES, abs=PREFETCHED * BATCH_BYTES)
    (holder,) = error["holders"]
    assert (holder["path"], place(holder["kept_at"])) == ("dali_loader.history", mark_in(SCRIPT, "kept"))
    assert "drop the reference" in error["advice"]
    assert "cuMem" not in error["advice"]
    assert "not its contents" not in outcome.text


def test_kept_batches_grow_by_one_batch_an_iteration(gpuleak):
    loop = load(gpuleak, "kept", BATCHES).only_error()["loop"]
    assert loop is not None
    assert loop["bytes_per_iteration"] == pytest.approx(BATCH_BYTES, rel=0.02)


def test_size_records_are_a_high_water_warning(gpuleak):
    outcome = load(gpuleak, "crops", 3000)
    outcome.assert_clean()
    warnings = [warning for warning in outcome.gpu_findings(severity="warning") if warning["resource"] != "event"]
    assert {warning["kind"] for warning in warnings} == {"high_water"}
    # The pool of pinned memory may step up too, by a few MiB.
    (warning,) = (warning for warning in warnings if warning["live"]["bytes"] >= SEGMENT_BYTES)
    assert (warning["pool"], warning["device"]) == ("dali", 0)
    assert place(warning["culprit"]) == mark_in(SCRIPT, "run")


@pytest.mark.parametrize("pool", POOLS)
@pytest.mark.parametrize("twin", ["largest", "dropped"])
def test_a_steady_loader_is_clean_and_its_pool_is_in_the_account(gpuleak, twin, pool):
    outcome = load(gpuleak, twin, BATCHES, **POOLS[pool])
    outcome.assert_clean()
    # Its pools of events and of pinned memory may still be filling.
    assert all((warning["live"]["bytes"] or 0) < SEGMENT_BYTES for warning in outcome.findings(severity="warning"))
    parts = account_of(outcome)["parts"]
    assert parts["dali_blocks"] + parts["dali_pool"] >= BATCH_BYTES
    assert parts["unexplained"] == 0
