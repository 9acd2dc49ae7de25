// Every way to acquire a CUDA resource. Each line that does so is marked with its case's name.
#include "cases.h"

namespace {

constexpr char kImage[] = "any image loads";
constexpr char kImageFile[] = "/proc/self/exe";

template <typename Destroy>
Release left_unbound(CUcontext context, Destroy destroy) {
  pop_context();
  return by_calling(destroy, context);
}

// Static, so that the host heap does not grow with the leak.
void* unused_host_page() {
  alignas(4096) static char pages[256][4096];
  static size_t used = 0;
  return pages[used++];
}

CUdevResourceDesc whole_device(CUdevice device) {
  static CUdevResource resource;
  CUdevResourceDesc description = nullptr;
  ok(cu.cuDeviceGetDevResource(device, &resource, CU_DEV_RESOURCE_TYPE_SM));
  ok(cu.cuDevResourceGenerateDesc(&description, &resource, 1));
  return description;
}

}  // namespace

CASE(device) {
  CUdeviceptr memory{};
  ok(cu.cuMemAlloc_v2(&memory, 1000003));  // device
  return by_calling(cu.cuMemFree_v2, memory);
}

CASE(device_v1) {
  CUdeviceptr_v1 memory{};
  ok(cu.cuMemAlloc(&memory, 70001));  // device_v1
  return by_calling(cu.cuMemFree, memory);
}

CASE(pitched) {
  size_t pitch = 0;
  CUdeviceptr memory{};
  ok(cu.cuMemAllocPitch_v2(&memory, &pitch, 1000, 30, 4));  // pitched
  return by_calling(cu.cuMemFree_v2, memory);
}

CASE(pitched_v1) {
  unsigned pitch = 0;
  CUdeviceptr_v1 memory{};
  ok(cu.cuMemAllocPitch(&memory, &pitch, 100, 20, 4));  // pitched_v1
  return by_calling(cu.cuMemFree, memory);
}

CASE(managed) {
  CUdeviceptr memory{};
  ok(cu.cuMemAllocManaged(&memory, 300007, CU_MEM_ATTACH_GLOBAL));  // managed
  return by_calling(cu.cuMemFree_v2, memory);
}

CASE(pinned) {
  void* memory{};
  ok(cu.cuMemAllocHost_v2(&memory, 40009));  // pinned
  return by_calling(cu.cuMemFreeHost, memory);
}

CASE(pinned_v1) {
  void* memory{};
  ok(cu.cuMemAllocHost(&memory, 5003));  // pinned_v1
  return by_calling(cu.cuMemFreeHost, memory);
}

CASE(pinned_with_flags) {
  void* memory{};
  ok(cu.cuMemHostAlloc(&memory, 60013, CU_MEMHOSTALLOC_PORTABLE));  // pinned_with_flags
  return by_calling(cu.cuMemFreeHost, memory);
}

CASE(registered) {
  void* memory = unused_host_page();
  ok(cu.cuMemHostRegister_v2(memory, 4096, 0));  // registered
  return by_calling(cu.cuMemHostUnregister, memory);
}

CASE(registered_v1) {
  void* memory = unused_host_page();
  ok(cu.cuMemHostRegister(memory, 2048, 0));  // registered_v1
  return by_calling(cu.cuMemHostUnregister, memory);
}

CASE(ordered) {
  CUdeviceptr memory{};
  ok(cu.cuMemAllocAsync(&memory, 200003, nullptr));  // ordered
  return by_calling(cu.cuMemFreeAsync, memory, nullptr);
}

CASE(ordered_from_pool) {
  CUdeviceptr memory{};
  ok(cu.cuMemAllocFromPoolAsync(&memory, 90001, fixtures.pool, fixtures.stream));  // ordered_from_pool
  return by_calling(cu.cuMemFreeAsync, memory, fixtures.stream);
}

CASE(pool) {
  const CUmemPoolProps properties = pool_on(0);
  CUmemoryPool pool{};
  ok(cu.cuMemPoolCreate(&pool, &properties));  // pool
  return by_calling(cu.cuMemPoolDestroy, pool);
}

