// Linear memory: device, managed, pinned, stream-ordered, virtual and shared between processes.
#include "interpose/cuda/cuda_call.h"

namespace gpuleak {
namespace {

using enum Resource;

constinit Borrowed<PFN_cuStreamIsCapturing_v10000> is_capturing_legacy("cuStreamIsCapturing");
constinit Borrowed<PFN_cuPointerGetAttribute_v4000> get_attribute("cuPointerGetAttribute");

// While a stream is captured, an allocation or a free only adds a node to a graph.
template <bool kPerThread>
bool is_capturing(CUstream stream) {
  if (stream == nullptr && kPerThread) stream = CU_STREAM_PER_THREAD;
  if (stream == nullptr || stream == CU_STREAM_LEGACY) return false;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  const auto ask = is_capturing_legacy.get();
  return ask != nullptr && ask(stream, &status) == CUDA_SUCCESS && status != CU_STREAM_CAPTURE_STATUS_NONE;
}

// A stream or a pool need not be on the current device.
int device_of(CUdeviceptr address) {
  int device = kNoDevice;
  const auto ask = get_attribute.get();
  return ask != nullptr && ask(&device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address) == CUDA_SUCCESS ? device
                                                                                                      : kNoDevice;
}

template <Resource kResource>
constexpr auto kAllocates = [](CudaAllocation& call, auto* out, size_t bytes) { call.allocate(kResource, out, bytes); };

constexpr auto kAllocatesPitched = [](CudaAllocation& call, auto* out, auto* pitch, size_t width, size_t height) {
  call.allocate(device_memory, out, (call.succeeded() ? *pitch : width) * height);
};
constexpr auto kRegisters = [](CudaAllocation& call, void* memory, size_t bytes) {
  call.allocate(registered_memory, &memory, bytes);
};

template <bool kPerThread>
constexpr auto kAllocatesAsync = [](CudaAllocation& call, CUdeviceptr* out, size_t bytes, CUstream stream) {
  if (bytes == 0) return;
  if (!call.succeeded()) return call.allocate(pooled_memory, out, bytes);
  if (is_capturing<kPerThread>(stream)) return call.allocate(graph_memory, out, bytes);
  call.allocate(pooled_memory, out, bytes, device_of(*out));
};
template <bool kPerThread>
constexpr auto kAllocatesFromPool = [](CudaAllocation& call, CUdeviceptr* out, size_t bytes, CUmemoryPool,
                                       CUstream stream) { kAllocatesAsync<kPerThread>(call, out, bytes, stream); };

// Only a graph's own memory can be freed in a capture, and the ledger does not report that.
constexpr auto kFrees = kDestroys<device_memory>;

constexpr auto kOpensIpc = [](CudaCall& call, CUdeviceptr* out) { call.retain(ipc_memory, *out); };

}  // namespace

CUDA_ALLOCATION(cuMemAlloc, 2000, , kAllocates<device_memory>);
CUDA_ALLOCATION(cuMemAlloc, 3020, _v2, kAllocates<device_memory>);
CUDA_ALLOCATION(cuMemAllocPitch, 2000, , kAllocatesPitched);
CUDA_ALLOCATION(cuMemAllocPitch, 3020, _v2, kAllocatesPitched);
CUDA_ALLOCATION(cuMemAllocManaged, 6000, , kAllocates<managed_memory>);
CUDA_HOOK_AS(CudaFree, cuMemFree, 2000, , kFrees);
CUDA_HOOK_AS(CudaFree, cuMemFree, 3020, _v2, kFrees);

CUDA_ALLOCATION(cuMemAllocHost, 2000, , kAllocates<pinned_memory>);
CUDA_ALLOCATION(cuMemAllocHost, 3020, _v2, kAllocates<pinned_memory>);
CUDA_ALLOCATION(cuMemHostAlloc, 2020, , kAllocates<pinned_memory>);
CUDA_RELEASE(cuMemFreeHost, 2000, , kDestroys<pinned_memory>);
CUDA_ALLOCATION(cuMemHostRegister, 4000, , kRegisters);
CUDA_ALLOCATION(cuMemHostRegister, 6050, _v2, kRegisters);
CUDA_RELEASE(cuMemHostUnregister, 4000, , kDestroys<registered_memory>);

CUDA_ALLOCATION(cuMemAllocAsync, 11020, , kAllocatesAsync<false>);
CUDA_VARIANT(CudaAllocation, cuMemAllocAsync, 11020, _ptsz, _ptsz, kAllocatesAsync<true>);
CUDA_ALLOCATION(cuMemAllocFromPoolAsync, 11020, , kAllocatesFromPool<false>);
CUDA_VARIANT(CudaAllocation, cuMemAllocFromPoolAsync, 11020, _ptsz, _ptsz, kAllocatesFromPool<true>);
CUDA_STREAM_HOOKS(CudaFree, cuMemFreeAsync, 11020, 11020, kFrees);
CUDA_HOOK(cuMemPoolCreate, 11020, , kCreates<memory_pool>);
CUDA_HOOK(cuMemPoolImportFromShareableHandle, 11020, , kCreates<memory_pool>);
CUDA_HOOK(cuMemPoolImportPointer, 11020, , kCreates<ipc_memory>);
CUDA_RELEASE(cuMemPoolDestroy, 11020, , kDestroys<memory_pool>);

CUDA_HOOK(cuMemAddressReserve, 10020, , kCreates<address_range>);
CUDA_RELEASE(cuMemAddressFree, 10020, , kDestroys<address_range>);
CUDA_ALLOCATION(cuMemCreate, 10020, , [](CudaAllocation& call, auto* out, size_t bytes, const auto* properties) {
  if (properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE) return call.allocate(physical_host_memory, out, bytes);
  call.allocate(physical_memory, out, bytes, properties->location.id);
});
CUDA_HOOK(cuMemImportFromShareableHandle, 10020, ,
          [](CudaCall& call, auto* out) { call.retain(imported_memory, *out); });
CUDA_HOOK(cuMemRetainAllocationHandle, 11000, , [](CudaCall& call, auto* out) { call.retain(imported_memory, *out); });
CUDA_HOOK(cuMulticastCreate, 12010, , kCreates<imported_memory>);
CUDA_RELEASE(cuMemRelease, 10020, , kDestroys<physical_memory>);
CUDA_HOOK(cuMemMap, 10020, , [](CudaCall& call, CUdeviceptr address, size_t bytes, size_t, auto memory) {
  call.made({.handle = address, .other = memory, .bytes = bytes, .op = Op::acquire, .resource = mapping});
});
CUDA_HOOK_AS(CudaMemoryCall, cuMemUnmap, 10020, , [](CudaCall& call, CUdeviceptr address, size_t bytes) {
  call.end(Op::unmap_range, mapping, address, bytes);
});

CUDA_HOOK(cuIpcOpenMemHandle, 4010, , kOpensIpc);
CUDA_HOOK(cuIpcOpenMemHandle, 11000, _v2, kOpensIpc);
CUDA_RELEASE(cuIpcCloseMemHandle, 4010, , kDestroys<ipc_memory>);

}  // namespace gpuleak
