"""Every CUDA resource, leaked in a loop, through every binding."""

import pytest
from cuda_programs import BINDINGS, MIB, STEPS, books, cases_in, held, marked, place, process, run_cases

# The mark in leaks.cpp: the resource, the call (of the legacy stream), and the bytes of one object.
LEAKS = {
    "device": ("device_memory", "cuMemAlloc_v2", 1000003),
    "device_v1": ("device_memory", "cuMemAlloc", 70001),
    "pitched": ("device_memory", "cuMemAllocPitch_v2", 1024 * 30),
    "pitched_v1": ("device_memory", "cuMemAllocPitch", 512 * 20),
    "managed": ("managed_memory", "cuMemAllocManaged", 300007),
    "pinned": ("pinned_memory", "cuMemAllocHost_v2", 40009),
    "pinned_v1": ("pinned_memory", "cuMemAllocHost", 5003),
    "pinned_with_flags": ("pinned_memory", "cuMemHostAlloc", 60013),
    "registered": ("registered_memory", "cuMemHostRegister_v2", 4096),
    "registered_v1": ("registered_memory", "cuMemHostRegister", 2048),
    "ordered": ("device_memory", "cuMemAllocAsync", 200003),
    "ordered_from_pool": ("device_memory", "cuMemAllocFromPoolAsync", 90001),
    "pool": ("memory_pool", "cuMemPoolCreate", None),
    "physical": ("device_memory", "cuMemCreate", 4 * MIB),
    "address_range": ("address_range", "cuMemAddressReserve", None),
    "array": ("array", "cuArrayCreate_v2", 100 * 60 * 16),
    "array_1d": ("array", "cuArrayCreate_v2", 500 * 2),
    "array_v1": ("array", "cuArrayCreate", 30 * 20 * 2),
    "array_3d": ("array", "cuArray3DCreate_v2", 30 * 20 * 10 * 4),
    "array_3d_v1": ("array", "cuArray3DCreate", 7 * 6 * 5 * 4),
    "mipmapped": ("array", "cuMipmappedArrayCreate", (64 * 32 * 4 + 32 * 16 * 2 + 16 * 8 + 8 * 4) * 4),
    "mipmapped_layers": ("array", "cuMipmappedArrayCreate", (16 * 16 + 8 * 8 + 4 * 4) * 5 * 4),
    "texture": ("texture_object", "cuTexObjectCreate", None),
    "surface": ("surface_object", "cuSurfObjectCreate", None),
    "ipc": ("ipc_memory", "cuIpcOpenMemHandle_v2", 2 * MIB),
    "ipc_v1": ("ipc_memory", "cuIpcOpenMemHandle", 2 * MIB),
    "context_v1": ("context", "cuCtxCreate", None),
    "context_v2": ("context", "cuCtxCreate_v2", None),
    "context_v3": ("context", "cuCtxCreate_v3", None),
    "context_v4": ("context", "cuCtxCreate_v4", None),
    "context_for_gl": ("context", "cuGLCtxCreate_v2", None),
    "green_context": ("context", "cuGreenCtxCreate", None),
    "stream": ("stream", "cuStreamCreate", None),
    "stream_with_priority": ("stream", "cuStreamCreateWithPriority", None),
    "event": ("event", "cuEventCreate", None),
    "ipc_event": ("event", "cuIpcOpenEventHandle", None),
    "graph": ("graph", "cuGraphCreate", None),
    "graph_clone": ("graph", "cuGraphClone", None),
    "graph_captured": ("graph", "cuStreamEndCapture", None),
    "exec_v1": ("graph_exec", "cuGraphInstantiate", None),
    "exec_v2": ("graph_exec", "cuGraphInstantiate_v2", None),
    "exec_with_flags": ("graph_exec", "cuGraphInstantiateWithFlags", None),
    "exec_with_params": ("graph_exec", "cuGraphInstantiateWithParams", None),
    "module_file": ("module", "cuModuleLoad", None),
    "module_data": ("module", "cuModuleLoadData", None),
    "module_with_options": ("module", "cuModuleLoadDataEx", None),
    "module_fat_binary": ("module", "cuModuleLoadFatBinary", None),
    "library_data": ("library", "cuLibraryLoadData", None),
    "library_file": ("library", "cuLibraryLoadFromFile", None),
    "link_state": ("link_state", "cuLinkCreate_v2", None),
    "link_state_v1": ("link_state", "cuLinkCreate", None),
    "external_memory": ("external_memory", "cuImportExternalMemory", 4096),
    "external_semaphore": ("external_semaphore", "cuImportExternalSemaphore", None),
    "gl_buffer": ("graphics_resource", "cuGraphicsGLRegisterBuffer", None),
    "gl_image": ("graphics_resource", "cuGraphicsGLRegisterImage", None),
    "egl_image": ("graphics_resource", "cuGraphicsEGLRegisterImage", None),
    "graphics_map's resource": ("graphics_resource", "cuGraphicsGLRegisterBuffer", None),
    "graphics_map": ("graphics_map", "cuGraphicsMapResources", None),
    "ordered_outlives_context": ("device_memory", "cuMemAllocAsync", 11003),
    "ordered_outlives_reset": ("device_memory", "cuMemAllocAsync", 12007),
    "ordered_outlives_pool": ("device_memory", "cuMemAllocFromPoolAsync", 13001),
    "physical_outlives_context": ("device_memory", "cuMemCreate", 2 * MIB),
    "released_but_mapped": ("device_memory", "cuMemCreate", 2 * MIB),
    "unmapped_but_held": ("device_memory", "cuMemCreate", 2 * MIB),
    "retained_again": ("device_memory", "cuMemCreate", 2 * MIB),
    "graph_outlives_context": ("graph", "cuGraphCreate", None),
    "primary_still_retained": ("device_memory", "cuMemAlloc_v2", 14009),
    "ipc_opened_twice": ("ipc_memory", "cuIpcOpenMemHandle_v2", 2 * MIB),
}
EVERY_CASE = cases_in("leaks.cpp")