CASE(physical) {
  const CUmemAllocationProp properties = physical_on(0);
  CUmemGenericAllocationHandle memory{};
  ok(cu.cuMemCreate(&memory, 2 * kGranule, &properties, 0));  // physical
  return by_calling(cu.cuMemRelease, memory);
}

CASE(address_range) {
  CUdeviceptr range{};
  ok(cu.cuMemAddressReserve(&range, kGranule, 0, 0, 0));  // address_range
  return by_calling(cu.cuMemAddressFree, range, kGranule);
}

CASE(array) {
  const CUDA_ARRAY_DESCRIPTOR shape{100, 60, CU_AD_FORMAT_FLOAT, 4};
  CUarray array{};
  ok(cu.cuArrayCreate_v2(&array, &shape));  // array
  return by_calling(cu.cuArrayDestroy, array);
}

CASE(array_1d) {
  const CUDA_ARRAY_DESCRIPTOR shape{500, 0, CU_AD_FORMAT_SIGNED_INT16, 1};
  CUarray array{};
  ok(cu.cuArrayCreate_v2(&array, &shape));  // array_1d
  return by_calling(cu.cuArrayDestroy, array);
}

CASE(array_v1) {
  const CUDA_ARRAY_DESCRIPTOR_v1 shape{30, 20, CU_AD_FORMAT_UNSIGNED_INT8, 2};
  CUarray array{};
  ok(cu.cuArrayCreate(&array, &shape));  // array_v1
  return by_calling(cu.cuArrayDestroy, array);
}

CASE(array_3d) {
  const CUDA_ARRAY3D_DESCRIPTOR shape{30, 20, 10, CU_AD_FORMAT_HALF, 2, 0};
  CUarray array{};
  ok(cu.cuArray3DCreate_v2(&array, &shape));  // array_3d
  return by_calling(cu.cuArrayDestroy, array);
}

CASE(array_3d_v1) {
  const CUDA_ARRAY3D_DESCRIPTOR_v1 shape{7, 6, 5, CU_AD_FORMAT_SIGNED_INT32, 1, 0};
  CUarray array{};
  ok(cu.cuArray3DCreate(&array, &shape));  // array_3d_v1
  return by_calling(cu.cuArrayDestroy, array);
}

CASE(mipmapped) {
  const CUDA_ARRAY3D_DESCRIPTOR shape{64, 32, 4, CU_AD_FORMAT_UNSIGNED_INT8, 4, 0};
  CUmipmappedArray array{};
  ok(cu.cuMipmappedArrayCreate(&array, &shape, 4));  // mipmapped
  return by_calling(cu.cuMipmappedArrayDestroy, array);
}

CASE(mipmapped_layers) {
  const CUDA_ARRAY3D_DESCRIPTOR shape{16, 16, 5, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_LAYERED};
  CUmipmappedArray array{};
  ok(cu.cuMipmappedArrayCreate(&array, &shape, 3));  // mipmapped_layers
  return by_calling(cu.cuMipmappedArrayDestroy, array);
}

CASE(texture) {
  const CUDA_RESOURCE_DESC resource = view_of(fixtures.array);
  const CUDA_TEXTURE_DESC sampling{};
  CUtexObject texture{};
  ok(cu.cuTexObjectCreate(&texture, &resource, &sampling, nullptr));  // texture
  return by_calling(cu.cuTexObjectDestroy, texture);
}

CASE(surface) {
  const CUDA_RESOURCE_DESC resource = view_of(fixtures.array);
  CUsurfObject surface{};
  ok(cu.cuSurfObjectCreate(&surface, &resource));  // surface
  return by_calling(cu.cuSurfObjectDestroy, surface);
}

CASE(ipc) {
  const auto handle = from_another_process<CUipcMemHandle>(++fixtures.serial);
  CUdeviceptr memory{};
  ok(cu.cuIpcOpenMemHandle_v2(&memory, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));  // ipc
  return by_calling(cu.cuIpcCloseMemHandle, memory);
}

CASE(ipc_v1) {
  const auto handle = from_another_process<CUipcMemHandle>(++fixtures.serial);
  CUdeviceptr memory{};
  ok(cu.cuIpcOpenMemHandle(&memory, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));  // ipc_v1
  return by_calling(cu.cuIpcCloseMemHandle, memory);
}

