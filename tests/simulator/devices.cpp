// Initialisation and what each device says about itself.
#include <pthread.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <string_view>

#include "state.h"

using namespace simulator;

namespace {

// As with the real driver, the list ends at the first entry that names no device.
std::vector<int> visible_devices() {
  std::vector<int> visible;
  const char* text = std::getenv("CUDA_VISIBLE_DEVICES");
  if (text == nullptr) {
    visible.resize(settings().devices);
    std::iota(visible.begin(), visible.end(), 0);
    return visible;
  }
  for (const char* end = text + std::strlen(text); text < end;) {
    int index = -1;
    text = std::from_chars(text, end, index).ptr + 1;
    if (index < 0 || index >= settings().devices || std::ranges::count(visible, index) != 0) break;
    visible.push_back(index);
  }
  return visible;
}

// CUDA cannot be used in a child forked after cuInit.
void refuse_forked_children() {
  pthread_atfork([] { state().mutex.lock(); }, [] { state().mutex.unlock(); },
                 [] {
                   state().forked = true;
                   state().initialised = false;
                   state().mutex.unlock();
                 });
}

int attribute_of(const Device& device, CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return 8;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID: return device.physical_index + 1;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return 32;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return 64;
    case CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT: return 512;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return 2048;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return 49152;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return 65535;
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
    case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY:
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS:
    case CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED: return 1;
    default: return 0;
  }
}

}  // namespace

extern "C" {

CUresult cuInit(unsigned flags) {
  if (flags != 0) return CUDA_ERROR_INVALID_VALUE;
  State& driver = state();
  const std::lock_guard lock(driver.mutex);
  if (driver.forked) return CUDA_ERROR_NOT_INITIALIZED;
  if (driver.initialised) return CUDA_SUCCESS;
  for (const int index : visible_devices()) {
    const int ordinal = static_cast<int>(driver.devices.size());
    Device& device = driver.devices.emplace_back(Device{index, settings().device_bytes});
    device.primary_context = driver.add({.kind = Kind::kPrimaryContext, .device = ordinal, .references = 0});
    device.current_pool = device.default_pool = driver.add({.kind = Kind::kDefaultPool, .device = ordinal});
  }
  if (driver.devices.empty()) return CUDA_ERROR_NO_DEVICE;
  refuse_forked_children();
  driver.initialised = true;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  if (version == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *version = settings().driver_version();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  return entry([&] { required(count) = static_cast<int>(state().devices.size()); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return entry([&] {
    state().device(ordinal);
    required(device) = ordinal;
  });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return entry([&] {
    require(name != nullptr && length > 0);
    std::snprintf(name, length, "Simulated GPU %d", state().device(device).physical_index);
  });
}

CUresult cuDeviceGetPCIBusId(char* text, int length, CUdevice device) {
  return entry([&] {
    require(text != nullptr && length > 0);
    std::snprintf(text, length, "0000:%02x:00.0", attribute_of(state().device(device), CU_DEVICE_ATTRIBUTE_PCI_BUS_ID));
  });
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  return entry([&] {
    constexpr std::string_view kPrefix = "simulated-cuda-";
    kPrefix.copy(required(uuid).bytes, kPrefix.size());
    uuid->bytes[kPrefix.size()] = static_cast<char>(state().device(device).physical_index);
  });
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) { return cuDeviceGetUuid_v2(uuid, device); }

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return entry([&] { required(value) = attribute_of(state().device(device), attribute); });
}

CUresult cuDeviceTotalMem_v2(size_t* bytes, CUdevice device) {
  return entry([&] { required(bytes) = state().device(device).total_bytes; });
}

CUresult cuDeviceCanAccessPeer(int* can_access, CUdevice device, CUdevice peer) {
  return entry([&] { required(can_access) = &state().device(device) != &state().device(peer); });
}

}  // extern "C"
