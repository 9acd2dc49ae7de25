// Stream-ordered allocations and their pools. Neither belongs to a context.
#include <algorithm>

#include "state.h"

using namespace simulator;

namespace {

const Object& any_pool(CUmemoryPool pool) {
  const auto found = state().objects.find(handle_of(pool));
  require(found != state().objects.end());
  require(found->second.kind == Kind::kPool || found->second.kind == Kind::kDefaultPool);
  return found->second;
}

PoolUsage& usage_of(CUmemoryPool pool) { return state().pools[any_pool(pool).serial]; }

void trim(CUmemoryPool pool, size_t bytes_to_keep) {
  PoolUsage& usage = usage_of(pool);
  const size_t kept = std::min(usage.kept, bytes_to_keep - std::min(bytes_to_keep, usage.used));
  state().refund(any_pool(pool).device, usage.kept - kept);
  usage.kept = kept;
}

uintptr_t take_from(CUmemoryPool pool, size_t bytes) {
  const Object& source = any_pool(pool);
  PoolUsage& usage = usage_of(pool);
  const size_t reused = std::min(usage.kept, bytes);
  const uintptr_t address = state().add_region({.kind = Kind::kOrderedMemory,
                                                .device = source.device,
                                                .bytes = bytes,
                                                .device_bytes = bytes - reused,
                                                .pool = source.serial},
                                               state().addresses);
  state().regions.at(address).device_bytes = bytes;
  usage.kept -= reused;
  usage.used += bytes;
  usage.most_used = std::max(usage.most_used, usage.used);
  usage.most_reserved = std::max(usage.most_reserved, usage.used + usage.kept);
  return address;
}

void allocate(CUdeviceptr* pointer, size_t bytes, CUmemoryPool pool, CUstream stream) {
  require(pointer != nullptr);
  const int device = any_pool(pool).device;
  const bool runs = submit(stream);
  if (bytes == 0) {
    *pointer = 0;
  } else if (runs) {
    *pointer = take_from(pool, bytes);
  } else {
    // A captured allocation gets its address now, and no memory. It outlives the graph unless the graph frees it.
    *pointer = state().add_region({.kind = Kind::kGraphAddress, .device = device, .bytes = bytes}, state().addresses);
  }
}

bool is_reuse_policy(CUmemPool_attribute attribute) {
  return attribute == CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES ||
         attribute == CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC ||
         attribute == CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES;
}

size_t figure_of(const PoolUsage& usage, CUmemPool_attribute attribute) {
  switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD: return usage.release_threshold;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT: return usage.used + usage.kept;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH: return usage.most_reserved;
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT: return usage.used;
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH: return usage.most_used;
    default: throw Failure{CUDA_ERROR_INVALID_VALUE};
  }
}

}  // namespace

size_t simulator::keep_in_pool(const Object& memory) {
  const auto found = state().pools.find(memory.pool);
  if (found == state().pools.end()) return 0;
  PoolUsage& usage = found->second;
  usage.used -= memory.bytes;
  const size_t room = usage.release_threshold - std::min(usage.release_threshold, usage.used + usage.kept);
  const size_t kept = std::min(memory.bytes, room);
  usage.kept += kept;
  return kept;
}

extern "C" {

CUresult cuMemAllocAsync(CUdeviceptr* pointer, size_t bytes, CUstream stream) {
  return entry([&] {
    const Device& device = state().device(in_context_of(stream, Kind::kOrderedMemory).device);
    allocate(pointer, bytes, reinterpret_cast<CUmemoryPool>(device.current_pool), stream);
  });
}

CUresult cuMemAllocAsync_ptsz(CUdeviceptr* pointer, size_t bytes, CUstream stream) {
  return cuMemAllocAsync(pointer, bytes, per_thread(stream));
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* pointer, size_t bytes, CUmemoryPool pool, CUstream stream) {
  return entry([&] { allocate(pointer, bytes, pool, stream); });
}

CUresult cuMemAllocFromPoolAsync_ptsz(CUdeviceptr* pointer, size_t bytes, CUmemoryPool pool, CUstream stream) {
  return cuMemAllocFromPoolAsync(pointer, bytes, pool, per_thread(stream));
}

CUresult cuMemFreeAsync(CUdeviceptr pointer, CUstream stream) {
  return entry([&] {
    if (capture_of(stream) != 0) {
      const auto region = state().regions.find(pointer);
      require(region != state().regions.end() && region->second.kind == Kind::kGraphAddress);
      region->second.owner = capture_of(stream);
    }
    if (!submit(stream) || pointer == 0) return;
    state().remove_region(pointer, {Kind::kOrderedMemory, Kind::kDeviceMemory, Kind::kGraphAddress});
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
    trim(pool, 0);
    state().pools.erase(any_pool(pool).serial);
    state().remove(handle_of(pool));
  });
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t bytes_to_keep) {
  return entry([&] { trim(pool, bytes_to_keep); });
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  return entry([&] {
    const PoolUsage& usage = usage_of(pool);
    if (is_reuse_policy(attribute)) {
      required(static_cast<int*>(value)) = 1;
    } else {
      required(static_cast<cuuint64_t*>(value)) = figure_of(usage, attribute);
    }
  });
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  return entry([&] {
    PoolUsage& usage = usage_of(pool);
    if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) {
      usage.release_threshold = required(static_cast<cuuint64_t*>(value));
      trim(pool, usage.release_threshold);
    } else if (attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH) {
      usage.most_used = usage.used;
    } else if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH) {
      usage.most_reserved = usage.used + usage.kept;
    } else {
      require(is_reuse_policy(attribute));
    }
  });
}

CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc* /*access*/, size_t /*count*/) {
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
