// Stream-ordered allocations and their pools. Neither belongs to a context.
#include "state.h"

using namespace simulator;

namespace {

const Object& any_pool(CUmemoryPool pool) {
  const auto found = state().objects.find(handle_of(pool));
  require(found != state().objects.end());
  require(found->second.kind == Kind::kPool || found->second.kind == Kind::kDefaultPool);
  return found->second;
}

void allocate(CUdeviceptr* pointer, size_t bytes, CUdevice device, CUstream stream) {
  require(pointer != nullptr);
  Object memory{.kind = Kind::kOrderedMemory, .device = device, .bytes = bytes, .device_bytes = bytes};
  // A captured allocation gets its address now, and no memory.
  if (!submit(stream)) {
    memory = {.kind = Kind::kGraphAddress, .owner = capture_of(stream), .device = device, .bytes = bytes};
  }
  *pointer = bytes == 0 ? 0 : state().add_region(memory, state().addresses);
}

}  // namespace

extern "C" {

CUresult cuMemAllocAsync(CUdeviceptr* pointer, size_t bytes, CUstream stream) {
  return entry([&] { allocate(pointer, bytes, in_context_of(stream, Kind::kOrderedMemory).device, stream); });
}

CUresult cuMemAllocAsync_ptsz(CUdeviceptr* pointer, size_t bytes, CUstream stream) {
  return cuMemAllocAsync(pointer, bytes, per_thread(stream));
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* pointer, size_t bytes, CUmemoryPool pool, CUstream stream) {
  return entry([&] { allocate(pointer, bytes, any_pool(pool).device, stream); });
}

CUresult cuMemAllocFromPoolAsync_ptsz(CUdeviceptr* pointer, size_t bytes, CUmemoryPool pool, CUstream stream) {
  return cuMemAllocFromPoolAsync(pointer, bytes, pool, per_thread(stream));
}

CUresult cuMemFreeAsync(CUdeviceptr pointer, CUstream stream) {
  return entry([&] {
    if (capture_of(stream) != 0) {
      const auto region = state().regions.find(pointer);
      require(region != state().regions.end() && region->second.kind == Kind::kGraphAddress);
    }
    if (submit(stream) && pointer != 0) state().remove_region(pointer, {Kind::kOrderedMemory, Kind::kDeviceMemory});
  });
}

CUresult cuMemFreeAsync_ptsz(CUdeviceptr pointer, CUstream stream) {
  return cuMemFreeAsync(pointer, per_thread(stream));
}

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  return entry([&] {
    require(pool != nullptr && required(properties).allocType == CU_MEM_ALLOCATION_TYPE_PINNED);
    require(properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE, CUDA_ERROR_NOT_SUPPORTED);
    assign(*pool, state().add({.kind = Kind::kPool, .device = properties->location.id}));
  });
}

// What was allocated from the pool stays until it is freed.
CUresult cuMemPoolDestroy(CUmemoryPool pool) {
  return entry([&] {
    Device& device = state().device(state().find(handle_of(pool), Kind::kPool, CUDA_ERROR_INVALID_VALUE).device);
    if (device.current_pool == handle_of(pool)) device.current_pool = device.default_pool;
    state().remove(handle_of(pool));
  });
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t /*bytes_to_keep*/) {
  return entry([&] { any_pool(pool); });
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice device) {
  return entry([&] { assign(required(pool), state().device(device).default_pool); });
}

CUresult cuDeviceGetMemPool(CUmemoryPool* pool, CUdevice device) {
  return entry([&] { assign(required(pool), state().device(device).current_pool); });
}

CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool) {
  return entry([&] {
    require(any_pool(pool).device == device);
    state().device(device).current_pool = handle_of(pool);
  });
}

}  // extern "C"
