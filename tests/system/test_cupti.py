"""`--cupti` holds the hooks against CUPTI's memory records."""

import pytest
from harness import MIB, SIMULATED
from scenarios import driver, notes_on, scenario

STEPS = 40


def with_cupti(**switches):
    return {**driver(**switches), "LD_LIBRARY_PATH": "{0}:{0}/cupti".format(SIMULATED["LD_LIBRARY_PATH"])}


def check_of(outcome):
    return outcome.report["coverage"]["cuda"]["cupti"]


def run_loop(gpuleak, env, extra="nothing", options=("--cupti",)):
    return gpuleak.run(*scenario("loop", steps=STEPS, extra=extra), options=options, env=env)


def test_it_is_off_by_default(gpuleak):
    assert check_of(run_loop(gpuleak, with_cupti(), options=())) is None


def test_every_traced_allocation_is_matched(gpuleak):
    outcome = run_loop(gpuleak, with_cupti())
    outcome.assert_clean()
    assert check_of(outcome) == {"matched": STEPS + 1, "missed": 0, "missed_bytes": 0, "dropped": 0}
    assert "the hooks missed none" in outcome.text


def test_an_allocation_past_the_hooks_shows_in_the_coverage(gpuleak):
    outcome = run_loop(gpuleak, with_cupti(), "private")
    assert check_of(outcome) == {"matched": STEPS + 1, "missed": STEPS, "missed_bytes": STEPS * 2 * MIB, "dropped": 0}
    assert f"the hooks missed {STEPS} of them (80 MiB)" in outcome.text
    assert "Run with --cupti" not in outcome.only_error()["advice"]


def test_dropped_records_are_counted_and_not_blamed_on_the_hooks(gpuleak):
    check = check_of(run_loop(gpuleak, with_cupti(cupti_drop_every=5)))
    assert check["missed"] == 0 < check["dropped"]


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (with_cupti(cupti_taken=1), "taken by another tool"),
        (with_cupti(cupti_broken=1), "would not start"),
    ],
    ids=["taken", "broken"],
)
def test_a_cupti_that_cannot_be_used_is_explained_and_the_run_goes_on(gpuleak, env, message):
    outcome = run_loop(gpuleak, env, "leak")
    assert (outcome.only_error()["kind"], check_of(outcome)) == ("leak", None)
    assert message in notes_on(outcome, "cuda")
    assert message in outcome.text


def test_the_cupti_of_cuda_11_is_found_by_its_minor_version(gpuleak, tmp_path):
    for name in ("libcupti.so.13", "libcupti.so.12", "libcupti.so"):
        (tmp_path / name).touch()
    (tmp_path / "libcupti.so.11.8").symlink_to(f"{SIMULATED['LD_LIBRARY_PATH']}/cupti/libcupti.so.13")
    outcome = run_loop(gpuleak, {"LD_LIBRARY_PATH": f"{tmp_path}:{SIMULATED['LD_LIBRARY_PATH']}"})
    assert check_of(outcome)["matched"] == STEPS + 1


def test_a_missing_cupti_is_explained_and_the_run_goes_on(gpuleak, tmp_path):
    # Files that cannot be loaded hide any CUPTI that this machine has.
    for name in ("libcupti.so.13", "libcupti.so.12", "libcupti.so"):
        (tmp_path / name).touch()
    outcome = run_loop(gpuleak, {"LD_LIBRARY_PATH": f"{tmp_path}:{SIMULATED['LD_LIBRARY_PATH']}"}, "leak")
    assert (outcome.only_error()["kind"], check_of(outcome)) == ("leak", None)
    assert "libcupti was not found" in outcome.text
