"""An extension that loses a few bytes in each of many calls, as MinkowskiEngine's sparse_quantize does."""

import pytest
from harness import FIXED_SAMPLER, PROGRAMS, mark_in, place
from pytorch import run_script

SCRIPT = "host/quantize.py"


def quantize(gpuleak, twin):
    return run_script(gpuleak, SCRIPT, PROGRAMS / "libvoxels.so", twin, **FIXED_SAMPLER)


def test_it_is_at_least_a_warning_with_both_lines_and_its_rate(gpuleak):
    outcome = quantize(gpuleak, "leak")
    (finding,) = (finding for finding in outcome.report["findings"] if finding["severity"] != "note")
    assert (finding["kind"], finding["domain"]) in [("creep", "host"), ("leak", "host")]
    assert {mark_in("host/voxels.cpp", "key"), mark_in(SCRIPT)} <= {place(frame) for frame in finding["stack"]}
    assert finding["loop"]["bytes_per_iteration"] == pytest.approx(80, rel=0.25)


def test_the_fixed_twin_has_no_warning(gpuleak):
    outcome = quantize(gpuleak, "fixed")
    outcome.assert_clean()
    assert outcome.findings(severity="warning") == []
