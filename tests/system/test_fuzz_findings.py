"""Each input that scripts/fuzz once failed on is now refused as damaged."""

import pytest
from harness import INCONCLUSIVE, LEAK, ROOT


@pytest.mark.parametrize("trace", sorted((ROOT / "tests/fuzz/found").iterdir()), ids=lambda path: path.stem)
def test_it_is_refused(gpuleak, trace):
    outcome = gpuleak.report(trace)
    assert outcome.status in (LEAK, INCONCLUSIVE)
    assert any("is lost" in gap["cause"] for gap in outcome.report["gaps"])
