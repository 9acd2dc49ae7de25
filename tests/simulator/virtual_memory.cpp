// Address ranges, cuMemCreate memory and the mappings between them. None belongs to a context.
#include <algorithm>

#include "state.h"

using namespace simulator;

namespace {

constexpr size_t kGranularity = 2 << 20;

bool whole_granules(size_t bytes) { return bytes != 0 && bytes % kGranularity == 0; }

Object& physical(Handle handle) { return state().find(handle, Kind::kPhysicalMemory, CUDA_ERROR_INVALID_VALUE); }

void free_if_unused(Handle handle) {
  if (physical(handle).references == 0 && physical(handle).mappings == 0) state().remove(handle);
}

void require_whole_mappings(uintptr_t start, size_t bytes) {
  require(bytes != 0);
  uintptr_t address = start;
  while (address < start + bytes) {
    const auto mapping = state().mappings.find(address);
    require(mapping != state().mappings.end());
    address += mapping->second.bytes;
  }
  require(address == start + bytes);
}

}  // namespace

const Mapping* simulator::mapping_that_overlaps(uintptr_t start, size_t bytes) {
  const auto after = state().mappings.lower_bound(start + bytes);
  if (after == state().mappings.begin()) return nullptr;
  const auto& [address, mapping] = *std::prev(after);
  return address + mapping.bytes > start ? &mapping : nullptr;
}

extern "C" {

CUresult cuMemGetAllocationGranularity(size_t* granularity, const CUmemAllocationProp* properties,
                                       CUmemAllocationGranularity_flags) {
  return entry([&] {
    require(properties != nullptr);
    required(granularity) = kGranularity;
  });
}

CUresult cuMemAddressReserve(CUdeviceptr* pointer, size_t bytes, size_t alignment, CUdeviceptr /*hint*/,
                             unsigned long long flags) {
  return entry([&] {
    require(pointer != nullptr && whole_granules(bytes) && (alignment & (alignment - 1)) == 0 && flags == 0);
    *pointer = state().add_region({.kind = Kind::kAddressRange, .bytes = bytes}, state().addresses,
                                  std::max(alignment, kGranularity));
  });
}

CUresult cuMemAddressFree(CUdeviceptr pointer, size_t bytes) {
  return entry([&] {
    const auto range = state().regions.find(pointer);
    require(range != state().regions.end() && range->second.bytes == bytes);
    require(mapping_that_overlaps(pointer, bytes) == nullptr);
    state().remove_region(pointer, {Kind::kAddressRange});
  });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t bytes, const CUmemAllocationProp* properties,
                     unsigned long long flags) {
  return entry([&] {
    require(handle != nullptr && whole_granules(bytes) && flags == 0);
    require(required(properties).type == CU_MEM_ALLOCATION_TYPE_PINNED);
    require(properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE, CUDA_ERROR_NOT_SUPPORTED);
    *handle = state().add(
        {.kind = Kind::kPhysicalMemory, .device = properties->location.id, .bytes = bytes, .device_bytes = bytes});
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return entry([&] {
    require(physical(handle).references != 0);
    --physical(handle).references;
    free_if_unused(handle);
  });
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle* handle, void* address) {
  return entry([&] {
    required(handle) = required(mapping_that_overlaps(handle_of(address), 1)).memory;
    ++physical(*handle).references;
  });
}

CUresult cuMemMap(CUdeviceptr pointer, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
  return entry([&] {
    Object& memory = physical(handle);
    require(whole_granules(bytes) && bytes <= memory.bytes && pointer % kGranularity == 0 && offset == 0 && flags == 0);
    const auto range = state().region_holding(pointer);
    require(range != state().regions.end() && range->second.kind == Kind::kAddressRange);
    require(pointer + bytes <= range->first + range->second.bytes && mapping_that_overlaps(pointer, bytes) == nullptr);
    state().mappings[pointer] = {bytes, handle};
    ++memory.mappings;
  });
}

CUresult cuMemUnmap(CUdeviceptr pointer, size_t bytes) {
  return entry([&] {
    require_whole_mappings(pointer, bytes);
    for (uintptr_t address = pointer; address < pointer + bytes;) {
      const Mapping mapping = state().mappings.extract(address).mapped();
      --physical(mapping.memory).mappings;
      free_if_unused(mapping.memory);
      address += mapping.bytes;
    }
    discard_pages(pointer, bytes);
  });
}

CUresult cuMemSetAccess(CUdeviceptr pointer, size_t bytes, const CUmemAccessDesc* access, size_t count) {
  return entry([&] {
    require(access != nullptr && count != 0);
    require_whole_mappings(pointer, bytes);
  });
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp* properties, CUmemGenericAllocationHandle handle) {
  return entry([&] {
    required(properties) = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                            .location = {CU_MEM_LOCATION_TYPE_DEVICE, physical(handle).device}};
  });
}

// PyTorch insists on finding these two.
CUresult cuMemExportToShareableHandle(void*, CUmemGenericAllocationHandle, CUmemAllocationHandleType,
                                      unsigned long long) {
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle*, void*, CUmemAllocationHandleType) {
  return CUDA_ERROR_NOT_SUPPORTED;
}

}  // extern "C"