CASE(context_v1) {
  CUcontext context{};
  ok(cu.cuCtxCreate(&context, 0, 0));  // context_v1
  return left_unbound(context, cu.cuCtxDestroy);
}

CASE(context_v2) {
  CUcontext context{};
  ok(cu.cuCtxCreate_v2(&context, 0, 0));  // context_v2
  return left_unbound(context, cu.cuCtxDestroy_v2);
}

CASE(context_for_gl) {
  CUcontext context{};
  ok(cu.cuGLCtxCreate_v2(&context, 0, 0));  // context_for_gl
  return left_unbound(context, cu.cuCtxDestroy_v2);
}

CASE(context_v3) {
  CUcontext context{};
  ok(cu.cuCtxCreate_v3(&context, nullptr, 0, 0, 0));  // context_v3
  return left_unbound(context, cu.cuCtxDestroy_v2);
}

CASE(context_v4) {
  CUcontext context{};
  ok(cu.cuCtxCreate_v4(&context, nullptr, 0, 0));  // context_v4
  return left_unbound(context, cu.cuCtxDestroy_v2);
}

CASE(green_context) {
  CUgreenCtx context{};
  ok(cu.cuGreenCtxCreate(&context, whole_device(0), 0, CU_GREEN_CTX_DEFAULT_STREAM));  // green_context
  return by_calling(cu.cuGreenCtxDestroy, context);
}

CASE(stream) {
  CUstream stream{};
  ok(cu.cuStreamCreate(&stream, 0));  // stream
  return by_calling(cu.cuStreamDestroy_v2, stream);
}

CASE(stream_with_priority) {
  CUstream stream{};
  ok(cu.cuStreamCreateWithPriority(&stream, 0, -1));  // stream_with_priority
  return by_calling(cu.cuStreamDestroy, stream);
}

CASE(event) {
  CUevent event{};
  ok(cu.cuEventCreate(&event, 0));  // event
  return by_calling(cu.cuEventDestroy_v2, event);
}

CASE(ipc_event) {
  CUevent event{};
  ok(cu.cuIpcOpenEventHandle(&event, from_another_process<CUipcEventHandle>(++fixtures.serial)));  // ipc_event
  return by_calling(cu.cuEventDestroy, event);
}

CASE(graph) {
  CUgraph graph{};
  ok(cu.cuGraphCreate(&graph, 0));  // graph
  return by_calling(cu.cuGraphDestroy, graph);
}

CASE(graph_clone) {
  CUgraph graph{};
  ok(cu.cuGraphClone(&graph, fixtures.graph));  // graph_clone
  return by_calling(cu.cuGraphDestroy, graph);
}

