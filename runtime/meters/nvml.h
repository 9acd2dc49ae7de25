// The few calls of NVML that the meter needs, loaded at run time. NVML is thread-safe, and needs no CUDA context.
#pragma once

#include <array>
#include <cstdint>

struct nvmlDevice_st;

namespace gpuleak {

using Uuid = std::array<uint8_t, 16>;
using NvmlDevice = nvmlDevice_st*;

// Says in the trace why not, if it returns false. Nothing below may be called before it has returned true.
bool load_nvml();

// By UUID, because CUDA_VISIBLE_DEVICES renumbers devices and a MIG instance has no index. Null if there is none.
NvmlDevice find_device(const Uuid& uuid);
NvmlDevice device_at(unsigned index);
void note_device_name(NvmlDevice device);

// 0 stands for unknown in both.
struct ProcessUse {
  uint64_t bytes = 0;
  bool graphics = false;
};
struct DeviceUse {
  uint64_t used = 0, total = 0;
};
ProcessUse process_use(NvmlDevice device);
DeviceUse device_use(NvmlDevice device);

}  // namespace gpuleak
