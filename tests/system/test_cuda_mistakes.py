"""Calls that go wrong, and a driver that is newer than gpuleak."""

import pytest
from cuda_programs import MIB, STEPS, books, held, marked, place, process, run_cases


def test_a_map_that_is_never_unmapped_is_flagged(gpuleak):
    outcome = run_cases(gpuleak, "fixed", "mapped_once_for_ever", "device")
    outcome.assert_clean()
    (finding,) = outcome.findings(resource="graphics_map")
    assert (finding["kind"], finding["live"]["objects"]) == ("unmatched", 1)
    assert place(finding) == marked("mistakes.cpp", "mapped_once_for_ever")


@pytest.mark.parametrize("case", ["mapped_twice", "unregistered_while_mapped", "freed_twice", "wrong_free"])
def test_a_misuse_is_a_warning_at_its_line(gpuleak, case):
    outcome = run_cases(gpuleak, "fixed", case)
    outcome.assert_clean()
    (warning,) = outcome.findings(severity="warning")
    assert (warning["kind"], warning["domain"], place(warning)) == ("misuse", "cuda", marked("mistakes.cpp", case))
    assert held(outcome) == books(outcome)


def test_a_misuse_can_fail_the_run(gpuleak):
    assert run_cases(gpuleak, "fixed", "freed_twice", options=["--fail-on", "misuse"]).status == 23


def test_a_refused_free_releases_nothing(gpuleak):
    leak = run_cases(gpuleak, "leak", "wrong_free").only_error()
    assert (leak["resource"], leak["live"]) == ("pinned_memory", {"objects": STEPS, "bytes": STEPS * 8192})
    assert place(leak) == marked("mistakes.cpp", "wrong_free's memory")


def test_failed_allocations_are_counted_and_hold_nothing(gpuleak):
    block, fitting = 16 * MIB, 40
    outcome = run_cases(gpuleak, "leak", "out_of_memory", SIMULATED_CUDA_MEMORY_MIB=str(fitting * 16 + 8))
    (failed,) = process(outcome)["failed_allocations"]
    assert (failed["call"], failed["count"], failed["device"]) == ("cuMemAlloc_v2", STEPS - fitting, 1)
    assert (failed["bytes"], place(failed)) == (block, marked("mistakes.cpp", "out_of_memory"))
    assert held(outcome)["device_memory"] == books(outcome)["device_memory"] == [fitting, fitting * block]


# A leak that has filled the device stops growing, and must not be taken for a cache that filled.
@pytest.mark.parametrize("fitting", [40, 15])
def test_a_leak_that_runs_out_of_memory_is_still_a_leak(gpuleak, fitting):
    leak = run_cases(gpuleak, "leak", "out_of_memory", SIMULATED_CUDA_MEMORY_MIB=str(fitting * 16 + 8)).only_error()
    assert leak["live"] == {"objects": fitting, "bytes": fitting * 16 * MIB}
    assert place(leak) == marked("mistakes.cpp", "out_of_memory")


def test_a_call_with_bad_arguments_is_no_failed_allocation(gpuleak):
    assert process(run_cases(gpuleak, "fixed", "acquisitions_refused"))["failed_allocations"] == []


@pytest.mark.parametrize("binding", ["linked", "resolved_resolver"])
def test_an_unknown_variant_still_works_and_is_never_a_pass(gpuleak, binding):
    outcome = run_cases(gpuleak, "leak", "future_variant", binding=binding, SIMULATED_CUDA_FUTURE="1")
    assert books(outcome)["device_memory"] == [STEPS, STEPS * 4096]
    assert (outcome.verdict, outcome.status) == ("inconclusive", 24), outcome.stderr
    assert any("cuMemAlloc" in gap["cause"] and gap["remedy"] for gap in outcome.report["gaps"])


def test_a_known_variant_is_hooked_when_asked_for_at_a_future_version(gpuleak):
    outcome = run_cases(gpuleak, "leak", "future_unchanged", binding="resolved_resolver", SIMULATED_CUDA_FUTURE="1")
    leak = outcome.only_error()
    assert (place(leak), leak["live"]["objects"]) == (marked("mistakes.cpp", "future_unchanged"), STEPS)
    assert outcome.report["gaps"] == []
