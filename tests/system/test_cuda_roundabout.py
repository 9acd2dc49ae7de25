"""Releases that name something other than what was acquired, and calls that acquire nothing."""

import pytest
from cuda_programs import books, cases_in, held, run_cases

# A reset empties the primary context and leaves it retained. The driver's books count only active ones.
STILL_RETAINED = {"primary_reset", "primary_reset_v1"}


@pytest.mark.parametrize("case", cases_in("roundabout.cpp"))
@pytest.mark.parametrize(("binding", "stream"), [("linked", "legacy"), ("resolved_resolver", "per-thread")])
def test_a_roundabout_release_is_clean(gpuleak, case, binding, stream):
    outcome = run_cases(gpuleak, "fixed", case, binding=binding, stream=stream)
    outcome.assert_clean()
    assert outcome.findings(severity="warning") == []
    expected = books(outcome)
    expected["context"][0] += case in STILL_RETAINED
    assert held(outcome) == expected