CASE(graph_captured) {
  ok(cu.cuStreamBeginCapture_v2(fixtures.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  CUgraph graph{};
  ok(cu.cuStreamEndCapture(fixtures.stream, &graph));  // graph_captured
  return by_calling(cu.cuGraphDestroy, graph);
}

CASE(exec_v1) {
  CUgraphExec executable{};
  ok(cu.cuGraphInstantiate(&executable, fixtures.graph, nullptr, nullptr, 0));  // exec_v1
  return by_calling(cu.cuGraphExecDestroy, executable);
}

CASE(exec_v2) {
  CUgraphExec executable{};
  ok(cu.cuGraphInstantiate_v2(&executable, fixtures.graph, nullptr, nullptr, 0));  // exec_v2
  return by_calling(cu.cuGraphExecDestroy, executable);
}

CASE(exec_with_flags) {
  CUgraphExec executable{};
  ok(cu.cuGraphInstantiateWithFlags(&executable, fixtures.graph, 0));  // exec_with_flags
  return by_calling(cu.cuGraphExecDestroy, executable);
}

CASE(exec_with_params) {
  CUDA_GRAPH_INSTANTIATE_PARAMS parameters{};
  CUgraphExec executable{};
  ok(cu.cuGraphInstantiateWithParams(&executable, fixtures.graph, &parameters));  // exec_with_params
  return by_calling(cu.cuGraphExecDestroy, executable);
}

CASE(module_file) {
  CUmodule module{};
  ok(cu.cuModuleLoad(&module, kImageFile));  // module_file
  return by_calling(cu.cuModuleUnload, module);
}

CASE(module_data) {
  CUmodule module{};
  ok(cu.cuModuleLoadData(&module, kImage));  // module_data
  return by_calling(cu.cuModuleUnload, module);
}

CASE(module_with_options) {
  CUmodule module{};
  ok(cu.cuModuleLoadDataEx(&module, kImage, 0, nullptr, nullptr));  // module_with_options
  return by_calling(cu.cuModuleUnload, module);
}

CASE(module_fat_binary) {
  CUmodule module{};
  ok(cu.cuModuleLoadFatBinary(&module, kImage));  // module_fat_binary
  return by_calling(cu.cuModuleUnload, module);
}

CASE(library_data) {
  CUlibrary library{};
  ok(cu.cuLibraryLoadData(&library, kImage, nullptr, nullptr, 0, nullptr, nullptr, 0));  // library_data
  return by_calling(cu.cuLibraryUnload, library);
}

CASE(library_file) {
  CUlibrary library{};
  ok(cu.cuLibraryLoadFromFile(&library, kImageFile, nullptr, nullptr, 0, nullptr, nullptr, 0));  // library_file
  return by_calling(cu.cuLibraryUnload, library);
}

CASE(link_state) {
  CUlinkState link{};
  ok(cu.cuLinkCreate_v2(0, nullptr, nullptr, &link));  // link_state
  return by_calling(cu.cuLinkDestroy, link);
}

CASE(link_state_v1) {
  CUlinkState link{};
  ok(cu.cuLinkCreate(0, nullptr, nullptr, &link));  // link_state_v1
  return by_calling(cu.cuLinkDestroy, link);
}

CASE(external_memory) {
  const CUDA_EXTERNAL_MEMORY_HANDLE_DESC description{.type = CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD, .size = 4096};
  CUexternalMemory memory{};
  ok(cu.cuImportExternalMemory(&memory, &description));  // external_memory
  return by_calling(cu.cuDestroyExternalMemory, memory);
}

CASE(external_semaphore) {
  const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC description{.type = CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD};
  CUexternalSemaphore semaphore{};
  ok(cu.cuImportExternalSemaphore(&semaphore, &description));  // external_semaphore
  return by_calling(cu.cuDestroyExternalSemaphore, semaphore);
}

CASE(gl_buffer) {
  CUgraphicsResource resource{};
  ok(cu.cuGraphicsGLRegisterBuffer(&resource, 2, 0));  // gl_buffer
  return by_calling(cu.cuGraphicsUnregisterResource, resource);
}

CASE(gl_image) {
  CUgraphicsResource resource{};
  ok(cu.cuGraphicsGLRegisterImage(&resource, 3, GL_TEXTURE_2D, 0));  // gl_image
  return by_calling(cu.cuGraphicsUnregisterResource, resource);
}

CASE(egl_image) {
  CUgraphicsResource resource{};
  ok(cu.cuGraphicsEGLRegisterImage(&resource, &fixtures, 0));  // egl_image
  return by_calling(cu.cuGraphicsUnregisterResource, resource);
}

CASE(graphics_map) {
  CUgraphicsResource resource{};
  ok(cu.cuGraphicsGLRegisterBuffer(&resource, 4, 0));    // graphics_map's resource
  ok(cu.cuGraphicsMapResources(1, &resource, nullptr));  // graphics_map
  return [=]() mutable {
    ok(cu.cuGraphicsUnmapResources(1, &resource, nullptr));
    ok(cu.cuGraphicsUnregisterResource(resource));
  };
}

// The rest go through the motions of a release, and release nothing.

CASE(ordered_outlives_context) {
  CUcontext context{};
  ok(cu.cuCtxCreate_v2(&context, 0, 0));
  CUdeviceptr memory{};
  ok(cu.cuMemAllocAsync(&memory, 11003, nullptr));  // ordered_outlives_context
  ok(cu.cuCtxDestroy_v2(context));
  return by_calling(cu.cuMemFree_v2, memory);
}

CASE(ordered_outlives_reset) {
  enter_spare_primary();
  CUdeviceptr memory{};
  ok(cu.cuMemAllocAsync(&memory, 12007, nullptr));  // ordered_outlives_reset
  pop_context();
  ok(cu.cuDevicePrimaryCtxReset_v2(kSpareDevice));
  ok(cu.cuDevicePrimaryCtxRelease_v2(kSpareDevice));
  return by_calling(cu.cuMemFree_v2, memory);
}

CASE(ordered_outlives_pool) {
  const CUmemPoolProps properties = pool_on(0);
  CUmemoryPool pool{};
  ok(cu.cuMemPoolCreate(&pool, &properties));
  CUdeviceptr memory{};
  ok(cu.cuMemAllocFromPoolAsync(&memory, 13001, pool, nullptr));  // ordered_outlives_pool
  ok(cu.cuMemPoolDestroy(pool));
  return by_calling(cu.cuMemFree_v2, memory);
}

CASE(physical_outlives_context) {
  CUcontext context{};
  ok(cu.cuCtxCreate_v2(&context, 0, 0));
  const CUmemAllocationProp properties = physical_on(0);
  CUmemGenericAllocationHandle memory{};
  ok(cu.cuMemCreate(&memory, kGranule, &properties, 0));  // physical_outlives_context
  ok(cu.cuCtxDestroy_v2(context));
  return by_calling(cu.cuMemRelease, memory);
}

CASE(released_but_mapped) {
  const CUmemAllocationProp properties = physical_on(0);
  CUmemGenericAllocationHandle memory{};
  ok(cu.cuMemCreate(&memory, kGranule, &properties, 0));  // released_but_mapped
  const CUdeviceptr address = map_somewhere(memory);
  ok(cu.cuMemRelease(memory));
  return by_calling(cu.cuMemUnmap, address, kGranule);
}

CASE(unmapped_but_held) {
  const CUmemAllocationProp properties = physical_on(0);
  CUmemGenericAllocationHandle memory{};
  ok(cu.cuMemCreate(&memory, kGranule, &properties, 0));  // unmapped_but_held
  ok(cu.cuMemUnmap(map_somewhere(memory), kGranule));
  return by_calling(cu.cuMemRelease, memory);
}

CASE(retained_again) {
  const CUmemAllocationProp properties = physical_on(0);
  CUmemGenericAllocationHandle memory{};
  ok(cu.cuMemCreate(&memory, kGranule, &properties, 0));  // retained_again
  const CUdeviceptr address = map_somewhere(memory);
  CUmemGenericAllocationHandle again{};
  ok(cu.cuMemRetainAllocationHandle(&again, reinterpret_cast<void*>(address + 100)));
  ok(cu.cuMemUnmap(address, kGranule));
  ok(cu.cuMemRelease(memory));
  return by_calling(cu.cuMemRelease, again);
}

CASE(graph_outlives_context) {
  CUcontext context{};
  ok(cu.cuCtxCreate_v2(&context, 0, 0));
  CUgraph graph{};
  ok(cu.cuGraphCreate(&graph, 0));  // graph_outlives_context
  ok(cu.cuCtxDestroy_v2(context));
  return by_calling(cu.cuGraphDestroy, graph);
}

CASE(primary_still_retained) {
  CUcontext context{};
  ok(cu.cuDevicePrimaryCtxRetain(&context, 0));
  CUdeviceptr memory{};
  ok(cu.cuMemAlloc_v2(&memory, 14009));  // primary_still_retained
  ok(cu.cuDevicePrimaryCtxRelease_v2(0));
  return by_calling(cu.cuMemFree_v2, memory);
}

CASE(ipc_opened_twice) {
  const auto handle = from_another_process<CUipcMemHandle>(++fixtures.serial);
  CUdeviceptr memory{};
  for (int open = 0; open < 2; ++open) ok(cu.cuIpcOpenMemHandle_v2(&memory, handle, 1));  // ipc_opened_twice
  ok(cu.cuIpcCloseMemHandle(memory));
  return by_calling(cu.cuIpcCloseMemHandle, memory);
}