every_binding = pytest.mark.parametrize("binding", BINDINGS)
both_streams = pytest.mark.parametrize("stream", ["legacy", "per-thread"])


def assert_found_exactly(outcome, marks):
    assert (outcome.verdict, outcome.status) == ("leak", 23), outcome.stderr
    mark_at = {marked("leaks.cpp", mark): mark for mark in LEAKS}
    errors = outcome.findings(severity="error")
    found = {
        mark_at.get(place(error), place(error)): (error["resource"], error["call"].removesuffix("_ptsz"), error["live"])
        for error in errors
    }
    # What a context costs is known only from the meter.
    for resource, _, live in found.values():
        if resource == "context":
            live["bytes"] = None
    assert found == {
        mark: (resource, call, {"objects": STEPS, "bytes": size and STEPS * size})
        for mark, (resource, call, size) in LEAKS.items()
        if mark in marks
    }
    assert [(error["kind"], error["domain"]) for error in errors] == [("leak", "cuda")] * len(marks)


@every_binding
@both_streams
def test_each_leak_is_found_with_its_count_bytes_and_line(gpuleak, binding, stream):
    outcome = run_cases(gpuleak, "leak", *EVERY_CASE, binding=binding, stream=stream)
    assert_found_exactly(outcome, LEAKS)
    assert held(outcome) == books(outcome)
    assert outcome.report["gaps"] == []


@every_binding
@both_streams
def test_the_fixed_twins_are_clean(gpuleak, binding, stream):
    outcome = run_cases(gpuleak, "fixed", *EVERY_CASE, binding=binding, stream=stream)
    outcome.assert_clean()
    assert outcome.findings(severity="warning") == []
    assert held(outcome) == books(outcome)


def test_leaks_that_are_freed_at_exit_are_still_found(gpuleak):
    outcome = run_cases(gpuleak, "freed-at-exit", *EVERY_CASE)
    assert_found_exactly(outcome, LEAKS)
    assert "device_memory" not in held(outcome)
    assert held(outcome) == books(outcome)


def test_leaks_that_a_reset_frees_at_exit_are_still_found(gpuleak):
    cases = ["device", "managed", "pinned", "array", "stream", "event", "module_data"]
    outcome = run_cases(gpuleak, "reset-at-exit", *cases)
    assert_found_exactly(outcome, cases)
    assert "device_memory" not in held(outcome)


def test_leaks_are_found_in_a_log_that_was_folded(gpuleak):
    assert_found_exactly(run_cases(gpuleak, "leak", *EVERY_CASE, GPULEAK_FOLD_AFTER="64KiB"), LEAKS)


@pytest.mark.parametrize("case", ["device", "pinned", "stream", "context_v4", "released_but_mapped"])
def test_a_leak_is_found_when_nothing_else_happens(gpuleak, case):
    assert_found_exactly(run_cases(gpuleak, "leak", case), [case])


def test_a_finding_names_its_device(gpuleak):
    outcome = run_cases(gpuleak, "leak", "device", "ordered_outlives_reset")
    assert {place(error): error["device"] for error in outcome.findings(severity="error")} == {
        marked("leaks.cpp", "device"): 0,
        marked("leaks.cpp", "ordered_outlives_reset"): 1,
    }


@pytest.mark.parametrize("binding", ["linked", "dlsym", "resolver"])
def test_look_ups_are_counted_by_binding(gpuleak, binding):
    lookups = process(run_cases(gpuleak, "fixed", "device", binding=binding))["hooked_lookups"]
    assert {name for name, count in lookups.items() if count > 50} == {binding} - {"linked"}
