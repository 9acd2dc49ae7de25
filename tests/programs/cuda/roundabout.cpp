// Releases that name something other than what was acquired, and calls that acquire nothing.
#include <array>
#include <thread>

#include "cases.h"

namespace {

void acquire_all_that_a_context_owns() {
  static char host_memory[4096];
  const CUDA_ARRAY3D_DESCRIPTOR shape{8, 8, 0, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_SURFACE_LDST};
  const CUDA_TEXTURE_DESC sampling{};
  const CUDA_EXTERNAL_MEMORY_HANDLE_DESC memory_handle{.type = CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD, .size = 4096};
  const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC semaphore_handle{.type = CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD};
  CUdeviceptr memory{};
  size_t pitch = 0;
  void* pinned{};
  CUarray array{};
  CUmipmappedArray mipmapped{};
  CUtexObject texture{};
  CUsurfObject surface{};
  CUstream stream{};
  CUevent event{};
  CUmodule module{};
  CUlinkState link{};
  CUexternalMemory external{};
  CUexternalSemaphore semaphore{};
  CUgraphicsResource graphics{};

  ok(cu.cuMemAlloc_v2(&memory, 1 << 20));
  ok(cu.cuMemAllocPitch_v2(&memory, &pitch, 100, 100, 4));
  ok(cu.cuMemAllocManaged(&memory, 1 << 16, CU_MEM_ATTACH_GLOBAL));
  ok(cu.cuMemAllocHost_v2(&pinned, 1 << 16));
  ok(cu.cuMemHostRegister_v2(host_memory, sizeof host_memory, 0));
  ok(cu.cuIpcOpenMemHandle_v2(&memory, from_another_process<CUipcMemHandle>(++fixtures.serial), 1));
  ok(cu.cuArray3DCreate_v2(&array, &shape));
  ok(cu.cuMipmappedArrayCreate(&mipmapped, &shape, 2));
  const CUDA_RESOURCE_DESC view = view_of(array);
  ok(cu.cuTexObjectCreate(&texture, &view, &sampling, nullptr));
  ok(cu.cuSurfObjectCreate(&surface, &view));
  ok(cu.cuStreamCreate(&stream, 0));
  ok(cu.cuEventCreate(&event, 0));
  ok(cu.cuModuleLoadData(&module, "image"));
  ok(cu.cuLinkCreate_v2(0, nullptr, nullptr, &link));
  ok(cu.cuImportExternalMemory(&external, &memory_handle));
  ok(cu.cuImportExternalSemaphore(&semaphore, &semaphore_handle));
  ok(cu.cuGraphicsGLRegisterBuffer(&graphics, 5, 0));
  ok(cu.cuGraphicsMapResources(1, &graphics, nullptr));
}

CUcontext new_full_context() {
  CUcontext context{};
  ok(cu.cuCtxCreate_v4(&context, nullptr, 0, kSpareDevice));
  acquire_all_that_a_context_owns();
  return context;
}

void fill_spare_primary() {
  enter_spare_primary();
  acquire_all_that_a_context_owns();
  pop_context();
}

CUmemGenericAllocationHandle new_physical_memory() {
  const CUmemAllocationProp properties = physical_on(0);
  CUmemGenericAllocationHandle memory{};
  ok(cu.cuMemCreate(&memory, kGranule, &properties, 0));
  return memory;
}

Release capture_an_allocation(CUstream stream) {
  CUdeviceptr kept{};
  CUdeviceptr freed{};
  CUgraph graph{};
  ok(cu.cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  ok(cu.cuMemAllocAsync(&kept, 1 << 20, stream));
  ok(cu.cuMemAllocFromPoolAsync(&freed, 1 << 20, fixtures.pool, stream));
  ok(cu.cuMemFreeAsync(freed, stream));
  ok(cu.cuStreamEndCapture(stream, &graph));
  return by_calling(cu.cuGraphDestroy, graph);
}

}  // namespace

CASE(context_destroyed) { return by_calling(cu.cuCtxDestroy_v2, new_full_context()); }

CASE(context_destroyed_v1) { return by_calling(cu.cuCtxDestroy, new_full_context()); }

CASE(context_destroyed_by_another_thread) {
  CUcontext context = new_full_context();
  ok(cu.cuCtxPopCurrent(nullptr));
  return [=] { std::thread(by_calling(cu.cuCtxDestroy_v2, context)).join(); };
}

CASE(context_detached) {
  CUcontext context = new_full_context();
  CUdeviceptr memory{};
  ok(cu.cuCtxAttach(&context, 0));
  ok(cu.cuCtxDetach(context));
  ok(cu.cuMemAlloc_v2(&memory, 4096));
  return by_calling(cu.cuCtxDetach, context);
}

CASE(primary_reset) {
  fill_spare_primary();
  return by_calling(cu.cuDevicePrimaryCtxReset_v2, kSpareDevice);
}

CASE(primary_reset_v1) {
  fill_spare_primary();
  return by_calling(cu.cuDevicePrimaryCtxReset, kSpareDevice);
}

CASE(primary_released) {
  fill_spare_primary();
  return by_calling(cu.cuDevicePrimaryCtxRelease_v2, kSpareDevice);
}

CASE(primary_released_v1) {
  fill_spare_primary();
  return by_calling(cu.cuDevicePrimaryCtxRelease, kSpareDevice);
}

CASE(primary_released_after_reset) {
  fill_spare_primary();
  ok(cu.cuDevicePrimaryCtxReset_v2(kSpareDevice));
  fill_spare_primary();
  ok(cu.cuDevicePrimaryCtxRelease_v2(kSpareDevice));
  return by_calling(cu.cuDevicePrimaryCtxRelease_v2, kSpareDevice);
}

CASE(primary_released_by_green_context) {
  CUdevResource resource{};
  CUdevResourceDesc description{};
  CUgreenCtx green{};
  ok(cu.cuDeviceGetDevResource(kSpareDevice, &resource, CU_DEV_RESOURCE_TYPE_SM));
  ok(cu.cuDevResourceGenerateDesc(&description, &resource, 1));
  fill_spare_primary();
  ok(cu.cuGreenCtxCreate(&green, description, kSpareDevice, CU_GREEN_CTX_DEFAULT_STREAM));
  ok(cu.cuDevicePrimaryCtxRelease_v2(kSpareDevice));
  return by_calling(cu.cuGreenCtxDestroy, green);
}

CASE(released_then_unmapped) {
  const CUmemGenericAllocationHandle memory = new_physical_memory();
  const CUdeviceptr first = map_somewhere(memory);
  const CUdeviceptr second = map_somewhere(memory);
  ok(cu.cuMemRelease(memory));
  ok(cu.cuMemUnmap(second, kGranule));
  return by_calling(cu.cuMemUnmap, first, kGranule);
}

CASE(one_unmap_for_three_mappings) {
  const CUdeviceptr start = fixtures.unmapped;
  for (int piece = 0; piece < 3; ++piece) {
    const CUmemGenericAllocationHandle memory = new_physical_memory();
    map_somewhere(memory);
    ok(cu.cuMemRelease(memory));
  }
  return by_calling(cu.cuMemUnmap, start, 3 * kGranule);
}

CASE(released_by_retained_handle) {
  CUmemGenericAllocationHandle memory = new_physical_memory();
  const CUdeviceptr address = map_somewhere(memory);
  ok(cu.cuMemRelease(memory));
  ok(cu.cuMemRetainAllocationHandle(&memory, reinterpret_cast<void*>(address)));
  ok(cu.cuMemUnmap(address, kGranule));
  return by_calling(cu.cuMemRelease, memory);
}

CASE(ordered_freed_plainly) {
  CUdeviceptr memory{};
  ok(cu.cuMemAllocAsync(&memory, 1 << 20, fixtures.stream));
  return by_calling(cu.cuMemFree_v2, memory);
}

CASE(plain_freed_in_order) {
  CUdeviceptr memory{};
  ok(cu.cuMemAlloc_v2(&memory, 1 << 20));
  return by_calling(cu.cuMemFreeAsync, memory, fixtures.stream);
}

CASE(captured_allocation) { return capture_an_allocation(fixtures.stream); }

CASE(captured_on_default_stream) { return capture_an_allocation(fixtures.capturable_default_stream); }

CASE(captured_into_existing_graph) {
  CUgraph graph{};
  ok(cu.cuStreamBeginCaptureToGraph(fixtures.stream, fixtures.graph, nullptr, nullptr, 0,
                                    CU_STREAM_CAPTURE_MODE_GLOBAL));
  ok(cu.cuStreamEndCapture(fixtures.stream, &graph));
  return [] {};
}

CASE(external_buffer_freed) {
  const CUDA_EXTERNAL_MEMORY_HANDLE_DESC description{.type = CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD, .size = 4096};
  const CUDA_EXTERNAL_MEMORY_BUFFER_DESC whole{.size = 4096};
  CUexternalMemory memory{};
  CUdeviceptr buffer{};
  ok(cu.cuImportExternalMemory(&memory, &description));
  ok(cu.cuExternalMemoryGetMappedBuffer(&buffer, memory, &whole));
  ok(cu.cuMemFree_v2(buffer));
  return by_calling(cu.cuDestroyExternalMemory, memory);
}

CASE(mapped_apart_unmapped_together) {
  std::array<CUgraphicsResource, 3> resources{};
  for (CUgraphicsResource& resource : resources) {
    ok(cu.cuGraphicsGLRegisterBuffer(&resource, 6, 0));
    ok(cu.cuGraphicsMapResources(1, &resource, fixtures.stream));
  }
  return [=]() mutable {
    ok(cu.cuGraphicsUnmapResources(resources.size(), resources.data(), fixtures.stream));
    for (CUgraphicsResource resource : resources) ok(cu.cuGraphicsUnregisterResource(resource));
  };
}

CASE(null_freed) {
  ok(cu.cuMemFree_v2(0));
  ok(cu.cuMemFreeHost(nullptr));
  return by_calling(cu.cuMemFreeAsync, 0, nullptr);
}

CASE(nothing_allocated) {
  CUdeviceptr memory{};
  ok(cu.cuMemAllocAsync(&memory, 0, nullptr));
  return [] {};
}

// A failed call leaves its output alone, so what is there looks like a new handle every time.
CASE(acquisitions_refused) {
  CUdeviceptr memory = ++fixtures.serial << 12;
  auto* stream = reinterpret_cast<CUstream>(memory);
  auto* context = reinterpret_cast<CUcontext>(memory);
  auto* module = reinterpret_cast<CUmodule>(memory);
  expect(CUDA_ERROR_INVALID_VALUE, cu.cuMemAlloc_v2(&memory, 0));
  expect(CUDA_ERROR_INVALID_VALUE, cu.cuMemAlloc_v2(nullptr, 4096));
  expect(CUDA_ERROR_INVALID_VALUE, cu.cuArrayCreate_v2(nullptr, nullptr));
  expect(CUDA_ERROR_INVALID_VALUE, cu.cuMemCreate(&memory, kGranule, nullptr, 0));
  expect(CUDA_ERROR_INVALID_VALUE, cu.cuStreamCreate(&stream, 99));
  expect(CUDA_ERROR_INVALID_DEVICE, cu.cuCtxCreate_v2(&context, 0, 99));
  expect(CUDA_ERROR_FILE_NOT_FOUND, cu.cuModuleLoad(&module, ""));
  std::thread([&] { expect(CUDA_ERROR_INVALID_CONTEXT, cu.cuMemAlloc_v2(&memory, 4096)); }).join();
  return [] {};
}
