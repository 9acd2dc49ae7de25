// The few calls of NVML that the meter needs, loaded at run time. NVML is thread-safe, and needs no CUDA context.
#pragma once

#include <array>
#include <cstdint>

#include "support/page_vector.h"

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

// In both, 0 bytes stands for unknown.
struct ListedProcess {
  uint32_t pid;
  uint64_t bytes;
};
struct DeviceUse {
  uint64_t used = 0, total = 0;
};

enum class ListKind : uint8_t { compute, graphics };

// A process that NVML lists several times, as with MIG or several contexts, is here once. It takes milliseconds to
// make.
class ProcessList {
 public:
  ProcessList(NvmlDevice device, ListKind kind);

  std::span<const ListedProcess> entries() const { return entries_; }
  bool lists(uint32_t pid) const { return find(pid) != nullptr; }
  uint64_t bytes_of(uint32_t pid) const { return lists(pid) ? find(pid)->bytes : 0; }

 private:
  const ListedProcess* find(uint32_t pid) const;

  // Mapping memory for each reading would disturb the program's other threads.
  static constexpr size_t kFew = 24;
  std::array<ListedProcess, kFew> few_;
  PageVector<ListedProcess> many_;
  std::span<ListedProcess> entries_;
};

DeviceUse device_use(NvmlDevice device);

}  // namespace gpuleak
