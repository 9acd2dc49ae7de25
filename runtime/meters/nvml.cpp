#include "runtime/meters/nvml.h"

#include <dlfcn.h>
#include <link.h>
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include <cstdio>

#include "runtime/process/modules.h"
#include "runtime/record/recorder.h"
#include "runtime/support/page_vector.h"

namespace gpuleak {
namespace {

using ListProcesses = decltype(&nvmlDeviceGetComputeRunningProcesses_v3);
static_assert(sizeof(nvmlProcessInfo_t) == 24, "the _v2 and _v3 lists share this layout");

struct {
  decltype(&nvmlDeviceGetHandleByUUID) by_uuid;
  decltype(&nvmlDeviceGetHandleByIndex_v2) by_index;
  decltype(&nvmlDeviceGetName) name;
  decltype(&nvmlDeviceGetMemoryInfo) memory;
  ListProcesses compute, graphics;
} nvml;

template <class Pointer>
bool bind(Pointer& function, const Module& library, const char* name) {
  return (function = reinterpret_cast<Pointer>(library.find_symbol(name))) != nullptr;
}

// With MIG or several contexts a process can be listed more than once.
uint64_t bytes_listed(ListProcesses list, NvmlDevice device) {
  std::array<nvmlProcessInfo_t, 16> few;
  PageVector<nvmlProcessInfo_t> many;
  nvmlProcessInfo_t* entries = few.data();
  unsigned count = few.size();
  nvmlReturn_t status = list == nullptr ? NVML_ERROR_NOT_SUPPORTED : list(device, &count, entries);
  if (status == NVML_ERROR_INSUFFICIENT_SIZE && many.make_room(count += few.size()))
    status = list(device, &count, entries = many.begin());
  if (status != NVML_SUCCESS) return 0;
  const auto pid = static_cast<unsigned>(getpid());
  uint64_t bytes = 0;
  for (const nvmlProcessInfo_t& entry : std::span(entries, count))
    if (entry.pid == pid && entry.usedGpuMemory != ~0ULL) bytes = std::max<uint64_t>(bytes, entry.usedGpuMemory);
  return bytes;
}

}  // namespace

bool load_nvml() {
  const auto fail = [](const char* why) {
    note(NoteCode::no_meter, why);
    return false;
  };
  void* handle = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  link_map* map = nullptr;
  if (handle == nullptr || dlinfo(handle, RTLD_DI_LINKMAP, &map) != 0) return fail("libnvidia-ml.so.1 was not found");
  const auto library = module_at(reinterpret_cast<uintptr_t>(map->l_ld));
  decltype(&nvmlInit_v2) initialise = nullptr;
  if (!library || !bind(initialise, *library, "nvmlInit_v2") ||
      !bind(nvml.by_uuid, *library, "nvmlDeviceGetHandleByUUID"))
    return fail("NVML is too old");
  if (initialise() != NVML_SUCCESS) return fail("NVML could not be initialised");

  bind(nvml.by_index, *library, "nvmlDeviceGetHandleByIndex_v2");
  bind(nvml.name, *library, "nvmlDeviceGetName");
  bind(nvml.memory, *library, "nvmlDeviceGetMemoryInfo");
  if (!bind(nvml.compute, *library, "nvmlDeviceGetComputeRunningProcesses_v3"))
    bind(nvml.compute, *library, "nvmlDeviceGetComputeRunningProcesses_v2");
  if (!bind(nvml.graphics, *library, "nvmlDeviceGetGraphicsRunningProcesses_v3"))
    bind(nvml.graphics, *library, "nvmlDeviceGetGraphicsRunningProcesses_v2");

  std::array<char, NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE> version{};
  if (decltype(&nvmlSystemGetDriverVersion) get = nullptr;
      bind(get, *library, "nvmlSystemGetDriverVersion") && get(version.data(), version.size()) == NVML_SUCCESS)
    note(NoteCode::driver_version, version.data());
  return true;
}

NvmlDevice find_device(const Uuid& uuid) {
  for (const char* prefix : {"GPU", "MIG"}) {
    std::array<char, 48> text;
    int at = std::snprintf(text.data(), text.size(), "%s", prefix);
    for (size_t index = 0; index < uuid.size(); ++index) {
      const bool starts_group = index == 0 || (index >= 4 && index <= 10 && index % 2 == 0);
      at += std::snprintf(&text[at], text.size() - at, starts_group ? "-%02x" : "%02x", uuid[index]);
    }
    if (NvmlDevice device = nullptr; nvml.by_uuid(text.data(), &device) == NVML_SUCCESS) return device;
  }
  return nullptr;
}

NvmlDevice device_at(unsigned index) {
  NvmlDevice device = nullptr;
  return nvml.by_index != nullptr && nvml.by_index(index, &device) == NVML_SUCCESS ? device : nullptr;
}

void note_device_name(NvmlDevice device) {
  std::array<char, NVML_DEVICE_NAME_V2_BUFFER_SIZE> name{};
  if (nvml.name != nullptr && nvml.name(device, name.data(), name.size()) == NVML_SUCCESS)
    note(NoteCode::device_name, name.data());
}

// Each list gives all of the process's memory, so they are not added.
ProcessUse process_use(NvmlDevice device) {
  const uint64_t graphics = bytes_listed(nvml.graphics, device);
  return {std::max(bytes_listed(nvml.compute, device), graphics), graphics != 0};
}

DeviceUse device_use(NvmlDevice device) {
  nvmlMemory_t memory{};
  return nvml.memory != nullptr && nvml.memory(device, &memory) == NVML_SUCCESS ? DeviceUse{memory.used, memory.total}
                                                                                : DeviceUse{};
}

}  // namespace gpuleak
