// Memory from cuMemCreate, and all that keeps it alive after its release: mappings, sparse arrays, multicast objects.
#include "interpose/cuda/cuda_call.h"

#if CUDA_VERSION < 13010
using PFN_cuMulticastBindMem_v13010 = CUresult (*)(CUmemGenericAllocationHandle, CUdevice, size_t,
                                                   CUmemGenericAllocationHandle, size_t, size_t, unsigned long long);
#endif

namespace gpuleak {
namespace {

using enum Resource;
using Memory = CUmemGenericAllocationHandle;

void hold(Resource resource, uint64_t holder, uint64_t place, Memory memory) {
  record({.handle = holder,
          .related = memory,
          .slot = static_cast<uint32_t>(mix(0, place)),
          .op = Op::hold,
          .resource = resource,
          .related_resource = physical_memory});
}

// An unmapped region need not be one that was mapped whole, so the array then counts as holding nothing: too little is
// left to the meter, whereas too much would be a false leak.
constexpr auto kMapsTiles = [](CudaCall&, const CUarrayMapInfo* list, unsigned count) {
  for (const CUarrayMapInfo& tiles : std::span(list, count)) {
    const auto& level = tiles.subresource.sparseLevel;
    const auto& tail = tiles.subresource.miptail;
    const uint64_t place = tiles.subresourceType == CU_ARRAY_SPARSE_SUBRESOURCE_TYPE_MIPTAIL
                               ? mix(tail.layer + 1, tail.offset)
                               : hash_bytes(&level, offsetof(std::remove_cvref_t<decltype(level)>, extentWidth));
    if (tiles.memOperationType == CU_MEM_OPERATION_TYPE_MAP) {
      hold(array, word(tiles.resource.array), place, tiles.memHandle.memHandle);
    } else {
      record({.handle = word(tiles.resource.array), .op = Op::detach, .resource = array});
    }
  }
};

constexpr auto kImports = [](CudaCall& call, Memory* out) { call.retain(imported_memory, *out); };
constexpr auto kBinds = [](CudaCall&, Memory group, size_t offset, Memory memory) {
  hold(multicast_object, group, offset, memory);
};

}  // namespace

CUDA_HOOK(cuMemAddressReserve, 10020, , kCreates<address_range>);
CUDA_RELEASE(cuMemAddressFree, 10020, , kDestroys<address_range>);
CUDA_ALLOCATION(cuMemCreate, 10020, , [](CudaAllocation& call, auto* out, size_t bytes, const auto* properties) {
  if (properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE) return call.allocate(physical_host_memory, out, bytes);
  call.allocate(physical_memory, out, bytes, properties->location.id);
});
CUDA_HOOK(cuMemImportFromShareableHandle, 10020, , kImports);
CUDA_HOOK(cuMemRetainAllocationHandle, 11000, , kImports);
CUDA_RELEASE(cuMemRelease, 10020, , kDestroys<physical_memory>);
CUDA_HOOK(cuMemMap, 10020, , [](CudaCall& call, CUdeviceptr address, size_t bytes, size_t, Memory memory) {
  call.made({.handle = address, .related = memory, .bytes = bytes, .op = Op::acquire, .resource = mapping});
});
CUDA_HOOK_AS(CudaMemoryCall, cuMemUnmap, 10020, , [](CudaCall& call, CUdeviceptr address, size_t bytes) {
  call.end(Op::unmap_range, mapping, address, bytes);
});
CUDA_STREAM_HOOKS(CudaMemoryCall, cuMemMapArrayAsync, 11010, 11010, kMapsTiles);

CUDA_HOOK(cuMulticastCreate, 12010, , kCreates<multicast_object>);
CUDA_HOOK(cuMulticastBindMem, 12010, , kBinds);
CUDA_HOOK(cuMulticastBindMem, 13010, _v2, [](CudaCall& call, Memory group, CUdevice, size_t offset, Memory memory) {
  kBinds(call, group, offset, memory);
});
CUDA_HOOK_AS(CudaMemoryCall, cuMulticastUnbind, 12010, ,
             [](CudaCall& call, Memory group, CUdevice, size_t offset) { kBinds(call, group, offset, 0); });

}  // namespace gpuleak
