"""`gpuleak report --from --to`, on a loop that leaks only in its second half."""

import pytest
from harness import MIB, OWN_FAILURE, Tracer
from pytest import approx
from scenarios import account_of, driver, scenario


@pytest.fixture(scope="module", params=["leak", "private"])
def recorded(request, tmp_path_factory):
    """The tracer, the whole run's outcome, and the second at which the growth began."""
    gpuleak = Tracer(tmp_path_factory.mktemp("window"))
    whole = gpuleak.run(*scenario("loop", steps=200, extra=request.param, **{"from": 100}), env=driver())
    plot = account_of(whole)["plot"]
    floor = plot["values"][len(plot["values"]) // 8] + 8 * MIB  # above the step's temporary
    flat_share = sum(value <= floor for value in plot["values"]) / len(plot["values"])
    return gpuleak, whole, plot["from_seconds"] + flat_share * (plot["to_seconds"] - plot["from_seconds"])


def test_the_stretch_before_the_leak_is_clean(recorded):
    gpuleak, whole, began = recorded
    gpuleak.report(whole.traces, "--to", f"{0.8 * began * 1000:.0f}ms").assert_clean()


def test_the_stretch_with_the_leak_has_it(recorded):
    gpuleak, whole, began = recorded
    error = gpuleak.report(whole.traces, "--from", f"{began:.3f}s").only_error()
    assert error["id"] == whole.only_error()["id"]
    assert error["rate"]["bytes_per_step"] == approx(2 * MIB, rel=0.15)


def test_a_stretch_inside_the_leak_counts_only_up_to_its_end(recorded):
    gpuleak, whole, began = recorded
    end = began + 0.6 * (whole.report["seconds"] - began)
    error = gpuleak.report(whole.traces, "--from", began, "--to", end).only_error()
    assert 0 < error["live"]["bytes"] < whole.only_error()["live"]["bytes"]


@pytest.mark.parametrize("window", [["--from", "2h"], ["--from", "2s", "--to", "1s"], ["--to", "soon"]], ids=" ".join)
def test_an_impossible_stretch_is_refused(recorded, window):
    gpuleak, whole, _ = recorded
    outcome = gpuleak.report(whole.traces, *window)
    assert outcome.status == OWN_FAILURE
    assert window[0] in outcome.stderr
