"""The thread migration of nvdiffrast's bug reports, under real nn.DataParallel and real EGL."""

from harness import MIB, mark_in, place
from pytest import approx
from pytorch import run_script

SCRIPT = "torch/data_parallel.py"
DRIVER = {"SIMULATED_CUDA_HIDDEN_PER_INTEROP_THREAD": "1.7M"}


def test_the_forward_line_and_data_parallel_are_named(gpuleak):
    outcome = run_script(gpuleak, SCRIPT, "leak", **DRIVER)
    error = outcome.only_error()
    assert (error["kind"], error["contexts"]["count"]) == ("thread_migration", 2)
    assert error["threads"]["bytes_each"] == approx(1.7 * MIB, rel=0.15)
    assert place(error["culprit"]) == mark_in(SCRIPT, "takes the context")
    assert "{}:{}".format(*mark_in(SCRIPT, "forward")) in outcome.text
    assert mark_in(SCRIPT, "starts the threads") in map(place, error["threads"]["started_by"])
    assert "nn.DataParallel" in outcome.text
    assert "DistributedDataParallel" in error["advice"]


def test_a_lasting_thread_for_each_context_cures_it(gpuleak):
    outcome = run_script(gpuleak, SCRIPT, "fixed", **DRIVER)
    outcome.assert_clean()
    assert outcome.gpu_findings(kind="thread_migration") == []
