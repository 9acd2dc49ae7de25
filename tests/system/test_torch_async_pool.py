"""Real PyTorch on a stream-ordered pool, and after a graph capture that failed."""

from harness import MIB, mark_in, place
from pytorch import run_script

SCRIPT = "torch/async_pool.py"


def test_draining_a_queue_is_clean_and_the_pool_is_in_the_account(gpuleak):
    outcome = run_script(gpuleak, SCRIPT, "drain", allocator="async", SIMULATED_CUDA_MODULE_BYTES="0")
    outcome.assert_clean()
    (account,) = (account for account in outcome.report["accounts"] if account["device"] == 0)
    assert account["parts"]["unexplained"] == 0
    assert account["parts"]["pool_cache"] > 500 * MIB


def test_tensors_after_a_failed_capture_are_in_no_graph_pool(gpuleak):
    outcome = run_script(gpuleak, SCRIPT, "failed_capture")
    error = outcome.only_error()
    assert (error["resource"], place(error["culprit"])) == ("tensor", mark_in(SCRIPT))
    assert [finding["known_as"] for finding in outcome.gpu_findings() if finding["known_as"]] == []
    assert all("graph" not in part for account in outcome.report["accounts"] for part in account["parts"])
