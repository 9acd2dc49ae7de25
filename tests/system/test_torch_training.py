"""Leaks and healthy habits in a training loop, under each of PyTorch's allocators."""

import pytest
from harness import MIB, mark_in, place
from pytest import approx
from pytorch import ALLOCATORS, run_script

SCRIPT = "torch/train.py"
STEPS = 60
BYTES_A_STEP = {"outputs": MIB, "graph": 5 * MIB // 4, "view": 2 * MIB, "small": 4096, "pinned": MIB}
HEALTHY = ["batch_sizes", "bounded_window", "cycles", "first_step", "evaluation"]


def errors_by_case(outcome):
    assert outcome.report["command_status"] == 0, outcome.stderr
    pids = dict(line.split() for line in outcome.stdout.splitlines())
    return {case: outcome.findings(severity="error", pid=int(pid)) for case, pid in pids.items()}


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_leak_is_one_error_at_the_users_line(gpuleak, allocator):
    outcome = run_script(gpuleak, SCRIPT, *BYTES_A_STEP, allocator=allocator)
    found = {
        case: [(e["kind"], e["domain"], place(e["culprit"]), e["live"]["bytes"]) for e in errors]
        for case, errors in errors_by_case(outcome).items()
    }
    assert found == {
        case: [("leak", "torch", mark_in(SCRIPT, case), approx(STEPS * size, rel=0.05))]
        for case, size in BYTES_A_STEP.items()
    }, outcome.stderr


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_healthy_habits_are_clean(gpuleak, allocator):
    outcome = run_script(gpuleak, SCRIPT, *HEALTHY, allocator=allocator)
    outcome.assert_clean()
    assert list(errors_by_case(outcome)) == HEALTHY
    assert outcome.report["coverage"]["torch"]["seen"]


def test_a_backward_function_and_a_workspace_for_each_stream_are_named(gpuleak):
    outcome = run_script(gpuleak, SCRIPT, "gradients", "streams", TORCH_CUBLAS_WORKSPACE_CACHE="1")
    errors = errors_by_case(outcome)
    assert [error["backward"] for error in errors["gradients"]] == ["MmBackward0"], outcome.stderr
    assert [(error["known_as"], place(error["culprit"])) for error in errors["streams"]] == [
        ("cuBLAS workspace", mark_in(SCRIPT, "streams"))
    ], outcome.stderr
