"""Why PyTorch's cache grows while its tensors do not, and contexts on other ranks' devices."""

from harness import MIB, SOURCES, mark_in, place
from pytorch import run_script, simulated_environment


def test_a_new_stream_each_step_is_a_warning_to_keep_one(gpuleak):
    outcome = run_script(gpuleak, "torch/streams_per_sync.py", "leak")
    first = outcome.report["findings"][0]
    assert first["severity"] != "note" and first["resource"] == "segment"
    assert first["live"]["bytes"] >= 15_000 * MIB
    assert "Keep one stream" in first["advice"]


def test_one_stream_has_no_warning(gpuleak):
    outcome = run_script(gpuleak, "torch/streams_per_sync.py", "fixed")
    outcome.assert_clean()
    assert outcome.findings(severity="warning") == []


def test_rising_sizes_explain_the_reserve_and_are_no_leak(gpuleak):
    outcome = run_script(gpuleak, "torch/ok_variable_length.py", "sorted")
    outcome.assert_clean()
    (warning,) = outcome.findings(severity="warning")
    assert (warning["kind"], warning["resource"]) == ("high_water", "segment")
    assert "Sizes keep rising" in warning["evidence"]


def test_shuffled_sizes_are_clean(gpuleak):
    run_script(gpuleak, "torch/ok_variable_length.py", "shuffled").assert_clean()


def run_ranks(gpuleak, twin):
    launcher = ["python", "-m", "torch.distributed.run", "--standalone", "--nproc-per-node", "2"]
    outcome = gpuleak.run(*launcher, SOURCES / "torch/ranks_on_gpu0.py", twin, env=simulated_environment())
    outcome.assert_clean()
    return outcome.findings(kind="stray_context")


def test_a_context_on_another_ranks_device_has_its_line_and_cost(gpuleak):
    (stray,) = run_ranks(gpuleak, "stray")
    assert (stray["rank"], stray["device"], stray["severity"]) == (1, 0, "warning")
    assert place(stray["culprit"]) == mark_in("torch/ranks_on_gpu0.py")
    assert stray["live"]["bytes"] >= 300 * MIB


def test_ranks_that_keep_to_their_devices_have_none(gpuleak):
    assert run_ranks(gpuleak, "fixed") == []
