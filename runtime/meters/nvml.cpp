#include "runtime/meters/nvml.h"

#include <dlfcn.h>
#include <link.h>
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include <cstdio>

#include "runtime/process/modules.h"
#include "runtime/record/recorder.h"
#include "support/page_vector.h"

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

// Drivers 535.43 to 535.86 write entries of 32 bytes, whatever the header says. In zeroed room that shows, as a pid of
// 0 where the second entry should be, or as something beyond the last.
constexpr size_t kNarrowEntry = sizeof(nvmlProcessInfo_t), kWideEntry = 32;

nvmlProcessInfo_t entry_at(const char* room, size_t offset) {
  nvmlProcessInfo_t entry;
  std::memcpy(&entry, room + offset, sizeof entry);
  return entry;
}

size_t entry_size(const char* room, size_t count) {
  const bool spills =
      std::any_of(room + count * kNarrowEntry, room + count * kWideEntry, [](char byte) { return byte != 0; });
  return spills || (count > 1 && entry_at(room, kNarrowEntry).pid == 0) ? kWideEntry : kNarrowEntry;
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

ProcessList::ProcessList(NvmlDevice device, ListKind kind) {
  const ListProcesses list = kind == ListKind::compute ? nvml.compute : nvml.graphics;
  alignas(nvmlProcessInfo_t) std::array<char, kFew * kWideEntry> little_room{};
  PageVector<char> much_room;
  char* room = little_room.data();
  unsigned count = kFew;
  const auto ask = [&] { return list(device, &count, reinterpret_cast<nvmlProcessInfo_t*>(room)); };
  nvmlReturn_t status = list == nullptr ? NVML_ERROR_NOT_SUPPORTED : ask();
  if (status == NVML_ERROR_INSUFFICIENT_SIZE && much_room.make_room((count += kFew) * kWideEntry) &&
      many_.make_room(count)) {
    room = much_room.begin();
    status = ask();
  }
  if (status != NVML_SUCCESS) return;
  entries_ = {count <= kFew ? few_.data() : many_.begin(), size_t{0}};
  const size_t size = entry_size(room, count);
  for (size_t index = 0; index < count; ++index) {
    const nvmlProcessInfo_t entry = entry_at(room, index * size);
    if (!lists(entry.pid)) (entries_ = {entries_.data(), entries_.size() + 1}).back() = {entry.pid, 0};
    ListedProcess& own = entries_[find(entry.pid) - entries_.data()];
    if (entry.usedGpuMemory != ~0ULL) own.bytes = std::max<uint64_t>(own.bytes, entry.usedGpuMemory);
  }
}

const ListedProcess* ProcessList::find(uint32_t pid) const {
  const auto found = std::ranges::find(entries(), pid, &ListedProcess::pid);
  return found == entries().end() ? nullptr : &*found;
}

DeviceUse device_use(NvmlDevice device) {
  nvmlMemory_t memory{};
  return nvml.memory != nullptr && nvml.memory(device, &memory) == NVML_SUCCESS ? DeviceUse{memory.used, memory.total}
                                                                                : DeviceUse{};
}

}  // namespace gpuleak
